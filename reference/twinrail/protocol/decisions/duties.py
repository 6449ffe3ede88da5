"""Who owes a decision its next step, what `tick` does when nobody takes it, and how seldom people are reminded."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from twinrail.protocol.decisions import classic, drafts, guards
from twinrail.protocol.decisions.fold import SET_ASIDE, fold
from twinrail.protocol.decisions.state import (
    AGREED,
    ASKED,
    BAD_COMMIT,
    CANCELLED,
    CLEARED_BY_AGREEMENT,
    COMMITTED,
    CONFLICT,
    COUNTERED,
    DISPUTE,
    ESCALATED,
    LATE_OBJECTION,
    PROPOSED,
    REJECTED,
    RIVALS,
    ROUND_CAP,
    TIER_2,
    TIMEOUT,
    TIMEOUT_MIN,
    DecisionState,
    Rules,
    Void,
    is_human_answer,
)
from twinrail.protocol.errors import MOVED_COMMIT, Problem
from twinrail.protocol.event_types import Commit, Escalate, Notice, Propose, Verify
from twinrail.protocol.events import Draft, Event, Timer, stamp_order
from twinrail.protocol.guard.held_command import spelled
from twinrail.protocol.record import Record
from twinrail.protocol.text import minutes, one_line, short
from twinrail.protocol.topics import NUDGED_MARKER
from twinrail.quick import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Final

    from twinrail.protocol.vocabulary import DecisionStep

RESPOND: Final = "respond"
COMMIT: Final = "commit"
VERIFY: Final = "verify"

APPLIED_BEFORE = "a commit that does not count was applied before: if this is in place already, do not apply it again"

REMIND_AFTER_S = 4 * 3600.0
DIGEST_EVERY_S = 24 * 3600.0

Ages = Callable[[Sequence[str]], list[float]]
"""The age of each notice that names one of these markers."""


# What is owed, and what is due


def owed_by(state: DecisionState, machine: str) -> DecisionStep | None:
    """The step that the decision awaits from this machine, if any."""
    position = state.position
    if not state.open or state.task_id or state.binding or machine in state.rules.retired:
        return None
    if state.status == COMMITTED:
        mine = state.proofs.get(machine)
        if mine:
            return None if mine.passed else VERIFY
        return VERIFY if len(state.proofs) < 2 else None
    if state.status == AGREED:
        # With no owner, asking every machine to commit would cause the very conflict that an owner prevents.
        mine_to_commit = machine == (state.rules.owner or state.root.author)
        return COMMIT if mine_to_commit and not guards.check_first_commit(state) else None
    if state.status == CONFLICT or state.tier >= 2 or state.untold:
        return None
    if any(each.cause not in CLEARED_BY_AGREEMENT for each in state.open_escalations):
        return None
    return None if machine in position.standing or guards.check_accept(position, machine) else RESPOND


def is_answered(state: DecisionState, machine: str) -> bool:
    """Whether this machine no longer waits for others' word: it is settled, or a counter to its own awaits it."""
    if state.status in (AGREED, COMMITTED) or not state.open:
        return True
    return owed_by(state, machine) == RESPOND and any(each.author == machine for each in state.positions.values())


def needed_question(state: DecisionState, risks: Sequence[str] = ()) -> list[Draft]:
    """The question that a position needs at tier 2 or after a denial, unless it has been asked or answered.

    `risks` raise it to tier 2.
    """
    position = state.position
    if state.status in (COMMITTED, CONFLICT, REJECTED, CANCELLED) or position.human:
        return []
    # The fold closes a task's question once its proposer has rejected it, also if a counter has followed.
    asked = any(each.position is position for each in (state.escalations if state.task_id else state.open_escalations))
    if state.tier < 2 and not risks:
        again = _follows_denial(state) and not asked
        return [drafts.escalation(state, ASKED, "a counter to what you denied")] if again else []
    if asked and state.tier >= 2:
        return []
    found = list(dict.fromkeys([*risks, *(risk for each in state.events for risk in each.risks)]))
    reasons = (f"it {spelled(risk)}" if state.binding else _plainly(risk) for risk in found)
    why = one_line("; ".join(reasons), 400) if found else "labelled irreversible or costly"
    return [drafts.escalation(state, TIER_2, f"tier 2 ({why})", risks=risks)]


