"""`tenfold.Classifier`: a whole comparison as one scikit-learn estimator."""

import os
from inspect import signature
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, validate_data

from tenfold._declaring import documents
from tenfold.api.arguments import check_row_order
from tenfold.api.comparing import compare
from tenfold.arrays import Array
from tenfold.data.frames import to_series
from tenfold.errors import TenfoldError
from tenfold.options import Assignments, CompareOptions, Names


@documents(CompareOptions, without=("data", "target", "labels", "hierarchy", "out", "overwrite", "mlflow"))
class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier whose `fit` runs `compare`, and which predicts with the delivered model.

    It takes the keywords of `compare`, but for those that name the table, the target and the run folder.
    Nothing is written.

    Attributes
    ----------
    result_ : Result
        The comparison, with its verdict, leaderboard and model.
    classes_ : numpy.ndarray
        The labels of `y`, sorted, in the order of the columns of `predict_proba`.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : numpy.ndarray
        Their names, if `X` had any. The columns of a frame are then matched by name.

    Examples
    --------
    >>> import tenfold
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = tenfold.Classifier(models="lda", folds=3, jobs=1).fit(X, y)
    >>> classifier.result_.verdict.best
    'lda'
    """

    def __init__(
        self,
        *,
        positive: object = None,
        weight: Any = None,
        join: Any = None,
        as_of: Any = None,
        drop: Names = None,
        kind: Assignments = None,
        order: Assignments = None,
        models: Any = None,
        effort: str = "normal",
        race: bool = True,
        calibrate: bool = True,
        deliver: str = "best",
        final: str = "refit",
        deploy: str | None = None,
        monotone: Assignments = None,
        cuts: Assignments = None,
        reason_text: str | os.PathLike[str] | None = None,
        embed: str | None = None,
        select: str | None = None,
        discretize: str | None = None,
        balance: str | None = None,
        validation: str = "kfold",
        folds: int | None = None,
        repeats: int | None = None,
        group: Any = None,
        time: Any = None,
        gap: str | float | None = None,
        fold_column: str | None = None,
        test_share: float | None = None,
        test: Any = None,
        splits: Any = None,
        metric: str | None = None,
        beta: float = 2.0,
        cost: Any = None,
        threshold: float | str | None = None,
        by: Names = None,
        require: Names = None,
        sample: int | None = None,
        jobs: int | None = None,
        scheduler: Any = None,
        time_limit: float | None = None,
        seed: int = 0,
        show_rows: bool = False,
        verbose: bool = False,
        curves: bool = False,
        encoding: str | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        table: str | None = None,
        query: str | None = None,
        missing: Names = None,
        header: bool = True,
        skip: int | None = None,
        dates: str | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run a comparison, and keep it in `result_`.

        Parameters
        ----------
        X : frame, array or sparse matrix
            Raw columns of any kind, gaps included.
        y : array
            One label a row, or for an any-of task, rows by labels of 0 and 1.
        sample_weight : array, optional
            Sampling weights, for fitting and scoring. They are not counts of rows.
        groups : array, optional
            Rows that share a value stay on one side of every split.

        Returns
        -------
        Classifier
            Itself, fitted.

        Examples
        --------
        >>> import tenfold
        >>> from sklearn.datasets import load_iris
        >>> tenfold.Classifier(models="lda", folds=3, jobs=1).fit(*load_iris(return_X_y=True)).classes_
        array([0, 1, 2])
        """
        self.__dict__.pop("result_", None)  # so that a failed fit leaves no earlier model under new columns
        for subject, values in (("y", y), ("sample_weight", sample_weight), ("groups", groups)):
            check_row_order(X, values, subject)
        options = {name: getattr(self, name) for name in signature(Classifier).parameters}
        for role, keyword, values in (
            ("weight", "sample_weight", sample_weight),
            ("group", "groups", groups),
        ):
            if values is not None:
                if options[role] is not None:
                    raise TenfoldError(f"Both {role}= and fit's {keyword}= are given. Leave out one.")
                options[role] = np.asarray(values)  # with no name, so that a column of X stays a feature
        if y is None:
            raise TenfoldError("Classifier requires y to be passed, but the target y is None.")
        table = self._table(X, reset=True)
        if is_multilabel(y):
            result = compare((table, y if hasattr(y, "shape") else np.asarray(y)), **options)
            self.classes_ = self._columns = np.arange(len(result.model.classes_))
        else:
            name = str(getattr(y, "name", None) or "target")
            y = column_or_1d(np.asarray(y), warn=True)  # alone, it makes floats of pandas' nullable types
            y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
            check_classification_targets(y)
            classes, codes = np.unique(y, return_inverse=True)
            labels = to_series(classes, name)
            labels = labels if labels.dtype.is_numeric() or labels.dtype == pl.Boolean else labels.cast(str)
            result = compare((table, labels.gather(codes)), **options)
            learned = {label: column for column, label in enumerate(result.model.classes_.tolist())}
            self.classes_ = classes[[label in learned for label in labels]]  # a blank is no label
            self._columns = np.array([learned[label] for label in labels if label in learned])
        self.result_ = result
        return self

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, or of each label of an any-of task.

        Parameters
        ----------
        X : frame, array or sparse matrix
            Rows like those of `fit`.

        Returns
        -------
        numpy.ndarray
            Rows by `classes_`.

        Examples
        --------
        >>> import tenfold
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> tenfold.Classifier(models="lda", folds=3, jobs=1).fit(X, y).predict_proba(X).shape
        (150, 3)
        """
        check_is_fitted(self, "result_")
        return self.result_.model.predict_proba(self._table(X))[:, self._columns]

    def predict(self, X: Any) -> Array:
        """Each row's class, by the model's decision rule.

        Parameters
        ----------
        X : frame, array or sparse matrix
            Rows like those of `fit`.

        Returns
        -------
        numpy.ndarray
            Labels of the type that `y` had. For any-of, rows by labels of 0 and 1.

        Examples
        --------
        >>> import tenfold
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> tenfold.Classifier(models="lda", folds=3, jobs=1).fit(X, y).predict(X[:2])
        array([0, 0])
        """
        check_is_fitted(self, "result_")
        model = self.result_.model
        labels = np.asarray(model.predict(self._table(X)))
        if labels.ndim == 2:
            return labels
        return self.classes_[np.argsort(self._columns)[np.searchsorted(model.classes_, labels)]]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = tags.classifier_tags.multi_label = True
        return tags

    def _table(self, X: Any, reset: bool = False) -> Any:
        """`X` under the column names of `fit`. Columns go by position unless both have names."""
        is_frame = hasattr(X, "columns")
        has_names = is_frame and all(isinstance(name, str) for name in X.columns)
        if has_names and not reset and hasattr(self, "feature_names_in_"):
            return X
        checks = {"dtype": None, "accept_sparse": "csr", "ensure_all_finite": False}
        X = validate_data(self, X, reset=reset, skip_check_array=is_frame, **checks)
        names = list(getattr(self, "feature_names_in_", [f"x{at}" for at in range(X.shape[1])]))
        if is_frame:
            renamed = dict(zip(X.columns, names, strict=True))
            return X.set_axis(names, axis=1) if hasattr(X, "iloc") else X.rename(renamed)
        if hasattr(self, "feature_names_in_"):
            return dict(zip(names, (X.toarray() if issparse(X) else X).T, strict=True))
        return X
