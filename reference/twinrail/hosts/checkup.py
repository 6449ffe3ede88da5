"""For `doctor`: whether the guard is in force in each host that a project is set up for. Nothing is run."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Sequence
from typing import Any

from twinrail.hosts.hook_io import project_of
from twinrail.hosts.json_text import JsonText, Path
from twinrail.hosts.setup import MAX_FILE_BYTES, guard_entries
from twinrail.hosts.table import HOSTS, Host
from twinrail.hosts.toml_text import TomlText
from twinrail.node.operations.views import Report
from twinrail.protocol.errors import BadInput, Problem
from twinrail.system.files import Files, decode, describe, path_within
from twinrail.system.processes import split_command

_BROKEN = "guard-broken"
_HOME_VARIABLES = {"~/.claude": "CLAUDE_CONFIG_DIR", "~/.codex": "CODEX_HOME", "~/.copilot": "COPILOT_HOME"}


def examine(folder: str) -> Report:
    """A guard that is installed and cannot work is a problem. All else is a note."""
    found = []
    for host in HOSTS.values():
        try:
            found.append(_finding(host, _HostFiles(project_of(host, folder))))
        except BadInput as error:
            found.append(Problem("guard-unknown", f"the guard may not be in force in {host.name}: {error}", "mend it"))
    problems = [each for each in found if each and each.kind == _BROKEN]
    return Report(problems, [each for each in found if each and each not in problems])


class _HostFiles:
    """The hosts' files, by a path in the project or under `~`. One that is missing is empty."""

    def __init__(self, project: str) -> None:
        self.project = project

    def path(self, file: str) -> str:
        top, _, rest = file.rpartition("/")
        if moved := os.environ.get(_HOME_VARIABLES.get(top, "")):
            return os.path.join(moved, rest)
        return os.path.normpath(os.path.join(self.project, os.path.expanduser(file)))

    def text(self, file: str) -> str:
        try:
            return decode(Files().read(self.path(file), 0, 64 * MAX_FILE_BYTES))
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError as error:
            raise BadInput(f"{file} cannot be read ({describe(error)})") from None

    def json(self, file: str) -> JsonText:
        text = self.text(file)
        try:
            return JsonText(text, "\n")
        except BadInput as error:
            raise BadInput(f"{file}, {error}") from None

    def value(self, file: str, *key: str) -> Any:
        """None if it is not set. Of TOML, only true and false are parsed."""
        if not file.endswith(".toml"):
            return self.json(file).get(key)
        text = self.text(file)
        try:
            written = TomlText(text, "\n").written(key)
        except BadInput as error:
            raise BadInput(f"{file}, {error}") from None
        return {"": None, "true": True, "false": False}.get(written, written)

    def covers(self, folders: Sequence[object]) -> bool:
        return any(isinstance(each, str) and path_within(self.project, each) is not None for each in folders)


def _finding(host: Host, settings: _HostFiles) -> Problem | None:
    install, off = f"run `twinrail setup {host.name} --guard`", f"the guard is not in force in {host.name}"
    if "twinrail" not in settings.text(host.hooks.file):
        return None
    document = settings.json(host.hooks.file)
    expected = guard_entries(host, ["twinrail"], "", shared=True, wanted=True)
    found = expected.found(document)
    if not found:
        return Problem("no-guard", f"{off}: it is not installed", f"{install}, if you want it")
    if {path[1] for path in found} != set(expected.entries(None)):
        return Problem(_BROKEN, f"{off}: one of its hooks is missing from {host.hooks.file}", install)
    for path, line in found.items():
        if missing := _missing_program(line["program"]):
            return Problem(_BROKEN, f"{off}: its program {missing} is gone, so every call may be blocked", install)
        limit = document.get((*path, host.hooks.timeout_key))
        if line["wait_s"] and not (
            isinstance(limit, (int, float)) and limit > int(line["wait_s"]) * host.hooks.units_per_s
        ):
            return Problem(_BROKEN, f"{off}: the host gives up before the guard has answered", install)
        if switch := _switched_off(host, settings, path, line[0]):
            return Problem(_BROKEN, f"{off}: it is switched off by {switch}", "take that setting out")
    is_trusted = _TRUST.get(host.name)
    if is_trusted and not all(is_trusted(settings, path) for path in found):
        return Problem("guard-untrusted", f"the guard is installed in {host.name}, but not trusted yet", host.next_step)
    return Problem("guard", f"the guard is in force in {host.name}", "nothing")


def _missing_program(written: str) -> str:
    program, *rest = split_command(written, "the guard's command")
    return (
        next((each for each in rest if os.path.isabs(each) and not os.path.exists(each)), "")
        if shutil.which(program)
        else program
    )


def _switched_off(host: Host, settings: _HostFiles, handler: Path, command: str) -> str:
    """The setting that does it. The first file that has a key decides."""
    for key, off in host.guard.switches.items():
        values = ((file, settings.value(file, *key.split("."))) for file in host.guard.settings)
        file, value = next(((file, value) for file, value in values if value is not None), ("", None))
        if file and (value is off or (isinstance(value, list) and command in value)):
            return f"{key} in {file}"
    if host.name == "codex" and _codex_state(settings, handler, "enabled") is False:
        return "/hooks, which keeps that in ~/.codex/config.toml"
    return ""


def _codex_state(settings: _HostFiles, handler: Path, key: str) -> Any:
    name = f"{settings.path('.codex/hooks.json')}:pre_tool_use:{handler[2]}:{handler[4]}"
    return settings.value("~/.codex/config.toml", "hooks", "state", name, key)


def _claude_trusts(settings: _HostFiles, _: Path) -> bool:
    file = "~/.claude/.claude.json" if os.environ.get("CLAUDE_CONFIG_DIR") else "~/.claude.json"
    projects = _table(settings.value(file, "projects"))
    return settings.covers([name for name, each in projects.items() if _table(each).get("hasTrustDialogAccepted")])


def _codex_trusts(settings: _HostFiles, handler: Path) -> bool:
    """Codex alone can tell whether the hook has changed since."""
    return bool(_codex_state(settings, handler, "trusted_hash"))


def _gemini_trusts(settings: _HostFiles, _: Path) -> bool:
    if settings.value("~/.gemini/settings.json", "security", "folderTrust", "enabled") is False:
        return True
    rules = _table(settings.value("~/.gemini/trustedFolders.json"))
    reach = {name: os.path.dirname(name) if rule == "TRUST_PARENT" else name for name, rule in rules.items()}
    nearest = max((name for name in rules if settings.covers([reach[name]])), key=len, default="")
    return rules.get(nearest) in ("TRUST_FOLDER", "TRUST_PARENT")


def _copilot_trusts(settings: _HostFiles, _: Path) -> bool:
    lists = (settings.value(f"~/.copilot/{name}.json", "trustedFolders") for name in ("config", "settings"))
    return any(isinstance(each, list) and settings.covers(each) for each in lists)


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


_TRUST: dict[str, Callable[[_HostFiles, Path], bool]] = {
    "claude": _claude_trusts,
    "codex": _codex_trusts,
    "gemini": _gemini_trusts,
    "copilot": _copilot_trusts,
}
"""A host skips the hooks of a project that its user has not trusted. Cursor keeps that where it cannot be read."""
