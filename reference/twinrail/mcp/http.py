"""MCP over HTTP, for this machine alone. A token says which agent is calling."""

from __future__ import annotations

import hmac
import secrets
import select
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from typing import Any

from twinrail.fleet.settings import Settings
from twinrail.mcp import rpc, server
from twinrail.mcp.calls import Caller
from twinrail.mcp.rpc import Abandoned, Batch, Exchange, Json, Request, RpcError
from twinrail.protocol.errors import DamagedState, NotFound, StorageError
from twinrail.protocol.names import agent_name
from twinrail.protocol.record import Record
from twinrail.system.files import Files
from twinrail.system.http import Denied, LoopbackHandler, LoopbackServer
from twinrail.system.local_state import DurableFile, State, expect

PORT = 7461
PATH = "/mcp"
MAX_CONNECTIONS = 128
_TOKENS_UNREADABLE = "the tokens cannot be read; the server's standard error has the cause"
_STATUSES = {rpc.METHOD_NOT_FOUND: 404, rpc.INTERNAL_ERROR: 500}


class Grant(Record):
    agent: str
    project: str | None


class _Token(Record):
    sha256: str
    project: str | None


class Tokens:
    """One for each agent, kept as a hash. They are read for every request, so a change counts in a running server."""

    def __init__(self, settings: Settings) -> None:
        state = State(Files(), settings.checked().local_folder)
        self._lock = state.named_lock("mcp-tokens")
        self._file = DurableFile(state, "mcp-tokens", _parse_tokens, "run `twinrail token add` again for each agent")

    def add(self, agent: str, project: str | None) -> tuple[Grant, str]:
        """The agent's earlier token, if any, stops working."""
        agent, secret = agent_name(agent), secrets.token_urlsafe(32)
        with self._lock:
            self._file.write({**self._file.read(), agent: _Token(_hash(secret), project)})
        return Grant(agent, project), secret

    def remove(self, agent: str) -> list[Grant]:
        """Returns the grants that are left."""
        agent = agent_name(agent)
        with self._lock:
            tokens = self._file.read()
            if tokens.pop(agent, None) is None:
                raise NotFound(f"the agent {agent} has no token; `twinrail token list` shows who has")
            self._file.write(tokens)
        return _grants(tokens)

    def grants(self) -> list[Grant]:
        return _grants(self._file.read())

    def find(self, secret: str) -> Grant | None:
        given = _hash(secret).encode()
        for agent, token in self._file.read().items():
            if hmac.compare_digest(given, token.sha256.encode(errors="replace")):
                return Grant(agent, token.project)
        return None


def _parse_tokens(stored: dict[str, Any]) -> dict[str, _Token]:
    return {
        agent: _Token(expect(entry["sha256"], str), None if entry["project"] is None else expect(entry["project"], str))
        for agent, entry in stored.items()
    }


def _grants(tokens: dict[str, _Token]) -> list[Grant]:
    return [Grant(agent, tokens[agent].project) for agent in sorted(tokens)]


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


class HttpServer(LoopbackServer):
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, settings: Settings, port: int, log: Callable[[str], None]) -> None:
        self._settings, self.log, self.tokens = settings, log, Tokens(settings)
        self._callers: dict[Grant, Caller] = {}
        self._calls: dict[Exchange, object] = {}
        super().__init__(port, _McpHandler)
        self.hosts = [f"{name}:{self.server_address[1]}" for name in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}{PATH}"

    def caller(self, grant: Grant) -> Caller:
        return self._callers.get(grant) or self._callers.setdefault(
            grant, Caller(self._settings.replace(agent=grant.agent), grant.project, self.log)
        )

    @contextmanager
    def running(self, key: object, exchange: Exchange) -> Iterator[None]:
        self._calls[exchange] = key
        try:
            yield
        finally:
            del self._calls[exchange]

    def cancel(self, key: object) -> None:
        for exchange, its_key in self._calls.copy().items():
            exchange.cancelled |= its_key == key

    def server_close(self) -> None:
        super().server_close()
        for caller in self._callers.copy().values():
            caller.close()


