"""Why a model decides as it does: the columns that matter, its rules, and the labels that it doubts."""

from dataclasses import replace
from typing import Any

import numpy as np

from tenfold.comparison.details import Example, RunDetails
from tenfold.comparison.summary import Summary
from tenfold.errors import counted
from tenfold.explain.coefficients import curve_ratios
from tenfold.explain.curves import Curve
from tenfold.explain.effects import Effect
from tenfold.explain.hybrids import cell_texts
from tenfold.explain.importance import Importance
from tenfold.explain.performance import plain
from tenfold.inference.intervals import Estimate
from tenfold.report import plots
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
    Code,
    Figure,
    Folded,
    Grid,
    InTerminal,
    OnPage,
    OnScreen,
    Row,
    Text,
    in_full,
)
from tenfold.report.columns import number_text
from tenfold.report.scorecard import card_blocks, scale_blocks
from tenfold.report.text import blocks_text
from tenfold.report.wording import joined, label, leading, shown, span
from tenfold.runtime.model import FittedModel
from tenfold.runtime.sums import Points

SHOWN_LINES = 16  # of a description; the page folds the rest away, and the terminal counts them
MOST_CURVES = 12
OLD_RUN = (
    "This run is from an earlier tenfold, whose rules and weights may name rare values, so they are left "
    "out. `tenfold report RUN --show-rows` adds them."
)


def reason_blocks(summary: Summary, details: RunDetails) -> list[Block]:
    delivered = summary.verdict.delivered
    # The terminal describes the models that the user named or gets. The others wait in `tenfold describe`.
    wanted = [name for name in summary.descriptions if "models" in summary.arguments or name == delivered]
    card = delivered if details.points else None  # which has a section of its own
    descriptions = {
        name: _first(summary.descriptions[name], SHOWN_LINES) for name in wanted[:3] if name != card
    }
    on_page = {name: lines for name, lines in details.descriptions.items() if name != card}
    if not summary.verdict.beats_baseline:
        luck = (
            "Nothing was shown to beat guessing, so there are no reasons to give: a column that the model "
            "leans on may be only luck, and its mistakes say nothing about the records."
        )
        return [
            *_tables(summary.tables),
            OnPage(
                lambda: [
                    Text(luck),
                    *(
                        replace(each, drawn=False)
                        for each in _importance(summary)
                        if isinstance(each, Charts)
                    ),
                ]
            ),
            *in_full(_selection(summary.selection)),
            InTerminal(_descriptions(descriptions), verbose=True),
        ]
    return [
        *_tables(summary.tables),
        OnPage(lambda: _importance(summary)),
        OnPage(lambda: _curves(details) or _effects(summary, details)),
        OnPage(lambda: _examples(details.examples(), details)),
        *in_full(_selection(summary.selection)),
        InTerminal(_descriptions(descriptions), verbose=True),
        OnPage(lambda: _folded_descriptions(delivered, on_page)),
        OnPage(lambda: [Text(OLD_RUN, "note")] if summary.descriptions != details.descriptions else []),
        OnPage(lambda: _doubts(details)),
    ]


def description_text(descriptions: dict[str, list[str]], subject: str, model: FittedModel | None) -> str:
    blocks: list[Block] = []
    if model and (points := Points.of(model)):
        blocks = [Text(f"How {model.name} decides", "heading"), *scale_blocks(points), *card_blocks(points)]
        descriptions = {name: lines for name, lines in descriptions.items() if name != model.name}
    blocks += _descriptions(descriptions)
    return blocks_text(blocks or [Text(f"{subject} has no rules, tree or weights to print.")])


def _importance(summary: Summary) -> list[Block]:
    importance = summary.importance
    if not importance or not importance.columns:
        return []
    metric, columns = importance.metric, importance.columns[:15]
    x = plots.axis(f"Rise in {label(metric)} when shuffled")
    estimates = {column.name: Estimate(column.value, column.low, column.high) for column in columns}
    figure = plots.estimates_figure(metric, estimates, x, "Column")
    figure["layout"]["shapes"] = [plots.guide(0, 0, 0, 1, yref="paper")]
    opening = f"No single column clearly matters to {importance.model}."
    if most := leading({column.name: column.low > 0 for column in importance.columns}):
        opening = f"The model, {importance.model}, leans most on {most}."
    features = len(summary.task.features)
    tried = importance.tried
    extent = f" {tried:,} of the {features:,} columns were tried." if tried < features else ""
    if len(columns) < tried:
        extent += f" The first {len(columns)} are shown."
    aid = "Further right matters more. An interval that crosses the dotted line could be luck."
    return [
        Text(opening),
        Charts([Chart("importance", "Permutation importance: which columns matter", aid, [figure])]),
        Text(
            f"Each column was shuffled in turn, on {counted(importance.rows, 'held-out row')}.{extent} "
            "Columns that say the same thing cover for each other, and one that matters need not be a cause.",
            "note",
        ),
    ]


