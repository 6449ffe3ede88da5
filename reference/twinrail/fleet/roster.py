"""Who is in the fleet: `machines.json`, each machine's own card, and whoever has given a sign of life."""

from __future__ import annotations

from twinrail.fleet.shared_files import CARDS, ROSTER
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import capability_name, machine_name
from twinrail.system import json_input

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.shared_files import SharedFiles
    from twinrail.system.json_input import Section, Warn

KEYS = ("label", "role", "capabilities", "deviceID", "board", "sleeper")


class Member:
    def __init__(self, name: str) -> None:
        self.name = name
        self.label = self.role = self.device_id = ""
        self.capabilities: list[str] = []
        self.board = False
        """It cannot run twinrail, and gets its mail as Markdown."""
        self.sleeper = False
        """It is often off, and the monitor says nothing of that."""

    def take(self, entry: Section) -> None:
        """Capabilities add up; for the rest, the first file that speaks wins."""
        entry.expect(KEYS)
        self.label = self.label or entry.text("label")
        self.role = self.role or entry.text("role")
        self.device_id = self.device_id or entry.text("deviceID").upper()
        self.board = self.board or entry.flag("board")
        self.sleeper = self.sleeper or entry.flag("sleeper")
        self.capabilities = list(dict.fromkeys(self.capabilities + entry.words("capabilities", capability_name)))


def listed(shared: SharedFiles, warn: Warn) -> dict[str, Member]:
    """The machines in `machines.json`, in its order."""
    file = json_input.parse_file(shared.text(ROSTER), shared.where(ROSTER), warn)
    file.expect(("machines",))
    machines, members = file.section("machines"), {}
    for key in machines.names():
        name = machines.checked(key, key, machine_name)
        members[name] = Member(name)
        members[name].take(machines.section(key))
    return members


def add_cards(members: dict[str, Member], shared: SharedFiles, warn: Warn) -> list[str]:
    """Adds what `init` wrote, and returns whose cards those were. One machine's bad card stops nobody else."""
    names = []
    for stem, text in shared.within(CARDS):
        try:
            name = machine_name(stem)
        except BadInput:
            continue
        names.append(name)
        try:
            card = json_input.parse_file(text, shared.where(card_path(name)), warn)
            members.setdefault(name, Member(name)).take(card)
        except BadInput as error:
            members.setdefault(name, Member(name))
            warn(str(error))
    return names


def card_path(machine: str) -> str:
    return f"{CARDS}/{machine}.json"
