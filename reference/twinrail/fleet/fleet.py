"""The fleet as one machine sees it at one moment: its rules, its members, and who is live."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from twinrail.fleet.shared_files import (
    POLICY,
    PRESENCE,
    Policy,
    RosterEntry,
    SharedFiles,
    add_cards,
    listed_members,
    texts_by_name,
)
from twinrail.fleet.sightings import Sightings
from twinrail.protocol import arbiter
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.events import FORMAT_VERSION, Damage, Event, format_time, parse_time, strings
from twinrail.protocol.names import ALL, capability_name, is_name, machine_name, machine_of, renamed
from twinrail.protocol.record import Record, cached_property
from twinrail.system.local_state import CacheFile, State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.keys.keyring import Keyring

MAX_PRESENCE_CHARS = 16 * 1024
MAX_OTHER_NAMES = 8
_DAY_S = 86400.0
_UNWITNESSED_S = 90 * _DAY_S


class Span(Record):
    from_s: float
    to_s: float

    def __contains__(self, time_s: float) -> bool:
        return self.from_s <= time_s <= self.to_s


class Presence(Record):
    """A machine's sign of life. The time is inside the file, since sync tools keep, drop or invent file times."""

    machine: str
    seen_s: float
    since_s: float
    """When it came back after its last long silence."""
    ticked_s: float
    """When `tick` last ran there; 0 for never."""
    capabilities: Sequence[str]
    """Those given to `init`, repeated here for peers that share a rail but no folder."""
    installed: str = ""
    """When its local state was made. Two values under one name are two machines."""
    alerts: bool = False
    """Its tick has a human-alert channel that is not down."""
    gate: bool = False
    """It knows of a human's key, so a reader that knows of none lacks an event."""
    reads: int = FORMAT_VERSION
    """The highest format version that it reads."""
    members_only: bool = False
    """As `gate`, of the first admission."""
    twin_s: float = 0.0
    """When it noticed a second machine in its name, if that was lately."""
    other_names: Mapping[str, Span] = {}
    """The other names that its installation has used in this fleet, and when."""
    checksums: Mapping[str, str] = {}
    """Of the fleet's settings as it has them, by path. Only a beacon holds these, since a folder has one copy."""

    def encode(self) -> bytes:
        times = {"seen": self.seen_s, "since": self.since_s, "ticked": self.ticked_s, "twin": self.twin_s}
        fields = {name: format_time(time_s) for name, time_s in times.items() if time_s}
        fields.update({"installed": self.installed} if self.installed else {})
        version = {"reads": self.reads} if self.reads > 1 else {}
        flags = {name: True for name in ("alerts", "gate", "members_only") if getattr(self, name)}
        spans = {name: [format_time(each.from_s), format_time(each.to_s)] for name, each in self.other_names.items()}
        also = {"also": spans} if spans else {}
        sums = {"checksums": dict(self.checksums)} if self.checksums else {}
        return json.dumps(
            {
                "machine": self.machine,
                **fields,
                **flags,
                **version,
                **sums,
                **also,
                "capabilities": list(self.capabilities),
            }
        ).encode()


class Beacon(Record):
    """This machine's presence, for the rails other than the folder."""

    line: bytes
    every_s: float
    """How often it must go out for the machine to count as live. A chat is bothered with it no more often."""


def parse_presence(text: str) -> Presence | None:
    """None for a file that is half-synced or damaged. The next refresh replaces it."""
    return _parsed(text[:MAX_PRESENCE_CHARS])


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Presence | None:
    """Most verbs read every machine's presence, and few change between two verbs."""
    try:
        fields = json.loads(text)
        seen_s, also = parse_time(fields["seen"]), fields.get("also", {})
        return Presence(
            machine=machine_name(fields["machine"]),
            seen_s=seen_s,
            since_s=parse_time(fields["since"]) if "since" in fields else seen_s,
            ticked_s=parse_time(fields["ticked"]) if "ticked" in fields else 0.0,
            capabilities=[capability_name(name) for name in strings(fields.get("capabilities"))],
            installed=str(fields.get("installed", ""))[:40],
            alerts=fields.get("alerts") is True,
            gate=fields.get("gate") is True,
            reads=fields["reads"] if type(fields.get("reads")) is int else 1,
            members_only=fields.get("members_only") is True,
            twin_s=parse_time(fields["twin"]) if "twin" in fields else 0.0,
            other_names={machine_name(name): Span(*map(parse_time, times)) for name, times in also.items()},
            checksums=texts_by_name(fields.get("checksums", {})),
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, BadInput):
        return None


