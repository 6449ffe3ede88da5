"""The files about keys in the bus folder: each machine's public key, and the list of revoked machines."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property

from twinrail.ledger.logs.shards import REVOKED_LIST, SIGNERS, BusFolder, shards_among
from twinrail.ledger.trust.keybook import KeyBook, parse_pins
from twinrail.protocol.errors import CLOSED_FILE, Problem, StorageError
from twinrail.protocol.keys import signatures
from twinrail.protocol.keys.keyring import SIGNING
from twinrail.protocol.keys.statements import Preserved
from twinrail.protocol.names import is_name
from twinrail.protocol.text import one_line, printable
from twinrail.system.edited_files import EMPTY, EditedFile, Finder
from twinrail.system.files import Files, decode, describe
from twinrail.system.state import MAX_FILE_BYTES, State

_MAX_BYTES = 64 * 1024
_MAX_LINES_NAMED = 3
_SEPARATORS = dict.fromkeys(map(ord, ",;|\u3001\uff0c\uff1b"), " ")
_DECORATION = "\"'`\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb[]<>*=:.\u2022\u2013\u2014\ufeff\u200b"


class SignersFolder:
    """As it is at one moment. Names are matched in any case, and methods raise `OSError`."""

    def __init__(self, files: Files, folder: BusFolder, finder: Finder | None = None) -> None:
        self._files, self._folder, self._given_finder = files, folder, finder
        self._names = {name.upper(): name for name in files.names(folder.join(SIGNERS)) or ()}

    def machines(self) -> list[str]:
        return sorted(name[:-4] for name in self._names if name.endswith(".PUB"))

    def keys_of(self, machine: str) -> list[str] | None:
        """None if there is no such file."""
        text = self._text(f"{machine}.PUB")
        return None if text is None else signatures.keys_in(text)

    def revoked(self, held: Collection[str] = ()) -> list[str]:
        """From the list and whatever looks like it. Those `held` so far stay on it while it is evicted or astray."""
        file = self._revoked_list(held)
        lines = "\n".join([file.text, *file.doubtful.values()]).split("\n")
        return list(dict.fromkeys(name for line in lines for name in _names_in(line)))

    def list_problems(self, held: Collection[str], keyed: Collection[str]) -> list[Problem]:
        """A word that is no machine may be a mistyped one, which goes on counting."""
        file = self._revoked_list(held)
        if not (file.current and file.text):
            return list(file.problems)
        known, unclear = {*keyed, *self._with_files()}, []
        fix = "give one machine's name a line, and put remarks after a #"
        for number, line in enumerate(file.text.split("\n"), 1):
            if unknown := one_line(" ".join(name for name in _names_in(line) if name not in known), 40):
                what = f"line {number} of {printable(file.path)} lists '{unknown}', which is no machine here"
                unclear.append(Problem("revoked-list", what, fix))
        return [*file.problems, *unclear[:_MAX_LINES_NAMED]]

    def has_cuts_of(self, reader: str) -> bool:
        return f"{reader}.CUT" in self._names

    def unread_list(self, held: Collection[str]) -> Problem | None:
        """Why the list cannot be opened, unless the machines `held` so far stand in for it."""
        lacking = self._revoked_list(held).lacking
        return lacking if lacking and lacking.kind in CLOSED_FILE else None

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

    @cached_property
    def finder(self) -> Finder:
        return self._given_finder or self._folder.finder()

    def _revoked_list(self, held: Collection[str]) -> EditedFile:
        return self.finder.find(REVOKED_LIST, "\n".join(held), "the machines in it are cut off all the same")

    def _with_files(self) -> set[str]:
        """The machines that have a shard, a card or presence in the folder."""
        names = [name for found in self.finder.names.values() for name in found or ()]
        cards = {name[:-5].upper() for name in names if name.endswith(".json")}
        return cards | {shard.owner for shard in shards_among(names)}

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
        self._finder: Finder | None = None
        """Where `follow` last looked for the list. `alarms` speaks of the same moment."""

    def lists_another(self) -> bool:
        """Whether REVOKED.txt names a machine that has not been cut off here yet."""
        try:
            signers = open_signers(self._state.files, self._folder)
            return bool(signers and set(filter(is_name, signers.revoked())) - self._book.keyring.pins.held.keys())
        except OSError:
            return False  # `alarms` reports it.

    def unread_list(self) -> Problem | None:
        try:
            signers = open_signers(self._state.files, self._folder)
            return signers.unread_list(self._book.keyring.pins.held) if signers else None
        except OSError:
            return None  # `alarms` reports it.

    def follow(self, history: Callable[[str, Preserved | None], Preserved], holds_own_key: bool) -> bool:
        """Pin which key files exist, and cut off each machine that REVOKED.txt newly lists. False if nothing is new.

        Anybody can edit that file, so it never voids what had been read, and holds only as long as the line is there.
        Neither its time nor an event's says what came first: an edit moves the one, and a thief chooses the other.
        """
        keyring = self._book.keyring
        try:
            signers = open_signers(self._state.files, self._folder)
            self._finder = signers.finder if signers else None
            # With every key file gone too, it is the folder that is missing, and nobody has taken a name off the list.
            if signers is None or (keyring.pins.files and not signers.machines() and not signers.revoked()):
                return False
            listed = [name for name in signers.revoked(keyring.pins.held) if is_name(name)]
            kept = _not_empty(keyring.pins.held)
            cuts = {name: signers.earliest_cut(name, listed) for name in listed if name not in kept}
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
            pins = self._book.keyring.pins
            try:
                self._book.pin(pins.replace(held=held, files=sorted({*pins.files, *present})))
            except StorageError as error:
                self._warn(str(error))
            else:
                if held != before:
                    self._publish_cuts(held)
        return True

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

    def alarms(self) -> Iterator[Problem]:
        try:
            if signers := open_signers(self._state.files, self._folder, self._finder):
                keyring = self._book.keyring
                keyed = [name for name in keyring.machines if keyring.lineage(name)]
                # An empty list is left to `doctor`, unless it has named a machine.
                yield from (each for each in signers.list_problems(keyring.pins.held, keyed) if each.kind != EMPTY)
                yield from self._disagreements(signers)
        except OSError as error:
            what = f"cannot read {error.filename or REVOKED_LIST} ({describe(error)})"
            yield Problem("unreadable", what, "fix its permissions")

    def _shows_an_earlier_key(self, signers: SignersFolder) -> bool:
        earlier = {each.key for each in self._book.keyring.machines[self._machine].lineage[1:]}
        return not earlier.isdisjoint(signers.keys_of(self._machine) or ())

    def _disagreements(self, signers: SignersFolder) -> Iterator[Problem]:
        keyring = self._book.keyring
        for name, identity in keyring.machines.items():
            if identity.status != SIGNING:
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


def _names_in(line: str) -> list[str]:
    """`#` starts a comment. Round brackets stay on their words, so a name within a remark cuts nobody off."""
    words = line.partition("#")[0].upper().replace("[X]", "").replace("(", " (").translate(_SEPARATORS).split()
    if len(words) > 1 and words[0][-1] in ".)" and words[0].strip("(.)").isdigit():
        del words[0]
    names = (word.lstrip(_DECORATION + "-+").rstrip(_DECORATION).removesuffix(".PUB") for word in words)
    return list(filter(None, names))


def open_signers(files: Files, folder: BusFolder, finder: Finder | None = None) -> SignersFolder | None:
    """None without a bus folder that works. Raises `OSError`."""
    return SignersFolder(files, folder, finder) if folder.shared and folder.fault() is None else None


def key_path(machine: str) -> str:
    return f"{SIGNERS}/{machine}.pub"
