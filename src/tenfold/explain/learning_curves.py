"""Training and held-out error against the number of rows, and against epochs or rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.setup import Setup
from tenfold.explain.importance import explaining_split
from tenfold.learners.candidate import Candidate
from tenfold.training.fit import Fit, Job, Split
from tenfold.training.model_spec import ModelSpec

SHARES = (0.125, 0.25, 0.5, 0.75, 1.0)
ENOUGH_TEST_ROWS = 3000
MOST_SPLITS = 10
FEWEST_ROWS = 8
STEP_POINTS = 7
NEGLIGIBLE_GAIN = 0.01


@dataclass(frozen=True, eq=False)
class Point:
    """One place on a curve: a recipe, fitted on each of some splits."""

    size: int
    spec: ModelSpec
    jobs: list[list[Job]]  # by split, then by the recipe's candidate

    @classmethod
    def of(cls, size: int, spec: ModelSpec, splits: Sequence[Split]) -> "Point":
        return cls(size, spec, [[Job(candidate, split) for candidate in spec.candidates] for split in splits])

    def mistakes(self, setup: Setup, fits: dict[Job, Fit]) -> tuple[tuple[Array, Array], ...] | None:
        """Each row's error and its weight: on the held-out rows, and on the training sample."""
        task, sides = setup.task, ([], [])  # type: ignore[var-annotated]
        for jobs in self.jobs:
            if not jobs or jobs[0].split is None or any(fits[job].failure for job in jobs):
                return None
            split = jobs[0].split
            rows = np.concatenate([split.test, split.sampled_rows(len(task.truth))])
            probabilities = self.spec.probabilities([fits[job].scores for job in jobs], setup.problem.link)
            wrong = (
                (self.spec.rule.decide(probabilities) != task.truth[rows]).reshape(len(rows), -1).mean(axis=1)
            )
            both = np.stack([wrong, np.ones(len(rows)) if task.weights is None else task.weights[rows]])
            for side, part in zip(sides, np.hsplit(both, [len(split.test)]), strict=True):
                side.append(part)
        joined = [np.hstack(side) for side in sides]
        return (
            tuple((wrong, weights) for wrong, weights in joined)
            if all(side[1].any() for side in joined)
            else None
        )


@dataclass(frozen=True, eq=False)
class LearningCurves:
    setup: Setup
    by_rows: list[Point]
    by_steps: dict[Candidate, list[Point]]

    @classmethod
    def planned(cls, setup: Setup, spec: ModelSpec, finished: Sequence[Candidate]) -> "LearningCurves":
        split = explaining_split(setup.plan, ENOUGH_TEST_ROWS, setup.options.seed)
        best_of_kind = {each.kind: each for each in reversed(finished) if each.learner.steps}
        by_steps = {each: _by_steps(each, setup, split) for each in reversed(best_of_kind.values())}
        return cls(setup, _by_rows(setup, spec, split), by_steps)

    @property
    def jobs(self) -> list[Job]:
        points = [*self.by_rows, *(point for points in self.by_steps.values() for point in points)]
        return [job for point in points for jobs in point.jobs for job in jobs]

    def summary(self, fits: dict[Job, Fit]) -> dict[str, Any]:
        def measured(points: list[Point], key: str) -> list[dict[str, Any]]:
            return [
                {key: point.size, "error": _mean(*sides[0]), "train_error": _mean(*sides[1])}
                for point in points
                if (sides := point.mistakes(self.setup, fits))
            ]

        rows = None
        if points := measured(self.by_rows, "rows"):
            rows = {
                "model": self.by_rows[0].spec.name,
                "points": points,
                "more_data": self._more_data(fits),
            }
        steps = [
            {"model": each.name, "unit": each.learner.steps[0], "points": measured(points, "step")}
            for each, points in self.by_steps.items()
            if each.learner.steps
        ]
        return {"rows": rows, "steps": steps}

    def _more_data(self, fits: dict[Job, Fit]) -> str:
        """By what the last doubling of the rows gained, on the same held-out rows."""
        half, whole = (
            self.by_rows[at].mistakes(self.setup, fits) for at in (max(len(self.by_rows) - 3, 0), -1)
        )
        if half is None or whole is None or len(self.by_rows) < 3:
            return "unclear"
        gains, weights = half[0][0] - whole[0][0], whole[0][1]
        gain = _mean(gains, weights)
        reach = 1.645 * np.sqrt((((gains - gain) * weights) ** 2).sum() + 1) / weights.sum()
        return "likely" if gain > reach else "unlikely" if gain + reach < NEGLIGIBLE_GAIN else "unclear"


def _by_rows(setup: Setup, spec: ModelSpec, fallback: Split) -> list[Point]:
    plan, total = setup.plan, len(setup.task.truth)
    splits = (
        [split for split in plan.splits if split.repeat == 0] if plan.scheme == "kfold" else [plan.splits[-1]]
    )
    splits = (
        [fallback]
        if plan.scheme == "loo"
        else splits[: min(ENOUGH_TEST_ROWS // len(splits[0].test) + 1, MOST_SPLITS)]
    )
    rng = np.random.default_rng(setup.options.seed)
    # Whole groups come in one after another, since more rows would mean more groups.
    turn = rng.permutation(total)[setup.problem.rows.units]
    orders = [
        rows[np.argsort(turn[rows], kind="stable")] for rows in (s.training_rows(total) for s in splits)
    ]
    points = []
    for share in SHARES:
        smaller = [
            replace(s, train=np.sort(rows[: int(share * len(rows))]))
            for s, rows in zip(splits, orders, strict=True)
        ]
        sizes = [len(split.training_rows(total)) for split in smaller]
        if min(sizes) >= FEWEST_ROWS:
            points.append(Point.of(round(np.mean(sizes)), spec, smaller))
    return points


def _by_steps(candidate: Candidate, setup: Setup, split: Split) -> list[Point]:
    parameter, usual = candidate.learner.steps or ("", 0)
    points = []
    for step in np.unique(
        np.geomspace(1, candidate.settings[parameter] or usual, STEP_POINTS).round().astype(int)
    ):
        stopped = replace(candidate, settings={**candidate.settings, parameter: int(step)})
        points.append(
            Point.of(int(step), ModelSpec(candidate.name, setup.objective.rule, (stopped,), (None,)), [split])
        )
    return points


def _mean(values: Array, weights: Array) -> float:
    return float(np.average(values, weights=weights))
