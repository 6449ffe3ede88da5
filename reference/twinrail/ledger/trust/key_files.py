"""The files about keys in the bus folder: each machine's public key, and where it cut off the revoked.

A reader that finds a new name in REVOKED.txt keeps what it had read of that machine, and publishes that as its cut.
One that slept or joins later also keeps what lies before the earliest cut. With no cut, it keeps what it had read and
the commits of agreed positions that directly follow. Events that arrived before the list did are kept.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping

from twinrail.ledger.logs.shards import REVOKED_LIST, SIGNERS, BusFolder
from twinrail.ledger.revoked_list import RevokedList
from twinrail.ledger.trust.keybook import KeyBook, parse_pins
from twinrail.protocol.errors import Problem, StorageError
from twinrail.protocol.keys import signatures
from twinrail.protocol.keys.keyring import SIGNING
from twinrail.protocol.keys.statements import Preserved
from twinrail.system.files import Files, decode, describe, path_within, remedy
from twinrail.system.local_state import MAX_FILE_BYTES, State

_MAX_BYTES = 64 * 1024


class SignersFolder:
    """As it is at one moment. Names are matched in any case, and methods raise `OSError`."""

    def __init__(self, files: Files, folder: BusFolder) -> None:
        self._files, self._folder = files, folder
        self._names = {name.upper(): name for name in files.names(folder.join(SIGNERS)) or ()}

    def machines(self) -> list[str]:
        return sorted(name[:-4] for name in self._names if name.endswith(".PUB"))

    def keys_of(self, machine: str) -> list[str] | None:
        """None if there is no such file."""
        text = self._text(f"{machine}.PUB")
        return None if text is None else signatures.keys_in(text)

    def has_cuts_of(self, reader: str) -> bool:
        return f"{reader}.CUT" in self._names

    def earliest_cut(self, machine: str, listed: Collection[str]) -> Preserved | None:
        """The least of a listed machine's history that any reader who is not listed has kept. None if none says."""
        cuts = []
        for name in sorted(self._names):
            if name.endswith(".CUT") and name[:-4] not in listed:
                try:
                    stored = json.loads(self._files.read(self._path(name), 0, MAX_FILE_BYTES))
                    cut = parse_pins({"held": stored}).held[machine]
                    cuts.append((sum(map(_reach, cut.values())), cut))
                except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
                    continue  # Without it, less counts.
        return min(cuts, key=lambda each: each[0])[1] if cuts else None

    def _path(self, upper: str) -> str:
        return self._folder.join(f"{SIGNERS}/{self._names[upper]}")

    def _text(self, upper: str) -> str | None:
        try:
            return decode(self._files.read(self._path(upper), 0, _MAX_BYTES)) if upper in self._names else None
        except FileNotFoundError:
            return None


