"""Everything that is settled, and can be refused, before any fitting."""

import hashlib
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold.comparison.final import MOST_AVERAGED
from tenfold.comparison.lineup import Lineup, make_lineup
from tenfold.comparison.options import Options
from tenfold.comparison.planning import make_plan
from tenfold.comparison.storing import task_fingerprint
from tenfold.comparison.untouched import Untouched, read_test_set
from tenfold.data.roles import Roles
from tenfold.data.table import Table
from tenfold.data.task import Task, make_task
from tenfold.errors import TenfoldError
from tenfold.features.block import Block, take_rows
from tenfold.features.codebook import Codebook
from tenfold.inference.bootstrap_errors import BOOTSTRAP_METRICS
from tenfold.model.handover import Handover
from tenfold.model.question import Question
from tenfold.model.scores import Link
from tenfold.model.training import Rows
from tenfold.store.run_folder import RunFolder
from tenfold.validation.fitting import Problem
from tenfold.validation.plan import Plan


@dataclass(frozen=True, eq=False)
class Setup:
    options: Options
    task: Task
    question: Question
    plan: Plan
    lineup: Lineup
    deliver: str
    codebook: Codebook
    handover: Handover | None
    problem: Problem
    data_fingerprint: str
    ranking: str | None  # a bootstrap error that orders the leaderboard in place of the plain one
    by: tuple[str, ...]
    test: Untouched | None

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256((self.data_fingerprint + self.plan.fingerprint).encode()).hexdigest()

    @property
    def folder(self) -> RunFolder | None:
        out = self.options.out
        if out is not None and self.options.out_is_parent:
            stem = re.sub(r"\W+", "_", self.task.name.removeprefix("example:").partition(".")[0])
            out = out / f"{stem[:24] or 'data'}-{self.fingerprint[:8]}"
        return None if out is None else RunFolder(out)


def set_up(
    table: Table, source: Any, roles: Roles, options: Options, test: tuple[Table, Any] | None = None
) -> Setup:
    task = make_task(table, roles)
    ranking = next((name for name in BOOTSTRAP_METRICS if name == str(options.metric).lower()), None)
    metric = "error" if ranking else options.metric
    question = Question.asked(task.target, metric, options.cost, options.threshold, options.beta)
    plan = make_plan(task, options)
    _check_scheme(plan, question, ranking, options.final)
    by = tuple(dict.fromkeys(table.find(name, "--by") for name in options.by))
    codebook = Codebook.of(task.frame, task.columns)
    block = codebook.encode(task.frame)
    training_rows = len(plan.splits[-1].training_rows(len(block)))
    lineup = make_lineup(options, task.target, block, training_rows)
    deliver = options.deliver
    if deliver not in ("best", "simplest"):
        deliver = lineup.find(deliver, "--deliver")
    handover = None
    if any(candidate.learner.style is None for candidate in lineup.candidates):
        handover = Handover.of(source, table, (*task.columns, *task.unusable))
        places = {column.name: place for place, column in enumerate(handover.columns)}
        frame = take_rows(handover.frame(source, table), task.rows)
        block = replace(
            block, frame=frame, frame_places=tuple(places[column.name] for column in task.columns)
        )
    problem = make_problem(task, block, options.seed)
    fingerprint = task_fingerprint(task, block)
    untouched = test and read_test_set(*test, task, codebook, block)
    return Setup(
        options,
        task,
        question,
        plan,
        lineup,
        deliver,
        codebook,
        handover,
        problem,
        fingerprint,
        ranking,
        by,
        untouched,
    )


def _check_scheme(plan: Plan, question: Question, ranking: str | None, final: str) -> None:
    if ranking and plan.scheme != "bootstrap":
        raise TenfoldError(f"{ranking} comes from the bootstrap. Add `--validation bootstrap`.")
    if plan.scheme == "loo" and question.metric.needs == "ranking":
        raise TenfoldError(
            f"Leave-one-out has no {question.metric.label}: each fit scores one row, and scores of different "
            "fits cannot be ranked fairly. Use folds, or another --metric."
        )
    if final == "average" and len(plan.splits) > MOST_AVERAGED:
        raise TenfoldError(
            f"--final average would keep {len(plan.splits):,} models, and the limit is {MOST_AVERAGED}. "
            "Use fewer splits, or `--final refit`."
        )


def make_problem(task: Task, block: Block, seed: int) -> Problem:
    link = Link(len(task.target.classes), task.target.any_of)
    units = np.arange(len(block)) if task.groups is None else task.groups
    return Problem(Rows(block, task.truth, task.weights, units), link, task.target.path_codes(), int(seed))
