"""`recalibrate`: a model fitted to the rows that it was checked on, and how good it then is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tenfold.arrays import Array, to_json
from tenfold.data.privacy import FEWEST_ROWS
from tenfold.data.row_order import appearance_codes
from tenfold.data.task import class_totals
from tenfold.errors import TenfoldError, counted, listing
from tenfold.evaluation.predictions import Predictions
from tenfold.explain.equation import named_pool
from tenfold.explain.reasons import make_background, used_columns
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import Estimate, is_iid
from tenfold.monitoring.check import Checked
from tenfold.monitoring.drift import ROWS_A_BIN, profile_of
from tenfold.runtime.memory import Memory, decision_counts, score_counts, set_thresholds
from tenfold.runtime.model import FittedModel
from tenfold.runtime.recalibration import Recalibration
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.metrics import METRICS
from tenfold.training.calibration import CalibrationSet
from tenfold.training.objective import operating_points
from tenfold.training.recalibration import Updates
from tenfold.validation.splits import deal

FORMAT = 1
FOLDS = 10
FEWEST = 2 * ROWS_A_BIN  # rows, which a profile needs too
FEWEST_GROUPS = 5
ADVISED_EVENTS = 100  # the usual advice for validating a model
# The warnings of `check` that bear on a recalibration too.
KEPT_FINDINGS = ("new_cells", "missing_labels", "not_applied", "new_class", "sampled")


@dataclass(frozen=True)
class RecalibrationSummary:
    """The fields are the keys of `recalibrate --json`."""

    format: int
    model: str
    data: str
    target: list[str]
    positive: str | None
    metric: str
    rows: int
    labelled: int
    asked: str
    method: str  # none, intercept or slope
    slope: float
    intercepts: dict[str, float]
    p_values: dict[str, float | None]  # of none and intercept, against the fullest method
    folds: int
    before: dict[str, Estimate]
    after: dict[str, Estimate]
    rule: str  # kept, or the aim or metric for which it was found anew
    threshold_before: float | None
    threshold: float | None
    findings: list[Finding]


def recalibrated(checked: Checked, method: str, seed: int) -> tuple[FittedModel, RecalibrationSummary]:
    model, rows, seen = checked.model, checked.predictions, checked.summary
    target, objective, free = model.target, rows.objective, _free_classes(checked)
    _check_rows(checked, free)
    rows = _in_content_order(rows)
    updates = _updates(model, rows, free)
    findings = [*_findings(checked, free), *_slope_findings(updates, method, seen.data)]
    step = updates.fitted(method)
    rule = _rule(model, rows, step)

    # Each fold is scored by a method, a fit and a threshold that were all chosen without it.
    folds = min(FOLDS, rows.sample.size)
    fold_of = deal(rows.truth, rows.groups, folds, np.random.default_rng(seed))
    scores, decisions = np.empty_like(rows.probabilities), np.empty_like(rows.truth)
    for fold in range(folds):
        others, own = rows.take(fold_of != fold), fold_of == fold
        if not _counted(others).any():
            raise TenfoldError(f"One group or row of {seen.data} has all the weight. Give more rows.")
        fitted = _updates(model, others, free & _common(others, 1)).fitted(method)
        held = _under(model, rows.take(own), fitted, _rule(model, others, fitted))
        scores[own], decisions[own] = held.scores, held.decisions
    before = seen.observed or {}
    after = replace(rows, scores=scores, decisions=decisions).estimates(list(before), seed)
    if target.positive is not None:  # the order of the rows is kept, which pooling the folds would blur
        after |= {name: each for name, each in before.items() if METRICS[name].needs == "ranking"}

    final = _under(model, _known(rows), step, rule)
    curves = objective.curves(final.truth, final.probabilities, final.weights) if model.link.odds else []
    if fault := objective.threshold and objective.threshold.shortfall(curves):
        findings.append(Finding("threshold", None, f"{fault} The threshold is set for that."))
    intercepts = named_pool(step.pool, target).bias  # type: ignore[union-attr]
    new = replace(
        model,
        recalibration=step.after(model.recalibration),
        descriptions=partial(dict, _descriptions(model, step, intercepts, seen.data)),
        rule=rule,
        operating_points=tuple(map(operating_points, curves)),
        profile=profile_of(checked.sample),
        memory=_memory(checked, final, _under(model, checked.every, step, rule), after),
    )
    aim = objective.threshold
    return new, RecalibrationSummary(
        format=FORMAT,
        model=model.name,
        data=seen.data,
        target=seen.target,
        positive=seen.positive,
        metric=seen.metric,
        rows=seen.rows,
        labelled=seen.labelled,
        asked=method,
        method=updates.chosen(method),
        slope=step.slope,
        intercepts=intercepts,
        p_values=updates.tests,
        folds=folds,
        before=before,
        after=after,
        rule="kept" if not objective.tunes else f"{aim.goal}={aim.value:g}" if aim else seen.metric,
        threshold_before=model.rule.threshold,
        threshold=rule.threshold,
        findings=findings,
    )


def formula(slope: float, intercepts: dict[str, float], log_odds: bool) -> str:
    old = "old" if slope == 1 else f"{slope:.4g} x old"
    if len(intercepts) == 1:
        [(name, shift)] = intercepts.items()
        return f'new log-odds of "{name}" = {old} {"-" if shift < 0 else "+"} {abs(shift):.4g}'
    shifts = [f"{shift:+.4g} for {name}" for name, shift in intercepts.items()]
    shown = ", ".join(shifts if len(shifts) <= 6 else [*shifts[:6], "..."])
    if log_odds:
        return f"new log-odds = {old} + an intercept ({shown})"
    return f"new log-probability = {old} + an intercept ({shown}), less a constant for each row"


def _descriptions(
    model: FittedModel, step: Recalibration, intercepts: dict[str, float], data: str
) -> dict[str, list[str]]:
    found = model.descriptions()
    if not step.changes:
        return found
    line = f"Then recalibrated to {data}: {formula(step.slope, intercepts, model.link.odds)}."
    return found | {model.name: [*found.get(model.name, ()), line]}


def _in_content_order(rows: Predictions) -> Predictions:
    """So that the order of the table's rows changes no fold."""
    keys = [each for each in (rows.amounts, rows.weights, rows.truth, rows.probabilities) if each is not None]
    rows = rows.take(np.lexsort(np.column_stack(keys).T))
    return rows if rows.groups is None else replace(rows, groups=appearance_codes(rows.groups))


