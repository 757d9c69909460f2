"""The gap between two models of a run, by the test that suits its splits."""

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.heldout import HeldOut
from tenfold.inference.paired import Difference, corrected_t
from tenfold.scoring.outcomes import Outcomes
from tenfold.scoring.tally import Tally


def by_split(outcomes: Outcomes, held: HeldOut, metric: str) -> Array:
    edges = np.searchsorted(held.splits, np.arange(held.done + 1))
    parts = map(slice, edges[:-1], edges[1:])
    weights = held.weights
    return np.array(
        [Tally(outcomes.take(at), None if weights is None else weights[at]).value(metric) for at in parts]
    )


class Gaps:
    """Corrected t-tests over the splits, or over resampled rows where the splits cannot carry one."""

    def __init__(self, outcomes: dict[str, Outcomes], held: HeldOut, metric: str, seed: int) -> None:
        self.outcomes, self.held, self.metric, self.seed = outcomes, held, metric, seed
        self._by_split: dict[str, Array] = {}

    def split_differences(self, first: str, second: str) -> Array:
        """Over the splits in which the metric is defined for both."""
        for name in {first, second} - self._by_split.keys():
            self._by_split[name] = by_split(self.outcomes[name], self.held, self.metric)
        differences = self._by_split[first] - self._by_split[second]
        return differences[~np.isnan(differences)]

    def between(self, first: str, second: str) -> Difference | None:
        plan = self.held.plan
        differences = self.split_differences(first, second)
        if len(differences) < 2:
            return self.over_rows(first, second)
        # K - 1 degrees of freedom however many repeats: with more, false claims grow with the repeats.
        freedom = min(len(differences), plan.folds if plan.folds > 1 else 10) - 1
        return corrected_t(differences, plan.test_to_train, freedom)

    def over_rows(self, first: str, second: str) -> Difference | None:
        def gap(weights: Array | None) -> Array:
            one, other = (Tally(self.outcomes[name], weights).value(self.metric) for name in (first, second))
            return one - other

        sample = self.held.sample
        draws = np.concatenate([gap(drawn) for drawn, _ in sample.draws(self.seed)])
        mean = float(gap(self.held.weights))
        if np.isnan(mean) or sample.size < 2:
            return None
        # The same allowance for shared training rows that the corrected t-test makes.
        inflation = 1 + self.held.done * self.held.plan.test_to_train if self.held.done > 1 else 1
        return Difference(mean, float(np.sqrt(np.nanvar(draws) * inflation)), sample.size - 1)
