"""Each state that the monitor tells apart, against real Syncthing 1 and 2."""

import shutil
import signal
import time

import pytest

from support.fleet import Room, RoomRail
from support.syncthing import FOLDER, connected, in_step, mesh, wait_for
from twinrail import BadInput, Node, Settings


class Member(Node):
    """A machine on one instance. All share a clock that can be put forward."""

    def __init__(self, instance, pair, **settings):
        self.sync, self.alerts = instance, Room()
        super().__init__(
            Settings(instance.name, instance.bus, pair.root / instance.name, **settings),
            clock=lambda: time.time() + pair.ahead_s,
            alert_rails=[RoomRail(self.alerts, "alert", two_way=False)],
            on_warning=lambda _: None,
        )
        pair.nodes.append(self)

    def kinds(self):
        return [problem.kind for problem in self.monitor().problems]

    def told(self):
        lines, self.alerts.posts = self.alerts.lines, []
        return "\n".join(lines)


class Pair:
    def __init__(self, root, instances):
        self.root, self.instances, self.ahead_s, self.nodes = root, instances, 0.0, []
        self.hub, self.laptop = (Member(instance, self) for instance in instances)
        for node in (self.hub, self.laptop):
            node.init()
            node.use_syncthing(home=str(node.sync.home))
        self.well()

    def well(self):
        wait_for(lambda: self.hub.kinds() + self.laptop.kinds() == [])
        wait_for(lambda: in_step(*self.instances))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A fleet in mid-upgrade."""
    with mesh("HUB", "LAPTOP", programs=["syncthing2", "syncthing"]) as instances:
        assert instances[0].major == 2
        pair = Pair(tmp_path_factory.mktemp("pair"), instances)
        yield pair
        for node in pair.nodes:
            node.close()


@pytest.fixture
def pair(running):
    running.well()
    running.hub.told()
    return running


@pytest.fixture(params=["hub", "laptop"], ids=["Syncthing 2", "Syncthing 1"])
def either(pair, request):
    return getattr(pair, request.param)


@pytest.fixture
def patient(monkeypatch):
    """A write gives up on its scan after half a second, which a busy computer can overrun."""
    monkeypatch.setattr("twinrail.fleet.syncthing.link._SCAN_S", 30)


def test_a_healthy_pair_is_silent_and_each_knows_the_others_device(pair):
    assert (pair.hub.kinds(), pair.hub.told(), pair.hub.doctor().problems) == ([], "", [])
    assert pair.laptop.sync.id in (pair.hub.sync.bus / "_machines" / "LAPTOP.json").read_text()
    assert pair.hub.syncthing().folder == FOLDER


def test_a_write_travels_with_the_watcher_off(pair, patient):
    pair.hub.sync.change_folder(fsWatcherEnabled=False)
    pair.well()
    hub = Member(pair.hub.sync, pair)  # The shared one asks for no scan for a while after one that was slow.
    hub.send("LAPTOP", "no watcher saw this")
    wait_for(lambda: "no watcher saw this" in [each.text for each in pair.laptop.read()], 30)
    hub.init(["gpu"])
    wait_for(lambda: ["gpu"] in [peer.capabilities for peer in pair.laptop.peers()], 30)


def test_sync_api_alone_is_enough_and_the_folder_is_looked_up(pair, patient):
    sync = pair.hub.sync
    note = next((pair.root / "HUB").glob("*/syncthing.json"))
    saved = note.read_bytes()
    note.unlink()
    classic = Member(sync, pair, sync_api=sync.api, sync_apikey=sync.key)
    classic.send("LAPTOP", "by SYNC_API")
    assert classic.syncthing().folder == FOLDER
    assert sync.key not in note.read_text()
    assert not pair.hub.syncthing(), "without the variable, nothing is called"
    note.write_bytes(saved)


def test_a_stopped_daemon_is_its_own_fault_here_and_a_drop_there(pair):
    pair.laptop.sync.stop()
    wait_for(lambda: not pair.hub.sync.sees(pair.laptop.sync))
    assert (pair.laptop.kinds(), pair.hub.kinds()) == (["sync-down"], ["peer-disconnected"])
    assert "LAPTOP has dropped" in pair.hub.told()
    assert pair.laptop.rails()[0].status == "down"
    assert pair.laptop.send("HUB", "written all the same").delivered
    pair.laptop.sync.start()
    connected(*pair.instances)
    pair.well()
    assert "LAPTOP is back" in pair.hub.told()
    assert pair.laptop.rails()[0].status == "ok"


def test_a_wrong_key_is_named_and_the_folder_is_still_trusted(pair, either):
    wrong = Member(either.sync, pair, sync_apikey="not-the-key")
    assert wrong.kinds() == ["sync-key"]
    assert "not-the-key" not in wrong.told()
    assert wrong.rails()[0].status == "ok"
    with pytest.raises(BadInput, match="refuses the API key"):
        wrong.use_syncthing(home=str(either.sync.home))


@pytest.mark.parametrize(
    ("broken", "mended", "kind"),
    [
        ({"paused": True}, {"paused": False}, "sync-paused"),
        ({"type": "sendonly"}, {"type": "sendreceive"}, "sync-one-way"),
    ],
)
def test_a_folder_that_is_paused_or_one_way(either, broken, mended, kind):
    either.sync.change_folder(**broken)
    try:
        assert either.kinds() == [kind]
    finally:
        either.sync.change_folder(**mended)


def test_a_missing_marker(either):
    shutil.rmtree(either.sync.bus / ".stfolder")
    try:
        assert either.kinds() == ["sync-marker"]
    finally:
        (either.sync.bus / ".stfolder").mkdir()


def test_a_folder_in_error(either):
    ignores = either.sync.bus / ".stignore"
    ignores.write_text("#include missing-file\n")
    try:
        assert either.kinds() == ["sync-error"]
        assert "missing-file" in either.told()
    finally:
        ignores.unlink()


def test_a_folder_that_syncthing_does_not_have(pair, tmp_path):
    sync = pair.hub.sync
    with Node(Settings("HUB", tmp_path / "bus", tmp_path / "state", sync_api=sync.api, sync_apikey=sync.key)) as node:
        assert [each.kind for each in node.monitor().problems] == ["sync-no-folder"]
        with pytest.raises(BadInput, match="no folder that holds"):
            node.use_syncthing()
        assert node.use_syncthing(folder=FOLDER).folder == FOLDER
        assert node.monitor().problems == []


def test_a_frozen_peer_still_shows_as_connected(pair):
    pair.laptop.sync.signal(signal.SIGSTOP)
    try:
        pair.laptop.send("HUB", "a frozen Syncthing does not hold up a write")
        assert pair.hub.kinds() == []
        pair.ahead_s += 71 * 60
        assert pair.hub.kinds() == ["peer-frozen"]
        assert pair.hub.sync.sees(pair.laptop.sync)
    finally:
        pair.laptop.sync.signal(signal.SIGCONT)


def test_a_peer_that_sends_but_takes_nothing_is_stuck_behind(pair):
    pair.laptop.sync.change_folder(type="sendonly")
    try:
        connected(*pair.instances)
        assert pair.hub.kinds() == []
        pair.ahead_s += 16 * 60
        assert pair.hub.kinds() == ["peer-behind"]
    finally:
        pair.laptop.sync.change_folder(type="sendreceive")


def test_a_paused_peer_is_told_from_a_dropped_one(pair):
    connected(*pair.instances)
    pair.well()
    pair.hub.sync.change_device(pair.laptop.sync, paused=True)
    wait_for(lambda: not pair.laptop.sync.sees(pair.hub.sync))
    try:
        wait_for(lambda: (pair.hub.kinds(), pair.laptop.kinds()) == (["peer-paused"], ["peer-disconnected"]))
        assert "LAPTOP is paused in Syncthing on HUB" in pair.hub.told()
    finally:
        pair.hub.sync.change_device(pair.laptop.sync, paused=False)


@pytest.mark.parametrize("program", ["syncthing", "syncthing2"])
def test_a_gui_with_tls_and_a_bus_folder_deep_in_the_shared_one(tmp_path, program):
    alone = mesh("HUB", tls=True, programs=[program])
    with alone as (sync,), Node(Settings("HUB", sync.bus / "a b" / "bus", tmp_path)) as hub:
        hub.init()
        assert hub.use_syncthing(home=str(sync.home)).api == f"https://{sync.gui}/rest"
        assert hub.monitor().problems == []
