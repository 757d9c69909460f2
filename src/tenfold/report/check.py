"""The report of `tenfold check`."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TypeVar

from tenfold.data.privacy import fewest_rows
from tenfold.errors import counted
from tenfold.explain.performance import view
from tenfold.inference.intervals import UNDEFINED, Estimate
from tenfold.inference.sample_size import ROWS_TO_CLEAR
from tenfold.monitoring.check import Against, Checked, CheckSummary, Part, Period
from tenfold.monitoring.drift import ASKED, Shift
from tenfold.monitoring.outcome import Action, Contest, Performance
from tenfold.report import performance, plots
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
    Command,
    Figure,
    Folded,
    Grid,
    InTerminal,
    OnPage,
    Report,
    Row,
    Section,
    Text,
    capital,
)
from tenfold.report.validation import calibration_blocks, requirement_blocks
from tenfold.report.wording import joined, label, p_cell, p_clause, shown, with_span
from tenfold.scoring.metrics import METRICS

MOST_LISTED = 10  # columns that drifted
SIDE_BY_SIDE, MOST_CHARTED, MOST_IN_TABLE = 4, 100, 2500  # columns, on the page
MOST_NAMED = 3  # periods, in the answer
ASSUMPTION = (
    '"Expected" is what the model\'s own probabilities imply, with no labels. It assumes that they are still '
    "calibrated: that the mix of rows may have changed, but not what a row's values mean."
)
VERDICTS: dict[Performance, str] = {
    "better": "The model does better than was promised",
    "as_promised": "The model does as was promised, within chance",
    "worse_in_period": "Over all periods together, it is not measurably worse",
    "miscalibrated": "The model still tells the classes apart, but its probabilities are off",
    "worse": "The model does worse than was promised, by more than chance",
    "guessing": "The model does no better than guessing on these rows",
    "too_few_rows": "Too few rows to tell whether the model does as was promised",
    "weak_promise": "The promise rests on too few training rows to tell whether the model keeps it",
    "training_rows": "Rows from training are no fair test of the model",
}
CONTESTS: dict[Contest, str] = {
    "better": "This model is better than the other",
    "worse": "This model is worse than the other",
    "alike": "This model is neither measurably better nor worse than the other",
    "too_few_rows": "Too few labelled rows to tell which model is better",
}
ADVICE: dict[Action, str] = {
    "mend_source": "look at the source and the units of {moved}, and mend any fault there",
    "wait": "wait for {awaited}, and check again",
    "recalibrate": "fit the probabilities to these rows",
    "compare_again": "compare models again on recent rows, with any other options of the first run",
    "replace": "put this model in the other's place",
    "keep_other": "keep the other model, and see how that one does",
    "keep": "keep the model, and check again when there are new rows",
}
Parts = TypeVar("Parts", bound=Part)
DRIFTED = {True: "yes", False: "no", None: "too few to tell"}


def check_report(checked: Checked, show_rows: bool = False) -> Report:
    summary = checked.summary
    names = {*summary.target, *checked.predictions.objective.target.names, *checked.columns}
    sections = [
        Section(
            "answer", "The answer", [Text(each, "lead") for each in _answer(summary, checked.knows_training)]
        ),
        Section("requirements", "Requirements", _requirements(summary)),
        Section("drift", "What has changed in the rows (drift)", list(_drift(summary))),
        Section(
            "performance", "How well it does", [*_performance(summary), OnPage(lambda: _details(checked))]
        ),
        Section("periods", "By period", list(_periods(summary))),
        Section("subgroups", "By subgroup", list(_subgroups(summary))),
        Section("next", "What to do next", list(_next_steps(checked)), titled=True),
    ]
    subtitle = (
        f"{summary.data} · {counted(summary.rows, 'row')} · {summary.labelled:,} with a label · "
        f"{summary.model}"
    )
    return Report(
        "Model check",
        f"Is the model of {joined(summary.target)} still right?",
        subtitle,
        sections,
        summary.findings,
        quotable=None if show_rows else names,
    )


def _familiar(summary: CheckSummary) -> str:
    """The metric that the model was chosen by, unless that is log loss, which few can judge."""
    usual = "accuracy" if "accuracy" in summary.expected else "subset_accuracy"
    return usual if summary.metric == "log_loss" else summary.metric


def _answer(summary: CheckSummary, knows_training: bool) -> list[str]:
    """The question that was asked comes first, and drift does where nothing else was found."""
    outcome = summary.outcome
    answers = [_performance_answer(summary, knows_training), _drift_answer(summary)]
    if outcome.performance == "no_labels" or (
        outcome.drifted and outcome.performance in ("better", "as_promised", "too_few_rows")
    ):
        answers.reverse()
    if summary.against and outcome.against:
        answers.insert(0, _against_answer(summary, summary.against, outcome.against))
    return answers


def _beside_promise(summary: CheckSummary, metric: str, observed: dict[str, Estimate]) -> str:
    found = f"its {label(metric)} is {with_span(metric, observed[metric])}"
    if (promise := (summary.promised or {}).get(metric, UNDEFINED)).value is None:
        return found
    wide = summary.outcome.performance == "weak_promise"
    return (
        f"{found} against a promised {with_span(metric, promise) if wide else shown(metric, promise.value)}"
    )


def _performance_answer(summary: CheckSummary, knows_training: bool) -> str:
    outcome, observed = summary.outcome, summary.observed
    if observed is None:
        return "The rows have no labels, so how well the model really does cannot be measured yet."
    verdict = VERDICTS[outcome.performance]
    if outcome.performance == "weak_promise" and summary.promised is None:
        verdict = "The model file holds no promise to judge it by"
    found = [_beside_promise(summary, name, observed) for name in outcome.judged_by]
    sentences = [f"{verdict}: on {counted(summary.labelled, 'labelled row')}, {', and '.join(found)}."]
    if worse := [each for each in summary.periods if each.worse and outcome.guess]:
        first, metric = worse[0], worse[0].worse[-1]
        there = _beside_promise(summary, metric, first.observed or {})
        sentences.insert(
            outcome.performance != "worse_in_period",
            f"The model does worse than was promised in {_named(worse)}: "
            f"{f'in {_named([first])}' if worse[1:] else 'there'} {there}.",
        )
    if (guess := outcome.guess) and not guess.beaten:
        ours, theirs = (shown(guess.metric, each) for each in (observed[guess.metric].value, guess.value))
        lead = "" if outcome.performance == "guessing" else ", which it does not measurably beat"
        sentences.append(
            f"Its {label(guess.metric)} of {ours} stands against {theirs} for guessing from the class "
            f"shares{lead}."
        )
    if miscount := outcome.miscount:
        ratio = (
            f", so observed over expected is {miscount.observed / miscount.expected:,.2f}"
            if miscount.expected >= 5e-4
            else ""
        )
        sentences.append(
            f'{miscount.observed:.1%} of the rows are "{miscount.name}", where it expects '
            f"{miscount.expected:.1%}{ratio}."
        )
    elif outcome.guess and (ratios := observed.get("observed_expected")):
        sentences.append(f"Observed over expected is {with_span('observed_expected', ratios)}.")
    if outcome.overconfident:
        slope = with_span("calibration_slope", observed["calibration_slope"])
        sentences.append(f"It is too confident: the calibration slope is {slope}, where 1 is ideal.")
    if outcome.performance == "better" and not knows_training and not summary.against:
        sentences.append("Without its run folder, it cannot be told whether it was trained on these rows.")
    fallen = [label(name) for name, change in summary.changes.items() if change.beyond_chance == "worse"]
    if fallen and outcome.performance in ("better", "as_promised", "too_few_rows", "weak_promise"):
        sentences.append(f"But its {joined(fallen)} did get worse.")
    return " ".join(sentences)


def _named(periods: Sequence[Period]) -> str:
    return joined([each.period or "the rows with no time" for each in periods], MOST_NAMED)


def _moved(rows: CheckSummary | Period) -> list[str]:
    own = {"the model's scores": rows.score_drift, "the model's decisions": rows.decision_drift}
    columns = [each.column for each in rows.drift if each.drifted]
    return [*columns, *(name for name, shift in own.items() if shift and shift.drifted)]


def _drift_answer(summary: CheckSummary) -> str:
    rows, moved = counted(summary.rows, "row"), _moved(summary)
    periods = [each for each in summary.periods if each.drifted]
    if periods and (not moved or len(periods) < len(summary.periods)):
        there = list(dict.fromkeys(name for each in periods for name in _moved(each)))
        answer = f"The rows of {_named(periods)} have drifted from those of training, in {joined(there)}."
        rest = [name for name in moved if name not in there]
        return answer + (f" All {rows} together have drifted in {joined(rest)}." if rest else "")
    if moved:
        return f"The {rows} have drifted from those of training, in {joined(moved)}."
    if summary.outcome.drifted is None:
        if summary.rows < ROWS_TO_CLEAR:
            return f"Too few rows to tell whether they have drifted: there are under {ROWS_TO_CLEAR}."
        return f"Too few rows, here or in training, to tell whether the {rows} have drifted."
    answer = f"No drift was found in the {rows}."
    if untold := sum(each.drifted is None for each in summary.periods):
        return f"{answer} In {untold} of the {counted(len(summary.periods), 'period')}, too few rows to tell."
    return f"{answer[:-1]}, nor in any period." if summary.periods else answer


def _against_answer(summary: CheckSummary, against: Against, contest: Contest) -> str:
    metric, answer = against.metric, CONTESTS[contest]
    if against.p_value is None or summary.observed is None or against.observed is None:
        answer += f". There is no test, because {against.reason}." if against.test else "."
    else:
        answer += (
            f": {label(metric)} is {shown(metric, summary.observed[metric].value)} for this one "
            f"({summary.model}) and {shown(metric, against.observed[metric].value)} for the other "
            f"({against.other}), a gap of {with_span(metric, against.difference)}, "
            f"{p_clause(against.p_value)}."
        )
    answer += f" They decide alike on {shown('accuracy', against.agreement)} of the rows."
    if against.left_out:
        answer += f" The scores leave out {counted(against.left_out, 'row')} on which either was trained."
    if names := [{"model": "this model", "other": "the other"}[each] for each in against.unverified]:
        answer += (
            f" It cannot be told whether {' or '.join(names)} was trained on these rows, which would "
            "flatter it. That takes a run folder that holds every training row, few of them alike."
        )
    return answer


def _requirements(summary: CheckSummary) -> list[Block]:
    notes = [
        Text(f"{each.requirement} is not met, because {each.reason}.", "item")
        for each in summary.requirements
        if each.reason
    ]
    return [*requirement_blocks(summary.requirements), OnPage(lambda: notes)]


def _next_steps(checked: Checked) -> Iterator[Block]:
    summary, steps = checked.summary, checked.summary.outcome.next_steps
    shifts = [*summary.drift, *(shift for each in summary.periods for shift in each.drift)]
    moved = joined(list(dict.fromkeys(each.column for each in shifts if each.drifted)))
    moved = moved or f"the rows and labels of {_named([each for each in summary.periods if each.worse])}"
    awaited = "more labelled rows" if summary.observed else "the labels"
    if summary.outcome.performance in ("training_rows", "miscalibrated"):
        awaited = "labelled rows that were not in training"
    elif summary.observed is None:
        awaited += f", add them as {joined(summary.target)}"
    for at, step in enumerate(steps):
        advice = ADVICE[step.action].format(moved=moved, awaited=awaited)
        yield Text(f"If the rows are right as they are, {advice}:" if at else f"{capital(advice)}:")
        yield InTerminal([Command(step.command)])
        yield OnPage(partial(_page_command, checked, step.action))
    if any("://" in word for step in steps for word in step.command):
        yield InTerminal([Text("An address is shown without its login. Put that back, if it needs one.")])


def _page_command(checked: Checked, action: Action) -> list[Block]:
    return [Command(checked.commands.on_page().words(action))]


def _shift_line(name: str, shift: Shift) -> str:
    if shift.drifted is None:
        return f"{name}, of which the rows are too few to tell: {shift.message}."
    if shift.drifted:
        return f"{name} drifted: {shift.message}."
    real = shift.p_value is not None and shift.p_value < ASKED.rate
    return f"{name} {'moved too little to count as drift' if real else 'are within chance'}: {shift.message}."


def _drift(summary: CheckSummary) -> Iterator[Block]:
    moved = [each for each in summary.drift if each.drifted]
    if moved:
        order = ", those that the model leans on first" if summary.promised is not None and moved[1:] else ""
        yield Text(f"Columns that drifted{order}", "heading")
        for each in moved[:MOST_LISTED]:
            yield Text(f"{each.column} (index {each.distance:.2f}): {each.message}.", "item")
        if rest := [each.column for each in moved[MOST_LISTED:]]:
            yield Text(f"Also {joined(rest)}.", "item")
    shifts = {
        name: each
        for name, each in (("Scores", summary.score_drift), ("Decisions", summary.decision_drift))
        if each
    }
    if shifts:
        yield Text("What the model says of these rows", "heading")
        for name, shift in shifts.items():
            yield Text(_shift_line(name, shift), "item")
    yield OnPage(lambda: _drift_charts(summary, shifts))


def _drift_charts(summary: CheckSummary, shifts: dict[str, Shift]) -> Iterator[Block]:
    aid = "Where the bars leave the outline, the new rows differ from those of training."
    if shifts:
        yield Charts(
            [
                Chart(name.lower(), f"Distribution of the {name.lower()}", aid, [_overlay(name, each)])
                for name, each in shifts.items()
            ]
        )
    drawn = summary.drift[:MOST_CHARTED]
    if not drawn:
        return
    yield Text("The columns' distributions", "heading")
    yield Text("A number's bins were cut to hold about equal shares of the training rows.", "note")
    yield Charts(
        [
            Chart(
                f"column:{each.column}",
                f"Distribution of {each.column}{': drifted' if each.drifted else ''}",
                aid,
                [_overlay(each.column, each)],
            )
            for each in drawn[:SIDE_BY_SIDE]
        ]
    )
    if rest := drawn[SIDE_BY_SIDE:]:
        chart = Chart(
            "columns", "Distribution of another column", aid, [_overlay(each.column, each) for each in rest]
        )
        yield Charts([chart], "Column", [each.column for each in rest])
    rows = [
        Row([each.column, f"{each.distance:.3f}", p_cell(each.p_value), DRIFTED[each.drifted]])
        for each in summary.drift[:MOST_IN_TABLE]
    ]
    yield Folded(
        "Every column's test",
        [Grid(["Column", "Population stability index", "p-value", "Drifted"], rows, (0, 3))],
    )
    yield Text(
        "A column has drifted if its index is 0.1 or more, and chance cannot explain that. Dates are "
        "compared only by their gaps, and texts by their length.",
        "note",
    )


def _overlay(title: str, shift: Shift) -> Figure:
    kept = [at for at, shares in enumerate(zip(shift.training, shift.new, strict=True)) if any(shares)]
    new, training = ([round(shares[at], 4) for at in kept] for shares in (shift.new, shift.training))
    outline = {"color": "rgba(0,0,0,0)", "line": {"color": plots.ORANGE, "width": 2}}
    traces: list[plots.Trace] = [
        {"type": "bar", "name": "New rows", "y": new, "marker": {"color": plots.BLUE}, "width": 0.55},
        {"type": "bar", "name": "Training", "y": training, "marker": outline},
    ]
    x = plots.named_axis(title, [shift.bins[at] for at in kept], 19)
    return plots.figure(traces, x, plots.share_axis("Share of rows"), 310, barmode="overlay")


def _performance(summary: CheckSummary) -> Iterator[Block]:
    columns = {"Promised": summary.promised, "Expected": summary.expected, "Observed": summary.observed}
    known = {title: estimates for title, estimates in columns.items() if estimates}
    *earlier, last = known
    rows, header = [], ["Measure", *earlier, f"{last} (95% interval)", *(["Gap"] if summary.changes else [])]
    for name in (name for name in known[last] if METRICS[name].brief):
        cells = [shown(name, known[title][name].value) if name in known[title] else "" for title in earlier]
        cells.append(with_span(name, known[last][name]))
        if summary.changes:
            change = summary.changes.get(name)
            cells.append(
                (change.beyond_chance or "within chance")
                if change and change.difference.value is not None
                else ""
            )
        rows.append(Row([capital(label(name, summary.target)), *cells]))
    yield Text("Performance, under the saved decision rule", "heading")
    yield Grid(header, rows, (0, len(known) + 1), cut=None)
    yield Text(ASSUMPTION, "note")


def _details(checked: Checked) -> Iterator[Block]:
    summary, predictions = checked.summary, checked.predictions
    if summary.observed is None:
        return
    outcomes, names = predictions.outcomes, predictions.class_names
    seen = {"level": None} | view(
        {summary.model: outcomes}, predictions.weights, names, units=predictions.groups
    )
    yield from calibration_blocks(summary.observed, summary.positive)
    yield from performance.confusion_blocks([seen])
    yield from performance.curve_blocks([seen], "label" if outcomes.any_of else "class")


def _periods(summary: CheckSummary) -> Iterator[Block]:
    if not summary.periods:
        return
    periods, metric = _nameable(summary, summary.periods), (summary.outcome.judged_by or [""])[-1]
    columns = {"Drift": [DRIFTED[each.drifted] for each in periods]}
    if summary.observed is None:
        columns["Expected accuracy"] = [shown("accuracy", each.expected_accuracy) for each in periods]
    else:
        columns[f"Observed {label(metric)}"] = [
            with_span(metric, each.observed[metric]) if each.observed else "too few to judge"
            for each in periods
        ]
        if any(each.worse for each in periods):
            columns["Worse in"] = [joined([label(name) for name in each.worse]) for each in periods]
    yield from _part_table(summary, summary.periods, columns)
    # What has drifted in the whole is told above, and would be again for every period.
    told = {each.column for each in summary.drift if each.drifted}
    lines = [
        f"{_named([period])}, {each.column}: {each.message}."
        for period in periods
        for each in period.drift
        if each.column not in told or not all(other.drifted for other in periods)
    ]
    lines += [
        f"{_named([period])}: {shift.message}."
        for period in periods
        for shift in (period.score_drift, period.decision_drift)
        if shift and shift.drifted and not period.drift
    ]
    if lines:
        yield Text("What drifted when", "heading")
        yield from (Text(line, "item") for line in lines[:MOST_LISTED])
        if lines[MOST_LISTED:]:
            yield Text(f"`--json` lists {len(lines) - MOST_LISTED:,} more.", "item")
    if periods:
        yield OnPage(lambda: [Charts(list(_period_charts(summary, periods)))])


def _nameable(summary: CheckSummary, parts: Sequence[Parts]) -> list[Parts]:
    return [part for part in parts if part.rows >= fewest_rows(summary.rows)]


def _subgroups(summary: CheckSummary) -> Iterator[Block]:
    metric = _familiar(summary)
    for _, grouped in groupby(summary.by, key=lambda part: part.column):
        parts = _nameable(summary, every := list(grouped))
        columns = {"Expected accuracy": [shown("accuracy", part.expected_accuracy) for part in parts]}
        if summary.observed is not None:
            columns["Labelled"] = [f"{part.labelled.rows if part.labelled else 0:,}" for part in parts]
            columns[f"Observed {label(metric)}"] = [
                with_span(metric, part.labelled.estimates[metric])
                if part.labelled and not part.labelled.too_small
                else "too few to judge"
                for part in parts
            ]
        yield from _part_table(summary, every, columns)
    labelled = [part.labelled for part in summary.by if part.labelled]
    yield OnPage(lambda: performance.subgroup_blocks(labelled, levels=summary.target))


def _part_table(summary: CheckSummary, every: Sequence[Part], more: dict[str, list[str]]) -> list[Block]:
    """`more` has further columns, for the parts that can be named."""
    parts, name = _nameable(summary, every), every[0].column
    columns = {"Rows": [f"{part.rows:,}" for part in parts]}
    if summary.positive is not None:
        columns["Flagged"] = [shown("positive_rate", part.positive_rate) for part in parts]
    columns |= more
    rows = [
        Row([part.value or "(missing)", *cells])
        for part, *cells in zip(parts, *columns.values(), strict=True)
    ]
    blocks: list[Block] = [Text(f'By "{name}"', "heading")]
    if rows:
        blocks.append(Grid([name, *columns], rows))
    if rare := len(every) - len(parts):
        blocks.append(Text(f"Left out {counted(rare, 'rare value')}, which `--json` lists.", "note"))
    return blocks


def _period_charts(summary: CheckSummary, periods: Sequence[Period]) -> Iterator[Chart]:
    places = list(range(len(periods)))
    x = plots.named_axis(periods[0].column, [each.period or "(missing)" for each in periods])

    def level(name: str, value: float) -> plots.Trace:
        style = {"color": plots.GREY, "width": 2, "dash": "dot"}
        return plots.line(name, [-0.5, len(periods) - 0.5], [value, value], line=style)

    def marked(name: str, values: Sequence[float | None], bad: Sequence[bool | None]) -> list[plots.Trace]:
        at = [place for place in places if bad[place]]
        marker = {"color": plots.ORANGE, "size": 13, "symbol": "diamond"}
        trace = plots.line(name, at, [values[place] for place in at], mode="markers", marker=marker)
        return [trace] if at else []

    if summary.drift:
        values: list[float | None] = [each.distance for each in periods]
        line = plots.line("The column that moved most", places, values, mode="lines+markers")
        traces = [line, *marked("Drifted", values, [each.drifted for each in periods])]
        y = plots.axis("Population stability index", rangemode="tozero")
        aid = "Higher is further from training. Chance alone lifts a period of few rows."
        yield Chart("periods:drift", "Drift by period", aid, [plots.figure(traces, x, y)])
    for metric in summary.outcome.judged_by if any(each.observed for each in periods) else ():
        estimates = [each.observed[metric] if each.observed else UNDEFINED for each in periods]
        values, whiskers = [each.value for each in estimates], plots.whiskers(estimates, plots.BLUE)
        traces = [plots.line("Observed", places, values, mode="lines+markers", error_y=whiskers)]
        if (promise := (summary.promised or {}).get(metric, UNDEFINED).value) is not None:
            traces.append(level("Promised", promise))
        traces += marked("Worse", values, [metric in each.worse for each in periods])
        aid = f"{capital(METRICS[metric].better)} is better. Each upright line is a 95% interval."
        figure = plots.figure(traces, x, plots.metric_axis(metric))
        yield Chart(f"periods:{metric}", f"{capital(label(metric))} by period", aid, [figure])
    traces = [
        plots.line("Expected", places, [each.expected_accuracy for each in periods], mode="lines+markers")
    ]
    accuracy = "accuracy" if "accuracy" in summary.expected else "subset_accuracy"
    if (promise := (summary.promised or {}).get(accuracy, UNDEFINED).value) is not None:
        traces.append(level("Promised", promise))
    if accuracy not in summary.outcome.judged_by:
        aid = "What the model's own probabilities imply, which needs no labels."
        figure = plots.figure(traces, x, plots.metric_axis(accuracy))
        yield Chart(f"periods:{accuracy}", f"Expected {label(accuracy)} by period", aid, [figure])
