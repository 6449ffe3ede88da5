"""Syncthing's REST API. It is called after every write, where `http.client` or even `socket` would cost too much."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Sequence

from twinrail.protocol.errors import BadInput, TwinrailError
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.quick import socket
from twinrail.system.json_input import text_at

MAX_REPLY_BYTES = 8 << 20
NO_ANSWER = 0
_PLAIN = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._")


class ApiError(TwinrailError):
    """The message never holds the key."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class SyncedFolder(Record):
    path: str
    settings: object


class SyncthingApi:
    usual_port = 80
    may_hang_up = True
    """A request arrives although its reply is not waited for."""

    def __init__(self, address: str, key: str, timeout_s: float) -> None:
        """`timeout_s` is for each call. Raises `BadInput`."""
        scheme, _, rest = address.partition("://")
        self.server, _, path = rest.partition("/")
        host, colon, port = self.server.rpartition(":")
        if not colon or self.server.endswith("]"):
            host, port = self.server, str(self.usual_port)
        plain = address.isascii() and address.isprintable() and not set(address) & set(" @?#")
        if not (plain and scheme.lower() in ("http", "https") and host and port.isdigit() and 0 < int(port) < 65536):
            raise BadInput("SYNC_API is not an address; it should look like http://127.0.0.1:PORT/rest")
        if not (key.isascii() and key.isprintable()):
            raise BadInput("SYNC_APIKEY holds a character that no API key has; copy it again from Syncthing's settings")
        self._host, self._port, self._base = host.strip("[]"), int(port), f"/{path or 'rest'}/"
        self._key, self._timeout_s = key, timeout_s

    def get(self, path: str, **query: str) -> object:
        body = self._call("GET", path, list(query.items()), wait=True)
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise ApiError(200, "its reply is not JSON") from None

    def folders(self) -> dict[str, SyncedFolder]:
        """By id."""
        reply = self.get("config/folders")
        listed = reply if isinstance(reply, list) else ()
        return {text_at(each, "id"): SyncedFolder(text_at(each, "path"), each) for each in listed}

    def scan(self, folder: str, paths: Iterable[str], *, wait: bool) -> None:
        query = [("folder", folder), *(("sub", path) for path in paths)]
        self._call("POST", "db/scan", query, wait=wait)

    def _call(self, method: str, path: str, query: Sequence[tuple[str, str]], *, wait: bool) -> bytes:
        """HTTP/1.0, so that the reply is not chunked and ends with the connection. No proxy, and no redirect."""
        target = self._base + path + ("?" if query else "") + "&".join(f"{k}={_quoted(v)}" for k, v in query)
        head = f"{method} {target} HTTP/1.0\r\nHost: {self.server}\r\nX-API-Key: {self._key}\r\n"
        deadline, reply = time.monotonic() + self._timeout_s, b""
        try:
            connection = self._connect(deadline)
            try:
                connection.sendall(f"{head}Content-Length: 0\r\n\r\n".encode())
                if self.may_hang_up and not wait:
                    return b""
                while len(reply) <= MAX_REPLY_BYTES:
                    connection.settimeout(_left_s(deadline))
                    if not (more := connection.recv(1 << 16)):
                        break
                    reply += more
            finally:
                connection.close()
        except (OSError, ValueError) as error:
            raise ApiError(NO_ANSWER, one_line(getattr(error, "strerror", None) or str(error))) from None
        status, body = reply[9:12], reply.partition(b"\r\n\r\n")[2]
        if not (reply.startswith(b"HTTP/1.") and status.isdigit()):
            raise ApiError(NO_ANSWER, "its reply is not HTTP" if reply else "it hung up")
        if status != b"200":
            said = body.decode(errors="replace")
            raise ApiError(int(status), one_line(said.replace(self._key, "***") if self._key else said, 120))
        return body

    def _connect(self, deadline: float) -> socket.socket:
        failure = OSError("it has no address")
        for family, kind, _, _, address in socket.getaddrinfo(self._host.encode(), self._port, 0, socket.SOCK_STREAM):
            connection = socket.socket(family, kind)
            try:
                connection.settimeout(_left_s(deadline))
                connection.connect(address)
                return self._prepared(connection, str(address[0]))
            except OSError as error:
                connection.close()
                failure = error
        raise failure

    def _prepared(self, connection: socket.socket, address: str) -> socket.socket:
        return connection


def _left_s(deadline: float) -> float:
    left_s = deadline - time.monotonic()
    if left_s <= 0:
        raise TimeoutError("timed out")
    return left_s


def _quoted(text: str) -> str:
    return "".join(chr(byte) if byte in _PLAIN else f"%{byte:02X}" for byte in text.encode(errors="replace"))
