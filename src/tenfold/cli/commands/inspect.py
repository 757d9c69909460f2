import tenfold
from tenfold.cli.output import show
from tenfold.options import InspectOptions, JsonOutput, PageOfRows


def inspect(options: InspectOptions, page: PageOfRows, output: JsonOutput) -> None:
    """Show how a table is read, what its columns hold, and which say most about the class.

    With no target there are no scores. Weights affect shares, scores and cut points, but not counts.
    """
    show(lambda: tenfold.inspect(**options.values()), output.json, page.html, page.show_rows)
