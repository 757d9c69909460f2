"""The data, for a comparison and an inspection: class shares, and each column's gaps and distribution."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tenfold.data.privacy import fewest_rows
from tenfold.data.profile import BinCounts, ColumnProfile, LevelCounts
from tenfold.report import plots
from tenfold.report.blocks import Block, Chart, Charts, Figure, Grid, Row, Text
from tenfold.report.wording import UNDEFINED

MOST_CLASSES = 30
MOST_CLASSES_AS_BARS = 3
MOST_LISTED = 2500
SIDE_BY_SIDE = 4


def share_blocks(classes: Mapping[str, int], rows: int, noun: str = "class") -> list[Block]:
    shown = sorted(classes.items(), key=lambda item: -item[1])[:MOST_CLASSES]
    shares = [count / rows for _, count in shown]
    texts = [f"{count:,} ({count / rows:.1%})" for _, count in shown]
    bars = plots.bars(shares, text=texts, textposition="outside", cliponaxis=False, hoverinfo="skip")
    y = plots.named_axis(noun.capitalize(), [name for name, _ in shown], range=[len(shown) - 0.5, -0.5])
    figure = plots.figure(
        [bars],
        plots.share_axis("Share of rows") | {"range": [0, max(shares) * 1.45]},
        y,
        100 + 22 * len(shown),
    )
    aid = f"The rarer a {noun}, the less there is to learn it from."
    if len(shown) < len(classes):
        aid += f" These are the {len(shown)} commonest of {len(classes):,}."
    return [Charts([Chart("classes", f"{noun.capitalize()} balance: the rows of each", aid, [figure])])]


def distribution_blocks(
    profiles: Sequence[ColumnProfile],
    classes: Mapping[str, int] | None,
    name_rare: bool = False,
    noun: str = "class",
) -> list[Block]:
    drawn = [profile for profile in profiles if profile.distribution][:100]
    figures = [_distribution(profile, classes, name_rare, noun) for profile in drawn]
    aid = (
        f"Where the shape differs by {noun}, the column tells them apart."
        if classes
        else "How its values spread."
    )
    if classes and len(classes) > MOST_CLASSES_AS_BARS:
        aid = f"The shade is the share of each {noun}. The more the stripes differ, the better."
    first = [
        Chart(f"column:{profile.name}", f"Histogram of {profile.name}", aid, [figure])
        for profile, figure in zip(drawn[:SIDE_BY_SIDE], figures, strict=False)
    ]
    blocks: list[Block] = [Charts(first)] if first else []
    if rest := [profile.name for profile in drawn[SIDE_BY_SIDE:]]:
        title = f"Histogram of {rest[0]}" if len(rest) == 1 else "Histogram"
        blocks.append(Charts([Chart("columns", title, aid, figures[SIDE_BY_SIDE:])], "Column", rest))
    if drawn and len(drawn) < len(profiles):
        blocks.append(Text(f"{len(drawn):,} of the {len(profiles):,} columns are drawn.", "note"))
    return blocks


def column_table(profiles: Sequence[ColumnProfile], rows: int, excluded: Mapping[str, str]) -> list[Block]:
    lines = [
        Row([each.name[:200], each.kind, _gaps(each.missing, rows), _typical(each)])
        for each in profiles[:MOST_LISTED]
    ]
    blocks: list[Block] = [
        Text("Columns", "heading"),
        Grid(["Column", "Kind", "Gaps", "Values"], lines, (0, 1, 3), fold=True),
    ]
    if len(lines) < len(profiles):
        blocks.append(Text(f"{len(profiles) - len(lines):,} more are in the summary (`--json`).", "note"))
    if unused := [Row([name, why]) for name, why in excluded.items()][:MOST_LISTED]:
        blocks += [Text("Not used to predict", "heading"), Grid(["Column", "Why"], unused, (0, 1), fold=True)]
    return blocks


def _gaps(missing: int, rows: int) -> str:
    return f"{missing:,} ({missing / rows:.1%})" if missing else "none"


def _typical(profile: ColumnProfile) -> str:
    if profile.middle is not None:
        return f"median about {number_text(profile.middle)}"
    return f"{profile.distinct:,} distinct" if profile.distinct is not None else ""


def number_text(value: float | None, digits: int = 4) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 and digits <= 4 else f"{value:,.{digits}g}"


def _bars(profile: ColumnProfile, name_rare: bool) -> tuple[list[str], list[list[int]]]:
    """The bars' names, and their counts in each class."""
    bars = profile.distribution
    assert bars is not None
    counts = bars.by_class or [bars.counts]
    if isinstance(bars, BinCounts):
        return _ranges(bars.edges), counts
    fewest = fewest_rows(sum(bars.counts) + bars.other + profile.missing)
    named = [at for at, count in enumerate(bars.counts) if name_rare or count >= fewest]
    names, kept = [bars.levels[at] for at in named], [[line[at] for at in named] for line in counts]
    if len(named) == len(bars.levels):
        return names, kept
    return [*names, "(rare values)"], [[*k, sum(line) - sum(k)] for k, line in zip(kept, counts, strict=True)]


