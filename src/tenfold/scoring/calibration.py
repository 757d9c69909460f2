"""How well probabilities are calibrated: slope, intercept, and observed over expected (Van Calster, 2019).

Each is the root of an estimating equation, which also gives its standard error.
"""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring.arithmetic import log_odds
from tenfold.scoring.outcomes import Outcomes, required


@dataclass(frozen=True, eq=False)
class Coefficient:
    """An estimate on the scale on which it is about normal. NaN where it is undefined."""

    value: float = np.nan
    variance: float = np.nan  # if the rows are independent and equally weighted
    influence: Array | None = None  # of each row, for a sandwich estimate of the variance
    logarithm: bool = False

    def natural(self, value: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(value)) if self.logarithm else value


def slope(outcomes: Outcomes, weights: Array) -> Coefficient:
    """Of a logistic regression of the truth on the predicted log-odds."""
    hits, odds = _hits(outcomes), log_odds(_predicted(outcomes))
    positives, negatives = (odds[side & (weights > 0)] for side in (hits, ~hits))
    if not (len(positives) and len(negatives)):
        return Coefficient()
    if positives.min() >= negatives.max() or negatives.min() >= positives.max() or np.ptp(odds) < 1e-9:
        return Coefficient()
    terms = np.stack([np.ones(len(odds)), (odds - odds.mean()) / odds.std()])
    fitted = _last_coefficient(terms, np.zeros(len(odds)), hits, weights)
    influence = None if fitted.influence is None else fitted.influence / odds.std()
    return Coefficient(fitted.value / odds.std(), fitted.variance / odds.var(), influence)


def intercept(outcomes: Outcomes, weights: Array) -> Coefficient:
    """With the slope held at 1, which is calibration in the large."""
    hits = _hits(outcomes)
    if not (weights @ hits and weights @ ~hits):
        return Coefficient()
    return _last_coefficient(np.ones((1, len(hits))), log_odds(_predicted(outcomes)), hits, weights)


def observed_over_expected(outcomes: Outcomes, weights: Array) -> Coefficient:
    hits, predicted = _hits(outcomes), _predicted(outcomes)
    observed, expected = float(weights @ hits), float(weights @ predicted)
    if not (observed and expected):
        return Coefficient(-np.inf if expected else np.nan, logarithm=True)
    influence = weights * (hits / observed - predicted / expected)
    variance = (1 - observed / weights.sum()) / observed  # Debray and others (2017)
    return Coefficient(np.log(observed / expected), variance, influence, logarithm=True)


def _hits(outcomes: Outcomes) -> Array:
    return np.asarray(outcomes.truth == outcomes.positive)


def _predicted(outcomes: Outcomes) -> Array:
    return required(outcomes.probabilities, "probabilities")[:, outcomes.positive].astype(float)


def _last_coefficient(terms: Array, offset: Array, hits: Array, weights: Array) -> Coefficient:
    """Of a logistic regression, by Newton's method. Capped steps keep it from overshooting."""
    point = np.zeros(len(terms))
    for done in range(100):  # it takes under ten as a rule
        chances = 0.5 + 0.5 * np.tanh((point @ terms + offset) / 2)
        inverse = np.linalg.pinv((terms * (weights * chances * (1 - chances))) @ terms.T)
        residuals = weights * (hits - chances)
        step = inverse @ (terms @ residuals)
        if (size := np.abs(step).max()) < 1e-8:
            return Coefficient(point[-1] + step[-1], inverse[-1, -1], (inverse[-1] @ terms) * residuals)
        point += step * min((2 + done % 3) / size, 1)  # an even cap could swing between two points
    return Coefficient()
