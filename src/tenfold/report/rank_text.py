"""The text of `tenfold rank`."""

from tenfold.report.test_text import Summary, note_lines, p_cell, p_clause
from tenfold.report.text import paragraphs, table, wrapped
from tenfold.report.wording import joined, label

MOST_BARS = 20


def rank_text(summary: Summary) -> str:
    differ = summary["p_value"] < summary["alpha"]
    return paragraphs(
        wrapped(opening(summary)),
        *_ranks(summary),
        *(_claims(summary) if differ else []),
        wrapped(working(summary)),
        note_lines(summary["notes"]),
    )


def opening(summary: Summary) -> str:
    differ = summary["p_value"] < summary["alpha"]
    scores = "score" if summary["metric"] is None else label(summary["metric"])
    answer = "The models differ" if differ else "There is no evidence that the models differ"
    return (
        f"{answer} ({p_clause(summary['p_value'])}). {len(summary['mean_ranks']):,} models were ranked on "
        f"each of {len(summary['data_sets']):,} data sets; a {summary['better']} {scores} ranks first."
    )


def working(summary: Summary) -> str:
    f = "F is undefined, since every data set gives the same order, so p is exact"
    if summary["f"] is not None:
        f = "F({:,}, {:,}) = {:.2f}".format(*summary["freedom"], summary["f"])
    return f"Friedman's chi-squared = {summary['chi2']:.2f}; Iman and Davenport's {f}."


def critical_sentence(summary: Summary) -> str:
    return (
        f"Mean ranks must be {summary['critical_difference']:.2f} apart for Nemenyi's test to separate two "
        f"models at the {summary['alpha']:g} level."
    )


def _ranks(summary: Summary) -> list[list[str]]:
    groups = summary["groups"] if len(summary["groups"]) <= MOST_BARS else []
    rows = [
        [model, f"{mean:.2f}", " ".join("|" if model in group else " " for group in groups)]
        for model, mean in summary["mean_ranks"].items()
    ]
    key = critical_sentence(summary)
    if groups:
        key += " A bar joins models that it does not separate."
    return [table([["model", "mean rank", ""], *rows], left=(0, 2)), wrapped(key)]


def _claims(summary: Summary) -> list[list[str]]:
    family = "all pairs" if summary["control"] is None else f"the pairs with {summary['control']}"
    shown = [pair for pair in summary["pairs"] if pair["p_holm"] < summary["alpha"]]
    if not shown:
        least = min(pair["p_holm"] for pair in summary["pairs"])
        return [wrapped(f"Holm's test over {family} separates none (its least p is {p_cell(least)}).")]
    beaten: dict[str, list[str]] = {}
    for pair in shown:
        beaten.setdefault(pair["a"], []).append(pair["b"])
    claims = [line for a, b in beaten.items() for line in wrapped(f"{a} beats {joined(b)}", "  ", "    ")]
    return [[*wrapped(f"By Holm's test over {family}:"), *claims]]