def _plainly(risk: str) -> str:
    """`track: does: words` as "it does: words". A fleet's term, or an older machine's risk, is `track: words`."""
    reason = risk.partition(": ")[2] or risk
    return f"it {reason}" if ": " in reason else f"it mentions {reason}"


def trouble(state: DecisionState, rules: Rules) -> list[Draft]:
    """The escalation that the events themselves call for, whatever the time. Each cause is raised once."""
    if state.rivals:
        told = {name for each in state.escalations if each.cause == RIVALS for name in each.event.about}
        # A rival that comes after the human has settled the others is a new conflict.
        anew = SET_ASIDE in state.uncounted.values() and any(each.hash not in told for each in state.rivals)
        if any(each.cause == RIVALS for each in state.open_escalations) and not anew:
            return []
        return [drafts.escalation(state, RIVALS, f"conflict between {drafts.describe_rivals(state)}", state.rivals)]
    if untold := state.untold:
        return void_question(state, untold)
    if state.objections:
        raised = {name for each in state.escalations for name in each.event.about}
        late = [each for each in state.objections if each.hash not in raised]
        if late:
            reason = "; ".join(_describe_late(state, each) for each in late[:3])
            return [drafts.escalation(state, LATE_OBJECTION, reason, late)]
    if state.commits or state.withdrawal:
        return []
    if state.status == AGREED and state.open and state.is_orphaned:
        reason = f"{state.rules.owner or state.root.author} was to commit this, and is retired"
        return [drafts.escalation(state, ASKED, f"{reason}; approve it on the machine that is to do it instead")]
    position = state.position
    if state.tier >= 2 or position.human or _with_human(state) or _follows_denial(state):
        return needed_question(state)
    against = [each.actor for each in position.rejects]
    if against and position.accepts and position.author not in against:
        reason = f"dispute: {', '.join(each.actor for each in position.accepts)} for, {', '.join(against)} against"
        return [drafts.escalation(state, DISPUTE, reason)]
    if position.parent and len(state.positions) >= rules.round_cap and not against and not position.agreed:
        return [drafts.escalation(state, ROUND_CAP, f"round cap: no agreement in {len(state.positions)} positions")]
    return []


def _describe_late(state: DecisionState, objection: Event) -> str:
    what = "withdrawal" if objection is state.withdrawal else objection.type
    return f"late {what} by {objection.actor}: {one_line(objection.text)}"


def void_question(state: DecisionState, voided: Sequence[Void]) -> list[Draft]:
    if not voided:
        return []
    return [drafts.escalation(state, BAD_COMMIT, explain_void(state, voided[0]), [each.event for each in voided])]


def explain_void(state: DecisionState, void: Void) -> str:
    """What happened, and what the human's answers would do."""
    text, subject = guards.describe_void(void), void.event.subject
    if isinstance(void.event, Commit) and subject and subject != one_line(state.position.text, 80):
        text += f'. It applied "{one_line(subject, 80)}"'
    if state.commits:
        return text
    if state.withdrawal:
        return f"{text}. The proposal was withdrawn, so undo it or propose it anew"
    if state.root.event.withheld:
        return f"{text}. Either answer only closes this; to keep it, propose it anew"
    return f"{text}. Approve to let it be committed again, or deny and undo it"


def waiting_commits(state: DecisionState) -> list[Void]:
    """They are no alarm until a timeout has passed. Meanwhile no other clock runs."""
    return [each for each in state.voided if not (each.why or each.told or state.rivals)]


