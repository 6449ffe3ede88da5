"""Running a command that the caller gave, and recording what it did. No command ever comes from a ledger."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from hashlib import sha256

from twinrail.node.context import Context
from twinrail.protocol.content import Content
from twinrail.protocol.errors import BadInput
from twinrail.protocol.proofs import Check
from twinrail.protocol.text import one_line
from twinrail.system.files import describe
from twinrail.system.processes import Child

TAIL_CHARS = 2000
TIMED_OUT = 124  # As timeout(1) reports it.
# Secrets are looked for in more than is kept, so that the cut cannot leave half of one behind.
_MARGIN_BYTES = 16 * 1024


def run_check(context: Context, command: Sequence[str], timeout_s: float) -> tuple[str, Check]:
    """The proof's text, and the record of the run."""
    if isinstance(command, str) or not command or not all(isinstance(word, str) for word in command):
        raise BadInput('give the check as a list of words, such as ["pytest", "-q"]')
    content = Content()
    words = [content.text(word, "the command", required=False) for word in command]
    with start(command) as child:
        exit_code = child.wait(timeout_s)
        if exit_code is None:
            child.stop()
        check = record(context, child, words, TIMED_OUT if exit_code is None else exit_code, TAIL_CHARS)
    context.warn_of_secrets(content)
    return describe_check(check, timeout_s if exit_code is None else None), check


def start(command: Sequence[str], *, stdin: bytes = b"", env: dict[str, str] | None = None) -> Child:
    try:
        return Child(command, stdin=stdin, env=env)
    except (OSError, ValueError) as error:
        cause = describe(error) if isinstance(error, OSError) else str(error)
        raise BadInput(
            f"cannot run '{one_line(command[0], 80)}' ({cause}); no shell is used, so give a program"
        ) from None


def record(context: Context, child: Child, command: Sequence[str], exit_code: int, tail_chars: int) -> Check:
    digest, content = sha256(), Content()
    for piece in child.output():
        digest.update(piece)
    end = child.tail(tail_chars + _MARGIN_BYTES).decode(errors="ignore")
    tail = content.text(end, "the output", required=False)[-tail_chars:]
    context.warn_of_secrets(content)
    return Check(list(command), exit_code, digest.hexdigest(), tail)


def describe_check(check: Check, timed_out_s: float | None) -> str:
    ended = f"exit {check.exit_code}" if timed_out_s is None else f"stopped after {timed_out_s:g} s"
    return f"ran `{one_line(shlex.join(check.command))}`: {ended}, output sha256 {check.sha256[:12]}"
