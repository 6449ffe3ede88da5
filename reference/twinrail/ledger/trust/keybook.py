"""What this machine remembers of keys: the statements that it has seen, its pins, and the keyring that they make."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping

from twinrail.protocol.errors import StorageError
from twinrail.protocol.event_types import KeyEvent
from twinrail.protocol.events import HASH_CHARS, Event
from twinrail.protocol.keys import signatures, statements
from twinrail.protocol.keys.keyring import Keyring, Pins
from twinrail.protocol.keys.signatures import FindSigner
from twinrail.protocol.keys.statements import Body, KeyStatement
from twinrail.protocol.record import Record, plain
from twinrail.quick import sha256
from twinrail.system.local_state import MAX_FILE_BYTES, DurableFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REMEDY = "compare `twinrail keys` with another machine's, since this one then trusts what the events say"


class SeenStatement(Record):
    body: Body
    signers: Mapping[str, str | None]
    """For each signature, the key that made it: empty if it is bad, None while that cannot be told here."""

    def to_json(self) -> dict[str, Any]:
        return {"deed": self.body, "signatures": self.signers}


class KeyBook:
    """Both files are durable: if either read as empty, whoever can delete or forge an event could change a key.

    Callers hold the state lock.
    """

    def __init__(self, state: State, warn: Callable[[str], None]) -> None:
        self._files, self._warn = state.files, warn
        self._pins_file = DurableFile(state, "pins", parse_pins, _REMEDY)
        self._seen_file = DurableFile(state, "deeds", _parse_seen, _REMEDY)
        self._stamps: object = None
        self._seen: dict[str, SeenStatement] = {}
        self._adopt(keyring_of({}, Pins()))

    def catch_up(self) -> None:
        """Take up what another process has learned. Raises `DamagedState` and `StorageError`."""
        stamps = self._read_stamps()
        if stamps != self._stamps:
            pins, self._seen = self._pins_file.read(), self._seen_file.read()
            self._adopt(keyring_of(self._seen, pins))
            self._stamps = stamps

    def learn(self, events: Iterable[Event], find_signer: FindSigner) -> None:
        """Check the signatures of new statements, and those that could not be checked before."""
        seen = with_statements(self._seen, events, find_signer)
        if seen == self._seen and self._pins_file.exists():
            return
        self._seen = seen
        self._adopt(keyring_of(seen, self.keyring.pins).settled())
        try:
            # Anybody can write statements. A flood of them must not leave a file that is too large to be read.
            if len(json.dumps(plain(seen))) <= MAX_FILE_BYTES:
                self._seen_file.write(seen)
            self._save_pins()
        except StorageError as error:
            self._warn(f"keys cannot be pinned: {error}")

    def pin(self, pins: Pins) -> None:
        """Raises `StorageError`."""
        self._adopt(Keyring(self.keyring.statements, pins).settled())
        self._save_pins()

    def _adopt(self, keyring: Keyring) -> None:
        self.keyring = keyring
        signers = {name: each.signers for name, each in self._seen.items()}
        self.version = checksum([signers, {**keyring.pins.to_json(), "files": None}])
        """Changes whenever a verdict on some event might."""

    def _save_pins(self) -> None:
        self._pins_file.write(self.keyring.pins)
        self._stamps = self._read_stamps()

    def _read_stamps(self) -> object:
        return [self._files.stamp(each.path) for each in (self._pins_file, self._seen_file)]


def with_statements(
    seen: Mapping[str, SeenStatement], events: Iterable[Event], find_signer: FindSigner
) -> dict[str, SeenStatement]:
    """`seen`, and the statements that these events carry, with every signature checked that can be."""
    found = dict(seen)
    for event in events:
        if isinstance(event, KeyEvent) and event.statement:
            name = statements.id_of(event.statement)
            before = found.get(name) or SeenStatement(event.statement, {})
            unchecked = dict.fromkeys(event.signatures[: statements.MAX_SIGNATURES])
            found[name] = SeenStatement(before.body, {**unchecked, **before.signers})
    return {name: _checked(each, find_signer) for name, each in found.items()}


def keyring_of(seen: Mapping[str, SeenStatement], pins: Pins) -> Keyring:
    known = {}
    for name, each in seen.items():
        unchecked = [signatures.claimed_key(signature) for signature, key in each.signers.items() if key is None]
        known[name] = KeyStatement(name, each.body, sorted(set(filter(None, each.signers.values()))), unchecked)
    return Keyring(known, pins)


def checksum(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:HASH_CHARS]


def parse_pins(stored: dict[str, Any]) -> Pins:
    def names(value: object) -> list[str]:
        return [expect(each, str) for each in expect(value, list)]

    # A misspelled key would otherwise read as nothing pinned.
    pins = Pins(**stored)
    return Pins(
        machines={machine: expect(name, str) for machine, name in pins.machines.items()},
        refused=names(stored.get("refused", [])),
        roots=names(stored.get("roots", [])),
        removals=names(stored.get("removals", [])),
        files=names(stored.get("files", [])),
        held={name: {ledger: names(each) for ledger, each in held.items()} for name, held in pins.held.items()},
    )


def _parse_seen(stored: dict[str, Any]) -> dict[str, SeenStatement]:
    def signers(value: Mapping[str, object]) -> dict[str, str | None]:
        return {signature: None if key is None else expect(key, str) for signature, key in value.items()}

    return {name: SeenStatement(expect(row["deed"], dict), signers(row["signatures"])) for name, row in stored.items()}


def _checked(seen: SeenStatement, find_signer: FindSigner) -> SeenStatement:
    signers = {
        signature: find_signer(statements.signed_bytes(seen.body), signature) if key is None else key
        for signature, key in seen.signers.items()
    }
    return SeenStatement(seen.body, signers)
