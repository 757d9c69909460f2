"""A comparison's models side by side: the leaderboard, and training error against held-out error."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from typing import Any

from tenfold.comparison.details import RunDetails
from tenfold.comparison.summary import LeaderboardRow, Summary
from tenfold.data.gap import gap_words
from tenfold.errors import counted
from tenfold.explain.learning_curves import StepsCurve
from tenfold.inference.intervals import UNDEFINED, Estimate
from tenfold.learners.catalog import BASELINE
from tenfold.report import plots
from tenfold.report.blocks import Block, Chart, Charts, Figure, Grid, InTerminal, OnPage, Row, Text, capital
from tenfold.report.wording import better, joined, label, shown
from tenfold.scoring.metrics import REPORTED

MOST_PLOTTED = 24
# The first of these that a run has are shown beside the metric that ranks it.
USUAL_METRICS = (
    "error_632",
    "error_632_plus",
    "log_loss",
    "hierarchical_f1",
    "auc",
    "balanced_accuracy",
    "f1_micro",
)
MORE_DATA = {
    "likely": "More data would probably help: held-out error was still falling when the rows ran out.",
    "unclear": "It is unclear whether more data would help: the last change in held-out error could be luck.",
    "unlikely": "More rows of the same kind are unlikely to help much: held-out error has levelled off.",
}


def leaderboard_blocks(summary: Summary, details: RunDetails) -> list[Block]:
    grid, method = leaderboard_grid(summary, narrow=True), validation_phrase(summary)
    key = (
        f"* best, = cannot be told from the best. {capital(better(summary.metric))} "
        f"{label(summary.metric)} is better."
    )

    def terminal(most: int) -> list[Block]:
        listed = [row.model for row in _leaders(summary, most)]
        listed_first = sorted(grid.rows, key=lambda row: row.cells[0] not in listed)
        return [
            Text(f"Leaderboard, from {method}", "heading"),
            replace(grid, rows=listed_first, most=len(listed)),
        ]

    dropped = sum(row.status == "dropped" for row in summary.leaderboard)
    early = f" {counted(dropped, 'more model')} fell clearly behind, and stopped early." if dropped else ""
    brief = [
        *terminal(most=8),
        Text(key + early),
        *_unranked(summary, most_names=6, without="dropped"),
    ]
    whole = [
        *terminal(most=30),
        Text(f"{key} Error is on held-out rows; training, on the rows fitted to."),
        *_unranked(summary, most_names=6),
    ]

    def page() -> Iterator[Block]:
        yield Text(
            f"The ranked models were scored on the same held-out rows, by {method}. "
            "The baseline only guesses from class shares. A tied model cannot be told apart from the best."
        )
        yield Charts([_scores_chart(summary, details)])
        yield leaderboard_grid(summary)
        yield Text(
            "These are plain intervals, for each model alone, with no allowance for picking a winner. "
            "Ties come from comparing two models on the same rows, so intervals can overlap without a tie.",
            "note",
        )
        if unranked := _unranked(summary, most_names=len(summary.leaderboard)):
            yield from (Text("Models without a rank", "heading"), *unranked)

    return [InTerminal(brief, verbose=False), InTerminal(whole, verbose=True), OnPage(page)]


def leaderboard_grid(summary: Summary, narrow: bool = False) -> Grid:
    """With `narrow`, short headers leave room for the models' names."""
    verdict, error, scores = summary.verdict, error_metric(summary), summary.leaderboard[0].scores
    wanted = dict.fromkeys([summary.metric, *USUAL_METRICS])
    metrics = [name for name in wanted if name != error and scores.get(name) is not None]
    metrics = metrics[: 3 if "error_632" in scores else 2]
    rows = []
    for row in summary.finished:
        best = row.model == verdict.best
        marks = {"tied": row.tied, "delivered": row.model == verdict.delivered}
        badges = ["best"] if best else [name for name, holds in marks.items() if holds]
        values = [shown(metric, row.scores[metric]) for metric in (*metrics, error)]
        cells = [row.model, *values, shown(error, row.train_error), f"{row.seconds:,.1f}"]
        rows.append(Row(cells, badges, strong=best, mark="*" if best else "=" if row.tied else ""))
    header = [*map(label, metrics), "held-out error", "training error", "seconds"]
    if narrow:
        header = [*(REPORTED[name].short_label for name in metrics), "error", "training", "secs"]
    return Grid(["Model", *map(capital, header)], rows, fold=True)


