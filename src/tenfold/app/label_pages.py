"""Labelling in place: the rows that `fill` suggests, the doubtful labels, and the filled sheet."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from starlette.responses import Response

from tenfold.app import form as forms
from tenfold.app.folder import OWN, NotFound
from tenfold.app.jobs import Job
from tenfold.app.labels import NO_LABEL, Labels, spelt
from tenfold.app.opening import model_of, result_of
from tenfold.app.pages import Visit, attachment, caught_warnings, texts
from tenfold.app.run_pages import Opened, opened
from tenfold.app.table_pages import start, table_of
from tenfold.data.filled import CONFIDENCE, DOUBT, LABEL_NEXT, LISTED_NEXT
from tenfold.data.target import Target
from tenfold.errors import TenfoldError

_MOST_BUTTONS = 4  # with more classes, only the likely ones have a button
_MOST_COLUMNS = 30
_MOST_TYPED = 500  # that are listed, the latest first
_MOST_SUGGESTED = 1000  # classes, as one types


@dataclass(frozen=True)
class Cell:
    """The control in which one row is labelled."""

    row: int
    buttons: list[str]
    saved: str = ""
    text: str = ""  # in its field
    said: str = ""
    failed: bool = False


def _labels(visit: Visit, run: Opened) -> Labels | None:
    """None for a run from the terminal, until it is given its table: no path that it names is followed."""
    if run.job:
        upload, form = visit.folder.upload(run.job.table, "table"), run.job.form
    else:
        given = [each for each in visit.folder.uploads() if each.form.get("for_run") == [run.saved.key]]
        if not given:
            return None
        upload, form = given[-1], given[-1].form
    return Labels(upload, form, table_of(upload, form), model_of(run.saved)._fitted.target.columns)


def _known(visit: Visit) -> tuple[Opened, Labels]:
    run = opened(visit, run_only=True)
    if (labels := _labels(visit, run)) is None:
        raise NotFound
    return run, labels


def show(visit: Visit, error: str | None = None) -> Response:
    run, labels = opened(visit, run_only=True), None
    try:
        if (labels := _labels(visit, run)) is not None:
            with caught_warnings():
                filled = labels.fill(run.saved)
    except TenfoldError as refusal:
        if run.job:
            message = visit.folder.relative(str(refusal))
            return visit.page("unusable.html", 422, run=run, tab="labels", error=message)
        labels, error = None, visit.folder.relative(str(refusal))
    if labels is None:
        return visit.page("which_table.html", 422 if error else 200, run=run, error=error)
    typed, target = labels.current(), model_of(run.saved)._fitted.target
    rest = filled.rows.filter(~pl.col("row").is_in(list(typed)))
    order = {row: at for at, row in enumerate(each.row for each in labels.entries())}
    own = filled.rows.filter(pl.col("row").is_in(list(typed)))
    lists = {
        "next": rest.filter(pl.col(LABEL_NEXT).is_not_null()).sort(LABEL_NEXT),
        "doubts": rest.filter(pl.col(DOUBT).is_not_null()).sort(DOUBT),
        "typed": own[np.argsort([-order[row] for row in own["row"]], kind="stable").tolist()],
    }
    view = visit.field("view")
    view = view if view in lists else "doubts" if lists["next"].is_empty() else "next"
    listed = lists[view].head(_MOST_TYPED if view == "typed" else LISTED_NEXT)
    name = f"{labels.upload.stem}-filled.xlsx"
    data = name if typed else labels.upload.data
    command = forms.command_of(["fill", run.saved.relative, data], labels.reading(run.saved))
    return visit.page(
        "labels.html",
        422 if error else 200,
        run=run,
        error=error,
        blocks=filled._blocks,
        messages=filled._warnings(),
        counts={name: each.height for name, each in lists.items()},
        view=view,
        classes=list(dict.fromkeys([*target.names, *typed.values()]))[:_MOST_SUGGESTED],
        any_of=target.any_of,
        command=[*map(visit.folder.relative, command), "--out", "again.xlsx" if typed else name],
        **_listing(run, labels, listed, target),
    )


def _listing(run: Opened, labels: Labels, listed: pl.DataFrame, target: Target) -> dict[str, Any]:
    """The column that names the rows comes first, and then those that matter most."""
    table, typed = labels.table, labels.current()
    memory, identifier = model_of(run.saved)._fitted.memory, result_of(run.saved)._run.held.task.identifier
    ranked = dict.fromkeys([identifier, *(memory.importance if memory else ()), *table.frame.columns])
    names = [name for name in ranked if name in table.frame.columns and name not in target.columns]
    listed = listed.filter(pl.col("row").is_in(table.row_numbers))
    frame = table.frame[np.searchsorted(table.row_numbers, listed["row"].to_numpy())]
    columns = [texts(frame.get_column(name)) for name in names[:_MOST_COLUMNS]]
    rows = []
    for at, each in enumerate(listed.iter_rows(named=True)):
        answer = _answer(list(each.values())[1 : 1 + len(target.columns)], target)
        suggestion = None if each["suggestion"] is None else spelt(str(each["suggestion"]), target)
        few = len(target.names) <= _MOST_BUTTONS and not target.any_of
        buttons = list(target.names) if few else list(dict.fromkeys(filter(None, [answer, suggestion])))
        rows.append(
            {
                "cell": _cell(each["row"], buttons, typed.get(each["row"], "")),
                "answer": answer,
                "confidence": each[CONFIDENCE],
                "suggestion": suggestion,
                "cells": [column[at] for column in columns],
            }
        )
    return {"header": names[:_MOST_COLUMNS], "rows": rows}


def _answer(cells: list[Any], target: Target) -> str:
    """From a row's filled columns."""
    if target.any_of:
        has = [str(cell).lower() in ("1", "1.0", "true", "yes") for cell in cells]
        return ", ".join(np.array(target.names)[has]) or NO_LABEL
    if target.paths:
        paths = dict(zip((tuple(filter(None, path)) for path in target.paths), target.names, strict=True))
        return paths.get(tuple(str(cell) for cell in cells if cell), "")
    return spelt(str(cells[0]), target)


