"""Sharing a time limit among the fits and all that must follow them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from tenfold.comparison.setup import Setup
from tenfold.comparison.trial import Trial
from tenfold.inference.bootstrap import draw_count
from tenfold.learners.candidate import Candidate
from tenfold.training.fit import Fit, Job, Split
from tenfold.workers.executors import OUT_OF_TIME, Executor, Limit

REFIT_GROWTH = 1.5  # a fit's time grows with about this power of its rows
OVERHEAD = 1.15  # from the time of a fit to that of its job


@dataclass(frozen=True)
class Reserve:
    """The seconds that are kept for what follows the fits."""

    ranking: float = 0.0  # for each model that finishes, to calibrate and rank it
    judging: float = 0.0  # the verdict's intervals
    closing: float = 0.0  # to state and save the model, and write the report
    outside: float = 0.0  # for the rows outside a sample

    @classmethod
    def of(cls, setup: Setup, limit: float) -> "Reserve":
        """The rates were measured on the benchmark's tables, and have some room to spare."""
        task, width, slowness = setup.task, setup.problem.link.width, _slowness()
        rows = sum(len(split.test) for split in setup.plan.splits)
        scores, draws = rows * width, rows * draw_count(rows)
        tested = len(setup.test.rows) * width if setup.test else 0
        labels = len(task.target.classes) if task.target.any_of else 1
        return cls(
            slowness * (0.8e-6 * scores + 4e-9 * draws),
            slowness * (1e-6 * scores + 4e-9 * draws * len(setup.reported) * labels**0.5),
            slowness * (1.5 + 2e-6 * (scores + 20 * tested) + (1e-3 + 3e-5 * width) * len(task.columns)),
            limit / 4 if setup.sample else 0.0,
        )


