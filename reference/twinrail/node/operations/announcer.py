"""What the monitor says of its findings: each thing once, by one machine, however many see it in the same second."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.node.operations import notices
from twinrail.node.operations.findings import CUT_OFF, NAME, Findings, Memory
from twinrail.node.transaction import Transaction
from twinrail.protocol import alerts
from twinrail.protocol.alerts import REMIND_EVERY_S, Speakers, Watch
from twinrail.protocol.decisions.state import LEADER_DOWN_MIN
from twinrail.protocol.errors import Problem
from twinrail.protocol.event_types import Notice
from twinrail.protocol.mail.letters import MAX_TOPICS_PER_EVENT
from twinrail.rails.health import FOLDER, SYNC

_PROBLEMS_NAMED = 3


class Announcer:
    """For one pass. It brings the timers in `memory` up to date."""

    def __init__(self, found: Findings, memory: Memory) -> None:
        self._found, self._fleet, self._memory = found, found.fleet, memory
        self._speakers = _speakers(found)
        self._was_due_s, memory.due = memory.due, {}

    def tell_of_outages(self, tx: Transaction) -> None:
        watches = _watches(self._found)
        for subject, episode in notices.latest(tx, watches).items():
            watch = watches[subject]
            if notice := self._go_on(watch, episode) if watch.problem else self._close(watch, episode):
                tx.add(notice)

    def tell_of_damage(self, tx: Transaction, damage: Sequence[Problem]) -> None:
        """It is there for good, so the human hears of it once, with no reminders."""
        markers = {f"~damage:{notices.digest(each.what)}": each for each in damage}
        told = tx.messages.load(list(markers))
        new = [marker for marker in markers if marker not in told][:MAX_TOPICS_PER_EVENT]
        if new and self._speakers.has_turn(self._due_for_s("damage")):
            named = [markers[marker].what for marker in new[:_PROBLEMS_NAMED]]
            named += [f"and {len(new) - len(named)} more"] if len(new) > len(named) else []
            text = f"{'; '.join(named)}; see `twinrail doctor` on {tx.machine}"
            tx.add(Notice(topic=tx.new_id(), topics=new, to=[], human=True, text=text))

    def _go_on(self, watch: Watch, episode: notices.Episode) -> Notice | None:
        now_s, since, subject = self._fleet.now_s, self._memory.since, episode.subject
        since[subject] = min(now_s, since.get(subject, now_s))
        if not alerts.is_open(episode.notices):
            episode = episode.following()
        due = alerts.due_notice(watch, now_s - since[subject], episode.notices, self._fleet.sightings.event_age_s)
        if due is None:
            return None
        saying = f"{due.step}:{due.number}"
        timer = f"{subject}:{episode.number}:{saying}"
        if watch.shared and not self._speakers.has_turn(self._due_for_s(timer), watch.peer):
            return None
        return episode.notice(saying, due)

    def _close(self, watch: Watch, episode: notices.Episode) -> Notice | None:
        said, saw_it = episode.notices, self._memory.since.pop(episode.subject, None) is not None
        if not (alerts.is_open(said) and self._speakers.may_close(watch, said[-1].actor, saw_it=saw_it)):
            return None
        return episode.notice(alerts.BACK, alerts.closing_notice(watch, self._fleet.sightings.event_age_s(said[0])))

    def _due_for_s(self, saying: str) -> float:
        now_s = self._fleet.now_s
        self._memory.due[saying] = due_s = min(now_s, self._was_due_s.get(saying, now_s))
        return now_s - due_s


def _speakers(found: Findings) -> Speakers:
    fleet, away = found.fleet, {each.name for each in found.contacts if each.away}
    if found.settings:
        order, down_s = sorted(fleet.presence), 60.0 * LEADER_DOWN_MIN
    else:
        # A sleeper may have gone to sleep since its last tick, so it speaks last.
        order = sorted(fleet.speakers, key=lambda name: name in fleet.members and fleet.members[name].sleeper)
        down_s = fleet.down_s
    return Speakers(fleet.machine, order, away, fleet.silent_s, fleet.since_tick_s, down_s)


def _watches(found: Findings) -> dict[str, Watch]:
    """By subject. What cannot be seen at this pass is left out, and so neither begins nor ends."""
    machine, own = found.fleet.machine, found.own
    grace_s = 0.0 if found.settings else 60 * found.fleet.policy.grace_min
    folder_grace_s = REMIND_EVERY_S if found.human_knows_of_folder else grace_s
    watches = {
        "settings": Watch(found.settings, "the fleet's settings can be read again", shared=True),
        f"{machine}/{FOLDER}": Watch(own.get(FOLDER), f"the bus folder on {machine} works again", folder_grace_s),
        f"{machine}/{SYNC}": Watch(own.get(SYNC), f"Syncthing on {machine} works again", grace_s),
        f"{machine}/{NAME}": Watch(own.get(NAME), f"only one machine uses the name {machine} now"),
    }
    for name, problem in found.rails.items():
        # The bus has told the other rails at once. The human hears of an outage that lasts.
        watches[f"{machine}/rail/{name}"] = Watch(problem, f"the {name} rail on {machine} works again", REMIND_EVERY_S)
    if found.contacts and not (found.blind and found.fleet.may_have_slept):
        watches[f"{machine}/{CUT_OFF}"] = Watch(own.get(CUT_OFF), f"{machine} reaches its peers again", grace_s)
    for peer in () if found.blind else found.contacts:
        name, problem = peer.name, found.peers.get(peer.name)
        paused = problem if peer.paused else None
        watches[f"{machine}/paused/{name}"] = Watch(paused, f"{name} is no longer paused on {machine}", grace_s)
        if not (paused or (peer.sleeper and peer.problem)):
            watches[f"peer/{name}"] = Watch(problem, f"{name} is back", grace_s, shared=True, peer=name)
    return watches
