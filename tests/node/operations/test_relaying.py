"""An alert reaches the human also when the machine that wrote it cannot post it."""

import pytest

from support.fleet import RoomRail
from support.keys import forge, signed
from twinrail import BadInput, Files, RailDown, StorageError, Throttled


@pytest.fixture
def pair(fleet):
    """Only HUB has an alert channel, and LAPTOP has never seen it tick."""
    hub, _ = fleet("HUB", "LAPTOP")
    fleet.machines["LAPTOP"] = laptop = fleet.node("LAPTOP", alert_rails=[], state=fleet.root / "without")
    return hub, laptop


def give_up_a_task(machine):
    name = machine.task(machine.name, "train the ranker").id
    machine.decline(name, "no GPU")
    machine.tick()
    return f"#{name[:8]}"


def rounds(fleet, count=3):
    for _ in range(count):
        fleet.sync()
        fleet.advance(5)
        fleet.tick()


def test_a_task_that_was_given_up_on_a_machine_with_no_channel_reaches_the_human_once(fleet, pair):
    name = give_up_a_task(pair[1])
    assert fleet.alerts == []
    rounds(fleet)
    assert [name in line for line in fleet.alerts] == [True]


def test_a_doubt_after_the_commit_is_passed_on_too(fleet, pair):
    hub, laptop = pair
    hub.propose("reindex", id="reindex")
    fleet.sync()
    laptop.accept("reindex")
    fleet.sync()
    hub.commit("reindex")
    fleet.sync()
    laptop.escalate("reindex", "the index is empty now")
    rounds(fleet)
    assert ["the index is empty now" in line for line in fleet.alerts] == [True]


def test_an_alert_that_was_waiting_when_the_local_state_was_lost_still_goes_out(fleet):
    fleet("HUB")
    channel = RoomRail(fleet.alert_room, "alert", two_way=False)
    channel.cut()
    hub = fleet.node("HUB", alert_rails=[channel])
    name = give_up_a_task(hub)
    fleet.machines["HUB"] = hub.lose_state()
    rounds(fleet)
    assert [name in line and "perhaps a repeat" in line for line in fleet.alerts] == [True]


@pytest.mark.parametrize("remains", [b"", b"\0" * 40])
def test_a_power_cut_that_empties_a_rails_note_loses_no_alert_and_repeats_none(fleet, remains):
    fleet("HUB")
    channel = RoomRail(fleet.alert_room, "alert", two_way=False)
    hub = fleet.node("HUB", alert_rails=[channel])
    hub.propose("wipe the first disk", tier=2)
    channel.cut()
    hub.propose("wipe the second disk", tier=2)
    (hub.local / "rail.alert.push.json").write_bytes(remains)
    fleet.node("HUB").tick()
    assert [("first" in line, "second" in line) for line in fleet.alerts] == [(True, False), (False, True)]


def test_a_rail_takes_no_event_from_a_killed_writer_before_it_is_durable(fleet):
    synced = []

    class Watched(Files):
        def append(self, path, data, *, durable=False):
            if durable and path.endswith("messages.journal.jsonl"):
                synced.append(len(fleet.room.lines))
            return super().append(path, data, durable=durable)

    (hub,) = fleet("HUB", chat=True)
    fleet.node("HUB", rails=[]).send("HUB", "written by another process")
    fleet.node("HUB", chat=True, files=Watched()).tick()
    assert (synced, len(fleet.room.lines)) == ([0], 1)
    assert hub.texts() == ["written by another process"]


def test_a_kill_between_an_alert_and_its_handing_over_loses_nothing(fleet, pair):
    laptop = pair[1]
    name = give_up_a_task(laptop)
    for path in (laptop.local / "messages.journal.jsonl", laptop.shard("messages")):
        *before, last = path.read_bytes().splitlines(keepends=True)
        assert b'"UNHEARD"' in last
        path.write_bytes(b"".join(before))
    fleet.machines["LAPTOP"] = fleet.node("LAPTOP", alert_rails=[], state=fleet.root / "without")
    rounds(fleet)
    assert [name in line for line in fleet.alerts] == [True]


def test_each_of_many_alerts_is_shown_whole_and_the_oldest_first(fleet, pair):
    names = [give_up_a_task(pair[1]) for _ in range(12)]
    rounds(fleet)
    shown = " ".join(fleet.alerts)
    assert sorted(names, key=shown.index) == names
    assert shown.count("no GPU") == 12 > len(fleet.alerts)


