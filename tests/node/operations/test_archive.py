"""Old segments are compressed and old chat is erased, and no machine takes either for damage."""

import errno
import gzip
import json
import shutil
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pytest

from support import keys
from twinrail import BadInput, StorageError
from twinrail.rails.folder import rail as folder_rail
from twinrail.system.files import Files

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")

DAY_MIN = 24 * 60


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(folder_rail, "SEGMENT_BYTES", 1500)


def segments(machine, ledger="messages", of=None):
    return sorted((machine.folder / f"_{ledger}").glob(f"log-{of or machine.name}.*"))


def unpacked(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def holding(machine, word):
    """The files on a machine, in its folder or its state, that hold a word."""
    return [x.name for x in machine.folder.parent.rglob("*") if x.is_file() and word.encode() in unpacked(x)]


def deliver_deletions(fleet):
    for source in fleet.machines.values():
        for target in fleet.machines.values():
            for ledger in ("messages", "decisions"):
                for path in segments(target, ledger, source.name):
                    if not (source.folder / f"_{ledger}" / path.name).exists():
                        path.unlink()


def mirror(fleet):
    deliver_deletions(fleet)
    fleet.sync()


def chat(fleet, hub, laptop, count=12, word="walrus"):
    """Mail that is read, with a task in between, and then forty days."""
    for number in range(count):
        hub.send(laptop.name, f"{word} {number}")
        if number == count // 2:
            task = hub.task(laptop.name, "rotate the logs")
    fleet.sync()
    laptop.read()
    fleet.sync()
    fleet.advance(40 * DAY_MIN)
    return task


def assert_no_alarm(*machines):
    for machine in machines:
        assert machine.problems() == []
        assert machine.audit().findings == []
        machine.lose_index()
        assert machine.problems() == []


def prune_line(fleet, machine, line, of=None):
    event = json.loads(line)
    stone = f"{event['n']}:{sha256(line).hexdigest()[:32]}:{event['prev'][:32]}"
    writer = of or machine.name
    last = [x for path in segments(machine, of=writer) for x in path.read_bytes().splitlines()]
    last = max(last, key=lambda each: json.loads(each)["n"])
    fields = {"n": json.loads(last)["n"] + 1, "prev": sha256(last).hexdigest(), "tombstones": [stone]}
    return keys.next_line(fleet, machine, "messages", "PRUNE", writer, **fields)


def test_old_closed_segments_are_compressed_and_not_written_again(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    for number in range(15):
        hub.send("LAPTOP", f"old {number}")
    assert hub.archive().compressed == []
    fleet.advance(40 * DAY_MIN)
    before = {path.name: path.read_bytes() for path in segments(hub)}
    done = hub.archive()
    assert len(done.compressed) == len(before) - 1 > 0
    hub = hub.lose_state()
    hub.tick()
    assert {path.name.removesuffix(".gz"): unpacked(path) for path in segments(hub)} == before
    assert hub.archive().compressed == []
    mirror(fleet)
    assert laptop.texts() == [f"old {number}" for number in range(15)]
    assert_no_alarm(hub, laptop)


def test_a_deletion_that_arrives_before_the_compressed_file_loses_nothing(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    task = chat(fleet, hub, laptop)
    hub.archive()
    deliver_deletions(fleet)
    laptop.lose_index()
    assert laptop.problems() == []
    assert laptop.status(task.id).id == task.id
    fleet.sync()
    assert laptop.texts() == []
    assert_no_alarm(laptop)


def test_a_damaged_compressed_segment_is_made_good_from_the_journal(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    for number in range(15):
        hub.send("LAPTOP", f"old {number}")
    packed = hub.folder / (hub.archive(older_than_days=0).compressed[0] + ".gz")
    packed.write_bytes(packed.read_bytes()[:40])
    assert hub.send("LAPTOP", "new").rails["folder"] == "ok"
    mirror(fleet)
    assert len(laptop.texts()) == 16


@pytest.mark.parametrize("wrong", ["this clock is fast", "the classic clock is slow"])
def test_a_wrong_clock_does_not_hide_decisions_from_a_classic_machine(fleet, wrong):
    hub, _ = fleet("HUB", "LAPTOP")
    for number in range(12):
        fleet.classic("HUB", "PROPOSE", f"{number:08x}", subject="from the classic days")
    fleet.advance(40 * DAY_MIN)
    hub.propose("reindex at 03:30")
    if wrong == "this clock is fast":
        fleet.classic("OLD", "PROPOSE", "feedf00d", subject="still here")
        hub.skew_s = 365 * 60 * DAY_MIN
    else:
        fleet.classic("OLD", "PROPOSE", "feedf00d", subject="still here", ts="2026-01-01T00:00:00Z")
    done = hub.archive()
    assert (done.compressed, [each.reason[:3] for each in done.skipped]) == ([], ["OLD"])


def test_decision_segments_wait_until_classic_machines_have_gone(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    for number in range(12):
        fleet.classic("HUB", "PROPOSE", f"{number:08x}", subject="from the classic days")
    fleet.advance(40 * DAY_MIN)
    hub.propose("reindex at 03:30")
    fleet.classic("OLD", "PROPOSE", "feedf00d", subject="still here")
    done = hub.archive()
    assert done.compressed == []
    assert [(each.path, each.reason[:3]) for each in done.skipped] == [("_decisions/log-HUB.jsonl", "OLD")]
    fleet.advance(31 * DAY_MIN)
    assert hub.archive().compressed == ["_decisions/log-HUB.jsonl"]
    assert keys.newcomer(fleet).status(f"{3:08x}").subject == "from the classic days"


@pytest.mark.parametrize(
    "signing", ["never", "from the start", "later", "with a new key since", "with a new key after"]
)
def test_pruned_text_is_gone_and_no_machine_raises_an_alarm(fleet, signing):
    hub, laptop = (keys.signed if signing == "from the start" else keys.unsigned)(fleet, "HUB", "LAPTOP")
    if "new key" in signing:
        hub.init_key()
    first = hub.task("LAPTOP", "the first job")
    task = chat(fleet, hub, laptop, 6)
    if signing in ("later", "with a new key since"):
        hub.init_key() if signing == "later" else hub.rotate_key()
    hub.send("LAPTOP", "recent")
    assert hub.archive(prune_messages_days=30).pruned == 6
    if signing == "with a new key after":
        hub.rotate_key()
    assert holding(hub, "walrus") == []
    mirror(fleet)
    assert holding(laptop, "walrus") == ["messages.heard.jsonl"]
    assert [each for each in laptop.texts() if "walrus" in each or each == "recent"] == ["recent"]
    assert laptop.archive().dropped == 6
    assert holding(laptop, "walrus") == []
    new = keys.newcomer(fleet)
    assert_no_alarm(hub, laptop, new)
    for machine in (hub, laptop, new):
        assert [machine.status(each.id).id for each in (first, task)] == [first.id, task.id]
    assert hub.archive(prune_messages_days=30).pruned == 0


def test_only_plain_messages_that_were_read_are_pruned(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    hub.propose("reindex at 03:30")
    hub.send("ALL", "for both")
    chat(fleet, hub, laptop, 2)
    laptop.send("HUB", "not the hub's to prune")
    fleet.sync()
    hub.read()
    done = hub.archive(prune_messages_days=0)
    assert (done.pruned, done.unread) == (2, 1)
    assert all(holding(hub, word) for word in ("for both", "reindex", "rotate the logs", "not the hub's"))
    assert hub.archive(prune_messages_days=0, include_unread=True).pruned == 1
    mirror(fleet)
    assert "for both" not in anchor.texts()
    assert_no_alarm(hub, laptop, anchor)


def test_agents_chat_leaves_the_transcript_and_they_talk_on(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    api = fleet.node("HUB", agent="api")
    api.send("LAPTOP", "walrus")
    hub.send("ALL", "walrus, says the human", human=True)
    fleet.sync()
    assert len(laptop.transcript().entries) == 2
    assert hub.archive(prune_messages_days=0, include_unread=True).pruned == 2
    api.send("LAPTOP", "later")
    mirror(fleet)
    for machine in (api, laptop):
        assert [each.text for each in machine.transcript().entries] == ["later"]


def test_nothing_brings_a_pruned_message_back(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    chat(fleet, hub, laptop)
    hub = fleet.machines["HUB"] = hub.lose_state()
    hub.tick()
    assert "messages.recovered.jsonl" in holding(hub, "walrus")
    hub.archive(prune_messages_days=30)
    hub.close()
    hub = fleet.node("HUB", chat=True)
    for path in segments(hub):
        path.unlink()
    hub.tick()
    assert holding(hub, "walrus") == []
    assert_no_alarm(hub)


def test_a_shard_from_a_backup_shows_nothing_and_is_pruned_again(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    chat(fleet, hub, laptop)
    backup = hub.shard("messages").read_bytes()
    hub.archive(prune_messages_days=30)
    hub.shard("messages").write_bytes(backup)
    hub.lose_index()
    hub.tick()
    hub.shard("messages").unlink()
    hub.tick()
    assert holding(hub, "walrus") == ["messages.recovered.jsonl"]
    assert not any("walrus" in each.text for each in hub.transcript().entries)
    hub.shard("messages").write_bytes(backup)
    hub.archive()
    assert holding(hub, "walrus") == []
    assert_no_alarm(hub)


def test_a_rail_that_was_behind_goes_on_from_its_place(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.send("LAPTOP", "walrus 1")
    hub.chat.cut()
    hub.send("LAPTOP", "walrus 2")
    fleet.advance(40 * DAY_MIN)
    hub.send("LAPTOP", "recent")
    hub.archive(prune_messages_days=30, include_unread=True)
    hub.chat.mend()
    fleet.advance(20)
    hub.tick()
    assert [sum(word in line for line in fleet.room.lines) for word in ("walrus 1", "walrus 2", "recent")] == [1, 0, 1]
    laptop.tick()
    assert [each for each in laptop.texts() if "rail" not in each] == ["recent"]
    assert laptop.problems() == []


@pytest.mark.parametrize("forger", ["HUB", "INTRUDER"])
def test_nobody_else_can_prune_a_machines_message(fleet, forger):
    hub, laptop = keys.signed(fleet, "HUB", "LAPTOP")
    hub.send("LAPTOP", "walrus")
    hub.send("LAPTOP", "after it")
    fleet.sync()
    (shard,) = [path for path in segments(laptop, of="HUB") if b"walrus" in path.read_bytes()]
    (line,) = [each for each in shard.read_bytes().splitlines() if b"walrus" in each]
    forged = prune_line(fleet, laptop, line, "HUB").replace(b'"HUB"', f'"{forger}"'.encode())
    fleet.append(forger, forged, "messages")
    assert laptop.archive().dropped == 0
    hub.archive()
    assert "messages.journal.jsonl" in holding(hub, "walrus")
    assert laptop.texts() == ["walrus", "after it"]
    path = hub.folder / "_messages" / shard.name
    path.write_bytes(path.read_bytes().replace(line + b"\n", b""))
    new = keys.newcomer(fleet)
    assert any("gap in HUB" in each.what for each in new.problems())
    assert any("HUB" in each.shard for each in new.audit().findings)


def test_a_forged_line_cannot_take_a_pruned_messages_place(fleet):
    hub, laptop = keys.signed(fleet, "HUB", "LAPTOP")
    hub.send("LAPTOP", "walrus 1")
    forged = keys.next_line(fleet, hub, "messages", "MSG", to="LAPTOP", text="forged")
    hub.send("LAPTOP", "walrus 2")
    hub.send("LAPTOP", "walrus 3")
    hub.archive(prune_messages_days=0, include_unread=True)
    mirror(fleet)
    assert laptop.problems() == []
    fleet.append("HUB", forged, "messages")
    assert laptop.texts() == []
    hub.rotate_key()
    mirror(fleet)
    assert laptop.texts() == []
    laptop.lose_index()
    assert laptop.texts() == []
    assert keys.kinds(laptop) == ["unsigned"]


def test_a_prune_that_ceases_to_count_hides_nothing(fleet):
    hub, laptop = keys.unsigned(fleet, "HUB", "LAPTOP")
    hub.send("LAPTOP", "walrus")
    fleet.sync()
    forged = prune_line(fleet, hub, keys.lines(hub, "messages")[-1])
    with laptop.shard("messages", "HUB").open("ab") as shard:
        shard.write(forged)
    assert laptop.texts() == []
    hub.init_key()
    fleet.sync()
    assert laptop.texts() == ["walrus"]


def test_a_tombstone_hides_no_task(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    task = hub.task("LAPTOP", "rotate the logs")
    fleet.sync()
    fleet.append("HUB", prune_line(fleet, hub, keys.lines(hub, "messages")[-1]), "messages")
    assert laptop.archive().dropped == 0
    assert laptop.status(task.id).status == "sent"


def test_a_real_gap_beside_pruned_messages_is_still_reported(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    chat(fleet, hub, laptop, 4)
    hub.archive(prune_messages_days=30, older_than_days=99)
    for path in segments(hub):
        path.write_bytes(b"".join(x for x in path.read_bytes().splitlines(True) if b'"TASK"' not in x))
    new = keys.newcomer(fleet)
    assert [each.what for each in new.problems()] == ["gap in HUB's messages: event 4 has not arrived"]
    assert [each.kind for each in new.audit().findings] == ["gap"]


class PowerCut(BaseException):
    pass


class Failing(Files):
    """Fails halfway through one write, to any file, and at every write after it."""

    def __init__(self, steps, fault):
        self.steps, self.fault = steps, fault

    def _step(self, half_done=lambda: None):
        self.steps -= 1
        if self.steps == -1:
            half_done()
        if self.steps < 0:
            raise self.fault

    def append(self, path, data, **options):
        self._step(lambda: Files().append(path, data[: len(data) // 2]))
        return super().append(path, data, **options)

    def overwrite(self, path, data):
        self._step(lambda: Files().overwrite(path, data[: len(data) // 2]))
        super().overwrite(path, data)

    def replace(self, path, data, **options):
        self._step(lambda: Path(path).with_name(f".{Path(path).name}.0123abcd.tmp").write_bytes(data))
        super().replace(path, data, **options)

    def remove(self, path):
        self._step()
        super().remove(path)


@pytest.mark.parametrize("fault", [PowerCut(), OSError(errno.ENOSPC, "No space left on device")], ids=["crash", "full"])
def test_a_crash_at_any_step_is_harmless_and_the_next_run_finishes(fleet, fault):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.send("HUB", "walrus of the laptop")
    fleet.sync()
    hub.peek()
    laptop.archive(prune_messages_days=0, include_unread=True)
    decisions = [hub.propose(f"reindex {number}").id for number in range(4)]
    task = chat(fleet, hub, laptop, 8)
    hub.send("LAPTOP", "not read yet")
    fleet.advance(40 * DAY_MIN)
    hub.close()
    home, saved = hub.folder.parent, fleet.root / "saved"
    shutil.copytree(home, saved)
    for steps in range(100):
        shutil.rmtree(home)
        shutil.copytree(saved, home)
        with fleet.node("HUB", files=(files := Failing(steps, fault))) as dying, suppress(PowerCut, StorageError):
            dying.archive(prune_messages_days=30)
        if files.steps >= 0:
            break
        with keys.newcomer(fleet, f"NEW{steps}") as new, fleet.node("HUB") as hub:
            assert ([each.id for each in new.decisions()], new.problems()) == (decisions, [])
            assert "not read yet" in [each.text for each in new.transcript().entries]
            hub.archive(prune_messages_days=30)
            assert holding(hub, "walrus") == []
            assert hub.problems() == []
            lines = [line for path in segments(hub) for line in unpacked(path).splitlines()]
            assert sorted(json.loads(line)["type"] for line in lines) == ["MSG", "PRUNE", "TASK"]
            assert hub.status(task.id).id == task.id
    assert 8 < steps < 99


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_compressing_keeps_a_last_event_that_has_no_line_ending(fleet, encoding, ending):
    (hub,) = fleet("HUB")
    lines = [fleet.classic("HUB", "PROPOSE", f"{number:08x}", subject="from the classic days") for number in range(12)]
    hub.shard().write_bytes(b"".join(lines).decode().rstrip().replace("\n", ending).encode(encoding))
    fleet.advance(40 * DAY_MIN)
    hub.propose("reindex at 03:30")
    assert hub.archive().compressed == ["_decisions/log-HUB.jsonl"]
    new = keys.newcomer(fleet)
    assert (len(new.decisions()), new.problems()) == (13, [])


def test_a_dry_run_says_what_a_real_one_does_and_changes_nothing(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    chat(fleet, hub, laptop)
    hub.send("LAPTOP", "x" * 2000)
    hub.send("LAPTOP", "recent")
    before = {path: path.read_bytes() for path in segments(hub)}
    dry = hub.archive(prune_messages_days=30, dry=True)
    assert {path: path.read_bytes() for path in segments(hub)} == before
    assert (dry.pruned, bool(dry.compressed)) == (12, True)
    assert hub.archive(prune_messages_days=30) == dry.replace(dry=False)


def test_bad_input_and_a_missing_folder_stop_it_before_anything_is_erased(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    chat(fleet, hub, laptop, 2)
    for days in (-1, float("nan"), "30", True):
        with pytest.raises(BadInput, match="number of days"):
            hub.archive(prune_messages_days=days)
    with pytest.raises(BadInput, match="--prune-messages"):
        hub.archive(include_unread=True)
    hub.lose_folder()
    with pytest.raises(StorageError, match="is gone"):
        hub.archive(prune_messages_days=0)
    assert "messages.journal.jsonl" in holding(hub, "walrus")


def test_the_command(shell):
    shell.join("HUB", "LAPTOP")
    assert shell("HUB", "archive").out == "nothing to archive\n"
    shell("HUB", "send", "LAPTOP", "walrus")
    assert shell("HUB", "archive", "--prune-messages", "0").out.startswith("kept 1 message that")
    shell("LAPTOP", "read")
    assert shell("HUB", "archive", "--prune-messages", "0", "--dry").out == "would prune 1 message\n"
    assert shell.json("HUB", "archive", "--prune-messages", "0")["pruned"] == 1
    assert shell("LAPTOP", "archive").out == "dropped 1 message that other machines have pruned\n"
    assert shell("HUB", "archive", "--older-than", "soon").code == 2


@pytest.mark.parametrize("target", ["@gpu", "ALL", "#empty", "LATER"])
def test_mail_that_nobody_could_read_yet_is_not_pruned(fleet, target):
    (hub,) = fleet("HUB")
    hub.send(target, "walrus", force=True)
    done = hub.archive(prune_messages_days=0)
    assert (done.pruned, done.unread) == (0, 1)
    assert hub.archive(prune_messages_days=0, include_unread=True).pruned == 1


def test_mail_to_a_group_that_was_empty_waits_for_all_who_are_in_it_now(fleet):
    (hub,) = fleet("HUB")
    hub.send("@gpu", "walrus", force=True)
    for reader in fleet("GPU1@gpu", "GPU2@gpu"):
        assert hub.archive(prune_messages_days=0).pruned == 0
        assert reader.texts() == ["walrus"]
        fleet.sync()
    assert hub.archive(prune_messages_days=0).pruned == 1


def test_mail_that_a_rail_has_yet_to_post_is_not_pruned(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.chat.cut()
    hub.send("LAPTOP", "walrus")
    fleet.sync()
    laptop.read()
    fleet.sync()
    without_the_rail = fleet.node("HUB")
    assert without_the_rail.archive(prune_messages_days=0).pruned == 0
    assert "chat rail" in without_the_rail.warnings[-1]
    hub.chat.mend()
    hub.test_rails()
    assert any("walrus" in line for line in fleet.room.lines)
    assert hub.archive(prune_messages_days=0).pruned == 1
