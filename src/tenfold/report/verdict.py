"""A comparison's verdict: its sentences, and the estimates for the delivered model."""

from dataclasses import replace

from tenfold.comparison.summary import LeaderboardRow, Summary
from tenfold.comparison.verdict import Guess
from tenfold.errors import counted
from tenfold.inference.intervals import Estimate
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.report.blocks import Block, Folded, Grid, InTerminal, OnPage, Row, Text, Tiles, capital
from tenfold.report.leaderboard import standing
from tenfold.report.performance import subgroup_ranges, tile
from tenfold.report.sample import sample_sentences
from tenfold.report.validation import requirement_blocks
from tenfold.report.wording import gap_parts, joined, label, meaning, merit, p_clause, shown, span, with_span
from tenfold.scoring.metrics import METRICS

FAMILIAR = ("accuracy", "recall", "precision", "auc", "hamming_loss")  # for the tiles, after the headline
MOST_READABLE = 3  # that the verdict names; the JSON has all


def verdict_blocks(summary: Summary) -> list[Block]:
    verdict, sentences = summary.verdict, verdict_sentences(summary)
    estimates = {name: each for name, each in verdict.estimates.items() if METRICS[name].brief}
    tested = verdict.test.estimates if verdict.test else {}
    columns = {
        "Measure": [capital(label(name, summary.task.target)) for name in estimates],
        "Value": [shown(name, estimate.value) for name, estimate in estimates.items()],
        "95% interval": [span(name, estimate) for name, estimate in estimates.items()],
        "On the test rows": [with_span(name, tested[name]) if name in tested else "" for name in estimates],
        "Guessing": [_guess_cell(name, _guess(summary, name)) for name in estimates],
        "Meaning": [meaning(name, summary.task.positive) for name in estimates],
    }

    def grid(*header: str) -> Grid:
        rows = [Row(cells) for cells in zip(*(columns[title] for title in header), strict=True)]
        left = [at for at, title in enumerate(header) if title != "Value"]
        return Grid(header, rows, left, cut=None)

    familiar = dict.fromkeys(
        [
            headline_metric(summary),
            *(name for name in FAMILIAR if name != "accuracy" or "cost" in estimates),
            *estimates,
        ]
    )
    tiles = [
        tile(
            name,
            estimates[name],
            capital(meaning(name, summary.task.positive)) + ".",
            _telling_guess(summary, name).value,
        )
        for name in familiar
        if name in estimates
    ]
    subgroups, of = (
        (verdict.test.by, "test") if verdict.test and verdict.test.by else (summary.by, "held-out")
    )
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
    elif len(tiles) > 4:
        page.append(
            Folded("All the estimates", [grid("Measure", "Value", "95% interval", "Guessing", "Meaning")])
        )
    return [
        InTerminal([Text("Verdict", "heading")]),
        *(Text(sentence, "lead" if at < 2 else "plain") for at, sentence in enumerate(sentences)),
        OnPage(lambda: [] if _has_rule(summary) else list(map(Text, _in_rows(summary)))),
        Tiles(tiles[:4]),
        OnPage(lambda: page),
        InTerminal(terminal, verbose=True),
        InTerminal(list(subgroup_ranges(subgroups, headline_metric(summary), of)), verbose=False),
        *requirement_blocks(summary.requirements),
    ]


def verdict_sentences(summary: Summary) -> list[str]:
    verdict = summary.verdict
    sentences = [
        _winner(summary),
        _expectation(summary),
        *sample_sentences(summary, headline_metric(summary)),
        *_on_the_test_set(summary),
    ]
    if _has_rule(summary):
        sentences.append(" ".join([*_costs(summary), *rule_sentences(summary), *_in_rows(summary)]))
    sentences += [*_narrow_lead(summary), *_beside_the_test(summary), *_ties(summary), *_readable(summary)]
    if verdict.delivered != verdict.best and verdict.final != "all_rows":
        sentences.append(f"As asked, the model delivered is {verdict.delivered}.")
    return sentences


def _winner(summary: Summary) -> str:
    verdict, metric = summary.verdict, label(summary.metric)
    best = verdict.best
    if len(summary.finished) == 1:
        return "Only the baseline has a result. It ignores the columns, and only guesses."
    place = f"has the best {metric}" if _lead(summary) > 0 else "heads the leaderboard"
    if best == BASELINE:
        return f"Nothing beats guessing: the baseline, which ignores the columns, {place}."
    if verdict.estimates["log_loss"].value is None:
        return f"Too little was held out to tell whether anything beats guessing. {best} {place}."
    if not verdict.beats_baseline:
        return f"Nothing beats guessing by more than luck could explain, though {best} {place}."
    what = " (a weighted mix of the others)" if best == BLEND else ""
    how = "clearly" if standing(summary, _baseline_row(summary)) == "worse" else "probably"
    where = " on the sample" if verdict.final == "all_rows" and verdict.delivered != best else ""
    return f"The best model{where} is {best}{what}, judged by {metric}. It {how} beats guessing."


