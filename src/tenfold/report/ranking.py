"""The report of `tenfold rank`, with Demšar's critical-difference diagram.

One test separates the pairs, as he advises: Nemenyi's among all the models, or Holm's against a control.
"""

from itertools import combinations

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
GROUP_STEP = 0.4  # between the diagram's bars, in rows


def ranking_report(summary: RankingSummary) -> Report:
    models, data_sets = len(summary.mean_ranks), len(summary.data_sets)
    answer = "The models differ" if _differ(summary) else "There is no evidence that the models differ"
    scores = "score" if summary.metric is None else label(summary.metric)
    opening = (
        f"{answer} ({p_clause(summary.p_value, summary.alpha)}). {models:,} models were ranked on each of "
        f"{data_sets:,} data sets; a {summary.better} {scores} ranks first."
    )
    ties = [Text(_ties(summary))] if _differ(summary) else []
    sections = [
        Section("ranks", "The verdict", [Text(opening, "lead"), *ties, *_ranks(summary)]),
        Section("pairs", "Pair by pair", _claims(summary) if _differ(summary) else []),
        Section("method", "How this was done", [_working(summary), *note_blocks(summary.notes)]),
    ]
    title = f"{models:,} models on {data_sets:,} data sets"
    return Report("Ranking", title, f"Friedman's test, then {_test(summary)}", sections)


def _differ(summary: RankingSummary) -> bool:
    return summary.p_value < summary.alpha


def _test(summary: RankingSummary) -> str:
    return "Nemenyi's test" if summary.control is None else f"Holm's test against {summary.control}"


def _separated(summary: RankingSummary) -> list[tuple[str, str]]:
    """The better of each pair first. Pairs are tested only if the models differ at all."""
    if not _differ(summary):
        return []
    if summary.control is not None:
        return [(pair.a, pair.b) for pair in summary.pairs if pair.p_holm < summary.alpha]
    means = summary.mean_ranks
    return [(a, b) for a, b in combinations(means, 2) if means[b] >= means[a] + summary.critical_difference]


def _groups(summary: RankingSummary) -> list[list[str]]:
    """The models that a bar joins. With a control: it, and those that cannot be told from it."""
    if summary.control is None and _differ(summary):
        return summary.groups
    apart = {name for pair in _separated(summary) for name in pair} - {summary.control}
    together = [name for name in summary.mean_ranks if name not in apart]
    return [together] if len(together) > 1 else []


def _decimals(summary: RankingSummary) -> int:
    """Enough that the mean ranks and the critical difference, as shown, separate the same pairs."""
    exact = [summary.critical_difference, *summary.mean_ranks.values()]

    def separates(reach: float, *means: float) -> list[bool]:
        return [round(b - a, 9) >= reach for a, b in combinations(means, 2)]

    alike = (at for at in range(2, 6) if separates(*(round(each, at) for each in exact)) == separates(*exact))
    return next(alike, 6)


def _ties(summary: RankingSummary) -> str:
    means, groups = summary.mean_ranks, _groups(summary)
    first = [name for name in means if means[name] == min(means.values())]
    place = f"{joined(first, 8)} {'tie for first place' if len(first) > 1 else 'ranks first'}"
    if not _separated(summary):
        return f"{place}, but {_test(summary)} separates no pair."
    if summary.control is not None:
        alike = [name for group in groups for name in group if name != summary.control]
        return f"{place}." + f" {joined(alike, 8)} cannot be told apart from {summary.control}." * bool(alike)
    alone = "" if any(first[0] in group for group in groups) else ", and beats every other"
    sentences = [f"{joined(group, 8)} cannot be told apart." for group in groups[:MOST_NAMED_GROUPS]]
    if rest := groups[MOST_NAMED_GROUPS:]:
        sentences.append(f"Nor can the members of {counted(len(rest), 'more group')}.")
    return " ".join([f"{place}{alone}.", *sentences])


