"""The signs that events have not reached this machine, which guards ask for so that they fail closed.

The signs are a closed shard (a placeholder, zeros, or unreadable), a hole in a shard, and word of a key or an admission
whose event is not here. Each step waits only for the signs that could change it:

    the human's answer, while no human is known     any sign in the message ledger
    acting on an approval                           any sign
    the first human, and the first admission        any sign, or no rail by which anything could come in
    the arbiter's settling                          the same
    a commit on accepts                             the admission, an accepter's key, and with keys a closed shard
    making or rotating a key                        any sign that concerns this machine
    what a stop would forbid                        a closed shard; a worker also waits for the sender's key

An unreadable REVOKED.txt is a sign too, as it may have gained a name, and so is a revocation that lapsed when its
signer was removed. A gap in what only a chat brings is none.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator

from twinrail.fleet.fleet import FleetView
from twinrail.ledger.index.sources import Hole
from twinrail.ledger.ledgers import Ledgers
from twinrail.ledger.logs.shards import SIGNERS, BusFolder
from twinrail.protocol.errors import CLOSED_FILE, Problem
from twinrail.protocol.event_types import Escalate
from twinrail.protocol.events import KEYS_TOPIC, Event
from twinrail.protocol.text import one_line
from twinrail.rails.bus import Bus
from twinrail.system.files import decode, remedy
from twinrail.system.local_state import DurableFile, State

_KEY_LINE_BYTES = 1024


class Missing:
    """What this machine can tell that it lacks, as of the last refresh, less what the user has dismissed.

    Keys and stops lie in the message ledger. Silence is no sign: a machine that has written nothing looks the same.
    """

    def __init__(
        self,
        state: State,
        folder: BusFolder,
        ledgers: Ledgers,
        bus: Bus,
        fleet: Callable[[], FleetView],
        dismissed: DurableFile[dict[str, str]],
    ) -> None:
        self._files, self._folder, self._ledgers = state.files, folder, ledgers
        self._bus, self._fleet, self._dismissed = bus, fleet, dismissed

    def keys(self, events: Iterable[Event] = ()) -> list[Problem]:
        """Every sign that a key event may be missing. A question among `events` says whether there is a human."""
        holes = self._ledgers.messages.holes()
        return self._standing([*holes, *self._machine_keys(), *self._human_key(events), *self._admission()])

    def anything(self, events: Iterable[Event] | None = None) -> list[Problem]:
        """In either ledger. Without `events`, the questions are those that wait for the human."""
        decisions = self._ledgers.decisions
        if events is None:
            events = (event for topic in decisions.scan(decisions.with_the_human()) for event in topic)
        return self.keys(events) + self._standing([*decisions.holes(), *self._revoked_list(), *self._lapsed()])

    def written_by(self, machine: str) -> list[Problem]:
        holes = [*self._ledgers.messages.holes(), *self._ledgers.decisions.holes(), *self._machine_keys()]
        return self._standing(hole for hole in holes if hole.writer in (machine, ""))

    def keys_of(self, machines: Collection[str]) -> list[Problem]:
        """Every sign that the key of one of these machines, its revocation or the first admission may be missing."""
        keys = [hole for hole in (*self._machine_keys(), *self._lapsed()) if hole.writer in machines]
        return self._standing(keys + self._revoked_list() + self._admission())

    def in_shards(self) -> list[Problem]:
        """Of both ledgers."""
        return self._standing(hole for ledger in self._ledgers for hole in ledger.holes())

    def closed_shards(self) -> list[Problem]:
        """Of the message ledger. It costs nothing to ask."""
        return [hole.problem for hole in self._ledgers.messages.closed_shards if self._matters(hole)]

    def every_rail(self) -> list[Problem]:
        """Whether nothing at all can come in, so that the others' silence means nothing."""
        fault = self._folder.fault()
        if not fault or any(cursor.rail.two_way for cursor in self._bus.cursors):
            return []
        return [Problem("folder", fault, remedy(fault, "mount it or fix its permissions"))]

    def _standing(self, holes: Iterable[Hole]) -> list[Problem]:
        found = list(dict.fromkeys(hole.problem for hole in holes if self._matters(hole)))
        dismissed = self._dismissed.read() if found else {}
        return [problem for problem in found if problem.kind in CLOSED_FILE or problem.what not in dismissed]

    def _matters(self, hole: Hole) -> bool:
        """A stranger must not be able to hold the fleet up. An admitted machine whose key is late is none."""
        keyring = self._ledgers.keyring
        admitted = ("", self._ledgers.messages.machine, *keyring.admissions.latest) if keyring else ()
        return not (keyring and keyring.members_only) or hole.writer in admitted

    def _admission(self) -> list[Hole]:
        keyring = self._ledgers.keyring
        if keyring and keyring.admissions.is_incomplete:
            what = "a machine has been admitted, but no first admission that counts is here, so strangers may count"
            fix = "wait until _messages/ has synced, and see `twinrail keys`; if its signer is gone, admit all again"
            kind = "lapsed" if self._ledgers.open_trust().first_admission_has_lapsed() else "missing-key"
            return [Hole("", Problem(kind, what, fix))]
        if keyring and keyring.members_only:
            return []
        witnesses = sorted(name for name, each in self._fleet().presence.items() if each.members_only)
        return [_missing_key(name, f"{name} knows of an admission") for name in witnesses]

    def _machine_keys(self) -> list[Hole]:
        keyring = self._ledgers.keyring
        known = keyring.machines if keyring else {}
        signers = {name for ledger in self._ledgers for name in ledger.signers()} | set(self._publishers(known))
        return [_missing_key(name, f"{one_line(name, 40)} has a key") for name in sorted(signers - set(known))]

    def _revoked_list(self) -> list[Hole]:
        """It has no effect while no machine has a key."""
        trust = self._ledgers.trust()
        problem = trust.key_files.unread_list() if trust and trust.keyring.machines else None
        return [Hole("", problem)] if problem else []

    def _lapsed(self) -> list[Hole]:
        trust, messages = self._ledgers.trust(), self._ledgers.messages
        found = trust.lapsed_rulings(lambda: messages.events_of(KEYS_TOPIC)) if trust else {}
        return [Hole(machine, problem) for machine, problem in found.items()]

    def _publishers(self, known: Collection[str]) -> Iterator[str]:
        """Of key files. One that another tool put there has no event, and does not end with its machine's name."""
        for name in self._folder.names(SIGNERS):
            machine, _, kind = name.removeprefix(".").upper().rpartition(".PUB")
            if not machine or machine in known or kind not in ("", ".ICLOUD"):
                continue
            try:
                line = decode(self._files.read(self._folder.join(f"{SIGNERS}/{name}"), 0, _KEY_LINE_BYTES))
            except OSError:
                line = ""
            if kind or not line or line.split()[2:] == [machine]:
                yield machine

    def _human_key(self, events: Iterable[Event]) -> list[Hole]:
        keyring = self._ledgers.keyring
        if keyring and keyring.gate.registered:
            return []
        witnesses = {name for name, each in self._fleet().presence.items() if each.gate}
        witnesses.update(event.actor for event in events if isinstance(event, Escalate) and event.needs_key)
        return [_missing_key(name, f"{one_line(name, 40)} knows of a human's key") for name in sorted(witnesses)]


def _missing_key(writer: str, sign: str) -> Hole:
    fix = "wait until _messages/ has synced, or run `twinrail tick` where the key was registered"
    return Hole(writer, Problem("missing-key", f"{sign}, but the event that registers it has not arrived", fix))
