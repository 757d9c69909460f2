"""Where rows come from. A whole table, a sample and the batches to predict are all read from a `Source`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tenfold._lazy import pl
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError

BATCH_CELLS = 2_000_000
TEXT_A_BATCH_CELL = 4  # bytes. Counting a text's terms takes some thirty times its size
IN_MEMORY = "the table"  # the name of a frame


class Size(NamedTuple):
    """It may be an estimate."""

    rows: int
    cells: int


class Source(ABC):
    """A subclass gives `tables`, and `size` if it can be too large to hold. It may be read many times."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name  # is shown in messages and pages, so it holds no password
        self.options = options

    @abstractmethod
    def tables(self, only: Sequence[str] | None = None) -> Iterator[Table]:
        """The rows in batches, in the same order every time. Columns beyond `only` may be left out."""

    def size(self) -> Size | None:
        """Found without holding the rows. None for a source that is always held whole."""
        return None

    def batches(
        self, only: Sequence[str] | None = None, shuffled: bool = False
    ) -> Iterator[tuple[int, Table]]:
        """Each with its first row's position. Only a source that can seek heeds `shuffled`."""
        first = 0
        for table in self.tables(only):
            if table.frame.height:
                if table.from_zero:
                    table = replace(table, numbers=first + np.arange(table.frame.height))
                yield first, table
                first += table.frame.height
        if not first:
            raise self.no_rows()

    def head(self) -> Table:
        """The first batch, which names the columns."""
        return next(self.batches())[1]

    def whole(self) -> Table:
        tables = [table for _, table in self.batches()]
        frame = stacked(self.name, [table.frame for table in tables])
        numbers = np.concatenate([table.row_numbers for table in tables])
        return self.annotated(replace(tables[0], frame=frame, numbers=numbers))

    def annotated(self, table: Table) -> Table:
        """Rows gathered from batches, with what the source declares only of whole columns."""
        return table

    def inputs(self) -> Sequence[Source]:
        """All that it reads, none of which an output may replace."""
        return [self]

    def no_rows(self) -> TenfoldError:
        subject = self.name.capitalize() if self.name == IN_MEMORY else self.name
        return TenfoldError(
            f"{subject} has no rows of data. Give a table with named columns and at least one row."
        )


class Held(Source):
    """A table that is in memory, as one batch."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.name, table.options)
        self.table = table

    def tables(self, only: Sequence[str] | None = None) -> Iterator[Table]:
        yield self.table


class Sliced(Held):
    """A table that is in memory, in batches from which a sample can be drawn."""

    def size(self) -> Size:
        return Size(self.table.frame.height, self.table.frame.height * self.table.frame.width)

    def tables(self, only: Sequence[str] | None = None) -> Iterator[Table]:
        return self.table.slices(batch_rows(self.table.frame.width))


def batch_rows(columns: int) -> int:
    return BATCH_CELLS // max(columns, 1) + 1


def bounded(table: Table, added: int) -> Iterator[Table]:
    """In slices of about `BATCH_CELLS`, counting its text by length, and the cells `added` to each row."""
    frame = table.frame
    text = frame.select(pl.col(pl.String).str.len_bytes().fill_null(0)).to_numpy().sum(axis=1)
    cells = np.maximum(text / TEXT_A_BATCH_CELL if len(text) else np.zeros(frame.height), frame.width) + added
    parts = np.ceil(cells.sum() / BATCH_CELLS)
    starts = np.unique((cells.cumsum() - cells) * parts // cells.sum(), return_index=True)[1].tolist()
    whole = replace(table, numbers=table.row_numbers)
    return (whole.take(slice(*ends)) for ends in pairwise([*starts, frame.height]))


def stacked(name: str, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs between them takes one that holds all."""
    try:
        return frames[0] if len(frames) == 1 else pl.concat(frames, how="vertical_relaxed", rechunk=True)
    except pl.exceptions.PolarsError as error:
        raise TenfoldError(
            f"The parts of {name} differ in their columns' types ({str(error).splitlines()[0]}). "
            "Save them with one schema."
        ) from error


def copied(frame: pl.DataFrame) -> pl.DataFrame:
    """Rows taken from a batch otherwise keep all of its long strings in memory."""
    return pl.read_ipc(frame.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue())
