"""Target encoding: levels, pairs of levels and terms as the evidence that they give for each class.

A training row is encoded from other rows alone, or a learner would trust a rare level that repeats its label.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.data.privacy import FEWEST_ROWS, fewest_rows
from tenfold.features.operations import Pieces, on_grid, rounded
from tenfold.features.outputs import EncodedColumn
from tenfold.runtime.operations import Node, concat
from tenfold.runtime.schema import FeatureBlock, InputSchema

INNER_FOLDS = 8
FEW_LEVELS = 12  # a column of no more needs only its codes
MOST_CLASSES = 8  # only the commonest get a column
PAIR_COLUMNS = 30  # in all
PAIR_SLOTS = 32_749  # a prime: where there could be more pairs of levels, some share a slot
LEVEL_PRIOR, TERM_PRIOR = 10.0, 3.0  # rows that are added to each, spread as the classes are


@dataclass(frozen=True, eq=False)
class InnerSplits:
    """Of one fit's training rows. As in the outer splits, groups stay whole and time runs forward."""

    units: Array
    times: Array | None = None
    train_before: Array | None = None  # with a gap: the first time that is too recent to serve each row

    def take(self, rows: Array) -> "InnerSplits":
        timing = (None if each is None else each[rows] for each in (self.times, self.train_before))
        return InnerSplits(self.units[rows], *timing)

    @cached_property
    def _unit_folds(self) -> Array:
        distinct, codes = np.unique(self.units, return_inverse=True)
        return np.random.default_rng(0).permutation(len(distinct))[codes] % INNER_FOLDS

    @cached_property
    def folds(self) -> Array:
        """In time order the last is the latest."""
        if self.times is None:
            return self._unit_folds
        return np.searchsorted(np.sort(self.times), self.times) * INNER_FOLDS // len(self.times)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Masks of the rows to learn from, and of the rows that they may serve."""
        if self.times is None:
            yield from ((self.folds != fold, self.folds == fold) for fold in range(INNER_FOLDS))
            return
        grouped = len(np.unique(self.units)) < len(self.units)
        for period, fold in product(range(INNER_FOLDS), range(INNER_FOLDS) if grouped else [-1]):
            served, earlier = (self._unit_folds == fold) | (not grouped), self.folds < period
            if self.train_before is not None and (present := self.folds == period).any():
                earlier = self.times < self.train_before[present].min()
            yield earlier & (self._unit_folds != fold), (self.folds == period) & served


@dataclass(frozen=True)
class Key:
    """What is looked up: a column's level, two columns' levels, or with no `sizes` a column's terms."""

    positions: tuple[int, ...]
    sizes: tuple[int, ...] = ()  # slots for a new level, each level, and a gap

    @property
    def slots(self) -> int:
        return min(self.sizes[0] * self.sizes[1], PAIR_SLOTS) if len(self.sizes) == 2 else self.sizes[0]

    def indicators(self, block: FeatureBlock) -> Matrix:
        from scipy import sparse

        if not self.sizes:
            return block.counts[self.positions[0]].sign()
        codes = np.zeros(len(block), np.int64)
        for position, size in zip(self.positions, self.sizes, strict=True):
            codes = codes * size + np.nan_to_num(block.values[:, position], nan=size - 2).astype(int) + 1
        cells = np.ones(len(block)), codes % self.slots, np.arange(len(block) + 1)
        return sparse.csr_matrix(cells, (len(block), self.slots))


