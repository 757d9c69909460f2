"""A model's scores on more labelled rows than can be held."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.table import Table
from tenfold.inference.intervals import Estimate
from tenfold.monitoring.drift import Reservoir
from tenfold.monitoring.test_set import Predicted, new_outcomes, read_truth
from tenfold.runtime.decisions import read_amounts
from tenfold.runtime.model import FittedModel
from tenfold.scoring.metrics import METRICS, Scorer
from tenfold.training.objective import Objective

LOG_ODDS_BINS, WIDEST_LOG_ODDS = 2**15, 20.0  # so fine that ties within a bin move no metric's fourth digit


def scored_rows(
    model: FittedModel, objective: Objective, table: Table, source: Any = None
) -> tuple[Array, dict[str, Array]]:
    """The labelled rows' positions, and their truth, probabilities, decisions and amounts."""
    rows, truth, _ = read_truth(table, objective.target)
    probabilities = model.probabilities(model.read(table, source))
    arrays = {"probabilities": probabilities, "decisions": model.decide(probabilities, table)}
    if objective.row_costs:
        amounts = read_amounts(objective.row_costs, table)
        arrays["amounts"] = np.where(np.isnan(amounts), objective.row_costs.means, amounts)
    return rows, {"truth": truth} | {name: each[rows] for name, each in arrays.items()}


def predicted_from(arrays: Mapping[str, Array], objective: Objective) -> Predicted:
    """From those of `scored_rows`, and perhaps `weights` and `groups`."""
    outcomes = new_outcomes(
        objective, arrays["truth"], arrays["probabilities"], arrays["decisions"], arrays.get("amounts")
    )
    weights = arrays.get("weights")
    weights = weights / weights.mean() if weights is not None and np.ptp(weights) else None
    return Predicted(outcomes, weights, arrays.get("groups"))


class RunningScores:
    """Keeps a random `size` of the rows, and totals over all of them.

    A metric that follows from the totals is of all rows, and its interval is that of the kept rows, narrowed
    by the square root of their share. Any other is of the kept rows.
    """

    def __init__(self, objective: Objective, metrics: Sequence[str], size: int) -> None:
        self.objective, self.metrics, self.kept = objective, metrics, Reservoir(size)
        classes = len(objective.target.classes)
        self._shape = classes + 1, classes, LOG_ODDS_BINS if classes == 2 else 1  # truth, decision, score
        self._losses = {name: 0.0 for name in metrics if METRICS[name].mean_loss}
        self._weight = 0.0
        self._cells: Any = (
            0  # each one's weight, then its weighted sums of the last probability and the amounts
        )

    def add(self, arrays: Mapping[str, Array], keys: Array) -> None:
        """Rows of one key are kept or left together."""
        self.kept.add(arrays, keys)
        weights, probabilities = arrays["weights"], arrays["probabilities"]
        if not weights.any():
            return
        scorer = Scorer(predicted_from(arrays, self.objective).outcomes, weights)
        self._weight += weights.sum()
        for name in self._losses:
            self._losses[name] += float(scorer.value(name)) * weights.sum()
        if not self.objective.target.any_of:
            last = probabilities[:, -1].clip(1e-12, 1 - 1e-12)
            places = (np.log(last / (1 - last)) / WIDEST_LOG_ODDS + 1) / 2 * self._shape[2]
            bins = places.astype(int).clip(0, self._shape[2] - 1)
            cells = np.ravel_multi_index((arrays["truth"], arrays["decisions"], bins), self._shape)
            values = (1, probabilities[:, -1], *arrays.get("amounts", np.empty((0, 0))).T)
            self._cells += np.array(
                [np.bincount(cells, weights * each, math.prod(self._shape)) for each in values]
            )

    def estimates(self, seed: int) -> dict[str, Estimate]:
        if not self._weight:
            return {}
        kept = predicted_from(self.kept.arrays, self.objective)
        estimates, narrowing = kept.estimates(self.metrics, seed), math.sqrt(len(kept.rows) / self.kept.seen)
        for name, value in self._of_all_rows().items() if narrowing < 1 else ():
            own, (least, most) = estimates[name], METRICS[name].range_on(kept.outcomes)
            low = high = None
            if own.value is not None and own.low is not None and own.high is not None:
                low = min(max(value - narrowing * (own.value - own.low), least), value)
                high = max(min(value + narrowing * (own.high - own.value), most), value)
            estimates[name] = Estimate(value, low, high)
        return estimates

    def _of_all_rows(self) -> dict[str, float]:
        values = {name: total / self._weight for name, total in self._losses.items()}
        if not self.objective.target.any_of:
            cells, classes = np.flatnonzero(self._cells[0]), self._shape[1]
            truth, decisions, _ = np.unravel_index(cells, self._shape)
            weights, means = self._cells[0, cells], (self._cells[1:, cells] / self._cells[0, cells]).T
            last = means[:, :1]
            probabilities = (
                np.hstack([1 - last, last]) if classes == 2 else np.full((len(cells), classes), 1 / classes)
            )
            amounts = means[:, 1:] if self.objective.row_costs else None
            scorer = Scorer(new_outcomes(self.objective, truth, probabilities, decisions, amounts), weights)
            for name in (name for name in self.metrics if name not in values):
                metric = METRICS[name]
                if (classes == 2 or metric.needs == "decisions") and not metric.obstacle(scorer.outcomes):
                    values[name] = float(scorer.value(name))
        return {name: float(value) for name, value in values.items() if math.isfinite(value)}
