"""One bus folder has one local state, however it is spelled and wherever it moves. Another fleet gets none of it."""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support.schedulers import put_schedulers
from support.servers import find_program
from twinrail import BadInput, Node, Settings
from twinrail.protocol.errors import DamagedState
from twinrail.system.files import Files

posix = pytest.mark.posix(reason="it needs links, or shell scripts")


class Desk:
    """Opens nodes that share one state folder, and keeps their warnings."""

    def __init__(self, root):
        self.root, self.warnings, self.nodes = root, [], []

    def __call__(self, folder, name="HUB", state="state", **options):
        settings = Settings(name, self.root / folder, self.root / state)
        self.nodes.append(Node(settings, on_warning=self.warnings.append, **options))
        return self.nodes[-1]

    def strand(self):
        """The folder moves from `old` to `new`, and HUB sends on regardless."""
        self("old", "LAPTOP", "laptop").init()
        hub = self("old")
        hub.init(["gpu"])
        hub.add_launcher("fix", [sys.executable], trust=["LAPTOP"])
        hub.send("LAPTOP", "before")
        (self.root / "old").rename(self.root / "new")
        assert not hub.send("LAPTOP", "kept").delivered
        self.warnings.clear()

    def mail(self, folder="new"):
        return [each.text for each in self(folder, "LAPTOP", "reader").read() if each.kind == "message"]


@pytest.fixture
def desk(tmp_path):
    made = Desk(tmp_path)
    yield made
    for node in made.nodes:
        node.close()


@posix
def test_init_carries_unsent_events_keys_and_the_schedule_to_a_folder_that_has_moved(shell, tmp_path):
    find_program("ssh-keygen")
    put_schedulers(tmp_path / "tools")
    shell.env.update(PATH=f"{tmp_path / 'tools'}{os.pathsep}{os.environ['PATH']}", MACHINE_BUS_DIR=None)
    for name in ("LAPTOP", "HUB"):
        shell.json(name, "init", "--bus", shell.bus)
    shell.json("HUB", "keys", "init")
    job = shell.json("HUB", "schedule", "--install", "--using", "cron")["settings_file"]
    new = shell.bus.rename(tmp_path / "new")
    assert shell("HUB", "send", "LAPTOP", "kept").code == 3
    run = shell("HUB", "init", "--bus", new)
    assert (run.code, "carried over" in run.err, "left behind" in run.err) == (0, True, False)
    assert "kept" in shell("LAPTOP", "read").out
    run = shell("HUB", "send", "LAPTOP", "signed")
    assert (run.code, run.err) == (0, "")
    assert json.loads(Path(job).read_text())["variables"]["MACHINE_BUS_DIR"] == str(new)
    assert shell(None, "monitor", "--settings", job).code == 0
    assert shell.json("HUB", "schedule", "--remove") and not (tmp_path / "tools/crontab.table").read_text()
    stale = shell("HUB", "send", "LAPTOP", "lost", env={"MACHINE_BUS_DIR": shell.bus})
    assert (stale.code, str(new) in stale.err, shell.bus.exists()) == (2, True, False)


def test_a_run_that_only_points_at_the_new_place_warns_until_init_joins_the_two_states(desk):
    desk.strand()
    desk("new").send("LAPTOP", "afresh")
    desk.warnings.clear()
    desk("new").pending()
    (warning,) = desk.warnings
    assert all(word in warning for word in ("left behind", "unsent event", "launchers", "twinrail init"))
    assert "stranded" in [each.kind for each in desk("new").doctor().problems]
    (desk.root / "new").rename(desk.root / "away")
    desk("new").send("LAPTOP", "kept too")
    (desk.root / "away").rename(desk.root / "new")
    hub = desk("new")
    assert hub.init() == ["gpu"]
    assert [each.name for each in hub.launchers()] == ["fix"]
    assert sorted(desk.mail()) == ["afresh", "before", "kept", "kept too"]
    assert {each.kind for each in desk("new").doctor().problems} <= {"fork"}


def test_nothing_leaks_into_another_fleet(desk):
    desk.strand()
    desk("other", "STRANGER", "stranger").init()
    hub = desk("other")
    hub.init()
    assert (hub.launchers(), list((desk.root / "other").rglob("log-HUB*"))) == ([], [])
    assert any("--moved-from" in each for each in desk.warnings)


def test_a_second_fleet_beside_the_first_draws_no_warning(desk):
    desk("old").init()
    desk("old").add_launcher("fix", [sys.executable], trust=["LAPTOP"])
    desk("other", "STRANGER", "stranger").init()
    desk("other").init()
    desk("other").send("STRANGER", "hello")
    desk("old").pending()
    assert desk.warnings == []


def test_where_it_cannot_be_told_the_user_chooses(desk):
    desk.strand()
    desk("empty").init()
    assert any("--moved-from" in each and str(desk.root / "old") in each for each in desk.warnings)
    with pytest.raises(BadInput, match="no local state"):
        desk("empty").init(moved_from=desk.root / "typo")
    assert desk("empty").init(moved_from=desk.root / "old") == ["gpu"]
    assert desk.mail("empty") == ["before", "kept"]