class TargetEncoder:
    """For each key: the shift in each class's log-odds, summed over a text's terms; and a level's count."""

    def __init__(self, pairs: bool) -> None:
        self.pairs = pairs

    def fit_transform(
        self, block: FeatureBlock, truth: Array, weights: Array | None, inner: InnerSplits
    ) -> Array:
        hits = truth if truth.ndim == 2 else _indicators(truth)
        hits = hits[:, np.argsort(-hits.sum(axis=0), kind="stable")[:MOST_CLASSES]]
        totals = np.column_stack([hits, np.ones(len(hits))]) * (1 if weights is None else weights[:, None])
        self.keys_, self.tables_, pieces = self._keys(block, hits.shape[1]), [], []
        splits = [
            (np.flatnonzero(~learn), np.flatnonzero(served))
            for learn, served in (inner if self.keys_ else ())
            if totals[learn, -1].any()
        ]
        for key in self.keys_:
            indicators, slots = _pooled(key, key.indicators(block))
            sums, overall = indicators.T @ totals, totals.sum(axis=0)
            table = _evidence(key, sums, overall, 1)
            piece = np.zeros((len(block), table.shape[1]))
            for unknown, served in splits:
                # The rows to learn from are most of them, so it is quicker to take the others away.
                others, own = indicators[unknown], totals[unknown]
                growth = len(block) / (len(block) - len(unknown))
                known = _evidence(key, sums - others.T @ own, overall - own.sum(axis=0), growth)
                piece[served] = (others if len(served) == len(unknown) else indicators[served]) @ known
            spread = piece.std(axis=0)
            # A column that could not be cross-fitted must stay constant for new rows too.
            scale = np.where(spread > 1e-9, 1 / spread.clip(min=1e-9), 0)
            self.tables_.append(table[slots] * scale)
            pieces.append(piece * scale)
        values = np.hstack([np.empty((len(block), 0)), *pieces])
        self.centre_ = values.mean(axis=0)
        return on_grid(values - self.centre_)

    def transform(self, block: FeatureBlock) -> Array:
        pieces = [key.indicators(block) @ table for key, table in zip(self.keys_, self.tables_, strict=True)]
        return on_grid(np.hstack([np.empty((len(block), 0)), *pieces]) - self.centre_)

    def operations(self, values: Node, sources: Array, schema: InputSchema) -> Pieces:
        pieces = []
        for key, table in zip(self.keys_, self.tables_, strict=True):
            if not key.sizes:
                terms = Node("terms", column=sources[key.positions[0]])
                pieces.append(Node("embed", terms, table=np.pad(table, ((0, 1), (0, 0)))))
                continue
            first, *second = (
                values[at].filled(size - 2) + 1 for at, size in zip(key.positions, key.sizes, strict=True)
            )
            slots = (first * key.sizes[1] + second[0]) % key.slots if second else first
            pieces.append(Node("embed", slots, table=table))
        return [rounded(concat(pieces) - self.centre_)] if pieces else []

    def outputs(self, block: FeatureBlock) -> list[EncodedColumn]:
        return [
            EncodedColumn(
                f"{block.columns[key.positions[0]].name} (target encoding)", source=key.positions[0]
            )
            for key, table in zip(self.keys_, self.tables_, strict=True)
            for _ in table.T
        ]

    def _keys(self, block: FeatureBlock, width: int) -> list[Key]:
        """Pairs are those of the columns of most levels, if one of the two has many."""
        sizes = {at: len(block.columns[at].levels) + 2 for at in block.positions("categorical")}
        many = [at for at, size in sizes.items() if size - 2 > FEW_LEVELS]
        keys = [Key((at,), (sizes[at],)) for at in many]
        keys += [Key((at,)) for at, terms in block.terms.items() if terms]
        if self.pairs:
            ranked = sorted(sizes, key=lambda at: -sizes[at])[:PAIR_COLUMNS]
            pairs = [(a, b) for a, b in combinations(ranked, 2) if a in many]
            # A pair that seldom repeats says nothing of new rows.
            pairs.sort(key=lambda pair: sizes[pair[0]] * sizes[pair[1]])
            keys += [
                Key(pair, (sizes[pair[0]], sizes[pair[1]])) for pair in pairs[: PAIR_COLUMNS // (width + 1)]
            ]
        return keys


def _indicators(truth: Array) -> Array:
    classes = truth[np.sort(np.unique(truth, return_index=True)[1])]  # by first row, whatever their names
    return truth[:, None] == classes[int(len(classes) == 2) :]


def _pooled(key: Key, indicators: Matrix) -> tuple[Matrix, Array]:
    """With a last slot for all that few rows have, and where each slot went. Rare terms say nothing."""
    from scipy import sparse

    rows, fewest = indicators.getnnz(axis=0), fewest_rows(indicators.shape[0]) if key.sizes else FEWEST_ROWS
    rare = rows < fewest
    slots = np.where(rare, len(rows), np.arange(len(rows)))
    counted = ~rare | (bool(key.sizes) and rows[rare].sum() >= fewest)
    moves = sparse.csr_matrix((counted * 1.0, slots, np.arange(len(rows) + 1)), (len(rows), len(rows) + 1))
    return indicators @ moves, slots


def _evidence(key: Key, sums: Array, overall: Array, growth: float) -> Array:
    """From each class's weight and then the total, by slot and overall. `growth` scales to all rows."""
    prior_rows = LEVEL_PRIOR if key.sizes else TERM_PRIOR
    prior = (overall[:-1] + 0.5) / (overall[-1] + 1)
    seen = np.flatnonzero(sums[:, -1])
    hits, rows = sums[seen, :-1], sums[seen, -1:]
    table = np.zeros(sums.shape)
    table[seen, :-1] = np.log((hits / prior + prior_rows) / ((rows - hits) / (1 - prior) + prior_rows))
    table[seen, -1:] = np.log1p(rows * growth)
    table[-1, -1] = 0  # the rare levels are many together, but each has few rows
    return table if key.sizes else table[:, :-1]
