"""The monitor with no Syncthing, as on Dropbox or a share: presence is all that it has."""

import json
import threading

import pytest

from support.fleet import RoomRail
from support.shell import python
from twinrail import RailDown


def cron(fleet, *machines, minutes=5):
    """Time passes, all run a pass before anything has travelled, and then they sync. Returns each one's problems."""
    fleet.advance(minutes)
    kinds = [[problem.kind for problem in each.monitor().problems] for each in machines]
    fleet.sync(*machines)
    return kinds


def run_for(fleet, minutes, *machines):
    return [cron(fleet, *machines) for _ in range(minutes // 5)][-1]


def told(fleet, words):
    return [line.partition(" ")[0] for line in fleet.alerts if words in line]


def configured(fleet, name, **changes):
    """The machine again, with other settings."""
    node = fleet.node(name)
    node.settings = node._context.settings = node.settings.replace(**changes)
    return node


@pytest.fixture
def three(fleet):
    machines = fleet("HUB", "ANCHOR", "LAPTOP")
    cron(fleet, *machines)
    return machines


def test_a_healthy_fleet_says_and_posts_nothing(fleet):
    machines = fleet("HUB", "ANCHOR", "LAPTOP", chat=True)
    assert run_for(fleet, 100, *machines) == [[], [], []]
    assert (fleet.room.posts, fleet.alerts) == ([], [])
    assert [each.written("messages") for each in machines] == [[], [], []]


def test_one_machine_tells_of_a_drop_nudges_three_times_reminds_the_human_and_tells_of_the_return(fleet, three):
    hub, anchor, laptop = three
    assert run_for(fleet, 65, hub, anchor) == [[], []]
    assert run_for(fleet, 430, hub, anchor) == [["peer-silent"], ["peer-silent"]]
    assert run_for(fleet, 15, *three) == [[], [], []]
    steps = [(each["step"], each.get("to", []), each.get("human", False)) for each in hub.written("messages")]
    down, nudge, remind = ("down", ["ALL"], True), ("nudge", ["LAPTOP"], False), ("remind", [], True)
    assert steps == [down, nudge, nudge, nudge, remind, remind, ("back", ["ALL"], True)]
    minute = [int(each["ts"][11:13]) * 60 + int(each["ts"][14:16]) for each in hub.written("messages")]
    assert [(each - minute[0]) % 1440 for each in minute[:6]] == [0, 30, 60, 90, 180, 360]
    assert anchor.written("messages") == laptop.written("messages") == []
    assert sum("nudge" in text for text in laptop.texts()) == 3


def test_each_outage_is_told_anew_even_after_the_local_state_is_lost(fleet, three):
    hub, anchor, laptop = three
    for _ in range(3):
        run_for(fleet, 80, hub, anchor)
        hub = hub.lose_state()
        run_for(fleet, 15, hub, anchor, laptop)
    assert told(fleet, "LAPTOP has dropped") == told(fleet, "LAPTOP is back") == ["HUB"] * 3


def test_a_machine_that_is_cut_off_blames_nobody_and_the_next_in_line_tells_of_it(fleet, three):
    hub, anchor, laptop = three
    for _ in range(16):
        alone, rest = cron(fleet, hub), cron(fleet, anchor, laptop, minutes=0)
    assert (alone, rest) == ([["cut-off"]], [["peer-silent"], ["peer-silent"]])
    assert run_for(fleet, 15, *three) == [[], [], []]
    assert (told(fleet, "has dropped"), told(fleet, "HUB is back")) == (["ANCHOR"], ["ANCHOR"])
    assert told(fleet, "HUB is cut off") == told(fleet, "HUB reaches its peers again") == ["HUB"]


def test_the_next_machine_speaks_if_the_first_only_ticks(fleet, three):
    hub, anchor, _ = three
    for _ in range(18):
        hub.tick()
        fleet.sync(hub, anchor)
        cron(fleet, anchor)
        fleet.sync(hub, anchor)
    assert told(fleet, "LAPTOP has dropped") == ["ANCHOR"]


def test_another_machine_carries_on_when_the_one_that_told_dies(fleet):
    hub, anchor, gpu, laptop = fleet("HUB", "ANCHOR", "GPU", "LAPTOP")
    run_for(fleet, 80, hub, anchor, gpu)
    run_for(fleet, 100, anchor, gpu)
    run_for(fleet, 15, anchor, gpu, laptop)
    assert (told(fleet, "LAPTOP has dropped"), told(fleet, "LAPTOP is back")) == (["HUB"], ["ANCHOR"])
    assert sum("nudge" in text for text in laptop.texts()) == 3


def test_a_grace_period_lets_a_short_outage_pass_unannounced(fleet, three):
    hub, anchor, _ = three
    fleet.configure(leader="HUB", grace_min=20)
    assert run_for(fleet, 80, hub, anchor)[0] == ["peer-silent"]
    run_for(fleet, 10, *three)
    assert fleet.alerts == []
    run_for(fleet, 100, hub, anchor)
    assert told(fleet, "LAPTOP has dropped") == ["HUB"]


def test_sleepers_and_machines_never_seen_are_quiet(fleet):
    hub, anchor, laptop, tablet = fleet("HUB", "ANCHOR", "LAPTOP", "TABLET")
    laptop.init(sleeper=True)
    fleet.put("machines.json", json.dumps({"machines": {"tablet": {"sleeper": True}, "planned": {}}}).encode())
    fleet.sync()
    assert run_for(fleet, 200, hub, anchor) == [[], []]
    assert cron(fleet, laptop) == [["cut-off"]]
    run_for(fleet, 15, hub, anchor, laptop)
    assert fleet.alerts == []
    assert [each.written("messages") for each in (hub, anchor, laptop)] == [[], [], []]


def test_an_alert_that_could_not_be_sent_goes_out_later(fleet):
    fleet("HUB", "LAPTOP")
    alerts = RoomRail(fleet.alert_room, "alert", two_way=False)
    hub = fleet.node("HUB", alert_rails=[alerts])
    alerts.cut()
    assert run_for(fleet, 80, hub) == [["rail", "peer-silent"]]
    alerts.mend()
    assert run_for(fleet, 15, hub) == [["peer-silent"]]
    assert told(fleet, "LAPTOP has dropped") == ["HUB"]


def test_overlapping_passes_say_it_once(fleet, three):
    fleet.advance(75)
    three[1].tick()
    fleet.sync(*three[:2])
    threads = [threading.Thread(target=fleet.node("HUB").monitor) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert told(fleet, "LAPTOP has dropped") == ["HUB"]


def test_the_sweeper_runs_at_a_return_and_again_until_it_works(fleet, tmp_path):
    _, laptop = fleet("HUB", "LAPTOP")
    log = tmp_path / "later" / "swept"
    hub = configured(fleet, "HUB", sweeper_cmd=python(f"open({str(log)!r}, 'a').write('x')"))
    assert run_for(fleet, 80, hub) == [["peer-silent"]]
    assert run_for(fleet, 10, hub, laptop) == [["sweeper"], []]
    log.parent.mkdir()
    assert run_for(fleet, 15, hub, laptop) == [[], []]
    assert log.read_text() == "x"


def test_when_the_sync_dies_unseen_both_sides_move_to_the_chat(fleet):
    machines = hub, anchor, laptop = fleet("HUB", "ANCHOR", "LAPTOP", chat=True)
    for _ in range(40):
        rest, alone = cron(fleet, hub, anchor), cron(fleet, laptop, minutes=0)
    assert (rest, alone) == ([["peer-unsynced"], ["peer-unsynced"]], [["cut-off"]])
    assert all(peer.live for each in machines for peer in each.peers())
    hub.send("LAPTOP", "there")
    laptop.send("HUB", "and back")
    assert "there" in laptop.texts() and "and back" in hub.texts()
    assert "not syncing" in laptop.warnings[-1]
    assert run_for(fleet, 15, *machines) == [[], [], []]
    assert [each.rails()[0].status for each in machines] == ["ok"] * 3


def test_a_lost_folder_is_this_machines_own_fault(fleet, three):
    laptop = three[2]
    laptop.lose_folder()
    assert run_for(fleet, 80, laptop) == [["folder"]]
    assert told(fleet, "is gone") == ["LAPTOP"] and not told(fleet, "dropped")


def test_a_peer_whose_clock_is_hours_behind_is_not_taken_for_dead(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.skew_s = -3 * 3600
    assert run_for(fleet, 100, hub, laptop)[0] == []
    assert [each.kind for each in hub.doctor().problems] == ["clock-skew"]


def test_a_gap_wakes_the_human_only_when_it_lasts_and_then_once(fleet, three):
    hub, anchor, laptop = three
    for text in ("one", "two", "three"):
        laptop.send("HUB", text)
    first, _, third = laptop.shard("messages").read_bytes().splitlines(keepends=True)
    for each in (hub, anchor):
        each.shard("messages", "LAPTOP").parent.mkdir(exist_ok=True)
        each.shard("messages", "LAPTOP").write_bytes(first + third)
    assert run_for(fleet, 10, hub, anchor) == [[], []]
    assert run_for(fleet, 40, hub, anchor) == [["gap"], ["gap"]]
    assert told(fleet, "gap in LAPTOP's") == ["HUB"]


def test_broken_settings_are_told_once_and_so_is_their_repair(fleet, three):
    fleet.put("_decisions/consensus.json", b'{"leader": "HUB",}')
    assert run_for(fleet, 30, *three) == [["settings"]] * 3
    fleet.configure(leader="HUB")
    assert run_for(fleet, 10, *three) == [[], [], []]
    assert len(told(fleet, "line 1, column")) == len(told(fleet, "can be read again")) == 1


def test_a_dry_pass_reports_and_posts_nothing(fleet):
    fleet("HUB", "LAPTOP")
    assert run_for(fleet, 80, configured(fleet, "HUB", dry=True)) == [["peer-silent"]]
    assert fleet.alerts == []


def test_the_arbiter_role_is_announced_once_each_way(fleet, three):
    hub, anchor, laptop = three
    for machines in ([anchor, laptop], three, [anchor, laptop], three):
        for _ in range(20):
            fleet.advance(5)
            fleet.tick(*machines)
    moves, returns = "the arbiter role moves to ANCHOR: no sign of HUB for 70 min", "the arbiter role returns to HUB"
    assert laptop.texts() == [moves, returns, moves, returns]
    assert [len(each.written("messages")) for each in (hub, anchor)] == [2, 2]


def test_in_a_fleet_of_two_the_peer_has_dropped_and_nothing_says_that_this_machine_is_cut_off(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    assert run_for(fleet, 80, hub) == [["peer-silent"]]
    assert hub.warnings == ["the folder was not syncing when last checked: nothing came from LAPTOP"]


def test_peers_that_fall_silent_together_are_told_of_together_and_so_is_their_return(fleet):
    names = [f"RACK{number:02}" for number in range(8)]
    hub, anchor, *rack = fleet("HUB", "ANCHOR", *names)
    fleet.advance(30)
    rack[-1].tick()
    fleet.sync()
    for minutes in (45, 30, 30, 30, 30, 30, 30, 30):
        fleet.advance(minutes)
        anchor.tick()
        fleet.sync(hub, anchor)
        cron(fleet, hub, minutes=0)
    fleet.tick(*rack)
    fleet.sync()
    hub.monitor()
    steps = [each for each in hub.written("messages") if "step" in each]
    said = [each for each in steps if each["step"] != "nudge"]
    assert [(each["step"], len(each["topics"])) for each in said] == [
        ("down", 7),
        ("down", 1),
        ("remind", 8),
        ("back", 8),
    ]
    assert all(name in fleet.alerts[-1] for name in names)
    assert len(steps) - len(said) == 6
    fleet.sync()
    assert [sum("nudge" in text for text in each.texts()) for each in (rack[3], rack[-1], anchor)] == [3, 3, 0]


def test_a_chat_that_is_down_for_all_calls_the_human_once_and_another_fault_again(fleet):
    machines = fleet("HUB", "ANCHOR", "LAPTOP", "GPU", chat=True)
    for each in machines:
        each.chat.cut()
    machines[-1].chat.fault = RailDown("the token is wrong")
    for _ in range(8):
        cron(fleet, *machines, minutes=30)
    assert (told(fleet, "the cable is cut"), told(fleet, "the token is wrong")) == (["HUB"], ["GPU"])
