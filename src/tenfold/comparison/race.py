"""Fitting the candidates on the splits: reusing stored fits, and dropping clear losers early (racing)."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.comparison.budget import Budget
from tenfold.comparison.held_out import FEWEST_GROUPS, HeldOut
from tenfold.comparison.setup import Setup
from tenfold.errors import TenfoldError
from tenfold.findings.finding import Finding
from tenfold.inference.selection import race_losers
from tenfold.learners.candidate import Candidate
from tenfold.runtime.scores import calibrated, calibration_terms
from tenfold.scoring.metrics import Scorer
from tenfold.scoring.outcomes import Outcomes
from tenfold.store.files import library_versions
from tenfold.store.run_folder import SCORES
from tenfold.training.calibration import fit_blend, fit_calibrator
from tenfold.training.fit import Fit, Job, Split
from tenfold.validation.executors import OUT_OF_TIME, UNLIMITED, Executor, Limit

# Rules of thumb.
FEWEST_ROWS = 50  # held out, before anything is dropped
FIRST_SAMPLE = 8000  # training rows
SAMPLE_GROWTH = 4
SMALLEST_SHARE = 1 / 32  # on less, a learner that needs many rows loses a race that it would win on all
SAMPLE_TEST_ROWS = 5000
LEAST_HELP = 0.002  # of the blend's log loss, for which a loser of the usual cost stays in
SMALL_LOSS = 0.1  # a lower one counts as this, or tiny gains would keep every loser
SAMPLE_SHARE, FIRST_SPLIT_SHARE = 0.25, 0.5  # of the time that is left under a limit, at most
OVERHEAD = 1.15  # from the time of a fit to that of its job

SOURCE = Path(__file__).parents[1]
# training/ and all that it may import. A change to any of it makes the stored fits run again.
FITTING_CODE = (
    "arrays.py",
    "errors.py",
    "_lazy.py",
    "_version.py",
    *(f"{name}/**/*.py" for name in ("training", "learners", "features", "runtime", "scoring", "data")),
)


class Observer:
    """Is told of a comparison's progress. This base class ignores it."""

    def found(self, findings: Sequence[Finding]) -> None:
        """Called with what is known before any fitting."""

    def working(self, stage: str, done: int = 0, total: int | None = None) -> None:
        pass

    def finished(self) -> None:
        pass


@dataclass(eq=False)
class Trial:
    """A candidate's fits so far, and whether it is still in: ok, dropped, failed or skipped."""

    candidate: Candidate
    fits: dict[Split, Fit] = field(default_factory=dict)
    status: str = "ok"
    reason: str | None = None
    out_of_time: bool = False

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits.values())

    @property
    def kept(self) -> Fit | None:
        """The latest fit that holds its model."""
        return next((fit for fit in reversed(self.fits.values()) if fit.fitted), None)

    def splits_done(self, splits: Sequence[Split]) -> int:
        """How many of the first splits it has scores for."""
        return next((at for at, split in enumerate(splits) if split not in self.fits), len(splits))

    def held_out_scores(self, held: HeldOut) -> Array:
        return np.concatenate([self.fits[s].scores[: len(s.test)] for s in held.plan.splits[: held.done]])


