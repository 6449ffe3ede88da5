"""The fleet as its operator sees it: the machines, the arbiter, the approval gate, and the tasks that nobody took."""

from __future__ import annotations

from twinrail.fleet.fleet import Fleet
from twinrail.node.browse.views import Outlook, Peer
from twinrail.node.context import Context
from twinrail.node.rooms import agents, directory
from twinrail.node.tasks.views import Task, task_view
from twinrail.protocol.events import format_time
from twinrail.protocol.tasks import state as task
from twinrail.protocol.tasks.fold import fold
from twinrail.protocol.topics import TASK

MAX_UNTAKEN = 50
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


class Lookout:
    """The index does not tell a task that was given up from one that was done, so this remembers how far it looked."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._looked_to = 0
        self._untaken_from_s: dict[str, float] = {}

    def outlook(self) -> Outlook:
        context = self._context
        context.refresh(rails=False)
        fleet, trust = context.fleet(), context.ledgers.trust()
        with context.state.lock.if_possible():
            self._catch_up(fleet)
            untaken = self._untaken(fleet.now_s)
        return Outlook(fleet.arbiter(0.0), trust.keyring.gate.status if trust else "unsigned", untaken)

    def _catch_up(self, fleet: Fleet) -> None:
        ledger = self._context.messages
        top = ledger.last_change()
        # A rebuilt index counts its changes afresh.
        start = self._looked_to if self._looked_to <= top else 0
        rows = ledger.changed_between(TASK, max(start, top - _SCAN_ROWS), top + 1, _SCAN_TASKS)
        rows += [] if start else ledger.still_open(TASK, top + 1, _SCAN_TASKS)
        names = list(dict.fromkeys(row.topic for row in rows))
        for name, events in zip(names, ledger.scan(names)):
            self._remember(name, fold(events), fleet)
        self._looked_to = top

    def _remember(self, name: str, state: task.TaskState | None, fleet: Fleet) -> None:
        if state and state.leg and _is_untaken(state):
            grace_s = state.ack_s if state.status == task.SENT else 0.0
            self._untaken_from_s[name] = fleet.now_s - fleet.sightings.waited_s(state.leg.starts[-1]) + grace_s
        else:
            self._untaken_from_s.pop(name, None)

    def _untaken(self, now_s: float) -> list[Task]:
        known = self._untaken_from_s = {k: s for k, s in self._untaken_from_s.items() if now_s - s < SHOWN_FOR_S}
        names = sorted((name for name in known if known[name] <= self._context.clock()), key=known.__getitem__)
        states = (fold(events) for events in self._context.messages.scan(names[::-1][:MAX_UNTAKEN]))
        return [task_view(state) for state in states if state and _is_untaken(state)]


def _is_untaken(state: task.TaskState) -> bool:
    return (state.status == task.SENT and not state.task.queue) or (
        state.status == task.UNAVAILABLE and not state.retried
    )
