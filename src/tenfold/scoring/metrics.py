"""The metrics, in the order in which they are shown, and the scorer that computes them.

To add a metric, add one entry to `_ENTRIES`: a `Metric`, or a call of the function that builds its kind.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Any, Literal

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError, suggestion
from tenfold.scoring import calibration, conditions, confusion, losses, ranking
from tenfold.scoring.arithmetic import dot, ratio, sum_by_group
from tenfold.scoring.confusion import Counts
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.scoring.ranking import RankCounts

Formula = Callable[["Scorer"], Array]
Average = Literal["micro", "macro", "weighted"]

OfCounts = Callable[[Counts], Array]
OfRanking = Callable[["Scorer", int | None], Array]
OfCalibration = Callable[[Outcomes, Array], calibration.Coefficient]
_ByAverage = Mapping[Average, Mapping[str, Any]]

_ALIASES = {"sensitivity": "recall"}
_DEEPEST_NAMED_LEVEL = 32  # of accuracy_level_N; deeper than any likely hierarchy

_NO_POSITIVES = "no row belongs to {positive}"
_NO_NEGATIVES = "every row belongs to {positive}"
_NEVER_SEEN = "{positive} neither occurs nor is predicted"
_ONE_CLASS = "all rows belong to one class"
_NONE_OR_ALL = "no row, or every row, belongs to this class"
_CONSTANT = "this class is true of no row or of all, or predicted for none or for all"


@dataclass(frozen=True)
class Metric:
    """All that is known about a metric. Only the name, the label and the formula have no default."""

    name: str
    label: str
    compute: Formula = field(repr=False, compare=False)
    _: KW_ONLY

    # Where it applies, and its values
    needs: Literal["decisions", "probabilities", "ranking"] = "decisions"
    requires: tuple[conditions.Condition, ...] = field(default=(), repr=False, compare=False)
    better: Literal["higher", "lower"] = "higher"
    ranks: bool = True  # False where neither more nor less is better
    bounds: tuple[float, float] = (0.0, 1.0)
    base: str = ""  # the metric that it is a form of, or else its own name
    average: Average | None = None
    by_class: Formula | None = field(default=None, repr=False, compare=False)
    mean_loss: bool = False  # the mean over rows of a loss of their probabilities

    # Thresholds
    tuned: bool = False  # ranking by it learns the threshold that maximizes `of_counts`
    of_counts: OfCounts | None = field(default=None, repr=False, compare=False)  # one class against the rest

    # Intervals and tests. Weighted, grouped or repeated rows always get the bootstrap.
    interval: Literal["bootstrap", "wilson", "delong"] = "bootstrap"
    # The rows whose number limits its precision. For "wilson", those of which it is a share.
    support: Literal["rows", "balanced", "positives", "negatives", "predicted", "rejected"] = "rows"
    # For a mean loss with no upper bound: what each row would lose if its truth were the worst possible.
    worst_loss: Callable[[Outcomes], Array] | None = field(default=None, repr=False, compare=False)
    coefficient: OfCalibration | None = field(default=None, repr=False, compare=False)  # for Wald's interval
    # For a metric that itself picks a best value: from the scorers of the rows drawn, and of those left out.
    out_of_bag: Callable[[Scorer, Scorer], Array] | None = field(default=None, repr=False, compare=False)
    right_or_wrong: bool = False  # it counts rows that are right, or wrong, so McNemar's test applies
    constant_baseline: bool = False  # on noise, nothing beats the best constant prediction

    # Wording
    definition: str = ""  # for the manual's list; an average and a deeper level need none
    listed: bool = True  # shown without being asked for
    brief: bool = True  # also shown where the terminal keeps to the essentials
    percent: bool = False  # shown as 93.1%, not as 0.931
    short_label: str = ""  # for a narrow column; by default the label
    meaning: str = ""  # a few plain words, which may hold "{positive}"; by default which way is better
    undefined: str = "there are no rows"  # why it can be NaN
    undefined_for_class: str = ""  # the same for `by_class`; by default `undefined`
    undefined_in_folds: str = ""  # the same, for a metric that is taken within folds

    def __post_init__(self) -> None:
        if self.tuned and (self.of_counts is None or self.better != "higher"):
            raise ValueError(f"To be tuned, {self.name} needs `of_counts`, and higher must be better.")
        defaults = {
            "base": self.name,
            "short_label": self.label,
            "meaning": f"{self.better} is better",
            "undefined_for_class": self.undefined.format(positive="this class"),
        }
        for name, default in defaults.items():
            object.__setattr__(self, name, getattr(self, name) or default)

    def range_on(self, outcomes: Outcomes) -> tuple[float, float]:
        """The `bounds`, which for a cost are the least and the greatest in its table."""
        if conditions.costs in self.requires and outcomes.costs is not None:
            every = np.append(outcomes.costs, [] if outcomes.row_costs is None else outcomes.row_costs)
            return float(every.min()), float(every.max())
        return self.bounds

    def missing_input(self, outcomes: Outcomes) -> str | None:
        """The part of `obstacle` that also holds for `by_class`: no decisions, probabilities or scores."""
        return conditions.NEEDS[self.needs](outcomes)

    def obstacle(self, outcomes: Outcomes) -> str | None:
        """Why the metric does not apply, as the rest of a sentence that starts with its name."""
        lacks = (condition(outcomes) for condition in (*self.requires, self.missing_input))
        return next(filter(None, lacks), None)


def _with_averages(
    metric: Metric, pooled: Formula, by_class: Formula, zero_division: float | None, own: _ByAverage
) -> list[Metric]:
    """The metric and its macro, micro and weighted forms, which inherit its facts but for their `own`.

    `zero_division` is what a class scores where the model's own decisions leave its value undefined. With
    None, only the truth can do that, so leaving the class out favours no model.
    """

    def mean(scorer: Scorer, shares: Array) -> Array:
        values = by_class(scorer)
        if zero_division is not None:
            values = np.nan_to_num(values, nan=zero_division)
        shares = np.where(np.isnan(values), 0.0, shares)
        return ratio(dot(np.nan_to_num(values), shares), shares.sum(-1))

    def macro(scorer: Scorer) -> Array:
        seen = scorer.actual + scorer.counts.predicted if metric.needs == "decisions" else scorer.actual
        return mean(scorer, seen > 0)

    def form(average: Average, compute: Formula, **facts: Any) -> Metric:
        usual = {"support": "rows", "requires": (), "interval": "bootstrap", "short_label": "", "meaning": ""}
        return replace(
            metric,
            name=f"{metric.name}_{average}",
            label=f"{average} {metric.label}",
            compute=compute,
            average=average,
            undefined="no class has a value to average",
            **{**usual, **facts, **own.get(average, {})},
        )

    # Pooling compares the scores of different classes, so they must be on one scale.
    common_scale = (conditions.probabilities,) if metric.needs == "ranking" else ()
    return [
        metric,
        form("macro", macro, support="balanced"),
        form("micro", pooled, constant_baseline=False, requires=common_scale),
        form("weighted", lambda scorer: mean(scorer, scorer.actual)),
    ]


def _counted(formula: OfCounts) -> Formula:
    return lambda scorer: formula(scorer.counts)


def _row_mean(by_row: Callable[..., Array], *arguments: object) -> Formula:
    return lambda scorer: scorer.mean(scorer.outcomes.derived(by_row, *arguments))


def _overall(name: str, label: str, overall: OfCounts, of_class: OfCounts, **facts: Any) -> Metric:
    """A metric of the whole confusion matrix."""
    facts |= {"of_counts": of_class, "by_class": _counted(of_class), "requires": (conditions.one_of,)}
    return Metric(name, label, _counted(overall), **facts)


def _loss(name: str, label: str, loss: losses.Loss, compute: Formula | None = None, **facts: Any) -> Metric:
    """The mean over rows of a loss of the probability that was given to the truth."""
    compute, by_class = compute or _row_mean(losses.loss, loss), _row_mean(losses.loss_by_class, loss)
    facts |= {"needs": "probabilities", "better": "lower", "by_class": by_class, "mean_loss": True}
    return Metric(name, label, compute, **facts)


def _rate(
    name: str,
    label: str,
    rate: OfCounts,
    zero_division: float | None = None,
    averages: _ByAverage | None = None,
    **facts: Any,
) -> list[Metric]:
    """A metric of one class's counts, and its averages."""
    by_class = _counted(rate)
    facts |= {"of_counts": rate, "by_class": by_class, "requires": (conditions.two_classes,)}
    metric = Metric(name, label, lambda scorer: by_class(scorer)[..., scorer.outcomes.positive], **facts)
    return _with_averages(
        metric, lambda scorer: rate(scorer.counts.pooled()), by_class, zero_division, averages or {}
    )


