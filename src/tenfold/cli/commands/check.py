import tenfold
from tenfold.cli.output import show
from tenfold.options import CheckOptions, JsonOutput, PageOfRows


def check(options: CheckOptions, page: PageOfRows, output: JsonOutput) -> None:
    """Is a model still right for these rows? They need no labels."""
    show(lambda: tenfold.check(**options.values()), output.json, page.html, page.show_rows)
