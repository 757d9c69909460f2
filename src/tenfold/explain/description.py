"""A fitted model's rules, tree or weights as text, in the user's own column names and units."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from tenfold.arrays import Array
from tenfold.data.target import Target
from tenfold.errors import listing
from tenfold.explain.equation import LinearScore, heads_of, linear_scores, named_pool
from tenfold.features.outputs import EncodedColumn
from tenfold.findings.finding import Finding
from tenfold.runtime.schema import FeatureBlock, InputSchema
from tenfold.scoring.arithmetic import Z
from tenfold.training.fit import FittedPipeline
from tenfold.training.operations import Member

MOST_LINES = 2000
INTERCEPT = "(intercept)"


def describe_members(
    members: Sequence[Member], schema: InputSchema, target: Target, sample: FeatureBlock | None = None
) -> dict[str, list[str]]:
    """Of those that can be read. Terms are ranked by their effect on the `sample` of training rows."""
    found = {each.name: _describe(each, schema, target, sample) for each in members}
    return {name: lines for name, lines in found.items() if lines}


def separation_findings(members: Sequence[Member], schema: InputSchema) -> list[Finding]:
    findings = []
    for member in members:
        terms = []
        for pipeline in member.pipelines:
            for head in (head for head in pipeline.heads if hasattr(head.estimator, "separated_")):
                outputs = pipeline.encoder.outputs(schema.blank())
                terms += [
                    outputs[at].label for at in np.flatnonzero(head.estimator.separated_[:, 1:].any(axis=0))
                ]
        if terms:
            findings.append(Finding("separation", None, separation_message(member.name, terms)))
    return findings


def separation_message(model: str, terms: Sequence[str]) -> str:
    return (
        f"{model} meets separation: for some rows, the class follows with certainty from "
        f"{listing(dict.fromkeys(terms), 4)}. Such a term has no finite coefficient or odds ratio. "
        "Merge rare levels, `--drop` the column, or use `logistic`, whose penalty keeps them finite."
    )


def _describe(member: Member, schema: InputSchema, target: Target, sample: FeatureBlock | None) -> list[str]:
    """Empty for a model that cannot be read. Of several averaged models, only linear ones can."""
    pipelines = member.pipelines
    estimators = [head.estimator for each in pipelines for head in each.heads]
    linear = any(hasattr(each, "coef_") for each in estimators)
    if pipelines[0].encoder is None or not (linear or any(hasattr(each, "describe") for each in estimators)):
        return []
    outputs = [each.encoder.outputs(schema.blank()) for each in pipelines]
    spreads = [
        _spreads(each, own, sample if linear else None) for each, own in zip(pipelines, outputs, strict=True)
    ]
    sections = []
    for heads in zip(*(heads_of(each, target) for each in pipelines), strict=True):
        head, names, positive = heads[0]
        label, names = (names[1], ("no", "yes")) if target.any_of else (None, names)
        if len(heads) == 1 and hasattr(head.estimator, "describe"):
            found = [list(head.estimator.describe(outputs[0], [names[code] for code in head.present]))]
        else:
            by_class = defaultdict(list)
            for (head, _, _), own, spread, share in zip(heads, outputs, spreads, member.shares, strict=True):
                for score in linear_scores(head, own, positive):
                    by_class[score.of].append((score, own, spread, share))
            against = "" if positive is None else f" against {names[1 - positive]}"
            found = [
                _score_lines(names[of] + against, parts)
                + (_contrast_lines(parts[0][0], pipelines[0], schema) if len(pipelines) == 1 else [])
                for of, parts in sorted(by_class.items())
            ]
        sections += [[f"{label}:", *(f"  {line}" for line in lines)] if label else lines for lines in found]
    if not sections:
        return []
    lines = [line for section in sections for line in _cut(section, max(MOST_LINES // len(sections), 20))]
    if linear and len(pipelines) == 1:
        lines += _cut(_knot_lines(outputs[0]), 50) + _cut(_preparation(outputs[0]), 50)
        lines += [
            "Shrunk with C={:.3g}, and C={:.3g} for the non-linear terms.".format(*head.estimator.shrinkage_)
            for head in pipelines[0].heads
            if hasattr(head.estimator, "shrinkage_")
        ][:20]
    if pool := named_pool(member.calibrator, target):
        (own, lifted), biases = pool.weights, [f"{bias:+.4g} for {name}" for name, bias in pool.bias.items()]
        shown = ", ".join(biases if len(biases) <= 6 else [*biases[:6], "..."])
        lines.append(
            f"Then calibrated: {own:.4g} x the score, + {lifted:.4g} x the score with its extremes drawn "
            f"in, {shown}. `tenfold describe MODEL --json` "
            "has every step."
        )
    return lines


def _spreads(pipeline: FittedPipeline, outputs: list[EncodedColumn], sample: FeatureBlock | None) -> Array:
    """Each term's standard deviation, in the user's units."""
    scales = np.array([each.scale for each in outputs])
    if sample is None or pipeline.encoder is None:
        return scales
    matrix = sparse.csr_matrix(pipeline.encoder.transform(sample), dtype=float)
    sizes = abs(matrix).max(axis=0).toarray().ravel()  # taken out, so that no square overflows
    matrix.data /= sizes[matrix.indices].clip(min=np.finfo(float).tiny)
    means, squares = (np.asarray(each.mean(axis=0)).ravel() for each in (matrix, matrix.power(2)))
    return np.asarray(np.sqrt(np.abs(squares - means**2)) * sizes * scales)


def _score_lines(title: str, parts: list[tuple[LinearScore, list[EncodedColumn], Array, float]]) -> list[str]:
    """The sum of the parts, which are several where the splits' models are averaged."""
    by_unit: dict[str, Array] = defaultdict(lambda: np.zeros(2))  # the weight, and its effect on the rows
    ratios: dict[str, str] = {}
    paired = _paired(parts[0][1])
    for score, outputs, spreads, share in parts:
        for at in np.flatnonzero(score.weights[1:]).tolist():
            by_unit[_unit(outputs[at])] += share * score.weights[1 + at] * np.array([1, spreads[at]])
            if len(parts) == 1:
                ratios[_unit(outputs[at])] = _odds_ratio(score, outputs[at], at, paired)
    if not by_unit and parts[0][1][0].factors and not parts[0][0].weights.any():
        return [f"Score for {title}: 0. It is the reference class."]
    # Rounded, so that the last digits do not order equal weights.
    strongest = sorted(by_unit.items(), key=lambda item: -float(f"{abs(item[1][1]):.7g}"))
    bent = any(each.knots for each in parts[0][1])  # a spline's terms mean nothing apart
    return [
        f"Score for {title}{'' if bent else ', strongest first'}:",
        f"  {sum(share * score.weights[0] for score, _, _, share in parts):+10.4g}  {INTERCEPT}",
        *(
            f"  {weight:+10.4g}  {unit}{ratios.get(unit, '')}"
            for unit, (weight, _) in (by_unit.items() if bent else strongest)
        ),
    ]


