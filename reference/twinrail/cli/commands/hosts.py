"""Connecting agent hosts: their settings, the MCP server, and its tokens."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence

from twinrail.cli import terminal
from twinrail.cli.front import CommandCall, Commands
from twinrail.fleet.identity import project_folder
from twinrail.fleet.settings import NO_FOLDER, Settings, differing_variables
from twinrail.hosts.hook_io import drop_empty_variables
from twinrail.hosts.hooks import ServedHook
from twinrail.hosts.setup import GUARD_WAIT_S, Change, ProjectFiles, guard_entries, plan, set_up_commit_hook
from twinrail.hosts.table import HOSTS, Host, host_named
from twinrail.mcp.calls import HostedCaller
from twinrail.mcp.http import PORT, Grant, HttpServer, Tokens
from twinrail.mcp.stdio import StdioServer
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import agent_name
from twinrail.protocol.text import printable
from twinrail.system.files import same_path
from twinrail.system.processes import PACKAGE_FOLDER, split_command
from twinrail.system.user_folders import default_state_dir

COMMANDS = Commands()
_GIT = "git"
_MAX_GUARD_WAIT_S = 24 * 3600


@COMMANDS.add(
    f"setup {'|'.join(HOSTS)}|{_GIT} [--guard] [--timeout SECONDS] "
    "[--project DIR] [--agent NAME] [--command CMD] [--undo]",
    "Connect a coding agent in this project, and with --guard guard it",
    "It adds twinrail to the agent's settings in the project's folder. `setup git` instead installs a pre-commit\n"
    "hook that refuses files under another's claim.\n\n"
    "  --guard            hold the agent's dangerous commands for the human; later setups keep this\n"
    f"  --timeout SECONDS  how long the guard waits for an answer (default: {GUARD_WAIT_S})\n"
    "  --project DIR      the project's folder (default: this one)\n"
    "  --agent NAME       the agent's name (default: the folder's)\n"
    "  --command CMD      what starts twinrail (default: its full path); give twinrail if machines share the files\n"
    "  --undo             take twinrail out again; with --guard, only the guard",
    example="setup claude --guard",
)
def setup(call: CommandCall) -> None:
    args = call.args
    target, undo, guard = args.last_word("the host"), args.flag("--undo"), args.flag("--guard")
    wait_s = args.number("--timeout")
    if wait_s is not None and (not guard or wait_s % 1 or wait_s > _MAX_GUARD_WAIT_S):
        raise args.error(f"--timeout goes with --guard, and takes whole seconds up to {_MAX_GUARD_WAIT_S}")
    folder, settings = project_folder(args.value("--project") or "."), Settings.from_env().checked()
    name, shared = args.value("--agent"), args.value("--command")
    command = _own_command(warn=not undo) if shared is None else split_command(shared, "--command")
    if target.lower() == _GIT:
        if guard or name is not None:
            raise args.error("--guard and --agent go with an agent's host")
        changes = set_up_commit_hook(folder, os.fspath(settings.state_dir), command, undo=undo)
        _confirm_setup(call, _GIT, folder, changes)
        return

    host, agent = host_named(target), "" if name is None else agent_name(name)
    project = ProjectFiles(folder, os.fspath(settings.state_dir))
    if guard and undo:
        change = project.take_out(guard_entries(host, command, agent, shared=shared is not None, wanted=False))
        rest = f"only the guard is taken out; `twinrail setup {host.name} --undo` takes out the rest"
        _confirm_setup(call, host.name, folder, [change], [rest])
        return

    own_folder, whole_s = folder if shared is None else None, None if wait_s is None else int(wait_s)
    changes = project.apply(plan(host.name, command, agent, own_folder, guard, whole_s), undo=undo)
    for warning in project.warnings:
        terminal.warn(warning)
    advice = []
    if not undo:
        call.afterwards(lambda: _warn_if_unsaved(settings))
        advice += ["the guard holds dangerous commands; `twinrail asks` shows those that wait for you"] if guard else []
        advice += [_sandbox_advice(host, settings), f"next: {host.next_step}"]
    _confirm_setup(call, host.name, folder, changes, advice)


def _confirm_setup(
    call: CommandCall, host: str, folder: str, changes: list[Change], advice: Sequence[str] = ()
) -> None:
    rows = [f"{each.action:<10}{printable(each.path)}" for each in changes]
    call.confirm({"host": host, "project": folder, "files": changes}, "\n".join([*rows, *advice]))


def _own_command(*, warn: bool) -> list[str]:
    """A full path, since a host that is started from the desktop has another PATH than the shell."""
    script = os.path.abspath(sys.argv[0])
    for path in (script, f"{script}.exe"):
        if os.path.basename(path).lower() in ("twinrail", "twinrail.exe") and os.path.isfile(path):
            return [path] if os.access(path, os.X_OK) else [sys.executable, path]
    root = os.path.dirname(PACKAGE_FOLDER)
    if warn and any(same_path(root, each) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        terminal.warn("twinrail is not installed, so the host may not find it; install it and run this again")
    return [sys.executable, "-m", "twinrail"]


def _sandbox_advice(host: Host, settings: Settings) -> str:
    folders = [printable(os.fspath(each)) for each in (settings.state_dir, settings.bus_dir) if each != NO_FOLDER]
    return f"if the agent's shell runs in a sandbox, let it write to {' and '.join(folders)}: see {host.sandbox}"


def _warn_if_unsaved(settings: Settings) -> None:
    """A host without this shell's variables would quietly start a fleet of its own."""

    saved = Settings.from_env({**os.environ, "MACHINE_KEY": "", "MACHINE_BUS_DIR": ""}).checked()
    if unsaved := " and ".join(differing_variables(saved, settings)):
        terminal.warn(f"start the host with this shell's {unsaved}, or save the settings with `twinrail init`")
    usual = default_state_dir(os.environ)
    if not same_path(usual, os.fspath(settings.state_dir)):
        terminal.warn(f"start the host with this shell's TWINRAIL_STATE_DIR, or it will look for the state in {usual}")


