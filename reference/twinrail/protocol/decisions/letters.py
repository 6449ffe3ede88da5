"""What a decision puts into inboxes: the step that a machine owes, and the answers to what it proposed.

The letters follow from the state, so one that no longer holds is gone. Their read marks lie in the message ledger.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from twinrail.protocol.decisions.drafts import summary_of
from twinrail.protocol.decisions.duties import COMMIT, RESPOND, VERIFY, owed_by
from twinrail.protocol.decisions.fold import SET_ASIDE
from twinrail.protocol.decisions.state import AGREED, CANCELLED, CONFLICT, REJECTED, DecisionState
from twinrail.protocol.event_types import Commit, Counter, HumanApproved, Propose, Read, Reject
from twinrail.protocol.events import Draft, Event
from twinrail.protocol.mail.letters import Letter, duty_topic
from twinrail.protocol.names import inbox
from twinrail.protocol.projects import concerns
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Final

    from twinrail.protocol.vocabulary import DutyKind

LOST: Final = "lost"
_STEPS = (RESPOND, COMMIT, VERIFY)

Marks = Collection[tuple[str, str, str]]
"""Every (machine, agent, mark) that was read."""


class Listener(Record):
    """One inbox, as decisions see it."""

    machine: str
    agent: str
    within: str
    """The project that limits what it gets, if any."""
    since_s: float
    """An answer from before this is old, unless it is to this very agent."""

    def unread(self, state: DecisionState, marks: Marks) -> list[Letter]:
        authors, found = _authors(state, self.machine, marks), []
        for letter in letters_to(state, self.machine):
            if (self.machine, self.agent, letter.mark) not in marks and (to := self._address(state, letter, authors)):
                found.append(Letter(letter.topic, letter.mark, letter.kind, letter.event, (to,), letter.text))
        return found

    def _address(self, state: DecisionState, letter: Letter, authors: Collection[str]) -> str | None:
        """An answer, with the step that it calls for, is for whoever asked. Other steps are for the whole machine."""
        if letter.kind == CANCELLED and letter.sender == inbox(self.machine, self.agent):
            return None
        if letter.kind != VERIFY:
            if self.agent and self.agent in authors:
                return inbox(self.machine, self.agent)
            if authors and "" not in authors:
                return None
        if letter.kind not in _STEPS and (letter.event.time_s < self.since_s or (self.agent and letter.kind != LOST)):
            return None
        return self.machine if concerns(self.within, state.root.event) else None


def authorship(position: Event, agent: str) -> list[Draft]:
    """A position's event names only its machine, so an agent records in a read mark that it wrote one."""
    return [Read(agent=agent, topics={duty_topic(position.decision_id): [_mark("wrote", position)]})] if agent else []


def _authors(state: DecisionState, machine: str, marks: Marks) -> set[str]:
    """The agents that wrote this machine's positions. The human or a script is the empty name."""
    agents = {mark: agent for reader, agent, mark in marks if reader == machine}
    mine = [each for each in state.events if each.actor == machine and isinstance(each, (Propose, Counter))]
    return {agents.get(_mark("wrote", each), "") for each in mine}


def letters_to(state: DecisionState, machine: str) -> list[Letter]:
    """Where an answer calls for a step, the two have one mark and are one letter. A task tells of its own question."""
    if state.task_id or state.status == CONFLICT or state.root.event.withheld:
        return []
    found = {letter.mark: letter for letter in _answers(state, machine)}
    found.update((letter.mark, letter) for letter in (*_step(state, machine), *_loss(state, machine)))
    return list(found.values())


def _step(state: DecisionState, machine: str) -> Iterator[Letter]:
    step = owed_by(state, machine)
    if step == RESPOND:
        yield _position(state, RESPOND, "Accept, counter or reject it")
    elif step == COMMIT:
        yield _agreement(state, COMMIT, "Commit it, and then apply it")
    elif step == VERIFY and machine not in state.proofs:
        commit = state.commits[0]
        yield _letter(state, VERIFY, commit, f"{commit.actor} has committed this. Look for yourself, and verify it")
    elif step == VERIFY and not _has_committed(state, machine):
        failure = state.proofs[machine].event
        yield _letter(state, VERIFY, failure, "This machine's check failed. Run it again once the fault is mended")


