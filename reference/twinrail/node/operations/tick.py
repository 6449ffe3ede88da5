"""`tick`: what happens when nobody takes the next step."""

from __future__ import annotations

from twinrail.node.mail import targets
from twinrail.node.operations import alerts as attention
from twinrail.node.operations import episodes
from twinrail.node.operations.views import Action, Tick
from twinrail.protocol import arbiter, topics
from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions import state as d
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.state import Rules
from twinrail.protocol.errors import BadInput, SettingsSlip
from twinrail.protocol.events import DECISIONS, MESSAGES, Draft
from twinrail.protocol.names import ALL
from twinrail.protocol.tasks import drafts as task_drafts
from twinrail.protocol.tasks.state import SENT, fold_task
from twinrail.protocol.text import minutes, short
from twinrail.rails.folder import keeping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.context import Context
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.decisions.state import DecisionState
    from twinrail.protocol.events import Draft, Event
    from twinrail.protocol.tasks.state import TaskState

_ACTIONS = {"ACCEPT": "accept", "COMMIT": "commit", "ESCALATE": "escalate", "REMIND": "remind", "MOVE": "move"}


def tick(context: Context, dry: bool) -> Tick:
    context.refresh(rails=True)
    if not dry:
        # Before the others' presence is read, so that of two machines which start together one sees the other.
        context.presence.show(ticked=True, alerts=context.bus.has_alerts())
    chases = []

    def compose(tx: Transaction) -> None:
        for ledger in context.ledgers:
            if not ledger.heads_are_current():
                ledger.refresh()
        chase = Chase(context, None if dry else tx)
        chases.append(chase)
        chase.everything()

    try:
        context.legacy_send(compose, upkeep=not dry)
    except SettingsSlip:
        # Nothing can be judged without the settings, but what waits for a rail need not wait for them.
        if not dry:
            context.writer.catch_up()
        raise
    for ledger in () if dry else context.ledgers:
        if changed := keeping.look_after(chases[0].fleet, context.folder, ledger, context.warn):
            context.scans.ask(changed)
    return Tick(chases[0].actions, chases[0].arbiter(chases[0].order, chases[0].longest_wait_s), dry)


def chase_one(context: Context, topic: str) -> TaskState:
    """Chase one task, and return it as it then stands."""
    events: list[Event] = []

    def compose(tx: Transaction) -> None:
        context.messages.refresh()
        events.extend(context.messages.load([topic])[topic])
        chase = Chase(context, tx)
        events.extend(chase.task(fold_task(events)))
        events.extend(chase.task(fold_task(events)))

    context.legacy_send(compose)
    return fold_task(events)


