"""An inspection as terminal text."""

from collections import Counter
from typing import Any

import numpy as np
from rich.cells import cell_len, set_cell_size

from tenfold.errors import counted, listing
from tenfold.features.discretization import cut_texts
from tenfold.features.encoder import SKEWED
from tenfold.report.text import paragraphs, printable, table, wrapped
from tenfold.report.wording import UNDEFINED, joined

Summary = dict[str, Any]
Profile = dict[str, Any]

ALL_SHOWN = 40  # a longer list is cut down to its first SOME_SHOWN
SOME_SHOWN = 20
LONGEST_NAME = 24
SCORE_KEY = (
    "Each column is judged alone, and higher scores say more. A p-value above 0.05 could well be luck. "
    "Information is in bits; correlation runs from 0 to 1."
)


def inspection_text(summary: Summary) -> str:
    """All but the warnings, which go to standard error."""
    columns = summary["columns"]
    ranked = sorted(columns, key=lambda column: column["rank"] or len(columns) + 1)
    shown = columns if len(columns) <= ALL_SHOWN else ranked[:SOME_SHOWN]
    return paragraphs(
        _reading(summary),
        _classes(summary),
        _columns(summary, shown),
        _scores(summary, ranked[: len(shown)]),
        _cuts(summary, shown),
    )


def _reading(summary: Summary) -> list[str]:
    columns = summary["columns"]
    kinds = Counter(column["kind"] for column in columns)
    by_kind = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    size = f"{counted(summary['rows'], 'row')} and {counted(len(columns), 'column')}"
    besides = " besides the target" if summary["target"] else ""
    sentences = [f"{summary['data']}: {size}{besides}{f' ({by_kind})' if columns else ''}."]
    sentences += summary["notes"]
    if gaps := [column["missing"] for column in columns if column["missing"]]:
        tokens = sorted({token for column in columns for token in column["missing_tokens"] if token})
        read_as = f" Read as a gap: {listing(tokens)}." if tokens else ""
        sentences.append(f"{counted(sum(gaps), 'gap')} in {counted(len(gaps), 'column')}.{read_as}")
    if left_out := [f"{name} ({reason})" for name, reason in summary["excluded"].items()]:
        sentences.append(f"Not used to predict: {joined(left_out)}.")
    title = "Data (to change how a column is used: --kind, --order, --drop)"
    return [title, *(line for sentence in sentences for line in wrapped(sentence, "  "))]


def _classes(summary: Summary) -> list[str]:
    if summary["classes"] is None:
        return wrapped("There is no target. Name one with --target to see its classes and score the columns.")
    classes = list(summary["classes"].items())
    shown = classes if len(classes) <= ALL_SHOWN else sorted(classes, key=lambda pair: -pair[1])[:SOME_SHOWN]
    any_of = summary["kind"] == "any_of"
    title = "Labels (a row may have any number)" if any_of else f"Classes of {' > '.join(summary['target'])}"
    rows = [["label" if any_of else "class", "rows", "weighted share" if summary["weighted"] else "share"]]
    rows += [[name, f"{count:,}", _share(summary["shares"][name])] for name, count in shown]
    return [*wrapped(title), *table(rows), *_rest(len(classes) - len(shown))]


def _columns(summary: Summary, shown: list[Profile]) -> list[str]:
    columns = summary["columns"]
    if not columns:
        return []
    which = "that say most" if summary["classes"] else "that come first"
    title = "Columns" if len(shown) == len(columns) else f"Columns: the {len(shown)} {which}"
    rows = [["column", "kind", "gaps", "distinct", "values"]]
    rows += [
        [_name(column), column["kind"], f"{column['missing']:,}", f"{column['distinct']:,}", _values(column)]
        for column in shown
    ]
    lines = [title, *table(rows, left=(0, 1, 4), shrink=4), *_rest(len(columns) - len(shown))]
    if skewed := [column["name"] for column in columns if column["skewed"]]:
        lines += wrapped(
            f"Skewed, with a long tail (skewness beyond {SKEWED:g}): {joined(skewed, 10)}. "
            "The learners that mind this are given the logarithm.",
            "  ",
        )
    return lines


def _values(column: Profile) -> str:
    bars = column["distribution"]
    if bars is None:
        return "empty"
    if column["kind"] == "continuous":
        low, middle, high = (_number(column[key]) for key in ("min", "median", "max"))
        return f"{low} to {high}, median {middle}"
    if column["kind"] == "date":
        return f"{bars['edges'][0][:10]} to {bars['edges'][-1][:10]}"
    if column["kind"] == "text":
        return f"{np.ceil(bars['edges'][0]) + 0:.0f} to {np.floor(bars['edges'][-1]):.0f} words"
    if column["kind"] == "ordinal":
        return " < ".join(bars["levels"]) + (" (the commonest)" if bars["other"] else "")
    filled = sum(bars["counts"]) + bars["other"]
    shares = zip(bars["levels"], bars["counts"], strict=True)
    return ", ".join(f"{level} ({_share(count / filled, 0)})" for level, count in shares)


def _scores(summary: Summary, ranked: list[Profile]) -> list[str]:
    rows = [
        [
            column["name"],
            f"{column['chi2']:,.1f}",
            "<0.001" if column["p_value"] < 0.001 else f"{column['p_value']:.3f}",
            f"{column['mutual_info']:.3f}",
            UNDEFINED if column["correlation"] is None else f"{column['correlation']:.3f}",
        ]
        for column in ranked
        if column["rank"]
    ]
    if not rows:
        return []
    crowded = (
        f" Of {len(summary['columns']):,} columns, luck alone puts one in twenty below 0.05."
        if len(summary["columns"]) > ALL_SHOWN
        else ""
    )
    about = "labels" if summary["kind"] == "any_of" else "class"
    return [
        f"What each column says about the {about}, surest first",
        *table([["column", "chi-squared", "p-value", "mutual information", "correlation"], *rows]),
        *wrapped(SCORE_KEY + crowded, "  "),
    ]


def _cuts(summary: Summary, shown: list[Profile]) -> list[str]:
    if summary["discretize"] is None:
        return []
    lines = [f"Cut points ({summary['discretize']})"]
    cut = [column for column in summary["columns"] if column["cuts"] is not None]
    if not cut:
        return [*lines, "  There is no continuous column to cut."]
    listed = cut if len(cut) <= ALL_SHOWN else [c for c in shown if c["cuts"] is not None] or cut[:SOME_SHOWN]
    for column in listed:
        points = ", ".join(cut_texts(np.array(column["cuts"]))) or "none"
        lines += wrapped(f"{column['name']}: {points}", "  ", "    ")
    return lines + _rest(len(cut) - len(listed))


def _rest(count: int) -> list[str]:
    return [f"  {count:,} more are in the summary (--json)."] if count else []


def _name(column: Profile) -> str:
    """A long name loses its middle, since like names tend to differ at one end."""
    name = printable(column["name"])
    if cell_len(name) <= LONGEST_NAME:
        return name
    end = set_cell_size(name[::-1], 8)[::-1]
    return f"{set_cell_size(name, LONGEST_NAME - 11)}...{end}"


def _number(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def _share(share: float, decimals: int = 1) -> str:
    """Rounding must not turn a few into none, or most into all."""
    least = 10.0 ** -(decimals + 2)
    if 0 < share < least:
        return f"<{least:.{decimals}%}"
    return f">{1 - least:.{decimals}%}" if 1 - least < share < 1 - 1e-9 else f"{share:.{decimals}%}"
