"""Fitting the candidates on the splits: reusing stored fits, and dropping clear losers early (racing)."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from statistics import median

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.budget import Budget
from tenfold.comparison.held_out import FEWEST_GROUPS, HeldOut
from tenfold.comparison.progress import Fitted, Listener, Stopped, Working
from tenfold.comparison.setup import Setup
from tenfold.comparison.trial import ScoreStore, Trial
from tenfold.inference.selection import race_losers
from tenfold.runtime.scores import Link, calibrated, calibration_terms
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.metrics import Scorer
from tenfold.scoring.outcomes import Outcomes
from tenfold.training.calibration import fit_blend, fit_calibrator
from tenfold.training.fit import Fit, Job, Split
from tenfold.workers.executors import Executor

FEWEST_JUDGED_ROWS = 50  # held out, before anything is dropped
FIRST_SAMPLE, SAMPLE_GROWTH, SAMPLE_TEST_ROWS = 8000, 4, 5000
LEAST_HELP = 0.002  # of the blend's log loss, for which a loser of the usual cost stays in
SMALLEST_SHARE = 1 / 32  # on less, a learner that needs many rows loses a race that it would win on all


class Race:
    def __init__(self, setup: Setup, executor: Executor, emit: Listener, budget: Budget) -> None:
        self.setup, self.executor, self.emit, self.budget = setup, executor, emit, budget
        self.store = ScoreStore(setup)
        self.trials = [Trial(candidate) for candidate in setup.lineup.candidates]
        self.done = len(setup.plan.splits)  # the splits on which the verdict rests
        self.fits_run = self.fits_reused = 0

    def run(self) -> None:
        splits = self.setup.plan.splits
        for trial in self.budget.to_finish_first(self.trials):
            self._fit([trial], splits, len(splits))
        for held in self._samples():
            self._fit(self._droppable(), held.plan.splits, len(splits))
            self._drop_losers(held, f"on a sample of {len(held.plan.splits[0].training_rows(0)):,} rows")
        for held in self._checkpoints():
            self._fit(self.trials, splits[: held.done], len(splits) - held.done)
            self._drop_losers(held, f"after {held.done} of {len(splits)} splits")
            self.budget.stop_those_too_slow(self.trials, partial(self._log_loss, held))
        self._fit(self.trials, splits, 0)
        if not any(trial.status == "ok" for trial in self.trials):
            self._accept_unfinished()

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

    def _checkpoints(self) -> Iterator[HeldOut]:
        """The splits after which to drop losers: fixed by the plan, so that timing changes no result."""
        stop = 1
        while stop < len(self.setup.plan.splits) and (self._droppable() or self.budget.limited):
            held = HeldOut(self.setup.task, self.setup.plan, stop)
            if self.budget.limited or _can_judge(held):
                yield held
            stop += max((stop + 1) // 2, 1 if self._droppable() else self.executor.workers)

    def _fit(self, trials: list[Trial], splits: Sequence[Split], later: int) -> None:
        """Run what the trials lack of these splits. `later` more are expected after them."""
        active = {trial.candidate: trial for trial in trials if trial.status == "ok"}
        wanted = [
            Job(candidate, split, self.budget.keeps_model(split))
            for split in splits
            for candidate in self.budget.in_order(active, splits)
            if split not in active[candidate].fits
        ]
        results, planned = {}, set(self.setup.plan.splits)
        for job, fit in self._results(wanted, len(active) * later):
            results[job] = fit
            if fit.failure is not None:
                self.emit(Stopped(job.candidate.name, fit.failure))
            elif job.split in planned:
                self.emit(_fitted(self.setup, job.candidate.name, job.split, fit))
        for job in wanted:
            trial, fit = active[job.candidate], results[job]
            if trial.status != "ok" or job.split is None:
                continue
            if fit.failure is None:
                trial.fits[job.split] = fit
            else:
                trial.stop(fit)

    def _results(self, wanted: list[Job], later: int) -> Iterator[tuple[Job, Fit]]:
        lacking = []
        for job in wanted:
            if fit := self.store.get(job):
                self.fits_reused += 1
                yield job, fit
            else:
                lacking.append(job)
        total = self.fits_run + len(lacking) + later
        self.emit(Working("Fitting", self.fits_run, total))
        for job, fit in self.executor.run(lacking, self.budget.limit(lacking, self.trials)):
            self.store.put(job, fit)
            self.fits_run += not fit.out_of_time
            self.emit(Working("Fitting", self.fits_run, total))
            yield job, fit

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
        if not _can_judge(held) or self.budget.is_spent(self.trials):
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
                    self.emit(Stopped(trial.candidate.name, trial.reason))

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
        # Without a floor under the loss, tiny gains on an easy table would keep every loser.
        return without - loss > LEAST_HELP * max(cost, 1) * max(loss, 0.1)

    def _calibrated(self, trial: Trial, held: HeldOut) -> Array:
        """On the rows so far, which flatters every candidate alike."""
        scores, calibrator = trial.held_out_scores(held), None
        if self.setup.calibrates(trial.candidate):
            among, labels = held.calibration_set(held.everything)
            calibrator = fit_calibrator(calibration_terms(scores[among], held.link), labels)
        return calibrated(scores, calibrator, held.link)

    def _log_loss(self, held: HeldOut, trial: Trial) -> float:
        return held.log_loss(held.link.probabilities(self._calibrated(trial, held)))

    def _outcomes(self, scores: Array, held: HeldOut) -> Outcomes:
        probabilities, objective = held.link.probabilities(scores), self.setup.objective
        rule = objective.learn_rule(held.truth, probabilities, held.weights)
        return held.outcomes(objective, probabilities, rule.decide(probabilities, held.amounts))


def _fitted(setup: Setup, model: str, split: Split, fit: Fit) -> Fitted:
    task, rows = setup.task, len(split.test)
    probabilities = Link(len(task.target.classes), task.target.any_of).probabilities(fit.scores[:rows])
    decisions = DecisionRule(any_of=task.target.any_of).decide(probabilities)
    wrong = (decisions != task.truth[split.test]).reshape(rows, -1).any(axis=1)
    weights = np.ones(rows) if task.weights is None else task.weights[split.test]
    return Fitted(model, len(setup.plan.splits), float(weights.sum()), float(weights[wrong].sum()))


def _blend_loss(scores: list[Array], held: HeldOut) -> float:
    among, labels = held.calibration_set(held.everything)
    members = np.stack([each[among] for each in scores])
    blended = held.link.probabilities(fit_blend(members, labels).apply(members))
    outcomes = Outcomes(held.truth[among], blended, None, held.link.classes)
    return float(Scorer(outcomes, labels.weights).value("log_loss"))


def _can_judge(held: HeldOut) -> bool:
    return len(np.unique(held.rows)) >= FEWEST_JUDGED_ROWS and held.sample.size >= FEWEST_GROUPS
