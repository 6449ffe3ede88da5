"""The rails' and the fleet's own files, when the disk fails or they are damaged."""

import contextlib
import errno
import json
import os

import pytest

from support.fleet import Room, RoomRail
from twinrail import BadInput, Files, Node, StorageError

STRAY_COMMA = b'{"a": 1,}'


class Failing(Files):
    """Fails the reads of the files whose names hold `word`: all of them, or only the `nth`."""

    def __init__(self, word, nth=None, *, stamps=False):
        self.word, self.nth, self.stamps, self.reads = word, nth, stamps, 0

    def stamp(self, path):
        if self.stamps:
            self._fail(path)
        return super().stamp(path)

    def read_spans(self, path, spans):
        self._fail(path)
        return super().read_spans(path, spans)

    def _fail(self, path):
        if self.word in os.path.basename(path) and path.endswith(".json"):
            self.reads += 1
            if self.nth in (None, self.reads):
                raise OSError(errno.EIO, "Input/output error")


class Filling(Files):
    """Is full from the moment that a journal has taken an event."""

    full = False

    def append(self, path, data, *, durable=False):
        self._check(data)
        stamp = super().append(path, data, durable=durable)
        self.full = self.full or (bool(data) and path.endswith(".journal.jsonl"))
        return stamp

    def replace(self, path, data, **options):
        self._check(data)
        super().replace(path, data, **options)

    def overwrite(self, path, data):
        self._check(data)
        super().overwrite(path, data)

    def _check(self, data):
        if self.full and data:
            raise OSError(errno.ENOSPC, "No space left on device")


class Unwritable(Files):
    def __init__(self, name):
        self.name = name

    def replace(self, path, data, **options):
        if os.path.basename(path) == self.name:
            raise OSError(errno.EACCES, "Permission denied")
        super().replace(path, data, **options)


def words(room):
    return [line.split()[3] for line in room.lines if " -> LAPTOP: " in line]


@pytest.mark.parametrize("for_people", [True, False])
def test_one_failed_read_of_a_cursor_repeats_nothing_and_skips_nothing(fleet, for_people):
    hub, _ = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "history")
    chat = RoomRail(Room())
    chat.for_people = for_people
    fleet.node("HUB", rails=[chat]).send("LAPTOP", "0")
    for nth in range(1, 100):
        files = Failing("rail.chat.", nth, stamps=True)
        node = fleet.node("HUB", rails=[chat], files=files)
        node.send("LAPTOP", str(nth))
        node.tick()
        node.tick()
        assert words(chat.room) == [str(each) for each in range(nth + 1)]
        if files.reads < nth:
            break
    assert 4 < nth < 99


def test_a_rail_whose_cursor_cannot_be_read_waits_and_says_why(fleet):
    hub, _ = fleet("HUB", "LAPTOP", chat=True)
    hub.send("LAPTOP", "a")
    before = {path: path.read_bytes() for path in hub.local.glob("rail.chat.*.json")}
    sick = fleet.node("HUB", chat=True, files=Failing("rail.chat."))
    assert sick.send("LAPTOP", "b").rails == {"folder": "ok", "chat": "down"}
    assert any("rail.chat.push.json (Input/output error)" in each for each in sick.warnings)
    assert "rail.chat.push.json" in sick.rails()[1].reason
    assert {path: path.read_bytes() for path in before} == before
    hub.tick()
    assert words(fleet.room) == ["a", "b"]


