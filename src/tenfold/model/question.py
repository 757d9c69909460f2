"""What models are judged by, and how their probabilities become decisions."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.target import Target
from tenfold.data.task import class_totals
from tenfold.errors import TenfoldError
from tenfold.model.costs import read_costs
from tenfold.model.cutoffs import Threshold, best_cutoff
from tenfold.scoring import curves
from tenfold.scoring.decisions import Rule
from tenfold.scoring.metrics import METRICS, Metric, find_metric
from tenfold.scoring.outcomes import Outcomes
from tenfold.scoring.tally import Tally

# With many classes there is no one cut-off. Costs of share ** -power lean towards the rare ones instead.
LEANINGS = (0, 0.25, 0.5, 0.75, 1)


@dataclass(frozen=True, eq=False)
class Question:
    target: Target
    metric_name: str = "log_loss"
    costs: Array | None = None
    threshold: Threshold | None = None
    beta: float = 2.0

    @classmethod
    def asked(
        cls, target: Target, metric: str | None, cost: Any = None, threshold: object = None, beta: float = 2.0
    ) -> "Question":
        if not (isinstance(beta, int | float) and 0 < beta <= 1e6 and math.isfinite(beta)):
            raise TenfoldError(f"--beta must be a number above 0, such as 2 or 0.5, not {beta}.")
        question = cls(target, "", read_costs(cost, target), Threshold.read(threshold, target), float(beta))
        default = "log_loss" if question.costs is None else "cost"
        return replace(question, metric_name=find_metric(metric or default, question.empty()).name)

    @property
    def metric(self) -> Metric:
        return METRICS[self.metric_name]

    @property
    def tunes(self) -> bool:
        """Whether the rule has to be learned from held-out scores."""
        if self.threshold is not None:
            return self.threshold.goal is not None
        return self.metric.tuned and self.costs is None

    @property
    def rule(self) -> Rule:
        """The rule where nothing is learned."""
        if self.threshold is not None and self.threshold.goal is None:
            return self.at_cutoffs([self.threshold.value])
        return Rule(self.costs, positive=self.target.positive, any_of=self.target.any_of)

    def at_cutoffs(self, cutoffs: list[float]) -> Rule:
        if self.target.positive is None:
            return Rule(cutoffs=np.resize(cutoffs, len(self.target.classes)), any_of=True)
        return Rule.at_cutoff(cutoffs[0], self.target.positive)

    def learn_rule(self, truth: Array, probabilities: Array, weights: Array | None) -> Rule:
        if not self.tunes or not len(truth):
            return self.rule
        if self.threshold is not None:
            return self.at_cutoffs(
                [self.threshold.reached(c) for c in self.curves(truth, probabilities, weights)]
            )
        if self.target.any_of and self.metric.average == "micro":
            truth, probabilities = truth.reshape(-1, 1), probabilities.reshape(-1, 1)
            weights = None if weights is None else weights.repeat(len(self.target.classes))
        elif not self.target.any_of and (self.target.positive is None or self.metric.average):
            return self._best_leaning(truth, probabilities, weights)
        return self.at_cutoffs(
            [best_cutoff(c, self.metric.base) for c in self.curves(truth, probabilities, weights)]
        )

    def curves(self, truth: Array, probabilities: Array, weights: Array | None) -> list[dict[str, Array]]:
        """Every cut-off's results: for the positive class, or for each label."""
        classes, positive = probabilities.shape[1], self.target.positive
        outcomes = Outcomes(truth, probabilities, None, classes, positive, beta=self.beta)
        return [
            curves.thresholds(outcomes, weights, of)
            for of in (range(classes) if positive is None else [positive])
        ]

    def outcomes(
        self, truth: Array, probabilities: Array, decisions: Array, folds: Array | None = None
    ) -> Outcomes:
        classes, positive = len(self.target.classes), self.target.positive
        return Outcomes(
            truth, probabilities, decisions, classes, positive, folds, self.costs, self.beta, self._paths
        )

    def empty(self) -> Outcomes:
        """Outcomes of no rows, which tell what metrics apply."""
        probabilities = np.empty((0, len(self.target.classes)))
        truth = probabilities > 0 if self.target.any_of else np.empty(0, dtype=int)
        return self.outcomes(truth, probabilities, truth)

    def to_json(self) -> dict[str, Any]:
        return {
            "target": self.target.to_json(),
            "metric": self.metric_name,
            "costs": None if self.costs is None else self.costs.tolist(),
            "threshold": self.threshold and asdict(self.threshold),
            "beta": self.beta,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Question":
        costs = None if saved["costs"] is None else np.array(saved["costs"])
        threshold = saved["threshold"] and Threshold(**saved["threshold"])
        return cls(Target.from_json(saved["target"]), saved["metric"], costs, threshold, saved["beta"])

    @cached_property
    def _paths(self) -> Array | None:
        return self.target.path_codes()

    def _best_leaning(self, truth: Array, probabilities: Array, weights: Array | None) -> Rule:
        classes = len(self.target.classes)
        totals = np.maximum(class_totals(truth, classes, weights), 1)
        rules = [
            Rule(
                (totals.max() / totals[:, None]) ** power * (1 - np.eye(classes)),
                positive=self.target.positive,
            )
            for power in LEANINGS
        ]
        tallies = (
            Tally(self.outcomes(truth, probabilities, r.decide(probabilities)), weights) for r in rules
        )
        return rules[
            int(np.nan_to_num([tally.value(self.metric_name) for tally in tallies], nan=-9).argmax())
        ]
