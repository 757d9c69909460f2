"""Choosing a cut-off from held-out scores."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.target import Target
from tenfold.errors import TenfoldError

GOALS = {"recall": "recall", "sensitivity": "recall", "specificity": "specificity"}
SAVED_POINTS = 2000


@dataclass(frozen=True)
class Threshold:
    value: float
    goal: str | None = None  # recall or specificity, to be reached; None if the value is the cut-off itself

    @classmethod
    def read(cls, given: object, target: Target) -> "Threshold | None":
        if given is None:
            return None
        if target.positive is None and not target.any_of:
            raise TenfoldError(
                f"--threshold needs two classes, and there are {len(target.classes)}. Use --cost instead."
            )
        goal, _, text = (part.strip() for part in str(given).lower().rpartition("="))
        try:
            value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            value = math.nan
        if not 0 <= value <= 1 or (goal and goal not in GOALS):
            raise TenfoldError(
                f'Cannot read --threshold "{given}". Give a probability from 0 to 1, '
                "or a goal such as `recall=0.9` or `specificity=0.95`."
            )
        return cls(value, GOALS.get(goal))

    def reached(self, curve: dict[str, Any]) -> float:
        """The cut-off that meets the goal and gives up least for it. The curve runs from high to low."""
        meeting = np.flatnonzero(np.asarray(curve[self.goal or ""], dtype=float) >= self.value - 1e-12)
        if not len(meeting):
            return 0.5
        return float(curve["threshold"][meeting[0] if self.goal == "recall" else meeting[-1]])


def best_cutoff(curve: dict[str, Array], metric: str) -> float:
    """Midway to the next lower score, since any cut-off in that gap did equally well."""
    values, cuts = curve[metric], curve["threshold"]
    if not np.isfinite(values).any():
        return 0.5
    best = np.flatnonzero(values >= np.nanmax(values) - 1e-12)
    at = best[len(best) // 2]
    return float((min(cuts[at], 1.0) + cuts[at + 1]) / 2 if at + 1 < len(cuts) else cuts[at] / 2)


def operating_points(curve: dict[str, Array]) -> dict[str, list[float]]:
    """Enough of a curve to find a cut-off for another goal, when the held-out scores are gone."""
    progress = np.nan_to_num(curve["recall"] - curve["specificity"])
    marks = np.searchsorted(progress, np.linspace(-1, 1, SAVED_POINTS)).clip(max=len(progress) - 1)
    kept = np.arange(len(progress)) if len(progress) <= SAVED_POINTS else np.unique(marks)
    return {
        name: np.nan_to_num(curve[name][kept], posinf=2).tolist()
        for name in ("threshold", "recall", "specificity")
    }
