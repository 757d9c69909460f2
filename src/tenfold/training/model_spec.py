"""A model before its final fit: its candidates, and what was learned from held-out scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.learners.candidate import Candidate
from tenfold.runtime.scores import Link, LogPool, calibrated
from tenfold.scoring.decisions import DecisionRule


@dataclass(frozen=True, eq=False)
class ModelSpec:
    name: str
    rule: DecisionRule
    candidates: tuple[Candidate, ...] = ()  # none for the baseline
    calibrators: tuple[LogPool | None, ...] = ()
    blend: LogPool | None = None
    split_shares: tuple[tuple[float, ...], ...] = ()  # to average each candidate's splits, not refit it

    @property
    def is_card(self) -> bool:
        return self.blend is None and any(each.learner.card for each in self.candidates)

    def probabilities(self, raw: list[Array], link: Link) -> Array:
        """From each candidate's raw scores."""
        members = np.stack([calibrated(*pair, link) for pair in zip(raw, self.calibrators, strict=True)])
        return link.probabilities(members[0] if self.blend is None else self.blend.apply(members))

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rule": self.rule.to_json(),
            "candidates": [candidate.to_json() for candidate in self.candidates],
            "calibrators": [calibrator and calibrator.to_json() for calibrator in self.calibrators],
            "blend": self.blend and self.blend.to_json(),
            "split_shares": self.split_shares,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "ModelSpec":
        return cls(
            saved["name"],
            DecisionRule.from_json(saved["rule"]),
            tuple(map(Candidate.from_json, saved["candidates"])),
            tuple(calibrator and LogPool.from_json(calibrator) for calibrator in saved["calibrators"]),
            saved["blend"] and LogPool.from_json(saved["blend"]),
            tuple(map(tuple, saved["split_shares"])),
        )
