import tenfold
from tenfold.cli.output import show
from tenfold.options import EvaluateOptions, JsonOutput, PageOfRows


def evaluate(options: EvaluateOptions, page: PageOfRows, output: JsonOutput) -> None:
    """Score and compare predictions made by any tool. Repeat an option for each model."""
    show(lambda: tenfold.evaluate(**options.values()), output.json, page.html, page.show_rows)
