"""Fitting a candidate to training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tenfold.arrays import Array, Matrix
from tenfold.features.block import Block, take_rows
from tenfold.features.encoder import Encoder
from tenfold.learners.candidate import Candidate
from tenfold.learners.learner import Context, Shape
from tenfold.model.fitted import Fitted, Head

LEARNER_KINDS = {"categorical": "categorical", "flag": "categorical", "text": "text"}


@dataclass(frozen=True, eq=False)
class Prepared:
    """Training rows, encoded. Candidates that want the same preparation share one."""

    encoder: Encoder | None
    matrix: Matrix
    truth: Array
    weights: Array | None
    kinds: tuple[str, ...] = ()


def preparation(candidate: Candidate) -> object:
    """Equal for candidates that can share their prepared rows."""
    return candidate.learner.style


def prepare(candidate: Candidate, block: Block, truth: Array, weights: Array | None) -> Prepared:
    style = candidate.learner.style
    if style is None:
        return Prepared(None, block.frame, truth, weights)
    encoder = Encoder(style)
    matrix = encoder.fit_transform(block)
    outputs = () if style.filled else encoder.outputs(block)
    kinds = tuple(LEARNER_KINDS.get(output.kind, "continuous") for output in outputs)
    return Prepared(encoder, matrix, truth, weights, kinds)


def train(candidate: Candidate, prepared: Prepared, seed: int) -> Fitted:
    columns = prepared.truth.T.astype(np.int64) if prepared.truth.ndim == 2 else [prepared.truth]
    return Fitted(prepared.encoder, [_train_head(candidate, prepared, truth, seed) for truth in columns])


def _train_head(candidate: Candidate, prepared: Prepared, truth: Array, seed: int) -> Head:
    matrix, weights = prepared.matrix, prepared.weights
    if candidate.estimator is not None and hasattr(matrix, "copy"):
        matrix = matrix.copy()  # the user's estimator may write to it, and other candidates share it
    width = matrix.nnz / len(truth) if sparse.issparse(matrix) else matrix.shape[1]
    shape = Shape(len(truth), width, len(np.unique(truth)))
    estimator = candidate.learner.build(candidate.settings, Context(shape, seed, prepared.kinds))
    arguments = {}
    if weights is not None:
        if name := _weight_argument(estimator):
            arguments[name] = weights
        else:
            drawn = np.sort(
                np.random.default_rng(seed).choice(len(truth), len(truth), p=weights / weights.sum())
            )
            matrix, truth = take_rows(matrix, drawn), truth[drawn]
    # The user's own estimator may have settings that count on the classes' sorted order.
    present, codes = _by_first_appearance(truth) if candidate.estimator is None else (np.unique(truth), truth)
    if len(present) == 1:
        return Head(None, present)
    estimator.fit(matrix, codes, **arguments)
    return Head(estimator, present)


def _by_first_appearance(truth: Array) -> tuple[Array, Array]:
    """Codes that do not depend on the classes' names, so renaming a class changes no score."""
    classes, first, codes = np.unique(truth, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return classes[order], np.argsort(order)[codes]


def _weight_argument(estimator: Any) -> str | None:
    from sklearn.utils.validation import has_fit_parameter

    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
