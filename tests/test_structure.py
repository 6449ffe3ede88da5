"""The layout's rules, held by reading the source."""

import ast
import sys

import pytest

from support.shell import REFERENCE

PACKAGE = REFERENCE / "twinrail"
LAYERS = {
    "protocol": 0,
    "system": 1,
    "ledger": 2,
    "fleet": 3,
    "rails": 3,
    "node": 4,
    "text": 5,
    "mcp": 6,
    "hosts": 6,
    "console": 6,
    "cli": 7,
}
IMPURE = {
    "os",
    "sys",
    "io",
    "time",
    "random",
    "socket",
    "sqlite3",
    "subprocess",
    "pathlib",
    "urllib",
    "secrets",
    "uuid",
}
SOURCES = {path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_bytes()) for path in PACKAGE.glob("*/**/*.py")}


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def calls(tree):
    return {
        getattr(node.func, "attr", getattr(node.func, "id", ""))
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
    }


def test_imports_point_one_way():
    for path, tree in SOURCES.items():
        for name in imports(tree):
            if name.startswith("twinrail.") and name.split(".")[1] in LAYERS:
                assert LAYERS[name.split(".")[1]] <= LAYERS[path.split("/")[0]], f"{path} imports {name}"


def test_the_protocol_is_pure():
    for path, tree in SOURCES.items():
        if path.startswith("protocol/"):
            assert not {name.split(".")[0] for name in imports(tree)} & IMPURE, path
            assert not calls(tree) & {"open", "print", "now", "utcnow"}, path


def test_every_event_leaves_through_the_bus():
    for path, tree in SOURCES.items():
        if not path.startswith("rails/"):
            assert not calls(tree) & {"push", "pull", "FolderRail", "RailCursor", "Outbox"}, path
            assert path.startswith("protocol/") or "seal" not in calls(tree), path


@pytest.mark.parametrize("folder", ["reference", "demo"])
def test_only_the_standard_library_is_needed(folder):
    import importlib.util
    import sysconfig

    root = REFERENCE.parent / folder
    own = {"twinrail", "typing_extensions", "msvcrt", "winreg", "fcntl", "pwd", "termios", "_sha2", "_sha256"} | {
        path.stem for path in root.iterdir()
    }
    for name in {
        name.split(".")[0] for path in root.rglob("*.py") for name in imports(ast.parse(path.read_bytes()))
    } - own:
        origin = importlib.util.find_spec(name).origin
        standard = origin.startswith((sysconfig.get_path("stdlib"), sys.base_prefix)) and "site-packages" not in origin
        assert standard or origin in ("built-in", "frozen"), name
