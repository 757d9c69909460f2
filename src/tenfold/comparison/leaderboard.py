"""The models that finished, with their cross-fitted predictions, in order of merit."""

from dataclasses import dataclass, replace

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.held_out import HeldOut, Pools, cross_fit, cross_fit_rule
from tenfold.comparison.race import Trial
from tenfold.data.task import class_totals
from tenfold.inference.bootstrap import error_632, error_632_plus, mean_of_means, uninformed_error
from tenfold.inference.selection import merit
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.runtime.scores import LogPool
from tenfold.scoring.metrics import Scorer
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.training.model_spec import ModelSpec
from tenfold.training.objective import Objective

BLEND_SIMPLICITY = 1000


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
    def simplicity(self) -> int:
        if self.spec.blend:
            return BLEND_SIMPLICITY
        return sum(candidate.learner.simplicity for candidate in self.spec.candidates)


def make_entries(
    trials: list[Trial], held: HeldOut, objective: Objective, calibrate: bool, blend: bool
) -> list[ScoredModel]:
    """The baseline, each runner, and the blend."""
    rule = objective.rule
    specs = [ModelSpec(BASELINE, rule)]
    probabilities = [np.tile(held.task.class_shares, (len(held.rows), 1))]
    if trials:
        blend = blend and len(trials) > 1
        fitted, pools = cross_fit([trial.held_out_scores(held) for trial in trials], held, calibrate, blend)
        probabilities += fitted
        for trial, calibrator in zip(trials, pools.calibrators, strict=True):
            specs.append(ModelSpec(trial.candidate.name, rule, (trial.candidate,), (calibrator,)))
        if pools.blend is not None:
            specs.append(_blend_spec(ModelSpec(BLEND, rule), trials, pools, pools.blend))
    training = TrainingSample(held, trials)
    seconds = {trial.candidate.name: trial.seconds for trial in trials}
    entries = []
    for spec, each in zip(specs, probabilities, strict=True):
        # The baseline makes the best constant decision, which a cut-off meant for real scores is not.
        asked = objective if spec.candidates else replace(objective, threshold=None)
        decisions, rule = cross_fit_rule(each, held, asked)
        spec, outcomes = replace(spec, rule=rule), held.outcomes(objective, each, decisions)
        spent = sum(seconds[candidate.name] for candidate in spec.candidates)
        entries.append(ScoredModel(spec, held, outcomes, spent, *training.errors(spec, outcomes)))
    return entries


def ranked(
    entries: list[ScoredModel], objective: Objective, weights: Array | None, by: str | None = None
) -> list[ScoredModel]:
    """Best first, and of equals the simpler. `by` names a bootstrap error to use in place of the metric."""

    def order(entry: ScoredModel) -> tuple[float, int]:
        value = (
            entry.bootstrap_errors[by] if by else Scorer(entry.outcomes, weights).value(objective.metric_name)
        )
        return -float(merit(np.asarray(value), objective.metric)), entry.simplicity

    return sorted(entries, key=order)


def _blend_spec(spec: ModelSpec, trials: list[Trial], pools: Pools, blend: LogPool) -> ModelSpec:
    """Members with no weight need no final fit."""
    used = np.flatnonzero(blend.weights > 0) if blend.weights.any() else np.array([0])
    return replace(
        spec,
        candidates=tuple(trials[index].candidate for index in used),
        calibrators=tuple(pools.calibrators[index] for index in used),
        blend=LogPool(blend.weights[used], blend.bias),
    )


class TrainingSample:
    """Each split's sample of its own training rows, laid end to end."""

    def __init__(self, held: HeldOut, trials: list[Trial]) -> None:
        splits, task = held.plan.splits[: held.done], held.task
        rows = np.concatenate([split.sampled_rows(len(task.truth)) for split in splits])
        self.held, self.truth = held, task.truth[rows]
        self.weights = None if task.weights is None else task.weights[rows]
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
            # Calibration would hide what a learner memorized. Costs and cut-offs, though, need it.
            spec = replace(spec, calibrators=(None,) * len(spec.candidates))
        if spec.candidates:
            raw = [self.scores[candidate.name] for candidate in spec.candidates]
            probabilities = spec.probabilities(raw, held.link)
        decisions = spec.rule.decide(probabilities)
        wrong = (decisions != self.truth).reshape(len(decisions), -1).mean(axis=1)
        training = float(np.average(wrong, weights=self.weights))
        if held.plan.scheme != "bootstrap" or outcomes.any_of:
            return training, {}
        missed = required(outcomes.decisions, "decisions") != outcomes.truth
        predicted = class_totals(decisions, outcomes.classes, self.weights)
        uninformed = uninformed_error(held.task.class_shares, predicted / predicted.sum())
        return training, {
            "error_632": error_632(mean_of_means(missed, held.splits, held.weights), training),
            "error_632_plus": error_632_plus(
                mean_of_means(missed, held.rows, held.weights), training, uninformed
            ),
        }
