"""Ranks models by their scores on many data sets, from a table or from runs, and tests the gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.comparison.run import Run
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table, cells_of
from tenfold.errors import TenfoldError, counted, listing, suggestion
from tenfold.inference.paired import holm
from tenfold.inference.ranks import Ranks
from tenfold.scoring.metrics import Scorer, ranking_metric

MOST_MODELS = 200  # since every pair is tested
FEW_DATA_SETS = 10  # Demšar (2006) asks for more, for Friedman's approximation
LAYOUT = "Give a row for each data set: its name, then a column of scores for each model."
INDEPENDENCE = "The test needs independent data sets, so give each once."


@dataclass(frozen=True, eq=False)
class ScoreGrid:
    data_sets: list[str]
    models: list[str]
    scores: Array  # (data sets, models)
    lower: bool  # whether lower is better
    metric: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class RankedPair:
    a: str  # has the better mean rank
    b: str
    statistic: float
    p_value: float
    p_holm: float


@dataclass(frozen=True)
class RankingSummary:
    """The fields are the keys of `rank --json`."""

    mean_ranks: dict[str, float]  # best first
    chi2: float
    f: float | None
    freedom: list[int]
    p_value: float
    alpha: float
    critical_difference: float
    groups: list[list[str]]  # of models that Nemenyi's test does not separate
    control: str | None
    pairs: list[RankedPair]
    data_sets: list[str]
    metric: str | None
    better: str
    notes: list[str]


def ranking_summary(grid: ScoreGrid, alpha: float, control: str | None) -> RankingSummary:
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
    return RankingSummary(
        mean_ranks={models[at]: float(ranks.means[at]) for at in order},
        chi2=ranks.chi2,
        f=ranks.f if np.isfinite(ranks.f) else None,
        freedom=list(ranks.freedom),
        p_value=ranks.p_value,
        alpha=alpha,
        critical_difference=critical_difference,
        groups=[[models[at] for at in group] for group in ranks.groups(critical_difference)],
        control=control,
        pairs=[
            RankedPair(models[a], models[b], z, p_value, p_holm)
            for (a, b), (z, p_value), p_holm in zip(family, tests, adjusted, strict=True)
        ],
        data_sets=grid.data_sets,
        metric=grid.metric,
        better="lower" if grid.lower else "higher",
        notes=notes,
    )


def grid_of_table(table: Table, lower: bool) -> ScoreGrid:
    first, *models = table.frame.columns
    if table.frame.height < 2 or not 2 <= len(models) <= MOST_MODELS:
        raise TenfoldError(
            f"{table.name} has {counted(table.frame.height, 'data set')} and "
            f"{counted(len(models), 'model')}. "
            f"Ranking needs 2 or more of each, and at most {MOST_MODELS} models. {LAYOUT}"
        )
    cells = cells_of(table.frame, first)
    names = pl.Series(["" if cell is None else str(cell).strip() for cell in cells], dtype=pl.String)
    if names.str.contains(r"^-?[0-9]*[.,][0-9]+$|^[01]$").all() and names.str.contains("[.,]").any():
        raise TenfoldError(f'The first column of {table.name}, "{first}", holds scores, not names. {LAYOUT}')
    if repeated := names.filter(names.is_duplicated()).unique(maintain_order=True).to_list():
        raise TenfoldError(f"{table.name} has more than one row for {listing(repeated)}. {INDEPENDENCE}")
    scores = np.column_stack([_numbers(table, model) for model in models])
    for row, column in np.argwhere(~np.isfinite(scores))[:1].tolist():
        raise TenfoldError(
            f'{table.name} has no number for "{models[column]}" on "{names[row]}". '
            "Every model needs a score on every data set: fill it in, or remove that row or column."
        )
    return ScoreGrid(names.to_list(), models, scores, lower, notes=table.notes)


def _numbers(table: Table, column: str) -> Array:
    try:
        typed = decide_columns(table, [column], {column: "continuous"})
    except TenfoldError:
        raise TenfoldError(f'The column "{column}" of {table.name} holds no numbers. {LAYOUT}') from None
    return cells_of(typed.frame, column).cast(pl.Float64).to_numpy()


def grid_of_runs(runs: Sequence[Run], names: list[str], metric: str | None) -> ScoreGrid:
    """Of the models that have a score in every run."""
    if len(runs) < 2:
        raise TenfoldError(
            "Ranking needs runs on 2 or more data sets. For the models of one run, use `tenfold test`."
        )
    for one, other in combinations(range(len(runs)), 2):
        first, second = runs[one].held.task, runs[other].held.task
        if np.array_equal(first.truth, second.truth) and first.frame.equals(second.frame):
            raise TenfoldError(f"{names[one]} and {names[other]} are runs on the same data. {INDEPENDENCE}")
    if metric is None:
        metric, *others = dict.fromkeys(run.objective.metric_name for run in runs)
        if others:
            raise TenfoldError(f"The runs were judged by {listing([metric, *others])}. Choose one --metric.")
    by_run = [_scores(run, name, metric) for run, name in zip(runs, names, strict=True)]
    entered = dict.fromkeys(row.model for run in runs for row in run.summary.leaderboard)
    models = [model for model in entered if all(model in scores for scores in by_run)]
    remedy = "Compare with the same --models and --no-race, on a metric that is defined for all."
    if len(models) < 2:
        raise TenfoldError(f"Fewer than 2 models have a score in every run. {remedy}")
    lacking = [model for model in entered if model not in models]
    notes = (f"Left out {listing(lacking)}, for lack of a score in some runs. {remedy}",) if lacking else ()
    found = ranking_metric(metric, runs[0].outcomes[models[0]])
    scores = np.array([[scores[model] for model in models] for scores in by_run])
    return ScoreGrid(names, models, scores, found.better == "lower", found.name, notes)


def _scores(run: Run, name: str, metric: str) -> dict[str, float]:
    try:
        values = {model: Scorer(each, run.held.weights).value(metric) for model, each in run.outcomes.items()}
    except TenfoldError as error:
        raise TenfoldError(f"In {name}: {error}") from None
    return {model: float(value) for model, value in values.items() if np.isfinite(value)}
