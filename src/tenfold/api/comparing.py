"""`tenfold.compare`, its `Result`, and opening what it stored."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from tenfold._declaring import documents
from tenfold.api.arguments import test_table
from tenfold.api.model import Model
from tenfold.api.results import Record, Scored, page_path, write_page
from tenfold.api.sampling import table_or_sample
from tenfold.api.tracking import log_run, open_experiment
from tenfold.arrays import Array, to_json
from tenfold.comparison.delivery import model_of_run, upgraded
from tenfold.comparison.details import effects_of, wrong_rows
from tenfold.comparison.job import run_comparison
from tenfold.comparison.progress import Event, Found, Listener
from tenfold.comparison.run import Run, read_run
from tenfold.comparison.setup import requirements_of, set_up
from tenfold.comparison.significance import family_summary, family_table, pair_summary
from tenfold.data.addresses import is_address, without_password
from tenfold.data.table import ReadOptions
from tenfold.data.task import Task
from tenfold.errors import TenfoldError, suggestion
from tenfold.evaluation.predictions import Predictions
from tenfold.explain.effects import effect_table
from tenfold.explain.importance import MOST_COLUMNS
from tenfold.options import Assignments, CompareOptions, Names, ReadingKeywords, TestOptions
from tenfold.report.comparison import comparison_report, notebook_blocks
from tenfold.report.progress import progress_bar
from tenfold.report.reasons import description_text
from tenfold.report.validation import test_estimate_blocks
from tenfold.runtime.model import FittedModel, prediction_columns, side_by_side, truth_columns
from tenfold.store.model_file import load_model
from tenfold.store.run_folder import MODEL, RunFolder

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from tenfold.report.blocks import Chart, Report


@documents(CompareOptions)
def compare(
    data: Any,
    target: Any = None,
    *,
    labels: Names = None,
    hierarchy: Names = None,
    positive: object = None,
    weight: Any = None,
    join: Any = None,
    as_of: Any = None,
    drop: Names = None,
    kind: Assignments = None,
    order: Assignments = None,
    models: Any = None,
    effort: str = "normal",
    race: bool = True,
    calibrate: bool = True,
    deliver: str = "best",
    final: str = "refit",
    deploy: str | None = None,
    monotone: Assignments = None,
    cuts: Assignments = None,
    reason_text: str | os.PathLike[str] | None = None,
    embed: str | None = None,
    select: str | None = None,
    discretize: str | None = None,
    balance: str | None = None,
    validation: str = "kfold",
    folds: int | None = None,
    repeats: int | None = None,
    group: Any = None,
    time: Any = None,
    gap: str | float | None = None,
    fold_column: str | None = None,
    test_share: float | None = None,
    test: Any = None,
    splits: Any = None,
    metric: str | None = None,
    beta: float = 2.0,
    cost: Any = None,
    threshold: float | str | None = None,
    by: Names = None,
    require: Names = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    mlflow: str | None = None,
    sample: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    time_limit: float | None = None,
    seed: int = 0,
    show_rows: bool = False,
    verbose: bool = False,
    curves: bool = False,
    **reading: Unpack[ReadingKeywords],
) -> "Result":
    """Compare classifiers on a labelled table, and return the verdict with a fitted model.

    Nothing is written unless `out` names a folder.

    Returns
    -------
    Result
        The verdict, the leaderboard, the held-out predictions and the delivered model.

    Raises
    ------
    TenfoldError
        For bad input, before any fitting.

    Examples
    --------
    >>> import tenfold
    >>> result = tenfold.compare("example:iris", models="lda,naive_bayes", folds=3, jobs=1)
    >>> result.verdict.beats_baseline
    True
    """
    return compare_with(CompareOptions.of("compare", locals()))


def compare_with(
    options: CompareOptions,
    warn: Callable[[list[str]], None] | None = None,
    default_folder: bool = False,
    listen: Listener = lambda event: None,
) -> "Result":
    """`warn` is called with the warnings that are known before any fitting, `listen` with each event."""
    options = options.starting_now(default_folder)
    options.steps.build()  # refuses a bad --select or --discretize before the table is read
    requirements_of(options)
    experiment = None if options.mlflow is None else open_experiment(options.mlflow)
    reading = options.build(ReadOptions)
    given = table_or_sample(options, reading, options.seed)
    if given.sample and options.splits is not None and not hasattr(options.splits, "split"):
        raise TenfoldError(
            "splits= names rows that a sample may lack. Give a splitter, or leave out sample=."
        )
    table, columns = given.table, given.columns
    weight = columns.get("weight") or (None if given.roles.weight else table.default_weight)
    test = test_table(options.test, given.roles.target, reading, weight, given.database, given.rejoin)
    setup = set_up(table, given.source, given.roles, options, test, given.sample)
    arguments = options.arguments() | columns
    for option in {"data", "test", "query", "join"} & arguments.keys():
        arguments[option] = _without_passwords(arguments[option], option)
    del table, given
    if (encoder := setup.schema.embedding) and encoder.folder:
        arguments["embed"] = encoder.folder  # the model file lacks it, and looks here
    with progress_bar() as draw:

        def emit(event: Event) -> None:
            if warn and isinstance(event, Found):
                warn([finding.message for finding in event.findings])
            draw(event)
            listen(event)

        run, model = run_comparison(setup, emit, arguments, _report_bytes)
    if experiment is not None:
        log_run(experiment, run.summary.to_json(), model, _report_bytes(run, model, show_rows=False))
    return Result(run, model)


def _without_passwords(given: Any, option: str) -> Any:
    """An address within other text takes all of that text with it."""
    if isinstance(given, list):
        return [_without_passwords(each, option) for each in given]
    if not (isinstance(given, str) and is_address(given)):
        return given
    return f"<{option}>" if " " in given else without_password(given)


def _report_bytes(run: Run, model: FittedModel, show_rows: bool) -> bytes:
    from tenfold.report.html import page_bytes

    return page_bytes(Result(run, model)._page(show_rows))


def load_run(folder: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> "Result":
    """Open a run folder, with no fitting.

    Parameters
    ----------
    folder : str or path
        What `compare` was given as `out`.
    trusted : list of str or type, optional
        Types of your own that the model may hold. Any other unknown type is refused.

    Returns
    -------
    Result
        Its model is loaded when it is first used.

    Examples
    --------
    >>> import tempfile, tenfold
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = tenfold.compare("example:iris", models="lda", folds=3, jobs=1, out=folder)
    ...     tenfold.load_run(folder).verdict.best
    'lda'
    """
    stored = RunFolder(Path(folder).expanduser())
    return Result(read_run(stored), (stored, tuple(trusted)))


class Result(Scored):
    """What a comparison found, as returned by `compare` and `load_run`.

    Printing it gives the text of `tenfold compare`. It can be pickled and copied.

    Attributes
    ----------
    verdict : Record
        Which model is best, and how well it should do on new rows.
    model : Model
        The delivered model.
    leaderboard : polars.DataFrame
        One row for each model, best first.
    predictions : polars.DataFrame
        Every model's held-out predictions.
    mistakes : polars.DataFrame
        The delivered model's held-out mistakes, the likeliest wrong label first.
    effects : polars.DataFrame
        Which way each column pushes.
    test_set : object
        The delivered model on the rows of `test=`.
    findings : polars.DataFrame
        The warnings.
    figures : dict
        The report's charts, by name.
    summary : Record
        What `tenfold compare --json` prints.

    Examples
    --------
    >>> import tenfold
    >>> result = tenfold.compare("example:iris", models="lda,naive_bayes", folds=3, jobs=1)
    >>> result.leaderboard["model"][-1]
    'baseline'
    """

    def __init__(self, run: Run, model: FittedModel | tuple[RunFolder, tuple[str | type, ...]]) -> None:
        """`model` is the fitted model, or else its folder and the types to trust when it is loaded."""
        super().__init__(run.summary.to_json())
        self._run, self._model = run, model
        self._outcomes, self._weights = run.outcomes, run.held.weights
        self._units = run.held.sample.units
        self._class_names, self._default_model = run.objective.target.names, run.spec.name

    def __getstate__(self) -> dict[str, Any]:
        """The charts are a cache, and stay behind."""
        return {name: value for name, value in vars(self).items() if name != "_charts"}

    def _page(self, show_rows: bool = False) -> "Report":
        return comparison_report(self._run, self._saved_model, show_rows)

    def _saved_model(self) -> FittedModel | None:
        """A report neither refits nor asks for trust, so it does without a model that cannot be opened."""
        if isinstance(self._model, FittedModel):
            return self._model
        folder, trusted = self._model
        with suppress(TenfoldError):
            return upgraded(load_model(folder.path / MODEL, trusted, folder.origin()), self._run)
        return None

    def _repr_html_(self) -> str:
        from tenfold.report.html import fragment

        return fragment(notebook_blocks(self._run.summary), self._warnings())

    @property
    def verdict(self) -> Record:
        """`best`, `simplest`, `delivered`, `beats_baseline` and the corrected `estimates`."""
        return Record.of(self._summary["verdict"])

    @property
    def leaderboard(self) -> pl.DataFrame:
        """One row for each model, best first, with a column for each metric."""
        rows = self._summary["leaderboard"]
        schema: dict[str, Any] = {"model": pl.String, "status": pl.String, "tied": pl.Boolean}
        schema |= dict.fromkeys([*rows[0]["scores"], "train_error", "p_value", "seconds"], pl.Float64)
        return pl.DataFrame([row | row["scores"] for row in rows], schema=schema | {"reason": pl.String})

    @property
    def predictions(self) -> pl.DataFrame:
        """The held-out predictions of every model that finished, in the order of the source's rows.

        `row` is the number that a file's editor shows. For a frame, Parquet or a database it counts from 0.
        """
        return pl.concat(held_out_tables(self))

    @property
    def mistakes(self) -> pl.DataFrame:
        """The delivered model's held-out mistakes, the likeliest wrong label first.

        `row` is as in `predictions`, and `probability` is that given to the `truth`.
        """
        found, task = wrong_rows(self._run), self._run.held.task
        rows = found["row"].to_numpy()
        return _with_index(found.with_columns(row=task.row_numbers[rows]), task, rows)

    @cached_property
    def effects(self) -> pl.DataFrame:
        """The delivered model's partial dependence: `column`, `value` (as text), `class` and `probability`.

        Columns come most important first. Free text has none, and of a wide table only 40 are given.
        """
        model, importance = self.model._fitted, self._run.summary.importance
        names = [each.name for each in (importance or model.schema).columns][:MOST_COLUMNS]
        return effect_table(effects_of(self._run, model, names), self._class_names)

    @property
    def test_set(self) -> Scored:
        """The delivered model on the test rows, with `summary`, `metrics()`, `confusion()` and `curve()`."""
        if self._run.test is None:
            raise TenfoldError("This run holds no predictions of test rows. Compare with `--test FILE`.")
        return _OnTestRows(self._run, self._run.test)

    @documents(TestOptions)
    def test(
        self,
        a: str,
        b: str,
        method: str = "corrected_t",
        *,
        alternative: str = "two-sided",
        metric: str | None = None,
        rope: float | None = None,
        freedom: str | None = None,
    ) -> Record:
        """Test whether the gap between two models is real.

        Parameters
        ----------
        a, b : str
            Models of the leaderboard that finished.

        Returns
        -------
        Record
            What `tenfold test RUN A B --json` prints, with `difference` and `p_value`.

        Examples
        --------
        >>> import tenfold
        >>> result = tenfold.compare("example:iris", models="lda,naive_bayes", folds=3, jobs=1)
        >>> result.test("lda", "baseline").p_value < 0.05
        True
        """
        return Record.of(to_json(pair_summary(self._run, str(a), str(b), TestOptions.of("test", locals()))))

    @documents(TestOptions)
    def tests(
        self,
        a: str | None = None,
        *,
        method: str = "corrected_t",
        alternative: str = "two-sided",
        metric: str | None = None,
        rope: float | None = None,
        freedom: str | None = None,
    ) -> pl.DataFrame:
        """Test one model against each of the others, with Holm's adjustment.

        Parameters
        ----------
        a : str, optional
            By default, the best model.

        Returns
        -------
        polars.DataFrame
            One row for each other model, with `difference`, `low`, `high`, `p_value` and `p_holm`.

        Examples
        --------
        >>> import tenfold
        >>> result = tenfold.compare("example:iris", models="lda,naive_bayes", folds=3, jobs=1)
        >>> "baseline" in result.tests("lda")["b"]
        True
        """
        return family_table(family_summary(self._run, a, TestOptions.of("tests", locals())))

    def describe(self) -> str:
        """The rules, tree or weights of the best model of each learner that can be read.

        Returns
        -------
        str
            What `tenfold describe RUN` prints.

        Examples
        --------
        >>> import tenfold
        >>> result = tenfold.compare("example:iris", models="oner", folds=3, jobs=1)
        >>> "petal" in result.describe().lower()
        True
        """
        model = self._saved_model() if self._run.spec.is_card else None
        return description_text(self._run.summary.descriptions, "This run", model)

    def report(self, path: str | os.PathLike[str], show_rows: bool = False) -> Path:
        """Write the report as one HTML file.

        Parameters
        ----------
        path : str or path
            Its name ends in .html, and its folder exists.
        show_rows : bool, default False
            Show the contents of the rows that the model gets most wrong, and not only their numbers.

        Returns
        -------
        pathlib.Path
            The file that was written.

        Examples
        --------
        >>> import tempfile, tenfold
        >>> result = tenfold.compare("example:iris", models="lda,naive_bayes", folds=3, jobs=1)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.report(f"{folder}/iris.html").name
        'iris.html'
        """
        return write_page(page_path(path), self._page(show_rows))

    def figure(self, name: str) -> "Figure":
        """One chart of the report.

        Parameters
        ----------
        name : str
            A key of `figures`, such as "leaderboard" or "roc".

        Returns
        -------
        plotly.graph_objects.Figure
            The chart as the page first shows it.

        Examples
        --------
        >>> import tenfold
        >>> result = tenfold.compare("example:iris", models="lda,naive_bayes", folds=3, jobs=1)
        >>> type(result.figure("leaderboard")).__name__
        'Figure'
        """
        if name not in self._charts:
            raise TenfoldError(f'This run has no chart "{name}". {suggestion(str(name), self._charts)}')
        return _figure(self._charts[name])

    @property
    def figures(self) -> dict[str, "Figure"]:
        """Every chart of the report, by name."""
        return {name: self.figure(name) for name in self._charts}

    @cached_property
    def _charts(self) -> dict[str, "Chart"]:
        return {chart.name: chart for chart in self._page().charts()}

    @cached_property
    def model(self) -> Model:
        """The delivered model, ready to predict. That of a stored run is loaded on first use."""
        if isinstance(self._model, FittedModel):
            return Model(self._model)
        folder, trusted = self._model
        return Model(model_of_run(folder, self._run, trusted))


def held_out_tables(result: Result) -> Iterator[pl.DataFrame]:
    """One for each model, so that they can be written without holding them all."""
    run = result._run
    held, target = run.held, run.objective.target
    repeats, folds = np.array([(split.repeat, split.fold) for split in held.plan.splits])[held.splits].T
    order = np.lexsort((held.task.rows[held.rows], repeats))
    for name, outcomes in run.outcomes.items():
        assert outcomes.probabilities is not None and outcomes.decisions is not None
        places = {
            "row": held.task.row_numbers[held.rows],
            "model": [name] * len(order),
            "repeat": repeats,
            "fold": folds,
        }
        columns = prediction_columns(target, outcomes.probabilities, outcomes.decisions)
        table = side_by_side([*pl.DataFrame(places), *truth_columns(target, held.truth), *columns], "_")
        yield _with_index(table, held.task, held.rows)[order]


def _with_index(table: pl.DataFrame, task: Task, rows: Array) -> pl.DataFrame:
    """A pandas index comes last, and gives way where its name is taken."""
    if task.index is None:
        return table
    joined = side_by_side([*task.index[rows], *table], "_")
    return joined[:, [*range(task.index.width, joined.width), *range(task.index.width)]]


class _OnTestRows(Scored):
    def __init__(self, run: Run, test: Predictions) -> None:
        super().__init__(
            run.summary.to_json()["verdict"]["test"] | {"findings": []}, test_estimate_blocks(run.summary)
        )
        self._outcomes, self._weights, self._units = (
            {run.summary.verdict.delivered: test.outcomes},
            test.weights,
            test.groups,
        )
        self._class_names = test.class_names
        self._default_model = run.summary.verdict.delivered


def _figure(chart: "Chart") -> "Figure":
    """As the page first shows it."""
    from plotly.graph_objects import Figure

    from tenfold.report.plots import THEME, literal

    first = chart.figures[0]
    title = {
        "text": literal(chart.title, 90),
        "yref": "container",
        "y": 1,
        "yanchor": "top",
        "pad": {"t": 12},
    }
    layout = {
        "template": THEME,
        "title": title,
        "margin": {"t": 70},
        "height": first["layout"]["height"] + 60,
    }
    return Figure(first["data"], first["layout"] | layout)
