"""A deed is a statement about keys. It carries its own signatures, so it does not matter which event brought it."""

from __future__ import annotations

from hashlib import sha256

from twinrail.protocol.events import KEYS_TOPIC, Draft, legacy_draft, strings
from twinrail.protocol.keys import signatures

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence
    from typing import Any

    from twinrail.protocol.events import Event

    Keeps = Mapping[str, Sequence[str]]
    """What a deed saw when it was made, and leaves valid: by ledger, or as `answers`, `lapsed` or `deeds`."""

MACHINE = "machine"
REVOKE = "revoke"
TRUST = "trust"
FIRST_HUMAN = "first-human"
ADD_HUMAN = "add-human"
REMOVE_HUMAN = "remove-human"
DISMISS = "dismiss"
CONFIRM = "confirm"
PHONE = "phone"
PART = "part"

NAME_CHARS = 32
MAX_SIGNATURES = 2
_KEEPS_PER_DEED = 4000


class Deed:
    __slots__ = ("body", "id", "kind", "signers", "unchecked")

    def __init__(
        self, name: str, body: dict[str, Any], signers: Collection[str] = (), unchecked: Collection[str] = ()
    ) -> None:
        self.id, self.body = name, body
        self.kind = self.text("kind")
        self.signers = signers
        """The keys whose signatures are good."""
        self.unchecked = unchecked
        """Those whose signatures cannot be checked here."""

    def text(self, name: str) -> str:
        value = self.body.get(name)
        return value if type(value) is str else ""

    def texts(self, name: str) -> list[str]:
        return strings(self.body.get(name))

    @property
    def key(self) -> str:
        return self.text("key")

    @property
    def rank(self) -> tuple[int, bool, str]:
        """Of two deeds on one matter, the one made later holds; at a tie, a revocation."""
        turn = self.body.get("turn")
        return turn if type(turn) is int else 0, self.kind == REVOKE, self.id

    def keeps(self, what: str, deeds: Mapping[str, Deed]) -> set[str]:
        found: set[str] = set()
        for deed in (self, *(deeds[name] for name in self.texts("parts") if name in deeds)):
            keeps = deed.body.get("keeps")
            found.update(strings(keeps.get(what)) if type(keeps) is dict else ())
        return found


def statement(body: Mapping[str, object]) -> bytes:
    return signatures.statement("deed", body)


def name_of(body: Mapping[str, object]) -> str:
    return sha256(statement(body)).hexdigest()[:NAME_CHARS]


def place(n: int, event_hash: str) -> str:
    """How a deed names an event of a chain. A classic event has the number 0."""
    return f"{n}:{event_hash[:NAME_CHARS]}"


def carried_by(event: Event) -> tuple[dict[str, Any], list[str]] | None:
    body = event.fields.get("deed")
    return (body, event.texts("signatures")[:MAX_SIGNATURES]) if event.type == "KEY" and type(body) is dict else None


def with_keeps(body: Mapping[str, object], keeps: Keeps) -> list[dict[str, object]]:
    """The deed, last, after any parts that hold what is too long for one event. It names them by their hashes."""
    if sum(map(len, keeps.values())) <= _KEEPS_PER_DEED:
        return [{**body, "keeps": dict(keeps)}]
    parts: list[dict[str, object]] = [
        {"kind": PART, "keeps": {what: names[start : start + _KEEPS_PER_DEED]}}
        for what, names in keeps.items()
        for start in range(0, len(names), _KEEPS_PER_DEED)
    ]
    return [*parts, {**body, "parts": [name_of(part) for part in parts]}]


def drafts(bodies: Sequence[Mapping[str, object]], signed: Sequence[str]) -> list[Draft]:
    """`signed` are the signatures of the last."""
    return [
        legacy_draft(
            "KEY", {"topic": KEYS_TOPIC, "deed": body, "signatures": list(signed) if body is bodies[-1] else None}
        )
        for body in bodies
    ]
