"""ROC, precision-recall, error, cost and calibration, of one class against the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

from tenfold.report.page import plots
from tenfold.report.page.blocks import Block, Chart, Charts, Figure, Text

Lines = Mapping[str, Mapping[str, Any]]  # for each model or class, its curves

THRESHOLD = "Threshold on the probability"
# Title, reading aid, and the two axes.
KINDS = {
    "roc": (
        "ROC curve",
        "Nearer the top left is better. The dotted diagonal is guessing.",
        plots.share_axis("False alarms, of the other rows", whole=True),
        plots.share_axis("Recall: true cases found", whole=True),
    ),
    "precision_recall": (
        "Precision against recall",
        "Nearer the top right is better. The dot is break-even, where the two are equal.",
        plots.share_axis("Recall: true cases found", whole=True),
        plots.share_axis("Precision: alarms that are right", whole=True),
    ),
    "error": (
        "Error against threshold",
        "The lowest point makes the fewest mistakes. A flat bottom means the choice matters little.",
        plots.share_axis(THRESHOLD, whole=True),
        plots.share_axis("Rows decided wrongly"),
    ),
    "cost": (
        "Cost against threshold",
        "The lowest point is the cheapest, at the costs given for this run.",
        plots.share_axis(THRESHOLD, whole=True),
        plots.axis("Cost a row", rangemode="tozero"),
    ),
    "calibration": (
        "Can the probabilities be trusted?",
        "On the dotted diagonal, what is given a 70% chance happens 70% of the time.",
        plots.share_axis("Predicted probability", whole=True),
        plots.share_axis("Share that came true", whole=True),
    ),
}


def curve_blocks(views: Sequence[Mapping[str, Any]], noun: str = "class") -> list[Block]:
    choices: list[tuple[str, Lines]] = []
    notes = []
    plural = "labels" if noun == "label" else "classes"
    for view in reversed(views):
        by_class, level = view["curves"], f"{view['level']}: " if view["level"] else ""
        if len(by_class) > 1:
            model = next(iter(next(iter(by_class.values()))))
            together = {name: models[model] for name, models in by_class.items()}
            choices.append((f"{level}{'all' if level else 'All'} {plural} ({model})", together))
            if len(by_class) < view["classes"]:
                notes.append(
                    f"{level}{len(by_class)} of {view['classes']:,} {plural} are drawn: the commonest."
                )
        choices += [(level + name, models) for name, models in by_class.items()]
    if not choices:
        return []
    charts = [
        Chart(kind, title, aid, [_figure(kind, lines) for _, lines in choices])
        for kind, (title, aid, _, _) in KINDS.items()
        if any(kind in curves and curves[kind]["x"] for _, lines in choices for curves in lines.values())
    ]
    opening = f'How well these models pick out "{choices[0][0]}", at every threshold.'
    if len(choices) > 1:
        opening = f"Each line sets one {noun} against the rest. Choose a {noun} to look at it alone."
    if all(chart.name != "roc" for chart in charts):
        notes.append("There is no ROC curve: it compares rows within a fold, and no fold holds both sides.")
    return [
        Text(opening),
        Charts(charts, "Show", [name for name, _ in choices]),
        *(Text(n, "note") for n in notes),
    ]


def _figure(kind: str, lines: Lines) -> Figure:
    crowded = len(lines) > len(plots.COLOURS)
    traces = []
    for at, (name, curves) in enumerate(lines.items()):
        if kind not in curves:
            continue
        trace = plots.line(name, curves[kind]["x"], curves[kind]["y"], at, legendgroup=str(at))
        if crowded:  # too many to tell apart by colour: the pointer and the menu name them
            trace |= {"line": {"color": plots.BLUE, "width": 1}, "opacity": 0.5, "showlegend": False}
        elif kind == "calibration":
            trace["mode"] = "lines+markers"
        traces.append(trace)
        if kind == "precision_recall":
            marker = {"color": trace["line"]["color"], "size": 5 if crowded else 9}
            traces.append(
                trace | curves["break_even"] | {"mode": "markers", "marker": marker, "showlegend": False}
            )
    shapes = [plots.guide(0, 0, 1, 1)] if kind in ("roc", "calibration") else []
    return plots.figure(traces, *KINDS[kind][2:], height=350, shapes=shapes)
