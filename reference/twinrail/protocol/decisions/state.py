"""The state of one decision, and the table of what may happen to it."""

from __future__ import annotations

from twinrail.protocol.digest import sha256
from twinrail.protocol.events import Damage, is_id, parse_time, positive, strings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence
    from typing import Any

    from twinrail.protocol.events import Event

PROPOSED = "proposed"
COUNTERED = "countered"
AGREED = "agreed"
REJECTED = "rejected"
ESCALATED = "escalated"
COMMITTED = "committed"
CONFLICT = "conflict"

_UNCOMMITTED = (PROPOSED, COUNTERED, AGREED, REJECTED, ESCALATED)

# verb: (the statuses in which it is allowed, the statuses to which it can lead)
VERBS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "counter": (_UNCOMMITTED, (COUNTERED, ESCALATED)),
    "accept": (_UNCOMMITTED, _UNCOMMITTED),
    "reject": (_UNCOMMITTED, (REJECTED, ESCALATED, AGREED)),
    "escalate": ((*_UNCOMMITTED, COMMITTED, CONFLICT), (ESCALATED, COMMITTED, CONFLICT)),
    "approve": (_UNCOMMITTED, (AGREED, COMMITTED)),
    "deny": (_UNCOMMITTED, (REJECTED,)),
    "commit": ((AGREED,), (COMMITTED,)),
    "verify": ((COMMITTED,), (COMMITTED,)),
    "settle": ((CONFLICT,), (*_UNCOMMITTED, COMMITTED, CONFLICT)),
}

# Why a decision went to the human.
TIER_2 = "tier-2"
TIMEOUT = "timeout"
ROUND_CAP = "round-cap"
DISPUTE = "dispute"
ASKED = "asked"
RIVALS = "conflict"
LATE_OBJECTION = "late-objection"
BAD_COMMIT = "unjustified-commit"
EXPIRED = "approval-expired"
CLEARED_BY_AGREEMENT = (TIMEOUT, ROUND_CAP, DISPUTE)


class Position:
    """A PROPOSE or a COUNTER, with the answers to it."""

    __slots__ = ("answers", "event", "human", "parent", "rank", "rules", "standing", "tier")

    def __init__(self, event: Event, parent: Position | None, rules: Rules, tier: int, rank: int) -> None:
        self.event = event
        self.parent = parent
        self.rules = rules
        self.tier = tier
        """The highest tier of this position and those that it replaced."""
        self.rank = rank
        self.answers: dict[str, Event] = {}
        """Every accept, reject, approval and denial that counts, by hash, in order."""
        self.standing: dict[str, Event] = {}
        """Each machine's last answer."""
        self.human: Event | None = None
        """The human's last answer."""

    @property
    def author(self) -> str:
        return self.event.actor

    @property
    def text(self) -> str:
        return self.event.legacy_text("text" if self.parent else "subject")

    @property
    def details(self) -> object:
        return self.event.fields.get("details")

    @property
    def accepts(self) -> list[Event]:
        return [event for event in self.standing.values() if event.type != "REJECT"]

    @property
    def rejects(self) -> list[Event]:
        return [event for event in self.standing.values() if event.type == "REJECT"]

    @property
    def approved(self) -> bool:
        return self.human is not None and self.human.type == "HUMAN_APPROVED"

    @property
    def agreed(self) -> bool:
        return not self.rejects and len(self.standing) >= self.rules.accepts_needed(self.author)


class Escalation:
    __slots__ = ("cause", "event", "position")

    def __init__(self, event: Event, position: Position) -> None:
        self.event = event
        self.position = position
        self.cause = event.legacy_text("cause") or ASKED


class Proof:
    """One machine's word on a commit."""

    __slots__ = ("event", "exit_code", "fingerprint")

    def __init__(self, event: Event, exit_code: int | None, fingerprint: str) -> None:
        self.event = event
        self.exit_code = exit_code
        """None unless a check was run."""
        self.fingerprint = fingerprint

    @property
    def passed(self) -> bool:
        return not self.exit_code


class DecisionState:
    """What the events of one proposal add up to. `decision_fold.fold` makes it."""

    status = PROPOSED
    done = False
    tier = 0
    rivals: Sequence[Event] = ()
    """In a conflict, the commits or proposals that exclude each other."""
    objections: Sequence[Event] = ()
    """Rejects, denials and counters that the commit did not know of."""
    open_escalations: Sequence[Escalation] = ()

    def __init__(self, events: list[Event], positions: dict[str, Position], uncounted: dict[str, str | None]) -> None:
        self.events = events
        self.positions = positions
        self.uncounted = uncounted
        """By hash: the reason why an event is ignored, or None while it waits for one that it names."""
        self.root = next(iter(positions.values()))
        self.position = next(reversed(positions.values()))
        """The latest position, or the committed one."""
        self.escalations: list[Escalation] = []
        self.commits: list[Event] = []
        self.proofs: dict[str, Proof] = {}
        """Each machine's last proof."""

    @property
    def id(self) -> str:
        return proposal_id(self.root.event)

    @property
    def subject(self) -> str:
        return self.root.text

    @property
    def rules(self) -> Rules:
        return self.position.rules

    @property
    def task_id(self) -> str:
        """Set when the decision only asks the human to release a task, whose own result then stands for the proof."""
        return self.root.event.legacy_text("task")

    @property
    def open(self) -> bool:
        return not (self.done or self.status == REJECTED or (self.status == COMMITTED and self.task_id))


