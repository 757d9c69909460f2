"""Using a model: on one case that is typed into a form, and on a new file."""

import json
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from statistics import median, mode
from typing import Any

import numpy as np
import polars as pl
from starlette.responses import Response

import tenfold
from tenfold.api.model import Model
from tenfold.api.predicting import copied_columns, rows_to_predict
from tenfold.app import form as forms
from tenfold.app.folder import Form, NotFound, Saved, Upload
from tenfold.app.opening import model_of, result_of, stamps_of
from tenfold.app.pages import SHOWN_COLUMNS, Rows, Visit, caught_warnings, drawn, table_download
from tenfold.app.run_pages import Opened, opened
from tenfold.app.table_pages import save_form
from tenfold.data.columns import KINDS_WITH_LEVELS, Column
from tenfold.errors import TenfoldError
from tenfold.runtime.model import FittedModel

_MOST_REASONS = 8
_MOST_PROBABILITIES = 8
_MOST_IN_MENU = 200
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Field:
    column: Column
    value: str
    span: tuple[float, float, float] | None = None  # of a number's slider: least, most and step

    @property
    def name(self) -> str:
        return f"cell:{self.column.name}"

    @property
    def has_menu(self) -> bool:
        return self.column.kind in KINDS_WITH_LEVELS and len(self.column.levels) <= _MOST_IN_MENU

    @property
    def cell(self) -> float | str | None:
        """A browser gives a number with a point, whatever the table's own decimal mark."""
        try:
            return float(self.value) if self.column.kind == "continuous" else self.value or None
        except ValueError:
            return self.value or None


def _fields(model: FittedModel, form: Form) -> list[Field]:
    """The most important first, each with what was entered or else a typical value."""
    costs = model.rule.row_costs.columns if model.rule.row_costs else ()
    columns = {each.name: each for each in (*costs, *model.read_columns)}
    ranked = [name for name in (model.memory.importance if model.memory else ()) if name in columns]
    fields = []
    for column in (columns[name] for name in dict.fromkeys([*ranked, *columns])):
        made_up = model.memory.background.get(column.name, []) if model.memory else []
        value, span = _typical(column, [cell for cell in made_up if cell is not None])
        name = f"cell:{column.name}"
        fields.append(Field(column, forms.entered(form, name) if name in form else value, span))
    return fields


def _typical(column: Column, cells: list[Any]) -> tuple[str, tuple[float, float, float] | None]:
    if column.kind in KINDS_WITH_LEVELS:
        return mode([cell for cell in cells if cell in column.levels] or column.levels or [""]), None
    if not cells or column.kind == "text":
        return "", None
    if column.kind == "date":
        return str(_EPOCH + timedelta(int(median(cells)))), None
    if (spread := max(cells) - min(cells)) <= 0:
        return f"{cells[0]:.6g}", None
    digits = 1 - int(np.floor(np.log10(spread)))
    digits = 0 if all(cell % 1 == 0 for cell in cells) and digits > 0 else digits
    low, middle, high = (round(each, digits) for each in (min(cells), median(cells), max(cells)))
    return f"{middle:.15g}", (low, high, 10.0**-digits)


def case(visit: Visit) -> Response:
    """A change in the form asks for the answer alone."""
    run = opened(visit)
    try:
        model = model_of(run.saved)
    except TenfoldError as error:
        return visit.page("unusable.html", 422, run=run, tab="case", error=visit.folder.relative(str(error)))
    fields = _fields(model._fitted, visit.form)
    row = {each.column.name: each.cell for each in fields}
    if visit.field("download"):
        return table_download(visit, pl.DataFrame([row]), "case.csv")
    answer, error_text = None, None
    try:
        with caught_warnings() as messages:
            answer = _answer(model, row)
    except TenfoldError as error:
        error_text = str(error)
    return visit.page(
        "answer.html" if "hx-request" in visit.request.headers else "case.html",
        run=run,
        fields=fields[:SHOWN_COLUMNS],
        more_fields=len(fields[SHOWN_COLUMNS:]),
        answer=answer,
        error=error_text,
        messages=messages,
        command=["tenfold", "predict", run.saved.relative, "case.csv", "--reasons", str(_MOST_REASONS)],
    )


def _answer(model: Model, row: dict[str, Any]) -> dict[str, Any]:
    target = model._fitted.target
    predicted = model.predict_table(row).row(0, named=True)
    chances = {name: predicted[f"p_{name}"] for name in target.names}
    if target.any_of:
        decided = [name for name in target.names if predicted[name]]
    else:
        decided = [target.names[target.classes.index(predicted["prediction"])]]
    of = decided[0] if decided and not target.any_of else max(chances, key=chances.__getitem__)
    of = of if target.positive is None else target.names[target.positive]
    reasons = []
    if model._fitted.memory is not None:
        found = model.explain(row, of).filter(pl.col("contribution") != 0)
        strongest = found.sort(pl.col("contribution").abs(), descending=True).head(_MOST_REASONS)
        reasons = strongest.select("column", "value", "contribution").rows()
    likeliest = sorted(chances, key=chances.__getitem__, reverse=True)[:_MOST_PROBABILITIES]
    return {
        "subject": " > ".join(target.columns) if not target.any_of else "Labels",
        "decided": decided,
        "chances": {name: chance for name, chance in chances.items() if name in likeliest},
        "threshold": model._fitted.rule.threshold,
        "of": of,
        "reasons": reasons,
        "largest": max([1.0, *(abs(size) for *_, size in reasons)]),
    }


