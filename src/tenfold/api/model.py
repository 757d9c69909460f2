"""`tenfold.Model` and `tenfold.load_model`. Predicting imports no library that trains."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self, Unpack

import numpy as np

from tenfold._declaring import documents
from tenfold._lazy import pl
from tenfold.api.predicting import (
    decisions_for,
    explanation_batches,
    prediction_batches,
    probabilities_for,
    rows_to_predict,
)
from tenfold.arrays import Array
from tenfold.data.addresses import is_address, without_password
from tenfold.data.source import stacked
from tenfold.data.target import Target
from tenfold.errors import TenfoldError, TenfoldWarning, listing
from tenfold.options import ExportOptions, Joining, JoiningKeywords, Names, PredictedColumns
from tenfold.runtime.model import FittedModel
from tenfold.store import model_file
from tenfold.store.files import write_bytes
from tenfold.store.run_folder import MODEL, RunFolder

if TYPE_CHECKING:
    from sklearn.utils import Tags


class Model:
    """A fitted model, as given by `Result.model` and `load_model`.

    It takes a raw table and matches columns by name. It can be pickled, and shared by threads. To
    scikit-learn's scorers, displays and inspection tools it is a fitted classifier.

    Attributes
    ----------
    name : str
        Its name on the leaderboard.
    id : str
        A short hash of what decides its answers.
    classes_ : numpy.ndarray
        The classes, sorted as scikit-learn sorts them. The columns of `predict_proba` follow them.
    features : dict
        The columns that it needs, with their kinds. `features(data, join=)` gives them as a frame, with
        those that are derived from related tables: what an ONNX export takes.

    Examples
    --------
    >>> import tenfold
    >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
    >>> model.predict({"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2})[0]
    'setosa'
    """

    def __init__(self, fitted: FittedModel) -> None:
        self._fitted = fitted

    def __repr__(self) -> str:
        return f"<tenfold.Model {self.name}: {len(self.features)} columns, {len(self.classes_)} classes>"

    @property
    def name(self) -> str:
        """Its name on the leaderboard."""
        return self._fitted.name

    @cached_property
    def id(self) -> str:
        """A short hash of what decides its answers. Saving keeps it, and another decision rule changes it."""
        return model_file.model_id(self._fitted)

    @property
    def classes_(self) -> Array:
        """The classes, sorted as scikit-learn sorts them. The columns of `predict_proba` follow them."""
        return _labels(self._fitted.target.classes)[self._order]

    @cached_property
    def _order(self) -> list[int]:
        """The codes of the sorted classes. The labels of an any-of task stay as the columns of `y` were."""
        target = self._fitted.target
        codes = range(len(target.classes))
        return list(codes) if target.any_of else sorted(codes, key=target.classes.__getitem__)

    @property
    def features(self) -> Features:
        """The columns that the model needs, with their kinds. Called with a table, it gives those columns."""
        return Features(self._fitted)

    @documents(Joining)
    def predict_proba(self, data: Any, **reading: Unpack[JoiningKeywords]) -> Array:
        """The probability of each class, or of each label of an any-of task.

        Parameters
        ----------
        data : path, frame, array or dict
            A table in any form that `compare` takes, or one row as a dict of single values.

        Returns
        -------
        numpy.ndarray
            Rows by classes.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
        >>> model.predict_proba("example:iris").shape
        (150, 3)
        """
        found = probabilities_for(self._fitted, data, _checked("predict_proba", reading))
        return found.take(self._order, axis=1)

    @documents(Joining)
    def predict(self, data: Any, **reading: Unpack[JoiningKeywords]) -> Any:
        """Each row's class, by the model's decision rule.

        Parameters
        ----------
        data : path, frame, array or dict
            A table in any form that `compare` takes, or one row as a dict of single values.

        Returns
        -------
        numpy.ndarray or pandas.Series
            For any-of, rows by labels of 0 and 1. A pandas frame gives a Series or frame on its own index.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
        >>> model.predict("example:iris")[-1]
        'virginica'
        """
        decisions = decisions_for(self._fitted, data, _checked("predict", reading))
        classes = _labels(self._fitted.target.classes)
        labels = decisions.astype(int) if decisions.ndim == 2 else classes[decisions]
        if not hasattr(data, "iloc"):
            return labels
        import pandas

        if labels.ndim == 2:
            return pandas.DataFrame(labels, index=data.index, columns=classes)
        return pandas.Series(labels, index=data.index, name="prediction")

    @documents(PredictedColumns, Joining)
    def predict_table(
        self,
        data: Any,
        *,
        copy: Names = None,
        reasons: int | None = None,
        coverage: float | None = None,
        top: int | None = None,
        **reading: Unpack[JoiningKeywords],
    ) -> pl.DataFrame:
        """The table that `tenfold predict` writes.

        Parameters
        ----------
        data : path, frame, array or dict
            A table in any form that `compare` takes, or one row as a dict of single values.

        Returns
        -------
        polars.DataFrame
            The copied columns, `prediction`, and `p_<class>` for each class, and a scorecard's `points`.
            Then, if they were asked for, `in_<class>`, `reason_<n>` and `contribution_<n>`. `top` with no
            `copy` adds `row`: the number that an editor shows, or in a frame the position.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
        >>> model.predict_table("example:iris", copy="species").columns[:3]
        ['species', 'prediction', 'p_setosa']
        """
        wanted = PredictedColumns.of("predict_table", locals() | {"reading": {}})
        return pl.concat(prediction_batches(self._fitted, data, wanted, _checked("predict_table", reading)))

    @documents(Joining)
    def explain(self, data: Any, of: object = None, **reading: Unpack[JoiningKeywords]) -> pl.DataFrame:
        """What each column adds to each row's log-odds: its Shapley value.

        Parameters
        ----------
        data : path, frame, array or dict
            A table in any form that `compare` takes, or one row as a dict of single values.
        of : class label, optional
            By default the positive class of two, or else each row's predicted class or likeliest label.

        Returns
        -------
        polars.DataFrame
            `row` (as in `predict_table`), `column`, `value` (as text), `contribution` and `base`. For each
            row, `base` and the contributions add up to the log-odds of the class.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
        >>> model.explain("example:iris").filter(row=0).sort("contribution")["column"][-1]
        'petal_length'
        """
        return pl.concat(explanation_batches(self._fitted, data, of, _checked("explain", reading)))

    def coefficients(self) -> pl.DataFrame:
        """The coefficients of a linear model, with its intercept, in the table's own units.

        They give the score before any calibration. `logistic(C=inf)` and `splines` have none, so theirs take
        in a recalibration, and those that it changes have no interval.

        Returns
        -------
        polars.DataFrame
            `class`, `term`, `coefficient` and `odds_ratio`. For `logistic(C=inf)` and `splines`, `low` and
            `high` are the odds ratio's 95% interval, and `standard_error` is the coefficient's. A
            category's commonest level is its reference, and has no row. A spline's terms have no odds
            ratio.

        Raises
        ------
        TenfoldError
            If the model is not linear.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:credit", models="logistic(C=inf)", folds=3, jobs=1).model
        >>> model.coefficients()["term"][0]
        '(intercept)'
        """
        from tenfold.explain.coefficients import coefficient_table

        return coefficient_table(self._fitted)

    def curves(self) -> pl.DataFrame:
        """Each column's curve in a model of `splines`, as odds ratios against its median or commonest level.

        Returns
        -------
        polars.DataFrame
            `class`, `column`, a number's `value` or a category's `level`, `odds_ratio`, and its 95% interval
            from `low` to `high`. A column in an interaction has a curve `given` some values of the other.

        Raises
        ------
        TenfoldError
            If the model is not one fit of `splines`.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:credit", models="splines", folds=3, jobs=1).model
        >>> bool(model.curves().filter(column="age")["low"][0] > 1)
        True
        """
        from tenfold.explain.coefficients import curve_table

        return curve_table(self._fitted)

    def scorecard(self) -> pl.DataFrame:
        """The card of a `scorecard` model. A row's points are the sum of those of its bins.

        Returns
        -------
        polars.DataFrame
            `column`, `bin`, `rows`, `positives`, `woe`, `information_value` and `points`. A column's
            information value is the sum over its bins. A bin of under five rows has no `positives`.

        Raises
        ------
        TenfoldError
            If the model is not a scorecard.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:credit", models="scorecard", folds=3, jobs=1).model
        >>> model.scorecard().filter(column="savings").sort("points")["bin"][-1]
        'high'
        """
        from tenfold.explain.scorecard import card_table

        return card_table(self._fitted)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`. For any-of, the share of rows whose labels are all right.

        Parameters
        ----------
        X : path, frame, array or dict
            A table, as for `predict`.
        y : array
            The true classes. The number 1 stands for a class "1" that was read from a file.
        sample_weight : array, optional
            A weight for each row.

        Returns
        -------
        float
            From 0 to 1.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
        >>> model.score("example:iris", ["setosa"] * 50 + ["versicolor"] * 50 + ["virginica"] * 50) > 0.9
        True
        """
        from sklearn.metrics import accuracy_score

        target, decisions = self._fitted.target, decisions_for(self._fitted, X, {})
        if target.any_of and set(target.names) <= set(getattr(y, "columns", ())):
            y = y[list(target.names)]
        predicted = decisions if target.any_of else _spelled_as(y, target)[decisions]
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def fit(self, X: Any = None, y: Any = None, **params: Any) -> NoReturn:
        """Refuse to be fitted again. scikit-learn's tools only take an object that has this method.

        Parameters
        ----------
        X, y, **params : object
            Not used.

        Raises
        ------
        TenfoldError
            Always. `tenfold.Classifier` is the estimator that can be fitted.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
        >>> model.fit()  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        tenfold.errors.TenfoldError: A Model is already fitted, and cannot be fitted again...
        """
        raise TenfoldError(
            "A Model is already fitted, and cannot be fitted again. To train on other rows, use "
            "tenfold.Classifier. To keep it as it is, wrap it in sklearn.frozen.FrozenEstimator."
        )

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self  # it never changes, and `fit` then says what to use instead

    def __sklearn_tags__(self) -> Tags:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        # scikit-learn pairs the columns with its sorted y, which a model never sees and so cannot check.
        if _numbers_out_of_order(self.classes_) and not self._fitted.target.any_of:
            warnings.warn(
                f"The model's classes are text, and sort as {listing(self.classes_)}. Give scikit-learn "
                "its y as text too, as in `y.astype(str)`: with numbers, its scores are wrong.",
                TenfoldWarning,
                stacklevel=1,
            )
        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_label=self._fitted.target.any_of),
            input_tags=InputTags(allow_nan=True, sparse=True, string=True),
        )

    def with_rule(self, *, cost: Any = None, threshold: float | str | None = None) -> Model:
        """The same model, deciding by other costs or at another threshold.

        Parameters
        ----------
        cost : dict, str or list, optional
            What mistakes cost, as for `compare`.
        threshold : float or str, optional
            A probability, or an aim such as "recall=0.9". Give this or `cost`, not both.

        Returns
        -------
        Model
            Its probabilities are unchanged.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
        >>> wary = model.with_rule(cost={"virginica": 100})
        >>> bool((wary.predict("example:iris") == "virginica").sum() > 50)
        True
        """
        return Model(self._fitted.deciding_by(cost, threshold))

    def describe(self) -> str:
        """The rules, tree or weights, in the table's own names and units. A blend gives its members'.

        Returns
        -------
        str
            What `tenfold describe` prints.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
        >>> "petal_length" in model.describe()
        True
        """
        from tenfold.report.reasons import description_text

        return description_text(self._fitted.descriptions(), self.name, self._fitted)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for `load_model` or `tenfold predict`.

        Parameters
        ----------
        path : str or path
            By custom its name ends in .tenfold.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
        >>> model.save("iris.tenfold")
        """
        write_bytes(Path(path), model_file.model_bytes(self._fitted)[0], "a tenfold model")

    def export(
        self,
        path: str | os.PathLike[str],
        to: str = "onnx",
        *,
        table: str | None = None,
        dialect: str | None = None,
        copy: Names = None,
        reasons: int | None = None,
        as_of: Any = None,
    ) -> None:
        """Write the whole model in a form that predicts without tenfold.

        Parameters
        ----------
        path : str or path
            The file to write, or for MLflow the folder.
        to : {"onnx", "sql", "mlflow"}, default "onnx"
            An ONNX file runs with ONNX Runtime alone, in any language. SQL is one SELECT, which gives the
            columns of `predict_table`. An MLflow model needs the `mlflow` extra.
        table : str, optional
            For SQL, which needs it: the table to read, such as "loans" or "sales.loans".
        dialect : str, optional
            For SQL: "duckdb" (the default), "postgres", "sqlite", "mysql", "clickhouse", "snowflake",
            "bigquery", "databricks", "redshift" or "tsql".
        copy : str or list of str, optional
            For SQL: columns of the table to put first.
        reasons : int, optional
            For SQL: how many reasons to add, if the model has two classes and is a sum over its columns.
        as_of : str or date, optional
            For SQL from related tables: the column, or the date, at which rows are predicted.

        Examples
        --------
        >>> import tenfold
        >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
        >>> model.export("iris.onnx", to="onnx")
        >>> model.export("iris.sql", to="sql", table="flowers", dialect="postgres")
        """
        export_model(self, ExportOptions.of("export", locals() | {"out": Path(path).expanduser()}))


class Features(dict[str, str]):
    def __init__(self, model: FittedModel) -> None:
        super().__init__({column.name: column.kind for column in model.schema.columns})
        self._model = model

    def __call__(self, data: Any, **reading: Unpack[JoiningKeywords]) -> pl.DataFrame:
        frames = []
        for _, table in rows_to_predict(self._model, data, _checked("features", reading)).batches():
            frames.append(pl.DataFrame({name: table.frame[table.find(name, "")] for name in self}))
        for message in table.join_warnings:
            warnings.warn(message, TenfoldWarning, stacklevel=2)
        return stacked(table.name, frames)


def _checked(method: str, reading: JoiningKeywords) -> dict[str, Any]:
    return Joining.of(method, {"reading": reading}).values() if reading else {}


def _labels(labels: Any) -> Array:
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)


def _numbers_out_of_order(classes: Array) -> bool:
    try:
        return bool((np.diff(classes.astype(float)) < 0).any())
    except ValueError:
        return False


def _spelled_as(y: Any, target: Target) -> Array:
    """The classes as `y` spells them, such as 1 for "1"."""
    seen = list(dict.fromkeys(np.ravel(y).tolist()))
    if any(label in target.classes for label in seen):
        return _labels(target.classes)
    spelled = {code: label for label in seen if (code := target.match(label)) is not None}
    absent = str if all(isinstance(label, str) for label in seen) else float
    with suppress(ValueError):
        labels = [spelled[at] if at in spelled else absent(name) for at, name in enumerate(target.names)]
        if spelled and len(set(labels)) == len(labels):
            return _labels(labels)
    raise TenfoldError(
        f"The model's classes are {listing(target.names)}, but y holds {listing(seen)}. "
        "Give y in the model's own labels."
    )


def export_model(model: Model, options: ExportOptions) -> bytes:
    """Also writes it, if there is an `out`. An MLflow model is a folder, and gives no bytes."""
    fitted = model._fitted
    if options.to == "sql":
        from tenfold.explain.reasons import background_block
        from tenfold.export.sql import sql_text

        reasons = (options.reasons, background_block(fitted)) if options.reasons else None
        moment = None
        if fitted.relations or options.as_of is not None:
            from tenfold.joining.joined import moment_for

            relations, moment, _ = moment_for(fitted.relations, None, options.as_of)
            fitted = replace(fitted, relations=relations)
        query = sql_text(
            fitted, options.table or "", options.dialect or "duckdb", options.copy, moment, reasons
        )
        content, kind = query.encode(), "a query"
    elif options.out is None:
        raise TenfoldError(f"Only SQL can be printed. Say where to write, as in `--out model.{options.to}`.")
    elif options.to == "onnx":
        from tenfold.export.onnx_file import onnx_bytes

        content, kind = onnx_bytes(fitted), "an ONNX model"
    else:
        from tenfold.api.tracking import save_model

        save_model(fitted, options.out)
        content = b""
    if options.out is not None and content:
        write_bytes(options.out, content, kind)
    if fitted.disclosure:
        warnings.warn(fitted.disclosure, TenfoldWarning, stacklevel=3)
    return content


def load_model(file: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> Model:
    """Open a model file, or a run folder's model.

    Parameters
    ----------
    file : str or path
        A model.tenfold file, or a run folder.
    trusted : list of str or type, optional
        Types of your own that the model may hold. Any other unknown type is refused.

    Returns
    -------
    Model
        Ready to predict.

    Examples
    --------
    >>> import tempfile, tenfold
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = tenfold.compare("example:iris", models="lda", folds=3, jobs=1, out=folder)
    ...     tenfold.load_model(folder).name
    'lda'
    """
    if is_address(str(file)) and not os.path.exists(file):  # noqa: PTH110 (never raises)
        raise TenfoldError(f"{without_password(str(file))} is no file. Download the model first.")
    path = Path(file).expanduser()
    if not path.is_dir():
        return Model(model_file.load_model(path, trusted))
    with suppress(TenfoldError):  # the run then says what is wrong, and refits the model if it can
        fitted = model_file.load_model(path / MODEL, trusted, RunFolder(path).origin())
        return Model(fitted if fitted.memory else _upgraded(fitted, RunFolder(path)))
    from tenfold.comparison.delivery import model_of_run  # these load the libraries that train
    from tenfold.comparison.run import read_run

    return Model(model_of_run(RunFolder(path), read_run(RunFolder(path)), trusted))


def _upgraded(fitted: FittedModel, folder: RunFolder) -> FittedModel:
    from tenfold.comparison.delivery import upgraded
    from tenfold.comparison.run import read_run

    with suppress(TenfoldError):  # it predicts even if the run's data is gone
        return upgraded(fitted, read_run(folder))
    return fitted
