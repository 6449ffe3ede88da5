"""Fleets with no bus folder, whose only way to each other is a bare repository."""

import random
import shutil
from pathlib import Path

import pytest

from support.fleet import Disk
from support.git_remote import GitFolder
from support.keys import Person
from twinrail import Node, Settings, Undelivered
from twinrail.rails.git import repository


@pytest.fixture
def machine(fleet, git_file):
    def machine(name, *capabilities, state="state", agent="", remote=git_file):
        def now():
            fleet.now_s += 0.002
            return fleet.now_s

        warnings = []
        settings = Settings(name, "none", fleet.root / name / state, agent, work_dir=fleet.root)
        node = Node(settings, clock=now, on_warning=warnings.append, files=Disk())
        node.warnings = warnings
        fleet.nodes.append(node)
        if not agent:
            node.init(capabilities)
        if remote and not agent:
            node.add_rail(remote.url())
        return node

    return machine


def texts(node):
    return [message.text for message in node.read()]


def test_a_reviewed_task_a_decision_and_a_file_need_no_folder(machine, git_http, tmp_path):
    hub, gpu = machine("HUB", remote=git_http), machine("GPU.1", "gpu", remote=git_http)
    task = hub.task("@gpu", "add coupons", review="any").id
    gpu.result(task, "added the coupons", evidence="commit 3f2a")
    assert hub.verify(task, "3 tests pass here").verified

    decision = hub.propose("reindex at 03:30").id
    gpu.accept(decision)
    hub.commit(decision)
    gpu.verify(decision, "the index has 1,204 rows")
    assert hub.verify(decision, "crontab -l shows 03:30").done

    report = tmp_path / "report.bin"
    report.write_bytes(b"\r\n\0" + random.Random(1).randbytes(100_000))
    hub.handoff(report, "GPU.1", "the report")
    (handed,) = [each for each in gpu.read() if each.file]
    with open(handed.file, "rb") as file:
        assert file.read() == report.read_bytes()
    assert (gpu.status(task).status, gpu.status(decision).done) == ("done", True)
    assert hub.warnings + gpu.warnings == []


def test_a_newcomer_gets_what_was_written_before_the_rail_and_who_is_there(machine, git_file):
    hub = machine("HUB", "db", remote=None)
    key = hub.init_key()
    decision = hub.propose("reindex at 03:30").id
    hub.add_rail(git_file.url())
    machine("HUB", agent="shop").join()
    late = machine("LATE")
    assert late.status(decision).status == hub.status(decision).status
    assert [(peer.name, peer.live, peer.capabilities) for peer in late.peers()][0] == ("HUB", True, ["db"])
    assert [agent.name for agent in late.agents()] == ["HUB/shop"]
    assert key.fingerprint in [each.fingerprint for each in late.keys().machines]
    assert late.problems() == []


def test_the_fleets_terms_and_rules_lie_in_the_local_state(machine, fleet):
    hub = machine("HUB")
    folder = Path(hub.settings.local_folder, "folder")
    (folder / "tier_tripwire.txt").write_text("atlantis\n")
    (folder / "_decisions" / "consensus.json").write_text('{"leader_down_min": 600}')
    machine("LAPTOP")
    assert hub.propose("move atlantis to the new rack").tier == 2
    fleet.advance(300)
    assert all(peer.live for peer in hub.peers())


def test_a_machine_that_lost_its_state_goes_on_from_its_own_history(machine, git_file):
    hub, laptop = machine("HUB"), machine("LAPTOP")
    hub.send("ALL", "before")
    before = git_file.git("rev-parse", "refs/twinrail/events/HUB")
    hub = machine("HUB", state="new")
    hub.send("ALL", "after")
    assert texts(laptop) == ["before", "after"]
    assert laptop.problems() == hub.problems() == hub.warnings == []
    git_file.git("merge-base", "--is-ancestor", before, "refs/twinrail/events/HUB")


def test_two_machines_under_one_name_are_noticed_and_lose_nothing(machine, fleet):
    hub, laptop = machine("HUB"), machine("LAPTOP")
    fleet.advance(1)
    twin = machine("HUB", state="elsewhere")
    assert "two machines" in str(hub.doctor())
    twin.send("ALL", "from the twin")
    hub.send("ALL", "from the first")
    assert any("two machines use the name HUB" in each for each in hub.warnings)
    assert {"from the twin", "from the first"} <= set(texts(laptop))
    assert "fork" in [problem.kind for problem in laptop.problems()]


