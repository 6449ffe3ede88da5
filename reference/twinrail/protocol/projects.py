"""Where work is done: the project that an event belongs to, and the code that a result or a check was made on."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.protocol.errors import Refused
from twinrail.protocol.events import Event
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line

_SHORT_COMMIT_CHARS = 10


class Project(Record):
    """Both fields are empty outside any project."""

    name: str = ""
    review: str = ""
    """Who reviews its tasks unless one says otherwise: `any`, a machine or `@capability`."""


def concerns(own: str, event: Event) -> bool:
    """Whether a caller within the project `own` gets the event. One outside every project gets all."""
    return overlap(own, event.project)


def overlap(one: str, other: str) -> bool:
    """What belongs to no project is shared by all of them."""
    return not one or not other or one.lower() == other.lower()


class Sight(Record):
    """What one caller is shown of the lists and the transcript."""

    inbox: str
    within: str
    only: str = ""
    """The one project that the caller has asked for."""

    def covers(self, topic: Sequence[Event]) -> bool:
        """Another project's topic shows only if something in it is addressed to the caller by name."""
        if self.only and all(each.project.lower() != self.only.lower() for each in topic):
            return False
        return all(concerns(self.within, each) for each in topic) or any(x.addressee() == self.inbox for x in topic)


def check_upgraded(needed: Sequence[str], act: str) -> Refused | None:
    """`needed` are machines that would skip a project's event, and without which it comes to nothing."""
    if not needed:
        return None
    reason = f"cannot {act}: an older twinrail skips what belongs to a project; upgrade it on {', '.join(needed)}"
    return Refused("outdated", reason, {"machines": list(needed)})


class Code(Record):
    """The state of a Git work tree."""

    commit: str
    """Empty on a branch that has no commit yet."""
    branch: str
    """Empty on a detached head."""
    dirty: bool
    """Some file differs from the commit, or is new and not ignored."""

    @classmethod
    def of(cls, stored: object) -> Code | None:
        """From an event's `code`, whatever that holds."""
        if not isinstance(stored, dict):
            return None
        commit, branch = (each if isinstance(each := stored.get(key), str) else "" for key in ("commit", "branch"))
        return cls(commit, branch, stored.get("dirty") is True) if commit or branch else None

    def __str__(self) -> str:
        commit = self.commit[:_SHORT_COMMIT_CHARS] or "no commit yet"
        branch = f" on {self.branch}" if self.branch else ""
        return one_line(commit + branch, 100) + (", with uncommitted changes" if self.dirty else "")
