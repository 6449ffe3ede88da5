"""One pass of the monitor: tick, check, say each finding once for the whole fleet, and sweep up after a return."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from twinrail.fleet.scheduling import trim_log
from twinrail.fleet.shared_files import presence_path
from twinrail.node.context import Context
from twinrail.node.operations import notices
from twinrail.node.operations.findings import CUT_OFF, NAME, Findings, Memory, memory_file
from twinrail.node.operations.machine_setup import publish_device
from twinrail.node.operations.notices import Episode
from twinrail.node.operations.tick import tick
from twinrail.node.operations.views import Report
from twinrail.node.transaction import Transaction
from twinrail.protocol import alerts
from twinrail.protocol.alerts import REMIND_EVERY_S, Speakers, Watch
from twinrail.protocol.decisions.state import LEADER_DOWN_MIN
from twinrail.protocol.errors import BadInput, Problem, StorageError, as_problem
from twinrail.protocol.event_types import Notice
from twinrail.protocol.events import MESSAGES
from twinrail.protocol.mail.letters import MAX_TOPICS_PER_EVENT
from twinrail.protocol.record import Record
from twinrail.rails.health import FOLDER, SYNC, rail_is_down
from twinrail.system.files import describe
from twinrail.system.processes import Child, split_command

SWEEP_S = 120.0
TURN_WAIT_S = 240.0
IN_FLIGHT_S = 15 * 60.0
_MAY_BE_IN_FLIGHT = ("gap", "not-downloaded", "unreadable")
_PROBLEMS_NAMED = 3


def monitor(context: Context) -> Report:
    """Passes take turns, so that each finds what the one before it said."""
    lock = context.state.named_lock("monitor")
    if not lock.acquire(TURN_WAIT_S):
        what = f"an earlier pass of the monitor on {context.machine} has not ended in {TURN_WAIT_S:.0f} s"
        return Report([Problem("monitor-busy", what, "check for a share that hangs, and end that process")])
    try:
        return Report(_pass(context))
    except (BadInput, StorageError) as error:
        return Report([as_problem(error)])
    finally:
        lock.release()


def _pass(context: Context) -> list[Problem]:
    file = memory_file(context.state)
    memory = file.read()
    found = _tick_and_check(context, memory)
    damage = _lasting(context.receiver.problems(), memory, context.clock())
    problems = found.problems + damage
    if context.settings.dry:
        return problems
    if found.sync.device_id and not found.own:
        publish_device(context, found.sync.device_id)
    _follow_returns(found, memory)
    announcer = Announcer(found, memory)
    with context.write(MESSAGES, fresh=True) as tx:
        announcer.tell_of_outages(tx)
        announcer.tell_of_damage(tx, damage)
    with context.writer.after_storing():
        trim_log(context.state)
    # Without its memory, every pass begins each wait anew, and an outage is never announced.
    file.write(memory, warn=lambda fault: problems.append(as_problem(StorageError(fault))))
    if memory.sweep:
        if fault := _sweep(context.settings.sweeper_cmd):
            fix = "run it by hand to see why; each pass tries it again"
            return [*problems, Problem("sweeper", f"CONFLICT_SWEEPER_CMD {fault}", fix)]
        file.write(memory.replace(sweep=False), warn=context.warn)
    return problems


def _tick_and_check(context: Context, memory: Memory) -> Findings:
    dry, began_s, slip = context.settings.dry, context.clock(), None
    try:
        tick(context, dry)
    except BadInput as error:
        slip = as_problem(error)
    found = Findings(context.settings, context.fleet(), context.folder, context.bus, memory)
    found.settings = found.settings or slip
    shown = found.fleet.folder_presence.get(context.machine)
    if not (dry or NAME in found.own or (shown and shown.seen_s >= began_s - 1)):
        what = f"{context.machine} cannot write {context.folder.join(presence_path(context.machine))}, so it looks dead"
        found.own.setdefault(FOLDER, Problem("folder", what, "fix its permissions, or free some space"))
    return found


def _lasting(problems: list[Problem], memory: Memory, now_s: float) -> list[Problem]:
    """What is wrong in the ledgers, less what a sync that is under way would explain."""
    doubtful = [each.what for each in problems if each.kind in _MAY_BE_IN_FLIGHT]
    memory.in_flight = first_s = {what: min(now_s, memory.in_flight.get(what, now_s)) for what in doubtful}
    return [each for each in problems if each.what not in first_s or now_s - first_s[each.what] >= IN_FLIGHT_S]


def _follow_returns(found: Findings, memory: Memory) -> None:
    """A sleeper's waking counts, and so does this machine's own return: conflict copies are made then."""
    if found.contacts:
        memory.sweep = memory.sweep or any(each.name in memory.away and not each.away for each in found.contacts)
        memory.away = [each.name for each in found.contacts if each.away]
    elif found.blind and not found.settings:
        memory.away = list(memory.peers)


def _sweep(command: str) -> str:
    """Why it failed, if it did. Neither the command nor its output is quoted: both may hold tokens."""
    if not command:
        return ""
    try:
        with Child(split_command(command, "it")) as child:
            code = child.wait(SWEEP_S)
    except OSError as error:
        return f"could not be started ({describe(error)})"
    except (BadInput, ValueError):
        return "is not a command line"
    if code is None:
        return f"did not end in {SWEEP_S:.0f} s and was stopped"
    return f"exited with code {code}" if code else ""


class _Due(Record):
    watch: Watch
    episode: Episode
    notice: Notice


class Announcer:
    """Says each finding once, by one machine, however many see it in the same second.

    It serves one pass, and brings the timers in `memory` up to date.
    """

    def __init__(self, found: Findings, memory: Memory) -> None:
        self._found, self._fleet, self._memory = found, found.fleet, memory
        self._speakers = _speakers(found)
        self._was_due_s, memory.due = memory.due, {}

    def tell_of_outages(self, tx: Transaction) -> None:
        """What falls due in one pass most likely has one cause, so each step of it is one notice."""
        watches = _watches(self._found)
        episodes = notices.latest(tx, watches)
        due = self._all_due(tx, watches, episodes, early=False)
        if any(each.notice.step == alerts.REMIND for each in due):
            due = self._all_due(tx, watches, episodes, early=True)
        mended = [self._close(watch, episodes[name]) for name, watch in watches.items() if not watch.problem]
        tx.add(*_merged([*due, *filter(None, mended)]))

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

    def _all_due(
        self, tx: Transaction, watches: Mapping[str, Watch], episodes: Mapping[str, Episode], *, early: bool
    ) -> list[_Due]:
        due = (self._go_on(tx, watch, episodes[name], early) for name, watch in watches.items() if watch.problem)
        return [each for each in due if each]

    def _go_on(self, tx: Transaction, watch: Watch, episode: Episode, early: bool) -> _Due | None:
        now_s, since, subject = self._fleet.now_s, self._memory.since, episode.subject
        since[subject] = min(now_s, since.get(subject, now_s))
        if not alerts.is_open(episode.notices):
            episode = episode.following()
        age_s = self._fleet.sightings.event_age_s
        due = alerts.due_notice(watch, now_s - since[subject], episode.notices, age_s, early=early)
        if due is None:
            return None
        timer = f"{subject}:{episode.number}:{_saying(due)}"
        if watch.shared and not self._speakers.has_turn(self._due_for_s(timer), watch.peer):
            return None
        if watch.rail and due.step == alerts.DOWN:
            has_turn = self._speakers.has_turn_at_own_fault(self._due_for_s(timer))
            if not has_turn or self._told_by_a_peer(tx, watch, due):
                return None
        return _Due(watch, episode, due)

    def _told_by_a_peer(self, tx: Transaction, watch: Watch, due: Notice) -> bool:
        """Whether a machine that is up has told the human that the same rail fails in the same way there."""
        said_here, fleet = rail_is_down(watch.rail, tx.machine), self._fleet
        peers = {_rail_subject(name, watch.rail): name for name in fleet.silent_s if fleet.is_live(name)}
        return any(
            due.text.replace(said_here, rail_is_down(watch.rail, peers[subject]), 1) in episode.notices[0].text
            for subject, episode in notices.latest(tx, peers).items()
            if alerts.is_open(episode.notices)
        )

    def _close(self, watch: Watch, episode: Episode) -> _Due | None:
        said, saw_it = episode.notices, self._memory.since.pop(episode.subject, None) is not None
        if not (alerts.is_open(said) and self._speakers.may_close(watch, said[-1].actor, saw_it=saw_it)):
            return None
        return _Due(watch, episode, alerts.closing_notice(watch, self._fleet.sightings.event_age_s(said[0])))

    def _due_for_s(self, saying: str) -> float:
        now_s = self._fleet.now_s
        self._memory.due[saying] = due_s = min(now_s, self._was_due_s.get(saying, now_s))
        return now_s - due_s


def _merged(due: Sequence[_Due]) -> Iterator[Notice]:
    """What only this machine sees is kept apart, so that two machines which say the rest at once make one letter."""
    steps: dict[tuple[bool, str], list[_Due]] = {}
    for each in due:
        step = _saying(each.notice) if each.notice.step == alerts.NUDGE else each.notice.step
        steps.setdefault((each.watch.shared, step), []).append(each)
    for alike in steps.values():
        for start in range(0, len(alike), MAX_TOPICS_PER_EVENT):
            some = alike[start : start + MAX_TOPICS_PER_EVENT]
            said = alerts.together([(each.watch, each.notice) for each in some])
            yield notices.notice_of([each.episode for each in some], _saying(said), said)


def _saying(notice: Notice) -> str:
    return notice.step if notice.step == alerts.BACK else f"{notice.step}:{notice.number}"


def _rail_subject(machine: str, rail: str) -> str:
    return f"{machine}/rail/{rail}"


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
        recovery = f"the {name} rail on {machine} works again"
        watches[_rail_subject(machine, name)] = Watch(problem, recovery, REMIND_EVERY_S, rail=name)
    if found.contacts and not (found.blind and found.fleet.may_have_slept):
        watches[f"{machine}/{CUT_OFF}"] = Watch(own.get(CUT_OFF), f"{machine} reaches its peers again", grace_s)
    for peer in () if found.blind else found.contacts:
        name, problem = peer.name, found.peers.get(peer.name)
        paused = problem if peer.paused else None
        watches[f"{machine}/paused/{name}"] = Watch(paused, f"{name} is no longer paused on {machine}", grace_s)
        if not (paused or (peer.sleeper and peer.problem)):
            watches[f"peer/{name}"] = Watch(problem, f"{name} is back", grace_s, shared=True, peer=name)
    return watches
