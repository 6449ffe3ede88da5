"""The way of a message: who it is for, an agent's guards, the ledger, and the board."""

from __future__ import annotations

from collections.abc import Iterable

from twinrail.node.mail import targets
from twinrail.node.mail.views import Sent
from twinrail.node.rooms.pace import Rate, next_turn
from twinrail.protocol.events import MESSAGES, Draft, legacy_draft
from twinrail.protocol.names import address, inbox, is_group, machine_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from twinrail.node.context import Context
    from twinrail.node.transaction import Transaction


class Audience:
    __slots__ = ("board", "recipients", "to")

    def __init__(self, to: str, recipients: list[str], board: list[str]) -> None:
        self.to, self.recipients, self.board = to, recipients, board


def audience(context: Context, target: str, *, force: bool) -> Audience:
    to, found, board = targets.resolve(context, target, force=force)
    if to[0] == "#":
        return Audience(to, [name for name in found if name != inbox(context.machine, context.agent)], [])
    others = [name for name in found if name != context.machine] if is_group(to) else []
    return Audience(to, others, [machine_of(name) for name in found if machine_of(name) in board])


def message(context: Context, audience: Audience, text: str, **more: object) -> Draft:
    fields = {"to": audience.to, "text": text, "agent": context.agent, "recipients": audience.recipients, **more}
    if audience.board:
        fields["board"] = audience.board
    return legacy_draft("MSG", fields)


def send(
    context: Context, drafts: Sequence[Draft], *, look: bool = False, ready: Callable[[], None] | None = None
) -> Transaction:
    """`ready` is called once the guards are passed. A script's message touches no index, except for the board."""

    def compose(tx: Transaction) -> None:
        if context.agent and drafts:
            context.messages.refresh()
            turn = next_turn(tx, [draft.fields["to"] for draft in drafts], context.new_id)
            rate.spend(tx, len(drafts))
            for draft in drafts:
                draft.fields["turn"] = turn
        if ready:
            ready()
        for draft in drafts:
            tx.add(draft)

    # A key that does not count may have been trusted since the last look.
    if look or context.agent or ((book := context.ledgers.keys()) and book.lacks_own_key()):
        context.refresh(MESSAGES)
    with Rate(context.state) as rate:
        tx = context.legacy_send(compose)
    if any("board" in draft.fields for draft in drafts):
        from twinrail.node.mail import board as board_out

        tx.rails = {**tx.rails, "board": "ok" if board_out.post(context) else "down"}
    if context.agent:
        context.writer.beat()
    return tx


def send_verb(context: Context, target: str, text: str, force: bool, human: bool) -> Sent:
    return send_many(context, [(target, text)], force, human)[0]


def send_many(context: Context, messages: Iterable[tuple[str, str]], force: bool, human: bool) -> list[Sent]:
    from twinrail.protocol.content import Content

    drafts = []
    if human:
        context.refuse_agents()
    for target, text in messages:
        content, to = Content(), address(target)
        text = content.text(text, "the message")
        context.warn_of_secrets(content)
        drafts.append(message(context, audience(context, to, force=force), text, human=human))
    tx = send(context, drafts, look=human)
    return [Sent(event.id, tx.rails) for event in tx.events]
