"""What a learner declares: its parameters, its costs, its estimator, and that estimator as operations.

The cost estimates are rough seconds on a typical core. They only order the fits and decide which are too slow
to try. They depend on the table's shape alone, so every machine decides alike. A size in SQL counts a query's
tests and products.
"""

import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenfold.arrays import Array
from tenfold.features.operations import EncodedMatrix
from tenfold.features.outputs import EncodedColumn
from tenfold.features.styles import SPARSE_COLUMNS, SPARSE_DENSITY, EncodingStyle
from tenfold.runtime.operations import Node
from tenfold.runtime.scores import SMALLEST_PROBABILITY

Value = int | float | str | bool | None
Settings = Mapping[str, Any]
Test = tuple[int, str, float]  # an encoded column, "<=", ">" or "=", and a value
Rule = tuple[list[Test], Array]  # with the probabilities of the rows that it is the first to cover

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
    pattern: tuple[str, str] | None = None  # for text: a regular expression, and how to say it

    @property
    def numeric(self) -> bool:
        return not (self.choices or self.pattern or isinstance(self.default, bool))

    @property
    def allowed(self) -> str:
        if self.pattern:
            return self.pattern[1]
        if self.choices:
            return " or ".join(self.choices)
        if isinstance(self.default, bool):
            return "true or false"
        start = f"from {self.low:g}" if self.low or self.zero else "above 0"
        end = "" if math.isinf(self.high) else f" up to {self.high:g}"
        infinite = f", or {INFINITE}" if self.infinite else ""
        return f"a {'whole ' if self.whole else ''}number {start}{end}{infinite}"

    def read(self, text: str) -> Value:
        """The typed value, or None if it is not allowed."""
        if self.pattern:
            return text if re.fullmatch(self.pattern[0], text) else None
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
    outputs: Sequence[EncodedColumn] = ()  # for learners that take a formula's terms, or cells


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
    build: Callable[[Settings, FitContext], Any]  # an estimator with `fit` and scikit-learn's way of scoring
    operations: Callable[[Any, EncodedMatrix], Node] | None = None  # None: it is saved through skops
    probabilistic: bool = False  # it has `predict_proba`, whose logarithm the operations give
    rules: Callable[[Any], Iterator[Rule]] | None = None  # in the order in which they are tried
    variant: Callable[[Settings], "Learner | None"] = lambda settings: None  # that some settings call for
    seconds: Callable[[Settings, FitSize], float] = _linear_seconds  # the estimated cost of one fit
    sql_size: Callable[[Settings, FitSize], float] | None = _linear_size  # None: it has no form in SQL
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    costly: bool = False  # raced however small the table is
    embeds_rows: bool = False  # the fitted model holds training rows, or may
    memorizes: bool = False  # it fits its training rows by design, so that is no sign of overfitting
    linear: bool = False  # it keeps one equation: splits average its scores, and unknowns get no stand-ins
    readable: bool = False  # its estimator has `coef_`, or `describe(outputs, class_names)`
    steps: tuple[str, int] | None = None  # the parameter that counts its training steps, and a large value
    inner_splits: bool = (
        False  # it splits or clusters its training rows, so its fit takes groups, or `inner` too
    )
    stops_early: bool = False  # its fit takes a mask of the training rows to hold back for that
    monotone: bool = False  # it can keep a column's direction
    fit_with_signs: Callable[..., None] | None = None  # for that, where its own fit takes no `signs`
    card: bool = (
        False  # its estimator has `card()`; it takes two classes, and `positive` and `cuts` as settings
    )
    textbook: bool = False  # it is never calibrated, and its first class is the reference

    @property
    def defaults(self) -> dict[str, Value]:
        return {name: parameter.default for name, parameter in self.parameters.items()}

    def margins(self, estimator: Any, matrix: EncodedMatrix) -> Node:
        """As operations, what `runtime.scores.margins_of` gives for the estimator itself."""
        assert self.operations is not None
        scores = self.operations(estimator, matrix)
        if self.probabilistic:
            return scores.at_least(math.log(SMALLEST_PROBABILITY))
        return scores * [0, 1] if scores.width == 1 else scores


def logs(probabilities: Node) -> Node:
    return probabilities.at_least(1e-300).log()


def fit_keyword(estimator: Any, name: str) -> str | None:
    """The keyword by which `fit` takes the argument `name`, or None. In a pipeline, the last step's."""
    if hasattr(estimator, "steps"):
        step, last = estimator.steps[-1]
        inner = fit_keyword(last, name)
        return inner and f"{step}__{inner}"
    return name if name in inspect.signature(estimator.fit).parameters else None
