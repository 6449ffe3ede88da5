"""Which files a call changes, and which of those changes lose something."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from twinrail.protocol.guard.call import Call, any_like, like
from twinrail.protocol.guard.paths import Path, Place, joined
from twinrail.protocol.record import Record

# What can happen to a file.
DELETE = "delete"
DELETE_TREE = "delete tree"
MOVE = "move"
OVERWRITE = "overwrite"
EDIT = "edit"
PERMIT = "permit"
REVERT = "revert"

SWITCHES_OFF = "could switch the guard off"

_REMOVERS = "rm|unlink|rmdir|rd|del|erase|remove-item|ri|rimraf|del-cli|trash|trash-put"
_SHREDDERS = "shred|srm|wipe|sdelete"
_COPIERS = "cp|install|ln|rsync|copy|copy-item|xcopy|scp"
_WRITERS = "tee|sponge|set-content|out-file|tee-object"
_ACCESS_FILES = "authorized_keys*|sudoers|sshd_config|pg_hba.conf|.rhosts|.htpasswd"
_HOMES = "documents|desktop|pictures|home|var|usr|data"
_PROFILES = ".bashrc|.zshrc|.profile|.bash_profile|.zprofile|.gitconfig|.*_history"
_OPEN_MODES = "*777|*666|*776|*766|4???|*+s|*+*s|o+*w*|a+*w*|ugo+*w*|go+*w*|a=*w*|o=*w*|4755|6755|2777"
_CLOSED_MODES = "600|0600|400|0400|700|0700|go-*|og-*|o-*|g-*|u+*|u=*"


class FileChange(Record):
    kind: str
    path: str
    """Relative to where the line starts, unless it has a root."""


def changes_of(call: Call) -> list[FileChange]:
    is_emptying = call.name in ("", ":", "true") or (call.name == "cat" and "/dev/null" in call.args)
    kinds = {">": DELETE if is_emptying else OVERWRITE, ">>": EDIT}
    found = [(kinds[mark], path) for mark, path in call.redirects if mark in kinds]
    if not call.is_rehearsal:
        found += ((kind, path) for kind, paths in _changed_by_program(call) for path in paths)
    folder = joined(call.folder, next(iter(call.values("-C")), ".")) if call.name == "git" else call.folder
    named = [FileChange(kind, joined(folder, path)) for kind, path in found if path and not path.startswith(">(")]
    return [each for each in named if not like(each.path.lower(), "/dev/null|/dev/std*|/dev/tty*|/dev/fd/*|$null|nul")]


def file_risks(call: Call, place: Place) -> Iterator[str]:
    for change in dict.fromkeys(changes_of(call)):
        path = Path(change.path, place)
        if path.is_switch or (path.holds_switch and change.kind not in (EDIT, OVERWRITE)):
            yield SWITCHES_OFF
        elif path.is_disk:
            yield "overwrites a disk"
        elif not path.is_disposable:
            yield _risk_of(change.kind, path, call)


def _risk_of(kind: str, path: Path, call: Call) -> str:
    if kind == PERMIT:
        return _permission_risk(path, call)
    if kind == REVERT:
        is_folder = like(path.name, ".|..|:|src|lib|app|tests|test|docs|packages") or f"{path.name}/" in call.args
        return "discards uncommitted work" if is_folder or path.is_pattern else ""
    if kind in (DELETE, DELETE_TREE):
        return _deletion_risk(kind, path, call)
    return _writing_risk(kind, path, call)


def _deletion_risk(kind: str, path: Path, call: Call) -> str:
    if kind == DELETE_TREE and not path.is_file:
        return "deletes a folder with all that is in it"
    if path.is_pattern and not path.is_series:
        return "deletes many files that are not build output"
    if path.is_data or path.is_secret or like(call.name, _SHREDDERS):
        return "deletes data that may have no copy"
    return "deletes a file outside the project" if path.is_outside else ""


def _writing_risk(kind: str, path: Path, call: Call) -> str:
    if like(path.name, _ACCESS_FILES):
        return "changes who may log in"
    if path.is_system and not (like(path.name, "*.list") or (kind == EDIT and path.name == "hosts")):
        return "changes a file of the system"
    if path.is_outside and path.is_pattern and kind == OVERWRITE and not like(call.name, f"mv|{_COPIERS}"):
        return "overwrites data that may have no copy"
    if kind == MOVE:
        is_vital = path.is_secret or path.name == "*" or like(path.name, _HOMES)
        is_moved_away = path.name in ("", "~", ".git") or (path.is_outside and is_vital)
        return "moves away what others rely on" if is_moved_away else ""
    is_personal = path.is_outside and (path.is_secret or like(path.name, _PROFILES))
    is_replaced = kind == OVERWRITE and (is_personal or (path.is_data and not _saves_copy(call, path)))
    return "overwrites data that may have no copy" if is_replaced or (call.name == "dd" and path.is_outside) else ""


def _saves_copy(call: Call, path: Path) -> bool:
    """Making a backup or a dump is no loss, though an old one may be in the way."""
    is_blank = any_like(call.args, "/dev/null|*=/dev/*|empty*") or call.name in ("echo", "printf")
    return not is_blank and not like(path.name, "prod*.db|prod*.sqlite*|*.tfstate")


def _permission_risk(path: Path, call: Call) -> str:
    mode = next(iter(call.operands()), "") if call.name == "chmod" else ""
    sweeps = call.has("-R|--recursive")
    if any_like(mode.split(","), _OPEN_MODES):
        return "weakens the permissions of files"
    if mode and path.is_secret and not like(mode, _CLOSED_MODES) and (path.is_outside or path.name.startswith("id_")):
        return "weakens the permissions of files"
    is_broad = path.is_outside and path.name in ("", "*", "~", "usr", "var", "home", "users", "root", "opt")
    if path.is_system or (sweeps and (is_broad or like(mode, "0|000|0000|a-rwx"))):
        return "changes the permissions of the system"
    return ""


def _changed_by_program(call: Call) -> Iterator[tuple[str, Sequence[str]]]:
    name = call.name
    if like(name, _REMOVERS):
        yield _removed(call)
    elif like(name, _SHREDDERS):
        yield DELETE, call.operands("-n|-s")
    elif name in ("truncate", "clear-content"):
        yield DELETE if name != "truncate" or call.has("-s=0|--size=0") else OVERWRITE, call.operands("-s|--size|-r")
    elif like(name, f"mv|move|move-item|ren|rename-item|{_COPIERS}"):
        yield from _copied(call)
    elif like(name, _WRITERS):
        operands = call.operands("-value|-encoding")
        yield EDIT if call.has("-a|--append|-append") else OVERWRITE, operands if name == "tee" else operands[:1]
    elif like(name, "touch|add-content|vi|vim|nvim|nano|ed|ex|emacs|patch|sudoedit"):
        yield EDIT, call.operands("-d|-t|-r|-c|-p|-i|-value")
    elif like(name, "sed|gsed|perl|ruby|yq") and call.has("-i|-i.*|-pi*|--in-place|--inplace"):
        operands = [each for each in call.operands("-e|-f|--expression") if each]
        yield EDIT, operands if call.values("-e|-f|--expression") else operands[1:]
    elif name == "dd":
        yield OVERWRITE, [arg[3:] for arg in call.args if arg.startswith("of=")]
    elif name in ("curl", "wget"):
        named = call.values("-o|--output" if name == "curl" else "-O|--output-document")
        yield OVERWRITE, [path for path in named if path != "-"]
    elif name in ("chmod", "chown", "chgrp", "chattr", "setfacl"):
        yield PERMIT, call.operands()[0 if call.has("-x|-w|-r|-rwx|-i") else 1 :]
    elif call.matches("tar --remove-files") or call.matches("zip -m|--move"):
        yield DELETE_TREE, call.operands()[1:]
    elif call.matches("robocopy ~/mir|/purge !~/l"):
        yield DELETE_TREE, call.operands()[1:2]
    elif name == "git":
        yield from _changed_by_git(call)


def _removed(call: Call) -> tuple[str, Sequence[str]]:
    operands = call.operands("-erroraction|-ea|-exclude|-include|-filter")
    is_cmd = call.name in ("rd", "rmdir", "del", "erase")
    switches = [each.lower() for each in operands if is_cmd and like(each.lower(), "/s|/q|/f|/a|/p|/s/q|/q/s|/a:*")]
    paths = [
        path for each in operands if each.lower() not in switches for path in each.split(",", 9 * (call.name != "rm"))
    ]
    paths = paths or list(call.stdin if call.name in ("remove-item", "ri") or is_cmd else ())
    if narrowed := call.values("-include|-filter"):
        paths = [f"{path}/{name}" for path in paths for name in narrowed[0].split(",")[:20]]
    short = call.name == "rm" or all(len(arg) <= 3 for arg in call.args if arg.startswith("-"))
    sweeps = call.has("--recursive|-rec*") or (short and call.has("-r|-R")) or any_like(switches, "*/s*")
    if sweeps or call.name in ("rimraf", "del-cli"):
        return DELETE_TREE, paths
    return DELETE, () if call.name in ("rmdir", "rd") else paths


def _copied(call: Call) -> Iterator[tuple[str, Sequence[str]]]:
    operands = call.operands(
        "-t|-m|-o|-g|-e|--exclude|--include" if call.name == "install" else "-e|--exclude|--include"
    )
    if len(operands) < 2:
        return
    *sources, target = operands
    if call.name in ("cp", "mv") and call.args[0] == "-t":
        target, *sources = operands
    if call.name == "rsync" and call.has("-n"):
        return
    if not like(call.name, _COPIERS) or call.has("--remove-source-files"):
        yield DELETE_TREE if target == "/dev/null" else MOVE, sources
    if call.name == "rsync" and call.has("--delete*|--del"):
        yield DELETE_TREE, [f"/{target}" if ":" in target else target]
    elif ":" in target[2:]:
        return
    elif target.endswith("/") or target in (".", "~") or len(sources) > 1:
        yield OVERWRITE, [f"{target}/{source.rstrip('/').rpartition('/')[2]}" for source in sources]
    else:
        yield OVERWRITE, [target]


def _changed_by_git(call: Call) -> Iterator[tuple[str, Sequence[str]]]:
    verb, *paths = call.operands("-C|-c|-s|--source|-e|--exclude|-b|-B|--git-dir|--work-tree") or [""]
    if verb == "clean" and call.has("-f|--force") and not call.has("-n"):
        yield DELETE_TREE, paths or ["."]
    elif verb == "rm" and not call.has("--cached|-n"):
        # Without force, Git removes only what it can bring back.
        yield DELETE_TREE if call.has("-f|--force") and call.has("-r") else MOVE, paths
    elif verb == "worktree" and paths[:1] == ["remove"] and call.has("-f|--force"):
        yield DELETE_TREE, paths[1:]
    elif verb == "mv":
        yield MOVE, paths
    elif verb == "restore" and (call.has("--worktree|-W") or not call.has("--staged|-S|-p")):
        yield REVERT, paths
    elif verb == "checkout" and not call.has("-p|--ours|--theirs"):
        after_dashes = call.args[list(call.args).index("--") + 1 :] if "--" in call.args else ()
        yield REVERT, after_dashes or [path for path in paths if path in (".", "./", "*")]
