"""The one rule that turns probabilities into classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array

_OUT_OF_REACH = float(np.nextafter(1.0, 2.0))  # predicts nobody as infinity does, and JSON can hold it


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """Decides by the thresholds if there are any, else by least expected cost, else by probability.

    A tie goes to the positive class of two, and otherwise to the first class.
    """

    costs: Array | None = None  # [true, predicted]
    thresholds: Array | None = None  # one for the positive class, or one for each label
    positive: int | None = None
    any_of: bool = False

    @classmethod
    def at_threshold(cls, threshold: float, positive: int) -> "DecisionRule":
        """Predicts the positive class from this probability up."""
        false_alarm = min(max(threshold, 0.0), 1.0)
        costs = np.zeros((2, 2))
        costs[1 - positive, positive], costs[positive, 1 - positive] = false_alarm, 1 - false_alarm
        return cls(costs, np.array([min(threshold, _OUT_OF_REACH)], dtype=float), positive)

    @property
    def threshold(self) -> float | None:
        """The probability from which the positive one of two classes is predicted, if there is one."""
        if self.any_of or self.positive is None:
            return None
        if self.thresholds is not None:
            return float(np.asarray(self.thresholds).item())
        if self.costs is None:
            return 0.5
        positive, negative = self.positive, 1 - self.positive
        false_alarm = self.costs[negative, positive] - self.costs[negative, negative]
        miss = self.costs[positive, negative] - self.costs[positive, positive]
        if min(false_alarm, miss) < 0 or false_alarm + miss == 0:
            return None
        return float(false_alarm / (false_alarm + miss))

    def decide(self, probabilities: Array) -> Array:
        """(N,) class codes, or for any-of (N, labels) booleans."""
        if self.any_of:
            return probabilities >= (0.5 if self.thresholds is None else self.thresholds)
        if (threshold := self.threshold) is not None:
            is_positive = probabilities[:, self.positive] >= threshold
            return (is_positive if self.positive else ~is_positive).astype(np.intp)
        if self.costs is None:
            return probabilities.argmax(axis=1)
        return (probabilities @ self.savings).argmax(axis=1)

    @property
    def savings(self) -> Array:
        """Counted from the dearest decision, so that equal costs give exactly the most probable class."""
        assert self.costs is not None
        return self.costs.max(axis=1, keepdims=True) - self.costs

    def to_json(self) -> dict[str, Any]:
        return {
            "costs": None if self.costs is None else self.costs.tolist(),
            "cutoffs": None
            if self.thresholds is None
            else np.clip(self.thresholds, 0, _OUT_OF_REACH).tolist(),
            "positive": None if self.positive is None else int(self.positive),
            "any_of": bool(self.any_of),
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "DecisionRule":
        costs, thresholds = (
            None if saved[key] is None else np.array(saved[key], dtype=float) for key in ("costs", "cutoffs")
        )
        return cls(costs, thresholds, saved["positive"], saved["any_of"])
