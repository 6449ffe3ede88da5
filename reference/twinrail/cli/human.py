"""The commands that are the human's alone."""

from __future__ import annotations

import sys
from typing import Any

from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.cli.decisions import show
from twinrail.cli.text import decisions as decision_text
from twinrail.cli.text import keys as render
from twinrail.node.decisions.views import Decision
from twinrail.protocol.decisions.drafts import APPROVAL_S
from twinrail.protocol.text import minutes, one_line, short


def approve(call: Call) -> None:
    name, proof = call.args.word("the ID"), call.text("the proof, a word on why you approve,")
    hours = call.args.number("--hours")
    if hours is not None and not call.args.flag("--key"):
        raise call.args.error("--hours goes with --key, since only a signed approval expires")
    expires_s = APPROVAL_S if hours is None else 3600 * hours
    options = _options(call, f"an approval, good for {minutes(expires_s)},")
    show(call, call.node.approve(name, proof, position=call.args.value("--position"), expires_s=expires_s, **options))


def deny(call: Call) -> None:
    name, reason = call.args.word("the ID"), call.text("the reason")
    show(call, call.node.deny(name, reason, position=call.args.value("--position"), **_options(call, "a denial")))


def settle(call: Call) -> None:
    name, stands = call.args.word("the ID"), call.args.word("the machine whose commit stands")
    reason = call.text("the reason", required=False)
    options = _options(call, f"a settlement, for {one_line(stands, 64)},")
    show(call, call.node.settle(name, stands, *([reason] if reason else []), **options))


def asks(call: Call) -> None:
    call.args.end()
    found = call.node.asks()

    def text() -> str:
        forms = len(call.node.forms())
        lines = [render.asks(found)] if found or not forms else []
        return "\n".join(lines + ([f"open forms: {forms}; see `twinrail forms`"] if forms else []))

    call.answer(found, text)


def pen(call: Call) -> dict[str, Any]:
    """Nothing prompts without a terminal."""
    at_terminal = all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))
    return {"key": call.args.value("--key"), "prompt": at_terminal}


def _options(call: Call, what: str) -> dict[str, Any]:
    def preview(decision: Decision) -> None:
        lines = [f"signing {what} of #{short(decision.id)}, tier {decision.tier}, owner {one_line(decision.owner)}"]
        if decision.status == "conflict":
            for each in (each for each in decision.events if each.type in ("COMMIT", "PROPOSE")):
                lines.append(f"{each.actor}'s {each.type} {each.hash[:8]}: {one_line(str(each.fields.get('subject')))}")
        else:
            lines += decision_text.position(decision)
        terminal.tell("\n".join([*lines, *(f"risk: {one_line(risk)}" for risk in decision.risks)]))

    return {**pen(call), "show": preview if call.args.flag("--key") else None}
