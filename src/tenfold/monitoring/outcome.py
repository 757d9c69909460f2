"""What a check comes to. The headline, the requirements and the next step are all read from one `Outcome`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from tenfold.evaluation.predictions import Predictions
from tenfold.inference.intervals import UNDEFINED, Estimate, difference, stretch
from tenfold.inference.paired import LEVEL, GapTest, guessing, guessing_test, is_ahead
from tenfold.inference.requirements import BEATS_BASELINE, BETTER, NO_DRIFT, NOT_WORSE
from tenfold.inference.sample_size import ROWS_TO_CLEAR, ROWS_TO_JUDGE
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.metrics import METRICS, Scorer

# benchmarks/checking.py measures the false alarms that these give together with those of drift.
ALARM_RATE = 0.01  # two-sided, of each test
CALIBRATED = 0.8  # by custom, observed over expected from this to its inverse, and a slope from this up
# An all-clear must rule out the loss of this share of the lead over guessing, or else of the score itself.
OF_LEAD, OF_SCORE = 0.5, 0.05
NO_SKILL = 0.01  # of guessing's loss: a smaller lead over it is none
# How well the classes are told apart, whatever their shares: the first of these that was promised.
RANKING = ("auc", "balanced_accuracy", "f1_macro", "log_loss")

Fault = Literal["guessing", "worse", "miscalibrated", "worse_in_period"]
Untold = Literal["no_labels", "too_few_rows", "training_rows", "weak_promise"]
Performance = Literal["better", "as_promised"] | Fault | Untold
Contest = Literal["better", "worse", "alike", "too_few_rows"]
Action = Literal["mend_source", "wait", "recalibrate", "compare_again", "replace", "keep_other", "keep"]
FAULTS = ("guessing", "worse", "miscalibrated", "worse_in_period")


@dataclass(frozen=True)
class Change:
    """The observed value less the promised one."""

    difference: Estimate
    beyond_chance: str | None  # better or worse


@dataclass(frozen=True)
class Guess:
    """What the class shares of the labelled rows score on them."""

    metric: str
    value: float
    beaten: bool | None


@dataclass(frozen=True)
class Miscount:
    """A class or label that is far more or less common than the probabilities imply."""

    name: str
    observed: float  # shares of the rows
    expected: float


@dataclass(frozen=True)
class Standing:
    """How the model does on the labelled rows, and what that rests on."""

    performance: Performance
    judged_by: tuple[str, ...] = ()  # the run's own metric, and that of ranking
    guess: Guess | None = None  # None where the rows allow no judgement
    miscount: Miscount | None = None
    overconfident: bool = False


@dataclass(frozen=True)
class Step:
    action: Action
    command: list[str]


@dataclass(frozen=True, kw_only=True)
class Outcome(Standing):
    """The fields are the keys of `outcome` in `check --json`."""

    drifted: bool | None  # in the whole or in a period; None if the rows are too few to tell
    against: Contest | None
    next_steps: list[Step]

    @property
    def facts(self) -> dict[str, bool | None]:
        """For `--require`. None meets nothing."""
        told = self.against not in (None, "too_few_rows")
        return {
            BEATS_BASELINE: self.guess.beaten if self.guess else None,
            NO_DRIFT: None if self.drifted is None else not self.drifted,
            BETTER: self.against == "better" if told else None,
            NOT_WORSE: self.against != "worse" if told else None,
        }


def can_be_judged(labelled: Predictions) -> bool:
    """Whether enough rows lie on each side: in a class or with a label, and outside it."""
    rows = len(labelled)
    if rows < 2 * ROWS_TO_JUDGE:
        return False
    if labelled.objective.target.any_of:
        counts = labelled.truth.sum(axis=0)
        return bool(np.minimum(counts, rows - counts).max() >= ROWS_TO_JUDGE)
    return bool(rows - np.bincount(labelled.truth).max() >= ROWS_TO_JUDGE)


def changes_of(
    observed: Mapping[str, Estimate], promised: Mapping[str, Estimate], tests: int = 1
) -> dict[str, Change]:
    """The rate of false alarms is shared among so many `tests`."""
    changes = {}
    for name in (name for name in observed if name in promised and METRICS[name].ranks):
        gap = difference(observed[name], promised[name])
        least, most = _gains(name, _at_alarm_rate(gap, tests))
        changes[name] = Change(gap, "better" if least > 0 else "worse" if most < 0 else None)
    return changes


def judging_metrics(own: str, promised: Mapping[str, Estimate]) -> tuple[str, ...]:
    """The last is that of ranking."""
    known = [name for name, each in promised.items() if each.low is not None]
    ranking = next((name for name in RANKING if name in known), own)
    return (own,) if own == ranking else (own, ranking)


def standing_of(
    labelled: Predictions,
    observed: Mapping[str, Estimate],
    promised: Mapping[str, Estimate],
    training_rows: float,
    worse_in_period: bool,
    seed: int,
) -> Standing:
    """Of rows that the model has not seen. The promise rests on so many held-out `training_rows`."""
    if not len(labelled):
        return Standing("no_labels")
    metrics = judging_metrics(labelled.objective.metric_name, promised)
    miscount = _miscount(labelled, training_rows) if len(labelled) >= 2 * ROWS_TO_JUDGE else None
    if not can_be_judged(labelled):
        return Standing("too_few_rows", metrics, miscount=miscount)
    ranking, test = metrics[-1], guessing_test(labelled.outcomes, labelled.sample, seed)
    guess = Guess(test.metric, _guessed(labelled, test.metric), is_ahead(test))
    overconfident = _is_overconfident(observed, promised)
    changes = changes_of(observed, promised)
    sides = {name: changes[name].beyond_chance if name in changes else None for name in metrics}
    promise = promised.get(ranking, UNDEFINED)
    gap, margin = difference(observed[ranking], promise), _margin(labelled, ranking, promise)
    still_ranks = sides[ranking] != "worse" and _gains(ranking, gap)[0] > -margin
    performance: Performance
    if still_ranks and (miscount or overconfident):
        performance = "miscalibrated"
    elif not guess.beaten and _gains(test.metric, test.difference)[1] <= NO_SKILL * abs(guess.value):
        performance = "guessing"
    elif "worse" in sides.values():
        performance = "worse"
    elif worse_in_period:
        performance = "worse_in_period"
    elif still_ranks and guess.beaten and len(labelled) >= ROWS_TO_CLEAR:
        performance = "better" if set(sides.values()) == {"better"} else "as_promised"
    elif len(labelled) >= ROWS_TO_CLEAR and _width(promise) > _width(observed[ranking]) and not still_ranks:
        performance = "weak_promise"
    else:
        performance = "too_few_rows"
    return Standing(performance, metrics, guess, miscount, overconfident)


def contest_of(test: GapTest, labelled: Predictions, other: Estimate) -> Contest:
    """From the paired test of the model against the other, and the other's own score."""
    if test.p_value is None:
        return "too_few_rows"
    gap = test.difference.value or 0
    if test.p_value < LEVEL:
        return "better" if (gap > 0) == (METRICS[test.metric].better == "higher") else "worse"
    least = _gains(test.metric, test.difference)[0] if test.difference.low is not None else 0
    close = len(labelled) >= ROWS_TO_CLEAR and least >= -_margin(labelled, test.metric, other)
    return "alike" if close else "too_few_rows"


