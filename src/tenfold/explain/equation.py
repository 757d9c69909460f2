"""A readable model in full: all that it takes to recompute its probabilities from a row's cells.

The fields of these classes are the keys of `describe --json`, and docs/equation.md gives the arithmetic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from scipy import sparse

from tenfold.arrays import Array
from tenfold.data.columns import KINDS_WITH_LEVELS
from tenfold.data.target import Target
from tenfold.explain.curves import Curve, find_curves
from tenfold.features.basis import Basis
from tenfold.features.operations import term_norm
from tenfold.features.outputs import EncodedColumn
from tenfold.learners.learner import Learner
from tenfold.runtime.schema import FeatureBlock, InputSchema
from tenfold.runtime.scores import SMALLEST_PROBABILITY, LogPool, log_softmax
from tenfold.training.fit import FittedEstimator, FittedPipeline
from tenfold.training.operations import Member


class _Part(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class Logarithm(_Part, frozen=True):
    sign: float
    edge: float
    margin: float


class Spline(_Part, frozen=True):
    knots: list[float]
    term: int  # 0 is the number itself


class Term(_Part, frozen=True):
    """One number that is worked out from one cell, or the product of two."""

    name: str
    column: str
    reads: str  # level, bin, number, gap, length, word, ngram, or a part of a date
    missing: float | None  # what a gap counts as
    levels: dict[str, float] | None = None
    unknown: float | None = 0.0  # for a level that is not listed in the column's
    cuts: list[float] | None = None
    bins: list[float | None] | None = None
    log: Logarithm | None = None
    clip: tuple[float, float] | None = None
    word: str | None = None
    idf: float | None = None
    norm: float | None = None
    spline: Spline | None = None
    times: "Term | None" = None


class Score(_Part, frozen=True, rename={"of": "class"}):
    """A linear score. Its other lists begin with the intercept."""

    of: str
    intercept: float
    coefficients: list[float]
    errors: list[float | None] | None = None
    separated: list[bool] | None = None
    curves: list[Curve] = []


class Condition(_Part, frozen=True):
    term: int
    test: str
    value: float


class Rule(_Part, frozen=True):
    when: list[Condition]
    scores: dict[str, float]


class Fit(_Part, frozen=True):
    """One fitted estimator: a linear one has `scores`, and any other `rules`."""

    share: float
    terms: list[Term]
    scores: list[Score] = []
    rules: list[Rule] = []
    floor: float | None = None  # of its own probabilities
    log_odds: bool = False  # whether its scores were fitted as such


class Pool(_Part, frozen=True):
    weights: list[float]
    bias: dict[str, float]


class MemberEquation(_Part, frozen=True):
    name: str
    fits: list[Fit]
    calibrator: Pool | None


class Equation(_Part, frozen=True):
    complete: bool
    levels: dict[str, list[str]]  # that training saw, but for the rare ones
    members: list[MemberEquation]
    blend: Pool | None


@dataclass(frozen=True, eq=False)
class LinearScore:
    """In the user's units. The arrays begin with the intercept."""

    of: int
    weights: Array
    errors: Array | None = None
    separated: Array | None = None
    correlations: Array | None = None

    def curves(self, encoder: Any, schema: InputSchema, quartiles: bool = False) -> list[Curve]:
        """Empty but for a model of splines."""
        if not (encoder.basis_ and encoder.basis_.formula.knots and self.weights.any()):
            return []
        outputs = encoder.without_basis().outputs(schema.blank())
        spread = (
            None
            if self.errors is None or self.correlations is None
            else (self.errors[1:], self.correlations[1:, 1:])
        )
        return find_curves(encoder.basis_, outputs, self.weights[1:], spread, quartiles)


