"""The forms of matrix that a learner can ask the encoder for."""

from dataclasses import dataclass, replace

SPARSE_COLUMNS = 300  # a matrix is kept sparse if it has more columns than this,
SPARSE_DENSITY = 0.1  # and less than this share of its cells are non-zero


@dataclass(frozen=True)
class Formula:
    """The terms of a regression, in the user's units. Each category's commonest level has none."""

    knots: int = 0  # of each number's restricted cubic spline; with none, numbers stay linear
    interactions: tuple[tuple[str, ...], ...] = ()  # pairs of columns
    winsorized: bool = False


@dataclass(frozen=True)
class EncodingStyle:
    """The form of matrix that a learner takes."""

    filled: bool  # missing values imputed and flagged, and categories one-hot; otherwise NaN and codes
    scaled: bool  # standardized numbers and tf-idf; otherwise the user's units and term counts
    sparse: bool = True  # whether the learner takes a sparse matrix
    targets: bool = False  # also the target encoding of many levels, and of terms
    crossed: bool = False  # also pairs of columns: of categories by target encoding, of numbers by arithmetic
    cells: bool = False  # each column but a text as it is read, with -1 for a new level
    as_given: bool = False  # numbers keep their origin, unit and precision, whatever those are
    formula: Formula | None = None

    @property
    def whole(self) -> bool:
        """Whether it gives a column to every level of many, to n-grams, and to all of a sentence vector."""
        return self.scaled and self.sparse

    @property
    def most_terms(self) -> int:
        return 20_000 if self.sparse else 30 if self.targets else 300

    @property
    def most_levels(self) -> int:
        return 250 if self.sparse else 30 if self.targets and self.filled else 60

    def keeps_all(self, levels: int) -> bool:
        """Whether a column of so many levels is sparse one-hot, with only the rare ones pooled."""
        return self.whole and levels > self.most_levels


SCALED = EncodingStyle(filled=True, scaled=True)
SCALED_DENSE = EncodingStyle(filled=True, scaled=True, sparse=False)
FILLED = EncodingStyle(filled=True, scaled=False)
REGRESSION = replace(FILLED, sparse=False, as_given=True, formula=Formula())
NATIVE = EncodingStyle(filled=False, scaled=False)
NATIVE_DENSE = EncodingStyle(filled=False, scaled=False, sparse=False)
CELLS = replace(NATIVE_DENSE, cells=True)
SCALED_TARGETS = replace(SCALED_DENSE, targets=True)
FILLED_TARGETS = replace(FILLED, sparse=False, targets=True)
NATIVE_TARGETS = replace(NATIVE_DENSE, targets=True)
CROSSED = replace(NATIVE_TARGETS, crossed=True)
