"""Fitting the candidates on the splits: reusing stored fits, and dropping clear losers early (racing)."""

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
from tenfold.inference.selection import race_leader, race_losers
from tenfold.learners.catalog import BLEND
from tenfold.runtime.scores import Link, calibrated, calibration_terms
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.metrics import Scorer
from tenfold.scoring.outcomes import Outcomes
from tenfold.training.calibration import LEAST_HELP, LEAST_LOSS, fit_blend, fit_calibrator
from tenfold.training.fit import Fit, Job, Split
from tenfold.workers.executors import Executor

FEWEST_JUDGED_ROWS = 50  # held out, before anything is dropped
# On less, a learner that needs many rows loses a race that it would win on all.
SAMPLE_SHARES, SMALLEST_SAMPLE = (1 / 25, 1 / 4), 2000
SAMPLE_TEST_ROWS = 5000
LOSS_TO_WEIGH = 150  # summed over the held-out rows; with less, a member's use to the blend is mostly chance
# To stay, a candidate of the median cost must help the blend this many times as much as a member that is
# already fitted must. The price grows with the cost, and is never under the least.
MEDIAN_PRICE, LEAST_PRICE = 3, 2


class Race:
    def __init__(self, setup: Setup, executor: Executor, emit: Listener, budget: Budget) -> None:
        self.setup, self.executor, self.emit, self.budget = setup, executor, emit, budget
        self.store = ScoreStore(setup)
        self.trials = [Trial(candidate) for candidate in setup.lineup.candidates]
        self.done = len(setup.plan.splits)  # the splits on which the verdict rests
        self.fits_run = self.fits_reused = 0
        self._best_first: list[Trial] = []  # by log loss, when they were last judged

    def run(self) -> None:
        splits = self.setup.plan.splits
        for trial in self.budget.to_finish_first(self.trials):
            self._fit([trial], splits, len(splits))
        # Simple models level off early, so on a sample they would beat those that need all the rows.
        for held in self._samples():
            self._fit(rivals := self._costly(), held.plan.splits, len(splits))
            rows = len(held.plan.splits[0].training_rows(0))
            self._drop_losers(held, rivals, f"on a sample of {rows:,} rows")
        for held in self._checkpoints():
            self._fit(self.trials, splits[: held.done], len(splits) - held.done)
            self._drop_losers(held, self._still_in(), f"after {held.done} of {len(splits)} splits")
            self.budget.stop_those_too_slow(self.trials, partial(self._log_loss, held))
        self._fit(self.trials, splits, 0)
        if not self._still_in():
            self._accept_unfinished()

    def _still_in(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == "ok"]

    def _costly(self) -> list[Trial]:
        return [trial for trial in self._droppable() if self.setup.lineup.is_costly(trial.candidate)]

    def _droppable(self) -> list[Trial]:
        """A candidate that takes next to no time runs every split."""
        setup, left = self.setup, self._still_in()
        # In time order, the first splits have the least to learn from.
        if not setup.options.race or setup.plan.scheme == "time" or len(left) < 2:
            return []
        return [trial for trial in left if setup.lineup.is_raced(trial.candidate)]

    def _samples(self) -> Iterator[HeldOut]:
        """On a large table, growing samples of the first split."""
        plan, rng = self.setup.plan, np.random.default_rng(self.setup.options.seed)
        training = rng.permutation(plan.splits[0].training_rows(len(plan.blocks)))
        test = np.sort(rng.permutation(plan.splits[0].test)[:SAMPLE_TEST_ROWS])
        for size in (int(share * len(training)) for share in SAMPLE_SHARES):
            held = HeldOut(self.setup.task, replace(plan, splits=(Split(test, np.sort(training[:size])),)), 1)
            if size >= SMALLEST_SAMPLE and len(self._costly()) > 1 and _can_judge(held):
                yield held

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
        for job, fit in self._results(wanted, self._ahead(splits), len(active) * later):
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

    def _ahead(self, splits: Sequence[Split]) -> list[Job]:
        """For idle workers: the leaders' fits to the next split, or after the last, to all rows."""
        planned, options = self.setup.plan.splits, self.setup.options
        leaders = [trial.candidate for trial in self._best_first if trial.status == "ok"]
        if self.budget.limited or splits[0] is not planned[0]:
            return []
        if len(splits) < len(planned):
            return [Job(candidate, planned[len(splits)]) for candidate in leaders]
        return [Job(candidate, None, keep=True) for candidate in leaders if options.final == "refit"]

    def _results(self, wanted: list[Job], ahead: list[Job], later: int) -> Iterator[tuple[Job, Fit]]:
        lacking = []
        for job in wanted:
            if fit := self.store.get(job):
                self.fits_reused += 1
                yield job, fit
            else:
                lacking.append(job)
        total = self.fits_run + len(lacking) + later
        self.emit(Working("Fitting", self.fits_run, total))
        for job, fit in self.executor.run(lacking, self.budget.limit(lacking, self.trials), ahead):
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

    def _drop_losers(self, held: HeldOut, rivals: list[Trial], when: str) -> None:
        """One that is behind stays while it is worth its time to the blend."""
        setup, trials = self.setup, [trial for trial in rivals if trial.status == "ok"]
        droppable = [trial for trial in self._droppable() if trial in trials]
        if not droppable or not _can_judge(held) or self.budget.is_spent(self.trials):
            return
        scores = {trial: self._calibrated(trial, held) for trial in trials}
        losses = {trial: held.log_loss(held.link.probabilities(each)) for trial, each in scores.items()}
        self._best_first = sorted(trials, key=losses.__getitem__)
        outcomes = [self._outcomes(each, held) for each in scores.values()]
        metric = setup.objective.metric
        leader = trials[race_leader(outcomes, metric, held.sample)]
        how = "of little use to the blend, and behind"
        # Models that the user named are there to be compared, so only clear losers go.
        if setup.options.models is not None or held.sample.size * min(losses.values()) < LOSS_TO_WEIGH:
            losers = [trials[at] for at in race_losers(outcomes, metric, held.sample, setup.options.seed)]
            how, droppable = "clearly behind", [trial for trial in droppable if trial in losers]
        loss_of = cache(lambda members: _blend_loss([scores[trial] for trial in members], held))
        for trial in sorted(droppable, key=lambda trial: -setup.lineup.seconds[trial.candidate.name]):
            if trial is leader or self._is_needed(trial):
                continue
            if not (setup.lineup.blend and self._pays(trial, trials, loss_of)):
                trial.status, trial.reason = "dropped", f"{how} {leader.candidate.name} {when}"
                self.emit(Stopped(trial.candidate.name, trial.reason))

    def _is_needed(self, trial: Trial) -> bool:
        """It is to be delivered, or it is the best model that the report can print at little cost."""
        setup = self.setup
        readable = (each for each in self._best_first if each.candidate.learner.readable)
        printed = next((each for each in readable if not setup.lineup.is_costly(each.candidate)), None)
        last_two = setup.deliver == BLEND and len(self._still_in()) <= 2
        return trial is printed or trial.candidate.name == setup.deliver or last_two

    def _pays(self, trial: Trial, trials: list[Trial], loss_of: Callable[[tuple[Trial, ...]], float]) -> bool:
        """Whether it lowers the blend's log loss by enough for its time."""
        left, seconds = tuple(each for each in trials if each.status == "ok"), self.setup.lineup.seconds
        loss, without = loss_of(left), loss_of(tuple(each for each in left if each is not trial))
        price = max(MEDIAN_PRICE * seconds[trial.candidate.name] / median(seconds.values()), LEAST_PRICE)
        return without - loss > LEAST_HELP * price * max(loss, LEAST_LOSS)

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
    blended = held.link.probabilities(fit_blend(members, labels, 0).apply(members))
    outcomes = Outcomes(held.truth[among], blended, None, held.link.classes)
    return float(Scorer(outcomes, labels.weights).value("log_loss"))


def _can_judge(held: HeldOut) -> bool:
    return len(held.distinct_rows) >= FEWEST_JUDGED_ROWS and held.sample.size >= FEWEST_GROUPS
