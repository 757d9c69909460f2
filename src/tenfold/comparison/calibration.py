"""The verdict's estimates of calibration: of the delivered model, which the held-out rows never met."""

import math
from collections.abc import Sequence
from dataclasses import astuple, replace

from tenfold.comparison.leaderboard import ScoredModel
from tenfold.comparison.optimism import corrected_slope
from tenfold.inference.intervals import Estimate, fixed_estimates, stretch
from tenfold.scoring.metrics import Scorer

SLOPE, INTERCEPT, RATIO = "calibration_slope", "calibration_intercept", "observed_expected"
LEAST_SURE = 0.8  # the slope's margin of error over the slope: beyond it, no upper end can be given
# Both set by benchmarks/verdict.py.
STRETCH = 1.5  # for the refit, whose scores are not those that were calibrated
SEPARATED = 0.99  # in AUC


def calibration_estimates(
    model: ScoredModel, originals: Sequence[Scorer], names: Sequence[str], beats_baseline: bool, seed: int
) -> dict[str, Estimate]:
    """`originals` are a bootstrap's models on the original rows."""
    held = model.held
    estimates = fixed_estimates(model.outcomes, names, held.rows, held.weights, held.groups, seed)
    if any(model.spec.calibrators) or model.spec.blend or not model.spec.candidates:
        estimates = {name: _around_the_ideal(name, each) for name, each in estimates.items()}
    for name, each in estimates.items():
        estimates[name] = stretch(each, STRETCH, STRETCH, (0 if name == RATIO else -math.inf, math.inf))
    if SLOPE not in estimates:
        return estimates
    bootstrapped = held.plan.scheme == "bootstrap"
    slope = corrected_slope(originals) if bootstrapped else estimates[SLOPE]
    # Where the classes hardly overlap, any steep slope fits. A lucky winner's looks good, and may be 0.
    if Scorer(model.outcomes, held.weights).value("auc") >= SEPARATED or not (beats_baseline or bootstrapped):
        slope = Estimate(slope.value, None, None)
    elif not beats_baseline and slope.low is not None:
        slope = replace(slope, low=0.0)
    estimates[SLOPE] = slope
    return estimates


def _around_the_ideal(name: str, estimate: Estimate) -> Estimate:
    """The final calibrator is fitted to all held-out rows, so it misses the ideal by their sampling error."""
    value, low, high = astuple(estimate)
    if low is None:
        return estimate
    if name == SLOPE:  # the calibrator divides by the slope that it found
        error = (high - low) / 2 / value if value > 0 else math.inf
        if error > LEAST_SURE:
            return Estimate(value, None, None)
        least, most = 1 / (1 + error), 1 / (1 - error)
    elif name == INTERCEPT:
        least, most = low - value, high - value
    else:
        least, most = low / value, high / value
    return Estimate(value, min(low, least), max(high, most))
