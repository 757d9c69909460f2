"""`--gap`: how much earlier a row must be to be learned from, since its label takes time to be known."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

import numpy as np

from tenfold._lazy import pl
from tenfold.arrays import Array
from tenfold.data.columns import SECONDS_A_DAY, Column
from tenfold.errors import TenfoldError

SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": SECONDS_A_DAY, "week": 7 * SECONDS_A_DAY}
UNITS = {spelt: unit for unit in SECONDS for spelt in (unit[0], unit, f"{unit}s")} | {"": ""}
WRITTEN = re.compile(r"\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*([a-z]*)\s*", re.ASCII)


@dataclass(frozen=True)
class Gap:
    written: str
    clock: Column  # of --time
    length: float  # in days for dates, and otherwise on the clock's own scale
    last: float  # the latest time of the rows that it was measured on

    @classmethod
    def of(cls, written: str, clock: Column, times: Array) -> Gap:
        size, unit = _read(written)
        column = f'the --time column "{clock.name}"'
        if clock.kind == "ordinal":
            raise TenfoldError(
                f"--gap needs dates or numbers, and {column} holds ordered levels, which are no distance "
                "apart. Give --time a column of dates or numbers, or leave out --gap."
            )
        if clock.kind == "date" and not unit and size:
            raise TenfoldError(
                f"--gap needs a unit, since {column} holds dates. Write `--gap {size:g}d` for days."
            )
        if clock.kind == "date" and unit == "minute" and not (times % 1).any():
            raise TenfoldError(
                f"--gap {written} is {gap_words(written)}, and {column} holds whole days. "
                f"For months, give days, as in `--gap {31 * size:g}d`."
            )
        if clock.kind != "date" and clock.spelling != "time" and unit:
            raise TenfoldError(
                f"--gap {written} has a unit, and {column} holds plain numbers. "
                f"Give a number on that column's scale, as in `--gap {size:g}`."
            )
        length = size * SECONDS.get(unit, 1) / (SECONDS["day"] if clock.kind == "date" else 1)
        return cls(written, clock, length, float(times.max()))

    def train_before(self, times: Array | float) -> Array:
        """For each time, the first that its model may not learn from. A row just the gap earlier counts."""
        rounding = 2 * np.spacing(np.maximum(np.abs(times), self.length))
        return np.minimum(times, times - self.length + rounding)

    def too_long(self) -> TenfoldError:
        return TenfoldError(
            f"A gap of {gap_words(self.written)} leaves no rows to train on before those that are tested. "
            "Give a shorter --gap, or rows that span more time."
        )


def time_values(cells: pl.Series) -> Array:
    """Typed numbers as they are, and dates as days since 1970. An empty cell is NaN."""
    return (
        cells.dt.epoch("us").to_numpy() / (SECONDS_A_DAY * 1e6)
        if cells.dtype.is_temporal()
        else cells.to_numpy()
    )


def gap_words(written: str) -> str:
    size, unit = _read(written)
    return f"{size:,.15g} {unit}{'s' if unit and size != 1 else ''}".strip()


def _read(written: str) -> tuple[float, str]:
    found = WRITTEN.fullmatch(written)
    if not found or found[2] not in UNITS or math.isinf(float(found[1])):
        raise TenfoldError(
            f'Cannot read --gap "{written}". Give minutes, hours, days or weeks, as in 90m, 12h, 30d or 2w, '
            "or a plain number where --time holds numbers."
        )
    return float(found[1]), UNITS[found[2]]
