"""A model's scores on more labelled rows than can be held."""

import math
from collections.abc import Sequence

import numpy as np

from tenfold.arrays import Array
from tenfold.evaluation.predictions import Predictions
from tenfold.evaluation.reservoir import Reservoir
from tenfold.inference.intervals import Estimate
from tenfold.scoring.arithmetic import log_odds
from tenfold.scoring.metrics import METRICS, Scorer
from tenfold.scoring.outcomes import required
from tenfold.training.objective import Objective

LOG_ODDS_BINS, WIDEST_LOG_ODDS = 2**15, 20.0  # so fine that ties within a bin move no metric's fourth digit


class RunningScores:
    """Keeps a random `size` of the rows, and totals over all of them.

    A metric that follows from the totals is of all rows, and its interval is that of the kept rows, narrowed
    by the square root of their share. Any other is of the kept rows.
    """

    def __init__(self, objective: Objective, metrics: Sequence[str], size: int) -> None:
        self.objective, self.metrics, self.kept = objective, metrics, Reservoir(size)
        classes = len(objective.target.classes)
        self._shape = classes + 1, classes, LOG_ODDS_BINS if classes == 2 else 1  # truth, decision, score
        # Each cell's weight, and its weighted sum of the last class's probability.
        self._cells = np.zeros((2, math.prod(self._shape)))
        self._sums = {name: 0.0 for name in metrics if METRICS[name].mean_loss or name == "cost"}
        self._weight = 0.0

    def add(self, predictions: Predictions, keys: Array) -> None:
        """Rows of one key are kept or left together."""
        self.kept.add(predictions.arrays, keys)
        weights, last = required(predictions.weights, "weights"), predictions.probabilities[:, -1]
        if not weights.any():
            return
        scorer = Scorer(predictions.outcomes, weights)
        self._weight += weights.sum()
        for name in self._sums:
            self._sums[name] += float(scorer.value(name)) * weights.sum()
        if not self.objective.target.any_of:
            places = (log_odds(last) / WIDEST_LOG_ODDS + 1) / 2 * self._shape[2]
            bins = places.astype(int).clip(0, self._shape[2] - 1)
            decisions = required(predictions.decisions, "decisions")
            cells = np.ravel_multi_index((predictions.truth, decisions, bins), self._shape)
            self._cells += [
                np.bincount(cells, each, self._cells.shape[1]) for each in (weights, weights * last)
            ]

    def estimates(self, seed: int) -> dict[str, Estimate]:
        if not self._weight:
            return {}
        kept = Predictions(self.objective, **self.kept.arrays)
        estimates, narrowing = kept.estimates(self.metrics, seed), math.sqrt(len(kept) / self.kept.seen)
        for name, value in self._of_all_rows().items() if narrowing < 1 else ():
            own, (least, most) = estimates[name], METRICS[name].range_on(kept.outcomes)
            low = high = None
            if own.value is not None and own.low is not None and own.high is not None:
                low = min(max(value - narrowing * (own.value - own.low), least), value)
                high = max(min(value + narrowing * (own.high - own.value), most), value)
            estimates[name] = Estimate(value, low, high)
        return estimates

    def _of_all_rows(self) -> dict[str, float]:
        values = {name: total / self._weight for name, total in self._sums.items()}
        if not self.objective.target.any_of:
            cells, classes = np.flatnonzero(self._cells[0]), self._shape[1]
            truth, decisions, bins = np.unravel_index(cells, self._shape)
            weights, sums = self._cells[:, cells]
            # One score a bin, or rounding would rank the classes of rows that are tied.
            last = np.bincount(bins, sums)[bins] / np.bincount(bins, weights)[bins]
            scores = np.column_stack([1 - last, last]) if classes == 2 else np.zeros((len(cells), classes))
            scorer = Scorer(Predictions(self.objective, truth, scores, decisions).outcomes, weights)
            for name in (name for name in self.metrics if name not in values):
                metric = METRICS[name]
                if (classes == 2 or metric.needs == "decisions") and not metric.obstacle(scorer.outcomes):
                    values[name] = float(scorer.value(name))
        return {name: float(value) for name, value in values.items() if math.isfinite(value)}