def _lead(summary: Summary) -> float:
    """Of the leaderboard's first score over its second."""
    first, second = (row.scores.get(summary.metric) for row in summary.finished[:2])
    if first is None or second is None:
        return 0
    return merit(summary.metric, first) - merit(summary.metric, second)


def _narrow_lead(summary: Summary) -> list[str]:
    if summary.verdict.best != BLEND or _lead(summary) >= 0:
        return []
    other = summary.finished[1].model
    return [
        f"{other} did a little better here, but by less than one standard error. The blend wins so close a "
        "call, since it usually holds up better."
    ]


def _baseline_row(summary: Summary) -> LeaderboardRow:
    return next(row for row in summary.leaderboard if row.model == BASELINE)


def _beside_the_test(summary: Summary) -> list[str]:
    """Why `tenfold test` of the best model against the baseline ends otherwise, if it does."""
    verdict, row = summary.verdict, _baseline_row(summary)
    if row.p_value is None or verdict.best == BASELINE or verdict.beats_baseline != row.tied:
        return []
    test, p = f"The t-test of {label(summary.metric)} in `tenfold test`", p_clause(row.p_value)
    gain = f"a gain in {label(verdict.judged_by or summary.metric)}"
    if verdict.beats_baseline:
        return [
            f"{test} cannot separate it from guessing ({p}). Resampling the held-out rows, which is more "
            f"sensitive, shows {gain}."
        ]
    return [
        f"{test} separates it from guessing ({p}). Resampling the held-out rows, which allows for picking "
        f"the best of several models, does not confirm {gain}."
    ]


def headline_metric(summary: Summary) -> str:
    """The measure that the question is about. With no question, the best known one that does not mislead."""
    estimates, goal = summary.verdict.estimates, summary.decision.goal
    asked = next(iter(estimates))
    if asked != "log_loss":
        return asked
    if summary.task.kind == "any_of":
        return "subset_accuracy"
    if goal:
        return "specificity" if goal.goal == "recall" else "recall"
    if summary.arguments.get("metric"):
        return asked
    return "balanced_accuracy" if any(each.code == "imbalance" for each in summary.findings) else "accuracy"


def _guess(summary: Summary, metric: str) -> Guess:
    """A run that was stored with no guesses has only its baseline's scores."""
    return summary.verdict.guesses.get(metric) or Guess(summary.scores_of(BASELINE).get(metric), None)


def _telling_guess(summary: Summary, metric: str) -> Guess:
    """A constant answer is perfect at recall or at specificity, which tells nothing."""
    telling = METRICS[metric].constant_baseline or METRICS[metric].tuned
    return _guess(summary, metric) if telling else Guess(None, None)


def _guess_cell(metric: str, guess: Guess) -> str:
    return shown(metric, guess.value) + (f' (always "{guess.answer}")' if guess.answer is not None else "")


def _expectation(summary: Summary) -> str:
    verdict, metric = summary.verdict, headline_metric(summary)
    estimate = verdict.estimates.get(metric)
    if estimate is None or estimate.value is None:
        metric, estimate = "log_loss", verdict.estimates["log_loss"]
    rows = "rows from new groups" if summary.validation.groups else "new rows"
    if summary.validation.scheme == "time":
        rows = rows.replace("new rows", "rows").replace("rows", "later rows")
    if estimate.value is None:
        units = "groups" if summary.validation.groups else "rows"
        return f"Too few {units} were held out to say how it will do on {rows}."
    guess, against = _telling_guess(summary, metric), ""
    if guess.value is not None and verdict.delivered != BASELINE:
        who = "Guessing" if guess.answer is None else f'The best guess, always "{guess.answer}",'
        against = f" {who} {'costs' if metric == 'cost' else 'gets'} {shown(metric, guess.value)}."
        against += _beside_the_guess(summary, metric, guess.value)
    if metric == "subset_accuracy":
        return (
            f"A row can have several labels, or none, of {joined(list(summary.task.classes))}. On {rows}, "
            f"expect every label to be right in about {shown(metric, estimate.value)} of them (95% "
            f"interval: {span(metric, estimate)}).{against} Of its single yes-or-no answers, "
            f"{shown('hamming_loss', verdict.estimates['hamming_loss'].value)} will be wrong."
        )
    whose = "its" if verdict.delivered == verdict.best else f"{verdict.delivered}'s"
    return (
        f"On {rows}, expect {whose} {label(metric)} to be about "
        f"{shown(metric, estimate.value)}{' a row' if metric == 'cost' else ''} (95% interval: "
        f"{span(metric, estimate)}).{against}"
    )


