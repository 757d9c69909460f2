"""The fits behind the delivered model: one on every row, or the splits' own, to be averaged."""

from dataclasses import replace

import numpy as np

from tenfold.comparison.heldout import HeldOut
from tenfold.comparison.recipe import Recipe
from tenfold.errors import TenfoldError
from tenfold.features.block import Block
from tenfold.features.codebook import Codebook
from tenfold.model.cutoffs import operating_points
from tenfold.model.delivered import Delivered
from tenfold.model.drift import Profile
from tenfold.model.handover import Handover
from tenfold.model.predictor import Member, Predictor
from tenfold.model.question import Question
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.validation.fitting import Fit, Job
from tenfold.validation.plan import Plan

MOST_AVERAGED = 200


def averaged(recipe: Recipe, outcomes: dict[str, Outcomes], held: HeldOut) -> Recipe:
    """Each split's model weighs as much as one less its held-out error, smoothed for splits of few rows."""
    weights = np.ones(len(held.rows)) if held.weights is None else held.weights
    shares = []
    for candidate in recipe.candidates:
        own = outcomes[candidate.name]
        right = (required(own.decisions, "decisions") == own.truth).reshape(len(weights), -1).mean(axis=1)
        accuracy = (np.bincount(held.splits, right * weights) + 1) / (np.bincount(held.splits, weights) + 2)
        shares.append(tuple((accuracy / accuracy.sum()).tolist()))
    return replace(recipe, split_shares=tuple(shares))


def final_jobs(recipe: Recipe, plan: Plan) -> list[Job]:
    splits = plan.splits[: len(recipe.split_shares[0])] if recipe.split_shares else [None]
    return [Job(candidate, split, keep=True) for split in splits for candidate in recipe.candidates]


def assemble(
    recipe: Recipe,
    fits: dict[Job, Fit],
    held: HeldOut,
    question: Question,
    outcomes: Outcomes,
    codebook: Codebook,
    training: Block,
    handover: Handover | None = None,
) -> Delivered:
    """`fits` are those of `final_jobs`, with each candidate's splits in order."""
    members = []
    for at, (candidate, calibrator) in enumerate(zip(recipe.candidates, recipe.calibrators, strict=True)):
        own = [fit for job, fit in fits.items() if job.candidate is candidate]
        if failure := next((fit.failure for fit in own if fit.failure), None):
            raise TenfoldError(
                f"{candidate.name} failed in its final fit ({failure}). "
                "Leave it out of --models, or choose another model with --deliver."
            )
        shares = recipe.split_shares[at] if recipe.split_shares else (1.0,)
        linear = candidate.learner.linear and not candidate.top_down
        members.append(
            Member(candidate.name, tuple(fit.fitted for fit in own if fit.fitted), shares, linear, calibrator)
        )
    learners = [candidate.learner for candidate in recipe.candidates]
    curves = (
        question.curves(held.truth, required(outcomes.probabilities, "scores"), held.weights)
        if held.link.odds
        else []
    )
    return Delivered(
        recipe.name,
        question.target,
        codebook,
        Predictor(held.link, held.task.class_shares, tuple(members), recipe.blend),
        recipe.rule,
        embeds_rows=any(learner.embeds_rows for learner in learners),
        handover=handover if any(learner.style is None for learner in learners) else None,
        operating_points=tuple(map(operating_points, curves)),
        profile=Profile.of(training),
    )
