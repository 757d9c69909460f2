"""Training and held-out error against the number of rows, and against epochs or rounds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tenfold.arrays import Array
from tenfold.explain.importance import explaining_split
from tenfold.learners.candidate import Candidate
from tenfold.scoring.decisions import DecisionRule
from tenfold.training.fit import Fit, Job, Problem, Split
from tenfold.training.model_spec import ModelSpec
from tenfold.validation.splits import SplitPlan

SHARES = (0.125, 0.25, 0.5, 0.75, 1.0)  # of the training rows
LAST_DOUBLING = (0.5, 1.0)
ENOUGH_TEST_ROWS = 3000
MOST_SPLITS = 10
FEWEST_TRAINING_ROWS = 8  # at a point of the curve
NEGLIGIBLE_GAIN = 0.01  # in error
ONE_SIDED_Z = 1.645  # the normal distribution's 95th percentile


@dataclass(frozen=True)
class ErrorAtRows:
    rows: int
    error: float
    train_error: float


@dataclass(frozen=True)
class ErrorAtStep:
    step: int
    error: float
    train_error: float


@dataclass(frozen=True)
class RowsCurve:
    model: str
    points: list[ErrorAtRows]
    more_data: str  # whether it would help: likely, unclear or unlikely


@dataclass(frozen=True)
class StepsCurve:
    model: str
    unit: str  # the parameter that counts the steps, such as epochs
    points: list[ErrorAtStep]


@dataclass(frozen=True)
class LearningCurves:
    rows: RowsCurve | None
    steps: list[StepsCurve]


class LearningCurveJobs:
    """The fits to run, and the curves that follow from their results.

    `spec` gets a curve by rows. Of `candidates`, which come best first, the best of each iterative learner
    gets a curve by steps, and decides by `rule`. `shares` of the training rows must include a half and all.
    """

    def __init__(
        self,
        problem: Problem,
        plan: SplitPlan,
        spec: ModelSpec,
        candidates: Sequence[Candidate],
        rule: DecisionRule,
        shares: Sequence[float] = SHARES,
    ) -> None:
        split = explaining_split(plan, ENOUGH_TEST_ROWS, problem.seed)
        best_of_kind = {each.kind: each for each in reversed(candidates)}
        self.problem, self.name = problem, spec.name
        self.by_share = _by_rows(problem, plan, spec, split, shares)
        self.by_steps = {
            (each.name, each.learner.steps[0]): _by_steps(each, *each.learner.steps, rule, split)
            for each in reversed(best_of_kind.values())
            if each.learner.steps
        }
        points = [*self.by_share.values(), *(point for points in self.by_steps.values() for point in points)]
        self.jobs = [job for point in points for jobs in point.jobs.values() for job in jobs]

    def result(self, fits: dict[Job, Fit]) -> LearningCurves:
        def measured(points: Iterable[_Point]) -> list[tuple[int, float, float]]:
            return [
                (point.size, _mean(*sides[0]), _mean(*sides[1]))
                for point in points
                if (sides := point.mistakes(self.problem, fits))
            ]

        by_rows = [ErrorAtRows(*point) for point in measured(self.by_share.values())]
        return LearningCurves(
            RowsCurve(self.name, by_rows, self._more_data(fits)) if by_rows else None,
            [
                StepsCurve(model, unit, [ErrorAtStep(*point) for point in measured(points)])
                for (model, unit), points in self.by_steps.items()
            ],
        )

    def _more_data(self, fits: dict[Job, Fit]) -> str:
        """By what the last doubling of the rows gained, on the same held-out rows."""
        if 0.5 not in self.by_share:
            return "unclear"
        half, whole = (self.by_share[share].mistakes(self.problem, fits) for share in LAST_DOUBLING)
        if half is None or whole is None:
            return "unclear"
        gains, weights = half[0][0] - whole[0][0], whole[0][1]
        gain = _mean(gains, weights)
        margin = ONE_SIDED_Z * np.sqrt((((gains - gain) * weights) ** 2).sum() + 1) / weights.sum()
        return "likely" if gain > margin else "unlikely" if gain + margin < NEGLIGIBLE_GAIN else "unclear"


class _Point:
    """One place on a curve: a model, to be fitted on each of some splits."""

    def __init__(self, size: int, spec: ModelSpec, splits: Sequence[Split]) -> None:
        self.size, self.spec = size, spec
        self.jobs = {split: [Job(candidate, split) for candidate in spec.candidates] for split in splits}

    def mistakes(self, problem: Problem, fits: dict[Job, Fit]) -> list[Array] | None:
        """The rows' errors stacked on their weights: for the held-out rows, and for the training sample."""
        every, parts = problem.rows, []
        for split, jobs in self.jobs.items():
            if not jobs or any(fits[job].failure for job in jobs):
                return None
            rows = np.concatenate([split.test, split.sampled_rows(len(every.truth))])
            probabilities = self.spec.probabilities([fits[job].scores for job in jobs], problem.link)
            wrong = (self.spec.rule.decide(probabilities) != every.truth[rows]).reshape(len(rows), -1)
            weights = np.ones(len(rows)) if every.weights is None else every.weights[rows]
            parts.append(np.hsplit(np.stack([wrong.mean(axis=1), weights]), [len(split.test)]))
        sides = [np.hstack(side) for side in zip(*parts, strict=True)]
        return sides if all(weights.any() for _, weights in sides) else None


def _by_rows(
    problem: Problem, plan: SplitPlan, spec: ModelSpec, fallback: Split, shares: Sequence[float]
) -> dict[float, _Point]:
    total, splits = len(problem.rows.truth), [fallback if plan.scheme == "loo" else plan.splits[-1]]
    if plan.scheme == "kfold":
        splits = [split for split in plan.splits if split.repeat == 0]
        splits = splits[: min(ENOUGH_TEST_ROWS // len(splits[0].test) + 1, MOST_SPLITS)]
    # Whole groups come in one after another, since more rows would mean more groups.
    turn = np.random.default_rng(problem.seed).permutation(total)[problem.rows.units]
    orders = [
        rows[np.argsort(turn[rows], kind="stable")] for rows in (s.training_rows(total) for s in splits)
    ]
    points = {}
    for share in shares:
        smaller = [
            replace(split, train=np.sort(rows[: int(share * len(rows))]))
            for split, rows in zip(splits, orders, strict=True)
        ]
        sizes = [len(split.training_rows(total)) for split in smaller]
        if min(sizes) >= FEWEST_TRAINING_ROWS:
            points[share] = _Point(round(np.mean(sizes)), spec, smaller)
    return points


def _by_steps(
    candidate: Candidate, parameter: str, usual: int, rule: DecisionRule, split: Split
) -> list[_Point]:
    steps = np.geomspace(1, candidate.settings[parameter] or usual, num=7).round().astype(int)
    points = []
    for step in np.unique(steps).tolist():
        stopped = replace(candidate, settings={**candidate.settings, parameter: step})
        points.append(_Point(step, ModelSpec(candidate.name, rule, (stopped,), (None,)), [split]))
    return points


def _mean(values: Array, weights: Array) -> float:
    return float(np.average(values, weights=weights))
