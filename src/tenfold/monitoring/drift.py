"""Whether new rows are distributed like the training rows."""

import math

import numpy as np

from tenfold.arrays import Array
from tenfold.data.columns import Column
from tenfold.errors import listing
from tenfold.features.outputs import cut_texts
from tenfold.runtime.model import Histogram
from tenfold.runtime.schema import FeatureBlock

MOST_ROWS = 20_000  # enough for each bin's share to half a point
# The rest are rules of thumb, which the tests hold to their rate of false alarms.
MOST_BINS = 8
ROWS_A_BIN = 10  # so that no bin describes one person
FEWEST_ROWS = 10
LEAST_MOVED = 0.25  # the share of rows that would have to change bins for the two tables to match
FALSE_ALARM_RATE = 1e-4  # over all columns together


def profile_of(block: FeatureBlock) -> tuple[Histogram, ...]:
    values = block.values
    if len(values) < 2 * ROWS_A_BIN:
        return ()
    if len(values) > MOST_ROWS:
        values = values[np.random.default_rng(0).choice(len(values), MOST_ROWS, replace=False)]
    # New rows are expected to have new dates.
    kept = [(at, column) for at, column in enumerate(block.columns) if column.kind != "date"]
    return tuple(_histogram(at, column, values[:, at]) for at, column in kept)


class Drift:
    """Is fed the new rows a block at a time. How they are divided does not change what it says."""

    def __init__(self, profile: tuple[Histogram, ...]) -> None:
        self._histograms = profile
        self._counts = [np.zeros(len(histogram.counts), dtype=np.int64) for histogram in profile]
        self._columns: tuple[Column, ...] = ()
        self._rows = 0

    def add(self, block: FeatureBlock) -> None:
        self._columns = block.columns
        self._rows += len(block)
        for histogram, counts in zip(self._histograms, self._counts, strict=True):
            counts += histogram.count(block.values[:, histogram.position])

    def columns(self) -> list[str]:
        """Those that have changed, the most changed first."""
        return [self._columns[histogram.position].name for histogram, _ in self._changed()]

    def messages(self, subject: str = "These rows") -> list[str]:
        if not (changed := self._changed()):
            return []
        histogram, counts = changed[0]
        column, others = self._columns[histogram.position], self.columns()[1:]
        also = f" {listing(others, 3)} changed too." if others else ""
        evidence = _evidence(histogram, column, counts)
        return [
            f'{subject} look unlike the training rows: "{column.name}" {evidence}.{also} '
            "The estimated scores may not hold: check units and source, or train on rows like these."
        ]

    def _changed(self) -> list[tuple[Histogram, Array]]:
        if self._rows < FEWEST_ROWS:
            return []
        found = []
        for histogram, counts in zip(self._histograms, self._counts, strict=True):
            table = np.array([histogram.counts, counts])
            moved = np.abs(table[0] / table[0].sum() - counts / self._rows).sum() / 2
            if moved >= LEAST_MOVED and _p_value(table) < FALSE_ALARM_RATE / len(self._histograms):
                found.append((moved, histogram, counts))
        return [(histogram, counts) for _, histogram, counts in sorted(found, key=lambda each: -each[0])]


def _histogram(position: int, column: Column, values: Array) -> Histogram:
    from tenfold.features.discretization import frequency_cuts  # which predicting must not load

    known = values[~np.isnan(values)]
    cuts, levels = [], []
    if column.levels:
        sizes = np.bincount(known[known >= 0].astype(np.int64))
        common = np.argsort(-sizes, kind="stable")[:MOST_BINS]
        levels = common[sizes[common] >= ROWS_A_BIN].tolist()
    elif (bins := min(MOST_BINS, len(known) // ROWS_A_BIN)) > 1:
        found = frequency_cuts(known, np.ones(len(known)), bins)
        below = np.searchsorted(np.sort(known), found, side="right")
        cuts = found[np.minimum(below, len(known) - below) >= ROWS_A_BIN].tolist()
    return Histogram(position, cuts, levels, Histogram(position, cuts, levels, []).count(values).tolist())


def _p_value(table: Array) -> float:
    """The G-test that two rows of counts come from one distribution."""
    table = table[:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    half = max(float(table[table > 0] @ np.log((table / expected)[table > 0])), 1e-300)
    # The chi-squared tail is a finite sum for whole degrees of freedom, so predicting needs no SciPy.
    shapes = np.arange(table.shape[1] - 1, 1, -2) / 2
    terms = (math.exp((shape - 1) * math.log(half) - half - math.lgamma(shape)) for shape in shapes)
    return sum(terms) + (math.erfc(math.sqrt(half)) if table.shape[1] % 2 == 0 else 0)


def _evidence(histogram: Histogram, column: Column, counts: Array) -> str:
    """Of the statements that the bins allow, the one whose share of the rows has changed most."""
    shares = np.array([histogram.counts, counts]) / [[sum(histogram.counts)], [counts.sum()]]
    claims = {"is empty": shares[:, -1]}
    if histogram.levels:
        claims |= {f'is "{column.levels[level]}"': shares[:, at] for at, level in enumerate(histogram.levels)}
        claims["is none of its usual categories"] = shares[:, -2]
    verb, unit = ("has", " words") if column.kind == "text" else ("is", "")
    for at, cut in enumerate(cut_texts(np.array(histogram.cuts))):
        claims[f"{verb} at most {cut}{unit}"] = shares[:, : at + 1].sum(axis=1)
        claims[f"{verb} over {cut}{unit}"] = shares[:, at + 1 : -1].sum(axis=1)
    claim, (before, now) = max(claims.items(), key=lambda item: item[1][1] - item[1][0])
    return f"{claim} in {now:.0%} of them, against {before:.0%} in training"
