"""The command that Claude Code runs at every turn. It stands apart from `hosts.py`, which loads the MCP servers."""

from __future__ import annotations

import json
import os
import sys

from twinrail.cli import terminal
from twinrail.cli.command import Call, Commands
from twinrail.hosts import hooks
from twinrail.hosts.identity import acting_agent, project_folder
from twinrail.protocol.errors import TwinrailError

COMMANDS = Commands()

_MAX_INPUT_BYTES = 64 * 1024 * 1024  # It holds the user's whole prompt.
_WAKE = 2


@COMMANDS.add(
    "hook [--wait] [--timeout SECONDS]",
    "Tell Claude Code that mail or a duty waits (`setup claude` installs it)",
    "It reads the hook's JSON on standard input. --wait blocks until there is something new, then exits 2, which\n"
    "wakes an idle agent; under `claude -p` it waits only if given --timeout. Errors exit 1, which blocks nothing.",
)
def hook(call: Call) -> int:
    """To Claude Code, exit code 2 means "erase the prompt" or "do not stop", so no error may end with it."""
    try:
        return _run(call)
    except (TwinrailError, OSError) as error:
        terminal.tell(f"error: twinrail cannot look for mail: {error}")
        return 1


def _run(call: Call) -> int:
    call.args.end()
    wait, timeout_s = call.args.flag("--wait"), call.args.number("--timeout")
    if timeout_s is not None and not wait:
        raise call.args.error("--timeout goes with --wait")
    event = hooks.parse(b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read(_MAX_INPUT_BYTES))
    if wait and timeout_s is None and hooks.is_headless():
        return 0
    env = {**os.environ, "TWINRAIL_AGENT": acting_agent()}
    agent_hooks = hooks.Hooks(call.open_node(env, work_dir=project_folder()))
    if not wait:
        output = agent_hooks.reply_to(event)
        call.answer(output or {}, json.dumps(output) if output else "")
    elif notice := agent_hooks.wait(hooks.WAIT_S if timeout_s is None else timeout_s):
        terminal.tell(notice)
        return _WAKE
    return 0
