"""Standardizing for the learners that mind scale, skew and outliers."""

import numpy as np

from tenfold.arrays import Array

SKEWED = 2.0
FURTHEST = 5.0  # in standard deviations


def skewness(values: Array) -> Array:
    centred = values - values.mean(axis=0)
    spread = centred.std(axis=0)
    standard = centred / np.where(spread > 0, spread, 1)
    return (standard * standard * standard).mean(axis=0)


class Tamer:
    """Takes the logarithm of skewed columns, standardizes, and clips what is still far out."""

    def fit(self, values: Array, untouched: Array) -> "Tamer":
        skew = skewness(values)
        self.skewed_ = np.flatnonzero((np.abs(skew) > SKEWED) & ~untouched)
        self.sign_ = np.sign(skew[self.skewed_])
        mirrored = values[:, self.skewed_] * self.sign_
        self.edge_ = mirrored.min(axis=0, initial=np.inf)
        self.margin_ = np.array([np.median(gaps[gaps > 0]) / 2 for gaps in (mirrored - self.edge_).T])
        values = self._unskewed(values)
        spread = values.std(axis=0)
        self.centre_ = np.where(untouched, 0, values.mean(axis=0))
        self.scale_ = np.where(untouched | (spread == 0), 1, spread)
        return self

    def transform(self, values: Array) -> Array:
        return np.clip((self._unskewed(values) - self.centre_) / self.scale_, -FURTHEST, FURTHEST)

    def formula(self, index: int, name: str) -> str:
        """What column `index` holds before it is standardized."""
        for at in np.flatnonzero(self.skewed_ == index):
            shift = self.margin_[at] - self.edge_[at]
            if self.sign_[at] < 0:
                return f"-log({shift:.4g} - {name})"
            return f"log({name} {'-' if shift < 0 else '+'} {abs(shift):.4g})"
        return name

    def _unskewed(self, values: Array) -> Array:
        values = values.copy()
        gaps = np.maximum(values[:, self.skewed_] * self.sign_ - self.edge_, 0)
        values[:, self.skewed_] = self.sign_ * np.log(gaps + self.margin_)
        return values
