"""`tenfold models` and `tenfold describe`."""

from tenfold.cli import options as shared
from tenfold.cli.options import flattened


def models() -> None:
    """List the learners and their parameters, simplest first."""
    from tenfold.report.learner_list import learner_list

    print(learner_list())


def describe(model: shared.ModelPath, trust: shared.Trust = None) -> None:
    """Print the rules, trees and weights of a run's readable models, or of a model file."""
    from tenfold.api.comparing import load_model, load_run

    print(
        (load_run(model) if model.is_dir() else load_model(model, trusted=flattened(trust) or ())).describe()
    )
