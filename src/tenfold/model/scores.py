"""Raw scores, and the probabilities that they stand for.

With more than two classes a row's scores are log-probabilities, one for each class. Otherwise they are
log-odds: a single one for two classes (of the second), and one for each label of an any-of task.
An infinite score marks a class or label that the training rows lacked.
"""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array


@dataclass(frozen=True)
class Link:
    classes: int
    any_of: bool = False

    @property
    def odds(self) -> bool:
        return self.any_of or self.classes == 2

    @property
    def width(self) -> int:
        return 1 if self.classes == 2 and not self.any_of else self.classes

    def probabilities(self, scores: Array) -> Array:
        if not self.odds:
            return np.exp(log_softmax(scores))
        if self.any_of:
            return sigmoid(scores)
        return np.hstack([sigmoid(-scores), sigmoid(scores)])

    def scores(self, probabilities: Array) -> Array:
        with np.errstate(divide="ignore"):
            logs = np.log(probabilities)
            if self.any_of:
                return logs - np.log1p(-probabilities)
        return logs[..., 1:] - logs[..., :1] if self.odds else logs

    def normalized(self, scores: Array) -> Array:
        return scores if self.odds else log_softmax(scores)

    def indicators(self, truth: Array) -> Array:
        """The truth in the shape of the scores."""
        return truth if self.any_of else truth[:, None] == np.arange(self.classes)[-self.width :]


def sigmoid(odds: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-odds))


def log_softmax(scores: Array) -> Array:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
