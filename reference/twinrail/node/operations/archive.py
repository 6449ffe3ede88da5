"""One run of `archive`. Each step is safe to stop in, and the next run finishes it.

It reads whole files into memory, and stops at one over 1 GiB. Local logs keep their size, since rails hold offsets into
them: a pruned message is blanked there. A classic machine that only reads goes unnoticed, and cannot read what is
compressed.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice

from twinrail.fleet.fleet import FleetView
from twinrail.ledger.index.search import SearchIndex
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.ledgers import Ledgers
from twinrail.ledger.logs import rewriting
from twinrail.ledger.logs.shards import BusFolder, Shard, ledger_folder, parse_name, shards_among
from twinrail.node.context import Context
from twinrail.node.operations.views import Archive, Skipped
from twinrail.node.rooms import directory
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import DECISIONS, LEDGERS, MESSAGES, Draft, Event
from twinrail.protocol.mail import pruning
from twinrail.protocol.mail.letters import is_delivered
from twinrail.protocol.text import one_line, printable
from twinrail.rails.bookmark import owing
from twinrail.rails.health import FOLDER
from twinrail.rails.rail import ALERT
from twinrail.rails.registry import saved_rails
from twinrail.system.files import describe
from twinrail.system.local_state import State

OLDER_THAN_DAYS = 30
CLASSIC_QUIET_DAYS = 30
_DAY_S = 86400
_DRAFTS_PER_SEND = 50


def archive(
    context: Context, older_days: float | None, prune_days: float | None, include_unread: bool, dry: bool
) -> Archive:
    now_s = context.clock()
    closed_s = now_s - _age_s(OLDER_THAN_DAYS if older_days is None else older_days)
    prune_s = None if prune_days is None else now_s - _age_s(prune_days)
    if include_unread and prune_s is None:
        raise BadInput("unread mail can be included only in pruning; give --prune-messages DAYS too")
    if context.folder.shared and (fault := context.folder.fault()):
        raise StorageError(f"nothing was archived: {fault}; run this again once it is back")
    files = _OwnFiles(context.state, context.folder, context.ledgers, context.scans.ask, dry)
    with context.state.named_lock("archive"):
        context.refresh()
        if prune_s is not None and prune_days:
            prune_s -= max(0.0, now_s - context.fleet().witnessed_s())
        old, unread = ([], 0) if prune_s is None else _old_messages(context, prune_s, include_unread)
        if not dry:
            files.remove_leftovers()
            drafts = pruning.drafts(old)
            # The tombstones are in the shard before any text leaves it.
            for start in range(0, len(drafts) or 1, _DRAFTS_PER_SEND):
                _write(context, drafts[start : start + _DRAFTS_PER_SEND])
        dropped = files.erase_pruned()
        compressed, skipped = files.compress(closed_s, context.fleet())
        if not dry:
            # The folder rail and the index look over the new files now, so that the next command need not.
            _write(context, [])
            context.refresh()
    return Archive(compressed, skipped, len(old), unread, dropped, dry)


def _age_s(days: object) -> float:
    if isinstance(days, bool) or not isinstance(days, (int, float)) or not 0 <= days < 1e9:
        raise BadInput(f"an age is a number of days, 0 or more, not '{one_line(str(days), 20)}'")
    return days * _DAY_S


def _old_messages(context: Context, until_s: float, include_unread: bool) -> tuple[list[pruning.Tombstone], int]:
    """A tombstone for each that may go, and how many stay because they are unread."""
    messages, fleet = context.messages, context.fleet()
    unposted = {} if include_unread else _first_unposted(context)
    absent_from = cache(partial(directory.absent_from, messages, fleet))
    tombstones, unread, waiting = [], 0, Counter[str]()
    for old in _written_by(messages, until_s, fleet.now_s):
        topics = messages.load([event.id for event in old])
        for message in old:
            events = topics.get(message.id, ())
            if not (include_unread or is_delivered(message, events, fleet.machines_in, absent_from, fleet.is_out)):
                unread += 1
            elif rails := [rail for rail, n in unposted.items() if message.n >= n]:
                waiting.update(rails)
            else:
                tombstones.append(pruning.tombstone(message))
    for rail, count in waiting.items():
        fix = "run this again once it has caught up, or add --include-unread"
        context.warn(f"{count} old message(s) stay, since the {rail} rail has yet to post them; {fix}")
    return tombstones, unread


def _first_unposted(context: Context) -> dict[str, int]:
    """For each rail that carries mail and is behind, the number of the next event that it has to post."""
    saved, journal = saved_rails(context.state).read().rails, context.messages.journal
    alerts = {ALERT, *(name for name in saved if saved[name].alerts)}
    alerts |= {cursor.rail.name for cursor in context.bus.cursors if cursor.alerts}
    return {
        rail: event.n
        for rail, offset in owing(context.state, MESSAGES).items()
        if rail not in alerts
        for event, _ in islice(journal.after(offset, journal.size()), 1)
    }


def _written_by(messages: Ledger, until_s: float, now_s: float) -> Iterator[list[Event]]:
    """This machine's plain messages, in pages. One that follows a younger event is not old, whatever its stamp."""
    for page in messages.chain_of(messages.machine):
        young = min((event.n for event in page if until_s < event.time_s <= now_s), default=None)
        before = page if young is None else [event for event in page if event.n < young]
        yield [event for event in before if event.time_s <= until_s and pruning.is_plain_message(event)]
        if young is not None:
            return


