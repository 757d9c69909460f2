"""The models that finished, with their cross-fitted predictions, in order of merit."""

from dataclasses import dataclass, replace

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.cross_fitting import Mixes, cross_fit, cross_fit_rule
from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.race import Runner
from tenfold.comparison.recipe import Recipe
from tenfold.comparison.training_error import TrainingSample
from tenfold.inference.selection import merit
from tenfold.learners.catalog import BASELINE, BLEND
from tenfold.model.mixing import Mix
from tenfold.model.question import Question
from tenfold.scoring.outcomes import Outcomes
from tenfold.scoring.tally import Tally

BLEND_SIMPLICITY = 1000


@dataclass(frozen=True, eq=False)
class Entry:
    recipe: Recipe
    held: HeldOut
    outcomes: Outcomes
    seconds: float
    train_error: float
    bootstrap_errors: dict[str, float]

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def simplicity(self) -> int:
        if self.recipe.blend:
            return BLEND_SIMPLICITY
        return sum(candidate.learner.simplicity for candidate in self.recipe.candidates)


def make_entries(
    runners: list[Runner], held: HeldOut, question: Question, calibrate: bool, blend: bool
) -> list[Entry]:
    """The baseline, each runner, and the blend."""
    rule = question.rule
    recipes = [Recipe(BASELINE, rule)]
    probabilities = [np.tile(held.task.class_shares, (len(held.rows), 1))]
    if runners:
        blend = blend and len(runners) > 1
        fitted, mixes = cross_fit(
            [runner.held_out_scores(held) for runner in runners], held, calibrate, blend
        )
        probabilities += fitted
        for runner, calibrator in zip(runners, mixes.calibrators, strict=True):
            recipes.append(Recipe(runner.candidate.name, rule, (runner.candidate,), (calibrator,)))
        if mixes.blend is not None:
            recipes.append(_blend_recipe(Recipe(BLEND, rule), runners, mixes, mixes.blend))
    training = TrainingSample(held, runners)
    seconds = {runner.candidate.name: runner.seconds for runner in runners}
    entries = []
    for recipe, each in zip(recipes, probabilities, strict=True):
        # The baseline makes the best constant decision, which a cut-off meant for real scores is not.
        asked = question if recipe.candidates else replace(question, threshold=None)
        decisions, rule = cross_fit_rule(each, held, asked)
        recipe, outcomes = replace(recipe, rule=rule), held.outcomes(question, each, decisions)
        spent = sum(seconds[candidate.name] for candidate in recipe.candidates)
        entries.append(Entry(recipe, held, outcomes, spent, *training.errors(recipe, outcomes)))
    return entries


def ranked(
    entries: list[Entry], question: Question, weights: Array | None, by: str | None = None
) -> list[Entry]:
    """Best first, and of equals the simpler. `by` names a bootstrap error to use in place of the metric."""

    def order(entry: Entry) -> tuple[float, int]:
        value = (
            entry.bootstrap_errors[by] if by else Tally(entry.outcomes, weights).value(question.metric_name)
        )
        return -float(merit(np.asarray(value), question.metric)), entry.simplicity

    return sorted(entries, key=order)


def _blend_recipe(recipe: Recipe, runners: list[Runner], mixes: Mixes, blend: Mix) -> Recipe:
    """Members with no weight need no final fit."""
    used = np.flatnonzero(blend.weights > 0) if blend.weights.any() else np.array([0])
    return replace(
        recipe,
        candidates=tuple(runners[index].candidate for index in used),
        calibrators=tuple(mixes.calibrators[index] for index in used),
        blend=Mix(blend.weights[used], blend.bias),
    )
