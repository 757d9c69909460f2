"""The held-out predictions of all splits, and the calibrators, blend and thresholds cross-fitted on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tenfold.arrays import Array
from tenfold.data.task import Task
from tenfold.inference.bootstrap import Bootstrap
from tenfold.runtime.scores import Link, LogPool, calibration_terms, tempered
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.metrics import Scorer
from tenfold.scoring.outcomes import Outcomes
from tenfold.training.calibration import CalibrationSet, fit_blend, fit_calibrator
from tenfold.training.objective import Objective
from tenfold.validation.splits import BLOCKS, SplitPlan, periods

# A calibrator has few parameters, and more rows than this would only cost time.
CALIBRATION_CELLS = 200_000
CALIBRATION_ROWS = 5000
PERIODS = 40  # enough to resample, and each still long
FEWEST_GROUPS = 10  # a bootstrap of fewer often shows a clear gap by chance
# In log loss summed over the rows: a likelihood ratio of 150, which is Kass and Raftery's "very strong".
MATERIAL_HARM = 5.0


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
    def distinct_rows(self) -> Array:
        return np.flatnonzero(np.bincount(self.rows))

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
    def amounts(self) -> Array | None:
        return None if self.task.amounts is None else self.task.amounts[self.rows]

    @cached_property
    def groups(self) -> Array | None:
        """In time order, neighbouring rows are alike, so periods count as groups if there are enough."""
        task = self.task
        if task.groups is not None:
            return task.groups[self.rows]
        found = None if task.times is None else periods(task.times[self.rows], PERIODS)
        return found if found is not None and found.max() + 1 >= FEWEST_GROUPS else None

    @cached_property
    def sample(self) -> Bootstrap:
        return Bootstrap.of(self.rows if self.groups is None else self.groups, self.weights)

    @cached_property
    def training_rows(self) -> float:
        """In a split, on average. A bootstrap's copies of a row count once."""
        rows, splits = len(self.task.truth), self.plan.splits[: self.done]
        trained = sum(
            rows - len(split.test) if split.train is None else np.count_nonzero(np.bincount(split.train))
            for split in splits
        )
        return int(trained) / self.done

    @property
    def link(self) -> Link:
        return Link(len(self.task.target.classes), self.task.target.any_of)

    @property
    def everything(self) -> Array:
        return np.arange(len(self.rows))

    def outcomes(self, objective: Objective, probabilities: Array, decisions: Array) -> Outcomes:
        return objective.outcomes(self.truth, probabilities, decisions, self.splits, self.amounts)

    def log_loss(self, probabilities: Array) -> float:
        outcomes = Outcomes(self.truth, probabilities, None, self.link.classes)
        return float(Scorer(outcomes, self.weights).value("log_loss"))

    def cross_fitting(self) -> Iterator[tuple[Array, Array]]:
        """Pairs of predictions to learn from, and predictions to apply that to."""
        blocks = self.plan.blocks[self.rows]
        if blocks.min() == blocks.max():  # a single split
            times = self.task.times
            blocks = self.sample.units % BLOCKS if times is None else periods(times[self.rows], BLOCKS)
        for block in np.unique(blocks):
            known = blocks != block
            if self.plan.scheme == "time":
                known = self.task.known_for(self.rows[~known])[self.rows]
            yield np.flatnonzero(known), np.flatnonzero(blocks == block)

    def calibration_set(self, among: Array) -> tuple[Array, CalibrationSet]:
        """Enough of these predictions to learn a calibrator from. A row's repeats count as one row."""
        most = max(CALIBRATION_CELLS // self.link.width, CALIBRATION_ROWS)
        if len(among) > most:
            among = np.sort(np.random.default_rng(0).choice(among, most, replace=False))
        rows = self.rows[among]
        weights = (1 if self.weights is None else self.weights[among] / self._unit) / np.bincount(rows)[rows]
        return among, CalibrationSet(self.link, self.link.indicators(self.truth[among]), weights)

    @cached_property
    def _unit(self) -> float:
        """The weight that counts as one row. A calibrator's prior would swamp a rare class of light rows."""
        counts, shares = self.task.class_counts, self.task.class_shares
        rarest = shares.argmin()
        if counts[rarest] < 10 or not shares[rarest]:
            return 1.0
        return min(float(shares[rarest] * len(self.task.truth) / counts[rarest]), 1.0)


@dataclass(frozen=True, eq=False)
class PostProcessing:
    """What turns the candidates' raw scores into probabilities."""

    calibrators: list[LogPool | None]
    blend: LogPool | None


def cross_fit(
    raw: list[Array], held: HeldOut, calibrate: Sequence[bool], blend: bool
) -> tuple[list[Array], PostProcessing]:
    """Each candidate's probabilities and then the blend's, and the same steps learned from all rows.

    Where the folds differ, a step that is fitted to the others can be wrong for each. So a step that does
    material harm is left out: the candidate stays uncalibrated, or the blend takes equal weights.
    """
    link, blocks = held.link, list(held.cross_fitting())
    samples = [held.calibration_set(among) for among in (*(each for each, _ in blocks), held.everything)]

    def joined(scores_of: Callable[[int, Array], Array]) -> Array:
        probabilities = np.empty((len(held.rows), link.classes))
        for at, (_, rows) in enumerate(blocks):
            probabilities[rows] = link.probabilities(scores_of(at, rows))
        return _allowing_for_unseen(probabilities, np.isinf(raw[0]), held)

    def calibrated(terms: Array, wanted: bool) -> tuple[Array, list[LogPool | None]]:
        """Its probabilities; and its calibrator for each block, then for all rows."""
        plain = joined(lambda _, rows: terms[0, rows])
        if wanted:
            steps = [fit_calibrator(terms[:, among], labels) for among, labels in samples]
            fitted = joined(lambda at, rows: _member(terms, steps[at], rows, link))
            if not _does_harm(fitted, plain, held):
                return fitted, [*steps]
        return plain, [None] * len(samples)

    terms = [
        calibration_terms(scores, link) if wanted else tempered(scores)[None]
        for scores, wanted in zip(raw, calibrate, strict=True)
    ]
    probabilities, calibrators = zip(*map(calibrated, terms, calibrate), strict=True)
    final = [steps[-1] for steps in calibrators]
    if not blend:
        return [*probabilities], PostProcessing(final, None)

    def members(at: int, rows: Array) -> Array:
        pairs = zip(terms, calibrators, strict=True)
        return np.stack([_member(each, steps[at], rows, link) for each, steps in pairs])

    pools = [fit_blend(members(at, among), labels) for at, (among, labels) in enumerate(samples)]
    equal = LogPool(np.full(len(raw), 1 / len(raw)), np.zeros(link.width))
    fitted = joined(lambda at, rows: pools[at].apply(members(at, rows)))
    plain = joined(lambda at, rows: equal.apply(members(at, rows)))
    if _does_harm(fitted, plain, held):
        return [*probabilities, plain], PostProcessing(final, equal)
    return [*probabilities, fitted], PostProcessing(final, pools[-1])


def _allowing_for_unseen(probabilities: Array, unseen: Array, held: HeldOut) -> Array:
    """A class that a split's training rows lacked gets one row's share, as by Laplace's rule of succession.

    The baseline gives it as much. With 0, a class of one row would cost a model more than all the other rows.
    """
    if not unseen.any():
        return probabilities
    share = 1 / (len(held.task.truth) + 1)
    allowed = np.where(unseen, probabilities.clip(share, 1 - share), probabilities)
    return allowed if held.link.any_of else allowed / allowed.sum(axis=1, keepdims=True)


def _does_harm(fitted: Array, plain: Array, held: HeldOut) -> bool:
    rise = held.log_loss(fitted) - held.log_loss(plain)
    return rise * min(len(held.rows), len(held.task.truth)) > MATERIAL_HARM


def cross_fit_rule(probabilities: Array, held: HeldOut, objective: Objective) -> tuple[Array, DecisionRule]:
    """The decisions, each by a threshold chosen on other blocks, and the rule chosen on all rows."""

    def learn(among: Array) -> DecisionRule:
        weights = None if held.weights is None else held.weights[among]
        return objective.learn_rule(held.truth[among], probabilities[among], weights)

    decisions = objective.rule.decide(probabilities, held.amounts)
    if not objective.tunes:
        return decisions, objective.rule
    for learn_from, apply_to in held.cross_fitting():
        decisions[apply_to] = learn(learn_from).decide(probabilities[apply_to])
    return decisions, learn(held.everything)


def _member(terms: Array, calibrator: LogPool | None, rows: Array, link: Link) -> Array:
    return terms[0, rows] if calibrator is None else link.normalized(calibrator.apply(terms[:, rows]))
