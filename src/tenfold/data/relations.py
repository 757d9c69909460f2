"""Related tables, and the columns that are derived from them. A model stores these declarations."""

import os
import re
from collections.abc import Container, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

from tenfold.data.columns import SECONDS_A_DAY, Column
from tenfold.errors import TenfoldError

DATA = ""  # stands for the table of rows to classify, where a related table has its name
DAY = SECONDS_A_DAY * 1000.0  # dates are compared in whole milliseconds since 1970

Aggregate = (
    Literal["value", "age", "year"]  # of a lookup
    | Literal["rows", "since_first", "since_last", "last", "different", "share"]
    | Literal["total", "mean", "spread", "trend"]
)
_PART = r'(?:"[^"]*"|[^"])+?'
_JOIN = re.compile(rf"({_PART})(?:\s+on\s+({_PART})(?:\s+at\s+({_PART}))?)?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, eq=False)
class Join:
    """A related table, from which `compare` derives columns.

    Parameters
    ----------
    source : path, frame or str
        A table in any form that `compare` takes, or the name of a table in the database of `data`.
    on : str or list, optional
        The key: a column of both tables, or "OURS=THEIRS", or several. A fitted model knows its own.
    at : str, optional
        The column that dates its rows, which are then a history.
    name : str, optional
        What derived columns call it. By default, the name of its file or table.

    Examples
    --------
    >>> import tenfold
    >>> orders = tenfold.Join("orders", on="customer_id", at="ordered_at")
    >>> "orders: rows" in tenfold.inspect("example:shop", join=orders, as_of="as_of").columns["name"]
    True
    """

    source: Any
    _: KW_ONLY
    on: str | list[str] | tuple[str, ...] | None = None
    at: str | None = None
    name: str | None = None


def read_join(given: Any) -> Join:
    """From `SOURCE on KEY at TIME`, in which double quotes keep a part whole."""
    if not isinstance(given, str) or os.path.exists(given):  # noqa: PTH110 (never raises)
        return given if isinstance(given, Join) else Join(given)
    if not (parts := _JOIN.fullmatch(given.strip())):
        raise TenfoldError(
            f"Cannot read --join \"{given}\". Write it like `--join 'orders.csv on id at day'`."
        )
    return Join(parts[1].strip('"'), on=parts[2], at=parts[3] and parts[3].strip('"'))


def is_code(column: Column) -> bool:
    """A number that names something, and so is read as a key is."""
    return column.kind == "categorical" and column.spelling == "number"


@dataclass(frozen=True)
class Related:
    """A lookup has one row a key. A history's rows are dated. Those of a detail table are not."""

    name: str
    kind: Literal["lookup", "history", "detail"]
    parent: str  # the table that holds `ours`
    ours: tuple[str, ...]
    theirs: tuple[str, ...]
    schema: str | None = None  # of the database, where it was named
    columns: tuple[Column, ...] = ()  # how its cells are read
    at: Column | None = None
    by_day: bool = False  # its rows have no time of day, so each is known once its day is over
    margin: float = 0.0  # taken from each moment, where only one of the two times has a zone
    longest_pause: float = 0.0  # between its rows in training, by which a history that ends early is known


@dataclass(frozen=True)
class Derived:
    name: str
    table: str  # a history or detail table, or a lookup of DATA
    aggregate: Aggregate
    column: tuple[str, str] | None = None  # its table, which may be a lookup of `table`, and its name
    window: float = 0.0  # the time before the moment; 0 for all
    level: str = ""  # of a share
    digits: int = 0  # to which it is rounded, so that no engine's order of adding changes it


@dataclass(frozen=True)
class Relations:
    tables: tuple[Related, ...]  # each after its parent
    derived: tuple[Derived, ...] = ()
    as_of: Column | None = None  # the column of DATA that holds each row's moment, or how a fixed one is read
    fixed: bool = False  # one moment was given for all rows

    def table(self, name: str) -> Related:
        return next(each for each in self.tables if each.name == name)

    def column(self, table: str, name: str) -> Column:
        return next(each for each in self.table(table).columns if each.name == name)

    def lookups(self, table: str) -> Iterator[Related]:
        """Those that are joined onto a table, and onto those in turn."""
        for each in self.tables:
            if each.parent == table and each.kind == "lookup":
                yield from (each, *self.lookups(each.name))

    def keeping(self, names: Container[str]) -> "Relations":
        """With only these derived columns, and the tables and columns that they need."""
        derived = tuple(each for each in self.derived if each.name in names)
        read = {each.column for each in derived if each.column}
        needed = {each.table for each in derived} | {table for table, _ in read}
        tables = []
        for each in reversed(self.tables):
            if each.name in needed:
                needed.add(each.parent)
                columns = tuple(column for column in each.columns if (each.name, column.name) in read)
                tables.append(replace(each, columns=columns))
        timed = any(each.at for each in tables) or any(each.aggregate == "age" for each in derived)
        return Relations(
            tuple(reversed(tables)), derived, self.as_of if timed else None, self.fixed and timed
        )

    def is_whole(self) -> bool:
        """Whether all that it names is there, as a file from elsewhere must show."""
        known = [DATA, *(each.name for each in self.tables)]
        columns = {None, *((each.name, column.name) for each in self.tables for column in each.columns)}
        return (
            len(set(known)) == len(known)
            and all(
                t.parent in known[:at] and len(t.ours) == len(t.theirs) > 0
                for at, t in enumerate(self.tables, 1)
            )
            and all(
                d.table in known[1:] and d.column in columns and abs(d.digits) <= 30 for d in self.derived
            )
        )

    @property
    def unit(self) -> float:
        """Of the times since a row: a day, or 1 where times are numbers."""
        return DAY if self.as_of and self.as_of.kind == "date" else 1.0
