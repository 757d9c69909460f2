"""Metrics of millions of scores for two classes, a block of rows at a time.

On a process's first call, fresh memory for whole columns would cost more than all the arithmetic.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring import ranking
from tenfold.scoring.metrics import Metric, Scorer
from tenfold.scoring.outcomes import Outcomes

BLOCK_ROWS = 1 << 16  # its columns stay in the processor's cache

# Each is its first entry plus a sum over the positives, so blocks of positives add up.
_OF_RANKS: dict[str, tuple[float, Callable[[ranking.RankCounts], Array]]] = {
    "auc": (1, lambda counts: ranking.auc([counts])),
    "average_precision": (0, ranking.average_precision),
    "break_even": (0, ranking.break_even),
}


def score_in_blocks(
    truth: Array, scores: Array, metrics: Iterable[Metric], outcomes_of: Callable[[Array, Array], Outcomes]
) -> dict[str, float]:
    """Those of the metrics that add up over blocks. `scores` are the probabilities of class 1."""
    metrics = list(metrics)
    values, cells = {metric.name: 0.0 for metric in metrics if metric.mean_loss}, np.zeros((2, 2))
    for start in range(0, len(truth), BLOCK_ROWS):
        scorer = Scorer(outcomes_of(truth[start : start + BLOCK_ROWS], scores[start : start + BLOCK_ROWS]))
        cells += scorer.confusion()
        for name in values:
            values[name] += float(scorer.value(name) * scorer.total) / len(truth)
    true, decided = np.divmod(np.arange(4), 2)
    counted = Scorer(
        replace(scorer.outcomes, truth=true, decisions=decided, probabilities=None), cells.ravel()
    )
    values |= {each.name: float(counted.value(each.name)) for each in metrics if each.needs == "decisions"}
    if (ranked := [each.name for each in metrics if each.name in _OF_RANKS]) and cells.sum(axis=1).all():
        positive = scorer.outcomes.positive
        order = ranking.SortedScores(scores if positive else -scores, truth == positive)
        values |= {name: _OF_RANKS[name][0] for name in ranked}
        for counts in order.rank_counts_in_blocks(BLOCK_ROWS):
            for name in ranked:
                none, formula = _OF_RANKS[name]
                values[name] += float(formula(counts)) - none
    return values
