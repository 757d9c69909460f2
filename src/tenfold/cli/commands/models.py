from tenfold.report.text import blocks_text


def models() -> None:
    """List the learners and their parameters, simplest first."""
    from tenfold.report.learners import learner_blocks

    print(blocks_text(learner_blocks()))
