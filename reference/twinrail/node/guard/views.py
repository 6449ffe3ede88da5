"""The guard's answer, as callers see it."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import ClearanceStatus


class Clearance(Record, frozen=False):
    """Whether a command may run now."""

    status: ClearanceStatus
    """`harmless`, `released` for this one run, `denied`, or `waiting` for the human."""
    id: str = ""
    """Of the decision that asks the human. Empty if there is none."""
    risks: Sequence[str] = ()
    reason: str = ""
    """Why it may not run, and what to do next."""

    @property
    def may_run(self) -> bool:
        return self.status in ("harmless", "released")
