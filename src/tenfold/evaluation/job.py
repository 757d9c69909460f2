"""The steps of `evaluate`, in order."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table, cells_of
from tenfold.data.task import class_totals
from tenfold.errors import TenfoldError
from tenfold.evaluation.cautions import cautions
from tenfold.evaluation.details import details
from tenfold.evaluation.pairs import pair_tests
from tenfold.evaluation.predictions import Predictions, read_predictions
from tenfold.evaluation.request import Request
from tenfold.inference.fixed import fixed_estimates
from tenfold.inference.intervals import Estimate
from tenfold.inference.resampling import Sample
from tenfold.inference.subgroups import subgroup_estimates
from tenfold.model.question import Question
from tenfold.scoring.metrics import METRICS, applicable
from tenfold.scoring.outcomes import Outcomes
from tenfold.scoring.tally import Tally

FORMAT = 1
MOST_CLASSES_FOR_HAND_TILL = 20  # it ranks every pair of classes
OF_TWO_CLASSES = ("cost", "accuracy", "auc", "recall", "specificity", "precision", "log_loss")
OF_MORE_CLASSES = ("cost", "accuracy", "balanced_accuracy", "f1_macro", "log_loss")


@dataclass(frozen=True, eq=False)
class Evaluated:
    summary: dict[str, Any]
    outcomes: dict[str, Outcomes]
    weights: Array | None


def evaluate_table(table: Table, request: Request) -> Evaluated:
    read = read_predictions(table, request)
    question = Question.asked(read.target, None, request.cost, request.threshold, request.beta)
    if request.threshold is not None and all(each.probabilities is None for each in read.outcomes.values()):
        raise TenfoldError(
            "--threshold cuts probabilities, and no model has any: a --score counts as one only if it lies "
            "within 0 to 1. Leave out --threshold, or give the decisions with --predicted."
        )
    models, estimates, described = {}, {}, {}
    for source in request.sources:
        outcomes = replace(read.outcomes[source.name], costs=question.costs, beta=float(request.beta))
        outcomes, cutoff = _decided(outcomes, question, read.weights)
        own = _estimates(outcomes, read, request.seed)
        tally = Tally(outcomes, read.weights)
        models[source.name], estimates[source.name] = outcomes, own
        described[source.name] = {
            "kind": _kind(outcomes),
            "columns": list(source.columns),
            "cutoff": cutoff,
            "undefined": {name: tally.why_undefined(name) for name in own if own[name].value is None},
        } | details(outcomes, read.weights, read.target.names)
    sample = Sample.of(read.rows if read.groups is None else read.groups, read.weights)
    summary = {
        "format": FORMAT,
        "task": _task(table, request, read),
        "models": {model: {name: asdict(own[name]) for name in own} for model, own in estimates.items()},
        "tests": pair_tests(models, sample, request.seed),
        "baseline": _baseline(read, question.costs),
        "costs": None if question.costs is None else question.costs.tolist(),
        "beta": float(request.beta),
        "details": described,
        "by": _subgroups(table, request, read, models),
        "findings": [asdict(finding) for finding in cautions(request, read, estimates, question.tunes)],
        "seed": request.seed,
    }
    return Evaluated(summary, models, read.weights)


def _decided(outcomes: Outcomes, question: Question, weights: Array | None) -> tuple[Outcomes, float | None]:
    probabilities = outcomes.probabilities
    if probabilities is None:
        return outcomes, None
    rule = question.learn_rule(outcomes.truth, probabilities, weights) if question.tunes else question.rule
    return replace(outcomes, decisions=rule.decide(probabilities)), rule.cutoff


def _kind(outcomes: Outcomes) -> str:
    if outcomes.probabilities is not None:
        return "probabilities"
    return "decisions" if outcomes.ranking is None else "ranking"


def _estimates(outcomes: Outcomes, read: Predictions, seed: int) -> dict[str, Estimate]:
    metrics = applicable(outcomes)
    if "auc_macro" in metrics and outcomes.classes <= MOST_CLASSES_FOR_HAND_TILL:
        metrics.insert(metrics.index("auc_macro"), "auc_hand_till")
    enough_draws = max(20_000_000 // (len(read.rows) * outcomes.classes), 200)
    return fixed_estimates(outcomes, metrics, read.rows, read.weights, read.groups, seed, enough_draws)


def _task(table: Table, request: Request, read: Predictions) -> dict[str, Any]:
    target = read.target
    return {
        "data": table.name,
        "kind": target.kind,
        "truth": request.truth,
        "rows": len(read.rows),
        "classes": dict(zip(target.names, class_totals(read.truth, len(target.names)).tolist(), strict=True)),
        "positive": None if target.positive is None else target.names[target.positive],
        "weight": request.weight,
        "group": request.group,
        "groups": None if read.groups is None else int(read.groups.max()) + 1,
        "notes": list(table.notes),
    }


def _baseline(read: Predictions, costs: Array | None) -> dict[str, Any]:
    """The best that giving every row one class can do."""
    names = read.target.names
    shares = class_totals(read.truth, len(names), read.weights) / len(read.truth)
    best = {"accuracy": {"class": names[shares.argmax()], "value": float(shares.max())}}
    if costs is not None:
        spent = shares @ costs
        best["cost"] = {"class": names[np.argmin(spent)], "value": float(spent.min())}
    return best


def _subgroups(
    table: Table, request: Request, read: Predictions, models: dict[str, Outcomes]
) -> list[dict[str, Any]]:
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
        rows = subgroup_estimates(
            outcomes, columns, metrics, read.rows, read.weights, read.groups, request.seed
        )
        found += [{"model": model} | row for row in rows]
    return found
