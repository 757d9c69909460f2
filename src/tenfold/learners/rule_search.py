"""RIPPER's search for the rules that tell one class from the rest (Cohen 1995)."""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.learners.description_length import exception_bits, rule_bits
from tenfold.learners.rule_conditions import ConditionTable

PRUNING_SHARE = 1 / 3
PATIENCE_BITS = 64  # stop adding rules this far above the shortest description so far
ROUNDING = 1e-9  # gains and sums of weights that differ by less are equal

Conjunction = tuple[int, ...]  # numbers in the condition table


@dataclass(frozen=True)
class Draft:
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

    def run(self, optimizations: int) -> list[Draft]:
        rules = self._without_wasteful(self._extended([]))
        for _ in range(optimizations):
            rules = self._without_wasteful(self._extended(self._optimized(rules)))
        return rules

    def _extended(self, rules: list[Draft]) -> list[Draft]:
        """Add rules for the positive rows that are left, until they stop paying for themselves."""
        rules = list(rules)
        covered = self._union(rules)
        theory = sum(map(self._rule_bits, rules))
        shortest = theory + self._exception_bits(covered)
        while (self.positive & (left := self.open_rows & ~covered)).any():
            growing, pruning = self._split(left)
            rule = self._draft(self._pruned_for_precision(self._grown((), growing), pruning))
            right, wrong = self.weights @ (rule.covers & left)
            covered |= rule.covers
            theory += self._rule_bits(rule)
            bits = theory + self._exception_bits(covered)
            if not rule.conditions or right <= wrong or bits > shortest + PATIENCE_BITS:
                break
            shortest = min(shortest, bits)
            rules.append(rule)
        return rules

    def _optimized(self, rules: list[Draft]) -> list[Draft]:
        """Let each rule compete with a replacement grown afresh and a revision grown from it."""
        rules = list(rules)
        earlier = self._union([])
        for position, rule in enumerate(rules):
            others = earlier | self._union(rules[position + 1 :])
            growing, pruning = self._split(self.open_rows & ~earlier)
            pruning = pruning[~others[pruning]]  # the rest are covered whatever this rule says
            rivals = [rule]
            for start in ((), rule.conditions):
                if conditions := self._pruned_for_accuracy(self._grown(start, growing), pruning):
                    rivals.append(self._draft(conditions))
            bits = [self._rule_bits(rival) + self._exception_bits(others | rival.covers) for rival in rivals]
            rules[position] = rivals[int(np.argmin(bits))]
            earlier |= rules[position].covers
        return rules

    def _without_wasteful(self, rules: list[Draft]) -> list[Draft]:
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
            gains = right * np.log2(_precision(right, wrong) / now) * (right >= self.min_rows - ROUNDING)
            best = gains.max()
            if best <= ROUNDING:
                break
            number = self.table.most_central(np.flatnonzero(gains >= best * (1 - ROUNDING)))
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

    def _draft(self, conditions: Conjunction) -> Draft:
        covers = self.open_rows.copy()
        for number in conditions:
            covers &= self.table.holds(number, slice(None))
        return Draft(conditions, covers)

    def _union(self, rules: list[Draft]) -> Array:
        covered = np.zeros_like(self.open_rows)
        for rule in rules:
            covered |= rule.covers
        return covered

    def _rule_bits(self, rule: Draft) -> float:
        return rule_bits(len(rule.conditions), len(self.table))

    def _exception_bits(self, covered: Array) -> float:
        right, wrong = self.weights @ covered
        positives, total = self.totals[0], self.totals.sum()
        return exception_bits(
            right + wrong, total - right - wrong, wrong, positives - right, positives / total
        )


def _precision(right: Array, wrong: Array) -> Array:
    return (right + 1) / (right + wrong + 1)
