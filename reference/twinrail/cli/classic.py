"""The classic command lines. The launchers in `reference/` call these."""

from __future__ import annotations

import os
import sys

from twinrail.cli import terminal
from twinrail.cli.arguments import Command
from twinrail.cli.commands.decisions import COMMANDS as DECISION_COMMANDS
from twinrail.cli.front import Front
from twinrail.cli.main import commands
from twinrail.cli.text import pending as render
from twinrail.cli.text.parts import sender
from twinrail.protocol.errors import Refused
from twinrail.protocol.text import fenced, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.cli.call import Call

_TWINRAIL = {command.name: command for command in commands()}


def _with_handler(name: str, handler: str) -> Command:
    command = _TWINRAIL[name]
    return Command(command.usage, command.summary, f"classic:{handler}", command.notes)


_CONSENSUS = [_with_handler(x.name, x.name) if x.name in ("propose", "pending") else x for x in DECISION_COMMANDS]
_MACHINE_BUS = [
    _TWINRAIL["read"],
    _with_handler("send", "send"),
    Command("list", "List the machines", "overview:peers"),
    _TWINRAIL["whoami"],
    Command("robot-scan", "ACK and list the tasks that await this machine", "classic:robot_scan"),
    Command("robot-done ID [TEXT] [--evidence E] [--failed]", "Finish a task", "classic:robot_done"),
    Command("grant [TEXT]", "Gone: approval is `twinrail approve`", "classic:grant"),
]
FRONTS = {
    "consensus": Front("consensus.py", "Decisions across machines. Here --owner defaults to any.", _CONSENSUS),
    "machine_bus": Front(
        "machine_bus.py", "Mail between machines. Text that starts with TASK: is a task.", _MACHINE_BUS, "read"
    ),
    "bus_send": Front(
        "bus_send.py",
        "",
        [
            Command(
                " [TARGET] TEXT [--force] [--human]",
                "Send a message over every rail",
                "classic:bus_send",
                _TWINRAIL["send"].notes,
            )
        ],
    ),
    "sync_monitor": Front("sync_monitor.py", "", [Command("", _TWINRAIL["monitor"].summary, "operations:monitor")]),
    "protocol_guards": Front(
        "protocol_guards.py",
        "The guards.",
        [Command("selftest", "Try each guard on a case to pass and one to stop", "selftest:selftest")],
    ),
}


def launch(name: str, launcher: str) -> None:
    terms = os.path.join(os.path.dirname(os.path.abspath(launcher)), "tier_tripwire.txt")
    FRONTS[name].exit(sys.argv[1:], [terms])


def propose(call: Call) -> None:
    from twinrail.cli import decisions

    decisions.propose(call, default_owner="any")


def pending(call: Call) -> None:
    """Classic scripts answer every JSON row, so only the decisions that await an answer are rows."""
    call.args.end()
    found = call.node.pending()
    rows = [
        {
            **row.to_json(),
            "short": row.id[:8],
            "position": "PROPOSE" if row.position == row.subject else "COUNTER",
            "text": row.position,
        }
        for row in found
        if row.action == "respond"
    ]
    call.answer(rows, lambda: render.pending(found))


def send(call: Call) -> int:
    from twinrail.cli import mail, tasks

    target, text = mail.target_and_text(call)
    force = call.args.flag("--force")
    if text.lstrip()[:5].upper() == "TASK:":
        tasks.show(call, call.node.task(target, text.lstrip()[5:].strip(), force=force))
        return _exit_code([each.status for each in call.node.rails() if not each.alerts])
    return mail.report(call, call.node.send(target, text, force=force, human=call.args.flag("--human")))


def _exit_code(statuses: list[str]) -> int:
    return 3 if "ok" not in statuses else 1 if "down" in statuses else 0


def bus_send(call: Call) -> int:
    code = send(call)
    if not call.node.settings.folder_only and all(each.alerts for each in call.node.rails()[1:]):
        terminal.tell("hint: only the folder carried this; set BUS_RAIL2_CMD to a command that posts to your chat")
    return code


def robot_scan(call: Call) -> None:

    call.args.end()
    found = call.node._scan()
    rows = (f"TASK #{short(each.id)} from {sender(each.from_, each.unverified)}\n{fenced(each.text)}" for each in found)
    call.answer(found, lambda: "\n".join(rows) or "no tasks")


def robot_done(call: Call) -> None:
    from twinrail.cli import tasks

    name, text = call.args.word("the ID"), call.text("the result", required=False)
    evidence = call.args.value("--evidence") or f"none given: {call.node.name} only reported it with robot-done"
    ended = call.node.result(name, text or "finished", evidence=evidence, failed=call.args.flag("--failed"))
    tasks.show_result(call, ended)


def grant(call: Call) -> None:
    raise Refused(
        "no-grant", "a message cannot grant anything; the human approves a decision with `twinrail approve ID PROOF`"
    )
