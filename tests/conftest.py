import os

import pytest

from support.fleet import Fleet
from support.ntfy_server import ntfy_server
from support.shell import Shell
from support.synapse import synapse

SETTINGS = ("MACHINE_", "TWINRAIL_AGENT", "TWINRAIL_STATE", "BUS_RAIL2_", "HUMAN_ALERT_", "CONSENSUS_", "SYNC_", "XDG_")


@pytest.fixture(autouse=True)
def no_settings_of_the_developer(monkeypatch, tmp_path_factory):
    """No test may reach the fleet, the chat or the local state of whoever runs it."""
    for name in os.environ:
        if name.startswith((*SETTINGS, "CONFLICT_SWEEPER_CMD", "SSH_KEYGEN", "SSH_AUTH_SOCK")):
            monkeypatch.delenv(name)
    nowhere = tmp_path_factory.getbasetemp() / "unset"
    monkeypatch.setenv("TWINRAIL_STATE_DIR", str(nowhere / "state"))
    monkeypatch.setenv("MACHINE_BUS_DIR", str(nowhere / "bus"))


@pytest.fixture
def fleet(tmp_path):
    made = Fleet(tmp_path)
    yield made
    made.close()


@pytest.fixture
def shell(tmp_path):
    made = Shell(tmp_path)
    yield made
    made.close()


@pytest.fixture(scope="session")
def shared_synapse():
    with synapse() as server:
        yield server


@pytest.fixture(scope="session")
def shared_ntfy():
    with ntfy_server() as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI every program is installed, so a skip means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("TWINRAIL_NO_SKIPS"):
        report.outcome = "failed"
    return report