class _McpHandler(LoopbackHandler):
    """One request a connection, so that a closed connection always means that this call was given up."""

    server: HttpServer

    def do_POST(self) -> None:
        try:
            body = self.read_body(rpc.MAX_MESSAGE_BYTES)
            grant = self._authorize()
            self._serve(grant, rpc.parse(body))
        except Denied as denied:
            self.respond(denied.status, RpcError(rpc.INVALID_REQUEST, str(denied)).reply(), denied.headers)
        except RpcError as failure:
            self.respond(400, failure.reply())
        except (StorageError, DamagedState) as error:
            self.server.log(str(error))
            self.respond(503, RpcError(rpc.INTERNAL_ERROR, _TOKENS_UNREADABLE).reply())

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_POST

    def respond(self, status: int, reply: Json | list[Json] | None, headers: Mapping[str, str] | None = None) -> None:
        body = b"" if reply is None else rpc.encode(reply)
        self.reply(status, body, {**({"Content-Type": "application/json"} if body else {}), **(headers or {})})

    def hung_up(self) -> bool:
        try:
            return bool(select.select([self.connection], [], [], 0)[0]) and not self.connection.recv(1, socket.MSG_PEEK)
        except OSError:
            return True

    def _authorize(self) -> Grant:
        """A web page can reach a loopback port; it gives itself away by its Origin or, once rebound, its Host."""
        hosts, headers = self.server.hosts, self.headers
        if any(origin.lower() not in [f"http://{host}" for host in hosts] for origin in headers.get_all("Origin", ())):
            raise Denied(403, "requests from web pages are not served")
        if headers.get("Host", "").lower().partition(":")[0] not in ("127.0.0.1", "localhost"):
            raise Denied(403, f"the host is {hosts[0]}")
        if self.path.partition("?")[0].rstrip("/") != PATH:
            raise Denied(404, f"the path is {PATH}")
        grant = self.grant()
        if grant is None:
            reason = "send `Authorization: Bearer TOKEN`; `twinrail token add AGENT` makes one"
            raise Denied(401, reason, {"WWW-Authenticate": 'Bearer realm="twinrail"'})
        if self.command != "POST":
            raise Denied(405, "send a POST", {"Allow": "POST"})
        return grant

    def grant(self) -> Grant | None:
        return self.server.tokens.find(token) if (token := self.bearer()) else None

    def _serve(self, grant: Grant, message: Request | Batch | None) -> None:
        # The session id only keeps the request ids of two clients with one token apart. It grants nothing.
        client = grant.agent, self.headers.get("Mcp-Session-Id")
        for each in message if isinstance(message, list) else [message]:
            if isinstance(each, Request):
                self._check_headers(each)
                if each.cancels is not None:
                    self.server.cancel((client, each.cancels))
        request = message if isinstance(message, Request) else None
        exchange = _HttpExchange(self, grant, request)
        if message is not None:
            with self.server.running((client, request and request.id), exchange):
                server.serve(self.server.caller(grant), message, exchange)
        if not exchange.written:
            self._authorize()  # The token may have been removed meanwhile.
            self.respond(202, None)

    def _check_headers(self, request: Request) -> None:
        version, named = self.headers.get("MCP-Protocol-Version"), server.named_version(request)
        if request.id is None or request.method == "initialize":
            return
        if named is not None or version in server.MODERN:
            expected = {"MCP-Protocol-Version": named, "Mcp-Method": request.method}
            expected.update({"Mcp-Name": request.params.get("name")} if request.method == "tools/call" else {})
            for name, value in expected.items():
                if self.headers.get_all(name) != [value]:
                    raise RpcError(rpc.HEADER_MISMATCH, f"the {name} header does not match the body", id=request.id)
        if version is not None and version not in (*server.LEGACY, *server.MODERN):
            raise server.unsupported(version, request.id)


class _HttpExchange(Exchange):
    def __init__(self, handler: _McpHandler, grant: Grant, request: Request | None) -> None:
        super().__init__()
        self._handler, self._grant, self._request = handler, grant, request
        self.written = False

    def abandoned(self) -> bool:
        return self.cancelled or self._handler.hung_up()

    def _write(self, reply: Json | list[Json]) -> None:
        """A token that was removed while its call waited, or that can no longer be checked, gets nothing."""
        try:
            if self.abandoned() or self._handler.grant() != self._grant:
                raise Abandoned
        except (StorageError, DamagedState):
            raise Abandoned from None
        request, status, headers = self._request, 200, {}
        if request and request.method == "initialize":
            headers["Mcp-Session-Id"] = secrets.token_hex(16)
        elif request and server.named_version(request) and isinstance(reply, dict) and "error" in reply:
            # Only modern clients are told by the status: to a legacy one, 404 says that its session has ended.
            status = _STATUSES.get(reply["error"]["code"], 400)
        self.written = True
        self._handler.respond(status, reply, headers)
