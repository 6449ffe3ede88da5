"""An HTTP server for this machine alone, with a limit on connections, silence and bodies."""

from __future__ import annotations

import socketserver
import sys
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler
from typing import Any

from twinrail.protocol.errors import BadInput
from twinrail.system.files import describe

MAX_CONNECTIONS = 64
_DRAINED_BYTES = 8 * 1024 * 1024


class Denied(Exception):
    def __init__(self, status: int, reason: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(reason)
        self.status, self.headers = status, headers or {}


class LoopbackServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # There it would let a second program take the port over.
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, port: int, handler: type[LoopbackHandler]) -> None:
        self._room = threading.Semaphore(self.request_queue_size)
        try:
            super().__init__(("127.0.0.1", port), handler)
        except OSError as error:
            raise BadInput(f"cannot listen on port {port} ({describe(error)}); choose another with --port") from None

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except OSError:
            pass  # The client hung up, which is its right.
        finally:
            self._room.release()


class LoopbackHandler(BaseHTTPRequestHandler):
    """One request a connection."""

    protocol_version = "HTTP/1.1"
    timeout = 30.0
    disable_nagle_algorithm = True

    def read_body(self, max_bytes: int) -> bytes:
        """Call it before any refusal, as closing on unread bytes resets the connection and loses the reply."""
        given = self.headers.get("Content-Length", "0").strip()
        if "Transfer-Encoding" in self.headers or not (given.isascii() and given.isdigit() and len(given) < 16):
            raise Denied(411, "give the body's Content-Length")
        size = int(given)
        if size <= max_bytes:
            return self.rfile.read(size)
        while 0 < size <= _DRAINED_BYTES and (part := self.rfile.read(min(size, 65536))):
            size -= len(part)
        raise Denied(413, f"a request holds at most {max_bytes >> 10} KiB; send less")

    def check_source(self) -> None:
        """Another page gives itself away by its Origin or, once rebound, its Host. A tunnel may move the port."""
        host = ",".join(self.headers.get_all("Host", ())).lower()
        name, _, port = host.partition(":")
        if name not in ("127.0.0.1", "localhost") or (port and not port.isdigit()):
            raise Denied(403, "the host is 127.0.0.1 or localhost")
        if any(origin.lower() != f"http://{host}" for origin in self.headers.get_all("Origin", ())):
            raise Denied(403, "requests from other pages are not served")

    def bearer(self) -> str:
        scheme, _, token = self.headers.get("Authorization", "").strip().partition(" ")
        return token.strip() if scheme.lower() == "bearer" else ""

    def reply(self, status: int, body: bytes, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        fixed = {"Content-Length": str(len(body)), "Cache-Control": "no-store", "Connection": "close"}
        for name, value in {**fixed, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Standard error is for warnings, and a request's line may hold a token."""

    def version_string(self) -> str:
        return "twinrail"
