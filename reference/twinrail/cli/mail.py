"""The mail commands."""

from __future__ import annotations

import json

from twinrail.cli import terminal
from twinrail.cli.text import mail as render
from twinrail.node.mail.views import Page
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import ALL, is_name, machine_of
from twinrail.protocol.record import plain
from twinrail.protocol.text import one_line, short, suggestion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from twinrail.cli.call import Call
    from twinrail.node.mail.views import Sent

_AGENT_PAGE = 20
_AGENT_PAGE_CHARS = 20_000


def send(call: Call) -> int:
    target, text = target_and_text(call)
    return report(call, call.node.send(target, text, force=call.args.flag("--force"), human=call.args.flag("--human")))


def target_and_text(call: Call) -> tuple[str, str]:
    """The first of several words is the target. One word alone goes to ALL, unless it looks like a target."""
    words = call.args.words
    if len(words) > 1 and len(words[0].split()) <= 1:
        target = call.args.word("the target")
        return target, call.text("the text")
    word = words[0].strip() if len(words) == 1 else ""
    if word and len(word.split()) == 1 and (word[0] in "@#" or is_name(machine_of(word))):
        peers = call.node.peers()
        names = [ALL, *(peer.name for peer in peers)]
        names += [agent.name.partition("/")[2].upper() for peer in peers for agent in peer.agents]
        near = suggestion(machine_of(word), names[1:], closeness=0.65 if word.isupper() else 0.8)
        if word[0] == "@" or (word[0] == "#" and word[1:2].isalpha()) or machine_of(word).upper() in names or near:
            word = one_line(word, 40)
            raise BadInput(
                f"'{word}' looks like a target with no text; add the text, or write `ALL {word}` to say just that"
            )
    return ALL, call.text("the text")


def report(call: Call, sent: Sent, value: object = None) -> int:
    """`value` is what --json prints, if not `sent`."""
    rails = ", ".join(f"{name} {status}" for name, status in sent.rails.items())
    call.answer(value or sent, lambda: f"{'sent' if sent.delivered else 'queued'} #{short(sent.id)} ({rails})")
    if not sent.delivered:
        terminal.tell(
            "error: no rail took the message; it is kept and goes out when one returns, so do not send it again"
        )
        return 3
    return 1 if "down" in sent.rails.values() else 0


def read(call: Call) -> None:
    call.args.end()
    limit, max_chars = _page(call)
    call.node.read(peek=call.args.flag("--peek"), show=_shower(call), limit=limit, max_chars=max_chars)


def watch(call: Call) -> None:
    call.args.end()
    timeout_s, show, (limit, max_chars) = call.args.number("--timeout"), _shower(call), _page(call)
    if not call.node.watch(timeout_s, peek=call.args.flag("--peek"), show=show, limit=limit, max_chars=max_chars):
        show(Page())


def peek(call: Call) -> None:
    call.args.end()
    found = call.node.peek()
    call.answer(found, lambda: render.peek(found))


def _page(call: Call) -> tuple[int | None, int | None]:
    """An agent's host cuts long output short, and what it cut would count as read."""
    if call.args.flag("--limit"):
        from twinrail.cli.choices import count_of

        return count_of(call.args, "--limit"), None
    return (_AGENT_PAGE, _AGENT_PAGE_CHARS) if call.base.settings.agent else (None, None)


def _shower(call: Call) -> Callable[[Page], None]:
    def show(mail: Page) -> None:
        if mail and not call.args.flag("--peek"):
            call.answered = True
            terminal.write_whole(json.dumps(plain(mail)) if call.as_json else render.messages(mail))
        else:
            call.answer(mail, lambda: render.messages(mail) or "no new mail")
        if mail.more:
            terminal.tell(f"{mail.more} more unread; read again for the next page")

    return show
