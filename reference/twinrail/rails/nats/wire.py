"""The part of the NATS client protocol that JetStream needs: requests, many at a time, and their replies."""

from __future__ import annotations

import json
import os
import queue
import socket
import threading
from collections.abc import Callable, Sequence

from twinrail import __version__
from twinrail.protocol.record import Record
from twinrail.rails.defusing import describe_fault, quoted
from twinrail.rails.rail import Deadline, RailDown
from twinrail.system import json_input

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ssl import SSLContext

MAX_LINE_BYTES = 1 << 16
MAX_REPLIES_BYTES = 64 << 20
NO_RESPONDERS = 503


class Server(Record):
    host: str
    port: int
    tls_context: Callable[[str], SSLContext]
    user: str = ""
    secret: str = ""
    """The user's password, or a token when there is no user."""
    tls: bool = False
    ca_file: str = ""

    def __repr__(self) -> str:
        return f"NATS at {self.host}:{self.port}"


# A reader makes a request and a message for everything in the stream, so these two are plain slots.
class NatsRequest:
    """JetStream stores a payload once, however often it comes with the same `message_id` within two minutes."""

    __slots__ = ("message_id", "payload", "subject")

    def __init__(self, subject: str, payload: bytes = b"", message_id: str = "") -> None:
        self.subject = subject
        self.payload = payload
        self.message_id = message_id


class NatsMessage:
    __slots__ = ("headers", "payload")

    def __init__(self, headers: bytes, payload: bytes) -> None:
        self.headers = headers
        self.payload = payload

    @property
    def status(self) -> int:
        """The code in `NATS/1.0 404`, or 0 for an ordinary message."""
        code = self.headers[9:12]
        return int(code) if self.headers[8:9] == b" " and code.isdigit() else 0

    def header(self, name: bytes) -> bytes:
        _, found, rest = self.headers.rpartition(b"\r\n%s: " % name)
        return rest.partition(b"\r\n")[0] if found else b""


