"""Results as the page takes them. A peer's free-form fields become text here, so the page meets only known types."""

from __future__ import annotations

import json
from typing import Any

from twinrail.node.browse.views import Brief, Headline, Outlook, Peer, Plan, Said
from twinrail.node.decisions.views import Ask, Decision
from twinrail.node.history import Entry
from twinrail.node.mail.views import MessageStatus
from twinrail.node.operations.doctor import FOR_GOOD
from twinrail.node.tasks.describing import HELD
from twinrail.node.tasks.views import Task
from twinrail.protocol import proofs
from twinrail.protocol.errors import Problem
from twinrail.protocol.event_types import (
    Commit,
    Counter,
    Decline,
    LeaderOverride,
    Move,
    Propose,
    Reject,
    Verify,
    answer_command,
)
from twinrail.protocol.events import parse_time
from twinrail.protocol.guard.held_command import HeldCommand, spelled
from twinrail.protocol.projects import Code
from twinrail.protocol.record import plain

GONE_AFTER_S = 24 * 3600.0
SAID_CHARS = 6000
_TITLE_CHARS = 300
_LINE_CHARS = 80
_TEXTS = ("agent", "evidence", "to", "of", "position", "stands", "machine", "heir")
_FLAGS = ("human", "override", "failed", "late", "withdrawn", "renewal", "denied", "guarded")

Json = dict[str, Any]


def ask(found: Ask, decision: Decision, needs_key: bool) -> Json:
    """The position and its details are never cut: they are what the human agrees to."""
    conflict = decision.status == "conflict"
    # Both of the page's answers name the position, as a counter may come while the page is open.
    no = answer_command("deny", found.id, "REASON", needs_key, position=found.position_hash)
    return {
        **found.to_json(),
        "risks": decision.risks,
        "accepted_by": decision.accepted_by,
        "rejected_by": decision.rejected_by,
        "rejections": _rejections(decision),
        "details": _details(found.details),
        "command": _command(found.command),
        "no": "" if conflict else no,
        "rivals": _rivals(decision, needs_key) if conflict else [],
    }


def outlook(found: Outlook | None) -> Json:
    if found is None:
        return {"untaken": [], "objected": [], "repeating": []}
    return {
        "untaken": [{**row(each), "mark": found.marks[each.id]} for each in found.untaken],
        "objected": [{**_objected(each), "mark": found.marks[each.id]} for each in found.objected],
        "repeating": [{"id": x.id, "command": _command(x.command), "answer": x.answer} for x in found.repeating],
    }


def _objected(found: Decision) -> Json:
    late = [{**event(each), "text": each.text[:SAID_CHARS]} for each in found.objections]
    return {**row(found), "committed_by": found.committed_by, "late": late, "command": _command(found.command)}


def _command(held: HeldCommand | None) -> Json | None:
    """The command is never cut. One that could pass for another also comes with every odd character named."""
    if held is None:
        return None
    is_plain = all(line.isascii() and line.isprintable() for line in held.command.split("\n"))
    place = {"folder": spelled(held.folder), "branch": spelled(held.branch)}
    return {**held.to_json(), **place, "spelled": "" if is_plain else spelled(held.command)}


def said(entry: Said, limit: int = SAID_CHARS) -> Json:
    return {**entry.to_json(), "text": entry.text[:limit], "cut": len(entry.text) > limit}


def problem(found: Problem) -> Json:
    return {**found.to_json(), "can_dismiss": found.kind in FOR_GOOD}


def machine(peer: Peer, now_s: float) -> Json:
    state = "live" if peer.live else _silence(peer.last_seen, now_s)
    agents = [x.replace(state=_silence(x.last_seen, now_s)) if x.state == "quiet" else x for x in peer.agents]
    return {**peer.to_json(), "state": state, "agents": agents}


def row(found: Decision | Task) -> Json:
    common = {"id": found.id, "status": found.status, "ts": found.events[-1].ts if found.events else ""}
    if isinstance(found, Task):
        more = {"title": found.text[:_TITLE_CHARS], "from": found.from_, "to": found.to, "holder": found.holder}
        more.update(project=found.project)
        flags = {"unverified": found.unverified, "verified": found.verified, "held": found.why.startswith(HELD)}
        return {**common, **more, **flags, "kind": "task", "tier": found.tier, "receipts": _receipts(found)}
    more = {"title": found.position[:_TITLE_CHARS], "from": found.proposer, "subject": found.subject[:_TITLE_CHARS]}
    more["details"] = _details(found.details)[:_TITLE_CHARS]
    more.update({"project": found.project} if found.project else {})
    return {**common, **more, "kind": "decision", "tier": found.tier, "status": "done" if found.done else found.status}


