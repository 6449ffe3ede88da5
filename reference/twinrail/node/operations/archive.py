"""One run of `archive`. Each step is safe to stop in, and the next run finishes it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from twinrail.ledger.index.database import HEARD
from twinrail.ledger.logs import rewriting
from twinrail.ledger.logs.shards import Shard, ledger_folder, parse_name, shards_among
from twinrail.node.context import Context
from twinrail.node.mail.views import message_status
from twinrail.node.operations.views import Archive, Skipped
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import DECISIONS, LEDGERS, MESSAGES, Draft
from twinrail.protocol.mail import pruning
from twinrail.protocol.text import one_line, printable
from twinrail.rails.health import FOLDER
from twinrail.system.files import describe

OLDER_THAN_DAYS = 30
CLASSIC_QUIET_DAYS = 30
_DAY_S = 86400
_DRAFTS_PER_SEND = 50


def archive(
    context: Context, older_days: float | None, prune_days: float | None, include_unread: bool, dry: bool
) -> Archive:
    closed_s = _days_ago(context, OLDER_THAN_DAYS if older_days is None else older_days)
    prune_s = None if prune_days is None else _days_ago(context, prune_days)
    if include_unread and prune_s is None:
        raise BadInput("unread mail can be included only in pruning; give --prune-messages DAYS too")
    if context.folder.shared and (fault := context.folder.fault()):
        raise StorageError(f"nothing was archived: {fault}; run this again once it is back")
    with context.state.named_lock("archive"):
        context.refresh()
        stones, unread = ([], 0) if prune_s is None else _old_messages(context, prune_s, include_unread)
        if not dry:
            _remove_leftovers(context)
            drafts = pruning.drafts(stones)
            # The tombstones are in the shard before any text leaves it.
            for start in range(0, len(drafts) or 1, _DRAFTS_PER_SEND):
                _write(context, drafts[start : start + _DRAFTS_PER_SEND])
        dropped = _erase(context, dry)
        compressed, skipped = _compress(context, closed_s, dry)
        if not dry:
            # The folder rail and the index look over the new files now, so that the next command need not.
            _write(context, [])
            context.refresh()
    return Archive(compressed, skipped, len(stones), unread, dropped, dry)


def _days_ago(context: Context, days: object) -> float:
    if isinstance(days, bool) or not isinstance(days, (int, float)) or not 0 <= days < 1e9:
        raise BadInput(f"an age is a number of days, 0 or more, not '{one_line(str(days), 20)}'")
    return context.clock() - days * _DAY_S


def _old_messages(context: Context, until_s: float, include_unread: bool) -> tuple[list[pruning.Tombstone], int]:
    stones, unread = [], 0
    for page in context.messages.chain_of(context.machine):
        old = [event for event in page if event.time_s <= until_s and pruning.is_plain_message(event)]
        topics = context.messages.load([event.id for event in old])
        for message in old:
            reads = [event for event in topics.get(message.id, ()) if event.type == "READ"]
            receipts = message_status(message.id, [message, *reads]).receipts
            if include_unread or all(each.status == "read" for each in receipts):
                stones.append(pruning.tombstone(message))
            else:
                unread += 1
    return stones, unread


def _write(context: Context, drafts: list[Draft]) -> None:
    """Also makes this machine's shards whole."""

    def compose(tx: Transaction) -> None:
        for draft in drafts:
            tx.add(draft)

    if context.legacy_send(compose, quiet=True, upkeep=True).rails[FOLDER] == "down":
        reason = context.bus.outages().get(FOLDER, "the bus folder cannot be written")
        raise StorageError(f"archiving stopped: {reason}; mend that, and run this again")


def _erase(context: Context, dry: bool) -> int:
    """Take the text of every pruned message out of this machine's files. Returns how many were other machines'."""
    ledger, dropped = context.messages, 0
    ledger.refresh()
    if not ledger.has_pruned():
        return 0
    # The logs go first, since a shard is refilled from them.
    for number, log in enumerate(ledger.logs):
        with _changing(context, log.path):
            erased = rewriting.erase(context.files, log.path, ledger.is_pruned, keep_offsets=True, dry=dry)
            if erased and not dry:
                ledger.accept_blanks(number)
        dropped += len(erased) if number == HEARD else 0
    for shard in () if dry else _own_shards(context, MESSAGES):
        relative = f"{ledger_folder(MESSAGES)}/{shard.name}"
        with _changing(context, path := context.folder.join(relative)):
            erased = rewriting.erase(context.files, path, ledger.is_pruned, keep_offsets=False, dry=False)
        if erased:
            context.scans.ask([relative])
    return dropped


def _compress(context: Context, until_s: float, dry: bool) -> tuple[list[str], list[Skipped]]:
    compressed, skipped = [], []
    for ledger in LEDGERS:
        shards = [shard for shard in _own_shards(context, ledger) if not shard.conflict_copy]
        closed = [shard for shard in shards if not shard.packed and shard.segment < shards[-1].segment]
        objection = _classic_objection(context) if closed and ledger == DECISIONS else None
        for shard in closed:
            relative = f"{ledger_folder(ledger)}/{shard.name}"
            with _changing(context, path := context.folder.join(relative)):
                if rewriting.has_events_after(rewriting.contents(context.files, path), until_s):
                    continue
                if objection:
                    skipped.append(Skipped(relative, objection))
                    continue
                compressed.append(relative)
                if dry:
                    continue
                rewriting.compress(context.files, path)
            context.scans.ask([f"{relative}.gz", relative])
    return compressed, skipped


def _classic_objection(context: Context) -> str | None:
    since_s = _days_ago(context, CLASSIC_QUIET_DAYS)
    for page in context.decisions.classic_events():
        for event in page:
            if event.time_s > since_s:
                who = f"{one_line(event.actor)} has written as a classic machine in the last {CLASSIC_QUIET_DAYS} days"
                return f"{who}, and classic machines cannot read compressed segments"
    return None


def _own_shards(context: Context, ledger: str) -> list[Shard]:
    with _changing(context, folder := context.folder.join(ledger_folder(ledger))):
        names = context.files.names(folder) if context.folder.shared else None
    return [shard for shard in shards_among(names or ()) if shard.owner == context.machine]


def _remove_leftovers(context: Context) -> None:
    logs = [os.path.basename(log.path) for log in context.messages.logs]

    def is_mine(name: str) -> bool:
        shard = parse_name(name)
        return shard.owner == context.machine if shard else name in logs

    for folder in (context.state.folder, *(context.folder.join(ledger_folder(name)) for name in LEDGERS)):
        with _changing(context, folder):
            rewriting.remove_leftovers(
                context.files, os.path.join(folder, ""), context.files.names(folder) or [], is_mine
            )


@contextmanager
def _changing(context: Context, path: str) -> Iterator[None]:
    """Other commands wait for one file at a time."""
    try:
        with context.state.lock:
            yield
    except OSError as error:
        cause = f"{printable(path)} ({describe(error)})"
        raise StorageError(f"archiving stopped at {cause}; nothing is lost: mend that, and run this again") from None
