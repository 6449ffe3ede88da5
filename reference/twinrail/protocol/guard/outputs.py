"""What a call would print, as far as its words tell. A list of files is given as patterns for their names."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from twinrail.protocol.guard.call import Call, like
from twinrail.protocol.guard.shell import unescape

UNKNOWN_FILES = "$input/*"
NEW_FOLDER = "/tmp/mktemp"
_FILTERS = "cat|tee|grep|egrep|sort|uniq|head|tail|tr|sudo|envsubst|where-object|where|?|sort-object|select-object"
_NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename", "-regex")


def printed_by(call: Call) -> Sequence[str]:
    """Empty if it is not known."""
    name = call.name
    if name in ("echo", "write-output"):
        words = call.args[1:] if call.args and call.args[0] in ("-e", "-n", "-ne", "-en") else call.args
        return [unescape(" ".join(words)) if call.has("-e") else " ".join(words)]
    if name == "printf":
        return [unescape(arg) for arg in call.args if not arg.startswith("%")]
    if name == "find":
        return found_by(call)
    if name in ("fd", "fdfind"):
        return _found_by_fd(call)
    if name in ("ls", "get-childitem", "gci", "dir"):
        return _listed_by(call)
    if name == "mktemp":
        return [NEW_FOLDER]
    if name == "join-path":
        return ["/".join(call.operands())]
    if name in ("pwd", "get-location") or call.matches("git rev-parse --show-toplevel"):
        return ["."]
    if name == "which" or call.matches("command -v"):
        return [f"/usr/local/bin/{program}" for program in call.operands()]
    if name in ("realpath", "readlink", "get-item"):
        return call.operands()
    if " " in call.program and not call.args:
        return [call.program]  # PowerShell prints a bare string.
    if call.matches("git ls-files"):
        return call.operands()[1:] or ["*"]
    if name in ("grep", "egrep") and call.stdin and not call.has("-v") and (wanted := call.operands()):
        return _filtered(call.stdin, wanted[0])
    return call.stdin if like(name, _FILTERS) else ()


def found_by(find: Call) -> list[str]:
    """`find src -name '*.o'` gives `src/*/*.o`."""
    args = [arg for arg in find.args if arg not in ("-L", "-H", "-P", "-E", "-x")]
    start = next((at for at, arg in enumerate(args) if arg.startswith(("-", "(", "!"))), len(args))
    names: list[str] = []
    for before, test, value in zip(["", *args], args, [*args[1:], ""]):
        if test == "-prune" and value == "-o":
            names = []
        elif test in _NAME_TESTS and before not in ("!", "-not"):
            names.append(value.replace("\\", "").removeprefix(".*" if test == "-regex" else "./").lstrip("/") or "*")
    return [posixpath.join(root, "*", name) for root in (args[:start] or ["."])[:20] for name in names[:20] or ["*"]]


def _found_by_fd(call: Call) -> list[str]:
    pattern, *roots = call.operands("-e|--extension|-t|--type|-d|-E") or [""]
    names = [f"*.{extension}" for extension in call.values("-e|--extension")] or ["*" + pattern.strip("^$")]
    return [f"{root}/*/{each}" for root in roots[:20] or ["."] for each in names[:20]]


def _filtered(lines: Sequence[str], wanted: str) -> list[str]:
    """What `grep` looks for narrows a pattern for file names, as their ending."""
    endings = [each.strip("()^$\\").replace("\\", "") for each in wanted.split("|")[:20]]
    return [f"{line}{ending}" if line.endswith("*") else line for line in lines[:20] for ending in endings]


def _listed_by(call: Call) -> list[str]:
    narrowing = "-filter|-include"
    names = [name for value in call.values(narrowing)[:1] for name in value.split(",")[:20]] or ["*"]
    roots = call.operands(f"{narrowing}|-exclude|-depth") or ["."]
    return [root if "*" in root and names == ["*"] else f"{root}/{name}" for root in roots for name in names]
