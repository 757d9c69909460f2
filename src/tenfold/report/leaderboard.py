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
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
    Figure,
    Grid,
    InTerminal,
    OnPage,
    OnScreen,
    Row,
    Text,
    capital,
)
from tenfold.report.wording import better, gap_cell, joined, label, shown, side_of_zero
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
    "likely": "More data would probably help: held-out {} was still falling when the rows ran out.",
    "unclear": "It is unclear whether more data would help: the last change in held-out {} could be luck.",
    "unlikely": "More rows of the same kind are unlikely to help much: held-out {} has levelled off.",
}
MARKS = {
    "best": (plots.BLUE, "diamond"),
    "tied": (plots.SKY, "circle"),
    "worse": (plots.GREY, "square"),
    "better": (plots.ORANGE, "square"),
    "not tested": (plots.GREY, "circle-open"),
}


def leaderboard_blocks(summary: Summary, details: RunDetails) -> list[Block]:
    method, gaps = validation_phrase(summary), any(_behind(summary, row) for row in summary.finished)
    tie = "the interval of its gap holds 0" if gaps else "cannot be told from the best"
    key = f"* best, = tied: {tie}. {capital(better(summary.metric))} {label(summary.metric)} is better."

    def terminal(most: int, brief: bool = False) -> list[Block]:
        grid = leaderboard_grid(summary, narrow=True, brief=brief)
        listed = [row.model for row in _leaders(summary, most)]
        listed_first = sorted(grid.rows, key=lambda row: row.cells[0] not in listed)
        return [
            Text(f"Leaderboard, from {method}", "heading"),
            replace(grid, rows=listed_first, most=len(listed)),
        ]

    dropped = sum(row.status == "dropped" for row in summary.leaderboard)
    early = f" {counted(dropped, 'more model')} fell behind, and stopped early." if dropped else ""
    brief = [
        *terminal(most=8, brief=True),
        Text(key + early),
        *_unranked(summary, most_names=6, without="dropped"),
    ]
    whole = [
        *terminal(most=30),
        Text(f"{key} Training is the {label(error_metric(summary))} on the rows fitted to."),
        *_unranked(summary, most_names=6),
    ]

    def page() -> Iterator[Block]:
        yield Text(
            f"The ranked models were scored on the same held-out rows, by {method}. "
            "The baseline ignores the columns, and only guesses. A tied model cannot be told apart from the "
            "best."
        )
        yield Charts([_scores_chart(summary, details), *_gaps_chart(summary)])
        yield leaderboard_grid(summary)
        yield Text(_about_gaps(summary) if gaps else "Ties come from comparing on the same rows.", "note")
        if unranked := _unranked(summary, most_names=len(summary.leaderboard)):
            yield from (Text("Models without a rank", "heading"), *unranked)

    return [InTerminal(brief, verbose=False), InTerminal(whole, verbose=True), OnPage(page)]


def standing(summary: Summary, row: LeaderboardRow) -> str:
    """One of MARKS. A model can be better split by split than the one that leads over all the rows."""
    if row.model == summary.verdict.best:
        return "best"
    if row.tied is not False:
        return "tied" if row.tied else "not tested"
    gap = _behind(summary, row)
    return "better" if gap and side_of_zero(gap) < 0 else "worse"


def _tested_metric(summary: Summary) -> str:
    """A .632 error ranks the models, but their gaps are tested in plain error."""
    return next(iter(summary.leaderboard[0].scores))


def _behind(summary: Summary, row: LeaderboardRow) -> Estimate | None:
    """The gap to the best, signed so that above zero is worse."""
    if (gap := row.gap) is None or row.model == summary.verdict.best:
        return None
    if better(_tested_metric(summary)) == "lower":
        return gap
    return Estimate(*(each and -each for each in (gap.value, gap.high, gap.low)))


def _about_gaps(summary: Summary) -> str:
    by_rows = summary.verdict.few_folds or summary.validation.scheme == "loo"
    return (
        f"A gap is how far a model is behind the best in {label(_tested_metric(summary))}, on the same rows"
        + ("." if by_rows else ". It is a mean over the splits, so it can differ from the gap in the scores.")
        + " A model is tied if the 95% interval of its gap holds 0. So a small, steady gap counts, and a "
        "larger one that varies may not. No interval here allows for picking a winner."
    )


def leaderboard_grid(summary: Summary, narrow: bool = False, brief: bool = False) -> Grid:
    """With `narrow`, short headers leave room for the models' names. `brief` leaves out the training."""
    error, finished = error_metric(summary), summary.finished
    scores = summary.leaderboard[0].scores
    wanted = dict.fromkeys([summary.metric, *USUAL_METRICS])
    others = [name for name in wanted if name != error and scores.get(name) is not None]
    metrics = dict.fromkeys([summary.metric, *others[: 3 if "error_632" in scores else 2], error])
    columns = {"Model": [row.model for row in finished]}
    for metric in metrics:
        title = f"held-out {label(metric)}" if metric == error else label(metric)
        columns[REPORTED[metric].short_label if narrow else title] = [
            shown(metric, row.scores[metric]) for row in finished
        ]
        if metric == summary.metric and any(gaps := [_behind(summary, row) for row in finished]):
            tested = _tested_metric(summary)
            of = "" if tested == metric else f" in {label(tested)}"
            columns[f"gap{of} (95% interval)"] = [gap_cell(tested, gap) if gap else "" for gap in gaps]
    if not brief:
        trained = [shown(error, row.train_error) for row in finished]
        columns["training" if narrow else f"training {label(error)}"] = trained
        columns["secs" if narrow else "seconds"] = [f"{row.seconds:,.1f}" for row in finished]
    rows = []
    for row, *cells in zip(finished, *columns.values(), strict=True):
        mark = {"best": "*", "tied": "="}.get(place := standing(summary, row), "")
        badges = [place] if mark else []
        if row.model == summary.verdict.delivered and place != "best":
            badges.append("delivered")
        rows.append(Row(cells, badges, strong=place == "best", mark=mark))
    return Grid(list(map(capital, columns)), rows, fold=True)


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
    intervals = details.intervals(rows)
    estimates = [replace(intervals.get(row.model, UNDEFINED), value=row.scores[metric]) for row in rows]
    x = plots.metric_axis(metric, f"{capital(label(metric))} ({better(metric)} is better)")
    side = "left" if better(metric) == "lower" else "right"
    aid = f"Further {side} is better. Each line is a 95% interval of that model's score alone."
    figure = _marked(summary, metric, rows, estimates, x)
    return Chart("leaderboard", f"Leaderboard: models by {label(metric)}", aid, [figure])


