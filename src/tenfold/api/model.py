"""`tenfold.Model`: what predicts."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tenfold.api import arguments
from tenfold.api.arguments import Names
from tenfold.arrays import Array
from tenfold.data.reading import read_batches
from tenfold.data.table import Table
from tenfold.errors import TenfoldWarning
from tenfold.explain.description import describe_members
from tenfold.monitoring.drift import Drift
from tenfold.report.reasons import description_text
from tenfold.runtime.model import FittedModel, prediction_columns, side_by_side
from tenfold.runtime.schema import InputReader
from tenfold.store.model_file import save_model


class Model:
    """A fitted model. It takes a raw table, in any form that `compare` does, and matches columns by name.

    The reading options `encoding`, `separator`, `decimal`, `sheet` and `missing` can be given as keywords.
    """

    def __init__(self, delivered: FittedModel) -> None:
        self._delivered = delivered

    def __repr__(self) -> str:
        return f"<tenfold.Model {self.name}: {len(self.features)} columns, {len(self.classes_)} classes>"

    @property
    def name(self) -> str:
        return self._delivered.name

    @property
    def classes_(self) -> Array:
        """The classes, in the order of the columns of `predict_proba`."""
        classes = self._delivered.target.classes
        return np.array(classes, dtype=object if isinstance(classes[0], str) else None)

    @property
    def features(self) -> dict[str, str]:
        """The columns that the model needs, with their kinds."""
        return {column.name: column.kind for column in self._delivered.schema.columns}

    def predict_proba(self, data: Any, **reading: Any) -> Array:
        """An array of rows by classes."""
        return np.concatenate([probabilities for _, probabilities in self._batches(data, reading)])

    def predict(self, data: Any, **reading: Any) -> Any:
        """Each row's class, or for any-of rows by labels of 0 and 1. A pandas frame keeps its index."""
        decisions = self._delivered.rule.decide(self.predict_proba(data, **reading))
        labels = decisions.astype(int) if decisions.ndim == 2 else self.classes_[decisions]
        if not hasattr(data, "iloc"):
            return labels
        import pandas

        if labels.ndim == 2:
            return pandas.DataFrame(labels, index=data.index, columns=self.classes_)
        return pandas.Series(labels, index=data.index, name="prediction")

    def describe(self) -> str:
        """The rules, tree or weights, in the table's own names and units. A blend gives its members'."""
        return description_text(describe_members(self._delivered), self.name)

    def predict_table(self, data: Any, *, copy: Names = None, **reading: Any) -> pl.DataFrame:
        """What `tenfold predict` writes: the copied columns, the prediction and each class's probability."""
        return pl.concat(prediction_batches(self, data, copy, reading))

    def with_rule(self, *, cost: Any = None, threshold: float | str | None = None) -> "Model":
        """The same model, deciding by other costs or at another cut-off."""
        return Model(self._delivered.deciding_by(cost, threshold))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for `load_model` or `tenfold predict`."""
        save_model(self._delivered, Path(path), foreign=True)

    def _batches(self, data: Any, reading: dict[str, Any]) -> Iterator[tuple[Table, Array]]:
        model = self._delivered
        reader, drift = InputReader(model.schema), Drift(model.profile)
        for table in read_batches(data, arguments.read_options(**reading)):
            block = model.read(table, data, reader)
            drift.add(block)
            yield table, model.probabilities(block)
        for message in (*reader.messages(), *drift.messages()):
            warnings.warn(message, TenfoldWarning, stacklevel=4)


def prediction_batches(
    model: Model, data: Any, copy: Names, reading: dict[str, Any]
) -> Iterator[pl.DataFrame]:
    target, rule = model._delivered.target, model._delivered.rule
    for table, probabilities in model._batches(data, reading):
        copied = [table.frame[table.find(name, "--copy")] for name in dict.fromkeys(arguments.names(copy))]
        yield side_by_side(
            [*copied, *prediction_columns(target, probabilities, rule.decide(probabilities))], "_input"
        )
