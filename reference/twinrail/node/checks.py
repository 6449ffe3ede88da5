"""Running a command that the caller gave, and recording what it did. No command ever comes from a ledger."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Sequence
from hashlib import sha256

from twinrail.node.context import Context
from twinrail.node.decisions.chasing import failure_notices
from twinrail.node.decisions.verbs import advance, find, view
from twinrail.node.decisions.views import Decision
from twinrail.node.tasks import verbs as task_verbs
from twinrail.node.tasks.views import Task
from twinrail.protocol.content import Content
from twinrail.protocol.decisions import drafts, guards
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.errors import BadInput, NotFound, enforce
from twinrail.protocol.events import DECISIONS, LEDGERS
from twinrail.protocol.proofs import Check
from twinrail.protocol.tasks import drafts as task_drafts
from twinrail.protocol.tasks.drafts import ReviewOutcome
from twinrail.protocol.text import one_line
from twinrail.protocol.topics import DECISION
from twinrail.system.files import describe
from twinrail.system.processes import Child

TAIL_CHARS = 2000
TIMED_OUT = 124  # As timeout(1) reports it.
# Secrets are looked for in more than is kept, so that the cut cannot leave half of one behind.
MARGIN_BYTES = 16 * 1024


def verify(
    context: Context, given: str, command: Sequence[str], timeout_s: float, reason: str, folder: str
) -> Decision:
    """The command can take minutes, so it runs with the lock released. Its proof is for the position found before."""
    reason = context.clean(reason, "the reason", required=False)
    context.refresh(DECISIONS)
    before = fold_decision(context.ledgers.find(given, DECISION).events)
    enforce(guards.check_open_to_machines(before))
    enforce(guards.check_status("verify", before.status) or guards.check_reason(reason))
    content, code = Content(), context.code(folder)  # Before the check, which may leave files behind.
    proof, check = _run(content, command, timeout_s, folder)
    context.warn_of_secrets(content)
    with context.write(*LEDGERS, fresh=True) as tx:
        state = find(tx, before.id, before.position.event.hash)
        state = advance(tx, state, drafts.verify(state, tx.machine, proof, check, reason, code))
        tx.add(*failure_notices(tx, state))
        return view(tx, state)


def review(context: Context, given: str, command: Sequence[str], timeout_s: float, folder: str) -> Task:
    """As `verify`, for a task. A check that fails sends it back with the end of its output."""
    context.refresh()
    seen = task_drafts.under_review(task_verbs.find(context.ledgers, given), context.machine).hash
    content, code = Content(), context.code(folder)
    proof, check = _run(content, command, timeout_s, folder)
    context.warn_of_secrets(content)
    return task_verbs.review(context, given, verdict_of(proof, check), seen, code)


def verdict_of(proof: str, check: Check) -> ReviewOutcome:
    failed = check.exit_code != 0
    return ReviewOutcome(f"{proof}\n{check.tail}".rstrip() if failed else proof, failed, check)


def _run(content: Content, command: Sequence[str], timeout_s: float, folder: str) -> tuple[str, Check]:
    if isinstance(command, str) or not command or not all(isinstance(word, str) for word in command):
        raise BadInput('give the check as a list of words, such as ["pytest", "-q"]')
    words = [content.text(word, "the command", required=False) for word in command]
    with start(command, cwd=folder) as child:
        child.wait(timeout_s)
        return finish(content, child, words, timeout_s, TAIL_CHARS)


def find_program(command: Sequence[str], folder: str) -> str:
    """Its full path. A bare name is looked for on the PATH, and one such as `./check` in `folder`."""
    name = "" if isinstance(command, str) or not command else command[0]
    program = shutil.which(os.path.join(folder, name) if os.path.dirname(name) else name) if name else None
    if program is None:
        raise NotFound(f"cannot find the program '{one_line(command[0] if command else '', 80)}'; no shell is used")
    return os.path.abspath(program)


def start(
    command: Sequence[str], *, stdin: bytes = b"", env: dict[str, str] | None = None, cwd: str | None = None
) -> Child:
    try:
        return Child(command, stdin=stdin, env=env, cwd=cwd, tethered=True)
    except (OSError, ValueError) as error:
        cause = describe(error) if isinstance(error, OSError) else str(error)
        raise BadInput(
            f"cannot run '{one_line(command[0], 80)}' ({cause}); no shell is used, so give a program"
        ) from None


def finish(content: Content, child: Child, words: list[str], timeout_s: float, tail_chars: int) -> tuple[str, Check]:
    """A line about the run, and its record. A command that still runs has had its `timeout_s`, and is stopped."""
    exit_code = child.wait(0)
    ended = f"exit {exit_code}"
    if exit_code is None:
        child.stop()
        exit_code, ended = TIMED_OUT, f"stopped after {timeout_s:g} s"
    digest = sha256()
    for piece in child.output():
        digest.update(piece)
    end = child.tail(tail_chars + MARGIN_BYTES).decode(errors="ignore")
    check = Check(words, exit_code, digest.hexdigest(), content.text(end, "the output", required=False)[-tail_chars:])
    return f"ran `{one_line(shlex.join(words))}`: {ended}, output sha256 {check.sha256[:12]}", check
