"""Learners beside the Bayes classifier, at one or several training sizes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError
from tenfold.learners.catalog import BLEND
from tenfold.learners.model_list import read_models
from tenfold.theory.distribution import Distribution
from tenfold.theory.expected_error import Experiment, Progress
from tenfold.theory.limits import MOST_ROWS, ascending, whole

FORMAT = 1
PICTURED_ROWS = 200
PICTURE_STEPS = 80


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
    """Each model's expected prediction error over `repeats` fresh training sets of each size in `rows`.

    `progress` is called with the number of training sets done and their total.
    """
    if not isinstance(distribution, Distribution):
        raise TenfoldError(f"Cannot simulate {distribution!r}. Pass `Gaussians()` or `Xor()`.")
    sizes = ascending(rows, "--rows", 2, MOST_ROWS)
    costs = distribution._costs(cost)
    experiment = make_experiment([(distribution, size) for size in sizes], models, costs, repeats, seed)
    return {
        "format": FORMAT,
        "simulation": distribution._name,
        **described(distribution, costs),
        "rows": sizes,
        **experiment.run(progress),
        "picture": _picture(distribution, costs, experiment.seed),
    }


def make_experiment(
    settings: list[tuple[Distribution, int]], models: Any, costs: Array, repeats: int, seed: int
) -> Experiment:
    entrants = read_models(models, settings[0][0]._target)
    if all(each.kind == BLEND for each in entrants):
        raise TenfoldError("--models names no learner to simulate. Write it like `--models logistic,knn`.")
    repeats, seed = whole(repeats, "--repeats", 2, 100_000), whole(seed, "--seed", 0, 2**31 - 1)
    return Experiment(settings, entrants, costs, repeats, seed)


def described(distribution: Distribution, costs: Array) -> dict[str, Any]:
    plain = np.array_equal(costs, distribution._costs(None))
    return {
        "distribution": {
            "separation": distribution.separation,
            "dimensions": distribution.dimensions,
            "informative": distribution._informative,
            "shares": dict(zip(distribution.classes, distribution.shares, strict=True)),
        },
        "metric": "error" if plain else "cost",
        "costs": None if plain else costs.tolist(),
    }


def _picture(distribution: Distribution, costs: Array, seed: int) -> dict[str, Any]:
    """Some rows on the first two columns, and the Bayes classifier's decisions on a square grid."""
    flat = type(distribution)(distribution.separation, 2, distribution.shares)
    values, labels = flat.sample(PICTURED_ROWS, seed)
    reach = float(np.ceil(np.abs(values).max()))
    axis = np.linspace(-reach, reach, PICTURE_STEPS)
    points = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    decisions = np.array(flat.classes)[(flat.posterior(points) @ costs).argmin(axis=1)]
    return {
        "x": values[:, 0].round(3).tolist(),
        "y": values[:, 1].round(3).tolist(),
        "classes": "".join(labels),
        "reach": reach,
        "regions": ["".join(line) for line in decisions.reshape(PICTURE_STEPS, -1)],
    }
