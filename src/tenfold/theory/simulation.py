"""Learners' expected prediction error beside the Bayes error, by training size and by dimension."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import UNSET, UnsetType
from scipy.spatial.distance import cdist
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from tenfold.arrays import Array, to_json
from tenfold.data.columns import Column
from tenfold.errors import TenfoldError
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import UNDEFINED, Estimate
from tenfold.learners.candidate import Candidate, read_models
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.learners.learner import FitSize
from tenfold.runtime.schema import FeatureBlock
from tenfold.runtime.scores import Link
from tenfold.theory.distributions import (
    MOST_DIMENSIONS,
    MOST_ROWS,
    Distribution,
    Gaussians,
    ascending,
    number,
    whole,
)
from tenfold.training.fit import Fitter, Job, LabelledRows, Problem, Split

TEST_ROWS = 1000
MOST_CELLS = 20_000_000  # in one training set: 160 MB
MOST_HOURS = 6

Progress = Callable[[int, int], object]
Setting = tuple[Distribution, int]  # and the number of training rows


@dataclass(frozen=True)
class DistributionSummary:
    separation: float
    dimensions: int
    informative: int  # the columns that are not noise
    shares: dict[str, float]


@dataclass(frozen=True)
class _Size:
    rows: int
    dimensions: int


@dataclass(frozen=True)
class SimulatedPoint(Estimate, _Size):
    """The last base's fields come first, so the size leads in the JSON."""


@dataclass(frozen=True)
class Picture:
    """Some rows on the first two columns, and the Bayes classifier's decisions on a square grid."""

    x: list[float]
    y: list[float]
    classes: str  # a letter for each row
    reach: float  # the grid runs from -reach to reach
    regions: list[str]  # the Bayes classifier's letter at each place, lowest y first


@dataclass(frozen=True)
class Geometry:
    dimensions: int
    shell_share: float
    nearest_to_farthest: float


@dataclass(frozen=True)
class SimulationSummary:
    """The fields are the keys of `simulate --json`. It has a picture, or else a shell and its geometry."""

    format: int
    simulation: str
    distribution: DistributionSummary
    metric: str
    costs: list[list[float]] | None
    rows: list[int]
    bayes_error: float
    baseline_error: float  # of the best constant decision
    models: dict[str, Estimate]  # at the most rows or columns
    curves: dict[str, list[SimulatedPoint]]
    repeats: int
    test_rows: int
    seed: int
    findings: list[Finding]
    picture: Picture | UnsetType = UNSET
    shell: float | UnsetType = UNSET
    geometry: list[Geometry] | UnsetType = UNSET


