"""One matrix from all the columns, encoded as a learner needs, and learned from training rows alone.

SciPy is imported late in this package, since opening a model file of format 1 builds these classes.
"""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tenfold.arrays import Array, Matrix
from tenfold.data.columns import LARGEST, Column
from tenfold.data.privacy import FEWEST_ROWS, RARE, fenced, fewest_rows, level_counts, nameable, quantiles
from tenfold.features.basis import Basis
from tenfold.features.conditioning import origins_and_units, power_of_two, wild_cells
from tenfold.features.discretization import Discretization, read_discretization
from tenfold.features.operations import (
    ARITHMETIC,
    CLIP,
    EncodedMatrix,
    Pieces,
    SparseTerms,
    clipped_with_gaps,
    date_operations,
    on_grid,
    replaced,
    rounded,
    term_norm,
)
from tenfold.features.outputs import EncodedColumn, date_outputs, date_parts
from tenfold.features.selection import Selection, read_selection
from tenfold.features.styles import SPARSE_COLUMNS, SPARSE_DENSITY, EncodingStyle
from tenfold.features.target_encoding import InnerSplits, TargetEncoder
from tenfold.runtime.operations import Node, bins, concat
from tenfold.runtime.schema import FeatureBlock, InputSchema

FIT_ROWS = 200_000  # medians, scales and common levels are learned from a sample of this size
BATCH_CELLS = 300_000
FLOAT32_CELLS = 20_000_000  # a larger matrix is kept in single precision, to halve its memory
ROUNDING = 8 * np.finfo(float).eps  # of a number's size: values that differ by less are one value
SKEWED = 2.0  # a column whose skewness is beyond this gets a logarithm
PRINCIPAL_AXES = 32  # of sentence vectors, for all but the learners that take every term
VECTOR_NORM = 4.0  # the typical length of a sentence vector, so that it weighs a little more than its terms


@dataclass(frozen=True)
class Preprocessing:
    """Feature selection and discretization, as the user typed them: `chi2:20` and `width:5`."""

    select: str | None = None
    discretize: str | None = None
    monotone: tuple[tuple[str, int], ...] = ()  # 1 where the second class must grow with a column, else -1

    def build(self) -> list[Selection | Discretization]:
        steps: list[Selection | Discretization] = []
        if self.select is not None:
            steps.append(read_selection(self.select))
        if self.discretize is not None:
            steps.append(read_discretization(self.discretize, spared=dict(self.monotone)))
        return steps


