"""The report of `tenfold inspect`."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from tenfold.data.profile import BinCounts
from tenfold.errors import counted, listing
from tenfold.features.encoder import SKEWED
from tenfold.features.outputs import cut_texts
from tenfold.inference.paired import LEVEL
from tenfold.inspection.summary import InspectedColumn, InspectionSummary
from tenfold.report import plots
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
    Grid,
    InTerminal,
    OnPage,
    Report,
    Row,
    Section,
    Text,
    capital,
)
from tenfold.report.by_group import group_blocks
from tenfold.report.columns import column_table, distribution_blocks, number_text, share_blocks
from tenfold.report.wording import UNDEFINED, joined, leading, p_cell

ALL_SHOWN = 40  # a longer list is cut down to its first SOME_SHOWN
SOME_SHOWN = 20


def inspection_report(summary: InspectionSummary, show_rows: bool = False) -> Report:
    columns = summary.columns
    ranked = sorted(
        columns, key=lambda column: (-(column.mutual_info_adjusted or 0), column.rank or len(columns) + 1)
    )
    used = [column for column in ranked if not column.excluded]
    noun = "label" if summary.kind == "any_of" else "class"
    # The terminal names every level and extreme. A page may be sent on, so it names no rare value.
    contents: list[Block] = [
        InTerminal(_column_values(summary, ranked)),
        OnPage(lambda: distribution_blocks(used, summary.classes, show_rows, noun)),
        OnPage(lambda: column_table(columns, summary.rows, summary.excluded)),
        *_skewed(columns),
    ]
    sections = [
        Section("overview", "The table", [*_reading(summary), OnPage(lambda: _answer(summary, ranked))]),
        Section("classes", f"Rows by {noun}", _classes(summary, noun)),
        Section("columns", "What the columns hold", contents if columns else []),
        Section(
            "scores", f"What each column says about the {noun}, most first", _scores(ranked), titled=True
        ),
        Section("cuts", f"Cut points ({summary.discretize})", _cuts(summary, ranked), titled=True),
    ]
    if by := summary.by:
        table: list[Block] = [
            InTerminal(group_blocks(by, summary.weighted, on_page=False)),
            OnPage(lambda: group_blocks(by, summary.weighted, on_page=True, private=not show_rows)),
        ]
        sections.append(Section("groups", f"The columns by {by.column}", table, titled=True))
    subtitle = f"{counted(summary.rows, 'row')} · {counted(len(columns), 'column')}"
    names = {*summary.target, *(summary.classes or ()), *summary.excluded, *(each.name for each in columns)}
    quotable = None if show_rows else names
    return Report("Data inspection", summary.data, subtitle, sections, summary.findings, quotable=quotable)


def _answer(summary: InspectionSummary, ranked: list[InspectedColumn]) -> list[Block]:
    if not summary.target:
        return []
    level = _level(ranked)
    scored = [each for each in ranked[:SOME_SHOWN] if each.rank]
    telling = leading(
        {each.name: bool(each.mutual_info_adjusted) and (each.p_value or 0) < level for each in scored}
    )
    found = f"most is said by {telling}" if telling else "no column clearly says anything"
    return [
        Text(f"About {joined(summary.target)}, and taken one at a time, {found}.", "lead"),
        Text(
            "Nothing was fitted. If the columns were read as you meant, run `tenfold compare` with the "
            "same options."
        ),
    ]


def _level(columns: list[InspectedColumn]) -> float:
    """Bonferroni's, to one digit."""
    return float(f"{LEVEL / max(len(columns), 1):.1g}")


def _most(count: int) -> int:
    return count if count <= ALL_SHOWN else SOME_SHOWN


def _reading(summary: InspectionSummary) -> Iterator[Block]:
    columns = summary.columns
    kinds = Counter(column.kind for column in columns)
    by_kind = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    size = f"{counted(summary.rows, 'row')} and {counted(len(columns), 'column')}"
    besides = " besides the target" if summary.target else ""
    yield InTerminal([Text("Data (to change how a column is used: --kind, --order, --drop)", "heading")])
    yield Text(f"{summary.data}: {size}{besides}{f' ({by_kind})' if columns else ''}.", "lead")
    yield from (Text(note, quotes_cells=True) for note in summary.notes)
    if gaps := {column.name: column.missing for column in columns if column.missing}:
        tokens = sorted({token for column in columns for token in column.missing_tokens if token})
        read_as = f" Read as a gap: {listing(tokens)}." if tokens else ""
        where = joined(
            [f"{name} ({gaps[name]:,})" for name in sorted(gaps, key=lambda name: -gaps[name])], 12
        )
        yield Text(
            f"{counted(sum(gaps.values()), 'gap')} in {counted(len(gaps), 'column')}: {where}.{read_as}"
        )
    if left_out := [f"{name} ({reason})" for name, reason in summary.excluded.items()]:
        yield Text(f"Not used to predict: {joined(left_out)}.")


