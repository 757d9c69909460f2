"""A model of two classes whose score is a sum over its columns, taken apart from its operations.

Its probability is a rising function of that sum, whatever calibration follows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

from tenfold.arrays import Array
from tenfold.runtime.card import Card, Scale
from tenfold.runtime.model import FittedModel, Program
from tenfold.runtime.operations import ELEMENTWISE, Operation, ancestors
from tenfold.runtime.schema import FeatureBlock

ROUNDING = 1e-12  # in log-odds: a smaller step is no effect of the column
# From last to first, as a logistic model of two classes is stated.
LOGISTIC_LINK = ("maximum", "log", "maximum", "affine", "divide", "add", "exp", "multiply")


@dataclass(frozen=True, eq=False)
class Addends:
    """Some results of one operation. Each depends on one of the table's columns alone."""

    operation: int
    places: Array
    weights: Array  # in the score of the positive class
    columns: Array


@dataclass(frozen=True, eq=False)
class ColumnSum:
    model: FittedModel
    addends: list[Addends]

    @classmethod
    def of(cls, model: FittedModel) -> "ColumnSum | None":
        program = model.program
        if model.target.positive is None or model.unknowns or program.estimators or len(program.members) != 1:
            return None
        (score,) = program.members.values()
        addends = _addends(program.operations, score, 1 if model.target.positive else -1)
        return cls(model, addends) if addends else None

    def terms(self, block: FeatureBlock) -> Array:
        """(rows, columns): what each column adds to the score."""
        terms = np.zeros((len(self.model.schema.columns), len(block)))
        for each, program in zip(self.addends, self._programs if len(block) else (), strict=False):
            np.add.at(terms, each.columns, (program.run(block) * each.weights).T)
        return terms.T

    @cached_property
    def _programs(self) -> list[Program]:
        takes = (
            Operation("take", (each.operation,), {"columns": each.places}, len(each.places))
            for each in self.addends
        )
        return [Program((*self.model.program.operations, take), {}) for take in takes]

    def scores(self, block: FeatureBlock) -> Array:
        """Of the positive class, before any calibration."""
        if not len(block):
            return np.empty(0)
        program = self.model.program
        own = Program(program.operations[: max(program.members.values()) + 1], {})
        return own.run(block)[:, 0] * (1 if self.model.target.positive else -1)

    def probabilities(self, scores: ArrayLike) -> Array:
        """What the model gives to rows of these scores."""
        values = np.reshape(scores, (-1, 1)) * (1.0 if self.model.target.positive else -1.0)
        found, model = self._link.run(FeatureBlock((), values)), self.model
        return model.recalibration.apply(found, model.link) if model.recalibration else found

    def log_odds(self, scores: ArrayLike) -> Array:
        logs = np.log(self.probabilities(scores).clip(1e-300))
        return np.asarray((logs[:, 1] - logs[:, 0]) * (1 if self.model.target.positive else -1))

    @cached_property
    def _link(self) -> Program:
        operations = list(self.model.program.operations)
        operations[max(self.model.program.members.values())] = Operation(
            "columns", (), {"width": np.array(1)}, 1
        )
        return Program(tuple(operations), {})


@dataclass(frozen=True, eq=False)
class Points:
    """What a scorecard's points are, and what they mean. The meaning is read from the model as it is now."""

    card: Card
    total: ColumnSum

    @classmethod
    def of(cls, model: FittedModel) -> "Points | None":
        total = model.card and ColumnSum.of(model)
        return cls(model.card, total) if model.card and total else None

    @property
    def operation(self) -> int:
        """That which gives each column's line of the card."""
        return self.total.model.program.operations[self.total.addends[0].operation].inputs[0]

    def lines(self, block: FeatureBlock) -> Array:
        """(rows, the card's columns): positions among its bins."""
        if not len(block):
            return np.empty((0, len(self.card.columns)), dtype=int)
        return Program(self.total.model.program.operations[: self.operation + 1], {}).run(block).astype(int)

    def of_lines(self, lines: Array) -> Array:
        return np.array([each.points for each in self.card.bins])[lines]

    def probability(self, points: ArrayLike) -> Array:
        """Of the positive class."""
        return self.total.probabilities(self.card.scale.log_odds(points))[:, self.total.model.target.positive]

    @property
    def scale(self) -> Scale | None:
        """None if the probability no longer depends on the points."""
        fitted = self.card.scale
        here, further = self.total.log_odds(fitted.log_odds([fitted.points, fitted.points + fitted.pdo]))
        if here - further < 1e-9:
            return None
        odds, pdo = np.exp(-here), fitted.pdo * np.log(2) / (here - further)
        return replace(fitted, odds=float(f"{odds:.10g}"), pdo=float(f"{pdo:.10g}"))

    @property
    def threshold(self) -> int | None:
        """The most points at which the positive class is predicted. None if the rule has no threshold."""
        if (threshold := self.total.model.rule.threshold) is None:
            return None
        low, high = self.card.extremes.sum(axis=1)
        return int(low - 1 + np.count_nonzero(self.probability(np.arange(low, high + 1)) >= threshold))


