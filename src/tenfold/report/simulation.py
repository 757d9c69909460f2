"""The report of `tenfold simulate`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import UNSET

from tenfold.errors import counted
from tenfold.report import plots
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
    Grid,
    OnPage,
    Report,
    Row,
    Section,
    Text,
    capital,
)
from tenfold.report.wording import as_shown, joined, shown, span
from tenfold.theory.simulation import Geometry, Picture, SimulatedPoint, SimulationSummary

TITLES = {"gaussians": "Gaussian classes", "xor": "Exclusive or", "dimensions": "The curse of dimensionality"}
SYMBOLS = ("circle", "x", "square", "diamond", "triangle-up")


def simulation_report(summary: SimulationSummary) -> Report:
    sections = [
        Section("problem", "The problem", list(_problem(summary))),
        Section("learners", "The learners", _learners(summary)),
    ]
    subtitle = f"Synthetic data · {summary.repeats:,} fresh training sets"
    return Report("Simulation", TITLES[summary.simulation], subtitle, sections, summary.findings)


def _problem(summary: SimulationSummary) -> Iterator[Block]:
    yield from map(Text, [_data(summary), *_costs(summary)])
    yield Text(_floor(summary), "lead")
    if summary.picture:
        yield OnPage(partial(_picture, summary.picture, list(summary.distribution.shares)))
    if summary.geometry and summary.shell is not UNSET:
        yield Text(
            f"With more columns, more of a ball lies in the outer {100 * summary.shell:g}% of its radius, "
            f"and the nearest of {summary.rows[0]:,} rows becomes almost as distant as the farthest:"
        )
        rows = [
            Row([f"{at.dimensions:,}", shown("error", at.shell_share), f"{at.nearest_to_farthest:.2f}"])
            for at in summary.geometry
        ]
        yield Grid(["Columns", "In the outer shell", "Nearest / farthest"], rows)
        yield OnPage(partial(_geometry, summary.geometry))


def _data(summary: SimulationSummary) -> str:
    source = summary.distribution
    apart = f"{source.separation:g} standard deviation{'' if source.separation == 1 else 's'}"
    classes = joined([f"{name} ({100 * share:.3g}%)" for name, share in source.shares.items()])
    shape = f"Gaussians whose means are {apart} apart in the first column"
    if summary.simulation == "xor":
        shape = f"Gaussian clusters at opposite corners of a square, {apart} wide, in the first two columns"
    noise = source.dimensions - source.informative
    rest = (
        f" {counted(noise, 'more column')} {'holds' if noise == 1 else 'hold'} only noise." if noise else ""
    )
    if summary.simulation == "dimensions":
        rest = " Every other column holds only noise."
    return f"Synthetic data: classes {classes} are {shape}.{rest}"


def _costs(summary: SimulationSummary) -> list[str]:
    if summary.costs is None:
        return []
    names = list(summary.distribution.shares)
    unusual = [
        f"{cost:g} to predict {names[predicted]} when the truth is {names[true]}"
        for true, costs in enumerate(summary.costs)
        for predicted, cost in enumerate(costs)
        if cost != (true != predicted)
    ]
    return [
        f"It costs {joined(unusual)}. Any other mistake costs 1." if unusual else "Every mistake costs 1."
    ]


def _floor(summary: SimulationSummary) -> str:
    floor, guessing = (
        shown(summary.metric, summary.bayes_error),
        shown(summary.metric, summary.baseline_error),
    )
    name = f"Bayes error: {floor}" if summary.metric == "error" else f"Bayes cost: {floor} a row"
    return (
        f"{name}. No classifier can do better, however many rows it learns from. "
        f"Always giving the best single answer has {guessing}."
    )


def _learners(summary: SimulationSummary) -> list[Block]:
    metric = summary.metric
    points = [(name, point) for name, series in summary.curves.items() for point in series]
    opening = f"Expected {metric} on new rows, over {summary.repeats:,} fresh training sets"
    if summary.geometry:
        unit = "Columns"
        opening = (
            f"Noise leaves the Bayes {metric} as it is, but misleads a learner. "
            f"{opening} of {summary.rows[0]:,} rows"
        )
    else:
        unit = "Training rows"
        points.sort(key=lambda pair: (pair[1].rows, pair[1].value is None, pair[1].value))
    rows = [
        Row(
            [
                name,
                f"{_size(summary, point):,}",
                shown(metric, point.value),
                span(metric, point),
                "" if point.value is None else _signed(metric, _above(summary, point.value)),
            ]
        )
        for name, point in points
    ]
    gaps = sorted(
        (_above(summary, each.value), name) for name, each in summary.models.items() if each.value is not None
    )
    distances = [
        f"{name} is {f'{100 * gap:.1f} points' if metric == 'error' else shown(metric, gap)} above"
        if gap > 0
        else f"{name} is level with"
        for gap, name in gaps
    ]
    luck = " A figure below it is luck in the rows that were drawn." * any(
        point.value is not None and _above(summary, point.value) < 0 for _, point in points
    )
    where = f"At the most {unit.lower()}, " if len(points) > len(summary.curves) else ""
    return [
        *([Text(f"{where}{joined(distances, 8)} the Bayes {metric}.{luck}", "lead")] if gaps else []),
        OnPage(lambda: _chart(summary, unit)),
        Text(f"{opening}:"),
        Grid(["Model", unit, capital(metric), "95% interval", "Above Bayes"], rows, fold=True),
    ]


def _above(summary: SimulationSummary, value: float) -> float:
    return as_shown(summary.metric, value) - as_shown(summary.metric, summary.bayes_error)


def _signed(metric: str, gap: float) -> str:
    return ("-" if gap < 0 else "+") + shown(metric, abs(gap))


def _size(summary: SimulationSummary, point: SimulatedPoint) -> int:
    return point.dimensions if summary.geometry else point.rows


def _chart(summary: SimulationSummary, unit: str) -> list[Block]:
    metric, curves, floor = summary.metric, summary.curves, summary.bayes_error
    sizes = [_size(summary, point) for point in next(iter(curves.values()))]
    errors = plots.metric_axis(metric, f"Expected {metric} on new rows")
    if len(sizes) == 1:
        figure = plots.estimates_figure(metric, summary.models, errors, "Model")
        figure["layout"]["shapes"] = [plots.guide(floor, 0, floor, 1, yref="paper")]
    else:
        traces = [
            plots.line(name, sizes, [point.value for point in points], at, mode="lines+markers")
            | {"error_y": plots.whiskers(points, plots.COLOURS[at % len(plots.COLOURS)])}
            for at, (name, points) in enumerate(curves.items())
        ]
        shapes = [plots.guide(0, floor, 1, floor, xref="paper")]
        figure = plots.figure(traces, _log_axis(unit, sizes), errors, 400, shapes=shapes)
    aid = f"The dotted line is the Bayes {metric}, which nothing can beat. Whiskers are 95% intervals."
    return [
        Charts(
            [
                Chart(
                    "learners",
                    f"{capital(metric)} against the Bayes {metric}: how near each comes to the best possible",
                    aid,
                    [figure],
                )
            ]
        )
    ]


def _log_axis(title: str, sizes: list[int]) -> dict[str, Any]:
    return plots.axis(title, type="log", tickvals=sizes)


def _picture(picture: Picture, names: list[str]) -> list[Block]:
    reach, steps = picture.reach, len(picture.regions)
    colours = [plots.COLOURS[at % len(plots.COLOURS)] for at in range(len(names))]
    regions = {
        "type": "heatmap",
        "z": [[names.index(name) for name in line] for line in picture.regions],
        **dict.fromkeys(("x0", "y0"), -reach),
        **dict.fromkeys(("dx", "dy"), 2 * reach / (steps - 1)),
        "colorscale": [[at / (len(names) - 1), colour] for at, colour in enumerate(colours)],
        "zmin": 0,
        "zmax": len(names) - 1,
        "opacity": 0.15,
        "showscale": False,
        "hoverinfo": "skip",
    }
    traces = [regions]
    for at, name in enumerate(names):
        x, y = (
            [v for v, of in zip(side, picture.classes, strict=True) if of == name]
            for side in (picture.x, picture.y)
        )
        marker = {"color": colours[at], "symbol": SYMBOLS[at % len(SYMBOLS)], "size": 6}
        traces.append(plots.line(f"Class {name}", x, y, mode="markers", marker=marker))
    square = {"range": [-reach, reach], "showgrid": False, "constrain": "domain"}
    axes = plots.axis("First column", **square), plots.axis("Second column", scaleanchor="x", **square)
    figure = plots.figure(traces, *axes, 420, legend={"x": 0.5, "xanchor": "center"})
    aid = "The tint is the best answer at each place. Points on the wrong tint are unavoidable mistakes."
    return [
        Charts([Chart("picture", "Decision regions: some rows, and the Bayes classifier", aid, [figure])])
    ]


def _geometry(points: list[Geometry]) -> list[Block]:
    sizes = [point.dimensions for point in points]
    lines = {
        "Share of a ball in its outer shell": [point.shell_share for point in points],
        "Nearest row over farthest": [point.nearest_to_farthest for point in points],
    }
    traces = [plots.line(name, sizes, lines[name], at, mode="lines+markers") for at, name in enumerate(lines)]
    figure = plots.figure(traces, _log_axis("Columns", sizes), plots.share_axis("Share", whole=True))
    aid = "As the lines near 100%, every row is about as far away as every other."
    return [
        Charts(
            [
                Chart(
                    "geometry",
                    "Concentration of distances: with more columns, nothing is near",
                    aid,
                    [figure],
                )
            ]
        )
    ]
