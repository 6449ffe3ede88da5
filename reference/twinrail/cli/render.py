"""Results as text. A peer's words appear behind a fence, or on one line with control characters spelled out."""

from __future__ import annotations

import json

from twinrail.protocol.text import fenced, one_line, printable, shell_word, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.node.results import Decision, Entry, Message, MessageStatus, Pending, Receipt, Task


def decision_head(decision: Decision) -> str:
    return f"[{decision.status.upper()}] #{short(decision.id)} tier={decision.tier}{' DONE' if decision.done else ''}"


def position(decision: Decision) -> list[str]:
    """Wherever a decision is shown, so is what would be applied."""
    lines = [] if decision.position == decision.subject else ["subject:", fenced(decision.subject)]
    lines += [f"position {decision.position_hash[:8]} by {decision.author}:", fenced(decision.position)]
    return lines + details(decision.details)


def details(value: object) -> list[str]:
    if value in (None, "", {}, []):
        return []
    return ["details:", fenced(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))]


def decision(decision: Decision, program: str, *, history: bool = False) -> str:
    lines = [decision_head(decision), *position(decision)]
    if history:
        lines.append(f"proposer {decision.proposer}, owner {one_line(decision.owner)}, quorum {decision.quorum}")
        lines += _history(decision.events)
    if decision.risks:
        lines.append(f"risks: {one_line(', '.join(decision.risks))}")
    for proof in decision.proofs:
        lines.append(
            f"proof by {proof.machine} ({proof.grade}{'' if proof.passed else ', FAILED'}): {one_line(proof.proof)}"
        )
        if proof.check and proof.check.tail.strip() and not proof.passed:
            lines.append(fenced(proof.check.tail.rstrip()))
    lines += [f"for the human: {one_line(each.text, 400)}" for each in decision.escalations]
    lines += [f"late objection, {_entry(each)}" for each in decision.objections]
    lines += _ignored(decision.ignored)
    lines += [f"waiting for an event that it names: {_entry(each)}" for each in decision.waiting]
    return "\n".join([*lines, *_next_step(decision, program)])


def _next_step(decision: Decision, program: str) -> list[str]:
    name = shell_word(short(decision.id))
    owner = decision.proposer if decision.owner == "any" else one_line(decision.owner)
    waiting = f"another machine runs `{program} respond {name} accept`, or counters or rejects"
    step = {
        "proposed": waiting,
        "countered": waiting,
        "agreed": f"{owner} runs `{program} commit {name}`",
        "escalated": f"the human runs `{program} approve {name} REASON`, or `deny`",
        "conflict": f"the human runs `{program} settle {name} MACHINE`",
        "committed": "" if decision.done else f"two machines each run `{program} verify {name} --run -- CMD`",
    }.get(decision.status)
    return [f"next: {step}"] if step else []


def decision_row(decision: Decision) -> str:
    lines = [f"{decision_head(decision)} {decision.proposer}: {one_line(decision.subject)}"]
    if decision.position != decision.subject:
        lines.append(f"    now, by {decision.author}: {one_line(decision.position)}")
    if decision.details not in (None, "", {}, []):
        lines.append(f"    details: {one_line(json.dumps(decision.details, ensure_ascii=False))}")
    return "\n".join(lines)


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
        lines += [f"{_AWAITS[row.action]} #{short(row.id)}{tier}{which} from {one_line(row.from_)}{about}"]
        lines += [fenced(row.position), *details(row.details)]
    return "\n".join(lines) or "nothing awaits this machine"


def task_head(task: Task) -> str:
    holder = f" holder {one_line(task.holder)}" if task.holder else ""
    return f"[{task.status.upper()}] #{short(task.id)} {one_line(task.from_)} -> {one_line(task.to)}{holder}"


def task(task: Task, *, history: bool = False) -> str:
    lines = [task_head(task), fenced(task.text)]
    for label, text in (("criteria", task.criteria), ("scope", task.scope)):
        lines += [f"{label}:", fenced(text)] if text else []
    if history:
        lines += [
            f"candidates: {one_line(', '.join(task.candidates))}",
            _receipts(task.receipts),
            *_history(task.events),
        ]
    for result in (*([task.result] if task.result else []), *task.late_results):
        label = f"{'late ' if result.late else ''}{'failure' if result.failed else 'result'} from {result.machine}:"
        lines += [label, fenced(result.text), "evidence:", fenced(result.evidence)]
    return "\n".join([*lines, *_ignored(task.ignored)])


def messages(mail: Sequence[Message]) -> str:
    return "\n\n".join(
        f"{each.kind} #{short(each.id)} {one_line(each.from_)} -> {one_line(each.to)} {_time(each.ts)}\n"
        + fenced(each.text)
        for each in mail
    )


def message_status(status: MessageStatus) -> str:
    head = f"[{status.status.upper()}] #{short(status.id)} {one_line(status.from_)} -> {one_line(status.to)}"
    return "\n".join([head, fenced(status.text), _receipts(status.receipts)])


def _receipts(receipts: Sequence[Receipt]) -> str:
    return "receipts: " + (", ".join(f"{one_line(each.to)} {each.status}" for each in receipts) or "none")


def _history(entries: Sequence[Entry]) -> list[str]:
    return [f"  {_time(each.ts)} {_entry(each)}" for each in entries]


def _ignored(entries: Sequence[Entry]) -> list[str]:
    return [f"ignored, {each.actor} {one_line(each.type, 30)}: {one_line(each.reason)}" for each in entries]


def _entry(entry: Entry) -> str:
    return f"{entry.actor} {one_line(entry.type, 30)}{': ' if entry.text else ''}{one_line(entry.text, 160)}"


def _time(ts: str) -> str:
    return printable(ts[:19].replace("T", " ") + ("Z" if ts.endswith("Z") else ""))
