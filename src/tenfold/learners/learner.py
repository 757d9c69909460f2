"""What a learner declares: its parameters, its costs, and how to build its estimator."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenfold.features.styles import SPARSE_COLUMNS, SPARSE_DENSITY, EncodingStyle

Value = int | float | str | bool | None
Settings = Mapping[str, Any]

INFINITE = "inf"  # as text, since settings are stored as JSON


@dataclass(frozen=True)
class Parameter:
    """A setting that the user may give, as in `knn(k=1)`, and the values that it allows."""

    default: Value  # None: chosen from the table's shape
    about: str
    low: float = 0
    high: float = math.inf
    whole: bool = False
    zero: bool = False  # whether a low bound of 0 is itself allowed
    choices: tuple[str, ...] = ()
    infinite: bool = False  # whether INFINITE is allowed too

    @property
    def numeric(self) -> bool:
        return not (self.choices or isinstance(self.default, bool))

    @property
    def allowed(self) -> str:
        if self.choices:
            return " or ".join(self.choices)
        if isinstance(self.default, bool):
            return "true or false"
        start = f"from {self.low:g}" if self.low or self.zero else "above 0"
        end = "" if math.isinf(self.high) else f" up to {self.high:g}"
        return f"a {'whole ' if self.whole else ''}number {start}{end}{f', or {INFINITE}' * self.infinite}"

    def read(self, text: str) -> Value:
        """The typed value, or None if it is not allowed."""
        word = text.casefold()
        if self.choices:
            return word if word in self.choices else None
        if isinstance(self.default, bool):
            return {"true": True, "yes": True, "false": False, "no": False}.get(word)
        try:
            number = float(text)
        except ValueError:
            return None
        if self.infinite and number == math.inf:
            return INFINITE
        if not (math.isfinite(number) and self.low <= number <= self.high) or (number == 0 and not self.zero):
            return None
        if self.whole:
            return int(number) if number.is_integer() and number < 2**31 else None
        return number


def count(default: int | None, about: str, least: int = 1, most: int = 100_000) -> Parameter:
    """A parameter that is a whole number."""
    return Parameter(default, about, least, most, whole=True)


@dataclass(frozen=True)
class FitSize:
    """The size of one fit."""

    rows: int
    width: float  # non-zero cells in an encoded row
    columns: int
    classes: int
    terms: int = 0  # the columns that count terms

    @property
    def cells(self) -> float:
        return self.rows * self.width

    @property
    def sparse(self) -> bool:
        return self.columns > SPARSE_COLUMNS and self.width < SPARSE_DENSITY * self.columns

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes


@dataclass(frozen=True)
class FitContext:
    """What a learner may know, besides its settings, when it is built for one fit."""

    shape: FitSize
    seed: int
    kinds: Sequence[str] = ()  # of the encoded columns, for learners that take them unfilled
    split_share: float = 1.0  # of these rows, that the splits' models were fitted to


Builder = Callable[[Settings, FitContext], Any]


def _linear_seconds(settings: Settings, shape: FitSize) -> float:
    """The cost of fitting a linear model, which is the default estimate."""
    return 0.005 + shape.rows * (20 + shape.width) * shape.outputs * 5e-8


def _linear_size(settings: Settings, shape: FitSize) -> float:
    """The size in SQL of a weight for each column and class, which is the default estimate."""
    return shape.columns * shape.outputs


@dataclass(frozen=True)
class Learner:
    """How to build one kind of estimator, and what the rest of the program needs to know about it."""

    name: str
    about: str
    simplicity: int  # lower is easier for a person to read and audit
    style: EncodingStyle | None  # None: the caller's frame as it is
    build: Builder
    seconds: Callable[[Settings, FitSize], float] = _linear_seconds  # the estimated cost of one fit
    sql_size: Callable[[Settings, FitSize], float] | None = _linear_size  # None: it has no form in SQL
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    costly: bool = False  # raced however small the table is
    embeds_rows: bool = False  # the fitted model holds training rows, or may
    memorizes: bool = False  # it fits its training rows by design, so that is no sign of overfitting
    linear: bool = False
    readable: bool = False  # its rules, tree or weights can be printed
    steps: tuple[str, int] | None = None  # the parameter that counts its training steps, and a large value
    inner_splits: bool = False  # it splits or clusters its training rows, so its fit takes groups
    stops_early: bool = False  # its fit takes a mask of the training rows to hold back for that
    monotone: bool = False  # it can keep a column's direction; unless it is linear, its fit takes the signs
    textbook: bool = False  # it is never calibrated, and its first class is the reference

    @property
    def defaults(self) -> dict[str, Value]:
        return {name: parameter.default for name, parameter in self.parameters.items()}
