"""The verbs of a task's holder and its reviewer, and those that look at tasks."""

from __future__ import annotations

from collections.abc import Callable

from twinrail.ledger.ledgers import Ledgers
from twinrail.node.context import Context
from twinrail.node.tasks import launchers, may_run
from twinrail.node.tasks.chasing import chase
from twinrail.node.tasks.describing import Describer
from twinrail.node.tasks.views import PROGRESS_CHARS, Task
from twinrail.node.transaction import Transaction
from twinrail.node.waiting import changes
from twinrail.protocol.content import Content
from twinrail.protocol.errors import Refused, enforce
from twinrail.protocol.events import LEDGERS, MESSAGES
from twinrail.protocol.projects import Code, concerns
from twinrail.protocol.tasks import drafts, guards, hold
from twinrail.protocol.tasks.drafts import Outcome, ReviewOutcome
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.tasks.state import OPEN, SENT, TaskState
from twinrail.protocol.text import one_line, short
from twinrail.protocol.topics import TASK

_LAUNCH_EVERY_S = 5.0


def ack(context: Context, id: str, progress: str = "") -> Task:
    progress = one_line(context.clean(progress, "the progress", required=False), PROGRESS_CHARS)
    context.refresh()
    context.advance_plans()
    with context.write(*LEDGERS, fresh=True) as tx:
        state, now_s = find(tx.ledgers, id), context.clock()
        if not (state.leg and state.leg.ack):
            tx.check_stop(state.task.to)
        _take(context.find_risks, tx, state)
        renew = drafts.may_renew(state, now_s)
        tx.add(*drafts.ack(state, tx.machine, tx.agent, renew=renew, now_s=now_s, progress=progress))
        return view(tx, state)


def result(context: Context, id: str, text: str, evidence: str, failed: bool, details: object) -> Task:
    content = Content()
    text, evidence = content.text(text, "the result"), content.text(evidence, "the evidence", required=False)
    outcome = Outcome(text, evidence, failed, content.details(details))
    context.warn_of_secrets(content)
    return report(context, id, outcome, context.code())


def report(context: Context, id: str, outcome: Outcome, code: Code | None) -> Task:
    context.refresh()
    context.advance_plans()
    with context.write(*LEDGERS, fresh=True) as tx:
        state = find(tx.ledgers, id)
        readers = context.board.readers(tx.fleet) if state.task.from_board else []
        new = drafts.result(state, tx.machine, tx.agent, outcome, readers, code)
        _take(context.find_risks, tx, state)
        tx.add(*new)
        return view(tx, state)


def decline(context: Context, id: str, reason: str) -> Task:
    reason = context.clean(reason, "the reason")
    with context.write(*LEDGERS) as tx:
        state = find(tx.ledgers, id)
        _check_project(tx, state)
        tx.add(*drafts.decline(state, tx.machine, tx.agent, reason))
        return view(tx, state)


def review(context: Context, id: str, verdict: ReviewOutcome, seen: str | None, code: Code | None) -> Task:
    """`seen` is the result that the reviewer looked at, if it says."""
    with context.write(*LEDGERS) as tx:
        state = find(tx.ledgers, id)
        _check_project(tx, state)
        if new := tx.add(*drafts.review(state, tx.machine, tx.agent, verdict, seen, code)):
            state = fold_task([*state.events, *new])
            if state.leg is None:
                may_run.ask(tx, state, hold.before_starting(state))
        return view(tx, state)


def judge(context: Context, id: str, text: str, seen: str | None, *, failed: bool) -> Task:
    text = context.clean(text, "the reason" if failed else "the proof", required=False)
    return review(context, id, ReviewOutcome(text, failed), seen, context.code())


def tasks(context: Context, *, only_open: bool) -> list[Task]:
    context.refresh()
    context.take_in_board()
    context.advance_plans()
    within, describer = context.within, Describer(context.ledgers, context.fleet())
    states = [fold_task(events) for _, events in context.messages.select(TASK, only_open=only_open)]
    if only_open:
        blocked = context.messages.waiting().keys() - {each.id for each in states}
        states += map(fold_task, context.messages.load(list(blocked)).values())
    states = [each for each in states if concerns(within, each.task) or context.inbox in (each.holder, each.sender)]
    return [describer.describe(state) for state in sorted(states, key=lambda each: (each.task.time_s, each.id))]


def ack_all(context: Context) -> list[Task]:
    """A robot that scans has received its tasks, and is still at work on those that it sees again."""
    context.refresh()
    context.take_in_board()
    context.advance_plans()
    states, found = [fold_task(events) for _, events in context.messages.awaiting()], []
    mine = [x for x in states if x.leg is x.work and guards.is_for(x, context.machine, context.agent, context.within)]
    with context.writer.batch():
        for state in sorted(mine, key=lambda each: (each.task.time_s, each.id)):
            try:
                found.append(ack(context, state.id))
            except Refused as refusal:
                context.warn(f"task #{short(state.id)} is left out: {refusal}")
    return found


def wait(context: Context, id: str, timeout_s: float | None, until: Callable[[], bool]) -> Task:
    context.refresh()
    state = find(context.ledgers, id)
    launch_s = context.clock() + _LAUNCH_EVERY_S
    every_s = min(max(min(state.ack_s, state.lease_s) / 4, 0.1), 5.0)
    for _ in changes(context, timeout_s, *context.ledgers, at_least_every_s=every_s, until=until):
        context.advance_plans()
        with context.write(*LEDGERS, fresh=True) as tx:
            state = find(tx.ledgers, state.id)
            chase(tx, state)
            found = view(tx, state)
        if found.status not in OPEN:
            break
        if context.clock() >= launch_s:
            launch_s = context.clock() + _LAUNCH_EVERY_S
            launch(context, state)
    return found


def find(ledgers: Ledgers, id: str) -> TaskState:
    return fold_task(ledgers.find(id, TASK).events)


def view(tx: Transaction, state: TaskState) -> Task:
    """A verb's answer, with what it has added. It is made before that is stored, so that nothing fails afterwards."""
    describer = Describer(tx.ledgers, tx.fleet)
    added = [each for each in tx.events if each.topic == state.id]
    return describer.describe(fold_task([*state.events, *added]) if added else state)


def launch(context: Context, state: TaskState) -> Task | None:
    """A task for a fresh agent on this very machine need not wait for a tick."""
    if not launchers.is_wanted(state, context.machine):
        return None
    with context.write(MESSAGES) as tx:
        state = find(tx.ledgers, state.id)
        tx.add(*launchers.serve(tx, context.start_worker, [state]))
        return view(tx, state)


def _check_project(tx: Transaction, state: TaskState) -> None:
    """Whoever has ACKed may go on from any folder."""
    if state.open and state.leg and not (state.leg.ack and state.leg.ack.writer == tx.inbox):
        enforce(guards.check_project(state, tx.inbox, tx.within))


def _take(find_risks: may_run.FindRisks, tx: Transaction, state: TaskState) -> None:
    """The checks before a holder's first step."""
    _check_project(tx, state)
    if state.status == SENT and not guards.check_turn(state, tx.machine, tx.agent):
        try:
            may_run.clear_for_agent(tx, state, find_risks)
        except Refused as refusal:
            if refusal.code == hold.NEEDS_HUMAN and not state.first_question_id:
                tx.add(*drafts.held(state, tx.agent))
            raise
