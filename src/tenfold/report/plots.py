"""Plotly figures as plain dicts, since importing Plotly takes longer than the whole page."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from tenfold.inference.intervals import Estimate
from tenfold.report.blocks import Figure, capital
from tenfold.report.text import printable, shortened
from tenfold.report.wording import label, with_span
from tenfold.scoring.metrics import REPORTED

Trace = dict[str, Any]

# Okabe and Ito's palette, which survives the common kinds of colour blindness. Dashes survive grey print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d31")
BLUE, ORANGE, SKY, INK, GREY = COLOURS[0], COLOURS[1], COLOURS[5], "#1c2733", "#8693a0"
DASHES = ("solid", "dash", "dot", "dashdot")
# By opacity, so that they suit a dark page too.
SHADES = [
    [at, f"rgba(30,132,204,{opacity})"] for at, opacity in ((0, 0), (0.03, 0.12), (0.5, 0.5), (1, 0.85))
]
_AXIS = {
    "automargin": True,
    "fixedrange": True,
    "gridcolor": "#e9edf1",
    "zeroline": False,
    "ticklabelstandoff": 5,
    "title": {"standoff": 10, "font": {"size": 12, "color": "#55626f"}},
}
THEME = {
    "layout": {
        "font": {"family": 'system-ui, "Segoe UI", Helvetica, Arial, sans-serif', "size": 12, "color": INK},
        "margin": {"l": 10, "r": 16, "t": 10, "b": 10},
        "paper_bgcolor": "#ffffff",
        "plot_bgcolor": "#ffffff",
        "hovermode": "closest",
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "tracegroupgap": 0},
        "xaxis": _AXIS | {"autotickangles": [0, -45, -90]},
        "yaxis": _AXIS,
    }
}


def literal(text: str, width: int = 60, lines: int = 1) -> str:
    return literals([text], width, lines)[0]


def literals(names: Sequence[str], width: int, lines: int = 1) -> list[str]:
    """Cut to about so many lines, and kept distinct."""
    cut = shortened(list(map(printable, names)), width * lines, "…")
    return [
        _escaped(
            textwrap.wrap(each, max(width, len(each) * 2 // 3), drop_whitespace=False)
            if lines > 1
            else [each]
        )
        for each in cut
    ]


def _escaped(parts: Sequence[str]) -> str:
    """Plotly reads tags, entities, %{fields} and $formulas$ in a label. This is shown as it was written."""
    escaped = "<br>".join(html.escape(part, quote=False) for part in parts)
    return escaped.replace("$", "&#36;").replace("%{", "&#37;{")


def class_name(name: str) -> str:
    """Quoted, and short enough for the title of an axis."""
    return f'"{shortened([name], 24, "…")[0]}"'


def axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": literal(title, 34, 2)}, **more}


def share_axis(title: str, whole: bool = False) -> dict[str, Any]:
    return axis(title, tickformat=".3~%", **({"range": [-0.02, 1.02]} if whole else {"rangemode": "tozero"}))


def metric_axis(metric: str, title: str | None = None) -> dict[str, Any]:
    percent = {"tickformat": ".3~%"} if REPORTED[metric].percent else {}
    return axis(title or capital(label(metric)), **percent)


def named_axis(
    title: str, names: Sequence[str], width: int = 22, lines: int = 1, **more: Any
) -> dict[str, Any]:
    """Names at the places 0, 1, 2 ..., so that names which look alike or like numbers stay apart."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": literals(names, width, lines)}
    return axis(title, **ticks | {"showgrid": False} | more)


def listed_axis(title: str, names: Sequence[str]) -> dict[str, Any]:
    return named_axis(title, names, 22, 2, range=[len(names) - 0.5, -0.5])


def list_height(count: int) -> int:
    return 110 + 30 * count


def figure(
    traces: list[Trace], x: dict[str, Any], y: dict[str, Any], height: int = 330, **more: Any
) -> Figure:
    names = literals([trace.get("name", "") for trace in traces], 34)
    traces = [trace | {"name": name} for trace, name in zip(traces, names, strict=True)]
    return {"data": traces, "layout": {"xaxis": x, "yaxis": y, "height": height, **more}}


def line(name: str, x: Sequence[Any], y: Sequence[Any], at: int = 0, **more: Any) -> Trace:
    style = {"color": COLOURS[at % len(COLOURS)], "dash": DASHES[at % len(DASHES)], "width": 2}
    trace = {"type": "scatter", "mode": "lines", "name": name, "x": list(x), "y": list(y)}
    return trace | {"line": style, "showlegend": True, "hoverlabel": {"namelength": -1}} | more


def band(x: Sequence[Any], low: Sequence[Any], high: Sequence[Any]) -> Trace:
    """An interval around a line."""
    outline = {"x": [*x, *x[::-1]], "y": [*high, *low[::-1]], "line": {"width": 0}, "hoverinfo": "skip"}
    return {
        "type": "scatter",
        "mode": "lines",
        "fill": "toself",
        "fillcolor": "rgba(0,114,178,0.18)",
        "showlegend": False,
    } | outline


def bars(lengths: Sequence[float], **more: Any) -> Trace:
    trace = {"type": "bar", "orientation": "h", "x": list(lengths), "y": list(range(len(lengths)))}
    return trace | {"marker": {"color": BLUE}} | more


def guide(x0: float, y0: float, x1: float, y1: float, **more: Any) -> dict[str, Any]:
    """A dotted line to read the data against."""
    style = {"color": GREY, "width": 1, "dash": "dot"}
    return {"type": "line", "x0": x0, "y0": y0, "x1": x1, "y1": y1, "line": style, "layer": "between", **more}


def whiskers(estimates: Sequence[Estimate], colour: str) -> dict[str, Any]:

    def reach(value: float | None, end: float | None) -> float | None:
        return None if value is None or end is None else abs(end - value)

    above, below = [reach(e.value, e.high) for e in estimates], [reach(e.value, e.low) for e in estimates]
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 2, "width": 0}


def dots(
    name: str,
    metric: str,
    places: Sequence[int],
    estimates: Sequence[Estimate],
    colour: str = BLUE,
    symbol: str = "circle",
) -> Trace:
    """Estimates with their intervals, down a `listed_axis`."""
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": [estimate.value for estimate in estimates],
        "y": list(places),
        "error_x": whiskers(estimates, colour),
        "marker": {"color": colour, "size": 10, "symbol": symbol},
        "hovertext": [with_span(metric, estimate) for estimate in estimates],
        "hoverinfo": "text",
    }


def estimates_figure(metric: str, estimates: Mapping[str, Estimate], x: dict[str, Any], y: str) -> Figure:
    trace = dots("", metric, range(len(estimates)), list(estimates.values()))
    return figure([trace], x, listed_axis(y, list(estimates)), list_height(len(estimates)) - 30)


def shaded(shares: list[list[float | None]], most: float | None = None, **more: Any) -> Trace:
    bar = {"tickformat": ".0%", "thickness": 8, "outlinewidth": 0, "len": 0.7, "xpad": 4}
    trace = {"type": "heatmap", "z": shares, "colorscale": SHADES, "colorbar": bar, "xgap": 1, "ygap": 1}
    scale = {} if most is None else {"zmin": 0, "zmax": most}
    return trace | scale | {"hovertemplate": "%{y} → %{x}: %{z:.1%}<extra></extra>"} | more