def actions_of(
    performance: Performance, columns_drifted: bool, against: Contest | None, unseen: bool
) -> Sequence[Action]:
    """A fault in the source comes first, since a new fit would learn it.

    Only rows that are all `unseen` in training can recalibrate a model.
    """
    action: Action
    if against in ("worse", "alike"):
        action = "keep_other"
    elif performance == "miscalibrated":
        action = "recalibrate" if unseen else "wait"
    elif performance == "worse_in_period":
        return ["mend_source", "compare_again"]
    elif performance in FAULTS or (performance == "weak_promise" and not against):
        action = "compare_again"
    elif against == "better":
        action = "replace"
    elif performance in ("better", "as_promised") and not against:
        action = "keep"
    else:
        action = "wait"
    return ["mend_source", action] if columns_drifted else [action]


def _critical(tests: int) -> float:
    return float(-ndtri(ALARM_RATE / tests / 2))


def _at_alarm_rate(estimate: Estimate, tests: int = 1) -> Estimate:
    """From its 95% interval."""
    times = _critical(tests) / Z
    return stretch(estimate, times, times, (-math.inf, math.inf))


def _gains(metric: str, gap: Estimate) -> tuple[float, float]:
    """The ends of a gap's interval, with better above zero."""
    if gap.low is None or gap.high is None:
        return -math.inf, math.inf
    return (gap.low, gap.high) if METRICS[metric].better == "higher" else (-gap.high, -gap.low)


def _width(estimate: Estimate) -> float:
    return math.inf if estimate.low is None or estimate.high is None else estimate.high - estimate.low


def _guessed(labelled: Predictions, metric: str) -> float:
    return float(Scorer(guessing(labelled.outcomes, labelled.weights), labelled.weights).value(metric))


def _margin(labelled: Predictions, metric: str, score: Estimate) -> float:
    """The loss from a score that an all-clear must rule out."""
    if score.value is None:
        return 0.0
    lead = (score.value - _guessed(labelled, metric)) * (1 if METRICS[metric].better == "higher" else -1)
    return float(np.fmax(OF_LEAD * lead, OF_SCORE * abs(score.value)))


def _miscount(labelled: Predictions, training_rows: float) -> Miscount | None:
    """The class whose count is furthest beyond chance, of those that are off by enough to matter."""
    target, units = labelled.objective.target, labelled.sample.units
    weights = np.ones(len(labelled)) if labelled.weights is None else labelled.weights
    weights, found = weights / weights.sum(), []
    for code, name in enumerate(target.names):
        hits, chances = labelled.outcomes.membership[:, code], labelled.probabilities[:, code].astype(float)
        observed, expected = float(weights @ hits), float(weights @ chances)
        # The model's own variance is too small for groups, and the sandwich for a class that has vanished.
        residuals = np.bincount(units, weights * (hits - chances))
        variance = max(residuals @ residuals, weights**2 @ (chances * (1 - chances)))
        # The model's intercept has the chance of its training rows in it.
        variance += expected * (1 - expected) / training_rows
        beyond = abs(observed - expected) / math.sqrt(max(variance, 1e-300))
        tests = 1 if target.positive is not None else len(target.names)
        if beyond > _critical(tests) and min(observed, expected) < CALIBRATED * max(observed, expected):
            found.append((code == target.positive, beyond, name, observed, expected))
    return Miscount(*max(found)[2:]) if found else None


def _is_overconfident(observed: Mapping[str, Estimate], promised: Mapping[str, Estimate]) -> bool:
    slope = observed.get("calibration_slope", UNDEFINED)
    centre, low, high = astuple(promised.get("calibration_slope", UNDEFINED))
    ideal = Estimate(1, 1, 1) if low is None else Estimate(1, 1 + low - centre, 1 + high - centre)
    short = _at_alarm_rate(difference(slope, ideal)).high
    return short is not None and short < 0 and (slope.value or 0) < CALIBRATED