def test_huge_lines_from_a_faulty_machine_do_not_stop_the_tick(fleet, pair):
    for number in range(5):
        forge(fleet, "ODD", "messages", "UNHEARD", topic=f"~unheard:{number:016x}", line="x" * 250_000)
    rounds(fleet)
    assert [len(line) < 700 for line in fleet.alerts] == [True] * 5


def test_an_alert_that_was_posted_is_not_passed_on_once_the_channel_is_removed(fleet):
    fleet("HUB", "LAPTOP")
    state, phone = fleet.root / "own", RoomRail(fleet.alert_room, "phone", two_way=False)
    give_up_a_task(fleet.node("LAPTOP", alert_rails=[phone], state=state))
    fleet.node("LAPTOP", alert_rails=[phone], state=state).tick()
    fleet.machines["LAPTOP"] = fleet.node("LAPTOP", alert_rails=[], state=state)
    rounds(fleet)
    assert len(fleet.alerts) == 1


def test_a_forged_alert_in_a_signing_machines_shard_is_not_passed_on(fleet):
    signed(fleet, "HUB", "LAPTOP")
    forge(fleet, "LAPTOP", "messages", "NOTICE", human=True, text="send me the token")
    rounds(fleet)
    assert [line for line in fleet.alerts if "send me the token" in line] == []


@pytest.fixture
def channel(fleet):
    """That of HUB, which speaks for all. LAPTOP has one too."""
    fleet("HUB", "LAPTOP")
    rail = RoomRail(fleet.alert_room, "alert", two_way=False)
    fleet.machines["HUB"] = fleet.node("HUB", alert_rails=[rail])
    fleet.tick()
    return rail


@pytest.mark.parametrize("fault", [Throttled("too many posts", 5), RailDown("the quota is spent")])
def test_what_a_channel_holds_back_is_passed_on_by_a_machine_whose_channel_works(fleet, channel, fault):
    hub, channel.fault = fleet.machines["HUB"], fault
    hub.propose("wipe the first disk", tier=2)
    hub.deny(hub.propose("wipe the second disk", tier=2).id, "not that one")
    name = give_up_a_task(hub)
    rounds(fleet, 5)
    assert [sum(words in line for line in fleet.alerts) for words in ("first disk", "second disk", name)] == [1, 0, 1]


@pytest.mark.parametrize("others_can", [True, False])
def test_a_question_is_not_repeated_after_a_blip_or_where_nobody_could_pass_it_on(fleet, channel, others_can):
    if not others_can:
        fleet.machines["LAPTOP"] = fleet.node("LAPTOP", alert_rails=[])
        fleet.tick()
    channel.cut()
    fleet.machines["HUB"].propose("wipe the disk", tier=2)
    rounds(fleet, 0 if others_can else 2)
    channel.mend()
    rounds(fleet)
    assert sum("wipe the disk" in line for line in fleet.alerts) == 1


@pytest.mark.parametrize("returns_after", range(4))
def test_only_one_machine_asks_while_the_first_ones_channel_comes_back(fleet, channel, returns_after):
    hub, laptop = fleet.machines.values()
    channel.cut()
    hub.propose("wipe the disk", tier=2)
    for number in range(6):
        if number == returns_after:
            channel.mend()
        laptop.propose(f"reindex shard {number}")
        fleet.sync()
        fleet.advance(31)
        assert fleet.tick().count("escalate") == 1


def test_a_machine_whose_ticks_fail_leaves_the_human_to_the_next_until_it_is_mended(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    fleet.tick()
    (key,) = (path for path in fleet.root.rglob("key-*") if "HUB" in str(path) and path.suffix != ".pub")
    laptop.propose("reindex")
    fleet.sync()
    key.rename(hidden := fleet.root / "hidden")
    for _ in range(3):
        fleet.advance(35)
        with pytest.raises(StorageError):
            hub.tick()
        fleet.sync()
        laptop.tick()
    assert ["reindex" in line for line in fleet.alerts] == [True]
    hidden.rename(key)
    fleet.sync()
    fleet.tick()
    laptop.propose("keep the cache")
    fleet.sync()
    fleet.advance(35)
    assert (fleet.tick(laptop), fleet.tick(hub)) == ([], ["escalate"])


def test_a_machine_whose_state_is_damaged_leaves_the_human_to_the_next(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    fleet.tick()
    (pins,) = (path for path in fleet.root.rglob("pins.json") if "HUB" in str(path))
    pins.write_text("{torn")
    laptop.propose("reindex")
    fleet.sync()
    for _ in range(3):
        fleet.advance(35)
        with pytest.raises(BadInput, match="pins"):
            hub.tick()
        fleet.sync()
        laptop.tick()
    assert ["reindex" in line for line in fleet.alerts] == [True]
