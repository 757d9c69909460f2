"""The page of `tenfold rank`, with Demšar's critical-difference diagram."""

from tenfold.report import plots
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
    Figure,
    Grid,
    Report,
    Row,
    Section,
    Text,
    long_table,
)
from tenfold.report.sentences import Summary
from tenfold.report.test_text import p_cell, p_clause

MOST_PAIRS = 1000
GROUP_STEP = 0.4


def ranking_page(summary: Summary) -> Report:
    means, differ = summary["mean_ranks"], summary["p_value"] < summary["alpha"]
    aid = "Further left is better. A thick bar joins models that cannot be told apart."
    ranks: list[Block] = [
        Text(_answer(summary, differ), "lead"),
        Charts([Chart("critical_difference", "Critical-difference diagram", aid, [_diagram(summary)])]),
        Text(
            f"A gap under the critical difference could be luck, at the {summary['alpha']:g} level.",
            "note",
        ),
        Grid(["Model", "Mean rank"], [Row([model, f"{mean:.2f}"]) for model, mean in means.items()]),
        *(Text(note, "note") for note in summary["notes"]),
    ]
    rows = [
        Row(
            [p["a"], p["b"], p_cell(p["p_value"]), p_cell(p["p_holm"])], strong=p["p_holm"] < summary["alpha"]
        )
        for p in sorted(summary["pairs"], key=lambda pair: pair["p_value"])[:MOST_PAIRS]
    ]
    pairs = [
        Text("In highlighted pairs the first model is better, even allowing for the number of pairs tested."),
        *long_table(["Model", "Against", "p-value", "Holm's p-value"], rows, (0, 1)),
    ]
    sections = [
        Section("ranks", "The verdict", ranks),
        Section("pairs", "Pair by pair", pairs if differ else []),
    ]
    title = f"{len(means):,} models on {len(summary['data_sets']):,} data sets"
    return Report("Ranking", title, "Friedman's test, then Nemenyi's and Holm's", sections)


def _answer(summary: Summary, differ: bool) -> str:
    first, rank = next(iter(summary["mean_ranks"].items()))
    evidence = p_clause(summary["p_value"])
    if not differ:
        return f"Luck could explain the gaps between these models ({evidence})."
    return f"The models really differ ({evidence}). The best mean rank is {rank:.2f}, that of {first}."


def _diagram(summary: Summary) -> Figure:
    """All names are on the left, where long ones have room even on a phone."""
    means, reach = summary["mean_ranks"], summary["critical_difference"]
    groups = [group for group in summary["groups"] if len(group) > 1]
    top = -1.4 - GROUP_STEP * len(groups)
    left = 1 - 0.15 * len(means)
    heavy = {"color": plots.INK, "width": 5}
    shapes = [
        plots.guide(means[group[0]] - 0.03, y, means[group[-1]] + 0.03, y, line=heavy, layer="above")
        for at, group in enumerate(groups)
        for y in [top + 0.8 + GROUP_STEP * at]
    ]
    stems = [
        plots.line(
            model, [left, mean, mean], [at, at, top], mode="lines+text", showlegend=False, hoverinfo="name"
        )
        | {
            "line": {"color": plots.BLUE, "width": 1.5},
            "text": ["", f"{mean:.2f} ", ""],
            "textposition": "top left",
        }
        for at, (model, mean) in enumerate(means.items())
    ]
    below = len(means) + 0.3
    ruler = plots.line(
        "", [1, 1 + reach], [below, below], showlegend=False, hoverinfo="skip", cliponaxis=False
    )
    ruler |= {"mode": "lines+text", "line": {"color": plots.ORANGE, "width": 3}, "textposition": "top right"}
    ruler["text"] = [f"Critical difference: {reach:.2f}", ""]
    x = plots.axis("Mean rank", side="top", range=[left, 0.2 + max(len(means), 1 + reach)], showline=True)
    x |= {
        "linecolor": plots.INK,
        "ticks": "outside",
        "tickvals": list(range(1, len(means) + 1, 1 + len(means) // 12)),
        "showgrid": False,
    }
    y = plots.listed_axis("Model", list(means)) | {"range": [below + 0.4, top]}
    return plots.figure([*stems, ruler], x, y, plots.list_height(round(below - top)), shapes=shapes)
