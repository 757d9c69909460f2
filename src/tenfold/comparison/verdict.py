"""The verdict: the winner, its ties, and how good the delivered model will really be."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.held_out import HeldOut
from tenfold.comparison.leaderboard import ScoredModel, Standings
from tenfold.comparison.setup import Setup
from tenfold.inference.intervals import (
    UNDEFINED,
    Estimate,
    bayes_error_upper_bound,
    effective_rows,
    widened_interval,
)
from tenfold.inference.selection import (
    MOST_UNITS_FOR_BIAS,
    beats_out_of_bag,
    bootstrap_winners,
    leave_one_out_selection,
    out_of_bag_scores,
    stratification_bias,
)
from tenfold.learners.catalog import BASELINE
from tenfold.monitoring.test_set import TestSetScores
from tenfold.scoring.metrics import METRICS, Metric, Scorer
from tenfold.scoring.outcomes import required
from tenfold.training.objective import Objective

TIE_LEVEL = 0.05  # the usual level of significance
# Signal is clear, or likely, if the baseline does as well in at most this share of the bootstrap draws.
# CLEAR is one tail of a 95% interval. The next two are rules of thumb, checked by benchmarks/verdict.py.
CLEAR, LIKELY = 0.025, 0.35
FEW_UNITS = 50  # rows or groups


@dataclass(frozen=True)
class Verdict:
    best: str
    simplest: str  # of the models tied with the best
    delivered: str
    beats_baseline: bool
    estimates: dict[str, Estimate]  # for the delivered model, corrected for the picking of a winner
    test: TestSetScores | None
    bayes_error_at_most: float | None
    blend: dict[str, float]  # the members' weights, if the blend is delivered
    embeds_training_rows: bool
    final: str  # refit or average


def is_tied(p_value: float | None) -> bool | None:
    return None if p_value is None else p_value >= TIE_LEVEL


def headline_metrics(objective: Objective) -> list[str]:
    target = objective.target
    usual = ["accuracy", "balanced_accuracy", "log_loss"]
    if target.any_of:
        usual = ["f1_micro", "f1_macro", "hamming_loss", "subset_accuracy", "log_loss"]
    if target.paths:
        usual += ["hierarchical_precision", "hierarchical_recall", "hierarchical_f1"]
        usual += [f"accuracy_level_{level + 1}" for level in range(len(target.columns))]
    if target.positive is not None:
        usual += ["auc", "precision", "recall", "specificity"]
    return list(dict.fromkeys([objective.metric_name, *["cost"] * (objective.costs is not None), *usual]))


def give_verdict(setup: Setup, standings: Standings) -> Verdict:
    """All but the scores on the test set, which need the final model."""
    objective, deliver, ranking, seed = setup.objective, setup.deliver, setup.ranking, setup.options.seed
    best, held, metric = standings.best, standings.best.held, objective.metric
    by_simplicity = sorted(standings.models.values(), key=lambda model: model.simplicity)
    reported = headline_metrics(objective)

    def head_starts(pool: list[ScoredModel]) -> list[float] | None:
        return [_head_start(model, ranking) for model in pool] if ranking else None

    def pick_among(pool: list[ScoredModel], by: Metric, names: list[str]) -> dict[str, Array]:
        return out_of_bag_scores(
            [model.outcomes for model in pool], by, names, held.sample, seed, head_starts(pool)
        )

    draws = pick_among(by_simplicity, metric, reported)
    # Log loss decides whether there is signal if random answers can beat constant ones, as in recall.
    judge = (
        metric
        if metric.constant_baseline and (objective.threshold is None or metric.needs != "decisions")
        else METRICS["log_loss"]
    )
    picked = draws if judge is metric else pick_among(by_simplicity, judge, [judge.name])
    constant = pick_among(by_simplicity[:1], judge, [judge.name])
    beats_baseline, likely_signal = (
        best.name != BASELINE
        and beats_out_of_bag(picked[judge.name], constant[judge.name], judge, exceptions)
        for exceptions in (CLEAR, LIKELY)
    )

    tied = [model for model in by_simplicity if is_tied(standings.p_values[model.name]) or model is best]
    simplest = next(model for model in tied if model.name != BASELINE or not beats_baseline)
    delivered = {"best": best, "simplest": simplest, **standings.models}[deliver]
    rivals = by_simplicity
    if delivered is not best:
        # The simplest was chosen among those no more complex. A model named beforehand was not chosen at all.
        simpler = [model for model in by_simplicity if model.simplicity <= delivered.simplicity]
        rivals = simpler if deliver == "simplest" else [delivered]
        draws = pick_among(rivals, metric, reported)
    rows = effective_rows(delivered.outcomes, held.rows, held.weights, held.groups)
    # A threshold tuned on these rows adds variance that the draws miss, so count half as many rows.
    trusted_rows = rows / 2 if objective.tunes else rows
    estimates = _estimates(delivered, draws, held, trusted_rows)
    if objective.tunes:
        estimates = _covering_the_saved_rule(estimates, delivered, metric, trusted_rows, seed)
    elif likely_signal and held.sample.size < FEW_UNITS and not ranking:
        # With few rows, a pick made on one draw is much worse than a pick made on all of them. So centre
        # the estimates on picks that each leave out only the row or group being scored.
        fairer = leave_one_out_selection([model.outcomes for model in rivals], metric, held.sample)
        estimates = _estimates(delivered, draws, held, rows, Scorer(fairer, held.weights))
    elif not (beats_baseline or objective.target.any_of) and held.sample.size <= MOST_UNITS_FOR_BIAS:
        picked_in_draws = bootstrap_winners(
            [model.outcomes for model in rivals], metric, held.sample, seed, head_starts(rivals)
        )
        luck = stratification_bias(picked_in_draws, objective.rule, held.weights)
        estimates = _less_luck(estimates, luck, len(objective.target.classes))
    accuracy = estimates.get("accuracy", UNDEFINED).value
    spec = delivered.spec
    weights = [] if spec.blend is None else spec.blend.weights.tolist()
    return Verdict(
        best=best.name,
        simplest=simplest.name,
        delivered=delivered.name,
        beats_baseline=beats_baseline,
        estimates=estimates,
        test=None,
        bayes_error_at_most=None if accuracy is None else bayes_error_upper_bound(1 - accuracy, rows),
        blend={each.name: weight for each, weight in zip(spec.candidates, weights, strict=False)},
        embeds_training_rows=any(candidate.learner.embeds_rows for candidate in spec.candidates),
        final=setup.options.final,
    )


def _covering_the_saved_rule(
    estimates: dict[str, Estimate], delivered: ScoredModel, metric: Metric, rows: float, seed: int
) -> dict[str, Estimate]:
    """Widen the intervals to cover the saved threshold, which can lie far from the cross-fitted ones."""
    held, outcomes = delivered.held, delivered.outcomes
    answers = [delivered.spec.rule.decide(required(outcomes.probabilities, "probabilities"))]
    if all(each is not None and not each.weights.any() for each in delivered.spec.calibrators):
        # The calibrated probability is a constant, so all new rows get one answer, which could be any.
        answers += [np.full_like(answers[0], answer) for answer in np.unique(answers[0])]
    names = [name for name in estimates if METRICS[name].needs == "decisions"]
    widened = dict(estimates)
    for decisions in answers:
        saved = replace(delivered, outcomes=replace(outcomes, decisions=decisions))
        draws = out_of_bag_scores([saved.outcomes], metric, names, held.sample, seed)
        for name, other in _estimates(saved, draws, held, rows).items():
            if None not in (ends := [*astuple(widened[name])[1:], *astuple(other)[1:]]):
                widened[name] = Estimate(estimates[name].value, min(ends), max(ends))
    return widened


def _less_luck(estimates: dict[str, Estimate], luck: float, classes: int) -> dict[str, Estimate]:
    """Subtract the accuracy due to chance imbalance of the classes, down to that of random answers."""
    luck = min(luck, (estimates["accuracy"].value or 0) - 1 / classes)
    moved = dict(estimates)
    for name, shift in (("accuracy", -luck), ("error", luck)):
        value, low, high = astuple(estimates.get(name, UNDEFINED))
        if luck > 0 and value is not None:
            moved[name] = Estimate(
                value + shift, max(min(low, low + shift), 0), min(max(high, high + shift), 1)
            )
    return moved


def _head_start(model: ScoredModel, ranking: str) -> float:
    """How much better a bootstrap error makes a model look than its held-out error does."""
    return float(Scorer(model.outcomes, model.held.weights).value("error")) - model.bootstrap_errors[ranking]


def _estimates(
    delivered: ScoredModel, draws: dict[str, Array], held: HeldOut, rows: float, centres: Scorer | None = None
) -> dict[str, Estimate]:
    """Each is the mean of its draws, unless `centres` gives it."""

    def centre(name: str) -> float:
        given = np.nan if centres is None else centres.value(name)
        return float(np.nanmean(draws[name]) if np.isnan(given) else given)

    outcomes = delivered.outcomes
    own = Scorer(outcomes, held.weights)
    return {
        name: UNDEFINED
        if np.isnan(own.value(name)) or np.isnan(values).all()
        else widened_interval(METRICS[name], centre(name), values, outcomes, held.weights, rows)
        for name, values in draws.items()
    }
