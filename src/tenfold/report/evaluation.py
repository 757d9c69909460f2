"""The page of `tenfold evaluate`."""

from collections.abc import Iterator
from typing import Any

from tenfold.errors import counted
from tenfold.report import performance, plots
from tenfold.report.blocks import Block, Chart, Charts, Grid, Report, Row, Section, Text, Tiles, capital
from tenfold.report.evaluation_text import LEVEL, TEST_NAMES
from tenfold.report.leaderboard import tile, with_span
from tenfold.report.performance import curve_blocks
from tenfold.report.sentences import Summary
from tenfold.report.test_text import p_cell
from tenfold.report.wording import better, label, shown
from tenfold.scoring.metrics import METRICS

HEADLINES = ("cost", "accuracy", "auc", "recall", "precision", "balanced_accuracy", "f1_macro", "log_loss")


def evaluation_page(summary: Summary, data: dict[str, Any]) -> Report:
    task = summary["task"]
    sections = [
        Section("scores", "How good the predictions are", list(_scores(summary))),
        Section("gaps", "Are the gaps real?", list(_gaps(summary))),
        Section("decisions", "What is right and wrong", list(_decisions(summary, data))),
        Section("curves", "The trade-offs", curve_blocks([data["curves"]])),
    ]
    subtitle = f"{task['data']} · {counted(task['rows'], 'row')} · {counted(len(summary['models']), 'model')}"
    return Report("Evaluation", f"Predictions of {task['truth']}", subtitle, sections, summary["findings"])


def _scores(summary: Summary) -> Iterator[Block]:
    models = summary["models"]
    metrics = list(dict.fromkeys(name for estimates in models.values() for name in estimates))
    headlines = [name for name in HEADLINES if name in metrics][:4]
    yield Text(" ".join(_setting(summary)))
    if len(models) == 1:
        yield Tiles([tile(name, estimates[name]) for estimates in models.values() for name in headlines])
    else:
        yield Charts([_chart(name, models) for name in headlines])
    rows = [
        Row(
            [
                capital(label(name)),
                *(with_span(name, each[name]) if name in each else "" for each in models.values()),
            ]
        )
        for name in metrics
        if METRICS[name].average in (None, "macro")
    ]
    yield Grid(["Measure (95% interval)", *models], rows)


def _setting(summary: Summary) -> Iterator[str]:
    task = summary["task"]
    yield from task["notes"]
    if task["positive"] is not None:
        yield f'The class to find is "{task["positive"]}".'
    if task["weight"]:
        yield f'Rows count by their "{task["weight"]}".'
    if task["group"]:
        yield f'Rows that share a "{task["group"]}" are not taken as independent.'
    for metric, best in summary["baseline"].items():
        value = shown(metric, best["value"])
        yield f'The {label(metric)} to beat is {value}, from always saying "{best["class"]}".'


def _chart(metric: str, models: dict[str, Any]) -> Chart:
    estimates = {model: each[metric] for model, each in models.items() if metric in each}
    figure = plots.estimates_figure(metric, estimates, plots.metric_axis(metric), "Model")
    aid = f"{capital(better(metric))} is better. Each line is a 95% interval."
    return Chart(metric, capital(label(metric)), aid, [figure])


def _gaps(summary: Summary) -> Iterator[Block]:
    for metric in dict.fromkeys(test["metric"] for test in summary["tests"]):
        tests = [test for test in summary["tests"] if test["metric"] == metric]
        yield Text(f"{capital(label(metric))}, by {TEST_NAMES[tests[0]['test']]}", "heading")
        yield Grid(["Pair", "Gap (95% interval)", "Holm's p-value", "Answer"], list(map(_gap, tests)), (0, 3))


def _gap(test: dict[str, Any]) -> Row:
    pair, metric = f"{test['a']} minus {test['b']}", test["metric"]
    if test["p_value"] is None:
        return Row([pair, "", "", f"No test, because {test['reason']}"])
    ahead = test["a" if (test["difference"]["value"] > 0) == (better(metric) == "higher") else "b"]
    answer = f"{ahead} is better" if test["p_holm"] < LEVEL else "Could be luck"
    return Row([pair, with_span(metric, test["difference"]), p_cell(test["p_holm"]), answer])


def _decisions(summary: Summary, data: dict[str, Any]) -> Iterator[Block]:
    for at, (model, view) in enumerate(data["models"].items()):
        yield Text(f'The predictions in "{model}"', "lead")
        if view["slider"]:
            yield from performance.slider_blocks(view["slider"], view["names"])
        else:
            yield from performance.confusion_blocks([view], f"confusion:{at}")
        yield from performance.class_blocks(view)
        yield from performance.subgroup_blocks([row for row in summary["by"] if row["model"] == model])
    yield performance.measures_key()