def new_files(visit: Visit, error: str | None = None) -> Response:
    run = opened(visit)
    files = [each for each in visit.folder.uploads() if each.role == "rows"][::-1]
    return visit.page("new_files.html", 422 if error else 200, run=run, files=files, error=error)


def add_file(visit: Visit) -> Response:
    try:
        return visit.go_to(f"/runs/{opened(visit).saved.key}/files/{visit.keep_file('rows').number}")
    except TenfoldError as error:
        return new_files(visit, str(error))


def related_for(visit: Visit, run: Opened, own: list[Upload]) -> list[Upload]:
    """The run's own related tables, but for those that a file of the same name replaces."""
    tables = forms.kept(visit.folder.upload(run.job.table), "related", run.job.form) if run.job else []
    relations = model_of(run.saved)._fitted.relations
    wanted = {each.name.casefold() for each in relations.tables} if relations else set()
    by_name = {each.stem.casefold(): each for each in tables if each.stem.casefold() in wanted}
    return list((by_name | {each.stem.casefold(): each for each in own}).values())


def reading_for(visit: Visit, run: Opened, upload: Upload) -> dict[str, Any]:
    reading = forms.arguments_of(upload.form, (*forms.READING, "as_of"))
    related = related_for(visit, run, forms.kept(upload, "related", upload.form))
    return reading | ({"join": [each.data for each in related]} if related else {})


@lru_cache(2)
def _predicted(
    saved: Saved, stamps: object, data: str, asked: str
) -> tuple[pl.DataFrame, Any, int, list[str]]:
    """The table, its rows' numbers, how many of its columns are the file's own, and the warnings."""
    model, reading = model_of(saved), json.loads(asked)
    wanted = {name: reading.pop(name) for name in ("reasons",) if name in reading}
    with caught_warnings() as messages:
        source = rows_to_predict(model._fitted, data, reading)
        numbers = np.concatenate([table.row_numbers for _, table in source.batches()])
        frame = model.predict_table(data, copy="all", **wanted, **reading)
    return frame, numbers, len(copied_columns(source.head(), ["all"])), messages


@lru_cache(2)
def _checked(saved: Saved, stamps: object, data: str, asked: str) -> dict[str, Any]:
    model = model_of(saved)
    with caught_warnings():
        given = result_of(saved) if saved.is_run else model
        return drawn(tenfold.check(given, data, **json.loads(asked))._page(show_rows=True))


def new_file(visit: Visit, refusal: TenfoldError | None = None) -> Response:
    """Its predictions, or its check."""
    run, upload = opened(visit), visit.folder.upload(visit["number"], "rows")
    view, form, errors = visit.request.path_params.get("view", "predictions"), upload.form, {}
    if view not in ("predictions", "check", "rows", "download"):
        raise NotFound
    address, stamps = f"{run.address}/files/{upload.number}", stamps_of(run.saved)
    values: dict[str, Any] = {"rows": None, "page": None, "messages": [], "command": None, "related": None}
    try:
        if relations := model_of(run.saved)._fitted.relations:
            values["wanted"] = [each.name for each in relations.tables]
            values["related"] = related_for(visit, run, forms.kept(upload, "related", form))
        if refusal:
            raise refusal
        asked = reading_for(visit, run, upload)
        if view == "check":
            asked |= {name: text for name in ("time", "by") if (text := forms.entered(form, name).strip())}
            values |= _checked(run.saved, stamps, upload.data, json.dumps(asked))
        else:
            asked |= {"reasons": 3} if forms.entered(form, "reasons") else {}
            frame, numbers, own, messages = _predicted(run.saved, stamps, upload.data, json.dumps(asked))
            if view == "download":
                suffix = "csv" if visit.field("as") == "csv" else "xlsx"
                return table_download(visit, frame, f"{upload.stem}-predicted.{suffix}")
            columns = frame.get_columns()
            added = [each.round(3) if each.dtype.is_float() else each for each in columns[own:]]
            rows = Rows(pl.DataFrame([*added, *columns[:own]]), numbers, f"{address}/rows", len(added))
            if view == "rows":
                return rows.more(visit)
            values |= {"rows": rows, "messages": messages}
            asked |= {"copy": "all", "out": "predictions.xlsx"}
        words = ["check" if view == "check" else "predict", run.saved.relative, upload.data]
        values["command"] = list(map(visit.folder.relative, forms.command_of(words, asked)))
    except TenfoldError as error:
        place = forms.place_of(error, form, "file")
        # A way to read the file that the message only suggests is a button beside it.
        changed = [name for name in forms.READING if any(form.get(name, ()))]
        shown = (*changed, *(("as_of", "join") if values["related"] is not None else ()))
        shown += ("time", "by") if view == "check" else ()
        errors[place if place in shown else "file"] = visit.folder.relative(str(error))
    return visit.page(
        "new_file.html",
        422 if errors else 200,
        run=run,
        upload=upload,
        address=address,
        view="check" if view == "check" else "predictions",
        errors=errors,
        controls=forms.controls(form),
        reading=forms.READING,
        entered=lambda name: forms.entered(form, name),
        **values,
    )


def change_file(visit: Visit) -> Response:
    run, upload = opened(visit), visit.folder.upload(visit["number"], "rows")
    if visit.file:
        try:
            upload.enter({f"with:{visit.keep_file('related', upload.number).number}": ["on"]})
        except TenfoldError as error:
            return new_file(visit, forms.Refused("join", str(error)))
    else:
        save_form(visit, upload)
    view = "/check" if visit.request.path_params.get("view") == "check" else ""
    return visit.go_to(f"/runs/{run.saved.key}/files/{upload.number}{view}")
