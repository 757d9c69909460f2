"""The models that finished, with their cross-fitted predictions, in order of merit, and their gaps."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.held_out import HeldOut, PostProcessing, cross_fit, cross_fit_rule
from tenfold.comparison.race import Race
from tenfold.comparison.setup import Setup
from tenfold.comparison.trial import Trial
from tenfold.data.task import class_totals
from tenfold.errors import TenfoldError
from tenfold.inference.bootstrap import error_632, error_632_plus, mean_of_means, no_information_error
from tenfold.inference.paired import Difference, PairedBootstrap, corrected_t
from tenfold.inference.selection import signed_score
from tenfold.learners.candidate import Pretrained
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.runtime.scores import LogPool
from tenfold.scoring.metrics import METRICS, Metric, Scorer
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.training.model_spec import ModelSpec

BLEND_SIMPLICITY = 1000  # above any learner's, so the blend is never the simpler of two
USUAL_FOLDS = 10  # sets the degrees of freedom where the splits are not folds
FEWEST_FOLDS = 5  # with fewer, a t-test over them misses even large gaps


@dataclass(frozen=True, eq=False)
class ScoredModel:
    spec: ModelSpec
    held: HeldOut
    outcomes: Outcomes
    seconds: float
    train_error: float
    bootstrap_errors: dict[str, float]

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def pretrained(self) -> Pretrained | None:
        """A member's fits to rows outside the sample, on which it has no training error."""
        return next((each.pretrained for each in self.spec.candidates if each.pretrained), None)

    @property
    def simplicity(self) -> int:
        if self.spec.blend:
            return BLEND_SIMPLICITY
        return sum(candidate.learner.simplicity for candidate in self.spec.candidates)


@dataclass(frozen=True, eq=False)
class Standings:
    race: Race
    models: dict[str, ScoredModel]  # that finished, best first
    dropped: dict[str, ScoredModel]  # each scored on the splits that it ran
    gaps: dict[str, Difference | None]  # each model minus the best
    margin: float = 0.0  # by which a single model had to beat the blend

    @property
    def p_values(self) -> dict[str, float | None]:
        return {name: None if gap is None else gap.p_value() for name, gap in self.gaps.items()}

    @property
    def best(self) -> ScoredModel:
        return next(iter(self.models.values()))

    @property
    def outcomes(self) -> dict[str, Outcomes]:
        return {name: model.outcomes for name, model in self.models.items()}


def rank_models(setup: Setup, race: Race) -> Standings:
    """Best first, and of equals the simpler. A narrow lead over the blend is usually luck, and is ignored."""
    finished = [trial for trial in race.trials if trial.status == "ok"]
    _check_finished(race.trials, finished, setup.deliver)
    held, metric = HeldOut(setup.task, setup.plan, race.done), setup.objective.metric

    @cache
    def order(model: ScoredModel) -> tuple[float, int]:
        scorer = Scorer(model.outcomes, held.weights)
        value = model.bootstrap_errors[setup.ranking] if setup.ranking else scorer.value(metric.name)
        return -float(signed_score(np.asarray(value), metric)), model.simplicity

    models = sorted(_score_models(setup, finished, held, setup.lineup.blend), key=order)
    _check_defined(models[0], metric)
    gaps = Gaps({model.name: model.outcomes for model in models}, held, metric.name, setup.options.seed)
    margin, simplest_first = _margin(models, gaps), sorted(models, key=lambda model: model.simplicity)
    merits = np.array([-order(model)[0] for model in simplest_first])
    best = simplest_first[int(favouring_the_blend(merits, simplest_first, margin).argmax())]
    ranked = {model.name: model for model in (best, *models)}
    to_the_best = {name: gaps.between(name, best.name) for name in ranked}
    return Standings(race, ranked, _dropped(setup, race.trials), to_the_best, margin)


def _margin(models: list[ScoredModel], gaps: "Gaps") -> float:
    """One standard error of the gap between the blend and the first single model."""
    if not any(model.name == BLEND for model in models):
        return 0.0
    gap = gaps.between(next(model.name for model in models if model.name not in (BASELINE, BLEND)), BLEND)
    return 0.0 if gap is None else round(gap.error, 12)


def favouring_the_blend(merits: Array, models: list[ScoredModel], margin: float) -> Array:
    """The one-standard-error rule. It never lifts the blend over guessing. `merits` are by model."""
    names, merits = [model.name for model in models], merits.copy()
    if BLEND in names and BASELINE in names:
        merits[names.index(BLEND)] += margin * (merits[names.index(BLEND)] > merits[names.index(BASELINE)])
    return merits


