"""The registry of metrics, in the order in which they are shown."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError, suggestion
from tenfold.scoring import conditions, counts, hierarchy, losses, pairwise, ranking, rows
from tenfold.scoring.counts import Counts
from tenfold.scoring.metric import Formula, Metric, averages
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.scoring.sums import Sums

__all__ = ["METRICS", "Metric", "applicable", "find_metric"]

_OfCounts = Callable[[Counts], Array]
_OfRanking = Callable[[Sums, int | None], Array]

_ALIASES = {"sensitivity": "recall"}
_DEEPEST_NAMED_LEVEL = 32

_NO_POSITIVES = "no row belongs to the positive class"
_NO_NEGATIVES = "every row belongs to the positive class"
_NEVER_SEEN = "the positive class neither occurs nor is predicted"


def _counted(formula: _OfCounts) -> Formula:
    return lambda sums: formula(sums.counts)


def _row_mean(by_row: Callable[..., Array], *arguments: object) -> Formula:
    return lambda sums: sums.mean(sums.outcomes.derived(by_row, *arguments))


def _overall(name: str, label: str, overall: _OfCounts, of_class: _OfCounts, **facts: Any) -> Metric:
    """A metric of the whole confusion matrix."""
    return Metric(
        name, label, _counted(overall), by_class=_counted(of_class), requires=(conditions.one_of,), **facts
    )


def _loss(name: str, label: str, loss: rows.Loss, compute: Formula | None = None, **facts: Any) -> Metric:
    compute, by_class = compute or _row_mean(rows.loss, loss), _row_mean(rows.loss_by_class, loss)
    return Metric(name, label, compute, "probabilities", "lower", by_class=by_class, **facts)


def _rate(name: str, label: str, rate: _OfCounts, evaded: float | None = None, **facts: Any) -> list[Metric]:
    """A metric of one class's counts, and its averages."""

    def of_positive(sums: Sums) -> Array:
        return rate(sums.counts)[..., sums.outcomes.positive]

    by_class = _counted(rate)
    metric = Metric(name, label, of_positive, by_class=by_class, requires=(conditions.two_classes,), **facts)
    return [metric, *averages(metric, lambda sums: rate(sums.counts.pooled()), by_class, evaded)]


def _ranked(name: str, label: str, formula: _OfRanking, **facts: Any) -> list[Metric]:
    """A metric of one class's scores, and its averages."""

    def of_positive(sums: Sums) -> Array:
        return formula(sums, sums.outcomes.positive)

    def by_class(sums: Sums) -> Array:
        return np.stack([sums.of_class(formula, of) for of in range(sums.outcomes.classes)], axis=-1)

    metric = Metric(
        name, label, of_positive, "ranking", by_class=by_class, requires=(conditions.two_classes,), **facts
    )
    return [metric, *averages(metric, lambda sums: formula(sums, None), by_class, None)]


def _of_nodes(name: str, label: str, rate: _OfCounts) -> Metric:
    return Metric(
        name, label, lambda sums: rate(hierarchy.node_counts(sums)), requires=(conditions.levels(1),)
    )


def _of_level(level: int) -> Metric:
    return Metric(
        f"accuracy_level_{level}",
        f"accuracy at level {level}",
        lambda sums: hierarchy.level_accuracy(sums)[..., level - 1],
        requires=(conditions.levels(level),),
    )


def _cost(sums: Sums) -> Array:
    cells = sums.outcomes.cells
    return sums.mean_of_cells(required(sums.outcomes.costs, "costs")[cells.true, cells.predicted])


def _auc(sums: Sums, of: int | None) -> Array:
    folds = sums.fold_steps(of)
    return ranking.auc(folds) if folds else np.full(sums.total.shape, np.nan)


