"""Counts and estimates for each subgroup that a column marks out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.frames import as_text
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table
from tenfold.data.task import class_totals
from tenfold.inference.bootstrap import draw_count
from tenfold.inference.intervals import UNDEFINED, Estimate, difference, fixed_estimates, quotient
from tenfold.inference.sample_size import ROWS_TO_JUDGE
from tenfold.scoring.metrics import METRICS
from tenfold.scoring.outcomes import Outcomes

# These keep the table of subgroups short enough to read.
MOST_NUMBERS = 12  # a numeric or date column with more values is cut into quartiles
MOST_CATEGORIES = 60  # beyond these, the smallest are pooled
MOST_PERIODS = 36
# The lengths of a period, in the order in which they are preferred, and how each is named.
PERIODS = {"1mo": "%Y-%m", "1w": "%G-W%V", "1d": "%Y-%m-%d", "1h": "%Y-%m-%d %Hh"}
PERIODS |= dict.fromkeys(["10m", "1m"], "%Y-%m-%d %H:%M") | {"1q": "%Y-Q%q", "1y": "%Y"}
# Those of demographic parity and of equalized odds.
FAIRNESS = ("positive_rate", "recall", "false_positive_rate")


@dataclass(frozen=True)
class Gap:
    """A subgroup's share against that of the reference subgroup."""

    difference: Estimate
    ratio: Estimate


@dataclass(frozen=True)
class Subgroup:
    """The rows that share a value of a column. Counts are of source rows, unweighted."""

    column: str
    value: str | None  # None for the missing cells
    rows: int
    classes: list[int]
    estimates: dict[str, Estimate]
    too_small: bool = False  # so its estimates are undefined
    reference: bool = False  # the largest of its column
    gaps: dict[str, Gap] = field(default_factory=dict)


def score_subgroups(
    outcomes: Outcomes,
    columns: Mapping[str, pl.Series],
    metrics: Sequence[str],
    rows: Array,
    weights: Array | None,
    groups: Array | None,
    seed: int,
) -> list[Subgroup]:
    """A String column is typed as a file's would be. An Enum or Categorical one stays categories."""
    enough_draws = draw_count(len(rows))  # all subgroups together cost about as much as the whole
    compared = [name for name in FAIRNESS if not METRICS[name].obstacle(outcomes)]
    metrics, found = list(dict.fromkeys([*metrics, *compared])), list[Subgroup]()
    for column, cells in columns.items():
        members = []
        for value, index in subgroups_of(cells):
            part = outcomes.take(index)
            own_weights, own_groups = (None if each is None else each[index] for each in (weights, groups))
            truth = part.truth[np.unique(rows[index], return_index=True)[1]]
            estimates = dict.fromkeys(metrics, UNDEFINED)
            if not (too_small := len(truth) < ROWS_TO_JUDGE):
                estimates = fixed_estimates(
                    part, metrics, rows[index], own_weights, own_groups, seed, enough_draws
                )
            classes = class_totals(truth, outcomes.classes).tolist()
            members.append(Subgroup(column, value, len(truth), classes, estimates, too_small))
        found += _with_gaps(members, compared)
    return found


def _with_gaps(members: list[Subgroup], metrics: list[str]) -> Iterator[Subgroup]:
    largest = max(members, key=lambda member: (member.value is not None, member.rows))
    for member in members:
        pairs = {name: (member.estimates[name], largest.estimates[name]) for name in metrics}
        gaps = {name: Gap(difference(*pair), quotient(*pair)) for name, pair in pairs.items()}
        yield replace(member, reference=True) if member is largest else replace(member, gaps=gaps)


def subgroups_of(cells: pl.Series) -> list[tuple[str | None, Array]]:
    """Each subgroup's name and positions, in the order of the values, with the missing last."""
    return _subgroups(_typed(cells.alias("cells")))