def _classes(summary: InspectionSummary, noun: str) -> list[Block]:
    classes, shares = summary.classes, summary.shares
    if classes is None or shares is None:
        return [
            Text("There is no target. Name one with `--target` to see its classes and score the columns.")
        ]
    names = list(classes) if len(classes) <= ALL_SHOWN else sorted(classes, key=lambda name: -classes[name])
    title = (
        "Labels (a row may have any number)"
        if noun == "label"
        else f"Classes of {' > '.join(summary.target)}"
    )
    header = [capital(noun), "Rows", "Weighted share" if summary.weighted else "Share"]
    rows = [Row([name, f"{classes[name]:,}", _share(shares[name])]) for name in names]
    return [
        Text(title, "heading"),
        Grid(header, rows, most=_most(len(rows)), fold=True),
        OnPage(lambda: share_blocks(classes, summary.rows, noun)),
    ]


def _column_values(summary: InspectionSummary, ranked: list[InspectedColumn]) -> list[Block]:
    columns, title = summary.columns, "Columns"
    if len(columns) > ALL_SHOWN:
        columns = ranked
        title += f": the {SOME_SHOWN} that {'say most' if summary.classes else 'come first'}"
    rows = [
        Row([each.name, each.kind, f"{each.missing:,}", f"{each.distinct:,}", values_text(each)])
        for each in columns
    ]
    header = ["Column", "Kind", "Gaps", "Distinct", "Values"]
    return [Text(title, "heading"), Grid(header, rows, left=(0, 1, 4), cut=4, most=_most(len(rows)))]


def values_text(column: InspectedColumn) -> str:
    bars = column.distribution
    if bars is None:
        return "empty"
    if isinstance(bars, BinCounts):
        first, last = bars.edges[0], bars.edges[-1]
        if isinstance(first, str) or isinstance(last, str):
            return f"{first!s:.10} to {last!s:.10}"
        if column.kind == "text":
            return f"{math.ceil(first)} to {math.floor(last)} words"
        return "{} to {}, median {}".format(*map(number_text, (column.min, column.max, column.median)))
    if column.kind == "ordinal":
        return " < ".join(bars.levels) + (" (the commonest)" if bars.other else "")
    filled = sum(bars.counts) + bars.other
    shares = zip(bars.levels, bars.counts, strict=True)
    return ", ".join(f"{level} ({_share(count / filled, 0)})" for level, count in shares)


def _skewed(columns: list[InspectedColumn]) -> list[Block]:
    names = [column.name for column in columns if column.skewed]
    note = (
        f"Skewed, with a long tail (skewness beyond {SKEWED:g}): {joined(names, 10)}. "
        "The learners that mind this are given the logarithm."
    )
    return [Text(note, "note")] if names else []


def _scores(ranked: list[InspectedColumn]) -> list[Block]:
    scored = [column for column in ranked[: _most(len(ranked))] if column.rank]
    if not scored:
        return []
    rows = [
        Row(
            [
                column.name,
                f"{column.mutual_info_adjusted:.3f}",
                f"{column.chi2:,.1f}",
                p_cell(column.p_value, _level(ranked)),
                f"{column.mutual_info:.3f}",
                UNDEFINED if column.correlation is None else f"{column.correlation:.3f}",
            ]
        )
        for column in scored
    ]
    key = (
        'Each column is judged alone. "Beyond chance" is its mutual information less what luck gives a '
        "column of so many values; the plain scores flatter such columns. Among "
        f"{counted(len(ranked), 'column')}, a p-value of {_level(ranked):g} or more could well be luck. "
        "Information is in bits; correlation runs from 0 to 1."
    )
    return [
        OnPage(lambda: _score_chart(scored[:SOME_SHOWN])),
        Grid(
            ["Column", "Beyond chance", "Chi-squared", "p-value", "Mutual information", "Correlation"], rows
        ),
        Text(key, "note"),
    ]


def _score_chart(scored: list[InspectedColumn]) -> list[Block]:
    bars = plots.bars([column.mutual_info_adjusted or 0.0 for column in scored], hoverinfo="x")
    x, y = (
        plots.axis("Mutual information beyond chance (bits)"),
        plots.listed_axis("Column", [each.name for each in scored]),
    )
    figure = plots.figure([bars], x, y, plots.list_height(len(scored)) - 30)
    aid = "A longer bar says more. A column with no bar says no more than luck would."
    return [Charts([Chart("scores", "Adjusted mutual information: what each column says", aid, [figure])])]


def _cuts(summary: InspectionSummary, ranked: list[InspectedColumn]) -> list[Block]:
    if summary.discretize is None:
        return []
    count = sum(column.cuts is not None for column in ranked)
    if not count:
        return [Text("There is no continuous column to cut.")]
    rows = [
        Row([column.name, ", ".join(cut_texts(np.array(column.cuts))) or "none"])
        for column in (summary.columns if count <= ALL_SHOWN else ranked)
        if column.cuts is not None
    ]
    return [Grid([], rows, left=(0, 1), most=_most(count), fold=True)]


def _share(share: float, decimals: int = 1) -> str:
    """Rounding must not turn a few into none, or most into all."""
    least = 10.0 ** -(decimals + 2)
    if 0 < share < least:
        return f"<{least:.{decimals}%}"
    return f">{1 - least:.{decimals}%}" if 1 - least < share < 1 - 1e-9 else f"{share:.{decimals}%}"
