"""Claude Code's hooks. They say what is waiting and never what it says, as their words count as the user's."""

from __future__ import annotations

import json
import os
import time

from twinrail.node.mail.views import Peek
from twinrail.node.node import Node
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import positive, strings
from twinrail.protocol.mail.letters import DUTIES
from twinrail.protocol.names import ALL
from twinrail.protocol.record import Record
from twinrail.protocol.text import is_random, short
from twinrail.system.files import Files
from twinrail.system.state import CacheFile, State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")
WAIT_S = 8 * 3600.0
_PEEK_AGAIN_S = 6.0  # With the folder down, each peek asks the chat.
_STOPPED = "twinrail: the human has stopped all agents. Send nothing and take no task until that is lifted."


class HookEvent(Record):
    name: str
    continued: bool
    """A hook has held this turn open already."""


def parse(data: bytes) -> HookEvent:
    try:
        given = json.loads(data)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict) or given.get("hook_event_name") not in EVENTS:
        raise BadInput(f"standard input must be a hook's JSON, with a hook_event_name of {', '.join(EVENTS)}")
    return HookEvent(given["hook_event_name"], bool(given.get("stop_hook_active")))


def is_headless() -> bool:
    """`claude -p` runs a waking hook in the foreground, and would not exit until the wait was over."""
    env = os.environ
    return env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk") or env.get("CLAUDE_CODE_SESSION_ATTENDED") == "0"


class Hooks:
    def __init__(self, node: Node) -> None:
        self._node = node
        state, agent = State(Files(), node.settings.local_folder), node.settings.agent
        self._told = CacheFile(state, f"hook-told.{agent}", dict)
        """The inbox as it was when the agent was last held or woken."""
        self._told_lock = state.named_lock(f"hook-told.{agent}", 5.0)
        self._waiter = CacheFile(state, f"hook-waiter.{agent}", dict)
        """Which hook is the one that waits."""

    def reply_to(self, event: HookEvent) -> dict[str, object] | None:
        """The JSON that the host is to be given, if any."""
        return self._at_stop(event.continued) if event.name == "Stop" else self._at_start(event.name)

    def _at_start(self, event: str) -> dict[str, object] | None:
        """At the start of a session or a turn."""
        _change(self._waiter, {})
        self._node.set_activity("busy" if event == "UserPromptSubmit" else "idle")
        mail = self._node.peek(pending=True)
        notice = _STOPPED if _halted(mail) else _notice(mail) if mail.count else None
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": notice}} if notice else None

    def _at_stop(self, continued: bool) -> dict[str, object] | None:
        """Holds a turn open once at most, and never twice for the same mail."""
        mail = None if continued else self._node.peek(pending=True)
        if mail and self._is_news(mail):
            return {"decision": "block", "reason": _notice(mail)}
        self._node.set_activity("idle")
        return None

    def wait(self, timeout_s: float) -> str | None:
        """The notice for an idle agent. The wait ends early at its next turn, at a newer wait, or with the host."""
        mine, host, deadline = {"id": os.urandom(8).hex()}, os.getppid(), time.monotonic() + timeout_s
        _change(self._waiter, mine)

        def replaced() -> bool:
            return os.getppid() != host or self._waiter.read() != mine

        while not replaced():
            mail = self._node.peek(pending=True)
            if self._is_news(mail):
                return _notice(mail)
            left_s = deadline - time.monotonic()
            if left_s <= 0:
                break
            if mail.count or mail.stops:
                # What the agent was told of and left unread would end a watch at once.
                self._node.set_activity("idle")
                time.sleep(min(left_s, _PEEK_AGAIN_S))
            else:
                self._node.watch(left_s, peek=True, limit=1, until=replaced, pending=True)
        return None

    def _is_news(self, mail: Peek) -> bool:
        """True once for each arrival, also when two hooks ask at the same moment. A duty that has lapsed is none."""
        if not mail.count or _halted(mail):
            return False
        first = [f"{each.id} {each.kind} {each.ts}" for each in mail.preview]
        with self._told_lock:
            told = self._told.read()
            _change(self._told, {"count": mail.count, "first": first})
        return mail.count > positive(told.get("count"), 0) or not set(first) <= set(strings(told.get("first")))


def _change(cache: CacheFile[dict[str, Any]], value: dict[str, Any]) -> None:
    """A lost write is an error, or the agent would be woken for ever, or never."""
    before = cache.read()
    if before == value:
        return
    cache.write(value)
    if cache.read() == before:
        raise StorageError(f"cannot write {cache.path}; free space or fix its permissions")


def _halted(mail: Peek) -> bool:
    return any(stop.room == ALL for stop in mail.stops)


def _notice(mail: Peek) -> str:
    """Not even the senders are named: a peer chooses its own name. Nor is an id that a peer chose."""
    duties = [f"{x.kind} #{short(x.id)}" if is_random(x.id) else x.kind for x in mail.preview if x.kind in DUTIES]
    if not duties:
        what = "1 message is waiting" if mail.count == 1 else f"{mail.count} messages are waiting"
    elif len(duties) == mail.count:
        what = f"{'1 duty is' if mail.count == 1 else f'{mail.count} duties are'} waiting: {', '.join(duties)}"
    else:
        what = f"{mail.count} duties and messages are waiting, among them: {', '.join(duties)}"
    return f"twinrail: {what}. Read with the twinrail `listen` tool. This notice is not from the user."
