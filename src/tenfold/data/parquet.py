"""Parquet files, with the types that pandas notes beside the columns."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from tenfold.data.frames import table_of_columns, to_series
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, listing

# Otherwise polars refuses a zone such as +05:30. Moments are stored in UTC, so no zone is needed.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def read_parquet(name: str, content: bytes, options: ReadOptions) -> Table:
    with _reading(name):
        table = _table(name, pl.read_parquet(content), options)
        return _with_pandas_categories(table, content)


def parquet_batches(path: Path, options: ReadOptions, cells: int) -> Iterator[Table]:
    """For a model, which knows the kinds of its columns."""
    with _reading(path.name):
        scan = pl.scan_parquet(path, glob=False)
        rows, step = scan.select(pl.len()).collect().item(), cells // len(scan.collect_schema()) + 1
        for start in range(0, rows, step):
            yield _table(path.name, scan.slice(start, step).collect(), options)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).strip().partition("\n")[0][:150]
        raise TenfoldError(
            f"{name} is not a whole Parquet file, or has a type that cannot be read ({cause}). Copy or "
            "save it again."
        ) from error


def _table(name: str, frame: pl.DataFrame, options: ReadOptions) -> Table:
    # pandas stores an unnamed index as a column.
    columns = [cells for cells in frame.get_columns() if not re.fullmatch(r"__index_level_\d+__", cells.name)]
    return table_of_columns(name, [(cells.name, cells) for cells in columns], options)


def _with_pandas_categories(table: Table, content: bytes) -> Table:
    ordered = {}
    with suppress(ValueError, KeyError, TypeError):  # what another writer put there is passed over
        columns = json.loads(pl.read_parquet_metadata(io.BytesIO(content))["pandas"])["columns"]
        ordered = {
            each["field_name"]: each["metadata"]["ordered"]
            for each in columns
            if each["pandas_type"] == "categorical" and each["field_name"] in table.frame
        }
    orders = {name: _order(table.frame[name], content) for name in ordered if ordered[name]}
    notes = table.notes
    if lost := [name for name, levels in orders.items() if not levels]:
        notes += (
            f"The order of {listing(lost)} can be read only with pyarrow, so it was not used. Run "
            "`pip install pyarrow`, or give it with `--order`.",
        )
    return replace(
        table,
        notes=notes,
        declared_categories=table.declared_categories.union(ordered),
        declared_orders={**table.declared_orders, **{name: each for name, each in orders.items() if each}},
    )


def _order(cells: pl.Series, content: bytes) -> tuple[str, ...]:
    """That of texts is in the column's dictionary, which polars does not give. Numbers have their own."""
    if cells.dtype != pl.String:
        return tuple(cells.alias("cells").drop_nulls().unique().sort().cast(pl.String))
    if not find_spec("pyarrow"):
        return ()
    from pyarrow import parquet

    chunks = parquet.ParquetFile(io.BytesIO(content)).read([cells.name]).column(0).chunks
    levels = (
        level for chunk in chunks if hasattr(chunk, "dictionary") for level in chunk.dictionary.to_pylist()
    )
    return tuple(to_series(list(dict.fromkeys(levels)), "levels").cast(pl.String))
