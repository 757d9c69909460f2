"""Classes made of unit Gaussian clusters, so that the posterior is known exactly."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp, softmax

from tenfold.arrays import Array
from tenfold.data.target import Target
from tenfold.errors import TenfoldError, counted
from tenfold.model.costs import read_costs
from tenfold.theory.limits import MOST_DIMENSIONS, MOST_ROWS, listed, number, whole


@dataclass(frozen=True)
class Distribution(ABC):
    """The classes are "a", "b" and so on. Columns past those that place the clusters are noise."""

    separation: float = 2.0
    dimensions: int = 2
    shares: Sequence[float] = (0.5, 0.5)

    _name: ClassVar[str]
    _informative: ClassVar[int]
    _most_classes: ClassVar[int] = len(ascii_lowercase)

    def __post_init__(self) -> None:
        shares = [number(share, "Each of --shares", 1e-6, 1e6) for share in listed(self.shares)]
        if not 2 <= len(shares) <= self._most_classes:
            allowed = "2" if self._most_classes == 2 else f"from 2 to {self._most_classes}"
            raise TenfoldError(
                f"--shares has {counted(len(shares), 'number')}, and {self._name} takes {allowed}: "
                "one for each class. Write it like `--shares 0.9,0.1`."
            )
        checked = {
            "separation": number(self.separation, "--separation", 0, 100),
            "dimensions": whole(self.dimensions, "--dimensions", self._informative, MOST_DIMENSIONS),
            "shares": tuple(share / sum(shares) for share in shares),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(ascii_lowercase[: len(self.shares)])

    def sample(self, rows: int, seed: int = 0) -> tuple[Array, Array]:
        """Independent rows and their classes."""
        rng = np.random.default_rng(whole(seed, "seed", 0, 2**32 - 1))
        values, codes = self._draw(whole(rows, "rows", 1, 10 * MOST_ROWS), rng)
        return values, np.array(self.classes)[codes]

    def posterior(self, X: Any) -> Array:
        """Each row's exact probability of each class."""
        try:
            values = np.asarray(X, dtype=float)
        except (TypeError, ValueError):
            values = np.empty(0)
        if values.ndim != 2 or values.shape[1] != self.dimensions or not np.isfinite(values).all():
            columns = counted(self.dimensions, "column")
            raise TenfoldError(f"X must be a table of finite numbers with {columns}, as sample() gives.")
        return self._posterior(values)

    def predict(self, X: Any, cost: Any = None) -> Array:
        """The Bayes classifier: the class of least expected cost, or with no costs the most probable."""
        return np.array(self.classes)[(self.posterior(X) @ self._costs(cost)).argmin(axis=1)]

    def bayes_error(self, cost: Any = None) -> float:
        """The Bayes classifier's exact error, or with costs its mean cost a row. No classifier has less."""
        return self._least_cost(self._costs(cost))

    @property
    def _target(self) -> Target:
        return Target("binary" if len(self.shares) == 2 else "multiclass", ("class",), self.classes)

    def _costs(self, cost: Any) -> Array:
        costs = read_costs(cost, self._target)
        return 1 - np.eye(len(self.shares)) if costs is None else costs

    def _constant_cost(self, costs: Array) -> float:
        return float((np.array(self.shares) @ costs).min())

    def _draw(self, rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
        centres = self._centres()
        codes = rng.choice(len(self.shares), rows, p=self.shares)
        clusters = rng.integers(centres.shape[1], size=rows)
        # Column by column, so that adding noise columns leaves the others as they were.
        values = rng.standard_normal((self.dimensions, rows)).T
        values[:, : self._informative] += centres[codes, clusters]
        return values, codes

    def _posterior(self, values: Array) -> Array:
        centres = self._centres()
        logs = np.inner(values[:, : self._informative], centres) - (centres**2).sum(axis=2) / 2
        return softmax(logsumexp(logs, axis=2) + np.log(self.shares), axis=1)

    @abstractmethod
    def _centres(self) -> Array:
        """[class, cluster, informative column]. A class's clusters are equally likely."""

    @abstractmethod
    def _least_cost(self, costs: Array) -> float: ...
