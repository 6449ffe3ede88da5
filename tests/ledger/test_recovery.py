"""No event is lost while a copy of it survives."""

import errno
import json
import shutil
import subprocess
import sys

import pytest

from twinrail import Files, Refused, StorageError
from twinrail.rails.folder import rail as folder_rail


def kinds(machine):
    return sorted(each.kind for each in machine.problems())


@pytest.mark.parametrize("accident", ["restored", "deleted", "emptied", "overwritten", "whole ledger deleted"])
def test_a_commit_comes_back_after_an_accident_to_its_shard(fleet, accident):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex").id
    backup = hub.shard().read_bytes()
    fleet.sync()
    laptop.accept(name)
    fleet.sync()
    hub.commit(name)
    if accident == "deleted":
        hub.shard().unlink()
    elif accident == "whole ledger deleted":
        shutil.rmtree(hub.shard().parent)
    else:
        garbled = hub.shard().read_bytes().replace(b'"COMMIT"', b"########")
        hub.shard().write_bytes({"restored": backup, "emptied": b"", "overwritten": garbled}[accident])
    assert hub.status(name).status == "committed"
    hub.tick()
    fleet.sync()
    assert laptop.status(name).status == "committed"


def test_a_reader_keeps_what_it_has_read_when_a_shard_goes_back_in_time(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex").id
    fleet.sync()
    laptop.pending()
    laptop.shard(of="HUB").unlink()
    laptop.lose_index()
    assert laptop.status(name).subject == "reindex"


def test_a_lost_journal_is_refilled_and_the_chain_goes_on(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("one")
    hub = hub.lose_state()
    hub.propose("two")
    hub.shard().unlink()
    hub.tick()
    fleet.sync()
    assert ([each.subject for each in laptop.decisions()], kinds(laptop)) == (["one", "two"], [])


def test_two_state_folders_under_one_name_lose_nothing(fleet, tmp_path):
    hub, laptop = fleet("HUB", "LAPTOP")
    cron = fleet.node("HUB", state=tmp_path / "other")
    for number in range(6):
        (hub, cron)[number % 2].send("LAPTOP", str(number))
    fleet.sync()
    assert (laptop.texts(), kinds(laptop)) == (list("012345"), [])


@pytest.mark.parametrize(
    "copy",
    ["log-HUB.sync-conflict-20260711-033000-ABCDEFG.jsonl", "log-HUB (A's conflicted copy).jsonl", "log-HUB 2.jsonl"],
)
def test_a_clone_makes_a_fork_and_its_conflict_copy_is_read_and_merged(fleet, tmp_path, copy):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("by the clone")
    hub.shard().rename(hub.shard().with_name(copy))
    lost = hub.shard().with_name(copy).read_bytes()
    hub.shard().with_name(copy).unlink()
    hub = hub.lose_state()
    hub.propose("by the original")
    fleet.put(f"_decisions/{copy}", lost)
    fleet.sync()
    assert (len(laptop.decisions()), kinds(laptop)) == (2, ["conflict-copy", "fork"])
    hub.tick()
    assert len(hub.written()) == 2


def test_a_gap_and_an_edit_show_until_the_writer_mends_them(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    for subject in ("one", "two", "three"):
        hub.propose(subject)
    first, second, third = hub.shard().read_bytes().splitlines(keepends=True)
    laptop.shard(of="HUB").write_bytes(first + third)
    anchor.shard(of="HUB").write_bytes(first + second.replace(b'"two"', b'"TWO"') + third)
    assert (kinds(laptop), kinds(anchor)) == (["gap"], ["edit"])
    fleet.sync()
    assert (kinds(laptop), set(kinds(anchor))) == ([], {"fork"})


def test_a_long_shard_goes_on_in_segments_and_a_lost_one_is_written_again(fleet, monkeypatch):
    monkeypatch.setattr(folder_rail, "SEGMENT_BYTES", 2000)
    hub, laptop = fleet("HUB", "LAPTOP")
    for number in range(30):
        hub.send("LAPTOP", str(number))
    assert hub.shard("messages", "HUB.000003").exists()
    hub.shard("messages", "HUB.000002").unlink()
    hub.send("LAPTOP", "30")
    fleet.sync()
    assert (laptop.texts(), kinds(laptop)) == ([str(number) for number in range(31)], [])


class FullDisk(Files):
    """Takes half of the next write to a path with `part` in it."""

    part = None

    def append(self, path, data, **options):
        if self.part and self.part in path:
            super().append(path, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().append(path, data, **options)


@pytest.mark.parametrize(("part", "delivered"), [("journal", ["one", "three"]), ("log-HUB", ["one", "two", "three"])])
def test_a_failed_write_delivers_a_whole_message_or_none(fleet, part, delivered):
    _, laptop = fleet("HUB", "LAPTOP")
    files = FullDisk()
    hub = fleet.node("HUB", files=files)
    hub.send("LAPTOP", "one")
    files.part = part
    if part == "journal":
        with pytest.raises(StorageError, match="nothing was sent"):
            hub.send("LAPTOP", "two")
    else:
        assert not hub.send("LAPTOP", "two").delivered
    files.part = None
    hub.send("LAPTOP", "three")
    fleet.sync()
    assert laptop.texts() == delivered


def test_a_full_disk_shows_the_mail_and_leaves_it_unread(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "hello")
    fleet.sync()
    files = FullDisk()
    files.part = "state"
    cramped = fleet.node("LAPTOP", files=files)
    assert cramped.texts() == ["hello"]
    assert "shown again" in cramped.warnings[-1]
    assert (laptop.texts(), laptop.problems()) == (["hello"], [])


@pytest.mark.parametrize("accident", ["deleted", "rubbish", "cut short", "pages zeroed", "a folder", "logs deleted"])
def test_the_answers_are_the_same_whatever_happens_to_the_index(fleet, accident):
    hub, laptop = fleet("HUB", "LAPTOP")
    for number in range(20):
        hub.propose(f"subject {number}")
        hub.send("LAPTOP", f"text {number}")
    fleet.sync()

    def answers():
        return laptop.pending(), laptop.decisions(), laptop.read(peek=True), laptop.problems()

    before = answers()
    laptop.close()
    for path in laptop.local.glob("*.heard.jsonl" if accident == "logs deleted" else "*.sqlite"):
        data = path.read_bytes()
        path.unlink()
        if accident == "a folder":
            path.mkdir()
        elif "deleted" not in accident:
            broken = {
                "rubbish": b"x" * 9000,
                "cut short": data[:9000],
                "pages zeroed": data[:4096] + bytes(len(data) - 4096),
            }
            path.write_bytes(broken[accident])
    assert answers() == before


def test_a_shard_swapped_for_a_longer_one_is_read_from_where_it_was_left(fleet, monkeypatch):
    from twinrail.ledger.logs import lines

    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send_many([("LAPTOP", "old")] * 200)
    fleet.sync()
    laptop.pending()
    hub.send("LAPTOP", "new")
    fleet.sync()
    parsed, parse = [], lines.parse_event
    monkeypatch.setattr(lines, "parse_event", lambda line: parsed.append(line) or parse(line))
    laptop.pending()
    assert len(parsed) == 1


def test_a_batch_shares_one_fsync(fleet, monkeypatch):
    from twinrail.system import files

    hub, _ = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "first")
    calls = []
    monkeypatch.setattr(files, "_make_durable", calls.append)
    hub.send_many([("LAPTOP", "text")] * 50)
    assert len(calls) == 1


WRITER = """
import sys, twinrail
node = twinrail.Node()
for number in range(int(sys.argv[1])):
    print(node.send("HUB", "x" * (number % 7 * 3000 + 1)).id, flush=True)
"""


def writer(shell, count, **env):
    env = {**shell.env, "MACHINE_KEY": "LAPTOP", **env}
    return subprocess.Popen(
        [sys.executable, "-S", "-c", WRITER, str(count)], env=env, stdout=subprocess.PIPE, text=True
    )


def test_kill_9_during_writes_loses_no_acknowledged_event(shell):
    shell.join("HUB", "LAPTOP")
    acknowledged = []
    for lines in range(1, 40, 4):
        with writer(shell, 100_000) as process:
            acknowledged += [process.stdout.readline() for _ in range(lines)]
            process.kill()
            acknowledged += process.stdout.readlines()
    shell("LAPTOP", "tick")
    received = [each["id"] for each in shell.json("HUB", "read")]
    assert len(received) == len(set(received))
    assert {line.strip() for line in acknowledged if line.endswith("\n")} <= set(received)


@pytest.mark.parametrize("state_folders", [1, 3])
def test_thirty_concurrent_writers_lose_nothing(shell, tmp_path, state_folders):
    shell.join("HUB")
    processes = [
        writer(shell, 5, TWINRAIL_STATE_DIR=str(tmp_path / f"s{number % state_folders}")) for number in range(30)
    ]
    acknowledged = [name for process in processes for name in process.communicate(timeout=120)[0].split()]
    run = shell("HUB", "pending")
    assert sorted(each["id"] for each in shell.json("HUB", "read")) == sorted(acknowledged)
    assert len(acknowledged) == 150
    assert state_folders > 1 or run.err == ""


def test_a_write_to_the_shard_that_was_cut_short_is_finished_and_leaves_no_damage(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("reindex")
    hub.propose("rotate the logs")
    whole = hub.shard().read_bytes()
    hub.shard().write_bytes(whole[:-40])
    hub.tick()
    fleet.sync()
    assert (hub.shard().read_bytes(), kinds(laptop)) == (whole, [])


def test_the_card_is_durable_when_init_returns(fleet):
    durable_files = []

    class Watched(Files):
        def replace(self, path, data, *, durable=False, private=False):
            durable_files.extend([path] * durable)
            super().replace(path, data, durable=durable, private=private)

    hub = fleet.node("HUB", files=Watched())
    hub.init(["gpu"])
    assert str(hub.folder / "_machines" / "HUB.json") in durable_files


def test_the_event_after_a_kill_in_the_middle_of_a_journal_write_reaches_the_folder(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "before")
    with (hub.local / "messages.journal.jsonl").open("ab") as journal:
        journal.write(b'{"event_id":"half')
    fleet.node("HUB").tick()
    fleet.node("HUB").send("LAPTOP", "after")
    fleet.sync()
    assert laptop.texts() == ["before", "after"]


def test_an_event_that_a_cursor_with_no_version_has_skipped_is_made_good(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "skipped")
    hub.shard("messages").write_bytes(b"")
    note = hub.local / "messages.folder-cursor.json"
    shard = {"log-HUB.jsonl": Files().stamp(str(hub.shard("messages")))}
    note.write_text(json.dumps({"journal": json.loads(note.read_text())["journal"], "recovered": 0, "shard": shard}))
    fleet.node("HUB").tick()
    fleet.sync()
    assert laptop.texts() == ["skipped"]


def test_the_answers_behind_a_commit_are_durable_before_it(fleet):
    synced = []

    class Watched(Files):
        def append(self, path, data, *, durable=False):
            synced.extend([path.split(".")[-2]] * durable)
            return super().append(path, data, durable=durable)

    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex").id
    fleet.sync()
    laptop.accept(name)
    fleet.sync()
    fleet.node("HUB", files=Watched()).commit(name)
    assert synced[:2] == ["heard", "journal"]


@pytest.mark.parametrize("way_out", ["the sync", "the human"])
def test_an_owner_that_has_lost_the_accept_behind_its_commit_does_not_commit_again(fleet, way_out):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = hub.propose("reindex").id
    fleet.sync()
    laptop.accept(name)
    anchor.accept(name)
    fleet.sync(hub, laptop)
    hub.commit(name)
    hub.shard(of="LAPTOP").unlink()
    fleet.machines["HUB"] = hub = hub.lose_state()
    fleet.sync(hub, anchor)
    with pytest.raises(Refused) as refusal:
        hub.commit(name)
    assert refusal.value.code == "commit-waits"
    if way_out == "the sync":
        fleet.sync()
    else:
        hub.escalate(name, "LAPTOP's accept is gone")
        hub.approve(name, "commit it again")
    assert hub.commit(name).committed_by == ["HUB"]
