"""A topic is the events that are folded together: a decision, a message, a task. This is what the index keeps."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Optional

    Summary = tuple[str, bool, bool, Optional[float], Optional[float], Optional[str], Optional[str]]
    """kind, open, awaits this machine, timer start, due time, holder, agents here that have read all its mail.

    The last is None when it holds no mail for this machine. A plain tuple, since a first read makes one per topic.
    """

DECISION = "decision"
MESSAGE = "message"
TASK = "task"
NOTHING: Summary = ("", False, False, None, None, None, None)


def reader_tag(agent: str) -> str:
    return f"<{agent}>"
