"""A comparison's verdict: its sentences, and the estimates for the delivered model."""

from dataclasses import replace

from tenfold.comparison.summary import Summary
from tenfold.errors import counted
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.report.blocks import Block, Folded, Grid, InTerminal, OnPage, Row, Text, Tiles, capital
from tenfold.report.performance import tile
from tenfold.report.wording import joined, label, shown, span, with_span
from tenfold.scoring.metrics import METRICS

TILES = 4


def verdict_blocks(summary: Summary) -> list[Block]:
    verdict, sentences = summary.verdict, verdict_sentences(summary)
    estimates, guesses = verdict.estimates, summary.scores_of(BASELINE)
    tested = verdict.test.estimates if verdict.test else {}
    columns = {
        "Measure": [capital(label(name)) for name in estimates],
        "Value": [shown(name, estimate.value) for name, estimate in estimates.items()],
        "95% interval": [span(name, estimate) for name, estimate in estimates.items()],
        "On the test rows": [with_span(name, tested[name]) if name in tested else "" for name in estimates],
        "Guessing": [shown(name, guesses.get(name)) for name in estimates],
        "Meaning": [_meaning(summary, name) for name in estimates],
    }

    def grid(*header: str) -> Grid:
        rows = [Row(cells) for cells in zip(*(columns[title] for title in header), strict=True)]
        left = [at for at, title in enumerate(header) if title not in ("Value", "Guessing")]
        return Grid(header, rows, left, cut=None)

    familiar = dict.fromkeys([_headline_metric(summary), "recall", "precision", "auc", *estimates])
    tiles = [
        tile(name, estimates[name], capital(_meaning(summary, name)) + ".", guesses.get(name))
        for name in familiar
        if name in estimates
    ]
    title = f"What to expect of {verdict.delivered}, allowing for the luck of picking a winner"
    page: list[Block] = [
        Text(f"{title}. These figures come from rows that it had not seen, and have 95% intervals.", "note")
    ]
    terminal: list[Block] = [Text(title, "heading"), grid("Measure", "Value", "95% interval", "Meaning")]
    if tested:
        page.append(grid(*columns))
        terminal += [
            Text("On the test rows, with 95% intervals", "heading"),
            replace(grid("Measure", "On the test rows"), header=()),
        ]
    elif len(tiles) > TILES:
        page.append(
            Folded("All the estimates", [grid("Measure", "Value", "95% interval", "Guessing", "Meaning")])
        )
    return [
        InTerminal([Text("Verdict", "heading")]),
        *(Text(sentence, "lead" if at < 2 else "plain") for at, sentence in enumerate(sentences)),
        Tiles(tiles[:TILES]),
        OnPage(lambda: page),
        InTerminal(terminal),
    ]


def verdict_sentences(summary: Summary) -> list[str]:
    verdict = summary.verdict
    return [
        _winner(summary),
        _expectation(summary),
        *_on_the_test_set(summary),
        *_rule(summary),
        *_ties(summary),
        *[f"As asked, the model delivered is {verdict.delivered}."] * (verdict.delivered != verdict.best),
    ]


def _winner(summary: Summary) -> str:
    verdict, metric = summary.verdict, label(summary.metric)
    best = verdict.best
    if len(summary.finished) == 1:
        return "Only the baseline has a result. It guesses from the class shares, and ignores the columns."
    if best == BASELINE:
        return f"Nothing beats guessing: the baseline, which ignores the columns, has the best {metric}."
    if not verdict.beats_baseline:
        return f"Nothing beats guessing by more than luck could explain, though {best} has the best {metric}."
    what = " (a weighted mix of the others)" if best == BLEND else ""
    return f"The best model is {best}{what}, judged by {metric}. It clearly beats guessing."


def _headline_metric(summary: Summary) -> str:
    """The one that was asked for, or where that is only the default, the one that everyone knows."""
    familiar = "f1_micro" if summary.task.kind == "any_of" else "accuracy"
    asked = next(iter(summary.verdict.estimates))
    return familiar if asked == "log_loss" else asked


def _expectation(summary: Summary) -> str:
    verdict, metric = summary.verdict, _headline_metric(summary)
    estimate = verdict.estimates.get(metric)
    if estimate is None or estimate.value is None:
        metric, estimate = "log_loss", verdict.estimates["log_loss"]
    rows = "rows from new groups" if summary.validation.groups else "new rows"
    if summary.validation.scheme == "time":
        rows = rows.replace("new rows", "rows").replace("rows", "later rows")
    if estimate.value is None:
        return f"Too few rows were held out to say how it will do on {rows}."
    guess = summary.scores_of(BASELINE)[metric]
    guessing = "The best constant decision costs" if metric == "cost" else "Guessing gets"
    # In recall or F1, the baseline's score is not the best that guessing could do.
    comparable = (
        guess is not None
        and verdict.delivered != BASELINE
        and (METRICS[metric].constant_baseline or summary.decision.learned)
    )
    against = f" {guessing} {shown(metric, guess)}." if comparable else ""
    whose = "its" if verdict.delivered == verdict.best else f"{verdict.delivered}'s"
    return (
        f"On {rows}, expect {whose} {label(metric)} to be about {shown(metric, estimate.value)} "
        f"(95% interval: {span(metric, estimate)}).{against}"
    )


def _on_the_test_set(summary: Summary) -> list[str]:
    test, metric = summary.verdict.test, _headline_metric(summary)
    if test is None:
        return []
    estimate = test.estimates[metric]
    interval = f" (95% interval: {span(metric, estimate)})" if span(metric, estimate) else ""
    rows = counted(test.rows, "test row")
    return [
        f"On the {rows}, used only once, its {label(metric)} is {shown(metric, estimate.value)}{interval}."
    ]


def _rule(summary: Summary) -> list[str]:
    decision = summary.decision
    why = ""
    if goal := decision.goal:
        why = f", chosen on held-out rows to reach a {goal.goal} of {goal.value:.4g}"
    elif decision.learned:
        why = f", chosen on held-out rows for its {label(summary.metric)}"
    elif decision.costs and "threshold" not in summary.arguments:
        why = ", which makes the expected cost least"
    if decision.cutoff is not None and (why or decision.cutoff != 0.5):
        positive = summary.task.positive
        return [f'It answers "{positive}" from a probability of {decision.cutoff:.3g} up{why}.']
    if decision.costs:
        return ["Each row gets the class whose expected cost is least."]
    return [f"It does not simply give the most probable answer: its rule was{why[1:]}."] if why else []


def _ties(summary: Summary) -> list[str]:
    verdict = summary.verdict
    rivals = [row for row in summary.finished if row.model != verdict.best]
    if verdict.beats_baseline:
        rivals = [row for row in rivals if row.model != BASELINE]
    tied = [row.model for row in rivals if row.tied]
    if not tied:
        tested = rivals and all(row.tied is not None for row in rivals)
        return ["Every other model that finished did measurably worse."] if tested else []
    sentence = f"On this data, {joined(tied)} cannot be told apart from {verdict.best}."
    if verdict.simplest == verdict.best:
        return [f"{sentence} None of them is simpler."]
    hint = " To save it instead, add `--deliver simplest`." * (verdict.delivered != verdict.simplest)
    return [f"{sentence} The simplest such model is {verdict.simplest}.{hint}"]


def _meaning(summary: Summary, metric: str) -> str:
    positive = str(summary.task.positive)
    return METRICS[metric].meaning.format(positive=f'"{positive}"' if len(positive) <= 10 else "positive")
