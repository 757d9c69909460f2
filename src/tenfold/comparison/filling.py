"""`fill`: a run's model on its partly labelled table. It fills the blanks, and judges the given labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.comparison.run import Run
from tenfold.data.filled import CONFIDENCE, DOUBT, FILLED, LABEL_NEXT
from tenfold.data.source import batch_rows
from tenfold.data.table import Table, cells_of
from tenfold.data.target import Target, label_cells
from tenfold.errors import counted, listing
from tenfold.evaluation.labels import Truth, read_truth
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import Estimate
from tenfold.labelling.doubt import answer_column, find_doubts
from tenfold.labelling.label_next import labelling_order, unsureness
from tenfold.labelling.pairing import pair_rows, row_hashes
from tenfold.monitoring.check import CheckSummary, Request, check_tables
from tenfold.runtime.model import FittedModel, label_column
from tenfold.runtime.schema import InputReader

FORMAT = 1


@dataclass(frozen=True)
class FillSummary:
    """The fields are the keys of `fill --json`."""

    format: int
    model: str
    data: str
    target: list[str]
    rows: int
    labelled: int
    filled: int
    expected_right: Estimate | None  # of the filled rows
    unlike: list[str]  # the columns in which the filled rows differ from those that the model learned from
    judged: int  # of the given labels
    doubtful: int
    findings: list[Finding]
    out: str | None = None


@dataclass(frozen=True, eq=False)
class Filling:
    summary: FillSummary
    added: pl.DataFrame  # the columns to add, with a row for each of the table's
    suggestions: pl.Series  # for the doubtful rows
    identifier: str | None  # the table's column that names its rows


def fill_table(run: Run, model: FittedModel, table: Table) -> Filling:
    """The table has the label columns."""
    target, rows = model.target, table.frame.height
    reader = InputReader(model.schema, model.profile)
    block, step = model.read(table, None, reader), batch_rows(table.frame.width)
    parts = np.split(np.arange(rows), range(step, rows, step))
    probabilities = np.concatenate([model.probabilities(block.take(part)) for part in parts])
    decisions = model.decide(probabilities, table, reader)
    truth = _given(table, target)
    blank = np.setdiff1d(np.arange(rows), truth.rows)
    identifier = table.match(name) if (name := run.held.task.identifier) else None

    judged, unseen = _unseen_probabilities(run, table, reader.parsed, truth, probabilities, identifier)
    doubts = find_doubts(unseen, truth.codes[judged])
    doubtful = truth.rows[judged][doubts.rows]
    order = blank[labelling_order(unsureness(probabilities[blank], target.any_of), block.take(blank))]
    added = [
        *_filled_columns(table, target, decisions, blank),
        _scattered(CONFIDENCE, rows, blank, pl.Series(_confidence(probabilities[blank], decisions[blank]))),
        _scattered(LABEL_NEXT, rows, order, pl.int_range(1, len(order) + 1, eager=True)),
        _scattered(DOUBT, rows, doubtful, pl.int_range(1, len(doubtful) + 1, eager=True)),
    ]
    checked = (
        check_tables(table.take(blank).slices(step), None, Request(model)).summary if len(blank) else None
    )
    findings = [
        *(Finding("new_cells", None, message) for message in reader.messages()),
        *_findings(run, truth, len(judged), checked),
    ]
    summary = FillSummary(
        format=FORMAT,
        model=model.name,
        data=table.name,
        target=list(target.columns),
        rows=rows,
        labelled=len(truth.rows),
        filled=len(blank),
        expected_right=_expected_right(checked, target) if checked else None,
        unlike=[each.column for each in checked.drift if each.drifted] if checked else [],
        judged=len(judged),
        doubtful=len(doubtful),
        findings=findings,
    )
    suggestions = _scattered("suggestion", rows, doubtful, answer_column(target, doubts.suggested))
    return Filling(summary, pl.DataFrame(added), suggestions, identifier)


def _given(table: Table, target: Target) -> Truth:
    if any(label_cells(table, table.find(name, "")).is_not_null().any() for name in target.columns):
        return read_truth(table, target)
    codes = np.empty((0, len(target.classes)), bool) if target.any_of else np.empty(0, int)
    return Truth(np.empty(0, int), codes, [])


def _unseen_probabilities(
    run: Run, table: Table, parsed: pl.DataFrame, truth: Truth, final: Array, identifier: str | None
) -> tuple[Array, Array]:
    """Which of the labelled rows can be judged, and their probabilities by models that never saw them."""
    task, target = run.held.task, run.objective.target

    def keys(features: pl.DataFrame, codes: Array, names: pl.Series | None) -> list[Array]:
        found = [row_hashes([cells_of(features, column.name) for column in task.columns])]
        if names is not None:
            found.append(row_hashes([_as_identifier(names)]))
        return [*found, row_hashes([pl.Series(each, dtype=pl.Int64) for each in np.atleast_2d(codes.T)])]

    our_names = their_names = None
    if identifier and task.identifier:
        our_names = cells_of(table.frame, identifier).gather(truth.rows)
        their_names = cells_of(task.frame, task.identifier)
    ours, theirs = keys(parsed[truth.rows], truth.codes, our_names), keys(task.frame, task.truth, their_names)
    partners = pair_rows(ours, theirs)
    # A row with no partner is new, or was edited. The final model has then seen nearly that row.
    new, paired, outside = partners < 0, partners >= 0, run.summary.verdict.unsampled
    if outside and outside.all_rows and outside.all_rows.chosen:  # it saw the rows outside the sample too
        new[:] = False
    elif paired.sum() < len(task.truth):
        same_ids = our_names is not None and paired.any() and (ours[1] == theirs[1][partners])[paired].all()
        new &= ~np.isin(ours[1], theirs[1]) if same_ids else False
    probabilities = np.where(partners[:, None] < 0, np.nan, run.row_probabilities()[partners])
    probabilities[new] = final[truth.rows[new]]
    judged = ~np.isnan(probabilities[:, 0])
    if not target.any_of:
        judged &= truth.codes < len(target.classes)
    return np.flatnonzero(judged), probabilities[judged]


def _as_identifier(cells: pl.Series) -> pl.Series:
    """A run holds 007 as the number 7.0."""
    text = cells.cast(pl.String)
    return text.cast(pl.Float64, strict=False).cast(pl.String).fill_null(text)


def _filled_columns(table: Table, target: Target, decisions: Array, blank: Array) -> Iterator[pl.Series]:
    is_blank = pl.Series(np.isin(np.arange(len(decisions)), blank))
    for at, name in enumerate(target.columns):
        name = table.find(name, "")
        given, wanted = label_cells(table, name, target.names), is_blank
        if target.any_of:  # a row may have some of its answers
            predicted, wanted = pl.Series(decisions[:, at], dtype=pl.Int64), is_blank & given.is_null()
        elif target.paths:
            predicted = pl.Series([path[at] for path in target.paths], dtype=pl.String).gather(decisions)
        else:
            predicted = label_column("", target, decisions)
        given, predicted = in_one_type(given, predicted)
        yield predicted.zip_with(wanted, given).alias(name + FILLED)


def in_one_type(cells: pl.Series, labels: pl.Series) -> tuple[pl.Series, pl.Series]:
    """That of the cells if it holds the labels unchanged, and else text."""
    if not cells.count() and labels.count():
        return cells.cast(pl.Null).cast(labels.dtype), labels
    if cells.dtype.is_numeric() or cells.dtype == labels.dtype:
        cast = labels.cast(cells.dtype, strict=False)
        if cast.count() == labels.count():
            return cells, cast
    return cells.cast(pl.String), labels.cast(pl.String)


def _confidence(probabilities: Array, decisions: Array) -> Array:
    """The probability that the prediction is right."""
    if decisions.ndim == 2:
        return np.where(decisions, probabilities, 1 - probabilities).prod(axis=1)
    return probabilities[np.arange(len(decisions)), decisions]


def _scattered(name: str, rows: int, places: Array, values: pl.Series) -> pl.Series:
    return values.clear(rows).scatter(places, values).alias(name)


def _expected_right(checked: CheckSummary, target: Target) -> Estimate | None:
    share = checked.expected.get("subset_accuracy" if target.any_of else "accuracy")
    if share is None or share.value is None:
        return None
    return Estimate(*(each and each * checked.rows for each in (share.value, share.low, share.high)))


def _findings(run: Run, truth: Truth, judged: int, checked: CheckSummary | None) -> Iterator[Finding]:
    column = run.objective.target.columns[0]
    if not run.summary.verdict.beats_baseline:
        yield Finding(
            "no_better_than_guessing",
            column,
            "The model was not shown to beat guessing, so do not rely on what it filled in or doubts. "
            "Label more rows, or add columns that tell the classes apart.",
        )
    if checked and (shifts := [each for each in checked.drift if each.drifted]):
        also = f" {listing((each.column for each in shifts[1:]), 3)} differ too." if shifts[1:] else ""
        yield Finding(
            "unlike_rows",
            shifts[0].column,
            f'The rows to fill are unlike the labelled ones. In "{shifts[0].column}", {shifts[0].message}.'
            f"{also} So the run's scores do not hold for them, and even the number to expect right may be "
            "off. To be sure, label some of them chosen at random, and see how many were filled in right.",
        )
    if truth.new:
        yield Finding(
            "new_class",
            column,
            f"The model has never seen {listing(dict.fromkeys(truth.new), 4)} "
            f"({counted(len(truth.new), 'row')}), so it fills in no such label. Mend the spelling, or for a "
            "new class, compare again.",
        )
    if left := len(truth.rows) - len(truth.new) - judged:
        cause = "were edited or added since the run, or never held out in it"
        remedy = "Compare again on this table to judge those that changed."
        if run.held.plan.scheme == "time":
            remedy = "Under --time, the earliest rows never are."
        elif len(np.unique(run.held.rows)) < len(run.held.task.truth):
            remedy = "To judge them all, compare again with `--validation kfold`."
        yield Finding(
            "not_judged", column, f"{counted(left, 'label')} could not be judged: such rows {cause}. {remedy}"
        )
