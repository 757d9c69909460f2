"""Running the fits split by split, and dropping costly candidates that have clearly lost."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.observer import Observer
from tenfold.comparison.score_store import ScoreStore
from tenfold.comparison.setup import Setup
from tenfold.inference.selection import race_losers
from tenfold.learners.candidate import Candidate
from tenfold.model.calibration import calibrated, calibration_terms, fit_calibrator
from tenfold.scoring.outcomes import Outcomes
from tenfold.validation.executors import Executor
from tenfold.validation.fitting import Fit, Job

FEWEST_ROWS = 50
FEWEST_GROUPS = 10  # a bootstrap of fewer is sure of itself by chance


@dataclass(eq=False)
class Runner:
    """One candidate's way through the splits."""

    candidate: Candidate
    fits: dict[int, Fit] = field(default_factory=dict)
    status: str = "ok"
    reason: str | None = None

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits.values())

    def held_out_scores(self, held: HeldOut) -> Array:
        splits = held.plan.splits[: held.done]
        return np.concatenate([self.fits[at].scores[: len(split.test)] for at, split in enumerate(splits)])


@dataclass(eq=False)
class Race:
    setup: Setup
    executor: Executor
    store: ScoreStore
    observer: Observer
    done: int = 0  # splits
    fits_run: int = 0
    fits_reused: int = 0

    def run(self) -> list[Runner]:
        runners = [Runner(candidate) for candidate in self.setup.lineup.candidates]
        for stop in self._boundaries():
            self._fit(runners, range(self.done, stop))
            self.done = stop
            if stop < self._total:
                self._drop_losers(runners, self._held(stop))
        return runners

    @property
    def _total(self) -> int:
        return len(self.setup.plan.splits)

    def _held(self, splits: int) -> HeldOut:
        return HeldOut(self.setup.task, self.setup.plan, splits)

    def _is_a_race(self) -> bool:
        setup = self.setup
        costly = [candidate.learner.costly for candidate in setup.lineup.candidates]
        # A blend needs two members at the end. In time order, the first splits have the least to learn from.
        suits = not (setup.lineup.blend and all(costly)) and setup.plan.scheme != "time"
        return setup.options.race and sum(costly) > 1 and suits

    def _boundaries(self) -> Iterator[int]:
        """Fixed by the plan alone, so that the result does not depend on what finishes first."""
        stop = 1
        while stop < self._total and self._is_a_race():
            held = self._held(stop)
            if len(np.unique(held.rows)) >= FEWEST_ROWS and held.sample.size >= FEWEST_GROUPS:
                yield stop
            stop += (stop + 1) // 2
        yield self._total

    def _fit(self, runners: list[Runner], splits: range) -> None:
        active = {runner.candidate.name: runner for runner in runners if runner.status == "ok"}
        longest_first = sorted(active, key=lambda name: -self.setup.lineup.seconds[name])
        wanted = [Job(active[name].candidate, split) for split in splits for name in longest_first]
        for job, fit in self._results(wanted, len(active) * (self._total - splits.stop)):
            assert job.split is not None
            active[job.candidate.name].fits[job.split] = fit
        for runner in active.values():
            failures = (runner.fits[split].failure for split in splits)
            if reason := next(filter(None, failures), None):
                runner.status, runner.reason = "failed", reason

    def _results(self, wanted: list[Job], later: int) -> Iterator[tuple[Job, Fit]]:
        lacking = []
        for job in wanted:
            if fit := self.store.get(job):
                self.fits_reused += 1
                yield job, fit
            else:
                lacking.append(job)
        total = self.fits_run + len(lacking) + later
        self.observer.working("Fitting", self.fits_run, total)
        for job, fit in self.executor.run(lacking):
            self.store.put(job, fit)
            self.fits_run += 1
            self.observer.working("Fitting", self.fits_run, total)
            yield job, fit

    def _drop_losers(self, runners: list[Runner], held: HeldOut) -> None:
        costly = [runner for runner in runners if runner.status == "ok" and runner.candidate.learner.costly]
        if len(costly) < 2:
            return
        pool = [self._outcomes(runner, held) for runner in costly]
        leader, losers = race_losers(pool, self.setup.question.metric, held.sample, self.setup.options.seed)
        reason = f"clearly behind {costly[leader].candidate.name} after {held.done} of {self._total} splits"
        for runner in (costly[loser] for loser in losers):
            if runner.candidate.name != self.setup.deliver:
                runner.status, runner.reason = "dropped", reason

    def _outcomes(self, runner: Runner, held: HeldOut) -> Outcomes:
        """Calibrated and tuned on the rows so far, which flatters every runner alike."""
        scores, calibrator, question = runner.held_out_scores(held), None, self.setup.question
        if self.setup.options.calibrate:
            among, evidence = held.evidence(held.everything)
            calibrator = fit_calibrator(calibration_terms(scores[among], held.link), evidence)
        probabilities = held.link.probabilities(calibrated(scores, calibrator, held.link))
        rule = question.learn_rule(held.truth, probabilities, held.weights)
        return held.outcomes(question, probabilities, rule.decide(probabilities))
