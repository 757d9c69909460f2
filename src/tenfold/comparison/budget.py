"""Sharing a time limit among the fits and all that must follow them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from tenfold.comparison.setup import Setup
from tenfold.inference.bootstrap import draw_count

# Seconds on a typical core, measured on the benchmark's tables with some room to spare.
RANKING_A_SCORE, JUDGING_A_SCORE, JUDGING_A_DRAW = 0.8e-6, 1e-6, 4e-9
CLOSING, CLOSING_A_SCORE, CLOSING_A_COLUMN, CLOSING_A_WEIGHT = 1.5, 2e-6, 1e-3, 3e-5
TYPICAL_PROBE = 0.01
# Shares of the limit.
LEAST_FITTING, MOST_REFITTING, BEYOND_THE_SAMPLE = 0.3, 0.1, 0.25
REFIT_GROWTH = 1.5  # a fit's time grows with about this power of its rows


@dataclass(frozen=True)
class Budget:
    """Deadlines are on the monotonic clock, and infinite where there is no limit."""

    started: float = 0.0
    seconds: float = math.inf
    ranking: float = 0.0  # for each model that finishes, to calibrate and rank it
    judging: float = 0.0  # the verdict's intervals
    closing: float = 0.0  # to state and save the model, and write the report
    beyond: float = 0.0  # for the rows outside a sample
    growth: float = 1.0  # from the time of a split's fit to that of a fit to all rows

    @classmethod
    def of(cls, setup: Setup) -> "Budget":
        options, plan, task = setup.options, setup.plan, setup.task
        if options.time_limit is None:
            return cls()
        rows, slowness = sum(len(split.test) for split in plan.splits), _slowness()
        scores, draws = rows * setup.problem.link.width, rows * draw_count(rows)
        tested = len(setup.test.rows) * setup.problem.link.width if setup.test else 0
        labels = len(task.target.classes) if task.target.any_of else 1
        a_column = CLOSING_A_COLUMN + CLOSING_A_WEIGHT * setup.problem.link.width
        closing = CLOSING + CLOSING_A_SCORE * (scores + 20 * tested) + a_column * len(task.columns)
        return cls(
            options.started,
            options.time_limit,
            slowness * (RANKING_A_SCORE * scores + JUDGING_A_DRAW * draws),
            slowness
            * (JUDGING_A_SCORE * scores + JUDGING_A_DRAW * draws * len(setup.reported) * labels**0.5),
            slowness * closing,
            BEYOND_THE_SAMPLE * options.time_limit * (setup.sample is not None),
            (len(task.truth) / len(plan.splits[0].training_rows(len(task.truth)))) ** REFIT_GROWTH,
        )

    @property
    def limited(self) -> bool:
        return math.isfinite(self.seconds)

    @property
    def end(self) -> float:
        return self.started + self.seconds

    @property
    def last_scoring(self) -> float:
        return self.end - self.closing

    @property
    def last_fit(self) -> float:
        return self.last_scoring - self.beyond

    def race_deadline(
        self, models: float, optional: Sequence[float], needed: Sequence[float], workers: int
    ) -> float:
        """`optional` and `needed` are the seconds of a fit, for the models that have a split's model to fall
        back on, and for those that have none."""
        if not self.limited:
            return math.inf
        refits = min(self.growth * sum(optional) / workers, MOST_REFITTING * self.seconds)
        refits += self.growth * max([sum(needed) / workers, *needed])
        deadline = self.last_fit - models * self.ranking - self.judging - refits
        return max(deadline, self.started + LEAST_FITTING * self.seconds)


def _slowness() -> float:
    """This machine's, as it is loaded now, against a typical core. A faster one gets no credit."""
    started = time.perf_counter()
    sum(range(500_000))  # NumPy's speed depends too much on the processor's vector instructions
    return min(max((time.perf_counter() - started) / TYPICAL_PROBE, 1), 4)
