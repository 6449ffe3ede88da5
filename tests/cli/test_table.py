import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest

from twinrail.cli import commands
from twinrail.cli.main import COMMANDS

# Runs a command, then names the modules that it has loaded.
PROBE = "import sys; from twinrail.cli.main import TWINRAIL; TWINRAIL.main(sys.argv[1:]); print(*sys.modules)"
SLOW = {"argparse", "dataclasses", "pathlib", "subprocess", "tempfile", "shutil", "socket", "ssl", "urllib", "typing"}


def test_the_table_lists_every_command_that_a_file_defines():
    files = [import_module(f"{commands.__name__}.{each.name}") for each in pkgutil.iter_modules(commands.__path__)]
    assert sorted(name for file in files for name in file.COMMANDS) == sorted(COMMANDS)


@pytest.mark.parametrize("name", ["send", "task", "propose", "pending", "tick", "hook"])
def test_an_everyday_command_loads_no_file_of_commands_but_its_own(shell, name):
    command = [sys.executable, "-S", "-c", PROBE, name, "--help"]
    output = subprocess.run(command, env=shell.env, capture_output=True, text=True, check=True, timeout=60).stdout
    loaded = set(output.splitlines()[-1].split())
    assert {each for each in loaded if each.startswith(f"{commands.__name__}.")} == {COMMANDS[name].handler.__module__}
    assert not loaded & SLOW
