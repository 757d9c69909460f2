"""Everything that is settled, and can be refused, before any fitting."""

import hashlib
import re
from dataclasses import dataclass, replace
from typing import Any

from tenfold.comparison.lineup import Lineup, make_lineup
from tenfold.comparison.options import Options
from tenfold.comparison.planning import make_plan
from tenfold.comparison.storing import task_fingerprint
from tenfold.data.roles import Roles
from tenfold.data.table import Table
from tenfold.data.task import Task, make_task
from tenfold.features.block import Block, take_rows
from tenfold.features.codebook import Codebook
from tenfold.model.handover import Handover
from tenfold.model.question import Question
from tenfold.model.scores import Link
from tenfold.store.run_folder import RunFolder
from tenfold.validation.fitting import Problem
from tenfold.validation.plan import Plan, Split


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


def set_up(table: Table, source: Any, roles: Roles, options: Options) -> Setup:
    task = make_task(table, roles)
    question = Question.asked(task.target, options.metric)
    plan = make_plan(task, options)
    codebook = Codebook.of(task.frame, task.columns)
    block = codebook.encode(task.frame)
    training_rows = len(plan.splits[-1].training_rows(len(block)))
    lineup = make_lineup(options.models, options.effort, task.target, block, training_rows)
    deliver = options.deliver
    if deliver not in ("best", "simplest"):
        deliver = lineup.find(deliver, "--deliver")
    handover = None
    if any(candidate.learner.style is None for candidate in lineup.candidates):
        handover = Handover.of(source, table, (*task.columns, *task.unusable))
        block = replace(block, frame=take_rows(handover.frame(source, table), task.rows))
    problem = make_problem(task, block, plan.splits, options.seed)
    fingerprint = task_fingerprint(task, block)
    return Setup(options, task, question, plan, lineup, deliver, codebook, handover, problem, fingerprint)


def make_problem(task: Task, block: Block, splits: tuple[Split, ...], seed: int) -> Problem:
    link = Link(len(task.target.classes), task.target.any_of)
    return Problem(block, task.truth, task.weights, link, splits, int(seed))
