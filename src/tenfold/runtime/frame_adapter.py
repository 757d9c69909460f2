"""Giving a user's own pipeline the kind of frame that it was written for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tenfold._lazy import pl
from tenfold.data.columns import Column
from tenfold.data.parser import parse_columns
from tenfold.data.table import Table, cells_of


@dataclass(frozen=True)
class FrameAdapter:
    library: str  # pandas, polars or numpy
    columns: tuple[Column, ...]
    types: tuple[str, ...]  # integer, number, boolean or other

    @classmethod
    def of(cls, source: Any, table: Table, columns: Sequence[Column]) -> FrameAdapter:
        place = {name: position for position, name in enumerate(table.frame.columns)}
        ordered = tuple(sorted(columns, key=lambda column: place[column.name]))
        library = _library(source)
        types = (_type_of(table.frame[c.name].dtype) if library else c.spelling for c in ordered)
        return cls(library or "polars", ordered, tuple(types))

    def frame(self, source: Any, table: Table) -> Any:
        """The caller's own columns where the source is of the same library, and otherwise a conversion."""
        found = [table.match(column.name) for column in self.columns]
        if _library(source) == self.library and None not in found:
            place = {name: position for position, name in enumerate(table.frame.columns)}
            positions = [place[name or ""] for name in found]
            return source.iloc[:, positions] if self.library == "pandas" else source[:, positions]
        typed = parse_columns(table, self.columns).frame
        frame = pl.DataFrame(
            {
                name: _as_type(cells_of(typed, name), kind)
                for name, kind in zip(typed.columns, self.types, strict=True)
            }
        )
        if self.library == "pandas":
            import pandas

            return pandas.DataFrame({cells.name: cells.to_numpy() for cells in frame})
        return frame.to_numpy() if self.library == "numpy" else frame


def _library(source: Any) -> str | None:
    library = type(source).__module__.split(".")[0]
    return library if library in ("pandas", "polars", "numpy") and hasattr(source, "shape") else None


def _type_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "number"
    return "boolean" if dtype == pl.Boolean else "other"


def _as_type(cells: pl.Series, kind: str) -> pl.Series:
    if kind == "boolean":
        return cells.str.to_lowercase().is_in(["true", "yes", "t", "y", "1"])
    if kind not in ("integer", "number"):
        return cells
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers.cast(pl.Int64) if kind == "integer" and (numbers == numbers.floor()).all() else numbers
