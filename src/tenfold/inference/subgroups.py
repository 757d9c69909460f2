"""Counts and estimates for each subgroup that a column marks out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.frames import as_text
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table
from tenfold.data.task import class_totals
from tenfold.inference.intervals import UNDEFINED, Estimate, difference, fixed_estimates, quotient
from tenfold.scoring.metrics import METRICS
from tenfold.scoring.outcomes import Outcomes

# Rules of thumb, for a table that can be read.
MOST_NUMBERS = 12  # a numeric or date column with more values is cut into quartiles
MOST_CATEGORIES = 60  # beyond these, the smallest are pooled
MOST_PERIODS = 36
FEWEST_ROWS = 10  # a smaller subgroup is not judged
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
    enough_draws = max(10_000_000 // len(rows), 200)  # all subgroups together cost about as much as the whole
    compared = [name for name in FAIRNESS if not METRICS[name].obstacle(outcomes)]
    metrics, found = list(dict.fromkeys([*metrics, *compared])), list[Subgroup]()
    for column, cells in columns.items():
        members = []
        for value, index in subgroups_of(cells):
            part = outcomes.take(index)
            own_weights, own_groups = (None if each is None else each[index] for each in (weights, groups))
            truth = part.truth[np.unique(rows[index], return_index=True)[1]]
            estimates = dict.fromkeys(metrics, UNDEFINED)
            if not (too_small := len(truth) < FEWEST_ROWS):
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
        spelt = [typed.dt.strftime(form) for form in ("%Y-%m", "%G-W%V", "%Y-%m-%d", "%Y-%m-%d %Hh")]
        longer = [typed.dt.strftime("%Y-Q") + typed.dt.quarter().cast(pl.String), typed.dt.strftime("%Y")]
        fitting = (each for each in (*spelt, *longer) if 2 <= each.drop_nulls().n_unique() <= MOST_PERIODS)
        typed = next(fitting, typed)
    elif typed.dtype.is_numeric() and typed.n_unique() <= MOST_PERIODS:
        names = _texts(typed.drop_nulls().unique().sort().to_list(), False)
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
    else:
        largest = np.sort(np.argsort(-np.diff(edges), kind="stable")[:MOST_CATEGORIES])
        spans = [(int(edges[at]), int(edges[at + 1])) for at in largest]
    ends = _texts(
        [values[at] for start, stop in spans for at in (start, stop - 1)], len(spans) < len(edges) - 1
    )
    pooled = np.ones(len(values), dtype=bool)
    for (start, stop), first, last in zip(spans, ends[::2], ends[1::2], strict=True):
        parts.append((first if first == last else f"{first} to {last}", np.sort(positions[start:stop])))
        pooled[start:stop] = False
    if pooled.any():
        parts.append((f"({len(edges) - 1 - len(spans):,} more)", np.sort(positions[pooled])))
    if cells.has_nulls():
        parts.append((None, cells.is_null().arg_true().to_numpy()))
    return parts


def _texts(values: list[Any], rounded: bool) -> list[str]:
    """Rounded numbers keep as many digits as it takes to tell them apart."""
    if all(isinstance(value, datetime) and value.time() == time() for value in values):
        return [str(value.date()) for value in values]
    if rounded and all(isinstance(value, float) for value in values):
        for digits in range(4, 17):
            short = [value if value.is_integer() else float(f"{value:.{digits}g}") for value in values]
            if len(set(short)) == len(set(values)):
                values = short
                break
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values]
