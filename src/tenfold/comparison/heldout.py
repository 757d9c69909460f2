"""The held-out predictions of all splits, laid end to end."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tenfold.arrays import Array
from tenfold.data.task import Task
from tenfold.inference.resampling import Sample
from tenfold.model.mixing import Evidence
from tenfold.model.question import Question
from tenfold.model.scores import Link
from tenfold.scoring.outcomes import Outcomes
from tenfold.validation.plan import Plan
from tenfold.validation.schemes import BLOCKS
from tenfold.validation.time_order import periods

# A calibrator has few parameters, and more rows than this would only cost time.
EVIDENCE_CELLS = 200_000
EVIDENCE_ROWS = 5000
STRETCHES = 40


@dataclass(frozen=True, eq=False)
class HeldOut:
    task: Task
    plan: Plan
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
        """In time order, neighbouring rows are alike, so stretches of them count as groups."""
        task = self.task
        if task.groups is not None:
            return task.groups[self.rows]
        return None if task.times is None else periods(task.times[self.rows], STRETCHES)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.rows if self.groups is None else self.groups, self.weights)

    @property
    def link(self) -> Link:
        return Link(len(self.task.target.classes), self.task.target.any_of)

    @property
    def everything(self) -> Array:
        return np.arange(len(self.rows))

    def outcomes(self, question: Question, probabilities: Array, decisions: Array) -> Outcomes:
        return question.outcomes(self.truth, probabilities, decisions, self.splits)

    def cross_fitting(self) -> Iterator[tuple[Array, Array]]:
        """Pairs of predictions to learn from, and predictions to apply that to."""
        blocks = self.plan.blocks[self.rows]
        if blocks.min() == blocks.max():  # a single split
            times = self.task.times
            blocks = self.sample.units % BLOCKS if times is None else periods(times[self.rows], BLOCKS)
        for block in np.unique(blocks):
            known = blocks < block if self.plan.scheme == "time" else blocks != block
            yield np.flatnonzero(known), np.flatnonzero(blocks == block)

    def evidence(self, among: Array) -> tuple[Array, Evidence]:
        """Enough of these predictions to learn a calibrator from. A row's repeats count as one row."""
        most = max(EVIDENCE_CELLS // self.link.width, EVIDENCE_ROWS)
        if len(among) > most:
            among = np.sort(np.random.default_rng(0).choice(among, most, replace=False))
        rows = self.rows[among]
        weights = (1 if self.weights is None else self.weights[among]) / np.bincount(rows)[rows]
        return among, Evidence(self.link, self.link.indicators(self.truth[among]), weights)