def _ranked(name: str, label: str, formula: OfRanking, **facts: Any) -> list[Metric]:
    """A metric of one class's scores, and its averages."""

    def of_positive(scorer: Scorer) -> Array:
        return formula(scorer, scorer.outcomes.positive)

    def by_class(scorer: Scorer) -> Array:
        return np.stack([scorer.of_class(formula, of) for of in range(scorer.outcomes.classes)], axis=-1)

    facts |= {"needs": "ranking", "by_class": by_class, "requires": (conditions.two_classes,)}
    metric = Metric(name, label, of_positive, **facts)
    return _with_averages(metric, lambda scorer: formula(scorer, None), by_class, None, {})


def _of_nodes(name: str, label: str, rate: OfCounts, **facts: Any) -> Metric:
    """A metric of the nodes on the true and the predicted path in a hierarchy."""

    def compute(scorer: Scorer) -> Array:
        outcomes = scorer.outcomes
        return rate(outcomes.cells.node_counts(_paths(outcomes), scorer.cell_weights, outcomes.beta))

    return Metric(name, label, compute, requires=(conditions.levels(1),), **facts)


def _of_level(level: int) -> Metric:
    return Metric(
        f"accuracy_level_{level}",
        f"accuracy at level {level}",
        lambda scorer: scorer.level_accuracy()[..., level - 1],
        requires=(conditions.levels(level),),
        interval="wilson",
        percent=True,
        meaning="rows that are right down to there",
        definition="Share of rows right at a hierarchy's top. Likewise down to level 2, 3 and so on"
        if level == 1
        else "",
    )


