"""A learner's expected prediction error: its mean loss over fresh training sets and fresh rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from tenfold.arrays import Array
from tenfold.data.columns import Column
from tenfold.errors import TenfoldError
from tenfold.features.block import Block
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import UNDEFINED, Estimate
from tenfold.learners.candidate import Candidate
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.learners.learner import Shape
from tenfold.model.scores import Link
from tenfold.model.training import Rows
from tenfold.theory.distribution import Distribution
from tenfold.theory.limits import check_cells
from tenfold.validation.fitting import Fitter, Job, Problem
from tenfold.validation.plan import Split

TEST_ROWS = 1000
MOST_HOURS = 6
NO_BLEND = "blend is left out: it is learned from cross-validation, which a simulation does not run."

Progress = Callable[[int, int], object]
Setting = tuple[Distribution, int]  # and the number of training rows


@dataclass(frozen=True, eq=False)
class Experiment:
    """Models measured at several settings, which share their classes and their Bayes error."""

    settings: Sequence[Setting]
    entrants: Sequence[Candidate]
    costs: Array
    repeats: int
    seed: int

    @property
    def fitted(self) -> list[Candidate]:
        return [each for each in self.entrants if each.kind not in (BASELINE, BLEND)]

    def run(self, progress: Progress | None = None) -> dict[str, Any]:
        """The part of a summary that every simulation has."""
        self._check_size()
        distribution = self.settings[0][0]
        floor, guessing = distribution._least_cost(self.costs), distribution._constant_cost(self.costs)
        notes = [Finding("left_out", None, NO_BLEND) for each in self.entrants if each.kind == BLEND]
        estimates = {
            each.name: [Estimate(guessing, guessing, guessing)] * len(self.settings)
            for each in self.entrants
            if each.kind != BLEND
        }
        with threadpool_limits(1):
            excesses = self._excesses(notes, progress)
        for name, by_setting in excesses.items():
            estimates[name] = [above_floor(floor, each, self.costs) for each in by_setting]
        return {
            "bayes_error": floor,
            "baseline_error": guessing,
            "models": {name: asdict(series[-1]) for name, series in estimates.items()},
            "curves": {
                name: [
                    {"rows": rows, "dimensions": source.dimensions} | asdict(estimate)
                    for (source, rows), estimate in zip(self.settings, series, strict=True)
                ]
                for name, series in estimates.items()
            },
            "repeats": self.repeats,
            "test_rows": TEST_ROWS,
            "seed": self.seed,
            "findings": [asdict(note) for note in dict.fromkeys(notes)],
        }

    def _check_size(self) -> None:
        seconds = 0.0
        for source, rows in self.settings:
            check_cells(rows, source.dimensions)
            shape = Shape(rows, source.dimensions, source.dimensions, len(source.classes))
            seconds += self.repeats * sum(each.learner.seconds(each.settings, shape) for each in self.fitted)
        if seconds > MOST_HOURS * 3600:
            raise TenfoldError(
                f"This simulation would take about {seconds / 3600:,.0f} hours. "
                "Give fewer --rows, --repeats or --models."
            )

    def _excesses(self, notes: list[Finding], progress: Progress | None) -> dict[str, Array]:
        """Each model's loss beyond the Bayes classifier's, [setting, repeat]. NaN where it failed."""
        excesses = {each.name: np.full((len(self.settings), self.repeats), np.nan) for each in self.fitted}
        for at, (source, rows) in enumerate(self.settings):
            running = self.fitted
            for repeat, (fitter, regrets) in enumerate(self._trials(source, rows)):
                for candidate in list(running):
                    fit = fitter(Job(candidate, Split(np.arange(TEST_ROWS))))
                    notes += [Finding("model_warning", None, f"{candidate.name}: {w}") for w in fit.warnings]
                    if fit.failure is not None:
                        message = f"{candidate.name} failed on {rows:,} training rows ({fit.failure})."
                        notes.append(Finding("failed_model", None, message))
                        running.remove(candidate)
                        continue
                    probabilities = fitter.problem.link.probabilities(fit.scores[:TEST_ROWS])
                    decisions = (probabilities @ self.costs).argmin(axis=1)
                    excesses[candidate.name][at, repeat] = regrets[np.arange(TEST_ROWS), decisions].mean()
                if progress is not None:
                    progress(at * self.repeats + repeat + 1, len(self.settings) * self.repeats)
        return excesses

    def _trials(self, source: Distribution, rows: int) -> Iterator[tuple[Fitter, Array]]:
        """Fresh rows, and what each decision on each test row is expected to cost beyond the best one."""
        columns = tuple(Column(f"x{at}", "continuous") for at in range(source.dimensions))
        positions = np.arange(TEST_ROWS + rows)
        for repeat in range(self.repeats):
            rng = np.random.default_rng([self.seed, rows, repeat])
            seed = int(rng.integers(2**31))
            values, truth = source._draw(len(positions), rng)
            expected = source._posterior(values[:TEST_ROWS]) @ self.costs
            every = Rows(Block(columns, values, frame=values), truth, None, positions)
            problem = Problem(every, Link(len(source.classes)), None, seed)
            yield Fitter(problem), expected - expected.min(axis=1, keepdims=True)


def above_floor(floor: float, excesses: Array, costs: Array) -> Estimate:
    """The floor plus the mean excess. Excesses are positive and skewed, so the t interval is of its log."""
    if np.isnan(excesses).any():
        return UNDEFINED
    count, mean = len(excesses), float(excesses.mean())
    spread = float((excesses / mean).std(ddof=1)) if mean else 0.0
    factor = math.exp(stdtrit(count - 1, 0.975) * spread / math.sqrt(count))
    # The rule of three, for mistakes too rare to have been drawn.
    unseen = 3 * float(np.ptp(costs)) / (count * TEST_ROWS)
    high = min(max(mean * factor, mean + unseen), max(float(costs.max()) - floor, mean))
    return Estimate(floor + mean, floor + mean / factor, floor + high)
