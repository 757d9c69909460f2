"""The verdict: the winner, its ties, and how good the delivered model will really be."""

import math
from dataclasses import astuple, dataclass, field, replace

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.calibration import calibration_estimates
from tenfold.comparison.held_out import HeldOut
from tenfold.comparison.leaderboard import (
    Gaps,
    ScoredModel,
    Standings,
    favouring_the_blend,
    has_few_folds,
)
from tenfold.comparison.optimism import less_pessimism, on_the_original_rows
from tenfold.comparison.setup import Setup
from tenfold.comparison.test_set import TestSetScores
from tenfold.data.task import class_totals
from tenfold.inference.bootstrap import OUT_OF_BAG_SPREAD
from tenfold.inference.intervals import (
    UNDEFINED,
    Estimate,
    bayes_error_upper_bound,
    effective_rows,
    stretch,
    widened_interval,
)
from tenfold.inference.paired import LEVEL
from tenfold.inference.selection import (
    MOST_UNITS_FOR_BIAS,
    Adjustment,
    beats_out_of_bag,
    bootstrap_winners,
    out_of_bag_scores,
    signed_score,
    stratification_bias,
)
from tenfold.learners.catalog import BASELINE
from tenfold.scoring.arithmetic import ratio, sum_by_group
from tenfold.scoring.metrics import METRICS, Metric, Scorer
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.training.objective import Objective

# A simpler model is advised if it can lose at most this share of the best one's loss, or of guessing's.
LITTLE_OF_BEST, LITTLE_OF_GUESSING = 0.05, 0.01
MOST_LABELS_GUESSED = 30  # a guess of the commonest labels gains nothing from rarer ones, short of all
# Set by benchmarks/verdict.py. A refit moves errors between the classes more than it changes their sum.
REFIT_STRETCH = dict.fromkeys(("accuracy", "error"), 1.02) | dict.fromkeys(
    ("recall", "specificity", "precision", "balanced_accuracy", "mcc", "ks"), 1.3
)
OTHER_STRETCH = 1.08
TUNED_ON_NOISE = 1.25  # the worse side's: such a threshold flags another share of the refit's scores


@dataclass(frozen=True)
class Guess:
    """The best that one answer for all rows does on a metric."""

    value: float | None
    answer: str | None  # None where it is not one class


@dataclass(frozen=True)
class AllRows:
    """Boosting on all rows, against the sample's winner."""

    model: str
    rows: int  # that it was fitted to
    chosen: bool  # as the delivered model, or a member of it
    sample_winner: str
    other: dict[str, Estimate]  # of whichever was not chosen


@dataclass(frozen=True)
class Unsampled:
    """The delivered model on rows outside the sample."""

    rows: int
    estimates: dict[str, Estimate]
    table_rows: int
    rare_classes: list[str]  # that got more than their share of the sample, which weights undo
    later: bool  # whether the rows are the table's latest
    more_data: str = "unclear"  # whether a larger sample would help: likely, unclear or unlikely
    all_rows: AllRows | None = None


@dataclass(frozen=True)
class ReadableModel:
    model: str
    loses: Estimate  # against the best, in the metric that ranks; below zero it does better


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
    final: str  # refit, average, split (for lack of time) or all_rows (on a cluster)
    # Some stored runs lack the rest.
    guesses: dict[str, Guess] = field(default_factory=dict)
    judged_by: str | None = None  # the metric that decides `beats_baseline`
    few_folds: bool = False  # so the gaps were tested on the held-out rows
    simplest_loses_at_most: float | None = None  # the far end of the 95% interval of its gap to the best
    simplest_loses_little: bool = False
    unsampled: Unsampled | None = None
    readable: list[ReadableModel] = field(default_factory=list)  # one of each learner


def is_tied(p_value: float | None) -> bool | None:
    return None if p_value is None else p_value >= LEVEL


