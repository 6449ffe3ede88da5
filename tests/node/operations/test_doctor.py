import errno
import os
import re
import shutil
from pathlib import Path

import pytest

from support.keys import signed
from support.shell import REFERENCE

DURABLE = {
    "fleet/scheduling.py": ["schedule"],
    "fleet/installation.py": ["installation"],
    "fleet/syncthing/link.py": ["syncthing"],
    "hosts/setup.py": ["../setup/0123456789abcdef"],
    "ledger/trust/keybook.py": ["pins", "deeds"],
    "ledger/trust/trust.py": ["replies"],
    "mcp/http.py": ["mcp-tokens"],
    "node/browse/outlook.py": ["dismissed-cards"],
    "node/guard/verbs.py": ["guard-key"],
    "node/receiving.py": ["dismissed"],
    "node/tasks/launchers.py": ["launchers"],
    "node/tasks/progress.py": ["work.builder"],
    "rails/registry.py": ["rails"],
}
"""The durable files of local state, by the module that keeps them."""


def kinds(machine, **options):
    return [problem.kind for problem in machine.doctor(**options).problems]


def test_a_fresh_machine_has_notes_but_no_problems(shell):
    shell.join("HUB")
    report = shell.json("HUB", "doctor")
    assert report["problems"] == []
    assert {"no-alerts", "no-schedule"} <= {note["kind"] for note in report["notes"]}
    assert shell("HUB", "doctor").out.endswith("no problems on HUB\n")
    assert [path.name for path in shell.bus.glob(".*")] == []


