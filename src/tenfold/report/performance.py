"""How a model performs, for a comparison and an evaluation: slider, matrix, classes, subgroups, curves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from itertools import groupby
from typing import Any

from tenfold.data.privacy import fewest_rows
from tenfold.errors import counted
from tenfold.inference.intervals import Estimate
from tenfold.inference.subgroups import Subgroup
from tenfold.report import plots
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
    Figure,
    Folded,
    Grid,
    OnScreen,
    Row,
    Slider,
    Text,
    Tile,
    amount,
    capital,
)
from tenfold.report.wording import UNDEFINED, joined, label, shown, span, with_span

View = Mapping[str, Any]  # chart data, from explain/performance.py
Lines = Mapping[str, Mapping[str, Any]]  # for each model or class, its curves

# A constant answer is perfect at one of these and hopeless at another, which tells nothing.
WITHOUT_GUESS = ("auc", "recall", "precision", "specificity")
CELLS = {"tp": "Found", "fn": "Missed", "fp": "False alarms", "tn": "Cleared"}

THRESHOLD = "Threshold on the probability"
# Title, reading aid, and the titles of the two axes, in which {} is the class.
CURVES = {
    "roc": (
        "ROC curve: cases found against false alarms",
        "Nearer the top left is better. The dotted diagonal is guessing.",
        "False alarms, of the other rows",
        "Recall of {}",
    ),
    "precision_recall": (
        "Precision-recall curve",
        "Nearer the top right is better. The dot is break-even, where the two are equal.",
        "Recall of {}",
        "Precision: alarms that are right",
    ),
    "error": (
        "Error against threshold",
        "The lowest point made the fewest mistakes here. A flat bottom means the choice matters little.",
        "Threshold for {}",
        "Rows decided wrongly",
    ),
    "cost": (
        "Cost against threshold",
        "The lowest point cost least on these rows, at the costs given. A narrow dip can be luck.",
        "Threshold for {}",
        "Cost a row",
    ),
    "calibration": (
        "Calibration curve: can the probabilities be trusted?",
        "On the dotted diagonal, what is given a 70% chance happens 70% of the time. A larger dot holds "
        "more rows, and an upright line is a 95% interval.",
        "Predicted probability of {}",
        "Share that came true",
    ),
}


def tile(metric: str, estimate: Estimate, about: str = "", guess: float | None = None) -> Tile:
    guessing = "" if guess is None or metric in WITHOUT_GUESS else f"Guessing: {shown(metric, guess)}"
    notes = [span(metric, estimate) and f"Likely {span(metric, estimate)}", guessing, about]
    return Tile(capital(label(metric)), shown(metric, estimate.value), notes)


def slider_blocks(
    counts: dict[str, Any], names: Sequence[str], command: Sequence[str] = (), folder: str = ""
) -> list[Block]:
    positive, negative = names[counts["positive"]], names[1 - counts["positive"]]
    return [
        Text("Confusion matrix: its answers, at any threshold", "heading"),
        Text(f'A lower threshold finds more of the "{positive}" rows, and raises more false alarms.', "note"),
        Slider(positive, negative, counts, command, folder),
        OnScreen(
            [
                Text(
                    "Nothing here is saved. A threshold picked by eye will do a little worse on new rows.",
                    "note",
                )
            ]
        ),
    ]


def confusion_blocks(views: Sequence[View], name: str = "confusion", drawn: bool = True) -> list[Block]:
    finest = views[-1]
    if finest["confusion"] is None:
        return []
    aid = "Right answers lie on the diagonal. The shade is the share of the true class."
    if (kept := len(finest["confusion"]["classes"])) < len(finest["names"]):
        aid += f" These are the {kept} commonest classes."
    chart = Chart(
        name, "Confusion matrix: what is taken for what", aid, [_matrix(view) for view in reversed(views)]
    )
    blocks: list[Block] = [Charts([chart], "Level", [view["level"] or "" for view in reversed(views)], drawn)]
    if len(finest["names"]) > 4 and finest["mistakes"]:
        rows = [
            Row(
                [
                    *(finest["names"][at] for at in each["pair"]),
                    *map(amount, (sum(each["rows"]), *each["rows"])),
                ]
            )
            for each in finest["mistakes"]
        ]
        header = ["One class", "The other", "Rows in all", "The one taken for the other", "The reverse"]
        blocks += [Text("The pairs that are most confused", "heading"), Grid(header, rows, (0, 1))]
    return blocks


def class_blocks(view: View) -> list[Block]:
    cells = view["cells"] or {}
    counts = {"Rows": view["rows"]} | {CELLS[cell]: values for cell, values in cells.items()}
    of = f' of "{view["level"]}"' if view["level"] else ""
    return class_table(view["names"], counts, view["measures"], "label" if cells else "class", of)


def class_table(
    names: Sequence[str],
    counts: Mapping[str, Sequence[float]],
    metrics: Mapping[str, Sequence[float | None]],
    noun: str = "class",
    of: str = " against the rest",
) -> list[Block]:
    listed, f1 = list(enumerate(names)), metrics.get("f1", ())
    if hardest_first := len(listed) > 20 and bool(f1):
        listed.sort(key=lambda item: f1[item[0]] or 0)
    rows = [
        Row(
            [
                name,
                *(amount(values[at]) for values in counts.values()),
                *(shown(metric, values[at]) for metric, values in metrics.items()),
            ]
        )
        for at, name in listed[:1000]
    ]
    header = [capital(noun), *counts, *(capital(label(metric)) for metric in metrics)]
    return [
        Text(f"Each {noun}{of}" + (", hardest first" if hardest_first else ""), "heading"),
        Grid(header, rows, most=30, fold=True),
    ]


def measures_key() -> Text:
    return Text(
        "Precision: when it gives this answer, how often it is right. Recall: how many of the true cases it "
        "finds. F1 balances the two. AUC: how well it ranks them above the rest, where 0.5 is chance.",
        "note",
    )


def subgroup_blocks(
    subgroups: Sequence[Subgroup] | None, caution: bool = True, levels: Sequence[str] = ()
) -> list[Block]:
    """For both media: tables for each column, of the metrics that some subgroup defines, and of the gaps."""
    blocks: list[Block] = []
    for column, members in groupby(subgroups or (), key=lambda subgroup: subgroup.column):
        every = list(members)
        groups = [group for group in every if not group.too_small]
        metrics = [m for m in every[0].estimates if any(g.estimates[m].value is not None for g in groups)]
        blocks.append(Text(f'By "{column}", with 95% intervals', "heading"))
        for some in (metrics[start : start + 4] for start in range(0, len(metrics), 4)):
            rows = [
                Row(
                    [
                        _subgroup_name(group),
                        f"{group.rows:,}",
                        *(with_span(metric, group.estimates[metric]) for metric in some),
                    ]
                )
                for group in groups
            ]
            blocks.append(Grid([column, "Rows", *(capital(label(m, levels)) for m in some)], rows, fold=True))
        fewest = fewest_rows(sum(group.rows for group in every))
        small = [
            f"{_subgroup_name(group)} ({counted(group.rows, 'row')})"
            for group in every
            if group.too_small and group.rows >= fewest
        ]
        if rare := sum(group.rows < fewest for group in every):
            small.insert(0, counted(rare, "rare value"))
        if small:
            blocks.append(Text(f"Too few to judge: {joined(small, 12)}."))
        blocks += _gap_blocks(column, groups)
    if blocks and caution:
        blocks.append(Text("Among many subgroups, some will stand out by chance alone.", "note"))
    return blocks


def subgroup_ranges(subgroups: Sequence[Subgroup] | None, metric: str, of: str) -> Iterator[Block]:
    """A line for each column: its lowest and its highest subgroup."""
    for column, members in groupby(subgroups or (), key=lambda subgroup: subgroup.column):
        judged = [
            (value, _subgroup_name(each))
            for each in members
            if (value := each.estimates[metric].value) is not None
        ]
        ends = [f"{shown(metric, value)} ({name})" for value, name in sorted(judged)]
        found = (
            f"{label(metric)} runs from {ends[0]} to {ends[-1]}"
            if len(ends) > 1
            else "the subgroups are too small to compare"
        )
        yield Text(
            f'By "{column}", on the {of} rows, {found}. The report has the intervals and the gaps.', "item"
        )


def _subgroup_name(group: Subgroup) -> str:
    return "(missing)" if group.value is None else group.value


def _gap_blocks(column: str, groups: Sequence[Subgroup]) -> list[Block]:
    rows = [
        Row(
            [
                _subgroup_name(group),
                label(metric),
                _spanned(gap.difference, 100, "+.1f"),
                _spanned(gap.ratio, 1, ".2f"),
            ]
        )
        for group in groups
        for metric, gap in group.gaps.items()
    ]
    if not rows:
        return []
    reference = next(_subgroup_name(group) for group in groups if group.reference)
    return [
        Text(f'Fairness by "{column}": gaps to the largest subgroup, "{reference}"', "heading"),
        Grid([column, "Measure", "Gap in points", "Ratio"], rows, (0, 1), cut=None, fold=True),
    ]


def _spanned(estimate: Estimate, times: float, form: str) -> str:
    value, low, high = (None if each is None else format(each * times, form) for each in astuple(estimate))
    return (value or UNDEFINED) if value is None or low is None else f"{value} ({low} to {high})"


def _matrix(view: View) -> Figure:
    kept, counts = view["confusion"]["classes"], view["confusion"]["counts"]
    names, totals = [view["names"][at] for at in kept], [view["rows"][at] for at in kept]
    shares = [
        [round(count / total, 3) if total else None for count in line]
        for line, total in zip(counts, totals, strict=True)
    ]
    trace = plots.shaded(shares, 1)
    if len(names) <= 12:  # beyond that, a cell is too small for its count
        trace |= {"text": [[amount(count) if count else "" for count in line] for line in counts]}
        trace |= {"texttemplate": "%{text}"}
    font, most_height = (9, 560) if len(names) <= 40 else (6, 860)
    small: dict[str, Any] = {"tickfont": {"size": font}} if len(names) > 15 else {}
    upright: dict[str, Any] = {"tickangle": 0 if max(map(len, names)) * len(names) <= 36 else -90}
    x = plots.named_axis("Predicted class", names, 22, **small, **upright)
    y = plots.named_axis("True class", names, 22, autorange="reversed", **small)
    height = min(220 + 30 * len(names), most_height)
    return plots.figure([trace], x, y, height, width=height + 220)


def curve_blocks(views: Sequence[Mapping[str, Any]], noun: str = "class", prefix: str = "") -> list[Block]:
    choices: list[tuple[str, str, Lines]] = []  # the name in the menu, and on an axis
    notes = []
    plural = "labels" if noun == "label" else "classes"
    for view in reversed(views):
        by_class, level = view["curves"], f"{view['level']}: " if view["level"] else ""
        if len(by_class) > 1:
            model = next(iter(next(iter(by_class.values()))))
            together = {name: models[model] for name, models in by_class.items()}
            choices.append(
                (f"{level}{'all' if level else 'All'} {plural} ({model})", f"each {noun}", together)
            )
            if len(by_class) < view["classes"]:
                notes.append(
                    f"{level}{len(by_class)} of {view['classes']:,} {plural} are drawn: the commonest."
                )
        choices += [(level + name, plots.class_name(name), models) for name, models in by_class.items()]
    if not choices:
        return []
    charts = [
        Chart(prefix + kind, title, aid, [_curve(kind, of, lines) for _, of, lines in choices])
        for kind, (title, aid, _, _) in CURVES.items()
        if any(kind in curves and curves[kind]["x"] for *_, lines in choices for curves in lines.values())
    ]
    opening = f'How well these models pick out "{choices[0][0]}", at every threshold.'
    if len(choices) > 1:
        opening = f"Each line sets one {noun} against the rest. Choose a {noun} to look at it alone."
    if all(chart.name != f"{prefix}roc" for chart in charts):
        notes.append("There is no ROC curve: it compares rows within a fold, and no fold holds both sides.")
    return [
        Text(opening),
        Charts(charts, "Show", [name for name, *_ in choices]),
        *(
            _calibration_table(name, curves["calibration"])
            for name, curves in list(choices[0][2].items())[: len(choices) == 1]
            if "calibration" in curves
        ),
        *(Text(n, "note") for n in notes),
    ]


def _calibration_marks(bins: Mapping[str, Any], colour: str) -> plots.Trace:
    estimates = list(map(Estimate, bins["y"], bins["low"], bins["high"]))
    texts = [
        f"{amount(rows)} rows at about {predicted:.1%}: {with_span('recall', each)} came true"
        for rows, predicted, each in zip(bins["rows"], bins["x"], estimates, strict=True)
    ]
    sizes = [round(4 + 8 * (rows / max(bins["rows"])) ** 0.5, 1) for rows in bins["rows"]]
    marks = {
        "mode": "lines+markers",
        "marker": {"size": sizes, "color": colour, "opacity": 1},
        "hovertext": texts,
        "hoverinfo": "text+name",
    }
    return marks | {"error_y": plots.whiskers(estimates, colour) | {"thickness": 1}}


def _calibration_table(name: str, bins: Mapping[str, Any]) -> Block:
    rows = [
        Row([shown("recall", predicted), amount(rows), with_span("recall", Estimate(*observed))])
        for predicted, rows, *observed in zip(
            *(bins[key] for key in ("x", "rows", "y", "low", "high")), strict=True
        )
    ]
    return Folded(
        f"The calibration of {name}, in numbers",
        [Grid(["Predicted", "Rows", "Came true (95% interval)"], rows)],
    )


def _curve(kind: str, of: str, lines: Lines) -> Figure:
    crowded = len(lines) > len(plots.COLOURS)
    traces = []
    for at, (name, curves) in enumerate(lines.items()):
        if kind not in curves:
            continue
        trace = plots.line(name, curves[kind]["x"], curves[kind]["y"], at, legendgroup=str(at))
        if crowded:  # too many to tell apart by colour: the pointer and the menu name them
            trace |= {"line": {"color": plots.BLUE, "width": 1}, "opacity": 0.5, "showlegend": False}
        elif kind == "calibration" and not at:  # the rivals' marks would hide these
            trace |= _calibration_marks(curves[kind], trace["line"]["color"])
        traces.append(trace)
        if kind == "precision_recall":
            marker = {"color": trace["line"]["color"], "size": 5 if crowded else 9}
            traces.append(
                trace | curves["break_even"] | {"mode": "markers", "marker": marker, "showlegend": False}
            )
    shapes = [plots.guide(0, 0, 1, 1)] if kind in ("roc", "calibration") else []
    x, y = (title.format(of) for title in CURVES[kind][2:])
    up = plots.axis(y, rangemode="tozero") if kind == "cost" else plots.share_axis(y, whole=kind != "error")
    return plots.figure(traces, plots.share_axis(x, whole=True), up, height=350, shapes=shapes)
