"""The tokens of the HTTP transport: one for each agent. Only their hashes are kept."""

from __future__ import annotations

import hmac
import secrets
from hashlib import sha256
from typing import Any

from twinrail.fleet.settings import Settings
from twinrail.protocol.errors import NotFound
from twinrail.protocol.names import agent_name
from twinrail.protocol.record import Record
from twinrail.system.files import Files
from twinrail.system.state import DurableFile, State, expect


class Grant(Record):
    agent: str
    project: str | None


class _Token(Record):
    sha256: str
    project: str | None


class Tokens:
    """Read afresh for every request, so that a change takes effect in a running server."""

    def __init__(self, settings: Settings) -> None:
        state = State(Files(), settings.checked().local_folder)
        self._lock = state.named_lock("mcp-tokens")
        self._file = DurableFile(state, "mcp-tokens", _parse, "run `twinrail token add` again for each agent")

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


def _parse(stored: dict[str, Any]) -> dict[str, _Token]:
    return {
        agent: _Token(expect(entry["sha256"], str), None if entry["project"] is None else expect(entry["project"], str))
        for agent, entry in stored.items()
    }


def _grants(tokens: dict[str, _Token]) -> list[Grant]:
    return [Grant(agent, tokens[agent].project) for agent in sorted(tokens)]


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
