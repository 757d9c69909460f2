"""Who may use the app, and what a browser may do with its pages."""

import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tenfold.app.folder import MOST_UPLOAD_BYTES
from tenfold.app.pages import TOO_LARGE, templates

HOST = "127.0.0.1"
COOKIE = "tenfold"
HEADERS = {
    # Plotly and the bars set styles in place, and a chart is downloaded by way of an image.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
LOCKED = (
    "This address is incomplete, or is from an earlier start. Open the address that tenfold printed when "
    "it last started. Your files, runs and labels are kept."
)
_FORM_BYTES = 100_000  # around an uploaded file


@dataclass(frozen=True)
class Access:
    """New at each start.

    A browser sends a host's cookies to all its ports, where other users may listen. So the pages lie under
    a secret path, and the cookie is sent to that path alone.
    """

    port: int
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    root: str = field(default_factory=lambda: f"/{secrets.token_hex(12)}")

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self.port}/?token={self.token}"

    def admits(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(errors="replace"), self.token.encode())


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "http":
            await (self._answer(HTTPConnection(scope)) or self.app)(scope, receive, with_headers)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """None lets the request through. Its body has not been read."""
        access, headers, path = self.access, request.headers, request.scope["path"]
        host = headers.get("host", "")
        if host not in (f"{HOST}:{access.port}", f"localhost:{access.port}"):
            return _refusal(400, f"tenfold answers only at {HOST}.")
        reads = request.scope["method"] in ("GET", "HEAD")
        if headers.get("origin", f"http://{host}" if reads else "") != f"http://{host}":
            return _refusal(403, "Another site sent this request, so it was refused.")
        if path == "/" and access.admits(request.query_params.get("token", "")):
            response = RedirectResponse(f"{access.root}/", 303)
            response.set_cookie(COOKIE, access.token, path=access.root, httponly=True, samesite="lax")
            return response
        if not (access.admits(request.cookies.get(COOKIE, "")) and path.startswith(f"{access.root}/")):
            return _refusal(403, LOCKED)
        if reads:
            return None
        if "transfer-encoding" in headers or not headers.get("content-length", "").isdecimal():
            return _refusal(411, "A request must state its length.")
        too_large = int(headers["content-length"]) > MOST_UPLOAD_BYTES + _FORM_BYTES
        return _refusal(413, TOO_LARGE) if too_large else None


def _refusal(status: int, message: str) -> Response:
    """It names neither the secret path nor the folder."""
    return HTMLResponse(templates().get_template("refused.html").render(message=message), status)
