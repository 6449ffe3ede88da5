"""Keys, an audit and the human's open questions as text."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.cli.text.parts import details, time
from twinrail.node.keys.views import Ask, Audit, Finding, HumanKey, Keys, MachineKey
from twinrail.protocol.text import fenced, one_line, short

_GATE = {
    "unsigned": "approvals are unsigned; `twinrail keys add-human NAME PUBLIC_KEY_FILE` changes that",
    "signed": "only a signed approval opens it",
    "closed": "rival first humans; see `twinrail doctor`",
}


def keys(found: Keys) -> str:
    gate = f"gate: {found.gate} ({_GATE[found.gate]})"
    return "\n".join([*map(machine_key, found.machines), *map(_human, found.humans), gate])


def machine_key(key: MachineKey) -> str:
    return f"machine {one_line(key.machine)}: {key.status} {key.fingerprint}{' (held here)' * key.held_here}".rstrip()


def _human(human: HumanKey) -> str:
    phone = f"; phone {one_line(', '.join(human.accounts))}, recorded by {', '.join(human.recorders) or 'nobody'}"
    return f"human {one_line(human.name)}: {human.status} {human.fingerprint}{phone if human.accounts else ''}"


def audit(found: Audit) -> str:
    total = f"{found.events} events in {found.shards} shards, {found.signatures} good signatures"
    return "\n".join([*map(_finding, found.findings), f"audit {'passed' if found.ok else 'FAILED'}: {total}"])


def _finding(finding: Finding) -> str:
    where = one_line(finding.shard, 400) + (f" line {finding.line}" if finding.line else "")
    return f"BAD {where}{finding.event_id and ', event '}{one_line(finding.event_id)}: {one_line(finding.reason, 400)}"


def asks(found: Sequence[Ask]) -> str:
    return "\n\n".join(map(_ask, found)) or "nothing waits for the human"


def _ask(ask: Ask) -> str:
    lines = [
        f"#{short(ask.id)} tier={ask.tier} from {one_line(ask.author)}, since {time(ask.since)}",
        fenced(ask.position),
    ]
    lines += [] if ask.position == ask.subject else ["it replaces the subject:", fenced(ask.subject)]
    lines += [*details(ask.details), *(f"why you: {one_line(why, 500)}" for why in ask.why)]
    lines += [f"yes: {ask.yes}", f"no:  {ask.no}"] if ask.no else [f"name the one that stands: {ask.yes}"]
    return "\n".join(lines + [f"from the phone: ok {ask.reply}, or no {ask.reply}"] * bool(ask.reply))
