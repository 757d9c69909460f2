"""Whether new rows, their scores and their decisions are distributed like those of training."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from tenfold.arrays import Array
from tenfold.data.columns import KINDS_WITH_LEVELS, Column
from tenfold.data.privacy import fewest_rows, level_counts, quantiles
from tenfold.errors import listing
from tenfold.evaluation.reservoir import Reservoir
from tenfold.features.intervals import frequency_cuts
from tenfold.features.outputs import cut_texts
from tenfold.inference.sample_size import ROWS_TO_CLEAR, ROWS_TO_JUDGE
from tenfold.runtime.memory import SCORE_BINS, Histogram
from tenfold.runtime.schema import FeatureBlock

PROFILED_ROWS = 20_000  # enough for each bin's share to half a point
BINS = 10  # deciles, as is usual for the population stability index
MOST_LEVELS = 20
ROWS_A_BIN = 10  # so that no bin describes one person
# benchmarks/checking.py measures the false alarms and the power that the rest give.
NEW_LEVEL_SHARE = 0.02  # of the rows, from which a new level gets a bin of its own
MEDIAN_MOVED = 0.1  # the share of the training rows between the two medians, from which they are named
OTHER_UNIT = 8  # times, from which a change in the median suggests another unit
# A refitted model's scores differ a little from the held-out ones, so a row's must move this far on average:
SCORES_MOVED, SCORES_MOVED_OF_SPREAD = 0.02, 0.2
DECISIONS_DISTANCE = 0.05  # such as from 30% of the rows to 40%, or from 2% to 6%
PLAIN_MOVE = 0.1  # of a share or a mean score. It is drift, or else the rows are too few to tell


@dataclass(frozen=True)
class Alarm:
    """A drift must be both real and large enough to matter."""

    rate: float  # of false alarms, over all columns together
    distance: float  # the least population stability index

    def shared(self, tests: int) -> "Alarm":
        return replace(self, rate=self.rate / tests)


# By custom, an index of 0.1 is a moderate shift. A warning that nobody asked for needs more.
ASKED, UNASKED = Alarm(0.005, 0.1), Alarm(1e-4, 0.15)


@dataclass(frozen=True)
class Shift:
    """The fields are keys of `check --json`."""

    drifted: bool | None  # None if the rows, then or now, are too few to tell
    distance: float | None
    p_value: float | None
    message: str
    bins: list[str]
    training: list[float]  # each bin's share
    new: list[float]


def any_drift(shifts: Iterable[Shift]) -> bool | None:
    """None unless one has drifted, or there are some and none has."""
    found = {each.drifted for each in shifts}
    return True if True in found else False if found == {False} else None


def _drifted(table: Array, real: bool, large: bool, moved: float = 0.0) -> bool | None:
    """Of the counts then and now. `moved` is the change in the figure that the message gives."""
    rows, plain = table.sum(axis=1), abs(moved) >= PLAIN_MOVE
    if real and (large or plain) and rows[1] >= ROWS_TO_JUDGE:
        return True
    return None if plain or round(rows.min()) < ROWS_TO_CLEAR else False


def profile_of(block: FeatureBlock) -> tuple[Histogram, ...]:
    if len(block) < 2 * ROWS_A_BIN:
        return ()
    rows = np.random.default_rng(0).permutation(len(block))[:PROFILED_ROWS]
    return tuple(_histogram(at, column, block.values[:, at], rows) for at, column in enumerate(block.columns))


class Drift:
    """Is fed the new rows a block at a time. How they are divided does not change what it says."""

    def __init__(self, profile: tuple[Histogram, ...]) -> None:
        self._histograms = profile
        self._counts = [np.zeros(len(histogram.counts), dtype=np.int64) for histogram in profile]
        self._unlisted = np.zeros(len(profile), dtype=np.int64)
        self._columns: tuple[Column, ...] = ()
        self._sample = Reservoir(min(5000, 2_000_000 // (len(profile) + 1)))  # for the medians

    def add(self, block: FeatureBlock) -> None:
        self._columns = block.columns
        self._sample.add({"values": block.values})
        for histogram, counts in zip(self._histograms, self._counts, strict=True):
            counts += histogram.count(block.values[:, histogram.position])
        self._unlisted += (block.values[:, [each.position for each in self._histograms]] == -1).sum(axis=0)

    @property
    def values(self) -> Array:
        """Of a sample of the rows."""
        return self._sample.arrays["values"]

    def shifts(self, alarm: Alarm, new_levels: Mapping[str, Counter[str]]) -> dict[str, Shift]:
        """Of every column. `new_levels` counts the categories that training never saw."""
        found = {}
        for histogram, counts, unlisted in zip(self._histograms, self._counts, self._unlisted, strict=True):
            if self._sample.seen:
                column = self._columns[histogram.position]
                found[column.name] = self._shift(
                    histogram, counts, int(unlisted), new_levels.get(column.name, Counter()), alarm
                )
        return found

    def warning(
        self, new_levels: Mapping[str, Counter[str]], subject: str = "These rows"
    ) -> tuple[str, str] | None:
        """For someone who has not asked: the most changed column, and a message."""
        shifts = self.shifts(UNASKED, new_levels) if self._sample.seen >= ROWS_TO_JUDGE else {}
        names = sorted(
            (name for name in shifts if shifts[name].drifted), key=lambda name: -(shifts[name].distance or 0)
        )
        if not names:
            return None
        also = f" {listing(names[1:], 3)} changed too." if names[1:] else ""
        return names[0], (
            f'{subject} look unlike the training rows. In "{names[0]}", {shifts[names[0]].message}.{also} '
            "The estimated scores may not hold: check units and source. `tenfold check` says more."
        )

    def _shift(
        self, histogram: Histogram, counts: Array, unlisted: int, new_levels: Counter[str], alarm: Alarm
    ) -> Shift:
        column, table = self._columns[histogram.position], np.array([histogram.counts, counts])
        bins, claims = _bins(histogram, column)
        rest, new = len(bins) - 2, "new or rare" if column.has_rare else "new"
        parts = []  # that get a bin out of the rest: its name, its statement, and its rows then and now
        for level, count in sorted(new_levels.items(), key=lambda item: (-item[1], item[0]))[:1]:
            # A recalibrated model's profile may have counted that very level, among the unlisted ones.
            usual = histogram.expects_unlisted(unlisted, self._sample.seen)
            if count >= max(ROWS_A_BIN, NEW_LEVEL_SHARE * self._sample.seen) and not usual:
                parts.append((f"{level} ({new})", f'are "{level}", a {new} level', [0, count]))
                unlisted -= count
        if histogram.unlisted is not None and unlisted >= ROWS_A_BIN:
            parts.append((f"({new} levels)", f"are {new} levels", [histogram.unlisted, unlisted]))
        for name, claim, rows in parts:
            table[:, rest] -= rows
            table = np.insert(table, -1, rows, axis=1)
            bins.insert(-1, name)
            claims = {claim: [len(bins) - 2]} | {key: each for key, each in claims.items() if each != [rest]}
        shares = table / table.sum(axis=1, keepdims=True)
        moved = {claim: shares[:, places].sum(axis=1) for claim, places in claims.items()}
        # A fall in one share is better told as the rise of another. Blanks have no other.
        risen = {claim for claim, (before, now) in moved.items() if now > before} | {"are blank"}
        sizes = {claim: _stability_index(_against_the_rest(table, claims[claim])) for claim in risen}
        claim = max(moved, key=lambda claim: sizes.get(claim, 0))
        before, now = moved[claim]
        message = f"{_percent(now)} {claim}, and {_percent(before) if before else 'none'} were in training"
        if claim != "are blank" and histogram.median is not None:
            message = self._median_message(histogram, shares[0]) or message
        distance, p_value = _stability_index(table), _p_value(table)
        drifted = _drifted(table, p_value < alarm.rate / len(self._histograms), distance >= alarm.distance)
        only = {"date": " in its gaps (new rows have new dates)", "text": " in its length"}.get(
            column.kind, ""
        )
        if not drifted:
            message = "the rows are too few to tell" if drifted is None else f"no drift was found{only}"
        return Shift(drifted, distance, p_value, message, bins, *shares.tolist())

    def _median_message(self, histogram: Histogram, shares: Array) -> str | None:
        values = self.values[:, histogram.position]
        if np.isnan(values).all() or histogram.median is None or not histogram.cuts:
            return None
        before, now = histogram.median, float(np.nanmedian(values))
        below = np.interp([before, now], histogram.cuts, shares[:-2].cumsum() / shares[:-1].sum())
        if abs(below[1] - below[0]) < MEDIAN_MOVED and histogram.cuts[0] < now <= histogram.cuts[-1]:
            return None
        digits = next((at for at in range(3, 17) if f"{before:.{at}g}" != f"{now:.{at}g}"), 17)
        first, second = (f"{float(f'{each:.{digits}g}'):,.15g}" for each in (before, now))
        # Around zero, any shift is many times the median.
        one_sign = histogram.cuts[1] * histogram.cuts[-2] >= 0
        times = max(now / before, before / now) if one_sign and before * now > 0 else 1
        unit = f" ({float(f'{times:.2g}'):,g} times: is it in another unit?)" if times >= OTHER_UNIT else ""
        subject = (
            "the median number of words" if self._columns[histogram.position].kind == "text" else "the median"
        )
        return f"{subject} {'rose' if now > before else 'fell'} from {first} to {second}{unit}"


def _nearest(references: Array, now: Array) -> Array:
    """The mix of the held-out rows' counts and the training rows' that is most like the new ones.

    The first are of the splits' models, and the second are too sure, so unchanged rows lie between the two.
    """
    shares = references / references.sum(axis=1, keepdims=True)
    mixes = np.linspace(shares[0], shares[-1], 5) * references.sum(axis=1).min()
    return np.asarray(min(mixes, key=lambda mix: np.abs((mix / mix.sum() - now / now.sum()).cumsum()).sum()))


def score_shift(before: Array, now: Array, mean: float, subject: str, alarm: Alarm = ASKED) -> Shift:
    """From the `score_counts` of training and of the new rows. `mean` is the new rows' exact mean score."""
    before = _nearest(before, now)
    fine, middles = np.array([before, now], dtype=float), np.arange(0.5, SCORE_BINS) / SCORE_BINS
    table, shares = fine.reshape(2, BINS, -1).sum(axis=2), fine / fine.sum(axis=1, keepdims=True)
    travelled = np.abs((shares[1] - shares[0]).cumsum()).mean()  # Wasserstein's distance
    spread = shares[0] @ np.abs(middles - shares[0] @ middles)
    distance, p_value = _stability_index(table), _p_value(table)
    large = distance >= alarm.distance and travelled >= max(SCORES_MOVED, SCORES_MOVED_OF_SPREAD * spread)
    # The bins' middles miss both means alike, so their gap is taken from the bins.
    earlier = min(max(mean - (shares[1] - shares[0]) @ middles, 0), 1)
    drifted = _drifted(table, p_value < alarm.rate, bool(large), mean - earlier)
    message = f"{subject} is {mean:.1%} on average, against about {earlier:.1%} in training"
    bins = [f"{at / BINS:.0%} to {(at + 1) / BINS:.0%}" for at in range(BINS)]
    return Shift(
        drifted, distance, p_value, message, bins, *(table / table.sum(axis=1, keepdims=True)).tolist()
    )


