"""Cohen's RIPPER: an ordered list of rules, learned one class at a time, rarest first."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.fit_arguments import (
    check_whole,
    private_random_state,
    row_weights,
)
from tenfold.features.intervals import frequency_cuts, interval_codes
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import NATIVE_DENSE
from tenfold.learners.learner import Learner, Parameter, Rule, Test, count
from tenfold.learners.mixed_input import MISSING, MixedColumns, MixedRows, ReadableClassifier, of_kind
from tenfold.learners.rules import PRIOR_ROWS, TOLERANCE, class_table, conclusion, shrink, smoothed_shares
from tenfold.runtime.operations import Node

MOST_BINS = 256  # a number is tested only between bins of equal frequency
# These three are RIPPER's own.
PRUNING_SHARE = 1 / 3  # of the rows, held out from growing a rule
PATIENCE_BITS = 64  # stop adding rules this far above the shortest description so far
REDUNDANCY = 0.5  # the share of its bits that a rule is charged, since many conditions are near copies

Conjunction = tuple[int, ...]  # numbers in the condition table


@dataclass(eq=False)
class Ripper(ReadableClassifier):
    optimizations: int = 2
    min_rows: int = 2
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn rules for each class but the commonest, rarest first.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            The training rows. Cells may be missing.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts as two copies of the row.
        groups : array-like of shape (n_samples,), default=None
            Rows that share a value are never divided between growing and pruning.

        Returns
        -------
        Ripper
            This estimator, fitted.
        """
        data, labels, weights = self._read_training(X, y, sample_weight)
        if groups is not None:
            groups = np.asarray(groups)[row_weights(sample_weight, len(groups)) > 0]
        self._fit(data, labels, weights, groups)
        return self

    def _fit(self, data: MixedRows, labels: Array, weights: Array, groups: Array | None = None) -> None:
        check_whole("optimizations", self.optimizations, least=0)
        check_whole("min_rows", self.min_rows, least=1)
        random = private_random_state(self.random_state)
        table = ConditionTable(data, self.schema_.level_counts, weights)
        totals = np.bincount(labels, weights, len(self.classes_))
        units = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]

        self.rules_: list[tuple[Condition, ...]] = []
        open_rows = np.ones(len(labels), dtype=bool)
        for label in np.argsort(totals, kind="stable")[:-1]:
            positive = labels == label
            if not (positive & open_rows).any():
                continue
            search = RuleSearch(table, positive, open_rows, weights, units, self.min_rows, random)
            for rule in search.run(self.optimizations):
                self.rules_.append(_without_redundant([table.condition(each) for each in rule.conditions]))
                open_rows = open_rows & ~rule.covers

        deciding, shape = self._deciding_rules(data), (len(self.rules_) + 1, len(self.classes_))
        counts = class_table(deciding, labels, shape, weights)
        self.probabilities_ = shrink(counts, smoothed_shares(totals), PRIOR_ROWS)
        self.rule_rows_ = class_table(deciding, labels, shape)

    def predict_proba(self, X: Matrix) -> Array:
        """The smoothed class shares of the first rule that covers each row.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            Rows in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        deciding = self._deciding_rules(self._read(X))
        return self.probabilities_[deciding]

    def _describe(self, named: MixedColumns, names: list[str]) -> list[str]:
        openings = [
            f"if {' and '.join(_condition_text(each, named) for each in rule)} then" for rule in self.rules_
        ]
        openings.append("otherwise" if self.rules_ else "always")
        return [
            f"{opening} {conclusion(names, shares.argmax(), rows)}"
            for opening, shares, rows in zip(openings, self.probabilities_, self.rule_rows_, strict=True)
        ]

    def _deciding_rules(self, data: MixedRows) -> Array:
        """The first rule that covers each row, or one past the last rule."""
        cells = {kind: np.asfortranarray(block) for kind, block in cells_by_kind(data).items()}
        deciding = np.full(len(data.codes), len(self.rules_))
        for position, rule in reversed(list(enumerate(self.rules_))):
            deciding[np.all([condition.holds(cells) for condition in rule], axis=0)] = position
        return deciding


@dataclass(frozen=True)
class Condition:
    """A test on one column of `MixedRows`. A missing cell fails it, but missing text lacks all terms."""

    kind: str
    column: int  # its position among the columns of that kind
    test: str  # "=", "<=" or ">"
    value: float

    def holds(self, cells: dict[str, Array]) -> Array:
        column = cells[self.kind][:, self.column]
        if self.test == "=":
            return column == self.value
        return column > self.value if self.test == ">" else column <= self.value


def cells_by_kind(data: MixedRows) -> dict[str, Array]:
    """The dense columns that conditions test."""
    return {
        "continuous": data.continuous,
        "categorical": data.codes,
        "text": (data.terms > 0).toarray(),
    }


def _without_redundant(conditions: list[Condition]) -> tuple[Condition, ...]:
    """A later bound on the same side of a column is always the tighter one, so it replaces the earlier."""
    return tuple({(each.kind, each.column, each.test): each for each in conditions}.values())


def _condition_text(condition: Condition, named: MixedColumns) -> str:
    if condition.kind == "categorical":
        return named.levels[condition.column][int(condition.value)]
    output = (named.terms if condition.kind == "text" else named.continuous)[condition.column]
    return output.above(condition.value) if condition.test == ">" else output.at_most(condition.value)


@dataclass(frozen=True)
class CandidateRule:
    """A rule during the search, with the training rows that it covers."""

    conditions: Conjunction
    covers: Array  # one flag for each row of the table


class RuleSearch:
    """Finds rules for the `positive` rows among the `open_rows`, which no earlier class's rule has taken."""

    def __init__(
        self,
        table: ConditionTable,
        positive: Array,
        open_rows: Array,
        weights: Array,
        units: Array,
        min_rows: int,
        random: np.random.RandomState,
    ) -> None:
        self.table = table
        self.positive = positive
        self.open_rows = open_rows
        self.units = units
        self.min_rows = min_rows
        self.random = random
        self.weights = np.array([weights * (open_rows & positive), weights * (open_rows & ~positive)])
        self.totals = self.weights.sum(axis=1)

    def run(self, optimizations: int) -> list[CandidateRule]:
        rules = self._without_wasteful(self._extended([]))
        for _ in range(optimizations):
            rules = self._without_wasteful(self._extended(self._optimized(rules)))
        return rules

    def _extended(self, rules: list[CandidateRule]) -> list[CandidateRule]:
        """Add rules for the positive rows that are left, until the description length stops falling."""
        rules = list(rules)
        covered = self._union(rules)
        theory = sum(map(self._rule_bits, rules))
        shortest = theory + self._exception_bits(covered)
        while (self.positive & (left := self.open_rows & ~covered)).any():
            growing, pruning = self._split(left)
            rule = self._rule(self._pruned_for_precision(self._grown((), growing), pruning))
            right, wrong = self.weights @ (rule.covers & left)
            covered |= rule.covers
            theory += self._rule_bits(rule)
            bits = theory + self._exception_bits(covered)
            if not rule.conditions or right <= wrong or bits > shortest + PATIENCE_BITS:
                break
            shortest = min(shortest, bits)
            rules.append(rule)
        return rules

    def _optimized(self, rules: list[CandidateRule]) -> list[CandidateRule]:
        """Let each rule compete with a replacement grown afresh and a revision grown from it."""
        rules = list(rules)
        earlier = self._union([])
        for position, rule in enumerate(rules):
            others = earlier | self._union(rules[position + 1 :])
            growing, pruning = self._split(self.open_rows & ~earlier)
            pruning = pruning[~others[pruning]]  # the rest are covered whatever this rule says
            variants = [rule]
            for start in ((), rule.conditions):
                if conditions := self._pruned_for_accuracy(self._grown(start, growing), pruning):
                    variants.append(self._rule(conditions))
            bits = [
                self._rule_bits(variant) + self._exception_bits(others | variant.covers)
                for variant in variants
            ]
            rules[position] = variants[int(np.argmin(bits))]
            earlier |= rules[position].covers
        return rules

    def _without_wasteful(self, rules: list[CandidateRule]) -> list[CandidateRule]:
        """Drop, last first, each rule that costs more bits than it saves or is mostly wrong."""
        times_covered = sum((rule.covers for rule in rules), np.zeros(len(self.positive), dtype=np.intp))
        kept = []
        for rule in reversed(rules):
            covered, without = times_covered > 0, times_covered > rule.covers
            right, wrong = self.weights @ (covered & ~without)
            saved = self._exception_bits(without) - self._exception_bits(covered)
            if right > wrong and saved > self._rule_bits(rule):
                kept.append(rule)
            else:
                times_covered -= rule.covers
        return kept[::-1]

    def _split(self, available: Array) -> tuple[Array, Array]:
        """Rows to grow a rule on and rows to prune it on, with the same class shares and whole units."""
        present, positive = (
            np.bincount(self.units[rows], minlength=len(available)) > 0
            for rows in (available, available & self.positive)
        )
        chosen = np.zeros_like(available)
        for units in (np.flatnonzero(positive), np.flatnonzero(present & ~positive)):
            chosen[self.random.permutation(units)[: int(len(units) * PRUNING_SHARE)]] = True
        pruning = available & chosen[self.units]
        return np.flatnonzero(available & ~pruning), np.flatnonzero(pruning)

    def _grown(self, conditions: Conjunction, rows: Array) -> Conjunction:
        """Add the condition with the most FOIL gain until no negative row is covered."""
        for number in conditions:
            rows = rows[self.table.holds(number, rows)]
        positives, negatives = rows[self.positive[rows]], rows[~self.positive[rows]]
        while len(positives) and len(negatives) and len(self.table):
            right, wrong = self.table.weight_under_each(positives), self.table.weight_under_each(negatives)
            now = _precision(self.weights[0][positives].sum(), self.weights[1][negatives].sum())
            gains = right * np.log2(_precision(right, wrong) / now) * (right >= self.min_rows - TOLERANCE)
            best = gains.max()
            if best <= TOLERANCE:
                break
            number = self.table.most_central(np.flatnonzero(gains >= best * (1 - TOLERANCE)))
            kept = [side[self.table.holds(number, side)] for side in (positives, negatives)]
            if len(kept[1]) == len(negatives):  # the gain was an effect of rounding
                break
            positives, negatives = kept
            conditions += (number,)
        return conditions

    def _pruned_for_precision(self, conditions: Conjunction, rows: Array) -> Conjunction:
        right, wrong = self._prefix_weights(conditions, rows)
        worth = (right + 1) / (right + wrong + 2)
        # If no prefix beats the empty rule, the pruning rows are too few to say where to cut.
        return conditions[: int(worth.argmax())] or conditions

    def _pruned_for_accuracy(self, conditions: Conjunction, rows: Array) -> Conjunction:
        right, wrong = self._prefix_weights(conditions, rows)
        if not conditions or not right[0]:
            return conditions
        return conditions[: int((right - wrong)[1:].argmax()) + 1]

    def _prefix_weights(self, conditions: Conjunction, rows: Array) -> Array:
        """The positive and the negative weight under each prefix of a rule, from the empty one up."""
        sums = [self.weights.take(rows, axis=1).sum(axis=1)]
        for number in conditions:
            rows = rows[self.table.holds(number, rows)]
            sums.append(self.weights.take(rows, axis=1).sum(axis=1))
        return np.transpose(sums)

    def _rule(self, conditions: Conjunction) -> CandidateRule:
        covers = self.open_rows.copy()
        for number in conditions:
            covers &= self.table.holds(number, slice(None))
        return CandidateRule(conditions, covers)

    def _union(self, rules: list[CandidateRule]) -> Array:
        covered = np.zeros_like(self.open_rows)
        for rule in rules:
            covered |= rule.covers
        return covered

    def _rule_bits(self, rule: CandidateRule) -> float:
        return rule_bits(len(rule.conditions), len(self.table))

    def _exception_bits(self, covered: Array) -> float:
        right, wrong = self.weights @ covered
        positives, total = self.totals[0], self.totals.sum()
        return exception_bits(
            right + wrong, total - right - wrong, wrong, positives - right, positives / total
        )