def _of_calibration(name: str, label: str, coefficient: OfCalibration, **facts: Any) -> Metric:
    def compute(scorer: Scorer) -> Array:
        weights = np.ones(len(scorer.outcomes.truth)) if scorer.weights is None else scorer.weights
        fitted = (coefficient(scorer.outcomes, each) for each in np.atleast_2d(weights))
        return np.reshape([each.natural(each.value) for each in fitted], scorer.total.shape)

    facts |= {"needs": "probabilities", "requires": (conditions.two_classes,), "coefficient": coefficient}
    return Metric(name, label, compute, ranks=False, brief=False, **facts)


def _positive_rate(scorer: Scorer) -> Array:
    return ratio(scorer.counts.predicted[..., scorer.outcomes.positive], scorer.total)


def _cost(scorer: Scorer) -> Array:
    if scorer.outcomes.row_costs is not None:
        return scorer.mean(scorer.outcomes.derived(losses.row_cost))
    cells = scorer.outcomes.cells
    return scorer.mean_of_cells(required(scorer.outcomes.costs, "costs")[cells.true, cells.predicted])


def _paths(outcomes: Outcomes) -> Array:
    return required(outcomes.paths, "levels of a hierarchy")


def _hand_till(scorer: Scorer) -> Array:
    return ranking.hand_till(scorer.outcomes.pair_orders(), scorer.weights)


def _auc(scorer: Scorer, of: int | None) -> Array:
    folds = scorer.fold_rank_counts(of)
    return ranking.auc(folds) if folds else np.full(scorer.total.shape, np.nan)


# With one class a row, such an average is accuracy under another name.
_LIKE_ACCURACY = {"interval": "wilson"}

