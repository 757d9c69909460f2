"""A fitted encoder as operations.

Only fitted attributes are read, and no training library is imported, so this also serves the encoders that
are taken out of a model file of format 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tenfold.arrays import Array
from tenfold.data.columns import LARGEST
from tenfold.features.outputs import CYCLES
from tenfold.runtime.operations import Node, bins, concat, total
from tenfold.runtime.schema import InputSchema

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


def encoded_matrix(encoder: Any, schema: InputSchema) -> EncodedMatrix:
    values = Node("columns", width=len(schema.columns))
    sources = np.arange(values.width)
    for step in encoder.steps:
        if hasattr(step, "kept_"):  # feature selection
            values, sources = values[step.kept_], sources[step.kept_]
        elif len(step.positions_):
            values = _replaced(values, step.positions_, bins(values[step.positions_], step.cuts_))
    dense: list[Node] = []
    terms: list[SparseTerms] = []
    for part in encoder.parts_:  # the dense ones come first
        match type(part).__name__:
            case "QuantityEncoder":
                dense += _quantities(part, values)
            case "CategoryEncoder":
                dense += _categories(part, values)
            case "TargetEncoder":
                dense += _targets(part, values, sources)
            case "ArithmeticEncoder":
                dense += _arithmetic(part, values)
            case "VectorEncoder":
                vectors = Node("vectors", column=sources[part.position], width=len(part.centre_))
                dense.append(rounded((vectors - part.centre_).affine(part.axes_)))
            case "LevelEncoder":
                terms += _levels(part, values)
            case _ if len(part.kept_):
                terms.append(_terms(part, int(sources[part.position]), schema))
    if not dense and not terms:  # nothing varied among the training rows, and the learner was given zeros
        dense = [values.for_each_row(0)]
    return EncodedMatrix(concat(dense) if dense else None, tuple(terms))


def _replaced(values: Node, columns: ArrayLike, new: Node) -> Node:
    order = np.arange(values.width)
    order[np.asarray(columns)] = values.width + np.arange(new.width)
    return concat([values, new])[order]


def _quantities(encoder: Any, values: Node) -> list[Node]:
    flags = [values[encoder.flagged_].missing()] if len(encoder.flagged_) else []
    if not len(encoder.varying_):
        return flags
    pieces = [values[encoder.plain_]] if len(encoder.plain_) else []
    if encoder.coded_.any():  # a new level has no place in the order
        pieces = [Node("where", pieces[0] < np.where(encoder.coded_, 0, -1e308), np.nan, pieces[0])]
    pieces += [_date_parts(values[position], encoder.style.scaled) for position in encoder.dates_]
    numbers = concat(pieces)[encoder.varying_]
    if encoder.medians_ is not None:
        numbers = numbers.filled(encoder.medians_)

    def clipped(node: Node, low: ArrayLike, high: ArrayLike) -> Node:
        return node.clip(low, high) if encoder.style.filled else _clipped_with_gaps(node, low, high)

    if (bounds := getattr(encoder, "bounds_", None)) is not None:
        numbers = clipped(numbers, *bounds)
    if len(moved := getattr(encoder, "moved_", ())):
        new = (numbers[moved] - encoder.origins_) / encoder.units_
        numbers = _replaced(numbers, moved, clipped(new, -LARGEST, LARGEST))
    return [numbers if encoder.tamer_ is None else _scaled(encoder.tamer_, numbers), *flags]


def _clipped_with_gaps(numbers: Node, low: ArrayLike, high: ArrayLike) -> Node:
    return Node("where", numbers.missing(), np.nan, numbers.filled(0).clip(low, high))


def _scaled(scaler: Any, numbers: Node) -> Node:
    if len(scaler.skewed_):
        gaps = (numbers[scaler.skewed_] * scaler.sign_ - scaler.edge_).at_least(0)
        numbers = _replaced(numbers, scaler.skewed_, (gaps + scaler.margin_).log() * scaler.sign_)
    return ((numbers - scaler.centre_) / scaler.scale_).clip(-CLIP, CLIP)


def _date_parts(days: Node, circular: bool) -> Node:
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


def _categories(encoder: Any, values: Node) -> list[Node]:
    lookups = encoder.lookups_
    widths = [lookup.max() + 1 for lookup in lookups]
    if not (sum(widths) if encoder.style.filled else lookups):
        return []
    # A column's entries are for a new level (code -1), each known level, and a gap.
    table = np.concatenate([np.roll(lookup, 1) for lookup in lookups])
    sizes = np.array([len(lookup) for lookup in lookups])
    slots = values[encoder.positions].filled(sizes - 2) + (sizes.cumsum() - sizes + 1)
    if not encoder.style.filled:
        return [Node("lookup", slots, table=np.where(table < 0, np.nan, table))]
    codes = Node("lookup", slots, table=table)[np.repeat(np.arange(len(widths)), widths)]
    flags = Node("equal", codes, np.concatenate([np.arange(width) for width in widths]))
    shares = getattr(encoder, "shares_", None)
    return [Node("where", codes < 0, np.concatenate(shares), flags) if shares else flags]


def _levels(encoder: Any, values: Node) -> list[SparseTerms]:
    (lookup,) = encoder.lookups_
    width = int(lookup.max()) + 1
    table = np.roll(np.where(lookup < 0, width, lookup), 1)
    positions = Node("lookup", values[encoder.positions].filled(len(lookup) - 2) + 1, table=table)
    return [SparseTerms(positions, positions * 0 + 1, width)] if width else []


def _targets(encoder: Any, values: Node, sources: Array) -> list[Node]:
    pieces = []
    for key, table in zip(encoder.keys_, encoder.tables_, strict=True):
        if not key.sizes:
            terms = Node("terms", column=sources[key.positions[0]])
            pieces.append(Node("embed", terms, table=np.pad(table, ((0, 1), (0, 0)))))
            continue
        first, *second = (
            values[at].filled(size - 2) + 1 for at, size in zip(key.positions, key.sizes, strict=True)
        )
        slots = (first * key.sizes[1] + second[0]) % key.slots if second else first
        pieces.append(Node("embed", slots, table=table))
    return [rounded(concat(pieces) - encoder.centre_)] if pieces else []


def _arithmetic(encoder: Any, values: Node) -> list[Node]:
    if not len(encoder.pairs_):
        return []
    scaled = rounded((values[encoder.positions_] - encoder.low_) / encoder.spread_)
    scaled = _clipped_with_gaps(scaled, 0, encoder.top_)
    return [
        formula(scaled[pairs[:, 0]], scaled[pairs[:, 1]])
        for formula, pairs in zip(
            ARITHMETIC.values(), np.array_split(encoder.pairs_, len(ARITHMETIC)), strict=True
        )
        if len(pairs)
    ]


def _terms(encoder: Any, column: int, schema: InputSchema) -> SparseTerms:
    width = len(encoder.kept_)
    slots = np.full(len(schema.terms[column]) + 1, width)
    slots[encoder.kept_] = np.arange(width)
    positions, values = (
        Node("lookup", Node("terms", column=column), table=slots),
        Node("counts", column=column),
    )
    if encoder.style.scaled:
        values = (1 + values.at_least(1).log()) * Node(
            "lookup", positions, table=np.append(encoder.rarity_, 0)
        )
        length = Node("sqrt", Node("square", values).sum())
        values = values * (term_norm(schema.columns[column].kind) / Node("where", length > 0, length, 1))
    return SparseTerms(positions, values, width)
