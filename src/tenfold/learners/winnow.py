"""Littlestone's Winnow, in its plain and balanced forms."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from tenfold.arrays import Array, Matrix
from tenfold.features.discretization import frequency_cuts, interval_codes
from tenfold.features.fit_arguments import check_number, check_switch, check_whole, private_random_state
from tenfold.features.outputs import EncodedColumn
from tenfold.learners.base import bin_conditions, class_labels
from tenfold.learners.mixed_input import MISSING, MixedClassifier, MixedRows

# All of these are rules of thumb.
MOST_STEPS = 1000  # in one epoch; a longer table is taken several rows at a time
MARGIN = 0.1  # a right answer with a smaller log ratio than this still updates the weights
LARGEST_EXPONENT = 100.0  # keeps the weights finite whatever alpha and the noise
SHOWN_WEIGHTS = 10


class Winnow(MixedClassifier):
    """A threshold on a weighted sum of yes-or-no inputs, learned by multiplying weights after mistakes.

    A 0/1 column is an input as it is. Every other continuous column gives one input for each bin, a
    categorical column one for each level, and a term one for its presence. A missing cell turns none on.
    Each class is learned against the rest, and the weights are averaged over the second half of training.

    Parameters
    ----------
    kinds : list of {"continuous", "categorical", "text"}, default=None
        The kind of each column. By default a frame's numeric columns are continuous and its others
        categorical, and an array is all continuous. A text column holds strings, or one term's counts.
    balanced : bool, default=True
        Keep a weight against the class as well as one for it. In the plain form an input can only
        count for a class.
    alpha : float, default=1.2
        The factor, above 1, by which a mistake promotes or demotes a weight.
    epochs : int, default=10
        The passes over the rows.
    bins : int, default=8
        The most bins, of equal frequency, for a continuous column.
    random_state : int, RandomState or None, default=None
        Seeds the order of the rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    weights_for_, weights_against_ : ndarray of shape (n_inputs + 1, n_classes)
        The weights of each yes-or-no input, and last of one that is always on.
    threshold_ : float
        What the weighted sum must exceed in the plain form; 0 in the balanced form.
    cuts_ : list of ndarray
        The bin edges of each continuous column that is not 0/1.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a frame whose column names are strings.

    Examples
    --------
    >>> from tenfold.learners import Winnow
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> Winnow(random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    def __init__(
        self,
        kinds: Sequence[str] | None = None,
        balanced: bool = True,
        alpha: float = 1.2,
        epochs: int = 10,
        bins: int = 8,
        random_state: Any = None,
    ) -> None:
        self.kinds = kinds
        self.balanced = balanced
        self.alpha = alpha
        self.epochs = epochs
        self.bins = bins
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Binarize the columns and learn the weights.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            The training rows. Cells may be missing.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            In each epoch, a row is drawn in proportion to its weight.

        Returns
        -------
        Winnow
            This estimator, fitted.

        Examples
        --------
        >>> from tenfold.learners import Winnow
        >>> Winnow(bins=2, random_state=0).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).classes_.tolist()
        ['a', 'b']
        """
        check_switch("balanced", self.balanced)
        check_number("alpha", self.alpha, above=1)
        check_whole("epochs", self.epochs, least=1)
        check_whole("bins", self.bins, least=2)
        random = private_random_state(self.random_state)
        data, labels, weights = self._read_training(X, y, sample_weight)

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
        return self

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

        Examples
        --------
        >>> from tenfold.learners import Winnow
        >>> model = Winnow(bins=2, random_state=0).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> (model.decision_function([[1], [9]]) > 0).tolist()
        [False, True]
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def describe(
        self, outputs: Sequence[EncodedColumn] | None = None, class_names: Sequence[str] | None = None
    ) -> list[str]:
        """The strongest weights for and against each class; with two classes, for and against one of them.

        Parameters
        ----------
        outputs : sequence of EncodedColumn, default=None
            What each input column means, if X was encoded. By default, the column names or x0, x1, ...
        class_names : sequence of str, default=None
            A name for each of `classes_`. By default, the labels themselves.

        Returns
        -------
        list of str
            The lines.

        Examples
        --------
        >>> from tenfold.learners import Winnow
        >>> model = Winnow(bins=2, random_state=0).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> model.describe()[0]
        'against b: x0 <= 5 (weight 0.367)'
        """
        conditions = self._input_conditions(outputs)
        names = class_labels(self.classes_, class_names)
        net = (self.weights_for_ - self.weights_against_)[:-1]
        lines = []
        for label in np.flatnonzero(self.speaks_):
            for strong in np.argsort(-np.abs(net[:, label]), kind="stable")[:SHOWN_WEIGHTS]:
                if weight := net[strong, label]:
                    side = "for" if weight > 0 else "against"
                    lines.append(f"{side} {names[label]}: {conditions[strong]} (weight {abs(weight):.3g})")
        return lines

    def _scores(self, X: Matrix) -> Array:
        inputs = self._inputs(self._read(X))
        return self._log_ratios(inputs) * self.speaks_ * self.scale_

    def _log_ratios(self, inputs: Matrix) -> Array:
        return np.log(inputs @ self.weights_for_) - np.log(inputs @ self.weights_against_ + self.threshold_)

    def _inputs(self, data: MixedRows) -> Matrix:
        """Flags, bins, levels, terms, and last an input that is always on."""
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

    def _input_conditions(self, outputs: Sequence[EncodedColumn] | None) -> list[str]:
        named = self._named_columns(outputs)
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
    offsets = np.cumsum([0, *widths])
    rows, columns = np.nonzero(codes != MISSING)
    cells = (rows, offsets[columns] + codes[rows, columns])
    return sparse.csr_array((np.ones(len(rows)), cells), shape=(len(codes), offsets[-1]))


def _maximum_likelihood_scale(scores: Array, labels: Array, weights: Array) -> float:
    """The multiplier under which a softmax fits the labels, kept finite by Platt's label smoothing."""
    smoothing = 1 / (len(labels) + 1)

    def loss(log_scale: float) -> float:
        logs = log_softmax(scores * math.exp(log_scale), axis=1)
        fit = (1 - smoothing) * logs[np.arange(len(labels)), labels] + smoothing * logs.mean(axis=1)
        return -float(np.average(fit, weights=weights))

    return math.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded", options={"xatol": 0.01}).x)