def decision_shift(
    before: Array, now: Array, names: tuple[str, ...], positive: int | None, alarm: Alarm = ASKED
) -> Shift:
    """From the `decision_counts` of the held-out rows and the new ones, for the class that moved most."""
    counts = np.array([before, now], dtype=float)
    tables = [np.column_stack([each, counts[:, -1] - each]).clip(0) for each in counts.T[:-1]]
    distances = [_stability_index(table) for table in tables]
    at = int(np.argmax(distances)) if positive is None else positive
    p_value = min(_p_value(tables[at]) * (len(names) if positive is None else 1), 1)
    shares, large = counts[:, :-1] / counts[:, -1:], distances[at] >= DECISIONS_DISTANCE
    drifted = _drifted(tables[at], p_value < alarm.rate, large, shares[1, at] - shares[0, at])
    message = (
        f'{shares[1, at]:.1%} of the rows are called "{names[at]}", against {shares[0, at]:.1%} in training'
    )
    return Shift(drifted, distances[at], p_value, message, list(names), *shares.tolist())


def _histogram(position: int, column: Column, every: Array, rows: Array) -> Histogram:
    """Of the sampled `rows`."""
    values = every[rows]
    known = values[~np.isnan(values)]
    cuts, levels, median, unlisted = [], [], None, None
    if column.kind in KINDS_WITH_LEVELS:
        sizes = level_counts(column, known)
        common = np.argsort(-sizes, kind="stable")[:MOST_LEVELS]
        levels = common[sizes[common] >= ROWS_A_BIN].tolist()
        scarce = np.flatnonzero(level_counts(column, every) <= fewest_rows(len(every)))
        unlisted = int(np.isin(known, [-1, *scarce]).sum())
    elif column.kind != "date" and len(known) >= ROWS_A_BIN:  # new rows have new dates
        low, middle, high = quantiles(values[:, None], [0, 0.5, 1])[:, 0]
        if low < high:
            known, step = known.clip(low, high), 10.0 ** (math.floor(math.log10(high - low)) - 1)
            shared_digits = max(math.floor(math.log10(np.abs(known).max() / np.ptp(known))), 0)  # as of years
            cuts, median = _cuts(known, step), float(f"{middle:.{4 + shared_digits}g}")
    counts = Histogram(position, cuts, levels, []).count(values).tolist()
    return Histogram(position, cuts, levels, counts, median, unlisted)


