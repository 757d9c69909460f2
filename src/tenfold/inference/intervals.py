"""95% intervals of metrics: Wilson's, DeLong's, and the bootstrap's, widened where few mistakes were seen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.special import gammaincinv, stdtrit

from tenfold.arrays import Array
from tenfold.inference.bootstrap import Bootstrap, tail
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.calibration import Coefficient
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.metrics import METRICS, Metric, Scorer
from tenfold.scoring.outcomes import Outcomes, required

# With fewer rows' worth of misordered pairs, DeLong's interval is too narrow for its normal approximation.
FEWEST_MISORDERED = 10


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. What is undefined is None."""

    value: float | None
    low: float | None
    high: float | None


UNDEFINED = Estimate(None, None, None)
ThresholdOf = Callable[[Array], float]  # of the rows' weights


def fixed_estimates(
    outcomes: Outcomes,
    metrics: Sequence[str],
    rows: Array,
    weights: Array | None,
    groups: Array | None,
    seed: int,
    enough_draws: float = math.inf,
    threshold_of: ThresholdOf | None = None,
) -> dict[str, Estimate]:
    """Values with 95% intervals, for predictions that were not selected on the rows that score them.

    A metric that does not apply is undefined. `rows`, `weights` and `groups` have an entry for each
    prediction. A row's repeats, and a group, are resampled whole. If the threshold was chosen on these
    rows, `threshold_of` lets each draw choose its own.
    """
    scorer = Scorer(outcomes, weights)
    apply = [name for name in metrics if name in METRICS and not METRICS[name].obstacle(outcomes)]
    values = {name: value for name in apply if not math.isnan(value := float(scorer.value(name)))}
    estimates = dict.fromkeys(metrics, UNDEFINED)
    if not values:
        return estimates
    sample = Bootstrap.of(rows if groups is None else groups, weights)
    for name in list(values):
        if coefficient := METRICS[name].coefficient:
            scaled = np.ones(len(rows)) if weights is None else weights / weights.mean()
            estimates[name] = _wald(values.pop(name), coefficient(outcomes, scaled), sample)
    if is_iid(sample):
        for name in [name for name in values if not threshold_of or METRICS[name].needs != "decisions"]:
            if estimate := _by_formula(METRICS[name], values[name], outcomes):
                estimates[name] = estimate
                del values[name]
    if values:
        effective = effective_rows(outcomes, rows, weights, groups)
        draws = _bootstrap_values(outcomes, list(values), sample, seed, enough_draws, threshold_of)
        for (name, value), drawn in zip(values.items(), draws, strict=True):
            # With the value among the draws, a metric that no draw defines still gets an interval.
            estimates[name] = widened_interval(
                METRICS[name], value, np.append(drawn, value), outcomes, weights, effective
            )
    return estimates


def is_iid(sample: Bootstrap) -> bool:
    """Whether the predictions are independent and equally weighted."""
    return sample.size == len(sample.units) and (sample.weights is None or not np.ptp(sample.weights))


def _bootstrap_values(
    outcomes: Outcomes,
    metrics: Sequence[str],
    sample: Bootstrap,
    seed: int,
    enough_draws: float,
    threshold_of: ThresholdOf | None,
) -> Array:
    """(metrics, draws)."""
    batches, done = [], 0
    for drawn, _ in sample.draws(seed):
        scorer = Scorer(outcomes, drawn)
        values = np.array([scorer.value(name) for name in metrics])
        thresholds = np.array([threshold_of(weights) for weights in drawn] if threshold_of else [])
        for threshold in np.unique(thresholds):
            chosen = thresholds == threshold
            rule = DecisionRule.at_threshold(threshold, outcomes.positive or 0)
            decisions = rule.decide(required(outcomes.probabilities, "probabilities"))
            scorer = Scorer(replace(outcomes, decisions=decisions), drawn[chosen])
            for name, row in zip(metrics, values, strict=True):
                if METRICS[name].needs == "decisions":
                    row[chosen] = scorer.value(name)
        batches.append(values)
        done += len(drawn)
        if done >= enough_draws:
            break
    return np.hstack(batches)


def _wald(value: float, fitted: Coefficient, sample: Bootstrap) -> Estimate:
    """With weights, groups or repeats, the variance is a sandwich estimate."""
    if fitted.influence is None or sample.size < 2:
        return Estimate(value, None, None)
    reach = Z * math.sqrt(fitted.variance)
    if not is_iid(sample):
        totals, freedom = np.bincount(sample.units, fitted.influence), sample.size - 1
        reach = float(stdtrit(freedom, 0.975)) * math.sqrt(totals @ totals * sample.size / freedom)
    low, high = fitted.natural(fitted.value - reach), fitted.natural(fitted.value + reach)
    return (
        Estimate(value, float(low), float(high)) if 0 < high - low < math.inf else Estimate(value, None, None)
    )


