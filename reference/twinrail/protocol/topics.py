"""A topic is the events that are folded together: a decision, a message, a task. This is what the index keeps."""

from __future__ import annotations

from twinrail.protocol.text import printable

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
AFTER_MARKER = "~after:"
NOTED = "~noted"
"""The holder of a decision that asks nothing of the human, who should still know of it."""


class Filing:
    """Where the index lists a topic. A listing holds topics that belong together, highest rank first."""

    __slots__ = ("kind", "listing", "rank")

    def __init__(self, kind: str, listing: str, rank: float) -> None:
        self.kind, self.listing, self.rank = kind, listing, rank


class Summary:
    """One topic's row in one machine's index. It is no `Record`, since a first read makes one for each topic."""

    __slots__ = (
        "awaits",
        "due_s",
        "ended_s",
        "holder",
        "kind",
        "listing",
        "open",
        "outcome",
        "rank",
        "readers",
        "timer_start_s",
        "waits_for",
    )

    def __init__(self, kind: str, listing: str | None = None, rank: float = 0.0) -> None:
        self.kind, self.listing, self.rank = kind, listing, rank
        self.open = False
        self.awaits = False
        """The next step is this machine's."""
        self.holder: str | None = None
        """The machine that has an open task, or `HUMAN` for a decision that waits for the human."""
        self.timer_start_s: float | None = None
        self.due_s: float | None = None
        self.readers: str | None = None
        """The `reader_tag` of each agent here that has read all its mail. None if it has none for this machine.

        A decision's read marks lie in the other ledger, so it lists no agent.
        """
        self.waits_for: str | None = None
        """The ids that a task waits for, one a line."""
        self.outcome: str | None = None
        """What a decision or a task has come to, a space, and its project."""
        self.ended_s: float | None = None

    def set_outcome(self, outcome: str, project: str, time_s: float) -> None:
        self.outcome, self.ended_s = f"{outcome} {printable(project.lower())}", time_s

    def set_timer(self, start_s: float, wait_s: float) -> None:
        self.timer_start_s, self.due_s = start_s, start_s + wait_s


NOTHING = Summary("")
"""Of a topic that does not count, or whose first event has yet to arrive."""

# Outcomes.
DECIDED = "decided"
DONE = "done"
FAILED = "failed"
UNSETTLED = "unsettled"
"""A position that is neither committed nor refused, or a result that is in review."""

# How the names of listings start.
SAID = "said:"
SAID_MARKER = "~said:"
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
SUPERSEDES = "supersedes:"
COMMANDS = "commands:"


def commands_listing(machine: str, binding: str) -> str:
    """A machine's questions about one held command."""
    return f"{COMMANDS}{machine} {printable(binding[:64])}"


def notes_listing(subject: str, project: str) -> str:
    """Each project's notes are listed apart, so that a busy one cannot push another's off the page."""
    return f"{NOTES}{subject} {project.lower()}"


def after_marker(need: str, task: str) -> str:
    """The name alone says that a task comes after `need`, so those that do are found by how it starts."""
    return f"{AFTER_MARKER}{need} {task}"


def reader_tag(agent: str) -> str:
    return f"<{agent}>"
