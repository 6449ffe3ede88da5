"""The fleet as its operator sees it: the machines, the arbiter, the approval gate, and what nobody else will see to."""

from __future__ import annotations

from twinrail.fleet.fleet import FleetView
from twinrail.node.browse.views import Outlook, Peer
from twinrail.node.context import Context
from twinrail.node.decisions.views import state_view
from twinrail.node.history import entry
from twinrail.node.rooms import agents, directory
from twinrail.node.tasks.views import task_view
from twinrail.protocol.decisions.duties import late_words
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.state import DecisionState, has_expired
from twinrail.protocol.errors import Refused
from twinrail.protocol.events import format_time
from twinrail.protocol.projects import Sight
from twinrail.protocol.record import Record
from twinrail.protocol.tasks import state as task
from twinrail.protocol.tasks.fold import fold
from twinrail.protocol.text import short
from twinrail.protocol.topics import FAILED, TASK
from twinrail.system.local_state import DurableFile, State

MAX_LISTED = 50
SHOWN_FOR_S = 7 * 24 * 3600.0
_SCAN_ROWS = 20_000
_SCAN_TASKS = 2000


def peers(context: Context) -> list[Peer]:
    context.refresh()
    fleet, load, found = context.fleet(), context.messages.open_by_holder(), []
    joined = agents.describe(context, directory.joined(context.messages))
    for name, member in fleet.members.items():
        live, presence, silent_s = fleet.is_live(name), fleet.presence.get(name), fleet.silent_s.get(name)
        seen = None if silent_s is None else format_time(fleet.now_s - silent_s)
        since = (format_time(presence.since_s) if presence else seen) if live else None
        peer = Peer(name, live, member.capabilities, since, seen, load.get(name, 0), member.label, member.role)
        own = tuple(each for each in joined if each.name.startswith(f"{name}/"))
        found.append(peer.replace(agents=own, outdated=name in fleet.outdated))
    unlisted = [name for name in context.board.readers(fleet) if name not in fleet.members]
    return found + [Peer(name, False, [], None, None, load.get(name, 0), "", "board") for name in unlisted]


def dismissals_file(state: State) -> DurableFile[dict[str, str]]:
    """By id, the mark that the human has dismissed."""
    return DurableFile(state, "dismissed-cards", dict, "dismiss them again")


class _Untaken(Record):
    status: str
    from_s: float


class Lookout:
    """The index does not tell a task that was given up from one that failed, so this remembers what it has folded."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._looked_to = 0
        self._tasks: dict[str, _Untaken] = {}
        self._noted: dict[tuple[str, int], DecisionState] = {}
        """By id and the number of its last change."""
        self._dismissed = dismissals_file(context.state)

    def outlook(self) -> Outlook:
        context = self._context
        context.refresh(rails=False)
        fleet, trust = context.fleet(), context.ledgers.trust()
        with context.state.lock.if_possible():
            marks, dismissed = self._marks(fleet), self._dismissed.read()
            marks = {name: mark for name, mark in marks.items() if dismissed.get(name) != mark}
            names = [name for name in marks if name in self._tasks][:MAX_LISTED]
            tasks = [task_view(x) for x in map(fold, context.messages.scan(names)) if x and _is_untaken(x)]
            objected = [each for each in self._noted.values() if each.id in marks][:MAX_LISTED]
            repeating = [each for each in self._noted.values() if _repeats(each, fleet.now_s)]
        return Outlook(
            arbiter=fleet.arbiter(0.0),
            gate=trust.keyring.gate.status if trust else "unsigned",
            untaken=tasks,
            objected=[state_view(x).replace(objections=list(map(entry, late_words(x)))) for x in objected],
            more=len(marks) - len(names) - len(objected),
            marks={each: marks[each] for each in (*names, *(state.id for state in objected))},
            repeating=list(map(state_view, repeating)),
        )

    def dismiss(self, id: str, mark: str) -> None:
        context = self._context
        context.refuse_agents()
        context.refresh(rails=False)
        fleet = context.fleet()
        with context.state.lock:
            marks = self._marks(fleet)
            if marks.get(id, mark) != mark:
                raise Refused("changed", f"there is news of #{short(id)} since you saw it; read that first")
            dismissed = {**self._dismissed.read(), id: mark}
            self._dismissed.write({name: each for name, each in dismissed.items() if name in marks})

    def _marks(self, fleet: FleetView) -> dict[str, str]:
        """Of all that would be listed: the tasks, then the decisions, each with the newest first."""
        self._catch_up_on_tasks(fleet)
        self._catch_up_on_decisions()
        now_s, newest_first = self._context.clock(), sorted(self._tasks.items(), key=lambda each: -each[1].from_s)
        marks = {name: each.status for name, each in newest_first if each.from_s <= now_s}
        return marks | {x.id: f"{len(late)} late" for x in self._noted.values() if (late := late_words(x))}

    def _catch_up_on_decisions(self) -> None:
        ledger = self._context.decisions
        keys = [(row.topic, row.changed) for row in ledger.noted()]
        new = [key for key in keys if key not in self._noted]
        known = self._noted | dict(zip(new, map(fold_decision, ledger.scan([name for name, _ in new]))))
        self._noted = {key: known[key] for key in keys}

    def _catch_up_on_tasks(self, fleet: FleetView) -> None:
        ledger, since_s = self._context.messages, fleet.now_s - SHOWN_FOR_S
        top = ledger.last_change()
        # A rebuilt index counts its changes afresh.
        start = self._looked_to if self._looked_to <= top else 0
        rows = ledger.changed_between(TASK, max(start, top - _SCAN_ROWS), top + 1, _SCAN_TASKS)
        names = [row.topic for row in rows]
        if not start or top - start > _SCAN_TASKS:
            rows = ledger.still_open(TASK, top + 1, top) + ledger.ended(FAILED, Sight("", ""), since_s, top)[0]
            names = list(dict.fromkeys([*names, *self._tasks, *(row.topic for row in rows)]))
        for name, events in zip(names, ledger.scan(names)):
            self._remember(name, fold(events), fleet)
        self._looked_to = top
        self._tasks = {name: x for name, x in self._tasks.items() if x.status == task.SENT or x.from_s > since_s}

    def _remember(self, name: str, state: task.TaskState | None, fleet: FleetView) -> None:
        if state and state.leg and _is_untaken(state):
            grace_s = state.ack_s if state.status == task.SENT else 0.0
            from_s = fleet.now_s - fleet.sightings.waited_s(state.leg.starts[-1]) + grace_s
            self._tasks[name] = _Untaken(state.status, from_s)
        else:
            self._tasks.pop(name, None)


def _repeats(state: DecisionState, now_s: float) -> bool:
    answer = state.position.human
    return bool(answer and state.repeats and not state.withdrawal and not has_expired(answer, now_s))


def _is_untaken(state: task.TaskState) -> bool:
    return (state.status == task.SENT and not state.task.queue) or (
        state.status == task.UNAVAILABLE and not state.retried
    )
