"""The guards on tasks. A verb asks them before it writes, and the fold asks them again of what it reads."""

from __future__ import annotations

from collections.abc import Collection

from twinrail.protocol import proofs
from twinrail.protocol.decisions.guards import check_substance
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Ack, ResultEvent, ReviewEvent, TaskEvent
from twinrail.protocol.mail.letters import read_marks
from twinrail.protocol.names import inbox, machine_of
from twinrail.protocol.projects import concerns
from twinrail.protocol.tasks.state import (
    ANY_REVIEWER,
    BLOCKED,
    CANCELLED,
    ENDED_BADLY,
    IN_REVIEW,
    WAITING,
    Leg,
    TaskState,
)
from twinrail.protocol.text import one_line, short


def check_under_way(state: TaskState) -> Refused | None:
    """Somebody may work on it, or review it."""
    if state.cancel:
        why = f'{state.cancel.writer} has cancelled this task ("{one_line(state.cancel.text)}")'
        return Refused(CANCELLED, f"{why}; stop working on it")
    if state.status in (WAITING, BLOCKED):
        return Refused(state.status, f"the task is {state.status}, so nobody can take it; its status says for what")
    if state.leg is None or state.leg.result or state.leg.verdict:
        return Refused("finished", f"the task is already {state.status}; there is nothing left to do")
    return None


def check_holder(leg: Leg, epoch: int | None, machine: str) -> Refused | None:
    """Only the machine whose turn it is, or was, answers for an epoch."""
    if epoch is not None and machine_of(leg.candidate(epoch) or "") == machine:
        return None
    what = "this task's review" if leg.of else "this task"
    return Refused("not-holder", f"{machine} does not hold {what}; leave it to {leg.holder or 'its sender'}")


def check_turn(state: TaskState, machine: str, agent: str) -> Refused | None:
    """The next step is this agent's. Among the agents of one machine, the first to ACK is the accountable one."""
    leg = state.leg
    if leg is None or state.cancel:
        return check_under_way(state)
    epoch = leg.epoch_held_by(machine)
    if epoch is None:
        return check_holder(leg, epoch, machine)
    if refusal := check_under_way(state):
        return refusal
    if machine not in map(machine_of, state.on_duty):
        return Refused("moved", f"the task has moved on to {leg.holder or 'nobody'}; stop working on it")
    taker = leg.candidates[epoch].partition("/")[2] or (leg.ack.agent if leg.ack else "")
    if agent and taker and agent != taker:
        return Refused("not-holder", f"{inbox(machine, taker)} holds this task; leave it to that agent")
    return None


def check_project(state: TaskState, taker: str, within: str) -> Refused | None:
    """An agent in one project takes another's task only if that names it."""
    if concerns(within, state.task) or ("/" in taker and taker in state.on_duty):
        return None
    return Refused(
        "other-project", f"this task is for the project {one_line(state.task.project)}; leave it to its agents"
    )


def is_for(state: TaskState, machine: str, agent: str, within: str) -> bool:
    return not (check_turn(state, machine, agent) or check_project(state, inbox(machine, agent), within))


def was_scanned(task: TaskEvent, outdated: Collection[str]) -> bool:
    """An upgraded sender has run the tripwire, so a holder runs it again only when it takes the task."""
    return not (task.from_board or task.carries or task.actor in outdated)


def check_not_in_review(state: TaskState) -> Refused | None:
    if state.status != IN_REVIEW:
        return None
    return Refused(IN_REVIEW, "the task has a result, and is in review; its reviewer verifies or rejects it")


def check_evidence(evidence: str) -> Refused | None:
    """Delivered is not done, and neither is "done"."""
    if proofs.is_stock(proofs.words_of(evidence)):
        return Refused("no-evidence", "a result needs evidence; give the output, figure, path or commit that shows it")
    return None


def check_in_review(state: TaskState) -> Refused | None:
    if state.status == IN_REVIEW:
        return None
    if not state.task.review:
        return Refused("no-review", "this task was sent without a review; to ask for one, send a task with --review")
    if state.cancel or not state.open:
        return check_under_way(state) or Refused("finished", f"the task is {state.status}; there is nothing to review")
    return Refused("no-result", f"the task is {state.status}; it can be reviewed once its holder has given a result")


