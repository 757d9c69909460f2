"""A simulation's summary as terminal text."""

from collections.abc import Mapping
from typing import Any

from tenfold.errors import counted
from tenfold.report.text import paragraphs, table, wrapped
from tenfold.report.wording import joined, shown, span

Summary = Mapping[str, Any]


def simulation_text(summary: Summary) -> str:
    parts = _curse(summary) if summary["simulation"] == "dimensions" else _learners(summary)
    return paragraphs(
        wrapped(data_sentence(summary)),
        *map(wrapped, cost_sentences(summary)),
        wrapped(floor_sentence(summary)),
        *parts,
    )


def data_sentence(summary: Summary) -> str:
    source = summary["distribution"]
    apart = f"{source['separation']:g} standard deviation{'' if source['separation'] == 1 else 's'}"
    classes = joined([f"{name} ({100 * share:.3g}%)" for name, share in source["shares"].items()])
    shape = f"Gaussians whose means are {apart} apart in the first column"
    if summary["simulation"] == "xor":
        shape = f"Gaussian clusters at opposite corners of a square, {apart} wide, in the first two columns"
    noise = source["dimensions"] - source["informative"]
    rest = f" {counted(noise, 'more column')} {'holds' if noise == 1 else 'hold'} only noise." * bool(noise)
    if summary["simulation"] == "dimensions":
        rest = " Every other column holds only noise."
    return f"Synthetic data: classes {classes} are {shape}.{rest}"


def cost_sentences(summary: Summary) -> list[str]:
    if summary["costs"] is None:
        return []
    names = list(summary["distribution"]["shares"])
    unusual = [
        f"{cost:g} to predict {names[predicted]} when the truth is {names[true]}"
        for true, costs in enumerate(summary["costs"])
        for predicted, cost in enumerate(costs)
        if cost != (true != predicted)
    ]
    return [f"It costs {joined(unusual)}. Any other mistake costs 1."]


def floor_sentence(summary: Summary) -> str:
    floor, guessing = (shown(summary["metric"], summary[key]) for key in ("bayes_error", "baseline_error"))
    name = f"Bayes error: {floor}" if summary["metric"] == "error" else f"Bayes cost: {floor} a row"
    return (
        f"{name}. No classifier can do better, however many rows it learns from. "
        f"Always giving the best single answer has {guessing}."
    )


def _learners(summary: Summary) -> list[list[str]]:
    metric = summary["metric"]
    lines = [["rows", "model", metric, "95% interval", "above Bayes"]]
    for at, rows in enumerate(summary["rows"]):
        points = [(name, series[at]) for name, series in summary["curves"].items()]
        points.sort(key=lambda pair: (pair[1]["value"] is None, pair[1]["value"]))
        for place, (name, point) in enumerate(points):
            gap = (
                "" if point["value"] is None else "+" + shown(metric, point["value"] - summary["bayes_error"])
            )
            lines.append(["" if place else f"{rows:,}", name, *_cells(metric, point), gap])
    heading = f"Expected {metric} on new rows, over {summary['repeats']:,} fresh training sets:"
    return [wrapped(heading), table(lines, left=(1,), shrink=1)]


def _curse(summary: Summary) -> list[list[str]]:
    metric, rows = summary["metric"], summary["rows"][0]
    geometry = [
        [
            f"{point['dimensions']:,}",
            shown("error", point["shell_share"]),
            f"{point['nearest_to_farthest']:.2f}",
        ]
        for point in summary["geometry"]
    ]
    errors = [
        ["" if place else name, f"{point['dimensions']:,}", *_cells(metric, point)]
        for name, series in summary["curves"].items()
        for place, point in enumerate(series)
    ]
    return [
        wrapped(
            f"With more columns, more of a ball lies in the outer {100 * summary['shell']:g}% of its radius, "
            f"and the nearest of {rows:,} rows becomes almost as distant as the farthest:"
        ),
        table([["columns", "in the outer shell", "nearest / farthest"], *geometry], left=()),
        wrapped(
            f"Noise leaves the Bayes {metric} as it is, but misleads a learner. Expected {metric} on "
            f"new rows, over {summary['repeats']:,} fresh training sets of {rows:,} rows:"
        ),
        table([["model", "columns", metric, "95% interval"], *errors]),
    ]


def _cells(metric: str, estimate: Summary) -> list[str]:
    return [shown(metric, estimate["value"]), span(metric, estimate)]
