"""The floor."""

from support.agents import agents, inject, meet, refusal


def test_the_floor_keeps_agents_quiet_but_not_the_human_or_a_script(fleet):
    api, web, docs = agents(fleet, "HUB/api", "LAPTOP/web", "LAPTOP/docs")
    api.take_floor("migrating the schema")
    fleet.sync()
    held = refusal("floor_held", web.send, "docs", "hello")
    assert (held["holder"], held["reason"]) == ("HUB/api", "migrating the schema")
    refusal("floor_held", web.take_floor, "me too")
    refusal("floor_held", web.task, "HUB", "do this")
    refusal("not_holder", web.drop_floor)
    refusal("not-human", web.clear_floor)
    assert fleet.machines["LAPTOP"].send("ALL", "lunch").delivered

    docs.raise_hand()
    web.raise_hand()
    fleet.sync()
    assert api.floor().hands == ["LAPTOP/docs", "LAPTOP/web"]
    assert api.pass_floor().holder == "LAPTOP/docs"
    fleet.sync()
    assert "passed you the floor" in docs.texts()[-1]
    assert docs.drop_floor().holder is None
    assert web.texts()[-1] == "the floor of ALL is free"
    assert web.send("ALL", "at last").delivered


def test_a_channels_floor_leaves_other_talk_alone(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    meet(fleet, "db", api, web)
    api.take_floor("vacuum", "#db")
    fleet.sync()
    assert refusal("floor_held", web.send, "#db", "hello")["room"] == "#db"
    assert web.send("api", "hello").delivered
    api.leave()
    fleet.sync()
    assert web.floors() == []


def test_the_floor_lasts_while_its_holder_lives_and_no_longer(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    api.take_floor("a long job")
    for _ in range(4):
        fleet.advance(6)
        api.watch(0)
        fleet.sync()
        assert web.floor().holder == "HUB/api"
    fleet.advance(11)
    assert web.take_floor("it has gone").holder == "LAPTOP/web"
    fleet.sync()
    refusal("floor_held", api.send, "ALL", "back again")


def test_two_takes_in_a_partition_leave_one_holder_and_a_clear_beats_a_pass(fleet):
    api, web, docs = agents(fleet, "HUB/api", "LAPTOP/web", "NAS/docs")
    api.take_floor("mine")
    web.take_floor("no, mine")
    fleet.sync()
    (holder,) = {node.floor().holder for node in (api, web, docs)}
    (api if holder == "HUB/api" else web).pass_floor("docs")
    fleet.machines["NAS"].clear_floor()
    fleet.sync()
    assert [node.floor().holder for node in (api, web, docs)] == [None] * 3


def test_an_agents_clear_or_a_take_for_another_does_not_count(fleet):
    (api,) = agents(fleet, "HUB/api")
    api.take_floor("mine")
    inject(fleet, "ROGUE", "FLOOR", agent="x", to="ALL", action="clear", term=5)
    inject(fleet, "ROGUE", "FLOOR", agent="x", to="ALL", action="take", holder="HUB/other", term=6)
    assert api.floor().holder == "HUB/api"
