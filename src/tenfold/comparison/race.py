"""What a caller can be told while a comparison runs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.held_out import HeldOut
from tenfold.comparison.run import ScoreStore
from tenfold.comparison.setup import Setup
from tenfold.findings.finding import Finding
from tenfold.inference.selection import race_losers
from tenfold.learners.candidate import Candidate
from tenfold.runtime.scores import calibrated, calibration_terms
from tenfold.scoring.outcomes import Outcomes
from tenfold.training.calibration import fit_calibrator
from tenfold.training.fit import Fit, Job, Split
from tenfold.validation.executors import UNLIMITED, Executor, Limit

FEWEST_ROWS = 50
FEWEST_GROUPS = 10  # a bootstrap of fewer is sure of itself by chance
FIRST_SAMPLE = 8000
SAMPLE_GROWTH = 4
SMALLEST_SHARE = 1 / 32  # on less, a learner that needs many rows loses a race that it would win on all
SAMPLE_TEST_ROWS = 5000


class Observer:
    """This one ignores everything."""

    def found(self, findings: Sequence[Finding]) -> None:
        """Called with what is known before any fitting."""

    def working(self, stage: str, done: int = 0, total: int | None = None) -> None:
        pass

    def finished(self) -> None:
        pass


@dataclass(eq=False)
class Trial:
    """One candidate's way through the splits."""

    candidate: Candidate
    fits: dict[Split, Fit] = field(default_factory=dict)
    status: str = "ok"
    reason: str | None = None
    out_of_time: bool = False

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits.values())

    def splits_done(self, splits: Sequence[Split]) -> int:
        """How many of the first splits it has scores for."""
        return next((at for at, split in enumerate(splits) if split not in self.fits), len(splits))

    def held_out_scores(self, held: HeldOut) -> Array:
        return np.concatenate([self.fits[s].scores[: len(s.test)] for s in held.plan.splits[: held.done]])