class Connection:
    """Raises `OSError` when the link breaks and `RailDown` when the server refuses. After either, close it."""

    def __init__(self, server: Server, deadline: Deadline) -> None:
        self._server = server
        self._buffer = b""
        self._position = 0
        self._inbox = b"_INBOX." + os.urandom(12).hex().encode()
        self._requests_made = 0
        self._socket = _connect(server, deadline.left_s())
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.max_payload = self._greet(deadline)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._socket.close()

    def ask(self, requests: Sequence[NatsRequest], deadline: Deadline) -> list[NatsMessage]:
        """Send all the requests at once, and return their replies in the same order."""
        inboxes = [b"%s.%d" % (self._inbox, self._requests_made + index) for index in range(len(requests))]
        self._requests_made += len(requests)
        self._write(b"".join(map(_publication, requests, inboxes)), deadline)
        missing = set(inboxes)
        replies = {}
        room_bytes = MAX_REPLIES_BYTES
        while missing:
            words = self._next_operation(deadline)
            if words[0] in (b"MSG", b"HMSG"):
                message = self._message(words, room_bytes, deadline)
                room_bytes -= len(message.headers) + len(message.payload)
                if words[1] in missing:
                    missing.remove(words[1])
                    replies[words[1]] = message
        return [replies[inbox] for inbox in inboxes]

    def _greet(self, deadline: Deadline) -> int:
        server = self._server
        operation, _, text = self._line(deadline).partition(b" ")
        info = json_input.parse_reply(text)
        if operation != b"INFO" or not isinstance(info, dict):
            raise self._nonsense()
        offers_tls = info.get("tls_required") or info.get("tls_available")
        if server.tls and not offers_tls:
            raise RailDown(f"{server} offers no TLS, so nothing was sent; turn TLS on there, or use nats://")
        if server.tls or info.get("tls_required"):
            self._start_tls(deadline)
        login = {"user": server.user, "pass": server.secret} if server.user else {"auth_token": server.secret}
        hello = {"verbose": False, "headers": True, "no_responders": True, "name": "twinrail", "version": __version__}
        options = json.dumps({**hello, **login}).encode()
        self._write(b"CONNECT %s\r\nSUB %s.* 1\r\nPING\r\n" % (options, self._inbox), deadline)
        while self._next_operation(deadline)[0] != b"PONG":
            pass
        return json_input.int_at(info, "max_payload")

    def _start_tls(self, deadline: Deadline) -> None:
        try:
            context = self._server.tls_context(self._server.ca_file)
        except OSError as error:
            raise RailDown(
                f"cannot use {self._server.ca_file} ({describe_fault(error)}); give ?ca= a PEM file"
            ) from None
        # Whatever came after INFO was not protected.
        self._buffer, self._position = b"", 0
        self._socket.settimeout(deadline.left_s())
        self._socket = context.wrap_socket(self._socket, server_hostname=self._server.host)

    def _next_operation(self, deadline: Deadline) -> list[bytes]:
        line = self._line(deadline)
        words = line.split() or [b""]
        if words[0] == b"PING":
            self._write(b"PONG\r\n", deadline)
        elif words[0] == b"-ERR":
            said = quoted(line[5:].decode("utf-8", "replace").strip("'"), [self._server.secret])
            if "stale connection" in said.lower():
                raise ConnectionResetError(0, said)
            advice = "; check the login in the rail's URL, and its permissions" if "violation" in said.lower() else ""
            raise RailDown(f"{self._server} refused ({said}){advice}")
        return words

    def _message(self, words: list[bytes], room_bytes: int, deadline: Deadline) -> NatsMessage:
        sizes = words[-2:] if words[0] == b"HMSG" else [b"0", words[-1]]
        if len(words) < 4 or not (sizes[0].isdigit() and sizes[1].isdigit()) or len(sizes[0] + sizes[1]) > 20:
            raise self._nonsense()
        header_bytes, total_bytes = int(sizes[0]), int(sizes[1])
        if total_bytes > room_bytes:
            raise RailDown(f"{self._server} sent far more than twinrail stores; give the rail a stream of its own")
        self._fill(total_bytes + 2, deadline)
        start, middle = self._position, self._position + min(header_bytes, total_bytes)
        self._position += total_bytes + 2
        return NatsMessage(self._buffer[start:middle], self._buffer[middle : start + total_bytes])

    def _line(self, deadline: Deadline) -> bytes:
        while (end := self._buffer.find(b"\r\n", self._position)) < 0:
            unread_bytes = len(self._buffer) - self._position
            if unread_bytes > MAX_LINE_BYTES:
                raise self._nonsense()
            self._fill(unread_bytes + 1, deadline)
        line = self._buffer[self._position : end]
        self._position = end + 2
        return line

    def _fill(self, size_bytes: int, deadline: Deadline) -> None:
        """Wait until that many bytes are unread."""
        missing_bytes = size_bytes - (len(self._buffer) - self._position)
        if missing_bytes <= 0:
            return
        chunks = [self._buffer[self._position :]]
        while missing_bytes > 0:
            self._socket.settimeout(deadline.left_s())
            chunks.append(self._socket.recv(1 << 16))
            if not chunks[-1]:
                raise ConnectionResetError(0, "the server closed the connection")
            missing_bytes -= len(chunks[-1])
        self._buffer, self._position = b"".join(chunks), 0

    def _write(self, data: bytes, deadline: Deadline) -> None:
        self._socket.settimeout(deadline.left_s())
        self._socket.sendall(data)

    def _nonsense(self) -> RailDown:
        return RailDown(f"{self._server} does not speak the NATS protocol; check the host and port")


def _connect(server: Server, timeout_s: float) -> socket.socket:
    """In a thread, since a socket's timeout covers no name lookup, and starts again for each address."""
    outcomes: queue.SimpleQueue[socket.socket | Exception] = queue.SimpleQueue()

    def connect() -> None:
        try:
            outcomes.put(socket.create_connection((server.host, server.port), timeout_s))
        except Exception as error:  # It is raised again in the thread that waits.
            outcomes.put(error)

    threading.Thread(target=connect, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=timeout_s)
    except queue.Empty:
        raise TimeoutError("timed out") from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _publication(request: NatsRequest, inbox: bytes) -> bytes:
    subject, payload = request.subject.encode(), request.payload
    if not request.message_id:
        return b"PUB %s %s %d\r\n%s\r\n" % (subject, inbox, len(payload), payload)
    headers = b"NATS/1.0\r\nNats-Msg-Id: %s\r\n\r\n" % request.message_id.encode()
    return b"HPUB %s %s %d %d\r\n%s%s\r\n" % (subject, inbox, len(headers), len(headers + payload), headers, payload)
