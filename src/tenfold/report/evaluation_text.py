"""The text that `tenfold evaluate` prints."""

from collections.abc import Mapping
from typing import Any

from tenfold.errors import counted
from tenfold.report.subgroup_text import subgroup_lines, with_interval
from tenfold.report.text import paragraphs, table, wrapped
from tenfold.report.wording import joined, label, shown
from tenfold.scoring.metrics import METRICS

Summary = Mapping[str, Any]

MOST_CLASSES_IN_MATRIX = 8
MOST_CLASSES_LISTED = 30
LEVEL = 0.05
TEST_NAMES = {"delong": "DeLong's test", "mcnemar": "McNemar's exact test", "bootstrap": "a paired bootstrap"}


def evaluation_text(summary: Summary) -> str:
    parts, last = [wrapped(opening(summary))], list(summary["models"])[-1]
    for model in summary["models"]:
        details = summary["details"][model]
        parts += [
            _metrics(summary, model),
            _confusion(summary["task"], details["confusion"]),
            _classes(summary["task"], details["classes"]),
            subgroup_lines([row for row in summary["by"] if row["model"] == model], caution=model == last),
        ]
    for metric in dict.fromkeys(test["metric"] for test in summary["tests"]):
        parts.append(_tests(metric, [test for test in summary["tests"] if test["metric"] == metric]))
    return paragraphs(*parts)


def opening(summary: Summary) -> str:
    task = summary["task"]
    classes = joined([f'{count:,} "{name}"' for name, count in task["classes"].items()])
    said = [f"{task['data']}: {counted(task['rows'], 'row')}, of which {classes}.", *task["notes"]]
    if task["positive"] is not None:
        said.append(f'The positive class is "{task["positive"]}" (see --positive).')
    if task["weight"]:
        said.append(f'Rows are weighted by "{task["weight"]}".')
    if task["group"]:
        said.append(f'Intervals and tests allow for the {task["groups"]:,} groups of "{task["group"]}".')
    for metric, best in summary["baseline"].items():
        said.append(
            f'Always answering "{best["class"]}" gives {label(metric)} {shown(metric, best["value"])}.'
        )
    return " ".join(said)


def about(summary: Summary, model: str) -> str:
    details = summary["details"][model]
    if details["kind"] == "ranking":
        return "scores that go beyond 0 to 1, so only their order is judged"
    if details["kind"] == "decisions":
        return "predicted classes"
    if details["cutoff"] is not None:
        return f'probabilities, predicting "{summary["task"]["positive"]}" from {details["cutoff"]:.4g} up'
    choice = "most probable class" if summary["costs"] is None else "class of least expected cost"
    return f"probabilities, predicting the {choice}"


def _metrics(summary: Summary, model: str) -> list[str]:
    details = summary["details"][model]
    estimates = {
        name: estimate
        for name, estimate in summary["models"][model].items()
        if METRICS[name].average in (None, "macro")
    }
    rows = [[_label(name, summary), with_interval(name, estimate)] for name, estimate in estimates.items()]
    lines = [
        *wrapped(f"{_quoted(model)}: {about(summary, model)}. With 95% intervals:"),
        *table(rows, left=(0, 1)),
    ]
    by_reason: dict[str, list[str]] = {}
    for name, reason in details["undefined"].items():
        if name in estimates:
            by_reason.setdefault(reason, []).append(label(name))
    for reason, names in by_reason.items():
        lines += wrapped(f"Undefined because {reason}: {joined(names)}.", "  ")
    return lines


def _label(metric: str, summary: Summary) -> str:
    return label(metric) + (f" (beta {summary['beta']:g})" if METRICS[metric].base == "f_beta" else "")


def _confusion(task: Summary, matrix: list[list[float]] | None) -> list[str]:
    names = list(task["classes"])
    if matrix is None:
        return []
    if len(names) > MOST_CLASSES_IN_MATRIX:
        return wrapped("The confusion matrix is too wide to show here. It is in --json.", "  ")
    room = 64 // len(names) - 2
    header = [name if len(name) <= room else name[: room - 2] + ".." for name in names]
    form = ",.1f" if task["weight"] else ",.0f"
    rows = [[name, *(format(count, form) for count in row)] for name, row in zip(names, matrix, strict=True)]
    return ["  True classes down, predicted classes across:", *table([["", *header], *rows])]


def _classes(task: Summary, classes: Mapping[str, Mapping[str, float | None]]) -> list[str]:
    if task["positive"] is not None:
        return []
    metrics = [name for name in next(iter(classes.values())) if name != "average_precision"]
    rows = [
        [name, f"{task['classes'][name]:,}", *(shown(metric, values[metric]) for metric in metrics)]
        for name, values in list(classes.items())[:MOST_CLASSES_LISTED]
    ]
    rest = "More classes, and micro" if len(classes) > len(rows) else "Micro"
    return [
        "  Each class against the rest:",
        *table([["", "rows", *map(label, metrics)], *rows]),
        f"  {rest} and weighted averages are in --json.",
    ]


def _tests(metric: str, tests: list[Summary]) -> list[str]:
    title, *outcomes = gap_sentences(metric, tests)
    return wrapped(title) + [line for outcome in outcomes for line in wrapped(outcome, "  ", "    ")]


def gap_sentences(metric: str, tests: list[Summary]) -> list[str]:
    title = f"Gaps in {label(metric)}, by {TEST_NAMES[tests[0]['test']]}"
    if tests[0]["test"] == "bootstrap" and metric != "cost":
        classic = TEST_NAMES["delong" if metric == "auc" else "mcnemar"]
        title += f", since {classic} needs independent, unweighted rows"
    several = sum(test["p_value"] is not None for test in tests) > 1
    title += ". Holm's p allows for testing several pairs:" if several else ":"
    return [title, *(f"{_quoted(t['a'])} minus {_quoted(t['b'])}: {_outcome(t, several)}" for t in tests)]


def _outcome(test: Summary, several: bool) -> str:
    if test["p_value"] is None:
        return f"no test, because {test['reason']}."
    metric = METRICS[test["metric"]]
    better = test["a" if (test["difference"]["value"] > 0) == (metric.better == "higher") else "b"]
    verdict = (
        f"{_quoted(better)} is better in {metric.label}."
        if test["p_holm"] < LEVEL
        else "Not distinguishable."
    )
    adjusted = f", Holm's {_p(test['p_holm'])}" if several else ""
    return f"{with_interval(test['metric'], test['difference'])}, {_p(test['p_value'])}{adjusted}. {verdict}"


def _quoted(model: str) -> str:
    """A list of many columns is known by its ends."""
    return f'"{model}"' if len(model) <= 60 else f'"{model[:30]}...{model[-20:]}"'


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
