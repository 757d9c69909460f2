"""The encoded matrix as operations, and the arithmetic that must be alike in NumPy and in operations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tenfold.arrays import Array
from tenfold.features.outputs import CYCLES
from tenfold.runtime.operations import Node, concat, total

CLIP = 5.0  # in standard deviations
# On multiples of 1 / GRID, sums are exact, and rounding cannot move a value across a threshold.
GRID = 2.0**12
RATIO_MARGIN = 0.125  # in spreads; added above and below a ratio, to keep it finite


def on_grid(values: Array) -> Array:
    return np.rint(values * GRID) / GRID


def rounded(values: Node) -> Node:
    return Node("round", values * GRID) / GRID


def term_norm(kind: str) -> float:
    """The length of a row of tf-idf. A text weighs as much as several numbers, and a name as its level."""
    return 3.0 if kind == "text" else 1.0


# Of arrays and of nodes alike.
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "/": lambda first, second: (first + RATIO_MARGIN) / (second + RATIO_MARGIN),
    "-": lambda first, second: first - second,
    "*": lambda first, second: (first + RATIO_MARGIN) * (second + RATIO_MARGIN),
}


@dataclass(frozen=True)
class SparseTerms:
    """The columns of terms, or of many levels: in each row, which of them are not zero, and their values."""

    positions: Node  # `width` for padding, and for a term that the encoder did not keep
    values: Node
    width: int


@dataclass(frozen=True)
class EncodedMatrix:
    """The matrix that a learner was fitted to: dense columns, then the sparse ones."""

    dense: Node | None
    texts: tuple[SparseTerms, ...] = ()

    @property
    def dense_width(self) -> int:
        return self.dense.width if self.dense else 0

    @property
    def width(self) -> int:
        return self.dense_width + sum(text.width for text in self.texts)

    def map(self, function: Callable[[Node], Node]) -> "EncodedMatrix":
        """For a function that leaves zero as it is."""
        texts = tuple(replace(text, values=function(text.values)) for text in self.texts)
        return EncodedMatrix(self.dense and function(self.dense), texts)

    def take(self, columns: ArrayLike) -> Node:
        wanted, order = np.unique(columns, return_inverse=True)
        start = self.dense_width
        pieces = [self.dense[wanted[wanted < start]]] if self.dense and wanted[0] < start else []
        for text in self.texts:
            own = wanted[(wanted >= start) & (wanted < start + text.width)] - start
            if len(own):
                slots = np.full(text.width + 1, len(own))
                slots[own] = np.arange(len(own))
                positions = Node("lookup", text.positions, table=slots)
                pieces.append(Node("scatter", positions, text.values, width=len(own)))
            start += text.width
        return concat(pieces)[order]

    def whole(self) -> Node:
        return self.take(np.arange(self.width))

    def affine(self, weights: Array, bias: ArrayLike) -> Node:
        products = self.text_products(weights[self.dense_width :])
        if self.dense is None:
            return total(products) + bias
        return total([self.dense.affine(weights[: self.dense_width], bias), *products])

    def text_products(self, weights: Array) -> list[Node]:
        """Each text times its rows of the weights, which have one for every term of every text."""
        tables = np.split(weights, np.cumsum([text.width for text in self.texts]))
        return [
            Node("embed", text.positions, text.values, table=np.pad(table, ((0, 1), (0, 0))))
            for text, table in zip(self.texts, tables, strict=False)
        ]


Pieces = list[Node | SparseTerms]  # of a matrix


def replaced(values: Node, columns: ArrayLike, new: Node) -> Node:
    order = np.arange(values.width)
    order[np.asarray(columns)] = values.width + np.arange(new.width)
    return concat([values, new])[order]


def clipped_with_gaps(numbers: Node, low: ArrayLike, high: ArrayLike) -> Node:
    return Node("where", numbers.missing(), np.nan, numbers.filled(0).clip(low, high))


def date_operations(days: Node, circular: bool) -> Node:
    """As `date_parts`."""
    whole = Node("floor", days)
    # The calendar repeats every 400 years. Counting from 1 March of year 0 puts each leap day last.
    day = (whole + 719_468) % 146_097
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day_of_year = day - (365 * year + year // 4 - year // 100)
    month = ((5 * day_of_year + 2) // 153 + 2) % 12
    cycles = concat([month, (whole + 3) % 7, Node("round", (days - whole) * 24 * 10_000) / 10_000])
    if not circular:
        return concat([days, cycles])
    angles = 2 * np.pi * cycles / [length for length, _ in CYCLES.values()]
    return concat([days, Node("sin", angles), Node("cos", angles)])