class Chase:
    """One pass, under the state lock. Without an outbox it only says what it would do."""

    def __init__(self, context: Context, tx: Transaction | None) -> None:
        self._context, self._tx = context, tx
        self.fleet = fleet = context.fleet()
        self.order = fleet.policy.arbiters(fleet.voters)
        self.actions: list[Action] = []
        self.longest_wait_s = 0.0
        self._unpinned = Rules(fleet.policy.pinned(fleet.voters))
        self._speaks = arbiter.speaks_for_all(fleet.speakers, context.machine, fleet.since_tick_s, fleet.down_s)
        self._stalled: list[tuple[DecisionState, Event, float]] = []

    def arbiter(self, order: Sequence[str], waited_s: float, down_s: float | None = None) -> str | None:
        fleet = self.fleet
        return arbiter.arbiter(
            order, fleet.machine, fleet.silent_s, fleet.down_s if down_s is None else down_s, waited_s
        )

    def everything(self) -> None:
        now_s = self.fleet.now_s
        self._each(self._context.decisions.due(now_s), lambda events: self._decision(fold_decision(events)))
        if self._stalled and self._speaks:
            from twinrail.node.decisions import chasing as stalls

            self.actions += stalls.chase(self._context, self.fleet, self._tx, self._stalled)
        self._handover()
        self.actions += attention.chase(self._context, self.fleet, self._tx, self._speaks)
        self.actions += chase(self._context, self.fleet, self._tx)
        self._each(self._context.messages.due(now_s), self._task_to_its_end)
        if self._tx:
            attention.hand_over(self._context, self.fleet, self._tx)

    def _each(self, topics: Iterable[tuple[str, list[Event]]], step: Callable[[list[Event]], None]) -> None:
        """One topic that cannot be answered does not hold up the rest."""
        for topic, events in topics:
            try:
                step(events)
            except BadInput as error:
                self._context.warn(f"#{short(topic)} cannot be chased: {error}")

    def _task_to_its_end(self, events: list[Event]) -> None:
        added = self.task(fold_task(events))
        if added and added[-1].type == "MOVE":
            self.task(fold_task(events + added))

    def task(self, state: TaskState) -> list[Event]:
        timer = state.timer
        if timer is None:
            return self._write(MESSAGES, state.id, task_drafts.give_up(state) if self._speaks else [])
        silent_s = self._age_s(timer.since)
        if timer.since.flag("behind"):
            silent_s = min(silent_s, self.fleet.sightings.known_s(f"ack:{timer.since.hash[:16]}"))
        if silent_s < timer.limit_s:
            return []
        # No agent may ACK during a stop, so waiting tasks would be moved on until nobody was left.
        stopped = (ALL, state.task.legacy_text("to"))
        if state.status == SENT and any(stop.legacy_text("to") in stopped for stop in self._context.messages.stops()):
            return []
        me, waited_s = self._context.machine, self._age_s(state.task)
        # An arbiter that is live but never ticks must not leave a task hanging for ever.
        last_resort = self._speaks and silent_s >= timer.limit_s + self.fleet.down_s
        if state.task.actor == me or self.arbiter(self.order, waited_s) == me or last_resort:
            return self._write(MESSAGES, state.id, [task_drafts.chase(state, silent_s)])
        return []

    def _decision(self, state: DecisionState) -> None:
        rules = self._unpinned if state.root.event.classic else state.rules
        trouble, timer = duties.trouble(state, rules), duties.timer(state, rules)
        if trouble or timer is None:
            self._write(DECISIONS, state.id, trouble if self._speaks else [])
            return
        waited_s = self._age_s(timer[0])
        if waited_s < timer[1]:
            return
        if state.status in (d.AGREED, d.COMMITTED):
            self._stalled.append((state, *timer))
            return
        self.longest_wait_s = max(self.longest_wait_s, waited_s)
        judge = (
            self.arbiter(rules.arbiter_order, waited_s, rules.leader_down_s) if duties.may_be_settled(state) else None
        )
        # An arbiter that is live but never ticks must not leave a decision hanging for ever.
        passive = judge not in (None, self._context.machine) and self._speaks
        if passive and self.fleet.sightings.known_s(f"due:{timer[0].hash[:16]}") >= rules.leader_down_s:
            judge = None
        if judge == self._context.machine:
            from twinrail.node.decisions.risks import overlooked_risks

            risky = duties.gate(state, overlooked_risks(self._context, self.fleet, state))
            self._write(DECISIONS, state.id, risky or duties.settle_alone(state, judge, waited_s))
        elif judge is None and self._speaks:
            self._write(DECISIONS, state.id, duties.timed_out(state, waited_s))

    def _handover(self) -> None:
        """Say so when the arbiter is not the one that was last announced. Before any notice, that is the first."""
        fleet, me = self.fleet, self._context.machine
        order = [name for name in self.order if name in fleet.silent_s or name == me]
        holder = self.arbiter(order, 0.0)
        if not (self._tx and self._speaks and holder):
            return
        number, notices = episodes.latest(self._context, ["arbiter"])["arbiter"]
        last = notices[-1].legacy_text("arbiter") if notices else order[0]
        if holder == last or (fleet.may_have_slept and (holder != me or sum(map(fleet.is_live, fleet.members)) == 1)):
            return
        if holder == order[0]:
            text = f"the arbiter role returns to {holder}"
        else:
            passed = ", ".join(order[: order.index(holder)])
            text = f"the arbiter role moves to {holder}: no sign of {passed} for {minutes(fleet.down_s)}"
        self._tx.add(episodes.notice("arbiter", number + 1, holder, to=[ALL], arbiter=holder, text=text))

    def _age_s(self, event: Event) -> float:
        return self.fleet.sightings.event_age_s(event)

    def _write(self, ledger: str, topic: str, drafts: Sequence[Draft]) -> list[Event]:
        for draft in drafts:
            reason = {
                "COMMIT": "by override: unopposed at tier 0",
                "REMIND": f"no ACK yet from {draft.fields.get('to')}",
            }
            self.actions.append(
                Action(topic, _ACTIONS.get(draft.type, "alert"), reason.get(draft.type) or draft.fields["text"])
            )
        return self._tx.add(*drafts) if self._tx else []


def tick_verb(context: Context, dry: bool) -> Tick:

    done = tick(context, dry or context.settings.dry)
    if not done.dry:
        files(context)
    return done


_UPKEEP_ACTIONS = {"LOST": "unclaim", "POST": "post", "DECLINE": "decline"}


def chase(context: Context, fleet: Fleet, tx: Transaction | None) -> list[Action]:
    """Runs under the state lock. Without an outbox it writes nothing."""
    drafts = _lost_claims(context) + _board_tasks(context, fleet)
    if tx:
        drafts += _fresh_agents(context)
        for draft in drafts:
            tx.add(draft)
    return [Action(draft.fields["topic"], _UPKEEP_ACTIONS[draft.type], draft.fields["text"]) for draft in drafts]


def files(context: Context) -> None:
    """What a tick does in the bus folder once its events are stored, with the lock released."""
    targets.look_for_tasks(context, context.messages)
    if context.messages.listings(topics.POSTS):
        from twinrail.node.mail import board as board_out

        board_out.post(context)
    if names := targets.names_in(context, "_handoff"):
        from twinrail.node.mail import handoff

        handoff.sweep(context, names)


def _lost_claims(context: Context) -> list[Draft]:
    if len(context.messages.newest(topics.CLAIMS, 2, above=context.clock())) < 2:
        return []
    from twinrail.node.rooms import claims
    from twinrail.protocol.rooms.claims import settle

    return settle(claims.live(context))[1]


def _board_tasks(context: Context, fleet: Fleet) -> list[Draft]:
    holders = context.messages.open_by_holder()
    readers = [name for name in targets.board_readers(context, fleet) if name in holders] if holders else []
    if not readers:
        return []
    from twinrail.node.mail.board import task_posts

    return [
        x
        for _, events in context.messages.select(topics.TASK, only_open=True)
        for x in task_posts(context, events, readers)
    ]


def _fresh_agents(context: Context) -> list[Draft]:
    wanted = [events for _, events in context.messages.awaiting() if any(each.flag("new") for each in events)]
    if not wanted:
        return []
    from twinrail.node.tasks import launching

    states = [fold_task(events) for events in wanted]
    return [draft for state in states if state.task.flag("new") for draft in launching.serve(context, state)]
