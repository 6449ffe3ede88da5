"""What awaits a machine, as text."""

from __future__ import annotations

from twinrail.cli.text.parts import details, sender
from twinrail.protocol.text import fenced, one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.node.browse.views import Pending

_AWAITS = {
    "respond": "AWAIT-MY-RESPONSE",
    "commit": "AWAIT-MY-COMMIT",
    "verify": "AWAIT-MY-VERIFY",
    "ack": "AWAIT-MY-ACK",
    "result": "AWAIT-MY-RESULT",
}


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