def _beside_the_guess(summary: Summary, metric: str, guess: float) -> str:
    """Where the interval and the guess that are shown would suggest another verdict."""
    verdict, estimate = summary.verdict, summary.verdict.estimates[metric]
    if estimate.low is None or estimate.high is None:
        return ""
    worst, best = sorted(merit(metric, end) - merit(metric, guess) for end in (estimate.low, estimate.high))
    judge = verdict.judged_by or summary.metric
    if (worst > 0) == verdict.beats_baseline:
        return ""
    if not verdict.beats_baseline:
        return f" Scoring both on the same rows confirms no gain in {label(judge)}, which decides."
    where = "That is better" if best < 0 else "That is within the interval"
    if verdict.delivered != verdict.best:
        return f" {where}: only {verdict.best} was shown to beat guessing."
    if judge == metric:
        return f" {where}, but the model gains when both are scored on the same rows."
    return f" {where}: the gain that was shown is in {label(judge)}."


def _on_the_test_set(summary: Summary) -> list[str]:
    test, metric = summary.verdict.test, headline_metric(summary)
    if test is None:
        return []
    estimate = test.estimates[metric]
    interval = f" (95% interval: {span(metric, estimate)})" if span(metric, estimate) else ""
    rows = counted(test.rows, "test row")
    return [
        f"On the {rows}, used only once, its {label(metric)} is {shown(metric, estimate.value)}{interval}."
    ]


def _has_rule(summary: Summary) -> bool:
    return bool(summary.decision.costs or rule_sentences(summary))


def _costs(summary: Summary) -> list[str]:
    decision = summary.decision
    fixed, parts = decision.fixed_costs or decision.costs or {}, []
    for true, row in fixed.items():
        prices = {}
        for predicted, cost in row.items():
            factors = {name: each[true][predicted] for name, each in (decision.cost_factors or {}).items()}
            terms = [
                name if factor == 1 else f"{factor:g} x {name}" for name, factor in factors.items() if factor
            ]
            if terms or cost != (true != predicted) or (len(fixed) == 2 and true != predicted):
                prices[predicted] = " + ".join(terms) or f"{cost:,g}"
        if len(prices) == len(row) - 1 > 1 and true not in prices and len(set(prices.values())) == 1:
            parts.append(f'any mistake on a "{true}" row costs {prices.popitem()[1]}')
        else:
            parts += [
                f'calling a "{true}" row "{predicted}" costs {price}' for predicted, price in prices.items()
            ]
    rest = " Any other mistake costs 1." if len(fixed) > 2 else ""
    return [f"{capital(joined(parts, 4))}.{rest}"] if parts else []


def has_signal(summary: Summary) -> bool:
    """A model can rank the rows well, and yet not beat guessing at the costs that were given."""
    verdict, auc = summary.verdict, summary.verdict.estimates.get("auc")
    ranks = auc is not None and auc.low is not None and merit("auc", auc.low) > 0.5
    return verdict.delivered != BASELINE and (verdict.beats_baseline or ranks)


def _in_rows(summary: Summary) -> list[str]:
    """What the decisions come to. The mistakes add up to the accuracy that is shown."""
    task, values = summary.task, {name: each.value for name, each in summary.verdict.estimates.items()}
    accuracy, recall = values.get("accuracy"), values.get("recall")
    if accuracy is None or not has_signal(summary):  # on noise, the estimates mix unlike models
        return []
    if task.positive is None or recall is None:
        return [f"Of 1,000 new rows, about {round(1000 * (1 - accuracy)):,} get a wrong class."]
    share, commonest = task.classes[task.positive] / task.rows, _guess(summary, "accuracy")
    if commonest.value is not None and commonest.answer is not None:  # which allows for weights
        share = commonest.value if commonest.answer == task.positive else 1 - commonest.value
    rows = next((each for each in (10**3, 10**4, 10**5) if each * share >= 10), 10**6)
    cases, wrong = round(rows * share), round(rows * (1 - accuracy))
    missed = min(max(round(cases * (1 - recall)), wrong - (rows - cases)), wrong)
    traded = ""
    if commonest.value is not None and merit("accuracy", accuracy) < merit("accuracy", commonest.value):
        traded = f", below the {shown('accuracy', commonest.value)} of guessing"
        if (aim := _aim(summary)) not in (None, "accuracy", "error"):
            traded += f": its threshold is set for {aim}"
    return [
        f'Of {rows:,} new rows, about {cases:,} are "{task.positive}": it finds {cases - missed:,}, misses '
        f"{missed:,} and raises {counted(wrong - missed, 'false alarm')}. Its accuracy is "
        f"{shown('accuracy', accuracy)}{traded}."
    ]


