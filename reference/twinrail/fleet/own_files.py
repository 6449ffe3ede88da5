"""The two small files that a machine keeps about itself in the bus folder: its card and its presence."""

from __future__ import annotations

import json

from twinrail.fleet import installation, json_file, presence
from twinrail.fleet.roster import card_path
from twinrail.fleet.shared_files import PRESENCE
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import capability_name
from twinrail.protocol.rules import LEADER_DOWN_MIN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.fleet.json_file import Warn
    from twinrail.ledger.folder import BusFolder
    from twinrail.system.files import Files


def own_card(fleet: Fleet) -> dict[str, object]:
    """What this machine's card says now; nothing if it cannot be read."""
    try:
        card = json.loads(fleet.shared.text(card_path(fleet.me).lower()))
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
        capabilities = json_file.Section(own_card(fleet), "this machine's card", "", warn).words(
            "capabilities", capability_name
        )
        down_s = fleet.down_s
    except BadInput as error:
        warn(str(error))
    last, now_s = fleet.presence.get(fleet.me), fleet.now_s
    since_s = last.since_s if last and 0 <= now_s - last.seen_s < down_s else now_s
    ticked_s = now_s if ticked else last.ticked_s if last else 0.0
    alerts = alerts if ticked else bool(last and last.alerts)
    return presence.Presence(fleet.me, now_s, since_s, ticked_s, capabilities, installation.own_mark(fleet), alerts)


def presence_path(machine: str) -> str:
    return f"{PRESENCE}/{machine}.json"


def write_own(files: Files, folder: BusFolder, relative: str, data: bytes, *, durable: bool = False) -> None:
    """Raises `OSError`. The bus folder itself is never made here."""
    files.make_folder(folder.join(relative.partition("/")[0]))
    files.replace(folder.join(relative), data + b"\n", durable=durable)
