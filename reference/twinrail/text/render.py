"""Results as text. A peer's words appear behind a fence, or on one line with control characters spelled out."""

from __future__ import annotations

import json
from collections.abc import Sequence

from twinrail.node.mail.views import Message, MessageStatus, Peek, Receipt, Stop
from twinrail.protocol.decisions.duties import APPLIED_BEFORE
from twinrail.protocol.event_types import Commit, LeaderOverride, Propose
from twinrail.protocol.events import parse_time
from twinrail.protocol.guard.held_command import HeldCommand, spelled
from twinrail.protocol.rooms import claims
from twinrail.protocol.text import fenced, minutes, one_line, printable, shell_word, short

# Most commands load this module, and should not load every feature with it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.browse.views import Brief, Headline, Pending, Said, Transcript
    from twinrail.node.decisions.views import Ask, Decision, HumanAnswer, Verification
    from twinrail.node.guard.views import Clearance
    from twinrail.node.history import Entry
    from twinrail.node.rooms.views import Agent, Channel, Claim, Floor, Form
    from twinrail.node.tasks.views import Result, Review, Task
    from twinrail.protocol.projects import Code
    from twinrail.protocol.rooms.forms import Field

_COMMITS = (Commit.TYPE, LeaderOverride.TYPE)
_AWAITS = {
    "respond": "AWAIT-MY-RESPONSE",
    "commit": "AWAIT-MY-COMMIT",
    "verify": "AWAIT-MY-VERIFY",
    "ack": "AWAIT-MY-ACK",
    "result": "AWAIT-MY-RESULT",
    "review": "AWAIT-MY-REVIEW",
}


# Decisions, and the human's open questions


def decision_head(decision: Decision) -> str:
    done = " DONE" if decision.done else ""
    return f"[{decision.status.upper()}] #{short(decision.id)} tier={decision.tier}{project(decision.project)}{done}"


def position(decision: Decision) -> list[str]:
    """Wherever a decision is shown, so is what would be applied."""
    if decision.command:
        return [f"position {decision.position_hash[:8]}:", *held_command(decision.command)]
    lines = [f"position {decision.position_hash[:8]} by {decision.author}:", fenced(decision.position)]
    return lines + _details(_unquoted(decision.details, decision.position))


def held_command(held: HeldCommand) -> list[str]:
    """All of it, however long."""
    facts = {"folder": held.folder, "branch": held.branch, "machine": held.machine, "agent": held.agent}
    lines = ["command:", fenced("\n".join(map(spelled, held.command.split("\n"))))]
    return lines + [f"{label}: {spelled(value)}" for label, value in facts.items() if value]


def clearance(clearance: Clearance) -> str:
    """For whoever wanted to run the command."""
    if clearance.may_run:
        return "harmless" if clearance.status == "harmless" else f"released by #{short(clearance.id)}: run it now, once"
    held = f"held as #{short(clearance.id)}" if clearance.id else "held"
    why = f" (it {one_line('; it '.join(clearance.risks), 400)})" if clearance.risks else ""
    if clearance.status == "waiting":
        return f"the command is {held}{why}.\n{clearance.reason}"
    return f"the command is {held}{why}, and may not run: {clearance.reason}"


def after_commit(decision: Decision) -> str:
    if any(each.type in _COMMITS for each in (*decision.voided, *decision.waiting)):
        return APPLIED_BEFORE
    return "apply this position now, unless you already have"


def rivals(decision: Decision) -> list[str]:
    return [
        f"{each.actor}'s {each.type} {each.hash[:8]}: {one_line(str(each.fields.get('subject')))}"
        for each in decision.events
        if each.type in (*_COMMITS, Propose.TYPE)
    ]


def decision(decision: Decision, next_step: str, *, full: bool = False) -> str:
    """`next_step` is from `next_command` or `next_tool`."""
    lines = [decision_head(decision), *position(decision), *_succession(decision)]
    if full:
        lines += [] if decision.position == decision.subject else ["it replaces the subject:", fenced(decision.subject)]
        lines.append(f"proposer {decision.proposer}, owner {one_line(decision.owner)}, quorum {decision.quorum}")
        lines += _history(decision.events)
    if decision.risks:
        lines.append(f"risks: {one_line(', '.join(decision.risks))}")
    if decision.answer:
        lines.append(f"{'approved' if decision.approved else 'denied'} {_answer(decision.answer)}")
    for proof in decision.proofs:
        lines += _proof(proof)
    lines += different_commits([each.code for each in decision.proofs]) + _one_installation(decision.one_installation)
    lines += _loose_ends(decision)
    lines += [f"next: {next_step}"] if next_step else []
    return "\n".join(lines)


