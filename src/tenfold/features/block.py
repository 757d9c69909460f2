"""The feature columns as arrays, before anything has been learned from them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.data.columns import Column


@dataclass(frozen=True, eq=False)
class Block:
    """One column of `values` for each of `columns`, NaN where the cell is missing.

    Categories are positions in the column's levels (-1 for a new one) and dates are days since 1970.
    A text column holds its number of terms, and has a sparse matrix of term counts in `counts`.
    """

    columns: tuple[Column, ...]
    values: Array
    counts: dict[int, Matrix] = field(default_factory=dict)
    terms: dict[int, tuple[str, ...]] = field(default_factory=dict)
    frame: Any = None  # the caller's own frame, for a user's pipeline
    frame_places: tuple[int, ...] = ()  # where each column is in that frame

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> "Block":
        return replace(
            self,
            values=self.values[rows],
            counts={position: counts[rows] for position, counts in self.counts.items()},
            frame=None if self.frame is None else take_rows(self.frame, rows),
        )

    def reordered(self, moves: dict[int, tuple[int, Array]]) -> "Block":
        """In each given column, the rows from a start onwards are put in another order."""
        if not moves:
            return self
        values, counts, frame = self.values.copy(), dict(self.counts), self.frame
        for position, (start, order) in moves.items():
            rows = np.arange(len(self))
            rows[start : start + len(order)] = start + order
            values[:, position] = values[rows, position]
            if position in counts:
                counts[position] = counts[position][rows]
            if frame is not None:
                frame = _with_column_taken(frame, self.frame_places[position], rows)
        return replace(self, values=values, counts=counts, frame=frame)

    def row_keys(self) -> Array:
        """A hash of each row, equal for rows whose features are."""
        numbers = np.where(np.isnan(self.values), np.inf, self.values + 0.0)
        texts = [counts @ np.sqrt(np.arange(counts.shape[1]) + np.pi) for counts in self.counts.values()]
        keys = np.zeros(len(self), dtype=np.uint64)
        for column in (*numbers.T, *texts):
            keys = (keys ^ np.ascontiguousarray(column).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            keys ^= keys >> np.uint64(29)
        return keys

    def positions(self, *kinds: str) -> list[int]:
        return [position for position, column in enumerate(self.columns) if column.kind in kinds]


def _with_column_taken(frame: Any, place: int, rows: Array) -> Any:
    if hasattr(frame, "replace_column"):
        return frame.clone().replace_column(place, frame[rows].to_series(place))
    frame = frame.copy()
    if hasattr(frame, "iloc"):
        frame.isetitem(place, frame.iloc[rows, place].array)
    else:
        frame[:, place] = frame[rows, place]
    return frame


def take_rows(frame: Any, rows: Array) -> Any:
    """Rows by position, from a pandas or polars frame or an array."""
    return frame.iloc[rows] if hasattr(frame, "iloc") else frame[rows]
