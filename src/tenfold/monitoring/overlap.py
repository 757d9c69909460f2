"""Which new rows were also training rows."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.table import cells_of
from tenfold.data.task import Task
from tenfold.scoring.arithmetic import Z

OFTEN = 0.05  # of the rows: where more repeat each other, a row that equals one of training need not be one


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The hashes of their features, with the rare values that a model lacks, which tell many rows apart."""

    features: list[str]
    hashes: Array
    complete: bool = True  # false of a model that was fitted to more rows than its run holds

    @classmethod
    def of(cls, task: Task, complete: bool = True) -> "TrainingRows":
        features = [column.name for column in task.columns]
        return cls(features, _hashes(task.frame, features), complete)

    def contain(self, parsed: pl.DataFrame) -> Array:
        """For each row of a table that a model has parsed."""
        return np.isin(_hashes(parsed, self.features), self.hashes)

    @property
    def repeated_share(self) -> float:
        """Of the rows that equal another, which is about how often a new row equals one by chance."""
        return float(pl.Series(self.hashes).is_duplicated().to_numpy().mean())

    def exceeds_chance(self, found: int, rows: int) -> bool:
        """Whether more of the rows equal a training row than rows that merely have the same values would."""
        by_chance = max(self.repeated_share, 1 / len(self.hashes))
        noise = 2 * Z * math.sqrt(by_chance * (1 - by_chance) * (1 / rows + 2 / len(self.hashes)))
        return found / rows > by_chance + noise

    def are_copies(self, found: int, rows: int) -> bool:
        """Whether the rows that equal a training row are to be taken for those very rows."""
        return self.repeated_share < OFTEN or self.exceeds_chance(found, rows)


def _hashes(frame: pl.DataFrame, names: list[str]) -> Array:
    return (
        pl.DataFrame({str(at): cells_of(frame, name) for at, name in enumerate(names)}).hash_rows().to_numpy()
    )
