"""`tenfold.rank` and its `Ranking`."""

import os
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tenfold._declaring import takes
from tenfold.api.comparing import Result, load_run
from tenfold.api.results import Summarized
from tenfold.comparison.ranking import ScoreGrid, grid_of_runs, grid_of_table
from tenfold.comparison.summary import number
from tenfold.data.reading import read_table
from tenfold.data.table import ReadOptions
from tenfold.errors import TenfoldError, suggestion
from tenfold.inference.paired import holm
from tenfold.inference.ranks import Ranks
from tenfold.options import RankOptions
from tenfold.report.rank_text import rank_text

if TYPE_CHECKING:
    from tenfold.report.blocks import Report

FEW_DATA_SETS = 10  # a rule of thumb: with fewer, the tests' approximations are rough


@takes(RankOptions)
def rank(options: RankOptions) -> "Ranking":
    """Rank models over many data sets, and test whether they differ.

    Parameters
    ----------
    {options}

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
    reading = options.build(ReadOptions)
    grid = _grid(options.data, bool(options.lower), options.metric, reading)
    return Ranking(_summary(grid, float(options.alpha), options.control))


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

    def _text(self) -> str:
        return rank_text(self._summary)

    def _page(self) -> "Report":
        from tenfold.report.ranking import ranking_page

        return ranking_page(self._summary)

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


def _summary(grid: ScoreGrid, alpha: float, control: str | None) -> dict[str, Any]:
    if control is not None and control not in grid.models:
        raise TenfoldError(f'No model "{control}" is ranked. {suggestion(control, grid.models, "--control")}')
    # Scores that differ only by rounding error tie.
    merits = np.array([[float(f"{score:.12g}") for score in row] for row in grid.scores])
    ranks, models = Ranks.of(-merits if grid.lower else merits), grid.models
    order = np.argsort(ranks.means, kind="stable").tolist()
    family = [(a, b) for a, b in combinations(order, 2) if control in (None, models[a], models[b])]
    tests = [ranks.between(a, b) for a, b in family]
    adjusted = holm([p_value for _, p_value in tests])
    critical_difference = ranks.critical_difference(alpha)
    notes = list(grid.notes)
    if len(grid.data_sets) < FEW_DATA_SETS:
        notes.append(f"With under {FEW_DATA_SETS} data sets the p-values are rough, and real gaps can hide.")
    return {
        "mean_ranks": {models[at]: float(ranks.means[at]) for at in order},
        "chi2": ranks.chi2,
        "f": number(ranks.f),
        "freedom": list(ranks.freedom),
        "p_value": ranks.p_value,
        "alpha": alpha,
        "critical_difference": critical_difference,
        "groups": [[models[at] for at in group] for group in ranks.groups(critical_difference)],
        "control": control,
        "pairs": [
            {"a": models[a], "b": models[b], "statistic": z, "p_value": p_value, "p_holm": p_holm}
            for (a, b), (z, p_value), p_holm in zip(family, tests, adjusted, strict=True)
        ],
        "data_sets": grid.data_sets,
        "metric": grid.metric,
        "better": "lower" if grid.lower else "higher",
        "notes": notes,
    }
