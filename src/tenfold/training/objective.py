"""The objective: the metric that ranks models, and the decision rule that is learned for it."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.data.task import class_totals
from tenfold.errors import TenfoldError
from tenfold.runtime.decisions import GOAL_METRICS, Threshold, fixed_rule, measured_costs, read_costs, rule_at
from tenfold.scoring import curves
from tenfold.scoring.decisions import Costs, DecisionRule
from tenfold.scoring.metrics import METRICS, Metric, Scorer, ranking_metric
from tenfold.scoring.outcomes import Outcomes

# Many classes have no single threshold, so costs of share ** -power are tried: 0 is none, and 1 is balanced.
COST_POWERS = (0, 0.25, 0.5, 0.75, 1)
SAVED_POINTS = 2000  # steps of a thousandth in recall or specificity


@dataclass(frozen=True, eq=False)
class Objective:
    target: Target
    metric_name: str = "log_loss"
    pricing: Costs | None = None
    threshold: Threshold | None = None
    beta: float = 2.0

    @classmethod
    def asked(
        cls, target: Target, metric: str | None, cost: Any = None, threshold: object = None, beta: float = 2.0
    ) -> "Objective":
        if not (isinstance(beta, int | float) and 0 < beta <= 1e6 and math.isfinite(beta)):
            raise TenfoldError(f"--beta must be a number above 0, such as 2 or 0.5, not {beta}.")
        objective = cls(target, "", read_costs(cost, target), Threshold.read(threshold, target), float(beta))
        default = "log_loss" if objective.costs is None else "cost"
        return replace(objective, metric_name=ranking_metric(metric or default, objective.empty()).name)

    def measured(self, table: Table, rows: Array) -> tuple["Objective", Array | None]:
        """With costs that differ by row, also those rows' amounts."""
        if self.row_costs is None:
            return self, None
        pricing, amounts = measured_costs(self.row_costs, table, rows)
        return replace(self, pricing=pricing), amounts

    @property
    def costs(self) -> Array | None:
        """[true, predicted], on average."""
        return None if self.pricing is None else self.pricing.average

    @property
    def row_costs(self) -> Costs | None:
        return self.pricing and self.pricing.by_row

    @property
    def metric(self) -> Metric:
        return METRICS[self.metric_name]

    @property
    def headline_metrics(self) -> list[str]:
        target = self.target
        usual = ["accuracy", "balanced_accuracy", "log_loss"]
        if target.any_of:
            usual = ["f1_micro", "f1_macro", "hamming_loss", "subset_accuracy", "log_loss"]
        if target.paths:
            usual += ["hierarchical_precision", "hierarchical_recall", "hierarchical_f1"]
            usual += [f"accuracy_level_{level + 1}" for level in range(len(target.columns))]
        if target.positive is not None:
            usual += ["auc", "precision", "recall", "specificity"]
            if self.threshold and self.threshold.goal == "share":
                usual.append("positive_rate")
        if self.costs is not None:
            usual.insert(0, "cost")
        return list(dict.fromkeys([self.metric_name, *usual]))

    @property
    def validation_metrics(self) -> list[str]:
        """The headline ones, and those of a full validation."""
        more = [
            name for name, metric in METRICS.items() if not metric.brief and not metric.obstacle(self.empty())
        ]
        return list(dict.fromkeys([*self.headline_metrics, *more]))

    @property
    def tunes(self) -> bool:
        """Whether the rule has to be learned from held-out scores."""
        if self.threshold is not None:
            return self.threshold.goal is not None
        return self.metric.tuned and self.costs is None

    @property
    def rule(self) -> DecisionRule:
        return fixed_rule(self.pricing, self.threshold, self.target)

    def learn_rule(self, truth: Array, probabilities: Array, weights: Array | None) -> DecisionRule:
        if not self.tunes or not len(truth):
            return self.rule
        if self.threshold is not None:
            each = self.curves(truth, probabilities, weights)
            return rule_at([self.threshold.reached(curve) for curve in each], self.target)
        if self.target.any_of and self.metric.average == "micro":
            truth, probabilities = truth.reshape(-1, 1), probabilities.reshape(-1, 1)
            weights = None if weights is None else weights.repeat(len(self.target.classes))
        elif not self.target.any_of and (self.target.positive is None or self.metric.average):
            return self._best_class_costs(truth, probabilities, weights)
        each = self.curves(truth, probabilities, weights)
        return rule_at([best_threshold(curve, self.metric.base) for curve in each], self.target)

    def curves(self, truth: Array, probabilities: Array, weights: Array | None) -> list[dict[str, Array]]:
        """Every threshold's results: for the positive class, or for each label."""
        classes, positive = probabilities.shape[1], self.target.positive
        outcomes = Outcomes(truth, probabilities, None, classes, positive, beta=self.beta)
        return [
            curves.thresholds(outcomes, weights, of)
            for of in (range(classes) if positive is None else [positive])
        ]

    def outcomes(
        self,
        truth: Array,
        probabilities: Array,
        decisions: Array,
        folds: Array | None = None,
        amounts: Array | None = None,
    ) -> Outcomes:
        classes, positive = len(self.target.classes), self.target.positive
        return Outcomes(
            truth,
            probabilities,
            decisions,
            classes,
            positive,
            folds,
            self.costs,
            self.beta,
            self._paths,
            row_costs=self.by_row(truth, amounts),
        )

    def by_row(self, truth: Array, amounts: Array | None) -> Array | None:
        """What each decision would cost for each row, where that differs by row."""
        if self.row_costs is None or amounts is None:
            return None
        return self.row_costs.expected(truth[:, None] == np.arange(len(self.target.classes)), amounts)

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
            "row_costs": self.row_costs and self.row_costs.to_json(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Objective":
        costs = Costs.from_json(saved.get("row_costs")) or (
            saved["costs"] and Costs(np.array([saved["costs"]]))
        )
        threshold = saved["threshold"] and Threshold(**saved["threshold"])
        return cls(Target.from_json(saved["target"]), saved["metric"], costs, threshold, saved["beta"])

    @cached_property
    def _paths(self) -> Array | None:
        return self.target.path_codes()

    def _best_class_costs(self, truth: Array, probabilities: Array, weights: Array | None) -> DecisionRule:
        classes = len(self.target.classes)
        totals = np.maximum(class_totals(truth, classes, weights), 1)
        rules = [
            DecisionRule(
                (totals.max() / totals[:, None]) ** power * (1 - np.eye(classes)),
                positive=self.target.positive,
            )
            for power in COST_POWERS
        ]
        scorers = (
            Scorer(self.outcomes(truth, probabilities, r.decide(probabilities)), weights) for r in rules
        )
        return rules[
            int(np.nan_to_num([scorer.value(self.metric_name) for scorer in scorers], nan=-9).argmax())
        ]


def best_threshold(curve: dict[str, Array], metric: str) -> float:
    """Midway to the next lower score, since any threshold in that gap did equally well."""
    values, cuts = curve[metric], curve["threshold"]
    if not np.isfinite(values).any():
        return 0.5
    best = np.flatnonzero(values >= np.nanmax(values) - 1e-12)
    at = best[len(best) // 2]
    return float((min(cuts[at], 1.0) + cuts[at + 1]) / 2 if at + 1 < len(cuts) else cuts[at] / 2)


def operating_points(curve: dict[str, Array]) -> dict[str, list[float]]:
    """Enough of a curve to find a threshold for another goal, when the held-out scores are gone."""
    progress = np.nan_to_num(curve["recall"] - curve["specificity"])
    marks = np.searchsorted(progress, np.linspace(-1, 1, SAVED_POINTS)).clip(max=len(progress) - 1)
    kept = np.arange(len(progress)) if len(progress) <= SAVED_POINTS else np.unique(marks)
    return {
        name: np.nan_to_num(curve[name][kept], posinf=2).tolist()
        for name in ("threshold", *GOAL_METRICS.values())
    }
