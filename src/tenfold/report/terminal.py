"""A comparison as terminal text."""

from collections import defaultdict
from typing import Any

from tenfold.report.sentences import (
    Summary,
    column_lines,
    data_sentence,
    meaning,
    method_sentence,
    verdict_sentences,
)
from tenfold.report.text import command, paragraphs, table, wrapped
from tenfold.report.wording import joined, label, shown, span
from tenfold.scoring.metrics import METRICS

MOST_ROWS = 30


def comparison_text(summary: Summary) -> str:
    """All but the warnings, which go to standard error."""
    sentences = [line for sentence in verdict_sentences(summary) for line in wrapped(sentence, "  ")]
    return paragraphs(
        ["Verdict", *sentences], _estimates(summary), _leaderboard(summary), _data(summary), *_files(summary)
    )


def _estimates(summary: Summary) -> list[str]:
    verdict = summary["verdict"]
    rows = [
        [label(metric), shown(metric, estimate["value"]), span(metric, estimate), meaning(summary, metric)]
        for metric, estimate in verdict["estimates"].items()
    ]
    title = f"What to expect of {verdict['delivered']}, allowing for the luck of picking a winner"
    return [*wrapped(title), *table([["", "value", "95% interval", ""], *rows], left=(0, 2, 3), shrink=3)]


def leaderboard_metrics(summary: Summary) -> list[str]:
    scores = summary["leaderboard"][0]["scores"]
    wanted = [summary["metric"], "log_loss", "accuracy", "auc", "balanced_accuracy", "f1_micro", "f1_macro"]
    return [metric for metric in dict.fromkeys(wanted) if metric in scores][:3]


def _leaderboard(summary: Summary) -> list[str]:
    metrics = leaderboard_metrics(summary)
    finished = [row for row in summary["leaderboard"] if row["status"] == "ok"]
    listed = [row for at, row in enumerate(finished) if at < MOST_ROWS or row["model"] == "baseline"]
    short = {"balanced_accuracy": "balanced"}
    rows = [["", "model", *(short.get(metric, label(metric)) for metric in metrics), "seconds"]]
    for row in listed:
        mark = "*" if row["model"] == summary["verdict"]["best"] else "=" if row["tied"] else ""
        scores = [shown(metric, row["scores"][metric]) for metric in metrics]
        rows.append([mark, row["model"], *scores, f"{row['seconds']:.1f}"])
    lines = [*wrapped(f"Leaderboard, from {method_sentence(summary)}"), *table(rows, left=(0, 1), shrink=1)]
    if len(listed) < len(finished):
        lines.append(f"  {len(finished) - len(listed)} more are in the summary (--json).")
    better = METRICS[summary["metric"]].better.capitalize()
    key = f"* best, = cannot be told from the best. {better} {label(summary['metric'])} is better."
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
    lines = ["Files", *wrapped(files["run"], "  ")]
    if files["model"] is None:
        return [lines]
    private = " It contains training rows, so share it as you would the data."
    about = f"holds {summary['verdict']['delivered']}, fitted to all rows."
    lines += wrapped(f"model.tenfold {about}{private * summary['verdict']['embeds_training_rows']}", "    ")
    source = summary["task"]["data"] if summary["task"]["data"].startswith("example:") else "new_rows.csv"
    trust = ["--trust", ",".join(files["trust"])] if files["trust"] else []
    predict = command(["tenfold", "predict", files["run"], source, *trust, "--out", "predictions.csv"])
    return [lines, ["Next, to predict", *predict]]
