"""Dealing rows to folds so that each fold gets its share of every class."""

import numpy as np

from tenfold.arrays import Array


def deal(truth: Array, groups: Array | None, folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold. No fold is empty, given at least as many rows or groups as folds."""
    if groups is None and truth.ndim == 1:
        return _deal_rows(truth, folds, rng)
    units = np.arange(len(truth)) if groups is None else groups
    members = truth if truth.ndim == 2 else truth[:, None] == _in_order_of_appearance(truth)
    counts = np.column_stack([np.bincount(units, column) for column in (*members.T, np.ones(len(truth)))])
    return _deal_units(counts[:, counts.any(axis=0)], folds, rng)[units]


def _in_order_of_appearance(truth: Array) -> Array:
    """Not by name, so that renaming the classes changes no fold."""
    return truth[np.sort(np.unique(truth, return_index=True)[1])]


def _deal_rows(truth: Array, folds: int, rng: np.random.Generator) -> Array:
    order = np.concatenate(
        [rng.permutation(np.flatnonzero(truth == c)) for c in _in_order_of_appearance(truth)]
    )
    fold_of = np.empty(len(truth), dtype=np.int64)
    fold_of[order] = np.arange(len(truth)) % folds
    return fold_of


def _deal_units(counts: Array, folds: int, rng: np.random.Generator) -> Array:
    """The units hardest to place go first, each to the fold that has least of what it brings."""
    shares = counts / counts.sum(axis=0)
    pulls = counts / np.sqrt(counts.sum(axis=0))
    order = np.argsort(-shares.max(axis=1) * rng.uniform(1, 2, len(counts)))
    held = np.zeros((folds, counts.shape[1]))
    fold_of = np.empty(len(counts), dtype=np.int64)
    for unit in order:
        fold_of[unit] = fold = (held @ pulls[unit]).argmin()
        held[fold] += pulls[unit]
    return fold_of
