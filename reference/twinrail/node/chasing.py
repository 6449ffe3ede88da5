"""`tick`: what happens when nobody takes the next step."""

from __future__ import annotations

from twinrail.node import attention, episodes, upkeep
from twinrail.node.results.operations import Action, Tick
from twinrail.protocol import arbiter, folds, task_drafts
from twinrail.protocol import decision as d
from twinrail.protocol import decision_duties as duties
from twinrail.protocol.errors import BadInput, SettingsSlip
from twinrail.protocol.events import DECISIONS, MESSAGES, Draft
from twinrail.protocol.names import ALL
from twinrail.protocol.rules import Rules
from twinrail.protocol.task import SENT
from twinrail.protocol.text import minutes, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.site import Site
    from twinrail.protocol.decision import DecisionState
    from twinrail.protocol.events import Event
    from twinrail.protocol.task import TaskState
    from twinrail.rails.outbox import Outbox

_ACTIONS = {"ACCEPT": "accept", "COMMIT": "commit", "ESCALATE": "escalate", "REMIND": "remind", "MOVE": "move"}


def tick(site: Site, dry: bool) -> Tick:
    site.look(rails=True)
    if not dry:
        # Before the others' presence is read, so that of two machines which start together one sees the other.
        site.show_presence(site.fleet(), ticked=True)
    chases = []

    def compose(outbox: Outbox) -> None:
        for ledger in site.ledgers.values():
            if not ledger.heads_are_current():
                ledger.refresh()
        chase = Chase(site, None if dry else outbox)
        chases.append(chase)
        chase.everything()

    try:
        site.bus.send(compose, catch_up=not dry, beacon=site.beacon)
    except SettingsSlip:
        # Nothing can be judged without the settings, but what waits for a rail need not wait for them.
        if not dry:
            site.bus.catch_up(site.beacon)
        raise
    if not dry and site.has_folder:
        _keep_lost_events(site, chases[0].fleet)
    return Tick(chases[0].actions, chases[0].arbiter(chases[0].order, chases[0].longest_wait_s), dry)


def _keep_lost_events(site: Site, fleet: Fleet) -> None:
    """A machine whose presence was removed with its shards has been retired on purpose."""
    for ledger in site.ledgers.values():
        found = {name: how for name, how in ledger.mismatches().items() if name in fleet.folder_presence}
        note = f"{ledger.name}.keeping"
        if (found or site.state.load(note)) and site.folder.fault() is None:
            from twinrail.rails import keeping

            if changed := keeping.look_after(fleet, site.folder, ledger, note, found, site.warn):
                site.scans.ask(changed)


def chase_one(site: Site, topic: str) -> TaskState:
    """Chase one task, and return it as it then stands."""
    events: list[Event] = []

    def compose(outbox: Outbox) -> None:
        site.messages.refresh()
        events.extend(site.messages.load([topic])[topic])
        chase = Chase(site, outbox)
        events.extend(chase.task(folds.task(events)))
        events.extend(chase.task(folds.task(events)))

    site.send(compose)
    return folds.task(events)


