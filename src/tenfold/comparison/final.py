"""The final fit, on every row."""

from collections.abc import Callable

from tenfold.comparison.recipe import Recipe
from tenfold.data.task import Task
from tenfold.errors import TenfoldError
from tenfold.features.codebook import Codebook
from tenfold.model.delivered import Delivered
from tenfold.model.handover import Handover
from tenfold.model.predictor import Member, Predictor
from tenfold.model.scores import Link
from tenfold.validation.executors import Executor
from tenfold.validation.fitting import Job


def fit_final(
    recipe: Recipe,
    task: Task,
    codebook: Codebook,
    executor: Executor,
    handover: Handover | None = None,
    seconds: Callable[[str], float] = lambda name: 0.0,
) -> Delivered:
    jobs = [Job(candidate, None) for candidate in sorted(recipe.candidates, key=lambda c: -seconds(c.name))]
    fits = {job.candidate.name: fit for job, fit in executor.run(jobs)}
    members = []
    for candidate, calibrator in zip(recipe.candidates, recipe.calibrators, strict=True):
        fit = fits[candidate.name]
        if fit.fitted is None:
            raise TenfoldError(
                f"{candidate.name} failed when fitted to all rows ({fit.failure}). "
                "Leave it out of --models, or choose another model with --deliver."
            )
        members.append(Member(candidate.name, fit.fitted, calibrator))
    link = Link(len(task.target.classes), task.target.any_of)
    learners = [candidate.learner for candidate in recipe.candidates]
    return Delivered(
        recipe.name,
        task.target,
        codebook,
        Predictor(link, task.class_shares, tuple(members), recipe.blend),
        recipe.rule,
        embeds_rows=any(learner.embeds_rows for learner in learners),
        handover=handover if any(learner.style is None for learner in learners) else None,
    )