def _known(rows: Predictions) -> Predictions:
    """Without the rows of a class that the model lacks."""
    return rows if rows.truth.ndim == 2 else rows.take(rows.truth < len(rows.objective.target.classes))


def _counted(rows: Predictions) -> Array:
    """The rows of each class or label that have some weight."""
    rows = _known(rows)
    weighed = None if rows.weights is None else (rows.weights > 0) * 1
    return class_totals(rows.truth, len(rows.objective.target.classes), weighed).astype(int)


def _common(rows: Predictions, fewest: int) -> Array:
    """Which classes have so many rows. A label needs as many without it, and so does one class of two."""
    counts = _counted(rows)
    total = (
        counts.sum()
        if rows.truth.ndim == 1
        else len(rows)
        if rows.weights is None
        else (rows.weights > 0).sum()
    )
    return np.asarray(np.minimum(counts, total - counts) >= fewest)


def _free_classes(checked: Checked) -> Array:
    seen, target = checked.summary, checked.model.target
    if not seen.labelled:
        raise TenfoldError(
            f"{seen.data} has no true classes in {listing(target.columns)}, and recalibration needs them. "
            "Add them. Without them, `tenfold check` can still look for drift."
        )
    return _common(checked.predictions, FEWEST_ROWS)


def _check_rows(checked: Checked, free: Array) -> None:
    seen, rows, target = checked.summary, checked.predictions, checked.model.target
    if len(rows) < FEWEST:
        raise TenfoldError(
            f"{seen.data} has {counted(len(rows), 'labelled row')}, and recalibration needs {FEWEST} at the "
            f"very least. Aim for {ADVISED_EVENTS} of each class."
        )
    if free.sum() < (1 if target.any_of else 2):
        counts = _counted(rows)
        at = int(np.argmin(counts) if len(counts) == 2 or target.any_of else np.argsort(-counts)[1])
        needs = "with a label and as many without" if target.any_of else "in each of two classes"
        raise TenfoldError(
            f'{seen.data} has {counted(counts[at], "row")} of "{target.names[at]}", and recalibration needs '
            f"{FEWEST_ROWS} {needs} at the very least. Aim for {ADVISED_EVENTS}."
        )
    if rows.sample.size < FEWEST_GROUPS:
        raise TenfoldError(
            f'{seen.data} has {counted(rows.sample.size, "group")} in "{checked.roles["group"]}", and it '
            f"takes {FEWEST_GROUPS} to hold some out. If the model is for these groups alone, as for one "
            "hospital, add `--group none`."
        )
    if overlap := next((each for each in seen.findings if each.code == "test_overlap"), None):
        raise TenfoldError(
            f"{overlap.message.partition(', so')[0]}. The model is too sure of those, and would be fitted "
            "to that. Give only rows that it has not seen."
        )


