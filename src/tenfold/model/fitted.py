"""A candidate fitted to some rows: its preprocessing and its estimators."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.block import Block
from tenfold.features.encoder import Encoder
from tenfold.model.scores import Link, log_softmax

SMALLEST_PROBABILITY = 1e-15
HARD_LABEL_MARGIN = 4.0


@dataclass(frozen=True, eq=False)
class Head:
    """One estimator. Its class i is `present[i]`; with one class present there is nothing to estimate."""

    estimator: Any
    present: Array
    shift: Array | None = None  # from balanced training rows back to the true class shares

    def log_probabilities(self, matrix: Matrix, classes: int) -> Array:
        logs = np.full((matrix.shape[0], classes), -np.inf)
        logs[:, self.present] = 0 if self.estimator is None else log_softmax(self._margins(matrix))
        return logs

    def _margins(self, matrix: Matrix) -> Array:
        if hasattr(self.estimator, "predict_proba"):
            margins = np.log(np.maximum(self.estimator.predict_proba(matrix), SMALLEST_PROBABILITY))
        elif hasattr(self.estimator, "decision_function"):
            margins = np.asarray(self.estimator.decision_function(matrix))
        else:
            labels = np.asarray(self.estimator.predict(matrix)).reshape(-1, 1)
            margins = HARD_LABEL_MARGIN * (labels == self.present)
        if margins.ndim == 1:
            margins = np.column_stack([np.zeros(len(margins)), margins])
        if not np.isfinite(margins).all():
            raise ValueError("it gave scores that are not numbers")
        return margins.astype(np.float64) + (0 if self.shift is None else self.shift)


@dataclass(frozen=True, eq=False)
class Fitted:
    encoder: Encoder | None  # None where the estimator takes the caller's frame
    heads: list[Head]  # one, or one for each label of an any-of task

    def matrix(self, block: Block) -> Matrix:
        return block.frame if self.encoder is None else self.encoder.transform(block)

    def scores(self, matrix: Matrix, link: Link) -> Array:
        if not link.odds:
            return self.heads[0].log_probabilities(matrix, link.classes)
        return np.hstack([np.diff(head.log_probabilities(matrix, 2), axis=1) for head in self.heads])
