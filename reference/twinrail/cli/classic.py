"""The classic command lines for decisions, mail and the monitor, which the launchers in `reference/` start."""

from __future__ import annotations

import os
import sys
from functools import partial

from twinrail.cli import terminal
from twinrail.cli.commands import browse, decisions, keys, mail, monitoring, operations, tasks
from twinrail.cli.front import Command, CommandCall, Commands, Front
from twinrail.node.tasks.views import Task
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Counter, Propose
from twinrail.protocol.text import fenced, short
from twinrail.text import render


def launch(front: Front, launcher: str) -> None:
    """Terms in a file beside the `launcher` are added to the tripwire."""
    terms = os.path.join(os.path.dirname(os.path.abspath(launcher)), "tier_tripwire.txt")
    front.exit(sys.argv[1:], [terms])


def _pending(call: CommandCall) -> None:
    """Classic scripts answer every JSON row, so only the decisions that await an answer are rows."""
    call.args.end()
    found = call.node.pending()
    rows = [
        {
            **row.to_json(),
            "short": row.id[:8],
            "position": Propose.TYPE if row.position == row.subject else Counter.TYPE,
            "text": row.position,
        }
        for row in found
        if row.action == "respond"
    ]
    call.answer(rows, lambda _: render.pending(found))


def _send(call: CommandCall) -> int:
    target, text = mail.target_and_text(call)
    if text.lstrip()[:5].upper() != "TASK:":
        return mail.send_text(call, target, text)
    call.confirm(call.node.task(target, text.lstrip()[5:].strip(), force=call.args.flag("--force")), render.task)
    rails = call.afterwards(call.node.rails)
    return 0 if rails is None else mail.delivery_code([each.status for each in rails if not each.alerts])


def _send_with_hint(call: CommandCall) -> int:
    code = _send(call)
    rails = None if call.node.settings.folder_only else call.afterwards(call.node.rails)
    if rails and all(each.alerts for each in rails[1:]):
        terminal.tell("hint: only the folder carried this; set BUS_RAIL2_CMD to a command that posts to your chat")
    return code


def _robot_scan(call: CommandCall) -> None:
    call.args.end()
    call.answer_rows(call.node.ack_all(), _robot_row, "no tasks")


def _robot_row(task: Task) -> str:
    return f"TASK #{short(task.id)} from {render.sender(task.from_, task.unverified)}\n{fenced(task.text)}"


def _robot_done(call: CommandCall) -> None:
    id, text = call.args.word("the ID"), call.text("the result", required=False)
    evidence = call.args.value("--evidence") or f"none given: {call.node.name} only reported it with robot-done"
    tasks.finish(call, id, text or "finished", evidence)


def _grant(call: CommandCall) -> None:
    raise Refused(
        "no-grant", "a message cannot grant anything; the human approves a decision with `twinrail approve ID REASON`"
    )


CONSENSUS = Front(
    "consensus.py",
    "Decisions across machines. Here --owner defaults to any.",
    Commands.of(
        *decisions.COMMANDS.values(),
        decisions.COMMANDS["propose"].replace(handler=partial(decisions.open_decision, default_owner="any")),
        browse.COMMANDS["status"],
        browse.COMMANDS["pending"].replace(handler=_pending),
        operations.COMMANDS["tick"],
        *keys.COMMANDS.values(),
    ),
)
MACHINE_BUS = Front(
    "machine_bus.py",
    "Mail between machines. Text that starts with TASK: is a task.",
    Commands.of(
        mail.COMMANDS["read"],
        mail.COMMANDS["send"].replace(handler=_send),
        Command("list", "List the machines", browse.peers),
        operations.COMMANDS["whoami"],
        Command("robot-scan", "ACK and list the tasks that await this machine", _robot_scan),
        Command("robot-done ID [TEXT] [--evidence E] [--failed]", "Finish a task", _robot_done),
        Command("grant [TEXT]", "Gone: approval is `twinrail approve`", _grant),
    ),
    default="read",
)
BUS_SEND = Front(
    "bus_send.py",
    "",
    Commands.of(
        mail.COMMANDS["send"].replace(
            usage=" [TARGET] TEXT [--force] [--human]", example='LAPTOP "the build is green"', handler=_send_with_hint
        )
    ),
)
SYNC_MONITOR = Front(
    "sync_monitor.py", "", Commands.of(monitoring.COMMANDS["monitor"].replace(usage="", notes="", example=""))
)
