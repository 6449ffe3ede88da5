"""What every look does in a fleet with keys: honour REVOKED.txt, and raise the alarms."""

from __future__ import annotations

from twinrail.fleet.key_files import REVOKED, KeyFiles, key_path, write_key
from twinrail.protocol.errors import Problem, StorageError
from twinrail.protocol.keys.machines import CONTESTED, SIGNING
from twinrail.protocol.keys.signatures import fingerprint
from twinrail.protocol.names import is_name
from twinrail.protocol.text import one_line
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator

    from twinrail.ledger.ledgers import Ledgers
    from twinrail.ledger.logs.shards import BusFolder
    from twinrail.ledger.trust.keybook import KeyBook
    from twinrail.protocol.keys.machines import Standing
    from twinrail.system.state import State

_MAX_RIVALS_SHOWN = 3


def key_files(state: State, folder: BusFolder) -> KeyFiles | None:
    """Raises `OSError`."""
    return KeyFiles(state.files, folder) if folder.shared and folder.fault() is None else None


def follow_files(
    machine: str,
    state: State,
    folder: BusFolder,
    all_ledgers: Ledgers,
    on_written: Callable[[Collection[str]], None],
    warn: Callable[[str], None],
    book: KeyBook,
) -> None:
    """Note which key files exist, and cut off each machine that REVOKED.txt newly lists.

    Anybody can edit that file, so it never voids what came before it, and holds only as long as the line is there.
    """
    try:
        files = key_files(state, folder)
        if files is None:
            return
        listed = [name for name in files.revoked() if is_name(name)]
        present = [name for name in files.machines() if name in book.keyring.machines]
        mine = book.keyring.machines.get(machine)
        replaced = mine and {deed.key for deed in mine.line[1:]}.intersection(files.keys_of(machine) or ())
    except OSError:
        return  # `alarms` reports it.
    # A key that has just come to be trusted takes its predecessor's place. Any other change stays, as an alarm.
    if mine and replaced and book.holds(mine.key):
        publish(machine, state, folder, on_written, warn, book, mine.key)
    if book.pins.held.keys() == set(listed) and set(present) <= set(book.pins.files):
        return
    with state.lock:
        ledgers = list(all_ledgers)
        for ledger in ledgers:
            ledger.refresh()
        pins = book.pins
        pins.held = {
            name: pins.held.get(name) or {each.name: each.history(name, files.revoked_at_s()) for each in ledgers}
            for name in listed
        }
        pins.files = sorted({*pins.files, *present})
        try:
            book.save()
        except StorageError as error:
            warn(str(error))
        all_ledgers.messages.refresh()


def publish(
    machine: str,
    state: State,
    folder: BusFolder,
    on_written: Callable[[Collection[str]], None],
    warn: Callable[[str], None],
    book: KeyBook,
    key: str,
) -> None:
    standing = book.keyring.machines.get(machine)
    if not (folder.shared and standing and (standing.status, standing.key) == (SIGNING, key)):
        return
    path = key_path(machine)
    try:
        if fault := folder.fault():
            raise OSError(fault)
        write_key(state.files, folder, machine, key)
    except OSError as error:
        warn(f"cannot write {path} ({describe(error)}); the key counts anyway. Run `twinrail keys init` later")
    else:
        on_written([path])


def alarms(state: State, folder: BusFolder, book: KeyBook) -> list[Problem]:
    found = [problem for standing in book.keyring.machines.values() for problem in _rivals(standing)]
    try:
        files = key_files(state, folder)
        found += _files(book, files) if files else ()
    except OSError as error:
        what = f"cannot read {error.filename or REVOKED} ({describe(error)})"
        found.append(Problem("unreadable", what, "fix its permissions"))
    gate = book.keyring.gate
    if gate.closed:
        rivals = [root for council in gate.councils for root in council.roots][: _MAX_RIVALS_SHOWN + 1]
        names = " and ".join(f"{one_line(root.text('name'), 40)} ({fingerprint(root.key)})" for root in rivals)
        what = f"the human gate is closed: {names or 'nobody'} claim to be the first human"
        fix = (
            "if both are genuine, each runs `twinrail keys add-human` with the other's public key; "
            "if not, the real one runs `twinrail keys remove-human FINGERPRINT --key FILE`"
        )
        found.append(Problem("gate-closed", what, fix))
    for key, twins in gate.twins.items():
        names = ", ".join(sorted({one_line(root.text("name"), 40) for root in twins})[: _MAX_RIVALS_SHOWN + 1])
        what = (
            f"{len(twins)} events that differ register the first human's key ({names}), so old approvals may not count"
        )
        fix = f"the human runs `twinrail keys trust NAME {fingerprint(key)} --key FILE` where they registered"
        found.append(Problem("rival-human", what, fix))
    return found


def _rivals(standing: Standing) -> Iterator[Problem]:
    name = standing.machine
    keys = ", ".join(fingerprint(deed.key) if deed.key else "none" for deed in standing.rivals[:_MAX_RIVALS_SHOWN])
    fix = f"run `twinrail keys` on {name}, then `twinrail keys trust {name} FINGERPRINT` with the key that it holds"
    if standing.status == CONTESTED:
        yield Problem("rival-key", f"rival keys claim the name {name} ({keys}), so none of its events counts", fix)
    elif standing.rivals:
        yield Problem("rival-key", f"another key claims the name {name} ({keys}), and is not trusted", fix)


def _files(book: KeyBook, files: KeyFiles) -> Iterator[Problem]:
    for name, standing in book.keyring.machines.items():
        if standing.status != SIGNING:
            continue
        keys, fix = files.keys_of(name), f"find out what touched it, then run `twinrail keys init` on {name}"
        kept = f"{name}'s key stays {fingerprint(standing.key)}"
        if keys is None and name in book.pins.files:
            yield Problem("key-file", f"the key file {key_path(name)} has vanished; {kept}", fix)
        # After a rotation the file may arrive later than the event.
        elif keys is not None and not (keys and {deed.key for deed in standing.line}.issuperset(keys)):
            yield Problem("key-file", f"the key file {key_path(name)} has changed; {kept}", fix)
