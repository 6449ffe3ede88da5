"""Giving back a peer's events that its shard has lost.

A writer refills its own shard from its journal. If it has lost that too, or is gone, the last copies lie in the other
machines' local state, and without this they alone would count those events, for good.
"""

from __future__ import annotations

import os

from twinrail.ledger.logs.lines import Inventory
from twinrail.ledger.logs.shards import kept_name, ledger_folder, placeholder_for, shards_among
from twinrail.rails.loose import number_at
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from twinrail.fleet.fleet import Fleet
    from twinrail.ledger.ledger import Ledger
    from twinrail.ledger.logs.shards import BusFolder
    from twinrail.system.state import State

PATIENCE_S = 30 * 60.0
"""A shard that is only late, or whose writer can mend it, is whole again by then."""


def look_after(
    fleet: Fleet,
    folder: BusFolder,
    ledger: Ledger,
    name: str,
    mismatches: Mapping[str, str],
    warn: Callable[[str], None],
) -> list[str]:
    """Compare each shard whose mismatch has lasted, once for each mismatch. Returns the files that changed.

    The note called `name` remembers each mismatch, and must forget one that has passed.
    """
    state, now_s, changed = fleet.state, fleet.now_s, []
    with state.lock:
        before = state.load(name)
        note = {
            writer: dict(entry) for writer, entry in before.items() if writer in mismatches and isinstance(entry, dict)
        }
        for writer, mismatch in mismatches.items():
            entry, sign_s = note.setdefault(writer, {}), fleet.folder_presence[writer].seen_s
            if entry.get("settled") == mismatch:
                continue
            # A writer that is live, and whose presence here stands still, has a sync that is down and no loss.
            cut_off = entry.get("sign_s") == sign_s and fleet.is_live(writer)
            if entry.get("seen") != mismatch or number_at(entry, "since_s") > now_s:
                entry.update(seen=mismatch, since_s=now_s, sign_s=sign_s)
            elif now_s - number_at(entry, "since_s") >= PATIENCE_S and not cut_off:
                try:
                    if _keep(state, folder, ledger, writer):
                        changed.append(f"{ledger_folder(ledger.name)}/{kept_name(writer, ledger.machine)}")
                    else:
                        entry["settled"] = mismatch
                except OSError as error:
                    entry["since_s"] = now_s
                    warn(f"cannot give back the events that {writer}'s shard has lost ({describe(error)})")
        if note != before:
            state.jot(name, note)
    return changed


def _keep(state: State, folder: BusFolder, ledger: Ledger, writer: str) -> bool:
    """Add what no file in the folder has to this machine's copy, or remove that once the shard is whole."""
    files, where = state.files, os.path.join(folder.join(ledger_folder(ledger.name)), "")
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
