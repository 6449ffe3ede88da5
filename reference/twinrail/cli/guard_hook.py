"""`guard --hook`, which a host runs before every tool call. It does without the front, which loads the node."""

from __future__ import annotations

import os
import sys

from twinrail.cli.parser import Arguments, before_dashes, wants_help
from twinrail.hosts import guard_hook
from twinrail.hosts.table import BLOCKING, host_named
from twinrail.protocol.errors import BadInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_USAGE = "guard --hook HOST [--timeout SECONDS]"


def is_meant(words: Sequence[str]) -> bool:
    return any(word.partition("=")[0] == "--hook" for word in before_dashes(words)) and not wants_help(words)


def run(words: Sequence[str], consult: guard_hook.Consult) -> int:
    """The exit code. End the process at once, since a thread may hang."""
    try:
        args = Arguments(_USAGE, words, "twinrail")
        args.end()
        host, wait_s = host_named(args.value("--hook") or ""), args.number("--timeout")
    except BadInput as error:
        return _block(f"error: {error}")
    reason = guard_hook.why_blocked(host, wait_s, consult)
    try:
        if answer := guard_hook.host_output(host, reason):
            os.write(1, f"{answer}\n".encode())
    except OSError:
        return _block(reason) if reason else 0
    return 0


def _block(reason: str) -> int:
    """In the one way that needs no host's form."""
    print(reason, file=sys.stderr, flush=True)
    return BLOCKING
