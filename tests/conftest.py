import compileall
import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest

from support.fleet import Fleet
from support.ntfy_server import ntfy_server
from support.release import release_shell
from support.shell import ROOT, Shell
from support.synapse import synapse
from twinrail.ledger.trust.keygen import Keygen
from twinrail.protocol.keys.signatures import claimed_key, key_type

SETTINGS = ("MACHINE_", "TWINRAIL_AGENT", "TWINRAIL_STATE", "BUS_RAIL2_", "HUMAN_ALERT_", "CONSENSUS_", "SYNC_", "XDG_")
HOSTS_VARIABLES = ("CLAUDE", "CODEX_", "GEMINI_", "CURSOR_", "COPILOT_")
# A worker starts its own copy of a fixture, so the tests that share a server go to one worker.
GROUP_OF_FIXTURE = {"matrix": "chat-servers", "ntfy": "chat-servers", "nats": "nats", "running": "syncthing"}
LONGEST = ("tests/wine/", "tests/paper/", "tests/hosts/test_real_", "tests/test_packaging.py")
TAKEN_AHEAD = 3
PLATFORM_MARKS = {"posix": os.name == "posix", "linux": sys.platform == "linux", "windows": os.name == "nt"}
MAX_WORKERS = 12
MEMORY_FOLDER = "/dev/shm"
MEMORY_NEEDED_BYTES = 2**31


def pytest_configure(config):
    """Without bytecode, every process that a test starts would compile the library again."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # In an agent's shell, every command would be that agent: also those of the fixtures that many tests share.
    for name in [name for name in os.environ if name.startswith(HOSTS_VARIABLES)]:
        del os.environ[name]
    sys.dont_write_bytecode = False
    # Under nohup, or in a shell's background, the processes that tests start would ignore these signals too.
    for number in (signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    if not hasattr(config, "workerinput"):
        # The scripts in demo/ and paper/ read bytecode, but write none.
        for folder in ("reference", "demo", "paper"):
            compileall.compile_dir(ROOT / folder, quiet=2)
        if "TMPDIR" not in os.environ and memory_can_hold_the_files():
            os.environ["TMPDIR"] = tempfile.tempdir = MEMORY_FOLDER


def memory_can_hold_the_files():
    """A disk can take minutes to write, sync and remove them. In a container the folder is small and runs no script."""
    return (
        sys.platform == "linux"
        and os.access(MEMORY_FOLDER, os.W_OK)
        and shutil.disk_usage(MEMORY_FOLDER).free > MEMORY_NEEDED_BYTES
        and not os.statvfs(MEMORY_FOLDER).f_flag & os.ST_NOEXEC
    )


def pytest_collection_finish():
    """Each full collection of garbage would go through all the tests and modules again."""
    gc.freeze()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """Two for each core, since many tests wait on a server or a timer. A few tests are done sooner with none."""
    one_file = len(config.args) == 1 and ".py" in os.path.basename(config.args[0].partition("::")[0])
    if one_file or config.option.keyword or config.option.capture == "no":
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(2 * cores, MAX_WORKERS)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not applies_here(item)])
    items[:] = filter(applies_here, items)
    for item in items:
        if group := group_of(item):
            item.add_marker(pytest.mark.xdist_group(group))
    if hasattr(config, "workerinput"):
        items[:] = longest_first(items)


def longest_first(items):
    """So that no worker is left alone with one at the end. Workers take tests ahead, so short ones lie between."""
    ordered = [item for item in items if not item.nodeid.startswith(LONGEST)]
    longest = [item for start in LONGEST for item in items if item.nodeid.startswith(start)]
    for place, item in enumerate(longest):
        ordered.insert(place * TAKEN_AHEAD, item)
    return ordered


def applies_here(item):
    """A test for another platform is left out. A skip is kept for one that could run here, and did not."""
    return all(PLATFORM_MARKS.get(mark.name, True) for mark in item.iter_markers())


def group_of(item):
    """A test may also name its fixture in a parameter, as the rails' contract does."""
    if "browser" in item.fixturenames:
        return item.path.stem
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    names = [*item.fixturenames, parameters.get("room"), parameters.get("service")]
    return next((group for name, group in GROUP_OF_FIXTURE.items() if name in names), None)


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


@pytest.fixture
def release(shell):
    """As `shell`, in the same fleet, but running the first release."""
    made = release_shell(shell)
    yield made
    made.close()


@pytest.fixture
def good_signatures_remembered(monkeypatch):
    """What `ssh-keygen` has just signed with an Ed25519 key, or found good, is good for every machine.

    It is asked all the same where the test watches or swaps it, and about any other text or signature.
    """
    sign, verify, good = Keygen.sign, Keygen._verify, set()
    usual = ("ssh-keygen", os.environ.get("PATH"), subprocess.Popen)

    def is_usual(keygen):
        return (keygen.program, os.environ.get("PATH"), subprocess.Popen) == usual

    def sign_and_remember(keygen, message, *arguments, **options):
        signature = sign(keygen, message, *arguments, **options)
        if is_usual(keygen) and key_type(claimed_key(signature)) == "ssh-ed25519":
            good.add((message, signature))
        return signature

    def verify_once(keygen, *signed):
        if not is_usual(keygen):
            return verify(keygen, *signed)
        if verdict := signed in good or verify(keygen, *signed):
            good.add(signed)
        return verdict

    monkeypatch.setattr(Keygen, "sign", sign_and_remember)
    monkeypatch.setattr(Keygen, "_verify", verify_once)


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
