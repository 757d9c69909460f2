import tenfold
from tenfold.cli.output import print_json
from tenfold.options import JsonOutput, StoredModel


def describe(stored: StoredModel, output: JsonOutput) -> None:
    """Print the rules, trees and weights of a run's readable models, or of a model file."""
    if output.json:
        from tenfold.explain.coefficients import whole_model

        print_json(whole_model(tenfold.load_model(stored.model, trusted=stored.trust)._fitted))
        return
    load = tenfold.load_run if stored.model.is_dir() else tenfold.load_model
    print(load(stored.model, trusted=stored.trust).describe())
