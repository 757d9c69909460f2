"""What was decided about a column: all that is needed to parse it the same way later."""

from dataclasses import dataclass, fields
from typing import Any

LARGEST = (2 - 2**-23) * 2.0**127  # of single precision; among ordinary numbers, more marks an error or a gap
LARGEST_OF_ANY = 1e307  # so that a difference is still finite
SECONDS_A_DAY = 86_400
KINDS = ("continuous", "binary", "categorical", "ordinal", "date", "text")
KINDS_WITH_LEVELS = ("binary", "categorical", "ordinal")


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    levels: tuple[str, ...] = ()
    # How a level is spelt: "text" as written, or the one spelling of a "number", "boolean" or "date".
    # A continuous column's may be "time", and a text's "unspaced", as Thai is.
    spelling: str = "text"
    # The tokens given with --missing.
    missing: tuple[str, ...] = ()
    # Cells such as NA that look missing, but are values in this column.
    kept: tuple[str, ...] = ()
    decimal: str = "."
    # The largest size of a number with no per cent sign. It settles "1,234" and "12%" in a later file.
    largest: float = 0.0
    day_first: bool = True
    order_known: bool = False  # whether `day_first` was given, or training had dates that depend on it
    unit: str = ""  # that follows the numbers, as in "12 kg"
    complete: bool = False  # whether it has levels, and had no gap in training
    has_rare: bool = False  # whether training had rare levels, which a model leaves out of `levels`
    # Whether the value labels of SPSS or Stata were read, or their codes. None for any other source.
    labelled: bool | None = None
    codes: tuple[tuple[str, str], ...] = ()  # each such code with its level, for a file that lacks the labels

    def __post_init__(self) -> None:
        if self.codes:  # a level that is left out as rare takes its code with it
            levels = set(self.levels)
            object.__setattr__(
                self, "codes", tuple((code, level) for code, level in self.codes if level in levels)
            )

    @property
    def limit(self) -> float:
        """A number that is larger in size counts as missing."""
        return LARGEST if self.largest <= LARGEST else LARGEST_OF_ANY

    @property
    def holds_numbers(self) -> bool:
        """As its values, or as its levels."""
        return self.kind == "continuous" or self.spelling == "number"

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Column":
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()
        }
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})
