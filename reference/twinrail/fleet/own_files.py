"""What a machine says of itself in the bus folder: its card and its presence."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Sequence

from twinrail.fleet.fleet import Beacon, FleetView, Presence, heard_file, parse_presence
from twinrail.fleet.installation import PRESENCE_EVERY_S, marked
from twinrail.fleet.shared_files import CARDS, card_path, presence_path
from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol.decisions.state import LEADER_DOWN_MIN
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import capability_name
from twinrail.system.edited_files import Section
from twinrail.system.files import Files, describe
from twinrail.system.local_state import CacheFile, State

_MAX_HEARD_MACHINES = 1000


class OwnPresence:
    """Shows this machine's presence, in the folder and on the other rails, and keeps what comes over those."""

    def __init__(
        self,
        state: State,
        folder: BusFolder,
        fleet: Callable[[], FleetView],
        clock: Callable[[], float],
        on_written: Callable[[Collection[str]], None],
        warn: Callable[[str], None],
    ) -> None:
        self._state, self._folder, self._fleet, self._clock = state, folder, fleet, clock
        self._on_written, self._warn = on_written, warn
        self._shown_s, self._shown_alerts = float("-inf"), False
        self._last_tick: CacheFile[dict[str, object]] = CacheFile(state, "last-tick", dict)

    def show(self) -> None:
        self._show(_next_presence(self._fleet()))

    def begin_tick(self, alerts: bool) -> None:
        """Peers leave the human to a machine that ticks, so after a failure its ticks show only once one succeeds."""
        latest = _next_presence(self._fleet())
        if not self._last_tick.read():
            latest = latest.replace(ticked_s=latest.seen_s, alerts=latest.alerts if latest.ticked_s else alerts)
        self._shown_alerts = latest.alerts
        self._show(latest)

    def fail_tick(self) -> None:
        self._last_tick.write({"failed": True})

    def end_tick(self, alerts: bool) -> None:
        """A change in its channel for `alerts` shows only now, so that ticks at one time agree on who speaks."""
        if had_failed := self._last_tick.read():
            self._last_tick.write({})
        if had_failed or alerts != self._shown_alerts:
            fleet = self._fleet()
            latest = _next_presence(fleet).replace(ticked_s=fleet.now_s, alerts=alerts)
            self._show(latest.replace(since_s=latest.seen_s) if fleet.has_just_returned else latest)

    def _show(self, latest: Presence) -> None:
        self._state.lock.check()  # A machine that can write nothing must not be counted on.
        self._shown_s, path, folder = latest.seen_s, presence_path(latest.machine), self._folder
        if folder.fault() is None:
            try:
                write_own(self._state.files, folder, path, latest.encode())
                self._on_written([path])
                return
            except OSError as error:
                self._warn(f"cannot refresh this machine's presence in {folder.path} ({describe(error)})")
        self.keep([latest])

    def show_if_due(self) -> None:
        if not 0 <= self._clock() - self._shown_s < PRESENCE_EVERY_S:
            self.show()

    def beacon(self) -> Beacon:
        fleet = self._fleet()
        presence = _next_presence(fleet).replace(checksums=fleet.shared.checksums())
        return Beacon(presence.encode(), _down_s(fleet) / 3)

    def keep(self, arrived: Sequence[Presence]) -> None:
        file = heard_file(self._state)
        with self._state.lock:
            heard = file.read()
            for each in arrived:
                last = parse_presence(heard.get(each.machine, ""))
                newer = last is None or last.seen_s <= each.seen_s or last.seen_s > self._clock()
                if newer and (last or len(heard) < _MAX_HEARD_MACHINES):
                    heard[each.machine] = each.encode().decode()
            file.write(heard, warn=self._warn)


def own_card(fleet: FleetView) -> dict[str, object]:
    """What this machine's card says now, with any keys that people added; nothing if it cannot be read."""
    try:
        card = json.loads(dict(fleet.shared.within(CARDS, fleet.machine)).get(fleet.machine.lower(), ""))
    except (ValueError, RecursionError):
        return {}
    return card if isinstance(card, dict) else {}


def write_card(files: Files, folder: BusFolder, machine: str, card: dict[str, object]) -> None:
    """Raises `OSError`."""
    write_own(files, folder, card_path(machine), json.dumps(card, indent=2).encode(), durable=True)


def write_own(files: Files, folder: BusFolder, relative: str, data: bytes, *, durable: bool = False) -> None:
    """Raises `OSError`. The bus folder itself is never made here."""
    files.make_folder(folder.join(relative.partition("/")[0]))
    files.replace(folder.join(relative), data + b"\n", durable=durable)


def _next_presence(fleet: FleetView) -> Presence:
    now_s, last = fleet.now_s, fleet.presence_of(fleet.machine)
    capabilities, down_s = _capabilities(fleet), _down_s(fleet)
    since_s = last.since_s if last and 0 <= now_s - last.seen_s < down_s else now_s
    ticked_s, alerts = (last.ticked_s, last.alerts) if last else (0.0, False)
    gate = fleet.keyring.gate.registered if fleet.keyring else bool(last and last.gate)
    members_only = fleet.keyring.members_only if fleet.keyring else bool(last and last.members_only)
    new = Presence(fleet.machine, now_s, since_s, ticked_s, capabilities, "", alerts, gate, members_only=members_only)
    return marked(fleet, new, down_s)


def _capabilities(fleet: FleetView) -> list[str]:
    try:
        return Section(own_card(fleet), "this machine's card", "", fleet.warn).words("capabilities", capability_name)
    except BadInput as error:
        fleet.warn(str(error))
        return []


def _down_s(fleet: FleetView) -> float:
    """A slip in the settings is reported, but does not make the machine look dead."""
    try:
        return fleet.down_s
    except BadInput as error:
        fleet.warn(str(error))
        return 60 * LEADER_DOWN_MIN
