"""The report of `tenfold evaluate`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby

from tenfold.data.task import class_totals
from tenfold.errors import counted
from tenfold.evaluation.job import Evaluated, EvaluationSummary
from tenfold.explain.performance import class_curves, decisions, slider
from tenfold.inference.paired import LEVEL, GapTest
from tenfold.report import performance, plots, validation
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
    Grid,
    InTerminal,
    OnPage,
    Report,
    Row,
    Section,
    Text,
    Tiles,
    capital,
)
from tenfold.report.text import shortened
from tenfold.report.wording import (
    better,
    gap_cell,
    joined,
    label,
    leads,
    merit,
    p_cell,
    p_clause,
    shown,
    side_of_zero,
    with_span,
)
from tenfold.scoring.metrics import METRICS

HEADLINES = (
    "cost",
    "accuracy",
    "auc",
    "recall",
    "precision",
    "balanced_accuracy",
    "subset_accuracy",
    "f1_macro",
    "log_loss",
)
MOST_CLASSES_IN_MATRIX = 8  # more do not fit the terminal
TEST_NAMES = {"delong": "DeLong's test", "mcnemar": "McNemar's exact test", "bootstrap": "a paired bootstrap"}


def evaluation_report(evaluated: Evaluated, show_rows: bool = False) -> Report:
    summary, task = evaluated.summary, evaluated.summary.task
    by_model = [block for model in summary.models for block in _decisions(evaluated, model)]
    if any(each.decisions is not None for each in evaluated.models.values()):
        by_model.append(OnPage(lambda: [performance.measures_key()]))
    sections = [
        Section("scores", "How good the predictions are", list(_scores(summary))),
        Section("gaps", "Are the gaps real?", list(_gaps(summary.tests))),
        Section("decisions", "What is right and wrong", by_model),
        Section("curves", "The trade-offs", [OnPage(partial(_curves, evaluated))]),
    ]
    subtitle = f"{task.data} · {counted(task.rows, 'row')} · {counted(len(summary.models), 'model')}"
    quotable = None if show_rows else {task.truth, *task.classes, *summary.models}
    title = f"Predictions of {task.truth}"
    return Report("Evaluation", title, subtitle, sections, summary.findings, quotable=quotable)


def _scores(summary: EvaluationSummary) -> Iterator[Block]:
    models = summary.models
    every = dict.fromkeys(name for estimates in models.values() for name in estimates)
    metrics = [name for name in every if METRICS[name].average in (None, "macro")]
    yield from (Text(_answer_first(summary), "lead"), Text(_opening(summary)))
    yield OnPage(partial(_headlines, summary, [name for name in HEADLINES if name in every][:4]))
    step = (
        "These figures hold for new rows only if no model was trained or chosen on these. To price the "
        "mistakes, add `--cost`; to make a figure a condition, add `--require`."
    )
    yield OnPage(lambda: [Text(step, "note")])
    rows = {
        name: Row(
            [
                capital(label(name))
                + (f" (beta {summary.beta:g})" if METRICS[name].base == "f_beta" else ""),
                *(with_span(name, each[name]) if name in each else "" for each in models.values()),
            ]
        )
        for name in metrics
    }
    grid = Grid(["With 95% intervals", *map(_short, models)], list(rows.values()), cut=None)
    yield InTerminal([replace(grid, rows=[row for name, row in rows.items() if METRICS[name].brief])])
    yield OnPage(lambda: [grid])
    yield from validation.requirement_blocks(summary.requirements)


def _answer_first(summary: EvaluationSummary) -> str:
    """By the usual metrics that all the models have. Where costs are given, by cost alone."""
    models = summary.models
    usual = (
        ("cost", "auc", "accuracy", "hamming_loss", "log_loss")
        if len(models) > 1
        else ("cost", "accuracy", "subset_accuracy", "auc")
    )
    metrics = [
        name
        for name in usual
        if all(name in each and each[name].value is not None for each in models.values())
    ]
    if not metrics:
        return "No one metric is defined for all of these predictions, so none can be called best."
    leaders = {metric: _leaders(summary, metric) for metric in (["cost"] if "cost" in metrics else metrics)}
    winners = [model for model in models if all(model in each for each in leaders.values())]
    if not winners:
        return _disagreement(summary, leaders)
    best = winners[0]
    metric = next((name for name, each in leaders.items() if each == [best]), metrics[0])
    has = f"{'an' if label(metric)[0] in 'aA' else 'a'} {label(metric)} of"
    unit = " a row" if metric == "cost" else ""
    if len(winners) > 1:
        return f"{_names(winners)} are level, with {has} {shown(metric, models[best][metric].value)}{unit}."
    found = f"{has} {with_span(metric, models[best][metric])}{unit}"
    if len(models) == 1:
        return f"{_names([best])} has {found}."
    tied, rest = _not_beaten(summary, metric, [best]), ""
    if tied is not None:
        rest = (
            f" In that, it cannot be told apart from {_names(tied)}."
            if tied
            else " Its lead is more than chance."
        )
    return f"{_names([best])} does best, with {found}.{rest}"


def _leaders(summary: EvaluationSummary, metric: str) -> list[str]:
    merits = {model: merit(metric, each[metric].value or 0) for model, each in summary.models.items()}
    return [model for model in merits if merits[model] == max(merits.values())]


def _not_beaten(summary: EvaluationSummary, metric: str, leaders: list[str]) -> list[str] | None:
    """The other models that the first leader is not shown to beat. None if the metric has no test."""
    best, tests = leaders[0], [test for test in summary.tests if test.metric == metric]
    beaten = {name for test in tests if _ahead(test) == best for name in (test.a, test.b)}
    return [name for name in summary.models if name not in {*beaten, *leaders}] if tests else None


def _disagreement(summary: EvaluationSummary, leaders: dict[str, list[str]]) -> str:
    sentences = ["The metrics disagree, so choose by the one that matters to you."]
    for metric, names in leaders.items():
        values = {model: each[metric].value or 0 for model, each in summary.models.items()}
        if others := [value for model, value in values.items() if model not in names]:
            second = max(others, key=partial(merit, metric))
            tied = _not_beaten(summary, metric, names)
            luck = (
                "" if tied is None else ", which could be chance" if tied else ", which is more than chance"
            )
            sentences.append(
                f"{_names(names)} {'lead' if len(names) > 1 else 'leads'} in {label(metric)}, "
                f"{shown(metric, values[names[0]])} against {shown(metric, second)}{luck}."
            )
    return " ".join(sentences)


def _names(models: list[str]) -> str:
    return joined([f'"{_short(model)}"' for model in models])


def _opening(summary: EvaluationSummary) -> str:
    task = summary.task
    classes = joined([f'{count:,} "{name}"' for name, count in task.classes.items()])
    said = [f"{task.data}: {counted(task.rows, 'row')}, of which {classes}.", *task.notes]
    if task.kind == "any_of":
        said.append("A row can have several labels, or none.")
    if task.positive is not None:
        said.append(f'The positive class is "{task.positive}" (see `--positive`).')
    if task.weight:
        said.append(f'Rows are weighted by "{task.weight}".')
    if task.group:
        said.append(f'Intervals and tests allow for the {task.groups:,} groups of "{task.group}".')
    for metric, best in summary.baseline.items():
        said.append(f'Always answering "{best.answer}" gives {label(metric)} {shown(metric, best.value)}.')
    return " ".join(said)


def _headlines(summary: EvaluationSummary, metrics: list[str]) -> list[Block]:
    if len(summary.models) == 1:
        (only,) = summary.models.values()
        return [Tiles([performance.tile(metric, only[metric]) for metric in metrics])]
    charts = []
    for metric in metrics:
        estimates = {model: each[metric] for model, each in summary.models.items() if metric in each}
        figure = plots.estimates_figure(metric, estimates, plots.metric_axis(metric), "Model")
        aid = f"{capital(better(metric))} is better. Each line is a 95% interval."
        charts.append(Chart(f"estimates:{metric}", capital(label(metric)), aid, [figure]))
    return [Charts(charts)]


def _gaps(every: list[GapTest]) -> Iterator[Block]:
    for metric, family in groupby(every, key=lambda test: test.metric):
        tests = list(family)
        several = sum(test.p_value is not None for test in tests) > 1
        title = f"Gaps in {label(metric)}, by {TEST_NAMES[tests[0].test]}"
        if tests[0].test == "bootstrap" and metric in ("auc", "accuracy"):
            classic = TEST_NAMES["delong" if metric == "auc" else "mcnemar"]
            title += f", since {classic} needs independent, unweighted rows"
        yield Text(f"{title}. Holm's p allows for testing several pairs" if several else title, "heading")
        # A table this wide would wrap in the terminal.
        yield InTerminal([Text(_gap_sentence(test, several), "item") for test in tests])
        yield OnPage(partial(_gap_table, tests))


def _gap_sentence(test: GapTest, several: bool) -> str:
    if test.p_value is None or test.p_holm is None:
        return f"{_pair(test)}: {_answer(test)}"
    adjusted = f", Holm's {p_clause(test.p_holm)}" if several else ""
    gap = gap_cell(test.metric, test.difference)
    return f"{_pair(test)}: {gap}, {p_clause(test.p_value)}{adjusted}. {_answer(test)}"


def _gap_table(tests: list[GapTest]) -> list[Block]:
    rows = [Row([_pair(t), gap_cell(t.metric, t.difference), p_cell(t.p_holm), _answer(t)]) for t in tests]
    return [Grid(["Pair", "Gap (95% interval)", "Holm's p-value", "Answer"], rows, left=(0, 3))]


def _pair(test: GapTest) -> str:
    return f'"{_short(test.a)}" minus "{_short(test.b)}"'


def _ahead(test: GapTest) -> str | None:
    if test.p_holm is None or test.p_holm >= LEVEL:
        return None
    return test.a if leads(test.metric, test.difference) else test.b


def _answer(test: GapTest) -> str:
    if test.p_holm is None:
        return f"no test, because {test.reason}."
    apart = side_of_zero(test.difference)
    if ahead := _ahead(test):
        though = "" if apart or test.difference.low is None else ", though the approximate interval holds 0"
        return f'"{_short(ahead)}" is better in {label(test.metric)}{though}.'
    if not apart:
        return "Not distinguishable."
    if (test.p_value or 0) < LEVEL:
        return "Not distinguishable among so many pairs, for which the interval does not allow."
    return "Not distinguishable by the exact test, though the approximate interval leaves out 0."


def _decisions(evaluated: Evaluated, model: str) -> Iterator[Block]:
    summary = evaluated.summary
    about = f'"{_short(model)}": {_about(summary, model)}'
    yield InTerminal([Text(about, "heading"), *_matrix(summary, model)])
    yield OnPage(lambda: [Text(about, "lead"), *_slider_or_matrix(evaluated, model)])
    by_reason: dict[str, list[str]] = {}
    for name, reason in summary.details[model].undefined.items():
        if METRICS[name].average in (None, "macro") and METRICS[name].brief:
            by_reason.setdefault(reason, []).append(label(name))
    for reason, names in by_reason.items():
        yield Text(f"Undefined because {reason}: {joined(names)}.", "note")
    if summary.task.positive is None:
        yield from _classes(evaluated, model)
        yield Text("Micro and weighted averages are in `--json`.", "note")
    else:
        yield OnPage(partial(_classes, evaluated, model))
    subgroups = [subgroup for subgroup in summary.by if subgroup.model == model]
    yield from performance.subgroup_blocks(subgroups, caution=model == list(summary.models)[-1])


def _about(summary: EvaluationSummary, model: str) -> str:
    details = summary.details[model]
    if details.kind == "ranking":
        return "scores that go beyond 0 to 1, so only their order is judged"
    if details.kind == "decisions":
        return "predicted classes"
    if summary.task.kind == "any_of":
        return "a probability for each label"
    if details.cutoff is not None:
        return f'probabilities, predicting "{summary.task.positive}" from {details.cutoff:.4g} up'
    choice = "most probable class" if summary.costs is None else "class of least expected cost"
    return f"probabilities, predicting the {choice}"


def _matrix(summary: EvaluationSummary, model: str) -> list[Block]:
    names, matrix = list(summary.task.classes), summary.details[model].confusion
    if matrix is None:
        return []
    if len(names) > MOST_CLASSES_IN_MATRIX:
        return [Text("The confusion matrix is too wide to show here. It is in `--json`.")]
    room = 62 // len(names) - 2  # for each class, beside the names of the rows
    header = shortened(names, room, "..")
    form = ",.1f" if summary.task.weight else ",.0f"
    rows = [
        Row([name, *(format(count, form) for count in row)]) for name, row in zip(names, matrix, strict=True)
    ]
    return [Grid(["True \\ predicted", *header], rows)]


def _slider_or_matrix(evaluated: Evaluated, model: str) -> list[Block]:
    summary, predictions = evaluated.summary, evaluated.models[model]
    outcomes, weights = predictions.outcomes, predictions.weights
    names = list(summary.task.classes)
    if counts := slider(outcomes, weights, summary.details[model].cutoff):
        return performance.slider_blocks(counts, names)
    view = decisions(outcomes, weights, names) | {"level": None}
    return performance.confusion_blocks([view], f"confusion:{list(summary.models).index(model)}")


def _classes(evaluated: Evaluated, model: str) -> list[Block]:
    task, classes = evaluated.summary.task, evaluated.summary.details[model].classes
    counts = {"Rows": list(task.classes.values())}
    if (predictions := evaluated.models[model]).weights is not None:
        counts["Weighted"] = class_totals(predictions.truth, len(classes), predictions.weights).tolist()
    metrics = [name for name in next(iter(classes.values())) if name != "average_precision"]
    return performance.class_table(
        list(classes),
        counts,
        {name: [of[name] for of in classes.values()] for name in metrics},
        "label" if task.kind == "any_of" else "class",
    )


def _curves(evaluated: Evaluated) -> list[Block]:
    names = list(evaluated.summary.task.classes)
    ranks = {name: each["auc"].value or 0 for name, each in evaluated.summary.models.items() if "auc" in each}
    order = sorted(evaluated.models, key=lambda name: -ranks.get(name, 0))
    best, outcomes = evaluated.models[order[0]], {name: evaluated.models[name].outcomes for name in order}
    view = class_curves(outcomes, best.weights, names, units=best.groups) | {"level": None}
    noun = "label" if evaluated.summary.task.kind == "any_of" else "class"
    return [*performance.curve_blocks([view], noun), *validation.use_blocks(view)]


def _short(model: str) -> str:
    """A list of many columns is known by its ends."""
    return model if len(model) <= 60 else f"{model[:30]}...{model[-20:]}"
