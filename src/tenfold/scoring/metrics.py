"""The metrics, in the order in which they are shown, and the scorer that computes them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, Literal

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError, suggestion
from tenfold.scoring import conditions, confusion, losses, ranking
from tenfold.scoring.arithmetic import dot, ratio
from tenfold.scoring.confusion import Counts
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.scoring.sums import Sums, hand_till, level_accuracy, node_counts

Formula = Callable[[Sums], Array]
Average = Literal["micro", "macro", "weighted"]

_OfCounts = Callable[[Counts], Array]
_OfRanking = Callable[[Sums, int | None], Array]

_ALIASES = {"sensitivity": "recall"}
_DEEPEST_NAMED_LEVEL = 32

_NO_POSITIVES = "no row belongs to the positive class"
_NO_NEGATIVES = "every row belongs to the positive class"
_NEVER_SEEN = "the positive class neither occurs nor is predicted"


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    compute: Formula = field(repr=False, compare=False)
    needs: Literal["decisions", "probabilities", "ranking"] = "decisions"
    better: Literal["higher", "lower"] = "higher"
    bounds: tuple[float, float] = (0.0, 1.0)
    # The count that limits its precision.
    support: Literal["rows", "balanced", "positives", "negatives", "predicted", "rejected"] = "rows"
    tuned: bool = False  # a cut-off should be chosen for it
    constant_baseline: bool = (
        False  # on noise nothing beats the best constant prediction, whose value is defined
    )
    listed: bool = True  # shown without being asked for
    base: str = ""  # the metric that it averages, or else its own name
    average: Average | None = None
    by_class: Formula | None = field(default=None, repr=False, compare=False)
    requires: tuple[conditions.Condition, ...] = field(default=(), repr=False, compare=False)
    undefined: str = "there are no rows"  # why it can be NaN
    undefined_in_folds: str = ""  # the same, for a metric that is taken within folds

    def __post_init__(self) -> None:
        object.__setattr__(self, "base", self.base or self.name)

    def obstacle(self, outcomes: Outcomes) -> str | None:
        """Why the metric does not apply, as the rest of a sentence that starts with its name."""
        lacks = (condition(outcomes) for condition in (*self.requires, conditions.NEEDS[self.needs]))
        return next(filter(None, lacks), None)


def averages(metric: Metric, pooled: Formula, by_class: Formula, zero_division: float | None) -> list[Metric]:
    """The macro, micro and weighted forms.

    `zero_division` is what a class scores where the model's own decisions leave its value undefined. With None,
    only the truth can do that, so leaving the class out favours no model.
    """

    def mean(sums: Sums, shares: Array) -> Array:
        values = by_class(sums)
        if zero_division is not None:
            values = np.nan_to_num(values, nan=zero_division)
        shares = np.where(np.isnan(values), 0.0, shares)
        return ratio(dot(np.nan_to_num(values), shares), shares.sum(-1))

    def macro(sums: Sums) -> Array:
        seen = sums.actual + sums.counts.predicted if metric.needs == "decisions" else sums.actual
        return mean(sums, seen > 0)

    def form(average: Average, compute: Formula) -> Metric:
        return replace(
            metric,
            name=f"{metric.name}_{average}",
            label=f"{average} {metric.label}",
            compute=compute,
            average=average,
            support="rows",
            requires=(),
            undefined="no class has a value to average",
        )

    # Pooling compares the scores of different classes, so they must be on one scale.
    common_scale = (conditions.probabilities,) if metric.needs == "ranking" else ()
    return [
        replace(form("macro", macro), support="balanced"),
        replace(form("micro", pooled), constant_baseline=False, requires=common_scale),
        form("weighted", lambda sums: mean(sums, sums.actual)),
    ]


def _counted(formula: _OfCounts) -> Formula:
    return lambda sums: formula(sums.counts)


def _row_mean(by_row: Callable[..., Array], *arguments: object) -> Formula:
    return lambda sums: sums.mean(sums.outcomes.derived(by_row, *arguments))


def _overall(name: str, label: str, overall: _OfCounts, of_class: _OfCounts, **facts: Any) -> Metric:
    """A metric of the whole confusion matrix."""
    return Metric(
        name, label, _counted(overall), by_class=_counted(of_class), requires=(conditions.one_of,), **facts
    )


def _loss(name: str, label: str, loss: losses.Loss, compute: Formula | None = None, **facts: Any) -> Metric:
    compute, by_class = compute or _row_mean(losses.loss, loss), _row_mean(losses.loss_by_class, loss)
    return Metric(name, label, compute, "probabilities", "lower", by_class=by_class, **facts)


def _rate(
    name: str, label: str, rate: _OfCounts, zero_division: float | None = None, **facts: Any
) -> list[Metric]:
    """A metric of one class's counts, and its averages."""

    def of_positive(sums: Sums) -> Array:
        return rate(sums.counts)[..., sums.outcomes.positive]

    by_class = _counted(rate)
    metric = Metric(name, label, of_positive, by_class=by_class, requires=(conditions.two_classes,), **facts)
    return [metric, *averages(metric, lambda sums: rate(sums.counts.pooled()), by_class, zero_division)]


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
    return Metric(name, label, lambda sums: rate(node_counts(sums)), requires=(conditions.levels(1),))


