"""Permutation importance: how much worse the delivered model does when a user's column is shuffled."""

from dataclasses import dataclass, replace

import numpy as np

from tenfold.arrays import Array
from tenfold.data.relations import DATA, Relations
from tenfold.features.selection import Selection
from tenfold.scoring.arithmetic import Z
from tenfold.training.fit import Fit, Job, LabelledRows, Problem, Split
from tenfold.training.model_spec import ModelSpec
from tenfold.validation.splits import SplitPlan

# These keep the cost near that of one more fit.
MOST_COLUMNS = 40  # of a wider table, those with the highest chi-squared are shuffled
PREDICTIONS = 6000  # rows times columns
FEWEST_TEST_ROWS = 150
MOST_TRAINING_ROWS = 8000
WEIGHT_SHARE = 2 / 3  # of a blend: its lighter members move an importance by far less than its interval
ALL_TABLES = "(all related tables)"


@dataclass(frozen=True)
class ColumnImportance:
    """The rise in the loss when this column is shuffled, with its 95% interval."""

    name: str
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Importance:
    model: str
    metric: str
    rows: int  # held out
    tried: int  # columns
    columns: list[ColumnImportance]  # most important first


class ImportanceJobs:
    """The fits to run, and the importance that follows from their results."""

    def __init__(self, problem: Problem, plan: SplitPlan, spec: ModelSpec) -> None:
        spec = _heaviest(spec)
        self.problem, self.spec = problem, spec
        self.shuffled = tuple(range(len(problem.rows.block.columns)))
        test_rows = max(PREDICTIONS // min(len(self.shuffled), MOST_COLUMNS), FEWEST_TEST_ROWS)
        self.split = explaining_split(plan, test_rows, problem.seed)
        if len(self.shuffled) > MOST_COLUMNS and spec.candidates:
            training = problem.rows.take(self.split.training_rows(len(problem.rows.truth)))
            screen = Selection("chi2", MOST_COLUMNS).fit(training.block, training.truth, training.weights)
            self.shuffled = tuple(map(int, screen.kept_))
        self.jobs = [Job(candidate, self.split, shuffled=self.shuffled) for candidate in spec.candidates]

    def result(self, fits: dict[Job, Fit]) -> Importance | None:
        every, test = self.problem.rows, self.split.test
        rows, tried = len(test), len(self.shuffled)
        if not self.jobs or any(fits[job].failure for job in self.jobs):
            return None
        probabilities = self.spec.probabilities([fits[job].scores for job in self.jobs], self.problem.link)
        shuffled = probabilities[-rows * tried :].reshape(tried, rows, -1)
        names = [every.block.columns[position].name for position in self.shuffled]
        return _rises(self.spec.name, names, probabilities[:rows], shuffled, every.take(test))


class TableJobs:
    """What each related table adds: the rise in the loss when the model is fitted again without its columns.

    Of a blend, only the heaviest member is fitted, to keep the cost near that of a few more fits.
    """

    def __init__(
        self, problem: Problem, plan: SplitPlan, spec: ModelSpec, relations: Relations | None
    ) -> None:
        self.problem, self.split = problem, explaining_split(plan, 2000, problem.seed)
        self.jobs: dict[str, Job] = {}
        if relations is None or not spec.candidates or problem.rows.block.frame is not None:
            return
        at = 0 if spec.blend is None else int(spec.blend.weights.argmax())
        candidate = spec.candidates[at]
        self.spec = ModelSpec(candidate.name, spec.rule, (candidate,), (spec.calibrators[at],))
        owners = {each.name: each.table for each in relations.derived}
        tables = [owners.get(column.name) for column in problem.rows.block.columns]
        places = {
            name: [at for at, each in enumerate(tables) if each == name] for name in filter(None, tables)
        }
        if len(places) > 1:
            places[ALL_TABLES] = [at for at, each in enumerate(tables) if each]
        self.jobs = {
            name: Job(candidate, self.split, without=tuple(own))
            for name, own in ({DATA: list[int]()} | places).items()
        }

    def result(self, fits: dict[Job, Fit]) -> Importance | None:
        if len(self.jobs) < 2 or any(fits[job].failure for job in self.jobs.values()):
            return None
        rows, (_, *names) = self.problem.rows.take(self.split.test), self.jobs
        whole, *without = (
            self.spec.probabilities([fits[job].scores[: len(rows.truth)]], self.problem.link)
            for job in self.jobs.values()
        )
        return _rises(self.spec.name, names, whole, np.stack(without), rows)


def _heaviest(spec: ModelSpec) -> ModelSpec:
    """The fewest members of a blend that hold `WEIGHT_SHARE` of its weight, scaled to hold all of it."""
    if spec.blend is None or not (weights := spec.blend.weights).any():
        return spec
    order = np.argsort(-weights, kind="stable")
    kept = np.sort(order[: np.searchsorted(weights[order].cumsum(), WEIGHT_SHARE * weights.sum()) + 1])
    return replace(
        spec,
        candidates=tuple(spec.candidates[at] for at in kept),
        calibrators=tuple(spec.calibrators[at] for at in kept),
        blend=replace(spec.blend, weights=weights[kept] * weights.sum() / weights[kept].sum()),
    )


def _rises(model: str, names: list[str], own: Array, changed: Array, rows: LabelledRows) -> Importance | None:
    """`changed` holds the probabilities for each name."""
    weights = np.ones(len(own)) if rows.weights is None else rows.weights
    if not weights.any():
        return None
    rises = _row_losses(changed, rows.truth) - _row_losses(own[None], rows.truth)
    means = np.average(rises, axis=1, weights=weights)
    # The standard error is clustered, since the rows of one group are not independent.
    units = np.unique(rows.units, return_inverse=True)[1]
    totals = np.array([np.bincount(units, deviations * weights) for deviations in rises - means[:, None]])
    margins = Z * np.sqrt((totals**2).sum(axis=1)) / weights.sum()
    columns = [
        ColumnImportance(name, mean, mean - margin, mean + margin)
        for name, mean, margin in zip(names, means.tolist(), margins.tolist(), strict=True)
    ]
    return Importance(model, "log_loss", len(own), len(names), sorted(columns, key=lambda each: -each.value))


def explaining_split(plan: SplitPlan, most_test_rows: int, seed: int) -> Split:
    """One split with plenty of held-out rows, cut down where the table is large."""
    rows, rng = len(plan.blocks), np.random.default_rng(seed)
    if plan.scheme in ("kfold", "loo"):
        held_out = plan.blocks < max((plan.blocks.max() + 1) * 2 // 5, 1)
        test, train = np.flatnonzero(held_out), np.flatnonzero(~held_out)
    else:
        test, train = plan.splits[-1].test, plan.splits[-1].training_rows(rows)
    return Split(
        np.sort(rng.permutation(test)[:most_test_rows]), np.sort(rng.permutation(train)[:MOST_TRAINING_ROWS])
    )


def _row_losses(probabilities: Array, truth: Array) -> Array:
    if truth.ndim == 2:
        of_truth = np.where(truth, probabilities, 1 - probabilities)
    else:
        of_truth = probabilities[:, np.arange(len(truth)), truth, None]
    return -np.log(np.maximum(of_truth, 1e-6)).mean(axis=2)  # so that no one row decides a column's rank
