"""A decision as text."""

from __future__ import annotations

import json

from twinrail.cli.text.parts import details, entry, history, ignored, time
from twinrail.protocol.text import fenced, one_line, shell_word, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.decisions.views import Decision, HumanAnswer


def decision_head(decision: Decision) -> str:
    return f"[{decision.status.upper()}] #{short(decision.id)} tier={decision.tier}{' DONE' if decision.done else ''}"


def position(decision: Decision) -> list[str]:
    """Wherever a decision is shown, so is what would be applied."""
    lines = [f"position {decision.position_hash[:8]} by {decision.author}:", fenced(decision.position)]
    return lines + details(decision.details)


def decision(decision: Decision, program: str, *, full: bool = False) -> str:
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
    return "\n".join([*lines, *_next_step(decision, program)])


def _answer(answer: HumanAnswer) -> str:
    if answer.how == "unsigned":
        return f"on {answer.machine}, unsigned"
    how = "signed" if answer.how == "signed" else f"from the phone, recorded by {answer.machine}"
    return f"by {one_line(answer.by)}, {how}{f', good until {time(answer.expires)}' if answer.expires else ''}"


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
