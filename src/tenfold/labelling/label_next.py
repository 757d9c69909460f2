"""The order in which to label rows: those of which the model is unsure, and that are unlike each other."""

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from tenfold.arrays import Array
from tenfold.runtime.schema import FeatureBlock, with_matrices

POOL = 500  # of the least sure rows, among which likeness is measured
SPREAD = 200  # so many are chosen to be unlike each other, which is more than one sitting labels


def unsureness(probabilities: Array, any_of: bool = False) -> Array:
    """One less the margin between the two likeliest classes. For any-of, that of the least sure label."""
    if any_of:
        return 1 - np.abs(2 * probabilities - 1).min(axis=1)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return 1 - (first - second)


def labelling_order(unsure: Array, block: FeatureBlock) -> Array:
    """All of the block's rows, the one most worth labelling first."""
    block = with_matrices(block)
    order = np.lexsort((block.row_keys(), -unsure))
    pool = order[:POOL]
    if len(pool) < 2:
        return order
    chosen = _spread(unsure[pool], _distances(block.take(pool)))
    return np.concatenate([pool[chosen], np.delete(order, chosen)])


def _spread(unsure: Array, apart: Array) -> Array:
    """Next is always the row with the most unsureness times distance from the nearest one chosen."""
    nearest, chosen = np.full(len(unsure), np.median(apart) or 1.0), list[int]()
    for _ in range(min(SPREAD, len(unsure))):
        worth = unsure * nearest
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        nearest = np.minimum(nearest, apart[chosen[-1]])
    return np.array(chosen)


def _distances(block: FeatureBlock) -> Array:
    """Between all rows. Numbers count by rank, so that neither a unit nor an outlier has a say."""
    rows, parts = len(block), []
    for at, (column, values) in enumerate(zip(block.columns, block.values.T, strict=True)):
        if column.kind == "text":
            terms = sparse.csr_matrix(block.counts[at] > 0, dtype=float)
            terms = terms @ sparse.diags(np.log(rows / terms.getnnz(axis=0).clip(1)))
            parts.append(sparse.diags(1 / sparse.linalg.norm(terms, axis=1).clip(1e-9)) @ terms)
        elif column.kind in ("binary", "categorical"):
            codes = np.unique(values, return_inverse=True)[1]
            parts.append(sparse.csr_matrix((np.ones(rows), (np.arange(rows), codes))))
    numeric = block.values[:, block.positions("continuous", "date", "ordinal")]
    ranks = np.nan_to_num(rankdata(numeric, axis=0, nan_policy="omit") / rows, nan=0.5) * 2
    products = ranks @ ranks.T + sum((part @ part.T).toarray() for part in parts)
    lengths = products.diagonal()
    return np.sqrt((lengths[:, None] + lengths - 2 * products).clip(0))
