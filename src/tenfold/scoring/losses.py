"""Losses of the probability that was given to what happened."""

import numpy as np

from tenfold.arrays import Array

LEAST_PROBABILITY = 1e-6


def log(given: Array) -> Array:
    loss = np.maximum(given, LEAST_PROBABILITY)
    return np.subtract(0, np.log(loss, out=loss), out=loss)  # negating would give -0.0


def absolute(given: Array) -> Array:
    return 1 - given


def quadratic(given: Array) -> Array:
    return (1 - given) ** 2


def exponential(given: Array) -> Array:
    clipped = np.clip(given, LEAST_PROBABILITY, 1)
    return np.sqrt((1 - clipped) / clipped)
