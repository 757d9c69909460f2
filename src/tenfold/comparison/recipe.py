"""How to build a model from all the rows: its candidates, and what was learned from held-out scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.learners.candidate import Candidate
from tenfold.model.calibration import calibrated
from tenfold.model.mixing import Mix
from tenfold.model.scores import Link
from tenfold.scoring.decisions import Rule


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    rule: Rule
    candidates: tuple[Candidate, ...] = ()  # none for the baseline
    calibrators: tuple[Mix | None, ...] = ()
    blend: Mix | None = None
    split_shares: tuple[tuple[float, ...], ...] = ()  # to average each candidate's splits, not refit it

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
    def from_json(cls, saved: dict[str, Any]) -> "Recipe":
        return cls(
            saved["name"],
            Rule.from_json(saved["rule"]),
            tuple(map(Candidate.from_json, saved["candidates"])),
            tuple(calibrator and Mix.from_json(calibrator) for calibrator in saved["calibrators"]),
            saved["blend"] and Mix.from_json(saved["blend"]),
            tuple(map(tuple, saved["split_shares"])),
        )
