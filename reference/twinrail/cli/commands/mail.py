"""Sending and reading mail."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from twinrail.cli import terminal
from twinrail.cli.front import TARGET_HELP, CommandCall, Commands
from twinrail.node.mail.views import Page
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import ALL, is_name, machine_of
from twinrail.protocol.text import one_line, short, suggestion
from twinrail.text import render

COMMANDS = Commands()

_AGENT_PAGE = 20
_AGENT_PAGE_CHARS = 20_000
_PAGE_HELP = "--peek leaves it unread. --limit shows that many at most; an agent gets 20 at a time unless it says."


@COMMANDS.add(
    "send [TARGET] TEXT [--force] [--human]",
    "Send a message to a machine, an agent or everyone",
    f"{TARGET_HELP}\nOne quoted text alone goes to ALL. Exits 1 if it was delivered but a rail is down.\n"
    "--human says that a person speaks, not a script, which lets agents at the turn cap go on.",
    example='send LAPTOP "the nightly build is green"',
)
def send(call: CommandCall) -> int:
    return send_text(call, *target_and_text(call))


def send_text(call: CommandCall, target: str, text: str) -> int:
    sent = call.node.send(target, text, force=call.args.flag("--force"), human=call.args.flag("--human"))
    return confirm_delivery(call, sent, sent.id, sent.rails)


def target_and_text(call: CommandCall) -> tuple[str, str]:
    """The first of several words is the target. One word alone goes to ALL, unless it looks like a target."""
    words = call.args.words
    if len(words) > 1 and len(words[0].split()) <= 1:
        return call.args.word("the target"), call.text("the text")
    if len(words) == 1 and _looks_like_a_target(call, words[0].strip()):
        word = one_line(words[0], 40)
        raise BadInput(
            f"'{word}' looks like a target with no text; add the text, or write `ALL {word}` to say just that"
        )
    return ALL, call.text("the text")


def _looks_like_a_target(call: CommandCall, word: str) -> bool:
    if len(word.split()) != 1:
        return False
    if word[0] == "@" or (word[0] == "#" and word[1:2].isalpha()):
        return True
    name = machine_of(word)
    if word[0] != "#" and not is_name(name):
        return False
    peers = call.node.peers()
    known = [peer.name for peer in peers]
    known += [agent.name.partition("/")[2].upper() for peer in peers for agent in peer.agents]
    return name.upper() in (ALL, *known) or bool(suggestion(name, known, closeness=0.65 if word.isupper() else 0.8))


def confirm_delivery(call: CommandCall, value: object, id: str, rails: Mapping[str, str]) -> int:
    """Returns the exit code."""
    code = delivery_code(list(rails.values()))
    statuses = ", ".join(f"{name} {status}" for name, status in rails.items())
    call.confirm(value, f"{'queued' if code == 3 else 'sent'} #{short(id)} ({statuses})")
    if code == 3:
        terminal.tell(
            "error: no rail took the message; it is kept and goes out when one returns, so do not send it again"
        )
    return code


def delivery_code(statuses: list[str]) -> int:
    """0 if every rail took the event, 1 if one is down, and 3 if none took it."""
    return 3 if "ok" not in statuses else 1 if "down" in statuses else 0


@COMMANDS.add("read [--peek] [--limit N]", "Show new mail, and mark it read", _PAGE_HELP, example="read --limit 5")
def read(call: CommandCall) -> None:
    call.args.end()
    limit, max_chars = _page_size(call)
    call.node.read(peek=call.args.flag("--peek"), show=lambda page: _show(call, page), limit=limit, max_chars=max_chars)


@COMMANDS.add("peek", "Count and preview new mail, without marking it read", example="peek")
def peek(call: CommandCall) -> None:
    call.args.end()
    call.answer(call.node.peek(), render.peek)


@COMMANDS.add(
    "watch [--timeout SECONDS] [--pending] [--peek] [--limit N]",
    "Wait for mail or a stop, then show it",
    "--pending also ends at a duty, each once: a step that is yours to take, or an answer to your proposal.\n"
    f"{_PAGE_HELP}",
    example="watch --pending --timeout 600",
)
def watch(call: CommandCall) -> None:
    call.args.end()
    timeout_s, peek = call.args.number("--timeout"), call.args.flag("--peek")
    limit, max_chars = _page_size(call)
    show, pending = partial(_show, call), call.args.flag("--pending")
    node, until = call.node, call.is_gone
    if not node.watch(timeout_s, peek=peek, show=show, limit=limit, max_chars=max_chars, until=until, pending=pending):
        _show(call, Page())


def _page_size(call: CommandCall) -> tuple[int | None, int | None]:
    """In messages and in characters. An agent's host cuts long output short, and what it cut would count as read."""
    limit = call.args.count("--limit")
    if limit is None and call.node.settings.agent:
        return _AGENT_PAGE, _AGENT_PAGE_CHARS
    return limit, None


def _show(call: CommandCall, page: Page) -> None:
    call.require_host()
    gets_marked_read = page and not call.args.flag("--peek")
    write = terminal.write_whole if gets_marked_read else terminal.write
    call.answer(page, render.messages if page else "no new mail", write)
    if page.more:
        terminal.tell(
            f"{page.more} more unread; {'watch' if call.args.flag('--pending') else 'read'} again for the next page"
        )