def _proof(proof: Verification) -> list[str]:
    lines = [f"proof by {proof.machine} ({proof.grade}{'' if proof.passed else ', FAILED'}): {one_line(proof.proof)}"]
    lines += [f"  code: {proof.code}"] if proof.code else []
    if proof.check and proof.check.tail.strip() and not proof.passed:
        lines.append(fenced(proof.check.tail.rstrip()))
    if proof.reason:
        failed = ", ".join(f"`{one_line(command)}`" for command in proof.replaces)
        lines.append(f"  in place of the failed {failed}, because: {one_line(proof.reason, 400)}")
    return lines


def _loose_ends(decision: Decision) -> list[str]:
    """What is with the human, and the events that do not count or not yet."""
    asked = [one_line(each.text, 600) for each in decision.escalations]
    voided = [one_line(each.reason, 600) for each in decision.voided]
    return [
        *(line for line in voided if not any(text.startswith(line) for text in asked)),
        *(f"for the human: {text}" for text in asked),
        *(f"late objection, {_entry(each)}" for each in decision.objections),
        *_ignored(decision.ignored),
        *(f"waiting for an event that it names: {_entry(each)}" for each in decision.waiting),
    ]


def different_commits(codes: Sequence[Code | None]) -> list[str]:
    commits = {each.commit for each in codes if each}
    return ["note: the verifiers looked at different commits"] if len(commits) > 1 else []


def _one_installation(names: Sequence[str]) -> list[str]:
    return [f"note: {' and '.join(names)} were one installation, and so one voice"] if names else []


def _answer(answer: HumanAnswer) -> str:
    if answer.how == "unsigned":
        return f"on {answer.machine}, unsigned"
    way = "with an ntfy button, unsigned" if answer.how == "button" else "from the phone"
    how = "signed" if answer.how == "signed" else f"{way}, recorded by {answer.machine}"
    how += ", which itself asked" if answer.own_request else ""
    how += ", for any number of runs" if answer.repeats else ""
    return f"by {one_line(answer.by)}, {how}{f', good until {time(answer.expires)}' if answer.expires else ''}"


def next_command(decision: Decision, program: str) -> str:
    if _has_released_a_task(decision):
        return ""
    name = shell_word(short(decision.id))
    if decision.command and decision.approved:
        return _after_release(decision, f"; `{program} cancel {name} REASON` takes that back")
    if _has_failed_check(decision):
        lift = f"if it is retired, the human runs `{program} approve {name} REASON`"
        return f"each machine whose check failed runs `{program} verify {name} --run -- CMD` again; {lift}"
    owner = decision.proposer if decision.owner == "any" else one_line(decision.owner)
    waiting = f"another machine runs `{program} respond {name} accept`, or counters or rejects"
    return {
        "proposed": waiting,
        "countered": waiting,
        "agreed": f"{owner} runs `{program} commit {name}`",
        "escalated": f"the human runs `{program} approve {name} REASON`, or `deny`",
        "conflict": f"the human runs `{program} settle {name} MACHINE`",
        "committed": "" if decision.done else f"{_verifiers(decision)} runs `{program} verify {name} --run -- CMD`",
    }.get(decision.status, "")


def next_tool(decision: Decision) -> str:
    """An agent is told of its tools, and never of the human's commands."""
    if _has_released_a_task(decision):
        return ""
    if decision.command and decision.approved:
        return _after_release(decision, "")
    if _has_failed_check(decision):
        return "a failed check stands until it passes in a shell on the same machine; no call of decide lifts it"
    name = f'"{short(decision.id)}"'
    waiting = f"another machine calls decide({name}, accept, counter or reject); listen for its answer"
    return {
        "proposed": waiting,
        "countered": waiting,
        "agreed": f"{one_line(decision.owner)} calls decide({name}, commit)",
        "escalated": "wait for the human",
        "conflict": "wait for the human",
        "committed": "" if decision.done else f"{_verifiers(decision)} calls decide({name}, verify) with what it saw",
    }.get(decision.status, "")


def _has_failed_check(decision: Decision) -> bool:
    return decision.status == "committed" and not all(each.passed for each in decision.proofs)


def _verifiers(decision: Decision) -> str:
    return "one more machine" if decision.proofs else "each of two machines"


def _after_release(decision: Decision, way_back: str) -> str:
    """Nobody commits or verifies a held command."""
    if any(each.fields.get("withdrawn") for each in decision.events):
        return ""
    if decision.answer and decision.answer.repeats:
        return f"the same command passes until the approval expires{way_back}"
    return "" if decision.committed_by else "the same command passes once"


