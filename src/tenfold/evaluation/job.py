"""`evaluate`: each model's estimates, classes, curves and subgroups, and the findings, as one summary."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import msgspec
import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table, cells_of
from tenfold.data.task import class_totals
from tenfold.errors import TenfoldError, counted, listing
from tenfold.evaluation.pairs import GapTest, pair_tests
from tenfold.evaluation.predictions import Predictions, Request, Source, class_in_name, read_predictions
from tenfold.findings.finding import Finding
from tenfold.inference.bootstrap import Bootstrap
from tenfold.inference.intervals import Estimate, fixed_estimates
from tenfold.inference.subgroups import Subgroup, score_subgroups
from tenfold.scoring import conditions, curves
from tenfold.scoring.metrics import METRICS, Scorer, applicable
from tenfold.scoring.outcomes import Outcomes
from tenfold.training.objective import Objective

FORMAT = 1
MOST_CLASSES_FOR_HAND_TILL = 20  # it ranks every pair of classes
# The metrics of subgroups.
OF_TWO_CLASSES = ("cost", "accuracy", "auc", "recall", "specificity", "precision", "log_loss")
OF_MORE_CLASSES = ("cost", "accuracy", "balanced_accuracy", "f1_macro", "log_loss")
BY_CLASS = ("precision", "recall", "specificity", "f1", "auc", "average_precision")
THRESHOLD_COLUMNS = ("threshold", "error", "f1", "f_beta", "cost")
# Rules of thumb, which keep the JSON small.
MOST_POINTS = 200
MOST_CLASSES_WITH_CURVES = 12

Curves = dict[str, dict[str, list[float | None]]]  # each curve's table, by column


@dataclass(frozen=True)
class EvaluatedTask:
    data: str
    kind: str
    truth: str
    rows: int
    classes: dict[str, int]
    positive: str | None
    weight: str | None
    group: str | None
    groups: int | None
    notes: list[str]


class ConstantAnswer(msgspec.Struct, frozen=True, rename={"answer": "class"}):
    """The best that giving every row one class can do. A Struct, since no field can be named `class`."""

    answer: str
    value: float


@dataclass(frozen=True)
class ModelDetails:
    kind: str  # probabilities, decisions or ranking
    columns: list[str]
    cutoff: float | None  # the threshold
    undefined: dict[str, str]  # why, for each such metric
    confusion: list[list[float]] | None
    classes: dict[str, dict[str, float | None]]
    curves: dict[str, Curves]


@dataclass(frozen=True)
class _OfModel:
    model: str


@dataclass(frozen=True)
class ModelSubgroup(Subgroup, _OfModel):
    """The last base's fields come first, so `model` leads in the JSON."""


@dataclass(frozen=True)
class EvaluationSummary:
    """The fields are the keys of `evaluate --json`."""

    format: int
    task: EvaluatedTask
    models: dict[str, dict[str, Estimate]]
    tests: list[GapTest]
    baseline: dict[str, ConstantAnswer]
    costs: list[list[float]] | None
    beta: float
    details: dict[str, ModelDetails]
    by: list[ModelSubgroup]
    findings: list[Finding]
    seed: int


@dataclass(frozen=True, eq=False)
class Evaluated:
    summary: EvaluationSummary
    outcomes: dict[str, Outcomes]
    weights: Array | None


def evaluate_table(table: Table, request: Request) -> Evaluated:
    read = read_predictions(table, request)
    objective = Objective.asked(read.target, None, request.cost, request.threshold, request.beta)
    if request.threshold is not None and all(each.probabilities is None for each in read.outcomes.values()):
        raise TenfoldError(
            "--threshold cuts probabilities, and no model has any: a --score counts as one only if it lies "
            "within 0 to 1. Leave out --threshold, or give the decisions with --predicted."
        )
    models, estimates, details = {}, {}, {}
    for source in request.sources:
        outcomes = replace(read.outcomes[source.name], costs=objective.costs, beta=float(request.beta))
        outcomes, threshold = _decided(outcomes, objective, read.weights)
        models[source.name] = outcomes
        estimates[source.name] = _estimates(outcomes, objective, read, request.seed)
        details[source.name] = _details(source, outcomes, threshold, estimates[source.name], read)
    sample = Bootstrap.of(read.rows if read.groups is None else read.groups, read.weights)
    summary = EvaluationSummary(
        format=FORMAT,
        task=_task(table, request, read),
        models=estimates,
        tests=pair_tests(models, sample, request.seed),
        baseline=_baseline(read, objective.costs),
        costs=None if objective.costs is None else objective.costs.tolist(),
        beta=float(request.beta),
        details=details,
        by=_subgroups(table, request, read, models),
        findings=list(_findings(request, read, estimates, objective.tunes)),
        seed=request.seed,
    )
    return Evaluated(summary, models, read.weights)


