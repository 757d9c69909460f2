"""Metrics of how well scores rank one class above the rest, and the sort behind them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring.arithmetic import dot, ratio

_WEIGHTS_AT_ONCE = 1 << 17  # running sums of this many stay in the processor's cache


@dataclass(frozen=True, eq=False)
class RankCounts:
    """Weighted counts at each distinct score of a positive, highest first along the last axis."""

    gained: Array  # positives at the score
    tp: Array  # positives at or above it
    fp_above: Array  # negatives above it
    fp: Array  # negatives at or above it
    positives: Array
    negatives: Array


def auc(folds: Sequence[RankCounts]) -> Array:
    """The share of positive-negative pairs, each within one fold, that are in order. A tie counts half."""
    pairs = sum(fold.positives * fold.negatives for fold in folds)
    lost = sum(dot(fold.gained, fold.fp_above) + dot(fold.gained, fold.fp) for fold in folds) / 2
    return np.clip(1 - ratio(lost, pairs), 0, 1)


def average_precision(counts: RankCounts) -> Array:
    precision = ratio(counts.tp, counts.tp + counts.fp, otherwise=0.0)
    return np.minimum(ratio(dot(counts.gained, precision), counts.positives), 1)


def break_even(counts: RankCounts) -> Array:
    """Precision on predicting as many rows as are positive. A tie at that rank is taken in proportion."""
    room = counts.positives[..., None] - (counts.tp - counts.gained + counts.fp_above)
    taken = np.clip(ratio(room, counts.gained + (counts.fp - counts.fp_above), otherwise=0.0), 0, 1)
    return np.minimum(ratio(dot(counts.gained, taken), counts.positives), 1)


def ks(counts: RankCounts) -> Array:
    """Kolmogorov and Smirnov's statistic."""
    return ratio(_gaps(counts).max(axis=-1), counts.positives * counts.negatives)


def ks_out_of_bag(drawn: RankCounts, left_out: RankCounts) -> Array:
    """The gap at the score where the drawn rows' is widest. The widest of a few rows' gaps is mostly luck."""
    gaps = np.take_along_axis(_gaps(left_out), _gaps(drawn).argmax(axis=-1, keepdims=True), axis=-1)
    return ratio(gaps[..., 0].clip(0), left_out.positives * left_out.negatives)


def _gaps(counts: RankCounts) -> Array:
    """Between the classes' distributions, in pairs: above all scores, at each positive's, and just above."""
    positives, negatives = counts.positives[..., None], counts.negatives[..., None]
    ahead = counts.tp * negatives - counts.fp * positives
    behind = counts.fp_above * positives - (counts.tp - counts.gained) * negatives
    return np.concatenate([np.zeros_like(positives), ahead, behind], axis=-1)


