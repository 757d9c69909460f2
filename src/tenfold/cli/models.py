"""`tenfold models`."""


def models() -> None:
    """List the learners and their parameters, simplest first."""
    from tenfold.report.learner_list import learner_list

    print(learner_list())
