"""What spans decisions, tasks and mail, as text: the status of any one, and all that awaits a machine."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from twinrail.node.decisions.views import Decision
from twinrail.node.tasks.views import Task
from twinrail.protocol.text import fenced, one_line, short
from twinrail.text import decisions, mail
from twinrail.text.parts import details, sender

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.browse.views import Pending
    from twinrail.node.mail.views import MessageStatus

_AWAITS = {
    "respond": "AWAIT-MY-RESPONSE",
    "commit": "AWAIT-MY-COMMIT",
    "verify": "AWAIT-MY-VERIFY",
    "ack": "AWAIT-MY-ACK",
    "result": "AWAIT-MY-RESULT",
}


def status(found: Decision | Task | MessageStatus, next_step: Callable[[Decision], str]) -> str:
    if isinstance(found, Decision):
        return decisions.decision(found, next_step(found), full=True)
    return mail.task(found, full=True) if isinstance(found, Task) else mail.message_status(found)


def pending(rows: Sequence[Pending]) -> str:
    lines = []
    for row in rows:
        tier = "" if row.tier is None else f" tier={row.tier}"
        which = f" position {row.position_hash[:8]}" if row.position_hash else ""
        about = "" if row.position == row.subject else f", countering: {one_line(row.subject)}"
        lines += [
            f"{_AWAITS[row.action]} #{short(row.id)}{tier}{which} from {sender(row.from_, row.unverified)}{about}"
        ]
        lines += [fenced(row.position), *details(row.details)]
    return "\n".join(lines) or "nothing awaits this machine"
