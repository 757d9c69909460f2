"""Each model's error on rows that it was fitted to, and the bootstrap estimates that use it."""

from dataclasses import replace

import numpy as np

from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.race import Runner
from tenfold.comparison.recipe import Recipe
from tenfold.data.task import class_totals
from tenfold.inference.bootstrap_errors import error_632, error_632_plus, mean_of_means, uninformed_error
from tenfold.scoring.outcomes import Outcomes, required


class TrainingSample:
    """Each split's sample of its own training rows, laid end to end."""

    def __init__(self, held: HeldOut, runners: list[Runner]) -> None:
        splits, task = held.plan.splits[: held.done], held.task
        rows = np.concatenate([split.sampled_rows(len(task.truth)) for split in splits])
        self.held, self.truth = held, task.truth[rows]
        self.weights = None if task.weights is None else task.weights[rows]
        self.scores = {
            runner.candidate.name: np.concatenate(
                [runner.fits[split].scores[len(split.test) :] for split in splits]
            )
            for runner in runners
        }

    def errors(self, recipe: Recipe, outcomes: Outcomes) -> tuple[float, dict[str, float]]:
        """The training error; and under the bootstrap, the .632 errors."""
        held = self.held
        probabilities = np.tile(held.task.class_shares, (len(self.truth), 1))
        if recipe.blend is None and recipe.rule.costs is None and recipe.rule.cutoffs is None:
            # Calibration would hide what a learner memorized. Costs and cut-offs, though, need it.
            recipe = replace(recipe, calibrators=(None,) * len(recipe.candidates))
        if recipe.candidates:
            raw = [self.scores[candidate.name] for candidate in recipe.candidates]
            probabilities = recipe.probabilities(raw, held.link)
        decisions = recipe.rule.decide(probabilities)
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
