"""A finished comparison."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.recipe import Recipe
from tenfold.model.question import Question
from tenfold.scoring.outcomes import Outcomes


@dataclass(frozen=True, eq=False)
class Run:
    held: HeldOut
    question: Question
    outcomes: dict[str, Outcomes]  # of the models that finished, best first
    recipe: Recipe  # of the delivered model
    summary: dict[str, Any]

    @property
    def origin(self) -> str:
        """Ties a model file to the result that describes it."""
        return hashlib.sha256(json.dumps(self.recipe.to_json()).encode()).hexdigest()
