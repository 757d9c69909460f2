"""Which new rows were also training rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.table import cells_of
from tenfold.data.task import Task


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The hashes of their features, with the rare values that a model lacks, which tell many rows apart."""

    features: list[str]
    hashes: Array

    @classmethod
    def of(cls, task: Task) -> "TrainingRows":
        features = [column.name for column in task.columns]
        return cls(features, _hashes(task.frame, features))

    def contain(self, parsed: pl.DataFrame) -> Array:
        """For each row of a table that a model has parsed."""
        return np.isin(_hashes(parsed, self.features), self.hashes)

    @property
    def repeated_share(self) -> float:
        """Of the rows that equal another, which is about how often a new row equals one by chance."""
        return float(pl.Series(self.hashes).is_duplicated().to_numpy().mean())


def _hashes(frame: pl.DataFrame, names: list[str]) -> Array:
    return (
        pl.DataFrame({str(at): cells_of(frame, name) for at, name in enumerate(names)}).hash_rows().to_numpy()
    )
