"""The routes of a served model, and who may use them."""

import asyncio
import hmac
import ipaddress
import sys
import traceback
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import msgspec
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tenfold.api.answering import BadRow, answers, named_as_trained
from tenfold.errors import TenfoldError
from tenfold.serving.bodies import MOST_BYTES, TooLarge, read_query, read_rows
from tenfold.serving.log import Log
from tenfold.serving.openapi import document
from tenfold.serving.watching import WatchedModel, tell

SECONDS_BETWEEN_LOOKS = 0.5  # at the model's file


def application(watched: WatchedModel, log: Log | None = None, token: str = "") -> Starlette:
    def answer(body: bytes, query: list[tuple[str, str]]) -> Response:
        model = watched.model
        try:
            wanted = read_query(query)
            rows = named_as_trained(model._fitted, read_rows(body, wanted))
            found = answers(model._fitted, rows, wanted)
        except TooLarge as error:
            return _refusal(413, str(error))
        except BadRow as error:
            return _refusal(422, str(error), error.row, error.column)
        except TenfoldError as error:
            return _refusal(422, str(error))
        if log:
            try:
                log.add(model, rows, found)
            except OSError as error:
                tell(f"Cannot write {log.path}: {error.strerror or error}. Requests get 503 until it can.")
                return _refusal(503, "The server cannot write its log, so it gives no answer. Try again.")
        return _json({"model_id": model.id, "predictions": found})

    async def predict(request: Request) -> Response:
        # A page of another site can send a form or plain text unasked, but not this type.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return _refusal(415, "Send JSON, with the header `Content-Type: application/json`.")
        try:
            body = await _body(request)
            # In a thread, so that /health is answered meanwhile.
            return await asyncio.to_thread(answer, body, request.query_params.multi_items())
        except TooLarge as error:
            return _refusal(413, str(error))
        except ClientDisconnect:
            return _refusal(400, "The body was cut short. Send it again.")
        except Exception as error:  # left to uvicorn, its message would be printed, and may quote a cell
            print(*traceback.format_tb(error.__traceback__), type(error).__name__, sep="", file=sys.stderr)
            return _refusal(
                500, f"The server failed ({type(error).__name__}). Its standard error says where."
            )

    async def health(request: Request) -> Response:
        faults = [watched.fault] if watched.fault else []
        return _json({"status": "ok", "model_id": watched.model.id, "warnings": faults})

    def openapi(request: Request) -> Response:
        return _json(document(watched.model, bool(token)))

    async def no_route(request: Request, error: Any) -> Response:
        message = f"{error.detail}. There are POST /predict, GET /health and GET /openapi.json."
        return _refusal(error.status_code, message, headers=error.headers)

    async def watch() -> None:
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
            await asyncio.to_thread(watched.refresh)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        with warnings.catch_warnings(action="ignore"):  # a user's own estimator may quote cells in them
            watching = asyncio.create_task(watch())
            yield
            watching.cancel()

    routes = [
        Route("/predict", predict, methods=["POST"]),
        Route("/health", health),
        Route("/openapi.json", openapi),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(_Guard, token=token)],
        exception_handlers={HTTPException: no_route},
        lifespan=lifespan,
    )


async def _body(request: Request) -> bytes:
    """Starlette's own limit answers in plain text, and every refusal here is JSON."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            raise TooLarge(f"The body is over the limit of {MOST_BYTES:,} bytes. Send the rows in parts.")
    return bytes(body)


class _Guard:
    """Lets in whoever has the token. With none, only what is addressed to this machine, and sent from it.

    A site can point its own name at 127.0.0.1, and a browser then sends that name as the host.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode(errors="surrogateescape")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self._token):
                return None
            message = "Send the server's TENFOLD_TOKEN, in the header `Authorization: Bearer TOKEN`."
            return _refusal(401, message, headers={"WWW-Authenticate": "Bearer"})
        if all(map(_is_local, (f"//{headers.get('host', '')}", *headers.getlist("origin")))):
            return None
        return _refusal(403, "This server answers only as localhost. For another name, set TENFOLD_TOKEN.")


def _is_local(address: str) -> bool:
    try:
        name = urlsplit(address).hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _json(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def _refusal(
    status: int, message: str, row: int | None = None, column: str | None = None, headers: Any = None
) -> Response:
    return _json({"error": message, "row": row, "column": column}, status, headers)
