"""`evaluate`: each model's estimates, classes, curves and subgroups, and the findings, as one summary."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import msgspec
import numpy as np
import polars as pl

from tenfold.arrays import json_numbers
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table, cells_of
from tenfold.data.target import MOST_CLASSES, Target, label_cells
from tenfold.data.task import class_totals, read_codes, read_weights
from tenfold.errors import TenfoldError, counted, listing
from tenfold.evaluation.columns import Read, Request, Source, class_in_name, read_columns
from tenfold.evaluation.labels import class_codes
from tenfold.evaluation.predictions import Predictions
from tenfold.findings.finding import Finding, option_text
from tenfold.inference.bootstrap import FEWEST_DRAWS
from tenfold.inference.intervals import Estimate
from tenfold.inference.paired import GapTest, pair_tests
from tenfold.inference.requirements import BEATS_BASELINE, Judgement, judge, required_metrics
from tenfold.inference.subgroups import Subgroup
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
    models: dict[str, Predictions]


def evaluate_table(table: Table, request: Request) -> Evaluated:
    read, seed = read_columns(table, request), request.seed
    target, rows, truth = read.target, read.rows, read.truth
    weights = read_weights(table, request.weight, rows) if request.weight else None
    groups = read_codes(table, request.group, rows, "--group") if request.group else None
    objective = Objective.asked(target, None, request.cost, request.threshold, request.beta)
    objective, amounts = objective.measured(table, rows)
    models, thresholds = {}, {}
    for name, (scores, decisions) in read.models.items():
        if scores is not None and scores.ndim == 2:
            rule = objective.learn_rule(truth, scores, weights)
            decisions, thresholds[name] = rule.decide(scores, amounts), rule.threshold
        models[name] = Predictions(objective, truth, scores, decisions, weights, groups, amounts=amounts)
    if request.threshold is not None and not thresholds:
        raise TenfoldError(
            "--threshold cuts probabilities, and no model has any: a --score counts as one only if it lies "
            "within 0 to 1. Leave out --threshold, or give the decisions with --predicted."
        )
    first, outcomes = next(iter(models.values())), {name: each.outcomes for name, each in models.items()}
    estimates = {name: _estimates(each, request) for name, each in models.items()}
    judgements = []
    for name, each in models.items():
        asked = any(requirement.name == BEATS_BASELINE for requirement in request.requirements)
        facts = {BEATS_BASELINE: each.beats_guessing(seed) if asked else None}
        judgements += judge(request.requirements, estimates[name], facts, name)
    task = EvaluatedTask(
        data=table.name,
        kind=target.kind,
        truth=request.truth,
        rows=len(rows),
        classes=dict(zip(target.names, class_totals(truth, len(target.names)).tolist(), strict=True)),
        positive=None if target.positive is None else target.names[target.positive],
        weight=request.weight,
        group=request.group,
        groups=None if groups is None else int(groups.max()) + 1,
        notes=list(table.notes),
    )
    summary = EvaluationSummary(
        format=FORMAT,
        task=task,
        models=estimates,
        tests=pair_tests(outcomes, first.sample, seed),
        baseline=_baseline(first),
        costs=None if objective.costs is None else objective.costs.tolist(),
        beta=objective.beta,
        details={
            each.name: _details(each, models[each.name], thresholds.get(each.name), estimates[each.name])
            for each in request.sources
        },
        by=list(_subgroups(replace(table, frame=table.frame[rows]), request, models)) if request.by else [],
        findings=[
            *read.findings,
            *_findings(request, task, models, estimates),
            *_other_decisions(table, request, read, outcomes),
        ],
        seed=seed,
        requirements=judgements,
    )
    return Evaluated(summary, models)


def _other_decisions(
    table: Table, request: Request, read: Read, models: Mapping[str, Outcomes]
) -> Iterator[Finding]:
    """`predict` writes its decisions beside its probabilities, and a saved threshold makes them differ."""
    target = read.target
    names = list(map(table.match, target.names if target.any_of else ["prediction"]))
    columns = [name for name in names if name is not None]
    taken = {request.truth, *request.labels, *(name for source in request.sources for name in source.columns)}
    ours = [required(each.decisions, "") for each in models.values() if each.probabilities is not None]
    if None in names or taken & set(columns) or not ours or request.cost or request.threshold is not None:
        return
    cells = [label_cells(table, name).gather(read.rows).cast(pl.String).fill_null("") for name in columns]
    if cells[0].n_unique() > MOST_CLASSES:
        return
    answers = Target("binary", (), ("0", "1")) if target.any_of else target
    codes = np.column_stack([class_codes(each, answers) for each in cells])
    known = codes < len(answers.classes)
    differing = min(
        int(((codes != np.reshape(each, codes.shape)) & known).any(axis=1).sum()) for each in ours
    )
    if differing:
        yield Finding(
            "other_decisions",
            columns[0],
            f"In {counted(differing, 'row')}, {listing(columns, 3)} differs from the most probable answer, "
            "which is what is scored here. A saved threshold or costs would do that. To score the "
            f"decisions that were really made, add {option_text('--predicted', ','.join(columns))}.",
        )


def _estimates(predictions: Predictions, request: Request) -> dict[str, Estimate]:
    outcomes, objective = predictions.outcomes, predictions.objective
    metrics = list(dict.fromkeys([*applicable(outcomes), *required_metrics(request.requirements)]))
    multiclass = outcomes.positive is None and not outcomes.any_of
    if multiclass and "auc_macro" in metrics and outcomes.classes <= MOST_CLASSES_FOR_HAND_TILL:
        metrics.insert(metrics.index("auc_macro"), "auc_hand_till")
    enough_draws = max(20_000_000 // (len(predictions) * outcomes.classes), FEWEST_DRAWS)
    tuned = objective.tunes and outcomes.probabilities is not None and not outcomes.any_of
    goal = objective.threshold if tuned else None
    threshold_of = (lambda weights: goal.reached(curves.thresholds(outcomes, weights))) if goal else None
    return predictions.estimates(metrics, request.seed, enough_draws=enough_draws, threshold_of=threshold_of)


def _baseline(predictions: Predictions) -> dict[str, ConstantAnswer]:
    outcomes, names, weights = predictions.outcomes, predictions.class_names, predictions.weights
    if outcomes.any_of:
        return {}
    shares = class_totals(outcomes.truth, len(names), weights) / len(predictions)
    best = {"accuracy": ConstantAnswer(names[shares.argmax()], float(shares.max()))}
    if outcomes.costs is not None:
        by_row = outcomes.row_costs
        spent = shares @ outcomes.costs if by_row is None else np.average(by_row, axis=0, weights=weights)
        best["cost"] = ConstantAnswer(names[np.argmin(spent)], float(spent.min()))
    return best


def _subgroups(table: Table, request: Request, models: Mapping[str, Predictions]) -> Iterator[ModelSubgroup]:
    typed = decide_columns(table, request.by)
    columns = {column.name: cells_of(typed.frame, column.name) for column in typed.columns}
    columns |= {
        each.name: columns[each.name].cast(pl.Enum(each.levels)) for each in typed.columns if each.levels
    }
    for model, each in models.items():
        usual = {"any_of": OF_LABELS, "binary": OF_TWO_CLASSES}.get(
            each.objective.target.kind, OF_MORE_CLASSES
        )
        metrics = [name for name in usual if not METRICS[name].obstacle(each.outcomes)]
        yield from (
            ModelSubgroup(model, **vars(row)) for row in each.subgroups(columns, metrics, request.seed)
        )


def _details(
    source: Source, predictions: Predictions, threshold: float | None, estimates: Mapping[str, Estimate]
) -> ModelDetails:
    outcomes = predictions.outcomes
    scorer = Scorer(outcomes, predictions.weights)
    confusion = None if outcomes.decisions is None or outcomes.any_of else scorer.confusion()
    if confusion is not None and predictions.weights is None:
        confusion = confusion.astype(int)
    by_class = {
        name: json_numbers(scorer.by_class(name))
        for name in BY_CLASS
        if not METRICS[name].missing_input(outcomes)
    }
    kind = "probabilities" if outcomes.ranking is None else "ranking"
    return ModelDetails(
        kind="decisions" if predictions.scores is None else kind,
        columns=list(source.columns),
        cutoff=threshold,
        undefined={name: scorer.why_undefined(name) for name in estimates if estimates[name].value is None},
        confusion=None if confusion is None else confusion.tolist(),
        classes={
            of: {name: by_class[name][code] for name in by_class}
            for code, of in enumerate(predictions.class_names)
        },
        curves=predictions.curves(),
    )


def _findings(
    request: Request,
    task: EvaluatedTask,
    models: Mapping[str, Predictions],
    estimates: Mapping[str, Mapping[str, Estimate]],
) -> Iterator[Finding]:
    if absent := [name for name, count in task.classes.items() if not count]:
        yield Finding(
            "absent_class",
            request.truth,
            f"No row is truly of the class {listing(absent)}. Predicting it counts as a mistake, and its "
            "recall and AUC are undefined.",
        )
    for source in request.sources:
        yield from _model_findings(source, request, models[source.name], estimates[source.name])
    if next(iter(models.values())).objective.tunes:
        yield Finding(
            "threshold_reused",
            None,
            f"The cut-off for `--threshold {request.threshold}` was found on the same rows that score it, so "
            "the results that depend on it are optimistic. Check it as a fixed --threshold on other rows.",
        )
    for a, b in combinations(models, 2):
        pair = models[a], models[b]
        if any(each.scores is None for each in pair) and any(each.decisions is None for each in pair):
            yield Finding(
                "untested",
                a,
                f'There is no test between "{a}" and "{b}": one only ranks rows and the other only decides.',
            )


def _model_findings(
    source: Source, request: Request, predictions: Predictions, estimates: Mapping[str, Estimate]
) -> Iterator[Finding]:
    name, target, outcomes = source.name, predictions.objective.target, predictions.outcomes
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
