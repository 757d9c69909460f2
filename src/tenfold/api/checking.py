"""`tenfold.check` and its `Check`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from tenfold._declaring import documents
from tenfold.api.arguments import labelled_as, labelled_table, model_batches, own_columns, with_derived
from tenfold.api.comparing import Result
from tenfold.api.model import Model, load_model
from tenfold.api.results import WithFindings, texts
from tenfold.arrays import to_json
from tenfold.comparison.run import Run, read_run
from tenfold.data.reading import open_source
from tenfold.data.relations import Relations
from tenfold.data.source import Held, Source
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError
from tenfold.inference.requirements import ALL_FACTS, FACTS, read_requirements
from tenfold.monitoring.check import Checked, Request, check_tables
from tenfold.monitoring.overlap import TrainingRows
from tenfold.options import CheckOptions, Names, ReadingKeywords
from tenfold.report.blocks import Report
from tenfold.report.check import check_report
from tenfold.runtime.model import FittedModel
from tenfold.store.model_file import read_manifest
from tenfold.store.run_folder import RunFolder


@documents(CheckOptions)
def check(
    model: Any,
    data: Any,
    *,
    against: Any = None,
    join: Any = None,
    as_of: Any = None,
    by: Names = None,
    time: str | None = None,
    require: Names = None,
    trust: Names = None,
    seed: int = 0,
    **reading: Unpack[ReadingKeywords],
) -> "Check":
    """Is a model still right for these rows? Nothing is fitted or written.

    Returns
    -------
    Check
        The outcome, the drift, and the performance that was promised, is expected and was observed.

    Examples
    --------
    >>> import tenfold
    >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
    >>> tenfold.check(model, "example:iris", require="no_drift").summary.requirements[0]["met"]
    True
    """
    options = CheckOptions.of("check", locals())
    requirements = read_requirements(options.require, FACTS if options.against is None else ALL_FACTS)
    model = fitted_model(options.model, options.trust)
    against = None if options.against is None else fitted_model(options.against, options.trust)
    request = options.build(
        Request,
        model=model,
        against=against,
        requirements=requirements,
        training=training_rows(options.model),
        others_training=training_rows(options.against),
        options=options.values(),
    )
    tables, source = checked_rows(options, [each for each in (model, against) if each])
    return Check(check_tables(tables, source, request))


def checked_rows(options: Any, models: list[FittedModel]) -> tuple[Iterator[Table], Any]:
    """The batches, with each model's derived columns. Also the caller's own form, if it lacks none."""
    how, data = options.build(ReadOptions, expected=own_columns(models[0])), options.data
    if isinstance(data, tuple):
        table, data, labels = labelled_table(data, None, how)
        source: Source = Held(labelled_as(table, labels, models[0].target.columns[-1]))
    else:
        source = open_source(data, how)
    related = [each.relations for each in models if each.relations]
    if len(related) > 1:  # a name says all of how its column is derived
        rest = related[1].keeping({d.name for d in related[1].derived} - {d.name for d in related[0].derived})
        related = [related[0], rest] if rest.derived else related[:1]
    wanted: list[Relations | None] = [*related] or [None]  # with none, --join is refused
    for relations in wanted:
        source = with_derived(source, relations, options.join, options.as_of)
    data = None if related else data
    # The models have the same classes, but only one may need the caller's frame whole.
    model = next((each for each in models if each.frame_adapter), models[0])
    return model_batches(source, model, data), data


class Check(WithFindings):
    """Whether a model is still right for some rows, as returned by `check`.

    Printing it gives the text of `tenfold check`.

    Attributes
    ----------
    drift : polars.DataFrame
        One row for each column.
    findings : polars.DataFrame
        The warnings.
    summary : Record
        What `tenfold check --json` prints. Its `outcome` has the answer and the next steps.

    Examples
    --------
    >>> import tenfold
    >>> model = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).model
    >>> tenfold.check(model, "example:iris").drift["drifted"].any()
    False
    """

    def __init__(self, checked: Checked) -> None:
        super().__init__(to_json(checked.summary))
        self._checked = checked

    def _page(self, show_rows: bool = False) -> Report:
        return check_report(self._checked, show_rows)

    @property
    def drift(self) -> pl.DataFrame:
        """The columns that drifted come first, and among them those that the model leans on most.

        `drifted` is null where the rows are too few to tell.
        """
        schema = (
            texts("column")
            | {"drifted": pl.Boolean, "distance": pl.Float64, "p_value": pl.Float64}
            | texts("message")
        )
        return pl.DataFrame(
            [{key: each[key] for key in schema} for each in self._summary["drift"]], schema=schema
        )


def fitted_model(given: Any, trust: tuple[str, ...]) -> FittedModel:
    if isinstance(given, str | os.PathLike):
        given = load_model(given, trusted=trust)
    if isinstance(given, Result):
        given = given.model
    if not isinstance(given, Model):
        raise TenfoldError(
            f"A {type(given).__name__} is no model. Give a Model, a Result, a model file or a run folder."
        )
    return given._fitted


def training_rows(given: Any) -> TrainingRows | None:
    """From the run: one that was given, or the one in whose folder the model file lies."""
    if isinstance(given, Result):
        return _training_rows_of(given._run)
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        folder = RunFolder(path if path.is_dir() else path.parent)
        with suppress(TenfoldError):
            if path.is_dir() or read_manifest(path)["origin"] == folder.origin():
                return _training_rows_of(read_run(folder))
    return None


def _training_rows_of(run: Run) -> TrainingRows:
    outside = run.summary.verdict.unsampled
    return TrainingRows.of(run.held.task, not (outside and outside.all_rows and outside.all_rows.chosen))