# Each entry gives its name, label and formula; then how it behaves; then its wording.
# fmt: off
_ENTRIES = [
    Metric("cost", "cost", _cost,
        requires=(conditions.one_of, conditions.costs), better="lower", bounds=(0.0, inf),
        worst_loss=losses.dearest, constant_baseline=True,
        meaning="a row on average, in the costs' own units",
        definition="Mean of `costs[true, predicted]`, which may differ by row"),

    _loss("log_loss", "log loss", losses.log,
        bounds=(0.0, inf), worst_loss=losses.worst(losses.log), constant_baseline=True,
        meaning="error in the probabilities",
        definition="Mean of -ln p, with p raised to at least 1e-6"),

    _overall("accuracy", "accuracy", confusion.overall_accuracy, confusion.accuracy,
        interval="wilson", right_or_wrong=True, constant_baseline=True,
        percent=True, meaning="rows given the right class",
        definition="Share of rows decided rightly"),

    _overall("error", "error", confusion.overall_error, confusion.error,
        better="lower", interval="wilson", right_or_wrong=True, constant_baseline=True,
        percent=True,
        definition="Share of rows decided wrongly"),

    _overall("balanced_accuracy", "balanced accuracy",
        confusion.overall_balanced_accuracy, confusion.balanced_accuracy,
        tuned=True, support="balanced", constant_baseline=True,
        percent=True, short_label="balanced", meaning="accuracy if classes were equal",
        undefined=_ONE_CLASS, undefined_for_class=_NONE_OR_ALL,
        definition="Mean recall of the classes that occur"),

    Metric("hamming_loss", "Hamming loss", lambda scorer: confusion.error(scorer.counts.pooled()),
        requires=(conditions.any_of,), better="lower", by_class=_counted(confusion.error),
        constant_baseline=True,
        percent=True, meaning="yes-or-no answers that are wrong",
        definition="For several labels: share of row-label pairs decided wrongly"),

    Metric("subset_accuracy", "subset accuracy", _row_mean(losses.all_labels_right),
        requires=(conditions.any_of,), interval="wilson", right_or_wrong=True, constant_baseline=True,
        percent=True, meaning="rows with every label right",
        definition="For several labels: share of rows with every label right"),

    Metric("jaccard", "Jaccard index", _row_mean(losses.jaccard),
        requires=(conditions.any_of,),
        definition="For several labels: a row's true and predicted ones over its true or predicted, or 1"),

    _of_nodes("hierarchical_f1", "hierarchical F1", confusion.f1,
        meaning="balances precision and recall",
        definition="F1 of the nodes on the true and the predicted path"),

    _of_nodes("hierarchical_precision", "hierarchical precision", confusion.precision,
        meaning="steps of its path that are right",
        definition="Share of the predicted paths' nodes that are on the true path"),

    _of_nodes("hierarchical_recall", "hierarchical recall", confusion.recall,
        meaning="steps of the true path that it finds",
        definition="Share of the true paths' nodes that are on the predicted path"),

    *map(_of_level, range(1, _DEEPEST_NAMED_LEVEL + 1)),

    *_ranked("auc", "AUC", _auc,
        interval="delong", support="balanced", constant_baseline=True,
        meaning="how well it ranks; 0.5 is chance", undefined=_ONE_CLASS, undefined_for_class=_NONE_OR_ALL,
        undefined_in_folds="no fold holds both a positive and a negative row",
        definition="Share of positive-negative pairs in which the positive scores higher; a tie counts half"),

    Metric("auc_hand_till", "Hand-Till AUC", _hand_till,
        needs="ranking", requires=(conditions.one_of, conditions.probabilities),
        support="balanced", constant_baseline=True,
        listed=False, undefined=_ONE_CLASS, undefined_in_folds="no fold holds two classes",
        definition="Mean AUC over pairs of classes, which does not move with the class shares"),

    *_rate("precision", "precision", confusion.precision,
        zero_division=0.0, interval="wilson", support="predicted", averages={"micro": _LIKE_ACCURACY},
        percent=True, meaning="right when it says {positive}", undefined="{positive} is never predicted",
        definition="TP / (TP + FP)"),

    *_rate("recall", "recall", confusion.recall,
        interval="wilson", support="positives",
        averages={"micro": _LIKE_ACCURACY, "weighted": _LIKE_ACCURACY},
        percent=True, meaning="share of {positive} that it finds", undefined=_NO_POSITIVES,
        definition="TP / (TP + FN). It may also be named `sensitivity`"),

    *_rate("specificity", "specificity", confusion.specificity,
        interval="wilson", support="negatives",
        percent=True, meaning="share of the rest that it clears", undefined=_NO_NEGATIVES,
        definition="TN / (TN + FP)"),

    *_rate("false_positive_rate", "false positive rate", confusion.false_positive_rate,
        better="lower", interval="wilson", support="negatives",
        percent=True, undefined=_NO_NEGATIVES,
        definition="FP / (TN + FP)"),

    *_rate("npv", "negative predictive value", confusion.npv,
        zero_division=0.0, interval="wilson", support="rejected",
        percent=True, undefined="{positive} is always predicted",
        definition="Negative predictive value: TN / (TN + FN)"),

    *_rate("f1", "F1", confusion.f1,
        tuned=True, support="positives",
        averages={"micro": _LIKE_ACCURACY | {"meaning": "precision and recall, labels pooled"},
                  "macro": {"meaning": "precision and recall, label by label"}},
        undefined=_NEVER_SEEN,
        definition="2 TP / (2 TP + FN + FP)"),

    *_rate("f_beta", "F-beta", confusion.f_beta,
        tuned=True, support="positives", averages={"micro": _LIKE_ACCURACY},
        undefined=_NEVER_SEEN,
        definition="(1 + b²) TP / ((1 + b²) TP + b² FN + FP), where b is `--beta`"),

    _overall("mcc", "MCC", confusion.overall_mcc, confusion.mcc,
        bounds=(-1.0, 1.0), tuned=True, support="balanced",
        undefined="the truth or the prediction is the same for every row", undefined_for_class=_CONSTANT,
        definition="Matthews correlation; Gorodkin's form for more than two classes"),

    _overall("kappa", "kappa", confusion.overall_kappa, confusion.kappa,
        bounds=(-1.0, 1.0), tuned=True, support="balanced", constant_baseline=True,
        undefined="the truth and the prediction are one class throughout", undefined_for_class=_CONSTANT,
        definition="Cohen's kappa"),

    *_ranked("average_precision", "average precision",
        lambda scorer, of: ranking.average_precision(scorer.rank_counts(of)),
        support="positives",
        undefined=_NO_POSITIVES,
        definition="Sum, over distinct scores, of the gain in recall times the precision"),

    *_ranked("break_even", "break-even point",
        lambda scorer, of: ranking.break_even(scorer.rank_counts(of)),
        support="positives",
        undefined=_NO_POSITIVES,
        definition="Precision on predicting as many rows as are positive; ties are taken in proportion"),

    _loss("brier", "Brier score", losses.quadratic, _row_mean(losses.brier),
        constant_baseline=True,
        definition="Mean of half the squared error summed over classes, so from 0 to 1"),

    _loss("absolute_loss", "absolute loss", losses.absolute,
        definition="Mean of 1 - p"),

    _loss("exponential_loss", "exponential loss", losses.exponential,
        requires=(conditions.one_of,), bounds=(0.0, inf), worst_loss=losses.worst(losses.exponential),
        definition="Mean of √((1 - p) / p), with p at least 1e-6: AdaBoost's loss at half the log-odds"),
    Metric("ks", "KS statistic", lambda scorer: ranking.ks(scorer.rank_counts(scorer.outcomes.positive)),
        needs="ranking", requires=(conditions.two_classes,), support="balanced",
        out_of_bag=lambda *scorers: ranking.ks_out_of_bag(
            *(each.rank_counts(each.outcomes.positive) for each in scorers)),
        brief=False, meaning="how far apart the classes' scores lie", undefined=_ONE_CLASS,
        definition="The widest gap between two classes' cumulative distributions of the score"),
    _of_calibration("calibration_slope", "calibration slope", calibration.slope,
        bounds=(-inf, inf), meaning="1 is ideal; less is overconfident",
        undefined="the probabilities are constant, or the classes' probabilities do not overlap",
        definition="The slope of a logistic regression of the truth on the predicted log-odds"),
    _of_calibration("calibration_intercept", "calibration intercept", calibration.intercept,
        bounds=(-inf, inf), meaning="0 is ideal; more is underpredicting", undefined=_ONE_CLASS,
        definition="The intercept of that regression, with its slope held at 1"),
    _of_calibration("observed_expected", "observed over expected", calibration.observed_over_expected,
        bounds=(0.0, inf), meaning="1 is ideal; more is underpredicting",
        undefined="every probability of {positive} is 0",
        definition="Positive rows over the sum of all rows' probabilities"),
    Metric("positive_rate", "share flagged", _positive_rate,
        requires=(conditions.two_classes,), ranks=False, interval="wilson",
        listed=False, percent=True, meaning="rows that it calls {positive}",
        definition="Share of rows that are called positive. It is given for subgroups"),
]
# fmt: on

