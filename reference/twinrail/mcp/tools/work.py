"""Tasks and decisions."""

from __future__ import annotations

from twinrail.cli.text import decisions as decision_text
from twinrail.cli.text import mail as mail_text
from twinrail.cli.text.pending import pending
from twinrail.mcp.tools.tool import (
    FLAG,
    MAX_RESULT_CHARS,
    MAX_WAIT_S,
    NUMBER,
    TEXT,
    WHOLE,
    Tool,
    ToolCall,
    choice,
    need,
    pages,
)
from twinrail.node.decisions.views import Decision
from twinrail.node.tasks.views import Task
from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import one_line, short


def task(
    call: ToolCall,
    to: str,
    text: str,
    criteria: str = "",
    scope: str = "",
    wait: float = 0,
    no_failover: bool = False,
    new: str = "",
) -> str:
    def send() -> Task:
        return call.node.task(to, text, criteria=criteria, scope=scope, failover=not no_failover, new=new)

    if not wait:
        return mail_text.task_head(send())
    with call.seat.wait():
        ended = call.node.wait(send().id, min(wait, MAX_WAIT_S), until=call.exchange.waiting)
    if ended.status in ("sent", "acked"):
        return f"{mail_text.task_head(ended)}\nno result yet; the task stays open, and its result will come as mail"
    return mail_text.task(ended)


def work(call: ToolCall, id: str, action: str, text: str = "", evidence: str = "") -> str:
    node = call.node
    if action == "ack":
        return mail_text.task(node.ack(id))
    if action == "decline":
        return mail_text.task_head(node.decline(id, need(text, "text", action)))
    ended = node.result(id, need(text, "text", action), evidence=evidence, failed=action == "failed")
    late = any(each.machine == node.name for each in ended.late_results)
    return mail_text.task_head(ended) + ("\nthe task had moved on; your result is kept, marked late" if late else "")


def propose(call: ToolCall, subject: str, details: str = "", tier: int = 1, owner: str = "", quorum: str = "1") -> str:
    return _decision(call.node.propose(subject, details=details, tier=tier, owner=owner or None, quorum=quorum))


def decide(call: ToolCall, id: str, action: str, text: str = "", position: str = "", details: str = "") -> str:
    node, seen = call.node, position or None
    if details and action != "counter":
        raise BadInput("details go with a counter")
    if action == "accept":
        return _decision(node.accept(id, text, position=seen))
    if action == "reject":
        return _decision(node.reject(id, text, position=seen))
    if action == "commit":
        return "apply this position now, unless you already have\n" + _decision(node.commit(id, position=seen))
    need(text, "text", action)
    if action == "counter":
        return _decision(node.counter(id, text, details=details))
    return _decision(node.verify(id, text) if action == "verify" else node.escalate(id, text))


def status(call: ToolCall, id: str = "", page: int = 1) -> str:
    found = pages(_one(call, id) if id else _overview(call), MAX_RESULT_CHARS - 100)
    if not 1 <= page <= len(found):
        raise BadInput(f"the pages are 1 to {len(found)}")
    return found[page - 1] + (f"\n[page {page} of {len(found)}]" if len(found) > 1 else "")


def _one(call: ToolCall, id: str) -> str:
    found = call.node.status(id)
    if isinstance(found, Decision):
        return _decision(found, full=True)
    return mail_text.task(found, full=True) if isinstance(found, Task) else mail_text.message_status(found)


def _overview(call: ToolCall) -> str:
    owed = call.node.pending()
    shown = {each.id for each in owed}
    others = [decision_text.decision_head(each) for each in call.node.decisions() if each.id not in shown]
    others += [mail_text.task_head(each) for each in call.node.tasks() if each.id not in shown]
    return "\n".join([pending(owed), *(["also open:", *others] if others else [])])


def _decision(decision: Decision, *, full: bool = False) -> str:
    """The terminal's last line names commands, among them the human's; an agent is told of tools instead."""
    lines = decision_text.decision(decision, "twinrail", full=full).split("\n")
    name = f'"{short(decision.id)}"'
    answer = f"another machine calls decide({name}, accept, counter or reject); `say` to tell it"
    step = {
        "proposed": answer,
        "countered": answer,
        "agreed": f"{one_line(decision.owner)} calls decide({name}, commit)",
        "escalated": "wait for the human",
        "conflict": "wait for the human",
        "committed": "" if decision.done else f"two machines each call decide({name}, verify) with what they saw",
    }.get(decision.status)
    return "\n".join([*(line for line in lines if not line.startswith("next: ")), *([f"next: {step}"] if step else [])])


TOOLS = [
    Tool(
        "task",
        "Hand work to one holder. wait: seconds to await the result",
        task,
        {"to": TEXT, "text": TEXT, "criteria": TEXT, "scope": TEXT, "wait": NUMBER, "no_failover": FLAG, "new": TEXT},
        ["to", "text"],
    ),
    Tool(
        "work",
        "Report on a task that you hold",
        work,
        {"id": TEXT, "action": choice("ack done failed decline"), "text": TEXT, "evidence": TEXT},
        ["id", "action"],
    ),
    Tool(
        "propose",
        "Open a decision. tier: 0 local, 1 shared, 2 irreversible",
        propose,
        {"subject": TEXT, "details": TEXT, "tier": WHOLE, "owner": TEXT, "quorum": TEXT},
        ["subject"],
    ),
    Tool(
        "decide",
        "Act on a decision. position: its hash as you read it",
        decide,
        {
            "id": TEXT,
            "action": choice("accept counter reject commit verify escalate"),
            "text": TEXT,
            "position": TEXT,
            "details": TEXT,
        },
        ["id", "action"],
    ),
    Tool("status", "Show a decision, task or message. No id: what awaits you", status, {"id": TEXT, "page": WHOLE}),
]
