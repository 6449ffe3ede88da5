"""The state of one decision, the rules that its PROPOSE pins, and the table of what may happen to it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from twinrail.protocol.event_types import (
    Accept,
    Commit,
    Counter,
    Escalate,
    HumanApproved,
    Propose,
    Reject,
    Retired,
    Verdict,
    Verify,
)
from twinrail.protocol.events import Damage, Event, is_id, parse_time, positive, strings
from twinrail.protocol.guard.held_command import HeldCommand
from twinrail.protocol.names import renamed
from twinrail.protocol.proofs import is_reason
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Final

    from typing_extensions import TypeGuard

    from twinrail.protocol.vocabulary import DecisionStatus

PROPOSED: Final = "proposed"
COUNTERED: Final = "countered"
AGREED: Final = "agreed"
REJECTED: Final = "rejected"
ESCALATED: Final = "escalated"
COMMITTED: Final = "committed"
CONFLICT: Final = "conflict"
CANCELLED: Final = "cancelled"

_UNCOMMITTED = (PROPOSED, COUNTERED, AGREED, REJECTED, ESCALATED)

# verb: (the statuses in which it is allowed, the statuses to which it can lead)
VERBS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "counter": (_UNCOMMITTED, (COUNTERED, ESCALATED)),
    "accept": (_UNCOMMITTED, _UNCOMMITTED),
    "reject": (_UNCOMMITTED, (REJECTED, ESCALATED, AGREED)),
    "escalate": ((*_UNCOMMITTED, COMMITTED, CONFLICT), (ESCALATED, COMMITTED, CONFLICT)),
    "approve": (_UNCOMMITTED, (AGREED, COMMITTED)),
    "deny": (_UNCOMMITTED, (REJECTED,)),
    "cancel": (_UNCOMMITTED, (CANCELLED,)),
    "commit": ((AGREED,), (COMMITTED,)),
    "verify": ((COMMITTED,), (COMMITTED,)),
    "settle": ((CONFLICT,), (*_UNCOMMITTED, COMMITTED, CONFLICT, CANCELLED)),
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

DEFAULT_ROUND_CAP = 3
TIMEOUT_MIN = 30
LEADER_DOWN_MIN = 70
NAMED_QUORUMS = ("majority", "all")


class Rules:
    """A view of the `rules` field. A missing or unusable entry has the value that a classic proposal has.

    A machine that was renamed goes by its present name, here and in the state, so that it has one voice.
    """

    __slots__ = ("_pinned", "departures", "heirs", "owner", "quorum")

    def __init__(self, pinned: object, departures: Sequence[Retired] = ()) -> None:
        self.departures = departures
        self.heirs = {each.machine: each.heir for each in departures if each.heir} if departures else {}
        self._pinned: dict[str, Any] = pinned if type(pinned) is dict else {}
        owner, quorum = self._pinned.get("owner"), self._pinned.get("quorum")
        self.owner: str | None = self.named(owner.upper()) if type(owner) is str else None
        """The one machine that may commit; None lets any."""
        self.quorum: int | str = quorum if quorum in NAMED_QUORUMS or (type(quorum) is int and quorum > 0) else 1

    def named(self, machine: str) -> str:
        return renamed(machine, self.heirs) if self.heirs else machine

    @property
    def retired(self) -> set[str]:
        """The machines that have left with no heir."""
        return {each.machine for each in self.departures if not each.heir}

    @property
    def voters(self) -> list[str]:
        return [self.named(name.upper()) for name in strings(self._pinned.get("voters"))]

    @property
    def arbiter_order(self) -> list[str]:
        return [self.named(name.upper()) for name in strings(self._pinned.get("arbiter_order"))]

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

    def accepts_needed(self, author: str, answered: Collection[str] = ()) -> int:
        """How many machines other than `author` must accept. The author is part of its own majority.

        A retired machine is left out, unless it is among those that have `answered`: that answer stands.
        """
        if isinstance(self.quorum, int):
            return self.quorum
        voters = set(self.voters) - (self.retired - {author, *answered})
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


class Position:
    """A PROPOSE or a COUNTER, with the answers to it."""

    __slots__ = ("answers", "event", "human", "parent", "rank", "rules", "standing", "tier")

    def __init__(self, event: Propose | Counter, parent: Position | None, rules: Rules, tier: int, rank: int) -> None:
        self.event = event
        self.parent = parent
        self.rules = rules
        self.tier = tier
        """The highest tier of this position and those that it replaced."""
        self.rank = rank
        self.answers: dict[str, Accept | Verdict] = {}
        """Every accept, reject, approval and denial that counts, by hash, in order."""
        self.standing: dict[str, Accept | Reject] = {}
        """Each machine's last answer."""
        self.human: Verdict | None = None
        """The human's last answer."""

    @property
    def author(self) -> str:
        return self.rules.named(self.event.actor)

    @property
    def text(self) -> str:
        return self.event.text if self.parent else self.event.subject

    @property
    def details(self) -> object:
        return self.event.details

    @property
    def accepts(self) -> list[Accept]:
        return [event for event in self.standing.values() if isinstance(event, Accept)]

    @property
    def rejects(self) -> list[Reject]:
        return [event for event in self.standing.values() if isinstance(event, Reject)]

    @property
    def approved(self) -> bool:
        return isinstance(self.human, HumanApproved)

    @property
    def agreed(self) -> bool:
        return not self.rejects and len(self.standing) >= self.accepts_needed

    @property
    def accepts_needed(self) -> int:
        return self.rules.accepts_needed(self.author, self.standing)