def _ranks(summary: RankingSummary) -> list[Block]:
    groups, decimals = _groups(summary), _decimals(summary)
    groups = groups if len(groups) <= MOST_BARS else []
    rows = [
        Row(
            [model, f"{mean:.{decimals}f}"], mark=" ".join("|" if model in group else " " for group in groups)
        )
        for model, mean in summary.mean_ranks.items()
    ]
    key = "With no evidence of any difference, no pair is tested."
    if _differ(summary) and summary.control is None:
        key = (
            f"Mean ranks must be {summary.critical_difference:.{decimals}f} apart for Nemenyi's test to "
            f"separate two models at the {summary.alpha:g} level."
        )
    elif _differ(summary):
        key = f"Only the pairs with {summary.control} are tested, at the {summary.alpha:g} level."
    if groups:
        key += f" {_bar(summary)}"
    return [OnPage(lambda: _diagram(summary)), Grid(["Model", "Mean rank"], rows), Text(key, "note")]


def _bar(summary: RankingSummary) -> str:
    return (
        f"A bar joins models that cannot be told {f'from {summary.control}' if summary.control else 'apart'}."
    )


def _claims(summary: RankingSummary) -> list[Block]:
    beaten: dict[str, list[str]] = {}
    for a, b in _separated(summary):
        beaten.setdefault(a, []).append(b)
    claims: list[Block] = [Text(f"{a} beats {joined(b)}", "item") for a, b in beaten.items()]
    if claims:
        claims.insert(0, Text(f"By {_test(summary)}:", "heading"))
    if summary.control is None:
        return claims
    rows = [
        Row(
            [f"{pair.a} against {pair.b}", p_cell(pair.p_holm, summary.alpha)],
            strong=pair.p_holm < summary.alpha,
        )
        for pair in sorted(summary.pairs, key=lambda pair: pair.p_value)
    ]
    return [*claims, Grid(["Pair", "Holm's p-value"], rows, most=30, fold=True)]


def _working(summary: RankingSummary) -> Text:
    f = "F is undefined, since every data set gives the same order, so p is exact"
    if summary.f is not None:
        f = "F({:,}, {:,}) = {:.2f}".format(*summary.freedom, summary.f)
    return Text(f"Friedman's chi-squared = {summary.chi2:.2f}; Iman and Davenport's {f}.")


def _diagram(summary: RankingSummary) -> list[Block]:
    """All names are on the left, where long ones have room even on a phone."""
    means, reach, groups = summary.mean_ranks, summary.critical_difference, _groups(summary)
    decimals = _decimals(summary)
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
            "text": ["", f"{mean:.{decimals}f} ", ""],
            "textposition": "top left",
        }
        for at, (model, mean) in enumerate(means.items())
    ]
    below = len(means) + 0.3
    ruler = plots.line(
        "", [1, 1 + reach], [below, below], showlegend=False, hoverinfo="skip", cliponaxis=False
    )
    ruler |= {"mode": "lines+text", "line": {"color": plots.ORANGE, "width": 3}, "textposition": "top right"}
    ruler["text"] = [f"Critical difference: {reach:.{decimals}f}", ""]
    traces = [*stems, ruler] if summary.control is None and _differ(summary) else stems
    x = plots.axis("Mean rank", side="top", range=[left, 0.2 + max(len(means), 1 + reach)], showline=True)
    x |= {
        "linecolor": plots.GREY,
        "ticks": "outside",
        "tickvals": list(range(1, len(means) + 1, 1 + len(means) // 12)),
        "showgrid": False,
    }
    y = plots.listed_axis("Model", list(means)) | {"range": [below + 0.4, top]}
    figure = plots.figure(traces, x, y, plots.list_height(round(below - top)), shapes=shapes)
    aid = f"Further left is better. {_bar(summary)}"
    return [Charts([Chart("critical_difference", "Critical-difference diagram", aid, [figure])])]
