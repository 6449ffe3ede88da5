"""What hooks tell an agent: what is waiting and never what it says, as their words count as the user's.

An agent is held or woken once for the same mail, never held twice in a row, and neither while all are stopped.
A subagent's tool calls are passed over. If the server is not connected when Claude Code asks it after a tool call,
the host goes on, and the notice comes at the stop.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress

from twinrail.hosts import hook_io
from twinrail.hosts.hook_io import NOT_THE_USER, HookEvent
from twinrail.hosts.quiet import as_record
from twinrail.hosts.table import CLAUDE, START, STOP, WORKING
from twinrail.node.mail.views import Peek
from twinrail.node.node import FrontNode
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import positive, strings
from twinrail.protocol.mail.letters import DUTIES
from twinrail.protocol.names import ALL
from twinrail.protocol.record import Record, plain
from twinrail.protocol.text import is_random, one_line, short
from twinrail.system import spawn
from twinrail.system.files import Files, describe, looking
from twinrail.system.local_state import CacheFile, State
from twinrail.system.looks import Look

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.node.rooms.agents import Holdings

_IDS_SHOWN = 5
_QUEUE_S = 30.0
_STOP_HOOK_S = 5.0
_REPLACED_S = 2.0
QUIET_S = 60.0
"""How long a silent hook is believed at most. It bounds what no file shows, such as a clock that is set right."""
_STOPPED = "twinrail: the human has stopped all agents. Send nothing and take no task until that is lifted."


class Hooks:
    def __init__(self, node: FrontNode, is_gone: Callable[[], bool] = bool) -> None:
        self._node, self._is_gone = node, is_gone
        self._state, agent = State(Files(), node.settings.local_folder), node.settings.agent
        self._shown = _Told(self._state, f"hook-shown.{agent}")
        """What the agent has had a notice of."""
        self._pressed = _Told(self._state, f"hook-told.{agent}")
        """What it has been held or woken for."""
        self._waiter = CacheFile(self._state, f"hook-waiter.{agent}", dict)
        """Which hook is the one that waits."""

    def notice_for(self, event: HookEvent) -> str | None:
        if event.moment == STOP:
            return self._at_stop(event.may_hold)
        _change(self._waiter, {})
        if event.moment == START and not event.compacted and not self._node.whoami().joined:
            self._node.join()
        self._node.set_activity("idle" if event.moment == START and not event.compacted else "busy")
        mail = self._node.peek(pending=True)
        is_news = self._shown.is_news(mail)
        if event.moment == WORKING and not is_news:
            return None
        notice = _STOPPED if _halted(mail) else _notice(mail) if mail.count else None
        reminder = _reminder(self._node.holdings()) if event.moment == START else None
        return "\n".join(filter(None, (notice, reminder))) or None

    def _at_stop(self, may_hold: bool) -> str | None:
        """Holds a turn open once at most, and never twice for the same mail."""
        if may_hold and (notice := self._press(self._node.peek(pending=True))):
            return notice
        self._node.set_activity("idle")
        return None

    def _press(self, mail: Peek) -> str | None:
        """The notice with which to hold or wake the agent, if that is due."""
        if _halted(mail) or not self._pressed.is_news(mail):
            return None
        self._shown.is_news(mail)
        return _notice(mail)

    def wait(self, timeout_s: float) -> str | None:
        """The notice for an idle agent. The wait ends early at its next turn, at a newer wait, or with the host."""
        mine, next_check = {"id": os.urandom(8).hex()}, 0.0
        _change(self._waiter, mine)

        def is_replaced() -> bool:
            return self._is_gone() or self._waiter.read() != mine

        def is_over() -> bool:
            nonlocal next_check
            if time.monotonic() < next_check:
                return False
            if is_replaced():
                return True
            next_check = time.monotonic() + _REPLACED_S
            return False

        for mail in self._node.peeks(timeout_s, is_over):
            if is_replaced():
                break
            if notice := self._press(mail):
                return notice
        return None

    def give_way(self, timeout_s: float) -> None:
        """Leaves mail that waits already to the hook that may hold the turn, which starts at the same moment."""
        if self._node.peek(pending=True).count:
            time.sleep(min(timeout_s, _STOP_HOOK_S))

    def queue(self, command: Sequence[str]) -> None:
        """Runs the command with which a host takes a message for an idle conversation."""
        try:
            ended = spawn.run(command, os.environ, b"", self._state.folder, _QUEUE_S)
        except OSError as error:
            raise BadInput(f"cannot wake the agent with `{command[0]}` ({describe(error)}); check the PATH") from None
        if ended.code:
            raise BadInput(f"`{command[0]}` did not wake the agent ({one_line(ended.errors, 200)}); try upgrading it")


class ServedHook:
    """The hook after a tool call, as Claude Code asks it of the running MCP server."""

    def __init__(self, lend_node: Callable[[], AbstractContextManager[tuple[FrontNode, list[str]]]]) -> None:
        self._lend_node = lend_node
        self._silent = Look(0.0, 0.0)

    def __call__(self, arguments: Mapping[str, object]) -> str:
        """What the command would print for this JSON."""
        # A reference to a field that the call lacks may come as it was written, and would pass for a subagent's id.
        filled = {key: value for key, value in arguments.items() if value != f"${{{key}}}"}
        event = hook_io.parse(CLAUDE, json.dumps(filled).encode())
        if event and event.moment != WORKING:
            raise BadInput(f"only the hooks after a tool call are served; run `twinrail hook` at {event.name}")
        if not event or self._silent.holds():
            return ""
        with looking(QUIET_S) as look, self._lend_node() as (node, _):
            notice = Hooks(node).notice_for(event)
        if notice:
            return json.dumps(hook_io.reply(event, notice))
        self._silent = look
        return ""


def remembering(record: str, answer: Callable[[], str | None]) -> str | None:
    """The notice that `answer` gives. If it gives none, `record` spares the same call the work until there is news."""
    with looking(QUIET_S) as look:
        notice = answer()
    if not notice:
        remember(record, look)
    return notice


def remember(record: str, look: Look, *found: Record) -> None:
    """For `quiet.recall`."""
    if look.holds():
        files, folder = Files(), os.path.dirname(record)
        with suppress(OSError):  # The next hook then takes the full way too.
            files.make_folder(folder, parents=True, private=True)
            for path in (os.path.join(folder, name) for name in files.names(folder) or ()):
                if abs(look.since_s - os.path.getmtime(path)) > QUIET_S:
                    files.remove(path)
            files.replace(record, as_record(look, plain(found)), private=True)


class _Told:
    """The inbox as it was when the agent was last told of it."""

    def __init__(self, state: State, name: str) -> None:
        self._file, self._lock = CacheFile(state, name, dict), state.named_lock(name, 5.0)

    def is_news(self, mail: Peek) -> bool:
        """True once for each arrival, also when two hooks ask at the same moment. A duty that has lapsed is none."""
        if _halted(mail):
            count, first = 0, [stop.id for stop in mail.stops]
        else:
            count, first = mail.count, [f"{each.id} {each.kind} {each.ts}" for each in mail.preview]
        if not first:
            return False
        with self._lock:
            told = self._file.read()
            _change(self._file, {"count": count, "first": first})
        return count > positive(told.get("count"), 0) or not set(first) <= set(strings(told.get("first")))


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
    return f"twinrail: {what}. Read with the twinrail `listen` tool. {NOT_THE_USER}"


def _reminder(held: Holdings) -> str | None:
    """For an agent that has restarted or been compacted. A path or a channel's name may be a peer's words too."""
    kinds = {"task": held.tasks, "review": held.reviews, "claim": held.claims, "floor": held.floors}
    if not any(kinds.values()):
        return None
    what = ", ".join(_counted(kind, ids) for kind, ids in kinds.items() if ids)
    return f"twinrail: you hold {what}. The twinrail `status`, `claim` and `floor` tools show them. {NOT_THE_USER}"


def _counted(kind: str, ids: Sequence[str]) -> str:
    shown = " ".join(f"#{short(id)}" for id in ids[:_IDS_SHOWN] if is_random(id))
    return f"{len(ids)} {kind}{'s' * (len(ids) > 1)}" + (f" ({shown})" if shown else "")
