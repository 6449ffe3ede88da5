"""The task verbs."""

from __future__ import annotations

from twinrail.node.mail import targets
from twinrail.node.rooms.pace import Rate, next_turn
from twinrail.node.tasks.chasing import chase
from twinrail.node.tasks.views import task_view
from twinrail.protocol.content import Content
from twinrail.protocol.errors import BadInput, NotFound, enforce
from twinrail.protocol.events import MESSAGES, Draft, legacy_draft
from twinrail.protocol.names import address, agent_name, inbox, is_group, machine_of
from twinrail.protocol.rooms.pace import check_stop
from twinrail.protocol.tasks import drafts
from twinrail.protocol.tasks.state import fold_task
from twinrail.protocol.topics import TASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.context import Context
    from twinrail.node.tasks.views import Task
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.events import Event
    from twinrail.protocol.tasks.state import TaskState

MAX_RUN_S = 24 * 3600.0
_LAUNCH_EVERY_S = 5.0


def _candidates(
    context: Context, fleet: Fleet, target: str, launcher: str, force: bool
) -> tuple[str, list[str], list[str]]:
    """The target in full; one candidate for each machine, the likeliest to answer first; and who reads the board."""
    to, found, board = targets.known(context, fleet, target, force=force and not is_group(target))
    if to[0] == "#":
        found = [name for name in found if name != inbox(context.machine, context.agent)]
    if launcher:
        if to[0] == "#" or "/" in to:
            raise BadInput("a fresh agent starts on a machine; name the machine, a @capability or ALL")
        if to == context.machine:
            from twinrail.node.tasks import launching

            launching.check_own(context, launcher)
        found = [inbox(name, launcher) for name in found if name not in board]
    if not found:
        raise NotFound(f"nobody in {to} can take this task; see `twinrail peers`")
    load = context.messages.open_by_holder()
    names = {machine_of(name): name for name in reversed(found)}
    machines = list(dict.fromkeys(map(machine_of, found)))
    machines.sort(key=lambda x: (x in board, not fleet.is_live(x), load.get(x, 0), x == context.machine))
    return to, [names[machine] for machine in machines], board


def _launch(context: Context, state: TaskState) -> Task:
    """A task for a fresh agent on this very machine need not wait for a tick."""
    if not (state.task.flag("new") and state.open and machine_of(state.holder or "") == context.machine):
        return task_view(state)
    from twinrail.node.tasks import launching

    return act(context, state.id, lambda now: launching.serve(context, now))


def _after(context: Context, events: Sequence[Event]) -> None:
    if any("board" in event.fields for event in events):
        from twinrail.node.mail import board as board_out

        board_out.post(context)
    if context.agent:
        context.writer.beat()


def act(context: Context, given: str, steps: Callable[[TaskState], Sequence[Draft]], *, quiet: bool = False) -> Task:
    """Read, guard and write under one lock."""
    events: list[Event] = []

    def compose(tx: Transaction) -> None:
        context.messages.refresh()
        events.extend(context.ledgers.find(given, TASK).events)
        state = fold_task(events)
        origin = state.task.origin
        for draft in steps(state):
            if draft.type == "RESULT" and origin and origin in targets.board_readers(context, context.fleet()):
                draft.fields["board"] = [origin]
            events.extend(tx.add(draft))

    context.refresh(MESSAGES)
    _after(context, context.legacy_send(compose, quiet=quiet).events)
    return task_view(fold_task(events))


def task(
    context: Context, target: str, text: str, criteria: str, scope: str, failover: bool, force: bool, new: str
) -> Task:
    content, to = Content(), address(target)
    launcher = agent_name(new) if new else ""
    fields: dict[str, object] = {
        "to": to,
        "text": content.text(text, "the task"),
        "criteria": content.text(criteria, "the criteria", required=False),
        "scope": content.text(scope, "the scope", required=False),
    }
    context.warn_of_secrets(content)

    def compose(tx: Transaction) -> None:
        context.messages.refresh()
        fleet = context.fleet()
        fields["to"], candidates, board = _candidates(context, fleet, to, launcher, force)
        fields.update(
            agent=context.agent,
            candidates=candidates if failover else candidates[:1],
            no_failover=not failover,
            ack_min=fleet.policy.ack_min,
            lease_min=fleet.policy.lease_min,
            new=bool(launcher),
        )
        if context.agent:
            fields["turn"] = next_turn(tx, [str(fields["to"])], context.new_id)
            rate.spend(tx)
        (event,) = tx.add(legacy_draft("TASK", fields))
        if board:
            from twinrail.node.mail import board as board_out

            for draft in board_out.task_posts(context, [event], board):
                tx.add(draft)

    context.refresh()
    with Rate(context.state) as rate:
        events = context.legacy_send(compose).events
    _after(context, events)
    return _launch(context, fold_task(events))


def ack(context: Context, id: str) -> Task:

    def steps(state: TaskState) -> list[Draft]:
        last = state.acks.get(state.epoch)
        if last is None and context.agent:
            enforce(check_stop(context.messages.stops(), state.task.to))
        renew = last is not None and (last.flag("behind") or abs(context.clock() - last.time_s) > state.lease_s / 10)
        return drafts.ack(state, context.machine, context.agent, renew=renew, now_s=context.clock())

    return act(context, id, steps)


def result(context: Context, id: str, text: str, evidence: str, failed: bool) -> Task:
    content = Content()
    text, evidence = content.text(text, "the result"), content.text(evidence, "the evidence", required=False)
    context.warn_of_secrets(content)
    return act(
        context,
        id,
        lambda state: drafts.result(state, context.machine, context.agent, drafts.Outcome(text, evidence, failed), ()),
    )


def decline(context: Context, id: str, reason: str) -> Task:
    reason = context.clean(reason, "the reason")
    return act(context, id, lambda state: drafts.decline(state, context.machine, context.agent, reason))


def tasks(context: Context, all: bool) -> list[Task]:
    ledger = context.messages
    targets.look_for_tasks(context, ledger)
    states = [fold_task(events) for _, events in ledger.select(TASK, only_open=not all)]
    return [task_view(state) for state in sorted(states, key=lambda each: (each.task.time_s, each.id))]


def wait(context: Context, id: str, timeout_s: float | None, until: Callable[[], bool]) -> Task:
    from twinrail.node.waiting import changes

    context.refresh()
    match = context.ledgers.find(id, TASK)
    topic, _, events = match.id, match.kind, match.events
    state = fold_task(events)
    launch_s = context.clock() + _LAUNCH_EVERY_S
    pace_s = min(max(min(state.ack_s, state.lease_s) / 4, 0.1), 5.0)
    for _ in changes(context, timeout_s, context.messages, at_least_every_s=pace_s, until=until):
        with context.write(MESSAGES, fresh=True) as tx:
            events = tx.messages.load([topic])[topic]
            chase(tx, fold_task(events))
        state = fold_task([*events, *tx.events])
        if not state.open:
            break
        _after(context, ())
        if context.clock() >= launch_s:
            launch_s = context.clock() + _LAUNCH_EVERY_S
            _launch(context, state)
    return task_view(state)
