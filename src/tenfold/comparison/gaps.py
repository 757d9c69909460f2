"""The gap between two models of a run, by the test that suits its splits."""

from functools import cached_property

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.held_out import HeldOut
from tenfold.inference.paired import Difference, corrected_t
from tenfold.scoring.metrics import Scorer
from tenfold.scoring.outcomes import Outcomes

USUAL_FOLDS = 10  # sets the degrees of freedom where the splits are not folds


def _by_split(outcomes: Outcomes, held: HeldOut, metric: str) -> Array:
    edges = np.searchsorted(held.splits, np.arange(held.done + 1))
    parts = map(slice, edges[:-1], edges[1:])
    weights = held.weights
    return np.array(
        [Scorer(outcomes.take(at), None if weights is None else weights[at]).value(metric) for at in parts]
    )


class Gaps:
    """Corrected t-tests over the splits, or over resampled rows where the splits cannot carry one."""

    def __init__(self, outcomes: dict[str, Outcomes], held: HeldOut, metric: str, seed: int) -> None:
        self.outcomes, self.held, self.metric, self.seed = outcomes, held, metric, seed
        self._by_split: dict[str, Array] = {}

    @cached_property
    def overlap(self) -> float:
        """Held-out rows over distinct training rows: a bootstrap's copies of a row count once."""
        rows, splits = len(self.held.task.truth), self.held.plan.splits[: self.held.done]
        trained = sum(
            rows - len(split.test) if split.train is None else np.count_nonzero(np.bincount(split.train))
            for split in splits
        )
        return len(self.held.rows) / int(trained)

    def split_differences(self, first: str, second: str) -> Array:
        """Over the splits in which the metric is defined for both. Empty where the rows must be used."""
        held = self.held
        # One row has no F or AUC of its own, whichever scheme made it a split.
        if held.done < 2 or held.plan.scheme == "loo" or len(held.rows) == held.done:
            return np.empty(0)
        for name in {first, second} - self._by_split.keys():
            self._by_split[name] = _by_split(self.outcomes[name], held, self.metric)
        differences = self._by_split[first] - self._by_split[second]
        return differences[~np.isnan(differences)]

    def between(
        self, first: str, second: str, corrected: bool = True, every_split: bool = False
    ) -> Difference | None:
        """First minus second. With `every_split`, each split adds a degree of freedom, as in textbooks."""
        differences = self.split_differences(first, second)
        if len(differences) < 2:
            return self.over_rows(first, second, corrected)
        # K - 1 degrees of freedom however many repeats: with more, false claims grow with the repeats.
        folds = self.held.plan.folds
        counted = len(differences) if every_split else folds if folds > 1 else USUAL_FOLDS
        return corrected_t(differences, self.overlap if corrected else 0, min(len(differences), counted) - 1)

    def over_rows(self, first: str, second: str, corrected: bool = True) -> Difference | None:
        held, units = self.held, self.held.sample.size
        one, other = (
            Scorer(self.outcomes[name], held.weights).value(self.metric) for name in (first, second)
        )
        if np.isnan(one - other) or units < 2:
            return None
        draws = self._by_draw[first] - self._by_draw[second]
        draws = draws[~np.isnan(draws)]
        if len(draws) < 2:
            return None
        variance = np.var(draws) * units / (units - 1)
        if corrected and held.done > 1:
            # The same allowance for shared training rows that the corrected t-test makes.
            variance *= 1 + held.plan.folds * self.overlap
        return Difference(float(one - other), float(np.sqrt(variance)), units - 1)

    @cached_property
    def _by_draw(self) -> dict[str, Array]:
        """All models at once, since drawing costs more than scoring."""
        batches = [
            [Scorer(outcomes, drawn).value(self.metric) for outcomes in self.outcomes.values()]
            for drawn, _ in self.held.sample.draws(self.seed)
        ]
        return dict(zip(self.outcomes, np.hstack(batches), strict=True))
