"""The command that keeps the ledgers small."""

from __future__ import annotations

from twinrail.cli.call import Call
from twinrail.node.operations.views import Archive
from twinrail.protocol.text import printable


def archive(call: Call) -> None:
    args = call.args
    args.end()
    older_days, prune_days = args.number("--older-than"), args.number("--prune-messages")
    done = call.node.archive(
        older_than_days=older_days,
        prune_messages_days=prune_days,
        include_unread=args.flag("--include-unread"),
        dry=args.flag("--dry"),
    )
    call.answer(done, lambda: "\n".join(_lines(done)) or "nothing to archive")


def _lines(done: Archive) -> list[str]:
    compress, leave, prune, keep, drop = (
        ("would compress", "would leave", "would prune", "would keep", "would drop")
        if done.dry
        else ("compressed", "left", "pruned", "kept", "dropped")
    )
    lines = [f"{compress} {printable(path)}" for path in done.compressed]
    lines += [f"{leave} {printable(each.path)}: {each.reason}" for each in done.skipped]
    for verb, count, which in (
        (prune, done.pruned, ""),
        (keep, done.unread, " that a recipient has not read (see --include-unread)"),
        (drop, done.dropped, " that other machines have pruned"),
    ):
        if count:
            lines.append(f"{verb} {count} message{'s' * (count != 1)}{which}")
    return lines
