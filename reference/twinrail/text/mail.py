"""Mail and tasks as text."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.protocol.text import fenced, one_line, printable, short
from twinrail.text.parts import history, ignored, sender, time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.mail.views import Message, MessageStatus, Peek, Receipt
    from twinrail.node.tasks.views import Task


def task_head(task: Task) -> str:
    holder = f" holder {one_line(task.holder)}" if task.holder else ""
    who = sender(task.from_, task.unverified)
    return f"[{task.status.upper()}] #{short(task.id)} {who} -> {one_line(task.to)}{holder}"


def task_row(task: Task) -> str:
    return f"{task_head(task)}: {one_line(task.text, 100)}"


def task(task: Task, *, full: bool = False) -> str:
    lines = [task_head(task), fenced(task.text)]
    for label, text in (("criteria", task.criteria), ("scope", task.scope)):
        lines += [f"{label}:", fenced(text)] if text else []
    if full:
        lines += [
            f"candidates: {one_line(', '.join(task.candidates))}",
            _receipts(task.receipts),
            *history(task.events),
        ]
    for result in (*([task.result] if task.result else []), *task.late_results):
        label = f"{'late ' if result.late else ''}{'failure' if result.failed else 'result'} from {result.machine}:"
        lines += [label, fenced(result.text), "evidence:", fenced(result.evidence)]
    return "\n".join([*lines, *ignored(task.ignored)])


def messages(mail: Sequence[Message]) -> str:
    return "\n\n".join(
        f"{_head(each)} {time(each.ts)}\n{fenced(each.text)}" + (f"\nfile: {printable(each.file)}" if each.file else "")
        for each in mail
    )


def peek(found: Peek) -> str:
    lines = [f"stopped: {one_line(each.room)}, by {one_line(each.by)}" for each in found.stops]
    lines.append(f"{found.count} unread from {one_line(', '.join(found.senders))}" if found.count else "no new mail")
    return "\n".join([*lines, *(f"{_head(each)}\n{fenced(each.text)}" for each in found.preview)])


def _head(message: Message) -> str:
    return f"{message.kind} #{short(message.id)} {sender(message.from_, message.unverified)} -> {one_line(message.to)}"


def message_status(status: MessageStatus) -> str:
    who = sender(status.from_, status.unverified)
    head = f"[{status.status.upper()}] #{short(status.id)} {who} -> {one_line(status.to)}"
    return "\n".join([head, fenced(status.text), _receipts(status.receipts)])


def _receipts(receipts: Sequence[Receipt]) -> str:
    return "receipts: " + (", ".join(f"{one_line(each.to)} {each.status}" for each in receipts) or "none")
