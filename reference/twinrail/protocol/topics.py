"""A topic is the events that are folded together: a decision, a message, a task. This is what the index keeps."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Optional

    Summary = tuple[str, bool, bool, Optional[float], Optional[float], Optional[str], Optional[str]]
    """kind, open, awaits this machine, timer start, due time, shelf, agents here that have read all its mail.

    A shelf lists topics that belong together: a holder's open tasks, a conversation, the changes of one state.
    For a topic with no due time, the timer start is its place on the shelf.
    The last is None when it holds no mail for this machine. A plain tuple, since a first read makes one per topic.
    """

DECISION = "decision"
MESSAGE = "message"
TASK = "task"
FORM = "form"
STOP = "stop"
CLAIM = "claim"
NOTE = "note"
STATE = "state"
MARKER = "marker"
UNHEARD = "unheard"
UNHEARD_MARKER = "~unheard:"
NUDGED_MARKER = "~nudged:"
NOTHING: Summary = ("", False, False, None, None, None, None)


class Filing:
    """Where the index lists a topic. A listing holds topics that belong together, highest rank first."""

    __slots__ = ("kind", "listing", "rank")

    def __init__(self, kind: str, listing: str, rank: float) -> None:
        self.kind, self.listing, self.rank = kind, listing, rank


# How the names of listings start.
SAID = "said:"
AGENT = "agent:"
MEMBER = "member:"
TOPIC = "topic:"
FLOOR = "floor:"
RENEWED = "renewed:"
HAND = "hand:"
NOTES = "notes:"
CLAIMS = "claims:"
AGENT_TO = "agent-to:"
HUMAN_TO = "human-to:"
POSTS = "posts:"


def reader_tag(agent: str) -> str:
    return f"<{agent}>"
