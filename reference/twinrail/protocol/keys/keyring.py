"""All that the deeds add up to, for one reader.

The same deeds give the same keyring everywhere, unless they contradict each other. Then a reader stays with what it
saw first, its pins; one that saw both at once trusts neither.
"""

from __future__ import annotations

from twinrail.protocol.events import strings
from twinrail.protocol.keys import machines as machine_keys
from twinrail.protocol.keys import statements as k
from twinrail.protocol.keys.gate import Gate, is_recorder
from twinrail.protocol.keys.machines import CONTESTED, LISTED, Standing, is_machine_key
from twinrail.protocol.names import is_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from twinrail.protocol.keys.statements import Deed


class Pins:
    """What one reader remembers. Unlike the index, this cannot be made again from the events."""

    def __init__(self, note: Mapping[str, Any]) -> None:
        self.machines = {name: deed for name, deed in _table(note.get("machines")).items() if type(deed) is str}
        self.refused = strings(note.get("refused"))
        self.roots = strings(note.get("roots"))
        self.removals = strings(note.get("removals"))
        self.files = strings(note.get("files"))
        """The machines whose key files have been seen."""
        self.held = {
            name: {ledger: strings(places) for ledger, places in _table(keeps).items()}
            for name, keeps in _table(note.get("held")).items()
        }
        """For each machine in REVOKED.txt, its history up to then."""

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


class Keyring:
    def __init__(self, deeds: Mapping[str, Deed], pins: Pins) -> None:
        self.deeds = deeds
        self.claims: dict[str, list[Deed]] = {name: [] for name in (*pins.machines, *pins.held)}
        for _, deed in sorted(deeds.items()):
            name = deed.text("machine")
            if (deed.kind in (k.REVOKE, k.TRUST) or is_machine_key(deed)) and is_name(name) and name == name.upper():
                self.claims.setdefault(name, []).extend([] if deed.kind == k.TRUST else [deed])
        self.machine_keys = {
            deed.key: name
            for name, claims in self.claims.items()
            for deed in claims
            if deed.kind == k.MACHINE and deed.key in deed.signers
        }
        self.gate = Gate(deeds, pins.roots, pins.removals, self.machine_keys)
        self.machines: dict[str, Standing] = {}
        for name, claims in sorted(self.claims.items()):
            found = machine_keys.standing(name, claims, self.rulings(name), pins.machines.get(name, ""), pins.refused)
            if name in pins.held and not (found and found.status == machine_keys.REVOKED):
                found = Standing(name, LISTED, found.line if found else [], [])
                found.held = pins.held[name]
            if found:
                self.machines[name] = found

    def rulings(self, machine: str) -> list[Deed]:
        return [
            each for each in self.gate.valid if each.kind in (k.REVOKE, k.TRUST) and each.text("machine") == machine
        ]

    def deeds_of(self, machine: str) -> list[str]:
        return [deed.id for deed in self.machines[machine].line] if machine in self.machines else []

    def grants_to(self, machine: str) -> dict[str, Deed]:
        """The phone deeds under which a machine records replies, by their human's key."""
        mine = self.deeds_of(machine)
        return {key: grant for key, grant in self.gate.phones().items() if is_recorder(grant, machine, mine)}

    def pin(self, pins: Pins) -> bool:
        """Add to `pins` whatever is beyond dispute, and say whether that changed them."""
        before = dict(pins.machines), len(pins.roots), len(pins.removals)
        for name, standing in self.machines.items():
            if standing.status != CONTESTED and standing.line and standing.line[0].signers:
                pins.machines[name] = standing.line[0].id
        pins.roots = pins.roots or [root.id for root in self.gate.accepted.roots]
        for council in (self.gate.pinned, self.gate.accepted):
            pins.removals += [each.id for each in council.undisputed if each.id not in pins.removals]
        return before != (pins.machines, len(pins.roots), len(pins.removals))


def _table(value: object) -> dict[str, Any]:
    return value if type(value) is dict else {}
