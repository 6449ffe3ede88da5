"""Which agent a server or a hook acts for. Both ask here, so that they agree."""

from __future__ import annotations

import os
import zlib

from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import MAX_NAME_CHARS, is_name
from twinrail.protocol.text import one_line


def project_folder(given: str | None = None) -> str:
    """Claude Code names the project to its servers and hooks, whose working folder may be another."""
    folder = os.path.expanduser(os.environ.get("CLAUDE_PROJECT_DIR") or "." if given is None else given)
    if not os.path.isdir(folder):
        raise BadInput(f"'{one_line(folder)}' is not a folder; give the project's folder with --project")
    return os.path.realpath(folder)


def agent_for(project: str) -> str:
    return os.environ.get("TWINRAIL_AGENT", "").strip() or folder_agent(project)


def folder_agent(project: str) -> str:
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
