"""A comparison as terminal text."""

from collections import defaultdict
from typing import Any

from rich.cells import cell_len

from tenfold.report.sentences import (
    Summary,
    column_lines,
    data_sentence,
    error_metric,
    leaderboard_metrics,
    meaning,
    method_sentence,
    verdict_sentences,
)
from tenfold.report.subgroup_text import subgroup_lines
from tenfold.report.text import WIDTH, command, paragraphs, printable, table, wrapped
from tenfold.report.wording import better, joined, label, shown, span

MOST_ROWS = 30
SHOWN_LINES = 14
SHORT = {"balanced_accuracy": "balanced", "error_632": ".632", "error_632_plus": ".632+"}


def comparison_text(summary: Summary) -> str:
    """All but the warnings, which go to standard error."""
    sentences = [line for sentence in verdict_sentences(summary) for line in wrapped(sentence, "  ")]
    return paragraphs(
        ["Verdict", *sentences],
        _estimates(summary),
        _test_estimates(summary),
        subgroup_lines(summary["by"]) if summary["by"] else [],
        _leaderboard(summary),
        _selection(summary),
        *_descriptions(summary),
        _data(summary),
        *_files(summary),
    )


def _estimates(summary: Summary) -> list[str]:
    verdict = summary["verdict"]
    rows = [
        [label(metric), shown(metric, estimate["value"]), span(metric, estimate), meaning(summary, metric)]
        for metric, estimate in verdict["estimates"].items()
    ]
    title = f"What to expect of {verdict['delivered']}, allowing for the luck of picking a winner"
    return [*wrapped(title), *table([["", "value", "95% interval", ""], *rows], left=(0, 2, 3), shrink=3)]


def _test_estimates(summary: Summary) -> list[str]:
    if (test := summary["verdict"]["test"]) is None:
        return []
    rows = [
        [label(name), shown(name, each["value"]), span(name, each)]
        for name, each in test["estimates"].items()
    ]
    return ["On the test rows", *table([["", "value", "95% interval"], *rows], left=(0, 2))]


def _leaderboard(summary: Summary) -> list[str]:
    metrics = leaderboard_metrics(summary)
    error = error_metric(summary)
    finished = [row for row in summary["leaderboard"] if row["status"] == "ok"]
    listed = [row for at, row in enumerate(finished) if at < MOST_ROWS or row["model"] == "baseline"]
    rows = [
        ["", "model", *(SHORT.get(metric, label(metric)) for metric in metrics), "error", "training", "secs"]
    ]
    for row in listed:
        mark = "*" if row["model"] == summary["verdict"]["best"] else "=" if row["tied"] else ""
        scores = [shown(metric, row["scores"][metric]) for metric in (*metrics, error)]
        rows.append([mark, row["model"], *scores, shown(error, row["train_error"]), f"{row['seconds']:.1f}"])
    lines = [*wrapped(f"Leaderboard, from {method_sentence(summary)}"), *table(rows, left=(0, 1), shrink=1)]
    if len(listed) < len(finished):
        lines.append(f"  {len(finished) - len(listed)} more are in the summary (--json).")
    key = (
        f"* best, = cannot be told from the best. {better(summary['metric']).capitalize()} "
        f"{label(summary['metric'])} is better. Error is on held-out rows; training, on the rows fitted to."
    )
    return lines + wrapped(key, "  ") + _unranked(summary["leaderboard"])


def _unranked(leaderboard: list[dict[str, Any]]) -> list[str]:
    by_fate = defaultdict(list)
    for row in leaderboard:
        if row["status"] != "ok":
            by_fate[row["status"], row["reason"]].append(row["model"])
    return [
        line
        for (status, reason), names in by_fate.items()
        for line in wrapped(f"{status.capitalize()} {joined(names)}: {reason.rstrip('.')}.", "  ", "    ")
    ]


def _selection(summary: Summary) -> list[str]:
    if not summary["selection"]:
        return []
    often = [f"{name} {share:.0%}" for name, share in summary["selection"].items()]
    return ["Columns selected, and in what share of the splits", *wrapped(joined(often, 30), "  ")]


def _descriptions(summary: Summary) -> list[list[str]]:
    """Of the models that the user named or gets. The others wait in `tenfold describe`."""
    named = "models" in summary["arguments"]
    wanted = [name for name in summary["descriptions"] if named or name == summary["verdict"]["delivered"]]
    return [_description(name, summary["descriptions"][name], SHOWN_LINES) for name in wanted[:3]]


def description_text(descriptions: dict[str, list[str]], model: str) -> str:
    parts = [_description(name, lines, len(lines)) for name, lines in descriptions.items()]
    return paragraphs(*parts) or "\n".join(wrapped(f"{model} has no rules, tree or weights to print."))


def _description(name: str, lines: list[str], most: int) -> list[str]:
    shown_lines = wrapped(f"How {name} decides")
    for line in lines[:most]:
        indent = "  " + line[: len(line) - len(line.lstrip(" |"))][:40]
        fits = cell_len(printable(line)) <= WIDTH - 2
        shown_lines += (
            [f"  {printable(line)}"] if fits else wrapped(line.lstrip(" |"), indent, f"{indent}    ")
        )
    rest = len(lines) - most
    return shown_lines + [f"  ... and {rest:,} more lines: see `tenfold describe`."] * (rest > 0)


def _data(summary: Summary) -> list[str]:
    task = summary["task"]
    lines = ["Data (to change how a column is used: --kind, --order, --drop)"]
    for sentence in (data_sentence(summary), *task["notes"]):
        lines += wrapped(sentence, "  ")
    for kind, names in column_lines(task):
        lines += wrapped(names, f"  {kind + ':':<13}")
    return lines


def _files(summary: Summary) -> list[list[str]]:
    files = summary["files"]
    if files is None:
        return []
    lines = [
        "Files",
        *wrapped(files["run"], "  "),
        "    report.html has the charts. It opens offline, and can be sent on.",
    ]
    if files["model"] is None:
        return [lines]
    private = " It contains training rows, so share it as you would the data."
    how = "averaged over the splits" if summary["verdict"]["final"] == "average" else "fitted to all rows"
    about = f"holds {summary['verdict']['delivered']}, {how}."
    lines += wrapped(f"model.tenfold {about}{private * summary['verdict']['embeds_training_rows']}", "    ")
    source = summary["task"]["data"] if summary["task"]["data"].startswith("example:") else "new_rows.csv"
    trust = ["--trust", ",".join(files["trust"])] if files["trust"] else []
    predict = command(["tenfold", "predict", files["run"], source, *trust, "--out", "predictions.csv"])
    return [lines, ["Next, to predict", *predict]]