def test_a_damaged_anchor_with_no_cursor_is_reported_and_left_alone(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    anchor = hub.local / "rail.chat.anchor.json"
    anchor.write_bytes(STRAY_COMMA)
    (hub.local / "rail.chat.push.json").write_bytes(b"")
    assert hub.send("LAPTOP", "a").rails == {"folder": "ok", "chat": "down"}
    assert any(str(anchor) in each.what and "delete it" in each.fix for each in hub.doctor().problems)
    assert (anchor.read_bytes(), words(fleet.room)) == (STRAY_COMMA, [])
    fleet.sync()
    assert any("the chat rail is down on HUB" in each for each in laptop.texts())
    anchor.unlink()
    hub.send("LAPTOP", "b")
    assert words(fleet.room) == ["b"]


@pytest.mark.parametrize("stamps", [False, True])
def test_an_alert_cursor_that_cannot_be_read_still_means_that_the_human_will_hear(fleet, stamps):
    (hub,) = fleet("HUB")
    fleet.node("HUB", alert_rails=[], files=Failing("rail.alert.", stamps=stamps)).propose("wipe the disk", tier=2)
    assert [each.get("unheard") for each in hub.written() if each["type"] == "ESCALATE"] == [None]


@pytest.mark.parametrize("folder_lost", [False, True])
def test_a_disk_that_fills_after_the_journal_fails_no_verb(fleet, folder_lost):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.peers()
    if folder_lost:
        hub.lose_folder()
    sent = fleet.node("HUB", chat=True, files=Filling()).send("LAPTOP", "once")
    assert sent.rails["folder"] == "down"
    if folder_lost:
        hub.regain_folder()
    hub.tick()
    fleet.sync()
    assert [each.id for each in laptop.read() if each.text == "once"] == [sent.id]


def test_a_receipt_stands_although_the_saved_rails_are_damaged(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.send("HUB", "hello")
    fleet.sync()
    (hub.local / "rails.json").write_bytes(STRAY_COMMA)

    class Sealed(Files):
        def append(self, path, data, *, durable=False):
            if path.startswith(str(hub.folder)):
                raise OSError(errno.EROFS, "Read-only file system")
            return super().append(path, data, durable=durable)

    assert fleet.node("HUB", rails=None, files=Sealed()).texts() == ["hello"]


def test_a_write_to_both_journals_stands_in_both_or_in_neither(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "first")
    hub.propose("reindex")
    hub.task("LAPTOP", "build")
    fleet.advance(24 * 60)
    journals = {path: path.read_bytes() for path in hub.local.glob("*.journal.jsonl")}
    files = Filling()
    node = fleet.node("HUB", files=files)
    with pytest.raises(StorageError):
        node.tick()
    assert files.full and {path: path.read_bytes() for path in journals} == journals
    files.append = Files().append
    files.full = False
    node.tick()
    fleet.sync()
    assert all(path.read_bytes() != before for path, before in journals.items())
    assert [each.kind for each in laptop.doctor().problems if each.kind in ("gap", "fork", "edit")] == []


def due_in_both_ledgers(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    hub.propose("reindex")
    hub.task("LAPTOP", "build")
    fleet.advance(24 * 60)


def test_events_that_a_journal_gives_back_do_not_return_after_a_power_cut(fleet):
    class Synced(Filling):
        def append(self, path, data, *, durable=False):
            stamp = super().append(path, data, durable=durable)
            if durable:
                sizes[path] = stamp[0]
            return stamp

    sizes = {}
    due_in_both_ledgers(fleet)
    with pytest.raises(StorageError, match="nothing was sent"):
        fleet.node("HUB", files=Synced()).tick()
    assert sizes and sizes == {path: os.path.getsize(path) for path in sizes}


def test_a_writer_whose_events_were_given_back_does_not_build_on_them(fleet):
    due_in_both_ledgers(fleet)
    files = Filling()
    node = fleet.node("HUB", files=files)
    with pytest.raises(StorageError):
        node.tick()
    # Another process writes the same events, so the journals are as long as the first one had left them.
    fleet.node("HUB").tick()
    assert [ledger.heads_are_current() for ledger in node._context.ledgers] == [False, False]


@pytest.mark.parametrize("fault", ["the second journal", "the fsync"])
def test_a_failed_write_that_cannot_be_undone_does_not_claim_that_nothing_was_sent(fleet, fault):
    class Stuck(Filling):
        def append(self, path, data, *, durable=False):
            stamp = super().append(path, data, durable=durable)
            if self.full and fault == "the fsync":
                raise OSError(errno.EIO, "Input/output error")
            return stamp

        def truncate(self, path, size):
            raise OSError(errno.EROFS, "Read-only file system")

    due_in_both_ledgers(fleet)
    with pytest.raises(StorageError, match="may still be sent"):
        fleet.node("HUB", files=Stuck()).tick()


@pytest.mark.parametrize("name", ["rail-health.json", "heard-presence.json", "last-read.json", "future-stamps.json"])
def test_a_cache_that_timers_or_announcements_rest_on_is_named_when_it_cannot_be_written(fleet, name):
    _, laptop = fleet("HUB", "LAPTOP", chat=True)
    fleet.advance(60)
    laptop.tick()
    fleet.advance(-60)
    fleet.sync()
    node = fleet.node("HUB", chat=True, files=Unwritable(name))
    node.tick()
    node.lose_folder()
    node.tick()
    assert node.send("ALL", "it goes on").rails["chat"] == "ok"
    assert any(f"{name} (Permission denied)" in each for each in node.warnings)


def test_a_monitor_that_cannot_keep_its_timers_reports_that(fleet):
    fleet("HUB")
    (problem,) = fleet.node("HUB", files=Unwritable("monitor.json")).monitor().problems
    assert (problem.kind, "monitor.json" in problem.what) == ("storage", True)


DURABLE = {
    "rails": ({"rails": {}}, lambda node: node.remove_rail("slack")),
    "syncthing": ({"api": "http://127.0.0.1:1/rest", "key": "k"}, Node.use_syncthing),
    "schedule": ({"variables": {"TOKEN": "t"}, "cwd": "."}, lambda node: node.schedule(using="cron")),
    "installation": ({"born_s": 1.0}, None),
}


@pytest.mark.parametrize("damaged", [True, False], ids=["stray comma", "EIO"])
@pytest.mark.parametrize("name", DURABLE)
def test_a_durable_file_is_named_and_never_overwritten_unread(fleet, name, damaged):
    hub, laptop = fleet("HUB", "LAPTOP")
    (stored, needs_it), path = DURABLE[name], hub.local / f"{name}.json"
    content = STRAY_COMMA if damaged else json.dumps(stored).encode()
    path.write_bytes(content)
    node = fleet.node("HUB", files=Files() if damaged else Failing(path.name))
    node.send("LAPTOP", "this does not need it")
    node.monitor()
    if needs_it:
        with pytest.raises((BadInput, StorageError), match=path.name):
            needs_it(node)
    else:
        assert any(path.name in each for each in node.warnings)
    (problem,) = [each for each in node.doctor().problems if str(path) in each.what]
    assert ("delete it" if damaged else "check its disk") in problem.fix
    assert path.read_bytes() == content
    fleet.sync()
    assert "this does not need it" in laptop.texts()


def test_one_failed_read_of_any_local_file_loses_no_durable_state_and_repeats_no_post(fleet):
    hub, _ = fleet("HUB", "LAPTOP", chat=True)
    hub.schedule(using="cron")
    (hub.local / "rails.json").write_text('{"rails": {}}')
    (hub.local / "syncthing.json").write_text('{"api": "http://127.0.0.1:1/rest", "key": "never used"}')
    kept = {name: (hub.local / f"{name}.json").read_bytes() for name in DURABLE}
    sent = []
    for nth in range(1, 200):
        files = Failing("", nth)
        node = fleet.node("HUB", chat=True, files=files)
        with contextlib.suppress(BadInput, StorageError):
            node.send("LAPTOP", str(nth))
            sent.append(str(nth))
            node.monitor()
            node.schedule(using="cron")
        hub.tick()
        assert {name: (hub.local / f"{name}.json").read_bytes() for name in DURABLE} == kept
        assert words(fleet.room) == sent
        if files.reads < nth:
            break
    assert 10 < nth < 199


@pytest.mark.parametrize("name", ["dismissed.json", "launchers.json"])
def test_doctor_reports_the_durable_files_of_other_features_too(fleet, name):
    (hub,) = fleet("HUB")
    (hub.local / name).write_bytes(STRAY_COMMA)
    assert [name in each.what for each in hub.doctor().problems] == [True]


def test_with_no_folder_and_no_readable_copy_of_the_terms_nothing_passes_as_harmless(fleet):
    hub, _ = fleet("HUB", "LAPTOP", chat=True)
    fleet.put("tier_tripwire.txt", b"teapot\n")
    hub.peers()
    hub.lose_folder()
    sick = fleet.node("HUB", chat=True, files=Failing("last-read"))
    with pytest.raises(BadInput, match=r"last-read\.json"):
        sick.propose("warm the teapot")
    assert sick.send("ALL", "mail goes on").rails["chat"] == "ok"
    assert hub.propose("warm the teapot").tier == 2


def test_a_folder_that_cannot_be_listed_keeps_its_cards(fleet):
    fleet("HUB", "LAPTOP")

    class Unlisted(Files):
        def names(self, folder):
            if os.path.basename(folder.rstrip("/\\")) in ("_machines", "_presence"):
                raise OSError(errno.EIO, "Input/output error")
            return super().names(folder)

    fleet.machines["HUB"].peers()
    assert "LAPTOP" in [each.name for each in fleet.node("HUB", files=Unlisted()).peers()]