def proposal_id(event: Event) -> str:
    """One that could not be typed or printed goes by its hash."""
    name = event.proposal_id or event.id
    return name if is_id(name) else sha256(name.encode(errors="backslashreplace")).hexdigest()[:32]


def is_human_answer(event: Event) -> bool:
    """An approval, a denial or a settlement, whoever really wrote it."""
    return event.type == "HUMAN_APPROVED" or (event.type == "REJECT" and event.flag("human"))


def warrant(answer: Event) -> dict[str, Any]:
    """The terms of a signed answer, or of one from the phone. The ledger hands a fold only those that are genuine."""
    found = answer.fields.get("warrant")
    return found if type(found) is dict else {}


def turn_of(answer: Event) -> int:
    """Orders the human's answers. In a warrant it is signed, so writing an old answer again does not make it new."""
    turn = (warrant(answer) or answer.fields).get("turn")
    return turn if type(turn) is int else 0


def has_expired(approval: Event, at_s: float) -> bool:
    terms = warrant(approval)
    try:
        return bool(terms) and at_s > parse_time(str(terms.get("expires")))
    except Damage:
        return True


def committed_at_s(commit: Event) -> float:
    """By its machine's clock. Its stamp can be far later, since that is never before an event that it answers."""
    try:
        return parse_time(commit.legacy_text("clock"))
    except Damage:
        return commit.time_s


def tier_of(event: Event, default: int = 0) -> int:
    """The tier that an event records. One that cannot be read is taken as the highest."""
    tier = event.fields.get("risk_tier")
    if tier is None:
        return default
    if type(tier) is str:
        tier = tier.strip()
    return 0 if tier in (0, "0") else 1 if tier in (1, "1") else 2


DEFAULT_ROUND_CAP = 3
TIMEOUT_MIN = 30
LEADER_DOWN_MIN = 70
NAMED_QUORUMS = ("majority", "all")


class Rules:
    """A view of the `rules` field. A missing or unusable entry has the value that a classic proposal has."""

    __slots__ = ("_pinned", "owner", "quorum")

    def __init__(self, pinned: object) -> None:
        self._pinned: dict[str, Any] = pinned if type(pinned) is dict else {}
        owner, quorum = self._pinned.get("owner"), self._pinned.get("quorum")
        self.owner: str | None = owner.upper() if type(owner) is str else None
        """The one machine that may commit; None lets any."""
        self.quorum: int | str = quorum if quorum in NAMED_QUORUMS or (type(quorum) is int and quorum > 0) else 1

    @property
    def voters(self) -> list[str]:
        return [name.upper() for name in strings(self._pinned.get("voters"))]

    @property
    def arbiter_order(self) -> list[str]:
        return [name.upper() for name in strings(self._pinned.get("arbiter_order"))]

    @property
    def round_cap(self) -> float:
        return positive(self._pinned.get("round_cap"), DEFAULT_ROUND_CAP)

    @property
    def leader_down_s(self) -> float:
        return 60 * positive(self._pinned.get("leader_down_min"), LEADER_DOWN_MIN)

    @property
    def require_evidence(self) -> bool:
        return self._pinned.get("require_evidence") is True

    def may_vote(self, machine: str) -> bool:
        """A counted quorum takes any machine, also one that joined later; a named one is a share of the voters."""
        return type(self.quorum) is int or machine in self.voters

    def accepts_needed(self, author: str) -> int:
        """How many machines other than `author` must accept. The author is part of its own majority."""
        if isinstance(self.quorum, int):
            return self.quorum
        voters = set(self.voters)
        needed = len(voters) if self.quorum == "all" else len(voters) // 2 + 1
        return max(1, needed - (author in voters))

    def timeout_s(self, besides: Collection[str] = ()) -> float:
        """As long as the slowest machine is given, leaving out those that are not waited for."""
        usual = positive(self._pinned.get("timeout_min"), TIMEOUT_MIN)
        pinned = self._pinned.get("peer_timeout_min")
        if type(pinned) is not dict:
            return 60 * usual
        own = {name.upper(): positive(value, usual) for name, value in pinned.items()}
        return 60 * max((own.get(name, usual) for name in {*self.voters, *own} if name not in besides), default=usual)
