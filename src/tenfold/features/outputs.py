"""What each column of an encoded matrix means, in the user's names and units."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from tenfold.arrays import Array
from tenfold.runtime.schema import EPOCH

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
CYCLES = {"month": (12, MONTHS), "weekday": (7, WEEKDAYS), "hour": (24, ())}


class Factor(NamedTuple):
    """A term of a formula is one of these, or the product of two."""

    column: int  # in the matrix that the terms are made from
    source: int
    bend: int = 0  # which of a spline's non-linear terms, from 1


@dataclass(frozen=True)
class EncodedColumn:
    """One encoded column.

    Its kind is "continuous", "date" (days since 1970), "ordinal" or "categorical" (positions in `levels`),
    "flag" (1 where the value is `levels[0]`) or "text" (the weight of the term `levels[0]`).
    """

    name: str
    kind: str = "continuous"
    levels: tuple[str, ...] = ()
    source: int = 0  # position of the user's column
    scale: float = 1.0  # the user's units in one encoded unit
    # How a quantity is worked out from its cell, in this order. It is then less `centre`, over `scale`.
    part: str = "number"  # or length, embedding, days, or a cycle of a date
    fill: float | None = None  # for a gap
    log: tuple[float, float, float] | None = None  # sign, edge and margin, as the scaler has them
    bounds: tuple[float, float] | None = None
    centre: float = 0.0
    idf: float | None = None  # of a term that is weighted by tf-idf
    reference: str | None = None  # the commonest level of a category, which the others are compared with
    knots: tuple[float, ...] = ()  # of the spline that it is part of
    factors: tuple[Factor, ...] = ()

    @property
    def is_reference(self) -> bool:
        return self.kind == "flag" and self.levels[0] == self.reference

    @property
    def is_indicator(self) -> bool:
        return self.kind in ("flag", "text") or (self.kind == "ordinal" and len(self.levels) == 2)

    @property
    def term(self) -> str:
        """Its name in an equation."""
        return self.above(0.5) if self.is_indicator else self.name

    @property
    def label(self) -> str:
        return self.above(0.5) if self.kind in ("flag", "text") else self.name

    def equals(self, code: float) -> str:
        shown = self.levels[int(code)] if self.levels else f"{code:.6g}"
        return f"{self.name} = {shown}"

    def above(self, cut: float) -> str:
        return self._side(cut, upper=True)

    def at_most(self, cut: float) -> str:
        return self._side(cut, upper=False)

    def _side(self, cut: float, upper: bool) -> str:
        sign = ">" if upper else "<="
        if self.kind == "flag":
            return f"{self.name} {'=' if upper else '!='} {self.levels[0]}"
        if self.kind == "text":
            return f'{self.name} {"has" if upper else "lacks"} "{self.levels[0]}"'
        value = cut * self.scale + self.centre
        if self.kind == "date":
            moment = EPOCH + timedelta(days=value)
            return f"{self.name} {sign} {moment:%Y-%m-%d %H:%M}"
        if self.levels:
            position = min(max(math.floor(cut), 0), len(self.levels) - 1)
            if len(self.levels) == 2 and position == 0:
                return self.equals(upper)
            return f"{self.name} {sign} {self.levels[position]}"
        # Far from zero, the leading digits are the same in every row.
        shared = math.log10(max(abs(self.centre) / (max(abs(cut), 1) * self.scale), 1))
        return f"{self.name} {sign} {value:.{min(6 + int(shared), 16)}g}"


def date_parts(days: Array, circular: bool) -> Array:
    """The days since 1970, then the month, weekday and hour.

    With `circular`, each cycle is a sine and a cosine, so that December lies next to January.
    """
    missing = np.isnan(days)
    whole = np.floor(np.where(missing, 0, days)).astype(np.int64)
    month = whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    weekday = (whole + 3) % 7  # 1970 began on a Thursday
    cycles = np.column_stack([month, weekday, np.round((days - whole) * 24, 4)])
    if circular:
        angles = 2 * np.pi * cycles / [length for length, _ in CYCLES.values()]
        cycles = np.hstack([np.sin(angles), np.cos(angles)])
    cycles[missing] = np.nan
    return np.column_stack([days, cycles])


def date_outputs(name: str, source: int, circular: bool) -> list[EncodedColumn]:
    moment = EncodedColumn(name, "date", source=source, part="days")
    if circular:
        waves = [f"{wave} of the {part}" for wave in ("sine", "cosine") for part in CYCLES]
        return [moment, *(EncodedColumn(f"{name} ({wave})", source=source, part=wave) for wave in waves)]
    return [
        moment,
        *(
            EncodedColumn(
                f"{name} ({part})", "ordinal" if levels else "continuous", levels, source, part=part
            )
            for part, (_, levels) in CYCLES.items()
        ),
    ]


def cut_texts(cuts: Array, fewest: int = 6) -> list[str]:
    """The cuts in few digits, but enough to keep their whole part and to tell them apart."""
    whole_digits = len(f"{np.abs(cuts).max(initial=0):.0f}")
    for digits in range(min(max(fewest, whole_digits + 1), 17), 18):
        texts = [f"{cut:.{digits}g}" for cut in cuts]
        if len(set(texts)) == len(texts):
            break
    return texts
