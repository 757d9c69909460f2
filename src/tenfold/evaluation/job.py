"""`evaluate`: each model's estimates, classes, curves and subgroups, and the findings, as one summary."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import msgspec
import numpy as np
import polars as pl

from tenfold.arrays import Array, json_numbers
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table, cells_of
from tenfold.data.target import MOST_CLASSES, label_cells
from tenfold.data.task import class_totals
from tenfold.errors import TenfoldError, counted, listing
from tenfold.evaluation.labels import read_label_predictions
from tenfold.evaluation.predictions import (
    Predictions,
    Request,
    Source,
    class_in_name,
    read_predictions,
)
from tenfold.findings.finding import Finding, option_text
from tenfold.inference.bootstrap import Bootstrap
from tenfold.inference.intervals import Estimate, fixed_estimates
from tenfold.inference.pairs import GapTest, beats_guessing, pair_tests
from tenfold.inference.requirements import BEATS_BASELINE, Judgement, judge, required_metrics
from tenfold.inference.subgroups import Subgroup, score_subgroups
from tenfold.scoring import curves
from tenfold.scoring.metrics import METRICS, Scorer, applicable
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.training.objective import Objective

FORMAT = 1
MOST_CLASSES_FOR_HAND_TILL = 20  # it ranks every pair of classes
# The metrics of subgroups.
OF_TWO_CLASSES = ("cost", "accuracy", "auc", "recall", "specificity", "precision", "log_loss")
OF_MORE_CLASSES = ("cost", "accuracy", "balanced_accuracy", "f1_macro", "log_loss")
OF_LABELS = ("f1_micro", "hamming_loss", "subset_accuracy", "log_loss")
BY_CLASS = ("precision", "recall", "specificity", "f1", "auc", "average_precision")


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
    curves: curves.Tables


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
    requirements: list[Judgement]


@dataclass(frozen=True, eq=False)
class Evaluated:
    summary: EvaluationSummary
    outcomes: dict[str, Outcomes]
    weights: Array | None
    groups: Array | None


def evaluate_table(table: Table, request: Request) -> Evaluated:
    read = (read_label_predictions if request.labels else read_predictions)(table, request)
    objective = Objective.asked(read.target, None, request.cost, request.threshold, request.beta)
    objective, amounts = objective.measured(table, read.rows)
    if request.threshold is not None and all(each.probabilities is None for each in read.outcomes.values()):
        raise TenfoldError(
            "--threshold cuts probabilities, and no model has any: a --score counts as one only if it lies "
            "within 0 to 1. Leave out --threshold, or give the decisions with --predicted."
        )
    models, estimates, details = {}, {}, {}
    for source in request.sources:
        outcomes = replace(read.outcomes[source.name], costs=objective.costs, beta=float(request.beta))
        outcomes = replace(outcomes, row_costs=objective.by_row(read.truth, amounts))
        outcomes, threshold = _decided(outcomes, objective, read.weights, amounts)
        models[source.name] = outcomes
        estimates[source.name] = _estimates(outcomes, objective, read, request)
        details[source.name] = _details(source, outcomes, threshold, estimates[source.name], read)
    sample = Bootstrap.of(read.rows if read.groups is None else read.groups, read.weights)
    summary = EvaluationSummary(
        format=FORMAT,
        task=_task(table, request, read),
        models=estimates,
        tests=pair_tests(models, sample, request.seed),
        baseline=_baseline(read, next(iter(models.values()))),
        costs=None if objective.costs is None else objective.costs.tolist(),
        beta=float(request.beta),
        details=details,
        by=_subgroups(table, request, read, models),
        findings=[
            *_findings(request, read, estimates, objective.tunes),
            *_other_decisions(table, request, read, models),
        ],
        seed=request.seed,
        requirements=[
            judgement
            for name, outcomes in models.items()
            for judgement in judge(
                request.requirements, estimates[name], _facts(request, outcomes, sample), name
            )
        ],
    )
    return Evaluated(summary, models, read.weights, read.groups)


def _decided(
    outcomes: Outcomes, objective: Objective, weights: Array | None, amounts: Array | None
) -> tuple[Outcomes, float | None]:
    probabilities = outcomes.probabilities
    if probabilities is None:
        return outcomes, None
    rule = objective.learn_rule(outcomes.truth, probabilities, weights) if objective.tunes else objective.rule
    return replace(outcomes, decisions=rule.decide(probabilities, amounts)), rule.threshold


def _facts(request: Request, outcomes: Outcomes, sample: Bootstrap) -> dict[str, bool | None]:
    asked = any(each.name == BEATS_BASELINE for each in request.requirements)
    return {BEATS_BASELINE: beats_guessing(outcomes, sample, request.seed) if asked else None}


def _other_decisions(
    table: Table, request: Request, read: Predictions, models: Mapping[str, Outcomes]
) -> Iterator[Finding]:
    """`predict` writes its decisions beside its probabilities, and a saved threshold makes them differ."""
    target = read.target
    names = list(map(table.match, target.names if target.any_of else ["prediction"]))
    columns = [name for name in names if name is not None]
    taken = {request.truth, *request.labels, *(name for source in request.sources for name in source.columns)}
    ours = [each for each in models.values() if each.probabilities is not None]
    if None in names or taken & set(columns) or not ours or request.cost or request.threshold is not None:
        return
    cells = [label_cells(table, name).gather(read.rows).cast(pl.String) for name in columns]
    known = (
        {"0": 0, "1": 1}
        if target.any_of
        else {each: target.match(each) for each in cells[0].drop_nulls().unique().head(MOST_CLASSES)}
    )
    codes = np.column_stack(
        [each.replace_strict(known, default=None, return_dtype=pl.Int64).fill_null(-1) for each in cells]
    )
    differing = min(
        int(((codes != required(each.decisions, "").reshape(codes.shape)) & (codes >= 0)).any(axis=1).sum())
        for each in ours
    )
    if differing:
        yield Finding(
            "other_decisions",
            columns[0],
            f"In {counted(differing, 'row')}, {listing(columns, 3)} differs from the most probable answer, "
            "which is what is scored here. A saved threshold or costs would do that. To score the "
            f"decisions that were really made, add {option_text('--predicted', ','.join(columns))}.",
        )


def _kind(outcomes: Outcomes) -> str:
    if outcomes.probabilities is not None:
        return "probabilities"
    return "decisions" if outcomes.ranking is None else "ranking"


def _estimates(
    outcomes: Outcomes, objective: Objective, read: Predictions, request: Request
) -> dict[str, Estimate]:
    metrics = list(dict.fromkeys([*applicable(outcomes), *required_metrics(request.requirements)]))
    if (
        outcomes.positive is None
        and "auc_macro" in metrics
        and not outcomes.any_of
        and outcomes.classes <= MOST_CLASSES_FOR_HAND_TILL
    ):
        metrics.insert(metrics.index("auc_macro"), "auc_hand_till")
    enough_draws = max(20_000_000 // (len(read.rows) * outcomes.classes), 200)
    goal = (
        objective.threshold
        if objective.tunes and outcomes.probabilities is not None and not outcomes.any_of
        else None
    )
    threshold_of = (lambda weights: goal.reached(curves.thresholds(outcomes, weights))) if goal else None
    return fixed_estimates(
        outcomes, metrics, read.rows, read.weights, read.groups, request.seed, enough_draws, threshold_of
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


def _baseline(read: Predictions, outcomes: Outcomes) -> dict[str, ConstantAnswer]:
    if outcomes.any_of:
        return {}
    names = read.target.names
    shares = class_totals(read.truth, len(names), read.weights) / len(read.truth)
    best = {"accuracy": ConstantAnswer(names[shares.argmax()], float(shares.max()))}
    if outcomes.costs is not None:
        by_row = outcomes.row_costs
        spent = (
            shares @ outcomes.costs if by_row is None else np.average(by_row, axis=0, weights=read.weights)
        )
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
    usual: tuple[str, ...] = OF_MORE_CLASSES if read.target.positive is None else OF_TWO_CLASSES
    usual = OF_LABELS if read.target.any_of else usual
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
    confusion = None if outcomes.decisions is None or outcomes.any_of else scorer.confusion()
    if confusion is not None and weights is None:
        confusion = confusion.astype(int)
    by_class = {
        name: json_numbers(scorer.by_class(name))
        for name in BY_CLASS
        if not METRICS[name].missing_input(outcomes)
    }
    return ModelDetails(
        kind=_kind(outcomes),
        columns=list(source.columns),
        cutoff=threshold,
        undefined={name: scorer.why_undefined(name) for name in estimates if estimates[name].value is None},
        confusion=None if confusion is None else confusion.tolist(),
        classes={of: {name: by_class[name][code] for name in by_class} for code, of in enumerate(names)},
        curves=curves.tables(outcomes, weights, names, read.groups),
    )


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
    counts = class_totals(read.truth, len(read.target.classes))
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
    if (
        source.option != "--score"
        and name in read.known
        and (unknown := ~np.isin(read.truth, read.known[name])).any()
    ):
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
