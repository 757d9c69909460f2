"""What a model remembers of its training, as summaries that hold no row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.runtime.decisions import Threshold

SCORE_BINS = 50
COVERAGE_STEPS = 1000


@dataclass(frozen=True)
class Histogram:
    """Training rows by bin: between `cuts`, or the common `levels` and the rest. Gaps come last."""

    position: int
    cuts: list[float]
    levels: list[int]
    counts: list[int]
    median: float | None = None
    # Of the rest, the rows whose level the model would not list without them: as many new rows lack one.
    unlisted: int | None = None

    def expects_unlisted(self, found: int, rows: int) -> bool:
        """Whether the share of rows with an unlisted level is at most 3 standard errors above training's."""
        training = sum(self.counts)
        expected = rows * (self.unlisted or 0) / training
        return bool(found <= expected + 3 * np.sqrt(expected * (1 + rows / training)))

    def count(self, values: Array) -> Array:
        known = values[~np.isnan(values)]
        if self.levels:
            common = [np.count_nonzero(known == level) for level in self.levels]
            counts = np.array([*common, len(known) - sum(common)])
        else:
            counts = np.bincount(np.searchsorted(self.cuts, known), minlength=len(self.cuts) + 1)
        return np.append(counts, len(values) - len(known))


@dataclass(frozen=True)
class Memory:
    background: dict[str, list[float | str | None]]  # made-up rows, by column; dates are days since 1970
    metric: str
    beta: float
    costs: dict[str, Any] | None
    promised: dict[str, dict[str, float | None]]  # the verdict's estimates
    # Each of these two has counts of the held-out rows, then of training rows under the delivered model.
    scores: list[list[float]]  # by `score_counts`
    decisions: list[list[float]]  # the rows given each class or label, then all of them
    importance: list[str]  # columns, the most important first
    roles: dict[str, str]  # the columns of weights and of groups
    # For each class, the least probability that puts it in a conformal set, at even steps of coverage.
    class_thresholds: list[list[float]]
    threshold: Threshold | None = None  # as it was asked for

    @property
    def covers_each_class(self) -> bool:
        """A single list of thresholds stands for all classes, and covers them only together."""
        return len(self.class_thresholds) > 1

    def in_set(self, probabilities: Array, coverage: float) -> Array:
        """A set that would be empty gets the most probable class."""
        least = [each[int(np.ceil(coverage * (len(each) - 1) - 1e-9))] for each in self.class_thresholds]
        members = np.asarray(probabilities >= least)
        members[np.arange(len(members)), probabilities.argmax(axis=1)] |= ~members.any(axis=1)
        return members


def set_thresholds(of_truth: Array, weights: Array | None, rows: int) -> list[float]:
    """Conformal quantiles of the probabilities given to the truth. `rows` counts a row's repeats once.

    With n rows, a coverage c takes the floor((n + 1)(1 - c))th smallest, and 0 if there is none.
    """
    if not rows:
        return [0.0]
    order, steps = np.argsort(of_truth), min(rows + 1, COVERAGE_STEPS)
    reached = np.cumsum(np.ones(len(order)) if weights is None else weights[order])
    ranks = np.floor((rows + 1) * (1 - np.arange(steps + 1) / steps) + 1e-9)
    places = np.searchsorted(reached, reached[-1] * (ranks / rows - 1e-12)).clip(max=len(order) - 1)
    return list(np.where(ranks > 0, of_truth[order][places], 0).tolist())


def leading_scores(probabilities: Array, positive: int | None) -> Array:
    """The probability of the positive class, or else each row's highest."""
    return probabilities.max(axis=1) if positive is None else probabilities[:, positive]


def score_counts(probabilities: Array, positive: int | None) -> Array:
    bins = (leading_scores(probabilities, positive) * SCORE_BINS).astype(int).clip(max=SCORE_BINS - 1)
    return np.bincount(bins, minlength=SCORE_BINS)


def decision_counts(decisions: Array, classes: int) -> Array:
    chosen = decisions.sum(axis=0) if decisions.ndim == 2 else np.bincount(decisions, minlength=classes)
    return np.append(chosen, len(decisions))
