"""What models are judged by, and how their probabilities become decisions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.target import Target
from tenfold.scoring.decisions import Rule
from tenfold.scoring.metrics import METRICS, Metric, find_metric
from tenfold.scoring.outcomes import Outcomes


@dataclass(frozen=True, eq=False)
class Question:
    target: Target
    metric_name: str = "log_loss"

    @classmethod
    def asked(cls, target: Target, metric: str | None) -> "Question":
        question = cls(target)
        return replace(question, metric_name=find_metric(metric or "log_loss", question.empty()).name)

    @property
    def metric(self) -> Metric:
        return METRICS[self.metric_name]

    @property
    def rule(self) -> Rule:
        return Rule(positive=self.target.positive, any_of=self.target.any_of)

    def outcomes(
        self, truth: Array, probabilities: Array, decisions: Array, folds: Array | None = None
    ) -> Outcomes:
        target = self.target
        return Outcomes(
            truth,
            probabilities,
            decisions,
            len(target.classes),
            target.positive,
            folds,
            paths=target.path_codes(),
        )

    def empty(self) -> Outcomes:
        """Outcomes of no rows, which tell what metrics apply."""
        probabilities = np.empty((0, len(self.target.classes)))
        truth = probabilities > 0 if self.target.any_of else np.empty(0, dtype=int)
        return self.outcomes(truth, probabilities, truth)

    def to_json(self) -> dict[str, Any]:
        return {"target": self.target.to_json(), "metric": self.metric_name}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Question":
        return cls(Target.from_json(saved["target"]), saved["metric"])
