"""Which given labels are probably wrong, from probabilities of models that did not train on their rows."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from tenfold.arrays import Array

MOST_CELLS = 200_000  # to which the few parameters are fitted


@dataclass(frozen=True, eq=False)
class Doubts:
    rows: Array  # the doubtful ones, the likeliest to be wrong first
    suggested: Array  # for each of those, a class's code, or an answer for every label


def find_doubts(probabilities: Array, truth: Array) -> Doubts:
    """`truth` holds class codes, or for any-of is rows by labels."""
    if truth.ndim == 1:
        wrong, suggested = _chances_wrong(probabilities, truth)
        rows = _most_doubtful(wrong)
        return Doubts(rows, suggested[rows])
    flipped = np.zeros(truth.shape)
    for at, (yes, given) in enumerate(zip(probabilities.T, truth.T, strict=True)):
        wrong, _ = _chances_wrong(np.column_stack([1 - yes, yes]), given.astype(int))
        rows = _most_doubtful(wrong)
        flipped[rows, at] = wrong[rows]
    rows = np.argsort(-flipped.max(axis=1), kind="stable")[: np.count_nonzero(flipped.any(axis=1))]
    return Doubts(rows, truth[rows] ^ (flipped[rows] > 0))


def _most_doubtful(wrong: Array) -> Array:
    return np.argsort(-wrong, kind="stable")[: np.count_nonzero(wrong > 0.4)]


def _chances_wrong(probabilities: Array, truth: Array) -> tuple[Array, Array]:
    rows, classes = probabilities.shape
    if not rows:
        return np.empty(0), truth
    logs, given = np.log(probabilities.clip(1e-6)), np.eye(classes, dtype=bool)[truth]

    def parts(values: Array) -> tuple[Array, Array]:
        own, rate = softmax(np.exp(values[0]) * logs, axis=1)[given], expit(values[1])
        return (1 - rate) * own, rate * (1 - own) / (classes - 1)

    def loss(values: Array) -> float:
        return float(
            -np.log(np.add(*parts(values))).sum() + (values[0] - 0.5) ** 2 / 2 + (values[1] + 3) ** 2 / 2
        )

    right, wrong = parts(minimize(loss, [0.3, -3], method="L-BFGS-B", bounds=[(0, 3), (-9, -0.5)]).x)
    return wrong / (right + wrong), np.where(given, -np.inf, logs).argmax(axis=1)
