"""Checks of the parameters and weights that our scikit-learn estimators are given."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from tenfold.arrays import Array


def check_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_number(name: str, value: object, above: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < math.inf:
        raise ValueError(f"{name} must be a number above {above:g}, not {value!r}.")


def check_switch(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def private_random_state(seed: Any) -> np.random.RandomState:
    """Unlike scikit-learn, take None to mean fresh randomness, and leave NumPy's global state alone."""
    if isinstance(seed, np.random.RandomState):
        return seed
    if seed is not None and not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise ValueError(
            f"random_state must be None, a RandomState or a whole number from 0 to 2**32 - 1, not {seed!r}."
        )
    return np.random.RandomState(None if seed is None else int(seed))


def row_weights(sample_weight: Any, rows: int) -> Array:
    """One weight for each row. A weight of 2 counts as two copies of the row."""
    if sample_weight is None:
        return np.ones(rows)
    weights = np.asarray(sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have the shape ({rows},), not {weights.shape}.")
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        raise ValueError(f"sample_weight must be finite and not negative, not {weights[bad][0]}.")
    if not weights.any():
        raise ValueError("sample_weight must have a weight above zero, but all are zero.")
    return weights