def simulate(
    distribution: Distribution,
    models: Any = "logistic,naive_bayes,knn,knn(k=1),tree",
    *,
    rows: int | Iterable[int] = 200,
    cost: Any = None,
    repeats: int = 30,
    seed: int = 0,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Estimate each model's expected prediction error, beside the Bayes error.

    Parameters
    ----------
    distribution : Gaussians or Xor
        Where the rows come from.
    models : str or list, default="logistic,naive_bayes,knn,knn(k=1),tree"
        The learners, as in `tenfold.compare`.
    rows : int or iterable of int, default=200
        The size of a training set. Several sizes give a learning curve.
    cost : mapping, str or path, optional
        What mistakes cost, as in `tenfold.compare`: ``{"b": 5}`` makes a missed "b" cost 5.
        With costs, every error is a mean cost a row.
    repeats : int, default=30
        The number of fresh training sets for each estimate.
    seed : int, default=0
        The same seed gives the same numbers.
    progress : callable, optional
        Called with the number of training sets done, and their total.

    Returns
    -------
    dict
        What ``tenfold simulate --json`` prints. ``bayes_error`` is exact. ``curves`` has each model's
        ``value``, ``low`` and ``high`` (a 95% interval) at each size, and ``models`` those at the largest.

    Examples
    --------
    >>> from tenfold.theory import Gaussians, simulate
    >>> found = simulate(Gaussians(), "lda", rows=50, repeats=3)
    >>> round(found["bayes_error"], 3)
    0.159
    >>> found["models"]["lda"]["value"] > found["bayes_error"]
    True
    """
    if not isinstance(distribution, Distribution):
        raise TenfoldError(f"Cannot simulate {distribution!r}. Pass `Gaussians()` or `Xor()`.")
    sizes = ascending(rows, "--rows", 2, MOST_ROWS)
    costs = distribution._costs(cost)
    experiment = Experiment.of([(distribution, size) for size in sizes], models, costs, repeats, seed)
    summary = experiment.run(distribution._name, progress)
    return to_json(replace(summary, picture=_picture(distribution, costs, experiment.seed)))


def curse_of_dimensionality(
    dimensions: int | Iterable[int] = 200,
    models: Any = "knn(k=1),knn,logistic",
    *,
    separation: float = 2.0,
    shares: Sequence[float] = (0.5, 0.5),
    rows: int = 200,
    shell: float = 0.1,
    cost: Any = None,
    repeats: int = 10,
    seed: int = 0,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Measure models as columns of noise are added to Gaussian classes that differ in one column.

    Parameters
    ----------
    dimensions : int or iterable of int, default=200
        The numbers of columns. A single number means 1, 2, 5, 10 and so on up to it.
    models : str or list, default="knn(k=1),knn,logistic"
        The learners, as in `tenfold.compare`.
    separation : float, default=2.0
        Standard deviations between the means of neighbouring classes.
    shares : sequence of float, default=(0.5, 0.5)
        The share of each class.
    rows : int, default=200
        The size of a training set.
    shell : float, default=0.1
        The thickness of a ball's outer shell, as in `shell_share`.
    cost : mapping, str or path, optional
        What mistakes cost, as in `tenfold.compare`: ``{"b": 5}`` makes a missed "b" cost 5.
        With costs, every error is a mean cost a row.
    repeats : int, default=10
        The number of fresh training sets for each estimate.
    seed : int, default=0
        The same seed gives the same numbers.
    progress : callable, optional
        Called with the number of training sets done, and their total.

    Returns
    -------
    dict
        What ``tenfold simulate dimensions --json`` prints. ``curves`` has each model's expected error at
        each number of columns, and ``geometry`` the ``shell_share`` and ``nearest_to_farthest`` there.

    Examples
    --------
    >>> from tenfold.theory import curse_of_dimensionality
    >>> found = curse_of_dimensionality([1, 100], "knn(k=1)", rows=50, repeats=3)
    >>> few, many = found["curves"]["knn(k=1)"]
    >>> few["value"] < many["value"]
    True
    """
    counts = ascending(dimensions, "--dimensions", 1, MOST_DIMENSIONS)
    if not isinstance(dimensions, Iterable):
        steps = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)
        counts = [*(step for step in steps if step < counts[0]), *counts]
    rows, shell = whole(rows, "--rows", 2, MOST_ROWS), number(shell, "--shell", 0, 1)
    sources = [Gaussians(separation, count, shares) for count in counts]
    costs = sources[0]._costs(cost)
    experiment = Experiment.of([(source, rows) for source in sources], models, costs, repeats, seed)
    summary = experiment.run("dimensions", progress)
    geometry = [
        Geometry(count, shell_share(count, shell), _nearest_to_farthest(source, rows, experiment.seed))
        for count, source in zip(counts, sources, strict=True)
    ]
    return to_json(replace(summary, shell=shell, geometry=geometry))


def shell_share(dimensions: int, thickness: float = 0.1) -> float:
    """The share of a ball's volume that lies within `thickness` of its surface, for a radius of 1.

    Parameters
    ----------
    dimensions : int
        The ball's number of dimensions.
    thickness : float, default=0.1
        From 0 to 1.

    Returns
    -------
    float
        ``1 - (1 - thickness) ** dimensions``.

    Examples
    --------
    >>> from tenfold.theory import shell_share
    >>> round(shell_share(2), 2), round(shell_share(50), 3)
    (0.19, 0.995)
    """
    return 1 - (1 - number(thickness, "--shell", 0, 1)) ** whole(dimensions, "--dimensions", 1, 10**9)


