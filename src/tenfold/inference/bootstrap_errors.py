"""Efron's .632 and .632+ estimates, which mix held-out and training error."""

import numpy as np

from tenfold.arrays import Array

BOOTSTRAP_METRICS = ("error_632", "error_632_plus")
HELD_OUT_SHARE = 0.632


def error_632(held_out: float, training: float) -> float:
    return HELD_OUT_SHARE * held_out + (1 - HELD_OUT_SHARE) * training


def error_632_plus(held_out: float, training: float, uninformed: float) -> float:
    """The more a model overfits, the less its training error counts."""
    held_out = min(held_out, uninformed)
    overfitting = (held_out - training) / (uninformed - training) if held_out > training else 0.0
    weight = HELD_OUT_SHARE / (1 - (1 - HELD_OUT_SHARE) * overfitting)
    return (1 - weight) * training + weight * held_out


def mean_of_means(wrong: Array, keys: Array, weights: Array | None) -> float:
    """The mean over resamples, or over rows, of the error within each."""
    totals = np.bincount(keys, weights)
    present = totals > 0
    errors = np.bincount(keys, wrong * (1 if weights is None else weights))[present] / totals[present]
    return float(np.average(errors, weights=totals[present] / np.bincount(keys)[present]))


def uninformed_error(true_shares: Array, predicted_shares: Array) -> float:
    """The error if the same predictions were dealt to the rows at random."""
    return float(true_shares @ (1 - predicted_shares))