def _addends(operations: Sequence[Operation], score: int, sign: int) -> list[Addends]:
    """Hands the score's weight back through the linear operations. Empty if it meets two columns at once."""
    spans, weights, found = _spans(operations, score), {score: np.array([float(sign)])}, []
    for at in range(score, -1, -1):
        if at not in weights or not (own := weights.pop(at)).any():
            continue
        operation = operations[at]
        if len(own) == 2 and not own.sum() and (log_odds := _behind_link(at, operations)) is not None:
            weights[log_odds] = weights.get(log_odds, 0) + own[1:]
            continue
        if (passed := _passed_back(operation, own, operations)) is None:
            first, last = spans[at]
            places = np.flatnonzero((own != 0) & (first <= last))
            if (first[places] < last[places]).any():
                return []
            if len(places):
                found.append(Addends(at, places, own[places], first[places].astype(int)))
        for source, each in zip(operation.inputs, passed or (), strict=False):
            each = each.sum(keepdims=True) if operations[source].width == 1 else each
            weights[source] = weights.get(source, 0) + each
    return found


def _behind_link(at: int, operations: Sequence[Operation]) -> int | None:
    """The log-odds, if this operation gives the two log-probabilities that are made from it."""
    for name in LOGISTIC_LINK:
        inputs = [each for each in operations[at].inputs if operations[each].name != "constant"]
        if operations[at].name != name or len(inputs) != 1:
            return None
        (at,) = inputs
    return at


def _passed_back(operation: Operation, own: Array, operations: Sequence[Operation]) -> list[Array] | None:
    """The weights of the inputs, or None if the operation is not linear in them."""
    inputs, arrays = [operations[at] for at in operation.inputs], operation.arrays
    match operation.name, [each.name for each in inputs]:
        case "add" | "subtract", _:
            return [own, own if operation.name == "add" else -own]
        case "multiply", [_, "constant"]:
            return [own * inputs[1].arrays["values"]]
        case "affine", _:
            return [arrays["weights"] @ own]
        case "take", _:
            return [np.bincount(arrays["columns"], own, inputs[0].width)]
        case "concat", _:
            return np.split(own, np.cumsum([each.width for each in inputs[:-1]]))
        case "sum", _ if inputs[0].width:
            return [own.repeat(inputs[0].width // len(own))]
        # What is taken from both classes cancels.
        case "log_softmax", _ if len(own) == 2 and not own.sum():
            return [own]
    return None


def _spans(operations: Sequence[Operation], output: int) -> dict[int, Array]:
    """For each result of each operation, the first and the last of the table's columns that it depends on."""

    def joined(span: Array) -> Array:
        return np.array([[span[0].min(initial=np.inf)], [span[1].max(initial=-np.inf)]])

    def either(one: Array, other: Array) -> Array:
        return np.stack([np.minimum(one[0], other[0]), np.maximum(one[1], other[1])])

    spans: dict[int, Array] = {}
    for at in ancestors(operations, output):
        name, arrays, width = operations[at].name, operations[at].arrays, max(operations[at].width, 1)
        inputs = [spans[each] for each in operations[at].inputs]
        if name == "columns" or "column" in arrays:
            span = np.tile(arrays.get("column", np.arange(width)) * 1.0, (2, 1))
        elif name in ELEMENTWISE or name == "lookup":
            span = reduce(either, inputs)
        elif name == "take":
            span = inputs[0][:, arrays["columns"]]
        elif name == "concat":
            span = np.hstack(inputs)
        elif name == "affine":
            span = np.hstack([joined(inputs[0][:, each != 0]) for each in arrays["weights"].T])
        elif name == "trees":
            targets = arrays["targets"][
                np.searchsorted(arrays["roots"], range(len(arrays["left"])), "right") - 1
            ]
            # A lone leaf is stated as a test whose two sides agree.
            sides = np.array([arrays["left"], arrays["right"]])
            leaves = np.where(sides < 0, arrays["leaves"].take(~sides, mode="clip"), np.nan)
            targets[leaves[0] == leaves[1]] = -1
            span = np.hstack(
                [joined(inputs[0][:, arrays["columns"][targets == each]]) for each in range(width)]
            )
        else:
            span = joined(np.hstack([np.empty((2, 0)), *inputs]))
        spans[at] = np.broadcast_to(span, (2, width))
    return spans