def linear_scores(
    head: FittedEstimator, outputs: Sequence[EncodedColumn], positive: int | None
) -> list[LinearScore]:
    """The positive class against the other, or else one for each class. Empty for any other estimator."""
    estimator = head.estimator
    if not hasattr(estimator, "coef_"):
        return []
    slopes = np.asarray(estimator.coef_, dtype=float) / [each.scale for each in outputs]
    weights = np.column_stack([estimator.intercept_ - slopes @ [each.centre for each in outputs], slopes])
    for at in (at for at, each in enumerate(outputs) if each.is_reference):
        # A column's levels add up to 1, so the intercept can take over one level's weight.
        levels = [each.source == outputs[at].source and each.reference is not None for each in outputs]
        weights += np.outer(weights[:, 1 + at], np.append(1, -1 * np.array(levels)))
    if len(weights) == 1:
        weights = np.pad(weights, ((1, 0), (0, 0)))
    weights[:, 0] += 0 if head.shift is None else head.shift
    more = [
        getattr(estimator, name)
        for name in ("errors_", "separated_", "correlations_")
        if hasattr(estimator, name)
    ]
    if positive is None:
        return [
            LinearScore(int(head.present[at]), weights[at], *(each[at] for each in more))
            for at in np.argsort(head.present)
        ]
    favoured = int(head.present[1] == positive)
    return [LinearScore(positive, weights[favoured] - weights[1 - favoured], *(each[1] for each in more))]


def heads_of(
    pipeline: FittedPipeline, target: Target
) -> Iterator[tuple[FittedEstimator, Sequence[str], int | None]]:
    """Each estimator with the names of its classes, and the positive one of two."""
    if target.any_of:
        yield from (
            (head, (f"not {name}", name), 1) for head, name in zip(pipeline.heads, target.names, strict=True)
        )
    else:
        yield pipeline.heads[0], target.names, target.positive


def named_pool(pool: LogPool | None, target: Target) -> Pool | None:
    """With two classes the model's own log-odds are of the second, and these of the positive one."""
    if pool is None:
        return None
    if target.positive is None:
        return Pool(pool.weights.tolist(), dict(zip(target.names, pool.bias.tolist(), strict=True)))
    bias = float(pool.bias[0] if target.positive else -pool.bias[0])
    return Pool(pool.weights.tolist(), {target.names[target.positive]: bias})


def equation_json(
    members: Sequence[Member],
    blend: LogPool | None,
    schema: InputSchema,
    target: Target,
    sample: FeatureBlock | None,
) -> bytes:
    """Empty unless every member is linear, or is one tree or list of rules."""
    heads = [(member, head) for member in members for each in member.pipelines for head in each.heads]
    if not members or not all(_can_state(*pair) for pair in heads):
        return b""
    stated = [
        MemberEquation(
            member.name,
            [
                _fit(member.learner, each, share, schema, target, sample)
                for each, share in zip(member.pipelines, member.shares, strict=True)
            ],
            named_pool(member.calibrator, target),
        )
        for member in members
    ]
    classes = 2 if target.any_of else len(target.classes)
    complete = schema.embedding is None and all(len(head.present) == classes for _, head in heads)
    levels = {
        column.name: list(column.levels) for column in schema.columns if column.kind in KINDS_WITH_LEVELS
    }
    return msgspec.json.encode(Equation(complete, levels, stated, named_pool(blend, target)))


def _can_state(member: Member, head: FittedEstimator) -> bool:
    if member.learner.operations is None:
        return False
    by_rules = member.learner.rules is not None and len(member.pipelines) == 1
    return head.estimator is None or hasattr(head.estimator, "coef_") or by_rules


def _fit(
    learner: Learner,
    pipeline: FittedPipeline,
    share: float,
    schema: InputSchema,
    target: Target,
    sample: FeatureBlock | None,
) -> Fit:
    assert pipeline.encoder is not None
    outputs = pipeline.encoder.outputs(schema.blank())
    scores, rules = [], []
    for head, names, positive in heads_of(pipeline, target):
        for each in linear_scores(head, outputs, positive):
            errors, separated = (
                None if part is None else part.tolist() for part in (each.errors, each.separated)
            )
            scores.append(
                Score(
                    names[each.of],
                    float(each.weights[0]),
                    each.weights[1:].tolist(),
                    errors,
                    separated,
                    each.curves(pipeline.encoder, schema),
                )
            )
        for tests, probabilities in learner.rules(head.estimator) if learner.rules and head.estimator else ():
            logs = np.log(probabilities.clip(SMALLEST_PROBABILITY)) + (
                0 if head.shift is None else head.shift
            )
            by_class = dict(zip(head.present.tolist(), log_softmax(logs[None])[0].tolist(), strict=True))
            if positive is not None:
                by_class = {positive: by_class[positive] - by_class[1 - positive]}
            when = [Condition(int(at), test, _in_own_units(outputs[at], value)) for at, test, value in tests]
            rules.append(Rule(when, {names[code]: by_class[code] for code in sorted(by_class)}))
    floor = SMALLEST_PROBABILITY if scores and learner.probabilistic else None
    log_odds = learner.probabilistic or learner.textbook
    terms = _terms(pipeline.encoder, outputs, schema, sample)
    return Fit(float(share), terms, scores, rules, floor, log_odds)