def _write(context: Context, drafts: list[Draft]) -> None:
    """Also makes this machine's shards whole."""
    with context.write(quiet=True, upkeep=True) as tx:
        tx.add(*drafts)
    if tx.rails[FOLDER] == "down":
        reason = context.bus.outages().get(FOLDER, "the bus folder cannot be written")
        raise StorageError(f"archiving stopped: {reason}; mend that, and run this again")


class _OwnFiles:
    """This machine's logs and shards. They are changed one at a time, so other commands wait for one at most."""

    def __init__(
        self, state: State, folder: BusFolder, ledgers: Ledgers, on_written: Callable[[list[str]], None], dry: bool
    ) -> None:
        self._state, self._files, self._folder, self._ledgers = state, state.files, folder, ledgers
        self._machine, self._on_written, self._dry = ledgers.messages.machine, on_written, dry

    def erase_pruned(self) -> int:
        """Take the text of every pruned message out of them. Returns how many were other machines'."""
        ledger, dropped = self._ledgers.messages, 0
        ledger.refresh()
        if not ledger.prunes():
            return 0
        if not self._dry:
            SearchIndex(self._state, ledger).erase_pruned()
        # The logs go first, since a shard is refilled from them.
        for number, log in enumerate(ledger.logs):
            with self._changing(log.path):
                erased = rewriting.erase(self._files, log.path, ledger.is_pruned, keep_offsets=True, dry=self._dry)
                if erased and not self._dry:
                    ledger.accept_blanks(number)
            dropped += len(erased) if log is ledger.heard else 0
        for shard in () if self._dry else self._shards(MESSAGES):
            relative = f"{ledger_folder(MESSAGES)}/{shard.name}"
            with self._changing(path := self._folder.join(relative)):
                erased = rewriting.erase(self._files, path, ledger.is_pruned, keep_offsets=False, dry=False)
            if erased:
                self._on_written([relative])
        return dropped

    def compress(self, until_s: float, fleet: FleetView) -> tuple[list[str], list[Skipped]]:
        compressed, skipped = [], []
        for ledger in LEDGERS:
            shards = [shard for shard in self._shards(ledger) if not shard.conflict_copy]
            closed = [shard for shard in shards if not shard.packed and shard.segment < shards[-1].segment]
            objection = _classic_objection(self._ledgers.decisions, fleet) if closed and ledger == DECISIONS else None
            for shard in closed:
                relative = f"{ledger_folder(ledger)}/{shard.name}"
                with self._changing(path := self._folder.join(relative)):
                    if rewriting.has_events_after(rewriting.contents(self._files, path), until_s):
                        continue
                    if objection:
                        skipped.append(Skipped(relative, objection))
                        continue
                    compressed.append(relative)
                    if self._dry:
                        continue
                    rewriting.compress(self._files, path)
                self._on_written([f"{relative}.gz", relative])
        return compressed, skipped

    def remove_leftovers(self) -> None:
        logs = [os.path.basename(log.path) for log in self._ledgers.messages.logs]

        def is_mine(name: str) -> bool:
            shard = parse_name(name)
            return shard.file_writer == self._machine if shard else name in logs

        for folder in (self._state.folder, *(self._folder.join(ledger_folder(name)) for name in LEDGERS)):
            with self._changing(folder):
                names = self._files.names(folder) or []
                rewriting.remove_leftovers(self._files, os.path.join(folder, ""), names, is_mine)

    def _shards(self, ledger: str) -> list[Shard]:
        with self._changing(folder := self._folder.join(ledger_folder(ledger))):
            names = self._files.names(folder) if self._folder.shared else None
        return [shard for shard in shards_among(names or ()) if shard.file_writer == self._machine]

    @contextmanager
    def _changing(self, path: str) -> Iterator[None]:
        try:
            with self._state.lock:
                yield
        except OSError as error:
            cause = f"{printable(path)} ({describe(error)})"
            raise StorageError(
                f"archiving stopped at {cause}; nothing is lost: mend that, and run this again"
            ) from None


def _classic_objection(decisions: Ledger, fleet: FleetView) -> str | None:
    for page in decisions.classic_events():
        quiet_s = CLASSIC_QUIET_DAYS * _DAY_S + fleet.now_s - fleet.witnessed_s()
        for event in page:
            if fleet.sightings.event_age_s(event) < quiet_s:
                who = f"{one_line(event.actor)} has written as a classic machine in the last {CLASSIC_QUIET_DAYS} days"
                return f"{who}, and classic machines cannot read compressed segments"
    return None