def _precision(right: Array, wrong: Array) -> Array:
    return (right + 1) / (right + wrong + 1)


def rule_bits(conditions: int, possible: int) -> float:
    if not conditions:
        return 0.0
    length = math.log2(conditions)
    if conditions > 1:
        length += 2 * math.log2(length)
    return REDUNDANCY * (length + subset_bits(possible, conditions, conditions / possible))


def exception_bits(
    covered: float, uncovered: float, false_positives: float, false_negatives: float, positive_share: float
) -> float:
    """Bits to correct the rules' mistakes.

    The larger side is coded as if `positive_share` of all mistakes were false positives, so that rules
    which err only one way gain nothing by it.
    """
    mistakes = false_positives + false_negatives
    if covered > uncovered:
        expected = (positive_share * mistakes, false_negatives)
    else:
        expected = (false_positives, (1 - positive_share) * mistakes)
    sides = zip((covered, uncovered), (false_positives, false_negatives), expected, strict=True)
    return math.log2(covered + uncovered + 1) + sum(
        subset_bits(size, wrong, guess / size) for size, wrong, guess in sides if size > 0
    )


def subset_bits(size: float, chosen: float, expected_share: float) -> float:
    """Bits to encode which `chosen` of `size` items are meant, given the expected share of them."""
    share = min(max(expected_share, 1e-12), 1 - 1e-12)
    return -chosen * math.log2(share) - (size - chosen) * math.log2(1 - share)


