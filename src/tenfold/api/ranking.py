"""`tenfold.rank`."""

import os
from itertools import combinations
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tenfold.api import arguments
from tenfold.api.arguments import Names
from tenfold.api.result import Record, Result
from tenfold.comparison.ranking import ScoreGrid, grid_of_runs, grid_of_table
from tenfold.comparison.run import read_run
from tenfold.comparison.summary import number
from tenfold.data.reading import read_table
from tenfold.data.table import ReadOptions
from tenfold.errors import TenfoldError, suggestion
from tenfold.inference.paired import holm
from tenfold.inference.ranks import Ranks
from tenfold.report.rank_text import rank_text
from tenfold.store.run_folder import RunFolder

FEW_DATA_SETS = 10


class Ranking:
    """Printing it gives the text that `tenfold rank` prints. Its tables are polars frames."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary = summary

    def __repr__(self) -> str:
        return rank_text(self._summary)

    @property
    def summary(self) -> Record:
        """What `tenfold rank --json` prints."""
        return Record.of(self._summary)

    @property
    def ranks(self) -> pl.DataFrame:
        """Each model's mean rank, best first."""
        means = self._summary["mean_ranks"]
        return pl.DataFrame({"model": list(means), "mean_rank": list(means.values())})

    @property
    def pairs(self) -> pl.DataFrame:
        """The tests between models, with Holm's adjustment."""
        return pl.DataFrame(self._summary["pairs"])


def rank(
    data: Any,
    *,
    lower: bool = False,
    metric: str | None = None,
    alpha: float = 0.05,
    control: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    missing: Names = None,
) -> Ranking:
    """Rank models over many data sets, and test whether they differ.

    `data` is a table whose first column names the data set and whose others are models' scores, or a list
    of results or run folders. The keywords mirror the options of `tenfold rank`.
    """
    if not (isinstance(alpha, Real) and 0.0001 <= alpha <= 0.5):
        raise TenfoldError(
            f"--alpha cannot be {alpha}. Give a level from 0.0001 to 0.5, like `--alpha 0.05`."
        )
    reading = arguments.read_options(encoding, separator, decimal, sheet, missing)
    grid = _grid(data, bool(lower), arguments.name(metric), reading)
    return Ranking(_summary(grid, float(alpha), arguments.name(control)))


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
    opened = [s._run if isinstance(s, Result) else read_run(RunFolder(Path(s).expanduser())) for s in sources]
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
