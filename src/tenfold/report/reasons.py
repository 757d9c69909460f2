"""Why a model decides as it does: the columns that matter, its rules, and its worst mistakes."""

from typing import Any

from tenfold.errors import counted
from tenfold.report import plots
from tenfold.report.blocks import Block, Chart, Charts, Code, Folded, Row, Text
from tenfold.report.blocks import Grid as Table
from tenfold.report.sentences import Summary
from tenfold.report.wording import joined, label

MOST_COLUMNS = 15
SHOWN_LINES = 16
MOST_LINES = 400
MOST_DESCRIPTIONS = 6
LONGEST_CELL = 120


def reason_blocks(summary: Summary, data: dict[str, Any]) -> list[Block]:
    return [
        *_importance(summary),
        *_selection(summary["selection"]),
        *_descriptions(summary["verdict"]["delivered"], data["descriptions"]),
        *_wrong_rows(summary["verdict"]["delivered"], data["wrong_rows"]),
    ]


def _importance(summary: Summary) -> list[Block]:
    importance = summary["importance"]
    if not importance or not importance["columns"]:
        return []
    metric, columns = importance["metric"], importance["columns"][:MOST_COLUMNS]
    x = plots.axis(f"Rise in {label(metric)} when shuffled")
    figure = plots.estimates_figure(metric, {column["name"]: column for column in columns}, x, "Column")
    figure["layout"]["shapes"] = [plots.guide(0, 0, 0, 1, yref="paper")]
    clear = [column["name"] for column in columns if (column["low"] or 0) > 0]
    opening = f"The model, {importance['model']}, leans most on {joined(clear[:3])}."
    if not clear:
        opening = f"No single column clearly matters to {importance['model']}."
    features = len(summary["task"]["features"])
    tried = importance.get("tried", features)
    extent = f" {tried:,} of the {features:,} columns were tried." * (tried < features)
    extent += f" The first {len(columns)} are shown." * (len(columns) < tried)
    aid = "Further right matters more. An interval that crosses the dotted line could be luck."
    return [
        Text(opening),
        Charts([Chart("importance", "Which columns matter", aid, [figure])]),
        Text(
            f"Each column was shuffled in turn, on {counted(importance['rows'], 'held-out row')}.{extent} "
            "Columns that say the same thing cover for each other, and one that matters need not be a cause.",
            "note",
        ),
    ]


def _selection(selection: dict[str, float] | None) -> list[Block]:
    if not selection:
        return []
    often = joined([f"{name} ({share:.0%})" for name, share in selection.items()], 40)
    return [Text("Columns selected, and in what share of the splits", "heading"), Text(f"{often}.")]


def _descriptions(delivered: str, descriptions: dict[str, list[str]]) -> list[Block]:
    blocks: list[Block] = []
    for name, lines in list(descriptions.items())[:MOST_DESCRIPTIONS]:
        if len(lines) > MOST_LINES:
            lines = [
                *lines[:MOST_LINES],
                f"... and {len(lines) - MOST_LINES:,} more lines: see tenfold describe",
            ]
        if blocks:
            blocks.append(Folded(f"How {name} decides", [Code(lines)]))
            continue
        about = "This is the model that was delivered, in the units of the data."
        if name != delivered:
            about = "This is the best of the models that can be read, and not the one that was delivered."
        blocks += [Text(f"How {name} decides", "heading"), Text(about, "note"), Code(lines[:SHOWN_LINES])]
        if rest := lines[SHOWN_LINES:]:
            blocks.append(Folded(counted(len(rest), "more line"), [Code(rest)]))
    return blocks


def _wrong_rows(model: str, found: list[dict[str, Any]]) -> list[Block]:
    heading = Text("Rows worth a second look", "heading")
    if not found:
        return [heading, Text(f"{model} got no held-out row wrong.")]
    columns = list(found[0]["cells"])
    rows = [
        Row(
            [
                str(each["row"]),
                each["recorded"],
                each["predicted"],
                "under 0.1%" if each["probability"] < 0.001 else f"{each['probability']:.1%}",
                *(_cell(cell) for cell in each["cells"].values()),
            ]
        )
        for each in found
    ]
    header = ["Row", "Recorded as", "Predicted", "Probability of the recorded answer", *columns]
    privacy = "" if columns else " Their contents are left out: `tenfold report RUN --show-rows` adds them."
    return [
        heading,
        Text(f"The mistakes of which {model} was surest. Often it is the record that is wrong.", "note"),
        Table(header, rows, (0, 1, 2, *range(4, len(header)))),
        Text(f"Row 1 is the first row of data, after any header.{privacy}", "note"),
    ]


def _cell(text: str | None) -> str:
    return "" if text is None else text[:LONGEST_CELL] + "…" * (len(text) > LONGEST_CELL)
