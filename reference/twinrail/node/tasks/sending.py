"""The sender's verbs: handing a task out, trying it again, and taking it back."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.settings import Settings
from twinrail.node.context import Context
from twinrail.node.decisions.tripwire import risks_in
from twinrail.node.mail import sending
from twinrail.node.mail.sending import Audience
from twinrail.node.rooms.pace import Rate, next_turn
from twinrail.node.tasks import launchers, may_run
from twinrail.node.tasks.plans import Folds, move
from twinrail.node.tasks.verbs import find, launch, view
from twinrail.node.tasks.views import Task
from twinrail.node.transaction import Transaction
from twinrail.protocol.content import Content
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.guards import checked_tier
from twinrail.protocol.errors import BadInput, NotFound, Refused, enforce
from twinrail.protocol.event_types import Retry, TaskEvent, successor_id
from twinrail.protocol.events import LEDGERS
from twinrail.protocol.mail.board import cancel_posts, task_posts
from twinrail.protocol.names import ALL, address, agent_name, inbox, is_group, machine_of, renamed
from twinrail.protocol.record import Record
from twinrail.protocol.tasks import drafts, guards, hold
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.tasks.plans import MAX_NEEDS
from twinrail.protocol.tasks.state import ANY_REVIEWER, DEFAULT_TIER, TaskState
from twinrail.protocol.text import short
from twinrail.protocol.topics import DECISION, TASK

NO_REVIEW = "none"


class Order(Record):
    """What the sender asks for. `Node.task` says what each field means."""

    target: str
    text: str
    criteria: str
    scope: str
    details: object
    failover: bool
    force: bool
    new: str
    review: str | None
    after: Sequence[str]
    tier: int
    queue: bool


def task(context: Context, order: Order) -> Task:
    order = _cleaned(context, order)
    context.refresh()
    if context.agent:
        context.vacate_seats()
    with Rate(context.state) as rate, context.write(*LEDGERS, fresh=True) as tx:
        review = tx.project.review if order.review is None else order.review
        draft = _draft(context.settings, tx, order.replace(review=review), tx.project.name)
        state, sent = _send(context, tx, rate, order, draft, None)
    return _launched(context, state, sent)


def retry(context: Context, id: str) -> Task:
    """The successor is from this machine, and workers that trust this machine run it."""
    context.refresh()
    context.advance_plans()
    if context.agent:
        context.vacate_seats()
    with Rate(context.state) as rate, context.write(*LEDGERS, fresh=True) as tx:
        old = find(tx.ledgers, id)
        retried = Retry(topic=old.id, agent=tx.agent, follows=old.events)
        if successor := Folds(tx.ledgers).task(successor_id(old.id)):
            if not old.retried:  # A crash came between the successor and this.
                tx.add(retried)
            return view(tx, successor)
        enforce(guards.check_retry(old, tx.machine, tx.agent))
        order, first_sender = _again(old, tx.fleet), "" if old.sender == tx.inbox else old.sender
        draft = _draft(context.settings, tx, order, old.task.project).replace(
            retry_of=old.id, first_sender=first_sender
        )
        state, sent = _send(context, tx, rate, order, draft, old)
        tx.add(retried)
    return _launched(context, state, sent)


def cancel(context: Context, id: str, reason: str) -> Task:
    reason = context.clean(reason, "the reason")
    with context.write(*LEDGERS) as tx:
        state, folds = find(tx.ledgers, id), Folds(tx.ledgers)
        new = drafts.cancel(state, tx.machine, tx.agent, reason, for_outdated=bool(tx.fleet.outdated))
        state = folds.add(state, tx.add(*new, *cancel_posts(state, reason)))
        tx.add(*may_run.stale_questions(tx, {state.id: state}.get, by_human=not tx.agent))
        return view(tx, state)


def _cleaned(context: Context, order: Order) -> Order:
    if isinstance(order.after, str) or not isinstance(order.after, Collection) or len(order.after) > MAX_NEEDS:
        raise BadInput(f"give what the task comes after as a list of up to {MAX_NEEDS} ids")
    if not isinstance(order.review, (str, type(None))):
        raise BadInput(f'say who reviews the task: "{ANY_REVIEWER}", a machine or @capability')
    content = Content()
    order = order.replace(
        target=address(order.target),
        text=content.text(order.text, "the task", required=not order.after),
        criteria=content.text(order.criteria, "the criteria", required=False),
        scope=content.text(order.scope, "the scope", required=False),
        details=content.details(order.details),
        new=agent_name(order.new) if order.new else "",
        tier=checked_tier(order.tier),
    )
    context.warn_of_secrets(content)
    return order


def _again(old: TaskState, fleet: FleetView) -> Order:
    task, heirs = old.task, fleet.keyring.departed if fleet.keyring else {}
    return Order(
        target=renamed(task.to, heirs),
        text="" if task.carries else task.text,
        criteria=task.criteria,
        scope=task.scope,
        details=task.details,
        failover=not task.no_failover,
        force=True,
        new=task.candidates[0].partition("/")[2] if task.new and task.candidates else "",
        review=renamed(task.review, heirs),
        after=old.needs,
        tier=old.tier,
        queue=task.queue,
    )


def _draft(settings: Settings, tx: Transaction, order: Order, project: str) -> TaskEvent:
    """All of the TASK but who gets it."""
    needs = {each.id: each for each in (tx.ledgers.find(name, TASK, DECISION) for name in order.after)}
    decisions = [name for name, each in needs.items() if each.kind == DECISION]
    risks = risks_in(tx.fleet, settings, order.text, order.criteria, order.scope, order.details)
    text, tier, carries = order.text, 2 if risks else order.tier, not order.text.strip()
    if carries:
        if len(decisions) != 1:
            raise BadInput(
                "the task is empty; say something, or let it come after one decision, whose position it takes"
            )
        decision = fold_decision(needs[decisions[0]].events)
        if risks or decision.binding or tier > max(decision.tier, DEFAULT_TIER):
            raise BadInput(f"this asks for more than #{short(decision.id)} covers; give the task a text of its own")
        text, tier = decision.position.text, decision.tier
    policy, review = tx.fleet.policy, _review_target(order.review or "")
    return TaskEvent(
        to=order.target,
        text=text,
        criteria=order.criteria,
        scope=order.scope,
        agent=tx.agent,
        candidates=(),
        no_failover=not order.failover,
        ack_min=policy.ack_min,
        lease_min=policy.lease_min,
        new=bool(order.new),
        details=order.details,
        queue=order.queue,
        project=project,
        risk_tier=None if tier == DEFAULT_TIER else tier,
        risks=risks,
        after=list(needs),
        decisions=decisions,
        carries=carries,
        review=review,
        round_cap=policy.round_cap if review else None,
        require_evidence=bool(review) and policy.require_evidence,
    )


def _review_target(given: str) -> str:
    word = given.strip().lower()
    return "" if word in ("", NO_REVIEW) else ANY_REVIEWER if word in (ANY_REVIEWER, ALL.lower()) else address(given)


def _send(
    context: Context, tx: Transaction, rate: Rate, order: Order, draft: TaskEvent, old: TaskState | None
) -> tuple[TaskState, Task]:
    force = order.force and not is_group(order.target)
    audience = sending.resolve(tx.fleet, context.board, tx.messages, order.target, tx.inbox, force=force)
    names, reviewers = _candidates(tx, audience, draft, order.new), _reviewers(context, tx, draft.review)
    if draft.review:
        names = drafts.reviewable(names, reviewers, draft.review)
    if old:
        last = [old.result.actor] if old.result else []
        names = drafts.as_before([*last, *old.task.candidates], names)
        reviewers = drafts.as_before(old.task.reviewers, reviewers)
    if order.new and audience.to == tx.machine:
        launchers.check_own(context.state, tx.machine, order.new)
    draft = draft.replace(to=audience.to, candidates=names if order.failover else names[:1], reviewers=reviewers)
    draft = draft.replace(turn=next_turn(tx, [audience.to]))
    rate.spend(tx)
    state, folds = fold_task(tx.add(draft)), Folds(tx.ledgers)
    if state.question_id:
        may_run.ask(tx, state, hold.before_starting(state))
    try:
        move(tx, folds, state)
    except Refused as refusal:
        tx.warn(f"the task waits: {refusal}")
    state = folds.add(state, tx.events)
    tx.add(*task_posts(state, tx.machine, audience.board))
    return state, view(tx, state)


def _candidates(tx: Transaction, audience: Audience, draft: TaskEvent, launcher: str) -> list[str]:
    names = audience.names
    if launcher:
        if audience.to.startswith("#") or "/" in audience.to:
            raise BadInput("a fresh agent starts on a machine; name the machine, a @capability or ALL")
        names = [inbox(name, launcher) for name in names if name not in audience.board]
    if not names:
        raise NotFound(f"nobody in {audience.to} can take this task; see `twinrail peers`")
    names = drafts.able(names, draft, tx.fleet.outdated, audience.board)
    return drafts.candidates(
        names, tx.machine, tx.agent, audience.board, tx.fleet.is_live, tx.messages.open_by_holder()
    )


def _reviewers(context: Context, tx: Transaction, review: str) -> list[str]:
    if not review:
        return []
    if review == ANY_REVIEWER:
        names: Sequence[str] = tx.fleet.voters
    else:
        names = sending.resolve(tx.fleet, context.board, tx.messages, review, "", force=True).names
        if not any(machine_of(name) in tx.fleet.members for name in names):
            raise NotFound(f"nobody could review this: no machine here answers to {review}; see `twinrail peers`")
    unable = {*tx.fleet.outdated, *context.board.readers(tx.fleet)}
    names = [name for name in names if machine_of(name) not in unable]
    return drafts.candidates(names, tx.machine, tx.agent, (), tx.fleet.is_live, tx.messages.open_by_holder())


def _launched(context: Context, state: TaskState, sent: Task) -> Task:
    with context.writer.after_storing():
        return launch(context, state) or sent
    return sent
