"""Correcting for having picked a winner, by the bootstrap of Tsamardinos and others (BBC-CV).

Each draw picks its winner on the rows drawn, and scores that pick on the rows left out.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tenfold.arrays import Array
from tenfold.inference.bootstrap import OUT_OF_BAG_SPREAD, Bootstrap, tail
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.metrics import METRICS, Metric, Scorer
from tenfold.scoring.outcomes import Outcomes, required

RACE_CONFIDENCE = 0.99  # as in the same paper's rule for dropping models early (BBCD)
# With more rows or groups, `stratification_bias` is well under a point.
MOST_UNITS_FOR_BIAS = 3000

Adjustment = Callable[[Array], Array]  # of merits, by model and draw


def signed_score(values: Array, metric: Metric) -> Array:
    """The values, signed so that higher is better, with NaN as the worst. Rounding lets equal ones tie."""
    signed = np.round(values if metric.better == "higher" else -values, 12)
    return np.where(np.isnan(signed), -np.inf, signed)


def _merits(pool: Sequence[Outcomes], metric: Metric, weights: Array | None) -> Array:
    return np.stack([signed_score(Scorer(outcomes, weights).value(metric.name), metric) for outcomes in pool])


def bootstrap_winners(
    pool: Sequence[Outcomes],
    metric: Metric,
    sample: Bootstrap,
    seed: int,
    adjusted: Adjustment = np.asarray,
) -> Iterator[tuple[Outcomes, Array, Array, Array]]:
    """A winner, the numbers of the draws that picked it, and their weights in and out of the bag.

    A tie goes to the earlier in the pool. The merits are `adjusted` as the leaderboard's are, where it
    favours the blend or ranks by a .632 error.
    """
    done = 0
    for drawn, left_out in sample.draws(seed):
        merits = _merits(pool, metric, drawn) if len(pool) > 1 else np.zeros((1, len(drawn)))
        winners = adjusted(merits).argmax(axis=0)
        for winner in np.unique(winners):
            chosen = np.flatnonzero(winners == winner)
            yield pool[winner], done + chosen, drawn[chosen], left_out[chosen]
        done += len(drawn)


def out_of_bag_scores(
    pool: Sequence[Outcomes],
    metric: Metric,
    reported: Sequence[str],
    sample: Bootstrap,
    seed: int,
    adjusted: Adjustment = np.asarray,
) -> dict[str, Array]:
    """Each reported metric's out-of-bag value in every draw."""
    numbers, values = [], []
    for outcomes, draws, drawn, left_out in bootstrap_winners(pool, metric, sample, seed, adjusted):
        in_bag, scorer = Scorer(outcomes, drawn), Scorer(outcomes, left_out)
        numbers.append(draws)
        values.append(
            [
                own(in_bag, scorer) if (own := METRICS[name].out_of_bag) else scorer.value(name)
                for name in reported
            ]
        )
    return dict(zip(reported, np.hstack(values)[:, np.concatenate(numbers).argsort()], strict=True))


def beats_out_of_bag(picked: Array, baseline: Array, metric: Metric) -> bool:
    """Whether the pick beats the baseline out of bag on the same draws, by a 95% interval."""
    defined = ~np.isnan(picked + baseline)
    gained = signed_score(picked[defined], metric) - signed_score(baseline[defined], metric)
    return bool(defined.any() and np.quantile(gained, tail(OUT_OF_BAG_SPREAD)) > 1e-9)


def race_leader(pool: Sequence[Outcomes], metric: Metric, sample: Bootstrap) -> int:
    return int(_merits(pool, metric, sample.weights).argmax())


def race_losers(pool: Sequence[Outcomes], metric: Metric, sample: Bootstrap, seed: int) -> list[int]:
    """Those that the leader beats in over 99% of the draws (BBCD)."""
    merits = np.hstack([_merits(pool, metric, drawn) for drawn, _ in sample.draws(seed)])
    beaten = ((merits[race_leader(pool, metric, sample)] > merits) & np.isfinite(merits)).mean(axis=1)
    return np.flatnonzero(beaten > RACE_CONFIDENCE).tolist()


def stratification_bias(
    picks: Iterable[tuple[Outcomes, Array, Array, Array]], rule: DecisionRule, weights: Array | None
) -> float:
    """The accuracy that is owed to the table's class shares, which stratified folds hold fixed.

    It is the mean loss out of bag when the probabilities of each draw's winner are reweighted to the class
    shares of that draw.
    """
    losses = []
    for outcomes, _, drawn, left_out in picks:
        shares = np.average(outcomes.membership, axis=0, weights=weights)
        ratios = (drawn @ outcomes.membership + 1e-9) / np.maximum(shares, 1e-9)
        moved = required(outcomes.probabilities, "probabilities") * ratios[:, None, :]
        moved /= moved.sum(axis=2, keepdims=True)
        decisions = rule.decide(moved.reshape(-1, outcomes.classes)).reshape(drawn.shape)
        lost = (outcomes.decisions == outcomes.truth) * 1.0 - (decisions == outcomes.truth)
        totals = left_out.sum(axis=1)
        losses.append((lost * left_out).sum(axis=1)[totals > 0] / totals[totals > 0])
    each = np.concatenate(losses)
    return float(each.mean()) if len(each) else 0.0