METRICS: dict[str, Metric] = {metric.name: metric for metric in _ENTRIES}

# Estimates of the error that also count the training rows. Only a bootstrap run has them, on its leaderboard.
BOOTSTRAP_ERRORS = {
    name: replace(METRICS["error"], name=name, label=f"{short} error", short_label=short)
    for name, short in (("error_632", ".632"), ("error_632_plus", ".632+"))
}
# For wording any score that a summary holds. What can be asked for and computed is in METRICS.
REPORTED: Mapping[str, Metric] = ChainMap(METRICS, BOOTSTRAP_ERRORS)


def applicable(outcomes: Outcomes) -> list[str]:
    """The metrics to show. Averages over two classes can be asked for, but are not among them."""
    return [
        name
        for name, metric in METRICS.items()
        if metric.listed
        and not metric.obstacle(outcomes)
        and (metric.average is None or outcomes.positive is None)
    ]


def named_metric(name: str) -> Metric | None:
    """The metric of that name or alias, in any case, whether or not it applies."""
    folded = name.strip().casefold()
    stem, joint, average = folded.partition("_")
    return METRICS.get(_ALIASES.get(stem, stem) + joint + average)


def find_metric(name: str, outcomes: Outcomes) -> Metric:
    """The metric that a user named, or an error that says what to ask for."""
    metric = named_metric(name)
    if metric is None:
        raise TenfoldError(f'There is no metric "{name}". {suggestion(name, applicable(outcomes), most=60)}')
    obstacle = metric.obstacle(outcomes)
    if obstacle is None:
        return metric
    choices = applicable(outcomes)
    forms = [f"`{choice}`" for choice in choices if METRICS[choice].base == metric.base]
    remedy = f"Use {' or '.join(forms)}." if forms else suggestion("", choices)
    raise TenfoldError(f'The metric "{metric.name}" {obstacle}. {remedy}')


