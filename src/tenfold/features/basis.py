"""The terms of a regression formula: levels against the commonest, restricted cubic splines, and products."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.columns import LARGEST_OF_ANY
from tenfold.data.privacy import quantiles
from tenfold.features.operations import EncodedMatrix
from tenfold.features.outputs import EncodedColumn, Factor
from tenfold.features.styles import Formula
from tenfold.runtime.operations import Node, concat

# Harrell's knots lie at evenly spaced quantiles, from this share to 1 less it.
OUTER_SHARES = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}
FEWEST_VALUES = 10  # distinct ones, in a column that gets a spline
LANDMARKS = (0.01, 0.25, 0.5, 0.75, 0.99)


class Basis:
    """From the filled, one-hot matrix to a formula's terms, in the user's units."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def fit(
        self, matrix: Array, outputs: Sequence[EncodedColumn], cells: Array, names: Sequence[str]
    ) -> "Basis":
        """`cells` are the table's own, with their gaps, and `names` those of its columns."""
        self.scales_, self.centres_ = np.array([(each.scale, each.centre) for each in outputs]).T
        self.low_, self.high_ = np.outer([-1, 1], np.full(len(outputs), LARGEST_OF_ANY))
        self.knots_: dict[int, Array] = {}
        self.landmarks_: dict[int, Array] = {}  # of the columns of numbers, at which their curves are read
        for at, each in enumerate(outputs):
            if (
                self.formula.knots
                and each.kind == "continuous"
                and each.part == "number"
                and each.fill is not None
            ):
                own = cells[:, [each.source]]
                self.landmarks_[at] = quantiles(own, LANDMARKS)[:, 0]
                if len(knots := harrell_knots(own, self.formula.knots)):
                    self.knots_[at] = knots
            if self.formula.winsorized and each.kind in ("continuous", "date") and each.part != "embedding":
                low, high = quantiles(matrix[:, [at]], [0, 1])[:, 0]
                if low < high:
                    self.low_[at], self.high_[at] = low, high
        factors = [
            Factor(at, each.source, bend)
            for at, each in enumerate(outputs)
            if not each.is_reference
            for bend in range(len(self.knots_[at]) - 1 if at in self.knots_ else 1)
        ] or [Factor(0, outputs[0].source)]
        self.terms_: list[tuple[Factor, ...]] = [(each,) for each in factors]
        # A number's flag for gaps enters no product.
        entering = [
            each for each in factors if outputs[each.column].kind != "flag" or outputs[each.column].reference
        ]
        for pair in self.formula.interactions:
            sides = ([each for each in entering if names[each.source] == name] for name in pair)
            # Harrell's restricted interaction leaves out the products of two non-linear terms.
            self.terms_ += [
                (first, second) for first, second in product(*sides) if not (first.bend and second.bend)
            ]
        return self

    def transform(self, matrix: Array) -> Array:
        return self.expand(matrix * self.scales_ + self.centres_)

    def expand(self, values: Array) -> Array:
        """From the matrix in the user's units."""
        with np.errstate(over="ignore"):
            return np.asarray(self._terms(values, lambda each, columns: each[:, columns], np.hstack))

    def operations(self, matrix: EncodedMatrix) -> EncodedMatrix:
        return EncodedMatrix(
            self._terms(matrix.whole() * self.scales_ + self.centres_, Node.__getitem__, concat)
        )

    def _terms(self, values: Any, take: Any, stack: Any) -> Any:
        """Of arrays and of nodes alike."""
        if self.formula.winsorized:
            values = values.clip(self.low_, self.high_)
        bends = [(at, bend) for at, knots in self.knots_.items() for bend in range(1, len(knots) - 1)]
        places = {each: at for at, each in enumerate([*product(range(len(self.scales_)), [0]), *bends])}
        if bends:
            knots = np.array([self.knots_[at][[0, bend - 1, -2, -1]] for at, bend in bends]).T
            values = stack([values, _restricted_cubic(take(values, [at for at, _ in bends]), *knots)])
        terms = [[places[each.column, each.bend] for each in term] for term in self.terms_]
        pieces = [take(values, [term[0] for term in terms if len(term) == 1])]
        if pairs := [term for term in terms if len(term) == 2]:
            first, second = (take(values, list(side)) for side in zip(*pairs, strict=True))
            pieces.append(first * second)
        return stack(pieces)

    def outputs(self, outputs: Sequence[EncodedColumn]) -> list[EncodedColumn]:
        found = []
        for term in self.terms_:
            first, *others = parts = list(self.described(term, outputs))
            if others:
                name = " * ".join(f"({each.term})" if each.is_indicator else each.name for each in parts)
                first = EncodedColumn(name, source=first.source, knots=first.knots or others[0].knots)
            found.append(replace(first, factors=term))
        return found

    def described(
        self, term: tuple[Factor, ...], outputs: Sequence[EncodedColumn]
    ) -> Iterator[EncodedColumn]:
        for at, _, bend in term:
            yield replace(
                outputs[at],
                name=outputs[at].name + "'" * bend,
                scale=1.0,
                centre=0.0,
                knots=tuple(self.knots_[at].tolist()) if at in self.knots_ else (),
                bounds=(float(self.low_[at]), float(self.high_[at]))
                if self.high_[at] < LARGEST_OF_ANY
                else None,
            )


def harrell_knots(column: Array, count: int) -> Array:
    """Of a matrix of one column. Empty if it stays linear. They are rounded, so that they print exactly."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) < FEWEST_VALUES:
        return np.empty(0)
    shares = np.linspace(OUTER_SHARES[count], 1 - OUTER_SHARES[count], count)
    knots = np.unique(quantiles(column, shares))
    if len(knots) < count:  # one value, such as zero, is that of many rows
        knots = np.unique(quantiles(np.where(column == values[counts.argmax()], np.nan, column), shares))
    if len(knots) < 3:
        return np.empty(0)
    digits = 2 - math.floor(math.log10(np.diff(knots).min()))
    return np.array([round(each, digits) for each in knots.tolist()])


def _restricted_cubic(x: Any, first: Array, own: Array, next_to_last: Array, last: Array) -> Any:
    """Harrell's term for the knot `own`. Beyond the last the cubes cancel, so it is written as a line."""
    span = last - first
    near, far = ((x.clip(start, last) - start) / span for start in (own, next_to_last))
    cubic = near * near * near - far * far * far * ((last - own) / (last - next_to_last))
    slope = 3 * ((last - own) / span) * ((next_to_last - own) / span)
    return cubic * span + (x.clip(last, LARGEST_OF_ANY) - last) * slope