class Budget:
    """Deadlines are on the monotonic clock, and infinite where there is no limit."""

    def __init__(self, setup: Setup, workers: int) -> None:
        options, rows = setup.options, len(setup.task.truth)
        self.setup, self.splits, self.workers = setup, setup.plan.splits, workers
        self.limited, self.seconds = options.time_limit is not None, options.time_limit or math.inf
        self.reserve = Reserve.of(setup, self.seconds) if self.limited else Reserve()
        self.last_scoring = options.started + self.seconds - self.reserve.closing
        self.last_fit = self.last_scoring - self.reserve.outside
        # From the time of a split's fit to that of a fit to all rows.
        self.growth = (rows / len(self.splits[0].training_rows(rows))) ** REFIT_GROWTH

    def to_finish_first(self, trials: Sequence[Trial]) -> Iterator[Trial]:
        """Under a limit, the cheapest in turn until one has finished, to make sure of a verdict."""
        lineup = self.setup.lineup
        for trial in sorted(trials, key=lambda trial: lineup.seconds[trial.candidate.name]):
            cheap = trial.candidate.estimator is None and not lineup.is_costly(trial.candidate)
            if self.limited and cheap and not self._any_finished(trials):
                yield trial

    def in_order(self, candidates: Iterable[Candidate], splits: Sequence[Split]) -> list[Candidate]:
        """Under a limit, a single split is tried from the fastest up, so the slowest are left untried."""
        lineup = self.setup.lineup
        ordered = lineup.in_working_order(candidates)
        if self.limited and len(splits) == 1:
            ordered.sort(key=lambda candidate: lineup.seconds[candidate.name])
        return ordered

    def keeps_model(self, split: Split) -> bool:
        """Under a limit, a split's model stands in if there is no time for the final fit."""
        every = self.setup.plan.scheme == "time" or self.setup.options.final == "average"
        return self.limited and split in (self.splits if every else self.splits[:1])

    def is_spent(self, trials: Sequence[Trial]) -> bool:
        return time.monotonic() > self.deadline(trials)

    def deadline(self, trials: Sequence[Trial], finishing: int = 0) -> float:
        """The race's. It comes sooner with each model to judge and refit, and `finishing` more will be."""
        if not self.limited:
            return math.inf
        done = {trial: trial.splits_done(self.splits) / len(self.splits) for trial in trials}
        judged = sum(share for trial, share in done.items() if share == 1 or trial.status == "dropped")
        fitted = [trial for trial, share in done.items() if trial.status == "ok" and share]
        optional = [self.growth * trial.seconds / len(trial.fits) for trial in fitted if trial.kept]
        needed = [self.growth * trial.seconds / len(trial.fits) for trial in fitted if not trial.kept]
        refits = min(sum(optional) / self.workers, 0.1 * self.seconds)
        refits += max([sum(needed) / self.workers, *needed])
        after = (1 + judged + finishing) * self.reserve.ranking + self.reserve.judging + refits
        return max(self.last_fit - after, self.setup.options.started + 0.3 * self.seconds)

    def limit(self, jobs: Sequence[Job], trials: Sequence[Trial]) -> Limit:
        """Once one candidate has finished, stop a fit whose candidate could not, even on all workers."""
        now, tried = time.monotonic(), {job.split for job in jobs}
        deadline = self.deadline(trials, sum(job.split is self.splits[-1] for job in jobs))
        if not self._any_finished(trials):
            return Limit(deadline, self.seconds / 2)
        # Samples and the first split only tell who goes on, so they get a share of what is left.
        if tried.isdisjoint(self.splits):
            deadline = min(deadline, now + (deadline - now) / 4)
        elif len(self.splits) > 2 and tried == {self.splits[0]}:
            deadline = min(deadline, now + (deadline - now) / 2)
        return Limit(deadline, self.seconds * min(self.workers / len(self.splits), 0.5))

    def stop_those_too_slow(self, trials: Sequence[Trial], loss: Callable[[Trial], float]) -> None:
        """Run side by side, all would miss the deadline. So the best of each learner goes first."""
        needs = {
            trial: lacking * median(fit.seconds for fit in trial.fits.values()) * OVERHEAD / self.workers
            for trial in trials
            if trial.status == "ok" and (lacking := len(self.splits) - trial.splits_done(self.splits))
        }

        def fit_in(some: Sequence[Trial]) -> bool:
            return time.monotonic() + sum(needs[trial] for trial in some) < self.deadline(trials, len(some))

        if fit_in([*needs]):
            return
        best_first = sorted(needs, key=loss)
        kinds, kept = [trial.candidate.kind for trial in best_first], list[Trial]()
        priority = {
            trial: (trial.candidate.name != self.setup.deliver, kinds[:at].count(kinds[at]))
            for at, trial in enumerate(best_first)
        }
        for trial in sorted(priority, key=priority.__getitem__):
            if fit_in([*kept, trial]):
                kept.append(trial)
        for trial in needs:
            if trial not in kept and (kept or self._any_finished(trials)):
                trial.stop(OUT_OF_TIME)

    def final_fits(
        self, needed: list[Job], extras: list[Job], trials: Sequence[Trial], executor: Executor
    ) -> tuple[dict[Job, Fit], list[str]]:
        """Also names the members for which a split's model stands in. One that has none is always fitted."""
        if not self.limited:
            return dict(executor.run([*needed, *extras])), []
        of = {trial.candidate: trial for trial in trials}
        kept = {
            job: of[job.candidate].fits.get(job.split) if job.split else of[job.candidate].kept
            for job in needed
        }
        spares = {job: fit for job, fit in kept.items() if fit and fit.fitted}
        fits = dict(executor.run([job for job in needed if job not in spares]))
        left = self.last_fit - time.monotonic()
        refits = [
            job for job, fit in spares.items() if job.split is None and fit.seconds * self.growth < left
        ]
        fits |= executor.run([*refits, *extras], Limit(self.last_fit))
        late = {job: fit for job, fit in spares.items() if job not in fits or fits[job].out_of_time}
        return fits | late, [job.candidate.name for job in late if job.split is None]

    def _any_finished(self, trials: Sequence[Trial]) -> bool:
        return any(self.splits[-1] in trial.fits for trial in trials)


def _slowness() -> float:
    """This machine's, as it is loaded now, against a core that needs 0.01 s for the sum. It is at least 1."""
    started = time.perf_counter()
    sum(range(500_000))  # NumPy's speed depends too much on the processor's vector instructions
    return min(max((time.perf_counter() - started) / 0.01, 1), 4)
