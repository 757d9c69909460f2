"""Which given labels are probably wrong, from probabilities of models that did not train on their rows.

A model that learned from some wrong labels spreads its probabilities over them. So the true class is taken
to follow those probabilities raised to a power, and the label to follow from it by a matrix of mistakes. EM
fits the matrix, and Bayes' rule then gives each label's chance of being wrong.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.target import Target

# benchmarks/labelling.py measures what these give.
POWERS = np.array([1.25, 1.6, 2.2, 3, 4])  # not 1, which would explain any labels with no mistake
USUAL_POWER, POWER_SPREAD = 1.5, 0.6  # of a log-normal prior
USUAL_RATE, RATE_ROWS = 0.05, 20  # the prior share of wrong labels, and as how many rows it counts
POOLING_ROWS = 100  # as which the overall rate counts in each class's own
EVEN_ROWS = 2  # as which it counts that a class is mistaken for all others alike
HIGHEST_RATE = 0.2  # beyond which classes that merely overlap would pass for mistakes
STEPS = 30
FITTED_CELLS, FITTED_ROWS = 100_000, 2000


@dataclass(frozen=True, eq=False)
class Doubts:
    rows: Array  # those whose label is likelier wrong than right, the likeliest first
    suggested: Array  # for each of those, a class's code, or an answer for every label


def find_doubts(probabilities: Array, truth: Array) -> Doubts:
    """`truth` holds class codes, or for any-of is rows by labels."""
    if not len(truth):
        return Doubts(np.empty(0, int), truth)
    if truth.ndim == 1:
        chances = _true_classes(probabilities, truth)
        chances[np.arange(len(truth)), truth] = 0
        wrong, suggested = chances.sum(axis=1), chances.argmax(axis=1)
    else:
        labels = zip(probabilities.T, truth.T.astype(int), strict=True)
        yes = np.column_stack([_true_classes(np.column_stack([1 - p, p]), own)[:, 1] for p, own in labels])
        wrong, suggested = np.abs(yes - truth).max(axis=1), yes > 0.5
    rows = np.argsort(-wrong, kind="stable")[: np.count_nonzero(wrong > 0.5)]
    return Doubts(rows, suggested[rows])


def answer_column(target: Target, answers: Array) -> pl.Series:
    """Each row's class, or the any-of labels that it has."""
    if not target.any_of:
        return pl.Series(target.classes).gather(answers)
    names = np.array(target.names)
    return pl.Series([", ".join(names[row]) or "(none)" for row in answers], dtype=pl.String)


def _true_classes(probabilities: Array, given: Array) -> Array:
    """Each row's chance of each true class, now that its label is known. It is a mean over the powers."""
    rows, classes = probabilities.shape
    step = -(-rows // max(FITTED_CELLS // classes, FITTED_ROWS))
    some = np.lexsort((probabilities[np.arange(rows), given], given))[step // 2 :: step]
    floored = probabilities.clip(1e-9)
    fits = [_fit(floored[some] ** power, given[some]) for power in POWERS]
    evidence = [fit[0] for fit in fits] - np.square(np.log(POWERS / USUAL_POWER) / POWER_SPREAD) / 2
    weights = np.exp(evidence - evidence.max())
    chances = np.zeros(probabilities.shape)
    for weight, power, (_, shares, mistakes) in zip(weights / weights.sum(), POWERS, fits, strict=True):
        chances += weight * _normalized(floored**power * shares * mistakes.T[given])
    return chances


def _fit(sharpened: Array, given: Array) -> tuple[float, Array, Array]:
    """The log likelihood, a factor for each class, and the chance of each label by true class.

    `given` is sorted.
    """
    rows, classes = sharpened.shape
    other, (present, starts) = 1 - np.eye(classes), np.unique(given, return_index=True)
    shares, rates, towards = np.ones(classes), np.full((classes, 1), USUAL_RATE), other / (classes - 1)
    for _ in range(STEPS):
        mistakes = np.where(other, rates * towards, 1 - rates)
        prior = _normalized(sharpened * shares)
        joint, counts = prior * mistakes.T[given], np.zeros((classes, classes))
        counts[:, present] = np.add.reduceat(_normalized(joint), starts).T
        wrong, sizes = counts * other, counts.sum(axis=1)
        overall = (wrong.sum() + RATE_ROWS * USUAL_RATE) / (rows + RATE_ROWS)
        rates = (wrong.sum(axis=1) + POOLING_ROWS * overall) / (sizes + POOLING_ROWS)
        rates = rates.clip(max=HIGHEST_RATE)[:, None]
        towards = _normalized(wrong + other * EVEN_ROWS / (classes - 1))
        shares = shares * (sizes + 1) / (prior.sum(axis=0) + 1)
    return float(np.log(joint.sum(axis=1)).sum()), shares, mistakes


def _normalized(weights: Array) -> Array:
    return weights / weights.sum(axis=1, keepdims=True)