def stretch(estimate: Estimate, below: float, above: float, bounds: tuple[float, float]) -> Estimate:
    """With each side of the interval so many times as long."""
    value, low, high = astuple(estimate)
    if low is None:
        return estimate
    return Estimate(
        value, max(value - below * (value - low), bounds[0]), min(value + above * (high - value), bounds[1])
    )


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Of two independent estimates, with its interval recovered from theirs (Zou and Donner's MOVER)."""
    if None in (*astuple(first), *astuple(second)):
        return UNDEFINED
    (a, a_low, a_high), (b, b_low, b_high) = astuple(first), astuple(second)
    return Estimate(
        a - b, a - b - math.hypot(a - a_low, b_high - b), a - b + math.hypot(a_high - a, b - b_low)
    )


def quotient(first: Estimate, second: Estimate) -> Estimate:
    """The same for a ratio of shares, by Fieller's form, which allows a first share of zero."""
    if None in (*astuple(first), *astuple(second)) or not second.value:
        return UNDEFINED
    (a, a_low, a_high), (b, b_low, b_high) = astuple(first), astuple(second)
    if not b_low > 0:
        return Estimate(a / b, None, None)
    lower, upper = a_low * (2 * a - a_low), b_low * (2 * b - b_low)
    # The lower root is written so that it never divides by zero.
    below = a * b + math.sqrt(max((a * b) ** 2 - lower * b_high * (2 * b - b_high), 0))
    above = a * b + math.sqrt(max((a * b) ** 2 - upper * a_high * (2 * a - a_high), 0))
    return Estimate(a / b, lower / below if a else 0.0, above / upper)


def _by_formula(metric: Metric, value: float, outcomes: Outcomes) -> Estimate | None:
    """The interval for independent, equally weighted rows, if the metric has a formula for it."""
    if metric.interval == "delong" and (outcomes.folds is None or not np.ptp(outcomes.folds)):
        placements = Placements.of(outcomes)
        return None if placements is None else replace(_delong_estimate(placements), value=value)
    # An average over labels is no share of rows, since a row has several.
    if metric.interval != "wilson" or (metric.average and outcomes.any_of):
        return None
    count = len(outcomes.truth)
    if metric.support != "rows":
        side = outcomes.truth if metric.support in ("positives", "negatives") else outcomes.decisions
        members = int(np.count_nonzero(side == outcomes.positive))
        count = members if metric.support in ("positives", "predicted") else count - members
    low, high = wilson(value, count)
    return Estimate(value, min(low, value), max(high, value))


def wilson(share: float, count: float) -> tuple[float, float]:
    """Wilson's score interval for a share of `count` rows."""
    if count <= 0:
        return 0.0, 1.0
    share = min(max(share, 0.0), 1.0)
    middle = share + Z**2 / (2 * count)
    reach = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    return max((middle - reach) / (1 + Z**2 / count), 0.0), min((middle + reach) / (1 + Z**2 / count), 1.0)


def effective_rows(outcomes: Outcomes, rows: Array, weights: Array | None, groups: Array | None) -> float:
    """How many independent, equally weighted rows the predictions are worth. Repeats add none."""
    first = np.unique(rows, return_index=True)[1]
    weights = np.ones(len(first)) if weights is None else weights[first]
    if not weights.any():
        return 0.0
    count = weights.sum() ** 2 / (weights**2).sum()  # Kish's effective sample size
    if groups is None:
        return float(count)
    # Korn and Graubard's method: divide by the design effect, and allow for its few degrees of freedom.
    codes = np.unique(groups[first], return_inverse=True)[1]
    totals = np.bincount(codes, weights)
    floor = min(totals.sum() ** 2 / (totals**2).sum(), count)
    right = (
        np.ones(len(first)) if outcomes.decisions is None else (outcomes.truth == outcomes.decisions)[first]
    )
    indicators = [right.reshape(len(first), -1).mean(axis=1), *outcomes.membership[first].T]
    sizes = [_size_by_variance(each, weights, codes) for each in indicators]
    # A model that made no mistake says nothing of how its mistakes cluster; the classes' clustering does.
    by_classes = np.mean([size for size in sizes[1:] if size is not None] or [floor])
    size = max(min(count, by_classes, sizes[0] or count), floor)
    return float(size * (Z / stdtrit(max(len(totals) - 1, 1), 0.975)) ** 2)


def _size_by_variance(values: Array, weights: Array, groups: Array) -> float | None:
    """The number of independent rows whose mean would vary as much as that of these grouped ones."""
    if values.min() == values.max():
        return None
    deviations = values - np.average(values, weights=weights)
    of_the_mean = (np.bincount(groups, weights * deviations) ** 2).sum() / weights.sum() ** 2
    return float(np.average(deviations**2, weights=weights) / max(of_the_mean, 1e-12))


def widened_interval(
    metric: Metric,
    value: float,
    draws: Array,
    outcomes: Outcomes,
    weights: Array | None,
    rows: float,
    spread: float = 1.0,
) -> Estimate:
    """The draws' percentile interval, widened for mistakes too rare to have shown in `rows` effective rows.

    The draws spread `spread` standard errors. docs/benchmarks.md measures the coverage.
    """
    draws = draws[~np.isnan(draws)]
    if math.isnan(value) or not len(draws) or not rows:
        return UNDEFINED
    low, high = np.quantile(draws, [tail(spread), 1 - tail(spread)])
    least, most = metric.range_on(outcomes)
    if metric.worst_loss is None:
        ends = wilson((value - least) / (most - least), rows * _supporting_share(metric, outcomes, weights))
        lowest, highest = (least + end * (most - least) for end in ends)
    else:
        worst = float(np.average(metric.worst_loss(outcomes), weights=weights)) - least
        ends = gamma_interval(value - least, float(draws.var()) / spread**2, worst / rows)
        lowest, highest = (min(least + end, most) for end in ends)
    return Estimate(value, float(min(low, lowest, value)), float(max(high, highest, value)))


def gamma_interval(total: float, variance: float, largest: float) -> tuple[float, float]:
    """Fay and Feuer's interval for a sum of rare terms. Its upper end allows for one more, the `largest`."""

    def quantile(mean: float, variance: float, level: float) -> float:
        if mean <= 0 or variance <= (1e-9 * mean) ** 2:
            return max(mean, 0.0)
        return float(gammaincinv(mean**2 / variance, level)) * variance / mean

    return quantile(total, variance, 0.025), quantile(total + largest, variance + largest**2, 0.975)


def _supporting_share(metric: Metric, outcomes: Outcomes, weights: Array | None) -> float:
    """The share of the rows on which the metric's precision rests."""
    shares = np.average(outcomes.membership, axis=0, weights=weights)
    if metric.support == "balanced":
        present = shares[shares > 0]
        return float(min(len(present) ** 2 / (1 / present).sum(), 1)) if len(present) else 0.0
    if metric.support == "rows" or outcomes.positive is None:
        return 1.0
    predicted = 1.0
    if outcomes.decisions is not None:
        predicted = float(np.average(outcomes.decisions == outcomes.positive, weights=weights))
    positives = float(shares[outcomes.positive])
    by_support = {"positives": positives, "negatives": 1 - positives, "predicted": predicted}
    return by_support.get(metric.support, 1 - predicted)


@dataclass(frozen=True, eq=False)
class Placements:
    """DeLong's placement values: each row's share of rightly ordered pairs. A tie counts half."""

    positives: Array
    negatives: Array

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Placements | None":
        """None unless each class has two rows, which a variance needs."""
        assert outcomes.positive is not None
        scores = outcomes.scores(outcomes.positive)
        is_positive = outcomes.truth == outcomes.positive
        positives, negatives = scores[is_positive], scores[~is_positive]
        if min(len(positives), len(negatives)) < 2:
            return None
        return cls(_share_below(positives, negatives), 1 - _share_below(negatives, positives))

    def __sub__(self, other: "Placements") -> "Placements":
        return Placements(self.positives - other.positives, self.negatives - other.negatives)

    @property
    def mean(self) -> float:
        return float(self.positives.mean())

    @property
    def variance(self) -> float:
        return float(sum(side.var(ddof=1) / len(side) for side in (self.positives, self.negatives)))


def _share_below(scores: Array, others: Array) -> Array:
    ordered = np.sort(others)
    below, through = np.searchsorted(ordered, scores), np.searchsorted(ordered, scores, side="right")
    return (below + through) / (2 * len(others))


def _delong_estimate(placements: Placements) -> Estimate:
    auc, reach = placements.mean, Z * math.sqrt(placements.variance)
    low, high = max(auc - reach, 0.0), min(auc + reach, 1.0)
    rows = 4 / (1 / len(placements.positives) + 1 / len(placements.negatives))
    if reach < 1e-12 or rows * min(auc, 1 - auc) < FEWEST_MISORDERED:
        lowest, highest = wilson(auc, rows)
        low, high = min(low, lowest), max(high, highest)
    return Estimate(auc, low, high)


def bayes_error_upper_bound(error: float, rows: float) -> float:
    """From a model's held-out error on `rows` effective rows. No classifier beats the Bayes classifier.

    It is Wilson's upper limit, on half the rows to allow for overlapping folds and for picking the best.
    """
    return float(wilson(error, rows / 2)[1])
