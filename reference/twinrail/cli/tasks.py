"""The task commands."""

from __future__ import annotations

import os

from twinrail.cli import terminal
from twinrail.cli.text import mail as render
from twinrail.node.tasks.verbs import MAX_RUN_S
from twinrail.protocol.text import one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.cli.call import Call
    from twinrail.node.tasks.views import Task


def task(call: Call) -> int:
    args = call.args
    new = args.value("--new")
    if new == "":
        raise args.error("--new needs a launcher's name")
    here = new is not None and (len(args.words) == 1 or (bool(args.words) and len(args.words[0].split()) > 1))
    target = call.node.name if here else args.word("the target")
    text, timeout_s = call.text("the task's text"), args.number("--timeout")
    if here and text.strip().upper() in [peer.name for peer in call.node.peers()]:
        raise args.error("the task's text is missing")
    if timeout_s is not None and not args.flag("--wait"):
        raise args.error("--timeout goes with --wait")
    sent = call.node.task(
        target,
        text,
        criteria=args.value("--criteria") or "",
        scope=args.value("--scope") or "",
        failover=not args.flag("--no-failover"),
        force=args.flag("--force"),
        new=new or "",
    )
    if not args.flag("--wait"):
        show(call, sent)
        return 0
    terminal.tell(f"waiting for task #{short(sent.id)}, held by {sent.holder}")
    ended = call.node.wait(sent.id, timeout_s)
    show(call, ended)
    if ended.status in ("sent", "acked"):
        terminal.tell(f"no result in time; the task stays open: `twinrail status {short(ended.id)}`")
    return 0 if ended.status == "done" else 1


def ack(call: Call) -> None:
    name = call.args.word("the ID")
    call.args.end()
    show(call, call.node.ack(name))


def result(call: Call) -> None:
    name, text, evidence = call.args.word("the ID"), call.text("the result's text"), call.args.value("--evidence")
    if evidence is None:
        raise call.args.error("--evidence is missing; give the output, figure, path or commit that shows the result")
    show_result(call, call.node.result(name, text, evidence=evidence, failed=call.args.flag("--failed")))


def show_result(call: Call, ended: Task) -> None:
    if any(each.machine == call.node.name for each in ended.late_results):
        terminal.warn("the task had moved on; the result is kept, marked late, and does not finish it")
    show(call, ended)


def decline(call: Call) -> None:
    name, reason = call.args.word("the ID"), call.text("the reason")
    show(call, call.node.decline(name, reason))


def list_tasks(call: Call) -> None:
    call.args.end()
    found = call.node.tasks(all=call.args.flag("--all"))
    call.answer(found, lambda: "\n".join(map(_row, found)) or "no tasks")


def work(call: Call) -> None:
    import signal

    from twinrail.system.processes import split_command

    args = call.args
    command, timeout_s = args.value("--exec"), args.number("--timeout")
    launcher = args.value("--new")
    if (command is None) == (launcher is None) or (launcher is not None and args.flag("--trust")):
        raise args.error("give --exec and --trust, or --new alone" if launcher is not None else "--exec is missing")
    args.end()
    # So that a service manager's stop ends the running command as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    once, timeout_s = args.flag("--once"), MAX_RUN_S if timeout_s is None else timeout_s

    def on_task(each: Task) -> None:
        (terminal.tell if call.as_json else terminal.write)(_row(each))

    if command is None:
        for each in call.node.launchers():
            if each.name == (launcher or "").strip().lower():
                os.chdir(each.folder)
        ended = call.node.work_as(launcher or "", once=once, timeout_s=timeout_s, on_task=on_task)
    else:
        words, trust = split_command(command, "--exec"), args.names("--trust")
        ended = call.node.work(words, trust=trust, once=once, timeout_s=timeout_s, on_task=on_task)
    call.answer(ended, str)


def show(call: Call, shown: Task) -> None:
    call.answer(shown, lambda: render.task(shown))


def _row(each: Task) -> str:
    return f"{render.task_head(each)}: {one_line(each.text, 100)}"
