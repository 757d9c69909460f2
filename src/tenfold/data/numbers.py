"""Numbers as people write them: either decimal mark, thousands separators, currency and per cent signs."""

import numpy as np
import polars as pl

LARGEST = float(np.finfo(np.float32).max)  # several learners work in single precision
LEADING_ZERO = r"^0[0-9]+$"

_FULL_WIDTH = {chr(ord(narrow) + 0xFEE0): narrow for narrow in "0123456789.,+-%"}
_CURRENCY = r"(?:(?:US|[ACR]|AU|CA|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł|Kč)"
_COULD_BE_NUMBER = rf"^(?:[-+−(\s]|{_CURRENCY})*[.,]?[0-9][0-9.,'’\seE+−-]*(?:[%)\s-]|{_CURRENCY})*$"  # noqa: RUF001


def number_readings(cells: pl.Series) -> pl.DataFrame:
    """Each cell's value with a decimal `point` and with a decimal `comma`, and whether it is a `percent`.

    A cell that can be read only one way is null in the other. "12%" has the value 12.
    """
    if cells.str.contains(r"[\uff10-\uff19]").any():
        cells = cells.str.replace_many(_FULL_WIDTH)
    plain = cells.cast(pl.Float64, strict=False).fill_nan(None)
    readings = pl.DataFrame(
        {"point": plain, "comma": plain, "percent": cells.str.contains("%", literal=True)}
    )
    marked = cells.str.contains(r"[^0-9]") & cells.str.contains(_COULD_BE_NUMBER)
    places = marked.arg_true()
    if places.is_empty():
        return readings
    bare = (
        pl.col("cell")
        .str.replace_all("\N{MINUS SIGN}", "-", literal=True)
        .str.replace(rf"\s*(?:{_CURRENCY}|%)\s*", "")
        .str.replace(r"^\((.*)\)$|^(.*[0-9])-$", "-${1}${2}")
        .str.replace_all(r"[\s\u2019]", "'")
    )
    read = (
        cells.gather(places)
        .to_frame("cell")
        .select(bare)
        .select(point=_value(".", ","), comma=_value(",", "."))
    )
    return readings.with_columns(
        plain.clone().scatter(places, read[mark]).alias(mark) for mark in read.columns
    )


def _value(decimal: str, thousands: str) -> pl.Expr:
    group = f"[{thousands}']"
    # The last form is the Indian grouping, 12,34,567.
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    cell = pl.col("cell")
    well_formed = cell.str.contains(rf"^[-+]?(?:{whole})(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$")
    digits = cell.str.replace_many([thousands, "'", decimal], ["", "", "."])
    return pl.when(well_formed).then(digits.cast(pl.Float64, strict=False))


def number_spelling(number: pl.Expr, cell: pl.Expr) -> pl.Expr:
    """One spelling for each number, so that 1, 1.0 and 1,00 are the same level."""
    spelt = number.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    # Long integers are kept as written, since a float would merge neighbours.
    return pl.when(cell.str.contains(r"^-?[1-9][0-9]*$")).then(cell).otherwise(spelt)
