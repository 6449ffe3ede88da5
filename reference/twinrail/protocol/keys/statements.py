"""Key statements. Each carries its own signatures, so it does not matter which event brought it.

A statement is the `deed` of a KEY event. Its id is the first 32 hex digits of the SHA-256 of its signed bytes. A
human's statement names, in `fleet`, the first-human statements that it belongs to.

    machine        This `key` speaks for `machine`. Signed by that key, and for a rotation by the `parent` statement's.
    revoke         No key does. Signed by the `parent` statement's key, or by a human, who may add that it `retires`
                   the machine and name an `heir`, its new name.
    admit          These `members` count, each by the statement of its key. An invitation adds `machine`, `key` and
                   `expires`: a first key of that machine counts if `key` has signed it too. All but the first
                   admission name that one as `parent`. Signed by a human, as are the next five.
    trust          The statement named in `deed` holds, and its `rivals` do not.
    add-human      A `key` joins, and with remove-human it leaves.
    dismiss        These first-human statements, `roots`, are void.
    confirm        Of the first-human statements around one key, `root` is the real one.
    phone          The human's `accounts`, the `recorders` with the statement of each one's key, and `buttons` and
                   `own_requests` if they are on.
    first-human    `name` has this `key`. Signed by nobody, as are the next two.
    retire         `machine` has left, or is now `heir`. Once there is a human, only those count that their
                   registration preserves.
    part           More of what is preserved by the statement that names it in `parts`.

`keeps` lists what a statement preserves. For a machine that is, by ledger and as `N:HASH`, the end of each unbroken
run of its events, its classic events, and up to 256 checkpoints. So a damaged line in a longer history also holds back
those since the checkpoint before it, until it is restored. For a human it is answers and statements. The first
admission lists the events of each machine that it leaves out, under `MACHINE/LEDGER`. What the statement's writer had
not yet received is not preserved. The event in which a revoked machine carries its own revocation counts if it directly
follows the preserved ones. An answer that a human signed counts whichever machine carried it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from twinrail.protocol.event_types import KeyEvent
from twinrail.protocol.events import HASH_CHARS, KEYS_TOPIC, Damage, Draft, parse_time, strings
from twinrail.protocol.keys import signatures
from twinrail.protocol.names import BUTTON
from twinrail.quick import sha256

MACHINE = "machine"
REVOKE = "revoke"
TRUST = "trust"
FIRST_HUMAN = "first-human"
ADD_HUMAN = "add-human"
REMOVE_HUMAN = "remove-human"
DISMISS = "dismiss"
CONFIRM = "confirm"
PHONE = "phone"
ADMIT = "admit"
RETIRE = "retire"
PART = "part"

# What a human's statement preserves. A machine's preserves events, under the name of their ledger.
ANSWERS = "answers"
LAPSED_ANSWERS = "lapsed"
STATEMENTS = "deeds"

MAX_SIGNATURES = 2
_MAX_PRESERVED = 4000

Body = Mapping[str, object]
"""A statement as it is signed and stored."""
Preserved = Mapping[str, Sequence[str]]
"""What had taken effect when a statement was made, and stays valid after it."""


class KeyStatement:
    """The module says which kind has which fields. One that is missing or of another type reads as empty."""

    def __init__(self, id: str, body: Body, signers: Collection[str] = (), unchecked: Collection[str] = ()) -> None:
        self.id = id
        self.signers = signers
        """The keys whose signatures are good."""
        self.unchecked = unchecked
        """Those whose signatures cannot be checked here."""
        self.kind = _text(body.get("kind"))
        self.key = _text(body.get("key"))
        self.machine = _text(body.get("machine"))
        self.name = _text(body.get("name"))
        """A human's."""
        self.parent = _text(body.get("parent"))
        """The statement that it replaces."""
        self.turn = turn if type(turn := body.get("turn")) is int else 0
        self.fleet = strings(body.get("fleet"))
        """The first-human statements that its signer saw."""
        self.trusted = _text(body.get("deed"))
        self.rivals = strings(body.get("rivals"))
        self.dismissed = strings(body.get("roots"))
        self.confirmed = _text(body.get("root"))
        self.accounts = strings(body.get("accounts"))
        self.recorders = {machine: _text(each) for machine, each in _table(body.get("recorders")).items()}
        """For each machine, the statement of its key."""
        self.buttons = body.get("buttons") is True
        self.own_requests = body.get("own_requests") is True
        """A recorder may record the answer to what it proposed, countered or owns."""
        self.members = {machine: _text(each) for machine, each in _table(body.get("members")).items()}
        """The same, of those that it admits."""
        self.heir = _text(body.get("heir"))
        """The new name of a machine that it retires."""
        self.retires = body.get("retires") is True
        """Its revocation is meant as the machine's end, and not only its key's."""
        self._at, self._expires = _text(body.get("at")), _text(body.get("expires"))
        self._parts = strings(body.get("parts"))
        self._preserved = _table(body.get("keeps"))

    @property
    def rank(self) -> tuple[int, bool, str]:
        """Of two statements on one matter, the one made later holds; at a tie, a revocation."""
        return self.turn, self.kind == REVOKE, self.id

    @property
    def at_s(self) -> float:
        """When its writer says that it was made; 0 if it does not say."""
        return _time_s(self._at)

    @property
    def expires_s(self) -> float:
        return _time_s(self._expires)

    def lists(self, account: object) -> bool:
        return self.buttons if account == BUTTON else account in self.accounts

    def preserved(self, what: str, known: Mapping[str, KeyStatement]) -> set[str]:
        parts = (known[name] for name in self._parts if name in known)
        return {item for each in (self, *parts) for item in strings(each._preserved.get(what))}


def signed_bytes(body: Body) -> bytes:
    return signatures.json_bytes("deed", body)


def id_of(body: Body) -> str:
    return sha256(signed_bytes(body)).hexdigest()[:HASH_CHARS]


def place(n: int, event_hash: str) -> str:
    """How a statement names an event of a chain. A classic event has the number 0."""
    return f"{n}:{event_hash[:HASH_CHARS]}"


def next_turn(earlier: Iterable[KeyStatement]) -> int:
    return 1 + max((each.turn for each in earlier), default=0)


def split(body: Body, preserved: Preserved) -> tuple[list[Body], Body]:
    """The parts that hold what is too long for one event, and the statement, which names them by their hashes."""
    if sum(map(len, preserved.values())) <= _MAX_PRESERVED:
        return [], preserving(body, preserved)
    parts = [
        preserving({"kind": PART}, {what: names[start : start + _MAX_PRESERVED]})
        for what, names in preserved.items()
        for start in range(0, len(names), _MAX_PRESERVED)
    ]
    return parts, {**body, "parts": [id_of(part) for part in parts]}


def preserving(body: Body, preserved: Preserved) -> Body:
    return {**body, "keeps": dict(preserved)}


def draft(body: Body, *signed: str) -> Draft:
    return KeyEvent(topic=KEYS_TOPIC, statement=body, signatures=list(signed))


def _text(value: object) -> str:
    return value if type(value) is str else ""


def _time_s(text: str) -> float:
    try:
        return parse_time(text)
    except Damage:
        return 0.0


def _table(value: object) -> dict[str, object]:
    return value if type(value) is dict else {}
