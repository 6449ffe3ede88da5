"""The two small files that a machine keeps about itself in the bus folder: its card and its presence."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection

from twinrail.fleet import presence
from twinrail.fleet.fleet import HEARD_PRESENCE
from twinrail.fleet.roster import card_path
from twinrail.fleet.shared_files import PRESENCE
from twinrail.protocol.decisions.state import LEADER_DOWN_MIN
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import format_time
from twinrail.protocol.names import capability_name
from twinrail.system import json_input
from twinrail.system.files import describe
from twinrail.system.state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from twinrail.fleet.fleet import Fleet
    from twinrail.ledger.logs.shards import BusFolder
    from twinrail.system.files import Files
    from twinrail.system.json_input import Warn


def own_card(fleet: Fleet) -> dict[str, object]:
    """What this machine's card says now; nothing if it cannot be read."""
    try:
        card = json.loads(fleet.shared.text(card_path(fleet.machine).lower()))
    except (ValueError, RecursionError, BadInput):
        return {}
    return card if isinstance(card, dict) else {}


def write_card(files: Files, folder: BusFolder, machine: str, card: dict[str, object]) -> None:
    """Raises `OSError`."""
    write_own(files, folder, card_path(machine), json.dumps(card, indent=2).encode(), durable=True)


def next_presence(fleet: Fleet, warn: Warn, *, ticked: bool, alerts: bool = False) -> presence.Presence:
    """A slip in the settings is reported, but does not make the machine look dead."""
    down_s: float = 60 * LEADER_DOWN_MIN
    capabilities: Sequence[str] = ()
    try:
        capabilities = json_input.Section(own_card(fleet), "this machine's card", "", warn).words(
            "capabilities", capability_name
        )
        down_s = fleet.down_s
    except BadInput as error:
        warn(str(error))
    last, now_s = fleet.presence.get(fleet.machine), fleet.now_s
    since_s = last.since_s if last and 0 <= now_s - last.seen_s < down_s else now_s
    ticked_s = now_s if ticked else last.ticked_s if last else 0.0
    alerts = alerts if ticked else bool(last and last.alerts)
    return presence.Presence(fleet.machine, now_s, since_s, ticked_s, capabilities, own_mark(fleet), alerts)


def presence_path(machine: str) -> str:
    return f"{PRESENCE}/{machine}.json"


def write_own(files: Files, folder: BusFolder, relative: str, data: bytes, *, durable: bool = False) -> None:
    """Raises `OSError`. The bus folder itself is never made here."""
    files.make_folder(folder.join(relative.partition("/")[0]))
    files.replace(folder.join(relative), data + b"\n", durable=durable)


_NOTE = "installation"
_PRESENCE_EVERY_S = 5.0
_MAX_HEARD_MACHINES = 1000


def own_mark(fleet: Fleet) -> str:
    """Called before each new presence, which is the last chance to notice a twin's."""
    state = fleet.state
    note = state.load(_NOTE)
    if "born_s" in note and not _twin_wrote(fleet, note):
        return format_time(note["born_s"])
    try:
        with state.lock:
            note = state.load(_NOTE)
            note.update({"twin_s": fleet.now_s} if _twin_wrote(fleet, note) else {})
            note.setdefault("born_s", fleet.now_s)
            state.save(_NOTE, note)
    except StorageError:
        return ""
    return format_time(note["born_s"])


def has_twin(fleet: Fleet) -> bool:
    """Whether another installation has lately given a sign of life in this machine's name."""
    note = fleet.state.load(_NOTE)
    return _twin_wrote(fleet, note) or 0 <= fleet.now_s - note.get("twin_s", float("-inf")) < fleet.down_s


def _twin_wrote(fleet: Fleet, note: dict[str, Any]) -> bool:
    """A sign from before this installation is that of the one which it replaced."""
    sign, born_s = fleet.presence.get(fleet.machine), note.get("born_s")
    if not (sign and sign.installed and born_s):
        return False
    return sign.installed != format_time(born_s) and sign.seen_s > born_s


class OwnPresence:
    """Shows this machine's presence, in the folder and on the other rails, and keeps what comes over those."""

    def __init__(
        self,
        state: State,
        folder: BusFolder,
        fleet: Callable[[], Fleet],
        clock: Callable[[], float],
        on_written: Callable[[Collection[str]], None],
        warn: Warn,
    ) -> None:
        self._state, self._folder, self._fleet, self._clock = state, folder, fleet, clock
        self._on_written, self._warn = on_written, warn
        self._shown_s = float("-inf")

    def show(self, *, ticked: bool = False, alerts: bool = False) -> None:
        """A tick also says whether it has a channel for `alerts`."""
        fleet, folder = self._fleet(), self._folder
        self._shown_s, path = fleet.now_s, presence_path(fleet.machine)
        latest = next_presence(fleet, self._warn, ticked=ticked, alerts=alerts)
        if folder.fault() is None:
            try:
                write_own(self._state.files, folder, path, latest.encode())
                self._on_written([path])
                return
            except OSError as error:
                self._warn(f"cannot refresh this machine's presence in {folder.path} ({describe(error)})")
        self.keep([latest])

    def show_if_due(self) -> None:
        if not 0 <= self._clock() - self._shown_s < _PRESENCE_EVERY_S:
            self.show()

    def beacon(self) -> tuple[bytes, float]:
        """The presence for other rails, and how often it must go out for this machine to count as live."""
        fleet = self._fleet()
        try:
            down_s = fleet.down_s
        except BadInput:
            down_s = 60 * LEADER_DOWN_MIN
        return next_presence(fleet, self._warn, ticked=False).encode(), down_s / 3

    def keep(self, arrived: Sequence[presence.Presence]) -> None:
        with self._state.lock:
            heard = self._state.load(HEARD_PRESENCE)
            for each in arrived:
                last = presence.parse(heard.get(each.machine, ""))
                newer = last is None or last.seen_s <= each.seen_s or last.seen_s > self._clock()
                if newer and (last or len(heard) < _MAX_HEARD_MACHINES):
                    heard[each.machine] = each.encode().decode()
            self._state.save(HEARD_PRESENCE, heard)