@dataclass(frozen=True, eq=False)
class Experiment:
    """Models measured at several settings, which share their classes and their Bayes error."""

    settings: Sequence[Setting]
    candidates: Sequence[Candidate]
    costs: Array
    repeats: int
    seed: int

    @classmethod
    def of(cls, settings: list[Setting], models: Any, costs: Array, repeats: int, seed: int) -> "Experiment":
        candidates = read_models(models, settings[0][0]._target)
        if all(each.kind == BLEND for each in candidates):
            raise TenfoldError(
                "--models names no learner to simulate. Write it like `--models logistic,knn`."
            )
        repeats, seed = whole(repeats, "--repeats", 2, 100_000), whole(seed, "--seed", 0, 2**31 - 1)
        return cls(settings, candidates, costs, repeats, seed)

    @property
    def fitted(self) -> list[Candidate]:
        return [each for each in self.candidates if each.kind not in (BASELINE, BLEND)]

    def run(self, simulation: str, progress: Progress | None) -> SimulationSummary:
        self._check_size()
        distribution = self.settings[-1][0]
        floor, guessing = distribution._least_cost(self.costs), distribution._constant_cost(self.costs)
        no_blend = "blend is left out: it is learned from cross-validation, which a simulation does not run."
        notes = [Finding("left_out", None, no_blend) for each in self.candidates if each.kind == BLEND]
        estimates = {
            each.name: [Estimate(guessing, guessing, guessing)] * len(self.settings)
            for each in self.candidates
            if each.kind != BLEND
        }
        with threadpool_limits(1):
            excesses = self._excesses(notes, progress)
        for name, by_setting in excesses.items():
            estimates[name] = [above_floor(floor, each, self.costs) for each in by_setting]
        plain = np.array_equal(self.costs, distribution._costs(None))
        shares = dict(zip(distribution.classes, distribution.shares, strict=True))
        return SimulationSummary(
            format=1,
            simulation=simulation,
            distribution=DistributionSummary(
                distribution.separation, distribution.dimensions, distribution._informative, shares
            ),
            metric="error" if plain else "cost",
            costs=None if plain else self.costs.tolist(),
            rows=list(dict.fromkeys(rows for _, rows in self.settings)),
            bayes_error=floor,
            baseline_error=guessing,
            models={name: series[-1] for name, series in estimates.items()},
            curves={
                name: [
                    SimulatedPoint(rows, source.dimensions, **vars(estimate))
                    for (source, rows), estimate in zip(self.settings, series, strict=True)
                ]
                for name, series in estimates.items()
            },
            repeats=self.repeats,
            test_rows=TEST_ROWS,
            seed=self.seed,
            findings=list(dict.fromkeys(notes)),
        )

    def _check_size(self) -> None:
        seconds = 0.0
        for source, rows in self.settings:
            if rows * source.dimensions > MOST_CELLS:
                raise TenfoldError(
                    f"{rows:,} rows of {source.dimensions:,} columns are more than {MOST_CELLS:,} cells. "
                    "Give fewer --rows or --dimensions."
                )
            shape = FitSize(rows, source.dimensions, source.dimensions, len(source.classes))
            seconds += self.repeats * sum(each.learner.seconds(each.settings, shape) for each in self.fitted)
        if seconds > MOST_HOURS * 3600:
            raise TenfoldError(
                f"This simulation would take about {seconds / 3600:,.0f} hours. "
                "Give fewer --rows, --repeats or --models."
            )

    def _excesses(self, notes: list[Finding], progress: Progress | None) -> dict[str, Array]:
        """Each model's loss beyond the Bayes classifier's, [setting, repeat]. NaN where it failed."""
        excesses = {each.name: np.full((len(self.settings), self.repeats), np.nan) for each in self.fitted}
        for at, (source, rows) in enumerate(self.settings):
            running = self.fitted
            for repeat, (fitter, regrets) in enumerate(self._trials(source, rows)):
                for candidate in list(running):
                    fit = fitter(Job(candidate, Split(np.arange(TEST_ROWS))))
                    notes += [Finding("model_warning", None, f"{candidate.name}: {w}") for w in fit.warnings]
                    if fit.failure is not None:
                        message = f"{candidate.name} failed on {rows:,} training rows ({fit.failure})."
                        notes.append(Finding("failed_model", None, message))
                        running.remove(candidate)
                        continue
                    probabilities = fitter.problem.link.probabilities(fit.scores[:TEST_ROWS])
                    decisions = (probabilities @ self.costs).argmin(axis=1)
                    excesses[candidate.name][at, repeat] = regrets[np.arange(TEST_ROWS), decisions].mean()
                if progress is not None:
                    progress(at * self.repeats + repeat + 1, len(self.settings) * self.repeats)
        return excesses

    def _trials(self, source: Distribution, rows: int) -> Iterator[tuple[Fitter, Array]]:
        """Fresh rows, and what each decision on each test row is expected to cost beyond the best one."""
        columns = tuple(Column(f"x{at}", "continuous") for at in range(source.dimensions))
        positions = np.arange(TEST_ROWS + rows)
        for repeat in range(self.repeats):
            rng = np.random.default_rng([self.seed, rows, repeat])
            seed = int(rng.integers(2**31))
            values, truth = source._draw(len(positions), rng)
            expected = source._posterior(values[:TEST_ROWS]) @ self.costs
            every = LabelledRows(FeatureBlock(columns, values, frame=values), truth, None, positions)
            problem = Problem(every, Link(len(source.classes)), None, seed)
            yield Fitter(problem), expected - expected.min(axis=1, keepdims=True)


