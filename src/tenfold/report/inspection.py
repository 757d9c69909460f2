"""The page of `tenfold inspect`."""

from collections import Counter

import numpy as np

from tenfold.errors import counted
from tenfold.features.discretization import cut_texts
from tenfold.report import columns, plots
from tenfold.report.blocks import Block, Chart, Charts, Grid, Report, Row, Section, Text, long_table
from tenfold.report.inspection_text import SCORE_KEY, Profile
from tenfold.report.sentences import Summary
from tenfold.report.test_text import p_cell
from tenfold.report.wording import UNDEFINED, joined

MOST_SCORED = 20


def inspection_page(summary: Summary) -> Report:
    rows, classes, profiles = summary["rows"], summary["classes"], summary["columns"]
    ranked = sorted(profiles, key=lambda column: column["rank"] or len(profiles) + 1)
    noun = "label" if summary["kind"] == "any_of" else "class"
    kinds = Counter(column["kind"] for column in profiles).most_common()
    opening = f"It has {counted(rows, 'row')}, and {counted(len(profiles), 'column')} to describe them"
    opening += f": {joined([f'{count:,} {kind}' for kind, count in kinds])}." if kinds else "."
    overview: list[Block] = [Text(opening, "lead"), *map(Text, summary["notes"])]
    if classes:
        overview += columns.share_blocks(classes, rows, noun)
    else:
        overview.append(Text("Name a column with `--target` to see what the others say about it.", "note"))
    used = [column for column in ranked if not column["excluded"]]
    sections = [
        Section("overview", "The table", overview),
        Section("scores", f"What each column says about the {noun}", _scores(ranked)),
        Section(
            "columns",
            "What the columns hold",
            [
                *columns.distribution_blocks(used, classes),
                *columns.column_table(profiles, rows, summary["excluded"]),
            ],
        ),
        Section("cuts", f"Cut points ({summary['discretize']})", _cuts(profiles)),
    ]
    subtitle = f"{counted(rows, 'row')} · {counted(len(profiles), 'column')}"
    return Report("Data inspection", summary["data"], subtitle, sections, summary["findings"])


def _scores(ranked: list[Profile]) -> list[Block]:
    scored = [column for column in ranked if column["rank"]][:MOST_SCORED]
    if not scored:
        return []
    bars = plots.bars([column["mutual_info"] for column in scored], hoverinfo="x")
    y = plots.listed_axis("Column", [column["name"] for column in scored])
    figure = plots.figure(
        [bars], plots.axis("Mutual information (bits)"), y, plots.list_height(len(scored)) - 30
    )
    aid = "A longer bar says more. The columns whose evidence is surest come first."
    header = ["Column", "Chi-squared", "p-value", "Mutual information", "Correlation"]
    return [
        Charts([Chart("scores", "Information in each column", aid, [figure])]),
        Grid(header, [_score_row(column) for column in scored]),
        Text(SCORE_KEY, "note"),
    ]


def _score_row(column: Profile) -> Row:
    measures = [
        UNDEFINED if column[name] is None else f"{column[name]:.3f}"
        for name in ("mutual_info", "correlation")
    ]
    return Row([column["name"], f"{column['chi2']:,.1f}", p_cell(column["p_value"]), *measures])


def _cuts(profiles: list[Profile]) -> list[Block]:
    cut = [column for column in profiles if column["cuts"] is not None][: columns.MOST_LISTED]
    rows = [Row([column["name"], ", ".join(cut_texts(np.array(column["cuts"]))) or "none"]) for column in cut]
    return long_table(["Column", "Cut at"], rows, (0, 1)) if rows else []