def error_metric(summary: Summary) -> str:
    return "hamming_loss" if summary.task.kind == "any_of" else "error"


def validation_phrase(summary: Summary) -> str:
    validation = summary.validation
    share = f"{validation.held_out_share:.1%}"
    scheme = {
        "kfold": f"{validation.folds}-fold cross-validation",
        "loo": "leave-one-out (which has no AUC: each fit scores one row)",
        "bootstrap": f"{counted(validation.splits, 'bootstrap resample')} with {share} of rows out of bag",
        "holdout": f"a holdout of {share} of the rows",
        "time": f"{counted(validation.splits, 'period')}, each predicted from the earlier ones",
        "given": f"your {counted(validation.splits, 'split')}",
    }[validation.scheme]
    if validation.scheme in ("kfold", "holdout") and validation.repeats > 1:
        scheme += f", repeated {validation.repeats} times"
    if validation.fewer_folds:
        scheme += " (enough for this many rows)"
    if validation.scheme == "kfold" and validation.splits < validation.folds * validation.repeats:
        scheme += f", stopped after {counted(validation.splits, 'split')}"
    if validation.gap is not None:
        scheme += f", leaving a gap of {gap_words(validation.gap)}"
    if validation.groups:
        scheme += f", keeping each of {validation.groups:,} groups together"
    return scheme


def _leaders(summary: Summary, most: int) -> list[LeaderboardRow]:
    """And the baseline, wherever it came."""
    return [row for at, row in enumerate(summary.finished) if at < most or row.model == BASELINE]


def _unranked(summary: Summary, most_names: int, without: str = "") -> list[Block]:
    by_reason = defaultdict(list)
    for row in summary.leaderboard:
        if row.status not in ("ok", without):
            by_reason[row.status, row.reason or ""].append(row.model)
    return [
        Text(
            f"{capital(status)} {joined(names, most_names)}: {reason.rstrip('.')}.",
            "item",
            status == "failed",
        )
        for (status, reason), names in by_reason.items()
    ]


def _scores_chart(summary: Summary, details: RunDetails) -> Chart:
    metric, rows = summary.metric, _leaders(summary, MOST_PLOTTED)
    marks = {
        "Best": (plots.BLUE, "diamond"),
        "Tied": (plots.SKY, "circle"),
        "Worse": (plots.GREY, "square"),
        "Not tested": (plots.GREY, "circle-open"),
    }
    standings = {True: "Tied", False: "Worse", None: "Not tested"}
    intervals = details.intervals(rows)
    members: dict[str, dict[int, Estimate]] = defaultdict(dict)
    for at, row in enumerate(rows):
        standing = "Best" if row.model == summary.verdict.best else standings[row.tied]
        members[standing][at] = replace(intervals.get(row.model, UNDEFINED), value=row.scores[metric])
    traces = [
        plots.dots(name, metric, list(of), list(of.values()), *marks[name]) for name, of in members.items()
    ]
    x = plots.metric_axis(metric, f"{capital(label(metric))} ({better(metric)} is better)")
    y = plots.listed_axis("Model", [row.model for row in rows])
    side = "left" if better(metric) == "lower" else "right"
    aid = f"Further {side} is better. Each line is a 95% interval: the shorter it is, the surer the score."
    figure = plots.figure(traces, x, y, plots.list_height(len(rows)))
    return Chart("leaderboard", f"Leaderboard: models by {label(metric)}", aid, [figure])


def overfitting_blocks(summary: Summary) -> list[Block]:
    blocks: list[Block] = [
        Text(
            "A model that does far better on the rows that it learned from than on held-out rows has partly "
            "memorised them. Only the held-out error says how it will do."
        ),
        Charts([_errors_chart(summary)]),
    ]
    if sweeps := list(_sweeps(summary))[:8]:
        blocks.append(Charts(sweeps))
    curves = summary.curves
    if not curves:
        return [*blocks, Text("To see whether more data would help, run it again with `--curves`.", "note")]
    charts = [_by_steps(curve) for curve in curves.steps]
    if by_rows := curves.rows:
        blocks += [Text("Would more data help?", "heading"), Text(MORE_DATA[by_rows.more_data])]
        figure = _error_lines(list(map(astuple, by_rows.points)), plots.axis("Training rows"))
        aid = "If held-out error is still falling at the right, more rows would help."
        charts.insert(
            0, Chart("rows", f"Learning curve of {by_rows.model}: error against rows", aid, [figure])
        )
    return [*blocks, Charts(charts)] if charts else blocks


