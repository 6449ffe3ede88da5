"""Things that happen again and again, such as a peer's outages, numbered in the ledger.

The notices of an episode name its marker topic. So every machine can tell what has been said, whoever said it, and
no one reads more than the latest episode.
"""

from __future__ import annotations

from twinrail.protocol.events import Draft, legacy_draft, logical_order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from twinrail.node.context import Context
    from twinrail.protocol.events import Event

MARKER = "~episode:"
_NOTE = "episodes"


def latest(context: Context, subjects: Collection[str]) -> dict[str, tuple[int, list[Event]]]:
    """Each subject's latest number and its notices, oldest first; 0 and none before the first. Hold the state lock."""
    hints = context.state.load(_NOTE)
    found: dict[str, tuple[int, list[Event]]] = {subject: (0, []) for subject in subjects}
    trying = {subject: hint if type(hint := hints.get(subject)) is int else 1 for subject in subjects}
    while trying:
        topics = context.messages.load([_marker(subject, number) for subject, number in trying.items()])
        following = {}
        for subject, number in trying.items():
            if _marker(subject, number) in topics:
                found[subject] = number, sorted(topics[_marker(subject, number)], key=logical_order)
                following[subject] = number + 1
            elif number > 1 and not found[subject][0]:
                following[subject] = 1
        trying = following
    reached = {subject: number for subject, (number, _) in found.items() if number}
    if reached.items() - hints.items():
        context.state.jot(_NOTE, {**hints, **reached})
    return found


def notice(subject: str, number: int, saying: str, /, **fields: object) -> Draft:
    """The same `saying` from two machines makes one letter."""
    marker = _marker(subject, number)
    return legacy_draft("NOTICE", {"topic": _digest(f"{marker}:{saying}"), "topics": [marker], **fields})


def _marker(subject: str, number: int) -> str:
    return f"{MARKER}{_digest(subject)}:{number}"


def _digest(text: str) -> str:
    from twinrail.protocol.digest import sha256

    return sha256(text.encode(errors="replace")).hexdigest()[:32]
