"""The text of `tenfold recalibrate`."""

from tenfold.errors import counted
from tenfold.monitoring.recalibration import RecalibrationSummary, formula
from tenfold.report.blocks import Block, Grid, Row, Text, capital
from tenfold.report.wording import as_shown, label, merit, p_clause, shown, with_span
from tenfold.scoring.metrics import METRICS

CALIBRATION = ("observed_expected", "calibration_slope")


def recalibration_blocks(summary: RecalibrationSummary, log_odds: bool) -> list[Block]:
    names = [name for name in summary.after if METRICS[name].brief and name not in CALIBRATION]
    rows = [
        Row(
            [
                capital(label(name, summary.target)),
                *(with_span(name, each[name]) for each in (summary.before, summary.after)),
            ]
        )
        for name in (*(name for name in CALIBRATION if name in summary.after), *names)
    ]
    return [
        Text(_answer(summary, log_odds), "lead"),
        *map(Text, [*_beside_the_table(summary), *_decisions(summary)]),
        Text("Performance on these rows, with 95% intervals", "heading"),
        Grid(["Measure", "Before", "After"], rows, cut=None),
        Text(
            f'"After" is cross-validated in {summary.folds} folds: each row is scored by a recalibration '
            "that was chosen and fitted without it. `tenfold check` holds the new model to those estimates, "
            "and measures drift from these rows.",
            "note",
        ),
    ]


def _answer(summary: RecalibrationSummary, log_odds: bool) -> str:
    rows, tests = f"{counted(summary.labelled, 'labelled row')} of {summary.data}", summary.p_values
    if summary.method == "none":
        return (
            f"The probabilities of {summary.model} are left as they are: the {rows} show no clear need to "
            f"change them ({p_clause(tests['none'] or 0)})."
        )
    intercepts = "a new intercept" if len(summary.intercepts) == 1 else "new intercepts"
    fitted = intercepts if summary.method == "intercept" else f"{intercepts} and a slope"
    answer = f"{summary.model} is recalibrated to the {rows}, with {fitted}: "
    answer += f"{formula(summary.slope, summary.intercepts, log_odds)}."
    if summary.asked == "auto":
        answer += f" The probabilities were off ({p_clause(tests['none'] or 0)})"
        if (p_value := tests["intercept"]) is not None:
            adds = "adds to the fit" if summary.method == "slope" else "would add nothing clear"
            answer += f", and a slope {adds} ({p_clause(p_value)})"
        answer += "."
    return answer


def _beside_the_table(summary: RecalibrationSummary) -> list[str]:
    """Where the estimates would suggest another answer than the test gave."""
    before, after = (each["log_loss"].value or 0 for each in (summary.before, summary.after))
    change = f"{shown('log_loss', before)} before, and {shown('log_loss', after)} after"
    gain = merit("log_loss", after) - merit("log_loss", before)
    if summary.method != "none":
        return [] if gain > 0 else [f"On held-out rows that gains nothing: log loss is {change}."]
    said = [f"Some folds did choose a change, so log loss is {change}."] if gain else []
    off = [
        label(name)
        for name in CALIBRATION
        if (each := summary.before.get(name)) and each.low is not None and each.high is not None
        if not as_shown(name, each.low) <= 1 <= as_shown(name, each.high)
    ]
    if off:
        said.append(
            f"Taken alone, the interval leaves out 1 for {' and '.join(off)}. To recalibrate all the same, "
            "give `--method`."
        )
    return said


def _decisions(summary: RecalibrationSummary) -> list[str]:
    before, now = summary.threshold_before, summary.threshold
    if summary.rule == "kept":
        if now is None:
            return ["The decision rule stays as it was."]
        if before is None or f"{now:.3g}" != f"{before:.3g}":
            return [f"The threshold is now {now:.3g}."]
        aim = "" if summary.metric == "cost" else " For an aim instead, add such as `--threshold recall=0.9`."
        return [f"The threshold stays at {now:.3g}.{aim}"]
    aim = summary.rule if "=" in summary.rule else label(summary.rule)
    if before is None or now is None:
        return [f"The decision rule was found anew for {aim}."]
    return [f"The threshold was found anew for {aim}: it is {now:.3g}, and was {before:.3g}."]
