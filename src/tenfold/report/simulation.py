"""The page of `tenfold simulate`."""

from typing import Any

from tenfold.report import plots
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
    Grid,
    Report,
    Row,
    Section,
    Text,
    capital,
    long_table,
)
from tenfold.report.leaderboard import with_span
from tenfold.report.sentences import Summary
from tenfold.report.wording import joined, shown

TITLES = {"gaussians": "Gaussian classes", "xor": "Exclusive or", "dimensions": "The curse of dimensionality"}
SYMBOLS = ("circle", "x", "square", "diamond", "triangle-up")


def simulation_page(summary: Summary) -> Report:
    metric = summary["metric"]
    floor, guessing = (shown(metric, summary[key]) for key in ("bayes_error", "baseline_error"))
    opening = (
        f"No classifier can have a lower {metric} here than {floor}. The best single answer has {guessing}."
    )
    chart = _geometry(summary) if summary["simulation"] == "dimensions" else _picture(summary)
    problem: list[Block] = [Text(opening, "lead"), _settings(summary), Charts([chart])]
    sections = [
        Section("problem", "The problem", problem),
        Section("learners", "The learners", _learners(summary)),
    ]
    subtitle = f"Synthetic data · {summary['repeats']:,} fresh training sets"
    return Report("Simulation", TITLES[summary["simulation"]], subtitle, sections, summary["findings"])


def _settings(summary: Summary) -> Grid:
    source = summary["distribution"]
    facts = {
        "Classes": joined([f"{name} ({share:.1%})" for name, share in source["shares"].items()]),
        "Standard deviations apart": f"{source['separation']:g}",
        "Columns that are not noise": f"{source['informative']:,} of {source['dimensions']:,}",
        "Training rows": joined([f"{rows:,}" for rows in summary["rows"]], 20),
    }
    for name, costs in zip(source["shares"], summary["costs"] or (), strict=False):
        facts[f"Cost of each answer, when it is {name}"] = ", ".join(f"{cost:g}" for cost in costs)
    return Grid([], [Row(fact) for fact in facts.items()], (0, 1))


def _learners(summary: Summary) -> list[Block]:
    metric, curves, floor = summary["metric"], summary["curves"], summary["bayes_error"]
    key, unit = (
        ("dimensions", "Columns") if summary["simulation"] == "dimensions" else ("rows", "Training rows")
    )
    sizes = summary["rows"] if key == "rows" else [point[key] for point in summary["geometry"]]
    errors = plots.metric_axis(metric, f"Expected {metric} on new rows")
    if len(sizes) == 1:
        figure = plots.estimates_figure(
            metric, {name: only for name, (only,) in curves.items()}, errors, "Model"
        )
        figure["layout"]["shapes"] = [plots.guide(floor, 0, floor, 1, yref="paper")]
    else:
        traces = [
            plots.line(name, sizes, [point["value"] for point in points], at, mode="lines+markers")
            | {"error_y": plots.whiskers(points, plots.COLOURS[at % len(plots.COLOURS)])}
            for at, (name, points) in enumerate(curves.items())
        ]
        shapes = [plots.guide(0, floor, 1, floor, xref="paper")]
        figure = plots.figure(traces, _log_axis(unit, sizes), errors, 400, shapes=shapes)
    aid = f"The dotted line is the Bayes {metric}, which nothing can beat. Whiskers are 95% intervals."
    rows = [
        Row([name, f"{size:,}", with_span(metric, points[at])])
        for at, size in enumerate(sizes)
        for name, points in curves.items()
    ]
    return [
        Charts([Chart("learners", "How near each comes to the best possible", aid, [figure])]),
        *long_table(["Model", unit, f"{capital(metric)} (95% interval)"], rows),
    ]


def _log_axis(title: str, sizes: list[int]) -> dict[str, Any]:
    return plots.axis(title, type="log", tickvals=sizes)


def _picture(summary: Summary) -> Chart:
    picture, names = summary["picture"], list(summary["distribution"]["shares"])
    reach, steps = picture["reach"], len(picture["regions"])
    colours = [plots.COLOURS[at % len(plots.COLOURS)] for at in range(len(names))]
    regions = {
        "type": "heatmap",
        "z": [[names.index(name) for name in line] for line in picture["regions"]],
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
            [v for v, of in zip(picture[side], picture["classes"], strict=True) if of == name]
            for side in "xy"
        )
        marker = {"color": colours[at], "symbol": SYMBOLS[at % len(SYMBOLS)], "size": 6}
        traces.append(plots.line(f"Class {name}", x, y, mode="markers", marker=marker))
    square = {"range": [-reach, reach], "showgrid": False, "constrain": "domain"}
    axes = plots.axis("First column", **square), plots.axis("Second column", scaleanchor="x", **square)
    figure = plots.figure(traces, *axes, 420, legend={"x": 0.5, "xanchor": "center"})
    aid = "The tint is the best answer at each place. Points on the wrong tint are unavoidable mistakes."
    return Chart("picture", "Some rows, and the Bayes classifier", aid, [figure])


def _geometry(summary: Summary) -> Chart:
    points = summary["geometry"]
    sizes = [point["dimensions"] for point in points]
    names = {
        "shell_share": "Share of a ball in its outer shell",
        "nearest_to_farthest": "Nearest row over farthest",
    }
    traces = [
        plots.line(name, sizes, [point[key] for point in points], at, mode="lines+markers")
        for at, (key, name) in enumerate(names.items())
    ]
    figure = plots.figure(traces, _log_axis("Columns", sizes), plots.share_axis("Share", whole=True))
    aid = "As the lines near 100%, every row is about as far away as every other."
    return Chart("geometry", "With more columns, nothing is near", aid, [figure])