class Chase:
    """One pass, under the state lock. Without an outbox it only says what it would do."""

    def __init__(self, site: Site, outbox: Outbox | None) -> None:
        self._site, self._outbox = site, outbox
        self.fleet = fleet = site.fleet()
        self.order = fleet.policy.arbiters(fleet.voters)
        self.actions: list[Action] = []
        self.longest_wait_s = 0.0
        self._unpinned = Rules(fleet.policy.pinned(fleet.voters))
        self._speaks = arbiter.speaks_for_all(fleet.speakers, site.me, fleet.since_tick_s, fleet.down_s)
        self._stalled: list[tuple[DecisionState, Event, float]] = []

    def arbiter(self, order: Sequence[str], waited_s: float, down_s: float | None = None) -> str | None:
        fleet = self.fleet
        return arbiter.arbiter(order, fleet.me, fleet.silent_s, fleet.down_s if down_s is None else down_s, waited_s)

    def everything(self) -> None:
        now_s = self.fleet.now_s
        self._each(self._site.decisions.due(now_s), lambda events: self._decision(folds.decision(events)))
        if self._stalled and self._speaks:
            from twinrail.node import stalls

            self.actions += stalls.chase(self._site, self.fleet, self._outbox, self._stalled)
        self._handover()
        self.actions += attention.chase(self._site, self.fleet, self._outbox, self._speaks)
        self.actions += upkeep.chase(self._site, self.fleet, self._outbox)
        self._each(self._site.messages.due(now_s), self._task_to_its_end)
        if self._outbox:
            attention.hand_over(self._site, self.fleet, self._outbox)

    def _each(self, topics: Iterable[tuple[str, list[Event]]], step: Callable[[list[Event]], None]) -> None:
        """One topic that cannot be answered does not hold up the rest."""
        for topic, events in topics:
            try:
                step(events)
            except BadInput as error:
                self._site.warn(f"#{short(topic)} cannot be chased: {error}")

    def _task_to_its_end(self, events: list[Event]) -> None:
        added = self.task(folds.task(events))
        if added and added[-1].type == "MOVE":
            self.task(folds.task(events + added))

    def task(self, state: TaskState) -> list[Event]:
        timer = task_drafts.timer(state)
        if timer is None:
            return self._write(MESSAGES, state.id, task_drafts.give_up(state) if self._speaks else [])
        silent_s = self._age_s(timer[0])
        if timer[0].flag("behind"):
            silent_s = min(silent_s, self.fleet.sightings.known_s(f"ack:{timer[0].hash[:16]}"))
        if silent_s < timer[1]:
            return []
        # No agent may ACK during a stop, so waiting tasks would be moved on until nobody was left.
        stopped = (ALL, state.task.text("to"))
        if state.status == SENT and any(stop.text("to") in stopped for stop in self._site.messages.stops()):
            return []
        me, waited_s = self._site.me, self._age_s(state.task)
        # An arbiter that is live but never ticks must not leave a task hanging for ever.
        last_resort = self._speaks and silent_s >= timer[1] + self.fleet.down_s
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
        passive = judge not in (None, self._site.me) and self._speaks
        if passive and self.fleet.sightings.known_s(f"due:{timer[0].hash[:16]}") >= rules.leader_down_s:
            judge = None
        if judge == self._site.me:
            from twinrail.node.risks import overlooked_risks

            risky = duties.gate(state, overlooked_risks(self._site, self.fleet, state))
            self._write(DECISIONS, state.id, risky or duties.settle_alone(state, judge, waited_s))
        elif judge is None and self._speaks:
            self._write(DECISIONS, state.id, duties.timed_out(state, waited_s))

    def _handover(self) -> None:
        """Say so when the arbiter is not the one that was last announced. Before any notice, that is the first."""
        fleet, me = self.fleet, self._site.me
        order = [name for name in self.order if name in fleet.silent_s or name == me]
        holder = self.arbiter(order, 0.0)
        if not (self._outbox and self._speaks and holder):
            return
        number, notices = episodes.latest(self._site, ["arbiter"])["arbiter"]
        last = notices[-1].text("arbiter") if notices else order[0]
        if holder == last or (fleet.may_have_slept and (holder != me or sum(map(fleet.is_live, fleet.members)) == 1)):
            return
        if holder == order[0]:
            text = f"the arbiter role returns to {holder}"
        else:
            passed = ", ".join(order[: order.index(holder)])
            text = f"the arbiter role moves to {holder}: no sign of {passed} for {minutes(fleet.down_s)}"
        self._outbox.add(MESSAGES, episodes.notice("arbiter", number + 1, holder, to=[ALL], arbiter=holder, text=text))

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
        return (
            [self._outbox.add(ledger, attention.for_sending(self._site, draft)) for draft in drafts]
            if self._outbox
            else []
        )