def _check_finished(trials: list[Trial], finished: list[Trial], wanted: str) -> None:
    failures = " ".join(f"{t.candidate.name}: {t.reason}." for t in trials if t.status != "ok")[:600]
    if trials and not finished and not any(trial.out_of_time for trial in trials):
        raise TenfoldError(f"Every model failed. {failures} Try other --models.")
    available = {"best", "simplest", BASELINE, *(trial.candidate.name for trial in finished)}
    if wanted not in available and not (wanted == BLEND and len(finished) > 1):
        raise TenfoldError(f"{wanted} cannot be delivered. {failures} Choose another model with --deliver.")


def _check_defined(best: ScoredModel, metric: Metric) -> None:
    scorer = Scorer(best.outcomes, best.held.weights)
    if np.isnan(scorer.value(metric.name)):
        raise TenfoldError(
            f"The {metric.label} is undefined for every model, because {scorer.why_undefined(metric.name)}. "
            "Choose another --metric; the fits that were stored will be reused."
        )


def _dropped(setup: Setup, trials: list[Trial]) -> dict[str, ScoredModel]:
    by_splits = defaultdict(list)
    for trial in trials:
        if trial.status == "dropped" and (done := trial.splits_done(setup.plan.splits)):
            by_splits[done].append(trial)
    return {
        model.name: model
        for done, together in by_splits.items()
        for model in _score_models(setup, together, HeldOut(setup.task, setup.plan, done), blend=False)[1:]
    }


def _score_models(setup: Setup, trials: list[Trial], held: HeldOut, blend: bool) -> list[ScoredModel]:
    """The baseline, each trial's candidate, and the blend."""
    objective, calibrate = setup.objective, [setup.calibrates(trial.candidate) for trial in trials]
    rule = objective.rule
    specs = [ModelSpec(BASELINE, rule)]
    probabilities = [np.tile(held.task.class_shares, (len(held.rows), 1))]
    if trials:
        blend = blend and len(trials) > 1
        fitted, learned = cross_fit([trial.held_out_scores(held) for trial in trials], held, calibrate, blend)
        probabilities += fitted
        for trial, calibrator in zip(trials, learned.calibrators, strict=True):
            specs.append(ModelSpec(trial.candidate.name, rule, (trial.candidate,), (calibrator,)))
        if learned.blend is not None:
            specs.append(_blend_spec(ModelSpec(BLEND, rule), trials, learned, learned.blend))
    training = _TrainingSample(held, trials)
    seconds = {trial.candidate.name: (trial.candidate.pretrained or trial).seconds for trial in trials}
    models = []
    for spec, each in zip(specs, probabilities, strict=True):
        # The baseline ignores --threshold, so that it makes the best constant decision.
        asked = objective if spec.candidates else replace(objective, threshold=None)
        decisions, rule = cross_fit_rule(each, held, asked)
        spec, outcomes = replace(spec, rule=rule), held.outcomes(objective, each, decisions)
        spent = sum(seconds[candidate.name] for candidate in spec.candidates)
        models.append(ScoredModel(spec, held, outcomes, spent, *training.errors(spec, outcomes)))
    return models


def _blend_spec(spec: ModelSpec, trials: list[Trial], learned: PostProcessing, blend: LogPool) -> ModelSpec:
    """Members with no weight need no final fit."""
    used = np.flatnonzero(blend.weights > 0) if blend.weights.any() else np.array([0])
    return replace(
        spec,
        candidates=tuple(trials[index].candidate for index in used),
        calibrators=tuple(learned.calibrators[index] for index in used),
        blend=LogPool(blend.weights[used], blend.bias),
    )


class _TrainingSample:
    """Each split's sample of its own training rows, laid end to end."""

    def __init__(self, held: HeldOut, trials: list[Trial]) -> None:
        splits, task = held.plan.splits[: held.done], held.task
        rows = np.concatenate([split.sampled_rows(len(task.truth)) for split in splits])
        self.held, self.truth = held, task.truth[rows]
        self.weights = None if task.weights is None else task.weights[rows]
        self.amounts = None if task.amounts is None else task.amounts[rows]
        self.scores = {
            trial.candidate.name: np.concatenate(
                [trial.fits[split].scores[len(split.test) :] for split in splits]
            )
            for trial in trials
        }

    def errors(self, spec: ModelSpec, outcomes: Outcomes) -> tuple[float, dict[str, float]]:
        """The training error; and under the bootstrap, the .632 errors."""
        held = self.held
        probabilities = np.tile(held.task.class_shares, (len(self.truth), 1))
        if spec.blend is None and spec.rule.costs is None and spec.rule.thresholds is None:
            # Calibration would hide overfitting, so it is left out unless costs or thresholds need it.
            spec = replace(spec, calibrators=(None,) * len(spec.candidates))
        if spec.candidates:
            raw = [self.scores[candidate.name] for candidate in spec.candidates]
            probabilities = spec.probabilities(raw, held.link)
        decisions = spec.rule.decide(probabilities, self.amounts)
        wrong = (decisions != self.truth).reshape(len(decisions), -1).mean(axis=1)
        training = float(np.average(wrong, weights=self.weights))
        if held.plan.scheme != "bootstrap" or outcomes.any_of:
            return training, {}
        missed = required(outcomes.decisions, "decisions") != outcomes.truth
        predicted = class_totals(decisions, outcomes.classes, self.weights)
        uninformed = no_information_error(held.task.class_shares, predicted / predicted.sum())
        return training, {
            "error_632": error_632(mean_of_means(missed, held.splits, held.weights), training),
            "error_632_plus": error_632_plus(
                mean_of_means(missed, held.rows, held.weights), training, uninformed
            ),
        }