def ranking_metric(name: str, outcomes: Outcomes) -> Metric:
    """As `find_metric`, for saying which of several models is better."""
    metric = find_metric(name, outcomes)
    if not metric.ranks:
        raise TenfoldError(
            f"Models cannot be ranked by {metric.name}, since neither more nor less is better. "
            "For the quality of probabilities, use `--metric log_loss` or `--metric brier`."
        )
    return metric


class Scorer:
    """Computes metrics of outcomes under weights, and keeps the sums that their formulas share.

    Weights are None, (N,), or (B, N) for B draws or folds, which puts an axis of B first in every result.
    """

    def __init__(self, outcomes: Outcomes, weights: Array | None = None) -> None:
        self.outcomes: Outcomes = outcomes
        self.weights = None if weights is None else np.ascontiguousarray(weights, dtype=float)
        if self.weights is not None and self.weights.shape[-1] != len(outcomes.truth):
            raise ValueError(f"Weights of shape {self.weights.shape} do not fit {len(outcomes.truth)} rows.")
        self._rank_counts: dict[int | None, RankCounts] = {}
        self._of_class: dict[tuple[object, int], Array] = {}

    def value(self, name: str) -> Array:
        """The metric, of shape () or (B,). NaN where it is undefined."""
        return np.array(find_metric(name, self.outcomes).compute(self), dtype=float)

    def by_class(self, base_name: str) -> Array:
        """(..., classes): the metric for each class against the rest."""
        metric = named_metric(base_name) or find_metric(base_name, self.outcomes)
        if metric.by_class is None:
            raise TenfoldError(f'The metric "{metric.name}" has no value for each class.')
        return metric.by_class(self)

    def confusion(self) -> Array:
        """(..., true, predicted): weighted counts of one-of decisions."""
        if self.outcomes.any_of:
            raise TenfoldError("A confusion matrix needs exactly one class a row.")
        cells, classes = self.outcomes.cells, self.outcomes.classes
        matrix = np.zeros((*self.total.shape, classes, classes))
        matrix[..., cells.true, cells.predicted] = self.cell_weights
        return matrix

    def level_accuracy(self) -> Array:
        """(..., depth): the share of rows that are right down to each level of the hierarchy."""
        return self.mean_of_cells(self.outcomes.cells.agreement(_paths(self.outcomes)))

    def why_undefined(self, name: str) -> str:
        """The reason for a NaN, as a clause that can follow "undefined because"."""
        metric = named_metric(name) or find_metric(name, self.outcomes)
        if obstacle := metric.obstacle(self.outcomes):
            return f"it {obstacle}"
        if not self.total.any():
            return "there are no rows"
        if self.outcomes.folds is not None and metric.undefined_in_folds:
            return metric.undefined_in_folds
        return metric.undefined.format(positive="the positive class")

    def why_undefined_for_class(self, base_name: str) -> str:
        """The same for a NaN of `by_class`."""
        metric = named_metric(base_name) or find_metric(base_name, self.outcomes)
        if self.outcomes.folds is not None and metric.undefined_in_folds:
            return "no fold holds both a row of this class and a row of another"
        return metric.undefined_for_class

    # What formulas are made from

    @cached_property
    def total(self) -> Array:
        """The weight of all rows."""
        return np.asarray(float(len(self.outcomes.truth)) if self.weights is None else self.weights.sum(-1))

    def sum(self, by_row: Array) -> Array:
        """The weighted sum of (N,) or (N, k) values."""
        return by_row.sum(axis=0, dtype=float) if self.weights is None else self.weights @ by_row

    def mean(self, by_row: Array) -> Array:
        return ratio(self.sum(by_row), self.total if by_row.ndim == 1 else self.total[..., None])

    def mean_of_cells(self, by_cell: Array) -> Array:
        """The mean of something that depends only on the true and the predicted class."""
        return ratio(self.cell_weights @ by_cell, self.cell_weights @ np.ones(by_cell.shape))

    @cached_property
    def cell_weights(self) -> Array:
        return self.outcomes.cells.weigh(self.weights)

    @cached_property
    def counts(self) -> Counts:
        """Each class against the rest, or each label."""
        if not self.outcomes.any_of:
            return self.outcomes.cells.counts(self.cell_weights, self.outcomes.beta)
        tp, fp, fn, tn = np.split(self.sum(self.outcomes.derived(losses.label_cells)), 4, axis=-1)
        return Counts(tp, fp, fn, tn, self.outcomes.beta)

    @cached_property
    def actual(self) -> Array:
        """The weight of each class in the truth."""
        outcomes = self.outcomes
        if outcomes.decisions is not None:
            return self.counts.actual
        if outcomes.any_of or self.weights is None:
            return self.sum(outcomes.membership)
        return sum_by_group(self.weights, outcomes.truth.astype(np.intp), outcomes.classes)

    def rank_counts(self, of: int | None) -> RankCounts:
        """The ranking of one class against the rest; with None, of all classes pooled."""
        if of not in self._rank_counts:
            self._rank_counts[of] = self.outcomes.order(of).rank_counts(self.weights)
        return self._rank_counts[of]

    def fold_rank_counts(self, of: int | None) -> list[RankCounts]:
        if self.outcomes.folds is None:
            return [self.rank_counts(of)]
        return [order.rank_counts(self.weights) for order in self.outcomes.fold_orders(of)]

    def of_class(self, formula: OfRanking, of: int) -> Array:
        """formula(self, of), kept so that the averages of a ranking metric share it."""
        if (formula, of) not in self._of_class:
            self._of_class[formula, of] = formula(self, of)
        return self._of_class[formula, of]
