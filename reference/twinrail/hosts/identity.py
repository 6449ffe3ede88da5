"""Who is acting in a host: the project that it has open, and the agent that its server and its hooks stand for."""

from __future__ import annotations

import json
import os
import zlib

from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import MAX_NAME_CHARS, is_name
from twinrail.protocol.text import one_line
from twinrail.system.files import Files, decode


def project_folder(given: str | None = None) -> str:
    """Claude Code names the project to its servers and hooks, whose working folder may be another."""
    folder = os.path.expanduser(os.environ.get("CLAUDE_PROJECT_DIR") or "." if given is None else given)
    if not os.path.isdir(folder):
        raise BadInput(f"'{one_line(folder)}' is not a folder; give the project's folder with --project")
    return os.path.realpath(folder)


def agent_for(project: str) -> str:
    """Which agent a server or a hook acts for. Both ask here, so that they agree."""
    return os.environ.get("TWINRAIL_AGENT", "").strip() or _folder_agent(project)


def _folder_agent(project: str) -> str:
    """The folder's name as an agent's. One that loses more than punctuation gets a checksum to tell it apart."""
    name = os.path.basename(project).lower()
    if is_name(name):
        return name
    words = "".join(char if char.isascii() and (char.isalnum() or char in "_.") else " " for char in name).split()
    kept = "-".join(words).strip("-_.")
    if name.isascii() and is_name(kept):
        return kept
    stem = kept[: MAX_NAME_CHARS - 9] or "agent"
    return f"{stem}-{zlib.crc32(name.encode(errors='backslashreplace')):08x}"


def acting_agent(project: str) -> str:
    """The one that the project's MCP server acts for."""
    return _agent_in_entry(project) or agent_for(project)


def _agent_in_entry(project: str) -> str:
    """The name that `.mcp.json` gives the server, which a hook's environment lacks. Nothing else is taken from it."""
    try:
        servers = json.loads(decode(Files().read(os.path.join(project, ".mcp.json"), 0, 1 << 20)))["mcpServers"]
        name = servers["twinrail"]["env"]["TWINRAIL_AGENT"].strip()
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""
    if name.startswith("${") and name.endswith("}"):
        variable, _, default = name[2:-1].partition(":-")
        name = os.environ.get(variable, default)
    return str(name) if is_name(name) else ""