@dataclass(frozen=True, eq=False)
class _Side:
    """The positives or the negatives. Keys are negated scores, so ascending order is best first."""

    scores: Array
    members: Array
    rows: Array | None

    @cached_property
    def keys(self) -> Array:
        # Sorting values is several times faster than sorting indices, which only weights need.
        keys = np.compress(self.members, self.scores).astype(float, copy=False)
        np.negative(keys, out=keys).sort()
        return keys

    @cached_property
    def sorted_rows(self) -> Array:
        index = np.flatnonzero(self.members)
        index = index[np.argsort(self.scores[index])[::-1]]
        return index if self.rows is None else self.rows[index]

    def weight_of_best(self, weights: Array | None, *counts: Array) -> list[Array]:
        """For each array of counts, the total weight of that many best-scored members."""
        if weights is None:
            return [count.astype(float) for count in counts]
        draws, rows = np.atleast_2d(weights), self.sorted_rows
        totals = [np.empty((len(draws), len(count))) for count in counts]
        block = max(1, _WEIGHTS_AT_ONCE // (len(rows) + 1))
        running = np.zeros((min(block, len(draws)), len(rows) + 1))
        for start in range(0, len(draws), block):
            part = draws[start : start + block].take(rows, axis=1)
            np.cumsum(part, axis=1, out=running[: len(part), 1:])
            for total, count in zip(totals, counts, strict=True):
                total[start : start + block] = running[: len(part)].take(count, axis=1)
        return totals if weights.ndim == 2 else [total[0] for total in totals]


class SortedScores:
    """Scores sorted once, to be counted under any weights.

    `rows` says whose weight each score takes, where that is not its own position.
    """

    def __init__(self, scores: Array, is_positive: Array, rows: Array | None = None) -> None:
        self._positives = _Side(scores, is_positive, rows)
        self._negatives = _Side(scores, ~is_positive, rows)

    @cached_property
    def _places(self) -> tuple[Array, Array, Array]:
        return _places(self._positives.keys, self._negatives.keys)

    def rank_counts_in_blocks(self, size: int) -> Iterator[RankCounts]:
        """Unweighted `rank_counts`, for about so many positives at a time. Ties stay together."""
        positives, negatives = self._positives.keys, self._negatives.keys
        totals = np.array(float(len(positives))), np.array(float(len(negatives)))
        for start, stop in pairwise([*np.unique(positives.searchsorted(positives[::size])), len(positives)]):
            edges, above, through = (each.astype(float) for each in _places(positives[start:stop], negatives))
            yield RankCounts(np.diff(edges), start + edges[1:], above, through, *totals)

    def rank_counts(self, weights: Array | None) -> RankCounts:
        """The counts at each distinct score of a positive, which is all that the metrics need."""
        edges, above, through = self._places
        (tp,) = self._positives.weight_of_best(weights, edges)
        everyone = np.array([len(self._negatives.keys)])
        fp_above, fp, negatives = self._negatives.weight_of_best(weights, above, through, everyone)
        return RankCounts(np.diff(tp), tp[..., 1:], fp_above, fp, tp[..., -1], negatives[..., 0])

    def sweep(self, weights: Array | None) -> tuple[Array, Array, Array]:
        """Threshold, true and false positives: at infinity, then at each distinct score that has weight."""
        sides = self._positives, self._negatives
        keys = np.unique(np.concatenate([side.keys for side in sides]))
        tp, fp = (
            side.weight_of_best(weights, np.append(0, np.searchsorted(side.keys, keys, side="right")))[0]
            for side in sides
        )
        moves = np.append(True, (np.diff(tp) > 0) | (np.diff(fp) > 0))
        return np.append(np.inf, -keys)[moves], tp[moves], fp[moves]


def _places(positives: Array, negatives: Array) -> tuple[Array, Array, Array]:
    """The edges of each run of tied positives, and the negatives above, and not below, each run."""
    is_edge = np.ones(len(positives) + 1, dtype=bool)
    is_edge[1:-1] = positives[1:] != positives[:-1]
    distinct = positives[is_edge[:-1]]
    above = np.searchsorted(negatives, distinct)
    through = above.copy()
    if len(negatives):
        tied = np.flatnonzero(negatives.take(above, mode="clip") == distinct)
        through[tied] = np.searchsorted(negatives, distinct[tied], side="right")
    return np.flatnonzero(is_edge), above, through


def hand_till(pairs: Sequence[Sequence[SortedScores]], weights: Array | None) -> Array:
    """Hand and Till's mean AUC over ordered pairs of classes, leaving out those that have none."""
    shape = () if weights is None else weights.shape[:-1]
    total, defined = np.zeros(shape), np.zeros(shape)
    for folds in filter(None, pairs):
        value = auc([order.rank_counts(weights) for order in folds])
        total += np.nan_to_num(value)
        defined += ~np.isnan(value)
    return ratio(total, defined)


def orders_within(folds: Array, scores: Array, is_positive: Array, rows: Array | None) -> list[SortedScores]:
    """One order for each fold that holds both a positive and a negative."""
    by_fold = np.argsort(folds, kind="stable")
    members = np.split(by_fold, np.flatnonzero(np.diff(folds[by_fold])) + 1)
    return [
        SortedScores(scores[index], is_positive[index], index if rows is None else rows[index])
        for index in members
        if 0 < np.count_nonzero(is_positive[index]) < len(index)
    ]
