"""A whole model as operations: its members' pipelines, their calibrators and their blend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tenfold.arrays import Array
from tenfold.learners.hierarchical import top_down
from tenfold.learners.learner import Learner
from tenfold.runtime.model import Program
from tenfold.runtime.operations import Node, concat, flatten, total
from tenfold.runtime.schema import InputSchema
from tenfold.runtime.scores import EXTREME, FLOOR, Link, LogPool

if TYPE_CHECKING:
    from tenfold.learners.candidate import Candidate

CERTAIN = 1000.0  # stands for an infinite score: its exponential is exactly 0


@dataclass(frozen=True, eq=False)
class Member:
    """A candidate after its final fit."""

    name: str
    learner: Learner
    pipelines: Sequence[Any]  # one, or each split's
    shares: Sequence[float]
    calibrator: LogPool | None

    @classmethod
    def of(
        cls,
        candidate: "Candidate",
        pipelines: Sequence[Any],
        shares: Sequence[float] = (1.0,),
        calibrator: LogPool | None = None,
    ) -> "Member":
        learner = top_down(candidate.learner) if candidate.top_down else candidate.learner
        return cls(candidate.name, learner, pipelines, shares, calibrator)

    @property
    def linear(self) -> bool:
        return self.learner.linear

    def mean_scores(self, scores: Sequence[Array], link: Link) -> Array:
        """From each pipeline's own, before calibration: what the operations are checked against."""
        each = np.stack(scores)
        if len(each) == 1:
            return each[0]
        shares = np.array(self.shares)[:, None, None]
        probabilities = (shares * np.stack([link.probabilities(scores) for scores in each])).sum(axis=0)
        by_probability = link.scores(probabilities.clip(max=1 - 1e-15))
        if not self.linear:
            return by_probability
        seen = np.isfinite(each).all(axis=0)
        return link.normalized(np.where(seen, (shares * np.where(seen, each, 0)).sum(axis=0), by_probability))


@dataclass(frozen=True)
class _Scores:
    """A class that the training rows lacked has an infinite score in every row. SQL has no such number."""

    node: Node
    infinite: Array  # -1 or 1 in such a column, and otherwise 0

    def bounded(self, size: float = CERTAIN) -> Node:
        return (
            Node("where", self.infinite != 0, size * self.infinite, self.node)
            if self.infinite.any()
            else self.node
        )


def state_model(
    members: Sequence[Member], blend: LogPool | None, link: Link, class_shares: Array, schema: InputSchema
) -> Program:
    """With no members it is the baseline, which gives every row the class shares."""
    estimators: list[Any] = []
    raw = [
        _averaged(
            [_scores(each, member.learner, link, schema, estimators) for each in member.pipelines],
            member,
            link,
        )
        for member in members
    ]
    if members:
        scores = _calibrated(raw, [member.calibrator for member in members], link)
        if blend is not None:
            weights = np.kron(blend.weights[:, None], np.eye(link.width))
            agreed = _agreed(scores.infinite.reshape(len(members), -1))
            scores = _Scores(scores.bounded(EXTREME).affine(weights, blend.bias), agreed)
        probabilities = _probabilities(scores, link)
    else:
        probabilities = Node("columns", width=len(schema.columns)).for_each_row(class_shares)
    operations, places = flatten([*(each.node for each in raw), probabilities])
    return Program(
        operations, dict(zip((member.name for member in members), places, strict=False)), tuple(estimators)
    )


def _scores(
    pipeline: Any, learner: Learner, link: Link, schema: InputSchema, estimators: list[Any]
) -> _Scores:
    """An estimator that has no operations is added to `estimators`."""
    matrix = pipeline.encoder and pipeline.encoder.operations(schema)
    nodes, infinite = [], []
    for head in pipeline.heads:
        classes, present = 2 if link.odds else link.classes, head.present
        if head.estimator is None:
            node = Node("columns", width=len(schema.columns)).for_each_row(0)
        elif learner.operations is None:
            inputs = [matrix.whole()] if matrix else []
            node = Node("estimator", *inputs, index=len(estimators), classes=present)
            estimators.append(head.estimator)
        else:
            node = learner.margins(head.estimator, matrix)
        node = node + (0 if head.shift is None else head.shift)
        absent = ~np.isin(np.arange(classes), present)
        if link.odds:
            nodes.append(node.affine(np.where(present, 1, -1)[:, None]))
            infinite.append(np.diff(-1 * absent))
        else:
            order = np.zeros(classes, dtype=int)
            order[present] = np.arange(len(present))
            nodes.append(node.log_softmax()[order])
            infinite.append(-1 * absent)
    return _Scores(concat(nodes), np.concatenate(infinite))


def _agreed(infinite: Array) -> Array:
    """A score stays infinite only where it is so, with one sign, in every row of `infinite`."""
    return np.where((infinite == infinite[0]).all(axis=0), infinite[0], 0)


def _probabilities(scores: _Scores, link: Link) -> Node:
    if not link.odds:
        return scores.bounded().log_softmax().exp()
    return (scores.bounded() * (1 if link.any_of else [-1, 1])).sigmoid()


def _averaged(splits: list[_Scores], member: Member, link: Link) -> _Scores:
    """The mean of the splits' probabilities, or for a linear model of their scores."""
    if len(splits) == 1:
        return splits[0]
    mean = total(
        [_probabilities(each, link) * share for each, share in zip(splits, member.shares, strict=True)]
    )
    mean = mean.clip(1e-300, 1 - 1e-15)
    logs = mean.log()
    node = logs - (1 - mean).log() if link.any_of else logs[1] - logs[0] if link.odds else logs
    signs = np.array([each.infinite for each in splits])
    infinite = _agreed(signs)
    if link.any_of:
        infinite = np.minimum(infinite, 0)  # the mean was kept below 1
    if not member.linear:
        return _Scores(node, infinite)
    # A mean of linear scores is the score of the mean coefficients, where every split saw the class.
    linear = total([each.node * share for each, share in zip(splits, member.shares, strict=True)])
    scores = _Scores(Node("where", signs.any(axis=0), node, linear) if signs.any() else linear, infinite)
    return scores if link.odds else _Scores(scores.bounded().log_softmax(), infinite)


def _calibrated(raw: list[_Scores], calibrators: list[LogPool | None], link: Link) -> _Scores:
    """`runtime.scores.calibrated` for all members side by side, which takes few operations."""
    scores, infinite = concat([each.node for each in raw]), np.concatenate([each.infinite for each in raw])
    clipped = scores.clip(-EXTREME, EXTREME)
    excess = scores - clipped
    signs = Node("where", excess > 0, 1, -1)
    tempered = clipped + signs * (1 + excess * signs).log()
    if not any(calibrators):
        return _Scores(tempered, infinite)
    pools = [pool or LogPool(np.array([1, 0]), np.zeros(link.width)) for pool in calibrators]
    if link.odds:
        lifted = ((scores.sigmoid() + FLOOR) / ((scores * -1).sigmoid() + FLOOR)).log()
    else:
        lifted = (scores.exp() + FLOOR).log()
    weights = np.array([pool.weights for pool in pools]).repeat(link.width, axis=0)
    bias = np.concatenate([pool.bias for pool in pools])
    pooled = _Scores(tempered * weights[:, 0] + lifted * weights[:, 1] + bias, infinite)
    return pooled if link.odds else _Scores(pooled.bounded().log_softmax(len(raw)), infinite)
