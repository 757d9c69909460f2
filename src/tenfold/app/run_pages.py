"""A run's pages: its progress, its report, the rows behind its counts, and its files."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from starlette.responses import Response

from tenfold.api.model import export_model
from tenfold.app.folder import OWN, NotFound, Saved
from tenfold.app.form import command_of
from tenfold.app.jobs import Job
from tenfold.app.opening import model_of, result_of, stamps_of
from tenfold.app.pages import Rows, Visit, attachment, caught_warnings, drawn
from tenfold.app.table_pages import arguments_for
from tenfold.errors import TenfoldError
from tenfold.export.dialects import DIALECTS
from tenfold.options import ExportOptions
from tenfold.report.html import page_bytes
from tenfold.runtime.model import side_by_side

_MOST_IN_MATRIX = 30  # classes, beyond which a cell is chosen from two menus
_OF_A_LABEL = {"tp": "found", "fp": "false alarms", "fn": "missed", "tn": "cleared"}


@dataclass(frozen=True)
class Opened:
    """A finished run, or a model file."""

    saved: Saved
    job: Job | None  # if the app made it
    address: str

    @property
    def name(self) -> str:
        return self.saved.path.name


def opened(visit: Visit, run_only: bool = False) -> Opened:
    saved = visit.folder.find(visit["key"])
    if saved is None or (run_only and not saved.is_run):
        raise NotFound
    return Opened(saved, visit.jobs.find(saved.key), f"{visit.root}/runs/{saved.key}")


def _unfinished(visit: Visit) -> Job | None:
    job, saved = visit.jobs.find(visit["key"]), visit.folder.find(visit["key"])
    finished = saved and saved.finished and not (job and visit.jobs.is_running(job))
    return None if finished else job


def show(visit: Visit, error: str | None = None) -> Response:
    if job := _unfinished(visit):
        return _progress(visit, job, "progress.html", error)
    run = opened(visit)
    if not run.saved.is_run:
        return visit.go_to(f"/runs/{run.saved.key}/case")
    return visit.page("report.html", run=run, **_report(run.saved, stamps_of(run.saved)))


@lru_cache(3)
def _report(saved: Saved, stamps: object) -> dict[str, Any]:
    """It is drawn anew, since a stored page may hold any script. Its reader owns the rows."""
    with caught_warnings():
        return drawn(result_of(saved)._page(show_rows=True))


def _progress(visit: Visit, job: Job, template: str, error: str | None = None) -> Response:
    progress = visit.jobs.progress(job)
    models = sorted(
        progress.models.items(),
        key=lambda item: (item[1].stopped is not None, item[1].error is None, item[1].error),
    )
    return visit.page(
        template,
        job=job,
        address=f"{visit.root}/runs/{job.key}",
        progress=progress,
        models=models,
        running=visit.jobs.is_running(job),
        error=error,
    )


def standings(visit: Visit) -> Response:
    job = visit.jobs.find(visit["key"])
    if job and visit.jobs.is_running(job):
        return _progress(visit, job, "standings.html")
    return Response(headers={"HX-Refresh": "true"})


def stop(visit: Visit) -> Response:
    if job := visit.jobs.find(visit["key"]):
        visit.jobs.stop(job)
    return visit.go_to(f"/runs/{visit['key']}")


def resume(visit: Visit) -> Response:
    try:
        if job := _unfinished(visit):
            visit.jobs.start(job, arguments_for(visit, job))
    except TenfoldError as error:
        return show(visit, str(error))
    return visit.go_to(f"/runs/{visit['key']}")


def mistakes(visit: Visit) -> Response:
    run = opened(visit, run_only=True)
    result = result_of(run.saved)
    counts, any_of = result.confusion(), result._run.objective.target.any_of
    names = counts.to_series(0).to_list()
    chosen = _cell(visit, counts, any_of)
    return visit.page(
        "mistakes.html",
        run=run,
        names=names,
        answers=[_OF_A_LABEL[each] for each in counts.columns[1:]] if any_of else names,
        counts=[row[1:] for row in counts.rows()] if len(names) <= _MOST_IN_MATRIX else None,
        any_of=any_of,
        chosen=chosen,
        rows=_rows_of_cell(visit, run),
        command=["tenfold", "predictions", run.saved.relative, "--out", "held_out.csv"],
    )


def _cell(visit: Visit, counts: pl.DataFrame, any_of: bool) -> tuple[int, int]:
    """The one that was asked for, or else the largest that is wrong."""
    if "truth" in visit.form:
        if visit.number("truth") >= counts.height or visit.number("answer") >= counts.width - 1:
            raise NotFound
        return visit.number("truth"), visit.number("answer")
    cells = np.array([row[1:] for row in counts.rows()], float)
    wrong = np.isin(counts.columns[1:], ("fp", "fn")) if any_of else ~np.eye(len(cells), dtype=bool)
    truth, answer = np.unravel_index(np.where(wrong, cells, -1).argmax(), cells.shape)
    return int(truth), int(answer)


def _rows_of_cell(visit: Visit, run: Opened) -> Rows:
    result = result_of(run.saved)
    stored, counts = result._run, result.confusion()
    held, outcomes = stored.held, stored.outcomes[stored.spec.name]
    assert outcomes.decisions is not None and outcomes.probabilities is not None
    truth, answer = _cell(visit, counts, outcomes.any_of)
    if outcomes.any_of:
        cell, of = counts.columns[1 + answer], truth
        called = outcomes.decisions[:, of] == cell.endswith("p")
        inside = called & (outcomes.truth[:, of] == (cell in ("tp", "fn")))
    else:
        inside, of = (outcomes.truth == truth) & (outcomes.decisions == answer), answer
    found = np.flatnonzero(inside)
    found = found[np.argsort(held.task.row_numbers[held.rows[found]], kind="stable")]
    chance = pl.Series(f"p_{stored.objective.target.names[of]}", outcomes.probabilities[found, of].round(3))
    frame = side_by_side([chance, *held.task.frame[held.rows[found]]], "_")
    address = f"{run.address}/mistakes/rows?truth={truth}&answer={answer}"
    return Rows(frame, held.task.row_numbers[held.rows[found]], address)


def more_mistakes(visit: Visit) -> Response:
    return _rows_of_cell(visit, opened(visit, run_only=True)).more(visit)


def downloads(visit: Visit, errors: dict[str, str] | None = None) -> Response:
    run, disclosure = opened(visit), None
    try:
        disclosure = model_of(run.saved)._fitted.disclosure
    except TenfoldError as error:
        errors = {"model": visit.folder.relative(str(error))}
    sql = {
        "to": "sql",
        "table": visit.field("table") or "new_rows",
        "dialect": visit.field("dialect") or "duckdb",
    }
    return visit.page(
        "downloads.html",
        run=run,
        errors=errors or {},
        disclosure=disclosure,
        dialects=list(DIALECTS),
        sql=sql,
        commands={
            "report": ["tenfold", "report", run.saved.relative],
            "onnx": command_of(["export", run.saved.relative], {"to": "onnx", "out": "model.onnx"}),
            "sql": command_of(["export", run.saved.relative], sql | {"out": "model.sql"}),
        },
    )


def download(visit: Visit) -> Response:
    run, kind = opened(visit), visit["kind"]
    stem = Path(run.name).stem
    try:
        with caught_warnings(), TemporaryDirectory(dir=visit.folder.inside(OWN)) as scratch:
            if kind == "report" and run.saved.is_run:
                return attachment(page_bytes(result_of(run.saved)._page()), f"{stem}.html")
            model, out = model_of(run.saved), Path(scratch) / "model"
            if kind == "model":
                model.save(out)
                return attachment(out.read_bytes(), f"{stem}.tenfold")
            if kind not in ("onnx", "sql"):
                raise NotFound
            asked = ("table", "dialect") if kind == "sql" else ()
            sql: dict[str, Any] = {name: visit.field(name) or None for name in asked}
            return attachment(export_model(model, ExportOptions(to=kind, out=out, **sql)), f"{stem}.{kind}")
    except NotFound:
        raise
    except TenfoldError as error:
        return downloads(visit, {kind: visit.folder.relative(str(error))})
