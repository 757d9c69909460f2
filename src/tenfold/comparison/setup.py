"""Everything that is settled, and can be refused, before any fitting."""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold.comparison.lineup import Lineup, deployable, make_lineup
from tenfold.comparison.sample import Sample
from tenfold.comparison.test_set import TestSet, read_test_set
from tenfold.data.frames import pandas_index
from tenfold.data.privacy import without_rare_values
from tenfold.data.table import Table
from tenfold.data.task import Roles, Task, make_task
from tenfold.errors import TenfoldError
from tenfold.explain.scorecard import read_reason_texts
from tenfold.inference.requirements import (
    BEATS_BASELINE,
    FACTS,
    Requirement,
    read_requirements,
    required_metrics,
)
from tenfold.learners.candidate import Candidate
from tenfold.options import Options
from tenfold.runtime.embedding import SentenceEncoder
from tenfold.runtime.frame_adapter import FrameAdapter
from tenfold.runtime.schema import FeatureBlock, InputSchema, take_rows
from tenfold.scoring.metrics import BOOTSTRAP_ERRORS, find_metric
from tenfold.store.run_folder import RunFolder
from tenfold.training.fit import Problem, make_problem
from tenfold.training.objective import Objective
from tenfold.validation.splits import (
    SplitPlan,
    bootstrap,
    by_fold_column,
    expanding_window,
    from_user,
    holdout,
    kfold,
    last_period,
    leave_one_out,
)

RESAMPLES = 50
TEST_SHARE = 0.3
# Beyond so many rows, fewer folds give as narrow an interval.
FOLDS_BY_ROWS = ((2000, 10), (200_000, 5), (float("inf"), 3))
QUICK_FOLDS_BY_ROWS = ((2000, 5), (float("inf"), 3))
# Repeats average out the luck of the folds, of which a large table has little.
THOROUGH_REPEATS_BY_ROWS = ((500, 2), (float("inf"), 1))

MOST_AVERAGED = 200


@dataclass(frozen=True, eq=False)
class Setup:
    options: Options
    task: Task
    objective: Objective
    plan: SplitPlan
    lineup: Lineup
    deliver: str
    schema: InputSchema
    frame_adapter: FrameAdapter | None
    problem: Problem
    whole_block: FeatureBlock  # with the rare values that no fit sees, for the warnings
    data_fingerprint: str
    ranking: str | None  # a bootstrap error that orders the leaderboard in place of the plain one
    by: tuple[str, ...]
    test: TestSet | None
    requirements: list[Requirement]
    reason_texts: dict[str, str]
    sample: Sample | None = None  # where the task's rows are a sample of the table

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256((self.data_fingerprint + self.plan.fingerprint).encode()).hexdigest()

    def calibrates(self, candidate: Candidate) -> bool:
        return self.options.calibrate and not candidate.learner.textbook

    @property
    def reported(self) -> list[str]:
        """The metrics that the verdict estimates."""
        return list(dict.fromkeys([*self.objective.validation_metrics, *required_metrics(self.requirements)]))

    @property
    def folder(self) -> RunFolder | None:
        out = self.options.out
        if out is not None and self.options.out_is_parent:
            stem = re.sub(r"\W+", "_", self.task.name.removeprefix("example:").partition(".")[0])
            out = out / f"{stem[:24] or 'data'}-{self.fingerprint[:8]}"
        return None if out is None else RunFolder(out)


def set_up(
    table: Table,
    source: Any,
    roles: Roles,
    options: Options,
    test: tuple[Table, Any] | None = None,
    sample: Sample | None = None,
) -> Setup:
    task, left_out = deployable(make_task(table, roles), options)
    if sample is not None:
        task = sample.weighted(task)
    ranking = next((name for name in BOOTSTRAP_ERRORS if name == str(options.metric).lower()), None)
    metric = "error" if ranking else options.metric
    objective = Objective.asked(task.target, metric, options.cost, options.threshold, options.beta)
    objective, amounts = objective.measured(table, task.rows)
    task = replace(task, amounts=amounts, index=pandas_index(source, task.rows))
    requirements = requirements_of(options)
    for name in required_metrics(requirements):
        find_metric(name, objective.empty())
    plan = make_plan(task, options)
    _check_scheme(plan, objective, ranking, options.final)
    by = tuple(dict.fromkeys(table.find(name, "--by") for name in options.by))
    whole_schema = make_schema(task, options.deploy, options.embed)
    whole_block = whole_schema.encode(task.frame)
    schema, block = whole_schema.without_rare_values(whole_block)
    training_rows = len(plan.splits[-1].training_rows(len(block)))
    lineup = make_lineup(options, task.target, block, training_rows, len(plan.splits))
    lineup = replace(lineup, findings=(*left_out, *lineup.findings))
    deliver = options.deliver
    if deliver not in ("best", "simplest"):
        deliver = lineup.find(deliver, "--deliver")
    frame_adapter = None
    if any(candidate.learner.style is None for candidate in lineup.candidates):
        unusable = (without_rare_values(each, np.full(len(block), -1)) for each in task.unusable)
        frame_adapter = FrameAdapter.of(source, table, (*schema.columns, *unusable))
        places = {column.name: place for place, column in enumerate(frame_adapter.columns)}
        frame = take_rows(frame_adapter.frame(source, table), task.rows)
        block = replace(
            block, frame=frame, frame_places=tuple(places[column.name] for column in task.columns)
        )
    problem = make_problem(task, block, options.seed, plan.training_share)
    lineup = replace(lineup, large=problem.large)
    fingerprint = _data_fingerprint(task, whole_block)
    test_set = test and read_test_set(*test, task, schema, block, objective, by)
    if sample is not None:
        task = replace(task, rows=sample.positions[task.rows])
    return Setup(
        options,
        task,
        objective,
        plan,
        lineup,
        deliver,
        schema,
        frame_adapter,
        problem,
        whole_block,
        fingerprint,
        ranking,
        by,
        test_set,
        requirements,
        read_reason_texts(options.reason_text, task),
        sample,
    )


