"""Running the fits split by split, and dropping costly candidates that have clearly lost."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.lineup import Lineup
from tenfold.comparison.observer import Observer
from tenfold.comparison.score_store import ScoreStore
from tenfold.data.task import Task
from tenfold.inference.selection import race_losers
from tenfold.learners.candidate import Candidate
from tenfold.model.calibration import calibrated, calibration_terms, fit_calibrator
from tenfold.model.question import Question
from tenfold.scoring.outcomes import Outcomes
from tenfold.validation.executors import Executor
from tenfold.validation.fitting import Fit, Job
from tenfold.validation.plan import Plan

FEWEST_ROWS = 50
FEWEST_GROUPS = 10  # a bootstrap of fewer is sure of itself by chance


@dataclass(eq=False)
class Runner:
    """One candidate's way through the splits."""

    candidate: Candidate
    fits: dict[int, Fit] = field(default_factory=dict)
    status: str = "ok"
    reason: str | None = None

    def held_out_scores(self, held: HeldOut) -> Array:
        splits = held.plan.splits[: held.done]
        return np.concatenate([self.fits[at].scores[: len(split.test)] for at, split in enumerate(splits)])


@dataclass(eq=False)
class Race:
    task: Task
    plan: Plan
    lineup: Lineup
    question: Question
    executor: Executor
    store: ScoreStore
    observer: Observer
    calibrate: bool
    seed: int
    raced: frozenset[str]  # those that can be dropped
    fits_run: int = 0
    fits_reused: int = 0

    def run(self) -> list[Runner]:
        runners = [Runner(candidate) for candidate in self.lineup.candidates]
        start = 0
        for stop in self._boundaries():
            self._fit(runners, range(start, stop))
            if stop < len(self.plan.splits):
                self._drop_losers(runners, HeldOut(self.task, self.plan, stop))
            start = stop
        return runners

    def _boundaries(self) -> Iterator[int]:
        """Fixed by the plan alone, so that the result does not depend on what finishes first."""
        total, stop = len(self.plan.splits), 1
        while stop < total and self.raced:
            held = HeldOut(self.task, self.plan, stop)
            if len(np.unique(held.rows)) >= FEWEST_ROWS and held.sample.size >= FEWEST_GROUPS:
                yield stop
            stop += (stop + 1) // 2
        yield total

    def _fit(self, runners: list[Runner], splits: range) -> None:
        active = {runner.candidate.name: runner for runner in runners if runner.status == "ok"}
        longest_first = sorted(active, key=lambda name: -self.lineup.seconds[name])
        wanted = [Job(active[name].candidate, split) for split in splits for name in longest_first]
        for job, fit in self._results(wanted, len(active) * (len(self.plan.splits) - splits.stop)):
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
        leader, losers = race_losers(pool, self.question.metric, held.sample, self.seed)
        for runner in (costly[loser] for loser in losers):
            if runner.candidate.name in self.raced:
                runner.status = "dropped"
                runner.reason = (
                    f"clearly behind {costly[leader].candidate.name} "
                    f"after {held.done} of {len(self.plan.splits)} splits"
                )

    def _outcomes(self, runner: Runner, held: HeldOut) -> Outcomes:
        """Calibrated on the rows so far, which flatters every runner alike."""
        scores, calibrator = runner.held_out_scores(held), None
        if self.calibrate:
            among, evidence = held.evidence(held.everything)
            calibrator = fit_calibrator(calibration_terms(scores[among], held.link), evidence)
        probabilities = held.link.probabilities(calibrated(scores, calibrator, held.link))
        return held.outcomes(self.question, probabilities, self.question.rule.decide(probabilities))