def _errors_chart(summary: Summary) -> Chart:
    rows, error = _leaders(summary, MOST_PLOTTED), error_metric(summary)
    held, trained = [row.scores[error] for row in rows], [row.train_error for row in rows]
    places = list(range(len(rows)))

    def marks(name: str, errors: list[float | None], colour: str, symbol: str) -> plots.Trace:
        marker = {"color": colour, "size": 10, "symbol": symbol, "line": {"width": 2, "color": colour}}
        return plots.line(
            name, errors, places, mode="markers", marker=marker, hoverinfo="x+name", cliponaxis=False
        )

    links = [
        plots.guide(a, at, b, at)
        for at, a, b in zip(places, trained, held, strict=True)
        if a is not None and b is not None
    ]
    figure = plots.figure(
        [
            marks("Held-out", held, plots.BLUE, "circle"),
            marks("Training", trained, plots.ORANGE, "circle-open"),
        ],
        plots.share_axis("Error"),
        plots.listed_axis("Model", [row.model for row in rows]),
        plots.list_height(len(rows)),
        shapes=links,
    )
    return Chart(
        "overfitting",
        "Overfitting: training and held-out error",
        "The wider the gap, the more it memorised.",
        [figure],
    )


def _sweeps(summary: Summary) -> Iterator[Chart]:
    """For each parameter, the largest family of candidates that differ in nothing else."""
    error = error_metric(summary)
    families: dict[tuple[str, str], dict[str, dict[str, LeaderboardRow]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for row in summary.leaderboard:
        if row.scores.get(error) is None:
            continue
        for parameter, value in row.settings.items():
            others = repr([item for item in sorted(row.settings.items()) if item[0] != parameter])
            families[row.model.partition("(")[0], parameter][others].setdefault(repr(value), row)
    for (learner, parameter), by_others in families.items():
        rows = sorted(
            max(by_others.values(), key=len).values(), key=lambda row: _order(row.settings[parameter])
        )
        if len(rows) < 2:
            continue
        names = [_tick(row.settings[parameter]) + ("*" if row.status != "ok" else "") for row in rows]
        errors = [(at, row.scores[error], row.train_error) for at, row in enumerate(rows)]
        figure = _error_lines(errors, plots.named_axis(parameter, names))
        aid = "Where the two lines part, the setting lets the model memorise."
        if any(row.status != "ok" for row in rows):
            aid += " * Dropped early, so scored on fewer splits."
        yield Chart(
            f"sweep:{learner}:{parameter}",
            f"Validation curve of {learner}: error against {parameter}",
            aid,
            [figure],
        )


def _order(value: Any) -> tuple[bool, Any]:
    return (False, value) if isinstance(value, int | float) else (True, str(value))


def _tick(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _by_steps(curve: StepsCurve) -> Chart:
    figure = _error_lines(list(map(astuple, curve.points)), plots.axis(capital(curve.unit)))
    aid = f"Where held-out error turns up again, further {curve.unit} only memorise."
    return Chart(
        f"steps:{curve.model}", f"Training curve of {curve.model}: error against {curve.unit}", aid, [figure]
    )


def _error_lines(points: Sequence[tuple[int, float | None, float | None]], x_axis: dict[str, Any]) -> Figure:
    """Each point is a place on the axis, the held-out error there and the training error."""
    mode, x = "lines+markers" if len(points) <= 20 else "lines", [point[0] for point in points]
    traces = [
        plots.line(name, x, [point[at + 1] for point in points], at, mode=mode, cliponaxis=False)
        for at, name in enumerate(("Held-out", "Training"))
    ]
    return plots.figure(traces, x_axis, plots.share_axis("Error"), 280)