def _answers(state: DecisionState, machine: str) -> Iterator[Letter]:
    """For a machine that wrote one of the positions. One that committed hears of a failed check by a notice."""
    position, answer = state.position, state.position.human
    if _has_committed(state, machine) or all(each.author != machine for each in state.positions.values()):
        return
    if state.status == CANCELLED and (end := state.withdrawal):
        yield _letter(state, CANCELLED, end, f"This was withdrawn{_why(end.text)}")
    elif state.commits:
        if position.approved and machine not in state.proofs:
            yield _agreement(state, "approved", f"{state.commits[0].actor} has committed it")
        for failure in (each for each in state.failures if each.actor != machine):
            yield _letter(state, "failed", failure, f"{failure.actor}'s check failed{_why(one_line(failure.proof))}")
    elif state.status == AGREED and state.binding:
        yield _agreement(state, "approved", "Run the same command again, in the same folder, and it passes")
    elif state.status == AGREED:
        owner = one_line(state.rules.owner or state.root.author)
        yield _agreement(state, "approved" if answer else AGREED, f"It is for {owner} to commit")
    elif isinstance(answer, Reject):
        yield _letter(state, "denied", answer, f"The human denied this{_why(answer.text)}")
    elif position.rejects:
        for reject in (each for each in position.rejects if each.actor != machine):
            yield _letter(state, REJECTED, reject, f"{reject.actor} rejected this{_why(reject.text)}")
    elif machine not in (position.author, *position.standing):
        yield _position(state, "countered", "It awaits others")


def _loss(state: DecisionState, machine: str) -> Iterator[Letter]:
    if SET_ASIDE not in state.uncounted.values():
        return
    lost = {x.hash: x for x in state.events if x.actor == machine and state.uncounted.get(x.hash) == SET_ASIDE}
    verdicts = [each for each in state.events if isinstance(each, HumanApproved) and lost.keys() & each.over]
    if verdicts:
        applied = any(isinstance(each, Commit) for each in lost.values())
        what = "commit, so undo what it applied that differs from this" if applied else "proposal. This one stands"
        text = f"The human settled the conflict against {machine}'s {what}{_why(verdicts[-1].proof)}"
        yield _letter(state, LOST, verdicts[-1], text)


def _position(state: DecisionState, kind: DutyKind, advice: str) -> Letter:
    position = state.position
    what = f'counters "{one_line(state.subject, 80)}", and replaces it whole' if position.parent else "proposes this"
    return _letter(state, kind, position.event, f"{position.author} {what}, at tier {state.tier}. {advice}")


def _agreement(state: DecisionState, kind: DutyKind, advice: str) -> Letter:
    """One more accept is no news. An agreement that is regained after a reject is."""
    position = state.position
    if isinstance(approval := position.human, HumanApproved):
        return _letter(state, kind, approval, f"The human approved this{_why(approval.proof)}\n{advice}")
    deciding = position.accepts[position.accepts_needed - 1]
    start = [position.event, *(each for each in position.answers.values() if isinstance(each, Reject))][-1]
    text = f"{deciding.actor} accepted this, so it is agreed{_why(deciding.text)}\n{advice}"
    return _letter(state, kind, deciding, text, _mark(AGREED, start))


def _letter(state: DecisionState, kind: DutyKind, event: Event, news: str, mark: str = "") -> Letter:
    """Its mark is the event that it tells of, unless one is given. It is addressed once its reader is known."""
    position = state.position
    text = f"{news}\nposition {position.event.hash[:8]}: {position.text}{summary_of(position.details)}"
    return Letter(state.id, mark or event.hash[:12], kind, event, (), text)


def _mark(what: str, event: Event) -> str:
    return f"{what}-{event.hash[:12]}"


def _why(reason: str) -> str:
    return f": {reason}" if reason else ""


def _has_committed(state: DecisionState, machine: str) -> bool:
    return any(each.actor == machine for each in state.commits)
