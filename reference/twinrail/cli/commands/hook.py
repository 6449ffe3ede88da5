"""The command that a host runs after every tool call. It stands apart from `hosts.py`, which loads the MCP servers."""

from __future__ import annotations

import json
import os
import sys

from twinrail.cli import terminal
from twinrail.cli.front import CommandCall, Commands
from twinrail.fleet.identity import HOOK, project_folder, who_acts
from twinrail.fleet.settings import Settings
from twinrail.hosts import hook_io, quiet
from twinrail.hosts.hook_io import HookEvent
from twinrail.hosts.hooks import Hooks, remembering
from twinrail.hosts.table import CLAUDE, FAILED, START, Wake, host_named

COMMANDS = Commands()


@COMMANDS.add(
    "hook [--host HOST] [--wait] [--timeout SECONDS]",
    "Tell an agent's host that mail or a duty waits (`setup` installs it)",
    "It reads the hook's JSON on standard input. HOST is claude (the default), codex, gemini, cursor or copilot.\n"
    "--wait blocks until there is something new, then wakes an idle agent: in Claude Code by exiting 2. Under\n"
    "`claude -p` it waits only if given --timeout. Errors exit 1, which blocks nothing in any host.",
    example="hook --host codex",
    fails_with=FAILED,
)
def hook(call: CommandCall) -> int:
    args = call.args
    args.end()
    host = host_named(args.value("--host") or CLAUDE.name)
    wait, timeout_s = args.flag("--wait"), args.number("--timeout")
    if timeout_s is not None and not wait:
        raise args.error("--timeout goes with --wait")
    data = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read(quiet.MAX_INPUT_BYTES)
    event = hook_io.parse(host, data)
    if not wait:
        notice = _notice(call, event, data) if event else None
        output = hook_io.reply(event, notice) if event and notice else {}
        call.answer(output, json.dumps(output) if output else "")
    elif event and host.wake and (timeout_s is not None or hook_io.runs_in_background(event)):
        return _wait(_hooks(call, event), event, host.wake, hook_io.WAIT_S if timeout_s is None else timeout_s)
    return 0


def _notice(call: CommandCall, event: HookEvent, data: bytes) -> str | None:
    def answer() -> str | None:
        return _hooks(call, event).notice_for(event)

    # At a start, or with no name to go by, the agent depends on the host's process, which no record holds.
    if event.moment == START or not (event.conversation or os.environ.get("TWINRAIL_AGENT")):
        return answer()
    return remembering(quiet.record_path(sys.argv[1:], data), answer)


def _hooks(call: CommandCall, event: HookEvent) -> Hooks:
    hook_io.drop_empty_variables()
    project = project_folder(event.folder or None)
    actor = who_acts(Settings.from_env(), HOOK, conversation=event.conversation, folder=project, source=event.source)
    node = call.open_node({**os.environ, "TWINRAIL_AGENT": actor.settings.agent}, work_dir=project)
    call.is_gone = actor.is_gone
    return Hooks(node, actor.is_gone)


def _wait(hooks: Hooks, event: HookEvent, wake: Wake, timeout_s: float) -> int:
    if wake.command and event.may_hold:
        hooks.give_way(timeout_s)  # A run without a terminal ends with its turn, and drops what is queued.
    notice = hooks.wait(timeout_s)
    if not notice:
        return 0
    if wake.command:
        hooks.queue([word.format(conversation=event.conversation, notice=notice) for word in wake.command])
    else:
        terminal.tell(notice)
    return wake.exit_code
