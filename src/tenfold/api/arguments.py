"""From options to what the jobs take: tables, and the settings that read them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tenfold._lazy import pl
from tenfold.data.database import DatabaseSource
from tenfold.data.frames import table_of_columns, to_series
from tenfold.data.memory import check_memory
from tenfold.data.reading import open_beside, read_table
from tenfold.data.relations import Relations
from tenfold.data.source import Source, bounded
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, counted, listing
from tenfold.options import name
from tenfold.runtime.model import FittedModel


def model_batches(source: Source, model: FittedModel, data: Any = None) -> Iterator[Table]:
    """Small enough with the model's answers. A frame that a user's own pipeline is given stays whole."""
    whole = model.frame_adapter and hasattr(data, "shape")
    for _, table in source.batches():
        yield from [table] if whole else bounded(table, len(model.target.classes))


def with_derived(source: Source, relations: Relations | None, join: Sequence[Any], as_of: Any) -> Source:
    """The rows for a fitted model, with the columns that it derives from related tables."""
    if relations is None and not join and as_of is None:
        return source
    from tenfold.joining.joined import joined_again

    return joined_again(source, relations, join, as_of)


def own_columns(model: FittedModel) -> tuple[str, ...]:
    """Those that a table must hold itself."""
    derived = {each.name for each in model.relations.derived} if model.relations else set()
    return tuple(column.name for column in model.read_columns if column.name not in derived)


def labelled_table(data: Any, target: Any, options: ReadOptions) -> tuple[Table, Any, str | None]:
    """The table, the caller's own form of it, and the target's name."""
    data, target = without_labels(data, target)
    table = read_table(data, replace(options, expected=(target,)) if isinstance(target, str) else options)
    table, column = with_labels(table, data, target)
    return table, data, column


def without_labels(data: Any, target: Any) -> tuple[Any, Any]:
    """X and y of a pair. Anything else stays as it is."""
    if not (isinstance(data, tuple) and len(data) == 2):
        return data, target
    if target is not None:
        raise TenfoldError("With (X, y), y is the target. Leave out target=.")
    return data


def with_labels(table: Table, data: Any, target: Any) -> tuple[Table, str | None]:
    """Labels given apart become the last columns. Also gives the target's name."""
    if target is None or isinstance(target, str | int):
        return table, name(target)
    check_row_order(data, target, "y")
    if len(getattr(target, "shape", ())) == 2 and target.shape[1] > 1:
        return _with_label_columns(table, target), None
    column = str(getattr(target, "name", None) or "target")
    while column in table.frame.columns:
        column += "_"
    return _joined(table, to_series(target, column).to_frame()), column


def check_row_order(data: Any, values: Any, subject: str) -> None:
    """Rows are paired by position, which two pandas indexes may show to be wrong."""
    if not (hasattr(data, "iloc") and hasattr(values, "iloc")) or data.index.equals(values.index):
        return
    if (
        len(data) == len(values)
        and data.index.isin(values.index).all()
        and values.index.isin(data.index).all()
    ):
        raise TenfoldError(
            f"X and {subject} have the same pandas index in different orders. To pair rows by the index, "
            f"give `{subject}.loc[X.index]`. To pair them by position, give `{subject}.to_numpy()`."
        )


def with_role_columns(table: Table, options: Any) -> tuple[Table, dict[str, str]]:
    """Weights, groups and times given as values become last columns. Also gives their names, by role."""
    columns = {}
    for role in ("weight", "group", "time"):
        values = getattr(options, role, None)
        if values is None or isinstance(values, str):
            continue
        data = options.data[0] if isinstance(options.data, tuple) else options.data
        check_row_order(data, values, role)
        if isinstance(values, list | tuple) and any(isinstance(cell, list | tuple) for cell in values):
            values = np.array(values, dtype=object)  # so that its shape is checked
        cells = to_series(values, f"{role}=")
        if len(cells) != table.frame.height:
            raise TenfoldError(
                f"{role}= has {counted(len(cells), 'value')}, and {table.name} has "
                f"{counted(table.frame.height, 'row')}. Give one value a row, or the name of a column."
            )
        own_name = name(getattr(values, "name", None))
        column = own_name or role
        if not (own_name in table.frame.columns and table.frame[column].equals(cells)):
            while column.casefold() in map(str.casefold, table.frame.columns):
                column += "_"
            # Only a Series declares the order of its categories. Anything else may not be read twice.
            added = table_of_columns(
                table.name, [(column, values if hasattr(values, "dtype") else cells)], table.options
            )
            table = replace(
                _joined(table, added.frame),
                declared_categories=table.declared_categories | added.declared_categories,
                declared_orders={**table.declared_orders, **added.declared_orders},
            )
        columns[role] = column
    return table, columns


def test_table(
    test: Any,
    target: str | None,
    options: ReadOptions,
    weight: str | None = None,
    database: DatabaseSource | None = None,
    rejoin: Callable[[Source], Source] | None = None,
) -> tuple[Table, Any] | None:
    """The table and source of the test rows. As (X, y), its labels take the target's name.

    `weight` is a column that the user did not name, as one made of an array, so the test rows may lack it.
    """
    if test is None:
        return None
    data, labels = without_labels(test, None)
    source = open_beside(data, replace(options, expected=(target,) if target else ()), database)
    if size := source.size():
        check_memory("The --test table", size.cells // 2, "Score it afterwards, with `tenfold check`.")
    table, column = with_labels((rejoin(source) if rejoin else source).whole(), data, labels)
    table = labelled_as(table, column, target)
    if weight and table.match(weight) is None:
        note = f'Each counts equally, unlike the training rows. To weigh them, add a column "{weight}".'
        table = _joined(table, pl.DataFrame({weight: pl.ones(table.frame.height, eager=True)}))
        table = replace(table, row_notes=(*table.row_notes, note))
    return table, None if rejoin else data


def labelled_as(table: Table, column: str | None, target: str | None) -> Table:
    """With the labels that were given apart under the target's name."""
    if not (column and target) or column == target:
        return table
    return replace(table, frame=table.frame.drop(target, strict=False).rename({column: target}))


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
