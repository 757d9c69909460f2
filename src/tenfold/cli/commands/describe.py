from pathlib import Path

import tenfold
from tenfold._declaring import option
from tenfold.cli.output import print_json, write_rows
from tenfold.options import JsonOutput, StoredModel


class DescribeOptions(JsonOutput):
    out: Path | None = option("Write a scorecard's card to this .csv, .tsv or .parquet file.", None, "FILE")


def describe(stored: StoredModel, output: DescribeOptions) -> None:
    """Print the rules, trees and weights of a run's readable models, or of a model file."""
    if output.out is not None:
        from tenfold.store.run_folder import RunFolder
        from tenfold.store.spreadsheet import check_destination

        check_destination(output.out, [stored.model, *RunFolder(stored.model).own_files()])
        write_rows([tenfold.load_model(stored.model, trusted=stored.trust).scorecard()], output.out)
    if output.json:
        from tenfold.explain.coefficients import whole_model

        print_json(whole_model(tenfold.load_model(stored.model, trusted=stored.trust)._fitted))
    elif output.out is None:
        load = tenfold.load_run if stored.model.is_dir() else tenfold.load_model
        print(load(stored.model, trusted=stored.trust).describe())
