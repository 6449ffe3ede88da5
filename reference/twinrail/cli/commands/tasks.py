"""Handing out tasks, and reporting on them."""

from __future__ import annotations

from twinrail.cli import terminal
from twinrail.cli.command import TARGET_HELP, Call, Commands
from twinrail.node.tasks.views import Task
from twinrail.protocol.text import short
from twinrail.text import render

COMMANDS = Commands()


@COMMANDS.add(
    "task TARGET TEXT [--criteria C] [--scope S] [--no-failover] [--force] [--wait] [--timeout SECONDS] [--new NAME]",
    "Hand work to one holder at a time",
    f"{TARGET_HELP}\n--criteria says what counts as done, --scope what may be written to. --no-failover is for work\n"
    "that must not run twice. --wait prints the result, and exits 1 unless the task is done in time.\n"
    "--new starts a fresh agent from the receiving machine's launcher NAME; with no TARGET, this machine's.",
)
def task(call: Call) -> int:
    args = call.args
    target, text = _target_and_text(call)
    timeout_s = args.number("--timeout")
    if timeout_s is not None and not args.flag("--wait"):
        raise args.error("--timeout goes with --wait")
    sent = call.node.task(
        target,
        text,
        criteria=args.value("--criteria") or "",
        scope=args.value("--scope") or "",
        failover=not args.flag("--no-failover"),
        force=args.flag("--force"),
        new=args.value("--new") or "",
    )
    if args.flag("--wait"):
        return _wait(call, sent, timeout_s)
    call.confirm(sent, render.task)
    return 0


def _target_and_text(call: Call) -> tuple[str, str]:
    """With --new the target may be left out, and is then this machine."""
    args, words = call.args, call.args.words
    if args.value("--new") == "":
        raise args.error("--new needs a launcher's name")
    starts_with_text = len(words) == 1 or (words and len(words[0].split()) > 1)
    if not (args.flag("--new") and starts_with_text):
        return args.word("the target"), call.text("the task's text")
    text = call.text("the task's text")
    if text.strip().upper() in [peer.name for peer in call.node.peers()]:
        raise args.error("the task's text is missing")
    return call.node.name, text


def _wait(call: Call, sent: Task, timeout_s: float | None) -> int:
    terminal.tell(f"waiting for task #{short(sent.id)}, held by {sent.holder}")
    ended = call.afterwards(lambda: call.node.wait(sent.id, timeout_s)) or sent
    call.confirm(ended, render.task)
    if ended.status in ("sent", "acked"):
        terminal.tell(f"no result in time; the task stays open: `twinrail status {short(ended.id)}`")
    return 0 if ended.status == "done" else 1


@COMMANDS.add("ack ID", "Say that a task was received; again later, to renew its lease")
def ack(call: Call) -> None:
    id = call.args.last_word("the ID")
    call.confirm(call.node.ack(id), render.task)


@COMMANDS.add("result ID TEXT --evidence E [--failed]", "Finish a task")
def result(call: Call) -> None:
    id, text, evidence = call.args.word("the ID"), call.text("the result's text"), call.args.value("--evidence")
    if evidence is None:
        raise call.args.error("--evidence is missing; give the output, figure, path or commit that shows the result")
    finish(call, id, text, evidence)


def finish(call: Call, id: str, text: str, evidence: str) -> None:
    ended = call.node.result(id, text, evidence=evidence, failed=call.args.flag("--failed"))
    if any(each.machine == call.node.name for each in ended.late_results):
        terminal.warn("the task had moved on; the result is kept, marked late, and does not finish it")
    call.confirm(ended, render.task)


@COMMANDS.add("decline ID REASON", "Pass a task to the next candidate")
def decline(call: Call) -> None:
    id, reason = call.args.word("the ID"), call.text("the reason")
    call.confirm(call.node.decline(id, reason), render.task)


@COMMANDS.add("tasks [--all]", "List the open tasks")
def list_tasks(call: Call) -> None:
    call.args.end()
    call.answer_rows(call.node.tasks(all=call.args.flag("--all")), render.task_row, "no tasks")