def _paired(outputs: list[EncodedColumn]) -> set[int]:
    """The columns of interactions."""
    return {factor.source for each in outputs if len(each.factors) > 1 for factor in each.factors}


def _odds_ratio(score: LinearScore, output: EncodedColumn, at: int, paired: set[int]) -> str:
    """A term has none if it cannot change alone."""
    against = f", against {output.reference}" if output.kind == "flag" and output.reference else ""
    if score.errors is None or score.separated is None or output.knots or output.source in paired:
        return against
    if score.separated[1 + at]:
        return f"{against}: no odds ratio (separation)"
    return f"{against}: odds ratio {_ratio_text(score.weights[1 + at], score.errors[1 + at])}"


def _ratio_text(log_odds: float, error: float) -> str:
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp([log_odds, log_odds - Z * error, log_odds + Z * error])
    digits = 3 + max(-math.floor(math.log10(abs(ratio - 1) or 1)) - 1, 0) if math.isfinite(ratio) else 3
    interval = f" ({low:.{digits}g} to {high:.{digits}g})" if math.isfinite(high) else ""
    return f"{ratio:.{digits}g}{interval}"


def _contrast_lines(score: LinearScore, pipeline: FittedPipeline, schema: InputSchema) -> list[str]:
    """Of the numbers, and of the categories in interactions."""

    def text(value: float | str) -> str:
        return value if isinstance(value, str) else f"{value:.6g}"

    lines = [
        f"  {each.column} {text(value)} against {text(each.reference)}"
        f"{f', if {each.given}' if each.given else ''}: "
        + _ratio_text(each.log_odds[at], (each.errors and each.errors[at]) or math.nan)
        for each in score.curves(pipeline.encoder, schema, quartiles=True)
        for at, value in enumerate(each.values)
        if value != each.reference and (each.given or not isinstance(value, str))
    ]
    return ["Odds ratios, with each number at its quartiles:", *lines] if lines else []


def _knot_lines(outputs: list[EncodedColumn]) -> list[str]:
    lines = [
        f"  {each.name}: {', '.join(f'{knot:.15g}' for knot in each.knots)}"
        for each in outputs
        if each.knots and _is_plain(each)
    ]
    return (
        ["Knots. x' and x'' are Harrell's restricted cubic terms of x, as in rms:", *lines] if lines else []
    )


def _is_plain(output: EncodedColumn) -> bool:
    """Neither a product nor a spline's non-linear term."""
    return [factor.bend for factor in output.factors] in ([], [0])


def _preparation(outputs: list[EncodedColumn]) -> list[str]:
    lines = []
    for each in outputs:
        if each.fill is not None and each.kind == "continuous" and _is_plain(each):
            kept = "; the term is kept from {:.4g} to {:.4g}".format(*each.bounds) if each.bounds else ""
            lines.append(f"  {each.name}: an empty cell is read as {each.fill:.6g}{kept}")
    return ["Before the weights:", *lines] if lines else []


def _unit(output: EncodedColumn) -> str:
    if output.is_indicator:
        return f"if {output.term}"
    if output.knots or len(output.factors) > 1:
        return f"times {output.name}"
    step = {"date": "day", "ordinal": "step up"}.get(output.kind, "unit")
    return f"for each {step} of {output.name}"


def _cut(lines: list[str], most: int) -> list[str]:
    if len(lines) <= most:
        return lines
    return [*lines[:most], f"  and {len(lines) - most:,} more lines: see `tenfold describe MODEL --json`"]
