"""The verdict in plain sentences, for the terminal and the page alike."""

from collections import defaultdict
from typing import Any

from tenfold.errors import counted
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.report.wording import joined, label, shown, span
from tenfold.scoring.metrics import METRICS

Summary = dict[str, Any]

MEANINGS = {
    "accuracy": "rows given the right class",
    "balanced_accuracy": "accuracy, with classes weighed equally",
    "log_loss": "how far off the probabilities are",
    "auc": "how well it ranks; 0.5 is chance",
    "precision": "of rows called {positive}, those that are",
    "recall": "of {positive} rows, those it finds",
    "specificity": "of the other rows, those it clears",
    "cost": "a row, on average",
}


def scores_of(summary: Summary, model: str) -> dict[str, Any]:
    return dict(next(row["scores"] for row in summary["leaderboard"] if row["model"] == model))


def verdict_sentences(summary: Summary) -> list[str]:
    verdict = summary["verdict"]
    return [_winner(summary), _expectation(summary), *_ties(summary), *_delivery(verdict)]


def _winner(summary: Summary) -> str:
    verdict, metric = summary["verdict"], label(summary["metric"])
    best = verdict["best"]
    if len(summary["leaderboard"]) == 1:
        return "Only the baseline was run. It guesses from the class shares, and ignores the columns."
    if best == BASELINE:
        return f"Nothing beats guessing: the baseline, which ignores the columns, has the best {metric}."
    if not verdict["beats_baseline"]:
        return f"Nothing beats guessing by more than luck could explain, though {best} has the best {metric}."
    what = " (a weighted mix of the others)" if best == BLEND else ""
    return f"The best model is {best}{what}, judged by {metric}. It clearly beats guessing."


def _expectation(summary: Summary) -> str:
    verdict = summary["verdict"]
    metric = "accuracy" if summary["metric"] == "log_loss" else summary["metric"]
    estimate = verdict["estimates"].get(metric)
    if estimate is None or estimate["value"] is None:
        metric, estimate = "log_loss", verdict["estimates"]["log_loss"]
    rows = "rows from new groups" if summary["validation"]["groups"] else "new rows"
    if estimate["value"] is None:
        return f"Too few rows were held out to say how it will do on {rows}."
    guess = scores_of(summary, BASELINE)[metric]
    against = "" if guess is None else f" Guessing gets {shown(metric, guess)}."
    whose = "its" if verdict["delivered"] == verdict["best"] else f"{verdict['delivered']}'s"
    return (
        f"On {rows}, expect {whose} {label(metric)} to be about {shown(metric, estimate['value'])} "
        f"(95% interval: {span(metric, estimate)}).{against}"
    )


def _ties(summary: Summary) -> list[str]:
    verdict = summary["verdict"]
    rivals = [
        row for row in summary["leaderboard"] if row["status"] == "ok" and row["model"] != verdict["best"]
    ]
    if verdict["beats_baseline"]:
        rivals = [row for row in rivals if row["model"] != BASELINE]
    tied = [row["model"] for row in rivals if row["tied"]]
    if not tied:
        tested = rivals and all(row["tied"] is not None for row in rivals)
        return ["Every other model that finished did measurably worse."] if tested else []
    sentence = f"On this data, {joined(tied)} cannot be told apart from {verdict['best']}."
    if verdict["simplest"] == verdict["best"]:
        return [f"{sentence} None of them is simpler."]
    hint = " To save it instead, add `--deliver simplest`." * (verdict["delivered"] != verdict["simplest"])
    return [f"{sentence} The simplest such model is {verdict['simplest']}.{hint}"]


def _delivery(verdict: dict[str, Any]) -> list[str]:
    if verdict["delivered"] == verdict["best"]:
        return []
    return [f"As asked, the model delivered is {verdict['delivered']}."]


def meaning(summary: Summary, metric: str) -> str:
    positive = str(summary["task"]["positive"])
    text = MEANINGS.get(metric, "").format(positive=f'"{positive}"' if len(positive) <= 10 else "positive")
    return text or f"{METRICS[metric].better} is better"


def method_sentence(summary: Summary) -> str:
    validation = summary["validation"]
    scheme = {
        "kfold": f"{validation['folds']}-fold cross-validation",
        "given": f"your {counted(validation['splits'], 'split')}",
    }[validation["scheme"]]
    if validation["scheme"] == "kfold" and validation["repeats"] > 1:
        scheme += f", repeated {validation['repeats']} times"
    if validation["groups"]:
        scheme += f", keeping each of {validation['groups']:,} groups together"
    return scheme


def data_sentence(summary: Summary) -> str:
    task = summary["task"]
    classes = [
        f"{name} ({count:,}{', the positive class' if name == task['positive'] else ''})"
        for name, count in task["classes"].items()
    ]
    noun = "labels" if task["kind"] == "any_of" else "classes"
    of = "" if task["kind"] == "any_of" else f" of {' > '.join(task['target'])}"
    return (
        f"{task['data']}: {counted(task['rows'], 'row')}, and {len(classes)} {noun}{of}: {joined(classes)}."
    )


def column_lines(task: dict[str, Any]) -> list[tuple[str, str]]:
    """What was decided about the columns, kind by kind."""
    by_kind = defaultdict(list)
    for name, kind in task["features"].items():
        by_kind[kind].append(name)
    lines = [(kind, joined(names, 14)) for kind, names in by_kind.items()]
    if task["excluded"]:
        lines.append(("not used", joined([f"{name} ({why})" for name, why in task["excluded"].items()], 10)))
    tokens = [
        f'"{token}" in {name} ({count:,})'
        for name, found in task["missing_tokens"].items()
        for token, count in found.items()
    ]
    return lines + ([("as missing", joined(tokens))] if tokens else [])
