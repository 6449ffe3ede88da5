import threading

import pytest

from support.fleet import Room, RoomRail
from twinrail import Parcel, Rail, Throttled
from twinrail.rails.bookmark import forget_bookmark
from twinrail.system.files import Files
from twinrail.system.local_state import State


def one_way(fleet, name="HUB"):
    chat = RoomRail(Room(), two_way=False)
    return fleet.node(name, rails=[chat]), chat


def test_a_chat_line_says_who_to_whom_what_and_the_id(fleet):
    fleet("HUB", "LAPTOP")
    hub, chat = one_way(fleet)
    sent, decision = hub.send("LAPTOP", "two\nlines"), hub.propose("reindex")
    assert sent.rails == {"folder": "ok", "chat": "ok"}
    assert chat.room.lines == [
        f"HUB -> LAPTOP: two lines #{sent.id[:8]}",
        f'HUB -> ALL: PROPOSE tier 1 "reindex" #{decision.id[:8]}',
    ]


def test_a_newly_added_rail_is_not_sent_the_history(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    assert hub.send("LAPTOP", "old").rails == {"folder": "ok", "chat": "off"}
    hub, chat = one_way(fleet)
    hub.send("LAPTOP", "new")
    assert [line.split()[3] for line in chat.room.lines] == ["new"]


def test_a_dead_chat_is_announced_once_on_the_folder_and_catches_up_in_one_post(fleet):
    _, laptop = fleet("HUB", "LAPTOP")
    hub, chat = one_way(fleet)
    chat.cut()
    assert [hub.send("LAPTOP", text).rails["chat"] for text in "abcde"] == ["down"] * 5
    assert chat.calls == 3, "back-off starts after three failures in a row"
    chat.mend()
    fleet.advance(1)
    hub.tick()
    hub.tick()
    fleet.sync()
    notices = [each.text for each in laptop.read() if each.kind == "notice"]
    assert [("is down" in each, "is back" in each) for each in notices] == [(True, False), (False, True)]
    assert (len(chat.room.posts), [line.split()[3] for line in chat.room.lines]) == (1, list("abcde"))


@pytest.mark.parametrize("unmounted", [False, True])
def test_a_missing_folder_is_not_made_anew_and_is_announced_once_on_the_chat(fleet, unmounted):
    _, laptop = fleet("HUB", "LAPTOP@gpu")
    hub, chat = one_way(fleet)
    hub.peers()
    hub.lose_folder()
    if unmounted:
        hub.folder.mkdir()
    assert [hub.send("@gpu", text).rails for text in "ab"] == [{"folder": "down", "chat": "ok"}] * 2
    name = hub.propose("reindex").id
    hub.tick()
    assert (list(hub.folder.glob("*")), hub.rails()[0].behind) == ([], 4)
    if unmounted:
        hub.folder.rmdir()
    hub.regain_folder()
    hub.tick()
    hub.tick()
    fleet.sync()
    assert laptop.texts() == ["a", "b"]
    assert laptop.status(name).status == "proposed"
    assert [sum(f"folder rail is {word}" in line for line in chat.room.lines) for word in ("down", "back")] == [1, 1]


def test_a_throttled_rail_is_behind_not_down(fleet):
    _, laptop = fleet("HUB", "LAPTOP")
    hub, chat = one_way(fleet)
    chat.fault = Throttled("too many posts", 120)
    hub.send("LAPTOP", "a")
    chat.mend()
    hub.send("LAPTOP", "b")
    assert (chat.calls, [(each.status, each.behind) for each in hub.rails() if each.name == "chat"]) == (1, [("ok", 2)])
    fleet.advance(3)
    hub.tick()
    fleet.sync()
    assert (len(chat.room.lines), laptop.texts()) == (2, ["a", "b"])


def test_an_alert_that_could_not_be_sent_is_sent_later_and_the_channel_holds_nothing_else(fleet):
    fleet("HUB", "LAPTOP")
    pager = RoomRail(Room(), "alert", two_way=False)
    hub = fleet.node("HUB", alert_rails=[pager])
    pager.cut()
    hub.propose("rename the project", tier=2)
    assert hub.send("LAPTOP", "hello").rails == {"folder": "ok", "chat": "off"}
    pager.mend()
    hub.tick()
    assert ["rename the project" in line for line in pager.room.lines] == [True]


def test_a_decision_and_a_task_complete_with_every_folder_dead_and_nothing_shows_twice_later(fleet):
    hub, laptop = fleet("HUB", "LAPTOP@gpu", chat=True, timeout_min=5)
    for machine in (hub, laptop):
        machine.peers()
        machine.lose_folder()
    name = hub.propose("reindex").id
    laptop.accept(name)
    hub.commit(name)
    laptop.verify(name, "12 rows")
    assert hub.verify(name, "3 hits").done
    assert hub.status(name).events[0].fields["rules"]["timeout_min"] == 5
    task = hub.task("@gpu", "train").id
    assert "train" in laptop.texts()
    laptop.result(task, "trained", evidence="loss 0.2")
    assert hub.status(task).status == "done"
    for machine in (hub, laptop):
        machine.regain_folder()
    fleet.tick()
    assert "train" not in laptop.texts()
    assert (len(laptop.status(name).events), laptop.problems()) == (5, [])


def test_tick_reads_the_chat_when_the_sync_has_stopped_and_read_does_not(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.send("LAPTOP", "hello")
    assert laptop.texts() == []
    laptop.tick()
    calls = laptop.chat.calls
    assert (laptop.texts(), laptop.chat.calls) == (["hello"], calls)


def test_watch_reads_the_chat(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.send("LAPTOP", "hello")
    assert [each.text for each in laptop.watch(0)] == ["hello"]


def test_an_idle_machine_stays_live_over_the_chat_while_the_folder_is_dead_and_posts_nothing_otherwise(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    fleet.tick()
    assert fleet.room.posts == []
    hub.lose_folder()
    for _ in range(20):
        fleet.advance(5)
        fleet.tick()
    assert laptop.tick().arbiter == "HUB"
    assert len(fleet.room.posts) <= 6


def test_what_comes_off_a_rail_passes_the_same_checks(fleet):
    hub, _ = fleet("HUB", "LAPTOP", chat=True)
    fleet.room.posts.append([Parcel("decisions", b"[1]"), Parcel("presence", b"[1]"), Parcel("../x", b"{}")])
    hub.tick()
    assert hub.decisions(all=True) == []
    assert "from the chat rail is skipped" in hub.warnings[-1]


def test_with_no_chat_the_human_hears_of_a_dead_folder(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    hub.lose_folder()
    hub.tick()
    hub.tick()
    assert ["folder rail is down" in line for line in fleet.alerts] == [True]


def test_a_rail_that_stays_throttled_is_down_until_a_post_gets_through(fleet):
    fleet("HUB", "LAPTOP")
    hub, chat = one_way(fleet)
    chat.fault = Throttled("too many posts", 5)
    hub.send("LAPTOP", "a")
    assert (hub.monitor().problems, hub.rails()[1].status) == ([], "ok")
    fleet.advance(5)
    for report in (hub.monitor(), hub.doctor()):
        assert ["stays throttled" in each.what for each in report.problems if each.kind == "rail"] == [True]
    assert hub.rails()[1].status == "down"
    chat.mend()
    fleet.advance(5)
    assert (hub.monitor().problems, hub.rails()[1].status, len(chat.room.lines)) == ([], "ok", 1)


def test_rails_that_keep_time_still_work_side_by_side_and_one_of_them_in_the_callers_thread(fleet):
    together, caller, threads = threading.Barrier(3), threading.get_ident(), set()

    class Meeting(Rail):
        def __init__(self, name, keeps_time):
            self.name, self.keeps_time = name, keeps_time

        def push(self, parcels, memo, timeout_s):
            together.wait(30)
            threads.add((self.name, threading.get_ident() == caller))
            return len(parcels)

    fleet("HUB", "LAPTOP")
    hub = fleet.node("HUB", rails=[Meeting("a", False), Meeting("b", True), Meeting("c", True)], alert_rails=[])
    assert set(hub.send("LAPTOP", "hello").rails.values()) == {"ok"}
    assert threads == {("a", False), ("b", True), ("c", False)}


def test_a_rail_whose_bookmark_another_process_removed_is_given_the_next_event(fleet):
    fleet("HUB", "LAPTOP")
    hub, chat = one_way(fleet)
    hub.send("LAPTOP", "a")
    forget_bookmark(State(Files(), hub.settings.local_folder), "chat", keep_backlog=False)
    hub.send("LAPTOP", "b")
    assert [line.split()[3] for line in chat.room.lines] == ["a", "b"]
