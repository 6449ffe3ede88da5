"""Handing out tasks, and reporting on them."""

from __future__ import annotations

import time

from twinrail.cli import terminal
from twinrail.cli.front import TARGET_HELP, CommandCall, Commands
from twinrail.node.tasks.views import Task
from twinrail.protocol.tasks.state import OPEN
from twinrail.protocol.text import short
from twinrail.text import render

COMMANDS = Commands()

_TELL_EVERY_S = 5.0


@COMMANDS.add(
    "task TARGET TEXT [--criteria C] [--scope S] [--details D] [--review TARGET] [--after ID]... [--tier N] [--queue] "
    "[--no-failover] [--force] [--wait] [--timeout SECONDS] [--new NAME]",
    "Hand work to another machine or agent",
    f"{TARGET_HELP}\n\n"
    "  --criteria C     what counts as done\n"
    "  --scope S        what may be written to\n"
    "  --details D      JSON or text for whoever does it\n"
    "  --review TARGET  who checks the result: any other machine (any), a machine, @capability, or none\n"
    "  --after ID       start once that task is done, or that decision committed; with no TEXT, do the decision\n"
    "  --tier 2         wait for the human's approval\n"
    "  --queue          wait for a machine that is away, however long\n"
    "  --no-failover    never pass it to another machine, for work that must not run twice\n"
    "  --wait           print the result, and exit 1 unless the task is done within --timeout\n"
    "  --new NAME       start a fresh agent from the receiver's launcher NAME; with no TARGET, this machine's",
    example='task @gpu "train the ranker" --criteria "loss under 0.3" --review any',
)
def task(call: CommandCall) -> int:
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
        review=args.value("--review"),
        after=[id for each in args.values("--after") for id in each.split(",")],
        tier=call.tier(default=1),
        queue=args.flag("--queue"),
        details=call.details(),
    )
    if args.flag("--wait"):
        return _wait(call, sent, timeout_s)
    call.confirm(sent, render.task)
    return 0


def _target_and_text(call: CommandCall) -> tuple[str, str]:
    """With --new the target may be left out, and is then this machine."""
    args, words = call.args, call.args.words
    if args.value("--new") == "":
        raise args.error("--new needs a launcher's name")
    if args.value("--review") == "":
        raise args.error("--review needs any, a machine, @capability or none")
    if args.flag("--after") and len(words) <= (0 if args.flag("--new") else 1):
        return call.node.name if args.flag("--new") else args.word("the target"), ""
    starts_with_text = len(words) == 1 or (words and len(words[0].split()) > 1)
    if not (args.flag("--new") and starts_with_text):
        return args.word("the target"), call.text("the task's text")
    text = call.text("the task's text")
    if text.strip().upper() in [peer.name for peer in call.node.peers()]:
        raise args.error("the task's text is missing")
    return call.node.name, text


def _wait(call: CommandCall, sent: Task, timeout_s: float | None) -> int:
    ended = call.afterwards(lambda: _follow(call, sent, timeout_s)) or sent
    call.confirm(ended, render.task)
    if ended.status in OPEN:
        terminal.tell(f"no result in time; the task stays open: `twinrail status {short(ended.id)}`")
    return 0 if ended.done else 1


def _follow(call: CommandCall, task: Task, timeout_s: float | None) -> Task:
    """Says where the task stands, each time that changes."""
    deadline, told = time.monotonic() + (float("inf") if timeout_s is None else timeout_s), None
    while True:
        # The minutes of a silence are no news.
        if (now := (task.status, task.holder, task.reviewer, task.progress, task.why.partition(":")[0])) != told:
            terminal.tell(f"waiting for task #{short(task.id)}, {render.standing(task)}")
            told = now
        task = call.node.wait(task.id, min(max(deadline - time.monotonic(), 0), _TELL_EVERY_S), until=call.is_gone)
        if task.status not in OPEN or call.is_gone() or time.monotonic() >= deadline:
            return task


@COMMANDS.add(
    "retry ID",
    "Send a task that ended badly again",
    "What it had blocked then waits for the new task.",
    example="retry 1a2b3c4d",
)
def retry(call: CommandCall) -> None:
    call.confirm(call.node.retry(call.args.last_word("the ID")), render.task)


@COMMANDS.add(
    "ack ID [PROGRESS]",
    "Say that you have received a task, or that you are still at it",
    "PROGRESS is one line, which `status` and `task --wait` show.",
    example='ack 1a2b3c4d "epoch 3 of 10"',
)
def ack(call: CommandCall) -> None:
    id = call.args.word("the ID")
    call.confirm(call.node.ack(id, call.text("the progress", required=False)), render.task)


@COMMANDS.add(
    "result ID TEXT --evidence E [--failed] [--details D]",
    "Finish a task, with evidence",
    example='result 1a2b3c4d "the ranker is trained" --evidence "loss 0.27 in runs/42.log"',
)
def result(call: CommandCall) -> None:
    id, text, evidence = call.args.word("the ID"), call.text("the result's text"), call.args.value("--evidence")
    if evidence is None:
        raise call.args.error("--evidence is missing; give the output, figure, path or commit that shows the result")
    finish(call, id, text, evidence, call.details())


def finish(call: CommandCall, id: str, text: str, evidence: str, details: object = None) -> None:
    ended = call.node.result(id, text, evidence=evidence, failed=call.args.flag("--failed"), details=details)
    if any(each.machine == call.node.name for each in ended.late_results):
        terminal.warn("the task had moved on; the result is kept, marked late, and does not finish it")
    call.confirm(ended, render.task)


@COMMANDS.add(
    "decline ID REASON", "Pass a task to the next candidate", example='decline 1a2b3c4d "the GPU is in use all day"'
)
def decline(call: CommandCall) -> None:
    id, reason = call.args.word("the ID"), call.text("the reason")
    call.confirm(call.node.decline(id, reason), render.task)


@COMMANDS.add("tasks [--all]", "List the open and the blocked tasks", example="tasks --all")
def list_tasks(call: CommandCall) -> None:
    call.args.end()
    call.answer_rows(
        call.node.tasks(all=call.args.flag("--all")), lambda each: render.task_row(each, time.time()), "no tasks"
    )
