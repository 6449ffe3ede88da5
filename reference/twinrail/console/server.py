"""The console's HTTP server: who may ask, and which function answers."""

from __future__ import annotations

import hmac
import json
import secrets
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import parse_qsl

from twinrail.console import routes
from twinrail.console.routes import Backend, Parameters
from twinrail.protocol.errors import BadInput, NotFound, TwinrailError
from twinrail.protocol.record import plain
from twinrail.system.files import describe
from twinrail.system.http import Denied, LoopbackHandler, LoopbackServer

PORT = 7460
MAX_BODY_BYTES = 640 * 1024
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_ROUTES = {"GET": routes.READS, "POST": routes.ACTIONS}
_STATUS_OF_EXIT = {1: 409, 2: 400, 3: 503}


class Console(LoopbackServer):
    def __init__(self, backend: Backend, port: int) -> None:
        self.backend = backend
        # It is never written down: an agent that could read it could approve with the human's key.
        self.token = secrets.token_urlsafe(32)
        files = [path for path in Path(__file__).with_name("static").iterdir() if path.suffix in _TYPES]
        self.files = {f"/{path.name}": (path.read_bytes(), _TYPES[path.suffix]) for path in files}
        self.files["/"] = self.files.pop("/index.html")
        super().__init__(port, _ConsoleHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/?token={self.token}"


def listen(backend: Backend, port: int | None) -> Console:
    """With no port, the usual one if it is free, so that the browser finds its settings again."""
    try:
        return Console(backend, PORT if port is None else port)
    except BadInput:
        if port is not None:
            raise
    return Console(backend, 0)


class _ConsoleHandler(LoopbackHandler):
    server: Console

    def do_GET(self) -> None:
        try:
            body = self.read_body(MAX_BODY_BYTES)
            self.check_source()
            path, _, query = self.path.partition("?")
            if path in self.server.files and self.command in ("GET", "HEAD"):
                self._send(200, *self.server.files[path])
            else:
                self._json(*self._answer(path, dict(parse_qsl(query)), body))
        except Denied as denied:
            self._json(denied.status, {"error": "denied", "message": str(denied)}, denied.headers)

    do_POST = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def _answer(self, path: str, query: dict[str, str], body: bytes) -> tuple[int, object]:
        token = self.bearer() or query.get("token", "")
        if not hmac.compare_digest(token.encode(errors="replace"), self.server.token.encode()):
            raise Denied(401, "open the URL that `twinrail console` printed", {"WWW-Authenticate": "Bearer"})
        method = next((method for method in _ROUTES if path in _ROUTES[method]), None)
        if method is None:
            raise Denied(404, "there is no such route")
        if method != self.command:
            raise Denied(405, f"send a {method}", {"Allow": method})
        try:
            given = Parameters(query if method == "GET" else _parse(body))
            backend = self.server.backend
            # The watcher reads the rails, at the pace that each allows, so a page never waits for one.
            with backend.node.snapshot(rails=False) if method == "GET" else nullcontext():
                return 200, _ROUTES[method][path](backend, given)
        except TwinrailError as error:
            status = 404 if isinstance(error, NotFound) else _STATUS_OF_EXIT[error.exit_code]
            return status, {"error": error.code, "message": str(error), **error.extras}
        except OSError as error:
            return 503, {"error": "storage", "message": f"a file cannot be used ({describe(error)})"}

    def _json(self, status: int, value: object, headers: Mapping[str, str] | None = None) -> None:
        self._send(status, json.dumps(plain(value)).encode(), "application/json", headers)

    def _send(self, status: int, body: bytes, kind: str, headers: Mapping[str, str] | None = None) -> None:
        self.reply(status, body, {"Content-Type": f"{kind}; charset=utf-8", **_HEADERS, **(headers or {})})


def _parse(body: bytes) -> dict[str, object]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise BadInput("the body is not a JSON object; send one")
    return value
