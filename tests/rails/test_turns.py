"""A machine asks a rail for news once, however many of its processes wait."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from support.fleet import RoomRail
from support.ntfy_server import ntfy_server
from support.syncthing import wait_for
from twinrail import Node, Settings, Throttled
from twinrail.rails.chat.ntfy import NtfyRail
from twinrail.rails.cursor import Turns
from twinrail.system.files import Files
from twinrail.system.local_state import State


class Counted(RoomRail):
    def __init__(self, room, poll_every_s):
        super().__init__(room)
        self.read_at, self._every_s = [], poll_every_s

    @property
    def poll_every_s(self):
        return self._every_s

    def pull(self, memo, timeout_s):
        self.read_at.append(time.monotonic())
        return super().pull(memo, timeout_s)


@pytest.fixture
def tries(monkeypatch):
    """How often each node has tried to take a turn."""
    counts, take = Counter(), Turns.take
    monkeypatch.setattr(Turns, "take", lambda turns, *given: counts.update([turns]) or take(turns, *given))
    return counts


@pytest.mark.parametrize("folder", ["works", "is gone"])
def test_six_agents_that_wait_share_each_read_and_all_hear_what_it_brings(fleet, monkeypatch, tries, folder):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    clock = SimpleNamespace(now_s=fleet.now_s, time=lambda: clock.now_s, monotonic=time.monotonic)
    monkeypatch.setattr("twinrail.rails.cursor.time", clock)
    chat = Counted(fleet.room, 0.5)
    agents = [fleet.node("LAPTOP", agent=f"agent{number}", rails=[chat]) for number in range(6)]
    for agent in agents:
        agent.read()
    if folder == "is gone":
        laptop.lose_folder()
    with ThreadPoolExecutor(6) as pool:
        waits = [pool.submit(agent.watch, 30) for agent in agents]
        wait_for(lambda: len(tries) == 6 and min(tries.copy().values()) >= 2)
        assert len(chat.read_at) == 1
        hub.send("ALL", "lunch")
        clock.now_s += 1
        assert all("lunch" in [each.text for each in wait.result()] for wait in waits)
    assert len(chat.read_at) == 2


def test_a_wait_that_is_shorter_than_a_turn_still_reads(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    for text in ("one", "two"):
        hub.send("LAPTOP", text)
        assert text in [each.text for each in laptop.watch(0)]


@pytest.mark.parametrize(("has", "most_s"), [({"reply_every_s": 0.75}, 0.75), ({"has_buttons": True}, 0.5)])
def test_while_a_reply_is_awaited_the_next_look_comes_sooner(fleet, tmp_path, has, most_s):
    vars(chat := Counted(fleet.room, 600)).update(has)
    turns = Turns(chat, State(Files(), str(tmp_path)), bool)
    assert turns.take(600) and turns.left_s(600) > 60
    turns.awaits_reply = True
    assert turns.left_s(600) <= most_s
    assert not (chat.has_buttons and turns.take(600)), "a look for a press is no read"


def test_once_a_service_throttles_a_waiting_machine_posts_first_and_asks_less_often(fleet):
    fleet("HUB", "LAPTOP")
    chat = Counted(fleet.room, 0.2)
    hub = fleet.node("HUB", rails=[chat])
    chat.fault = Throttled("too many requests", 0)
    hub.send("LAPTOP", "held back")
    chat.mend()
    # A turn counts from when it is taken, and the post lies between that and the first read.
    began = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        wait = pool.submit(hub.watch, 30)
        wait_for(lambda: len(chat.read_at) >= 2)
        fleet.node("HUB", rails=[]).send("HUB", "enough")
        wait.result()
    assert "held back" in fleet.room.lines[0]
    assert chat.read_at[1] - began > 0.6


def test_waiting_agents_leave_ntfys_default_allowance_to_the_sends(tmp_path, monkeypatch):
    """Twelve waits that each asked for themselves, even once, would take what the last sends need."""
    reads, fetch = [], NtfyRail.fetch
    monkeypatch.setattr(NtfyRail, "fetch", lambda *given: reads.append(1) or fetch(*given))

    def node(agent=""):
        return Node(Settings("HUB", tmp_path / "bus", tmp_path / "state", agent))

    def wait(number):
        with node(f"agent{number}") as agent:
            return agent.watch(60)

    with ntfy_server(request_burst=None) as server, node() as hub, ThreadPoolExecutor(12) as pool:
        hub.add_rail(server.room().url("HUB"))
        reads.clear()
        waits = [pool.submit(wait, number) for number in range(12)]
        wait_for(lambda: reads)
        sent = [hub.send("LAPTOP", f"number {number}", force=True).rails["ntfy"] for number in range(48)]
        asked = len(reads)
        hub.send("ALL", "that is all")
        assert all(each.result() for each in waits)
    assert sent == ["ok"] * 48
    assert asked < 6
