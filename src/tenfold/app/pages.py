"""What every page shares: the request as a page sees it, the templates, and rows a screen at a time."""

import warnings
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock
from typing import Any
from urllib.parse import quote

import numpy as np
import polars as pl
from jinja2 import ChoiceLoader, Environment, FileSystemLoader
from markupsafe import escape
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from tenfold._version import __version__
from tenfold.app.folder import MOST_UPLOAD_BYTES, OWN, Folder, Form, NotFound, Role, Upload
from tenfold.app.form import remedies
from tenfold.app.jobs import Jobs
from tenfold.arrays import Array
from tenfold.data.table import MOST_COLUMNS
from tenfold.errors import TenfoldError, TenfoldWarning, counted
from tenfold.report import html
from tenfold.report.blocks import Command, Report, amount
from tenfold.report.plots import THEME
from tenfold.report.wording import shown
from tenfold.store.spreadsheet import write_table

HERE = Path(__file__).parent
LIMIT = f"{MOST_UPLOAD_BYTES // 10**6} MB"
TOO_LARGE = f"The file is over the limit of {LIMIT}. Save it as Parquet, or keep fewer rows."
SCREEN_ROWS, SHOWN_COLUMNS, SHOWN_CHARACTERS = 60, 200, 300

_catching = RLock()  # `catch_warnings` changes the whole process


@cache
def templates() -> Environment:
    """The report's own, which escapes all text and draws its blocks."""
    own = html.environment()
    assert own.loader is not None
    both = own.overlay(loader=ChoiceLoader([FileSystemLoader(HERE / "templates"), own.loader]))
    both.globals = own.globals | {
        "remedies": remedies,
        "counted": counted,
        "shown": shown,
        "amount": amount,
        "Command": Command,
        "limit": {"bytes": MOST_UPLOAD_BYTES, "text": LIMIT, "error": TOO_LARGE},
        "version": __version__,
    }
    # The report spells out control characters, but a field must give back the name that it was given.
    both.filters = own.filters | {"exact": escape}
    return both


@dataclass(frozen=True)
class Visit:
    request: Request
    form: Form  # the posted fields, or else the query
    file: UploadFile | None
    folder: Folder
    jobs: Jobs
    root: str

    def __getitem__(self, name: str) -> Any:
        return self.request.path_params[name]

    def field(self, name: str) -> str:
        return self.form.get(name, [""])[-1]

    def number(self, name: str) -> int:
        text = self.field(name).replace(",", "").strip()
        return int(text) if text.isdecimal() and len(text) < 16 else 0

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        page = templates().get_template(template).render(root=self.root, folder=self.folder, **values)
        return HTMLResponse(page.encode(errors="replace"), status)

    def go_to(self, path: str) -> Response:
        if "hx-request" in self.request.headers:
            return Response(headers={"HX-Redirect": self.root + path})
        return RedirectResponse(self.root + path, 303)

    def keep_file(self, role: Role, of: int | None = None) -> Upload:
        if self.file is None or not self.file.filename:
            raise TenfoldError("Choose a file first.")
        if not self.file.size:
            raise TenfoldError(f"{self.file.filename} is empty. Choose a file that holds a table.")
        return self.folder.add(role, self.file.filename, self.file.file, of)


def endpoint(page: Callable[[Visit], Response]) -> Callable[[Request], Awaitable[Response]]:
    """A page is drawn in a thread, so that a long one holds up no other."""

    def answer(visit: Visit) -> Response:
        try:
            return page(visit)
        except TenfoldError as error:
            return visit.page("failed.html", 404 if isinstance(error, NotFound) else 422, error=str(error))

    async def respond(request: Request) -> Response:
        async with request.form(max_files=1, max_fields=MOST_COLUMNS) as posted:
            form: Form = {}
            file = None
            for name, value in (posted if request.method == "POST" else request.query_params).multi_items():
                if isinstance(value, UploadFile):
                    file = value
                else:
                    form.setdefault(name, []).append(value)
            state = request.app.state
            visit = Visit(request, form, file, state.folder, state.jobs, state.root)
            return await run_in_threadpool(answer, visit)

    return respond


@contextmanager
def caught_warnings() -> Iterator[list[str]]:
    """The list is filled when the block ends."""
    messages: list[str] = []
    with _catching, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TenfoldWarning)
        yield messages
    messages += dict.fromkeys(str(each.message) for each in caught if each.category is TenfoldWarning)


def drawn(report: Report) -> dict[str, Any]:
    """What the macro `report` takes."""
    page = report.on_page()
    charts = {chart.name: chart.figures for chart in page.charts()}
    return {"page": page, "data": {"theme": THEME, "charts": charts}}


def attachment(content: bytes, name: str) -> Response:
    """Never to be shown by the browser, whatever it holds."""
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, '', errors='replace')}"}
    return Response(content, headers=headers, media_type="application/octet-stream")


def table_download(visit: Visit, frame: pl.DataFrame, name: str) -> Response:
    with TemporaryDirectory(dir=visit.folder.inside(OWN)) as scratch:
        write_table([frame], out := Path(scratch) / f"table{Path(name).suffix}")
        return attachment(out.read_bytes(), name)


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of which a page gets one screen, and asks for the next as it scrolls."""

    frame: pl.DataFrame
    numbers: Array  # of the rows, in order, as the user's editor shows them
    address: str  # that gives `more`
    added: int = 0  # the first columns, which a model gave

    @property
    def header(self) -> Sequence[str]:
        return self.frame.columns[:SHOWN_COLUMNS]

    def screen(self, start: int = 0) -> list[tuple[int, list[str]]]:
        cells = map(texts, self.frame.slice(start, SCREEN_ROWS).get_columns()[:SHOWN_COLUMNS])
        numbers = self.numbers[start : start + SCREEN_ROWS].tolist()
        return [(number, row) for number, *row in zip(numbers, *cells, strict=True)]

    def following(self, start: int = 0) -> int | None:
        return int(self.numbers[start + SCREEN_ROWS]) if start + SCREEN_ROWS < len(self.numbers) else None

    def more(self, visit: Visit) -> Response:
        start = min(int(np.searchsorted(self.numbers, visit.number("row"))), max(len(self.numbers) - 1, 0))
        return visit.page("more_rows.html", rows=self, start=start)


def texts(cells: pl.Series) -> list[str]:
    def text(cell: object) -> str:
        whole = "" if cell is None else f"{cell:.15g}" if isinstance(cell, float) else str(cell)
        whole = whole.removesuffix(" 00:00:00") if cells.dtype == pl.Datetime else whole
        return whole if len(whole) <= SHOWN_CHARACTERS else f"{whole[:SHOWN_CHARACTERS]}…"

    return [text(cell) for cell in cells.to_list()]
