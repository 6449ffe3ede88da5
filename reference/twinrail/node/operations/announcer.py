"""What the monitor says of its findings: each thing once, by one machine, however many see it in the same second."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from twinrail.node.context import Context
from twinrail.node.operations import notices as episodes
from twinrail.node.operations.findings import SETTINGS, Findings
from twinrail.node.transaction import Transaction
from twinrail.protocol import alerts as outage
from twinrail.protocol import arbiter
from twinrail.protocol.decisions.state import LEADER_DOWN_MIN
from twinrail.protocol.errors import Problem
from twinrail.protocol.event_types import Notice
from twinrail.protocol.events import Draft, Event, legacy_draft
from twinrail.protocol.mail.letters import MAX_TOPICS_PER_EVENT
from twinrail.protocol.names import ALL
from twinrail.protocol.record import Record
from twinrail.protocol.text import minutes
from twinrail.rails.health import FOLDER, SYNC

TURN_S = 10 * 60.0
"""How long each machine leaves a notice to those before it in the order: more than a pass and a slow sync."""
_PROBLEMS_NAMED = 3


class _Watch(Record):
    """One thing that can go wrong and come right."""

    problem: Problem | None
    recovery: str
    grace_s: float = 0.0
    shared: bool = False
    """Other machines see it too."""
    peer: str = ""


class Announcer:
    def __init__(self, context: Context, found: Findings, damage: Sequence[Problem], memory: dict[str, Any]) -> None:
        self._context, self._found, self._damage, self._fleet = context, found, damage, found.fleet
        self._since_s: dict[str, float] = memory.setdefault("since", {})
        self._was_due_s: dict[str, float] = memory.get("due", {})
        self._due_s = memory["due"] = dict[str, float]()
        self._away = {each.name for each in found.contacts if each.away}
        fleet = found.fleet
        if found.settings:
            self._order, self._down_s, self._grace_s = sorted(fleet.presence), 60.0 * LEADER_DOWN_MIN, 0.0
        else:
            self._order = list(fleet.speakers)
            self._down_s, self._grace_s = fleet.down_s, 60 * fleet.policy.grace_min
            # A sleeper may have gone to sleep since its last tick, so it speaks last.
            self._order.sort(key=lambda name: name in fleet.members and fleet.members[name].sleeper)

    def compose(self, tx: Transaction) -> None:
        self._context.messages.refresh()
        watches = self._watches()
        for subject, episode in episodes.latest(tx.messages, self._context.state, watches).items():
            number, notices = episode.number, list(episode.notices)
            draft = self._next(subject, watches[subject], number, notices if outage.is_open(notices) else [])
            if draft:
                tx.add(draft)
        if draft := self._news_of_damage():
            tx.add(draft)

    def _watches(self) -> dict[str, _Watch]:
        """What cannot be seen at this pass is left out, and so neither begins nor ends."""
        found, me, grace_s = self._found, self._context.machine, self._grace_s
        # With no other rail to say it on, the bus has told the human of a dead folder itself.
        told = self._context.folder.fault() and all(cursor.alerts for cursor in self._context.bus.cursors)
        folder_grace_s = outage.REMIND_EVERY_S if told else grace_s
        watches = {
            SETTINGS: _Watch(found.settings, "the fleet's settings can be read again", shared=True),
            f"{me}/{FOLDER}": _Watch(found.own.get(FOLDER), f"the bus folder on {me} works again", folder_grace_s),
            f"{me}/{SYNC}": _Watch(found.own.get(SYNC), f"Syncthing on {me} works again", grace_s),
            f"{me}/name": _Watch(found.own.get("name"), f"only one machine uses the name {me} now"),
        }
        for name in (cursor.rail.name for cursor in self._context.bus.cursors):
            # The bus has told the other rails at once. The human hears of an outage that lasts.
            recovery = f"the {name} rail on {me} works again"
            watches[f"{me}/rail/{name}"] = _Watch(found.rails.get(name), recovery, outage.REMIND_EVERY_S)
        if found.contacts and not (found.blind and self._fleet.may_have_slept):
            watches[f"{me}/cut-off"] = _Watch(found.own.get("cut-off"), f"{me} reaches its peers again", grace_s)
        for each in () if found.blind else found.contacts:
            name, problem = each.name, found.peers.get(each.name)
            paused = problem if problem and problem.kind == "peer-paused" else None
            watches[f"{me}/paused/{name}"] = _Watch(paused, f"{name} is no longer paused on {me}", grace_s)
            if not (paused or (each.sleeper and each.problem)):
                watches[f"peer/{name}"] = _Watch(problem, f"{name} is back", grace_s, shared=True, peer=name)
        return watches

    def _next(self, subject: str, watch: _Watch, number: int, notices: list[Notice]) -> Draft | None:
        now_s, problem = self._fleet.now_s, watch.problem
        if problem is None:
            saw_it = self._since_s.pop(subject, None) is not None
            if not (notices and self._may_close(watch, notices[-1].actor, saw_it)):
                return None
            text = f"{watch.recovery}, after {minutes(self._age_s(notices[0]))}"
            return episodes.Episode(subject, number).notice(
                outage.BACK, Notice(step=outage.BACK, to=[ALL], human=True, text=text)
            )
        self._since_s[subject] = since_s = min(now_s, self._since_s.get(subject, now_s))
        due = outage.next_step(notices, self._age_s, nudges=bool(watch.peer))
        if due is None or now_s - since_s < watch.grace_s:
            return None
        (step, count), number = due, number + (not notices)
        if watch.shared and not self._my_turn(f"{subject}:{number}:{step}:{count}", watch.peer):
            return None
        lead, to = "", [ALL]
        if step == outage.NUDGE:
            lead, to = f"nudge {count} of {outage.MAX_NUDGES}: ", [watch.peer]
        elif step == outage.REMIND:
            lead, to = f"still so after {minutes(self._age_s(notices[0]))}: ", []
        text, human = f"{lead}{problem.what}; {problem.fix}", step != outage.NUDGE
        return episodes.Episode(subject, number).notice(
            f"{step}:{count}", Notice(step=step, number=count, to=to, human=human, text=text)
        )

    def _may_close(self, watch: _Watch, teller: str, saw_it: bool) -> bool:
        """Whoever told of an outage tells of its end. Two machines that see it differently would never stop."""
        if teller == self._context.machine:
            return True
        gone = self._fleet.silent_s.get(teller, self._down_s) >= self._down_s or (saw_it and teller in self._away)
        return watch.shared and gone and self._place(watch.peer) == 0

    def _my_turn(self, saying: str, peer: str = "") -> bool:
        """The first machine speaks at once. The next does if that came to nothing, as when the first only ticks."""
        now_s = self._fleet.now_s
        self._due_s[saying] = due_s = min(now_s, self._was_due_s.get(saying, now_s))
        return now_s - due_s >= self._place(peer) * TURN_S

    def _place(self, peer: str) -> int:
        order = [name for name in self._order if name != peer and name not in self._away]
        return arbiter.place_in_line(order, self._context.machine, self._fleet.since_tick_s, self._down_s)

    def _news_of_damage(self) -> Draft | None:
        """It is there for good, so the human hears of it once, with no reminders."""
        markers = {f"~damage:{sha256(x.what.encode(errors='replace')).hexdigest()[:32]}": x for x in self._damage}
        told = self._context.messages.load(list(markers))
        new = [marker for marker in markers if marker not in told][:MAX_TOPICS_PER_EVENT]
        if not (new and self._my_turn("damage")):
            return None
        named = [markers[marker].what for marker in new[:_PROBLEMS_NAMED]]
        named += [f"and {len(new) - len(named)} more"] if len(new) > len(named) else []
        text = f"{'; '.join(named)}; see `twinrail doctor` on {self._context.machine}"
        return legacy_draft(
            "NOTICE", {"topic": self._context.new_id(), "topics": new, "to": [], "human": True, "text": text}
        )

    def _age_s(self, event: Event) -> float:
        return self._fleet.sightings.event_age_s(event)