def _has_released_a_task(decision: Decision) -> bool:
    """Nobody commits or verifies such a question."""
    return decision.approved and any(each.type == Propose.TYPE and "task" in each.fields for each in decision.events)


def _succession(decision: Decision) -> list[str]:
    links = (("supersedes", decision.supersedes), ("superseded by", decision.superseded_by))
    return [f"{how} #{short(other)}" for how, other in links if other]


def decision_row(decision: Decision, now_s: float) -> str:
    lines = [f"{decision_head(decision)} {decision.proposer}: {one_line(decision.subject)} ({age(decision.ts, now_s)})"]
    lines += [f"    {each}" for each in (*_succession(decision), *_one_installation(decision.one_installation))]
    if decision.position != decision.subject:
        lines.append(f"    now, by {decision.author}: {one_line(decision.position)}")
    if (details := _unquoted(decision.details, decision.position)) not in (None, "", {}, []):
        lines.append(f"    details: {one_line(json.dumps(details, ensure_ascii=False))}")
    return "\n".join(lines)


def ask(ask: Ask) -> str:
    head = (
        f"#{short(ask.id)} tier={ask.tier}{project(ask.project)} from {one_line(ask.author)}, since {time(ask.since)}"
    )
    lines = [head, *(held_command(ask.command) if ask.command else [fenced(ask.position)])]
    lines += [] if ask.position == ask.subject else ["it replaces the subject:", fenced(ask.subject)]
    lines += [*_details(_unquoted(ask.details, ask.position)), *(f"why you: {one_line(why, 500)}" for why in ask.why)]
    only = "name the one that stands" if ask.cause == "conflict" else "to prove it again"
    lines += [f"yes: {ask.yes}", f"no:  {ask.no}"] if ask.no else [f"{only}: {ask.yes}"]
    lines += [f"from the phone: ok {ask.reply}, or no {ask.reply}"] if ask.reply else []
    return "\n".join(lines)


# Tasks and mail


def task_head(task: Task) -> str:
    who, checked = sender(task.from_, task.unverified), "reviewed" if task.verified else "unreviewed"
    marks = {"holder": task.holder, "reviewer": task.reviewer}
    parts = [f"[{task.status.upper()}] #{short(task.id)} {who} -> {one_line(task.to)}{project(task.project or '')}"]
    parts += [f"{label} {one_line(name)}" for label, name in marks.items() if name]
    parts += ["tier=2"] if task.tier == 2 else []
    parts += [f"({checked})"] if task.done else []
    return " ".join(parts)


def standing(task: Task) -> str:
    """Where an open task is, and why it stays there."""
    place = f"in review by {task.reviewer}" if task.reviewer else f"held by {task.holder}" if task.holder else ""
    return one_line("; ".join(filter(None, (place, task.why, task.progress))), 600) or task.status


def task_row(task: Task, now_s: float) -> str:
    return "\n    ".join([f"{task_head(task)}: {one_line(task.text, 100)} ({age(task.ts, now_s)})", *_task_news(task)])


def task(task: Task, *, full: bool = False) -> str:
    lines = [task_head(task), fenced(task.text)]
    for label, text in (("criteria", task.criteria), ("scope", task.scope)):
        lines += [f"{label}:", fenced(text)] if text else []
    lines += _details(task.details)
    lines += [f"risks: {one_line(', '.join(task.risks))}"] if task.risks else []
    for each in task.inputs:
        lines += [f"after #{short(each.id)}:", fenced(each.text), *_details(each.details)]
        lines += _result(each.result) if each.result else []
    if full:
        lines.append(f"candidates: {one_line(', '.join(task.candidates))}")
        lines += [f"to be reviewed by: {one_line(task.review)}"] if task.review else []
        lines += [_receipts(task.receipts), *_history(task.events)]
    for result in (*([task.result] if task.result else []), *task.late_results):
        lines += _result(result)
    for review in task.reviews:
        lines += _review(review)
    return "\n".join([*lines, *_task_news(task), *_ignored(task.ignored)])


def task_briefly(task: Task) -> str:
    return "\n".join([task_head(task), *_task_news(task)])


def _task_news(task: Task) -> list[str]:
    links = {"retry of": task.retry_of, "retried as": task.retried_as}
    lines = [f"{label} #{short(id)}" for label, id in links.items() if id]
    lines += [f"the result in review is {task.result_hash[:8]}"] if task.result_hash else []
    lines += [f"progress: {one_line(task.progress, 400)}"] if task.progress else []
    return lines + _one_installation(task.one_installation) + ([one_line(task.why, 600)] if task.why else [])


