"""What the rest of tenfold needs to know about a learner."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenfold.features.styles import Style

Value = int | float | str | bool | None
Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Parameter:
    default: Value  # None: chosen from the table's shape
    about: str
    low: float = 0
    high: float = math.inf
    whole: bool = False
    zero: bool = False  # whether a low bound of 0 is itself allowed
    choices: tuple[str, ...] = ()

    @property
    def allowed(self) -> str:
        if self.choices:
            return " or ".join(self.choices)
        if isinstance(self.default, bool):
            return "true or false"
        start = f"from {self.low:g}" if self.low or self.zero else "above 0"
        end = "" if math.isinf(self.high) else f" up to {self.high:g}"
        return f"a {'whole ' if self.whole else ''}number {start}{end}"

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
        if not (math.isfinite(number) and self.low <= number <= self.high) or (number == 0 and not self.zero):
            return None
        if self.whole:
            return int(number) if number.is_integer() and number < 2**31 else None
        return number


def count(default: int | None, about: str, least: int = 1, most: int = 100_000) -> Parameter:
    return Parameter(default, about, least, most, whole=True)


@dataclass(frozen=True)
class Shape:
    """The size of one fit."""

    rows: int
    width: float  # cells that are not zero in an encoded row
    columns: int
    classes: int

    @property
    def cells(self) -> float:
        return self.rows * self.width

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes


@dataclass(frozen=True)
class Context:
    """What a learner may know, besides its settings, when it is built for one fit."""

    shape: Shape
    seed: int
    kinds: Sequence[str] = ()  # of the encoded columns, for learners that take them unfilled


@dataclass(frozen=True)
class Learner:
    name: str
    about: str
    simplicity: int  # lower is easier to read and to run
    style: Style | None  # None: the caller's frame as it is
    build: Callable[[Settings, Context], Any]
    seconds: Callable[[Settings, Shape], float]  # a rough cost of one fit, for gates and scheduling
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    costly: bool = False  # only these are raced
    embeds_rows: bool = False
    memorizes: bool = False  # it gets its own rows right by design, however well it does on others
    linear: bool = False
    readable: bool = False  # its rules, tree or weights can be printed
    steps: tuple[str, int] | None = None  # the parameter that counts its training steps, and a large value
    inner_splits: bool = False  # it splits its training rows, so its fit takes groups
