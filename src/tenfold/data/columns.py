"""What was decided about a column: all that is needed to parse it the same way later."""

from dataclasses import dataclass, fields
from typing import Any

KINDS = ("continuous", "binary", "categorical", "ordinal", "date", "text")
KINDS_WITH_LEVELS = ("binary", "categorical", "ordinal")


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    levels: tuple[str, ...] = ()
    # How a level is spelt: "text" as written, or the one spelling of a "number", "boolean" or "date".
    spelling: str = "text"
    # The tokens given with --missing.
    missing: tuple[str, ...] = ()
    # Cells such as NA that look missing, but are values in this column.
    kept: tuple[str, ...] = ()
    decimal: str = "."
    # The largest size of a number with no per cent sign. It settles "1,234" and "12%" in a later file.
    largest: float = 0.0
    day_first: bool = True

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Column":
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()
        }
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})
