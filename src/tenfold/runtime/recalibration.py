"""The last step of a recalibrated model: a slope and intercepts on the scores of its probabilities.

It follows the mean over stand-ins, so it changes the very probabilities that it was fitted to.
"""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.runtime.operations import Node, Operation, flatten
from tenfold.runtime.scores import SMALLEST_PROBABILITY, Link, LogPool

LEAST = 1e-300  # so that a probability of 0 has a logarithm


def scores_of(probabilities: Array, link: Link) -> Array:
    """Always finite."""
    return link.scores(probabilities.clip(LEAST, 1 - SMALLEST_PROBABILITY))


@dataclass(frozen=True)
class Recalibration:
    slope: float  # above 0, so that the order of the rows is kept
    intercepts: tuple[float, ...]  # one for each score

    @property
    def changes(self) -> bool:
        return self.slope != 1 or any(self.intercepts)

    @property
    def pool(self) -> LogPool:
        return LogPool(np.array([self.slope]), np.array(self.intercepts))

    def after(self, earlier: "Recalibration | None") -> "Recalibration":
        """The two as one."""
        if earlier is None:
            return self
        intercepts = self.slope * np.array(earlier.intercepts) + self.intercepts
        return Recalibration(self.slope * earlier.slope, tuple(intercepts.tolist()))

    def apply(self, probabilities: Array, link: Link) -> Array:
        if not self.changes:
            return probabilities
        return link.probabilities(self.slope * scores_of(probabilities, link) + self.intercepts)

    def operations(self, link: Link) -> tuple[Operation, ...]:
        """`apply`, for the exports. Its `columns` are the probabilities."""
        node = Node("columns", width=link.classes)
        if self.changes:
            kept = node.clip(LEAST, 1 - SMALLEST_PROBABILITY)
            logs = kept.log()
            scores = logs - (1 - kept).log() if link.any_of else logs[1] - logs[0] if link.odds else logs
            scores = scores * self.slope + self.intercepts
            signs = 1 if link.any_of else [-1, 1]
            node = (scores * signs).sigmoid() if link.odds else scores.log_softmax().exp()
        return flatten([node])[0]