def test_the_fleets_terms_and_rules_count_until_they_have_arrived_in_the_new_folder(desk):
    hub = desk("old")
    hub.init()
    (desk.root / "old/tier_tripwire.txt").write_text("ledgerd")
    (desk.root / "old/_decisions/consensus.json").write_text('{"require_evidence": true}')
    hub.peers()
    hub = desk("new")
    hub.init(moved_from=desk.root / "old")
    decision = hub.propose("restart ledgerd")
    assert (decision.tier, decision.events[0].fields["rules"].get("require_evidence")) == (2, True)
    assert any("tier_tripwire.txt has not arrived" in each for each in desk.warnings)
    (desk.root / "new/tier_tripwire.txt").write_text("bluebird")
    hub.peers()
    (desk.root / "new/tier_tripwire.txt").unlink()
    assert [hub.propose(text).tier for text in ("restart ledgerd", "restart bluebird")] == [1, 1]


def test_the_old_place_can_hold_a_new_fleet_or_get_the_folder_back(desk):
    desk.strand()
    desk("new").init()
    (desk.root / "old").mkdir()
    other = desk("old")
    other.init()
    assert (other.launchers(), list((desk.root / "old").rglob("log-HUB*"))) == ([], [])
    (desk.root / "new").rename(desk.root / "third")
    desk("third").init()
    (desk.root / "third").rename(desk.root / "new")
    desk("new").init()
    assert [each.name for each in desk("new").launchers()] == ["fix"]


def test_a_copy_that_is_in_use_beside_the_original_is_joined_only_when_the_user_says(desk):
    desk.strand()
    shutil.copytree(desk.root / "new", desk.root / "old")
    desk("new").pending()
    desk("new").init()
    assert (desk("new").launchers(), len(desk.warnings), "--moved-from" in desk.warnings[-1]) == ([], 2, True)
    desk("new").init(moved_from=desk.root / "old")
    assert desk.mail() == ["before", "kept"]


def test_a_new_name_is_told_what_the_old_one_leaves_behind(desk):
    desk.strand()
    desk("old", "DESK").pending()
    assert any("HUB" in each and "unsent event" in each for each in desk.warnings)


def test_what_a_machine_with_no_folder_keeps_is_said_without_one(tmp_path):
    warnings = []
    with Node(Settings("PI", "none", tmp_path / "state"), on_warning=warnings.append) as old:
        old.init()
        old.add_launcher("fix", [sys.executable], trust=["HUB"])
    with Node(Settings("DESK", "none", tmp_path / "state"), on_warning=warnings.append) as new:
        new.pending()
    assert f"PI keeps its launchers, in {old.settings.local_folder};" in warnings[-1]


def test_a_damaged_record_of_a_move_is_named_and_nothing_starts_afresh(desk):
    desk.strand()
    desk("new").init()
    Path(desk("new").settings.local_folder, "moved.json").write_text("{,}")
    with pytest.raises(DamagedState, match=r"moved\.json"):
        desk("new")


class Dies(Files):
    def __init__(self, writes):
        self.writes = writes

    def replace(self, *arguments, **options):
        self.writes -= 1
        if self.writes < 0:
            raise KeyboardInterrupt
        super().replace(*arguments, **options)


@pytest.mark.parametrize("writes", range(6))
def test_init_finishes_a_move_that_was_cut_short(desk, writes):
    desk.strand()
    desk("new").pending()
    with suppress(KeyboardInterrupt):
        desk("new", files=Dies(writes)).init()
    desk("new").init()
    desk.warnings.clear()
    assert ([each.name for each in desk("new").launchers()], desk.mail()) == (["fix"], ["before", "kept"])
    assert desk.warnings == []


@posix
@pytest.mark.parametrize(("first", "second"), [("bus", "link"), ("link", "bus")])
def test_two_spellings_of_one_folder_share_one_state(desk, first, second):
    (desk.root / "bus").mkdir()
    (desk.root / "link").symlink_to("bus")
    desk(first).init()
    assert desk(second).settings.local_folder == desk(first).settings.local_folder


@posix
def test_two_states_of_one_folder_are_both_found_and_init_joins_them(desk):
    for folder in ("bus", "link"):
        desk(folder).init()
    desk("link").add_launcher("fix", [sys.executable], trust=["LAPTOP"])
    shutil.rmtree(desk.root / "link")
    (desk.root / "link").symlink_to("bus")
    assert [len(desk(folder).launchers()) for folder in ("bus", "link")] == [0, 1]
    desk("bus").pending()
    assert "left behind" in desk.warnings[-1]
    desk("bus").init()
    assert [len(desk(folder).launchers()) for folder in ("bus", "link")] == [1, 1]


@posix
@pytest.mark.parametrize(("folder", "state"), [("link", "bus/state"), ("bus", "link/state"), ("link", "bus")])
def test_no_link_hides_that_the_state_would_be_synced(desk, folder, state):
    (desk.root / "bus").mkdir()
    (desk.root / "link").symlink_to("bus")
    with pytest.raises(BadInput, match="inside the bus folder"):
        desk(folder, state=state)


@posix
def test_a_claim_holds_under_every_spelling_of_its_path(fleet, tmp_path, monkeypatch):
    (hub,) = fleet("HUB")
    for name in (".git", "src"):
        (tmp_path / "shop" / name).mkdir(parents=True)
    (tmp_path / "link").symlink_to("shop")
    (tmp_path / "shop/lib").symlink_to("src")
    (tmp_path / "shop/data").symlink_to(tmp_path / "elsewhere")
    with Node(hub.settings.replace(work_dir="")) as node:
        monkeypatch.chdir(tmp_path / "link")
        claimed = node.claim([str(tmp_path / "link/src/a.py"), "lib/b.py", str(tmp_path / "shop/data")])
    assert [each.path for each in claimed] == ["src/a.py", "src/b.py", "data"]
