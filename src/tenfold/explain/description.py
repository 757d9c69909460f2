"""A fitted model's rules, tree or weights, in the user's own column names and units."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from tenfold.arrays import Array
from tenfold.data.target import Target
from tenfold.features.outputs import EncodedColumn
from tenfold.runtime.schema import InputSchema
from tenfold.training.fit import FittedEstimator, FittedPipeline
from tenfold.training.operations import Member

MOST_WEIGHTS = 20  # for each class
MOST_LINES = 2000


def describe_members(members: Sequence[Member], schema: InputSchema, target: Target) -> dict[str, list[str]]:
    found = {each.name: describe(each.pipelines, each.shares, schema, target) for each in members}
    return {name: lines for name, lines in found.items() if lines}


def describe(
    models: Sequence[FittedPipeline], shares: Sequence[float], schema: InputSchema, target: Target
) -> list[str]:
    """Empty for a model that cannot be read. Of several averaged models, only linear ones can."""
    blank = schema.blank()
    outputs = [model.encoder.outputs(blank) for model in models if model.encoder is not None]
    if not outputs:
        return []
    if not target.any_of:
        return _cut(
            _lines([model.heads[0] for model in models], outputs, shares, target.names, target.positive)
        )
    lines = []
    for at, name in enumerate(target.names):
        if found := _lines([model.heads[at] for model in models], outputs, shares, ("no", "yes"), 1):
            lines += [f"{name}:", *(f"  {line}" for line in found)]
    return _cut(lines)


def _lines(
    heads: list[FittedEstimator],
    outputs: list[list[EncodedColumn]],
    shares: Sequence[float],
    names: Sequence[str],
    positive: int | None,
) -> list[str]:
    if len(heads) == 1 and hasattr(heads[0].estimator, "describe"):
        return list(heads[0].estimator.describe(outputs[0], [names[code] for code in heads[0].present]))
    # For each score and each unit: the weight on the standard scale, which ranks it, and on the user's.
    scores: dict[str, dict[str, Array]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    for head, columns, share in zip(heads, outputs, shares, strict=True):
        for title, weights in _weights(head, names, positive):
            for at in np.flatnonzero(weights):
                scores[title][_unit(columns[at])] += share * weights[at] / np.array([1, columns[at].scale])
    lines = []
    for title, by_unit in scores.items():
        # Rounded, so that the last digits do not order equal weights.
        strongest = sorted(by_unit.items(), key=lambda item: -float(f"{abs(item[1][0]):.7g}"))
        lines.append(f"Score for {title}, strongest first:")
        lines += [f"  {weight[1]:+10.4g}  {unit}" for unit, weight in strongest[:MOST_WEIGHTS]]
        if len(strongest) > MOST_WEIGHTS:
            lines.append(f"  and {len(strongest) - MOST_WEIGHTS:,} smaller weights")
    return lines


def _weights(
    head: FittedEstimator, names: Sequence[str], positive: int | None
) -> Iterator[tuple[str, Array]]:
    if not hasattr(head.estimator, "coef_"):
        return
    weights, present = np.asarray(head.estimator.coef_), [names[code] for code in head.present]
    if len(present) > 2:
        yield from ((present[at], weights[at]) for at in np.argsort(head.present))
    else:
        favoured = int(head.present[0] != positive)
        yield f"{present[favoured]} against {present[1 - favoured]}", weights[0] if favoured else -weights[0]


def _unit(output: EncodedColumn) -> str:
    if output.kind in ("flag", "text") or (len(output.levels) == 2 and output.kind == "ordinal"):
        return f"if {output.above(0.5)}"
    step = {"date": "day", "ordinal": "step up"}.get(output.kind, "unit")
    return f"for each {step} of {output.name}"


def _cut(lines: list[str]) -> list[str]:
    rest = len(lines) - MOST_LINES
    return lines[:MOST_LINES] + [f"and {rest:,} more lines"] * (rest > 0)
