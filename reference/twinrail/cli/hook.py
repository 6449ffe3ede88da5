"""The command that Claude Code runs at every turn."""

from __future__ import annotations

import json
import os
import sys

from twinrail.cli import terminal
from twinrail.mcp import hooks, identity
from twinrail.protocol.errors import BadInput, TwinrailError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.cli.call import Call

_MAX_INPUT_BYTES = 64 * 1024 * 1024  # It holds the user's whole prompt.
_WAKE = 2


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
    event, continued = _event()
    if wait and timeout_s is None and hooks.is_headless():
        return 0
    project = identity.project_folder()
    agent = hooks.entry_agent(project) or identity.agent_for(project)
    call.open_base({**os.environ, "TWINRAIL_AGENT": agent})
    runner = hooks.Hooks(call.node)
    if wait:
        notice = runner.wait(hooks.WAIT_S if timeout_s is None else timeout_s)
        if notice:
            terminal.tell(notice)
        return _WAKE if notice else 0
    output = runner.at_stop(continued) if event == "Stop" else runner.at_start(event)
    call.answer(output or {}, lambda: json.dumps(output) if output else "")
    return 0


def _event() -> tuple[str, bool]:
    try:
        given = json.loads(b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read(_MAX_INPUT_BYTES))
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict) or given.get("hook_event_name") not in hooks.EVENTS:
        raise BadInput(f"standard input must be a hook's JSON, with a hook_event_name of {', '.join(hooks.EVENTS)}")
    return given["hook_event_name"], bool(given.get("stop_hook_active"))
