"""The task verbs."""

from __future__ import annotations

from collections.abc import Callable

from twinrail.ledger.ledgers import Ledgers
from twinrail.node.context import Context
from twinrail.node.mail import sending
from twinrail.node.mail.sending import Audience
from twinrail.node.rooms.pace import Rate, next_turn
from twinrail.node.tasks import launchers
from twinrail.node.tasks.chasing import chase
from twinrail.node.tasks.views import Task, task_view
from twinrail.node.transaction import Transaction
from twinrail.node.waiting import changes
from twinrail.protocol.content import Content
from twinrail.protocol.errors import BadInput, NotFound, Refused, enforce
from twinrail.protocol.event_types import TaskEvent
from twinrail.protocol.events import MESSAGES
from twinrail.protocol.mail.board import task_posts
from twinrail.protocol.names import address, agent_name, inbox, is_group
from twinrail.protocol.tasks import drafts
from twinrail.protocol.tasks.drafts import Outcome
from twinrail.protocol.tasks.state import TaskState, check_resend, check_turn, fold_task
from twinrail.protocol.text import short
from twinrail.protocol.topics import TASK

_LAUNCH_EVERY_S = 5.0


def task(
    context: Context, target: str, text: str, criteria: str, scope: str, failover: bool, force: bool, new: str
) -> Task:
    content, to, launcher = Content(), address(target), agent_name(new) if new else ""
    text = content.text(text, "the task")
    criteria = content.text(criteria, "the criteria", required=False)
    scope = content.text(scope, "the scope", required=False)
    context.warn_of_secrets(content)
    context.refresh()
    with Rate(context.state) as rate, context.write(MESSAGES, fresh=True) as tx:
        audience = sending.resolve(tx.fleet, context.board, tx.messages, to, tx.inbox, force=force and not is_group(to))
        candidates = _candidates(tx, audience, launcher)
        if launcher and audience.to == tx.machine:
            launchers.check_own(context.state, tx.machine, launcher)
        draft = TaskEvent(
            to=audience.to,
            text=text,
            criteria=criteria,
            scope=scope,
            agent=tx.agent,
            candidates=candidates if failover else candidates[:1],
            no_failover=not failover,
            ack_min=tx.fleet.policy.ack_min,
            lease_min=tx.fleet.policy.lease_min,
            new=bool(launcher),
            turn=next_turn(tx, [audience.to]),
        )
        rate.spend(tx)
        state = fold_task(tx.add(draft))
        tx.add(*task_posts(state, tx.machine, audience.board))
    state = _after(tx, state)
    with context.writer.after_storing():
        state = _launch(context, state)
    return task_view(state)


def resend(context: Context, id: str) -> Task:
    """A new task in the same words. It is from this machine, and workers that trust this machine run it."""
    context.refresh()
    state = find(context.ledgers, id)
    enforce(check_resend(state))
    old = state.task
    launcher = state.candidates[0].partition("/")[2] if old.new and state.candidates else ""
    return task(context, old.to, old.text, old.criteria, old.scope, not old.no_failover, False, launcher)


def ack(context: Context, id: str) -> Task:
    with context.write(MESSAGES) as tx:
        state, now_s = find(tx.ledgers, id), context.clock()
        if not state.ack:
            tx.check_stop(state.task.to)
        tx.add(*drafts.ack(state, tx.machine, tx.agent, renew=drafts.may_renew(state, now_s), now_s=now_s))
    return task_view(_after(tx, state))


def result(context: Context, id: str, text: str, evidence: str, failed: bool) -> Task:
    content = Content()
    outcome = Outcome(content.text(text, "the result"), content.text(evidence, "the evidence", required=False), failed)
    context.warn_of_secrets(content)
    return report(context, id, context.agent, outcome)


def report(context: Context, id: str, agent: str, outcome: Outcome) -> Task:
    with context.write(MESSAGES) as tx:
        state = find(tx.ledgers, id)
        readers = context.board.readers(tx.fleet) if state.task.from_board else []
        tx.add(*drafts.result(state, tx.machine, agent, outcome, readers))
    return task_view(_after(tx, state))


def decline(context: Context, id: str, reason: str) -> Task:
    reason = context.clean(reason, "the reason")
    with context.write(MESSAGES) as tx:
        state = find(tx.ledgers, id)
        tx.add(*drafts.decline(state, tx.machine, tx.agent, reason))
    return task_view(_after(tx, state))


def tasks(context: Context, *, only_open: bool) -> list[Task]:
    context.refresh(MESSAGES)
    context.board.take_in(context.writer)
    states = [fold_task(events) for _, events in context.messages.select(TASK, only_open=only_open)]
    return [task_view(state) for state in sorted(states, key=lambda each: (each.task.time_s, each.id))]


def scan(context: Context) -> list[Task]:
    """A robot that scans has received its tasks, and is still at work on those that it sees again."""
    context.refresh()
    context.board.take_in(context.writer)
    states = [fold_task(events) for _, events in context.messages.awaiting()]
    mine, found = [state for state in states if not check_turn(state, context.machine, context.agent)], []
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
    for _ in changes(context, timeout_s, context.messages, at_least_every_s=every_s, until=until):
        with context.write(MESSAGES, fresh=True) as tx:
            state = find(tx.ledgers, state.id)
            chase(tx, state)
        state = _after(tx, state)
        if not state.open:
            break
        if context.clock() >= launch_s:
            launch_s = context.clock() + _LAUNCH_EVERY_S
            _launch(context, state)
    return task_view(state)


def find(ledgers: Ledgers, id: str) -> TaskState:
    return fold_task(ledgers.find(id, TASK).events)


def _after(tx: Transaction, state: TaskState) -> TaskState:
    """With what the transaction wrote. It reads nothing, so it cannot fail."""
    return fold_task([*state.events, *tx.events])


def _candidates(tx: Transaction, audience: Audience, launcher: str) -> list[str]:
    names = audience.names
    if launcher:
        if audience.to.startswith("#") or "/" in audience.to:
            raise BadInput("a fresh agent starts on a machine; name the machine, a @capability or ALL")
        names = [inbox(name, launcher) for name in names if name not in audience.board]
    if not names:
        raise NotFound(f"nobody in {audience.to} can take this task; see `twinrail peers`")
    return drafts.candidates(names, tx.machine, audience.board, tx.fleet.is_live, tx.messages.open_by_holder())


def _launch(context: Context, state: TaskState) -> TaskState:
    """A task for a fresh agent on this very machine need not wait for a tick."""
    if not launchers.is_wanted(state, context.machine):
        return state
    with context.write(MESSAGES) as tx:
        state = find(tx.ledgers, state.id)
        tx.add(*launchers.serve(tx, context.start_worker, [state]))
    return _after(tx, state)