class Encoder:
    """Applies the preprocessing steps, then stacks the encoded quantities, categories and texts."""

    def __init__(
        self,
        style: EncodingStyle,
        steps: Sequence[Selection | Discretization] = (),
        monotone: Iterable[tuple[str, int]] = (),
    ) -> None:
        self.style = style
        self.steps = list(steps)
        self.monotone = dict(monotone)

    def fit_transform(
        self,
        block: FeatureBlock,
        truth: Array,
        weights: Array | None = None,
        inner: InnerSplits | None = None,
    ) -> Matrix:
        from scipy import sparse

        for step in self.steps:
            block = step.fit(block, truth, weights).transform(block)
        self.parts_ = self._fitted_parts(_sample(block, FIT_ROWS))
        # A weight is stated for the rarer of two levels, against the commoner.
        self.reversed_ = {
            at
            for at in (block.positions("binary") if self.style.scaled or self.style.formula else ())
            if block.columns[at].name not in self.monotone
            and (block.values[:, at] == 1).sum() > (block.values[:, at] == 0).sum()
        }
        self.basis_: Basis | None = None
        cross_fitted = None
        if self.style.targets:
            self.parts_.insert(0, TargetEncoder(self.style.crossed))
            inner = inner or InnerSplits(np.arange(len(block)))
            cross_fitted = self.parts_[0].fit_transform(block, truth, weights, inner)
        first = next(_batches(block))
        pieces = self._pieces(first)
        self.width_ = sum(piece.shape[1] for piece in pieces)
        self.sparse_ = False
        if self.style.sparse and self.width_ > SPARSE_COLUMNS:
            sample = _sample(block, 50_000)
            every = pieces if first is block else chain.from_iterable(map(self._pieces, _batches(sample)))
            stored = sum(piece.nnz if sparse.issparse(piece) else np.count_nonzero(piece) for piece in every)
            self.sparse_ = bool(stored < SPARSE_DENSITY * self.width_ * len(sample))
        large = self.width_ * len(block) > FLOAT32_CELLS
        self.single_precision_ = large and self.style.filled and not self.style.as_given
        matrix = self._stack(pieces) if first is block else self._encode(block)
        if cross_fitted is not None:
            matrix[:, : cross_fitted.shape[1]] = cross_fitted
        if self.style.formula:
            names = [column.name for column in block.columns]
            self.basis_ = Basis(self.style.formula).fit(matrix, self._outputs(block), block.values, names)
        return self.basis_.transform(matrix) if self.basis_ else matrix

    def _fitted_parts(self, block: FeatureBlock) -> list[Any]:
        """Those that need no labels, the dense ones first."""
        if self.style.cells:
            return [CellEncoder([at for at, column in enumerate(block.columns) if column.kind != "text"])]
        style, ordered, unordered = self.style, ["continuous", "ordinal", "date", "text"], ["categorical"]
        (ordered if style.filled else unordered).append("binary")
        # A monotone column stays one number, and enters no derived column.
        monotone = [at for at, column in enumerate(block.columns) if column.name in self.monotone]
        categories = [at for at in block.positions(*unordered) if at not in monotone]
        many = [at for at in categories if style.keeps_all(len(block.columns[at].levels))]
        numbers = [at for at in block.positions("continuous") if at not in monotone]
        parts: list[Any] = [
            QuantityEncoder(sorted({*block.positions(*ordered), *monotone}), style),
            CategoryEncoder([at for at in categories if at not in many], style),
            *([ArithmeticEncoder(numbers)] if style.crossed else []),
            *(VectorEncoder(at, style) for at in block.vectors),
            *(LevelEncoder([at], style) for at in many),
            *(TextEncoder(at, style) for at in block.terms if style.whole or at not in categories),
        ]
        return [part.fit(block) for part in parts]

    def transform(self, block: FeatureBlock) -> Matrix:
        matrix = self._encode(self._preprocess(block))
        return self.basis_.transform(matrix) if self.basis_ else matrix

    def without_basis(self) -> "Encoder":
        plain = copy.copy(self)
        plain.basis_ = None
        return plain

    def in_double(self) -> "Encoder":
        """A copy that does not round a very large table to single precision."""
        exact = copy.copy(self)
        exact.single_precision_ = False
        return exact

    def _encode(self, block: FeatureBlock) -> Matrix:
        """A batch at a time, so that the working copies stay small."""
        if self.sparse_ or block.values.size <= BATCH_CELLS:
            return self._stack(self._pieces(block))
        matrix = np.empty(
            (len(block), max(self.width_, 1)), np.float32 if self.single_precision_ else np.float64
        )
        start = 0
        for batch in _batches(block):
            matrix[start : start + len(batch)] = self._stack(self._pieces(batch))
            start += len(batch)
        return matrix

    def _pieces(self, block: FeatureBlock) -> list[Matrix]:
        return [part.transform(block) for part in self.parts_]

    def operations(self, schema: InputSchema) -> EncodedMatrix:
        values = Node("columns", width=len(schema.columns))
        sources = np.arange(values.width)  # each column's place in the schema
        for step in self.steps:
            if isinstance(step, Selection):
                values, sources = values[step.kept_], sources[step.kept_]
            elif len(step.positions_):
                values = replaced(values, step.positions_, bins(values[step.positions_], step.cuts_))
        pieces = [piece for part in self.parts_ for piece in part.operations(values, sources, schema)]
        dense = [piece for piece in pieces or [values.for_each_row(0)] if isinstance(piece, Node)]
        terms = tuple(piece for piece in pieces if isinstance(piece, SparseTerms))
        matrix = EncodedMatrix(concat(dense) if dense else None, terms)
        return self.basis_.operations(matrix) if self.basis_ else matrix

    def outputs(self, block: FeatureBlock) -> list[EncodedColumn]:
        """What each column of the matrix means. The block gives only the names."""
        outputs = self._outputs(self._preprocess(block.take(np.arange(0))))
        return self.basis_.outputs(outputs) if self.basis_ else outputs

    def _outputs(self, block: FeatureBlock) -> list[EncodedColumn]:
        outputs = [output for part in self.parts_ for output in part.outputs(block)]
        for at, each in enumerate(outputs):
            if each.source in self.reversed_ and each.fill is not None:
                outputs[at] = replace(
                    each, levels=each.levels[::-1], fill=1 - each.fill, scale=-1.0, centre=1.0
                )
        return outputs or [EncodedColumn("nothing")]

    def signs(self, block: FeatureBlock) -> Array:
        """For each column of the matrix, its direction if it is monotone, and otherwise 0."""
        columns = self._preprocess(block.take(np.arange(0))).columns
        return np.array(
            [
                self.monotone.get(columns[each.source].name, 0) * (each.kind != "flag")
                for each in self.outputs(block)
            ]
        )

    def selected(self) -> list[int] | None:
        """The positions of the columns that selection kept."""
        return next(
            ([int(at) for at in step.kept_] for step in self.steps if isinstance(step, Selection)), None
        )

    def _preprocess(self, block: FeatureBlock) -> FeatureBlock:
        for step in self.steps:
            block = step.transform(block)
        return block

    def _stack(self, pieces: list[Matrix]) -> Matrix:
        from scipy import sparse

        if self.width_ == 0:  # nothing varies among these training rows, and learners refuse an empty matrix
            return np.zeros((pieces[0].shape[0], 1))
        if self.sparse_:
            matrix = sparse.hstack([sparse.csr_matrix(piece) for piece in pieces], format="csr")
            matrix.sort_indices()
            return matrix
        dense = [piece.toarray() if sparse.issparse(piece) else piece for piece in pieces]
        return np.ascontiguousarray(np.hstack(dense), np.float32 if self.single_precision_ else np.float64)


