"""Giving back a peer's events that its shard has lost.

A writer refills its own shard from its journal. If it has lost that too, or is gone, the last copies lie in the other
machines' local state, and without this they alone would count those events, for good.
"""

from __future__ import annotations

import os
from collections.abc import Callable

from twinrail.fleet.fleet import FleetView
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.lines import Inventory
from twinrail.ledger.logs.shards import BusFolder, kept_name, ledger_folder, placeholder_for, shards_among
from twinrail.protocol.record import Record
from twinrail.system.files import Files, describe
from twinrail.system.local_state import CacheFile, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PATIENCE_S = 30 * 60.0
"""A shard that is only late, or whose writer can mend it, is whole again by then."""


class _Mismatch(Record, omit_empty=("seen", "settled")):
    """A peer's shard that does not end as this machine's copy of its events does."""

    seen: str
    since_s: float
    sign_s: float
    """The stamp on its writer's presence at that time."""
    settled: str = ""
    """A mismatch that was looked into, and left nothing to give back."""


def _parse(stored: dict[str, Any]) -> dict[str, _Mismatch]:
    def mismatch(each: dict[str, object]) -> _Mismatch:
        seen, settled = expect(each.get("seen", ""), str), expect(each.get("settled", ""), str)
        return _Mismatch(seen, expect(each["since_s"], float), expect(each["sign_s"], float), settled)

    return {writer: mismatch(each) for writer, each in stored.items()}


def give_back_lost(fleet: FleetView, folder: BusFolder, ledger: Ledger, warn: Callable[[str], None]) -> list[str]:
    """Compare each shard whose mismatch has lasted, once for each mismatch. Returns the files that changed."""
    file = CacheFile(fleet.state, f"{ledger.name}.keeping", _parse)
    # A machine whose presence was removed with its shards has been retired on purpose.
    found = {writer: how for writer, how in ledger.mismatches().items() if writer in fleet.folder_presence}
    if not (folder.shared and (found or file.read())) or folder.fault():
        return []
    changed = []
    with fleet.state.lock:
        before = file.read()
        after = {writer: _followed(fleet, writer, how, before.get(writer)) for writer, how in found.items()}
        for writer, mismatch in after.items():
            if mismatch.settled == found[writer] or not _has_lasted(fleet, writer, mismatch):
                continue
            try:
                if _keep(fleet.state.files, folder, ledger, writer):
                    changed.append(f"{ledger_folder(ledger.name)}/{kept_name(writer, ledger.machine)}")
                else:
                    after[writer] = mismatch.replace(settled=mismatch.seen)
            except OSError as error:
                after[writer] = mismatch.replace(since_s=fleet.now_s)
                warn(f"cannot give back the events that {writer}'s shard has lost ({describe(error)})")
        if after != before:
            file.write(after, in_place=True)
    return changed


def _followed(fleet: FleetView, writer: str, how: str, last: _Mismatch | None) -> _Mismatch:
    """The wait begins anew when the mismatch is another, or the clock was set back."""
    if last and (last.settled == how or (last.seen == how and last.since_s <= fleet.now_s)):
        return last
    return _Mismatch(how, fleet.now_s, fleet.folder_presence[writer].seen_s, last.settled if last else "")


def _has_lasted(fleet: FleetView, writer: str, mismatch: _Mismatch) -> bool:
    """A writer that is live, and whose presence here stands still, has a sync that is down and no loss."""
    cut_off = mismatch.sign_s == fleet.folder_presence[writer].seen_s and fleet.is_live(writer)
    return fleet.now_s - mismatch.since_s >= PATIENCE_S and not cut_off


def _keep(files: Files, folder: BusFolder, ledger: Ledger, writer: str) -> bool:
    """Add what no file in the folder has to this machine's copy, or remove that once the shard is whole."""
    where = os.path.join(folder.join(ledger_folder(ledger.name)), "")
    names, mine = files.names(where) or [], where + kept_name(writer, ledger.machine)
    if any(shard.owner == writer for shard in shards_among(filter(None, map(placeholder_for, names)))):
        raise OSError("a part of it is not downloaded yet")
    shards = [shard for shard in shards_among(names) if shard.owner == writer]
    own = Inventory(files, [where + shard.name for shard in shards if not shard.conflict_copy])
    copies = Inventory(files, [where + shard.name for shard in shards if shard.conflict_copy])
    stamp, whole, added = files.stamp(mine), True, False
    torn = bool(stamp and stamp[0] and files.read(mine, stamp[0] - 1, 1) != b"\n")
    for page in ledger.chain_of(writer):
        lost = [event for event in page if own.lacks(event) and not ledger.is_pruned(event)]
        whole = whole and not lost
        if data := b"".join(event.line + b"\n" for event in lost if copies.lacks(event)):
            files.make_folder(where)
            files.append(mine, b"\n" * (torn and not added) + data, durable=True)
            added = True
    if whole and stamp:
        files.remove(mine)
    return added or bool(whole and stamp)
