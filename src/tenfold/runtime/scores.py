"""Raw scores, and the probabilities that they stand for.

With more than two classes a row's scores are log-probabilities, one for each class. Otherwise they are
log-odds: a single one for two classes (of the second), and one for each label of an any-of task.
An infinite score marks a class or label that the training rows lacked.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix

FLOOR = 0.02  # about the least probability that a vote of 50 trees can express
EXTREME = 14.0  # the log-odds of one in a million
SMALLEST_PROBABILITY = 1e-15  # near the precision of 1 - p
HARD_LABEL_MARGIN = 4.0  # an estimator that gives only classes is taken as about 98% sure, until calibrated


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


def margins_of(estimator: Any, matrix: Matrix, present: Array) -> Array:
    """Any classifier's scores for its classes, on the scale of log-probabilities up to a constant."""
    if hasattr(estimator, "predict_proba"):
        margins = np.log(np.maximum(estimator.predict_proba(matrix), SMALLEST_PROBABILITY))
    elif hasattr(estimator, "decision_function"):
        margins = np.asarray(estimator.decision_function(matrix))
    else:
        margins = HARD_LABEL_MARGIN * (np.asarray(estimator.predict(matrix)).reshape(-1, 1) == present)
    if margins.ndim == 1:
        margins = np.column_stack([np.zeros(len(margins)), margins])
    if not np.isfinite(margins).all():
        raise ValueError("it gave scores that are not numbers")
    return margins.astype(np.float64)


def sigmoid(odds: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-odds))


def log_softmax(scores: Array) -> Array:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class LogPool:
    weights: Array  # never negative, so a higher score never gives a lower probability
    bias: Array

    def apply(self, terms: Array) -> Array:
        """Terms are (inputs, rows, classes). A class that every input rules out stays ruled out."""
        finite = np.isfinite(terms)
        if finite.all():
            return np.einsum("m,mnk->nk", self.weights, terms) + self.bias
        mixed = np.einsum("m,mnk->nk", self.weights, bounded(terms)) + self.bias
        return np.where((terms == terms[0]).all(axis=0) & ~finite[0], terms[0], mixed)

    def to_json(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), "bias": self.bias.tolist()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "LogPool":
        return cls(np.array(saved["weights"]), np.array(saved["bias"]))


def bounded(terms: Array) -> Array:
    return np.nan_to_num(terms, posinf=EXTREME, neginf=-EXTREME)


def calibration_terms(scores: Array, link: Link) -> Array:
    """Two increasing views of the scores: as they are, and with small probabilities lifted off zero.

    The second serves learners whose extremes say little, such as naive Bayes or a vote of neighbours.
    """
    if link.odds:
        lifted = np.log((sigmoid(scores) + FLOOR) / (sigmoid(-scores) + FLOOR))
    else:
        lifted = np.log(np.exp(scores) + FLOOR)
    return np.stack([tempered(scores), np.where(np.isfinite(scores), lifted, scores)])


def tempered(scores: Array) -> Array:
    """Scores beyond one in a million, drawn in with their order kept."""
    clipped = np.clip(scores, -EXTREME, EXTREME)
    return clipped + np.sign(scores) * np.log1p(np.abs(scores - clipped))


def calibrated(scores: Array, calibrator: LogPool | None, link: Link) -> Array:
    if calibrator is None:
        return tempered(scores)
    return link.normalized(calibrator.apply(calibration_terms(scores, link)))