class KeyFiles:
    """Keeps those files and the key book in step, and says where they disagree."""

    def __init__(
        self,
        machine: str,
        state: State,
        folder: BusFolder,
        book: KeyBook,
        on_written: Callable[[Collection[str]], None],
        warn: Callable[[str], None],
    ) -> None:
        self._machine, self._state, self._folder, self._book = machine, state, folder, book
        self._on_written, self._warn = on_written, warn
        self._followed: RevokedList | None = None
        """The list as `follow` last found it. `alarms` speaks of the same moment."""

    def lists_another(self) -> bool:
        """Whether REVOKED.txt names a machine that has not been cut off here yet."""
        revoked = self._revoked()
        return bool(revoked and set(revoked.names()) - self._book.keyring.pins.held.keys())

    def unread_list(self) -> Problem | None:
        revoked = self._revoked()
        return revoked.unread() if revoked else None

    def _revoked(self) -> RevokedList | None:
        """None without a bus folder that works."""
        if not self._folder.shared or self._folder.fault():
            return None
        keyring = self._book.keyring
        keyed = [name for name in keyring.machines if keyring.lineage(name)]
        return RevokedList(self._folder.finder(), keyring.pins.held, keyed)

    def follow(self, history: Callable[[str, Preserved | None], Preserved], holds_own_key: bool) -> bool:
        """Pin which key files exist, and cut off each machine that REVOKED.txt newly lists. False if nothing is new.

        Anybody can edit that file, so it never voids what had been read, and holds only as long as the line is there.
        Neither its time nor an event's says what came first: an edit moves the one, and a thief chooses the other.
        """
        keyring = self._book.keyring
        self._followed = revoked = self._revoked()
        try:
            signers = open_signers(self._state.files, self._folder)
            if signers is None or revoked is None:
                return False
            # With key files gone too, it is the folder that is incomplete, and nobody has taken a name off the list.
            listed = list(keyring.pins.held) if revoked.is_gone and self._lacks_key_files(signers) else revoked.names()
            kept = _not_empty(keyring.pins.held)
            # A cut is unsigned, and could name events that no admitted key has signed.
            uncut = [] if keyring.members_only else [name for name in listed if name not in kept]
            cuts = {name: signers.earliest_cut(name, listed) for name in uncut}
            present = [name for name in signers.machines() if name in keyring.machines]
            outdated = holds_own_key and self._shows_an_earlier_key(signers)
        except OSError:
            return False  # `alarms` reports it.
        # A key that has just come to be trusted takes its predecessor's place. Any other change stays, as an alarm.
        if outdated and not self._state.lock.failed:
            self.publish(keyring.machines[self._machine].key)
        if kept and not signers.has_cuts_of(self._machine) and not self._state.lock.failed:
            self._publish_cuts(kept)
        # A reader that joined before any cut had arrived has kept nothing, and takes the first that comes.
        late = _not_empty({name: cut for name, cut in cuts.items() if cut and name in keyring.pins.held})
        if not late and keyring.pins.held.keys() == set(listed) and set(present) <= set(keyring.pins.files):
            return False
        with self._state.lock.if_possible():
            self._book.catch_up()
            before = self._book.keyring.pins.held
            held = {name: late.get(name) or before.get(name) or history(name, cuts.get(name)) for name in listed}
            self._pin(held, present, revoked)
        return True

    def _pin(self, held: dict[str, Preserved], present: Collection[str], revoked: RevokedList) -> None:
        """`held` are the cuts of the listed machines, and `present` the machines that have a key file."""
        pins = self._book.keyring.pins
        try:
            self._book.pin(pins.replace(held=held, files=sorted({*pins.files, *present})))
        except StorageError as error:
            self._warn(str(error))
            return
        if held != pins.held:
            self._publish_cuts(held)
        if pins.held and not held and revoked.is_gone:
            fix = "if that is a mistake, put it back"
            self._warn(f"{REVOKED_LIST} is gone, so the events of {', '.join(pins.held)} count again; {fix}")

    def _lacks_key_files(self, signers: SignersFolder) -> bool:
        keyring = self._book.keyring
        signing = {name for name, identity in keyring.machines.items() if identity.status == SIGNING}
        expected = signing.intersection(keyring.pins.files)
        return bool(keyring.pins.files) and not (signers.machines() and expected.issubset(signers.machines()))

    def _publish_cuts(self, held: Mapping[str, Preserved]) -> None:
        """For the readers that were asleep, or join later."""
        path = f"{SIGNERS}/{self._machine}.cut"
        try:
            if cuts := _not_empty(held):
                self._state.files.replace(self._folder.join(path), json.dumps(cuts).encode() + b"\n")
            else:
                self._state.files.remove(self._folder.join(path))
        except OSError as error:
            self._warn(f"cannot write {path} ({describe(error)}), so a machine that slept may count less than this one")
        else:
            self._on_written([path])

    def publish(self, key: str) -> None:
        """Write this machine's key file, if this is the key that counts."""
        files, folder, path = self._state.files, self._folder, key_path(self._machine)
        identity = self._book.keyring.machines.get(self._machine)
        if not (folder.shared and identity and identity.key == key):
            return
        try:
            if fault := folder.fault():
                raise OSError(fault)
            for relative in (SIGNERS.partition("/")[0], SIGNERS):
                files.make_folder(folder.join(relative))
            files.replace(folder.join(path), f"{signatures.key_line(key)} {self._machine}\n".encode())
        except OSError as error:
            advice = "the key counts anyway. Run `twinrail keys init` later"
            self._warn(f"cannot write {path} ({describe(error)}); {advice}")
        else:
            self._on_written([path])

    def warn_if_synced(self, private_key: str) -> None:
        if self._folder.shared and path_within(private_key, self._folder.path) is not None:
            what = f"the private key {private_key} lies in the bus folder and is synced, so any agent may have it"
            self._warn(f"{what}; add a new one with `twinrail keys add-human`, and `remove-human` this one")

    def alarms(self) -> Iterator[Problem]:
        if revoked := self._followed or self._revoked():
            yield from revoked.problems()
        try:
            if signers := open_signers(self._state.files, self._folder):
                yield from self._disagreements(signers)
        except OSError as error:
            what = f"cannot read {error.filename or REVOKED_LIST} ({describe(error)})"
            yield Problem("unreadable", what, remedy(what, "fix its permissions"))

    def _shows_an_earlier_key(self, signers: SignersFolder) -> bool:
        earlier = {each.key for each in self._book.keyring.machines[self._machine].lineage[1:]}
        return not earlier.isdisjoint(signers.keys_of(self._machine) or ())

    def _disagreements(self, signers: SignersFolder) -> Iterator[Problem]:
        keyring = self._book.keyring
        for name, identity in keyring.machines.items():
            if identity.status != SIGNING or keyring.is_out(name):
                continue
            keys, fix = signers.keys_of(name), f"find out what touched it, then run `twinrail keys init` on {name}"
            stays = f"{name}'s key stays {signatures.fingerprint(identity.key)}"
            if keys is None and name in keyring.pins.files:
                yield Problem("key-file", f"the key file {key_path(name)} has vanished; {stays}", fix)
            # After a rotation the file may arrive later than the event.
            elif keys is not None and not (keys and {each.key for each in identity.lineage}.issuperset(keys)):
                yield Problem("key-file", f"the key file {key_path(name)} has changed; {stays}", fix)


def _not_empty(cuts: Mapping[str, Preserved]) -> dict[str, Preserved]:
    return {name: cut for name, cut in cuts.items() if any(cut.values())}


def _reach(places: Collection[str]) -> int:
    return max((int(place.partition(":")[0]) for place in places), default=0)


def open_signers(files: Files, folder: BusFolder) -> SignersFolder | None:
    """None without a bus folder that works. Raises `OSError`."""
    return SignersFolder(files, folder) if folder.shared and folder.fault() is None else None


def key_path(machine: str) -> str:
    return f"{SIGNERS}/{machine}.pub"