@pytest.mark.parametrize(
    ("loss", "next_step"),
    [
        ("emptied", "tick"),
        ("rewound", "tick"),
        ("rewound", "send"),
        ("emptied, and the copy too", "send"),
        ("written over", "send"),
    ],
)
def test_a_remote_that_lost_events_is_refilled(machine, git_file, fleet, loss, next_step):
    hub, ref = machine("HUB"), "refs/twinrail/events/HUB"
    early = git_file.git("rev-parse", ref)
    hub.send("ALL", "one")
    if loss.startswith("emptied"):
        shutil.rmtree(git_file.path)
        git_file.create()
    else:
        other = git_file.git("commit-tree", f"{early}^{{tree}}", "-p", early, stdin=b"twinrail 1\n\n")
        git_file.git("update-ref", ref, early if loss == "rewound" else other)
    if "copy" in loss:
        shutil.rmtree(next((fleet.root / "HUB").rglob("git-*/HEAD")).parent)
    if next_step == "send":
        hub.send("ALL", "two")
    hub.tick()
    late = machine("LATE")
    said = [each.text for each in late.transcript().entries]
    assert "one" in said
    assert ("two" in said) == (next_step == "send")
    assert late.problems() == []
    if "copy" not in loss:
        assert any("had lost events of HUB" in each for each in hub.warnings)
        assert any("had lost events of HUB" in each for each in said)


@pytest.mark.parametrize(
    ("setting", "why"), [("receive.hideRefs", "must take refs under"), ("uploadpack.hideRefs", "does not show it")]
)
def test_a_remote_that_refuses_or_hides_such_refs_is_not_added(machine, git_file, setting, why):
    git_file.git("config", setting, "refs/twinrail")
    with pytest.raises(Undelivered, match=why):
        machine("HUB")


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_send_is_one_push_and_an_idle_check_is_at_most_one_listing(
    machine, git_file, git_http, fleet, monkeypatch, on_disk
):
    hub, run, commands = machine("HUB", remote=git_file if on_disk else git_http), repository.run, []
    hub.read()
    monkeypatch.setattr(repository, "run", lambda argv, *rest: commands.append(argv) or run(argv, *rest))
    hub.read()
    fleet.advance(5)
    hub.send("ALL", "with its presence")
    hub.tick()
    hub.tick()
    reaching = [word for argv in commands for word in argv if word in ("ls-remote", "fetch", "push")]
    assert reaching == ["ls-remote"] * (not on_disk) + ["push", "ls-remote", "push", "ls-remote"]


def test_a_history_and_a_file_that_are_too_slow_for_a_command_come_with_a_tick(machine, tmp_path, monkeypatch):
    laptop, hub, fetch = machine("LAPTOP"), machine("HUB"), repository.Repository.fetch

    def over_a_slow_line(self, refs, deadline):
        if deadline.left_s() < 60:
            raise TimeoutError
        fetch(self, refs, deadline)

    monkeypatch.setattr(repository.Repository, "fetch", over_a_slow_line)
    (tmp_path / "dump.sql").write_text("select 1")
    hub.handoff(tmp_path / "dump.sql", "LAPTOP")
    for waiting in ("cannot read HUB's events", "waits for its file"):
        assert laptop.read() == []
        assert any(waiting in each and "twinrail tick" in each for each in laptop.warnings)
        laptop.tick()
    assert texts(laptop) == ["dump.sql"]
    assert "HUB" in [peer.name for peer in machine("LATE").peers()]
    assert machine("HUB", state="new").problems() == []


def test_a_file_goes_by_git_as_well_only_once_a_machine_has_no_folder(machine, git_file, fleet, tmp_path):
    (tmp_path / "dump.sql").write_text("select 1")
    with Node(Settings("HUB", tmp_path / "bus", tmp_path / "state"), clock=lambda: fleet.now_s) as hub:
        hub.init()
        hub.add_rail(git_file.url())
        hub.handoff(tmp_path / "dump.sql", "HUB")
        assert git_file.refs() == ["refs/twinrail/events/HUB"]
        laptop = machine("LAPTOP")
        hub.tick()
        hub.handoff(tmp_path / "dump.sql", "LAPTOP")
    assert texts(laptop) == ["dump.sql"]


def test_a_file_waits_for_the_remote_and_leaves_it_after_a_month(machine, git_file, fleet, tmp_path):
    hub, laptop = machine("HUB"), machine("LAPTOP")
    hub.peers()
    (tmp_path / "dump.sql").write_text("select 1")
    git_file.path.rename(tmp_path / "away")
    assert hub.handoff(tmp_path / "dump.sql", "LAPTOP").rails["git"] == "down"
    (tmp_path / "away").rename(git_file.path)
    hub.tick()
    assert texts(laptop) == ["dump.sql"]
    assert len(git_file.refs()) == 3
    fleet.advance(31 * 24 * 60)
    laptop.tick()
    hub.tick()
    assert git_file.refs() == ["refs/twinrail/events/HUB", "refs/twinrail/events/LAPTOP"]
    assert list((fleet.root / "HUB").rglob("*.bin")) == []


