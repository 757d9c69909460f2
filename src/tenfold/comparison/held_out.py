"""The held-out predictions of all splits, and the calibrators, blend and thresholds cross-fitted on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tenfold.arrays import Array
from tenfold.data.task import Task
from tenfold.inference.bootstrap import Bootstrap
from tenfold.runtime.scores import Link, LogPool, calibration_terms, tempered
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.outcomes import Outcomes
from tenfold.training.calibration import CalibrationSet, fit_blend, fit_calibrator
from tenfold.training.objective import Objective
from tenfold.validation.splits import BLOCKS, SplitPlan, periods

# A calibrator has few parameters, and more rows than this would only cost time.
CALIBRATION_CELLS = 200_000
CALIBRATION_ROWS = 5000
PERIODS = 40  # a rule of thumb: enough to resample, and each still long


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The held-out rows of the splits, laid end to end. A row occurs once for each split that tests it."""

    task: Task
    plan: SplitPlan
    done: int  # how many of the plan's splits are included

    @cached_property
    def rows(self) -> Array:
        return np.concatenate([split.test for split in self.plan.splits[: self.done]])

    @cached_property
    def splits(self) -> Array:
        return np.repeat(np.arange(self.done), [len(split.test) for split in self.plan.splits[: self.done]])

    @cached_property
    def truth(self) -> Array:
        return self.task.truth[self.rows]

    @cached_property
    def weights(self) -> Array | None:
        return None if self.task.weights is None else self.task.weights[self.rows]

    @cached_property
    def groups(self) -> Array | None:
        """In time order, neighbouring rows are alike, so periods count as groups."""
        task = self.task
        if task.groups is not None:
            return task.groups[self.rows]
        return None if task.times is None else periods(task.times[self.rows], PERIODS)

    @cached_property
    def sample(self) -> Bootstrap:
        return Bootstrap.of(self.rows if self.groups is None else self.groups, self.weights)

    @property
    def link(self) -> Link:
        return Link(len(self.task.target.classes), self.task.target.any_of)

    @property
    def everything(self) -> Array:
        return np.arange(len(self.rows))

    def outcomes(self, objective: Objective, probabilities: Array, decisions: Array) -> Outcomes:
        return objective.outcomes(self.truth, probabilities, decisions, self.splits)

    def cross_fitting(self) -> Iterator[tuple[Array, Array]]:
        """Pairs of predictions to learn from, and predictions to apply that to."""
        blocks = self.plan.blocks[self.rows]
        if blocks.min() == blocks.max():  # a single split
            times = self.task.times
            blocks = self.sample.units % BLOCKS if times is None else periods(times[self.rows], BLOCKS)
        for block in np.unique(blocks):
            known = blocks < block if self.plan.scheme == "time" else blocks != block
            yield np.flatnonzero(known), np.flatnonzero(blocks == block)

    def calibration_set(self, among: Array) -> tuple[Array, CalibrationSet]:
        """Enough of these predictions to learn a calibrator from. A row's repeats count as one row."""
        most = max(CALIBRATION_CELLS // self.link.width, CALIBRATION_ROWS)
        if len(among) > most:
            among = np.sort(np.random.default_rng(0).choice(among, most, replace=False))
        rows = self.rows[among]
        weights = (1 if self.weights is None else self.weights[among]) / np.bincount(rows)[rows]
        return among, CalibrationSet(self.link, self.link.indicators(self.truth[among]), weights)


@dataclass(frozen=True, eq=False)
class PostProcessing:
    """What turns the candidates' raw scores into probabilities."""

    calibrators: list[LogPool | None]
    blend: LogPool | None


def cross_fit(
    raw: list[Array], held: HeldOut, calibrate: bool, blend: bool
) -> tuple[list[Array], PostProcessing]:
    """Each candidate's probabilities and then the blend's, and the same steps learned from all rows."""
    link = held.link
    terms = [calibration_terms(scores, link) if calibrate else tempered(scores)[None] for scores in raw]

    def learn(among: Array) -> PostProcessing:
        among, labels = held.calibration_set(among)
        calibrators = [fit_calibrator(each[:, among], labels) if calibrate else None for each in terms]
        return PostProcessing(
            calibrators, fit_blend(_members(terms, calibrators, among, link), labels) if blend else None
        )

    probabilities = [np.empty((len(held.rows), link.classes)) for _ in range(len(raw) + blend)]
    for learn_from, apply_to in held.cross_fitting():
        learned = learn(learn_from)
        members = _members(terms, learned.calibrators, apply_to, link)
        scores = [*members, learned.blend.apply(members)] if learned.blend else members
        for each, block_scores in zip(probabilities, scores, strict=True):
            each[apply_to] = link.probabilities(block_scores)
    return probabilities, learn(held.everything)


def cross_fit_rule(probabilities: Array, held: HeldOut, objective: Objective) -> tuple[Array, DecisionRule]:
    """The decisions, each by a threshold chosen on other blocks, and the rule chosen on all rows."""

    def learn(among: Array) -> DecisionRule:
        weights = None if held.weights is None else held.weights[among]
        return objective.learn_rule(held.truth[among], probabilities[among], weights)

    decisions = objective.rule.decide(probabilities)
    if not objective.tunes:
        return decisions, objective.rule
    for learn_from, apply_to in held.cross_fitting():
        decisions[apply_to] = learn(learn_from).decide(probabilities[apply_to])
    return decisions, learn(held.everything)


def _members(terms: list[Array], calibrators: list[LogPool | None], rows: Array, link: Link) -> Array:
    return np.stack(
        [
            each[0, rows] if calibrator is None else link.normalized(calibrator.apply(each[:, rows]))
            for each, calibrator in zip(terms, calibrators, strict=True)
        ]
    )
