"""A file that people edit is read wherever that is plain, and named when it is not."""

import errno
import json
import shutil
import sys

import pytest

from support.keys import register, signed, unsigned
from support.shell import REFERENCE
from twinrail import BadInput, Files, Refused

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")

TERMS = "tier_tripwire.txt"
POLICY = "_decisions/consensus.json"
REVOKED = "_engine/signers/REVOKED.txt"
MIB = 1024 * 1024

RENAMED = [
    "{stem}.{ending}.txt",
    "{stem}",
    "{stem}.md",
    "{stem}.sync-conflict-20260711-033000-ABCDEFG.{ending}",
    "{stem} (Ann's conflicted copy 2026-07-11).{ending}",
    "{stem} (conflicted copy 2026-07-11 033000).{ending}",
    "{stem}_conflict-20260711-033000.{ending}",
    "{stem}-LAPTOP.{ending}",
    "{stem} (1).{ending}",
    "{stem}[Conflict].{ending}",
    "{stem} 2.{ending}",
]
BACKUPS = ["{stem}.{ending}.bak", "{stem}.old.{ending}", "{stem}.bak", "{stem}.{ending}~", "old_{stem}.{ending}"]
EVICTIONS = {
    "icloud": lambda path: (path.unlink(), path.with_name(f".{path.name}.icloud").write_bytes(b"bplist00")),
    "nextcloud": lambda path: (path.unlink(), path.with_name(f"{path.name}.nextcloud").write_bytes(b" ")),
    "zeros": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "empty": lambda path: path.write_bytes(b""),
}
UNREADABLE = {
    **EVICTIONS,
    "too long": lambda path: path.write_bytes(b"# a note\n" * (MIB // 8) + b"LAPTOP\n"),
    "an evicted conflict copy": lambda path: path.with_name(".REVOKED 2.txt.icloud").write_bytes(b"bplist00"),
}
NEVER_MEANT = [way for way in EVICTIONS if way != "empty"]
needs_keys = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")


def put(machine, relative, text):
    path = machine.folder / relative
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def renamed(relative, pattern):
    folder, slash, name = relative.rpartition("/")
    stem, _, ending = name.partition(".")
    return folder + slash + pattern.format(stem=stem, ending=ending)


def is_named(machine, name):
    """In a warning, and by `doctor`."""
    warned = any(name in each for each in machine.warnings)
    return warned and any(name in each.what and each.fix for each in machine.doctor().problems)


@pytest.mark.parametrize("line", ["ledgerd, cold store", '"ledgerd"', "1. ledgerd", "ledger*", "ledgerd# note"])
def test_a_plain_line_of_terms_needs_no_warning(fleet, line):
    (hub,) = fleet("HUB")
    put(hub, "Tier_Tripwire.TXT", line)
    hub.warnings.clear()
    assert (hub.propose("restart ledgerd").tier, hub.warnings, hub.doctor().problems) == (2, [], [])


@pytest.mark.parametrize("beside_the_real_one", [False, True])
@pytest.mark.parametrize(
    "path",
    [
        *(renamed(TERMS, pattern) for pattern in RENAMED),
        *(f"{folder}/{TERMS}" for folder in ("_decisions", "_messages", "_engine/signers", "config")),
        "tier-tripwire.txt",
        f"../{TERMS}",
        f"../{TERMS}.txt",
    ],
)
def test_terms_count_wherever_they_are_found_but_exemptions_do_not(fleet, path, beside_the_real_one):
    (hub,) = fleet("HUB")
    put(hub, path, "ledgerd\n!preview bucket\n")
    if beside_the_real_one:
        put(hub, TERMS, "bluebird")
    assert [hub.propose(text).tier for text in ("restart ledgerd", "empty the preview bucket")] == [2, 2]
    assert is_named(hub, path.rpartition("/")[2])


@pytest.mark.parametrize(
    "path",
    [f"{TERMS}.off", "tier_tripwire.example.txt", f".{TERMS}.swp", f".stversions/{TERMS}", "machines/a.txt"],
)
def test_what_was_switched_off_on_purpose_is_left_alone(fleet, path):
    (hub,) = fleet("HUB")
    put(hub, path, "ledgerd")
    hub.warnings.clear()
    assert (hub.propose("restart ledgerd").tier, hub.warnings, hub.doctor().problems) == (1, [], [])


@pytest.mark.parametrize("way", EVICTIONS)
def test_an_evicted_file_goes_on_counting_as_it_was_last_read(fleet, way):
    hub, _ = fleet("HUB", "LAPTOP@gpu", timeout_min=600)
    roster = put(hub, "machines.json", json.dumps({"machines": {"HUB": {"label": "desk"}}}))
    paths = [put(hub, TERMS, "ledgerd\n!preview bucket"), roster, hub.folder / POLICY]
    paths.append(hub.folder / "_machines/LAPTOP.json")
    hub.peers()
    for path in paths:
        EVICTIONS[way](path)
    assert [hub.propose(text).tier for text in ("restart ledgerd", "empty the preview bucket", "reindex")] == [2, 2, 1]
    rules = hub.written()[-1]["rules"]
    assert (rules["timeout_min"], rules["voters"], hub.peers()[0].label) == (600, ["HUB", "LAPTOP"], "desk")
    assert all(is_named(hub, path.name) for path in paths)


@pytest.mark.parametrize("way", NEVER_MEANT)
@pytest.mark.parametrize("path", [TERMS, POLICY, "machines.json"])
def test_an_evicted_file_that_was_never_read_refuses_what_depends_on_it(fleet, path, way):
    (hub,) = fleet("HUB")
    EVICTIONS[way](put(hub, path, "{}"))
    (hub.local / "last-read.json").unlink()
    with pytest.raises(BadInput, match=path.rpartition("/")[2]):
        hub.propose("restart ledgerd")
    assert len(hub.doctor().problems) == 1


def test_an_empty_file_that_never_held_anything_is_named_and_stops_nothing(fleet):
    (hub,) = fleet("HUB")
    put(hub, TERMS, "")
    assert hub.propose("reindex").tier == 1
    assert f"{TERMS} is empty" in hub.warnings[-1]
    assert hub.doctor().problems == []


def test_a_file_that_is_deleted_is_forgotten_and_that_is_said_once(fleet):
    (hub,) = fleet("HUB")
    path = put(hub, TERMS, "ledgerd")
    hub.peers()
    path.unlink()
    hub.warnings.clear()
    assert [hub.propose("restart ledgerd").tier for _ in range(2)] == [1, 1]
    (warning,) = hub.warnings
    assert f"{TERMS} is gone" in warning


@pytest.mark.parametrize("pattern", BACKUPS)
def test_a_backup_of_the_terms_is_named_when_it_would_have_mattered(fleet, pattern):
    (hub,) = fleet("HUB")
    path = put(hub, renamed(TERMS, pattern), "ledgerd")
    hub.warnings.clear()
    assert (hub.propose("reindex").tier, hub.warnings) == (1, [])
    assert hub.propose("restart ledgerd").tier == 1
    (warning,) = hub.warnings
    assert path.name in warning and "ledgerd" in warning and f"{TERMS}.off" in warning
    report = hub.doctor()
    assert report.problems == [] and any(path.name in each.what for each in report.notes)
    put(hub, TERMS, "# none at present")
    hub.warnings.clear()
    assert (hub.propose("restart ledgerd").tier, hub.warnings) == (1, [])


@pytest.mark.parametrize("path", [POLICY, "machines.json"])
@pytest.mark.parametrize("place", ["{path}.bak", "../{name}"])
def test_settings_that_are_put_aside_or_lie_above_the_bus_are_named(fleet, path, place):
    (hub,) = fleet("HUB")
    (hub.folder / POLICY).unlink()
    hub.peers()
    text = json.dumps({"timeout_min": 600} if path == POLICY else {"machines": {"PI": {}}})
    stray = put(hub, place.format(path=path, name=path.rpartition("/")[2]), text)
    hub.warnings.clear()
    hub.propose("reindex")
    assert any(stray.name in each and path in each for each in hub.warnings)


@needs_keys
def test_files_above_the_bus_that_are_not_this_fleets_or_add_nothing_are_left_alone(fleet):
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    for path, text in {"machines.json": '["lathe"]', "REVOKED.txt": "serial 0A41", TERMS: "ledgerd"}.items():
        put(hub, f"../{path}", text)
    put(hub, TERMS, "ledgerd\nbluebird")
    hub.warnings.clear()
    assert (hub.propose("reindex").tier, hub.warnings) == (1, [])
    put(hub, "../_decisions/log-OTHER.jsonl", "")
    put(hub, "../REVOKED.txt", "LAPTOP")
    assert (cut_off(hub), hub.warnings) == ([], [])


@pytest.mark.parametrize("start", ["{\\rtf1\\ansi\n\\f0 ", "PK\x03\x04"])
def test_terms_saved_by_a_word_processor_are_refused_for_that_reason(fleet, start):
    (hub,) = fleet("HUB")
    put(hub, TERMS, f"{start}ledgerd}}")
    with pytest.raises(BadInput, match="save it as plain text"):
        hub.propose("restart ledgerd")


def test_a_dataless_file_is_not_taken_for_an_empty_one(fleet):
    class Dataless(Files):
        def read_spans(self, path, spans):
            if path.endswith(TERMS):
                raise OSError(errno.EDEADLK, "Resource deadlock avoided")
            return super().read_spans(path, spans)

    (hub,) = fleet("HUB")
    put(hub, TERMS, "ledgerd")
    hub.peers()
    assert fleet.node("HUB", files=Dataless()).propose("restart ledgerd").tier == 2


@pytest.mark.posix(reason="a link needs a privilege")
def test_a_link_to_nothing_is_not_taken_for_no_file(fleet):
    (hub,) = fleet("HUB")
    (hub.folder / TERMS).symlink_to(fleet.root / "unmounted")
    with pytest.raises(BadInput, match=TERMS):
        hub.propose("restart ledgerd")


def test_terms_that_cannot_be_read_to_their_end_stop_every_step_that_needs_them(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("restart ledgerd", tier=0).id
    fleet.sync()
    fleet.put(TERMS, b"# a note\n" * (MIB // 8) + b"ledgerd\n")
    steps = [lambda: hub.propose("more"), lambda: laptop.counter(name, "later"), lambda: laptop.accept(name)]
    for step in [*steps, lambda: hub.commit(name)]:
        with pytest.raises(BadInput, match="over 1 MiB"):
            step()
    fleet.advance(31)
    assert "commit" not in fleet.tick(hub)
    assert is_named(hub, TERMS)
    assert hub.send("LAPTOP", "mail goes on").delivered


@pytest.mark.parametrize("pattern", RENAMED)
def test_renamed_rules_are_named_and_the_last_ones_stay(fleet, pattern):
    (hub,) = fleet("HUB", timeout_min=600)
    hub.peers()
    path = (hub.folder / POLICY).rename(hub.folder / renamed(POLICY, pattern))
    hub.propose("reindex")
    assert hub.written()[-1]["rules"]["timeout_min"] == 600
    assert is_named(hub, path.name)


def test_a_worker_names_the_trouble_with_the_terms_as_it_starts_and_doctor_an_unclear_line(fleet):
    (hub,) = fleet("HUB")
    put(hub, TERMS, "bluebird|redwing")
    hub.work([sys.executable, "-c", "pass"], trust=["HUB"], once=True)
    assert is_named(hub, "bluebird|redwing")


def test_terms_beside_the_launchers_are_found_and_kept_in_the_same_way(shell, tmp_path):
    launcher = shutil.copy(REFERENCE / "consensus.py", tmp_path)
    shell.join("HUB")

    def propose():
        return shell("HUB", "propose", "restart ledgerd", program=launcher, env={"PYTHONPATH": REFERENCE}).err

    (tmp_path / f"{TERMS}.txt").write_text("ledgerd")
    assert f"{TERMS}.txt" in propose()
    path = (tmp_path / f"{TERMS}.txt").rename(tmp_path / TERMS)
    assert TERMS not in propose()
    EVICTIONS["icloud"](path)
    assert "not downloaded" in propose()
    assert len(shell.json("HUB", "asks")) == 3


def cut_off(machine):
    listed = {each.machine for each in machine.keys().machines if each.status == "listed"}
    return sorted(listed & {"HUB", "LAPTOP", "PI"})


@needs_keys
def test_revoked_txt_is_read_as_people_list_names(fleet):
    hub, *_ = signed(fleet, "HUB", "LAPTOP", "PI")
    one = ["1. LAPTOP", "1) laptop", '"LAPTOP"', "\u201cLAPTOP\u201d", "LAPTOP# lost", "- [x] `LAPTOP`", "LAPTOP."]
    both = ["LAPTOP, PI", "LAPTOP;PI", '["LAPTOP","PI"]', "* **LAPTOP**\n* PI.pub", "LAPTOP\tPI", "LAPTOP\uff0cPI"]
    hub.warnings.clear()
    for text in one + both:
        put(hub, REVOKED, text)
        assert (text, cut_off(hub), hub.problems()) == (text, ["LAPTOP", "PI"] if text in both else ["LAPTOP"], [])
    assert hub.warnings == []


@needs_keys
@pytest.mark.parametrize(
    ("text", "listed"), [("LAPTPO", []), ("LAP*", []), ("LAPTOP: lost", ["LAPTOP"]), ("LAPTOP(see HUB)", ["LAPTOP"])]
)
def test_a_line_of_revoked_txt_that_names_no_machine_is_named(fleet, text, listed):
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    put(hub, REVOKED, f"# lost\n{text}")
    hub.propose("reindex")
    assert is_named(hub, "line 2 of")
    assert cut_off(hub) == listed


@needs_keys
def test_a_machine_is_cut_off_wherever_the_list_is_found(fleet):
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    elsewhere = ["REVOKED.txt", "_engine/revoked.txt", "../REVOKED.txt"]
    for relative in [*(renamed(REVOKED, each) for each in RENAMED), *elsewhere]:
        path = put(hub, relative, "LAPTOP")
        hub.propose("reindex")
        assert cut_off(hub) == ["LAPTOP"] and is_named(hub, path.name), relative
        path.unlink()
        assert cut_off(hub) == []


@needs_keys
@pytest.mark.parametrize("way", EVICTIONS)
def test_an_evicted_list_readmits_nobody(fleet, way):
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    path = put(hub, REVOKED, "# a note\n" * 10_000 + "LAPTOP")
    assert cut_off(hub) == ["LAPTOP"]
    EVICTIONS[way](path)
    hub.propose("reindex")
    assert cut_off(hub) == ["LAPTOP"] and is_named(hub, "REVOKED.txt")


@needs_keys
@pytest.mark.parametrize("pattern", BACKUPS)
def test_a_list_that_is_renamed_to_a_backup_readmits_nobody_until_it_is_switched_off(fleet, pattern):
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    path = put(hub, REVOKED, "LAPTOP")
    assert cut_off(hub) == ["LAPTOP"]
    path = path.rename(hub.folder / renamed(REVOKED, pattern))
    assert cut_off(hub) == ["LAPTOP"] and is_named(hub, path.name)
    path.rename(hub.folder / f"{REVOKED}.off")
    hub.warnings.clear()
    assert cut_off(hub) == cut_off(hub) == []
    (warning,) = hub.warnings
    assert "LAPTOP" in warning and "count again" in warning


@needs_keys
def test_a_folder_that_is_still_filling_readmits_nobody(fleet):
    hub, laptop, _ = signed(fleet, "HUB", "LAPTOP", "PI")
    put(hub, REVOKED, "PI")
    assert cut_off(hub) == ["PI"]
    shutil.rmtree(hub.folder / "_engine")
    fleet.sync(hub, laptop)
    (hub.folder / "_engine/signers/HUB.pub").unlink(missing_ok=True)
    assert cut_off(hub) == ["PI"]


@needs_keys
@pytest.mark.parametrize("read_before", [False, True])
@pytest.mark.parametrize("way", UNREADABLE)
def test_nothing_is_committed_while_the_list_cannot_be_read_to_its_end(fleet, way, read_before):
    hub, laptop, _ = signed(fleet, "HUB", "LAPTOP", "PI")
    accepted, approved = hub.propose("reindex").id, hub.propose("reindex again", tier=2).id
    fleet.sync()
    laptop.accept(accepted)
    laptop.approve(approved, "I read the plan in ticket 12")
    fleet.sync()
    path = put(hub, REVOKED, "PI")
    if read_before:
        assert cut_off(hub) == ["PI"]
    UNREADABLE[way](path)
    assert any("REVOKED" in each.what for each in hub.doctor(dismiss=True).problems)
    for name in (accepted, approved):
        with pytest.raises(Refused, match=r"REVOKED.*move it out of the folder"):
            hub.commit(name)
    for each in path.parent.glob("*REVOKED*"):
        each.rmdir() if each.is_dir() else each.unlink()
    assert [hub.commit(name).status for name in (accepted, approved)] == ["committed"] * 2


def test_a_list_that_has_no_effect_without_keys_is_named_where_a_decision_is_made(fleet):
    hub, _ = unsigned(fleet, "HUB", "LAPTOP")
    put(hub, REVOKED, "# nobody yet")
    hub.warnings.clear()
    hub.propose("reindex")
    assert hub.warnings == []
    put(hub, f"{REVOKED}.txt", "LAPTOP")
    hub.propose("reindex again")
    assert is_named(hub, "has no effect")


def test_a_humans_private_key_that_lies_in_the_bus_folder_is_named(fleet):
    (hub,) = signed(fleet, "HUB")
    anna = register(fleet, hub)
    hub.approve(hub.propose("reindex", tier=2).id, "read it", key=anna.key)
    assert not any("is synced" in each for each in hub.warnings)
    hub.approve(hub.propose("reindex more", tier=2).id, "read it", key=shutil.copy(anna.key, hub.folder))
    assert any("is synced" in each and "remove-human" in each for each in hub.warnings)
