"""The numbers that a simulation accepts, checked before any work starts."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from tenfold.errors import TenfoldError

MOST_ROWS = 1_000_000
MOST_DIMENSIONS = 5000
MOST_CELLS = 20_000_000  # in one training set


def whole(value: Any, option: str, least: int, most: int) -> int:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise TenfoldError(f"{option} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def number(value: Any, option: str, least: float, most: float) -> float:
    if not (isinstance(value, Real) and least <= float(value) <= most):
        raise TenfoldError(f"{option} must be a number from {least:g} to {most:g}, not {value!r}.")
    return float(value)


def listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def ascending(values: Any, option: str, least: int, most: int) -> list[int]:
    """One whole number or several, sorted and without repeats."""
    found = sorted({whole(value, option, least, most) for value in listed(values)})
    if not found:
        raise TenfoldError(f"{option} is empty. Give a number, or a list such as `{option} 20,200`.")
    return found


def check_cells(rows: int, dimensions: int) -> None:
    if rows * dimensions > MOST_CELLS:
        raise TenfoldError(
            f"{rows:,} rows of {dimensions:,} columns are more than {MOST_CELLS:,} cells. "
            "Give fewer --rows or --dimensions."
        )