def _tables(tables: Importance | None) -> list[Block]:
    if tables is None:
        return []
    metric = tables.metric
    rows = [
        Row([each.name, shown(metric, each.value), span(metric, Estimate(each.value, each.low, each.high))])
        for each in tables.columns
    ]
    return [
        Text("What each related table adds", "heading"),
        Grid(["Left out", f"Rise in {label(metric)}", "95% interval"], rows),
        Text(
            f"{tables.model} was fitted again without each, and scored on "
            f"{counted(tables.rows, 'held-out row')}. Tables that say the same cover for each other.",
            "note",
        ),
    ]


def _effects(summary: Summary, details: RunDetails) -> list[Block]:
    if details.model is None:
        return [
            Text("The run's model could not be opened here, so its effects and reasons are left out.", "note")
        ]
    effects, names, positive = details.effects(), list(summary.task.classes), summary.task.positive
    if not effects:
        return []
    charts = [_effect_chart(each, names, positive) for each in effects]
    return [
        Text("Which way each column pushes", "heading"),
        Text(
            "The model's mean probability if every row had this value, with all else as it is. It "
            "describes the model, and is no proof of a cause.",
            "note",
        ),
        Charts(charts),
    ]


def _effect_chart(effect: Effect, names: list[str], positive: str | None) -> Chart:
    name, reach = effect.column.name, np.ptp(effect.probabilities, axis=0)
    codes = [names.index(positive)] if positive is not None else sorted(np.argsort(-reach, kind="stable")[:4])
    texts, by_level = cell_texts(effect.values).to_list(), bool(effect.column.levels)
    x = (
        list(range(len(texts)))
        if by_level
        else texts
        if effect.column.kind == "date"
        else effect.values.to_list()
    )
    traces = []
    for at, code in enumerate(codes):
        y = plain(effect.probabilities[:, code])
        bars = {
            "type": "bar",
            "name": names[code],
            "y": y,
            "marker": {"color": plots.COLOURS[at]},
        }
        trace = bars if by_level else plots.line(names[code], x, y, at, mode="lines+markers")
        traces.append(trace | {"showlegend": len(codes) > 1})
    most = max(codes, key=lambda code: reach[code])
    chances = effect.probabilities[:, most]
    ends = [
        f"{chances[at]:.0%} at "
        f"{texts[at][:40] if by_level or effect.column.kind == 'date' else number_text(x[at])}"
        for at in sorted((int(chances.argmin()), int(chances.argmax())))
    ]
    aid = f'"{names[most]}" goes from {ends[0]} to {ends[1]}.'
    if f"{chances.min():.0%}" == f"{chances.max():.0%}":
        aid = f'"{names[most]}" stays at about {chances.min():.0%}.'
    if 1 < len(codes) < len(names):
        aid += f" The {len(codes)} that move most are drawn."
    y_axis = plots.share_axis("Probability" if positive is None else f'Probability of "{positive}"')
    x_axis = plots.named_axis(name, texts, 19) if by_level else plots.axis(name)
    return Chart(
        f"effect:{name}", f"Partial dependence on {name}", aid, [plots.figure(traces, x_axis, y_axis, 260)]
    )


def _curves(details: RunDetails) -> list[Block]:
    """Of a model of splines, in place of its partial dependence."""
    by_class = details.curves()
    if not by_class:
        return []
    charts = [
        Chart(
            f"curve:{name}",
            f"Odds ratio by {name}",
            f"Against {_value(first[0].reference)}, which is at 1.",
            [_curve_figure(columns[name], of) for of, columns in by_class.items()],
        )
        for name, first in list(next(iter(by_class.values())).items())[:MOST_CURVES]
    ]
    columns = len(next(iter(by_class.values())))
    assert details.model is not None
    target = details.model.target
    against = (
        f' The odds are against "{target.names[0]}".'
        if target.kind != "any_of" and target.positive is None
        else ""
    )
    return [
        Text("Each column's curve", "heading"),
        Text(
            "How the odds change with one column while the others stay as they are, with 95% intervals. It "
            f"describes the model, and is no proof of a cause.{against}"
            + f" The first {MOST_CURVES} of {columns} are drawn: `Model.curves()` has all."
            * (columns > MOST_CURVES),
            "note",
        ),
        Charts(charts, "Class", list(by_class)) if len(by_class) > 1 else Charts(charts),
    ]


def _value(value: float | str) -> str:
    return value[:40] if isinstance(value, str) else number_text(value)


def _ratio_ticks(curves: list[Curve]) -> list[float]:
    """Powers of a round number. Plotly's own are single digits on a logarithmic axis."""
    ratios = np.concatenate([curve_ratios(each).ravel() for each in curves])
    reach = np.ptp(np.log(ratios[ratios > 0]))
    step = next((each for each in (1.02, 1.1, 1.25, 1.5, 2, 4, 10, 100) if reach < 6 * np.log(each)), 1e10)
    return [float(f"{step**power:.3g}") for power in range(-6, 7)]