def _by_machine(texts: Iterable[tuple[str, str]]) -> dict[str, Presence]:
    """Those that can be read, and that bear the name under which they were found."""
    return {
        each.machine: each for name, text in texts if (each := parse_presence(text)) and each.machine == name.upper()
    }


def heard_file(state: State) -> CacheFile[dict[str, str]]:
    """The text of each machine's latest presence that came by another rail than the folder."""
    return CacheFile(state, "heard-presence", texts_by_name)


class FleetView:
    """Each file is read when it is first needed, so a slip in one stops only the commands that depend on it."""

    def __init__(
        self,
        machine: str,
        state: State,
        read_shared: Callable[[], SharedFiles],
        now_s: float,
        wrote_s: Mapping[str, float],
        warn: Callable[[str], None],
        keyring: Keyring | None = None,
    ) -> None:
        """`wrote_s` is the time of each writer's latest event, whichever rail brought it."""
        self.machine, self.now_s, self.keyring = machine, now_s, keyring
        self.state, self.warn = state, warn
        self._wrote_s = {name: time_s for name, time_s in wrote_s.items() if not self.is_out(name)}
        self._read_shared = read_shared
        self.passed_over: Sequence[str] = ()
        """The machines that `reading` has left out."""

    def reading(self, event: Event) -> FleetView:
        """The fleet among the machines that read this event or draft: its members, voters, arbiter and speaker."""
        return self.upgraded if event.version() > 1 else self

    @property
    def upgraded(self) -> FleetView:
        """The fleet among the machines that read the present format."""
        return self._without_outdated if self.outdated and not self.passed_over else self

    @cached_property
    def _without_outdated(self) -> FleetView:
        fleet = FleetView(
            self.machine, self.state, self._read_shared, self.now_s, self._wrote_s, self.warn, self.keyring
        )
        fleet.shared, fleet.sightings, fleet.passed_over = self.shared, self.sightings, self.outdated
        return fleet

    def _kept(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self.passed_over and not self.is_out(name)]

    def is_out(self, machine: str) -> bool:
        """Whether it is another machine, and a stranger, retired or revoked. Its files then count for nothing."""
        return self.keyring is not None and machine != self.machine and self.keyring.is_out(machine)

    def refuse_retired(self, machine: str) -> None:
        """Whatever is given to a machine that has left would wait for ever. Raises `NotFound`."""
        if self.keyring and (heir := self.keyring.departed.get(machine)) is not None:
            way = f"it is now called {heir}" if heir else "`twinrail peers` lists the rest"
            raise NotFound(f"{machine} is retired; {way}")
        if self.keyring and (identity := self.keyring.machines.get(machine)) and identity.status == "revoked":
            raise NotFound(f"{machine} was never admitted, and its key is revoked; `twinrail peers` lists the members")

    def _present_name(self, machine: str) -> str:
        """Empty for one that has left."""
        name = renamed(machine, self.keyring.departed) if self.keyring else machine
        return "" if self.is_out(name) else name

    @cached_property
    def shared(self) -> SharedFiles:
        return self._read_shared()

    @cached_property
    def policy(self) -> Policy:
        return Policy(self.shared.parsed(POLICY), self._present_name)

    @cached_property
    def sightings(self) -> Sightings:
        return Sightings(self.machine, self.state, self.now_s, self.warn)

    @cached_property
    def presence(self) -> dict[str, Presence]:
        """Each machine's latest presence: from the folder, or from another rail."""
        return self._latest(self.folder_presence, self._heard.items())

    def presence_of(self, machine: str) -> Presence | None:
        """As in `presence`, without reading the others'."""
        filed = _by_machine(self.shared.within(PRESENCE, machine))
        return self._latest(filed, [(machine, self._heard.get(machine, ""))]).get(machine)

    @cached_property
    def _heard(self) -> dict[str, str]:
        return heard_file(self.state).read()

    def _latest(self, filed: Mapping[str, Presence], heard_texts: Iterable[tuple[str, str]]) -> dict[str, Presence]:
        found = dict(filed)
        for name, heard in _by_machine(heard_texts).items():
            if name not in found or self._staleness("heard", heard) < self._staleness("filed", found[name]):
                found[name] = heard
        return {name: each for name, each in found.items() if not self.is_out(name)}

    @cached_property
    def _believed(self) -> dict[str, Presence]:
        return {name: each for name, each in self.presence.items() if self._is_believed(name)}

    def _is_believed(self, machine: str) -> bool:
        """A machine whose events do not count still writes its presence, and must not stay arbiter by that."""
        known = self.keyring.machines if self.keyring else {}
        return machine not in known or bool(known[machine].key)

    def _staleness(self, source: str, presence: Presence) -> tuple[float, float]:
        """Not by the stamp alone: one from a clock that ran fast would hide all that came after it was set right."""
        return self.sightings.age_s(f"{source}:{presence.machine}", presence.seen_s), -presence.seen_s

    @cached_property
    def folder_presence(self) -> dict[str, Presence]:
        found = _by_machine(self.shared.within(PRESENCE))
        return {name: each for name, each in found.items() if not self.is_out(name)}

    @cached_property
    def _enrolled(self) -> tuple[dict[str, RosterEntry], list[str]]:
        members = listed_members(self.shared)
        by_hand = list(members)
        cards = add_cards(members, self.shared, self.warn, only="")
        voters = list(members) if by_hand else []
        for name in sorted({self.machine, *self.presence, *filter(is_name, self._wrote_s)}):
            member = members.setdefault(name, RosterEntry(name))
            if name in self.presence and name not in cards:
                member.capabilities = list(dict.fromkeys([*member.capabilities, *self.presence[name].capabilities]))
        ordered = {name: members[name] for name in self._kept((*by_hand, *sorted(members.keys() - by_hand)))}
        return ordered, [name for name in ordered if not voters or name in voters or name == self.machine]

    @property
    def members(self) -> dict[str, RosterEntry]:
        """Every machine that is known: those of `machines.json` in its order, then the others by name."""
        return self._enrolled[0]

    @property
    def own_capabilities(self) -> list[str]:
        """As in `members`, without reading the others' files."""
        members = {self.machine: RosterEntry(self.machine), **listed_members(self.shared)}
        has_card = add_cards(members, self.shared, self.warn, only=self.machine)
        shown = None if has_card else self.presence_of(self.machine)
        return list(dict.fromkeys([*members[self.machine].capabilities, *(shown.capabilities if shown else ())]))

    @property
    def voters(self) -> list[str]:
        """With a `machines.json`, a machine that is neither in it nor has a card has no vote."""
        return self._enrolled[1]

    @property
    def arbiters(self) -> list[str]:
        return self._kept(self.policy.arbiters(self.voters))

    @property
    def down_s(self) -> float:
        return 60 * self.policy.leader_down_min

    @cached_property
    def outdated(self) -> list[str]:
        """The machines whose presence says that they skip what needs the present format. One with none is not."""
        return [name for name, each in self.presence.items() if each.reads < FORMAT_VERSION and name != self.machine]

    def copies_unlike_ours(self, path: str) -> list[str]:
        """The machines that share no folder with this one, and lack this file of settings or have another."""
        apart = sorted(self.presence.keys() - {self.machine, *self.folder_presence, *self.outdated})
        return [name for name in apart if self.presence[name].checksums.get(path) != self.shared.checksums().get(path)]

    def holders(self, capability: str) -> list[str]:
        return [name for name, member in self.members.items() if capability in member.capabilities]

    def machines_in(self, target: str) -> list[str]:
        """Those that `ALL` or a capability stands for. Any other target has none."""
        if target == ALL:
            return list(self.members)
        return self.holders(target[1:]) if target[:1] == "@" else []

    @cached_property
    def silent_s(self) -> dict[str, float]:
        """How long each machine has been silent on any rail. One that was never seen is absent."""
        silent = {name: self.age_s("wrote", name, time_s) for name, time_s in self._wrote_s.items()}
        for name, each in self._believed.items():
            age_s = self.age_s("seen", name, each.seen_s)
            silent[name] = min(age_s, silent.get(name, age_s))
        return silent

    def age_s(self, kind: str, writer: str, stamp_s: float) -> float:
        """Of the latest sign of life of one kind from a machine or an agent, whether its clock is fast or slow."""
        return self.sightings.age_s(f"{kind}:{writer}", stamp_s + self.sightings.behind_s(machine_of(writer)))

    @property
    def installed_s(self) -> float:
        """When this machine's local state was made; 0 if that is unknown, or a fast clock has dated it."""
        try:
            time_s = parse_time(self.presence[self.machine].installed)
        except (KeyError, Damage):
            return 0.0
        return time_s if time_s <= self.now_s else 0.0

    def shown_s(self, machine: str) -> float:
        """The time in its presence; 0 if it has none."""
        return shown.seen_s if self._is_believed(machine) and (shown := self.presence_of(machine)) else 0.0

    def witnessed_s(self) -> float:
        """The time to delete by: now, unless no other machine's clock bears that out. Then the latest of theirs."""
        stamps = {name: max(self.shown_s(name), self._wrote_s.get(name, 0.0)) for name in self.voters}
        del stamps[self.machine]
        name, latest_s = max(stamps.items(), key=lambda each: each[1], default=("", 0.0))
        ahead_s = self.now_s - latest_s
        if not latest_s or ahead_s < (_DAY_S if self.sightings.behind_s(name) else _UNWITNESSED_S):
            return self.now_s
        self.warn(
            f"no other machine's clock has got past {format_time(latest_s)[:10]}, so what is old is judged as of then; "
            f"check the clocks of {self.machine} and {name}, or retire {name} if it is gone"
        )
        return latest_s

    @cached_property
    def since_tick_s(self) -> dict[str, float]:
        ticking = {name: each.ticked_s for name, each in self._believed.items() if each.ticked_s}
        return {name: self.sightings.age_s(f"ticked:{name}", time_s) for name, time_s in ticking.items()}

    @property
    def may_have_slept(self) -> bool:
        """Then everybody else looks stale here until the sync has caught up, and that is nothing to announce."""
        return self.members[self.machine].sleeper or (self.has_just_returned and len(self.members) > 2)

    @property
    def has_just_returned(self) -> bool:
        own = self.presence_of(self.machine)
        return bool(own and own.since_s == own.seen_s)

    @cached_property
    def speakers(self) -> list[str]:
        """The order in which machines speak for all: the arbiters' order, but first those that can reach the human."""
        order = dict.fromkeys([*self.arbiters, *self.members])
        return sorted(order, key=lambda name: not (name in self.presence and self.presence[name].alerts))

    @cached_property
    def speaks_for_all(self) -> bool:
        """Whether this machine's tick is the one that calls the human."""
        return arbiter.speaks_for_all(self.speakers, self.machine, self.since_tick_s, self.down_s)

    def arbiter(self, waited_s: float, order: Sequence[str] | None = None, down_s: float | None = None) -> str | None:
        """Who acts on what has waited this long. A decision pins its own `order` and `down_s`."""
        order = self.arbiters if order is None else self._kept(order)
        return arbiter.arbiter(order, self.machine, self.silent_s, self.down_s if down_s is None else down_s, waited_s)

    def is_live(self, machine: str) -> bool:
        return machine == self.machine or self.silent_s.get(machine, self.down_s) < self.down_s
