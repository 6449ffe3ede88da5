import pytest

from support.discord_stand_in import Discord
from support.git_remote import GitFolder, GitServer
from support.nats_server import nats_server
from support.script_chat import ScriptChat
from support.slack_stand_in import Slack
from support.stand_in import StandIn
from support.telegram_stand_in import Telegram


@pytest.fixture(scope="session")
def shared_nats():
    with nats_server() as server:
        yield server


@pytest.fixture
def matrix(shared_synapse):
    return shared_synapse.room()


@pytest.fixture
def ntfy(shared_ntfy):
    return shared_ntfy.room()


@pytest.fixture
def nats(shared_nats):
    return shared_nats.room()


@pytest.fixture
def git_file(tmp_path):
    return GitFolder(tmp_path)


@pytest.fixture
def git_http(tmp_path):
    with GitServer(tmp_path) as server:
        yield server


@pytest.fixture
def command(tmp_path):
    return ScriptChat(tmp_path)


@pytest.fixture
def telegram():
    with Telegram() as room:
        yield room


@pytest.fixture
def slack():
    with Slack() as room:
        yield room


@pytest.fixture
def discord():
    with Discord() as room:
        yield room


@pytest.fixture
def scripted():
    """A web server that answers only what a test scripts."""
    with StandIn() as server:
        yield server
