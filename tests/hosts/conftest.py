import pytest

from support.mcp_clients import Hosts

SPY = """import sys
sys.addaudithook(lambda name, args: name == "import" and args[0] == {!r} and print(1, file=sys.stderr))
from twinrail.cli.main import run
run()"""


@pytest.fixture
def hosts(shell):
    made = Hosts(shell)
    yield made
    made.close()


@pytest.fixture
def spy():
    """Given a module that only a hook's full way loads, code that runs twinrail and says so on standard error."""
    return SPY.format