@COMMANDS.add(
    "mcp [--project DIR] [--http] [--port N]",
    "Serve the agents' tools over MCP",
    "On standard input and output, the agent is TWINRAIL_AGENT, else the name of the project's folder,\n"
    "with -2, -3 and so on while another conversation has that.\n"
    "--http serves 127.0.0.1 (port 7461; 0 takes a free one) and prints its URL; a token names each agent.",
    example="mcp --project ~/code/shop",
)
def mcp(call: CommandCall) -> None:
    args = call.args
    args.end()
    if args.flag("--http"):
        if args.flag("--project"):
            raise args.error("over HTTP each agent has its own folder: `twinrail token add AGENT --project DIR`")
        _serve_http(call)
    elif args.flag("--port"):
        raise args.error("--port goes with --http")
    else:
        _serve_stdio(project_folder(args.value("--project")))


def _serve_stdio(project: str) -> None:
    if sys.stdin is None or sys.stdout is None:
        raise BadInput("standard input or output is closed; let an agent host start this, or give --http")
    drop_empty_variables()
    caller = HostedCaller(Settings.from_env(), project, terminal.warn)
    caller.hook = ServedHook(caller.lend_node)
    if sys.stdin.isatty():
        terminal.tell("waiting for an MCP client on standard input; `twinrail setup HOST` tells a host to start this")
    # The protocol gets a descriptor of its own, so that nothing else that prints can break into a message.
    sink = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(2, 1)
    StdioServer(caller, sys.stdin.buffer, sink).run()
    caller.close()


def _serve_http(call: CommandCall) -> None:
    port = call.args.port()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with HttpServer(Settings.from_env(), PORT if port is None else port, terminal.warn) as server:
        if not server.tokens.grants():
            terminal.warn("no agent has a token yet; run `twinrail token add AGENT`")
        call.answer({"url": server.url}, server.url)
        server.serve_forever()


@COMMANDS.add(
    "token add AGENT [--project DIR] | list | remove AGENT",
    "Give an agent a token for `mcp --http`, or take it back",
    "The token is shown once, and replaces the agent's earlier one. Only files in --project can be handed off.",
    example="token add api --project ~/code/shop",
)
def token(call: CommandCall) -> None:
    args = call.args
    action, folder = args.action("list", "add", "remove"), args.value("--project")
    if action != "add" and folder is not None:
        raise args.error("--project goes with add")
    agent = "" if action == "list" else args.word("the agent's name")
    args.end()
    tokens = Tokens(Settings.from_env())
    if action == "add":
        grant, secret = tokens.add(agent, None if folder is None else project_folder(folder))
        # Not `confirm`: a secret must not end up among the warnings, and a retry only replaces it.
        call.answer({**grant.to_json(), "token": secret}, secret)
    elif action == "remove":
        call.confirm(tokens.remove(agent), _rows)
    else:
        call.answer(tokens.grants(), _rows)


def _rows(grants: Sequence[Grant]) -> str:
    return "\n".join(f"{each.agent}  {printable(each.project or 'no folder')}" for each in grants) or "no tokens"