@pytest.mark.parametrize("read_first", [False, True])
def test_a_copy_that_a_power_cut_damaged_is_made_again(machine, fleet, read_first):
    hub, laptop = machine("HUB"), machine("LAPTOP")
    hub.send("ALL", "one")
    if read_first:
        hub.read()
    for path in (fleet.root / "HUB").rglob("git-*/objects/??/*"):
        path.chmod(0o600)
        path.write_bytes(b"")
    assert not hub.send("ALL", "two").delivered
    hub.tick()
    hub.tick()
    assert {"one", "two"} <= set(texts(laptop))
    assert [each.status for each in hub.rails()] == ["off", "ok"]


@pytest.fixture
def blank(fleet):
    """A computer that has yet to join."""
    warnings = []
    settings = Settings("NEW", "none", fleet.root / "NEW" / "state", work_dir=fleet.root)
    node = Node(settings, clock=lambda: fleet.now_s, on_warning=warnings.append, files=Disk())
    node.warnings = warnings
    fleet.nodes.append(node)
    return node


@pytest.mark.parametrize("name", ["a-spare", "z-spare"])
@pytest.mark.parametrize("is_signed", [False, True])
def test_a_token_with_one_dead_rail_writes_nothing_on_the_other(machine, blank, git_file, tmp_path, name, is_signed):
    (tmp_path / "spare").mkdir()
    hub, spare, human = machine("HUB", remote=None), GitFolder(tmp_path / "spare"), {}
    for each, remote in sorted({"git": git_file, name: spare}.items()):
        hub.add_rail(remote.url(), name=each)
    if is_signed:
        anna = Person(tmp_path, "anna")
        hub.add_human("anna", anna.public)
        human = {"key": anna.key}
    token = hub.invite("PI", **human)
    away = spare.path.rename(tmp_path / "away")
    with pytest.raises(Undelivered, match=f"the {name} rail does not work here"):
        blank.join_fleet(token)
    assert git_file.refs() == ["refs/twinrail/events/HUB"]
    away.rename(spare.path)
    blank.join_fleet(token)
    assert [each.name for each in hub.peers()] == ["HUB", "PI"] and hub.doctor().problems == []


def put_setting(node, path, text):
    file = Path(node.settings.local_folder, "folder", path)
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    node.tick()


def test_a_token_brings_the_fleets_terms_and_rules_and_a_rename_keeps_them(machine, blank):
    hub = machine("HUB")
    put_setting(hub, "tier_tripwire.txt", "bluebird\n")
    put_setting(hub, "_decisions/consensus.json", '{"leader": "HUB", "require_evidence": true}')
    blank.join_fleet(hub.invite("PI"))
    assert blank.propose("repaint bluebird").tier == 2
    blank.retire("PI", to="ANT")
    assert blank.propose("polish bluebird").tier == 2 and blank.tick().arbiter == "HUB"
    assert hub.doctor().problems == blank.doctor().problems == []


def test_terms_that_only_one_machine_has_are_missed_aloud(machine):
    hub, pi = machine("HUB"), machine("PI")
    put_setting(hub, "tier_tripwire.txt", "bluebird\n")
    pi.propose("repaint bluebird")
    assert "not checked against the tier_tripwire.txt of HUB" in pi.warnings[-1]
    for node, other in ((hub, "PI"), (pi, "HUB")):
        (problem,) = node.doctor().problems
        assert f"tier_tripwire.txt is not the same here as on {other}" in problem.what
    put_setting(pi, "tier_tripwire.txt", "bluebird\r\n\r\n")
    assert hub.doctor().problems == pi.doctor().problems == []


def test_terms_that_are_too_long_for_a_token_are_left_out_aloud(machine, blank):
    hub = machine("HUB")
    put_setting(hub, "tier_tripwire.txt", "bluebird\n" + "# a remark\n" * 7000)
    blank.join_fleet(hub.invite("PI"))
    assert any("the token is without tier_tripwire.txt" in each for each in hub.warnings)
    assert [each.kind for each in blank.doctor().problems] == ["settings"]


def test_joining_by_the_folder_while_git_is_down_says_that_and_nothing_of_strangers(fleet, blank, git_file, tmp_path):
    settings = Settings("HUB", tmp_path / "bus", tmp_path / "hub", work_dir=tmp_path)
    with Node(settings, clock=lambda: fleet.now_s, on_warning=[].append) as hub:
        anna = Person(tmp_path, "anna")
        hub.init()
        hub.add_rail(git_file.url())
        hub.add_human("anna", anna.public)
        token = hub.invite("PI", key=anna.key)
        shutil.rmtree(git_file.path)
        blank.join_fleet(token)
        assert not [each for each in blank.warnings if "not admitted" in each]
        assert any("the git rail is down on PI" in each for each in texts(hub)) and hub.audit().ok


def test_a_node_that_was_given_its_rails_saves_one_for_the_other_runs(git_file, tmp_path):
    settings = Settings("HUB", tmp_path / "bus", tmp_path / "hub", work_dir=tmp_path)
    with Node(settings, rails=[]) as given, Node(settings) as other:
        assert given.add_rail(git_file.url()).status == "off"
        assert [each.name for each in other.rails()] == ["folder", "git"]