def test_damage_stays_until_it_is_dismissed_and_new_damage_shows_again(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.propose("reindex at 03:30")
    fleet.sync()
    fleet.append("LAPTOP", b"{not json\n")
    (problem,) = hub.doctor().problems
    assert problem.kind == "damage" and "--dismiss" in problem.fix
    assert kinds(hub, dismiss=True) == kinds(hub) == hub.monitor().problems == []
    fleet.append("LAPTOP", b"{nor this\n")
    assert kinds(hub) == ["damage"]


def test_what_can_be_mended_cannot_be_dismissed(fleet):
    (hub,) = fleet("HUB")
    hub.lose_folder()
    assert kinds(hub, dismiss=True) == kinds(hub) == ["folder"]


@pytest.mark.parametrize(
    ("path", "data", "kind"),
    [
        ("_decisions/consensus.json", b'{"timout_min": 5}', "settings"),
        ("_decisions/consensus.json", b'{"grace_min": "soon"}', "settings"),
        ("machines.json", b"{", "settings"),
        ("consensus.json", b"{}", "settings"),
        ("machines.sync-conflict-20260711-033000-ABCDEFG.json", b"{}", "conflict-copy"),
        ("_decisions/consensus (conflicted copy 2026-07-11).json", b"{}", "conflict-copy"),
        ("_presence/HUB 2.json", b"{}", "conflict-copy"),
        ("_decisions/log-HUB.sync-conflict-20260711-033000-ABCDEFG.jsonl", b"\n", "conflict-copy"),
        (".machines.json.icloud", b"", "not-downloaded"),
        ("_decisions/.log-LAPTOP.jsonl.icloud", b"", "not-downloaded"),
    ],
)
def test_a_file_that_is_wrong_is_named_once_with_a_fix(fleet, path, data, kind):
    (hub,) = fleet("HUB")
    fleet.put(path, data)
    (problem,) = hub.doctor().problems
    assert problem.kind == kind and problem.fix


def test_a_fast_clock_is_reported_and_stalls_no_deadline(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.skew_s = 86400
    laptop.propose("reindex at 03:30")
    fleet.sync()
    assert kinds(hub) == ["clock-skew"]
    assert fleet.tick(hub) == []
    fleet.advance(31)
    assert fleet.tick(hub) == ["escalate"]


def test_two_machines_with_one_name_are_found_on_both_but_a_reinstall_is_not(fleet, tmp_path):
    (hub,) = fleet("HUB")
    hub = hub.lose_state()
    hub.tick()
    assert kinds(hub) == []
    twin = fleet.node("HUB", state=tmp_path / "twin")
    for each in (twin, hub, twin):
        each.tick()
    assert kinds(hub) == kinds(twin) == ["name-clash"]
    for _ in range(2):
        fleet.advance(71)
        hub.tick()
    assert kinds(hub) == []


def test_a_dead_rail_is_a_problem_until_it_works(fleet):
    (hub,) = fleet("HUB", chat=True)
    hub.chat.cut()
    assert kinds(hub) == ["rail"]
    hub.chat.mend()
    fleet.advance(15)
    hub.tick()
    assert kinds(hub) == []


def test_settings_that_cannot_work_are_problems(shell):
    shell.join("HUB")
    for env, words in (
        ({"HUMAN_ALERT_CMD": "no-such-program --token hush"}, "HUMAN_ALERT_CMD names a program"),
        ({"BUS_RAIL2_READ_CMD": "cat"}, "without BUS_RAIL2_CMD"),
        ({"SYNC_APIKEY": "hush"}, "without SYNC_API"),
        ({"SYNC_API": "nonsense", "SYNC_APIKEY": "hush"}, "should look like"),
    ):
        run = shell("HUB", "doctor", env=env)
        assert run.code == 1 and words in run.out and "hush" not in run.out + run.err, run


def test_a_shard_that_is_locked_for_a_moment_is_retried_and_one_that_stays_so_is_reported(fleet, monkeypatch):
    hub, laptop = fleet("HUB", "LAPTOP")
    real_open, refusals = os.open, []

    def locked(path, *rest, **options):
        if str(path) == str(hub.shard(of="LAPTOP")) and refusals:
            raise OSError(refusals.pop(), "locked")
        return real_open(path, *rest, **options)

    monkeypatch.setattr(os, "open", locked)
    for failures, expected in (([errno.EBUSY] * 2, []), ([errno.EACCES] * 99, ["unreadable"])):
        laptop.propose(f"reindex after {len(failures)} tries")
        fleet.sync()
        refusals[:] = failures
        assert kinds(hub) == expected
    assert len(hub.decisions()) == 1


def test_a_folder_that_is_gone_is_a_problem_and_not_a_warning_as_well(shell):
    shell.join("HUB")
    shutil.rmtree(shell.bus)
    for verb in ("doctor", "monitor"):
        run = shell("HUB", verb)
        assert "is gone" in run.out and "going on from" not in run.err, run


@pytest.mark.parametrize("name", [name for names in DURABLE.values() for name in names])
def test_a_damaged_durable_file_is_named_once_and_left_alone(fleet, name):
    (hub,) = signed(fleet, "HUB")
    path = Path(hub.settings.local_folder, f"{name}.json").resolve()
    path.parent.mkdir(exist_ok=True)
    path.write_text("{,}")
    (problem,) = hub.doctor().problems
    assert path.name in problem.what and "delete it and" in problem.fix
    assert path.read_text() == "{,}"


def test_no_durable_file_is_unknown_to_doctor():
    """The copy of the fleet's settings is durable only while the folder is gone, and is then read with them."""
    root = REFERENCE / "twinrail"
    sources = {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in root.rglob("*.py")}
    made = {
        name: count for name, text in sources.items() if (count := len(re.findall(r"(?<!class )DurableFile\(", text)))
    }
    del made["node/operations/doctor.py"]
    # Without moved.json no node opens, so `doctor` names it as every command does.
    assert made == {
        "fleet/shared_files.py": 1,
        "fleet/settings.py": 1,
        **{module: len(names) for module, names in DURABLE.items()},
    }


def test_damaged_pins_hide_no_other_problem(fleet):
    (hub,) = signed(fleet, "HUB")
    Path(hub.settings.local_folder, "pins.json").write_text("{,}")
    hub.lose_folder()
    assert kinds(hub) == ["settings", "folder"]
