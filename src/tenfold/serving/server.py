"""`tenfold.serve`: the socket, the processes and how they end."""

import errno
import ipaddress
import os
import signal
import socket
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tenfold._declaring import documents
from tenfold.errors import TenfoldError, TenfoldWarning
from tenfold.options import Names, ServeOptions
from tenfold.serving.log import Log
from tenfold.serving.watching import WatchedModel

SECONDS_TO_FINISH = 25  # for the requests in hand; Kubernetes kills a process 30 seconds after SIGTERM
SECONDS_TO_START = 60  # after which uvicorn takes a silent worker for hung


@documents(ServeOptions)
def serve(
    model: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    log: str | os.PathLike[str] | None = None,
    trust: Names = None,
) -> None:
    """Answer `POST /predict` over HTTP, until the process gets SIGTERM or Ctrl-C.

    A model file that is replaced is taken up within a second. If the variable TENFOLD_TOKEN is set, each
    request needs `Authorization: Bearer` with it. It needs the `web` extra.

    Examples
    --------
    >>> import tenfold
    >>> tenfold.serve("live.tenfold", log="served.jsonl")  # doctest: +SKIP
    """
    options = ServeOptions.of("serve", locals())
    try:
        import uvicorn
        from uvicorn.supervisors import Multiprocess

        from tenfold.serving.application import application
    except ImportError:
        raise TenfoldError(
            'Serving needs the `web` extra. In tenfold\'s folder, run `pip install ".[web]"`.'
        ) from None

    token = os.environ.get("TENFOLD_TOKEN", "").strip()
    with listening(options.host, options.port, bool(token)) as listener, warnings.catch_warnings():
        watched = WatchedModel(Path(options.model).expanduser(), options.trust)
        rows = None if options.log is None else Log.opened(Path(options.log).expanduser())
        if disclosure := watched.model._fitted.disclosure:
            warnings.warn(disclosure, TenfoldWarning, stacklevel=2)
        config = uvicorn.Config(
            partial(application, watched, rows, token),
            factory=True,
            workers=options.workers,
            lifespan="on",
            ws="none",
            log_level="error",
            access_log=False,  # an address may hold cells
            server_header=False,
            timeout_graceful_shutdown=SECONDS_TO_FINISH,
            timeout_worker_healthcheck=SECONDS_TO_START,
        )
        server = uvicorn.Server(config)
        with stopping_by(partial(setattr, server, "should_exit", True)):
            run: Callable[[], None] = partial(server.run, [listener])
            if options.workers > 1:
                run = Multiprocess(config, [listener]).run
            name, port = listener.getsockname()[:2]
            address = f"http://{f'[{name}]' if ':' in name else name}:{port}"
            print(f"Serving model {watched.model.id} at {address}", flush=True)
            run()


def listening(host: str, port: int, has_token: bool = False) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise TenfoldError(f'--host "{host}" is no known address. Give one such as 127.0.0.1.') from None
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    if not (has_token or ipaddress.ip_address(address[0]).is_loopback):
        raise TenfoldError(
            f"--host {host} lets other machines in, so it needs a token. Set the variable TENFOLD_TOKEN to a "
            "long random secret, or leave out --host."
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        other = "--host" if error.errno == errno.EADDRNOTAVAIL else "--port, or stop the program that has it"
        cause = os.strerror(error.errno or 0)
        raise TenfoldError(
            f"Cannot listen on port {port} of {host}: {cause}. Choose another {other}."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def stopping_by(stop: Callable[[], None]) -> Iterator[None]:
    """uvicorn raises a signal again once it has stopped, which would turn a clean end into a failure."""
    in_main = threading.current_thread() is threading.main_thread()
    wanted = [each for each in signal.Signals if in_main and each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    before: dict[signal.Signals, Any] = {each: signal.getsignal(each) for each in wanted}
    for each in wanted:
        if before[each] is not signal.SIG_IGN:
            signal.signal(each, lambda *_: stop())
    try:
        yield
    finally:
        for each in wanted:
            signal.signal(each, before[each])