def _ranges(edges: list[Any]) -> list[str]:
    """Each bar is named by its whole number or its range, or for dates by its start. The ends are open."""
    cuts = edges[1:-1]
    if not cuts:
        return ["(any value)"]
    if isinstance(cuts[0], str):
        days = [cut[:10] for cut in cuts]
        starts = days if len(set(days)) == len(days) else [cut.replace("T", " ") for cut in cuts]
        return ["earlier", *starts[:-1], f"from {starts[-1]}"]
    if len(cuts) > 1 and all(cut % 1 == 0.5 for cut in cuts):
        spans = [(f"{low + 0.5:.0f}", f"{high - 0.5:.0f}") for low, high in pairwise(edges)]
        names = [low if low == high else f"{low} to {high}" for low, high in spans]
        names[0] = names[0] if edges[1] - edges[0] == 1 else f"up to {spans[0][1]}"
        names[-1] = names[-1] if edges[-1] - edges[-2] == 1 else f"{spans[-1][0]} or more"
        return names
    spellings = ([number_text(cut, digits) for cut in cuts] for digits in range(4, 18))
    ends = next((names for names in spellings if len(set(names)) == len(names)), list(map(str, cuts)))
    return [f"under {ends[0]}", *(f"{low} to {high}" for low, high in pairwise(ends)), f"{ends[-1]} or more"]


def _distribution(
    profile: ColumnProfile, classes: Mapping[str, int] | None, name_rare: bool, noun: str
) -> Figure:
    names, counts = _bars(profile, name_rare)
    other = profile.distribution.other if isinstance(profile.distribution, LevelCounts) else 0
    totals = classes or {"All rows": sum(counts[0]) + other + profile.missing}
    gaps = profile.missing_by_class or [profile.missing]
    rest = [total - sum(line) - gap for total, line, gap in zip(totals.values(), counts, gaps, strict=True)]
    for name, more in (("(others)", rest), ("(missing)", gaps)):
        if any(more):
            names, counts = [*names, name], [[*line, each] for line, each in zip(counts, more, strict=True)]
    lines = list(zip(totals.items(), counts, strict=True))
    if len(lines) > MOST_CLASSES:
        lines = sorted(lines, key=lambda line: -line[0][1])[:MOST_CLASSES]
    shares = {name: [round(count / max(total, 1), 3) for count in line] for (name, total), line in lines}
    title = f"Words in {profile.name}" if profile.kind == "text" else profile.name
    if profile.kind == "continuous" and isinstance(profile.distribution, BinCounts):
        widths = np.diff(profile.distribution.edges[1:-1])
        title += " (the ranges are unequal)" if len(widths) and widths.max() > 1.5 * widths.min() else ""
    x = plots.named_axis(title, names, 19)
    if len(shares) > MOST_CLASSES_AS_BARS:
        y = plots.named_axis(noun.capitalize(), list(shares), 22, autorange="reversed", tickfont={"size": 10})
        return plots.figure([plots.shaded(list(map(list, shares.values())))], x, y, 200 + 12 * len(shares))
    traces = [
        {"type": "bar", "name": name, "y": values, "marker": {"color": plots.COLOURS[at]}}
        for at, (name, values) in enumerate(shares.items())
    ]
    return plots.figure(
        traces, x, plots.share_axis(f"Share of the {noun}" if classes else "Share of rows"), 300
    )
