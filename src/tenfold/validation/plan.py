"""Splits, and the plan that all candidates share."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tenfold.arrays import Array

TRAINING_SAMPLE = 300


@dataclass(frozen=True, eq=False)
class Split:
    test: Array
    train: Array | None = None  # None: every other row, which saves n squared numbers under leave-one-out
    repeat: int = 0
    fold: int = 0

    def training_rows(self, rows: int) -> Array:
        return np.delete(np.arange(rows), self.test) if self.train is None else self.train

    def sampled_rows(self, rows: int) -> Array:
        """The training rows at which the training error is measured."""
        training = self.training_rows(rows)
        return np.random.default_rng(self.fold).choice(
            training, min(len(training), TRAINING_SAMPLE), replace=False
        )

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self.fold},{len(self.test)}".encode())
        for side in (self.test, self.train):
            digest.update(b"rest" if side is None else side.astype("<i8").tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Plan:
    scheme: str  # kfold, loo, bootstrap, holdout, time, or given for the user's own splits
    splits: tuple[Split, ...]
    blocks: Array  # each row's block for cross-fitting; a row's repeats and its group share one

    @property
    def repeats(self) -> int:
        return self.splits[-1].repeat + 1

    @property
    def folds(self) -> int:
        return len(self.splits) // self.repeats

    @property
    def test_to_train(self) -> float:
        rows = len(self.blocks)
        tested = sum(len(split.test) for split in self.splits)
        trained = sum(rows - len(s.test) if s.train is None else len(s.train) for s in self.splits)
        return tested / trained

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256("".join(split.fingerprint for split in self.splits).encode()).hexdigest()