def orphan_timer(events: Sequence[Event]) -> Timer | None:
    """For a topic that has a commit and no PROPOSE."""
    commits = [each for each in events if isinstance(each, Commit) and not each.withheld]
    if not commits or any(isinstance(each, Propose) for each in events):
        return None
    return Timer(min(commits, key=stamp_order), 60 * TIMEOUT_MIN)


def describe_orphan(commit: Event) -> str:
    what = f'"{one_line(commit.subject, 80)}"' if isinstance(commit, Commit) and commit.subject else "it"
    return f"{commit.actor} has applied {what} by a commit that no longer counts: the proposal is missing"


def moved_by_late_events(earlier: Sequence[Event], events: Sequence[Event]) -> Problem | None:
    """The events alone look like any haggle, so only a reader that had the `earlier` ones first can tell."""
    before, after = fold(earlier), fold(events)
    if not (before and after and (commit := classic.moved_commit(before, after))):
        return None
    was, now = one_line(before.position.text, 80), one_line(after.position.text, 80)
    what = f'{one_line(commit.actor)} may have applied "{was}", but a late event makes its commit count for "{now}"'
    fix = "its commit names no position, so look at which of the two is in place"
    return Problem(MOVED_COMMIT, f"#{one_line(short(after.id), 40)}: {what}", fix)


def failure_notice(state: DecisionState, failure: Verify) -> Notice:
    """For the machine that committed. Its topic is the same whoever writes it, so it makes one letter."""
    what = f'#{short(state.id)} "{one_line(state.position.text, 80)}"'
    text = f"{failure.actor}'s check failed, so {what} is not done: {one_line(failure.proof, 300)}"
    topic = sha256(f"failed {failure.hash}".encode()).hexdigest()[:32]
    return Notice(topic=topic, to=sorted({each.actor for each in state.commits}), text=text, project=state.project)


def timer(state: DecisionState, rules: Rules) -> Timer | None:
    """None if no clock runs."""
    position = state.position
    if state.voided and (waiting := waiting_commits(state)):
        return Timer(waiting[0].event, rules.timeout_s())
    # A decision that has lost a proof is with the human already.
    if not state.open or state.task_id or state.binding or state.status == CONFLICT or state.lost_proofs:
        return None
    if state.status == COMMITTED:
        # A check that fails is news, also when the human has already heard that the commit lacks proofs.
        failed = [each.event for each in state.proofs.values() if not each.passed]
        return Timer(failed[0] if failed else state.commits[0], rules.timeout_s(state.proofs))
    if state.status == AGREED:
        return Timer(next(reversed(position.answers.values())), rules.timeout_s())
    # A position that has its accepts, and is not agreed, waits for the human. A timeout would be cleared at once.
    if state.tier >= 2 or position.human or position.rejects or position.agreed or _with_human(state):
        return None
    return Timer(position.event, rules.timeout_s([position.author, *position.standing]))


def may_be_settled(state: DecisionState) -> bool:
    """An unopposed tier-0 position that timed out is the arbiter's to settle, and no business of the human's."""
    return state.tier == 0 and state.status in (PROPOSED, COUNTERED) and not state.voided


def settle_alone(state: DecisionState, arbiter: str, waited_s: float) -> list[Draft]:
    """The arbiter accepts; if that is not enough it commits by override; if it may not, the human is asked."""
    position = state.position
    may_accept = arbiter not in position.standing and not guards.check_accept(position, arbiter)
    if may_accept and len(position.standing) + 1 >= position.accepts_needed:
        return drafts.accept(state, arbiter, f"as arbiter: unopposed for {minutes(waited_s)}", ())
    if guards.check_owner(state.rules, arbiter) or guards.check_override(position, state.tier, arbiter):
        return timed_out(state, waited_s)
    return drafts.override(state)


def timed_out(state: DecisionState, waited_s: float) -> list[Draft]:
    if waiting := waiting_commits(state):
        return void_question(state, waiting)
    return [drafts.escalation(state, TIMEOUT, f"timeout: no agreement after {minutes(waited_s)}")]


