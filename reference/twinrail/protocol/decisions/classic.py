"""The events of classic and of claw-consensus, which name nothing: their order, and what their commits stand on.

Both lack `v`. Those of claw-consensus carry a `seq`.

A decision that holds a classic event is ordered by `ts`. One that holds an event of claw-consensus is ordered by
`(seq, ts, actor, event_id)`, so that a wrong clock does not move an accept to another counter. In that order:

- A response answers the latest position before it. The PROPOSE comes first, whatever the clocks said.
- An approval covers a counter only if an escalation lies between them.
- A COMMIT stands on the latest earlier position that justifies it. On a classic PROPOSE below tier 2 it stands in any
  case, as an override. Otherwise it is ignored, and the human is told.
- A classic PROPOSE has no owner and a quorum of 1, and takes its timeouts from the present settings. A missing
  `risk_tier` is 1, and one that cannot be read is 2.
- Classic's LEADER_OVERRIDE is its machine's accept. That of claw-consensus closes the decision as a COMMIT does, but
  never at tier 2 or against the human's denial. On a twinrail proposal its machine must be one that may commit, and
  the position agreed, or else tier 0, unopposed and that machine's to arbitrate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from twinrail.protocol.codec import parse_event
from twinrail.protocol.decisions import guards
from twinrail.protocol.decisions.state import REJECTED, DecisionState, Position
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Accept, Commit, HumanApproved, LeaderOverride, Reject, Verify
from twinrail.protocol.events import Event, stamp_order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Order = Callable[[Event], tuple[Any, ...]]


def order_of(events: Sequence[Event]) -> Order:
    """By stamp, unless claw-consensus takes part. For that, an event without a `seq` has the highest up to its time."""
    if not any(map(_is_claw, events)):
        return stamp_order
    seqs, highest = {}, 0
    for event in sorted(events, key=lambda each: (each.time_s, not _has_seq(each))):
        highest = max(highest, event.seq)
        seqs[event.hash] = event.seq if _has_seq(event) else highest
    return lambda event: (seqs[event.hash], *stamp_order(event))


def with_overrides_as_commits(events: Sequence[Event]) -> list[Event]:
    """A LEADER_OVERRIDE is an accept to classic, and a commit to claw-consensus.

    One of classic's is a commit too where claw-consensus has verified it with no COMMIT. Any stays an accept where a
    twinrail that read it so has committed on it.
    """
    commits = [each for each in events if isinstance(each, Commit)]
    verified = not commits and any(isinstance(each, Verify) and _is_claw(each) for each in events)
    accepts = {name for each in commits for name in each.basis}
    return [
        _as_commit(each)
        if isinstance(each, LeaderOverride)
        and each.classic
        and (verified or _is_claw(each))
        and each.hash not in accepts
        else each
        for each in events
    ]


def moved_commit(before: DecisionState, after: DecisionState) -> Commit | None:
    """The commit that counts in both, but for another position. Only one that names none can do that."""
    commit = before.commits[0] if before.commits else None
    if not (commit and after.commits and after.commits[0].hash == commit.hash):
        return None
    if after.position.event.hash == before.position.event.hash:
        return None
    # Its machine's accept makes sense only now, so it had seen the position that was missing.
    explained = any(each.actor == commit.actor and each.hash in before.uncounted for each in after.position.accepts)
    return None if explained else commit


def _has_seq(event: Event) -> bool:
    return event.fields.get("seq") == event.seq


def _is_claw(event: Event) -> bool:
    return event.classic and _has_seq(event)


def _as_commit(override: Event) -> Commit:
    commit = parse_event(override.line)
    commit.__class__, commit.withheld, commit.unchecked = Commit, override.withheld, override.unchecked
    assert isinstance(commit, Commit)
    return commit


class ClassicCommits:
    """A classic COMMIT stands on the latest earlier position that justifies it.

    This is asked about the commits in their order, and goes through the other events once for all of them.
    """

    def __init__(self, events: Sequence[Event], positions: Sequence[Position], order: Order) -> None:
        self._positions, self._order = positions, order
        self._labels = [each for each in reversed(events) if not each.classic]
        self._reached = self._tier = 0
        self._hopeful: list[_Answers] = []
        """Of the positions so far, the latest and those that may yet justify a commit."""

    def judge(self, commit: Commit, earlier: int) -> tuple[Position | None, Refused | None]:
        """`earlier` is how many positions come before the commit."""
        moment, hopeful = self._order(commit), self._hopeful
        while self._labels and self._order(self._labels[-1]) < moment:
            self._tier = max(self._tier, self._labels.pop().tier)
        for position in self._positions[self._reached : earlier]:
            self._tier = max(self._tier, position.tier)
            hopeful.append(_Answers(position, self._order))
        self._reached, refusal = earlier, None
        if commit.type == LeaderOverride.TYPE:
            refusal = hopeful[-1].check_override(commit, moment, max(self._tier, commit.tier), self._positions[0])
            return None if refusal else hopeful[-1].position, refusal
        for at in range(len(hopeful) - 1, -1, -1):
            objection = hopeful[at].check(commit, moment, self._tier)
            if objection is None:
                return hopeful[at].position, None
            if refusal and hopeful[at].is_final:
                del hopeful[at]
            refusal = refusal or objection
        if self._positions[0].event.classic and self._tier < 2:
            return self._positions[earlier - 1], None
        return None, refusal


class _Answers:
    """An accept or an approval counts even when a slow commit clock puts it later; a reject only from its time on."""

    def __init__(self, position: Position, order: Order) -> None:
        self.position, self._order = position, order
        self._coming = answers = [*reversed(position.answers.values())]
        self._accepters = {each.actor for each in answers if isinstance(each, Accept)}
        self._approvals = [each for each in answers if isinstance(each, HumanApproved)]
        self._against: set[str] = set()

    @property
    def is_final(self) -> bool:
        """What it refuses now, it refuses to every later commit."""
        return not self._coming and not self._approvals

    def check(self, commit: Event, moment: tuple[Any, ...], tier: int) -> Refused | None:
        while self._coming and self._order(self._coming[-1]) < moment:
            answer = self._coming.pop()
            if not isinstance(answer, Reject):
                self._against.discard(answer.actor)
                continue
            self._against.add(answer.actor)
            if answer is self.position.human:
                self._approvals = []
        approved = any(not guards.check_approval(each, commit.actor, commit.time_s) for each in self._approvals)
        return guards.check_commit(self.position, tier, () if self._against else self._accepters, approved)

    def check_override(self, override: Event, moment: tuple[Any, ...], tier: int, root: Position) -> Refused | None:
        """It overrules machines on a classic proposal. On twinrail's it needs what a commit or an arbiter would."""
        if tier >= 2:
            return guards.check_override(root, tier, override.actor)
        unjustified, human = self.check(override, moment, tier), self.position.human
        denied = human and not self.position.approved and self._order(human) < moment
        if denied or (unjustified and self._against and not root.event.classic):
            return guards.check_status("commit", REJECTED)
        return guards.check_override(root, tier, override.actor) if unjustified and not root.event.classic else None
