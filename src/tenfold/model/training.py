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
from tenfold.model.balancing import Draw, balanced, prior_shift
from tenfold.model.fitted import Fitted, Head

LEARNER_KINDS = {"categorical": "categorical", "flag": "categorical", "text": "text"}


@dataclass(frozen=True, eq=False)
class Rows:
    block: Block
    truth: Array
    weights: Array | None
    units: Array  # rows of one group, and copies of one row, share a number

    def take(self, rows: Array) -> "Rows":
        weights = None if self.weights is None else self.weights[rows]
        return Rows(self.block.take(rows), self.truth[rows], weights, self.units[rows])


@dataclass(frozen=True, eq=False)
class Prepared:
    """Training rows, encoded. Candidates that want the same preparation share one."""

    encoder: Encoder | None
    matrix: Matrix
    truth: Array
    weights: Array | None
    units: Array
    kinds: tuple[str, ...] = ()


def preparation(candidate: Candidate) -> object:
    """Equal for candidates that can share their prepared rows."""
    return candidate.learner.style, candidate.steps


def prepare(candidate: Candidate, rows: Rows) -> Prepared:
    style = candidate.learner.style
    if style is None:
        return Prepared(None, rows.block.frame, rows.truth, rows.weights, rows.units)
    encoder = Encoder(style, candidate.steps.build())
    matrix = encoder.fit_transform(rows.block, rows.truth, rows.weights)
    outputs = () if style.filled else encoder.outputs(rows.block)
    kinds = tuple(LEARNER_KINDS.get(output.kind, "continuous") for output in outputs)
    return Prepared(encoder, matrix, rows.truth, rows.weights, rows.units, kinds)


def train(candidate: Candidate, prepared: Prepared, seed: int, paths: Array | None = None) -> Fitted:
    """`paths` are the classes' nodes in a hierarchy."""
    columns = prepared.truth.T.astype(np.int64) if prepared.truth.ndim == 2 else [prepared.truth]
    return Fitted(
        prepared.encoder, [_train_head(candidate, prepared, truth, seed, paths) for truth in columns]
    )


def _train_head(
    candidate: Candidate, prepared: Prepared, truth: Array, seed: int, paths: Array | None
) -> Head:
    rng = np.random.default_rng(seed)
    draw = whole = Draw(np.arange(len(truth)), prepared.weights)
    if candidate.balance is not None:
        draw = balanced(candidate.balance, truth, prepared.weights, rng)
    matrix = prepared.matrix
    filled = matrix.nnz / len(truth) if sparse.issparse(matrix) else matrix.shape[1]
    shape = Shape(len(draw.rows), filled, matrix.shape[1], len(np.unique(truth)))
    estimator = candidate.learner.build(candidate.settings, Context(shape, seed, prepared.kinds))
    weight_name = _fit_argument(estimator, "sample_weight")
    if draw.weights is not None and weight_name is None:
        drawn = rng.choice(draw.rows, len(draw.rows), p=draw.weights / draw.weights.sum())
        draw = Draw(np.sort(drawn), None)
    present, codes = _coded(truth[draw.rows], own=candidate.estimator is not None)
    if len(present) == 1:
        return Head(None, present)
    arguments = {} if draw.weights is None else {str(weight_name): draw.weights}
    if candidate.top_down and paths is not None:
        estimator = _top_down(estimator, paths[present])
    elif candidate.learner.inner_splits:
        arguments["groups"] = prepared.units[draw.rows]
    # The user's estimator gets a copy, since it may write to it and other candidates share it.
    shared = draw is whole and candidate.estimator is None
    estimator.fit(matrix if shared else take_rows(matrix, draw.rows), codes, **arguments)
    shift = None if candidate.balance is None else prior_shift(truth, prepared.weights, draw, present)
    return Head(estimator, present, shift)


def _coded(truth: Array, own: bool) -> tuple[Array, Array]:
    """Codes in order of first appearance, so that renaming a class changes no score.

    The user's own estimator gets them as they are, since its settings may count on their sorted order.
    """
    classes, first, codes = np.unique(truth, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return (classes, truth) if own else (classes[order], np.argsort(order)[codes])


def _top_down(estimator: Any, paths: Array) -> Any:
    from tenfold.learners.hierarchical import HierarchicalClassifier

    lineages = {code: [f"node {node}" for node in path if node >= 0] for code, path in enumerate(paths)}
    return HierarchicalClassifier(estimator, lineages)


def _fit_argument(estimator: Any, name: str) -> str | None:
    from sklearn.utils.validation import has_fit_parameter

    if hasattr(estimator, "steps"):
        step, last = estimator.steps[-1]
        inner = _fit_argument(last, name)
        return inner and f"{step}__{inner}"
    return name if has_fit_parameter(estimator, name) else None
