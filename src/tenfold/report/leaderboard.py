"""The verdict, and the models side by side."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from tenfold.learners.catalog import BASELINE
from tenfold.report import plots
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
    Folded,
    Row,
    Text,
    Tile,
    Tiles,
    capital,
    long_table,
)
from tenfold.report.blocks import Grid as Table
from tenfold.report.sentences import (
    Summary,
    error_metric,
    headline_metric,
    leaderboard_metrics,
    meaning,
    method_sentence,
    scores_of,
    verdict_sentences,
)
from tenfold.report.wording import better, joined, label, shown, span

MOST_PLOTTED = 24
TILES = 4
# A constant answer is perfect at one of these and hopeless at another, which tells nothing.
WITHOUT_GUESS = ("auc", "recall", "precision", "specificity")


def verdict_blocks(summary: Summary) -> list[Block]:
    verdict, sentences = summary["verdict"], verdict_sentences(summary)
    estimates, guesses = verdict["estimates"], scores_of(summary, BASELINE)
    familiar = [headline_metric(summary), "recall", "precision", "auc", *estimates]
    metrics = [name for name in dict.fromkeys(familiar) if name in estimates]
    tiles = [
        tile(name, estimates[name], capital(meaning(summary, name)) + ".", guesses.get(name))
        for name in metrics[:TILES]
    ]
    tested = verdict["test"]["estimates"] if verdict["test"] else {}
    rows = [
        Row(
            [
                capital(label(name)),
                shown(name, estimates[name]["value"]),
                span(name, estimates[name]),
                *([with_span(name, tested[name]) if name in tested else ""] if tested else []),
                shown(name, guesses.get(name)),
                meaning(summary, name),
            ]
        )
        for name in metrics
    ]
    header = [
        "Measure",
        "Expected",
        "95% interval",
        *["On the test rows"] * bool(tested),
        "Guessing",
        "Meaning",
    ]
    table = Table(header, rows, (0, len(header) - 1))
    return [
        *(Text(sentence, "lead" if at < 2 else "plain") for at, sentence in enumerate(sentences)),
        Tiles(tiles),
        Text(
            f"What to expect of {verdict['delivered']}, with 95% intervals. These figures come from "
            "rows that it had not seen, and allow for the luck of picking a winner.",
            "note",
        ),
        *([table] if tested else [Folded("All the estimates", [table])] * (len(metrics) > TILES)),
    ]


def tile(metric: str, estimate: Mapping[str, Any], about: str = "", guess: float | None = None) -> Tile:
    guessing = "" if guess is None or metric in WITHOUT_GUESS else f"Guessing: {shown(metric, guess)}"
    notes = [span(metric, estimate) and f"Likely {span(metric, estimate)}", guessing, about]
    return Tile(capital(label(metric)), shown(metric, estimate["value"]), notes)


def with_span(metric: str, estimate: Mapping[str, Any]) -> str:
    return f"{shown(metric, estimate['value'])} ({span(metric, estimate)})".removesuffix(" ()")


def leaderboard_blocks(summary: Summary, intervals: Mapping[str, list[float | None]]) -> list[Block]:
    return [
        Text(
            f"The ranked models were scored on the same held-out rows, by {method_sentence(summary)}. "
            "The baseline only guesses from class shares. A tied model cannot be told apart from the best."
        ),
        Charts([_chart(summary, intervals)]),
        *leaderboard_table(summary),
        Text(
            "These are plain intervals, for each model alone, with no allowance for picking a winner. "
            "Ties come from comparing two models on the same rows, so intervals can overlap without a tie.",
            "note",
        ),
        *_unranked(summary),
    ]


def plotted(summary: Summary) -> list[dict[str, Any]]:
    finished = [row for row in summary["leaderboard"] if row["status"] == "ok"]
    return [row for at, row in enumerate(finished) if at < MOST_PLOTTED or row["model"] == BASELINE]


def leaderboard_table(summary: Summary) -> list[Block]:
    verdict, metrics, error = summary["verdict"], leaderboard_metrics(summary), error_metric(summary)

    def line(row: dict[str, Any]) -> Row:
        best = row["model"] == verdict["best"]
        badges = ["best"] if best else ["tied"] * bool(row["tied"])
        badges += ["delivered"] * (row["model"] == verdict["delivered"] and not best)
        scores = [shown(metric, row["scores"][metric]) for metric in (*metrics, error)]
        return Row(
            [row["model"], *scores, shown(error, row["train_error"]), f"{row['seconds']:,.1f}"], badges, best
        )

    header = [
        "Model",
        *(capital(label(each)) for each in metrics),
        "Held-out error",
        "Training error",
        "Seconds",
    ]
    return long_table(header, [line(row) for row in summary["leaderboard"] if row["status"] == "ok"])


def _chart(summary: Summary, intervals: Mapping[str, list[float | None]]) -> Chart:
    metric, rows = summary["metric"], plotted(summary)
    marks = {
        "Best": (plots.BLUE, "diamond"),
        "Tied": (plots.SKY, "circle"),
        "Worse": (plots.GREY, "square"),
        "Not tested": (plots.GREY, "circle-open"),
    }
    standings = {True: "Tied", False: "Worse", None: "Not tested"}
    members: dict[str, dict[int, Any]] = defaultdict(dict)
    for at, row in enumerate(rows):
        low, high = intervals.get(row["model"], (None, None))
        standing = "Best" if row["model"] == summary["verdict"]["best"] else standings[row["tied"]]
        members[standing][at] = {"value": row["scores"][metric], "low": low, "high": high}
    traces = [
        plots.dots(name, metric, list(of), list(of.values()), *marks[name]) for name, of in members.items()
    ]
    x = plots.metric_axis(metric, f"{capital(label(metric))} ({better(metric)} is better)")
    y = plots.listed_axis("Model", [row["model"] for row in rows])
    side = "left" if better(metric) == "lower" else "right"
    aid = f"Further {side} is better. Each line is a 95% interval: the shorter it is, the surer the score."
    figure = plots.figure(traces, x, y, plots.list_height(len(rows)))
    return Chart("leaderboard", f"Models by {label(metric)}", aid, [figure])


def _unranked(summary: Summary) -> list[Block]:
    by_fate = defaultdict(list)
    for row in summary["leaderboard"]:
        if row["status"] != "ok":
            by_fate[row["status"], row["reason"]].append(row["model"])
    rows = [
        Row([joined(names, len(names)), capital(status), capital(reason.rstrip(".")) + "."])
        for (status, reason), names in by_fate.items()
    ]
    return [
        Text("Models without a rank", "heading"),
        *long_table(["Model", "Fate", "Why"], rows, (0, 1, 2)),
    ] * bool(rows)
