"""Metrics of how well scores put one class above the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring.arithmetic import dot, ratio


@dataclass(frozen=True, eq=False)
class Steps:
    """Weighted counts at each distinct score of a positive, highest first along the last axis."""

    gained: Array  # positives at the score
    tp: Array  # positives at or above it
    fp_above: Array  # negatives above it
    fp: Array  # negatives at or above it
    positives: Array
    negatives: Array


def auc(folds: Sequence[Steps]) -> Array:
    """The share of positive-negative pairs, each within one fold, that are in order. A tie counts half."""
    pairs = sum(fold.positives * fold.negatives for fold in folds)
    lost = sum(dot(fold.gained, fold.fp_above) + dot(fold.gained, fold.fp) for fold in folds) / 2
    return np.clip(1 - ratio(lost, pairs), 0, 1)


def average_precision(steps: Steps) -> Array:
    precision = ratio(steps.tp, steps.tp + steps.fp, otherwise=0.0)
    return np.minimum(ratio(dot(steps.gained, precision), steps.positives), 1)


def break_even(steps: Steps) -> Array:
    """Precision on predicting as many rows as are positive. A tie across that cut is taken in proportion."""
    room = steps.positives[..., None] - (steps.tp - steps.gained + steps.fp_above)
    taken = np.clip(ratio(room, steps.gained + (steps.fp - steps.fp_above), otherwise=0.0), 0, 1)
    return np.minimum(ratio(dot(steps.gained, taken), steps.positives), 1)
