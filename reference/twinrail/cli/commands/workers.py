"""Running tasks with a program. Everyday commands load `tasks.py`, and are spared the `subprocess` that this needs."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence

from twinrail.cli import terminal
from twinrail.cli.front import CommandCall, Commands
from twinrail.node.node import MAX_RUN_S
from twinrail.node.tasks.views import Launcher, Task
from twinrail.protocol.text import one_line, printable, shell_word
from twinrail.system.processes import split_command
from twinrail.text import render

COMMANDS = Commands()


@COMMANDS.add(
    "work --exec CMD --trust MACHINE... | --review --exec CMD | --new NAME [--once] [--timeout SECONDS]",
    "Be a worker: give each task's text to CMD, and report how it ended",
    "CMD runs without a shell and gets the text on standard input. --trust names a machine whose tasks may\n"
    "run here, or ALL. A task that trips the tripwire waits for the human. --once ends when nothing can run.\n"
    "--timeout limits one run (default: a day). --new serves a launcher, which otherwise waits for a tick.\n"
    "--review takes reviews instead: a result passes if CMD exits 0, and otherwise goes back with CMD's output.",
    example='work --exec "claude -p" --trust HUB\nwork --review --exec "pytest -q"',
)
def work(call: CommandCall) -> None:
    args = call.args
    command, launcher, timeout_s = args.value("--exec"), args.value("--new"), args.number("--timeout")
    if launcher is not None and (command is not None or args.flag("--trust") or args.flag("--review")):
        raise args.error("give --exec with --trust or --review, or --new alone")
    args.end()
    once, timeout_s = args.flag("--once"), MAX_RUN_S if timeout_s is None else timeout_s
    _end_as_on_ctrl_c()
    call.open_node(os.environ)  # A worker is an agent of its own, also if another starts it.

    def on_task(task: Task) -> None:
        (terminal.tell if call.as_json else terminal.write_or_tell)(
            f"{render.task_head(task)}: {one_line(task.text, 100)}"
        )

    if launcher is not None:
        for each in call.node.launchers():
            if each.name == launcher.strip().lower():
                os.chdir(each.folder)
        ended = call.node.work_as(launcher, once=once, timeout_s=timeout_s, on_task=on_task)
    elif command is not None:
        words, trust = split_command(command, "--exec"), args.names("--trust")
        ended = call.node.work(
            words, trust=trust, review=args.flag("--review"), once=once, timeout_s=timeout_s, on_task=on_task
        )
    else:
        raise args.error("--exec is missing")
    call.confirm(ended, "")


def _end_as_on_ctrl_c() -> None:
    """At a service manager's stop, and when the terminal closes, unless `nohup` says to ignore that."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


@COMMANDS.add(
    "launcher add NAME --exec CMD --trust MACHINE... [--project DIR] [--role ROLE] | list | remove NAME",
    "Save a command with which this machine starts an agent or a worker",
    "CMD runs in DIR (default: this folder) without a shell, and gets the task on standard input.\n"
    "--role worker or --role reviewer saves one of those instead. `monitor --follow` keeps all of them running.",
    example='launcher add helper --exec "claude -p" --trust HUB',
)
def launcher(call: CommandCall) -> None:
    args = call.args
    action = args.action("list", "add", "remove")
    name, command = "" if action == "list" else args.word("the name"), args.value("--exec")
    args.end()
    if action == "add":
        if command is None:
            raise args.error("--exec is missing")
        words, folder = split_command(command, "--exec"), args.value("--project")
        role = args.value("--role") or "launcher"
        added = call.node.add_launcher(name, words, trust=args.names("--trust"), folder=folder, role=role)
        call.confirm(added, _rows([added]))
    elif any(map(args.flag, ("--exec", "--trust", "--project", "--role"))):
        raise args.error("--exec, --trust, --project and --role go with add")
    elif action == "remove":
        call.node.remove_launcher(name)
        left = call.afterwards(call.node.launchers)
        call.confirm(left, "" if left is None else _rows(left))
    else:
        call.answer(call.node.launchers(), _rows)


def _rows(launchers: Sequence[Launcher]) -> str:
    rows = (
        f"{each.name}{'' if each.role == 'launcher' else f' ({each.role})'}  trusts {', '.join(each.trust)}  "
        f"in {each.folder}: {' '.join(map(shell_word, each.command))}"
        for each in launchers
    )
    return "\n".join(map(printable, rows)) or "no launchers"