def has_few_folds(held: HeldOut) -> bool:
    """Gaps are then tested on the rows, which speaks only of the models that were fitted."""
    return _counted_folds(held) < FEWEST_FOLDS


def _counted_folds(held: HeldOut) -> int:
    """Repeats add no degrees of freedom: if they did, false claims would grow with them."""
    return min(held.done, held.plan.folds if held.plan.folds > 1 else USUAL_FOLDS)


class Gaps:
    """Corrected t-tests over the splits, or over resampled rows where the splits cannot carry one."""

    def __init__(self, outcomes: dict[str, Outcomes], held: HeldOut, metric: str, seed: int) -> None:
        self.outcomes, self.held, self.metric, self.seed = outcomes, held, metric, seed
        self._by_split: dict[str, Array] = {}

    @property
    def overlap(self) -> float:
        """A split's held-out rows over its training rows."""
        return len(self.held.rows) / self.held.done / self.held.training_rows

    def split_differences(self, first: str, second: str, every_split: bool = False) -> Array:
        """Over the splits in which the metric is defined for both. Empty where the rows must be used."""
        held = self.held
        # One row has no F or AUC of its own, whichever scheme made it a split.
        single_rows = held.plan.scheme == "loo" or len(held.rows) == held.done
        if held.done < 2 or single_rows or (has_few_folds(held) and not every_split):
            return np.empty(0)
        for name in {first, second} - self._by_split.keys():
            self._by_split[name] = _by_split(self.outcomes[name], held, self.metric)
        differences = self._by_split[first] - self._by_split[second]
        return differences[~np.isnan(differences)]

    def between(
        self, first: str, second: str, corrected: bool = True, every_split: bool = False
    ) -> Difference | None:
        """First minus second. With `every_split`, each split adds a degree of freedom, as in textbooks."""
        differences = self.split_differences(first, second, every_split)
        if len(differences) < 2:
            return self.over_rows(first, second, corrected)
        counted = len(differences) if every_split else _counted_folds(self.held)
        return corrected_t(differences, self.overlap if corrected else 0, min(len(differences), counted) - 1)

    def over_rows(self, first: str, second: str, corrected: bool = True) -> Difference | None:
        held = self.held
        if (gap := self._bootstrap.between(first, second, held.sample.size)) is None:
            return None
        if corrected and not has_few_folds(held):
            # The same allowance for shared training rows that the corrected t-test makes.
            gap = replace(gap, error=gap.error * (1 + held.plan.folds * self.overlap) ** 0.5)
        in_time = corrected and has_few_folds(held) and held.plan.scheme == "time" and held.done > 1
        return self._in_time_order(gap, first, second) if in_time else gap

    def _in_time_order(self, gap: Difference, first: str, second: str) -> Difference:
        """A gap is no surer than in the last period, nor than the better model's gain on guessing there.

        The first periods' models had few rows and no calibrator. With no such gain, the final calibrators
        bring every model back to guessing.
        """
        direction = 1 if METRICS[self.metric].better == "higher" else -1
        better, worse = (first, second) if gap.mean * direction > 0 else (second, first)
        rivals = {worse, BASELINE} & self.outcomes.keys()
        gains = [self._last_period.over_rows(better, rival, corrected=False) for rival in rivals]
        certainty = min(0.0 if gain is None else gain.statistic * direction for gain in gains)
        return replace(gap, error=max(gap.error, abs(gap.mean) / max(certainty, 1)))

    @cached_property
    def _last_period(self) -> "Gaps":
        held, rows = self.held, self.held.splits == self.held.done - 1
        last = HeldOut(held.task, replace(held.plan, splits=held.plan.splits[held.done - 1 : held.done]), 1)
        outcomes = {name: each.take(np.flatnonzero(rows)) for name, each in self.outcomes.items()}
        return Gaps(outcomes, last, self.metric, self.seed)

    @cached_property
    def _bootstrap(self) -> PairedBootstrap:
        return PairedBootstrap(self.outcomes, self.metric, self.held.sample, self.seed)


def _by_split(outcomes: Outcomes, held: HeldOut, metric: str) -> Array:
    edges = np.searchsorted(held.splits, np.arange(held.done + 1))
    parts = map(slice, edges[:-1], edges[1:])
    weights = held.weights
    return np.array(
        [Scorer(outcomes.take(at), None if weights is None else weights[at]).value(metric) for at in parts]
    )