def plan(found: Plan) -> Json:
    return {"id": found.id, "cut": found.cut, "steps": list(map(_step, found.steps))}


def brief(found: Brief) -> Json:
    def line(each: Headline) -> Json:
        return {**each.to_json(), "text": each.text[:_TITLE_CHARS], "outcome": each.outcome[:_TITLE_CHARS]}

    lists = {name: list(map(line, getattr(found, name))) for name in ("decided", "done", "failed", "waiting")}
    return {**lists, "more": found.more}


def item(found: Decision | Task | MessageStatus) -> Json:
    if isinstance(found, MessageStatus):
        return {**found.to_json(), "kind": "message"}
    shape = {**found.to_json(), **row(found), "escalations": [], "objections": []}
    shape.update(events=list(map(event, found.events)), ignored=list(map(event, found.ignored)), waiting=[])
    if isinstance(found, Decision):
        shape.update(subject=found.subject, details=_details(found.details), waiting=list(map(event, found.waiting)))
        shape.update(rejections=_rejections(found), command=_command(found.command))
    else:
        shape.update(details=_details(found.details))
    return shape


def event(entry: Entry) -> Json:
    fields = entry.fields
    shape: Json = {name: getattr(entry, name) for name in ("type", "actor", "ts", "hash", "text", "reason")}
    shape.update({name: value for name in _TEXTS if isinstance(value := fields.get(name), str)})
    shape.update({name: fields.get(name) is True for name in _FLAGS})
    shape.update(settles="stands" in fields, lifts="over" in fields, signed="warrant" in fields)
    shape.update(code=Code.of(fields.get("code")))
    shape["details"] = _details(fields.get("details")) if entry.type in (Propose.TYPE, Counter.TYPE) else ""
    if entry.type == Verify.TYPE:
        check = fields.get("check")
        code = check.get("exit_code") if isinstance(check, dict) else None
        ran = type(code) is int
        shape.update(grade=proofs.CHECK if ran else proofs.grade(entry.text), failed=ran and code != 0)
    return shape


def _step(found: Decision | Task) -> Json:
    if isinstance(found, Decision):
        return {**row(found), "after": []}
    more = {"after": found.after, "retry_of": found.retry_of, "review": found.review, "reviewer": found.reviewer}
    reviews = [{"machine": each.machine, "passed": each.passed} for each in found.reviews]
    failure = found.result.text[:_TITLE_CHARS] if found.result and found.result.failed else ""
    return {**row(found), **more, "reviews": reviews, "failure": failure}


def _receipts(task: Task) -> list[Json]:
    """With `why` for a candidate whose turn has ended. A later round's reason takes the place of an earlier one's."""
    ends = (x for x in task.events if x.type in (Decline.TYPE, Move.TYPE) and not x.fields.get("of"))
    reasons = {each.fields.get("epoch"): each.text[:_TITLE_CHARS] for each in ends}
    return [
        {**plain(each), "why": reasons.get(epoch, "") if each.status in ("declined", "moved") else ""}
        for epoch, each in enumerate(task.receipts)
    ]


def _rejections(decision: Decision) -> list[Json]:
    """Of the position: each machine's last word, if that is no."""
    rejects = (x for x in decision.events if x.type == Reject.TYPE and not x.fields.get("human"))
    reasons = {each.actor: each.text[:_TITLE_CHARS] for each in rejects}
    return [{"by": name, "why": reasons.get(name, "")} for name in decision.rejected_by]


def rivals(decision: Decision) -> list[Entry]:
    kinds = (Commit.TYPE, LeaderOverride.TYPE) if len(decision.committed_by) > 1 else (Propose.TYPE,)
    return [each for each in decision.events if each.type in kinds]


def _rivals(decision: Decision, needs_key: bool) -> list[Json]:
    by_hash = {each.hash: each for each in decision.events}

    def rival(entry: Entry) -> Json:
        position = by_hash.get(str(entry.fields.get("position")), entry)
        text = position.text or str(entry.fields.get("subject", ""))
        command = answer_command("settle", decision.id, entry.hash[:8], needs_key)
        return {**event(entry), "text": text, "details": _details(position.fields.get("details")), "command": command}

    return list(map(rival, rivals(decision)))


def _details(value: object) -> str:
    """As text, since a browser would round a long number."""
    if value in (None, {}, []):
        return ""
    if isinstance(value, str):
        return value
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) <= _LINE_CHARS else json.dumps(value, ensure_ascii=False, indent=2)


def _silence(last_seen: str | None, now_s: float) -> str:
    seen_s = parse_time(last_seen) if last_seen else None
    return "quiet" if seen_s is not None and now_s - seen_s < GONE_AFTER_S else "gone"
