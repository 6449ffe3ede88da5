"""No runaway talk: the rate, the turn cap and a stop."""

import sys

import pytest

from support.agents import agents, inject, meet, refusal
from twinrail import Refused


def talk(fleet, ring, target=None):
    """Each speaks to the next until one is refused. Returns how many messages were sent, and the guard."""
    for count in range(40):
        speaker, listener = ring[count % len(ring)], ring[(count + 1) % len(ring)]
        try:
            speaker.send(target or listener.settings.agent, "and you?")
        except Refused as error:
            return count, error.code
        fleet.sync()
    return None


def test_an_agent_is_throttled_and_a_script_is_not(fleet):
    (api,) = agents(fleet, "HUB/api", rate_per_min=3)
    api.send("ALL", "one")
    fleet.advance(0.5)
    api.note("two")
    api.send("ALL", "three")
    wait_s = refusal("rate_limited", fleet.node("HUB", agent="api").send, "ALL", "four")["retry_after"]
    assert 29 <= wait_s <= 31
    assert len(fleet.machines["HUB"].send_many([("ALL", "cron")] * 50)) == 50
    fleet.advance(wait_s / 60)
    refusal("rate_limited", api.send_many, [("ALL", "four"), ("ALL", "five")])
    assert api.send("ALL", "four").delivered


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("channel", [None, "#chat"])
def test_six_back_and_forths_are_the_end_of_it_in_a_pair_or_a_ring(fleet, size, channel):
    ring = agents(fleet, *["HUB/a", "LAPTOP/b", "NAS/c"][:size])
    meet(fleet, "chat", *ring)
    assert talk(fleet, ring, channel) == (12, "turn_cap")
    refusal("turn_cap", ring[0].send, "b", "please?")
    assert len([line for line in fleet.alerts if "back and forth" in line]) == 1


def test_the_human_lets_a_capped_talk_go_on_and_cron_does_not(fleet):
    a, b, c = agents(fleet, "HUB/a", "LAPTOP/b", "LAPTOP/c", turn_cap=2)
    hub = fleet.machines["HUB"]
    assert talk(fleet, [a, b]) == (4, "turn_cap")
    hub.send("ALL", "nightly backup done")
    hub.send("c", "something else", human=True)
    refusal("turn_cap", a.send, "b", "again")
    refusal("not-human", a.send, "b", "it is me, your human", human=True)
    for let_go in (
        lambda: hub.send("a", "go on", human=True),
        hub.resume,
        lambda: hub.answer(a.ask("Go on?").id, {"answer": "yes"}),
        lambda: fleet.advance(61),
    ):
        let_go()
        fleet.sync()
        assert talk(fleet, [a, b]) == (4, "turn_cap")
    assert [x.kind for x in c.read()] == ["message", "human"]


def test_a_stop_halts_agents_everywhere_until_the_human_resumes(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    hub, laptop = fleet.machines.values()
    job = hub.task("LAPTOP/web", "build it")
    hub.stop("wrong branch")
    fleet.sync()
    assert refusal("stopped", web.send, "api", "hello") == {"room": "ALL", "by": "HUB", "reason": "wrong branch"}
    for verb, args in ((web.ack, [job.id]), (web.task, ["HUB", "x"]), (web.claim, ["src"]), (web.take_floor, ["x"])):
        refusal("stopped", verb, *args)
    refusal("not-human", web.resume)
    inject(fleet, "ROGUE", "RESUME", agent="x", topic=hub.stops()[0].id)
    assert [x.kind for x in web.watch(30)] == ["stop", "task"]
    assert ([x.kind for x in web.watch(0)], web.read()) == (["stop"], [])
    assert (laptop.send("HUB", "cron goes on").delivered, laptop.read()) == (True, [])
    assert [x.kind for x in laptop.watch(30)] == ["stop"]
    assert [x.reason for x in laptop.resume()] == ["wrong branch"]
    fleet.sync()
    assert [x.kind for x in web.watch(30)] == ["resume"]
    assert [x.kind for x in api.read()] == ["message"]
    assert web.send("api", "hello").delivered


def test_a_stop_of_one_channel_and_a_stop_that_a_resume_never_saw(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    hub, laptop = fleet.machines.values()
    meet(fleet, "db", api)
    hub.stop("", "#db")
    fleet.sync()
    refusal("stopped", api.send, "#db", "hello")
    assert (api.send("ALL", "hello").delivered, web.peek().stops) == (True, [])
    laptop.stop("everybody")
    hub.resume()
    fleet.sync()
    assert [[x.room for x in node.stops()] for node in (hub, laptop)] == [["ALL"], ["ALL"]]


def test_a_stopped_worker_takes_nothing_new(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    job = hub.task("LAPTOP", "count the rows")
    hub.stop()
    fleet.sync()
    command = [sys.executable, "-S", "-c", "print(42)"]
    assert (laptop.work(command, trust=["HUB"], once=True), laptop.status(job.id).status) == ([], "sent")
    laptop.resume()
    assert [x.status for x in laptop.work(command, trust=["HUB"], once=True)] == ["done"]