def _of_level(level: int) -> Metric:
    return Metric(
        f"accuracy_level_{level}",
        f"accuracy at level {level}",
        lambda sums: level_accuracy(sums)[..., level - 1],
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
    Metric("cost", "cost", _cost, better="lower", bounds=(0.0, inf), constant_baseline=True,
           requires=(conditions.one_of, conditions.costs)),
    _loss("log_loss", "log loss", losses.log, bounds=(0.0, inf), constant_baseline=True),
    _overall("accuracy", "accuracy", confusion.overall_accuracy, confusion.accuracy, constant_baseline=True),
    _overall("error", "error", confusion.overall_error, confusion.error, better="lower", constant_baseline=True),
    _overall("balanced_accuracy", "balanced accuracy", confusion.overall_balanced_accuracy,
             confusion.balanced_accuracy, support="balanced", tuned=True, constant_baseline=True,
             undefined="all rows belong to one class"),
    Metric("hamming_loss", "Hamming loss", lambda sums: confusion.error(sums.counts.pooled()), better="lower",
           constant_baseline=True, by_class=_counted(confusion.error), requires=(conditions.any_of,)),
    Metric("subset_accuracy", "subset accuracy", _row_mean(losses.all_labels_right), constant_baseline=True,
           requires=(conditions.any_of,)),
    Metric("jaccard", "Jaccard index", _row_mean(losses.jaccard), requires=(conditions.any_of,)),
    _of_nodes("hierarchical_f1", "hierarchical F1", confusion.f1),
    _of_nodes("hierarchical_precision", "hierarchical precision", confusion.precision),
    _of_nodes("hierarchical_recall", "hierarchical recall", confusion.recall),
    *map(_of_level, range(1, _DEEPEST_NAMED_LEVEL + 1)),
    *_ranked("auc", "AUC", _auc, support="balanced", constant_baseline=True,
             undefined="all rows belong to one class",
             undefined_in_folds="no fold holds both a positive and a negative row"),
    Metric("auc_hand_till", "Hand-Till AUC", hand_till, "ranking", support="balanced", constant_baseline=True,
           listed=False, requires=(conditions.one_of, conditions.probabilities),
           undefined="all rows belong to one class", undefined_in_folds="no fold holds two classes"),
    *_rate("precision", "precision", confusion.precision, zero_division=0.0, support="predicted",
           undefined="the positive class is never predicted"),
    *_rate("recall", "recall", confusion.recall, support="positives", undefined=_NO_POSITIVES),
    *_rate("specificity", "specificity", confusion.specificity, support="negatives", undefined=_NO_NEGATIVES),
    *_rate("false_positive_rate", "false positive rate", confusion.false_positive_rate, better="lower",
           support="negatives", undefined=_NO_NEGATIVES),
    *_rate("npv", "negative predictive value", confusion.npv, zero_division=0.0, support="rejected",
           undefined="the positive class is always predicted"),
    *_rate("f1", "F1", confusion.f1, support="positives", tuned=True, undefined=_NEVER_SEEN),
    *_rate("f_beta", "F-beta", confusion.f_beta, support="positives", tuned=True, undefined=_NEVER_SEEN),
    _overall("mcc", "MCC", confusion.overall_mcc, confusion.mcc, bounds=(-1.0, 1.0), support="balanced",
             tuned=True, undefined="the truth or the prediction is the same for every row"),
    _overall("kappa", "kappa", confusion.overall_kappa, confusion.kappa, bounds=(-1.0, 1.0),
             support="balanced", tuned=True, constant_baseline=True,
             undefined="the truth and the prediction are one class throughout"),
    *_ranked("average_precision", "average precision",
             lambda sums, of: ranking.average_precision(sums.steps(of)),
             support="positives", undefined=_NO_POSITIVES),
    *_ranked("break_even", "break-even point", lambda sums, of: ranking.break_even(sums.steps(of)),
             support="positives", undefined=_NO_POSITIVES),
    _loss("brier", "Brier score", losses.quadratic, _row_mean(losses.brier), constant_baseline=True),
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


class Scorer:
    """Weights are None, (N,), or (B, N) for B draws or folds, which puts an axis of B first in results."""

    def __init__(self, outcomes: Outcomes, weights: Array | None = None) -> None:
        self.outcomes = outcomes
        self._sums = Sums(outcomes, weights)

    def value(self, name: str) -> Array:
        """The metric, of shape () or (B,). NaN where it is undefined."""
        return np.array(find_metric(name, self.outcomes).compute(self._sums), dtype=float)

    def by_class(self, base_name: str) -> Array:
        """(..., classes): the metric for each class against the rest."""
        metric = named(base_name) or find_metric(base_name, self.outcomes)
        if metric.by_class is None:
            raise TenfoldError(f'The metric "{metric.name}" has no value for each class.')
        return metric.by_class(self._sums)

    def confusion(self) -> Array:
        """(..., true, predicted): weighted counts of one-of decisions."""
        if self.outcomes.any_of:
            raise TenfoldError("A confusion matrix needs exactly one class a row.")
        cells, classes = self.outcomes.cells, self.outcomes.classes
        matrix = np.zeros((*self._sums.total.shape, classes, classes))
        matrix[..., cells.true, cells.predicted] = self._sums.cell_weights
        return matrix

    def level_accuracy(self) -> Array:
        """(..., depth): the share of rows that are right down to each level of the hierarchy."""
        return level_accuracy(self._sums)

    def why_undefined(self, name: str) -> str:
        """The reason for a NaN, as a clause that can follow "undefined because"."""
        metric = named(name) or find_metric(name, self.outcomes)
        if obstacle := metric.obstacle(self.outcomes):
            return f"it {obstacle}"
        if not self._sums.total.any():
            return "there are no rows"
        if self.outcomes.folds is not None and metric.undefined_in_folds:
            return metric.undefined_in_folds
        return metric.undefined

    def why_undefined_for_class(self, base_name: str) -> str:
        """The same for a NaN of `by_class`."""
        metric = named(base_name) or find_metric(base_name, self.outcomes)
        if self.outcomes.folds is not None and metric.undefined_in_folds:
            return "no fold holds both a row of this class and a row of another"
        if metric.name in ("auc", "balanced_accuracy"):
            return "no row, or every row, belongs to this class"
        if metric.support == "balanced":
            return "this class is true of no row or of all, or predicted for none or for all"
        return metric.undefined.replace("the positive class", "this class")