def _in_own_units(output: EncodedColumn, value: float) -> float:
    return min(max(float(value) * output.scale + output.centre, -1e308), 1e308)


def _terms(
    encoder: Any, outputs: list[EncodedColumn], schema: InputSchema, sample: FeatureBlock | None
) -> list[Term]:
    """What the encoder makes of each level and bin is found by trying it."""
    if encoder.basis_:
        plain = encoder.without_basis()
        outputs = plain.outputs(schema.blank())
        return _formula_terms(encoder.basis_, outputs, _terms(plain, outputs, schema, sample))
    sources, cuts = np.arange(len(schema.columns)), {}
    for step in encoder.steps:
        if hasattr(step, "kept_"):
            sources = sources[step.kept_]
        else:
            cuts = dict(zip(sources[step.positions_].tolist(), step.cuts_, strict=True))
    tried: dict[int, Any] = {
        at: range(len(each.levels))
        for at, each in enumerate(schema.columns)
        if each.kind in KINDS_WITH_LEVELS
    }
    tried |= {at: np.append(each, 1e308) for at, each in cuts.items()}
    # The last two rows hold an unknown level and a gap.
    values = np.full((max(map(len, tried.values()), default=0) + 2, len(schema.columns)), np.nan)
    for at, cells in tried.items():
        values[: len(cells), at], values[-2, at] = cells, -1
    blank = schema.blank()
    counts = {at: sparse.csr_matrix((len(values), each.shape[1])) for at, each in blank.counts.items()}
    vectors = {at: each[[0] * len(values)] for at, each in (sample.vectors if sample else {}).items()}
    encoded = encoder.in_double().transform(replace(blank, values=values, counts=counts, vectors=vectors))
    encoded = encoded.tocsc() if sparse.issparse(encoded) else encoded
    terms = []
    for place, output in enumerate(outputs):
        at = int(sources[output.source])
        column, name = schema.columns[at], output.label
        if output.kind == "text":
            norm = None if output.idf is None else term_norm(column.kind)
            reads = "word" if column.kind == "text" else "ngram"
            terms.append(
                Term(name, column.name, reads, 0.0, word=output.levels[0], idf=output.idf, norm=norm)
            )
        elif at in tried:
            cells = encoded[:, place].toarray().ravel() if sparse.issparse(encoded) else encoded[:, place]
            found = (cells * output.scale + output.centre).round(12).tolist()
            if at in cuts:
                terms.append(
                    Term(
                        name,
                        column.name,
                        "bin",
                        found[-1],
                        cuts=cuts[at].tolist(),
                        bins=found[: len(tried[at])],
                    )
                )
            else:
                levels = {level: value for level, value in zip(column.levels, found, strict=False) if value}
                terms.append(Term(output.term, column.name, "level", found[-1], levels, found[-2]))
        elif output.kind == "flag":
            terms.append(Term(name, column.name, "gap", 1.0))
        else:
            log = output.log and Logarithm(*output.log)
            terms.append(Term(name, column.name, output.part, output.fill, log=log, clip=output.bounds))
    return terms


def _formula_terms(basis: Basis, outputs: list[EncodedColumn], plain: list[Term]) -> list[Term]:
    """From the outputs and terms of the matrix that the basis takes."""
    terms = []
    for whole in basis.outputs(outputs):
        first, *others = (
            msgspec.structs.replace(
                plain[factor.column],
                name=each.term,
                clip=each.bounds,
                spline=Spline(list(each.knots), factor.bend) if each.knots else None,
            )
            for factor, each in zip(whole.factors, basis.described(whole.factors, outputs), strict=True)
        )
        terms.append(msgspec.structs.replace(first, name=whole.name, times=others[0]) if others else first)
    return terms