def _cuts(known: Array, step: float) -> list[float]:
    """Bins of about equal size, and one beyond each end. An end that few rows share is rounded."""
    distinct, counts = np.unique(known, return_counts=True)
    capped = counts.astype(float)
    for _ in range(BINS):  # a value that most rows have would leave no bins for the others
        capped = capped.clip(max=max(capped.sum() / BINS, ROWS_A_BIN))
    cuts, taken = list[float](), 0
    for cut in frequency_cuts(distinct, capped, BINS).tolist():
        below = int(counts[distinct <= cut].sum())
        if min(below - taken, len(known) - below) >= ROWS_A_BIN:
            cuts, taken = [*cuts, cut], below
    low = distinct[0] - step / 1000 if counts[0] >= ROWS_A_BIN else (math.ceil(distinct[0] / step) - 1) * step
    high = distinct[-1] + step / 1000 if counts[-1] >= ROWS_A_BIN else (distinct[-1] // step + 1) * step
    return [float(low), *cuts, float(high)]


def _bins(histogram: Histogram, column: Column) -> tuple[list[str], dict[str, list[int]]]:
    """Each bin's name; and the statements that the bins allow, each with the bins that it covers."""
    claims = {"are blank": [-1]}
    if not histogram.cuts:
        names = [column.levels[level] for level in histogram.levels]
        claims |= {f'are "{name}"': [at] for at, name in enumerate(names)}
        if names:
            claims["are none of the usual categories"] = [len(names)]
        return [*names, "(others)" if names else "(any value)", "(missing)"], claims
    cuts, unit = cut_texts(np.array(histogram.cuts), fewest=3), " words long" if column.kind == "text" else ""
    for at, cut in enumerate(cuts):
        claims[f"are at most {cut}{unit}"] = list(range(at + 1))
        claims[f"are over {cut}{unit}"] = list(range(at + 1, len(cuts) + 1))
    inner = [f"{low} to {high}" for low, high in pairwise(cuts)]
    claims |= {f"are from {span}{unit}": [at] for at, span in enumerate(inner, 1)}
    return [f"up to {cuts[0]}", *inner, f"over {cuts[-1]}", "(missing)"], claims


def _against_the_rest(table: Array, places: list[int]) -> Array:
    inside = table[:, places].sum(axis=1)
    return np.column_stack([inside, table.sum(axis=1) - inside])


def _percent(share: float) -> str:
    return f"{share:.0%}" if share == 0 or 0.01 <= share <= 0.99 or share == 1 else f"{share:.1%}"


def _stability_index(table: Array) -> float:
    """Of two rows of counts. A bin that one side lacks counts there as half a row of the larger side."""
    totals = table.sum(axis=1, keepdims=True)
    shares = np.maximum(table[:, table.any(axis=0)] / totals, 0.5 / totals.max())
    return float((shares[1] - shares[0]) @ np.log(shares[1] / shares[0]))


def _p_value(table: Array) -> float:
    """The G-test that two rows of counts come from one distribution."""
    table = table[:, table.any(axis=0)]
    if table.shape[1] < 2:
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    half = max(float(table[table > 0] @ np.log((table / expected)[table > 0])), 1e-300)
    # The chi-squared tail is a finite sum for whole degrees of freedom, so predicting needs no SciPy.
    shapes = np.arange(table.shape[1] - 1, 1, -2) / 2
    terms = (math.exp((shape - 1) * math.log(half) - half - math.lgamma(shape)) for shape in shapes)
    return min(sum(terms) + (math.erfc(math.sqrt(half)) if table.shape[1] % 2 == 0 else 0), 1.0)
