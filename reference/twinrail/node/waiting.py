"""Waiting for new events at next to no cost."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Sequence

from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.shards import BusFolder, ledger_folder, shards_among
from twinrail.node.context import Context
from twinrail.protocol.errors import BadInput
from twinrail.protocol.mail import handoff
from twinrail.quick import thread
from twinrail.system.files import Files

POLL_S = 0.06
AGENT_POLL_S = 0.025
IDLE_AGENT_POLL_S = 0.3
"""Waking up is most of what a wait costs, so an agent's pauses grow to this while nothing happens."""
_IDLE_AFTER_S = 9.0
REFRESH_EVERY_S = 5.0
_IDLE_AGENT_REFRESH_S = 20.0
_QUESTION_EVERY_S = 1.5
"""A new question quickens the rails, so whoever listens for replies pauses no longer than this."""

Until = Callable[[], bool]


def changes(
    context: Context,
    timeout_s: float | None,
    *ledgers: Ledger,
    at_least_every_s: float | None = None,
    until: Until = bool,
    wake: Until = bool,
    also: Sequence[str] = (),
    replies: bool = False,
) -> Generator[None, None, None]:
    """Yields at once, and then whenever the ledgers may hold something new, having caught up with them.

    It yields a last time when time is up or `until` is true. While `wake` is true it yields without waiting.
    A change to a file in `also` counts too. With `replies`, the human's are listened for even with no two-way rail.
    """
    if timeout_s is not None and not timeout_s >= 0:
        raise BadInput("a timeout is a number of seconds, 0 or more")
    within_s = float("inf") if timeout_s is None else timeout_s
    deadline = time.monotonic() + within_s
    listener, folder, files = _RailReader(context, within_s, replies), context.folder, context.files
    try:
        over, changed = False, time.monotonic()
        while True:
            # Both are looked at, since a decision can release a task.
            paths = [path for ledger in context.ledgers for path in _growing_files(folder, ledger)]
            paths += [*_other_mail(folder, context.machine), *also]
            listener.take_up_new_rails()
            usual_s = _agent_refresh_s(time.monotonic() - changed) if context.agent else REFRESH_EVERY_S
            every_s = usual_s if at_least_every_s is None else at_least_every_s
            seen, again = _stamps(files, paths), time.monotonic() + every_s
            context.refresh(*(each.name for each in ledgers), rails=False)
            yield
            if over:
                return
            while True:
                listener.keep_going()
                woken = wake()
                over = until() or (not woken and time.monotonic() >= deadline and listener.has_listened())
                if woken or _stamps(files, paths) != seen:
                    changed = time.monotonic()
                    break
                if over or time.monotonic() >= again:
                    break
                time.sleep(_agent_pause_s(time.monotonic() - changed) if context.agent and not replies else POLL_S)
    finally:
        listener.end()


def _agent_pause_s(quiet_s: float) -> float:
    return max(AGENT_POLL_S, IDLE_AGENT_POLL_S * min(1.0, quiet_s / _IDLE_AFTER_S))


def _agent_refresh_s(quiet_s: float) -> float:
    """For what the stamps do not show, such as a changed card. What has to rest first gets one early look."""
    return REFRESH_EVERY_S if quiet_s < REFRESH_EVERY_S else _IDLE_AGENT_REFRESH_S


class _RailReader:
    """Reads the other rails in the background, so that a slow one never delays what the folder brings."""

    def __init__(self, context: Context, within_s: float, replies: bool) -> None:
        self._context, self._within_s = context, within_s
        self._longest_pause_s = _QUESTION_EVERY_S if replies else float("inf")
        rails = [cursor.rail for cursor in context.bus.cursors if cursor.rail.two_way or replies]
        self._next = 0.0 if rails else float("inf")
        self._reading = thread.allocate_lock()
        self._listened = not rails
        self._error: Exception | None = None

    def keep_going(self) -> None:
        if self._error:
            raise self._error
        if time.monotonic() >= self._next:
            self._next = float("inf")
            self._reading.acquire()
            thread.start_new_thread(self._listen, ())

    def take_up_new_rails(self) -> None:
        """A wait can last for weeks, in which another process adds or removes one."""
        if not self._reading.locked() and self._context.rails_have_changed():
            self._context.bus.reopen()
            self._next = 0.0 if self._context.bus.cursors else float("inf")

    def has_listened(self) -> bool:
        return self._listened

    def end(self) -> None:
        """A read that is under way gets a moment to finish; one that is cut off is simply made again next time."""
        self._reading.acquire(timeout=0.02)

    def _listen(self) -> None:
        try:
            pause_s = self._context.receiver.poll(self._within_s)
            self._next = time.monotonic() + min(pause_s, self._longest_pause_s)
        except Exception as error:  # It is raised again in the thread that waits.
            self._error = error
        finally:
            self._listened = True
            self._reading.release()


def _growing_files(folder: BusFolder, ledger: Ledger) -> list[str]:
    """New events show in a local log, in a writer's last segment, or as a new name in the folder."""
    shards = ledger_folder(ledger.name)
    last = {shard.owner: shard.name for shard in shards_among(folder.names(shards)) if not shard.conflict_copy}
    segments = [folder.join(f"{shards}/{name}") for name in last.values()]
    return [folder.join(shards), *(log.path for log in ledger.logs), *segments]


def _other_mail(folder: BusFolder, machine: str) -> list[str]:
    """Mail also shows on the board, and when a handed-over file has arrived."""
    mine = (f"inbox-{machine}__".lower(), "inbox-all__", "inbox-cap-", handoff.FOLDER)
    return [folder.path, *(folder.join(name) for name in folder.names() if name.lower().startswith(mine))]


def _stamps(files: Files, paths: list[str]) -> object:
    try:
        return [files.stamp(path) for path in paths]
    except OSError:
        return None
