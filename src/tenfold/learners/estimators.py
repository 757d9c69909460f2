"""The learners that are also public scikit-learn estimators: their documentation, and checks of their input.

They stand apart because to subclass `BaseEstimator` is to import scikit-learn, which a learner's own file
must not do before it fits.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from tenfold.arrays import Array, Matrix
from tenfold.learners import naive_bayes, oner, ripper, winnow
from tenfold.learners.frame_input import checked_kinds, frame_matrix, frame_schema, read_frame
from tenfold.learners.hierarchical import TopDown, row_count
from tenfold.learners.mixed_input import MixedClassifier, MixedColumns, MixedRows, Schema


class _Classifier(ClassifierMixin, BaseEstimator):
    def predict(self, X: Matrix) -> Array:
        """Predict each row's class.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            Rows in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the entry of `classes_` with the highest score.

        Examples
        --------
        >>> from tenfold.learners import OneR
        >>> OneR(min_bucket=1).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).predict([[7]]).tolist()
        ['b']
        """
        methods = ("decision_function", "predict_log_proba", "predict_proba")
        scores = next(getattr(self, method) for method in methods if hasattr(self, method))(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


def _checked_labels(y: Any, rows: int) -> Array:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    if len(y) != rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {rows} and {len(y)}.")
    check_classification_targets(y)
    return y


class _TakesFrames(_Classifier, MixedClassifier):
    _most_terms: int | None = None  # from one column of strings, for a learner that holds its terms densely

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> tuple[MixedRows, Array, Array]:
        table = self._checked(X, reset=True)
        rows = len(table[0].cells) if isinstance(table, list) else table.shape[0]
        return super()._read_training(table, _checked_labels(y, rows), sample_weight)

    def _read(self, X: Any) -> MixedRows:
        check_is_fitted(self)
        return super()._read(self._checked(X, reset=False))

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame as a list of its columns; anything else as a numeric matrix."""
        columns = read_frame(X)
        if columns is None:
            return validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan"
            )
        if not columns or columns[0].cells.is_empty():
            raise ValueError(f"X must have at least one row and one column, not the shape {X.shape}.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        return columns

    def _schema(self, X: Any, used: Array) -> Schema:
        if isinstance(X, list):
            return frame_schema(X, self.kinds, used, self._most_terms)
        return Schema(checked_kinds(self.kinds, ["continuous"] * X.shape[1]), {}, {}, ())

    def _split(self, X: Any, schema: Schema) -> tuple[Array, Array, Matrix]:
        if not isinstance(X, list):
            if schema.levels or schema.vocabularies:
                raise ValueError(
                    "This model was fitted on a frame with words in it, so X must be a frame too."
                )
            return super()._split(X, schema)
        continuous, categories, counts = super()._split(frame_matrix(X, schema), schema)
        tokenized = [X[column].term_counts(terms) for column, terms in schema.vocabularies.items()]
        terms = sparse.hstack([counts, *tokenized], format="csr")
        terms.sum_duplicates()
        return continuous, categories, terms

    def _named_columns(self, outputs: Any) -> MixedColumns:
        check_is_fitted(self)
        return super()._named_columns(outputs)


class MixedNaiveBayes(_TakesFrames, naive_bayes.MixedNaiveBayes):
    """Gaussian for continuous columns, smoothed counts for categories, multinomial for text.

    A missing cell, or a category not seen in training, is left out of the product.

    Parameters
    ----------
    kinds : list of {"continuous", "categorical", "text"}, default=None
        The kind of each column. By default a frame's numeric columns are continuous and its others
        categorical, and an array is all continuous. A text column holds strings, or one term's counts.
    alpha : float, default=1.0
        The count added to every category and term, in every class.
    min_rows : int, default=1
        A class with fewer known cells in a column is given the distribution of all rows there.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    log_prior_ : ndarray of shape (n_classes,)
        The logarithm of each class's share of the training weight.
    means_, deviations_ : ndarray of shape (n_classes, n_varying)
        The Gaussians of the continuous columns that vary.
    level_log_shares_ : list of ndarray of shape (n_levels + 1, n_classes)
        For each categorical column, the log likelihood of each level, and last zeros for a missing cell.
    term_log_shares_ : ndarray of shape (n_terms, n_classes)
        The log likelihood of each term.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a frame whose column names are strings.

    Examples
    --------
    >>> from tenfold.learners import MixedNaiveBayes
    >>> import polars as pl
    >>> X = pl.DataFrame({"age": [20, 25, None, 60], "note": ["win cash", "cash now", "lunch", "at lunch"]})
    >>> model = MixedNaiveBayes(kinds=["continuous", "text"]).fit(X, ["spam", "spam", "ham", "ham"])
    >>> model.predict(pl.DataFrame({"age": [None], "note": ["free cash"]})).tolist()
    ['spam']
    """


class Winnow(_TakesFrames, winnow.Winnow):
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


class OneR(_TakesFrames, oner.OneR):
    """One rule for each value, or interval, of the column that makes the fewest training errors.

    Missing is a value of its own, and a category not seen in training counts as missing. A term is either
    present or absent.

    Parameters
    ----------
    kinds : list of {"continuous", "categorical", "text"}, default=None
        The kind of each column. By default a frame's numeric columns are continuous and its others
        categorical, and an array is all continuous. A text column holds strings, or one term's counts.
    min_bucket : int, default=6
        The fewest rows of its own class in an interval, other than the last.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    kind_ : str
        The kind of the chosen column.
    column_ : int
        Its position among the columns, or terms, of that kind.
    cuts_ : ndarray
        The edges between its intervals, if it is continuous.
    probabilities_ : ndarray of shape (n_values + 1, n_classes)
        The smoothed class shares of each value or interval, and last of a missing cell.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a frame whose column names are strings.

    Examples
    --------
    >>> from tenfold.learners import OneR
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> OneR().fit(X, y).describe()[0]
    'if x3 <= 0.8 then 0 (50 rows, 0 wrong)'
    """

    _most_terms = 500

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # it looks at one column only
        return tags


class Ripper(_TakesFrames, ripper.Ripper):
    """Rules that are grown, pruned, stopped by description length and then optimized.

    The first rule that covers a row gives its probabilities: the smoothed class shares of the training rows
    that the rule took. A missing cell meets no condition, and a term is either present or absent.

    Parameters
    ----------
    kinds : list of {"continuous", "categorical", "text"}, default=None
        The kind of each column. By default a frame's numeric columns are continuous and its others
        categorical, and an array is all continuous. A text column holds strings, or one term's counts.
    optimizations : int, default=2
        The passes in which every rule may be replaced or revised.
    min_rows : int, default=2
        The fewest rows of its own class, counted by their weights, that a growing rule must keep.
    random_state : int, RandomState or None, default=None
        Seeds the splits into rows for growing and rows for pruning.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    rules_ : list of tuple of Condition
        The rules, in the order in which they are tried. `describe` puts them in words.
    probabilities_ : ndarray of shape (n_rules + 1, n_classes)
        The class shares of each rule, and last of the rows that no rule covers.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a frame whose column names are strings.

    Examples
    --------
    >>> from tenfold.learners import Ripper
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> Ripper(random_state=0).fit(X, y).describe()[0]
    'if x2 <= 2.45 then 0 (50 rows, 0 wrong)'
    """

    _most_terms = 500


class HierarchicalClassifier(MetaEstimatorMixin, _Classifier, TopDown):
    """One local classifier for each parent with several children; probabilities multiply down the path.

    Where a class is also the ancestor of others, stopping there is one more choice for its classifier.

    Parameters
    ----------
    estimator : classifier, default=None
        The local classifier, which gets the rows of X as they are. None is logistic regression.
        Without `predict_proba`, its `decision_function` goes through a softmax.
    paths : mapping of class to list, default=None
        Each class's ancestors, top level first. None puts every class at the top.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    estimators_ : list of classifiers
        One for each parent with several children.
    branches_ : ndarray of shape (n_estimators, n_classes)
        For each of those, the child that leads to each class, or -1 for a class not below it.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a frame whose column names are strings.

    Examples
    --------
    >>> from tenfold.learners import HierarchicalClassifier
    >>> paths = {"cat": ["animal"], "dog": ["animal"], "rock": []}
    >>> X, y = [[1], [2], [5], [6], [20], [21]], ["cat", "cat", "dog", "dog", "rock", "rock"]
    >>> model = HierarchicalClassifier(paths=paths).fit(X, y)
    >>> len(model.estimators_), model.predict([[6]]).tolist()
    (2, ['dog'])
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        local = get_tags(self._local())
        tags.input_tags.sparse = local.input_tags.sparse
        tags.input_tags.allow_nan = local.input_tags.allow_nan
        tags.input_tags.positive_only = local.input_tags.positive_only
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a local classifier for each parent, on the rows below it.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            The training rows, in any form that the local classifier takes.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Passed to the local classifier. If that takes none, unequal weights give a warning.

        Returns
        -------
        HierarchicalClassifier
            This estimator, fitted.
        """
        local = self._local()
        if not any(hasattr(local, method) for method in ("predict_proba", "decision_function")):
            raise ValueError(f"estimator must have predict_proba or decision_function, not {local!r}.")
        X = self._checked(X, reset=True)
        return super().fit(X, _checked_labels(y, row_count(X)), sample_weight)

    def predict_proba(self, X: Any) -> Array:
        """The product of the local probabilities on the path to each class.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            Rows in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        return super().predict_proba(self._checked(X, reset=False))

    def _local(self) -> Any:
        return LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator

    def _checked(self, X: Any, reset: bool) -> Any:
        """X in a form whose rows can be taken. The estimator judges its cells."""
        if not hasattr(X, "shape"):
            X = X if isinstance(X, list | tuple) else np.asarray(X)
        # One column of documents has no features to count; any other flat input is the estimator's to refuse.
        if reset or len(getattr(X, "shape", ())) != 1:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X