def _curve_figure(curves: list[Curve], of: str) -> Figure:
    """One line, or in an interaction one for each value of the other column."""
    name, values = curves[0].column, curves[0].values
    by_level, traces = isinstance(values[0], str), []
    for at, curve in enumerate(curves):
        ratios, low, high = (plain(each) for each in curve_ratios(curve))
        x: list[Any] = (
            [place + (at - (len(curves) - 1) / 2) * 0.6 / len(curves) for place in range(len(values))]
            if by_level
            else values
        )
        trace = plots.line(curve.given or of, x, ratios, at, showlegend=curve.given is not None)
        colour = trace["line"]["color"]
        if by_level:
            trace |= {
                "mode": "markers",
                "error_y": plots.whiskers(list(map(Estimate, ratios, low, high)), colour),
            }
        elif None not in (*low, *high):
            traces.append(plots.band(x, low, high) | {"fillcolor": colour, "opacity": 0.18})
        traces.append(trace)
    x_axis = plots.named_axis(name, list(map(str, values)), 19) if by_level else plots.axis(name)
    y_axis = plots.axis(f'Odds ratio of "{of}"', type="log", tickvals=_ratio_ticks(curves))
    return plots.figure(traces, x_axis, y_axis, 260, shapes=[plots.guide(0, 1, 1, 1, xref="paper")])


def _examples(examples: list[Example], details: RunDetails) -> list[Block]:
    if not examples:
        return []
    rows = [
        Row(
            [
                "made up" if each.row is None else str(each.row),
                f'{each.probability:.0%} "{each.of}"',
                *(
                    "; ".join(
                        f"{_cell(reason)} ({size:+.2f})"
                        for reason, size in each.reasons
                        if (size > 0) == towards
                    )
                    for towards in (True, False)
                ),
            ]
        )
        for each in examples
    ]
    which = "The rows are made up of typical values; `tenfold report RUN --show-rows` takes real ones."
    which = _numbering(details) if details.show_rows else which
    return [
        Text("The reasons for a few rows (Shapley values)", "heading"),
        Grid(["Row", "The model says", "Towards that", "Against it"], rows, (0, 1, 2, 3)),
        Text(
            f"Each number is what the column adds to the log-odds. {which} "
            "`tenfold predict --reasons 3` gives reasons for any rows.",
            "note",
        ),
    ]


def _selection(selection: dict[str, float] | None) -> list[Block]:
    if not selection:
        return []
    often = joined([f"{name} ({share:.0%})" for name, share in selection.items()], 40)
    return [Text("Columns selected, and in what share of the splits", "heading"), Text(f"{often}.")]


def _descriptions(descriptions: dict[str, list[str]]) -> list[Block]:
    return [
        block
        for name, lines in descriptions.items()
        for block in (Text(f"How {name} decides", "heading"), Code(lines))
    ]


def _first(lines: list[str], most: int) -> list[str]:
    if len(lines) <= most:
        return lines
    return [*lines[:most], f"... and {counted(len(lines) - most, 'more line')}: see `tenfold describe`."]


def _folded_descriptions(delivered: str, descriptions: dict[str, list[str]]) -> list[Block]:
    """Only the delivered model's goes on paper."""
    blocks: list[Block] = []
    if lines := _first(descriptions.get(delivered, []), most=400):
        about = Text("This is the model that was delivered, in the units of the data.", "note")
        blocks += [Text(f"How {delivered} decides", "heading"), about, Code(lines[:SHOWN_LINES])]
        if rest := lines[SHOWN_LINES:]:
            blocks.append(Folded(counted(len(rest), "more line"), [Code(rest)]))
    others = [
        Folded(f"How {name} decides", [Code(_first(lines, most=400))])
        for name, lines in list(descriptions.items())[:6]
        if name != delivered
    ]
    heading = Text("Models that can be read, but were not delivered", "heading")
    return [*blocks, OnScreen([heading, *others])] if others else blocks


def _doubts(details: RunDetails) -> list[Block]:
    heading, (found, doubtful, judged) = Text("Rows worth a second look", "heading"), details.doubts()
    labels = f"{judged:,} held-out labels" if judged < details.summary.task.rows else f"{judged:,} labels"
    if not found:
        return [heading, Text(f"Of the {labels}, none is likelier wrong than right.")]
    header = ["Row", "Recorded as", "Suggested", *found[0].cells]
    rows = [
        Row([str(each.row), each.recorded, each.suggested, *map(_cell, each.cells.values())])
        for each in found
    ]
    more = f" These are the first {len(found)}, and `tenfold fill` marks all." * (doubtful > len(found))
    private = " Their ids and contents are left out: `tenfold report RUN --show-rows` adds them."
    return [
        heading,
        Text(
            f"{doubtful:,} of the {labels} {'looks' if doubtful == 1 else 'look'} wrong to models that did "
            f"not see their rows. A doubt is a reason to look again, and no proof.{more}",
            "note",
        ),
        Grid(header, rows, range(len(header)), fold=True),
        Text(_numbering(details) + ("" if details.show_rows else private), "note"),
    ]


def _numbering(details: RunDetails) -> str:
    if details.run.held.task.numbers is None:
        return "Rows of data count from 0."
    return "Rows are numbered as they are when you open the file."


def _cell(text: str | None, longest: int = 120) -> str:
    return text[:longest] + "…" if text and len(text) > longest else text or ""
