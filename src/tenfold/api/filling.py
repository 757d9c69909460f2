"""`tenfold.fill` and its `Filled`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from tenfold._declaring import documents
from tenfold.api.arguments import own_columns, with_derived
from tenfold.api.comparing import Result, load_run
from tenfold.api.results import WithFindings
from tenfold.arrays import Array, to_json
from tenfold.comparison.filling import FillSummary, fill_table, in_one_type
from tenfold.comparison.run import Run
from tenfold.data import layout
from tenfold.data.files import File, find_file
from tenfold.data.filled import added_columns, measure_names
from tenfold.data.memory import check_memory
from tenfold.data.reading import open_source, read_table
from tenfold.data.relations import read_join
from tenfold.data.source import Held
from tenfold.data.table import ReadOptions, Table, cells_of
from tenfold.data.target import Target, label_cells
from tenfold.errors import TenfoldError, listing
from tenfold.findings.finding import Finding
from tenfold.options import FillOptions, JoiningKeywords, Names, Reading, ReadingKeywords
from tenfold.report.fill import fill_blocks
from tenfold.runtime.model import FittedModel
from tenfold.store import workbook
from tenfold.store.filled_sheet import FilledSheet
from tenfold.store.run_folder import RunFolder
from tenfold.store.spreadsheet import check_destination

FORMATS = (".xlsx", ".csv", ".tsv", ".parquet")


@documents(FillOptions)
def fill(
    run: Any,
    data: Any,
    out: str | os.PathLike[str] | None = None,
    labels: Mapping[int, Any] | None = None,
    *,
    trust: Names = None,
    **reading: Unpack[JoiningKeywords],
) -> "Filled":
    """Fill in a table's missing labels, and say which rows to label next and which labels to doubt.

    Returns
    -------
    Filled
        What was added to each row, and the verdict.

    Examples
    --------
    >>> import tenfold
    >>> result = tenfold.compare("example:iris", models="lda", folds=3, jobs=1)
    >>> filled = tenfold.fill(result, "example:iris", labels={0: None, 1: "virginica"})
    >>> filled.rows["species_filled"][0], filled.rows.filter(doubt=1)["row"][0]
    ('setosa', 1)
    """
    options = FillOptions.of("fill", locals())
    result, out = _result(options), _destination(options)
    model = result.model._fitted
    whole, file = _read(options, result._run, model, out)
    whole, typed = _with_labels(whole, model.target, options.labels or {})
    rows = np.flatnonzero(layout.data_rows(whole.frame)[0]) if whole.sheet else np.arange(whole.frame.height)
    if not len(rows):
        raise Held(whole).no_rows()
    table = whole
    if model.relations or options.join or options.as_of is not None:
        source = Held(whole.take(rows)) if whole.sheet else open_source(options.data, whole.options)
        joined = with_derived(source, model.relations, options.join, options.as_of).whole()
        own = whole.take(rows).frame.to_dict()
        table = replace(joined, frame=pl.DataFrame(joined.frame.to_dict() | own))
    elif len(rows) < whole.frame.height:
        table = whole.take(rows)
    filling = fill_table(result._run, model, table)
    summary, names = filling.summary, [whole.find(name, "") for name in model.target.columns]
    earlier = set(added_columns(whole.frame.columns, names)) - {each.name for each in model.read_columns}
    added = filling.added.rename(measure_names(set(whole.frame.columns) - earlier))
    if out is not None:
        places = pl.repeat(None, whole.frame.height, dtype=pl.Int64, eager=True)
        places = places.scatter(rows, np.arange(len(rows)))
        if options.labels is None:
            _check_no_label_is_lost(out, whole, file, names)
        lines = [*(each.text for each in fill_blocks(summary)), *(each.message for each in summary.findings)]
        sheet = FilledSheet(
            whole,
            file,
            names,
            typed,
            pl.DataFrame({cells.name: cells.alias("cells").gather(places) for cells in added}),
            filling.suggestions.gather(places),
            filling.identifier,
            lines,
            _decimal(whole),
        )
        notes = [Finding("written", None, message) for message in sheet.write(out)]
        summary = replace(summary, findings=[*summary.findings, *notes], out=str(out))
    numbers = pl.Series("row", whole.row_numbers[rows])
    return Filled(summary, pl.DataFrame([numbers, *filling.added, filling.suggestions]))


class Filled(WithFindings):
    """A table's filled labels and its doubtful ones, as returned by `fill`.

    Printing it gives the text of `tenfold fill`.

    Attributes
    ----------
    rows : polars.DataFrame
        For each row of data: `row` (its number), `<target>_filled`, `confidence`, `label_next`, `doubt`,
        and for a doubtful label the model's `suggestion`.
    findings : polars.DataFrame
        The warnings.
    summary : Record
        What `tenfold fill --json` prints.

    Examples
    --------
    >>> import tenfold
    >>> result = tenfold.compare("example:iris", models="lda", folds=3, jobs=1)
    >>> tenfold.fill(result, "example:iris").summary.filled
    0
    """

    def __init__(self, summary: FillSummary, rows: pl.DataFrame) -> None:
        super().__init__(to_json(summary), fill_blocks(summary))
        self.rows = rows


def _result(options: FillOptions) -> Result:
    if isinstance(options.run, Result):
        return options.run
    if isinstance(options.run, str | os.PathLike) and not Path(options.run).expanduser().is_file():
        return load_run(options.run, trusted=options.trust)
    raise TenfoldError(
        "fill needs a run, whose held-out predictions judge the labels. Give the folder that compare wrote. "
        "With a model file alone, use `tenfold predict --copy all`."
    )


def _destination(options: FillOptions) -> Path | None:
    if options.out is None:
        return None
    out = Path(options.out).expanduser()
    if out.suffix.lower() not in FORMATS:
        raise TenfoldError(f"fill cannot write {out.name}. End --out in .xlsx, .csv, .tsv or .parquet.")
    given = [options.data, *(read_join(each).source for each in options.join)]
    paths = [Path(each).expanduser() for each in given if isinstance(each, str | os.PathLike)]
    found = [file.path if path.parent.is_dir() and (file := _file(path)) else path for path in paths]
    own = [] if isinstance(options.run, Result) else RunFolder(Path(options.run).expanduser()).own_files()
    check_destination(out, [*found, *own])
    return out


def _file(path: Path) -> File | None:
    """The one that would be read under another letter case. A pipe can be read only once."""
    return None if path.exists() else find_file(path, ReadOptions())


def _read(options: FillOptions, run: Run, model: FittedModel, out: Path | None) -> tuple[Table, File | None]:
    """The run's own table is read as it was then, so that its options need not be typed again."""
    data, before = options.data, run.summary.arguments
    path = Path(os.path.expanduser(data)) if isinstance(data, str | os.PathLike) else None  # noqa: PTH111 (never raises)
    same = path and (path.name == run.held.task.name or str(data) == before.get("data"))
    again = ReadingKeywords.__annotations__ if same else ["missing"]
    earlier = Reading(**{name: before[name] for name in again if name in before}).values()
    given = {name: value for name, value in options.values().items() if name in options.arguments()}
    if given.keys() & {"table", "query"}:
        earlier |= {"table": None, "query": None}
    how = options.build(
        ReadOptions,
        **{name: given.get(name, value) for name, value in earlier.items()},
        every_row=True,
        expected=own_columns(model),
    )
    file = find_file(path, how) if path else None
    source = open_source(file or data, how)
    if out and out.suffix.lower() == ".xlsx":
        workbook.check_rows(source)
    if size := source.size():
        check_memory(source.name, size.cells // 2, "`tenfold predict --copy all` reads it in batches.")
    return source.whole(), file


def _with_labels(table: Table, target: Target, labels: Mapping[int, Any]) -> tuple[Table, Array]:
    """With every label column, and the typed labels in them. Also gives the positions of those rows."""
    known = dict(zip(table.row_numbers.tolist(), range(table.frame.height), strict=True)) if labels else {}
    if strays := [number for number in labels if number not in known]:
        raise TenfoldError(
            f"{table.name} has no row of data numbered {listing(map(repr, strays), 3)}. Give labels= by the "
            "numbers in `row`."
        )
    positions, columns = np.array([known[number] for number in labels], dtype=int), table.frame.to_dict()
    answers = [_answers(label, target) for label in labels.values()]
    for wanted in target.columns:
        name = table.match(wanted) or wanted
        cells = cells_of(table.frame, name) if name in columns else pl.Series([None] * table.frame.height)
        if rows := [at for at, answer in enumerate(answers) if wanted in answer]:
            cells, typed = in_one_type(cells, pl.Series([answers[at][wanted] for at in rows], strict=False))
            cells = cells.clone().scatter(positions[rows], typed)
        columns[name] = cells.cast(pl.String) if cells.dtype == pl.Null else cells
    return replace(table, frame=pl.DataFrame(columns)), positions


def _answers(label: Any, target: Target) -> dict[str, Any]:
    """What goes in each label column. A class is spelt as the model spells it, and a blank clears a cell."""
    if isinstance(label, Mapping) and label.keys() <= set(target.columns):
        return dict(label)
    if label is None or not str(label).strip():
        return dict.fromkeys(target.columns)
    code = None if isinstance(label, Mapping) else target.match(label)
    if target.paths and code is not None:
        return dict(zip(target.columns, target.paths[code], strict=True))
    if target.paths or target.any_of or isinstance(label, Mapping):
        raise TenfoldError(f"Cannot place the label {label!r}. Give a dict by {listing(target.columns)}.")
    return {target.columns[0]: label if code is None else target.classes[code]}


def _check_no_label_is_lost(out: Path, table: Table, file: File | None, names: list[str]) -> None:
    """It is easy to type in a filled table, and then to run the same command again."""
    if not (file and file.stamp and out.is_file() and out.stat().st_mtime_ns > file.stamp[1]):
        return

    def labels(of: Table) -> list[list[str]]:
        return [sorted(label_cells(of, of.find(name, "")).cast(pl.String).drop_nulls()) for name in names]

    try:
        there = read_table(out, replace(table.options, table=None, query=None, sheet=None, header=True))
        differs = added_columns(there.frame.columns, names) and labels(there) != labels(table)
    except TenfoldError:
        return
    if differs:
        raise TenfoldError(
            f"{out.name} is newer than {table.name} and has other labels, so it was left as it is. To go on "
            "from those labels, give it as DATA. Or choose another name."
        )


def _decimal(table: Table) -> str:
    """That of a delimited file. With no decimals to go by, semicolons suggest a comma."""
    if table.options.decimal or table.separator is None:
        return table.options.decimal or "."
    cells = pl.concat([each.alias("cells").cast(pl.String) for each in table.frame.head(1000)])
    comma, point = (cells.str.contains(rf"^[-+]?\d*{mark}(?:\d\d?|\d{{4,}})$").sum() for mark in (",", r"\."))
    return "," if comma > point or (comma == point and table.separator == ";") else "."