def _follows_denial(state: DecisionState) -> bool:
    answered = [each for each in state.positions.values() if each.human]
    return bool(answered) and not answered[-1].approved


def _with_human(state: DecisionState) -> bool:
    """Another question would add nothing: one about this position, or about the whole decision, is still open."""
    return any(x.position is state.position or x.cause in (ROUND_CAP, BAD_COMMIT) for x in state.open_escalations)


# Reminders


class Reminder(Record):
    lead: str
    decisions: Sequence[DecisionState]
    markers: Sequence[str]


class Stall(Record):
    """What is due for a decision that sits agreed or committed."""

    decision_id: str
    to: tuple[str, ...]
    """Who owes the next step. Empty for the human."""
    marker: str
    line: str


def is_with_the_human(state: DecisionState) -> bool:
    if state.status in (ESCALATED, CONFLICT):
        return True
    return bool(state.voided and (state.lost_proofs if state.commits else state.untold))


def late_words(state: DecisionState) -> list[Event]:
    """The objections, and the calls for the human, that came too late to stop the commit."""
    if not (state.commits and (state.objections or state.escalations)):
        return []
    answered = max((each.seq for each in state.events if is_human_answer(each)), default=0)
    calls = [each.event for each in state.escalations if each.cause == ASKED and each.event not in state.objections]
    since = state.events[state.events.index(state.commits[0]) :]
    # Only the human's answer closes a call, so one that is unanswered has crossed the commit. An agreement closes a
    # classic one too.
    return [*state.objections, *(x for x in calls if x in since or not (x.classic or x.seq < answered))]


def questions(state: DecisionState) -> list[Escalate]:
    """A question about a position that has been replaced matters only if none was asked since."""
    current = [each for each in state.open_escalations if each.position is state.position]
    return [each.event for each in current or state.open_escalations]


def waits_since(state: DecisionState) -> Event:
    return next(iter(questions(state)), state.position.event)


def markers(state: DecisionState) -> list[str]:
    return [NUDGED_MARKER + each.hash[:16] for each in questions(state)]


def for_the_human(overdue: Sequence[DecisionState], ages_s: Ages, now_s: float, series: str = "") -> Reminder:
    """One reminder of each question, and after that one digest a day of all. Each `series` has a digest of its own."""
    day = int(now_s // DIGEST_EVERY_S)
    digests = [f"~digest:{series}{day + offset}" for offset in (0, -1, 1)]
    reminded_s = [ages_s(markers(state)) for state in overdue]
    new = [state for state, ages in zip(overdue, reminded_s) if not ages]
    named = [markers(state)[0] for state in new]
    stale = any(max(ages, default=0) >= DIGEST_EVERY_S for ages in reminded_s)
    if stale and min(ages_s(digests), default=DIGEST_EVERY_S) >= DIGEST_EVERY_S:
        return Reminder(f"daily digest: {len(overdue)} waiting for you.", overdue, [digests[0], *named])
    return Reminder(f"reminder: {len(new)} waiting for you.", new, named)


def stall(
    state: DecisionState, timer: Timer, waited_s: float, ages_s: Ages, machines: Collection[str], me: str
) -> Stall | None:
    """One reminder to those who owe the next step, and a timeout later one message to the human."""
    reminded, told = (f"~{kind}:{timer.since.hash[:16]}" for kind in ("reminded", "told"))
    candidates = dict.fromkeys([*machines, one_line(state.rules.owner or state.root.author)])
    owing = tuple(name for name in candidates if owed_by(state, name))
    step = COMMIT if state.status == AGREED else VERIFY
    line = (
        f'#{short(state.id)} "{one_line(state.position.text, 80)}" has waited {minutes(waited_s)} '
        f"for {', '.join(owing) or 'a second machine'} to {step} it"
    )
    reminded_s = ages_s([reminded])
    if not reminded_s:
        return Stall(state.id, owing or (me,), reminded, line)
    return Stall(state.id, (), told, line) if max(reminded_s) >= timer.limit_s and not ages_s([told]) else None
