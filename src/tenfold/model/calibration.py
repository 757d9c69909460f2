"""Calibrators and the blend, both learned from held-out scores."""

import numpy as np

from tenfold.arrays import Array
from tenfold.model.mixing import Evidence, Mix, fit_mix
from tenfold.model.scores import Link, sigmoid

IDENTITY = np.array([1.0, 0.0])
CALIBRATION_SHRINKAGE = 0.3
BLEND_SHRINKAGE = 8.0
FLOOR = 0.02
EXTREME = 14.0


def calibration_terms(scores: Array, link: Link) -> Array:
    """Two increasing views of the scores: as they are, and with small probabilities lifted off zero.

    The second serves learners whose extremes say little, such as naive Bayes or a vote of neighbours.
    """
    if link.odds:
        lifted = np.log((sigmoid(scores) + FLOOR) / (sigmoid(-scores) + FLOOR))
    else:
        lifted = np.log(np.exp(scores) + FLOOR)
    return np.stack([tempered(scores), np.where(np.isfinite(scores), lifted, scores)])


def tempered(scores: Array) -> Array:
    """Scores beyond one in a million, drawn in with their order kept."""
    clipped = np.clip(scores, -EXTREME, EXTREME)
    return clipped + np.sign(scores) * np.log1p(np.abs(scores - clipped))


def fit_calibrator(terms: Array, evidence: Evidence) -> Mix:
    resting = calibration_terms(evidence.prior(), evidence.link)
    return fit_mix(terms, resting, evidence, IDENTITY, CALIBRATION_SHRINKAGE)


def fit_blend(members: Array, evidence: Evidence) -> Mix:
    """From the members' calibrated scores, stacked."""
    resting = np.tile(evidence.prior(), (len(members), 1))
    return fit_mix(members, resting, evidence, np.full(len(members), 1 / len(members)), BLEND_SHRINKAGE)


def calibrated(scores: Array, calibrator: Mix | None, link: Link) -> Array:
    if calibrator is None:
        return tempered(scores)
    return link.normalized(calibrator.apply(calibration_terms(scores, link)))
