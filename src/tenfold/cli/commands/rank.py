import tenfold
from tenfold.cli.output import show
from tenfold.options import JsonOutput, PageOutput, RankOptions


def rank(options: RankOptions, page: PageOutput, output: JsonOutput) -> None:
    """Rank models over many data sets, and test whether they differ."""
    show(lambda: tenfold.rank(**options.values()), output.json, page.html)
