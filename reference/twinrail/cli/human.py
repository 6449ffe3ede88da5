"""The commands that are the human's alone."""

from __future__ import annotations

from twinrail.cli.call import Call
from twinrail.cli.decisions import show


def approve(call: Call) -> None:
    name, proof = call.args.word("the ID"), call.text("the proof, a word on why you approve,")
    show(call, call.node.approve(name, proof, position=call.args.value("--position")))


def deny(call: Call) -> None:
    name, reason = call.args.word("the ID"), call.text("the reason")
    show(call, call.node.deny(name, reason, position=call.args.value("--position")))


def settle(call: Call) -> None:
    name, stands = call.args.word("the ID"), call.args.word("the machine whose commit stands")
    reason = call.text("the reason", required=False)
    show(call, call.node.settle(name, stands, *([reason] if reason else [])))
