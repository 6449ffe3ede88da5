"""A peer gives back the events of which it has the last copy."""

import errno

import pytest

from twinrail import Files, StorageError
from twinrail.rails.folder import keeping


def kept(machine):
    return sorted(path.name for path in machine.folder.glob("_*/*kept by*"))


def share_kept_copies(fleet, keeper):
    """`Fleet.sync` goes by the first name in a file's name, and these files bear two."""
    for machine in fleet.machines.values():
        if machine is not keeper:
            for path in machine.folder.glob("_*/*kept by*"):
                path.unlink()
            for path in keeper.folder.glob("_*/*kept by*"):
                (machine.folder / path.relative_to(keeper.folder)).write_bytes(path.read_bytes())


def wait_and_tick(fleet, machine):
    machine.tick()
    fleet.advance(75)
    machine.tick()


@pytest.fixture
def only_the_laptop_has_it(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    hub.propose("reindex", id="first")
    backup = hub.shard().read_bytes()
    hub.propose("rotate the logs", id="second")
    fleet.sync(hub, laptop)
    assert laptop.status("second").status == "proposed"
    fleet.machines["HUB"] = hub = hub.lose_state()
    return hub, laptop, anchor, backup


@pytest.mark.parametrize("accident", ["restored", "deleted", "garbled", "zeroed"])
def test_an_event_that_only_a_peer_still_holds_reaches_everybody(fleet, only_the_laptop_has_it, accident):
    hub, laptop, anchor, backup = only_the_laptop_has_it
    whole = hub.shard().read_bytes()
    garbled = whole.replace(b'"rotate the logs"', b"#" * 17)
    damaged = {"restored": backup, "deleted": b"", "garbled": garbled, "zeroed": backup.ljust(len(whole), b"\0")}
    hub.shard().write_bytes(damaged[accident])
    fleet.sync()
    wait_and_tick(fleet, laptop)
    assert kept(laptop) == ["log-HUB (kept by LAPTOP).jsonl"]
    share_kept_copies(fleet, laptop)
    assert [each.id for each in anchor.decisions()] == ["first", "second"]
    assert any("that HUB's shard has lost" in each.what for each in anchor.problems())

    hub.tick()
    assert b'"rotate the logs"' in hub.shard().read_bytes()
    fleet.sync()
    wait_and_tick(fleet, laptop)
    assert kept(laptop) == []


def test_a_shard_that_its_writer_mends_in_time_is_not_copied(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("reindex")
    fleet.sync()
    laptop.decisions()
    hub.shard().write_bytes(b"")
    fleet.sync()
    laptop.tick()
    fleet.advance(20)
    fleet.tick()
    wait_and_tick(fleet, laptop)
    assert kept(laptop) == []


def test_a_machine_that_was_removed_with_its_presence_stays_removed(fleet, only_the_laptop_has_it):
    _, laptop, _, _ = only_the_laptop_has_it
    laptop.shard(of="HUB").unlink()
    (laptop.folder / "_presence" / "HUB.json").unlink()
    wait_and_tick(fleet, laptop)
    assert kept(laptop) == []


def test_a_mismatch_that_hides_no_loss_is_looked_into_once(fleet, monkeypatch):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("reindex")
    fleet.append("HUB", b"not an event\n")
    looks, real = [], keeping._keep
    monkeypatch.setattr(keeping, "_keep", lambda *args: looks.append(args[-1]) or real(*args))
    for number in range(4):
        hub.propose(f"step {number}")
        fleet.sync()
        wait_and_tick(fleet, laptop)
    assert (looks, kept(laptop)) == (["HUB"], [])


def test_a_peer_whose_events_come_over_the_chat_while_its_sync_is_down_has_lost_nothing(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.propose("reindex")
    for _ in range(4):
        hub.send("LAPTOP", "still here")
        laptop.tick()
        fleet.advance(40)
    assert (len(laptop.decisions()), kept(laptop)) == (1, [])


def test_two_messages_that_each_outran_the_sync_are_not_one_long_loss(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.send_many([("LAPTOP", "to make the counters equally long")] * 12)
    for text in ("job 1 done", "job 2 done"):
        fleet.advance(40)
        fleet.tick()
        fleet.tick()
        hub.send("LAPTOP", text)
        laptop.tick()
    assert kept(laptop) == []


@pytest.mark.parametrize(("whose", "at_first"), [("HUB.000002", []), ("PI", ["log-HUB (kept by LAPTOP).jsonl"])])
def test_only_the_writers_own_placeholder_puts_it_off(fleet, only_the_laptop_has_it, whose, at_first):
    _, laptop, _, backup = only_the_laptop_has_it
    laptop.shard(of="HUB").write_bytes(backup)
    placeholder = laptop.folder / "_decisions" / f".log-{whose}.jsonl.icloud"
    placeholder.touch()
    wait_and_tick(fleet, laptop)
    assert kept(laptop) == at_first
    placeholder.unlink()
    wait_and_tick(fleet, laptop)
    assert kept(laptop) == ["log-HUB (kept by LAPTOP).jsonl"]


def test_a_folder_that_takes_no_copy_is_reported_and_not_searched_at_every_tick(fleet, only_the_laptop_has_it):
    tries = []

    class ReadOnly(Files):
        def append(self, path, data, *, durable=False):
            if "kept by" in path:
                tries.append(path)
                raise OSError(errno.EROFS, "Read-only file system")
            return super().append(path, data, durable=durable)

    laptop = fleet.node("LAPTOP", files=ReadOnly())
    laptop.shard(of="HUB").write_bytes(b"")
    wait_and_tick(fleet, laptop)
    laptop.tick()
    assert len(tries) == 1
    assert any("cannot give back" in warning and "Read-only" in warning for warning in laptop.warnings)


def test_a_keeper_that_cannot_sign_gives_events_back_all_the_same(fleet, only_the_laptop_has_it):
    hub, laptop, _, backup = only_the_laptop_has_it
    laptop.init_key()
    laptop.task("ANCHOR", "rotate the logs")
    next(laptop.local.glob("key-*")).unlink()
    hub.shard().write_bytes(backup)
    fleet.sync()
    for _ in range(2):
        fleet.advance(75)
        with pytest.raises(StorageError, match="keys init --replace"):
            laptop.tick()
    assert kept(laptop) == ["log-HUB (kept by LAPTOP).jsonl"]


def test_only_its_keeper_prunes_a_kept_copy(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "walrus")
    fleet.sync()
    laptop.read()
    hub.shard("messages").write_bytes(b"")
    hub = fleet.machines["HUB"] = hub.lose_state()
    fleet.sync()
    wait_and_tick(fleet, laptop)
    share_kept_copies(fleet, laptop)
    name = "_messages/log-HUB (kept by LAPTOP).jsonl"
    before = (laptop.folder / name).read_bytes()
    half_copied = hub.folder / "_messages/.log-HUB (kept by LAPTOP).jsonl.0123abcd.tmp"
    half_copied.write_bytes(before)

    assert hub.archive(prune_messages_days=0).pruned == 1
    assert b"walrus" in before == (hub.folder / name).read_bytes() == half_copied.read_bytes()
    fleet.sync()
    laptop.archive()
    assert b"walrus" not in (laptop.folder / name).read_bytes()
    wait_and_tick(fleet, laptop)
    assert kept(laptop) == []
