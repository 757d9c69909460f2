"""The one rule that turns probabilities into classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from tenfold.arrays import Array
from tenfold.data.columns import Column

_OUT_OF_REACH = float(np.nextafter(1.0, 2.0))  # predicts nobody as infinity does, and JSON can hold it


@dataclass(frozen=True, eq=False)
class Costs:
    """What each decision costs: a fixed part, and a multiple of the row's amount in each of some columns.

    Amounts are (N, columns). Where one is unknown, its mean gives the expected cost.
    """

    matrices: Array  # [fixed or column, true, predicted]
    columns: tuple[Column, ...] = ()
    means: tuple[float, ...] = ()  # NaN if no row has been seen

    @property
    def average(self) -> Array:
        """[true, predicted], for a row of mean amounts."""
        return np.tensordot([1, *np.nan_to_num(self.means, nan=1)], self.matrices, 1)

    @property
    def by_row(self) -> "Costs | None":
        return self if self.columns else None

    def expected(self, probabilities: Array, amounts: Array) -> Array:
        """(N, classes): the cost of each decision. With the truth as 0 and 1, it is the real cost."""
        known = np.where(np.isnan(amounts), self.means, amounts)
        parts = (
            each[:, None] * (probabilities @ by) for each, by in zip(known.T, self.matrices[1:], strict=True)
        )
        return np.asarray(sum(parts, probabilities @ self.matrices[0]))

    def to_json(self) -> dict[str, Any]:
        return {
            "matrices": self.matrices.tolist(),
            "columns": [column.to_json() for column in self.columns],
            "means": [None if np.isnan(mean) else mean for mean in self.means],
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any] | None) -> "Costs | None":
        if saved is None:
            return None
        columns, means = (
            msgspec.convert(saved["columns"], tuple[Column, ...]),
            np.array(saved["means"], float),
        )
        return cls(np.array(saved["matrices"], float), columns, tuple(means.tolist()))


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """Decides by the thresholds if there are any, else by least expected cost, else by probability.

    At a threshold, a tie goes to the positive class, and otherwise to the first class.
    """

    costs: Array | None = None  # [true, predicted]
    thresholds: Array | None = None  # one for the positive class, or one for each label
    positive: int | None = None
    any_of: bool = False
    row_costs: Costs | None = None  # of which `costs` is then the average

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
        if self.any_of or self.positive is None or self.row_costs:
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

    def decide(self, probabilities: Array, amounts: Array | None = None) -> Array:
        """(N,) class codes, or for any-of (N, labels) booleans. Without amounts, costs are the average."""
        if self.row_costs and amounts is not None:
            return self.row_costs.expected(probabilities, amounts).argmin(axis=1)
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
        } | ({"row_costs": self.row_costs.to_json()} if self.row_costs else {})

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "DecisionRule":
        costs, thresholds = (
            None if saved[key] is None else np.array(saved[key], dtype=float) for key in ("costs", "cutoffs")
        )
        return cls(
            costs, thresholds, saved["positive"], saved["any_of"], Costs.from_json(saved.get("row_costs"))
        )