def above_floor(floor: float, excesses: Array, costs: Array) -> Estimate:
    """The floor plus the mean excess. Excesses are positive and skewed, so the t interval is of its log."""
    if np.isnan(excesses).any():
        return UNDEFINED
    count, mean = len(excesses), float(excesses.mean())
    spread = float((excesses / mean).std(ddof=1)) if mean else 0.0
    factor = math.exp(stdtrit(count - 1, 0.975) * spread / math.sqrt(count))
    # The rule of three, for mistakes too rare to have been drawn.
    unseen = 3 * float(np.ptp(costs)) / (count * TEST_ROWS)
    high = min(max(mean * factor, mean + unseen), max(float(costs.max()) - floor, mean))
    return Estimate(floor + mean, floor + mean / factor, floor + high)


def _picture(distribution: Distribution, costs: Array, seed: int) -> Picture:
    flat = type(distribution)(distribution.separation, 2, distribution.shares)
    values, labels = flat.sample(200, seed)
    reach = float(np.ceil(np.abs(values).max()))
    axis = np.linspace(-reach, reach, 80)
    points = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    decisions = np.array(flat.classes)[(flat.posterior(points) @ costs).argmin(axis=1)]
    return Picture(
        x=values[:, 0].round(3).tolist(),
        y=values[:, 1].round(3).tolist(),
        classes="".join(labels),
        reach=reach,
        regions=["".join(line) for line in decisions.reshape(len(axis), -1)],
    )


def _nearest_to_farthest(source: Distribution, rows: int, seed: int) -> float:
    """A new row's distance to the nearest training row over that to the farthest, on average."""
    queries = min(100, 10_000_000 // rows)  # at most 80 MB of distances
    values = source.sample(queries + rows, seed)[0]
    distances = cdist(values[:queries], np.ascontiguousarray(values[queries:]))
    return float((distances.min(axis=1) / distances.max(axis=1)).mean())
