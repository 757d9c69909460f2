"""The app's addresses, and its process: the socket, the browser, and how it ends."""

import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Thread

import uvicorn
from filelock import FileLock, Timeout
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from tenfold.app import label_pages, model_pages, run_pages, table_pages
from tenfold.app.folder import OWN, Folder, NotFound
from tenfold.app.guard import HOST, Access, Guard
from tenfold.app.jobs import Jobs
from tenfold.app.pages import HERE, Visit, endpoint, templates
from tenfold.errors import TenfoldError
from tenfold.report.html import ASSETS, plotly_script
from tenfold.serving.server import listening, stopping_by
from tenfold.store.files import replacing

_STATIC = {
    "app.css": HERE / "static",
    "app.js": HERE / "static",
    "htmx.min.js": HERE / "static",
    "icon.svg": HERE / "static",
    "page.css": ASSETS,
    "page.js": ASSETS,
}
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def _static(visit: Visit) -> Response:
    """It may be cached, since the secret path is new at each start."""
    name = visit["name"]
    if name not in (*_STATIC, "plotly.js"):
        raise NotFound
    content = (_STATIC[name] / name).read_bytes() if name in _STATIC else plotly_script()
    return Response(content, 200, {"Cache-Control": "private, max-age=86400"}, _TYPES[Path(name).suffix])


PAGES: dict[str, Callable[[Visit], Response]] = {
    "GET /": table_pages.home,
    "POST /": table_pages.add,
    "GET /static/{name}": _static,
    "GET /tables/{number:int}": table_pages.show,
    "POST /tables/{number:int}": table_pages.change,
    "GET /tables/{number:int}/rows": table_pages.more_rows,
    "GET /tables/{number:int}/charts": table_pages.charts,
    "POST /tables/{number:int}/attach": table_pages.attach,
    "POST /tables/{number:int}/run": table_pages.run,
    "GET /runs/{key}": run_pages.show,
    "GET /runs/{key}/standings": run_pages.standings,
    "POST /runs/{key}/stop": run_pages.stop,
    "POST /runs/{key}/resume": run_pages.resume,
    "GET /runs/{key}/mistakes": run_pages.mistakes,
    "GET /runs/{key}/mistakes/rows": run_pages.more_mistakes,
    "GET /runs/{key}/downloads": run_pages.downloads,
    "GET /runs/{key}/downloads/{kind}": run_pages.download,
    "GET /runs/{key}/case": model_pages.case,
    "POST /runs/{key}/case": model_pages.case,
    "GET /runs/{key}/files": model_pages.new_files,
    "POST /runs/{key}/files": model_pages.add_file,
    "GET /runs/{key}/files/{number:int}": model_pages.new_file,
    "POST /runs/{key}/files/{number:int}": model_pages.change_file,
    "GET /runs/{key}/files/{number:int}/{view}": model_pages.new_file,
    "POST /runs/{key}/files/{number:int}/{view}": model_pages.change_file,
    "GET /runs/{key}/labels": label_pages.show,
    "POST /runs/{key}/labels": label_pages.save,
    "POST /runs/{key}/labels/table": label_pages.give_table,
    "POST /runs/{key}/labels/run": label_pages.run_again,
    "GET /runs/{key}/labels/sheet": label_pages.sheet,
}


def _failed(request: Request, error: Exception) -> Response:
    status, message = 500, "Something went wrong inside tenfold. Your files, runs and labels are kept."
    if isinstance(error, HTTPException):
        status, message = error.status_code, str(NotFound()) if error.status_code == 404 else error.detail
    state = request.app.state
    page = templates().get_template("failed.html").render(root=state.root, folder=state.folder, error=message)
    return HTMLResponse(page, status)


@contextmanager
def application(path: Path, access: Access) -> Iterator[ASGIApp]:
    """It holds the folder, so that one process alone writes its labels. Its comparisons end with it."""
    folder = Folder(path)
    try:
        lock = FileLock(folder.inside(OWN, ".lock"), blocking=False, mode=0o600).acquire()
    except Timeout:
        raise TenfoldError(
            f"Another `tenfold app` is using {folder.path}. Use its window, or stop it first."
        ) from None
    routes = [Route(at.split()[1], endpoint(page), methods=at.split()[:1]) for at, page in PAGES.items()]
    app = Starlette(
        routes=[Mount(access.root, routes=routes)], exception_handlers={HTTPException: _failed, 500: _failed}
    )
    with lock, closing(Jobs(folder)) as jobs:
        app.state.folder, app.state.jobs, app.state.root = folder, jobs, access.root
        yield Guard(app, access)


def serve(path: Path, port: int, browser: bool) -> None:
    with ExitStack() as stack:
        listener = stack.enter_context(listening(HOST, port))
        access = Access(listener.getsockname()[1])
        config = uvicorn.Config(
            stack.enter_context(application(path, access)),
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,  # an address may hold the token
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=3,
        )
        server = uvicorn.Server(config)
        stack.enter_context(stopping_by(lambda: setattr(server, "should_exit", True)))
        print(f"tenfold is at {access.address}", flush=True)
        print(f"It keeps your work in {path}. Leave this window open, or press Ctrl-C to stop.", flush=True)
        if browser:
            page = stack.enter_context(_redirect(Folder(path), access))
            # A browser that runs in the terminal returns only when it ends.
            Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        server.run([listener])


@contextmanager
def _redirect(folder: Folder, access: Access) -> Iterator[Path]:
    """Other users can read a browser's command line, so it is given a private file that holds the token."""
    path = folder.inside(OWN, "open.html")
    with replacing(path, follow=False, private=True) as file:
        file.write(templates().get_template("open.html").render(address=access.address).encode())
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
