"""The fits that follow the verdict: the model itself, and those that explain it. They run as one batch."""

from tenfold.comparison import final
from tenfold.comparison.importance import Importance
from tenfold.comparison.learning_curves import LearningCurves
from tenfold.comparison.run import Run
from tenfold.comparison.setup import Setup
from tenfold.learners.candidate import Candidate
from tenfold.model.delivered import Delivered
from tenfold.model.description import describe
from tenfold.validation.executors import Executor, Limit
from tenfold.validation.fitting import Job

MOST_DESCRIBED_SECONDS = 5


def deliver(setup: Setup, run: Run, executor: Executor, limit: Limit) -> Delivered:
    """Adds the explanations to the run's summary. The limit stops those, and never the model's own fits."""
    candidates = {candidate.name: candidate for candidate in setup.lineup.candidates}
    finished = [candidates[name] for name in run.outcomes if name in candidates]
    needed = final.final_jobs(run.recipe, setup.plan)
    on_all_rows = {job.candidate: job for job in needed if job.split is None}
    described = {
        each.name: on_all_rows.get(each) or Job(each, None, keep=True)
        for each in _readable(setup, run, finished)
    }
    importance = Importance.planned(setup, run.recipe)
    curves = LearningCurves.planned(setup, run.recipe, finished) if setup.options.curves else None
    extras = [
        *importance.jobs,
        *(curves.jobs if curves else []),
        *(job for job in described.values() if job not in needed),
    ]
    needed.sort(key=lambda job: -setup.lineup.seconds[job.candidate.name])
    if limit == Limit():
        fits = dict(executor.run([*needed, *extras]))
    else:
        fits = dict(executor.run(needed)) | dict(executor.run(extras, limit))

    outcomes = run.outcomes[run.recipe.name]
    own = {job: fits[job] for job in needed}
    model = final.assemble(
        run.recipe,
        own,
        run.held,
        run.question,
        outcomes,
        setup.codebook,
        setup.problem.rows.block,
        setup.handover,
    )
    descriptions = {
        name: describe([fitted], [1], setup.codebook, setup.task.target)
        for name, job in described.items()
        if (fitted := fits[job].fitted)
    }
    if run.recipe.split_shares and run.recipe.blend is None:
        descriptions |= model.descriptions()
    run.summary["descriptions"] = {name: lines for name, lines in descriptions.items() if lines}
    run.summary["importance"] = importance.summary(fits)
    run.summary["curves"] = curves and curves.summary(fits)
    return model


def _readable(setup: Setup, run: Run, finished: list[Candidate]) -> list[Candidate]:
    """The best of each learner that can be printed, and the delivered model if it can."""
    readable = [each for each in finished if each.learner.readable and not each.top_down]
    best = {each.kind: each for each in reversed(readable)}
    named = setup.options.models is not None
    return [
        each
        for at, each in enumerate(readable)
        if each.name == run.recipe.name
        or (
            best[each.kind] is each
            and (named or not at or setup.lineup.seconds[each.name] < MOST_DESCRIBED_SECONDS)
        )
    ]
