"""A fitted model: all that it takes to go from a raw table to probabilities and predictions."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tenfold.arrays import Array, Matrix
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError
from tenfold.runtime.decisions import Threshold, fixed_rule, read_costs, rule_at
from tenfold.runtime.frame_adapter import FrameAdapter
from tenfold.runtime.schema import FeatureBlock, InputReader, InputSchema
from tenfold.runtime.scores import Link, LogPool, calibrated, log_softmax
from tenfold.scoring.decisions import DecisionRule

SMALLEST_PROBABILITY = 1e-15
HARD_LABEL_MARGIN = 4.0


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """One estimator. Its class i is `present[i]`; with one class present there is nothing to estimate."""

    estimator: Any
    present: Array
    shift: Array | None = None  # from balanced training rows back to the true class shares

    def log_probabilities(self, matrix: Matrix, classes: int) -> Array:
        logs = np.full((matrix.shape[0], classes), -np.inf)
        logs[:, self.present] = 0 if self.estimator is None else log_softmax(self._margins(matrix))
        return logs

    def _margins(self, matrix: Matrix) -> Array:
        if hasattr(self.estimator, "predict_proba"):
            margins = np.log(np.maximum(self.estimator.predict_proba(matrix), SMALLEST_PROBABILITY))
        elif hasattr(self.estimator, "decision_function"):
            margins = np.asarray(self.estimator.decision_function(matrix))
        else:
            labels = np.asarray(self.estimator.predict(matrix)).reshape(-1, 1)
            margins = HARD_LABEL_MARGIN * (labels == self.present)
        if margins.ndim == 1:
            margins = np.column_stack([np.zeros(len(margins)), margins])
        if not np.isfinite(margins).all():
            raise ValueError("it gave scores that are not numbers")
        return margins.astype(np.float64) + (0 if self.shift is None else self.shift)


@dataclass(frozen=True, eq=False)
class FittedPipeline:
    encoder: Any  # None where the estimator takes the caller's frame
    heads: list[FittedEstimator]  # one, or one for each label of an any-of task

    def matrix(self, block: FeatureBlock) -> Matrix:
        return block.frame if self.encoder is None else self.encoder.transform(block)

    def scores(self, matrix: Matrix, link: Link) -> Array:
        if not link.odds:
            return self.heads[0].log_probabilities(matrix, link.classes)
        return np.hstack([np.diff(head.log_probabilities(matrix, 2), axis=1) for head in self.heads])


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    models: tuple[FittedPipeline, ...]  # one, or each split's
    shares: tuple[float, ...]
    linear: bool
    calibrator: LogPool | None

    def scores(self, block: FeatureBlock, link: Link) -> Array:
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


@dataclass(frozen=True)
class Histogram:
    """Rows by bin: the intervals between `cuts`, or the common `levels` and the rest. Gaps come last."""

    position: int
    cuts: list[float]
    levels: list[int]
    counts: list[int]

    def count(self, values: Array) -> Array:
        known = values[~np.isnan(values)]
        if self.levels:
            common = [np.count_nonzero(known == level) for level in self.levels]
            counts = np.array([*common, len(known) - sum(common)])
        else:
            counts = np.bincount(np.searchsorted(self.cuts, known), minlength=len(self.cuts) + 1)
        return np.append(counts, len(values) - len(known))


@dataclass(frozen=True)
class Profile:
    """Counts for one column at a time, from which no row can be put together."""

    histograms: tuple[Histogram, ...] = ()

    def to_json(self) -> list[dict[str, Any]]:
        return [asdict(histogram) for histogram in self.histograms]

    @classmethod
    def from_json(cls, saved: list[dict[str, Any]]) -> "Profile":
        return cls(tuple(Histogram(**entry) for entry in saved))


NO_PROFILE = Profile()


@dataclass(frozen=True, eq=False)
class FittedModel:
    """With no members it is the baseline, which gives every row the class shares."""

    name: str
    target: Target
    schema: InputSchema
    class_shares: Array
    members: tuple[Member, ...]
    blend: LogPool | None
    rule: DecisionRule
    embeds_rows: bool = False
    frame_adapter: FrameAdapter | None = None
    operating_points: tuple[dict[str, list[float]], ...] = ()  # held-out, of the positive class or each label
    profile: Profile = NO_PROFILE

    def deciding_by(self, cost: Any, threshold: object) -> "FittedModel":
        """The same model under another rule."""
        if cost is not None and threshold is not None:
            raise TenfoldError("--cost and --threshold each replace the saved rule. Give only one.")
        costs, wanted = read_costs(cost, self.target), Threshold.read(threshold, self.target)
        if wanted is not None and wanted.goal is not None:
            thresholds = [wanted.reached(points) for points in self.operating_points]
            return replace(self, rule=rule_at(thresholds, self.target))
        if costs is None and wanted is None:
            return self
        return replace(self, rule=fixed_rule(costs, wanted, self.target))

    def read(self, table: Table, source: Any = None, reader: InputReader | None = None) -> FeatureBlock:
        """`source` is what the table was read from, which a user's own pipeline is given as it is."""
        block = (reader or InputReader(self.schema)).read(table)
        return replace(block, frame=self.frame_adapter and self.frame_adapter.frame(source, table))

    def probabilities(self, block: FeatureBlock) -> Array:
        if not self.members or not len(block):
            return np.tile(self.class_shares, (len(block), 1))
        link = Link(len(self.target.classes), self.target.any_of)
        # With more threads, the order of sums and of tied neighbours depends on the size of the batch.
        with threadpool_limits(1):
            scores = np.stack([member.scores(block, link) for member in self.members])
            return link.probabilities(scores[0] if self.blend is None else self.blend.apply(scores))


def label_column(name: str, target: Target, codes: Array) -> pl.Series:
    return pl.Series(name, target.classes).gather(codes)


def prediction_columns(target: Target, probabilities: Array, decisions: Array) -> list[pl.Series]:
    if target.any_of:
        pairs = [
            (pl.Series(name, decisions[:, at], pl.Int64), pl.Series(f"p_{name}", probabilities[:, at]))
            for at, name in enumerate(target.names)
        ]
        return [column for pair in pairs for column in pair]
    levels = zip(target.columns, zip(*target.paths, strict=True), strict=False)
    columns = [pl.Series(name, steps, pl.String).gather(decisions) for name, steps in levels]
    columns.append(label_column("prediction", target, decisions))
    return columns + [
        pl.Series(f"p_{name}", probabilities[:, code]) for code, name in enumerate(target.names)
    ]


def truth_columns(target: Target, truth: Array) -> list[pl.Series]:
    if target.any_of:
        return [pl.Series(f"truth_{name}", truth[:, at], pl.Int64) for at, name in enumerate(target.names)]
    return [label_column("truth", target, truth)]


def side_by_side(columns: list[pl.Series], suffix: str) -> pl.DataFrame:
    """Where names clash, the later column keeps its name and the earlier gets the suffix."""
    named: dict[str, pl.Series] = {}
    for column in reversed(columns):
        name = column.name
        while name in named:
            name += suffix
        named[name] = column
    return pl.DataFrame(dict(reversed(named.items())))