def check_reviewer(state: TaskState, result: ResultEvent, machine: str) -> Refused | None:
    """No machine vouches for itself. Any that the sender named may review, whoever has the duty."""
    task, machine = state.task, state.named(machine)
    if machine == state.named(result.actor):
        return Refused("self-review", f"{machine} did this work; another machine has to review it")
    if task.review == ANY_REVIEWER or machine in (machine_of(state.named(name)) for name in task.reviewers):
        return None
    return Refused("not-reviewer", f"the review is for {one_line(task.review)}; leave it to them")


def check_read(state: TaskState, result: ResultEvent, machine: str, agent: str) -> Refused | None:
    """A reviewer that was given one result, and has yet to judge it, does not mean another that it was never given."""
    marks = [mark for *reader, mark in read_marks(state.id, state.events) if reader == [machine, agent]]
    steps = [each for each in state.events if isinstance(each, (Ack, ReviewEvent)) and each.actor == machine]
    given = {each.of for each in steps if each.of and each.agent == agent}
    given.update(x.hash for x in state.events if isinstance(x, ResultEvent) and any(x.hash[:8] in y for y in marks))
    judged = {each.of for each in steps if isinstance(each, ReviewEvent)}
    return result_changed(result) if given - judged and result.hash not in given else None


def result_changed(result: ResultEvent) -> Refused:
    name = result.hash[:8]
    advice = f"read it in the task's status, and give {name} as the position"
    return Refused("result-changed", f"the result is no longer the one that you read, but {result.actor}'s; {advice}")


def check_verdict(task: TaskEvent, result: ResultEvent, text: str, exit_code: object, failed: bool) -> Refused | None:
    """A review that passes rests on a check that passed, or on the reviewer's own words."""
    if failed:
        return None if text.strip() else Refused("no-reason", "say what is wrong, so that the holder can mend it")
    if exit_code is not None:
        return None if exit_code == 0 else Refused("check-failed", "a check that failed passes nothing")
    words = proofs.words_of(text)
    if "".join(words) in ("".join(proofs.words_of(each)) for each in (result.text, result.evidence)) and words:
        return Refused("copied-proof", f"those are {result.actor}'s words; check it yourself and say what you saw")
    if not (refusal := check_substance(words)) and task.require_evidence and proofs.grade(text) == proofs.CLAIM:
        return Refused("bare-claim", "this fleet requires evidence; give a figure, path or output, or use --run")
    return refusal


def check_sender(state: TaskState, machine: str, agent: str) -> Refused | None:
    """A task is its sender's to cancel, or the human's."""
    if not agent or state.named(inbox(machine, agent)) in (state.sender, state.named(state.task.writer)):
        return None
    return Refused("not-sender", f"only {one_line(state.sender)} or the human may cancel this task; tell them why")


def check_cancel(state: TaskState) -> Refused | None:
    if state.open or state.status == BLOCKED:
        return None
    return Refused("finished", f"it is too late to cancel: the task is {state.status}")


def check_retry(state: TaskState, machine: str, agent: str) -> Refused | None:
    """One that is still open would run twice, and one from the board would gain a sender whom workers trust."""
    if state.status == BLOCKED:
        cause = state.blocks[0].cause
        way = "cancel it, and send a new one" if cause in state.task.decisions else "retry that, and it follows"
        return Refused(BLOCKED, f"this task is blocked by #{short(cause)}; {way}")
    if state.status not in ENDED_BADLY:
        return Refused("not-failed", f"the task is {state.status}; only one that has ended badly can be tried again")
    if state.task.from_board:
        reason = "anybody may have put that task on the board; if you want it done, send it yourself"
        return Refused("unverified", reason)
    if state.cancel and agent and inbox(machine, agent) != state.cancel.writer:
        return Refused(CANCELLED, f"{state.cancel.writer} cancelled this task; they or the human can retry it")
    return None
