"""Permutation importance: how much worse the delivered model does when a user's column is shuffled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.setup import Setup
from tenfold.features.selection import Selection
from tenfold.inference.intervals import Z
from tenfold.training.fit import Fit, Job, Split
from tenfold.training.model_spec import ModelSpec
from tenfold.validation.splits import SplitPlan

MOST_COLUMNS = 40
PREDICTIONS = 6000  # rows times columns
FEWEST_ROWS = 150
MOST_TRAINING_ROWS = 8000
SMALLEST_PROBABILITY = 1e-6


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


@dataclass(frozen=True, eq=False)
class Importance:
    setup: Setup
    spec: ModelSpec
    jobs: list[Job]

    @classmethod
    def planned(cls, setup: Setup, spec: ModelSpec) -> "Importance":
        every = setup.problem.rows
        columns = tuple(range(len(every.block.columns)))
        test_rows = max(PREDICTIONS // min(len(columns), MOST_COLUMNS), FEWEST_ROWS)
        split = explaining_split(setup.plan, test_rows, setup.options.seed)
        if len(columns) > MOST_COLUMNS and spec.candidates:
            training = every.take(split.training_rows(len(every.truth)))
            screen = Selection("chi2", MOST_COLUMNS).fit(training.block, training.truth, training.weights)
            columns = tuple(map(int, screen.kept_))
        return cls(setup, spec, [Job(candidate, split, shuffled=columns) for candidate in spec.candidates])

    def summary(self, fits: dict[Job, Fit]) -> dict[str, Any] | None:
        if not self.jobs or any(fits[job].failure for job in self.jobs):
            return None
        task, split, columns = self.setup.task, self.jobs[0].split, self.jobs[0].shuffled
        assert split is not None
        rows = len(split.test)
        probabilities = self.spec.probabilities(
            [fits[job].scores for job in self.jobs], self.setup.problem.link
        )
        shuffled = probabilities[-rows * len(columns) :].reshape(len(columns), rows, -1)
        truth = task.truth[split.test]
        rises = _row_losses(shuffled, truth) - _row_losses(probabilities[None, :rows], truth)
        weights = np.ones(rows) if task.weights is None else task.weights[split.test]
        if not weights.any():
            return None
        means = np.average(rises, axis=1, weights=weights)
        units = self.setup.problem.rows.units[split.test]
        units = np.unique(units, return_inverse=True)[1]
        totals = np.array([np.bincount(units, deviations * weights) for deviations in rises - means[:, None]])
        reaches = Z * np.sqrt((totals**2).sum(axis=1)) / weights.sum()
        found = [
            {"name": task.columns[position].name, "value": mean, "low": mean - reach, "high": mean + reach}
            for position, mean, reach in zip(columns, means.tolist(), reaches.tolist(), strict=True)
        ]
        found.sort(key=lambda column: -column["value"])
        return {
            "model": self.spec.name,
            "metric": "log_loss",
            "rows": rows,
            "tried": len(columns),
            "columns": found,
        }


def _row_losses(probabilities: Array, truth: Array) -> Array:
    if truth.ndim == 2:
        of_truth = np.where(truth, probabilities, 1 - probabilities)
    else:
        of_truth = probabilities[:, np.arange(len(truth)), truth, None]
    return -np.log(np.maximum(of_truth, SMALLEST_PROBABILITY)).mean(axis=2)
