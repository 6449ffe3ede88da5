"""The tasks' part of a tick: a reminder to a silent holder, then the next candidate, and last the human."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.node.context import Context
from twinrail.node.operations.notices import tell_human
from twinrail.node.operations.views import Action
from twinrail.node.tasks import launchers, may_run
from twinrail.node.tasks.plans import Folds
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import BadInput
from twinrail.protocol.event_types import Ack, Move, Notice, Remind, ResultEvent
from twinrail.protocol.events import Draft
from twinrail.protocol.names import machine_of
from twinrail.protocol.rooms.pace import check_stop
from twinrail.protocol.tasks import drafts, hold
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.tasks.hold import Hold
from twinrail.protocol.tasks.plans import describe, is_early
from twinrail.protocol.tasks.state import SENT, WAITING, TaskState
from twinrail.protocol.text import one_line, short
from twinrail.protocol.topics import DECISION, TASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import Upkeep

_MAX_NAMED = 5


def tend(context: Context, tx: Transaction) -> list[Action]:
    return _upkeep(context, tx) + _chase_all(tx) + _tell_of_missing(tx)


def _upkeep(context: Context, tx: Transaction) -> list[Action]:
    """Put tasks on the board, take back questions that are moot, and start fresh agents."""
    found: dict[Upkeep, Sequence[Draft]] = {
        "post": [each for each in context.board.task_posts(tx) if may_run.may_post(tx, each.topic)],
        "withdraw": may_run.stale_questions(tx, Folds(tx.ledgers).task),
        "decline": [] if tx.dry else launchers.serve_all(tx, context.start_worker),
    }
    for some in found.values():
        tx.add(*some)
    return [
        Action(draft.topic or draft.proposal_id, action, draft.text) for action, some in found.items() for draft in some
    ]


def _chase_all(tx: Transaction) -> list[Action]:
    actions: list[Action] = []
    for topic, events in tx.messages.due(tx.fleet.now_s):
        try:
            actions += [_action(topic, draft) for draft in chase(tx, fold_task(events)) if not isinstance(draft, Ack)]
        except BadInput as error:
            tx.warn(f"#{short(topic)} cannot be chased: {error}")
    return actions


def chase(tx: Transaction, state: TaskState) -> list[Draft]:
    """Add what is due, and return it. A move can leave no candidate, which the human then hears at once."""
    due = _due(tx, state)
    added = tx.add(*due)
    if added and isinstance(added[-1], Move):
        following = _due(tx, fold_task([*state.events, *added]))
        tx.add(*following)
        due += following
    return due


def _tell_of_missing(tx: Transaction) -> list[Action]:
    """A task that waits has no timer, so the human hears, once, if what it waits for does not even arrive."""
    waiting = tx.messages.waiting() if tx.fleet.upgraded.speaks_for_all else {}
    missing = tx.decisions.lacking(DECISION, tx.messages.lacking(TASK, {id for ids in waiting.values() for id in ids}))
    folds, actions, markers = Folds(tx.ledgers), [], []
    for name, id in ((name, id) for name, ids in waiting.items() for id in ids if id in missing):
        marker = f"~missing:{name}:{id}"
        if tx.messages.events_of(marker) or tx.fleet.sightings.known_s(f"missing:{id}") < tx.fleet.down_s:
            continue
        if (state := folds.task(name)) and state.status == WAITING:
            line = f'task #{short(name)} "{one_line(state.text, 60)}" waits for {describe(id, None)}'
            actions.append(Action(name, "alert", line))
            markers.append(marker)
    if actions:
        lines = "\n".join(each.reason for each in actions[:_MAX_NAMED])
        lead = f"{len(actions)} waiting in vain; run `twinrail doctor`, or cancel and send again"
        tell_human(tx, f"{lead}:\n{lines}", markers)
    return actions


def _due(tx: Transaction, state: TaskState) -> list[Draft]:
    fleet, timer, leg = tx.fleet.reading(state.task), state.timer, state.leg
    if timer is None or leg is None:
        return drafts.give_up(state) if fleet.speaks_for_all else []
    silent_s = fleet.sightings.waited_s(timer.since)
    if isinstance(timer.since, Ack) and timer.since.behind:
        silent_s = min(silent_s, fleet.sightings.known_s(f"ack:{timer.since.hash[:16]}"))
    holder = machine_of(leg.holder or "")
    if not (leg.ack or leg.of) and (question := Folds(tx.ledgers).decision(state.own_question_id(holder))):
        # The next candidate might not see the risk, so the task stays, and its holder's time counts from the answer.
        held, answer = hold.judge(state, holder, question, fleet.now_s), question.position.human
        if held is Hold.DENIED and holder == tx.machine:
            return drafts.result(state, holder, "", hold.denial(question), ())
        if held in (Hold.WAIT, Hold.DENIED) or answer is None:
            return []
        silent_s = min(silent_s, fleet.sightings.waited_s(answer))
    # No agent may ACK during a stop, so waiting tasks would be moved on until nobody was left.
    if silent_s < timer.limit_s or (not leg.ack and check_stop(tx.messages.stops(), state.task.to)):
        return []
    # Nor may the holder take it before its time.
    if state.status == SENT and is_early(state, Folds(tx.ledgers).known):
        return []
    # An arbiter that is live but never ticks must not leave a task hanging for ever.
    last_resort = fleet.speaks_for_all and silent_s >= timer.limit_s + fleet.down_s
    arbiter = fleet.arbiter(fleet.sightings.waited_s(state.task))
    is_mine = last_resort or tx.machine in (state.task.actor, arbiter)
    return drafts.chase(state, leg, silent_s, fleet.is_live) if is_mine else []


def _action(topic: str, draft: Draft) -> Action:
    if isinstance(draft, Remind):
        return Action(topic, "remind", f"no ACK yet from {draft.to}")
    if isinstance(draft, ResultEvent):
        return Action(topic, "deny", draft.text)
    return Action(topic, "alert" if isinstance(draft, Notice) else "move", draft.text)
