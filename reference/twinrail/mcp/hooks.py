"""Claude Code's hooks. They say that mail is waiting and never what it says, as their words count as the user's."""

from __future__ import annotations

import json
import os
import time

from twinrail.node.node import Node
from twinrail.protocol.names import ALL, is_name
from twinrail.system.files import Files, decode
from twinrail.system.state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.mail.views import Peek

EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")
WAIT_S = 8 * 3600.0
_LOOK_AGAIN_S = 6.0  # With the folder down, each look asks the chat.
_STOPPED = "twinrail: the human has stopped all agents. Send nothing and take no task until that is lifted."


def entry_agent(project: str) -> str:
    """The name that `.mcp.json` gives the server, which a hook's environment lacks. Nothing else is taken from it."""
    try:
        servers = json.loads(decode(Files().read(os.path.join(project, ".mcp.json"), 0, 1 << 20)))["mcpServers"]
        name = servers["twinrail"]["env"]["TWINRAIL_AGENT"].strip()
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""
    if name.startswith("${") and name.endswith("}"):
        variable, _, default = name[2:-1].partition(":-")
        name = os.environ.get(variable, default)
    return str(name) if is_name(name) else ""


def is_headless() -> bool:
    """`claude -p` runs a waking hook in the foreground, and would not exit until the wait was over."""
    env = os.environ
    return env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk") or env.get("CLAUDE_CODE_SESSION_ATTENDED") == "0"


class Hooks:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._state = State(Files(), node.settings.local_folder)
        self._told, self._waiter = f"hook-told.{node.settings.agent}", f"hook-waiter.{node.settings.agent}"

    def at_start(self, event: str) -> dict[str, object] | None:
        """At the start of a session or a turn."""
        if self._state.load(self._waiter):
            self._state.save(self._waiter, {})
        self._node.set_activity("busy" if event == "UserPromptSubmit" else "idle")
        mail = self._node.peek()
        notice = _STOPPED if _halted(mail) else _notice(mail) if mail.count else None
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": notice}} if notice else None

    def at_stop(self, continued: bool) -> dict[str, object] | None:
        """Holds a turn open once at most, and never twice for the same mail."""
        mail = None if continued else self._node.peek()
        if mail and self._is_news(mail):
            return {"decision": "block", "reason": _notice(mail)}
        self._node.set_activity("idle")
        return None

    def wait(self, timeout_s: float) -> str | None:
        """The notice for an idle agent. The wait ends early at its next turn, at a newer wait, or with the host."""
        mine, host, deadline = {"id": os.urandom(8).hex()}, os.getppid(), time.monotonic() + timeout_s
        self._state.save(self._waiter, mine)

        def replaced() -> bool:
            return os.getppid() != host or self._state.load(self._waiter) != mine

        while not replaced():
            mail = self._node.peek()
            if self._is_news(mail):
                return _notice(mail)
            left_s = deadline - time.monotonic()
            if left_s <= 0:
                break
            if mail.count or mail.stops:
                # What the agent was told of and left unread would end a watch at once.
                self._node.set_activity("idle")
                time.sleep(min(left_s, _LOOK_AGAIN_S))
            else:
                self._node.watch(left_s, peek=True, limit=1, until=replaced)
        return None

    def _is_news(self, mail: Peek) -> bool:
        """True once for each state of the inbox, also when two hooks ask at the same moment."""
        if not mail.count or _halted(mail):
            return False
        inbox = {"count": mail.count, "first": [f"{each.id} {each.kind} {each.ts}" for each in mail.preview]}
        with self._state.named_lock(self._told, 5.0):
            if self._state.load(self._told) == inbox:
                return False
            self._state.save(self._told, inbox)
        return True


def _halted(mail: Peek) -> bool:
    return any(stop.room == ALL for stop in mail.stops)


def _notice(mail: Peek) -> str:
    """Not even the senders are named: a peer chooses its own name."""
    count = "1 message is" if mail.count == 1 else f"{mail.count} messages are"
    return f"twinrail: {count} waiting. Read with the twinrail `listen` tool. This notice is not from the user."
