"""The layout's rules, held by reading the source. docs/ARCHITECTURE.md gives their reasons."""

import ast
import graphlib
import importlib.util
import subprocess
import sys
import sysconfig
from collections import Counter

import pytest

from support import release
from support.shell import REFERENCE
from twinrail.protocol import record
from twinrail.protocol.event_types import TYPES

LAYERS = [
    {"protocol"},
    {"system"},
    {"ledger"},
    {"fleet"},
    {"rails"},
    {"node"},
    {"text"},
    {"mcp", "hosts", "console"},
    {"cli"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
SEAMS = {"twinrail", "twinrail.node.node", "twinrail.cli.main", "twinrail.rails.registry"}
"""The package loads its public names lazily, which is the outer half of `Node`'s seam."""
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
MODULES = {
    ".".join(path.relative_to(REFERENCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_bytes())
    for path in (REFERENCE / "twinrail").rglob("*.py")
}


def imports(tree):
    """All of them: also those in functions, and those for the type checker."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports(tree):
    names = [name for name in imports(tree) if name.split(".")[0] == "twinrail" and name != "twinrail.__version__"]
    return {name if name in MODULES else name.rpartition(".")[0] for name in names}


def calls(tree):
    return {
        getattr(node.func, "attr", getattr(node.func, "id", ""))
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
    }


def layer(module):
    return [*module.split("."), ""][1]


def callers_of(*names):
    return {module for module, tree in MODULES.items() if calls(tree) & set(names)}


def test_imports_point_down_and_no_front_imports_another():
    wrong = [
        (module, name)
        for module, tree in MODULES.items()
        for name in own_imports(tree)
        if layer(module) in HEIGHT and layer(name) not in (layer(module), "quick")
        if HEIGHT.get(layer(name), len(LAYERS)) >= HEIGHT[layer(module)]
    ]
    assert wrong == []


def test_the_modules_form_no_circle():
    graph = {module: own_imports(tree) for module, tree in MODULES.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


def test_no_module_takes_the_name_of_a_package():
    """`pip install .` keeps what an earlier version left in `build/`, and there the package would hide the module."""
    release.source()  # It skips in a copy without the history.
    history = ["git", "log", "--format=", "--name-only", "--no-renames", "--", "reference/*/__init__.py"]
    paths = subprocess.run(history, cwd=REFERENCE.parent, capture_output=True, text=True, check=True).stdout.split()
    modules = {path.removesuffix("/__init__.py") + ".py" for path in paths}
    assert [path for path in modules if (REFERENCE.parent / path).exists()] == []


def test_only_the_seams_import_inside_a_function():
    functions = (ast.FunctionDef, ast.AsyncFunctionDef)
    late = {
        module
        for module, tree in MODULES.items()
        if any(isinstance(node, functions) and any(imports(node)) for node in ast.walk(tree))
    }
    assert (late | callers_of("__import__", "import_module")) - SEAMS == set()


def test_private_modules_of_the_standard_library_are_imported_in_one_place():
    def is_private(name):
        return name.startswith("_") and not name.startswith("__future__")

    assert [module for module, tree in MODULES.items() if any(map(is_private, imports(tree)))] == ["twinrail.quick"]


def test_no_cached_property_takes_a_lock():
    """`record` names the standard one for the type checker alone."""
    users = [module for module, tree in MODULES.items() if "functools.cached_property" in imports(tree)]
    assert (users, record.cached_property.__module__) == ([record.__name__], record.__name__)


def test_the_protocol_is_pure():
    for module, tree in MODULES.items():
        if layer(module) == "protocol":
            assert not {name.removeprefix("twinrail.quick.").split(".")[0] for name in imports(tree)} & IMPURE, module
            assert not calls(tree) & {"open", "print", "now", "utcnow"}, module


def test_every_event_leaves_through_the_transaction_and_the_bus():
    def outside_the_rails(*names):
        return {module for module in callers_of(*names) if layer(module) != "rails"}

    assert outside_the_rails("push", "pull", "FolderRail", "RailCursor", "Outbox", "seal") == set()
    assert outside_the_rails("outbox", "deliver") == {"twinrail.node.transaction"}


def test_no_front_reaches_into_what_is_private_to_another_object():
    reached = [
        (module, node.attr)
        for module, tree in MODULES.items()
        if HEIGHT.get(layer(module), 0) > HEIGHT["node"]
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.endswith("__")
        if ast.unparse(node.value) not in ("self", "os")
    ]
    assert reached == []


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name.lstrip("_") for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_table_spells_the_types_of_events():
    """The self-test writes lines as a classic machine would, by hand. POST is also a word of HTTP."""
    types = TYPES.keys() - {"POST"}
    spelling = {
        module
        for module, tree in MODULES.items()
        if any(isinstance(node, ast.Constant) and node.value in types for node in ast.walk(tree))
    }
    assert spelling - {"twinrail.protocol.decisions.probes"} == {"twinrail.protocol.event_types"}


@pytest.mark.parametrize("folder", ["reference", "demo"])
def test_only_the_standard_library_is_needed(folder):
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
