"""The fleet's rules, from `_decisions/consensus.json`."""

from __future__ import annotations

from twinrail.protocol.decisions import state as rules
from twinrail.protocol.names import machine_name
from twinrail.protocol.tasks import state as task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.system.json_input import Section

KEYS = (
    "leader",
    "arbiter_order",
    "round_cap",
    "timeout_min",
    "peer_timeout_min",
    "leader_down_min",
    "grace_min",
    "ack_min",
    "lease_min",
    "require_evidence",
    "rate_per_min",
    "turn_cap",
)


class Policy:
    def __init__(self, file: Section) -> None:
        file.expect(KEYS)
        leader = file.text("leader")
        self.leader = file.checked("leader", leader, machine_name) if leader else ""
        self.arbiter_order = file.words("arbiter_order", machine_name)
        self.round_cap = file.number("round_cap", rules.DEFAULT_ROUND_CAP, least=1, whole=True)
        self.timeout_min = file.number("timeout_min", rules.TIMEOUT_MIN)
        peers = file.section("peer_timeout_min")
        self.peer_timeout_min = {
            peers.checked(name, name, machine_name): peers.number(name, self.timeout_min) for name in peers.names()
        }
        self.leader_down_min = file.number("leader_down_min", rules.LEADER_DOWN_MIN)
        self.grace_min = file.number("grace_min", 0)
        self.ack_min = file.number("ack_min", task.ACK_MIN)
        self.lease_min = file.number("lease_min", task.LEASE_MIN)
        self.require_evidence = file.flag("require_evidence")
        self.rate_per_min = file.number("rate_per_min", 30, least=1, whole=True)
        self.turn_cap = file.number("turn_cap", 6, least=1, whole=True)

    def arbiters(self, roster: Sequence[str]) -> list[str]:
        return self.arbiter_order or [name for name in dict.fromkeys([self.leader, *roster]) if name]

    def pinned(self, roster: Sequence[str], owner: str | None = None, quorum: int | str = 1) -> dict[str, object]:
        """The `rules` field of a PROPOSE."""
        pinned: dict[str, object] = {
            "owner": owner,
            "quorum": quorum,
            "voters": list(roster),
            "arbiter_order": self.arbiters(roster),
            "round_cap": self.round_cap,
            "timeout_min": self.timeout_min,
            "leader_down_min": self.leader_down_min,
        }
        if self.peer_timeout_min:
            pinned["peer_timeout_min"] = self.peer_timeout_min
        if self.require_evidence:
            pinned["require_evidence"] = True
        return pinned