class Escalation:
    __slots__ = ("cause", "event", "position")

    def __init__(self, event: Escalate, position: Position) -> None:
        self.event = event
        self.position = position
        self.cause = event.cause or ASKED


class Proof:
    """One machine's word on a commit: its latest proof, unless a check of its own stands failed."""

    __slots__ = ("excused", "failures", "fingerprint", "latest")

    def __init__(self, event: Verify, fingerprint: str, earlier: Proof | None) -> None:
        self.latest, self.fingerprint = event, fingerprint
        self.failures: dict[tuple[str, ...], Verify] = dict(earlier.failures) if earlier else {}
        """By command: the run since which it has not passed."""
        self.excused: dict[tuple[str, ...], str] = dict(earlier.excused) if earlier else {}
        """By command: the reason why another check took its place after it had failed."""
        if event.exit_code:
            self.failures.setdefault(event.command, event)
        elif self.failures:
            self.failures.pop(event.command, None)
            if is_reason(event.text):
                self.excused.update(dict.fromkeys(self.failures, event.text))
                self.failures = {}

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def event(self) -> Verify:
        return self.latest if self.passed or self.latest.exit_code else next(reversed(self.failures.values()))


class Void(Record):
    """A commit that does not count though its machine has applied it, or a proof for want of which it is not done."""

    event: Commit | Verify
    why: str
    """Empty while it waits for events that may still be on their way."""
    by_keys: bool
    """It is withheld, or rests on an event that is."""
    told: bool
    """The human has been asked about it."""