def _aim(summary: Summary) -> str | None:
    """What the threshold was chosen for."""
    decision = summary.decision
    if decision.goal:
        return "a share of the rows" if decision.goal.goal == "share" else decision.goal.goal
    if decision.learned:
        return label(summary.metric)
    return "cost" if decision.costs and "threshold" not in summary.arguments else None


def rule_sentences(summary: Summary) -> list[str]:
    decision = summary.decision
    if summary.verdict.delivered == BASELINE and not decision.cost_factors:
        return ["It gives every row the same answer."] if _aim(summary) else []
    why = ""
    if goal := decision.goal:
        aim = (
            f"flag {goal.value * 100:.4g}% of them"
            if goal.goal == "share"
            else f"reach a {goal.goal} of {goal.value:.4g}"
        )
        why = f", chosen on held-out rows to {aim}"
    elif decision.learned:
        why = f", chosen on held-out rows for its {label(summary.metric)}"
    elif _aim(summary) == "cost":
        why = ", which makes the expected cost least"
    if decision.cutoff is not None and (why or decision.cutoff != 0.5):
        positive = summary.task.positive
        return [f'It answers "{positive}" from a probability of {decision.cutoff:.3g} up{why}.']
    if decision.cost_factors:
        return [
            "Each row gets the class whose expected cost is least, given its "
            f"{joined(list(decision.cost_factors))}."
        ]
    if decision.costs:
        return ["Each row gets the class whose expected cost is least."]
    return [f"It does not simply give the most probable answer: its rule was{why[1:]}."] if why else []


def _ties(summary: Summary) -> list[str]:
    verdict = summary.verdict
    if not verdict.beats_baseline and len(summary.finished) > 1:
        return [
            "Do not act on this model. Add columns that bear on the class, or more rows, and compare again."
        ]
    rivals = [row for row in summary.finished if row.model not in (verdict.best, BASELINE)]
    standings = {row.model: standing(summary, row) for row in rivals}
    tied, ahead = ([name for name in standings if standings[name] == each] for each in ("tied", "better"))
    sentences = []
    if tied:
        alike = f"On this data, {joined(tied, 4)} cannot be told apart from {verdict.best}."
        sentences.append(f"{alike} {_simplest(summary)}")
    elif set(standings.values()) == {"worse"}:
        but = "" if standing(summary, _baseline_row(summary)) == "worse" else ", but for the baseline"
        sentences.append(f"Every other model that finished did measurably worse{but}.")
    if ahead:
        sentences.append(
            f"Split by split, {joined(ahead, 4)} did measurably better than {verdict.best}, which leads "
            f"only in {label(summary.metric)} over all the rows."
        )
    if sentences and verdict.few_folds and "worse" in standings.values():
        other = "in other periods" if summary.validation.scheme == "time" else "with other training rows"
        sentences.append(
            "With so few splits, gaps are tested on the held-out rows. That speaks of these fitted models "
            f"only: {other}, the order may change."
        )
    return sentences


def _simplest(summary: Summary) -> str:
    verdict, metric = summary.verdict, next(iter(summary.verdict.estimates))
    if verdict.simplest == verdict.best:
        return "None of them is simpler."
    sentence, most = f"The simplest such model is {verdict.simplest}", verdict.simplest_loses_at_most
    if most is None:
        return f"{sentence}."
    little = verdict.simplest_loses_little
    amount = gap_parts(metric, Estimate(most, None, None))[0] + _unit(metric)
    hint = " To save it instead, add `--deliver simplest`." * (
        little and verdict.delivered != verdict.simplest
    )
    if any(each.model == verdict.simplest for each in verdict.readable):  # the next sentence has its gap
        return f"{sentence}{', which loses little' * little}.{hint}"
    if not little:
        return f"{sentence}, but its {label(metric)} could be worse by as much as {amount}."
    return f"{sentence}, whose {label(metric)} is worse by {amount} at most.{hint}"


def _unit(metric: str) -> str:
    return " points" if METRICS[metric].percent else ""


def _readable(summary: Summary) -> list[str]:
    """What it costs to have a model that can be read."""
    verdict, metric = summary.verdict, next(iter(summary.verdict.estimates))
    others = [each for each in verdict.readable if each.model != verdict.best]
    if not verdict.beats_baseline or not verdict.readable or len(summary.leaderboard) <= 2:
        return []
    if not others:
        return ["The best model can be read."]
    first, *rest = others[:MOST_READABLE]
    opening, best = "Of the models that can be read,", f" against {verdict.best}"
    if len(others) < len(verdict.readable):
        opening, best = "The best model can be read. Against it,", ""

    value, low, high = gap_parts(metric, first.loses)
    costs = [
        f"{first.model} costs {value}{_unit(metric)} in {label(metric)}{best} "
        f"(95% interval: {low} to {high})",
        *("{} {} ({} to {})".format(each.model, *gap_parts(metric, each.loses)) for each in rest),
    ]
    return [f"{opening} {joined(costs)}."]
