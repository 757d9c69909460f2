"""A scorecard as it is printed: its bins, their points, and the scale of those points."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tenfold.arrays import Array

LONGEST_REASON = 60  # characters of a value


@dataclass(frozen=True)
class Scale:
    """At `points` the odds against the positive class are `odds` to 1, and `pdo` more points double them."""

    points: float
    odds: float
    pdo: float

    @property
    def factor(self) -> float:
        return self.pdo / math.log(2)

    def log_odds(self, points: ArrayLike) -> Array:
        """Of the positive class."""
        return np.asarray((self.points - np.asarray(points)) / self.factor - math.log(self.odds))

    def points_at(self, log_odds: ArrayLike) -> Array:
        return np.asarray(self.points - (np.asarray(log_odds) + math.log(self.odds)) * self.factor)


@dataclass(frozen=True)
class Bin:
    column: str
    bin: str
    rows: int
    positives: int | None  # None, as is the rate, where they would tell the class of a few rows
    event_rate: float | None  # by weight, as are the next two
    woe: float
    information_value: float  # the bin's part of the column's
    points: int

    @property
    def reason(self) -> str:
        return f"{self.column} = {self.bin[:LONGEST_REASON]}{'...' * (len(self.bin) > LONGEST_REASON)}"


@dataclass(frozen=True)
class Band:
    """The held-out rows that got from `low` to `high` points. None is an open end."""

    low: int | None
    high: int | None
    rows: int
    event_rate: float


@dataclass(frozen=True)
class Card:
    bins: tuple[Bin, ...]  # column by column
    scale: Scale  # as it was fitted, which a recalibration leaves behind
    bands: tuple[Band, ...] = ()

    @property
    def columns(self) -> dict[str, list[Bin]]:
        columns: dict[str, list[Bin]] = {}
        for each in self.bins:
            columns.setdefault(each.column, []).append(each)
        return columns

    @property
    def extremes(self) -> Array:
        """(2, columns): each column's fewest points, and its most."""
        points = [[each.points for each in bins] for bins in self.columns.values()]
        return np.array([[min(each) for each in points], [max(each) for each in points]])

    @property
    def margins(self) -> Array:
        """(2, bins): the points that a bin gains on its column's worst, and that it loses on the best."""
        sizes = [len(each) for each in self.columns.values()]
        return np.asarray(np.abs(self.extremes.repeat(sizes, axis=1) - [each.points for each in self.bins]))
