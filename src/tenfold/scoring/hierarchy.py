"""Metrics that give credit for the right branch of a hierarchy."""

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring.counts import Counts
from tenfold.scoring.outcomes import required
from tenfold.scoring.sums import Sums


def level_accuracy(sums: Sums) -> Array:
    """(..., depth): the share of rows whose predicted path is right down to each level."""
    return sums.mean_of_cells(_agreement(*_paths(sums)))


def node_counts(sums: Sums) -> Counts:
    """Nodes on both paths, on the predicted one only and on the true one only, summed over rows."""
    true, predicted = _paths(sums)
    agreed = _agreement(true, predicted)
    tp, fp, fn = (
        sums.cell_weights @ nodes.sum(axis=1)
        for nodes in (agreed & (true >= 0), ~agreed & (predicted >= 0), ~agreed & (true >= 0))
    )
    return Counts(tp, fp, fn, np.zeros_like(tp), sums.outcomes.beta)


def _paths(sums: Sums) -> tuple[Array, Array]:
    paths, cells = required(sums.outcomes.paths, "levels of a hierarchy"), sums.outcomes.cells
    return paths[cells.true], paths[cells.predicted]


def _agreement(true: Array, predicted: Array) -> Array:
    # Two branches that both skip a level do not agree there.
    return np.logical_and.accumulate(true == predicted, axis=1)
