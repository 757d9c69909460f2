"""Littlestone's Winnow, in its plain and balanced forms."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.fit_arguments import check_number, check_switch, check_whole, private_random_state
from tenfold.features.intervals import frequency_cuts, interval_codes
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import NATIVE
from tenfold.learners.learner import Learner, Parameter, count
from tenfold.learners.mixed_input import (
    MISSING,
    MixedColumns,
    MixedRows,
    ReadableClassifier,
    by_level,
    of_kind,
)
from tenfold.learners.rules import bin_conditions
from tenfold.runtime.operations import Node, bins, concat, total

MOST_STEPS = 1000  # in one epoch; a longer table is taken several rows at a time
MARGIN = 0.1  # a right answer with a smaller log ratio than this still updates the weights
LARGEST_EXPONENT = 100.0  # keeps the weights finite whatever alpha and the noise
SHOWN_WEIGHTS = 10


@dataclass(eq=False)
class Winnow(ReadableClassifier):
    balanced: bool = True
    alpha: float = 1.2
    epochs: int = 10
    bins: int = 8
    random_state: Any = None

    def _fit(self, data: MixedRows, labels: Array, weights: Array) -> None:
        check_switch("balanced", self.balanced)
        check_number("alpha", self.alpha, above=1)
        check_whole("epochs", self.epochs, least=1)
        check_whole("bins", self.bins, least=2)
        random = private_random_state(self.random_state)

        values = data.continuous
        self.is_flag_ = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
        self.cuts_ = [frequency_cuts(column, weights, self.bins) for column in values.T[~self.is_flag_]]
        inputs = self._inputs(data)
        signs = np.where(labels[:, None] == np.arange(len(self.classes_)), 1.0, -1.0)
        # Weights start at 1, so this threshold puts an average row on the boundary.
        self.threshold_ = 0.0 if self.balanced else float(np.average(np.diff(inputs.indptr), weights=weights))
        exponents = self._train(inputs, signs, weights, random)
        self.weights_for_ = np.exp(exponents)
        self.weights_against_ = np.exp(-exponents) * self.balanced

        ratios = self._log_ratios(inputs)
        self.speaks_ = np.ones(len(self.classes_), dtype=bool)
        if len(self.classes_) == 2:
            # The plain form can learn "a or b" but not its opposite, so the better of the two decides.
            mistakes = weights @ (ratios * signs <= 0)
            self.speaks_[int(mistakes[0] < mistakes[1])] = False
        self.scale_ = _maximum_likelihood_scale(ratios * self.speaks_, labels, weights)

    def decision_function(self, X: Matrix) -> Array:
        """Scores on the scale of log odds.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            Rows in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            One score for each class, or with two classes, that of the second.
        """
        scores = self._log_ratios(self._inputs(self._read(X))) * self.speaks_ * self.scale_
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _describe(self, named: MixedColumns, names: list[str]) -> list[str]:
        conditions = self._input_conditions(named)
        net = (self.weights_for_ - self.weights_against_)[:-1]
        lines = []
        for label in np.flatnonzero(self.speaks_):
            for strong in np.argsort(-np.abs(net[:, label]), kind="stable")[:SHOWN_WEIGHTS]:
                if weight := net[strong, label]:
                    side = "for" if weight > 0 else "against"
                    lines.append(f"{side} {names[label]}: {conditions[strong]} (weight {abs(weight):.3g})")
        return lines

    def _log_ratios(self, inputs: Matrix) -> Array:
        return np.log(inputs @ self.weights_for_) - np.log(inputs @ self.weights_against_ + self.threshold_)

    def _inputs(self, data: MixedRows) -> Matrix:
        """Flags, bins, levels, terms, and last an input that is always on."""
        from scipy import sparse

        measured = data.continuous.T[~self.is_flag_]
        binned = [
            interval_codes(column, cuts, MISSING) for column, cuts in zip(measured, self.cuts_, strict=True)
        ]
        widths = [len(cuts) + 1 for cuts in self.cuts_] + self.schema_.level_counts
        parts = [
            data.continuous[:, self.is_flag_] > 0.5,
            _one_hot(np.column_stack([*binned, data.codes]), widths),
            data.terms > 0,
            np.ones((len(data.codes), 1)),
        ]
        return sparse.hstack([sparse.csr_array(part, dtype=float) for part in parts], format="csr")

    def _input_conditions(self, named: MixedColumns) -> list[str]:
        conditions = [named.continuous[column].above(0.5) for column in np.flatnonzero(self.is_flag_)]
        for column, cuts in zip(np.flatnonzero(~self.is_flag_), self.cuts_, strict=True):
            conditions += bin_conditions(named.continuous[column], cuts)
        conditions += [level for levels in named.levels for level in levels]
        return conditions + [term.above(0) for term in named.terms]

    def _train(self, inputs: Matrix, signs: Array, weights: Array, random: np.random.RandomState) -> Array:
        """The logarithm of each input's weight for each class. Its weight against is the reciprocal."""
        rows = len(weights)
        batch = math.ceil(rows / MOST_STEPS)
        # The rows of a batch are judged by the same weights, so whole steps would overshoot together.
        step = math.log(self.alpha) / math.sqrt(batch)
        exponents = np.zeros((inputs.shape[1], signs.shape[1]))
        timed_changes = np.zeros_like(exponents)
        starts = range(0, rows, batch)
        averaged_steps = math.ceil(self.epochs * len(starts) / 2)
        clock = averaged_steps - self.epochs * len(starts)  # reaches 0 where the averaging begins
        for _ in range(self.epochs):
            order = _weighted_order(weights, random)
            shuffled, wanted = inputs[order], signs[order]
            for start in starts:
                bounds = shuffled.indptr[start : start + batch + 1]
                active = shuffled.indices[bounds[0] : bounds[-1]]
                moves = self._corrections(
                    exponents[active], bounds[:-1] - bounds[0], wanted[start : start + batch]
                )
                if moves.any():
                    touched, net = _net_moves(active, bounds, moves)
                    before = exponents[touched]
                    after = (before + step * net).clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)
                    exponents[touched] = after
                    if clock > 0:
                        timed_changes[touched] += clock * (after - before)
                clock += 1
        # A change made t steps into the averaging was absent from t of the steps.
        return exponents - timed_changes / averaged_steps

    def _corrections(self, active_exponents: Array, row_starts: Array, wanted: Array) -> Array:
        """For each row and class: 1 to promote its inputs, -1 to demote them, 0 to leave them."""
        weights = np.exp(active_exponents)
        against = np.add.reduceat(1 / weights, row_starts) if self.balanced else self.threshold_
        ratios = np.log(np.add.reduceat(weights, row_starts) / against)
        return wanted * (wanted * ratios < MARGIN)