def _result(result: Result) -> list[str]:
    label = f"{'late ' if result.late else ''}{'failure' if result.failed else 'result'} from {result.machine}"
    lines = [f"{label}{f', at {result.code}' if result.code else ''}:", fenced(result.text)]
    return [*lines, *_details(result.details), "evidence:", fenced(result.evidence)]


def _review(review: Review) -> list[str]:
    seen, made = review.code, review.result.code
    lines = [
        f"{'passed' if review.passed else 'FAILED'} the review of {review.machine}{f', at {seen}' if seen else ''}:"
    ]
    lines.append(fenced(review.text))
    if seen and made and seen.commit != made.commit:
        lines.append(f"they looked at different commits: {review.result.machine}'s result is of {made}")
    return lines


def messages(mail: Sequence[Message]) -> str:
    return "\n\n".join(
        f"{_message_head(each)} {time(each.ts)}\n{fenced(each.text)}"
        + (f"\nfile: {printable(each.file)}" if each.file else "")
        for each in mail
    )


def peek(found: Peek) -> str:
    lines = [f"stopped: {one_line(each.room)}, by {one_line(each.by)}" for each in found.stops]
    lines.append(f"{found.count} unread from {one_line(', '.join(found.senders))}" if found.count else "no new mail")
    return "\n".join([*lines, *(f"{_message_head(each)}\n{fenced(each.text)}" for each in found.preview)])


def _message_head(message: Message) -> str:
    who = sender(message.from_, message.unverified)
    return f"{message.kind} #{short(message.id)} {who} -> {one_line(message.to)}{project(message.project)}"


def status(found: Task | MessageStatus) -> str:
    return _message_status(found) if isinstance(found, MessageStatus) else task(found, full=True)


def _message_status(status: MessageStatus) -> str:
    who = sender(status.from_, status.unverified)
    head = f"[{status.status.upper()}] #{short(status.id)} {who} -> {one_line(status.to)}{project(status.project)}"
    return "\n".join([head, fenced(status.text), _receipts(status.receipts)])


def _receipts(receipts: Sequence[Receipt]) -> str:
    return "receipts: " + (", ".join(f"{one_line(each.to)} {each.status}" for each in receipts) or "none")


# Rooms


def agent(agent: Agent) -> str:
    if not agent.joined:
        return f"{agent.name}{project(agent.project)}  not joined"
    state = f"quiet since {time(agent.last_seen)}" if agent.state == "quiet" and agent.last_seen else agent.state
    place = f"{agent.folder} ({agent.branch})" if agent.branch else agent.folder
    parts = (
        agent.name + project(agent.project),
        state,
        place,
        " ".join(agent.channels),
        agent.status and f'"{agent.status}"',
    )
    return "  ".join(one_line(part, 400) for part in parts if part)


def channel(channel: Channel) -> str:
    head = one_line(f"{channel.name}: {', '.join(channel.members) or 'no members'}", 2000)
    return f"{head}\n{fenced(channel.topic)}" if channel.topic else head


def floor(floor: Floor) -> str:
    if floor.holder is None:
        return f"the floor of {one_line(floor.room)} is free"
    head = one_line(f"{floor.holder} holds the floor of {floor.room} until {time(floor.expires or '')}")
    hands = [f"hands: {one_line(', '.join(floor.hands), 2000)}"] if floor.hands else []
    return "\n".join([head, fenced(floor.reason), *hands])


def stop(stop: Stop) -> str:
    head = f"[STOPPED] {one_line(stop.room)} by {one_line(stop.by)} {time(stop.ts)}"
    return f"{head}\n{fenced(stop.reason)}" if stop.reason else head


def form(form: Form) -> str:
    askers = one_line(", ".join(form.askers) or "nobody")
    lines = [f"[{form.status.upper()}] #{short(form.id)} from {askers} {time(form.ts)}", fenced(form.title)]
    for field in form.fields:
        lines += _field(field)
        if answer := (form.answers or {}).get(field.name):
            lines += ["answered:", fenced(answer if isinstance(answer, str) else "\n".join(answer))]
    return "\n".join([*lines, *(["reason:", fenced(form.reason)] if form.reason else [])])


def _field(field: Field) -> list[str]:
    traits: list[str] = [field.type]
    traits += ["required"] if field.required else []
    traits += ["or any other answer"] if field.allow_other else []
    label = [] if field.label == field.name else [fenced(field.label)]
    return [f"{field.name} ({', '.join(traits)})", *label, *(fenced(f"- {option}") for option in field.options)]


