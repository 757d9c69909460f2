"""The report of `tenfold rank`, with Demšar's critical-difference diagram."""

from tenfold.comparison.ranking import RankingSummary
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
    note_blocks,
)
from tenfold.report.wording import joined, label, p_cell, p_clause

MOST_BARS = 20  # more would leave the terminal no room for names
MOST_NAMED_GROUPS = 5
MOST_PAIRS = 1000
GROUP_STEP = 0.4  # between the diagram's bars, in rows


def ranking_report(summary: RankingSummary) -> Report:
    differ = summary.p_value < summary.alpha
    models, data_sets = len(summary.mean_ranks), len(summary.data_sets)
    answer = "The models differ" if differ else "There is no evidence that the models differ"
    scores = "score" if summary.metric is None else label(summary.metric)
    opening = (
        f"{answer} ({p_clause(summary.p_value)}). {models:,} models were ranked on each of {data_sets:,} "
        f"data sets; a {summary.better} {scores} ranks first."
    )
    ties = [Text(_ties(summary))] if differ else []
    sections = [
        Section("ranks", "The verdict", [Text(opening, "lead"), *ties, *_ranks(summary)]),
        Section(
            "pairs", "Pair by pair", [*_claims(summary), OnPage(lambda: _pairs(summary))] if differ else []
        ),
        Section("method", "How this was done", [_working(summary), *note_blocks(summary.notes)]),
    ]
    title = f"{models:,} models on {data_sets:,} data sets"
    return Report("Ranking", title, "Friedman's test, then Nemenyi's and Holm's", sections)


def _ties(summary: RankingSummary) -> str:
    first, groups = next(iter(summary.mean_ranks)), summary.groups
    alone = "" if any(first in group for group in groups) else ", and no other is tied with it"
    sentences = [f"{joined(group, 8)} cannot be told apart." for group in groups[:MOST_NAMED_GROUPS]]
    if rest := groups[MOST_NAMED_GROUPS:]:
        sentences.append(f"Nor can the members of {counted(len(rest), 'more group')}.")
    return " ".join([f"{first} ranks first{alone}.", *sentences])


def _ranks(summary: RankingSummary) -> list[Block]:
    groups = summary.groups if len(summary.groups) <= MOST_BARS else []
    rows = [
        Row([model, f"{mean:.2f}"], mark=" ".join("|" if model in group else " " for group in groups))
        for model, mean in summary.mean_ranks.items()
    ]
    key = (
        f"Mean ranks must be {summary.critical_difference:.2f} apart for Nemenyi's test to separate two "
        f"models at the {summary.alpha:g} level."
    )
    if groups:
        key += " A bar joins models that it does not separate."
    return [OnPage(lambda: _diagram(summary)), Grid(["Model", "Mean rank"], rows), Text(key, "note")]


def _claims(summary: RankingSummary) -> list[Block]:
    family = "all pairs" if summary.control is None else f"the pairs with {summary.control}"
    beaten: dict[str, list[str]] = {}
    for pair in summary.pairs:
        if pair.p_holm < summary.alpha:
            beaten.setdefault(pair.a, []).append(pair.b)
    if not beaten:
        least = min(pair.p_holm for pair in summary.pairs)
        return [Text(f"Holm's test over {family} separates none (its least p is {p_cell(least)}).")]
    claims = [Text(f"{a} beats {joined(b)}", "item") for a, b in beaten.items()]
    return [Text(f"By Holm's test over {family}:", "heading"), *claims]


def _pairs(summary: RankingSummary) -> list[Block]:
    rows = [
        Row([pair.a, pair.b, p_cell(pair.p_value), p_cell(pair.p_holm)], strong=pair.p_holm < summary.alpha)
        for pair in sorted(summary.pairs, key=lambda pair: pair.p_value)[:MOST_PAIRS]
    ]
    key = "In highlighted pairs the first model is better, even allowing for the number of pairs tested."
    return [
        Grid(["Model", "Against", "p-value", "Holm's p-value"], rows, (0, 1), fold=True),
        Text(key, "note"),
    ]


def _working(summary: RankingSummary) -> Text:
    f = "F is undefined, since every data set gives the same order, so p is exact"
    if summary.f is not None:
        f = "F({:,}, {:,}) = {:.2f}".format(*summary.freedom, summary.f)
    return Text(f"Friedman's chi-squared = {summary.chi2:.2f}; Iman and Davenport's {f}.")


def _diagram(summary: RankingSummary) -> list[Block]:
    """All names are on the left, where long ones have room even on a phone."""
    means, reach, groups = summary.mean_ranks, summary.critical_difference, summary.groups
    top = -1.4 - GROUP_STEP * len(groups)
    left = 1 - 0.15 * len(means)
    heavy = {"color": plots.GREY, "width": 5}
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
        "linecolor": plots.GREY,
        "ticks": "outside",
        "tickvals": list(range(1, len(means) + 1, 1 + len(means) // 12)),
        "showgrid": False,
    }
    y = plots.listed_axis("Model", list(means)) | {"range": [below + 0.4, top]}
    figure = plots.figure([*stems, ruler], x, y, plots.list_height(round(below - top)), shapes=shapes)
    aid = "Further left is better. A thick bar joins models that cannot be told apart."
    return [Charts([Chart("critical_difference", "Critical-difference diagram", aid, [figure])])]
