"""From a file to a comparison: the first page, and the page on which a table is read and its question set."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from starlette.responses import Response

from tenfold._declaring import options_of
from tenfold.api.inspecting import Inspection
from tenfold.api.sampling import table_or_sample
from tenfold.app import form as forms
from tenfold.app.folder import EXAMPLES, Form, NotFound, Upload
from tenfold.app.jobs import Job
from tenfold.app.labels import LAYOUT, Labels
from tenfold.app.opening import model_of
from tenfold.app.pages import SHOWN_COLUMNS, Rows, Visit, caught_warnings, drawn
from tenfold.data.reading import read_table
from tenfold.data.source import Held
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError
from tenfold.inspection.summary import InspectionSummary, inspection_summary
from tenfold.options import CompareOptions, InspectOptions, Reading
from tenfold.report.inspection import values_text
from tenfold.store.run_folder import MANIFEST, RunFolder

_OF_INSPECT = {each.name for each in options_of(InspectOptions)} - {"by", "discretize"}
# An inspection does not depend on these controls, so it is not repeated for them.
_NOT_INSPECTED = forms.WORDING.keys() - _OF_INSPECT - {"time", "gap", "positive", "fold_column"}
_MOST_LISTED = 100


@dataclass(frozen=True)
class Listed:
    key: str
    name: str
    about: str
    state: str
    time: datetime


def home(visit: Visit, error: str | None = None) -> Response:
    folder, jobs = visit.folder, {job.key: job for job in visit.jobs.all()}
    runs = []
    for saved in folder.saved():
        job, about = jobs.get(saved.key), "A model file"
        if saved.is_run:
            given = RunFolder(saved.path).manifest().get("options", {})
            target, data = given.get("target"), str(given.get("data")).replace("\\", "/").rpartition("/")[2]
            about = f"{target} in {data}" if isinstance(target, str) else data
        state = "running" if job and visit.jobs.is_running(job) else "" if saved.finished else "stopped"
        changed = (saved.path / MANIFEST if saved.is_run else saved.path).stat().st_mtime
        runs.append(Listed(saved.key, saved.path.name, about, state, datetime.fromtimestamp(changed)))
    return visit.page(
        "home.html",
        422 if error else 200,
        error=error,
        examples=EXAMPLES,
        runs=sorted(runs, key=lambda each: each.time, reverse=True),
        tables=[each for each in folder.uploads() if each.role == "table"][::-1][:_MOST_LISTED],
    )


def add(visit: Visit) -> Response:
    if (name := visit.field("example")) in EXAMPLES:
        known = (each for each in visit.folder.uploads() if (each.role, each.name) == ("table", name))
        return visit.go_to(f"/tables/{(next(known, None) or visit.folder.add('table', name)).number}")
    try:
        if not (visit.file and str(visit.file.filename).lower().endswith(".tenfold")):
            return visit.go_to(f"/tables/{visit.keep_file('table').number}")
        upload = visit.keep_file("model")
        try:
            model_of(upload.saved)
        except TenfoldError:
            visit.folder.discard(upload)
            raise
        return visit.go_to(f"/runs/{upload.saved.key}/case")
    except TenfoldError as error:
        return home(visit, visit.folder.relative(str(error)))


def table_of(upload: Upload, form: Form) -> Table:
    return _read(upload.data, _reading(form))


_read = lru_cache(4)(read_table)  # an upload never changes


def _reading(form: Form) -> ReadOptions:
    return Reading(**forms.arguments_of(form, forms.READING)).build(ReadOptions)


def with_default_target(form: Form, table: Table) -> Form:
    return {"target": [table.default_target or ""]} | form


def _to_inspect(upload: Upload, form: Form) -> dict[str, Any]:
    own = {name: values for name, values in form.items() if name.partition(":")[0] not in _NOT_INSPECTED}
    question = forms.question_of(upload, own, table_of(upload, form).frame.columns)
    return {name: value for name, value in question.items() if name != "test"}


def _inspection(upload: Upload, form: Form) -> InspectionSummary:
    return _inspected(_reading(form), json.dumps(_to_inspect(upload, form)))


@lru_cache(16)
def _inspected(read_as: ReadOptions, asked: str) -> InspectionSummary:
    """With the roles of `compare`, so that the warnings are those which it would give."""
    options = CompareOptions(**json.loads(asked))
    reading = options.build(ReadOptions)
    table = replace(_read(options.data, read_as), options=reading)
    table.check_missing()
    held = CompareOptions(**json.loads(asked) | {"data": Held(table)})
    return inspection_summary(*table_or_sample(held, reading).described(), None)


def show(visit: Visit, refusal: TenfoldError | None = None) -> Response:
    """Whatever fails, all that can still be shown is."""
    upload = visit.folder.upload(visit["number"], "table")
    form, errors = upload.form, dict[str, str]()
    table = summary = command = None

    def note(error: TenfoldError, otherwise: str) -> None:
        if (message := visit.folder.relative(str(error))) not in errors.values():
            errors.setdefault(forms.place_of(error, form, otherwise), message)

    try:
        table = table_of(upload, form)
    except TenfoldError as error:
        note(error, "reading")
    columns = table.frame.columns if table else []
    if table:
        form = with_default_target(form, table)
        try:
            summary = _inspection(upload, form)
        except TenfoldError as error:
            note(error, "target")
            with suppress(TenfoldError):
                summary = _inspection(upload, {name: form[name] for name in form.keys() & forms.READING})
        try:
            question = forms.question_of(upload, form, columns)
            CompareOptions(**question)
            command = _command(visit, question)
        except TenfoldError as error:
            note(error, "run")
    if refusal:
        note(refusal, "run")
    profiles = {each.name: each for each in summary.columns} if summary else {}
    names = list(dict.fromkeys([*columns, *profiles, *forms.named(form, "use", columns)]))
    return visit.page(
        "table.html",
        422 if refusal else 200,
        upload=upload,
        form=form,
        entered=lambda name: forms.entered(form, name),
        errors=errors,
        controls=forms.controls(form, columns, list(summary.classes or ()) if summary else ()),
        groups={title: each.split() for title, each in forms.GROUPS.items()},
        reading=forms.READING,
        uses=forms.USES,
        table=table,
        rows=table and _rows(visit, upload, table),
        summary=summary,
        columns=[(name, profiles.get(name)) for name in names[:SHOWN_COLUMNS]],
        more_columns=len(names[SHOWN_COLUMNS:]),
        values_text=values_text,
        related=[(each, *_header(each)) for each in forms.kept(upload, "related", form)],
        tests=forms.kept(upload, "test", form)[-1:],
        command=command,
        typed=len(_labels(upload, form, table).current()) if table else 0,
    )


def _labels(upload: Upload, form: Form, table: Table) -> Labels:
    given = forms.arguments_of(form, _ANSWERS)
    columns = given.get("labels") or given.get("hierarchy") or [*filter(None, [given.get("target")])]
    return Labels(
        upload, form, table, [table.match(name) or name for name in columns or table.default_labels]
    )


def _header(related: Upload) -> tuple[list[str], str | None]:
    """Its columns, or why it cannot be read."""
    try:
        return table_of(related, {}).frame.columns, None
    except TenfoldError as error:
        return [], str(error)


def _rows(visit: Visit, upload: Upload, table: Table) -> Rows:
    return Rows(table.frame, table.row_numbers, f"{visit.root}/tables/{upload.number}/rows")


def _command(visit: Visit, arguments: dict[str, Any]) -> list[str]:
    return list(map(visit.folder.relative, forms.command_of(["compare", arguments["data"]], arguments)))


def more_rows(visit: Visit) -> Response:
    upload = visit.folder.upload(visit["number"], "table")
    return _rows(visit, upload, table_of(upload, upload.form)).more(visit)


def charts(visit: Visit) -> Response:
    upload = visit.folder.upload(visit["number"], "table")
    table = table_of(upload, upload.form)
    form = with_default_target(upload.form, table)
    report, question = Inspection(_inspection(upload, form))._page(show_rows=True), _to_inspect(upload, form)
    asked = {name: value for name, value in question.items() if name in _OF_INSPECT}
    if "join" in asked and "time" in question:
        asked.setdefault("as_of", question["time"])
    command = map(visit.folder.relative, forms.command_of(["inspect", upload.data], asked))
    return visit.page("charts.html", upload=upload, command=list(command), **drawn(report))


def save_form(visit: Visit, upload: Upload) -> Form:
    """A remedy's button, or one that sets a field, gives `set` as a name and a value."""
    fields = {name: values for name, values in visit.form.items() if name != "set"}
    with visit.folder.lock:
        before = upload.form
        if visit.field("set"):
            try:
                name, value = map(str, json.loads(visit.field("set")))
            except (ValueError, TypeError):
                raise NotFound from None
            fields |= forms.with_remedy(before | fields, name, value)
        if any(name in before and fields.get(name, before[name]) != before[name] for name in _ANSWERS):
            fields |= {name: [""] for name in before | fields if name.startswith(("cost:", "positive"))}
        return upload.enter(fields)