def claim(claim: Claim) -> str:
    why = f'  "{one_line(claim.reason)}"' if claim.reason else ""
    holder = one_line(claim.holder) + project(claim.project)
    return f"{claims.shown(claim.path)}  {holder}  until {time(claim.expires)}{why}"


# What spans the features


def pending(rows: Sequence[Pending]) -> str:
    lines = []
    for row in rows:
        tier = ("" if row.tier is None else f" tier={row.tier}") + project(row.project)
        which = f" position {row.position_hash[:8]}" if row.position_hash else ""
        about = "" if row.position == row.subject else f", countering: {one_line(row.subject)}"
        lines += [
            f"{_AWAITS[row.action]} #{short(row.id)}{tier}{which} from {sender(row.from_, row.unverified)}{about}"
        ]
        lines += [fenced(row.position), *_details(row.details)]
    return "\n".join(lines) or "nothing awaits this machine"


def said(said: Said) -> str:
    who = sender(said.from_, said.unverified)
    # In these states a holder's receipt would say "done" or "acked" of a task that is neither.
    receipts = () if said.status in ("in-review", "waiting", "cancelled") else said.receipts
    state = ", ".join(f"{one_line(each.to)} {each.status}" for each in receipts) or said.status
    to = one_line(said.to) + project(said.project)
    state += f", superseded by #{short(said.superseded_by)}" if said.superseded_by else ""
    head = f"{said.kind} #{short(said.id)} {who} -> {to} {time(said.ts)}{state and f' [{state}]'}"
    return f"{head}\n{fenced(said.text)}"


def transcript(page: Transcript) -> str:
    """Oldest first, so that the newest is next to the prompt."""
    return "\n\n".join(map(said, reversed(page.entries))) or "nothing was said"


def hits(page: Transcript) -> str:
    return "\n\n".join(map(said, page.entries)) or "nothing holds all of these words"


def brief(brief: Brief) -> str:
    lines = [f"since {time(brief.since)}"]
    sections = {"decided": brief.decided, "done": brief.done, "failed": brief.failed, "waiting": brief.waiting}
    for name, some in sections.items():
        count = len(some) + brief.more.get(name, 0)
        lines.append(f"{name}: {count or 'nothing'}{f', of which {len(some)} are shown' if count > len(some) else ''}")
        lines += [f"  {_headline(each)}" for each in some]
    return "\n".join(lines)


def _headline(line: Headline) -> str:
    checked = {"done": ("unreviewed", "reviewed"), "committed": ("unverified", "verified")}.get(line.status)
    marks = [line.status, *([checked[line.verified]] if checked else [])]
    marks += [f"superseded by #{short(line.superseded_by)}"] if line.superseded_by else []
    marks += [f"waits for {one_line(', '.join(line.waits_for), 80)}"] if line.waits_for else []
    head = f"{line.kind} #{short(line.id)}{project(line.project)} [{', '.join(marks)}] {one_line(line.text, 100)}"
    return f"{head} => {one_line(line.outcome, 100)}" if line.outcome else head


# Shared parts


def _details(value: object) -> list[str]:
    if value in (None, "", {}, []):
        return []
    return ["details:", fenced(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))]


def _unquoted(details: object, position: str) -> object:
    """A question about a task has its text in the details, for when that does not fit into the position."""
    if (
        isinstance(details, dict)
        and position.startswith("Run task #")
        and position.endswith(f": {details.get('text')}")
    ):
        return {name: each for name, each in details.items() if name != "text"}
    return details


def _history(entries: Sequence[Entry]) -> list[str]:
    return [f"  {time(each.ts)} {_entry(each)}" for each in entries]


def _ignored(entries: Sequence[Entry]) -> list[str]:
    return [f"ignored, {each.actor} {one_line(each.type, 30)}: {one_line(each.reason)}" for each in entries]


def _entry(entry: Entry) -> str:
    return f"{entry.actor} {one_line(entry.type, 30)}{': ' if entry.text else ''}{one_line(entry.text, 160)}"


def project(name: str) -> str:
    """For the end of a word."""
    return f" project={one_line(name, 80)}" if name else ""


def sender(name: str, unverified: bool) -> str:
    return f"{one_line(name)} (unverified)" if unverified else one_line(name)


def age(ts: str, now_s: float) -> str:
    return f"{minutes(max(0.0, now_s - parse_time(ts)))} ago"


def time(ts: str) -> str:
    return printable(ts[:19].replace("T", " ") + ("Z" if ts.endswith("Z") else ""))