def _batches(block: FeatureBlock) -> Iterator[FeatureBlock]:
    if block.values.size <= BATCH_CELLS:
        return iter([block])
    return map(
        block.take,
        np.array_split(np.arange(len(block)), min(block.values.size // BATCH_CELLS + 1, len(block))),
    )


def _sample(block: FeatureBlock, rows: int) -> FeatureBlock:
    if len(block) <= rows:
        return block
    return block.take(np.sort(np.random.default_rng(0).choice(len(block), rows, replace=False)))


class CellEncoder:
    """Passes columns on as they are, to a learner that bins them itself."""

    def __init__(self, positions: list[int]) -> None:
        self.positions = positions

    def transform(self, block: FeatureBlock) -> Array:
        return block.values[:, self.positions]

    def operations(self, values: Node, sources: Array, schema: InputSchema) -> Pieces:
        return [values[self.positions]] if self.positions else []

    def outputs(self, block: FeatureBlock) -> list[EncodedColumn]:
        columns, kinds = [block.columns[at] for at in self.positions], {"binary": "categorical"}
        return [
            EncodedColumn(column.name, kinds.get(column.kind, column.kind), column.levels, at)
            for at, column in zip(self.positions, columns, strict=True)
        ]


class QuantityEncoder:
    """Encodes the ordered columns: numbers, ordinal and binary codes, dates, and the lengths of texts."""

    def __init__(self, positions: list[int], style: EncodingStyle) -> None:
        self.positions = positions
        self.style = style

    def fit(self, block: FeatureBlock) -> "QuantityEncoder":
        kinds = np.array([block.columns[position].kind for position in self.positions], dtype=str)
        positions = np.array(self.positions, dtype=int)
        self.plain_, self.dates_ = positions[kinds != "date"], positions[kinds == "date"]
        self.coded_ = np.isin(kinds[kinds != "date"], ("binary", "ordinal"))
        values, fewest = self._gather(block), fewest_rows(len(block))
        parts = (values.shape[1] - len(self.plain_)) // max(len(self.dates_), 1)
        sources = np.append(self.plain_, self.dates_.repeat(parts))
        coded = np.isin(sources, self.plain_[self.coded_])
        low, middle, high = quantiles(values, [0, 0.5, 1])
        low[coded], high[coded] = np.fmin.reduce(values[:, coded]), np.fmax.reduce(values[:, coded])
        self.varying_ = varying = np.flatnonzero(high - low > ROUNDING * np.abs(high))
        # A date's parts are missing together, so gaps are flagged on the user's own columns.
        gaps = np.isnan(block.values[:, positions]).sum(axis=0)
        often_missing = positions[(gaps >= fewest) & (len(block) - gaps >= fewest)]
        self.flagged_ = often_missing[self.style.filled | ~np.isin(often_missing, sources[varying])]
        values, coded, bounds = values[:, varying], coded[varying], np.array([low, high])[:, varying]
        self.fills_ = None
        if self.style.filled or self.style.targets:
            # The median of levels is itself a level, for which an unknown must not be taken.
            self.fills_ = middle[varying]
            self.fills_[coded] = np.nanmean(values[:, coded], axis=0)
        if self.fills_ is not None and not self.style.filled:
            # Boosting learns what gaps mean where there are enough. Elsewhere it would read one as 0.
            self.fills_[np.isin(sources[varying], often_missing)] = np.nan
        self.scaler_ = None
        self.bounds_ = None  # at which they are winsorized, so that no cut lies among the last few rows
        self.moved_ = np.empty(0, dtype=int)  # the columns that get another origin or unit
        if self.style.scaled:
            binary = np.isin(sources[varying], positions[kinds == "binary"])
            self.scaler_ = Scaler().fit(self._impute(values), binary, bounds)
        elif not self.style.as_given:
            self.bounds_ = bounds
            origins, units = origins_and_units(values.clip(*bounds), middle[varying])
            self.moved_ = np.flatnonzero(((origins != 0) | (units != 1)) & ~coded)
            self.origins_, self.units_ = origins[self.moved_], units[self.moved_]
        return self

    def transform(self, block: FeatureBlock) -> Array:
        values = self._impute(self._gather(block)[:, self.varying_])
        if self.bounds_ is not None:
            values = values.clip(*self.bounds_)
        if self.scaler_ is not None:
            values = self.scaler_.transform(values)
        if len(self.moved_):
            with np.errstate(over="ignore"):
                moved = (values[:, self.moved_] - self.origins_) / self.units_
            values[:, self.moved_] = moved.clip(-LARGEST, LARGEST)
        return np.hstack([values, np.isnan(block.values[:, self.flagged_])])

    def operations(self, values: Node, sources: Array, schema: InputSchema) -> Pieces:
        flags: Pieces = [values[self.flagged_].missing()] if len(self.flagged_) else []
        if not len(self.varying_):
            return flags
        pieces = [values[self.plain_]] if len(self.plain_) else []
        if self.coded_.any():  # a new level has no place in the order
            pieces = [Node("where", pieces[0] < np.where(self.coded_, 0, -1e308), np.nan, pieces[0])]
        pieces += [date_operations(values[position], self.style.scaled) for position in self.dates_]
        numbers = concat(pieces)[self.varying_]
        if self.fills_ is not None:
            numbers = numbers.filled(self.fills_)

        def clipped(node: Node, low: ArrayLike, high: ArrayLike) -> Node:
            return node.clip(low, high) if self.style.filled else clipped_with_gaps(node, low, high)

        if self.bounds_ is not None:
            numbers = clipped(numbers, *self.bounds_)
        if len(self.moved_):
            new = (numbers[self.moved_] - self.origins_) / self.units_
            numbers = replaced(numbers, self.moved_, clipped(new, -LARGEST, LARGEST))
        return [numbers if self.scaler_ is None else self.scaler_.operations(numbers), *flags]

    def outputs(self, block: FeatureBlock) -> list[EncodedColumn]:
        every = [self._output(block, int(position)) for position in self.plain_]
        for position in self.dates_:
            every += date_outputs(block.columns[position].name, int(position), self.style.scaled)
        outputs = [every[index] for index in self.varying_]
        if self.fills_ is not None:
            outputs = [
                replace(each, fill=fill) for each, fill in zip(outputs, self.fills_.tolist(), strict=True)
            ]
        if self.scaler_ is not None:
            outputs = [self.scaler_.applied(index, output) for index, output in enumerate(outputs)]
        for at, index in enumerate(self.moved_):
            outputs[index] = replace(
                outputs[index], centre=float(self.origins_[at]), scale=float(self.units_[at])
            )
        flags = [
            EncodedColumn(block.columns[at].name, "flag", ("(missing)",), int(at)) for at in self.flagged_
        ]
        return outputs + flags

    def _gather(self, block: FeatureBlock) -> Array:
        plain = block.values[:, self.plain_]
        plain[(plain < 0) & self.coded_] = np.nan  # a new level has no place in the order
        dates = [date_parts(block.values[:, position], self.style.scaled) for position in self.dates_]
        return np.hstack([plain, *dates])

    def _impute(self, values: Array) -> Array:
        return values if self.fills_ is None else np.where(np.isnan(values), self.fills_, values)

    @staticmethod
    def _output(block: FeatureBlock, position: int) -> EncodedColumn:
        column = block.columns[position]
        if column.kind == "text":
            return EncodedColumn(f"{column.name} (length)", source=position, part="length")
        return EncodedColumn(
            column.name, "ordinal" if column.levels else "continuous", column.levels, position
        )


def _moments(values: Array) -> tuple[Array, Array]:
    """Means and standard deviations, in a unit in which no sum or square overflows or vanishes."""
    low = values.min(axis=0)
    unit = power_of_two(values.max(axis=0) - low)
    shares = (values - low) / unit
    return low + shares.mean(axis=0) * unit, shares.std(axis=0) * unit


def skewness(values: Array) -> Array:
    centre, spread = _moments(values)
    standard = values - centre
    standard /= np.where(spread > 0, spread, 1)
    cubes = standard * standard
    cubes *= standard
    return cubes.mean(axis=0)


class Scaler:
    """Takes the logarithm of skewed columns, standardizes, and clips what is still far out."""

    def fit(self, values: Array, binary: Array, bounds: Array) -> "Scaler":
        """The columns marked in `binary` stay 0 and 1. Wild cells have no say, and are clipped later."""
        if wild := wild_cells(values):
            values, bounds = values.copy(), bounds.copy()
            for at, rows in wild.items():
                tame = np.sort(np.delete(values[:, at], rows))
                values[rows, at] = tame[((np.arange(len(rows)) + 0.5) * len(tame) / len(rows)).astype(int)]
            bounds[:, list(wild)] = quantiles(values[:, list(wild)], [0, 1])
        (low, high), skew = bounds, skewness(values)
        self.skewed_ = np.flatnonzero((np.abs(skew) > SKEWED) & ~binary & (high > low))
        self.sign_ = np.sign(skew[self.skewed_])
        self.edge_ = np.where(self.sign_ > 0, low[self.skewed_], -high[self.skewed_])
        excess = values[:, self.skewed_] * self.sign_ - self.edge_
        (middle,) = quantiles(np.where(excess > 0, excess, np.nan), [0.5])
        self.margin_ = np.fmin(middle, (high - low)[self.skewed_]) / 2
        centre, spread = _moments(self._log_skewed(fenced(values, low, high)))
        self.centre_ = np.where(binary, 0, centre)
        self.scale_ = np.where(binary | (spread == 0), 1, spread)
        return self

    def transform(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.clip((self._log_skewed(values) - self.centre_) / self.scale_, -CLIP, CLIP)

    def operations(self, numbers: Node) -> Node:
        if len(self.skewed_):
            gaps = (numbers[self.skewed_] * self.sign_ - self.edge_).at_least(0)
            numbers = replaced(numbers, self.skewed_, (gaps + self.margin_).log() * self.sign_)
        return ((numbers - self.centre_) / self.scale_).clip(-CLIP, CLIP)

    def applied(self, index: int, output: EncodedColumn) -> EncodedColumn:
        """What column `index` then means. Its name is that of the value before it is standardized."""
        centre, scale = float(self.centre_[index]), float(self.scale_[index])
        bounds = (centre - CLIP * scale, centre + CLIP * scale)
        output = replace(output, bounds=bounds, centre=centre, scale=scale)
        for at in np.flatnonzero(self.skewed_ == index):
            sign, edge, margin = (float(each[at]) for each in (self.sign_, self.edge_, self.margin_))
            name = f"log({output.name} {'-' if margin < edge else '+'} {abs(margin - edge):.4g})"
            if sign < 0:
                name = f"-log({margin - edge:.4g} - {output.name})"
            return replace(output, name=name, log=(sign, edge, margin))
        return output

    def _log_skewed(self, values: Array) -> Array:
        values = values.copy()
        excess = np.maximum(values[:, self.skewed_] * self.sign_ - self.edge_, 0)
        values[:, self.skewed_] = self.sign_ * np.log(excess + self.margin_)
        return values


class CategoryEncoder:
    """Keeps each column's common levels and pools the rest. One-hot, an unknown is the levels' shares."""

    def __init__(self, positions: list[int], style: EncodingStyle) -> None:
        self.positions = positions
        self.style = style

    def fit(self, block: FeatureBlock) -> "CategoryEncoder":
        # Each lookup has a slot for every level, one for a gap, and one for any other (code -1).
        self.lookups_ = [self._lookup(block, position) for position in self.positions]
        self.shares_ = []
        if self.style.filled:
            pairs = zip(self.positions, self.lookups_, strict=True)
            codes = [lookup[_slots(block, at)] for at, lookup in pairs]
            self.shares_ = [np.bincount(each[each >= 0]) / max((each >= 0).sum(), 1) for each in codes]
        return self

    def transform(self, block: FeatureBlock) -> Matrix:
        from scipy import sparse

        codes = np.empty((len(block), len(self.positions)), dtype=np.int64)
        for index, (position, lookup) in enumerate(zip(self.positions, self.lookups_, strict=True)):
            codes[:, index] = lookup[_slots(block, position)]
        if not self.style.filled:
            return np.where(codes < 0, np.nan, codes)
        starts = np.cumsum([0, *(lookup.max() + 1 for lookup in self.lookups_)])
        rows, columns = np.nonzero(codes >= 0)
        places = (rows, starts[columns] + codes[rows, columns])
        known = sparse.csr_matrix((np.ones(len(rows)), places), shape=(len(block), starts[-1]))
        if not self.shares_ or len(rows) == codes.size:
            return known
        shares = sparse.csr_matrix((np.concatenate(self.shares_), np.arange(starts[-1]), starts))
        return known + sparse.csr_matrix(codes < 0) @ shares

    def operations(self, values: Node, sources: Array, schema: InputSchema) -> Pieces:
        lookups = self.lookups_
        widths = [lookup.max() + 1 for lookup in lookups]
        if not (sum(widths) if self.style.filled else lookups):
            return []
        # A column's entries are for a new level (code -1), each known level, and a gap.
        table = np.concatenate([np.roll(lookup, 1) for lookup in lookups])
        sizes = np.array([len(lookup) for lookup in lookups])
        slots = values[self.positions].filled(sizes - 2) + (sizes.cumsum() - sizes + 1)
        if not self.style.filled:
            return [Node("lookup", slots, table=np.where(table < 0, np.nan, table))]
        codes = Node("lookup", slots, table=table)[np.repeat(np.arange(len(widths)), widths)]
        flags = Node("equal", codes, np.concatenate([np.arange(width) for width in widths]))
        return [Node("where", codes < 0, np.concatenate(self.shares_), flags) if self.shares_ else flags]

    def outputs(self, block: FeatureBlock) -> list[EncodedColumn]:
        outputs = []
        for at, (position, lookup) in enumerate(zip(self.positions, self.lookups_, strict=True)):
            column = block.columns[position]
            names = (*column.levels, "(missing)", RARE)
            members = [np.flatnonzero(lookup == code) for code in range(lookup.max() + 1)]
            levels = tuple(names[slots[0]] if len(slots) == 1 else RARE for slots in members)
            if self.style.filled:
                named = [level not in names[-2:] for level in levels]
                reference = levels[(self.shares_[at] * named).argmax()] if self.shares_ and levels else None
                outputs += [
                    EncodedColumn(column.name, "flag", (level,), position, reference=reference)
                    for level in levels
                ]
            else:
                outputs.append(EncodedColumn(column.name, "categorical", levels, position))
        return outputs

    def _lookup(self, block: FeatureBlock, position: int) -> Array:
        """The pool of other levels, and a gap, get a code where enough rows have them, and otherwise -1."""
        column, slots = block.columns[position], _slots(block, position)
        kept, gap = common_levels(column, block.values[:, position], self.style), len(column.levels)
        missing, fewest = np.count_nonzero(slots == gap), fewest_rows(len(block))
        pooled = len(block) - missing - np.isin(slots, kept).sum()
        lookup = np.full(gap + 2, len(kept) if pooled >= fewest else -1)
        lookup[kept], lookup[gap] = np.arange(len(kept)), -1
        if self.style.filled and missing >= fewest:
            lookup[gap] = lookup.max() + 1
        return lookup


def common_levels(column: Column, codes: Array, style: EncodingStyle) -> Array:
    """Those that are not pooled."""
    counts = level_counts(column, codes) * nameable(column, codes)
    commonest = np.argsort(-counts, kind="stable")[
        : None if style.keeps_all(len(counts)) else style.most_levels
    ]
    return np.sort(commonest[counts[commonest] > 0])


def _slots(block: FeatureBlock, position: int) -> Array:
    codes = block.values[:, position]
    return np.where(np.isnan(codes), len(block.columns[position].levels), codes).astype(np.int64)


class LevelEncoder(CategoryEncoder):
    """One column of many levels, sparse one-hot. An unknown is all zeros."""

    def fit(self, block: FeatureBlock) -> "LevelEncoder":
        self.lookups_, self.shares_ = [self._lookup(block, position) for position in self.positions], []
        return self

    def operations(self, values: Node, sources: Array, schema: InputSchema) -> Pieces:
        (lookup,) = self.lookups_
        width = int(lookup.max()) + 1
        table = np.roll(np.where(lookup < 0, width, lookup), 1)
        positions = Node("lookup", values[self.positions].filled(len(lookup) - 2) + 1, table=table)
        return [SparseTerms(positions, positions * 0 + 1, width)] if width else []


class ArithmeticEncoder:
    """Ratios, differences and products of random pairs of numeric columns.

    Each is measured up from its 1st percentile, in its own spread, so that no unit or origin matters.
    """

    farthest = 1e6  # in spreads; a cap on the upper bounds that keeps the products exact

    def __init__(self, positions: list[int]) -> None:
        self.positions = positions

    def fit(self, block: FeatureBlock) -> "ArithmeticEncoder":
        positions = np.array(self.positions, dtype=int)
        low, high, top = quantiles(block.values[:, positions], [0.01, 0.9, 1])
        varies = high > low
        self.positions_, self.low_ = positions[varies], low[varies]
        # At a round share of the spread, many values would fall midway on the grid.
        self.spread_ = (high - low)[varies] / 1.2345
        self.top_ = on_grid((top - low)[varies] / self.spread_).clip(max=self.farthest)
        columns, rng = int(varies.sum()), np.random.default_rng(0)
        pairs = np.column_stack(np.triu_indices(min(columns, 300), 1))
        count = min(90, 5_000_000 // len(block)) // len(ARITHMETIC)  # a long table gets fewer columns
        self.pairs_ = np.vstack([pairs[rng.permutation(len(pairs))[:count]] for _ in ARITHMETIC])
        return self

    def transform(self, block: FeatureBlock) -> Array:
        scaled = on_grid((block.values[:, self.positions_] - self.low_) / self.spread_).clip(0, self.top_)
        parts = zip(ARITHMETIC.values(), np.array_split(self.pairs_, len(ARITHMETIC)), strict=True)
        return np.hstack(
            [formula(scaled[:, pairs[:, 0]], scaled[:, pairs[:, 1]]) for formula, pairs in parts]
        )

    def operations(self, values: Node, sources: Array, schema: InputSchema) -> Pieces:
        if not len(self.pairs_):
            return []
        scaled = rounded((values[self.positions_] - self.low_) / self.spread_)
        scaled = clipped_with_gaps(scaled, 0, self.top_)
        return [
            formula(scaled[pairs[:, 0]], scaled[pairs[:, 1]])
            for formula, pairs in zip(
                ARITHMETIC.values(), np.array_split(self.pairs_, len(ARITHMETIC)), strict=True
            )
            if len(pairs)
        ]

    def outputs(self, block: FeatureBlock) -> list[EncodedColumn]:
        parts = zip(ARITHMETIC, np.array_split(self.positions_[self.pairs_], len(ARITHMETIC)), strict=True)
        return [
            EncodedColumn(f"{block.columns[a].name} {sign} {block.columns[b].name}", source=a)
            for sign, pairs in parts
            for a, b in pairs.tolist()
        ]


class VectorEncoder:
    """One text column's sentence vectors, centred and turned onto their principal axes."""

    def __init__(self, position: int, style: EncodingStyle) -> None:
        self.position = position
        self.style = style

    def fit(self, block: FeatureBlock) -> "VectorEncoder":
        vectors = block.vectors[self.position]
        self.centre_ = vectors.mean(axis=0)
        centred = vectors - self.centre_
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        kept = slice(None, None if self.style.whole else -PRINCIPAL_AXES - 1, -1)
        self.axes_ = axes[:, kept] * VECTOR_NORM / np.sqrt(max(variances[kept].sum(), 1e-6))
        return self

    def transform(self, block: FeatureBlock) -> Array:
        return on_grid((block.vectors[self.position] - self.centre_) @ self.axes_)

    def operations(self, values: Node, sources: Array, schema: InputSchema) -> Pieces:
        vectors = Node("vectors", column=sources[self.position], width=len(self.centre_))
        return [rounded((vectors - self.centre_).affine(self.axes_))]

    def outputs(self, block: FeatureBlock) -> list[EncodedColumn]:
        name = block.columns[self.position].name
        return [
            EncodedColumn(f"{name} (embedding {at + 1})", source=self.position, part="embedding")
            for at in range(self.axes_.shape[1])
        ]


class TextEncoder:
    """Keeps one column's commonest terms, as counts or as sublinear tf-idf."""

    def __init__(self, position: int, style: EncodingStyle) -> None:
        self.position = position
        self.style = style

    def fit(self, block: FeatureBlock) -> "TextEncoder":
        rows_with_term = block.counts[self.position].getnnz(axis=0)
        commonest = np.argsort(-rows_with_term, kind="stable")[: self.style.most_terms]
        self.kept_ = np.sort(commonest[rows_with_term[commonest] >= FEWEST_ROWS])
        # The smoothed inverse document frequency, as in scikit-learn's TfidfTransformer.
        self.rarity_ = 1 + np.log((1 + len(block)) / (1 + rows_with_term[self.kept_]))
        return self

    def transform(self, block: FeatureBlock) -> Matrix:
        from scipy import sparse

        counts = block.counts[self.position][:, self.kept_]
        if not self.style.scaled:
            return counts
        counts.data = (1 + np.log(counts.data)) * self.rarity_[counts.indices]
        lengths = np.sqrt(np.asarray(counts.multiply(counts).sum(axis=1)).ravel())
        return (
            sparse.diags(term_norm(block.columns[self.position].kind) / np.where(lengths > 0, lengths, 1))
            @ counts
        )

    def operations(self, values: Node, sources: Array, schema: InputSchema) -> Pieces:
        column, width = int(sources[self.position]), len(self.kept_)
        if not width:
            return []
        slots = np.full(len(schema.terms[column]) + 1, width)
        slots[self.kept_] = np.arange(width)
        positions = Node("lookup", Node("terms", column=column), table=slots)
        weights = Node("counts", column=column)
        if self.style.scaled:
            rarity = Node("lookup", positions, table=np.append(self.rarity_, 0))
            weights = (1 + weights.at_least(1).log()) * rarity
            length = Node("sqrt", Node("square", weights).sum())
            weights *= term_norm(schema.columns[column].kind) / Node("where", length > 0, length, 1)
        return [SparseTerms(positions, weights, width)]

    def outputs(self, block: FeatureBlock) -> list[EncodedColumn]:
        name, terms = block.columns[self.position].name, block.terms[self.position]
        return [
            EncodedColumn(
                name, "text", (terms[index],), self.position, idf=idf if self.style.scaled else None
            )
            for index, idf in zip(self.kept_, self.rarity_.tolist(), strict=True)
        ]
