"""The delivered model: all that it takes to go from a raw table to decisions."""

from dataclasses import dataclass, replace
from typing import Any

from threadpoolctl import threadpool_limits

from tenfold.arrays import Array
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.features.codebook import Codebook
from tenfold.model.description import describe
from tenfold.model.drift import NO_PROFILE, Profile
from tenfold.model.handover import Handover
from tenfold.model.inputs import Cautions
from tenfold.model.predictor import Predictor
from tenfold.model.question import Question
from tenfold.scoring.decisions import Rule


@dataclass(frozen=True, eq=False)
class Delivered:
    name: str
    target: Target
    codebook: Codebook
    predictor: Predictor
    rule: Rule
    embeds_rows: bool = False
    handover: Handover | None = None
    operating_points: tuple[dict[str, list[float]], ...] = ()  # held-out, of the positive class or each label
    profile: Profile = NO_PROFILE

    def deciding_by(self, cost: Any, threshold: object) -> "Delivered":
        """The same model under another rule."""
        if cost is not None and threshold is not None:
            raise TenfoldError("--cost and --threshold each replace the saved rule. Give only one.")
        question = Question.asked(self.target, None, cost, threshold)
        if question.threshold is not None and question.tunes:
            cutoffs = [question.threshold.reached(points) for points in self.operating_points]
            return replace(self, rule=question.at_cutoffs(cutoffs))
        return self if question.costs is None and threshold is None else replace(self, rule=question.rule)

    def descriptions(self) -> dict[str, list[str]]:
        found = {
            m.name: describe(m.models, m.shares, self.codebook, self.target) for m in self.predictor.members
        }
        return {name: lines for name, lines in found.items() if lines}

    def cautions(self) -> Cautions:
        return Cautions(self.codebook, self.profile)

    def probabilities(self, table: Table, source: Any = None, cautions: Cautions | None = None) -> Array:
        block = (cautions or Cautions(self.codebook)).read(table)
        if self.handover is not None:
            block = replace(block, frame=self.handover.frame(source, table))
        # With more threads, the order of sums and of tied neighbours depends on the size of the batch.
        with threadpool_limits(1):
            return self.predictor.probabilities(block)
