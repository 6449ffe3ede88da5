"""From the protocol's states to the results that callers see."""

from __future__ import annotations

from twinrail.node import results as r
from twinrail.protocol import mail, proofs
from twinrail.protocol.names import inbox, machine_of
from twinrail.protocol.task import epoch_of
from twinrail.protocol.task_drafts import sender

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from twinrail.protocol.decision import DecisionState, Proof
    from twinrail.protocol.events import Event
    from twinrail.protocol.task import TaskState


def entry(event: Event, reason: str = "") -> r.Entry:
    text = event.text("text") or event.text("proof") or event.text("reason")
    text = event.text("subject") if event.type == "PROPOSE" else text
    return r.Entry(event.id, event.type, event.actor, event.text("ts"), event.hash, text, reason, event.fields)


def decision(state: DecisionState) -> r.Decision:
    position, uncounted = state.position, state.uncounted
    counted = [each for each in state.events if each.hash not in uncounted]
    return r.Decision(
        id=state.id,
        status=state.status,
        tier=state.tier,
        subject=state.subject,
        position=position.text,
        details=position.details,
        done=state.done,
        position_hash=position.event.hash,
        author=position.author,
        proposer=state.root.author,
        owner=state.rules.owner or "any",
        quorum=state.rules.quorum,
        risks=list(dict.fromkeys(risk for each in counted for risk in each.texts("risks"))),
        accepted_by=[each.actor for each in position.accepts],
        rejected_by=[each.actor for each in position.rejects],
        approved=position.approved,
        committed_by=[each.actor for each in state.commits],
        proofs=[_verification(each) for each in state.proofs.values()],
        escalations=[entry(each.event, each.cause) for each in state.open_escalations],
        objections=[entry(each) for each in state.objections],
        events=[entry(each) for each in counted],
        ignored=_ignored(state.events, uncounted),
        waiting=[entry(each) for each in state.events if uncounted.get(each.hash, "") is None],
    )


def _ignored(events: Sequence[Event], uncounted: Mapping[str, str | None]) -> list[r.Entry]:
    return [entry(each, reason) for each in events if (reason := uncounted.get(each.hash))]


def _verification(proof: Proof) -> r.Verification:
    event, check = proof.event, None
    if proof.exit_code is not None:
        recorded = event.fields["check"]
        command = recorded.get("command")
        check = proofs.Check(
            [str(word) for word in command] if isinstance(command, list) else [],
            proof.exit_code,
            str(recorded.get("sha256", "")),
            str(recorded.get("tail", "")),
        )
    text = event.text("proof")
    return r.Verification(event.actor, text, proofs.CHECK if check else proofs.grade(text), proof.passed, check)


def task(state: TaskState) -> r.Task:
    event = state.task
    return r.Task(
        id=state.id,
        status=state.status,
        holder=state.holder,
        epoch=state.epoch,
        from_=sender(state),
        to=event.text("to"),
        text=event.text("text"),
        criteria=event.text("criteria"),
        scope=event.text("scope"),
        candidates=state.candidates,
        failover=not event.flag("no_failover"),
        result=_result(state.result, late=False) if state.result else None,
        late_results=[_result(each, late=True) for each in state.late],
        receipts=[r.Receipt(name, _receipt(state, k)) for k, name in enumerate(state.candidates[: len(state.starts)])],
        events=[entry(each) for each in state.events if each.hash not in state.uncounted and each.type != "READ"],
        ignored=_ignored(state.events, state.uncounted),
    )


def _result(event: Event, *, late: bool) -> r.Result:
    return r.Result(event.actor, event.text("text"), event.text("evidence"), event.flag("failed"), late)


def _receipt(state: TaskState, epoch: int) -> str:
    for result in state.results:
        if epoch_of(result) == epoch:
            return "failed" if result.flag("failed") else "done"
    if any(epoch_of(each) == epoch for each in state.late):
        return "late"
    if epoch + 1 < len(state.starts):
        return "declined" if state.starts[epoch + 1].type == "DECLINE" else "moved"
    if epoch in state.acks:
        return "acked"
    marks = mail.read_marks(state.id, state.events)
    return "read" if _has_read(marks, state.candidates[epoch], mail.task_mark(epoch)) else "sent"


def message(letter: mail.Letter) -> r.Message:
    return r.Message(
        letter.topic, letter.sender, ", ".join(letter.to), letter.text, letter.event.text("ts"), letter.kind
    )


def message_status(topic: str, events: Sequence[Event]) -> r.MessageStatus:
    """A recipient has read it only when its own READ says so."""
    letter = min(mail.letters(topic, events, None), key=lambda each: each.event.hash)
    marks = mail.read_marks(topic, events)
    named = [each for each in letter.to if each != "ALL" and not each.startswith("@")]
    others = [] if named else sorted({machine for machine, _, mark in marks if mark == letter.mark})
    recipients = dict.fromkeys([*named, *letter.event.texts("recipients"), *others])
    receipts = [r.Receipt(name, "read" if _has_read(marks, name, letter.mark) else "sent") for name in recipients]
    status = "read" if receipts and all(each.status == "read" for each in receipts) else "sent"
    return r.MessageStatus(topic, status, letter.sender, ", ".join(letter.to), letter.text, receipts)


def _has_read(marks: set[tuple[str, str, str]], recipient: str, mark: str) -> bool:
    return any(
        read == mark and machine == machine_of(recipient) and recipient in (machine, inbox(machine, agent))
        for machine, agent, read in marks
    )
