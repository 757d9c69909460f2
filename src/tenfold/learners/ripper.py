"""Cohen's RIPPER: an ordered list of rules, for the rarest class first."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.outputs import Output
from tenfold.learners.class_counts import class_table, shrink, smoothed_shares
from tenfold.learners.descriptions import class_labels, conclusion
from tenfold.learners.fit_checks import check_whole, private_random_state, row_weights
from tenfold.learners.mixed_input import MOST_RULE_TERMS, BlockOutputs, Blocks, MixedClassifier
from tenfold.learners.rule_conditions import Condition, ConditionTable, cells_by_kind, without_redundant
from tenfold.learners.rule_search import RuleSearch

PRIOR_ROWS = 1.0  # so light that it only breaks ties between whole rows


class Ripper(MixedClassifier):
    """Rules that are grown, pruned, stopped by description length and then optimized.

    The first rule that covers a row gives its probabilities: the smoothed class shares of the training rows
    that the rule took. A missing cell meets no condition, and a term is either present or absent.

    Parameters
    ----------
    kinds : "continuous", "categorical" or "text" for each column. By default a frame's types decide,
        and an array is all continuous.
    optimizations : the passes in which every rule may be replaced or revised.
    min_rows : the fewest rows of its own class, counted by their weights, that a growing rule must keep.
    random_state : seeds the splits into rows for growing and rows for pruning.
    """

    def __init__(
        self,
        kinds: Sequence[str] | None = None,
        optimizations: int = 2,
        min_rows: int = 2,
        random_state: Any = None,
    ) -> None:
        self.kinds = kinds
        self.optimizations = optimizations
        self.min_rows = min_rows
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows that share a value of `groups` are never divided between growing and pruning."""
        check_whole("optimizations", self.optimizations, least=0)
        check_whole("min_rows", self.min_rows, least=1)
        random = private_random_state(self.random_state)
        blocks, labels, weights = self._read_training(X, y, sample_weight, MOST_RULE_TERMS)
        table = ConditionTable(blocks, self.schema_.level_counts, weights)
        totals = np.bincount(labels, weights, len(self.classes_))
        if groups is not None:
            groups = np.asarray(groups)[row_weights(sample_weight, len(groups)) > 0]
            groups = np.unique(groups, return_inverse=True)[1]
        units = np.arange(len(labels)) if groups is None else groups

        self.rules_: list[tuple[Condition, ...]] = []
        open_rows = np.ones(len(labels), dtype=bool)
        for label in np.argsort(totals, kind="stable")[:-1]:
            positive = labels == label
            if not (positive & open_rows).any():
                continue
            search = RuleSearch(table, positive, open_rows, weights, units, self.min_rows, random)
            for draft in search.run(self.optimizations):
                self.rules_.append(without_redundant([table.condition(each) for each in draft.conditions]))
                open_rows = open_rows & ~draft.covers

        deciding, shape = self._deciding_rules(blocks), (len(self.rules_) + 1, len(self.classes_))
        counts = class_table(deciding, labels, shape, weights)
        self.probabilities_ = shrink(counts, smoothed_shares(totals), PRIOR_ROWS)
        self.rule_rows_ = class_table(deciding, labels, shape)
        return self

    def predict_proba(self, X: Matrix) -> Array:
        deciding = self._deciding_rules(self._read(X))
        return self.probabilities_[deciding]

    def predict(self, X: Matrix) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def describe(
        self, outputs: Sequence[Output] | None = None, class_names: Sequence[str] | None = None
    ) -> list[str]:
        """The rules in order, each with the training rows that it is the first to cover, and gets wrong."""
        named = self._block_outputs(outputs)
        names = class_labels(self.classes_, class_names)
        openings = [f"if {' and '.join(_worded(each, named) for each in rule)} then" for rule in self.rules_]
        openings.append("otherwise" if self.rules_ else "always")
        return [
            f"{opening} {conclusion(names, shares.argmax(), rows)}"
            for opening, shares, rows in zip(openings, self.probabilities_, self.rule_rows_, strict=True)
        ]

    def _deciding_rules(self, blocks: Blocks) -> Array:
        """The first rule that covers each row, or one past the last rule."""
        cells = {kind: np.asfortranarray(block) for kind, block in cells_by_kind(blocks).items()}
        deciding = np.full(len(blocks.codes), len(self.rules_))
        for position, rule in reversed(list(enumerate(self.rules_))):
            deciding[np.all([condition.holds(cells) for condition in rule], axis=0)] = position
        return deciding


def _worded(condition: Condition, named: BlockOutputs) -> str:
    if condition.kind == "categorical":
        return named.levels[condition.column][int(condition.value)]
    output = (named.terms if condition.kind == "text" else named.continuous)[condition.column]
    return output.above(condition.value) if condition.test == ">" else output.at_most(condition.value)
