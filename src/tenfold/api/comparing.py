"""`tenfold.compare`, and opening what it stored."""

import inspect
import os
from collections.abc import Iterable
from pathlib import Path
from time import monotonic
from typing import Any

from tenfold.api import arguments
from tenfold.api.arguments import Assignments, Names
from tenfold.api.model import Model
from tenfold.api.result import Result
from tenfold.comparison.delivery import model_of_run
from tenfold.comparison.job import run_comparison
from tenfold.comparison.options import Options
from tenfold.comparison.race import Observer
from tenfold.comparison.run import read_run
from tenfold.comparison.setup import set_up
from tenfold.data.task import Roles
from tenfold.report.progress import ProgressBar
from tenfold.store import model_file
from tenfold.store.run_folder import RunFolder

DEFAULT_PARENT = Path("tenfold-runs")


def compare(
    data: Any,
    target: Any = None,
    *,
    labels: Names = None,
    hierarchy: Names = None,
    positive: object = None,
    weight: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    missing: Names = None,
    drop: Names = None,
    kind: Assignments = None,
    order: Assignments = None,
    models: Any = None,
    effort: str = "normal",
    race: bool = True,
    calibrate: bool = True,
    deliver: str = "best",
    final: str = "refit",
    select: str | None = None,
    discretize: str | None = None,
    balance: str | None = None,
    validation: str = "kfold",
    folds: int | None = None,
    repeats: int | None = None,
    group: str | None = None,
    time: str | None = None,
    fold_column: str | None = None,
    test_share: float | None = None,
    test: Any = None,
    splits: Any = None,
    metric: str | None = None,
    beta: float = 2.0,
    cost: Any = None,
    threshold: float | str | None = None,
    by: Names = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: Any = None,
    time_limit: float | None = None,
    seed: int = 0,
    curves: bool = False,
) -> Result:
    """Compare classifiers on a labelled table, and return the verdict with a fitted model.

    `data` is a path, "example:iris", "example:credit", a polars or pandas frame, or `(X, y)`.
    The keywords mirror the options of `tenfold compare`. Nothing is written unless `out` names a folder.
    Bad input raises `TenfoldError` before any fitting.
    """
    return compare_with(locals(), ProgressBar())


def compare_with(given: dict[str, Any], observer: Observer, default_folder: bool = False) -> Result:
    defaults = {name: parameter.default for name, parameter in inspect.signature(compare).parameters.items()}
    values = defaults | given
    changed = {
        name: arguments.recorded(value)
        for name, value in values.items()
        if value is not None and not (isinstance(value, str | int | float) and value == defaults[name])
    }
    values["started"] = monotonic()
    out = values.pop("out")
    reading = arguments.read_options(
        *map(values.pop, ("encoding", "separator", "decimal", "sheet", "missing"))
    )
    table, source, target = arguments.labelled_table(values.pop("data"), values.pop("target"), reading)
    roles = Roles(
        target=target,
        labels=arguments.names(values.pop("labels")),
        hierarchy=arguments.names(values.pop("hierarchy")),
        positive=values.pop("positive"),
        weight=arguments.name(values.pop("weight")),
        group=arguments.name(values.pop("group")),
        time=arguments.name(values.pop("time")),
        fold_column=arguments.name(values.pop("fold_column")),
        drop=arguments.names(values.pop("drop")),
        kind=arguments.kinds(values.pop("kind")),
        order=arguments.orders(values.pop("order")),
    )
    in_default = out is None and default_folder
    folder = DEFAULT_PARENT if in_default else None if out is None else Path(out).expanduser()
    test = arguments.test_table(values.pop("test"), target, reading)
    values["by"] = arguments.names(values["by"])
    setup = set_up(table, source, roles, Options(**values, out=folder, out_is_parent=in_default), test)
    del table
    run, model = run_comparison(setup, observer, changed)
    result = Result(run, lambda: model)
    if files := run.summary.files:
        result.report(files.report)
    return result


def load_run(folder: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> Result:
    """Open a run folder, with no fitting. Its model is loaded when it is first used."""
    stored = RunFolder(Path(folder).expanduser())
    run = read_run(stored)
    return Result(run, lambda: model_of_run(stored, run, trusted))


def load_model(file: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> Model:
    """Open a model file, or a run folder's model. Types of your own load only if named in `trusted`."""
    path = Path(file).expanduser()
    return (
        load_run(path, trusted=trusted).model
        if path.is_dir()
        else Model(model_file.load_model(path, trusted))
    )
