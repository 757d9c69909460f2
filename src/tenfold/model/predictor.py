"""From coded columns to probabilities: the fitted members, their calibrators and their blend."""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.features.block import Block
from tenfold.model.calibration import calibrated
from tenfold.model.fitted import Fitted
from tenfold.model.mixing import Mix
from tenfold.model.scores import Link


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    fitted: Fitted
    calibrator: Mix | None

    def scores(self, block: Block, link: Link) -> Array:
        return calibrated(self.fitted.scores(self.fitted.matrix(block), link), self.calibrator, link)


@dataclass(frozen=True, eq=False)
class Predictor:
    """With no members it is the baseline, which gives every row the class shares."""

    link: Link
    shares: Array
    members: tuple[Member, ...] = ()
    blend: Mix | None = None

    def probabilities(self, block: Block) -> Array:
        if not self.members or not len(block):
            return np.tile(self.shares, (len(block), 1))
        scores = np.stack([member.scores(block, self.link) for member in self.members])
        return self.link.probabilities(scores[0] if self.blend is None else self.blend.apply(scores))
