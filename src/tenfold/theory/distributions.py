"""Synthetic classes made of unit Gaussian clusters, so that the posterior is known exactly."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from string import ascii_lowercase
from typing import Any, ClassVar

import numpy as np
from scipy.integrate import quad
from scipy.special import logsumexp, ndtr, softmax

from tenfold.arrays import Array
from tenfold.data.target import Target
from tenfold.errors import TenfoldError, counted
from tenfold.runtime.decisions import read_costs

MOST_ROWS = 1_000_000
MOST_DIMENSIONS = 5000
REACH = 12.0  # standard deviations; the mass beyond is under 1e-32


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
        """The names of the classes: "a", "b" and so on, one for each share."""
        return tuple(ascii_lowercase[: len(self.shares)])

    def sample(self, rows: int, seed: int = 0) -> tuple[Array, Array]:
        """Draw independent rows and their classes.

        Parameters
        ----------
        rows : int
            How many.
        seed : int, default=0
            The same seed gives the same rows.

        Returns
        -------
        X : ndarray of shape (rows, dimensions)
            The columns.
        y : ndarray of shape (rows,)
            The name of each row's class.

        Examples
        --------
        >>> from tenfold.theory import Gaussians
        >>> X, y = Gaussians(dimensions=3).sample(100)
        >>> X.shape, sorted(set(y.tolist()))
        ((100, 3), ['a', 'b'])
        """
        rng = np.random.default_rng(whole(seed, "seed", 0, 2**32 - 1))
        values, codes = self._draw(whole(rows, "rows", 1, 10 * MOST_ROWS), rng)
        return values, np.array(self.classes)[codes]

    def posterior(self, X: Any) -> Array:
        """Each row's exact probability of each class.

        Parameters
        ----------
        X : array-like of shape (rows, dimensions)
            Finite numbers, as `sample` gives.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes`.

        Examples
        --------
        >>> from tenfold.theory import Gaussians
        >>> Gaussians().posterior([[0, 0], [1, 0]]).round(2).tolist()
        [[0.5, 0.5], [0.12, 0.88]]
        """
        try:
            values = np.asarray(X, dtype=float)
        except (TypeError, ValueError):
            values = np.empty(0)
        if values.ndim != 2 or values.shape[1] != self.dimensions or not np.isfinite(values).all():
            columns = counted(self.dimensions, "column")
            raise TenfoldError(f"X must be a table of finite numbers with {columns}, as sample() gives.")
        return self._posterior(values)

    def predict(self, X: Any, cost: Any = None) -> Array:
        """The Bayes classifier: the class of least expected cost, or with no costs the most probable.

        Parameters
        ----------
        X : array-like of shape (rows, dimensions)
            Finite numbers, as `sample` gives.
        cost : mapping, str or path, optional
            What mistakes cost, as in `tenfold.compare`: ``{"b": 5}`` makes a missed "b" cost 5.

        Returns
        -------
        ndarray of shape (rows,)
            The name of each row's class.

        Examples
        --------
        >>> from tenfold.theory import Gaussians
        >>> Gaussians().predict([[-0.5, 0]]).tolist()
        ['a']
        >>> Gaussians().predict([[-0.5, 0]], cost={"b": 5}).tolist()
        ['b']
        """
        return np.array(self.classes)[(self.posterior(X) @ self._costs(cost)).argmin(axis=1)]

    def bayes_error(self, cost: Any = None) -> float:
        """The Bayes classifier's exact error, or with costs its mean cost a row. No classifier has less.

        Parameters
        ----------
        cost : mapping, str or path, optional
            What mistakes cost, as in `tenfold.compare`: ``{"b": 5}`` makes a missed "b" cost 5.

        Returns
        -------
        float
            The error, or the mean cost.

        Examples
        --------
        >>> from tenfold.theory import Gaussians
        >>> round(Gaussians(separation=2).bayes_error(), 4)
        0.1587
        """
        return self._least_cost(self._costs(cost))

    @property
    def _target(self) -> Target:
        return Target("binary" if len(self.shares) == 2 else "multiclass", ("class",), self.classes)

    def _costs(self, cost: Any) -> Array:
        costs = read_costs(cost, self._target)
        if costs is not None and costs.columns:
            raise TenfoldError(f'"{costs.columns[0].name}" is not a cost. Give a number such as 5 or 0.5.')
        return 1 - np.eye(len(self.shares)) if costs is None else costs.average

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


class Gaussians(Distribution):
    """Unit Gaussians whose means lie `separation` apart along the first column, one for each share.

    Parameters
    ----------
    separation : float, default=2.0
        Standard deviations between the means of neighbouring classes.
    dimensions : int, default=2
        The number of columns. All but the first are noise.
    shares : sequence of float, default=(0.5, 0.5)
        The shares of 2 to 26 classes. They are scaled to sum to 1.

    Attributes
    ----------
    classes : tuple of str
        The names of the classes, from "a" on.

    Examples
    --------
    >>> from tenfold.theory import Gaussians
    >>> source = Gaussians(separation=3, shares=(1, 2, 1))
    >>> source.classes, source.shares
    (('a', 'b', 'c'), (0.25, 0.5, 0.25))
    """

    _name = "gaussians"
    _informative = 1

    def _centres(self) -> Array:
        places = np.arange(len(self.shares)) - (len(self.shares) - 1) / 2
        return (self.separation * places).reshape(-1, 1, 1)

    def _least_cost(self, costs: Array) -> float:
        """The first column falls into ranges with one decision each, whose probabilities are known."""

        def decide(points: Array) -> Array:
            return (self._posterior(points[:, None]) @ costs).argmin(axis=1)

        means = self._centres().reshape(-1, 1)
        grid = np.unique(means + np.linspace(-REACH, REACH, 6001))
        decisions = decide(grid)
        changes = np.flatnonzero(np.diff(decisions))
        if not len(changes):
            return self._constant_cost(costs)
        low, high = grid[changes], grid[changes + 1]
        for _ in range(50):  # halve a step of the grid down to the precision of a float
            middle = (low + high) / 2
            before = decide(middle) == decisions[changes]
            low, high = np.where(before, middle, low), np.where(before, high, middle)
        starts, ends = np.r_[-np.inf, low] - means, np.r_[low, np.inf] - means
        # Taken from the nearer tail, where the small numbers keep their digits.
        masses = np.where(starts > 0, ndtr(-starts) - ndtr(-ends), ndtr(ends) - ndtr(starts))
        decided = decisions[np.r_[0, changes + 1]]
        return float(np.array(self.shares) @ (masses * costs[:, decided]).sum(axis=1))


class Xor(Distribution):
    """Unit Gaussians at the corners of a square of side `separation`. Opposite corners share a class.

    Parameters
    ----------
    separation : float, default=2.0
        The side of the square, in standard deviations.
    dimensions : int, default=2
        The number of columns. All but the first two are noise.
    shares : sequence of float, default=(0.5, 0.5)
        The shares of the two classes. They are scaled to sum to 1.

    Attributes
    ----------
    classes : tuple of str
        The names of the classes, from "a" on.

    Examples
    --------
    >>> from tenfold.theory import Xor
    >>> Xor().predict([[1, 1], [1, -1], [-1, -1]]).tolist()
    ['a', 'b', 'a']
    """

    _name = "xor"
    _informative = 2
    _most_classes = 2

    def _centres(self) -> Array:
        return self.separation / 2 * np.array([[[1, 1], [-1, -1]], [[1, -1], [-1, 1]]])

    def _least_cost(self, costs: Array) -> float:
        weighted = np.array(self.shares)[:, None] * costs
        stakes = weighted[0, 1] - weighted[0, 0], weighted[1, 0] - weighted[1, 1]
        offset = self.separation / math.sqrt(2)
        if offset < 1e-9 or np.sign(stakes[0]) * np.sign(stakes[1]) <= 0:
            return self._constant_cost(costs)
        log_ratio = math.log(abs(stakes[1])) - math.log(abs(stakes[0]))
        misclassified = np.array([_misclassified(offset, log_ratio), _misclassified(offset, -log_ratio)])
        if stakes[0] < 0:  # the costs reward mistakes, so the two regions swap
            misclassified = 1 - misclassified
        return float(np.trace(weighted) + misclassified @ stakes)


def _misclassified(offset: float, log_ratio: float) -> float:
    """The share of a class's rows at which its log likelihood ratio is under `log_ratio`.

    Along the square's diagonals a cluster is at u = offset, v = 0, and the likelihood ratio is
    cosh(offset u) / cosh(offset v). For each v it is too low within |u| < edge, which leaves one integral.
    """

    def at(v: float) -> float:
        edge = _arccosh_of_exp(log_ratio + _log_cosh(offset * v)) / offset
        return float(ndtr(edge - offset) - ndtr(-edge - offset)) * math.exp(-v * v / 2)

    start = _arccosh_of_exp(-log_ratio) / offset  # nearer than this, the ratio is never too low
    area = quad(at, start, start + offset + REACH, epsabs=1e-12, epsrel=1e-10, limit=200, full_output=True)[0]
    return float(area * math.sqrt(2 / math.pi))


def _log_cosh(size: float) -> float:
    """Without overflow, and without losing the digits of a small result."""
    return math.log1p(2 * math.sinh(size / 2) ** 2) if size < 20 else size - math.log(2)


def _arccosh_of_exp(power: float) -> float:
    """Without overflow, and 0 where there is none."""
    return power + math.log1p(math.sqrt(-math.expm1(-2 * power))) if power > 0 else 0.0


def whole(value: Any, option: str, least: int, most: int) -> int:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise TenfoldError(f"{option} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def number(value: Any, option: str, least: float, most: float) -> float:
    if not (isinstance(value, Real) and least <= float(value) <= most):
        raise TenfoldError(f"{option} must be a number from {least:g} to {most:g}, not {value!r}.")
    return float(value)


def listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def ascending(values: Any, option: str, least: int, most: int) -> list[int]:
    """One whole number or several, sorted and without repeats."""
    found = sorted({whole(value, option, least, most) for value in listed(values)})
    if not found:
        raise TenfoldError(f"{option} is empty. Give a number, or a list such as `{option} 20,200`.")
    return found
