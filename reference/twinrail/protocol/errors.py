"""The errors that callers can act on. Each message names the cause and the next step."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.protocol.record import Record


class TwinrailError(Exception):
    """Base of every error that twinrail raises on purpose. `code` is stable; the wording is not."""

    exit_code = 2
    code = "error"

    @property
    def extras(self) -> dict[str, object]:
        """More for programs to act on, such as `retry_after`. The command line adds it to its JSON error."""
        return {}


class BadInput(TwinrailError):
    """An argument or a setting cannot be used. Nothing was written."""

    code = "bad-input"


class NotFound(BadInput):
    """No decision, task, message or machine goes by that name here."""

    code = "not-found"


class SettingsSlip(BadInput):
    """A file that people edit cannot be used as it is. What runs unattended warns, and waits for it to be mended."""


class DamagedState(SettingsSlip):
    """A file of durable local state is not as twinrail left it."""


class Refused(TwinrailError):
    """A guard does not allow the verb now. `code` names the guard."""

    exit_code = 1

    def __init__(self, code: str, reason: str, extras: dict[str, object] | None = None) -> None:
        super().__init__(code, reason)
        self.code = code
        self.reason = reason
        self._extras = extras or {}

    @property
    def extras(self) -> dict[str, object]:
        return self._extras

    def __str__(self) -> str:
        return self.reason


def enforce(refusal: TwinrailError | None) -> None:
    if refusal:
        raise refusal


class StorageError(TwinrailError):
    """The local disk did not take the event, so it was not sent either."""

    exit_code = 3
    code = "storage"


class Undelivered(TwinrailError):
    """A rail that had to work did not."""

    exit_code = 3
    code = "undelivered"


class Problem(Record):
    kind: str
    """A stable word for programs, such as `damage`, `gap` or `fork`."""
    what: str
    fix: str


MENDED = "no event is missing, so there is nothing to mend"
"""The fix of a damaged line that held no event, or whose event has been written again."""
MOVED_COMMIT = "moved-commit"
INCOMPLETE = "incomplete-view"
CLOSED_FILE = ("not-downloaded", "unreadable")
"""The kinds of a file that is there and cannot be opened. It can be mended or moved, so it is never dismissed."""


def check_complete(missing: Sequence[Problem], act: str, hidden: str) -> Refused | None:
    """A guard does not do `act` while it can tell that it lacks events, among which may be what is `hidden`."""
    if not missing:
        return None
    first, more = missing[0], f" (and {len(missing) - 1} more; see `twinrail doctor`)" if missing[1:] else ""
    ways_out = {**dict.fromkeys(CLOSED_FILE, "move it out of the folder"), "folder": "run `twinrail init`"}
    way_out = ways_out.get(first.kind, "the human runs `twinrail doctor --dismiss`")
    reason = f"cannot {act} yet, since this machine may lack {hidden}: {first.what}{more}"
    return Refused(INCOMPLETE, f"{reason}; {first.fix}. If it is lost for good, {way_out}")


def as_problem(error: TwinrailError) -> Problem:
    """For a report. The next step is what follows the message's last semicolon."""
    what, _, fix = str(error).rpartition("; ")
    kind = "settings" if isinstance(error, BadInput) else error.code
    return Problem(kind, what, fix) if what else Problem(kind, fix, "correct that file")


def repeats(warning: str, problem: Problem) -> bool:
    """Whether both name one cause. A warning's cause is what precedes its first semicolon."""
    return problem.what in warning or warning.partition(";")[0] in problem.what
