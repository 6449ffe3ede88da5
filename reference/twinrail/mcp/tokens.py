"""The tokens of the HTTP transport: one for each agent. Only their hashes are kept."""

from __future__ import annotations

import hmac
import secrets
from hashlib import sha256

from twinrail.fleet.settings import Settings
from twinrail.protocol.errors import NotFound
from twinrail.protocol.names import agent_name
from twinrail.protocol.record import Record
from twinrail.system.files import Files
from twinrail.system.state import State

_NOTE = "mcp-tokens"


class Grant(Record):
    agent: str
    project: str | None


class Tokens:
    """Read afresh for every request, so that a change takes effect in a running server."""

    def __init__(self, settings: Settings) -> None:
        self._state = State(Files(), settings.checked().local_folder)

    def add(self, agent: str, project: str | None) -> tuple[Grant, str]:
        """The agent's earlier token, if any, stops working."""
        grant, token = Grant(agent_name(agent), project), secrets.token_urlsafe(32)
        with self._state.named_lock(_NOTE):
            entry = {"sha256": _hash(token), "project": grant.project}
            self._state.save(_NOTE, {**self._state.load(_NOTE), grant.agent: entry}, durable=True)
        return grant, token

    def remove(self, agent: str) -> None:
        with self._state.named_lock(_NOTE):
            entries = self._state.load(_NOTE)
            if entries.pop(agent_name(agent), None) is None:
                raise NotFound(f"the agent {agent_name(agent)} has no token; `twinrail token list` shows who has")
            self._state.save(_NOTE, entries, durable=True)

    def grants(self) -> list[Grant]:
        return [grant for grant, _ in self._entries()]

    def find(self, token: str) -> Grant | None:
        given = _hash(token).encode()
        return next((grant for grant, kept in self._entries() if hmac.compare_digest(given, kept.encode())), None)

    def _entries(self) -> list[tuple[Grant, str]]:
        entries = sorted(self._state.load(_NOTE).items())
        return [(Grant(name, x.get("project")), str(x.get("sha256"))) for name, x in entries if isinstance(x, dict)]


def _hash(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()