def _gaps_chart(summary: Summary) -> Iterator[Chart]:
    """Without a baseline that is clearly behind, which would dwarf the other gaps."""
    rows = [row for row in _leaders(summary, MOST_PLOTTED) if row.model != BASELINE or row.tied]
    gaps, metric = [_behind(summary, row) for row in rows], _tested_metric(summary)
    if any(gaps):
        estimates = [
            gap or Estimate(0 if row.tied else None, None, None) for row, gap in zip(rows, gaps, strict=True)
        ]
        figure = _marked(
            summary, metric, rows, estimates, plots.metric_axis(metric, f"Gap in {label(metric)}")
        )
        figure["layout"]["shapes"] = [plots.guide(0, 0, 0, 1, yref="paper")]
        aid = "Further right is worse. A model is tied if its 95% interval reaches the dotted line."
        yield Chart("gaps", "Gaps to the best model, on the same rows", aid, [figure])


def _marked(
    summary: Summary, metric: str, rows: list[LeaderboardRow], estimates: list[Estimate], x: dict[str, Any]
) -> Figure:
    members: dict[str, dict[int, Estimate]] = defaultdict(dict)
    for at, row in enumerate(rows):
        members[standing(summary, row)][at] = estimates[at]
    traces = [
        plots.dots(capital(name), metric, list(of), list(of.values()), *MARKS[name])
        for name, of in members.items()
    ]
    y = plots.listed_axis("Model", [row.model for row in rows])
    return plots.figure(traces, x, y, plots.list_height(len(rows)))


def overfitting_blocks(summary: Summary) -> list[Block]:
    error = label(error_metric(summary))
    blocks: list[Block] = [
        Text(
            "A model that does far better on the rows that it learned from than on held-out rows has partly "
            f"memorised them. Only the held-out {error} says how it will do."
        ),
        Charts([_errors_chart(summary)]),
    ]
    if sweeps := list(_sweeps(summary))[:8]:
        blocks.append(OnScreen([Charts(sweeps)]))
    curves = summary.curves
    if not curves:
        hint = Text("To see whether more data would help, run it again with `--curves`.", "note")
        return [*blocks, OnScreen([hint])]
    charts = [_by_steps(curve, error) for curve in curves.steps]
    if by_rows := curves.rows:
        blocks += [Text("Would more data help?", "heading"), Text(MORE_DATA[by_rows.more_data].format(error))]
        figure = _error_lines(list(map(astuple, by_rows.points)), plots.axis("Training rows"), error)
        aid = f"If held-out {error} is still falling at the right, more rows would help."
        charts.insert(
            0, Chart("rows", f"Learning curve of {by_rows.model}: {error} against rows", aid, [figure])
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
        plots.share_axis(capital(label(error))),
        plots.listed_axis("Model", [row.model for row in rows]),
        plots.list_height(len(rows)),
        shapes=links,
    )
    return Chart(
        "overfitting",
        f"Overfitting: training and held-out {label(error)}",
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
        figure = _error_lines(errors, plots.named_axis(parameter, names), label(error))
        aid = "Where the two lines part, the setting lets the model memorise."
        if any(row.status != "ok" for row in rows):
            aid += " * Dropped early, so scored on fewer splits."
        yield Chart(
            f"sweep:{learner}:{parameter}",
            f"Validation curve of {learner}: {label(error)} against {parameter}",
            aid,
            [figure],
        )


def _order(value: Any) -> tuple[bool, Any]:
    return (False, value) if isinstance(value, int | float) else (True, str(value))


def _tick(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _by_steps(curve: StepsCurve, error: str) -> Chart:
    figure = _error_lines(list(map(astuple, curve.points)), plots.axis(capital(curve.unit)), error)
    aid = f"Where held-out {error} turns up again, further {curve.unit} only memorise."
    return Chart(
        f"steps:{curve.model}",
        f"Training curve of {curve.model}: {error} against {curve.unit}",
        aid,
        [figure],
    )


def _error_lines(
    points: Sequence[tuple[int, float | None, float | None]], x_axis: dict[str, Any], error: str
) -> Figure:
    """Each point is a place on the axis, the held-out error there and the training error."""
    mode, x = "lines+markers" if len(points) <= 20 else "lines", [point[0] for point in points]
    traces = [
        plots.line(name, x, [point[at + 1] for point in points], at, mode=mode, cliponaxis=False)
        for at, name in enumerate(("Held-out", "Training"))
    ]
    return plots.figure(traces, x_axis, plots.share_axis(capital(error)), 280)