def requirements_of(options: Options) -> list[Requirement]:
    return read_requirements(options.require, [BEATS_BASELINE] if options.test is None else FACTS)


def make_schema(task: Task, deploy: str | None, embed: str | None = None) -> InputSchema:
    if embed is not None and not any(column.kind == "text" for column in task.columns):
        remedy = (
            "SQL cannot read text" if deploy == "sql" else "To read a column as text, add `--kind NAME=text`"
        )
        raise TenfoldError(f"--embed needs a column of free text, and no feature is one. {remedy}.")
    embedding = None if embed is None else SentenceEncoder.named(embed)
    return InputSchema.of(task.frame, task.columns, ngrams=deploy != "sql", embedding=embedding)


def _check_scheme(plan: SplitPlan, objective: Objective, ranking: str | None, final: str) -> None:
    if ranking and plan.scheme != "bootstrap":
        raise TenfoldError(f"{ranking} comes from the bootstrap. Add `--validation bootstrap`.")
    if plan.scheme == "loo" and objective.metric.needs == "ranking":
        raise TenfoldError(
            f"Leave-one-out has no {objective.metric.label}: each fit scores one row, and scores of "
            "different fits cannot be ranked fairly. Use folds, or another --metric."
        )
    if final == "average" and len(plan.splits) > MOST_AVERAGED:
        raise TenfoldError(
            f"--final average would keep {len(plan.splits):,} models, and the limit is {MOST_AVERAGED}. "
            "Use fewer splits, or `--final refit`."
        )


def make_plan(task: Task, options: Options) -> SplitPlan:
    given = {
        "splits=": options.splits,
        "--fold-column": task.folds,
        "--time": task.times,
        f"--validation {options.validation}": None if options.validation == "kfold" else True,
        "--folds": options.folds,
        "--repeats": options.repeats,
        "--test-share": options.test_share,
    }

    def allow_only(*allowed: str) -> None:
        for option, value in given.items():
            if value is not None and option not in allowed:
                raise TenfoldError(f"{option} does not go with {allowed[0]}. Leave out one of the two.")

    seed, share = options.seed, options.test_share or TEST_SHARE
    if options.splits is not None:
        allow_only("splits=")
        return from_user(task, options.splits, len(task.rows) + task.reading.unlabelled, seed)
    if task.folds is not None:
        allow_only("--fold-column")
        return by_fold_column(task, task.folds)
    if task.times is not None and options.validation == "holdout":
        allow_only("--time with a holdout", "--time", "--validation holdout", "--test-share")
        return last_period(task, task.times, share)
    if task.times is not None:
        allow_only("--time", "--folds")
        return expanding_window(task, task.times, folds_wanted(task, options))
    if options.validation == "loo":
        allow_only("--validation loo")
        return leave_one_out(task, seed)
    if options.validation == "bootstrap":
        allow_only("--validation bootstrap", "--repeats")
        return bootstrap(task, options.repeats or RESAMPLES, seed)
    if options.validation == "holdout":
        allow_only("--validation holdout", "--repeats", "--test-share")
        return holdout(task, share, options.repeats or 1, seed)
    allow_only("--validation kfold", "--folds", "--repeats")
    repeats = options.repeats or (
        _for_size(task, THOROUGH_REPEATS_BY_ROWS) if options.effort == "thorough" else 1
    )
    return kfold(task, folds_wanted(task, options), repeats, seed)


def folds_wanted(task: Task, options: Options) -> int:
    by_rows = QUICK_FOLDS_BY_ROWS if options.effort == "quick" else FOLDS_BY_ROWS
    return options.folds or _for_size(task, by_rows)


def _for_size(task: Task, by_rows: tuple[tuple[float, int], ...]) -> int:
    return next(count for rows, count in by_rows if len(task.truth) <= rows)


def fewer_folds_for_size(task: Task, options: Options, plan: SplitPlan) -> bool:
    by_default = options.folds is None and task.folds is None and plan.scheme in ("kfold", "time")
    return by_default and len(task.truth) > FOLDS_BY_ROWS[0][0]


def _data_fingerprint(task: Task, block: FeatureBlock) -> str:
    """Of all that a fit can see. The file's name and dialect play no part."""
    described = [[column.name, column.kind, column.levels] for column in (*task.columns, *task.unusable)]
    digest = hashlib.sha256(
        json.dumps([described, task.target.names, task.target.paths, block.terms]).encode()
    )
    counts = [
        part for matrix in block.counts.values() for part in (matrix.data, matrix.indices, matrix.indptr)
    ]
    counts += [each for each in (task.times, task.train_before) if each is not None]  # for the inner splits
    for array in (block.values, task.truth, task.weights, task.groups, *counts, *block.vectors.values()):
        digest.update(b"none" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