def _net_moves(active: Array, bounds: Array, moves: Array) -> tuple[Array, Array]:
    """The inputs of a batch, each once, and their promotions less their demotions for each class."""
    if len(moves) == 1:
        return active, moves
    from scipy import sparse

    touched, positions = np.unique(active, return_inverse=True)
    holders = sparse.csc_array(
        (np.ones(len(active)), positions, bounds - bounds[0]), (len(touched), len(moves))
    )
    return touched, holders @ moves


def _weighted_order(weights: Array, random: np.random.RandomState) -> Array:
    """One epoch's rows, repeated in proportion to weight. Scaling a heavy row's step would overshoot."""
    reached = np.cumsum(weights / weights.mean())
    drawn = np.searchsorted(reached, np.arange(len(weights)) + random.uniform())
    return random.permutation(drawn.clip(max=len(weights) - 1))


def _one_hot(codes: Array, widths: list[int]) -> Matrix:
    from scipy import sparse

    offsets = np.cumsum([0, *widths])
    rows, columns = np.nonzero(codes != MISSING)
    cells = (rows, offsets[columns] + codes[rows, columns])
    return sparse.csr_array((np.ones(len(rows)), cells), shape=(len(codes), offsets[-1]))


def _maximum_likelihood_scale(scores: Array, labels: Array, weights: Array) -> float:
    """The multiplier under which a softmax fits the labels, kept finite by Platt's label smoothing."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    smoothing = 1 / (len(labels) + 1)

    def loss(log_scale: float) -> float:
        logs = log_softmax(scores * math.exp(log_scale), axis=1)
        fit = (1 - smoothing) * logs[np.arange(len(labels)), labels] + smoothing * logs.mean(axis=1)
        return -float(np.average(fit, weights=weights))

    return math.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded", options={"xatol": 0.01}).x)


def _operations(winnow: Any, matrix: EncodedMatrix) -> Node:
    continuous, seen = of_kind(winnow, "continuous"), winnow.schema_.seen
    flags, measured = continuous[winnow.is_flag_], continuous[~winnow.is_flag_]
    levels = [*(np.arange(len(cuts) + 1) for cuts in winnow.cuts_), *seen]
    weights = np.hstack([winnow.weights_for_, winnow.weights_against_])
    of_flags, *of_levels, of_terms = np.split(weights[:-1], np.cumsum([len(flags), *map(len, levels)]))
    parts = matrix.map(lambda values: values > 0).text_products(of_terms)
    if len(flags):
        parts.append((matrix.take(flags) > 0.5).affine(of_flags))
    if levels:
        codes = [bins(matrix.take(measured), winnow.cuts_)] if len(measured) else []
        codes += [matrix.take(of_kind(winnow, "categorical"))] if seen else []
        parts.append(by_level(concat(codes), levels, [np.pad(each, ((0, 1), (0, 0))) for each in of_levels]))
    classes = len(winnow.classes_)
    logs = (total(parts) + (weights[-1] + np.repeat([0, winnow.threshold_], classes))).log()
    return (logs[:classes] - logs[classes:]) * (winnow.speaks_ * winnow.scale_)


LEARNERS = [
    Learner(
        "winnow",
        "Winnow: multiplicative updates on binarized columns",
        simplicity=34,
        style=NATIVE,
        parameters={
            "balanced": Parameter(True, "keep weights against a class as well as for it"),
            "alpha": Parameter(1.2, "what a mistake multiplies weights by", low=1.001, high=100),
            "epochs": count(10, "passes over the rows"),
            "bins": count(8, "ranges into which a number is cut", least=2, most=250),
        },
        build=lambda settings, context: Winnow(context.kinds, **settings, random_state=context.seed),
        operations=_operations,
        seconds=lambda settings, shape: shape.rows * settings["epochs"] * 8e-6,
        sql_size=lambda settings, shape: shape.columns * shape.classes * settings["bins"],
        readable=True,
        steps=("epochs", 10),
    ),
]
