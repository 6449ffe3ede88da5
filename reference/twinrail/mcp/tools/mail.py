"""Saying and listening."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from twinrail.cli.text import mail as render
from twinrail.mcp.tools.tool import FLAG, MAX_RESULT_CHARS, MAX_WAIT_S, NUMBER, TEXT, Tool, ToolCall, shortened
from twinrail.node.mail.views import Message
from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import short

PAGE_MESSAGES = 20
PAGE_CHARS = 12_000
_ALWAYS_WHOLE_CHARS = 300


def say(call: ToolCall, to: str, text: str) -> str:
    sent = call.node.send(to, text)
    return delivery(sent.id, sent.rails)


def delivery(id: str, rails: Mapping[str, str]) -> str:
    if "ok" in rails.values():
        return f"sent #{short(id)}"
    return f"queued #{short(id)}: every rail is down. It goes out when one returns, so do not send it again"


def listen(call: ToolCall, timeout: float = MAX_WAIT_S, peek: bool = False) -> str | None:
    """The reply is written inside `show`, so mail stays unread unless that succeeds."""
    if peek:
        return render.peek(call.node.peek())
    if call.exchange.batched:
        raise BadInput("listen cannot be part of a batch; call it alone")
    with call.seat.wait():
        call.node.watch(
            min(timeout, MAX_WAIT_S),
            show=lambda page: call.answer(_page(page, page.more)),
            limit=PAGE_MESSAGES,
            max_chars=PAGE_CHARS,
            until=call.exchange.waiting,
        )
    if call.exchange.answered or call.exchange.abandoned():
        return None
    owed = len(call.node.pending())
    return "no new mail" + (f"; tasks or decisions that await you: {owed}, see status()" if owed else "")


def _page(mail: Sequence[Message], more: int) -> str:
    """Every message of the page appears. One that is too long for any host says where its rest is."""
    texts = [render.messages([each]) for each in mail]
    room = MAX_RESULT_CHARS - (_ALWAYS_WHOLE_CHARS + 10) * PAGE_MESSAGES
    share = min(1.0, room / max(1, sum(map(len, texts))))
    parts = [
        shortened(text, _ALWAYS_WHOLE_CHARS + int(len(text) * share), f'status("{short(each.id)}") shows it in pages')
        for each, text in zip(mail, texts)
    ]
    return "\n\n".join([*parts, *([f"{more} more unread; listen again"] if more else [])])


TOOLS = [
    Tool(
        "say",
        "Message an agent, MACHINE, @capability, #channel or ALL",
        say,
        {"to": TEXT, "text": TEXT},
        ["to", "text"],
    ),
    Tool(
        "listen",
        f"Wait up to timeout seconds (max {MAX_WAIT_S:.0f}) for mail. peek only previews",
        listen,
        {"timeout": NUMBER, "peek": FLAG},
    ),
]
