"""The proposals that are explored, and what may happen to each."""

from __future__ import annotations

from dataclasses import dataclass, replace

MACHINES = ("A", "B", "C")
PROPOSER = "A"


@dataclass(frozen=True)
class Setup:
    tier: int
    owner: str | None
    quorum: int | str
    family: str = "verbs"
    shallower: int = 0
    """A family with more moves, or a longer opening, is searched this many events less deep."""
    forging: bool = False
    """Every machine may also write events without asking a guard."""
    classic: bool = False
    """Every machine may also write classic events, which name nothing and ask no guard."""
    tripwire: bool = False
    """A counter, an accept or a check before the commit may raise the tier to 2."""
    committed: bool = False
    """The search starts after the shortest way to a commit."""
    rival: bool = False
    """B has proposed under the same id."""
    last_seq: bool = False
    """The PROPOSE has the highest Lamport clock that there is."""

    @property
    def name(self) -> str:
        return f"{self.family}: tier {self.tier}, owner {self.owner or 'any'}, quorum {self.quorum}"

    @property
    def symmetric(self) -> bool:
        return self.owner in (None, PROPOSER)

    @property
    def rules(self) -> dict[str, object]:
        return {"owner": self.owner, "quorum": self.quorum, "voters": MACHINES, "arbiter_order": MACHINES}


_QUORUMS: tuple[int | str, ...] = (1, "all")
_PLAIN = [Setup(tier, owner, quorum) for tier in (0, 1, 2) for owner in (PROPOSER, None) for quorum in _QUORUMS]
_OF_ONE = [each for each in _PLAIN if each.quorum == 1]

SETUPS = (
    *_PLAIN,
    *(replace(each, family="forged", shallower=1, forging=True) for each in _PLAIN),
    *(replace(each, family="classic", shallower=1, classic=True) for each in _OF_ONE),
    *(replace(each, family="tripwire", shallower=1, tripwire=True) for each in _PLAIN if each.tier < 2),
    *(replace(each, family="after a commit", shallower=1, committed=True) for each in _OF_ONE),
    *(replace(each, family="forged after a commit", shallower=2, committed=True, forging=True) for each in _OF_ONE),
    *(replace(each, family="another owner", shallower=1, owner="B") for each in _PLAIN if each.owner),
    *(replace(each, family="rival proposal", shallower=1, rival=True) for each in _OF_ONE if each.tier == 1),
    *(replace(each, family="last clock", shallower=1, last_seq=True) for each in _OF_ONE if each.tier == 1),
)
