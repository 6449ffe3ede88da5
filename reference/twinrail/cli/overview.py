"""The commands that span decisions and tasks."""

from __future__ import annotations

from twinrail.protocol.text import one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.cli.call import Call
    from twinrail.node.browse.views import Peer


def status(call: Call) -> None:
    name = call.args.word("the ID")
    call.args.end()
    found = call.node.status(name)

    def text() -> str:
        from twinrail.cli.text import decisions as decision_text
        from twinrail.cli.text import mail as mail_text
        from twinrail.node.decisions.views import Decision
        from twinrail.node.tasks.views import Task

        if isinstance(found, Decision):
            return decision_text.decision(found, call.program, full=True)
        return mail_text.task(found, full=True) if isinstance(found, Task) else mail_text.message_status(found)

    call.answer(found, text)


def pending(call: Call) -> None:
    from twinrail.cli.text import pending as pending_text

    call.args.end()
    found = call.node.pending()
    call.answer(found, lambda: pending_text.pending(found))


def tick(call: Call) -> None:
    """Prints nothing when there is nothing to do, so that cron sends no mail."""
    call.args.end()
    done = call.node.tick(dry=call.args.flag("--dry"))
    lead = "would " if done.dry else ""
    call.answer(done, lambda: "\n".join(f"{lead}{x.action} #{short(x.id)}: {one_line(x.reason)}" for x in done.actions))


def peers(call: Call) -> None:
    call.args.end()
    found = call.node.peers()
    width = max(len(peer.name) for peer in found)

    def text() -> str:
        from twinrail.cli.text import rooms

        lines = [rooms.stop(each) for each in call.node.stops()]
        for peer in found:
            lines += [f"{peer.name:<{width}}  {_describe(peer)}", *(f"  {rooms.agent(each)}" for each in peer.agents)]
        return "\n".join(lines)

    call.answer(found, text)


def _describe(peer: Peer) -> str:
    time = ((peer.since if peer.live else peer.last_seen) or "")[:16].replace("T", " ")
    if peer.live:
        state = f"live since {time}Z" if time else "live"
    else:
        state = f"silent since {time}Z" if time else "never seen"
    parts = [state, " ".join(f"@{name}" for name in peer.capabilities), one_line(peer.label or peer.role)]
    return "  ".join(part for part in (*parts, f"open tasks: {peer.open_tasks}" if peer.open_tasks else "") if part)