def _cell(row: int, buttons: list[str], saved: str) -> Cell:
    return Cell(row, buttons, saved, "" if saved in buttons else saved, "Saved" if saved else "")


def save(visit: Visit) -> Response:
    run, labels = _known(visit)
    row, target = visit.number("row"), model_of(run.saved)._fitted.target
    if row not in labels.table.row_numbers:
        raise NotFound
    buttons, seen = visit.form.get("button", []), visit.field("seen")
    text = visit.field("choice") if "choice" in visit.form else visit.field("typed").strip()
    try:
        labels.add(row, label := spelt(text, target), seen, run.saved.key)
    except TenfoldError as error:
        cell = _cell(row, buttons, labels.current().get(row, ""))
        said = f"Not saved. {visit.folder.relative(str(error))}"
        cell = replace(cell, text=visit.field("typed"), said=said, failed=True)
    else:
        cell = _cell(row, buttons, label)
        if label and not target.any_of and target.match(label) is None:
            cell = replace(cell, said="Saved, as a new class")
    return visit.page("label.html", cell=cell, typed=len(labels.current()))


def give_table(visit: Visit) -> Response:
    """Its form starts from what the run was given, as far as there is a control for that."""
    run = opened(visit, run_only=True)
    try:
        upload = visit.keep_file("table")
    except TenfoldError as error:
        return show(visit, str(error))
    summary = result_of(run.saved)._run.summary
    target = {"target": summary.task.target[0]} if len(summary.task.target) == 1 else {}
    upload.enter(forms.form_of(summary.arguments | target) | {"for_run": [run.saved.key]})
    return visit.go_to(f"/runs/{run.saved.key}/labels")


def run_again(visit: Visit) -> Response:
    run, labels = _known(visit)
    if run.job is None:  # its settings are to be looked over first
        return visit.go_to(f"/tables/{labels.upload.number}")
    try:
        return start(visit, Job("", run.job.table, run.job.form, []))
    except TenfoldError as error:
        return show(visit, visit.folder.relative(str(error)))


def sheet(visit: Visit) -> Response:
    run, labels = _known(visit)
    name = f"{labels.upload.stem}-filled.{'csv' if visit.field('as') == 'csv' else 'xlsx'}"
    try:
        with caught_warnings(), TemporaryDirectory(dir=visit.folder.inside(OWN)) as scratch:
            labels.fill(run.saved, out := Path(scratch) / name)
            return attachment(out.read_bytes(), name)
    except TenfoldError as error:
        return show(visit, visit.folder.relative(str(error)))
