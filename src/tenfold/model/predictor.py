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
    models: tuple[Fitted, ...]  # one, or each split's
    shares: tuple[float, ...]
    linear: bool
    calibrator: Mix | None

    def scores(self, block: Block, link: Link) -> Array:
        each = np.stack([model.scores(model.matrix(block), link) for model in self.models])
        return calibrated(each[0] if len(each) == 1 else self._averaged(each, link), self.calibrator, link)

    def _averaged(self, each: Array, link: Link) -> Array:
        shares = np.array(self.shares)[:, None, None]
        probabilities = (shares * np.stack([link.probabilities(scores) for scores in each])).sum(axis=0)
        by_probability = link.scores(probabilities.clip(max=1 - 1e-15))
        if not self.linear:
            return by_probability
        # A mean of linear scores is the score of the mean coefficients, where every split saw the class.
        seen = np.isfinite(each).all(axis=0)
        return link.normalized(np.where(seen, (shares * np.where(seen, each, 0)).sum(axis=0), by_probability))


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