# fmt: off
_ENTRIES = [
    Metric("cost", "cost", _cost, better="lower", bounds=(0.0, inf), fair=True,
           requires=(conditions.one_of, conditions.costs)),
    _loss("log_loss", "log loss", losses.log, bounds=(0.0, inf), fair=True),
    _overall("accuracy", "accuracy", counts.overall_accuracy, counts.accuracy, fair=True),
    _overall("error", "error", counts.overall_error, counts.error, better="lower", fair=True),
    _overall("balanced_accuracy", "balanced accuracy", counts.overall_balanced_accuracy,
             counts.balanced_accuracy, support="balanced", tuned=True, fair=True,
             undefined="all rows belong to one class"),
    Metric("hamming_loss", "Hamming loss", lambda sums: counts.error(sums.counts.pooled()), better="lower",
           fair=True, by_class=_counted(counts.error), requires=(conditions.any_of,)),
    Metric("subset_accuracy", "subset accuracy", _row_mean(rows.all_labels_right), fair=True,
           requires=(conditions.any_of,)),
    Metric("jaccard", "Jaccard index", _row_mean(rows.jaccard), requires=(conditions.any_of,)),
    _of_nodes("hierarchical_f1", "hierarchical F1", counts.f1),
    _of_nodes("hierarchical_precision", "hierarchical precision", counts.precision),
    _of_nodes("hierarchical_recall", "hierarchical recall", counts.recall),
    *map(_of_level, range(1, _DEEPEST_NAMED_LEVEL + 1)),
    *_ranked("auc", "AUC", _auc, support="balanced", fair=True,
             undefined="all rows belong to one class",
             undefined_in_folds="no fold holds both a positive and a negative row"),
    Metric("auc_hand_till", "Hand-Till AUC", pairwise.hand_till, "ranking", support="balanced", fair=True,
           listed=False, requires=(conditions.one_of, conditions.probabilities),
           undefined="all rows belong to one class", undefined_in_folds="no fold holds two classes"),
    *_rate("precision", "precision", counts.precision, evaded=0.0, support="predicted",
           undefined="the positive class is never predicted"),
    *_rate("recall", "recall", counts.recall, support="positives", undefined=_NO_POSITIVES),
    *_rate("specificity", "specificity", counts.specificity, support="negatives", undefined=_NO_NEGATIVES),
    *_rate("false_positive_rate", "false positive rate", counts.false_positive_rate, better="lower",
           support="negatives", undefined=_NO_NEGATIVES),
    *_rate("npv", "negative predictive value", counts.npv, evaded=0.0, support="rejected",
           undefined="the positive class is always predicted"),
    *_rate("f1", "F1", counts.f1, support="positives", tuned=True, undefined=_NEVER_SEEN),
    *_rate("f_beta", "F-beta", counts.f_beta, support="positives", tuned=True, undefined=_NEVER_SEEN),
    _overall("mcc", "MCC", counts.overall_mcc, counts.mcc, bounds=(-1.0, 1.0), support="balanced",
             tuned=True, undefined="the truth or the prediction is the same for every row"),
    _overall("kappa", "kappa", counts.overall_kappa, counts.kappa, bounds=(-1.0, 1.0), support="balanced",
             tuned=True, fair=True, undefined="the truth and the prediction are one class throughout"),
    *_ranked("average_precision", "average precision",
             lambda sums, of: ranking.average_precision(sums.steps(of)),
             support="positives", undefined=_NO_POSITIVES),
    *_ranked("break_even", "break-even point", lambda sums, of: ranking.break_even(sums.steps(of)),
             support="positives", undefined=_NO_POSITIVES),
    _loss("brier", "Brier score", losses.quadratic, _row_mean(rows.brier), fair=True),
    _loss("absolute_loss", "absolute loss", losses.absolute),
    _loss("exponential_loss", "exponential loss", losses.exponential, bounds=(0.0, inf),
          requires=(conditions.one_of,)),
]
# fmt: on

METRICS: dict[str, Metric] = {metric.name: metric for metric in _ENTRIES}


def applicable(outcomes: Outcomes) -> list[str]:
    """The metrics to show. Averages over two classes can be asked for, but are not among them."""
    return [
        name
        for name, metric in METRICS.items()
        if metric.listed
        and not metric.obstacle(outcomes)
        and (metric.average is None or outcomes.positive is None)
    ]


def named(name: str) -> Metric | None:
    """The metric of that name or alias, in any case, whether or not it applies."""
    folded = name.strip().casefold()
    stem, joint, average = folded.partition("_")
    return METRICS.get(_ALIASES.get(stem, stem) + joint + average)


def find_metric(name: str, outcomes: Outcomes) -> Metric:
    """The metric that a user named, or an error that says what to ask for."""
    metric = named(name)
    if metric is None:
        raise TenfoldError(f'There is no metric "{name}". {suggestion(name, applicable(outcomes), most=60)}')
    obstacle = metric.obstacle(outcomes)
    if obstacle is None:
        return metric
    choices = applicable(outcomes)
    forms = [f"`{choice}`" for choice in choices if METRICS[choice].base == metric.base]
    remedy = f"Use {' or '.join(forms)}." if forms else suggestion("", choices)
    raise TenfoldError(f'The metric "{metric.name}" {obstacle}. {remedy}')
