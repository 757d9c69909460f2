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

PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")  # an unnamed one is stored as a column


def read_parquet(name: str, content: bytes, options: ReadOptions) -> Table:
    with reading_parquet(name):
        table = parquet_table(name, pl.read_parquet(content), options)
        return with_pandas_categories(table, content)


@contextmanager
def reading_parquet(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).strip().partition("\n")[0][:150]
        raise TenfoldError(
            f"{name} is not a whole Parquet file, or has a type that cannot be read ({cause}). Copy or "
            "save it again."
        ) from error


def parquet_table(name: str, frame: pl.DataFrame, options: ReadOptions) -> Table:
    columns = [cells for cells in frame.get_columns() if not PANDAS_INDEX.fullmatch(cells.name)]
    return table_of_columns(name, [(cells.name, cells) for cells in columns], options)


def with_pandas_categories(table: Table, content: bytes | Path) -> Table:
    ordered = {}
    with suppress(ValueError, KeyError, TypeError):  # what another writer put there is passed over
        columns = json.loads(pl.read_parquet_metadata(_opened(content))["pandas"])["columns"]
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


def _order(cells: pl.Series, content: bytes | Path) -> tuple[str, ...]:
    """That of texts is in the column's dictionary, which polars does not give. Numbers have their own."""
    if cells.dtype != pl.String:
        return tuple(cells.alias("cells").drop_nulls().unique().sort().cast(pl.String))
    if not find_spec("pyarrow"):
        return ()
    from pyarrow import parquet

    chunks = parquet.ParquetFile(_opened(content)).read([cells.name]).column(0).chunks
    levels = (
        level for chunk in chunks if hasattr(chunk, "dictionary") for level in chunk.dictionary.to_pylist()
    )
    return tuple(to_series(list(dict.fromkeys(levels)), "levels").cast(pl.String))


def _opened(content: bytes | Path) -> io.BytesIO | Path:
    return content if isinstance(content, Path) else io.BytesIO(content)
