"""The curse of dimensionality."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from tenfold.theory.distribution import Distribution
from tenfold.theory.expected_error import Progress
from tenfold.theory.gaussians import Gaussians
from tenfold.theory.limits import MOST_DIMENSIONS, MOST_ROWS, ascending, number, whole
from tenfold.theory.simulation import FORMAT, described, make_experiment

LADDER = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)
QUERIES = 100
MOST_DISTANCES = 10_000_000


def shell_share(dimensions: int, thickness: float = 0.1) -> float:
    """The share of a ball's volume that lies within `thickness` of its surface, for a radius of 1."""
    return 1 - (1 - number(thickness, "--shell", 0, 1)) ** whole(dimensions, "--dimensions", 1, 10**9)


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
    """Gaussian classes that differ in one column, as columns of noise are added.

    `dimensions` lists the numbers of columns. A single number means 1, 2, 5, 10 and so on up to it.
    """
    counts = ascending(dimensions, "--dimensions", 1, MOST_DIMENSIONS)
    if not isinstance(dimensions, Iterable):
        counts = [*(step for step in LADDER if step < counts[0]), *counts]
    rows, shell = whole(rows, "--rows", 2, MOST_ROWS), number(shell, "--shell", 0, 1)
    sources = [Gaussians(separation, count, shares) for count in counts]
    costs = sources[0]._costs(cost)
    experiment = make_experiment([(source, rows) for source in sources], models, costs, repeats, seed)
    return {
        "format": FORMAT,
        "simulation": "dimensions",
        **described(sources[-1], costs),
        "rows": [rows],
        **experiment.run(progress),
        "shell": shell,
        "geometry": [
            {
                "dimensions": source.dimensions,
                "shell_share": shell_share(source.dimensions, shell),
                "nearest_to_farthest": _nearest_to_farthest(source, rows, experiment.seed),
            }
            for source in sources
        ],
    }


def _nearest_to_farthest(source: Distribution, rows: int, seed: int) -> float:
    """A new row's distance to the nearest training row over that to the farthest, on average."""
    queries = min(QUERIES, MOST_DISTANCES // rows)
    values = source.sample(queries + rows, seed)[0]
    distances = cdist(values[:queries], np.ascontiguousarray(values[queries:]))
    return float((distances.min(axis=1) / distances.max(axis=1)).mean())