class ConditionTable:
    """Every candidate condition on the training rows, by number.

    Each bin or level of each column has a slot, and a condition is a run of neighbouring slots. So one
    histogram of the slots, summed cumulatively, counts the rows under every condition.
    """

    def __init__(self, data: MixedRows, level_counts: list[int], weights: Array) -> None:
        self._columns: list[tuple[str, int, Array | None]] = []
        cells = cells_by_kind(data)
        codes = []
        for column, values in enumerate(data.continuous.T):
            cuts = frequency_cuts(values, weights, MOST_BINS)
            self._columns.append(("continuous", column, cuts))
            codes.append((interval_codes(values, cuts, MISSING), len(cuts) + 1))
        for column, levels in enumerate(level_counts):
            self._columns.append(("categorical", column, None))
            codes.append((data.codes[:, column], levels))
        for column, present in enumerate(cells["text"].T):
            self._columns.append(("text", column, np.zeros(1)))
            codes.append((present.astype(np.intp), 2))

        # Each column's slots begin with one for its missing cells, which no run includes.
        self._offsets = np.cumsum([1] + [width + 1 for _, width in codes])
        self._by_row = np.empty((len(weights), len(codes)), dtype=np.min_scalar_type(self._offsets[-1]))
        runs = [np.empty((3, 0), dtype=np.intp)]
        for owner, (column_codes, width) in enumerate(codes):
            self._by_row[:, owner] = column_codes + self._offsets[owner]
            first, last = _runs(width, ordered=self._columns[owner][2] is not None) + self._offsets[owner]
            runs.append(np.array([np.full(len(first), owner), first, last]))
        self._owner, self._first, self._last = np.hstack(runs)
        self._by_column = np.ascontiguousarray(self._by_row.T)
        self._weights = None if (weights == 1).all() else weights

    def __len__(self) -> int:
        return len(self._owner)

    def weight_under_each(self, rows: Array) -> Array:
        slots = self._by_row.take(rows, axis=0)
        weights = None if self._weights is None else self._weights[rows].repeat(slots.shape[1])
        reached = np.bincount(slots.ravel(), weights, self._offsets[-1]).cumsum()
        return reached[self._last] - reached[self._first - 1]

    def holds(self, number: int, rows: Array | slice) -> Array:
        slots = self._by_column[self._owner[number]][rows]
        return (slots >= int(self._first[number])) & (slots <= int(self._last[number]))

    def most_central(self, tied: Array) -> int:
        """The first of some equally good conditions; if it is a bound, moved to the middle of its gap."""
        first = tied[0]
        same_side = (self._first[tied] == self._first[first]) | (self._last[tied] == self._last[first])
        neighbours = tied[same_side & (tied - first == np.arange(len(tied)))]
        return int(neighbours[len(neighbours) // 2])

    def condition(self, number: int) -> Condition:
        owner = self._owner[number]
        kind, column, cuts = self._columns[owner]
        first, last = self._first[number] - self._offsets[owner], self._last[number] - self._offsets[owner]
        if cuts is None:
            return Condition(kind, column, "=", float(first))
        if first == 0:
            return Condition(kind, column, "<=", float(cuts[last]))
        return Condition(kind, column, ">", float(cuts[first - 1]))


def _runs(width: int, ordered: bool) -> Array:
    """The first and last codes of a column's conditions: each level, or both sides of each cut."""
    if not ordered:
        return np.array([np.arange(width), np.arange(width)])
    cuts = np.arange(width - 1)
    return np.hstack([[np.zeros_like(cuts), cuts], [cuts + 1, np.full_like(cuts, width - 1)]])


def _rules(ripper: Any) -> Iterator[Rule]:
    def test(condition: Any) -> Test:
        value = condition.value
        if condition.test == "=":
            value = ripper.schema_.seen[condition.column][int(value)]
        return of_kind(ripper, condition.kind)[condition.column], condition.test, value

    for rule, probabilities in zip([*ripper.rules_, ()], ripper.probabilities_, strict=True):
        yield list(map(test, rule)), probabilities


def _operations(ripper: Any, matrix: EncodedMatrix) -> Node:
    scores, rules = np.log(ripper.probabilities_), ripper.rules_
    if not rules:
        return matrix.take([0]).for_each_row(scores[0])
    columns, tests, limits = map(
        np.array, zip(*(test for rule, _ in _rules(ripper) for test in rule), strict=True)
    )
    values = matrix.take(columns)
    known = Node("where", values.missing(), 0, tests == "<=")
    held = Node(
        "where",
        values > limits,
        tests == ">",
        Node("where", tests == "=", Node("equal", values, limits), known),
    )
    lengths = [len(rule) for rule in rules]
    covered = Node("equal", held.affine(np.eye(len(rules)).repeat(lengths, axis=0)), lengths)
    # Numbered from the end, the first rule that covers a row is the highest, and 0 is the default.
    return Node("embed", Node("max", covered * np.arange(len(rules), 0, -1), groups=1), table=scores[::-1])


LEARNERS = [
    Learner(
        "ripper",
        "RIPPER: a short list of rules",
        simplicity=38,
        style=NATIVE_DENSE,
        parameters={
            "optimizations": Parameter(2, "passes that revise the rules", high=100, whole=True, zero=True),
            "min_rows": count(2, "the fewest rows that a rule must get right"),
        },
        build=lambda settings, context: Ripper(context.kinds, **settings, random_state=context.seed),
        operations=_operations,
        probabilistic=True,
        rules=_rules,
        seconds=lambda settings, shape: 0.05 + shape.cells * math.sqrt(shape.classes) * 1.5e-6,
        sql_size=lambda settings, shape: shape.rows / 10,
        readable=True,
        inner_splits=True,
    ),
]