@dataclass(eq=False)
class Race:
    setup: Setup
    executor: Executor
    store: ScoreStore
    observer: Observer
    deadline: float = math.inf
    done: int = 0  # splits
    fits_run: int = 0
    fits_reused: int = 0
    _safe: bool = False  # whether some candidate has finished every split

    def run(self) -> list[Trial]:
        trials = [Trial(candidate) for candidate in self.setup.lineup.candidates]
        splits = self.setup.plan.splits
        if math.isfinite(self.deadline):  # make sure of a verdict first
            cheap = filter(self._is_cheap, trials)
            for trial in sorted(cheap, key=lambda trial: self.setup.lineup.seconds[trial.candidate.name]):
                self._fit([trial], splits, len(splits))
        for held in self._samples(trials):
            self._fit(self._racing(trials), held.plan.splits, len(splits))
            self._drop_losers(
                trials, held, f"on a sample of {len(held.plan.splits[0].training_rows(0)):,} rows"
            )
        for stop in self._boundaries(trials):
            self._fit(trials, splits[:stop], len(splits) - stop)
            if stop < len(splits):
                self._drop_losers(trials, self._held(stop), f"after {stop} of {len(splits)} splits")
        self._settle(trials)
        return trials

    def _held(self, splits: int) -> HeldOut:
        return HeldOut(self.setup.task, self.setup.plan, splits)

    def _is_cheap(self, trial: Trial) -> bool:
        return trial.candidate.estimator is None and not self.setup.lineup.is_costly(trial.candidate)

    def _racing(self, trials: list[Trial]) -> list[Trial]:
        setup = self.setup
        left = [r for r in trials if r.status == "ok" and setup.lineup.is_costly(r.candidate)]
        # In time order, the first splits have the least to learn from.
        return left if setup.options.race and setup.plan.scheme != "time" and len(left) > 1 else []

    def _samples(self, trials: list[Trial]) -> Iterator[HeldOut]:
        """On a large table, growing samples of the first split."""
        plan, size = self.setup.plan, FIRST_SAMPLE
        rng = np.random.default_rng(self.setup.options.seed)
        training = rng.permutation(plan.splits[0].training_rows(len(plan.blocks)))
        test = np.sort(rng.permutation(plan.splits[0].test)[:SAMPLE_TEST_ROWS])
        while size * SAMPLE_GROWTH <= len(training) and self._racing(trials):
            held = HeldOut(self.setup.task, replace(plan, splits=(Split(test, np.sort(training[:size])),)), 1)
            if size >= SMALLEST_SHARE * len(training) and _can_judge(held):
                yield held
            size *= SAMPLE_GROWTH

    def _boundaries(self, trials: list[Trial]) -> Iterator[int]:
        """Fixed by the plan alone, so that the result does not depend on what finishes first."""
        stop, total = 1, len(self.setup.plan.splits)
        while stop < total and self._racing(trials):
            if _can_judge(self._held(stop)):
                yield stop
            stop += (stop + 1) // 2
        yield total

    def _fit(self, trials: list[Trial], splits: Sequence[Split], later: int) -> None:
        """Run what the runners lack of these splits. `later` more are expected after them."""
        active = {trial.candidate.name: trial for trial in trials if trial.status == "ok"}
        in_order = self.setup.lineup.in_working_order(trial.candidate for trial in active.values())
        wanted = [Job(c, split) for split in splits for c in in_order if split not in active[c.name].fits]
        results = dict(self._results(wanted, len(active) * later))
        for job in wanted:
            trial, fit = active[job.candidate.name], results[job]
            if trial.status != "ok" or job.split is None:
                continue
            if fit.failure is None:
                trial.fits[job.split] = fit
            else:
                trial.status = "skipped" if fit.out_of_time else "failed"
                trial.reason, trial.out_of_time = fit.failure, fit.out_of_time
        self._safe |= any(
            split in trial.fits for trial in active.values() for split in self.setup.plan.splits[-1:]
        )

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
        for job, fit in self.executor.run(lacking, self._limit()):
            self.store.put(job, fit)
            self.fits_run += not fit.out_of_time
            self.observer.working("Fitting", self.fits_run, total)
            yield job, fit

    def _limit(self) -> Limit:
        """Once a verdict is safe, a fit is stopped if its candidate could not finish even on all workers."""
        seconds, splits = self.setup.options.time_limit, len(self.setup.plan.splits)
        if seconds is None:
            return UNLIMITED
        return Limit(self.deadline, seconds * min(self.executor.workers / splits if self._safe else 1, 0.5))

    def _settle(self, trials: list[Trial]) -> None:
        """If time ran out for all, the verdict rests on the most splits that any of them finished."""
        splits = self.setup.plan.splits
        self.done = len(splits)
        if any(trial.status == "ok" for trial in trials):
            return
        stopped = {trial: trial.splits_done(splits) for trial in trials if trial.out_of_time}
        if most := max(stopped.values(), default=0):
            self.done = most
            for trial in (trial for trial, done in stopped.items() if done == most):
                trial.status, trial.reason = "ok", None

    def _drop_losers(self, trials: list[Trial], held: HeldOut, when: str) -> None:
        """A loser can still help the blend, so a thorough run keeps the best of each learner."""
        by_learner = self.setup.options.effort == "thorough" and self.setup.lineup.blend
        heats = defaultdict(list)
        for trial in self._racing(trials):
            heats[trial.candidate.kind if by_learner else None].append(trial)
        for racing in heats.values():
            if len(racing) > 1:
                self._judge_heat(racing, trials, held, when)

    def _judge_heat(self, racing: list[Trial], trials: list[Trial], held: HeldOut, when: str) -> None:
        pool = [self._outcomes(trial, held) for trial in racing]
        leader, losers = race_losers(pool, self.setup.objective.metric, held.sample, self.setup.options.seed)
        for trial in (racing[loser] for loser in losers):
            needed_for_blend = self.setup.lineup.blend and sum(each.status == "ok" for each in trials) <= 2
            if trial.candidate.name != self.setup.deliver and not needed_for_blend:
                trial.status, trial.reason = (
                    "dropped",
                    f"clearly behind {racing[leader].candidate.name} {when}",
                )

    def _outcomes(self, trial: Trial, held: HeldOut) -> Outcomes:
        """Calibrated and tuned on the rows so far, which flatters every runner alike."""
        scores, calibrator, objective = trial.held_out_scores(held), None, self.setup.objective
        if self.setup.options.calibrate:
            among, evidence = held.evidence(held.everything)
            calibrator = fit_calibrator(calibration_terms(scores[among], held.link), evidence)
        probabilities = held.link.probabilities(calibrated(scores, calibrator, held.link))
        rule = objective.learn_rule(held.truth, probabilities, held.weights)
        return held.outcomes(objective, probabilities, rule.decide(probabilities))


def _can_judge(held: HeldOut) -> bool:
    return len(np.unique(held.rows)) >= FEWEST_ROWS and held.sample.size >= FEWEST_GROUPS
