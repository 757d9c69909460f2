"""Evening out the classes among training rows."""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array

METHODS = ("weights", "oversample", "undersample")


@dataclass(frozen=True, eq=False)
class Draw:
    """The rows that an estimator is fitted to. They may repeat."""

    rows: Array
    weights: Array | None


def balanced(method: str, truth: Array, weights: Array | None, rng: np.random.Generator) -> Draw:
    _, codes, counts = np.unique(truth, return_inverse=True, return_counts=True)
    if method == "weights":
        given = np.ones(len(truth)) if weights is None else weights
        evened = given / np.maximum(np.bincount(codes, given), 1e-12)[codes]
        return Draw(np.arange(len(truth)), evened / evened.mean())
    size = counts.max() if method == "oversample" else counts.min()
    # In a shuffled class repeated to the wanted size, every row is used before any is used twice.
    order = rng.permutation(len(truth))
    rows = np.sort(
        np.concatenate([np.resize(order[codes[order] == code], size) for code in range(len(counts))])
    )
    return Draw(rows, None if weights is None else weights[rows])


def prior_shift(truth: Array, weights: Array | None, draw: Draw, present: Array) -> Array:
    """What to add to log-probabilities learned on the draw, to put them back on the true class shares."""
    true, drawn = (
        np.bincount(labels, each, minlength=truth.max() + 1)[present]
        for labels, each in ((truth, weights), (truth[draw.rows], draw.weights))
    )
    return np.log(np.maximum(true, 1e-12) / np.maximum(drawn, 1e-12))
