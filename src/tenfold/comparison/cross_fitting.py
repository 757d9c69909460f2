"""Calibrators, blend and cut-offs: learned from other blocks to be scored, from all rows to be delivered."""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.heldout import HeldOut
from tenfold.model.calibration import calibration_terms, fit_blend, fit_calibrator, tempered
from tenfold.model.mixing import Mix
from tenfold.model.question import Question
from tenfold.model.scores import Link
from tenfold.scoring.decisions import Rule


@dataclass(frozen=True, eq=False)
class Mixes:
    calibrators: list[Mix | None]
    blend: Mix | None


def cross_fit(raw: list[Array], held: HeldOut, calibrate: bool, blend: bool) -> tuple[list[Array], Mixes]:
    """Each candidate's probabilities and then the blend's, with the mixes learned from all rows."""
    link = held.link
    terms = [calibration_terms(scores, link) if calibrate else tempered(scores)[None] for scores in raw]

    def learn(among: Array) -> Mixes:
        among, evidence = held.evidence(among)
        calibrators = [fit_calibrator(each[:, among], evidence) if calibrate else None for each in terms]
        return Mixes(
            calibrators, fit_blend(_members(terms, calibrators, among, link), evidence) if blend else None
        )

    probabilities = [np.empty((len(held.rows), link.classes)) for _ in range(len(raw) + blend)]
    for learn_from, apply_to in held.cross_fitting():
        mixes = learn(learn_from)
        members = _members(terms, mixes.calibrators, apply_to, link)
        scores = [*members, mixes.blend.apply(members)] if mixes.blend else members
        for each, block_scores in zip(probabilities, scores, strict=True):
            each[apply_to] = link.probabilities(block_scores)
    return probabilities, learn(held.everything)


def cross_fit_rule(probabilities: Array, held: HeldOut, question: Question) -> tuple[Array, Rule]:
    """The decisions, each by a cut-off chosen on other blocks, and the rule chosen on all rows."""

    def learn(among: Array) -> Rule:
        weights = None if held.weights is None else held.weights[among]
        return question.learn_rule(held.truth[among], probabilities[among], weights)

    decisions = question.rule.decide(probabilities)
    if not question.tunes:
        return decisions, question.rule
    for learn_from, apply_to in held.cross_fitting():
        decisions[apply_to] = learn(learn_from).decide(probabilities[apply_to])
    return decisions, learn(held.everything)


def _members(terms: list[Array], calibrators: list[Mix | None], rows: Array, link: Link) -> Array:
    return np.stack(
        [
            each[0, rows] if calibrator is None else link.normalized(calibrator.apply(each[:, rows]))
            for each, calibrator in zip(terms, calibrators, strict=True)
        ]
    )