class DecisionState:
    """What the events of one proposal add up to. `fold` makes it."""

    status: DecisionStatus = PROPOSED
    done = False
    tier = 0
    rivals: Sequence[Propose | Commit] = ()
    """In a conflict, the commits or proposals that exclude each other."""
    objections: Sequence[Event] = ()
    """Rejects, denials and counters that the commit did not know of."""
    open_escalations: Sequence[Escalation] = ()
    withheld: Sequence[Event] = ()
    """The events that the keys keep from counting. They are not among `events`."""
    voided: Sequence[Void] = ()
    withdrawal: Reject | None = None
    """The first that counts. It ends the decision, unless a commit crossed it."""

    def __init__(self, events: list[Event], positions: dict[str, Position], uncounted: dict[str, str | None]) -> None:
        self.events = events
        self.positions = positions
        self.uncounted = uncounted
        """By hash: the reason why an event is ignored, or None while it waits for one that it names."""
        self.root = next(iter(positions.values()))
        proposal = self.root.event
        self.task_id = proposal.task if isinstance(proposal, Propose) else ""
        """Set when the decision only asks the human to release a task, whose own result then stands for the proof."""
        self.binding = str(proposal.command.get("binding", "")) if isinstance(proposal, Propose) else ""
        """Set when the decision only asks the human to release a held command, and so ends with its use."""
        self.position = next(reversed(positions.values()))
        """The latest position, or the committed one."""
        self.escalations: list[Escalation] = []
        self.commits: list[Commit] = []
        self.proofs: dict[str, Proof] = {}
        """Each machine's last proof."""

    @property
    def id(self) -> str:
        return self.root.event.decision_id

    @property
    def subject(self) -> str:
        return self.root.text

    @property
    def rules(self) -> Rules:
        return self.position.rules

    @property
    def project(self) -> str:
        return self.root.event.project

    @property
    def command(self) -> HeldCommand | None:
        return HeldCommand.of(self.root.event) if self.binding and isinstance(self.root.event, Propose) else None

    @property
    def repeats(self) -> bool:
        """The human has signed that its command may run again and again until the approval expires."""
        return bool(self.binding and self.position.human and allows_repeats(self.position.human))

    @property
    def has_repeated(self) -> bool:
        """It `repeats`, or did until the human answered again."""
        return bool(self.binding) and any(map(allows_repeats, self.position.answers.values()))

    @property
    def supersedes(self) -> str:
        older = self.root.event.supersedes if isinstance(self.root.event, Propose) else ""
        return older if is_id(older) and older != self.id else ""

    @property
    def next_turn(self) -> int:
        """Of the human's answers. Two given before a sync share a turn, and then the denial stands."""
        return 1 + max(map(turn_of, filter(is_human_answer, self.events)), default=0)

    @property
    def failures(self) -> list[Verify]:
        return [event for proof in self.proofs.values() for event in proof.failures.values()]

    @property
    def orphaned_failures(self) -> list[Verify]:
        """The failed checks that nobody can run again, since their machine is retired."""
        return [each for each in self.failures if self.rules.named(each.actor) in self.rules.retired]

    @property
    def is_orphaned(self) -> bool:
        """The machine that was to commit it is retired."""
        return not self.commits and (self.rules.owner or self.root.author) in self.rules.retired

    @property
    def untold(self) -> list[Void]:
        """What the human has to hear of at once."""
        return [each for each in self.voided if each.why and not each.told]

    @property
    def lost_proofs(self) -> list[Void]:
        return [each for each in self.voided if isinstance(each.event, Verify)]

    @property
    def ending(self) -> Event | None:
        """What withdrew, refused or committed it; once it is done, its last proof."""
        if self.done and self.proofs:
            return max([proof.latest for proof in self.proofs.values()], key=lambda each: each.time_s)
        if self.status == COMMITTED:
            return self.commits[0]
        if self.status == REJECTED:
            return self.position.human or next(reversed(self.position.rejects), self.position.event)
        return self.withdrawal if self.status == CANCELLED else None

    @property
    def open(self) -> bool:
        if (self.task_id or self.binding) and self.status in (AGREED, COMMITTED):
            return False
        return not (self.done or self.status in (REJECTED, CANCELLED))


def is_human_answer(event: Event) -> TypeGuard[Verdict]:
    """An approval, a denial or a settlement, whoever really wrote it."""
    return isinstance(event, HumanApproved) or (isinstance(event, Reject) and event.human)


def turn_of(answer: Verdict) -> int:
    """Orders the human's answers. In a warrant it is signed, so writing an old answer again does not make it new."""
    turn = answer.warrant.get("turn") if answer.warrant else answer.turn
    return turn if type(turn) is int else 0


def allows_repeats(answer: Event) -> bool:
    return isinstance(answer, HumanApproved) and "signature" in answer.warrant and answer.warrant.get("repeats") is True


def has_expired(approval: Verdict, at_s: float) -> bool:
    try:
        return bool(approval.warrant) and at_s > parse_time(str(approval.warrant.get("expires")))
    except Damage:
        return True