_ANSWERS = ("target", "labels", "hierarchy")  # on which the classes depend


def change(visit: Visit) -> Response:
    upload = visit.folder.upload(visit["number"], "table")
    save_form(visit, upload)
    return show(visit) if "hx-request" in visit.request.headers else visit.go_to(f"/tables/{upload.number}")


def attach(visit: Visit) -> Response:
    upload, is_test = visit.folder.upload(visit["number"], "table"), visit.field("role") == "test"
    try:
        added = visit.keep_file("test" if is_test else "related", upload.number)
    except TenfoldError as error:
        return show(visit, forms.Refused("test" if is_test else "join", str(error)))
    replaced = forms.kept(upload, "test", upload.form) if is_test else []
    upload.enter({f"with:{each.number}": [""] for each in replaced} | {f"with:{added.number}": ["on"]})
    return visit.go_to(f"/tables/{upload.number}#{'test' if is_test else 'join'}")


def arguments_for(visit: Visit, job: Job) -> dict[str, Any]:
    """With paths as they are from the folder, where the comparison runs and its command can be typed."""
    upload = visit.folder.upload(job.table, "table")
    table = table_of(upload, job.form)
    question = forms.question_of(upload, job.form, table.frame.columns)
    if not ({"target", "labels", "hierarchy"} & question.keys() or table.default_labels):
        raise forms.Refused("target", "Choose the column to predict.")
    for related in forms.kept(upload, "related", job.form):
        if not forms.entered(job.form, f"theirs:{related.number}"):
            raise forms.Refused("join", f"Choose the column that links {related.name}, or remove it.")
    CompareOptions(**question)
    if job.labelled is not None:
        copy = visit.folder.upload(job.labelled, "labelled")
        laid_out = () if copy.name == upload.name else LAYOUT
        question = {name: value for name, value in question.items() if name not in laid_out}
        question["data"] = copy.data
    relative = visit.folder.relative
    question |= {name: relative(question[name]) for name in ("data", "test") if name in question}
    question |= {"join": list(map(relative, question["join"]))} if "join" in question else {}
    return question | {"out": relative(str(visit.folder.inside(job.run)))}


def start(visit: Visit, job: Job) -> Response:
    """The job is given its folder, its command and the typed labels here."""
    upload = visit.folder.upload(job.table, "table")
    with caught_warnings():
        copy = _labels(upload, job.form, table_of(upload, job.form)).copy()
    job = replace(job, labelled=copy.number if copy else None)
    with visit.folder.lock:
        job = replace(job, run=visit.folder.new_run(upload.stem, {each.run for each in visit.jobs.all()}))
        arguments = arguments_for(visit, job)
        job = replace(job, command=_command(visit, arguments))
        visit.jobs.start(job, arguments)
    if refusal := visit.jobs.refusal(job):
        raise TenfoldError(refusal)
    return visit.go_to(f"/runs/{job.key}")


def run(visit: Visit) -> Response:
    upload = visit.folder.upload(visit["number"], "table")
    form = save_form(visit, upload)
    try:
        form = with_default_target(form, table_of(upload, form))
        return start(visit, Job("", upload.number, form, []))
    except TenfoldError as error:
        return show(visit, error)
