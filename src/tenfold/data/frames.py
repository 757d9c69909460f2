"""Tables of typed values: frames, arrays and records. pandas and SciPy are not imported."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from tenfold._lazy import pl
from tenfold.arrays import Array
from tenfold.data.cells import as_text, is_pandas, python_value, stored_text
from tenfold.data.source import IN_MEMORY
from tenfold.data.spellings import EXACT_INTEGERS
from tenfold.data.table import ReadOptions, Table, check_columns, check_expanded, named_frame
from tenfold.errors import TenfoldError

# pandas counts periods from 1970. By frequency: NumPy's unit, a period's length, and where period 0 starts.
_PERIODS = {unit: (unit, 1, 0) for unit in ("Y", "M", "D", "h", "s", "ms", "us", "ns")} | {
    "A": ("Y", 1, 0),
    "Q": ("M", 3, 0),
    "W": ("D", 7, -10),
    "H": ("h", 1, 0),
    "min": ("m", 1, 0),
}
_UNIFORM_TYPES: dict[frozenset[type], type] = {
    **{frozenset({each}): each for each in (bool, int, float, str, date, datetime, timedelta)},
    frozenset({int, float}): float,
}


def read_in_memory(source: Any, options: ReadOptions) -> Table:
    if isinstance(source, pl.LazyFrame):
        try:
            source = source.collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise TenfoldError(f"The lazy frame cannot be collected ({error}). Mend its query.") from error
    if isinstance(source, pl.DataFrame) or is_pandas(source, "DataFrame"):
        return table_of_columns(IN_MEMORY, frame_columns(source), options)
    if isinstance(source, Mapping):
        return table_of_columns(IN_MEMORY, list(source.items()), options)
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        return Table(IN_MEMORY, frame_of_records(IN_MEMORY, source), options)
    if isinstance(source, np.ndarray) and source.dtype.names:
        return table_of_columns(IN_MEMORY, [(name, source[name]) for name in source.dtype.names], options)
    numbered = [(f"x{place}", cells) for place, cells in enumerate(_matrix_columns(source))]
    return table_of_columns(IN_MEMORY, numbered, options)


def table_of_columns(name: str, columns: Sequence[tuple[Any, Any]], options: ReadOptions) -> Table:
    check_columns(name, len(columns))
    names = [str(title) for title, _ in columns]
    frame = named_frame(name, names, [to_series(cells, str(title)) for title, cells in columns])
    categories, orders = set(), {}
    for title, (_, cells) in zip(frame.columns, columns, strict=True):
        dtype: Any = getattr(cells, "dtype", None)
        if isinstance(dtype, pl.Enum) or getattr(dtype, "ordered", False):
            orders[title] = tuple(to_series(dtype.categories, "levels").cast(pl.String))
        if is_categorical(dtype):
            categories.add(title)
    return Table(name, frame, options, declared_categories=frozenset(categories), declared_orders=orders)


def frame_of_records(name: str, records: Sequence[Mapping[Any, Any]]) -> pl.DataFrame:
    keys = list(dict.fromkeys(key for record in records for key in record))
    check_expanded(name, len(records), len(keys))
    columns = [_of_objects([record.get(key) for record in records]) for key in keys]
    return named_frame(name, [str(key) for key in keys], columns)


def frame_columns(frame: Any) -> list[tuple[Any, Any]]:
    """The name and the cells of each column, of a polars frame or one that works as pandas' does."""
    return list((frame.to_dict() if isinstance(frame, pl.DataFrame) else frame).items())


def is_categorical(dtype: Any) -> bool:
    return isinstance(dtype, pl.Enum | pl.Categorical) or is_pandas(dtype, "CategoricalDtype")


def to_series(values: Any, name: str) -> pl.Series:
    """One column in its own type, with null for every kind of missing value."""
    if isinstance(values, pl.DataFrame) and values.width == 1:
        values = values.to_series()
    elif is_pandas(values, "DataFrame") and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pl.Series) and isinstance(values.dtype, pl.BaseExtension):
        series = _of_extension(values)
    elif isinstance(values, pl.Series):
        series = _of_objects(values.to_list()) if values.dtype == pl.Object else values
    elif is_pandas(values, "Series", "Index", "Categorical"):
        plain = isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
        series = _of_array(values.to_numpy(), name) if plain else _of_objects(values.tolist())
    elif hasattr(values, "__array__"):
        series = _of_array(np.asanyarray(values), name)
    elif isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping | set):
        series = _of_objects(list(values))
    else:
        raise TenfoldError(
            f'"{name}" is a {type(values).__name__}. Give a list or array with one value a row.'
        )
    if series.dtype.is_float():
        series = series.alias("cell").fill_nan(None)  # polars takes some names for patterns
    elif isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
        series = series.alias("cell").to_physical().cast(pl.Datetime(series.dtype.time_unit, "UTC"))
    elif isinstance(series.dtype, pl.Categorical | pl.Enum | pl.Null):
        series = series.cast(pl.String)
    return series.alias(name)


