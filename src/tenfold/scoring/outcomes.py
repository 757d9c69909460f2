"""What happened and what one model said, row by row."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import permutations
from typing import Any, TypeVar

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError
from tenfold.scoring.confusion import ConfusionCells
from tenfold.scoring.ranking import SortedScores, orders_within

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One model's predictions beside the truth. Work that needs no weights is done once and kept.

    One-of: `truth` and `decisions` are (N,) class codes, and `probabilities` is (N, classes).
    Any-of: all three are (N, labels), with `truth` and `decisions` boolean.
    """

    truth: Array
    probabilities: Array | None
    decisions: Array | None
    classes: int
    positive: int | None = None  # set exactly for one of two classes
    folds: Array | None = None  # AUC and the ROC curve compare rows within a fold only
    costs: Array | None = None  # [true, predicted]
    beta: float = 2.0
    paths: Array | None = None  # (classes, depth) nodes of a hierarchy, top first; -1 skips a level
    ranking: Array | None = None  # scores of the positive class, used where there are no probabilities
    row_costs: Array | None = None  # (N, classes) what each decision would cost; `costs` is then the average

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the caches, which are large and keyed by functions."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def any_of(self) -> bool:
        return self.truth.ndim == 2

    def take(self, index: Array | slice) -> "Outcomes":
        """The outcomes of some rows."""
        by_row = ("truth", "probabilities", "decisions", "folds", "ranking", "row_costs")
        taken = {name: rows[index] for name in by_row if (rows := getattr(self, name)) is not None}
        return replace(self, **taken)

    def derived(self, compute: Callable[..., T], *arguments: object) -> T:
        """compute(self, *arguments), worked out once."""
        key = (compute, *arguments)
        if key not in self._derived:
            self._derived[key] = compute(self, *arguments)
        return self._derived[key]

    def scores(self, of: int) -> Array:
        """What ranks one class against the rest."""
        if self.probabilities is not None:
            return self.probabilities[:, of]
        ranking = required(self.ranking, "scores").astype(float, copy=False)
        return ranking if of == self.positive else -ranking

    def order(self, of: int | None) -> SortedScores:
        """The scores of one class against the rest; with None, those of all classes pooled."""
        return self.derived(_order, of)

    def fold_orders(self, of: int | None) -> list[SortedScores]:
        """The same for each fold that holds a pair to compare."""
        return self.derived(_fold_orders, of)

    def pair_orders(self) -> list[list[SortedScores]]:
        """For each ordered pair of classes, in each fold: their rows by the first one's probability."""
        return self.derived(_pair_orders)

    @cached_property
    def cells(self) -> ConfusionCells:
        return ConfusionCells(self.truth, required(self.decisions, "decisions"), self.classes)

    @cached_property
    def membership(self) -> Array:
        """(N, classes): whether the row belongs to the class."""
        if self.any_of:
            return self.truth.astype(bool, copy=False)
        return self.truth[:, None] == np.arange(self.classes)

    @cached_property
    def _derived(self) -> dict[tuple[object, ...], Any]:
        return {}


def required(part: Array | None, name: str) -> Array:
    if part is None:
        raise TenfoldError(f"This result needs {name}, and none were given.")
    return part


def _order(outcomes: Outcomes, of: int | None) -> SortedScores:
    return SortedScores(*_against_the_rest(outcomes, of))


def _fold_orders(outcomes: Outcomes, of: int | None) -> list[SortedScores]:
    scores, is_positive, rows = _against_the_rest(outcomes, of)
    folds = required(outcomes.folds, "folds")
    return orders_within(folds if rows is None else folds[rows], scores, is_positive, rows)


def _against_the_rest(outcomes: Outcomes, of: int | None) -> tuple[Array, Array, Array | None]:
    """Scores, which of them are of positives, and their rows where a row has several."""
    if of is None:
        rows = np.arange(len(outcomes.truth)).repeat(outcomes.classes)
        return required(outcomes.probabilities, "probabilities").ravel(), outcomes.membership.ravel(), rows
    is_positive = outcomes.membership[:, of] if outcomes.any_of else outcomes.truth == of
    return outcomes.scores(of), is_positive, None


def _pair_orders(outcomes: Outcomes) -> list[list[SortedScores]]:
    probabilities, truth = required(outcomes.probabilities, "probabilities"), outcomes.truth
    folds = np.zeros(len(truth), dtype=int) if outcomes.folds is None else outcomes.folds
    members = {code: np.flatnonzero(truth == code) for code in np.unique(truth)}
    orders = []
    for first, second in permutations(members, 2):
        rows = np.concatenate([members[first], members[second]])
        orders.append(orders_within(folds[rows], probabilities[rows, first], truth[rows] == first, rows))
    return orders