def periods_of(cells: pl.Series) -> list[tuple[str | None, Array]]:
    """The same for a column of times: months, or the next unit that gives a useful number of periods."""
    typed = _typed(cells.alias("cells"))
    if typed.dtype.is_temporal():
        times = typed.cast(pl.Datetime("us")) if typed.dtype == pl.Date else typed
        starts = {unit: times.dt.truncate(unit) for unit in PERIODS}
        counts = {unit: each.drop_nulls().n_unique() for unit, each in starts.items()}
        # Two may be the ends of a month, one minute either side of midnight. Of three, one is whole.
        fitting = (unit for least in (3, 2, 1) for unit in PERIODS if least <= counts[unit] <= MOST_PERIODS)
        if unit := next(fitting, None):
            typed = starts[unit].dt.strftime(PERIODS[unit])
    elif typed.dtype.is_numeric() and typed.n_unique() <= MOST_PERIODS:
        names = _texts(typed.drop_nulls().unique().sort().to_list())
        typed = typed.replace_strict(typed.drop_nulls().unique().sort(), names, return_dtype=pl.Enum(names))
    return _subgroups(typed)


def _typed(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return pl.Series("cells", [as_text(cell) for cell in cells.to_list()], pl.String)
    if cells.dtype == pl.String:
        return decide_columns(Table("", cells.to_frame()), ["cells"]).frame["cells"]
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def _subgroups(cells: pl.Series) -> list[tuple[str | None, Array]]:
    by_value = cells.to_frame().with_row_index().drop_nulls().sort("cells", maintain_order=True)
    values, positions = by_value["cells"], by_value["index"].to_numpy()
    edges = np.append(0, values.rle().struct.field("len").to_numpy().cumsum(dtype=np.intp))
    parts: list[tuple[str | None, Array]] = []
    if (cells.dtype.is_numeric() or cells.dtype.is_temporal()) and len(edges) - 1 > MOST_NUMBERS:
        # Cutting at the nearest change of value keeps equal values together.
        cuts = {int(edges[np.abs(edges - len(values) * quarter / 4).argmin()]) for quarter in range(5)}
        if len(cuts) == 2:
            cuts.add(int(edges[1] if edges[1] > len(values) / 2 else edges[-2]))
        spans = list(pairwise(sorted(cuts)))
        names = _range_names([_between(values[start - 1], values[start]) for start, _ in spans[1:]])
    else:
        largest = np.sort(np.argsort(-np.diff(edges), kind="stable")[:MOST_CATEGORIES])
        spans = [(int(edges[at]), int(edges[at + 1])) for at in largest]
        names = _texts([values[start] for start, _ in spans])
    pooled = np.ones(len(values), dtype=bool)
    for (start, stop), name in zip(spans, names, strict=True):
        parts.append((name, np.sort(positions[start:stop])))
        pooled[start:stop] = False
    if pooled.any():
        parts.append((f"({len(edges) - 1 - len(spans):,} more)", np.sort(positions[pooled])))
    if cells.has_nulls():
        parts.append((None, cells.is_null().arg_true().to_numpy()))
    return parts


def _between(below: Any, above: Any) -> Any:
    """The roundest value that is over one and no more than the other, so that a range names nobody's cell."""
    if isinstance(above, date):
        ends = pl.Series([below, above]).cast(pl.Datetime("us"))
        starts = (ends.dt.truncate(unit)[1] for unit in ("1y", "1mo", "1d", "1h", "1m", "1s", "1us"))
        return next(start for start in starts if start > ends[0])
    if not isinstance(above, int | float):
        return above
    rounded = (float(f"{below / 2 + above / 2:.{digits}g}") for digits in range(1, 18))
    whole = below % 1 == above % 1 == 0
    return next((each for each in rounded if below < each <= above and not (whole and each % 1)), above)


def _range_names(cuts: list[Any]) -> list[str]:
    texts = _texts(cuts)
    under, over = ("before", "or later") if isinstance(cuts[0], date) else ("under", "or more")
    inner = (f"{low} to {under} {high}" for low, high in pairwise(texts))
    return [f"{under} {texts[0]}", *inner, f"{texts[-1]} {over}"]


def _texts(values: list[Any]) -> list[str]:
    if all(isinstance(value, datetime) and value.time() == time() for value in values):
        return [str(value.date()) for value in values]
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values]
