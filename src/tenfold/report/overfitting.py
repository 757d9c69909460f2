"""Training error beside held-out error: by model, by parameter, by rows and by steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from tenfold.report import plots
from tenfold.report.blocks import Block, Chart, Charts, Figure, Text, capital
from tenfold.report.leaderboard import plotted
from tenfold.report.sentences import Summary, error_metric

Point = dict[str, Any]

MOST_SWEEPS = 8
MORE_DATA = {
    "likely": "More data would probably help: held-out error was still falling when the rows ran out.",
    "unclear": "It is unclear whether more data would help: the last change in held-out error could be luck.",
    "unlikely": "More rows of the same kind are unlikely to help much: held-out error has levelled off.",
}


def overfitting_blocks(summary: Summary) -> list[Block]:
    blocks: list[Block] = [
        Text(
            "A model that does far better on the rows that it learned from than on held-out rows has partly "
            "memorised them. Only the held-out error says how it will do."
        ),
        Charts([_gaps(summary)]),
    ]
    if sweeps := list(_sweeps(summary))[:MOST_SWEEPS]:
        blocks.append(Charts(sweeps))
    curves = summary["curves"]
    if not curves:
        return [*blocks, Text("To see whether more data would help, run it again with `--curves`.", "note")]
    charts = [_by_steps(curve) for curve in curves["steps"]]
    if by_rows := curves["rows"]:
        blocks += [Text("Would more data help?", "heading"), Text(MORE_DATA[by_rows["more_data"]])]
        points = by_rows["points"]
        figure = _errors([point["rows"] for point in points], points, plots.axis("Training rows"))
        aid = "If held-out error is still falling at the right, more rows would help."
        charts.insert(0, Chart("rows", f"{by_rows['model']}: error against rows", aid, [figure]))
    return [*blocks, Charts(charts)] if charts else blocks


def _gaps(summary: Summary) -> Chart:
    rows, error = plotted(summary), error_metric(summary)
    held, trained = [row["scores"][error] for row in rows], [row["train_error"] for row in rows]
    places = list(range(len(rows)))

    def marks(name: str, errors: list[float | None], colour: str, symbol: str) -> plots.Trace:
        marker = {"color": colour, "size": 10, "symbol": symbol, "line": {"width": 2, "color": colour}}
        return plots.line(
            name, errors, places, mode="markers", marker=marker, hoverinfo="x+name", cliponaxis=False
        )

    links = [
        plots.guide(a, at, b, at)
        for at, a, b in zip(places, trained, held, strict=True)
        if None not in (a, b)
    ]
    figure = plots.figure(
        [
            marks("Held-out", held, plots.BLUE, "circle"),
            marks("Training", trained, plots.ORANGE, "circle-open"),
        ],
        plots.share_axis("Error"),
        plots.listed_axis("Model", [row["model"] for row in rows]),
        plots.list_height(len(rows)),
        shapes=links,
    )
    return Chart(
        "overfitting", "Training and held-out error", "The wider the gap, the more it memorised.", [figure]
    )


def _sweeps(summary: Summary) -> Iterator[Chart]:
    """For each parameter, the largest family of candidates that differ in nothing else."""
    error = error_metric(summary)
    families: dict[tuple[str, str], dict[str, dict[str, Point]]] = defaultdict(lambda: defaultdict(dict))
    for row in summary["leaderboard"]:
        if row["scores"].get(error) is None:
            continue
        for parameter, value in row["settings"].items():
            others = repr([item for item in sorted(row["settings"].items()) if item[0] != parameter])
            point = {"value": value, "error": row["scores"][error], "train_error": row["train_error"]}
            family = families[row["model"].partition("(")[0], parameter][others]
            family.setdefault(repr(value), point | {"dropped": row["status"] != "ok"})
    for (learner, parameter), by_others in families.items():
        points = sorted(max(by_others.values(), key=len).values(), key=lambda point: _order(point["value"]))
        if len(points) < 2:
            continue
        names = [f"{p['value']:g}" if isinstance(p["value"], float) else str(p["value"]) for p in points]
        names = [name + "*" * point["dropped"] for name, point in zip(names, points, strict=True)]
        figure = _errors(range(len(points)), points, plots.named_axis(parameter, names))
        aid = "Where the two lines part, the setting lets the model memorise."
        aid += " * Dropped early, so scored on fewer splits." * any(point["dropped"] for point in points)
        yield Chart(f"sweep:{learner}:{parameter}", f"{learner}: error against {parameter}", aid, [figure])


def _order(value: Any) -> tuple[bool, Any]:
    return (False, value) if isinstance(value, int | float) else (True, str(value))


def _by_steps(curve: dict[str, Any]) -> Chart:
    model, unit, points = curve["model"], curve["unit"], curve["points"]
    figure = _errors([point["step"] for point in points], points, plots.axis(capital(unit)))
    aid = f"Where held-out error turns up again, further {unit} only memorise."
    return Chart(f"steps:{model}", f"{model}: error against {unit}", aid, [figure])


def _errors(x: Sequence[Any], points: list[Point], x_axis: dict[str, Any]) -> Figure:
    mode = "lines+markers" if len(points) <= 20 else "lines"
    traces = [
        plots.line(name, x, [point[key] for point in points], at, mode=mode, cliponaxis=False)
        for at, (name, key) in enumerate({"Held-out": "error", "Training": "train_error"}.items())
    ]
    return plots.figure(traces, x_axis, plots.share_axis("Error"), 280)