def give_verdict(setup: Setup, standings: Standings) -> Verdict:
    """All but the scores on the test set, which need the final model."""
    objective, deliver, ranking, seed = setup.objective, setup.deliver, setup.ranking, setup.options.seed
    best, held, metric = standings.best, standings.best.held, objective.metric
    by_simplicity = sorted(standings.models.values(), key=lambda model: model.simplicity)
    reported = [name for name in setup.reported if METRICS[name].ranks]

    def as_ranked(pool: list[ScoredModel], by: Metric) -> Adjustment:
        """So that each draw picks its winner by the same rule as the leaderboard."""
        offsets = np.array([[_bootstrap_offset(model, ranking)] for model in pool])
        margin = standings.margin if by is metric else 0.0
        return lambda merits: favouring_the_blend(merits + offsets, pool, margin)

    def pick_among(pool: list[ScoredModel], by: Metric, names: list[str]) -> dict[str, Array]:
        return out_of_bag_scores(
            [model.outcomes for model in pool], by, names, held.sample, seed, as_ranked(pool, by)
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
    beats_baseline = best.name != BASELINE and beats_out_of_bag(
        picked[judge.name], constant[judge.name], judge
    )

    tied = [model for model in by_simplicity if is_tied(standings.p_values[model.name]) or model is best]
    simplest = next(model for model in tied if model.name != BASELINE or not beats_baseline)
    delivered = {"best": best, "simplest": simplest, **standings.models}[deliver]
    rivals = by_simplicity
    if delivered is not best or delivered.name == BASELINE:
        # The simplest was chosen among those no more complex. A model named beforehand was not chosen at all.
        # And the baseline can do none of what luckier models did in some draws.
        simpler = [model for model in by_simplicity if model.simplicity <= delivered.simplicity]
        rivals = simpler if deliver == "simplest" else [delivered]
        draws = pick_among(rivals, metric, reported)
    rows = effective_rows(delivered.outcomes, held.rows, held.weights, held.groups)
    estimates = _estimates(delivered.outcomes, draws, held, rows)
    if objective.tunes:
        estimates = _covering_the_saved_rule(estimates, delivered, metric, rows, seed)
        estimates = _allowing_for_the_refit(estimates, delivered, 1, 1 if beats_baseline else TUNED_ON_NOISE)
    else:
        more_rows = math.sqrt(len(held.task.truth) / held.training_rows)
        estimates = _allowing_for_the_refit(estimates, delivered, more_rows, 1)
        if not (beats_baseline or objective.target.any_of) and held.sample.size <= MOST_UNITS_FOR_BIAS:
            picks = bootstrap_winners(
                [model.outcomes for model in rivals], metric, held.sample, seed, as_ranked(rivals, metric)
            )
            luck = stratification_bias(picks, objective.rule, held.weights)
            estimates = _less_luck(estimates, luck, len(objective.target.classes), rows)
    guesses = _guesses(standings.models[BASELINE], objective, reported)
    unranked = [name for name in setup.reported if name not in reported]  # which no winner is picked for
    originals = on_the_original_rows(delivered, standings.race.trials, objective)
    estimates = less_pessimism(estimates, originals, delivered)
    estimates |= calibration_estimates(delivered, originals, unranked, beats_baseline, seed)
    at_most, little = _what_is_lost(standings, simplest, metric, guesses[metric.name])
    spec = delivered.spec
    weights = [] if spec.blend is None else spec.blend.weights.tolist()
    return Verdict(
        best=best.name,
        simplest=simplest.name,
        delivered=delivered.name,
        beats_baseline=beats_baseline,
        estimates=estimates,
        test=None,
        bayes_error_at_most=_bayes_bound(by_simplicity, objective, estimates, guesses, rows, seed),
        blend={each.name: weight for each, weight in zip(spec.candidates, weights, strict=False)},
        embeds_training_rows=any(candidate.learner.embeds_rows for candidate in spec.candidates),
        final=setup.options.final,
        guesses=guesses,
        judged_by=judge.name,
        few_folds=has_few_folds(held),
        simplest_loses_at_most=at_most,
        simplest_loses_little=little,
        readable=_readable_models(standings, [delivered, simplest], metric, seed),
    )


def _readable_models(
    standings: Standings, preferred: list[ScoredModel], metric: Metric, seed: int
) -> list[ReadableModel]:
    """The preferred ones, then each other learner's best. A dropped one is judged on its own splits."""
    best, found = standings.best, dict[str, ReadableModel]()
    for model in (*preferred, *standings.models.values(), *standings.dropped.values()):
        own = None if model.spec.blend else next(iter(model.spec.candidates), None)
        if own is None or not own.learner.readable or own.top_down or own.kind in found:
            continue
        gap = standings.gaps.get(model.name)
        if model.name in standings.dropped:
            pair = {
                model.name: model.outcomes,
                best.name: best.outcomes.take(np.arange(len(model.held.rows))),
            }
            gap = Gaps(pair, model.held, metric.name, seed).between(model.name, best.name)
        if gap is not None:
            loss = replace(gap, mean=0 - gap.mean) if metric.better == "higher" else gap
            found[own.kind] = ReadableModel(model.name, loss.estimate())
    return list(found.values())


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
        saved = replace(outcomes, decisions=decisions)
        draws = out_of_bag_scores([saved], metric, names, held.sample, seed)
        for name, other in _estimates(saved, draws, held, rows).items():
            if None not in (ends := [*astuple(widened[name])[1:], *astuple(other)[1:]]):
                widened[name] = Estimate(estimates[name].value, min(ends), max(ends))
    return widened


def _allowing_for_the_refit(
    estimates: dict[str, Estimate], delivered: ScoredModel, better: float, worse: float
) -> dict[str, Estimate]:
    """The final model is not one of those that were scored, so each side is stretched."""
    stretched = {}
    for name, estimate in estimates.items():
        metric = METRICS[name]
        own = REFIT_STRETCH.get(metric.base, OTHER_STRETCH)
        below, above = (worse, better) if metric.better == "higher" else (better, worse)
        stretched[name] = stretch(estimate, own * below, own * above, metric.range_on(delivered.outcomes))
    return stretched


def _less_luck(estimates: dict[str, Estimate], luck: float, classes: int, rows: float) -> dict[str, Estimate]:
    """Take back what is owed to the table's chance class shares, which stratified folds hold fixed.

    Accuracy falls by `luck`, down to that of random answers. Log loss rises by Akaike's penalty.
    """
    luck = max(min(luck, (estimates["accuracy"].value or 0) - 1 / classes), 0)
    moved = dict(estimates)
    for name, shift in (("accuracy", -luck), ("error", luck), ("log_loss", (classes - 1) / max(rows, 1))):
        value, low, high = astuple(estimates.get(name, UNDEFINED))
        if value is not None:
            least, most = METRICS[name].bounds
            moved[name] = Estimate(
                value + shift, max(min(low, low + shift), least), min(max(high, high + shift), most)
            )
    return moved


def _bootstrap_offset(model: ScoredModel, ranking: str | None) -> float:
    """How much better a bootstrap error makes a model look than its held-out error does."""
    if ranking is None:
        return 0.0
    return float(Scorer(model.outcomes, model.held.weights).value("error")) - model.bootstrap_errors[ranking]


def _estimates(
    outcomes: Outcomes, draws: dict[str, Array], held: HeldOut, rows: float
) -> dict[str, Estimate]:
    """Each is the mean of its out-of-bag draws."""
    own = Scorer(outcomes, held.weights)
    return {
        name: UNDEFINED
        if np.isnan(own.value(name)) or np.isnan(values).all()
        else widened_interval(
            METRICS[name], float(np.nanmean(values)), values, outcomes, held.weights, rows, OUT_OF_BAG_SPREAD
        )
        for name, values in draws.items()
    }


def _guesses(baseline: ScoredModel, objective: Objective, names: list[str]) -> dict[str, Guess]:
    """Each metric has its own best constant: the cheapest decision is seldom the most accurate."""
    held, target = baseline.held, objective.target
    truths, codes = np.unique(held.truth, axis=0, return_inverse=True)
    totals = class_totals(codes.ravel(), len(truths), held.weights)
    answers = np.arange(len(target.classes))
    if target.any_of:
        places = np.argsort(np.argsort(-held.task.class_shares, kind="stable"))
        sizes = np.append(answers[:MOST_LABELS_GUESSED], len(answers))
        answers = np.vstack([places < sizes[:, None], truths[totals.argmax()]])
    shares = np.tile(held.task.class_shares, (len(truths), 1))
    amounts = None
    if held.amounts is not None:  # costs are linear, so each class's mean amounts stand for its rows
        weighted = held.amounts.T * (1 if held.weights is None else held.weights)
        amounts = ratio(sum_by_group(weighted, codes.ravel(), len(truths)), totals, otherwise=0.0).T
    by_decisions = [name for name in names if METRICS[name].needs == "decisions"]
    scorers = (
        Scorer(objective.outcomes(truths, shares, np.broadcast_to(each, truths.shape), None, amounts), totals)
        for each in answers
    )
    table = np.array([[scorer.value(name) for name in by_decisions] for scorer in scorers])
    tried, own, guesses = (
        dict(zip(by_decisions, table.T, strict=True)),
        Scorer(baseline.outcomes, held.weights),
        {},
    )
    for name in names:
        values = tried[name] if name in tried else own.value(name)[None]
        merits = signed_score(values, METRICS[name])
        at = int(merits.argmax())
        named = not target.any_of and merits.min() < merits.max()
        guesses[name] = Guess(
            None if np.isnan(values[at]) else float(values[at]), target.names[at] if named else None
        )
    return guesses


def _what_is_lost(
    standings: Standings, simplest: ScoredModel, metric: Metric, guess: Guess
) -> tuple[float | None, bool]:
    """The most that the simplest model is worse than the best, and whether that is little."""
    best, gap = standings.best, standings.gaps[simplest.name]
    if simplest is best or gap is None:
        return None, False
    _, low, high = astuple(gap.estimate())
    least, most = metric.range_on(best.outcomes)
    at_most, perfect = (max(-low, 0.0), most) if metric.better == "higher" else (max(high, 0.0), least)
    own = float(Scorer(best.outcomes, best.held.weights).value(metric.name))
    guessed = own if guess.value is None else guess.value
    little = max(LITTLE_OF_BEST * abs(own - perfect), LITTLE_OF_GUESSING * abs(guessed - perfect))
    return at_most, at_most <= little


def _bayes_bound(
    models: list[ScoredModel],
    objective: Objective,
    estimates: dict[str, Estimate],
    guesses: dict[str, Guess],
    rows: float,
    seed: int,
) -> float | None:
    """From the error of answering with the most probable class, whatever rule is delivered."""
    accuracy = estimates.get("accuracy", UNDEFINED).value
    if accuracy is None:
        return None
    if objective.tunes or objective.costs is not None or objective.threshold is not None:
        pool = [
            replace(each, decisions=required(each.probabilities, "probabilities").argmax(axis=1))
            for each in (model.outcomes for model in models)
        ]
        draws = out_of_bag_scores(pool, METRICS["accuracy"], ["accuracy"], models[0].held.sample, seed)
        accuracy = float(np.nanmean(draws["accuracy"]))
    return min(bayes_error_upper_bound(1 - accuracy, rows), 1 - (guesses["accuracy"].value or 0))
