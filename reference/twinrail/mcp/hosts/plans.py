"""What each host is told, and in which files."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from typing import Any

from twinrail.mcp import guide
from twinrail.mcp.hooks import WAIT_S
from twinrail.mcp.hosts.edits import Block, Edit, Hooks, OwnFile, ServerEntry, ServerTable

HOSTS = ("claude", "codex", "gemini", "cursor")
_HOOK_TIMEOUT_S = 20
# Codex hands a server only the variables that its entry names.
_FORWARDED = [
    "MACHINE_KEY",
    "MACHINE_BUS_DIR",
    "TWINRAIL_AGENT",
    "TWINRAIL_STATE_DIR",
    "XDG_STATE_HOME",
    "BUS_RAIL2_CMD",
    "BUS_RAIL2_READ_CMD",
    "HUMAN_ALERT_CMD",
    "CONSENSUS_NO_BUS",
]


def plan(host: str, command: Sequence[str], agent: str, project: str | None) -> list[Edit]:
    """`command` starts twinrail. `project` is None where the files must not name a folder of this machine."""

    def entry(*options: str, **more: object) -> dict[str, Any]:
        named = {"env": {"TWINRAIL_AGENT": agent}} if agent else {}
        return {"command": command[0], "args": [*command[1:], "mcp", *options], **more, **named}

    about = f"description: {guide.WHEN}"
    if host == "claude":
        return [
            ServerEntry(".mcp.json", entry()),
            Hooks(".claude/settings.json", _hooks(command)),
            OwnFile(".claude/skills/twinrail/SKILL.md", f"name: twinrail\n{about}", guide.SNIPPET),
        ]
    if host == "codex":
        table = entry(*(("--project", project) if project else ()), env_vars=_FORWARDED)
        return [ServerTable(".codex/config.toml", table), Block("AGENTS.md", guide.SNIPPET)]
    if host == "gemini":
        return [ServerEntry(".gemini/settings.json", entry()), Block("GEMINI.md", guide.SNIPPET)]
    return [
        ServerEntry(".cursor/mcp.json", entry("--project", "${workspaceFolder}")),
        OwnFile(".cursor/rules/twinrail.mdc", f"{about}\nalwaysApply: false", guide.SNIPPET),
    ]


def _hooks(command: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    # Claude Code runs hooks in a POSIX shell on Windows too, where a backslash would escape.
    line = shlex.join(word.replace("\\", "/") if sys.platform == "win32" else word for word in command)
    notice = {"type": "command", "command": f"{line} hook", "timeout": _HOOK_TIMEOUT_S}
    wake = {"type": "command", "command": f"{line} hook --wait", "asyncRewake": True, "timeout": int(WAIT_S) + 60}
    return {"SessionStart": [notice], "UserPromptSubmit": [notice], "Stop": [notice, wake]}
