"""A credit scorecard: logistic regression on each bin's weight of evidence, scaled to whole points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.privacy import fewest_rows
from tenfold.features.operations import EncodedMatrix
from tenfold.features.outputs import EncodedColumn
from tenfold.features.styles import CELLS
from tenfold.learners.binning import FINE_BINS, best_bins, round_edges
from tenfold.learners.learner import FitContext, Learner, Parameter, Settings, count
from tenfold.runtime.card import Bin, Card, Scale
from tenfold.runtime.operations import Node, bins, concat
from tenfold.runtime.schema import EPOCH
from tenfold.runtime.scores import sigmoid

RIDGE = 2.0  # on the summed log loss
# The Wald statistic that a column needs. The bins were chosen to fit, so noise often reaches 4.
LENIENT, STRICT = 0.1, 8.0
WEAK = 0.02  # in information value, Siddiqi's "unpredictive": below it, a column always needs STRICT
PRIOR_ROWS = 10.0  # in a level's event rate, so that a small level is not ranked at an extreme
MOST_COLUMNS = 100  # of highest information value, that enter the regression
INNER_FOLDS = 4
MOST_STEPS = 50


@dataclass(frozen=True, eq=False)
class _Attribute:
    """A column before it is binned. Its slots are its intervals or levels, then a gap, then a new level."""

    column: EncodedColumn
    edges: Array | None  # None for levels
    own_edges: bool
    trend: int | None

    @property
    def size(self) -> int:
        return len(self.column.levels) if self.edges is None else len(self.edges) + 1

    def slots(self, values: Array) -> Array:
        known = values if self.edges is None else np.searchsorted(self.edges, values)
        return np.where(np.isnan(values), self.size, np.where(known < 0, self.size + 1, known)).astype(int)


@dataclass(frozen=True, eq=False)
class _Binned:
    """The last bin is neutral. It takes the slots that have too few rows to say anything."""

    at: int
    bins: Array  # of each slot
    counts: Array  # of each bin: rows, weight, weight of the positive class, and its rows
    woe: Array
    information: Array


@dataclass(eq=False)
class Scorecard:
    columns: Sequence[EncodedColumn]
    scale: Scale
    bins: int
    min_share: float
    positive: int
    cuts: Mapping[str, Sequence[float]]

    def fit(
        self,
        X: Array,
        y: Array,
        sample_weight: Array | None = None,
        groups: Array | None = None,
        signs: Array | None = None,
    ) -> "Scorecard":
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError("a scorecard needs two classes")
        events = 1.0 * (y == self.classes_[self.positive])
        weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
        weights = weights / np.mean(weights**2)  # they add up to the effective number of rows
        trends = np.zeros(X.shape[1]) if signs is None else signs * (1 if self.positive else -1)
        self.attributes_ = list(map(self._attribute, self.columns, X.T, trends))
        slots = np.array([each.slots(values) for each, values in zip(self.attributes_, X.T, strict=True)])
        chosen, slope = self._validated(slots, events, weights, groups)
        binned, coefficients = self._models(slots, events, weights)[chosen]
        coefficients = coefficients[1:] * slope * self.scale.factor
        points = [np.rint(each.woe * size) for each, size in zip(binned, coefficients, strict=True)]
        kept = [at for at, each in enumerate(points) if each.any()]
        self.binned_, points = [binned[at] for at in kept], [points[at] for at in kept]
        if not kept:  # one bin for every row
            whole = np.zeros(self.attributes_[0].size + 2, dtype=int)
            counts = _counts(np.zeros(len(y), dtype=int), 1, events, weights)
            self.binned_, points = [_Binned(0, whole, counts, np.zeros(1), np.zeros(1))], [np.zeros(1)]
        # The intercept is fitted to the rounded points, and shared out among the columns.
        scores = -_total(self.binned_, points, slots) / self.scale.factor
        (intercept,), _ = _logistic(np.empty((len(y), 0)), events, weights, offset=scores)
        share, spare = divmod(round(float(self.scale.points_at(intercept))), len(points))
        self.points_ = [each + share + (at < spare) for at, each in enumerate(points)]
        return self

    def decision_function(self, X: Array) -> Array:
        slots = {each.at: self.attributes_[each.at].slots(X[:, each.at]) for each in self.binned_}
        return self.scale.log_odds(_total(self.binned_, self.points_, slots)) * (1 if self.positive else -1)

    def _attribute(self, column: EncodedColumn, values: Array, trend: float) -> _Attribute:
        edges = None
        if column.name in self.cuts:
            edges = np.array(self.cuts[column.name], dtype=float)
        elif column.kind in ("continuous", "date"):
            edges = round_edges(values, self.bins)
        return _Attribute(column, edges, column.name in self.cuts, int(trend) or None)

    def _models(self, slots: Array, events: Array, weights: Array) -> list[tuple[list[_Binned], Array]]:
        """By backward elimination, lenient and then strict.

        Each is its columns, the most informative first; and the intercept and their coefficients.
        """
        every = [self._binned(at, each, events, weights) for at, each in enumerate(slots)]
        every.sort(key=lambda each: -round(each.information.sum(), 10))
        kept = [each for each in every[:MOST_COLUMNS] if each.woe.any()]
        terms = np.array([-each.woe[each.bins][slots[each.at]] for each in kept]).reshape(-1, len(events)).T
        models, start = [], None
        for least in (LENIENT, STRICT):
            while True:
                start, variances = _logistic(terms, events, weights, RIDGE, start=start)
                wald = (start * np.abs(start) / variances)[1:]  # negative where the sign is wrong
                failing = wald < [STRICT if each.information.sum() < WEAK else least for each in kept]
                if not failing.any():
                    break
                worst = int(np.where(failing, wald.round(8), np.inf).argmin())
                del kept[worst]
                terms, start = np.delete(terms, worst, axis=1), np.delete(start, 1 + worst)
            models.append((list(kept), start))
        return models

    def _binned(self, at: int, slots: Array, events: Array, weights: Array) -> _Binned:
        attribute, total, positives = self.attributes_[at], weights.sum(), weights @ events
        size, fewest = attribute.size, fewest_rows(len(slots))
        counts = _counts(slots, size + 2, events, weights)
        least, fine = np.array([fewest, self.min_share * total]), counts[:size, :3]
        found = np.full(size + 2, -1)
        if attribute.own_edges and attribute.trend is None:
            found[:size] = np.arange(size)
        elif attribute.own_edges:
            found[:size] = best_bins(fine, size, np.array([fewest, 0]), attribute.trend, penalty=0)
        elif attribute.column.kind != "categorical" or attribute.trend:
            found[:size] = _coarse(fine, self.bins, least, attribute.trend)
        else:
            common = np.flatnonzero(fine[:, 0] >= fewest)
            risks = (fine[common, 2] + PRIOR_ROWS * positives / total) / (fine[common, 1] + PRIOR_ROWS)
            order = common[np.argsort(risks.round(12), kind="stable")]
            found[order] = _coarse(fine[order], self.bins, least, 1)
        if not attribute.own_edges and (counts[found >= 0, :2].sum(axis=0) < least - 1e-9).any():
            found[:] = -1
        if (counts[size, :2] >= least - 1e-9).all():
            found[size] = found.max() + 1
        found[found < 0] = neutral = found.max() + 1
        table = np.eye(neutral + 1)[found].T @ counts
        sides = np.column_stack([table[:, 1] - table[:, 2], table[:, 2]])
        sides = np.where(sides > 1e-9, sides, np.minimum(0.5, table[:, 1:2] / 2) + 1e-9)  # for a pure bin
        shares = sides / np.maximum([total - positives, positives], 1e-9)
        speaks = (table[:, 0] >= fewest) & (np.arange(neutral + 1) < neutral) & (neutral > 1)
        woe = np.where(speaks, np.log(shares[:, 0] / shares[:, 1]), 0)
        if attribute.trend:  # what a pure bin is given may not reverse the order
            ordered = np.unique(found[:size][found[:size] < neutral])
            woe[ordered] = attribute.trend * np.minimum.accumulate(attribute.trend * woe[ordered])
        return _Binned(at, found, table, woe, (shares[:, 0] - shares[:, 1]) * woe + 0.0)

    def _validated(
        self, slots: Array, events: Array, weights: Array, groups: Array | None
    ) -> tuple[int, float]:
        """Which of the `_models` is better, and its calibration slope, by cross-validating all the steps."""
        units = np.unique(np.arange(len(events)) if groups is None else groups, return_inverse=True)[1]
        rates = np.bincount(units, events) / np.bincount(units)
        dealt = np.lexsort([np.random.default_rng(0).random(len(rates)), rates])
        folds, scores = (np.argsort(dealt) % INNER_FOLDS)[units], np.zeros((2, len(events)))
        for fold in np.unique(folds) if len(rates) > 1 else ():
            rest = folds != fold
            for at, (binned, point) in enumerate(self._models(slots[:, rest], events[rest], weights[rest])):
                terms = [-each.woe * size for each, size in zip(binned, point[1:], strict=True)]
                scores[at, ~rest] = point[0] + _total(binned, terms, slots[:, ~rest])
        # With the scores as the offset, the penalty draws the slope towards 1.
        lines = [_logistic(each[:, None], events, weights, RIDGE, each)[0] + [0, 1] for each in scores]
        losses = [_loss(a + b * each, events, weights) for (a, b), each in zip(lines, scores, strict=True)]
        chosen = int(losses[1] <= losses[0])
        return chosen, max(float(lines[chosen][1]), 0.0)

    def card(self) -> Card:
        found, fewest = [], fewest_rows(int(self.binned_[0].counts[:, 0].sum()))
        for binned, points in zip(self.binned_, self.points_, strict=True):
            attribute = self.attributes_[binned.at]
            for at, (rows, weight, hits, positives) in enumerate(binned.counts.tolist()):
                told: tuple[int | None, float | None]
                told = (round(positives), hits / weight) if rows >= fewest else (None, None)
                label = _label(attribute, binned.bins == at)
                evidence = float(binned.woe[at]), float(binned.information[at])
                found.append(
                    Bin(attribute.column.name, label, round(rows), *told, *evidence, int(points[at]))
                )
        # Numbers have no new level, so where their gaps have a bin, no cell reaches the neutral one.
        return Card(tuple(each for each in found if each.bin), self.scale)

    def describe(self, outputs: Sequence[EncodedColumn], class_names: Sequence[str]) -> list[str]:
        lines = [f"Add up the points. The more there are, the less likely is {class_names[self.positive]}."]
        for name, own in self.card().columns.items():
            lines += [f"{name}:", *(f"  {each.points:6d}  {each.bin}" for each in own)]
        return lines


def _counts(slots: Array, size: int, events: Array, weights: Array) -> Array:
    return np.column_stack(
        [np.bincount(slots, each, size) for each in (None, weights, weights * events, events)]
    )


def _coarse(counts: Array, most: int, least: Array, trend: int | None) -> Array:
    """As `best_bins`, with very many levels first put in runs of equal weight."""
    runs, limit = np.arange(len(counts)), 2 * max(FINE_BINS, most)
    if len(counts) > limit:
        before = (counts[:, 1].cumsum() - counts[:, 1]) / max(counts[:, 1].sum(), 1e-9)
        runs = np.unique((before * limit).astype(int), return_inverse=True)[1]
        counts = np.add.reduceat(counts, np.unique(runs, return_index=True)[1])
    return best_bins(counts, most, least, trend)[runs] if len(runs) else runs


def _total(binned: Sequence[_Binned], values: Sequence[Array], slots: Any) -> Any:
    return sum(own[each.bins][slots[each.at]] for each, own in zip(binned, values, strict=True))


def _loss(scores: Array, events: Array, weights: Array) -> float:
    return float(weights @ (np.logaddexp(0, scores) - events * scores))


def _logistic(
    terms: Array,
    events: Array,
    weights: Array,
    ridge: float = 0,
    offset: Array | float = 0,
    start: Array | None = None,
) -> tuple[Array, Array]:
    """The intercept and the coefficients, and their variances, by Newton's method.

    scikit-learn's takes no offset, and gives no variances.
    """
    terms = np.column_stack([np.ones(len(events)), terms])
    penalties = np.append(1e-6, np.full(terms.shape[1] - 1, ridge))

    def loss(point: Array) -> float:
        return _loss(terms @ point + offset, events, weights) + float(penalties @ point**2) / 2

    point = np.zeros(terms.shape[1]) if start is None else start
    value = loss(point)
    for _ in range(MOST_STEPS):
        chances = sigmoid(terms @ point + offset)
        inverse = np.linalg.inv((terms.T * (weights * chances * (1 - chances))) @ terms + np.diag(penalties))
        step = inverse @ ((weights * (events - chances)) @ terms - penalties * point)
        while (lower := loss(point + step)) > value + 1e-9:
            step /= 2
        point, gain, value = point + step, value - lower, lower
        if gain < 1e-4:
            break
    return point, inverse.diagonal()


def _label(attribute: _Attribute, member: Array) -> str:
    """Of the bin that has the marked slots. A value on an edge belongs below it."""
    if member.all():
        return "any value"
    known, edges, parts = np.flatnonzero(member[:-2]), attribute.edges, []
    if edges is None:
        # The neutral bin's levels are too rare to name.
        parts = ["(other)"] if member[-1] else [attribute.column.levels[at] for at in known]
    elif len(known):
        sides = [f"over {_edge(attribute, edges[known[0] - 1])}"] if known[0] else []
        sides += [f"up to {_edge(attribute, edges[known[-1]])}"] if known[-1] < len(edges) else []
        parts = sides or ["any number"]
    return ", ".join([*parts, "(missing)"] if member[-2] else parts)


def _edge(attribute: _Attribute, edge: float) -> str:
    if attribute.column.kind == "date":
        return str(EPOCH + timedelta(days=edge)).removesuffix(" 00:00:00")
    return repr(float(edge)).removesuffix(".0")


def _operations(scorecard: Any, matrix: EncodedMatrix) -> Node:
    """One lookup gives the points of each column from its line of the card."""
    lines, first = [], 0
    for binned in scorecard.binned_:
        attribute, values = scorecard.attributes_[binned.at], matrix.take([binned.at])
        size, table = attribute.size, binned.bins
        if attribute.edges is None:
            slots, table = values.filled(size) + 1, np.roll(table, 1)
        else:
            changes = np.flatnonzero(np.diff(table[:size]))
            slots = bins(values, [attribute.edges[changes]]).filled(len(changes) + 1)
            table = table[[*changes, size - 1, size]]
        lines.append(Node("lookup", slots, table=first + table))
        first += table.max() + 1
    card = scorecard.card()
    points = Node("lookup", concat(lines), table=[each.points for each in card.bins]).sum()
    log_odds = points * (-1 / card.scale.factor) + card.scale.log_odds(0)
    return log_odds * (1 if scorecard.positive else -1)


def _build(settings: Settings, context: FitContext) -> Scorecard:
    scale = Scale(settings["points"], settings["odds"], settings["pdo"])
    asked = settings.get("positive", 1), settings.get("cuts", {})  # which the line-up adds
    return Scorecard(context.outputs, scale, settings["bins"], settings["min_share"], *asked)


LEARNERS = [
    Learner(
        "scorecard",
        "credit scorecard: monotone bins and whole points",
        simplicity=28,
        style=CELLS,
        parameters={
            "bins": count(6, "the most bins of a column, besides gaps", least=2, most=20),
            "min_share": Parameter(0.05, "the least share of the rows in a bin", high=0.5),
            "points": Parameter(600.0, "the points at which the odds are `odds`", high=1e6, zero=True),
            "odds": Parameter(50.0, "to 1, against the positive class", low=1e-4, high=1e4),
            "pdo": Parameter(20.0, "the points that double the odds", low=1, high=1000),
        },
        build=_build,
        operations=_operations,
        seconds=lambda settings, shape: shape.columns * (0.005 + shape.rows * 2e-6),
        sql_size=lambda settings, shape: min(shape.columns, MOST_COLUMNS) * settings["bins"],
        linear=True,
        readable=True,
        inner_splits=True,
        monotone=True,
        textbook=True,
        card=True,
    )
]
