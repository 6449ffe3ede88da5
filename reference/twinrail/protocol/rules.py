"""The rules that a PROPOSE pins, so that every machine judges the decision alike."""

from __future__ import annotations

from twinrail.protocol.events import positive, strings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

ROUND_CAP = 3
TIMEOUT_MIN = 30
LEADER_DOWN_MIN = 70
NAMED_QUORUMS = ("majority", "all")


class Rules:
    """A view of the `rules` field. A missing or unusable entry has the value that a classic proposal has."""

    __slots__ = ("_pinned", "owner", "quorum")

    def __init__(self, pinned: object) -> None:
        self._pinned: dict[str, Any] = pinned if type(pinned) is dict else {}
        owner, quorum = self._pinned.get("owner"), self._pinned.get("quorum")
        self.owner: str | None = owner.upper() if type(owner) is str else None
        """The one machine that may commit; None lets any."""
        self.quorum: int | str = quorum if quorum in NAMED_QUORUMS or (type(quorum) is int and quorum > 0) else 1

    @property
    def voters(self) -> list[str]:
        return [name.upper() for name in strings(self._pinned.get("voters"))]

    @property
    def arbiter_order(self) -> list[str]:
        return [name.upper() for name in strings(self._pinned.get("arbiter_order"))]

    @property
    def round_cap(self) -> float:
        return positive(self._pinned.get("round_cap"), ROUND_CAP)

    @property
    def leader_down_s(self) -> float:
        return 60 * positive(self._pinned.get("leader_down_min"), LEADER_DOWN_MIN)

    @property
    def require_evidence(self) -> bool:
        return self._pinned.get("require_evidence") is True

    def may_vote(self, machine: str) -> bool:
        """A counted quorum takes any machine, also one that joined later; a named one is a share of the voters."""
        return type(self.quorum) is int or machine in self.voters

    def accepts_needed(self, author: str) -> int:
        """How many machines other than `author` must accept. The author is part of its own majority."""
        if isinstance(self.quorum, int):
            return self.quorum
        voters = set(self.voters)
        needed = len(voters) if self.quorum == "all" else len(voters) // 2 + 1
        return max(1, needed - (author in voters))

    def timeout_s(self, besides: Collection[str] = ()) -> float:
        """As long as the slowest machine is given, leaving out those that are not waited for."""
        usual = positive(self._pinned.get("timeout_min"), TIMEOUT_MIN)
        pinned = self._pinned.get("peer_timeout_min")
        if type(pinned) is not dict:
            return 60 * usual
        own = {name.upper(): positive(value, usual) for name, value in pinned.items()}
        return 60 * max((own.get(name, usual) for name in {*self.voters, *own} if name not in besides), default=usual)
