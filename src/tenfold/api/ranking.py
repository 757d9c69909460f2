"""`tenfold.rank` and its `Ranking`."""

import os
from typing import Any, Unpack

import polars as pl

from tenfold._declaring import documents
from tenfold.api.comparing import Result, load_run
from tenfold.api.results import Summarized
from tenfold.arrays import to_json
from tenfold.comparison.ranking import RankingSummary, ScoreGrid, grid_of_runs, grid_of_table, ranking_summary
from tenfold.data.reading import read_table
from tenfold.data.table import ReadOptions
from tenfold.errors import TenfoldError
from tenfold.options import RankOptions, ReadingKeywords
from tenfold.report.blocks import Report
from tenfold.report.ranking import ranking_report


@documents(RankOptions)
def rank(
    data: Any,
    *,
    lower: bool = False,
    metric: str | None = None,
    alpha: float = 0.05,
    control: str | None = None,
    **reading: Unpack[ReadingKeywords],
) -> "Ranking":
    """Rank models over many data sets, and test whether they differ.

    Returns
    -------
    Ranking
        The mean ranks, Friedman's test and the tests between models.

    Examples
    --------
    >>> import polars as pl, tenfold
    >>> scores = pl.DataFrame({"data": ["x", "y", "z"], "a": [0.9, 0.8, 0.7], "b": [0.8, 0.7, 0.75]})
    >>> tenfold.rank(scores).ranks["model"].to_list()
    ['a', 'b']
    """
    options = RankOptions.of("rank", locals())
    grid = _grid(options.data, bool(options.lower), options.metric, options.build(ReadOptions))
    return Ranking(ranking_summary(grid, float(options.alpha), options.control))


class Ranking(Summarized):
    """How models rank over many data sets, as returned by `rank`.

    Printing it gives the text of `tenfold rank`.

    Attributes
    ----------
    ranks : polars.DataFrame
        Each model's mean rank, best first.
    pairs : polars.DataFrame
        The tests between models.
    summary : Record
        What `tenfold rank --json` prints.

    Examples
    --------
    >>> import polars as pl, tenfold
    >>> scores = pl.DataFrame({"data": ["x", "y", "z"], "a": [0.9, 0.8, 0.7], "b": [0.8, 0.7, 0.75]})
    >>> tenfold.rank(scores).pairs.select("a", "b").rows()
    [('a', 'b')]
    """

    def __init__(self, summary: RankingSummary) -> None:
        super().__init__(to_json(summary))
        self._typed = summary

    def _page(self, show_rows: bool = False) -> Report:
        return ranking_report(self._typed)

    @property
    def ranks(self) -> pl.DataFrame:
        """Each model's mean rank, best first."""
        means = self._summary["mean_ranks"]
        return pl.DataFrame({"model": list(means), "mean_rank": list(means.values())})

    @property
    def pairs(self) -> pl.DataFrame:
        """The tests between models, with Holm's adjustment."""
        return pl.DataFrame(self._summary["pairs"])


def _grid(data: Any, lower: bool, metric: str | None, reading: ReadOptions) -> ScoreGrid:
    sources = list(data) if isinstance(data, list | tuple) else [data]
    runs = all(isinstance(source, Result | str | os.PathLike) for source in sources)
    if runs and len(sources) == 1 and not isinstance(sources[0], Result):
        data = sources[0]
        runs = os.path.isdir(os.path.expanduser(data))  # noqa: PTH111, PTH112 (these never raise)
    if not runs:
        if metric is not None:
            raise TenfoldError("--metric is for runs: a table already holds its scores. Leave it out.")
        return grid_of_table(read_table(data, reading), lower)
    if lower or reading != ReadOptions():
        raise TenfoldError(
            "--lower and the reading options are for a table: a run knows its metric. Leave them out."
        )
    opened = [(s if isinstance(s, Result) else load_run(s))._run for s in sources]
    names = [f"run {at}" if isinstance(s, Result) else os.fspath(s) for at, s in enumerate(sources, 1)]
    return grid_of_runs(opened, names, metric)
