"""The frame of a verb in the message ledger."""

from __future__ import annotations

from twinrail.protocol import topics
from twinrail.protocol.events import MESSAGES, Draft, legacy_draft
from twinrail.protocol.names import inbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from twinrail.node.context import Context
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.events import Event

    Steps = Callable[[Transaction], Iterable[Draft]]


def act(context: Context, steps: Steps, *, quiet: bool = False, look: bool = True) -> list[Event]:
    """Read, guard and write under one lock. The index then holds what was written."""

    with context.write(MESSAGES, fresh=not look, quiet=quiet) as tx:
        tx.add(*list(steps(tx)))
    return tx.events


def draft(context: Context, kind: str, *after: Event | None, **fields: object) -> Draft:
    return legacy_draft(kind, {"agent": context.agent, **fields}, [event for event in after if event])


def me(context: Context) -> str:
    return inbox(context.machine, context.agent)


def memberships(context: Context, name: str = "") -> list[Event]:
    """The MEMBER events in force, for one inbox or all."""
    prefix = f"{topics.MEMBER}{name} " if name else topics.MEMBER
    return [event for event in context.messages.currents(prefix) if event.flag("present")]


def looked(context: Context) -> Context:
    context.refresh(MESSAGES)
    return context