def _decided(
    outcomes: Outcomes, objective: Objective, weights: Array | None
) -> tuple[Outcomes, float | None]:
    probabilities = outcomes.probabilities
    if probabilities is None:
        return outcomes, None
    rule = objective.learn_rule(outcomes.truth, probabilities, weights) if objective.tunes else objective.rule
    return replace(outcomes, decisions=rule.decide(probabilities)), rule.threshold


def _kind(outcomes: Outcomes) -> str:
    if outcomes.probabilities is not None:
        return "probabilities"
    return "decisions" if outcomes.ranking is None else "ranking"


def _estimates(outcomes: Outcomes, objective: Objective, read: Predictions, seed: int) -> dict[str, Estimate]:
    metrics = applicable(outcomes)
    if "auc_macro" in metrics and outcomes.classes <= MOST_CLASSES_FOR_HAND_TILL:
        metrics.insert(metrics.index("auc_macro"), "auc_hand_till")
    enough_draws = max(20_000_000 // (len(read.rows) * outcomes.classes), 200)
    goal = objective.threshold if objective.tunes and outcomes.probabilities is not None else None
    threshold_of = (lambda weights: goal.reached(curves.thresholds(outcomes, weights))) if goal else None
    return fixed_estimates(
        outcomes, metrics, read.rows, read.weights, read.groups, seed, enough_draws, threshold_of
    )


def _task(table: Table, request: Request, read: Predictions) -> EvaluatedTask:
    target = read.target
    return EvaluatedTask(
        data=table.name,
        kind=target.kind,
        truth=request.truth,
        rows=len(read.rows),
        classes=dict(zip(target.names, class_totals(read.truth, len(target.names)).tolist(), strict=True)),
        positive=None if target.positive is None else target.names[target.positive],
        weight=request.weight,
        group=request.group,
        groups=None if read.groups is None else int(read.groups.max()) + 1,
        notes=list(table.notes),
    )


def _baseline(read: Predictions, costs: Array | None) -> dict[str, ConstantAnswer]:
    names = read.target.names
    shares = class_totals(read.truth, len(names), read.weights) / len(read.truth)
    best = {"accuracy": ConstantAnswer(names[shares.argmax()], float(shares.max()))}
    if costs is not None:
        spent = shares @ costs
        best["cost"] = ConstantAnswer(names[np.argmin(spent)], float(spent.min()))
    return best


def _subgroups(
    table: Table, request: Request, read: Predictions, models: dict[str, Outcomes]
) -> list[ModelSubgroup]:
    if not request.by:
        return []
    typed = decide_columns(replace(table, frame=table.frame[read.rows]), request.by)
    columns = {column.name: cells_of(typed.frame, column.name) for column in typed.columns}
    columns |= {
        each.name: columns[each.name].cast(pl.Enum(each.levels)) for each in typed.columns if each.levels
    }
    usual = OF_MORE_CLASSES if read.target.positive is None else OF_TWO_CLASSES
    found = []
    for model, outcomes in models.items():
        metrics = [name for name in usual if not METRICS[name].obstacle(outcomes)]
        rows = score_subgroups(outcomes, columns, metrics, read.rows, read.weights, read.groups, request.seed)
        found += [ModelSubgroup(model, **vars(row)) for row in rows]
    return found


def _details(
    source: Source,
    outcomes: Outcomes,
    threshold: float | None,
    estimates: Mapping[str, Estimate],
    read: Predictions,
) -> ModelDetails:
    weights, names = read.weights, read.target.names
    scorer = Scorer(outcomes, weights)
    confusion = None if outcomes.decisions is None else scorer.confusion()
    if confusion is not None and weights is None:
        confusion = confusion.astype(int)
    by_class = {
        name: _numbers(scorer.by_class(name))
        for name in BY_CLASS
        if not METRICS[name].missing_input(outcomes)
    }
    commonest = np.argsort(-np.bincount(outcomes.truth, minlength=len(names)), kind="stable")
    drawn = sorted(commonest[:MOST_CLASSES_WITH_CURVES]) if outcomes.positive is None else [outcomes.positive]
    return ModelDetails(
        kind=_kind(outcomes),
        columns=list(source.columns),
        cutoff=threshold,
        undefined={name: scorer.why_undefined(name) for name in estimates if estimates[name].value is None},
        confusion=None if confusion is None else confusion.tolist(),
        classes={of: {name: by_class[name][code] for name in by_class} for code, of in enumerate(names)},
        curves={
            names[of]: _curves(outcomes, weights, of) for of in drawn if not conditions.ranking(outcomes)
        },
    )


def _curves(outcomes: Outcomes, weights: Array | None, of: int) -> Curves:
    by_threshold = curves.thresholds(outcomes, weights, of)
    found = {
        "roc": curves.roc(outcomes, weights, of),
        "precision_recall": curves.precision_recall(outcomes, weights, of),
        "threshold": {name: by_threshold[name] for name in THRESHOLD_COLUMNS if name in by_threshold},
    }
    if outcomes.probabilities is not None:
        found["calibration"] = curves.calibration(outcomes, weights, of)
    return {
        kind: {name: _numbers(_thinned(values)) for name, values in curve.items()}
        for kind, curve in found.items()
    }


def _thinned(values: Array) -> Array:
    if len(values) <= MOST_POINTS:
        return values
    return values[np.linspace(0, len(values) - 1, MOST_POINTS).round().astype(int)]


def _numbers(values: Array) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _findings(
    request: Request, read: Predictions, estimates: Mapping[str, Mapping[str, Estimate]], tunes: bool
) -> Iterator[Finding]:
    yield from _row_findings(request, read)
    for source in request.sources:
        yield from _model_findings(source, request, read, estimates[source.name])
    if tunes:
        yield Finding(
            "threshold_reused",
            None,
            f"The cut-off for `--threshold {request.threshold}` was found on the same rows that score it, so "
            "the results that depend on it are optimistic. Check it as a fixed --threshold on other rows.",
        )
    for (a, first), (b, second) in combinations(read.outcomes.items(), 2):
        if any(
            one.ranking is not None and other.decisions is not None
            for one, other in ((first, second), (second, first))
        ):
            yield Finding(
                "untested",
                a,
                f'There is no test between "{a}" and "{b}": one only ranks rows and the other only decides.',
            )


def _row_findings(request: Request, read: Predictions) -> Iterator[Finding]:
    if read.unlabelled:
        rows = counted(read.unlabelled, "row")
        yield Finding("missing_labels", request.truth, f'Left out {rows} with no label in "{request.truth}".')
    for name, count in read.unpredicted.items():
        yield Finding(
            "missing_predictions",
            name,
            f'"{name}" has no prediction for {counted(count, "row")}, which no model is scored on. '
            "If such rows are the hard ones, the results are optimistic.",
        )
    counts = np.bincount(read.truth, minlength=len(read.target.classes))
    if absent := [name for name, count in zip(read.target.names, counts, strict=True) if not count]:
        yield Finding(
            "absent_class",
            request.truth,
            f"No row is truly of the class {listing(absent)}. Predicting it counts as a mistake, and its "
            "recall and AUC are undefined.",
        )


def _model_findings(
    source: Source, request: Request, read: Predictions, estimates: Mapping[str, Estimate]
) -> Iterator[Finding]:
    name, target, outcomes = source.name, read.target, read.outcomes[source.name]
    unknown = ~np.isin(read.truth, read.known[name])
    if source.option != "--score" and unknown.any():
        classes = listing(target.names[code] for code in np.unique(read.truth[unknown]))
        lack = "never predicts" if source.option == "--predicted" else "has no probability for"
        rows = counted(int(unknown.sum()), "row")
        yield Finding("new_class", name, f'"{name}" {lack} {classes}, which makes a mistake of {rows}.')
    if request.threshold is not None and outcomes.probabilities is None:
        yield Finding(
            "not_applied", name, f'--threshold needs probabilities, so it leaves "{name}" as it is.'
        )
    if request.cost is not None and outcomes.ranking is not None:
        yield Finding("not_applied", name, f'"{name}" only ranks the rows, so it has no one cost.')
    if source.option == "--score" and target.positive is not None:
        positive, other = target.names[target.positive], target.names[1 - target.positive]
        misnamed = class_in_name(name, target) == 1 - target.positive
        high = estimates["auc"].high
        if misnamed or (high is not None and high < 0.5):
            evidence = f'is named after "{other}"' if misnamed else f'is higher for "{other}"'
            yield Finding(
                "reversed_score",
                name,
                f'"{name}" {evidence}, but was read as a score for "{positive}". '
                f"If it is for the other class, give `--positive {other}`.",
            )