def _of_extension(cells: pl.Series) -> pl.Series:
    """As it is stored, but a pandas Period as the moment when it starts."""
    dtype: Any = cells.dtype
    stored = cells.alias("cell").ext.storage()
    frequency = re.search(r'"freq": *"\d*([A-Za-z]+)', dtype.ext_metadata() or "")
    if dtype.ext_name() != "pandas.period" or not frequency or frequency[1] not in _PERIODS:
        return stored
    unit, length, offset = _PERIODS[frequency[1]]
    starts = (stored.fill_null(0).to_numpy() * length + offset).astype(f"M8[{unit}]")
    starts[stored.is_null().to_numpy()] = "NaT"
    return _of_array(starts, "cell")


def _matrix_columns(source: Any) -> Iterable[Any]:
    if hasattr(source, "toarray") and source.ndim == 2:
        check_expanded(IN_MEMORY, *source.shape)
        source = source.toarray()
    if isinstance(source, list | tuple) and all(isinstance(row, list | tuple | np.ndarray) for row in source):
        for position, row in enumerate(source):
            if len(row) != len(source[0]):
                raise TenfoldError(
                    f"Row {position} of {IN_MEMORY} has {len(row)} values, but row 0 has {len(source[0])}. "
                    "Give rows of one length, with None for a missing value."
                )
        return zip(*source, strict=True)
    if hasattr(source, "__array__") and np.ndim(source) == 2:
        matrix = source if np.ma.isMaskedArray(source) else np.asarray(source)
        check_columns(IN_MEMORY, matrix.shape[1])
        return matrix.T
    shape = f" of shape {source.shape}" if hasattr(source, "shape") else ""
    raise TenfoldError(
        f"A {type(source).__name__}{shape} is not a table. "
        "Give a path, a polars or pandas frame, a 2-D array, a list of rows or a dict of columns."
    )


def _of_array(values: Array, name: str) -> pl.Series:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0] if np.ma.isMaskedArray(values) else np.asarray(values)[:, 0]
    if values.ndim != 1:
        raise TenfoldError(f'"{name}" has the shape {values.shape}. Give one value a row.')
    if np.ma.isMaskedArray(values) or values.dtype.kind not in "biufMm":
        return _of_objects(values.tolist())
    if values.dtype.kind in "Mm":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8):
        values = values.astype(np.float64)
    return pl.Series(np.ascontiguousarray(values, dtype=values.dtype.newbyteorder("=")))


def _of_objects(values: list[Any]) -> pl.Series:
    if not set(map(type, values)) <= {str, int, bool, type(None)}:
        values = [python_value(value) for value in values]
    types = frozenset(map(type, values)) - {type(None)}
    rounds = types == {int, float} and any(
        type(each) is int and abs(each) > EXACT_INTEGERS for each in values
    )
    if types in _UNIFORM_TYPES and not rounds:
        with suppress(OverflowError, TypeError, UnicodeError):  # integers past 64 bits; half a surrogate pair
            return pl.Series(values, dtype=pl.DataType.from_python(_UNIFORM_TYPES[types]))
    return pl.Series(list(map(stored_text, values)), dtype=pl.String)


def pandas_index(source: Any, rows: Array) -> pl.DataFrame | None:
    """These rows' labels, with a column for each level. An index that only counts the rows gives none."""
    if not hasattr(source, "iloc"):
        return None
    index = source.index
    if index.names == [None] and index.equals(source.reset_index(drop=True).index):
        return None
    names = [str(name if name is not None else "index") for name in index.names]
    if len(set(names)) < len(names):
        names = [f"{name}_{level}" for level, name in enumerate(names)]
    levels = [to_series(index.get_level_values(at).to_series(), name) for at, name in enumerate(names)]
    plain = [
        pl.Series(map(as_text, each), dtype=pl.String) if each.dtype == pl.Object else each for each in levels
    ]
    return pl.DataFrame(dict(zip(names, plain, strict=True)))[rows]
