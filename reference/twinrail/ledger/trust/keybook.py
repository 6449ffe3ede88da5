"""What this machine knows of keys: the deeds that it has seen, its pins, and its own private key."""

from __future__ import annotations

import json
from hashlib import sha256

from twinrail.protocol.codec import parse_event
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import MAX_LINE_BYTES, Event, strings
from twinrail.protocol.keys import signatures
from twinrail.protocol.keys import statements as k
from twinrail.protocol.keys.keyring import Keyring, Pins
from twinrail.protocol.keys.machines import CONTESTED, LISTED, SIGNING
from twinrail.protocol.keys.statements import Deed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from twinrail.ledger.trust.keygen import Keygen
    from twinrail.protocol.keys.machines import Standing
    from twinrail.system.state import State

PINS = "pins"
_DEEDS = "deeds"


class CannotSign(StorageError):
    """This machine has to sign what it writes, and cannot."""

    code = "cannot-sign"


class KeyBook:
    """The pins have a note of their own, so that no flood of deeds can make them unreadable."""

    def __init__(self, machine: str, state: State, program: str, warn: Callable[[str], None]) -> None:
        self._machine, self._state, self._program, self._warn = machine, state, program, warn
        self._stamps: object = ()
        self._seen: dict[str, Any] = {}
        self.pins = Pins({})
        self._fold()

    def catch_up(self) -> None:
        """Take up what another process has learned."""
        stamps = self._note_stamps()
        if stamps != self._stamps:
            self._stamps, self.pins = stamps, Pins(self._state.load(PINS))
            self._seen = {name: row for name, row in self._state.load(_DEEDS).items() if _is_row(row)}
            self._fold()

    def keygen(self) -> Keygen:
        from twinrail.ledger.trust.keygen import Keygen

        return Keygen(self._program)

    def learn(self, events: Iterable[Event], keygen: Keygen) -> None:
        """Check the signatures of new deeds, and those that could not be checked before. Callers hold the lock."""
        if note_deeds(self._seen, events, keygen) or not self._state.files.stamp(self._state.path(f"{PINS}.json")):
            try:
                self.save(deeds=True)
            except StorageError as error:
                self._warn(f"keys cannot be pinned: {error}")

    def save(self, *, deeds: bool = False) -> None:
        """Store `pins` as they now are. Callers hold the lock. Raises `StorageError`."""
        self._fold()
        while self.keyring.pin(self.pins):
            self._fold()
        if deeds:
            self._state.save(_DEEDS, self._seen, durable=True)
        self._state.save(PINS, self.pins.to_json(), durable=True)
        self._stamps = self._note_stamps()

    def key_file(self, key: str) -> str:
        return self._state.path(f"key-{signatures.tag(key)}")

    def holds(self, key: str) -> bool:
        return bool(key) and self._state.files.stamp(self.key_file(key)) is not None

    def lacks_own_key(self) -> bool:
        """Whether the key that this machine must sign with is gone, or has a replacement that is not trusted yet."""
        standing = self.keyring.machines.get(self._machine)
        return bool(standing and (self._replacement(standing) or not self.holds(standing.key)))

    def own_key(self) -> str:
        """The key that this machine must sign with; empty if it has never had one. Raises `CannotSign`."""
        standing = self.keyring.machines.get(self._machine)
        if standing and not self.holds(standing.key):
            raise CannotSign(f"nothing was written: {self.fault(standing)}")
        return standing.key if standing else ""

    def fault(self, standing: Standing) -> str:
        """Why this machine has no key to sign with, and the way back."""
        me = self._machine
        if standing.status == LISTED:
            return f"{me} is listed in _engine/signers/REVOKED.txt; remove the line if that is a mistake"
        if key := self._replacement(standing):
            return f"{me}'s key is not trusted yet; run `twinrail keys trust {me} {signatures.fingerprint(key)}`"
        if standing.status == SIGNING:
            return (
                f"{me} signs its events, but its private key {self.key_file(standing.key)} is not there; "
                "restore that file, or make a new key with `twinrail keys init --replace`"
            )
        why = f"rival keys claim the name {me}" if standing.status == CONTESTED else f"{me}'s key is revoked"
        return f"{why}; make a new key with `twinrail keys init --replace`"

    def sign(self, message: bytes, key: str) -> str:
        """With one of this machine's keys. That never prompts, so the lock may be held. Raises `CannotSign`."""
        from twinrail.ledger.trust.keygen import KeygenFailed

        keygen, path = self.keygen(), self.key_file(key)
        try:
            signature = keygen.sign(message, path)
        except KeygenFailed as error:
            fix = f"; restore {path} with mode 600, or run `twinrail keys init --replace`" if keygen.is_there() else ""
            raise CannotSign(f"nothing was written, since {self._machine} cannot sign: {error}{fix}") from None
        if signatures.claimed_key(signature) != key:
            raise CannotSign(f"{path} holds another key; restore it, or run `twinrail keys init --replace`")
        return signature

    def signed(self, ledger: str, event: Event, key: str) -> Event:
        if len(event.line) + signatures.FIELD_BYTES > MAX_LINE_BYTES:
            raise BadInput("the event would be over 1 MiB once signed; send a path or a link instead")
        signature = self.sign(signatures.event_statement(ledger, event.line), key)
        return parse_event(signatures.with_signature(event.line, signature))

    def _replacement(self, standing: Standing) -> str:
        claims = self.keyring.claims.get(self._machine, ())
        return next((x.key for x in claims if x.kind == k.MACHINE and x not in standing.line and self.holds(x.key)), "")

    def _fold(self) -> None:
        self.keyring = Keyring(deeds_in(self._seen), self.pins)
        verdicts = {name: row["signatures"] for name, row in self._seen.items()}
        self.unchecked = any(deed.unchecked for deed in self.keyring.deeds.values())
        self.version = digest([verdicts, {**self.pins.to_json(), "files": None}])
        """Changes whenever a verdict on some event might."""

    def _note_stamps(self) -> object:
        return [self._state.files.stamp(self._state.path(f"{name}.json")) for name in (PINS, _DEEDS)]


def note_deeds(seen: dict[str, Any], events: Iterable[Event], keygen: Keygen) -> bool:
    """Add each deed to `seen`, with the key that made each of its signatures. Says whether anything is new."""
    news = False
    for body, signed in filter(None, map(k.carried_by, events)):
        name = k.name_of(body)
        news = news or name not in seen or not seen[name]["signatures"].keys() >= set(signed)
        row = seen.setdefault(name, {"deed": body, "signatures": {}})
        row["signatures"] = {**dict.fromkeys(signed), **row["signatures"]}
    for row in seen.values():
        for signature in [each for each, signer in row["signatures"].items() if signer is None]:
            row["signatures"][signature] = signer = keygen.signer(k.statement(row["deed"]), signature)
            news = news or signer is not None
    return news


def deeds_in(seen: dict[str, Any]) -> dict[str, Deed]:
    return {
        name: Deed(
            name,
            row["deed"],
            sorted(set(filter(None, strings(list(row["signatures"].values()))))),
            [signatures.claimed_key(each) for each, signer in row["signatures"].items() if signer is None],
        )
        for name, row in seen.items()
    }


def digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _is_row(row: object) -> bool:
    return type(row) is dict and type(row.get("deed")) is dict and type(row.get("signatures")) is dict
