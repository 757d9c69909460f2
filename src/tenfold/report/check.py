"""The report of `tenfold check`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from tenfold.data.privacy import fewest_rows
from tenfold.errors import counted
from tenfold.explain.performance import view
from tenfold.inference.intervals import UNDEFINED, Estimate
from tenfold.monitoring.check import Against, Checked, CheckSummary, Part
from tenfold.monitoring.drift import Shift
from tenfold.report import performance, plots
from tenfold.report.blocks import (
    Block,
    Chart,
    Charts,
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
OVERCONFIDENT = 0.9  # a calibration slope below this is by custom too low
ASSUMPTION = (
    '"Expected" is what the model\'s own probabilities imply, with no labels. It assumes that they are still '
    "calibrated: that the mix of rows may have changed, but not what a row's values mean."
)


def check_report(checked: Checked, show_rows: bool = False) -> Report:
    summary = checked.summary
    names = {*summary.target, *checked.predictions.objective.target.names, *checked.columns}
    sections = [
        Section(
            "answer",
            "The answer",
            [*(Text(each, "lead") for each in _answer(summary)), *requirement_blocks(summary.requirements)],
        ),
        Section("drift", "What has changed in the rows (drift)", list(_drift(summary))),
        Section(
            "performance", "How well it does", [*_performance(summary), OnPage(lambda: _details(checked))]
        ),
        Section(
            "against",
            "Against the other model",
            list(_against(summary, summary.against)) if summary.against else [],
        ),
        Section("periods", "By period", list(_periods(summary))),
        Section("subgroups", "By subgroup", list(_subgroups(summary))),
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


def _answer(summary: CheckSummary) -> list[str]:
    moved = [each.column for each in summary.drift if each.drifted]
    own = {"the model's scores": summary.score_drift, "its decisions": summary.decision_drift}
    moved += [name for name, shift in own.items() if shift and shift.drifted]
    rows = counted(summary.rows, "row")
    if moved:
        drift = f"The {rows} have drifted from those of training, in {joined(moved)}."
    elif summary.drifted is None:
        drift = f"Drift could not be judged in the {rows}."
    else:
        drift = f"No drift was found in the {rows}."
    if summary.observed is None:
        step = " First check the source and the units of what drifted." if moved else ""
        return [
            drift,
            f"They have no labels, so how well the model really does cannot be measured yet.{step}",
        ]
    metric = _familiar(summary)
    worse = [name for name, change in summary.changes.items() if change.beyond_chance == "worse"]
    metric = summary.metric if summary.metric in worse and metric not in worse else metric
    found = f"its {label(metric)} is {with_span(metric, summary.observed[metric])}"
    change = summary.changes.get(metric)
    if change is None or change.difference.value is None or summary.promised is None:
        return [f"On {counted(summary.labelled, 'labelled row')}, {found}.", drift]
    if any(finding.code == "test_overlap" for finding in summary.findings):
        return [f"Rows from training are no fair test of the model. On these, {found}.", drift]
    verdict = {
        "worse": "The model does worse than was promised, by more than chance",
        "better": "The model does better than was promised",
        None: "The model does as was promised, within chance",
    }[change.beyond_chance]
    answer = f"{verdict}: {found}, against {shown(metric, summary.promised[metric].value)}."
    if worse and metric not in worse:
        answer += f" But its {joined([label(name) for name in worse])} did get worse."
    slope = summary.observed.get("calibration_slope", UNDEFINED)
    if slope.high is not None and slope.high < OVERCONFIDENT:
        answer += " Its probabilities are too confident for these rows."
    if metric in worse:
        step = "Check the columns that drifted, then compare" if moved else "Compare"
        answer += f" {step} again on recent rows."
    elif moved:
        drift += " Check the source and the units of what drifted, and keep watching."
    return [answer, drift]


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
    if shifts and summary.drifted is not None:
        yield Text("What the model says of these rows", "heading")
        for name, shift in shifts.items():
            yield Text(f"{name} {'drifted' if shift.drifted else 'show no drift'}: {shift.message}.", "item")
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
        Row([each.column, f"{each.distance:.3f}", p_cell(each.p_value), "yes" if each.drifted else "no"])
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
    observed = summary.observed or {}
    if names := [name for name in ("observed_expected", "calibration_slope") if name in observed]:
        found = joined([f"{label(name)} is {with_span(name, observed[name])}" for name in names])
        yield InTerminal([Text(f"Calibration, where 1 is ideal: {found}.")])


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


def _against(summary: CheckSummary, against: Against) -> Iterator[Block]:
    metric = against.metric
    yield Text(f"This model ({summary.model}) against the other ({against.other})", "heading")
    if against.p_value is None or summary.observed is None or against.observed is None:
        yield Text(f"There is no test, because {against.reason}.")
    else:
        answer = {
            "model": "This model is better",
            "other": "The other model is better",
            None: "They cannot be told apart",
        }
        yield Text(
            f"{answer[against.better]} in {label(metric)}: {shown(metric, summary.observed[metric].value)} "
            f"for this one and {shown(metric, against.observed[metric].value)} for the other, a gap of "
            f"{with_span(metric, against.difference)}, {p_clause(against.p_value)}."
        )
    yield Text(f"They decide alike on {shown('accuracy', against.agreement)} of the rows.")


def _periods(summary: CheckSummary) -> Iterator[Block]:
    if summary.periods:
        yield from _part_table(summary, summary.periods)
    if parts := _nameable(summary, summary.periods):
        yield OnPage(lambda: [Charts(list(_period_charts(summary, parts)))])


def _nameable(summary: CheckSummary, parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if part.rows >= fewest_rows(summary.rows)]


def _subgroups(summary: CheckSummary) -> Iterator[Block]:
    for _, parts in groupby(summary.by, key=lambda part: part.column):
        yield from _part_table(summary, list(parts))
    labelled = [part.labelled for part in summary.by if part.labelled]
    yield OnPage(lambda: performance.subgroup_blocks(labelled, levels=summary.target))


def _observed(part: Part, metric: str) -> Estimate:
    return part.labelled.estimates[metric] if part.labelled else UNDEFINED


def _part_table(summary: CheckSummary, every: Sequence[Part]) -> list[Block]:
    metric, parts, name = _familiar(summary), _nameable(summary, every), every[0].column
    columns = {"Rows": [f"{part.rows:,}" for part in parts]}
    if summary.positive is not None:
        columns["Flagged"] = [shown("positive_rate", part.positive_rate) for part in parts]
    columns["Expected accuracy"] = [shown("accuracy", part.expected_accuracy) for part in parts]
    if summary.observed is not None:
        columns["Labelled"] = [f"{part.labelled.rows if part.labelled else 0:,}" for part in parts]
        columns[f"Observed {label(metric)}"] = [
            "too few to judge"
            if part.labelled is None or part.labelled.too_small
            else with_span(metric, _observed(part, metric))
            for part in parts
        ]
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


def _period_charts(summary: CheckSummary, parts: Sequence[Part]) -> Iterator[Chart]:
    places = list(range(len(parts)))
    x = plots.named_axis(parts[0].column, [part.value or "(missing)" for part in parts])
    accuracy = "accuracy" if "accuracy" in summary.expected else "subset_accuracy"
    for metric in [accuracy] if summary.observed is None else dict.fromkeys([accuracy, summary.metric]):
        traces, aid = [], f"{capital(METRICS[metric].better)} is better."
        if summary.observed is not None:
            estimates = [_observed(part, metric) for part in parts]
            values, whiskers = [each.value for each in estimates], plots.whiskers(estimates, plots.BLUE)
            traces.append(plots.line("Observed", places, values, mode="lines+markers", error_y=whiskers))
            aid += " Each upright line is a 95% interval."
        if metric == accuracy:
            traces.append(
                plots.line(
                    "Expected", places, [part.expected_accuracy for part in parts], 1, mode="lines+markers"
                )
            )
        if (promise := (summary.promised or {}).get(metric, UNDEFINED).value) is not None:
            style = {"color": plots.GREY, "width": 2, "dash": "dot"}
            traces.append(plots.line("Promised", [-0.5, len(parts) - 0.5], [promise, promise], line=style))
        yield Chart(
            f"periods:{metric}",
            f"{capital(label(metric))} by period",
            aid,
            [plots.figure(traces, x, plots.metric_axis(metric))],
        )
