"""SPSS, Stata and SAS files, with their value labels and declared missing values."""

import io
from collections import Counter
from dataclasses import replace
from typing import Any

from tenfold.data.frames import table_of_columns
from tenfold.data.table import ReadOptions, Table, check_expanded
from tenfold.errors import TenfoldError, listing

# By pyreadstat's name for each format: its maker, and how its files begin.
_FORMATS = {
    "sav": ("SPSS", (b"$FL2", b"$FL3")),
    "por": ("SPSS", ()),
    "dta": ("Stata", (b"<stata_dta>",)),
    "sas7bdat": ("SAS", (bytes(12) + b"\xc2\xea\x81\x60",)),
    "xport": ("SAS", (b"HEADER RECORD*******LIB",)),
}
_SUFFIXES = {f".{kind}": kind for kind in _FORMATS} | {".zsav": "sav", ".xpt": "xport"}


def stats_format(suffix: str, content: bytes) -> str | None:
    return next(
        (kind for kind, (_, starts) in _FORMATS.items() if content.startswith(starts)), _SUFFIXES.get(suffix)
    )


def read_stats_file(name: str, content: bytes, kind: str, options: ReadOptions) -> Table:
    maker = _FORMATS[kind][0]
    try:
        import pyreadstat
    except ImportError:
        raise TenfoldError(
            f"{name} is a file of {maker}, which needs the `stats` extra. Run `pip install pyreadstat`."
        ) from None
    read, named = (
        getattr(pyreadstat, f"read_{kind}"),
        {"encoding": options.encoding} if options.encoding and kind != "por" else {},
    )
    try:
        _, about = read(io.BytesIO(content), output_format="dict", metadataonly=True, **named)
        check_expanded(name, about.number_rows or 0, about.number_columns)
        columns, about = read(io.BytesIO(content), output_format="dict", **named)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise TenfoldError(
            f"{name} cannot be read as a file of {maker} ({error}). Save it again, or as CSV. If its text "
            "is in an old encoding, name that, as in `--encoding cp1252`."
        ) from error
    categories, orders, partly = set(), {}, []
    for title, labels in about.variable_value_labels.items():
        values = {value for value in columns[title] if value is not None and value == value and value != ""}
        if not values <= labels.keys():  # as on a scale of which only the ends have names
            partly += [title] * bool(values & labels.keys())
            continue
        levels = _levels({value: labels[value] for value in sorted(values)})
        columns[title] = [levels.get(value) for value in columns[title]]
        categories.add(title)
        if about.variable_measure.get(title) == "ordinal":
            orders[title] = tuple(levels.values())
    notes = (
        f"Only some values of {listing(partly)} have labels, so the values were read. If one means "
        "missing, add `--missing`.",
    )
    table = table_of_columns(name, list(columns.items()), options)
    return replace(
        table, notes=notes * bool(partly), declared_categories=frozenset(categories), declared_orders=orders
    )


def _levels(labels: dict[Any, str]) -> dict[Any, str]:
    """Values that share a label stay apart."""
    uses = Counter(label.strip() for label in labels.values())
    return {
        value: label.strip()
        if label.strip() and uses[label.strip()] == 1
        else f"{label} ({str(value).removesuffix('.0')})".strip()
        for value, label in labels.items()
    }
