"""What is worked out for each feature column: its skew, its scores and its cut points."""

from typing import Any

import numpy as np

from tenfold.data.task import Task
from tenfold.features.block import Block
from tenfold.features.contingency import Classes
from tenfold.features.discretization import Discretization
from tenfold.features.scores import feature_scores
from tenfold.features.taming import SKEWED, skewness
from tenfold.features.views import views_of

Measures = dict[str, Any]

UNMEASURED: Measures = {"skewed": False} | dict.fromkeys(
    ("skewness", "chi2", "mutual_info", "correlation", "p_value", "rank", "cuts")
)


def column_measures(task: Task, block: Block, discretization: Discretization | None) -> dict[str, Measures]:
    if not task.columns:
        return {}
    parts = [_skews(block)]
    if task.target.classes:
        parts.append(_scores(block, Classes.of(task.truth, task.weights)))
    if discretization is not None:
        discretization.fit(block, task.truth, task.weights)
        cuts = zip(discretization.positions_, discretization.cuts_, strict=True)
        # The last digits of a midpoint are noise: 3.35 comes out as 3.3499999999999996.
        parts.append({at: {"cuts": [float(f"{cut:.15g}") for cut in found]} for at, found in cuts})
    return {
        column.name: {key: value for part in parts for key, value in part.get(position, {}).items()}
        for position, column in enumerate(block.columns)
    }


def _skews(block: Block) -> dict[int, Measures]:
    found = {}
    for position in block.positions("continuous"):
        values = block.values[:, position]
        values = values[~np.isnan(values)]
        if len(values) and values.min() < values.max():
            skew = float(skewness(values / np.abs(values).max()))
            found[position] = {"skewness": skew, "skewed": abs(skew) > SKEWED}
    return found


def _scores(block: Block, classes: Classes) -> dict[int, Measures]:
    views = views_of(block, classes)
    scores = feature_scores(views, classes)
    # Such a column varies only in where its gaps are, and has no correlation.
    flat = (views.ordered & ~views.numbers.any(axis=0))[scores["correlation"].view]
    surprise = scores["chi2"].merit
    return {
        position: {name: float(score.value[position]) for name, score in scores.items()}
        | ({"correlation": None} if flat[position] else {})
        | {"p_value": float(np.exp(-max(surprise[position], 0))), "rank": rank}
        for rank, position in enumerate(np.argsort(-surprise, kind="stable").tolist(), start=1)
        if np.isfinite(surprise[position])
    }
