"""Decisions, and the human's open questions, as text."""

from __future__ import annotations

import json

from twinrail.protocol.event_types import Commit, Propose
from twinrail.protocol.text import fenced, one_line, shell_word, short
from twinrail.text.parts import details, entry, history, ignored, time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.decisions.views import Ask, Decision, HumanAnswer

APPLY_NOW = "apply this position now, unless you already have"


def decision_head(decision: Decision) -> str:
    return f"[{decision.status.upper()}] #{short(decision.id)} tier={decision.tier}{' DONE' if decision.done else ''}"


def position(decision: Decision) -> list[str]:
    """Wherever a decision is shown, so is what would be applied."""
    lines = [f"position {decision.position_hash[:8]} by {decision.author}:", fenced(decision.position)]
    return lines + details(decision.details)


def rivals(decision: Decision) -> list[str]:
    return [
        f"{each.actor}'s {each.type} {each.hash[:8]}: {one_line(str(each.fields.get('subject')))}"
        for each in decision.events
        if each.type in (Commit.TYPE, Propose.TYPE)
    ]


def decision(decision: Decision, next_step: str, *, full: bool = False) -> str:
    """`next_step` is from `next_command` or `next_tool`."""
    lines = [decision_head(decision), *position(decision)]
    if full:
        lines += [] if decision.position == decision.subject else ["it replaces the subject:", fenced(decision.subject)]
        lines.append(f"proposer {decision.proposer}, owner {one_line(decision.owner)}, quorum {decision.quorum}")
        lines += history(decision.events)
    if decision.risks:
        lines.append(f"risks: {one_line(', '.join(decision.risks))}")
    if decision.answer:
        lines.append(f"{'approved' if decision.approved else 'denied'} {_answer(decision.answer)}")
    for proof in decision.proofs:
        lines.append(
            f"proof by {proof.machine} ({proof.grade}{'' if proof.passed else ', FAILED'}): {one_line(proof.proof)}"
        )
        if proof.check and proof.check.tail.strip() and not proof.passed:
            lines.append(fenced(proof.check.tail.rstrip()))
    lines += [f"for the human: {one_line(each.text, 400)}" for each in decision.escalations]
    lines += [f"late objection, {entry(each)}" for each in decision.objections]
    lines += ignored(decision.ignored)
    lines += [f"waiting for an event that it names: {entry(each)}" for each in decision.waiting]
    lines += [f"next: {next_step}"] if next_step else []
    return "\n".join(lines)


def _answer(answer: HumanAnswer) -> str:
    if answer.how == "unsigned":
        return f"on {answer.machine}, unsigned"
    how = "signed" if answer.how == "signed" else f"from the phone, recorded by {answer.machine}"
    return f"by {one_line(answer.by)}, {how}{f', good until {time(answer.expires)}' if answer.expires else ''}"


def next_command(decision: Decision, program: str) -> str:
    name = shell_word(short(decision.id))
    owner = decision.proposer if decision.owner == "any" else one_line(decision.owner)
    waiting = f"another machine runs `{program} respond {name} accept`, or counters or rejects"
    return {
        "proposed": waiting,
        "countered": waiting,
        "agreed": f"{owner} runs `{program} commit {name}`",
        "escalated": f"the human runs `{program} approve {name} REASON`, or `deny`",
        "conflict": f"the human runs `{program} settle {name} MACHINE`",
        "committed": "" if decision.done else f"two machines each run `{program} verify {name} --run -- CMD`",
    }.get(decision.status, "")


def next_tool(decision: Decision) -> str:
    """An agent is told of its tools, and never of the human's commands."""
    name = f'"{short(decision.id)}"'
    waiting = f"another machine calls decide({name}, accept, counter or reject); `say` to tell it"
    return {
        "proposed": waiting,
        "countered": waiting,
        "agreed": f"{one_line(decision.owner)} calls decide({name}, commit)",
        "escalated": "wait for the human",
        "conflict": "wait for the human",
        "committed": "" if decision.done else f"two machines each call decide({name}, verify) with what they saw",
    }.get(decision.status, "")


def decision_row(decision: Decision) -> str:
    lines = [f"{decision_head(decision)} {decision.proposer}: {one_line(decision.subject)}"]
    if decision.position != decision.subject:
        lines.append(f"    now, by {decision.author}: {one_line(decision.position)}")
    if decision.details not in (None, "", {}, []):
        lines.append(f"    details: {one_line(json.dumps(decision.details, ensure_ascii=False))}")
    return "\n".join(lines)


def ask(ask: Ask) -> str:
    head = f"#{short(ask.id)} tier={ask.tier} from {one_line(ask.author)}, since {time(ask.since)}"
    lines = [head, fenced(ask.position)]
    lines += [] if ask.position == ask.subject else ["it replaces the subject:", fenced(ask.subject)]
    lines += [*details(ask.details), *(f"why you: {one_line(why, 500)}" for why in ask.why)]
    lines += [f"yes: {ask.yes}", f"no:  {ask.no}"] if ask.no else [f"name the one that stands: {ask.yes}"]
    lines += [f"from the phone: ok {ask.reply}, or no {ask.reply}"] if ask.reply else []
    return "\n".join(lines)
