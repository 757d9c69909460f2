"""The verdict in plain sentences, for the terminal and the page alike."""

from collections import defaultdict
from typing import Any

from tenfold.errors import counted
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.report.wording import better, joined, label, shown, span
from tenfold.scoring.metrics import METRICS

Summary = dict[str, Any]

MEANINGS = {
    "accuracy": "rows given the right class",
    "balanced_accuracy": "accuracy if classes were equal",
    "log_loss": "error in the probabilities",
    "auc": "how well it ranks; 0.5 is chance",
    "precision": "right when it says {positive}",
    "recall": "share of {positive} that it finds",
    "specificity": "share of the rest that it clears",
    "f1_micro": "precision and recall, labels pooled",
    "f1_macro": "precision and recall, label by label",
    "hamming_loss": "yes-or-no answers that are wrong",
    "subset_accuracy": "rows with every label right",
    "hierarchical_precision": "predicted nodes that are right",
    "hierarchical_recall": "true nodes that it finds",
    "hierarchical_f1": "precision and recall of nodes",
    "cost": "a row, on average",
}


def scores_of(summary: Summary, model: str) -> dict[str, Any]:
    return dict(next(row["scores"] for row in summary["leaderboard"] if row["model"] == model))


def verdict_sentences(summary: Summary) -> list[str]:
    verdict = summary["verdict"]
    return [
        _winner(summary),
        _expectation(summary),
        *_on_the_test_set(summary),
        *_rule(summary),
        *_ties(summary),
        *_delivery(verdict),
    ]


def _winner(summary: Summary) -> str:
    verdict, metric = summary["verdict"], label(summary["metric"])
    best = verdict["best"]
    if sum(row["status"] == "ok" for row in summary["leaderboard"]) == 1:
        return "Only the baseline has a result. It guesses from the class shares, and ignores the columns."
    if best == BASELINE:
        return f"Nothing beats guessing: the baseline, which ignores the columns, has the best {metric}."
    if not verdict["beats_baseline"]:
        return f"Nothing beats guessing by more than luck could explain, though {best} has the best {metric}."
    what = " (a weighted mix of the others)" if best == BLEND else ""
    return f"The best model is {best}{what}, judged by {metric}. It clearly beats guessing."


def headline_metric(summary: Summary) -> str:
    """The one that was asked for, or where that is only the default, the one that everyone knows."""
    familiar = "f1_micro" if summary["task"]["kind"] == "any_of" else "accuracy"
    asked = next(iter(summary["verdict"]["estimates"]))
    return familiar if asked == "log_loss" else str(asked)


def _expectation(summary: Summary) -> str:
    verdict, metric = summary["verdict"], headline_metric(summary)
    estimate = verdict["estimates"].get(metric)
    if estimate is None or estimate["value"] is None:
        metric, estimate = "log_loss", verdict["estimates"]["log_loss"]
    rows = "rows from new groups" if summary["validation"]["groups"] else "new rows"
    if summary["validation"]["scheme"] == "time":
        rows = rows.replace("new rows", "rows").replace("rows", "later rows")
    if estimate["value"] is None:
        return f"Too few rows were held out to say how it will do on {rows}."
    guess = scores_of(summary, BASELINE)[metric]
    guessing = "The best constant decision costs" if metric == "cost" else "Guessing gets"
    # In recall or F1, the baseline's score is not the best that guessing could do.
    comparable = (
        guess is not None
        and verdict["delivered"] != BASELINE
        and (METRICS[metric].constant_baseline or summary["decision"]["learned"])
    )
    against = f" {guessing} {shown(metric, guess)}." if comparable else ""
    whose = "its" if verdict["delivered"] == verdict["best"] else f"{verdict['delivered']}'s"
    return (
        f"On {rows}, expect {whose} {label(metric)} to be about {shown(metric, estimate['value'])} "
        f"(95% interval: {span(metric, estimate)}).{against}"
    )


def _on_the_test_set(summary: Summary) -> list[str]:
    test, metric = summary["verdict"]["test"], headline_metric(summary)
    if test is None:
        return []
    estimate = test["estimates"][metric]
    interval = f" (95% interval: {span(metric, estimate)})" if span(metric, estimate) else ""
    rows = counted(test["rows"], "test row")
    return [
        f"On the {rows}, used only once, its {label(metric)} is {shown(metric, estimate['value'])}{interval}."
    ]


def _rule(summary: Summary) -> list[str]:
    decision = summary["decision"]
    why = ""
    if goal := decision["goal"]:
        why = f", chosen on held-out rows to reach a {goal['goal']} of {goal['value']:.4g}"
    elif decision["learned"]:
        why = f", chosen on held-out rows for its {label(summary['metric'])}"
    elif decision["costs"] and "threshold" not in summary["arguments"]:
        why = ", which makes the expected cost least"
    if decision["cutoff"] is not None and (why or decision["cutoff"] != 0.5):
        positive = summary["task"]["positive"]
        return [f'It answers "{positive}" from a probability of {decision["cutoff"]:.3g} up{why}.']
    if decision["costs"]:
        return ["Each row gets the class whose expected cost is least."]
    return [f"It does not simply give the most probable answer: its rule was{why[1:]}."] if why else []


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


def error_metric(summary: Summary) -> str:
    return "hamming_loss" if summary["task"]["kind"] == "any_of" else "error"


def leaderboard_metrics(summary: Summary) -> list[str]:
    """The few to show beside the held-out error."""
    scores = summary["leaderboard"][0]["scores"]
    usual = [
        "error_632",
        "error_632_plus",
        "log_loss",
        "hierarchical_f1",
        "auc",
        "balanced_accuracy",
        "f1_micro",
    ]
    wanted = [name for name in dict.fromkeys([summary["metric"], *usual]) if name != error_metric(summary)]
    return [name for name in wanted if scores.get(name) is not None][: 3 if "error_632" in scores else 2]


def meaning(summary: Summary, metric: str) -> str:
    positive = str(summary["task"]["positive"])
    text = MEANINGS.get(metric, "").format(positive=f'"{positive}"' if len(positive) <= 10 else "positive")
    return text or f"{better(metric)} is better"


def method_sentence(summary: Summary) -> str:
    validation = summary["validation"]
    share = f"{validation['held_out_share']:.1%}"
    scheme = {
        "kfold": f"{validation['folds']}-fold cross-validation",
        "loo": "leave-one-out (which has no AUC: each fit scores one row)",
        "bootstrap": f"{counted(validation['splits'], 'bootstrap resample')} with {share} of rows out of bag",
        "holdout": f"a holdout of {share} of the rows",
        "time": f"{counted(validation['splits'], 'period')}, each predicted from the earlier ones",
        "given": f"your {counted(validation['splits'], 'split')}",
    }[validation["scheme"]]
    if validation["scheme"] in ("kfold", "holdout") and validation["repeats"] > 1:
        scheme += f", repeated {validation['repeats']} times"
    if validation["fewer_folds"]:
        scheme += " (enough for this many rows)"
    if validation["scheme"] == "kfold" and validation["splits"] < validation["folds"] * validation["repeats"]:
        scheme += f", stopped after {counted(validation['splits'], 'split')}"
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
