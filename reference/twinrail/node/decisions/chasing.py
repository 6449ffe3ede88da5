"""The decisions' part of a tick: timeouts, trouble, and reminders of what stands still."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from twinrail.fleet.fleet import FleetView
from twinrail.node.decisions.views import ask_view, with_the_human
from twinrail.node.operations.notices import ages_s, digest, tell_human
from twinrail.node.operations.views import Action, action_of
from twinrail.node.transaction import Transaction
from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions.duties import Stall
from twinrail.protocol.decisions.fold import fold
from twinrail.protocol.decisions.state import AGREED, COMMITTED, DecisionState, Rules
from twinrail.protocol.errors import BadInput, check_complete
from twinrail.protocol.event_types import Commit, Notice
from twinrail.protocol.events import Draft, Event, Timer
from twinrail.protocol.mail.letters import MAX_TOPICS_PER_EVENT
from twinrail.protocol.names import MAX_NAME_CHARS
from twinrail.protocol.text import HEADLINE_CHARS, minutes, one_line, short

_COMMAND_CHARS = 280


class DecisionChase:
    """One pass over the decisions that are due."""

    def __init__(self, tx: Transaction, overlooked_risks: Callable[[DecisionState], list[str]]) -> None:
        self._tx, self._fleet, self._overlooked_risks = tx, tx.fleet, overlooked_risks
        self._classic_rules = Rules(tx.fleet.policy.pinned(tx.fleet.voters))
        self._stalls: dict[tuple[tuple[str, ...], str], list[Stall]] = {}
        """By who is told, and by project."""
        self.longest_wait_s = 0.0

    def run(self, only: str = "") -> list[Action]:
        """`only` is the id of the one decision to chase."""
        actions = []
        for topic, events in self._tx.decisions.due(self._fleet.now_s):
            if only not in ("", topic):
                continue
            try:
                state = fold(events)
                actions += self._chase(state) if state else self._tell_of_orphan(topic, events)
            except BadInput as error:
                self._tx.warn(f"#{short(topic)} cannot be chased: {error}")
        for (to, project), stalls in self._stalls.items():
            actions += self._tell_of(to, project, stalls)
        return actions + self._tell_of_moved_commits()

    def _tell_of_moved_commits(self) -> list[Action]:
        """Whichever machine saw it speaks, since the others may have got the events in another order."""
        actions = []
        for topic, problem in self._tx.decisions.moved_commits().items():
            marker, text = f"~moved:{digest(problem.what)}", f"{problem.what}; {problem.fix}"
            if not self._tx.messages.events_of(marker):
                tell_human(self._tx, text, [marker])
                actions.append(Action(topic, "alert", text))
        return actions

    def _chase(self, state: DecisionState) -> list[Action]:
        fleet = self._fleet.reading(state.root.event)
        drafts = self._due(fleet, state) + (failure_notices(self._tx, state) if fleet.speaks_for_all else [])
        self._tx.add(*drafts)
        return [_action(state.id, draft) for draft in drafts]

    def _due(self, fleet: FleetView, state: DecisionState) -> list[Draft]:
        rules = self._classic_rules if state.root.event.classic else state.rules
        trouble, timer = duties.trouble(state, rules), duties.timer(state, rules)
        if trouble or timer is None:
            return trouble if fleet.speaks_for_all else []
        waiting = duties.waiting_commits(state)
        waited_s = self._incomplete_s(timer.since) if waiting else fleet.sightings.waited_s(timer.since)
        if waited_s < timer.limit_s:
            return []
        if state.status in (AGREED, COMMITTED) and not waiting:
            self._collect_stall(fleet, state, timer, waited_s)
            return []
        self.longest_wait_s = max(self.longest_wait_s, waited_s)
        judge = self._judge(fleet, rules, timer, waited_s) if duties.may_be_settled(state) else None
        if judge == self._tx.machine and self._may_lack_an_objection(state):
            if not self._has_had_time(rules, timer):
                return []
            judge = None
        if judge == self._tx.machine:
            return self._settle(state, timer)
        return duties.timed_out(state, waited_s) if judge is None and fleet.speaks_for_all else []

    def _settle(self, state: DecisionState, timer: Timer) -> list[Draft]:
        """Silence is consent only for the time that this machine can vouch for."""
        vouched_s = self._fleet.sightings.vouched_s(timer.since, self._fleet.installed_s)
        if vouched_s < timer.limit_s:
            return []
        question = duties.needed_question(state, self._overlooked_risks(state))
        return question or duties.settle_alone(state, self._tx.machine, vouched_s)

    def _incomplete_s(self, commit: Event) -> float:
        """How long what it rests on has been missed here. An old commit may be only a moment ahead of that."""
        return self._fleet.sightings.known_s(f"incomplete:{commit.hash[:16]}")

    def _judge(self, fleet: FleetView, rules: Rules, timer: Timer, waited_s: float) -> str | None:
        """The arbiter, unless it is live but never ticks, which must not leave a decision hanging for ever."""
        judge = fleet.arbiter(waited_s, rules.arbiter_order, rules.leader_down_s)
        if judge in (None, self._tx.machine) or not fleet.speaks_for_all:
            return judge
        return None if self._has_had_time(rules, timer) else judge

    def _has_had_time(self, rules: Rules, timer: Timer) -> bool:
        """Whether the arbiter has had long enough, so that the human is asked instead."""
        return self._fleet.sightings.known_s(f"due:{timer.since.hash[:16]}") >= rules.leader_down_s

    def _may_lack_an_objection(self, state: DecisionState) -> bool:
        missing = self._tx.missing.anything(state.events) + self._tx.missing.every_rail()
        if refusal := check_complete(missing, f"settle #{short(state.id)} as unopposed", "an objection"):
            self._tx.warn(str(refusal))
        return bool(missing)

    def _collect_stall(self, fleet: FleetView, state: DecisionState, timer: Timer, waited_s: float) -> None:
        tx = self._tx
        if fleet.speaks_for_all and (
            stall := duties.stall(state, timer, waited_s, partial(ages_s, tx), fleet.members, tx.machine)
        ):
            self._stalls.setdefault((stall.to, state.project), []).append(stall)

    def _tell_of_orphan(self, topic: str, events: Sequence[Event]) -> list[Action]:
        """Without its PROPOSE there is no decision to ask about, so this is a notice."""
        timer = duties.orphan_timer(events)
        if timer is None or self._incomplete_s(timer.since) < timer.limit_s:
            return []
        marker = f"~orphan:{timer.since.hash[:16]}"
        if not self._fleet.reading(timer.since).speaks_for_all or self._tx.messages.events_of(marker):
            return []
        text = f"#{one_line(short(topic), 40)}: {duties.describe_orphan(timer.since)}; see `twinrail doctor`"
        tell_human(self._tx, text, [marker])
        return [Action(topic, "alert", text)]

    def _tell_of(self, to: Sequence[str], project: str, stalls: Sequence[Stall]) -> list[Action]:
        for start in range(0, len(stalls), MAX_TOPICS_PER_EVENT):
            some = stalls[start : start + MAX_TOPICS_PER_EVENT]
            lead = "reminder" if to else f"{len(some)} stalled despite a reminder (see `twinrail list`)"
            text, markers = f"{lead}: " + "\n".join(each.line for each in some), [each.marker for each in some]
            self._tx.add(
                Notice(topic=self._tx.new_id(), to=to, human=not to, text=text, topics=markers, project=project)
            )
        return [Action(each.decision_id, "remind" if to else "alert", each.line) for each in stalls]


def failure_notices(tx: Transaction, state: DecisionState) -> list[Draft]:
    """Those that nobody has written yet."""
    notices = [duties.failure_notice(state, each) for each in state.failures]
    return [each for each in notices if not tx.messages.events_of(each.topic)]


def remind_human(tx: Transaction) -> list[Action]:
    """At most one message a tick. Where the machine that speaks for all is outdated, it covers what that skips."""
    overdue = [
        state
        for state in with_the_human(tx.decisions)
        if state.open_escalations and _waited_s(tx, state) >= duties.REMIND_AFTER_S
        if tx.fleet.reading(state.root.event).speaks_for_all
    ]
    series = "" if tx.fleet.speaks_for_all else "skipped:"
    reminder = duties.for_the_human(overdue, partial(ages_s, tx), tx.fleet.now_s, series)
    if reminder.decisions:
        lines = [question_line(tx, state) for state in reminder.decisions]
        tell_human(tx, _fit(reminder.lead, lines), reminder.markers)
    return [Action(state.id, "alert", reminder.lead) for state in reminder.decisions]


def question_line(tx: Transaction, state: DecisionState) -> str:
    """Short, and enough to answer by."""
    ask = ask_view(tx.ledgers, state)
    at_a_terminal = f"Yes: {ask.yes}. No: {ask.no}" if ask.no else ask.yes
    is_cut = ask.command and not ask.command.fits(_COMMAND_CHARS)
    how = f"Reply ok {ask.reply} or no {ask.reply}" if ask.reply and not is_cut else at_a_terminal
    what = f'#{one_line(short(ask.id), 40)} "{one_line(ask.position, 100)}" from {one_line(ask.author, 40)}'
    if ask.command:
        what = f"#{one_line(short(ask.id), 40)} {ask.command.question(_COMMAND_CHARS)}"
    what += f" in {one_line(ask.project, MAX_NAME_CHARS)}" if ask.project else ""
    return f"{what}, for {minutes(_waited_s(tx, state))}: {one_line(ask.why[-1], 80)}. {how}."


def _waited_s(tx: Transaction, state: DecisionState) -> float:
    return tx.fleet.sightings.event_age_s(duties.waits_since(state))


def _fit(lead: str, lines: Sequence[str]) -> str:
    """As many as a chat line holds whole."""
    text = lead
    for count, line in enumerate(lines):
        if len(text) + len(line) > HEADLINE_CHARS - 50:
            return f"{text}\n{len(lines) - count} more: twinrail asks"
        text += f"\n{line}"
    return text


def _action(topic: str, draft: Draft) -> Action:
    reason = "by override: unopposed at tier 0" if isinstance(draft, Commit) else draft.text
    return action_of(topic, draft, reason)
