"""Arguments as users give them, in Python's form or the command line's, brought to one form."""

import csv
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from tenfold.data.frames import to_series
from tenfold.data.reading import read_table
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, listing

Names = str | Iterable[Any] | None
Assignments = str | Mapping[Any, Any] | Sequence[str] | None


def names(value: Names) -> tuple[str, ...]:
    """A string is a comma-separated list with CSV quoting. The items of a list are taken whole."""
    if isinstance(value, str):
        return tuple(
            item.strip()
            for row in csv.reader(value.splitlines(), skipinitialspace=True)
            for item in row
            if item.strip()
        )
    if value is None:
        return ()
    return tuple(map(str, value)) if isinstance(value, Iterable) else (str(value),)


def name(value: object) -> str | None:
    return None if value is None else str(value)


def kinds(value: Assignments) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {str(column): str(kind).lower() for column, kind in value.items()}
    pairs = [item.rpartition("=") for item in names(value)]
    _check_pairs(pairs, "--kind", "age=continuous")
    return {column.strip(): kind.strip().lower() for column, _, kind in pairs}


def orders(value: Assignments) -> dict[str, tuple[str, ...]]:
    if isinstance(value, Mapping):
        return {str(column): names(levels) for column, levels in value.items()}
    pairs = [item.partition("=") for item in ([value] if isinstance(value, str) else value or ())]
    _check_pairs(pairs, "--order", "size=small,medium,large")
    return {column.strip(): names(levels) for column, _, levels in pairs}


def _check_pairs(pairs: list[tuple[str, str, str]], option: str, example: str) -> None:
    for pair in pairs:
        if not all(pair):
            raise TenfoldError(f'Cannot read {option} "{"".join(pair)}". Write it like `{option} {example}`.')


def read_options(
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    missing: Names = None,
) -> ReadOptions:
    return ReadOptions(encoding, separator, decimal, name(sheet), names(missing))


def labelled_table(data: Any, target: Any, options: ReadOptions) -> tuple[Table, Any, str | None]:
    """The table, its source, and the target's name. Labels given apart become its last columns."""
    if isinstance(data, tuple) and len(data) == 2:
        if target is not None:
            raise TenfoldError("With (X, y), y is the target. Leave out target=.")
        data, target = data
    table = read_table(data, options)
    if target is None or isinstance(target, str | int):
        return table, data, name(target)
    if len(getattr(target, "shape", ())) == 2 and target.shape[1] > 1:
        return _with_label_columns(table, target), data, None
    column = str(getattr(target, "name", None) or "target")
    while column in table.frame.columns:
        column += "_"
    return _joined(table, to_series(target, column).to_frame()), data, column


def test_table(test: Any, target: str | None, options: ReadOptions) -> tuple[Table, Any] | None:
    """The table and source of the test rows. As (X, y), its labels take the target's name."""
    if test is None:
        return None
    table, source, column = labelled_table(test, None, options)
    if column and target and column != target:
        table = replace(table, frame=table.frame.drop(target, strict=False).rename({column: target}))
    return table, source


def _with_label_columns(table: Table, indicators: Any) -> Table:
    labels = read_table(indicators).frame
    if not hasattr(indicators, "columns"):
        labels.columns = [f"y{position}" for position in range(labels.width)]
    if shared := set(labels.columns) & set(table.frame.columns):
        raise TenfoldError(f"X and y both have {listing(sorted(shared))}. Take the labels out of X.")
    return replace(_joined(table, labels), default_labels=tuple(labels.columns))


def _joined(table: Table, labels: pl.DataFrame) -> Table:
    if labels.height != table.frame.height:
        raise TenfoldError(
            f"X has {table.frame.height:,} rows and y has {labels.height:,}. Give one label a row."
        )
    return replace(table, frame=table.frame.hstack(labels))


def recorded(value: Any) -> Any:
    """An argument as JSON. What JSON cannot hold is named by its type."""
    if isinstance(value, Mapping):
        return {str(key): recorded(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and len(value) <= 5000:
        return [recorded(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"
