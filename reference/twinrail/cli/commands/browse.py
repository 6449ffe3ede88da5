"""Looking at what spans the features: any id, what awaits this machine, its peers, and all that happened."""

from __future__ import annotations

from twinrail.cli import terminal
from twinrail.cli.front import CommandCall, Commands
from twinrail.node.browse.views import Peer
from twinrail.node.decisions.views import Decision
from twinrail.protocol.text import one_line, shell_word
from twinrail.text import render

COMMANDS = Commands()

_PAGE_ENTRIES = 50
_BRIEF_LINES = 5
_WHEN_HELP = "WHEN is an age such as 2h or 3d, a date, or a time in UTC such as 2026-07-11T03:30."


@COMMANDS.add("status ID", "Show a decision, a task, or a message's receipts", example="status 1a2b3c4d")
def status(call: CommandCall) -> None:
    id = call.args.last_word("the ID")
    found = call.node.status(id)
    if isinstance(found, Decision):
        call.answer(found, render.decision(found, render.next_command(found, call.program), full=True))
    else:
        call.answer(found, render.status)


@COMMANDS.add("pending", "List the steps that are this machine's to take", example="pending")
def pending(call: CommandCall) -> None:
    call.args.end()
    call.answer(call.node.pending(), render.pending)


@COMMANDS.add("peers", "Show who is live, with which capabilities and agents", example="peers")
def peers(call: CommandCall) -> None:
    call.args.end()

    def text(found: list[Peer]) -> str:
        width = max(len(peer.name) for peer in found)
        lines = [render.stop(each) for each in call.node.stops()]
        for peer in found:
            lines += [f"{peer.name:<{width}}  {_describe(peer)}", *(f"  {render.agent(each)}" for each in peer.agents)]
        return "\n".join(lines)

    call.answer(call.node.peers(), text)


def _describe(peer: Peer) -> str:
    time = ((peer.since if peer.live else peer.last_seen) or "")[:16].replace("T", " ")
    if peer.live:
        state = f"live since {time}Z" if time else "live"
    else:
        state = f"silent since {time}Z" if time else "never seen"
    parts = [state, " ".join(f"@{name}" for name in peer.capabilities), one_line(peer.label or peer.role)]
    parts += [f"open tasks: {peer.open_tasks}"] if peer.open_tasks else []
    parts += ["outdated: upgrade twinrail there"] if peer.outdated else []
    return "  ".join(filter(None, parts))


@COMMANDS.add(
    "transcript [CONVERSATION] [--before CURSOR] [--limit N]",
    "Page back through a conversation, with who has read what",
    "CONVERSATION is '#channel', @capability, ALL, HUMAN, or two names such as HUB/api LAPTOP/web.\n"
    "--json gives a page, newest first. `log` shows the same entries, and can follow them.",
    example="transcript HUB/api LAPTOP/web --limit 10",
)
def transcript(call: CommandCall) -> None:
    _show_what_was_said(call, paged=True)


@COMMANDS.add(
    "log [CONVERSATION] [--follow] [--outcomes] [--limit N]",
    "Show the latest messages, and with --follow the new ones as they come",
    "CONVERSATION is '#channel', ALL, HUMAN, or the two who talk. Nothing is marked read.\n"
    "--outcomes adds decisions and results. --json gives a list, oldest first, or with --follow one entry a line.",
    example="log --follow --outcomes",
)
def log(call: CommandCall) -> None:
    _show_what_was_said(call, paged=False)


def _show_what_was_said(call: CommandCall, *, paged: bool) -> None:
    """If `paged`, the answer says where the older entries start. Otherwise its JSON is a list, oldest first."""
    conversation = call.text("the conversation", required=False) or None
    limit = call.args.count("--limit") or _PAGE_ENTRIES
    outcomes = call.args.flag("--outcomes")
    if call.args.flag("--follow"):
        for entries in call.node.follow(conversation, last=limit, until=call.is_gone, outcomes=outcomes):
            for entry in entries:
                call.answer(entry, f"{render.said(entry)}\n")
        return
    page = call.node.transcript(conversation, before=call.args.value("--before"), limit=limit, outcomes=outcomes)
    call.answer(page if paged else page.entries[::-1], lambda _: render.transcript(page))
    if paged and page.older and not call.as_json:
        terminal.tell(f"for what is older, add --before {shell_word(page.older)}")


@COMMANDS.add(
    "search WORDS [--since WHEN] [--project NAME] [--before CURSOR] [--limit N]",
    "Find the mail, notes, tasks and decisions that hold every word",
    f"The newest come first. Case and accents do not matter, and no character is special.\n{_WHEN_HELP}",
    example="search reindex timeout --since 3d",
)
def search(call: CommandCall) -> None:
    words, limit = call.text("a word to search for"), call.args.count("--limit") or _PAGE_ENTRIES
    since, project, before = map(call.args.value, ("--since", "--project", "--before"))
    page = call.node.search(words, since=since, project=project, before=before, limit=limit)
    call.answer(page.entries, lambda _: render.hits(page))
    if page.older:
        terminal.tell(f"for what is older, add --before {shell_word(page.older)}")


@COMMANDS.add(
    "brief [--since WHEN] [--limit N]",
    "Sum up the last day: decided, done, failed and waiting",
    f"{_WHEN_HELP}\n--limit is for each of the four lists.",
    example="brief --since 7d",
)
def brief(call: CommandCall) -> None:
    call.args.end()
    since, limit = call.args.value("--since") or "1d", call.args.count("--limit") or _BRIEF_LINES
    call.answer(call.node.brief(since, limit=limit), render.brief)
