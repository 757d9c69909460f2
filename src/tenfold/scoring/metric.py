"""What a metric declares about itself, and how one of a class becomes three averages."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring import conditions
from tenfold.scoring.arithmetic import dot, ratio
from tenfold.scoring.outcomes import Outcomes
from tenfold.scoring.sums import Sums

Formula = Callable[[Sums], Array]
Average = Literal["micro", "macro", "weighted"]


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
    fair: bool = False  # on noise nothing beats the best constant prediction, whose value is defined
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


def averages(metric: Metric, pooled: Formula, by_class: Formula, evaded: float | None) -> list[Metric]:
    """The macro, micro and weighted forms.

    `evaded` is what a class scores where the model's own decisions leave its value undefined. With None,
    only the truth can do that, so leaving the class out favours no model.
    """

    def mean(sums: Sums, shares: Array) -> Array:
        values = by_class(sums)
        if evaded is not None:
            values = np.nan_to_num(values, nan=evaded)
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
        replace(form("micro", pooled), fair=False, requires=common_scale),
        form("weighted", lambda sums: mean(sums, sums.actual)),
    ]