class Race:
    def __init__(self, setup: Setup, executor: Executor, observer: Observer, budget: Budget) -> None:
        self.setup, self.executor, self.observer, self.budget = setup, executor, observer, budget
        self.store = ScoreStore(setup)
        self.trials = [Trial(candidate) for candidate in setup.lineup.candidates]
        self.done = len(setup.plan.splits)  # the splits on which the verdict rests
        self.fits_run = self.fits_reused = 0
        self._any_finished = False  # whether some candidate has been fitted on every split

    def run(self) -> None:
        splits = self.setup.plan.splits
        if self.budget.limited:  # make sure of a verdict first
            cheap = filter(self._is_cheap, self.trials)
            for trial in sorted(cheap, key=lambda trial: self.setup.lineup.seconds[trial.candidate.name]):
                if not self._any_finished:
                    self._fit([trial], splits, len(splits))
        for held in self._samples():
            self._fit(self._droppable(), held.plan.splits, len(splits))
            self._drop_losers(held, f"on a sample of {len(held.plan.splits[0].training_rows(0)):,} rows")
        for stop in self._checkpoints():
            self._fit(self.trials, splits[:stop], len(splits) - stop)
            if stop < len(splits) and _can_judge(held := self._held(stop)):
                self._drop_losers(held, f"after {stop} of {len(splits)} splits")
            if stop < len(splits) and self.budget.limited:
                self._keep_what_can_finish(self._held(stop))
        if not any(trial.status == "ok" for trial in self.trials):
            self._accept_unfinished()

    def _held(self, splits: int) -> HeldOut:
        return HeldOut(self.setup.task, self.setup.plan, splits)

    def _is_cheap(self, trial: Trial) -> bool:
        return trial.candidate.estimator is None and not self.setup.lineup.is_costly(trial.candidate)

    def _droppable(self) -> list[Trial]:
        """The costly candidates that are still in. Cheap ones always run every split."""
        setup = self.setup
        left = [t for t in self.trials if t.status == "ok" and setup.lineup.is_costly(t.candidate)]
        # In time order, the first splits have the least to learn from.
        return left if setup.options.race and setup.plan.scheme != "time" and len(left) > 1 else []

    def _samples(self) -> Iterator[HeldOut]:
        """On a large table, growing samples of the first split."""
        plan, size = self.setup.plan, FIRST_SAMPLE
        rng = np.random.default_rng(self.setup.options.seed)
        training = rng.permutation(plan.splits[0].training_rows(len(plan.blocks)))
        test = np.sort(rng.permutation(plan.splits[0].test)[:SAMPLE_TEST_ROWS])
        while size * SAMPLE_GROWTH <= len(training) and self._droppable():
            held = HeldOut(self.setup.task, replace(plan, splits=(Split(test, np.sort(training[:size])),)), 1)
            if size >= SMALLEST_SHARE * len(training) and _can_judge(held):
                yield held
            size *= SAMPLE_GROWTH

    def _checkpoints(self) -> Iterator[int]:
        """After how many splits to drop losers: fixed by the plan, so that timing changes no result."""
        stop, total = 1, len(self.setup.plan.splits)
        while stop < total and (self._droppable() or self.budget.limited):
            if self.budget.limited or _can_judge(self._held(stop)):
                yield stop
            stop += max((stop + 1) // 2, 1 if self._droppable() else self.executor.workers)
        yield total

    def _fit(self, trials: list[Trial], splits: Sequence[Split], later: int) -> None:
        """Run what the trials lack of these splits. `later` more are expected after them."""
        active = {trial.candidate.name: trial for trial in trials if trial.status == "ok"}
        in_order = self.setup.lineup.in_working_order(trial.candidate for trial in active.values())
        if self.budget.limited and len(splits) == 1:  # so that the slowest are the ones left untried
            in_order.sort(key=lambda candidate: self.setup.lineup.seconds[candidate.name])
        wanted = [
            Job(c, split, self._keeps(split))
            for split in splits
            for c in in_order
            if split not in active[c.name].fits
        ]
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
        self._any_finished |= any(
            split in trial.fits for trial in active.values() for split in self.setup.plan.splits[-1:]
        )

    def _keeps(self, split: Split) -> bool:
        """Under a time limit, a split's model stands in if there is no time for the final fit."""
        plan = self.setup.plan
        every = plan.scheme == "time" or self.setup.options.final == "average"
        return self.budget.limited and split in (plan.splits if every else plan.splits[:1])

    def _deadline(self, finishing: int = 0) -> float:
        """It comes sooner as more models have to be judged and refitted. `finishing` more may soon be."""
        splits = self.setup.plan.splits
        done = {trial: trial.splits_done(splits) / len(splits) for trial in self.trials}
        judged = finishing + sum(
            share for trial, share in done.items() if share == 1 or trial.status == "dropped"
        )
        fitted = [trial for trial, share in done.items() if trial.status == "ok" and share]
        optional, needed = (
            [trial.seconds / len(trial.fits) for trial in fitted if (trial.kept is None) == lacks]
            for lacks in (False, True)
        )
        return self.budget.race_deadline(judged + 1, optional, needed, self.executor.workers)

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
        for job, fit in self.executor.run(lacking, self._limit(lacking)):
            self.store.put(job, fit)
            self.fits_run += not fit.out_of_time
            self.observer.working("Fitting", self.fits_run, total)
            yield job, fit

    def _limit(self, jobs: list[Job]) -> Limit:
        """Once one candidate has finished, stop a fit whose candidate could not, even on all workers."""
        seconds, splits = self.setup.options.time_limit, len(self.setup.plan.splits)
        if seconds is None:
            return UNLIMITED
        finishing = sum(job.split is self.setup.plan.splits[-1] for job in jobs)
        deadline, now = self._deadline(finishing), time.monotonic()
        tried = {job.split for job in jobs}
        if self._any_finished and tried.isdisjoint(self.setup.plan.splits):
            deadline = min(deadline, now + SAMPLE_SHARE * (deadline - now))
        elif self._any_finished and splits > 2 and tried == {self.setup.plan.splits[0]}:
            deadline = min(deadline, now + FIRST_SPLIT_SHARE * (deadline - now))
        return Limit(
            deadline,
            seconds * min(self.executor.workers / splits if self._any_finished else 1, 0.5),
        )

    def _keep_what_can_finish(self, held: HeldOut) -> None:
        """Run abreast, all would miss the deadline. So the best of each learner has the first claim."""
        splits, workers = self.setup.plan.splits, self.executor.workers
        needs = {
            trial: lacking * median(fit.seconds for fit in trial.fits.values()) * OVERHEAD / workers
            for trial in self.trials
            if trial.status == "ok" and (lacking := len(splits) - trial.splits_done(splits))
        }

        def fits_in(trials: Sequence[Trial]) -> bool:
            return time.monotonic() + sum(map(needs.__getitem__, trials)) < self._deadline(len(trials))

        if fits_in([*needs]):
            return
        best_first = sorted(needs, key=lambda trial: _log_loss(self._calibrated(trial, held), held))
        kinds, kept = [trial.candidate.kind for trial in best_first], list[Trial]()
        claims = {
            trial: (trial.candidate.name != self.setup.deliver, kinds[:at].count(kinds[at]))
            for at, trial in enumerate(best_first)
        }
        for trial in sorted(claims, key=claims.__getitem__):
            if fits_in([*kept, trial]):
                kept.append(trial)
        for trial in (trial for trial in needs if trial not in kept and (kept or self._any_finished)):
            trial.status, trial.reason, trial.out_of_time = "skipped", OUT_OF_TIME.failure, True

    def _accept_unfinished(self) -> None:
        """If time ran out for all, the verdict rests on the most splits that any of them finished."""
        splits = self.setup.plan.splits
        stopped = {trial: trial.splits_done(splits) for trial in self.trials if trial.out_of_time}
        if most := max(stopped.values(), default=0):
            self.done = most
            for trial in (trial for trial, done in stopped.items() if done == most):
                trial.status, trial.reason = "ok", None

    def _drop_losers(self, held: HeldOut, when: str) -> None:
        """A loser stays while it helps the blend. A thorough run races only within each learner."""
        if self.budget.limited and time.monotonic() > self._deadline():
            return
        setup, by_learner = self.setup, defaultdict(list)
        separately = setup.options.effort == "thorough" and setup.lineup.blend
        scores = {trial: self._calibrated(trial, held) for trial in self._droppable()}
        loss_of = cache(lambda trials: _blend_loss([scores[trial] for trial in trials], held))
        for trial in scores:
            by_learner[trial.candidate.kind if separately else None].append(trial)
        for rivals in (rivals for rivals in by_learner.values() if len(rivals) > 1):
            outcomes = [self._outcomes(scores[trial], held) for trial in rivals]
            leader, losers = race_losers(outcomes, setup.objective.metric, held.sample, setup.options.seed)
            for trial in (rivals[loser] for loser in losers):
                if trial.candidate.name != setup.deliver and not self._helps_the_blend(
                    trial, [*scores], loss_of
                ):
                    trial.status = "dropped"
                    trial.reason = f"clearly behind {rivals[leader].candidate.name} {when}"

    def _helps_the_blend(
        self, trial: Trial, trials: list[Trial], loss_of: Callable[[tuple[Trial, ...]], float]
    ) -> bool:
        if not self.setup.lineup.blend:
            return False
        if sum(each.status == "ok" for each in self.trials) <= 2:
            return True
        left = tuple(each for each in trials if each.status == "ok")
        seconds, loss = self.setup.lineup.seconds, loss_of(left)
        cost = seconds[trial.candidate.name] / median(seconds[each.candidate.name] for each in trials)
        without = loss_of(tuple(each for each in left if each != trial))
        return without - loss > LEAST_HELP * max(cost, 1) * max(loss, SMALL_LOSS)

    def _calibrated(self, trial: Trial, held: HeldOut) -> Array:
        """On the rows so far, which flatters every candidate alike."""
        scores, calibrator = trial.held_out_scores(held), None
        if self.setup.calibrates(trial.candidate):
            among, labels = held.calibration_set(held.everything)
            calibrator = fit_calibrator(calibration_terms(scores[among], held.link), labels)
        return calibrated(scores, calibrator, held.link)

    def _outcomes(self, scores: Array, held: HeldOut) -> Outcomes:
        probabilities, objective = held.link.probabilities(scores), self.setup.objective
        rule = objective.learn_rule(held.truth, probabilities, held.weights)
        return held.outcomes(objective, probabilities, rule.decide(probabilities, held.amounts))


def _blend_loss(scores: list[Array], held: HeldOut) -> float:
    among, labels = held.calibration_set(held.everything)
    members = np.stack([each[among] for each in scores])
    blended = held.link.probabilities(fit_blend(members, labels).apply(members))
    outcomes = Outcomes(held.truth[among], blended, None, held.link.classes)
    return float(Scorer(outcomes, labels.weights).value("log_loss"))


def _log_loss(scores: Array, held: HeldOut) -> float:
    outcomes = Outcomes(held.truth, held.link.probabilities(scores), None, held.link.classes)
    return float(Scorer(outcomes, held.weights).value("log_loss"))


def _can_judge(held: HeldOut) -> bool:
    return len(np.unique(held.rows)) >= FEWEST_ROWS and held.sample.size >= FEWEST_GROUPS


class ScoreStore:
    """Fits kept in the run folder, each under a hash of everything that decides its scores."""

    def __init__(self, setup: Setup) -> None:
        self._folder = setup.folder
        code = [library_versions(), fitting_code_fingerprint(SOURCE)]
        self._common = [setup.data_fingerprint, setup.problem.seed, *code]
        self._identities: dict[str, object] = {}

    def get(self, job: Job) -> Fit | None:
        if self._folder is None:
            return None
        try:
            table, notes = self._folder.read_table(self._name(job))
        except TenfoldError:
            return None
        return Fit(table.to_numpy(order="c"), notes["seconds"], tuple(notes["warnings"]), notes["extras"])

    def put(self, job: Job, fit: Fit) -> None:
        """Failures are not kept, since their cause may be gone next time."""
        if self._folder is not None and fit.failure is None:
            notes = {"model": job.candidate.name, "seconds": fit.seconds, "warnings": fit.warnings}
            table = pl.from_numpy(fit.scores, orient="row")
            self._folder.write_table(self._name(job), table, notes | {"extras": fit.extras})

    def _name(self, job: Job) -> str:
        assert job.split is not None
        if job.candidate.name not in self._identities:
            self._identities[job.candidate.name] = job.candidate.identity()
        parts = [*self._common, self._identities[job.candidate.name], job.split.fingerprint]
        return (
            f"{SCORES}/{hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]}.parquet"
        )


@cache
def fitting_code_fingerprint(root: Path) -> str:
    """A hash of the source that can decide a fit's scores, whatever its line endings or its folder."""
    paths = [path for pattern in FITTING_CODE for path in root.glob(pattern)]
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(root).as_posix() for path in paths):
        digest.update(b"\0".join([name.encode(), *(root / name).read_bytes().splitlines(), b""]))
    return digest.hexdigest()
