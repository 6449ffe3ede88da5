import pytest

from support.mcp_clients import Hosts


@pytest.fixture
def hosts(shell):
    made = Hosts(shell)
    yield made
    made.close()
