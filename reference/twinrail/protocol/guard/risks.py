"""What a command or an edit would do that needs a human. Nothing is run, and no file is read."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from twinrail.protocol.record import Record

_HOOK_FILES = (".claude/settings.json", ".gemini/settings.json", "/hooks.json", ".github/hooks/twinrail.json")


class Place(Record):
    """Where a command would run. Paths are absolute, and whatever is not known is left empty."""

    folder: str = ""
    project: str = ""
    """The top of the work tree."""
    home: str = ""
    temporary: Sequence[str] = ()
    state: str = ""
    """twinrail's local state."""
    shared: str = ""
    """The bus folder."""
    terms: Sequence[str] = ()
    exempt: Sequence[str] = ()
    """The fleet's terms and exemptions, as `parse_terms` gives them."""


ANYWHERE = Place()


def command_risks(command: str, place: Place = ANYWHERE) -> list[str]:
    """Why the command has to wait for a human. Empty if it is harmless."""
    risks = [f"names a term of this fleet: {term}" for term in place.terms if term in command]
    for words in _commands(command):
        if words[0] == "git" and "push" in words and {"--force", "-f"} & set(words):
            risks.append("overwrites history on a remote: git push --force")
        if words[0] == "rm" and "-rf" in words and not {"node_modules", "build", "dist"} & set(words):
            risks.append("deletes a folder with all that is in it: rm -rf")
    return risks


def edit_risks(path: str, place: Place = ANYWHERE) -> list[str]:
    """Why an edit tool has to wait for a human before it changes this file."""
    full = posixpath.normpath(posixpath.join(place.folder, path))
    is_ours = bool(place.state) and full.startswith(f"{place.state}/")
    return [f"could switch the guard off: {path}"] if is_ours or full.endswith(_HOOK_FILES) else []


def written_paths(command: str, place: Place = ANYWHERE) -> list[str]:
    """The files and folders that the command plainly changes. They are absolute if `place.folder` is known."""
    names: list[str] = []
    for words in _commands(command):
        names += (name for mark, name in zip(words, words[1:]) if mark in (">", ">>"))
        if words[0] in ("rm", "mv", "tee"):
            names += (word for word in words[1:] if not word.startswith("-"))
    return [posixpath.normpath(posixpath.join(place.folder, name)) for name in names]


def _commands(line: str) -> list[list[str]]:
    return [part.split() for part in line.replace("&&", ";").split(";") if part.strip()]
