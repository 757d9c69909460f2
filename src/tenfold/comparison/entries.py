"""The models that finished, with their cross-fitted predictions, in order of merit."""

from dataclasses import dataclass, replace

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.cross_fitting import Mixes, cross_fit
from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.race import Runner
from tenfold.comparison.recipe import Recipe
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
    outcomes: Outcomes
    simplicity: int
    seconds: float
    train_error: float

    @property
    def name(self) -> str:
        return self.recipe.name


def make_entries(
    runners: list[Runner], held: HeldOut, question: Question, calibrate: bool, blend: bool
) -> list[Entry]:
    """Best first. Of equals, the simpler comes first."""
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
    training = _TrainingSample(held, runners, question)
    seconds = {runner.candidate.name: sum(fit.seconds for fit in runner.fits.values()) for runner in runners}
    entries = []
    for recipe, each in zip(recipes, probabilities, strict=True):
        outcomes = held.outcomes(question, each, rule.decide(each))
        simplicity = (
            BLEND_SIMPLICITY if recipe.blend else sum(c.learner.simplicity for c in recipe.candidates)
        )
        spent = sum(seconds[candidate.name] for candidate in recipe.candidates)
        entries.append(Entry(recipe, outcomes, simplicity, spent, training.error(recipe)))
    return ranked(entries, question, held.weights)


def ranked(entries: list[Entry], question: Question, weights: Array | None) -> list[Entry]:
    def order(entry: Entry) -> tuple[float, int]:
        value = Tally(entry.outcomes, weights).value(question.metric_name)
        return -float(merit(value, question.metric)), entry.simplicity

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


class _TrainingSample:
    """Each split's sample of its own training rows, laid end to end."""

    def __init__(self, held: HeldOut, runners: list[Runner], question: Question) -> None:
        splits, total = held.plan.splits[: held.done], len(held.task.truth)
        self.held, self.question = held, question
        self.rows = np.concatenate(
            [split.training_rows(total)[split.training_sample(total)] for split in splits]
        )
        self.scores = {
            runner.candidate.name: np.concatenate(
                [runner.fits[at].scores[len(split.test) :] for at, split in enumerate(splits)]
            )
            for runner in runners
        }

    def error(self, recipe: Recipe) -> float:
        task = self.held.task
        probabilities = np.tile(task.class_shares, (len(self.rows), 1))
        if recipe.candidates:
            raw = [self.scores[candidate.name] for candidate in recipe.candidates]
            probabilities = recipe.probabilities(raw, self.held.link)
        outcomes = self.question.outcomes(
            task.truth[self.rows], probabilities, recipe.rule.decide(probabilities)
        )
        weights = None if task.weights is None else task.weights[self.rows]
        return float(Tally(outcomes, weights).value("hamming_loss" if task.target.any_of else "error"))