def _findings(checked: Checked, free: Array) -> Iterator[Finding]:
    seen, target = checked.summary, checked.model.target
    yield from (each for each in seen.findings if each.code in KEPT_FINDINGS)
    if not free.all():
        names = listing([name for name, own in zip(target.names, free, strict=True) if not own], 4)
        either = ", or too few without" if target.any_of else ""
        message = (
            f"{seen.data} has under {FEWEST_ROWS} rows of {names}{either}, so no intercept is fitted there."
        )
        yield Finding("few_labels", target.columns[0], f"{message} Recalibrate again when there are more.")
    counts = np.where(free, _counted(checked.predictions), len(checked.predictions))
    if counts[at := counts.argmin()] < ADVISED_EVENTS:
        message = f'Only {counts[at]} rows are of "{target.names[at]}", where {ADVISED_EVENTS} are advised.'
        yield Finding("few_labels", target.columns[0], f"{message} A real change may be missed or misjudged.")
    ranking = seen.changes.get("auc") or seen.changes.get("accuracy")
    if ranking and ranking.beyond_chance == "better" and not checked.knows_training:
        yield Finding(
            "test_overlap",
            None,
            "The model does better on these rows than was promised. If it was trained on some, they mislead "
            "the recalibration. Give the run folder as the model, and tenfold can tell.",
        )


def _slope_findings(updates: Updates, method: str, data: str) -> Iterator[Finding]:
    if updates.has_slope:
        return
    slope, reach = updates.slope.recalibration.slope, updates.slope.reach
    found = f"the calibration slope is {slope:.2f} ({slope - reach:.2f} to {slope + reach:.2f})"
    backwards = slope + reach < 0 or (slope < 0 and updates.separated)
    if backwards:
        fault = f"The model ranks the rows of {data} backwards"
        fault += "." if updates.separated else f": {found}."
        remedy = "Check that the classes and columns mean what they did in training."
    elif updates.separated:
        fault, remedy = f"The classes hardly overlap in {data}, so any steep slope fits.", ""
    elif not updates.varies:
        fault, remedy = f"The model gives all rows of {data} one probability, so it has no slope.", ""
    else:
        fault = f"The model does not clearly tell the classes of {data} apart: {found}."
        remedy = "Recalibration cannot mend that: get more rows, or `tenfold compare` on these."
    if method == "slope" or (backwards and method == "auto"):
        raise TenfoldError(f"{fault} {remedy or 'Use `--method intercept`.'}")
    if remedy or method == "auto":
        yield Finding("no_slope", None, f"{fault} {remedy or 'None was fitted.'}")


def _updates(model: FittedModel, rows: Predictions, free: Array) -> Updates:
    rows = _known(rows)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
    labels = CalibrationSet(model.link, model.link.indicators(rows.truth), weights)
    independent = is_iid(rows.sample) and not model.target.any_of  # a row's labels may go together
    return Updates(rows.probabilities, labels, free, None if independent else rows.sample.units)


def _rule(model: FittedModel, rows: Predictions, step: Recalibration) -> DecisionRule:
    objective = rows.objective
    if not (objective.tunes or objective.threshold):
        return model.rule
    rows = _known(rows)
    return objective.learn_rule(rows.truth, step.apply(rows.probabilities, model.link), rows.weights)


def _under(model: FittedModel, rows: Predictions, step: Recalibration, rule: DecisionRule) -> Predictions:
    scores = step.apply(rows.probabilities, model.link)
    return replace(rows, scores=scores, decisions=rule.decide(scores, rows.amounts))


def _memory(
    checked: Checked, labelled: Predictions, every: Predictions, after: dict[str, Estimate]
) -> Memory:
    """Of the new rows. The reasons keep their background, which only sets where they are measured from."""
    model, objective = checked.model, labelled.objective
    target, earlier, thresholds = model.target, model.memory, []
    for code in () if target.any_of else range(len(target.classes)):
        own = labelled.take(labelled.truth == code)
        thresholds.append(set_thresholds(own.probabilities[:, code], own.weights, len(own)))
    assert every.decisions is not None
    return Memory(
        background=earlier.background
        if earlier
        else make_background(checked.sample, len(used_columns(model))),
        class_thresholds=thresholds,
        metric=objective.metric_name,
        beta=objective.beta,
        costs=objective.pricing.to_json() if objective.pricing else None,
        threshold=objective.threshold,
        promised=to_json(after),
        scores=[(score_counts(every.probabilities, target.positive) * 1.0).tolist()],
        decisions=[(decision_counts(every.decisions, len(target.classes)) * 1.0).tolist()],
        importance=earlier.importance if earlier else [],
        roles=checked.roles,
    )
