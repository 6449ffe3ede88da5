"""A clock that is fast or slow, here or on another machine, hides nothing, deletes nothing and cuts no wait short."""

import pytest

from twinrail import Refused

HOUR_S, DAY_S = 3600, 86400
YEAR_S = 365 * DAY_S


def agent(fleet, name, skew_s=0):
    machine, _, own = name.partition("/")
    node = fleet.node(machine, agent=own)
    node.skew_s = skew_s
    node.join()
    return node


@pytest.mark.parametrize("fast_s", [YEAR_S, 3 * DAY_S])
@pytest.mark.parametrize("loses_its_caches", [False, True])
def test_an_agent_that_joined_with_a_fast_clock_gets_its_mail(fleet, fast_s, loses_its_caches):
    hub, _ = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "just before")
    fleet.sync()
    web = agent(fleet, "LAPTOP/web", fast_s)
    for _ in range(60):
        hub.send("HUB", "so that the queue is saved")
    hub.send("LAPTOP", "after")
    fleet.sync()
    assert "after" in web.texts(peek=True)
    web.skew_s = 0
    if loses_its_caches:
        (web.local / "joinings.json").unlink()
    assert web.texts() == ["just before", "after"]


def test_mail_from_a_slow_sender_reaches_a_new_agent_but_old_mail_does_not(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send("ALL", "old news")
    fleet.sync()
    fleet.advance(10 * 24 * 60)
    laptop.tick()
    hub.skew_s = -2 * DAY_S
    hub.send("ALL", "just before")
    fleet.sync()
    laptop.send_many([("LAPTOP/docs", "one"), ("LAPTOP/docs", "two")], force=True)
    web = agent(fleet, "LAPTOP/web")
    hub.skew_s = -5 * DAY_S
    hub.send("LAPTOP", "crossed the joining")
    fleet.sync()
    assert web.texts() == ["just before", "crossed the joining"]


@pytest.mark.parametrize(("sender_s", "joiner_s"), [(-HOUR_S, 0), (0, YEAR_S)])
def test_channel_mail_that_crossed_the_joining_arrives_whatever_the_clocks(fleet, sender_s, joiner_s):
    fleet("HUB", "LAPTOP")
    api, web = agent(fleet, "HUB/api", sender_s), agent(fleet, "LAPTOP/web", joiner_s)
    api.join_channel("shop")
    fleet.sync()
    web.join_channel("shop")
    api.send("#shop", "crossed")
    fleet.sync()
    assert web.texts() == ["crossed"]


@pytest.mark.parametrize(("tier", "action"), [(0, "accept"), (1, "escalate")])
@pytest.mark.parametrize("slow_s", [20 * 60, HOUR_S, YEAR_S])
@pytest.mark.parametrize("set_right", [False, True])
def test_a_slow_proposer_gets_the_whole_wait_and_no_more(fleet, tier, action, slow_s, set_right):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.skew_s = -slow_s
    name = laptop.propose("reindex at 03:30", tier=tier).id
    if set_right:
        laptop.skew_s = 0
        laptop.propose("rename the fleet", tier=2)
    fleet.sync()
    done = []
    for minutes in (0, 29, 2):
        fleet.advance(minutes)
        done.append([each.action for each in hub.tick().actions if each.id == name])
    assert done == [[], [], [action]]


def test_a_slow_classic_proposer_gets_the_whole_wait(fleet):
    (hub,) = fleet("HUB")
    fleet.classic("OLD", "PROPOSE", "p1", subject="reindex", risk_tier=0, ts="2026-01-01T00:00:00Z")
    assert fleet.tick() == []
    fleet.advance(31)
    assert fleet.tick() == ["accept"]


def test_an_arbiter_whose_own_clock_is_fast_waits_too(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.skew_s = DAY_S
    hub.tick()
    laptop.propose("reindex at 03:30", tier=0)
    fleet.sync()
    assert fleet.tick(hub) == []
    fleet.advance(31)
    assert fleet.tick(hub) == ["accept"]


def test_a_slow_senders_task_is_not_chased_at_once_and_the_sender_is_live(fleet):
    hub, laptop, _ = fleet("HUB", "LAPTOP", "GPU1@gpu")
    laptop.skew_s = -30 * DAY_S
    laptop.task("@gpu", "train the ranker")
    fleet.sync()
    assert (fleet.tick(hub), hub.outlook().untaken, hub.ping("LAPTOP").state) == ([], [], "live")
    fleet.advance(31)
    assert (len(hub.outlook().untaken), fleet.tick(hub)) == (1, ["remind"])


def test_a_slow_agent_is_there_and_keeps_its_claim_and_its_floor_for_their_time(fleet):
    fleet("HUB", "LAPTOP")
    api, web = agent(fleet, "HUB/api"), agent(fleet, "LAPTOP/web", -DAY_S)
    web.claim(["src"], minutes=30)
    web.take_floor("a plan")
    fleet.sync()
    assert (api.ping("web").state, [each.path for each in api.claims()]) == ("busy", ["src"])
    with pytest.raises(Refused, match="has claimed src"):
        api.claim(["src/a.py"])
    with pytest.raises(Refused, match="holds the floor"):
        api.send("ALL", "hello")
    fleet.advance(31)
    assert (api.ping("web").state, api.claims(), api.floor().holder) == ("quiet", [], None)


def test_a_slow_agents_hand_stays_up(fleet):
    fleet("HUB", "LAPTOP")
    api, web = agent(fleet, "HUB/api"), agent(fleet, "LAPTOP/web", -DAY_S)
    api.take_floor("a plan")
    fleet.sync()
    web.raise_hand()
    fleet.sync()
    assert api.floor().hands == ["LAPTOP/web"]


def test_the_turn_cap_holds_with_a_slow_agent(fleet):
    fleet("HUB", "LAPTOP", turn_cap=1)
    api, web = agent(fleet, "HUB/api"), agent(fleet, "LAPTOP/web", -DAY_S)
    for sender, to in ((api, "web"), (web, "api")):
        fleet.sync()
        sender.send(to, "and you?")
    fleet.sync()
    with pytest.raises(Refused, match="back and forth"):
        api.send("web", "and you?")


def test_notes_since_shows_a_slow_writers_note(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    first = hub.note("prices are in cents", "shop")
    fleet.sync()
    laptop.skew_s = -DAY_S
    laptop.note("the index is rebuilt", "search")
    fleet.sync()
    assert [each.text for each in hub.notes(since=first.id)] == ["the index is rebuilt"]
    assert len(hub.notes(since="1h")) == 2


@pytest.mark.parametrize(("at_sending_s", "at_tick_s"), [(-YEAR_S, 0), (0, YEAR_S)])
def test_a_handed_over_file_is_not_swept_by_a_wrong_clock(fleet, tmp_path, at_sending_s, at_tick_s):
    hub, _ = fleet("HUB", "LAPTOP")
    (tmp_path / "model.bin").write_bytes(b"weights")
    hub.skew_s = at_sending_s
    hub.handoff(tmp_path / "model.bin", "LAPTOP")
    hub.skew_s = at_tick_s
    hub.tick()
    assert len(list((hub.folder / "_handoff").iterdir())) == 1


@pytest.mark.parametrize(("sender_s", "reader_s"), [(-YEAR_S, 0), (0, YEAR_S)])
def test_a_file_that_is_on_its_way_is_not_given_up_by_a_wrong_clock(fleet, tmp_path, sender_s, reader_s):
    hub, laptop = fleet("HUB", "LAPTOP")
    (tmp_path / "model.bin").write_bytes(b"weights")
    hub.skew_s, laptop.skew_s = sender_s, reader_s
    hub.handoff(tmp_path / "model.bin", "LAPTOP")
    fleet.sync()
    next((laptop.folder / "_handoff").iterdir()).unlink()
    assert laptop.read() == []
    fleet.sync()
    assert laptop.read()[0].file


@pytest.mark.parametrize(("at_sending_s", "at_pruning_s"), [(-YEAR_S, 0), (0, YEAR_S)])
def test_todays_mail_is_not_pruned_by_a_wrong_clock(fleet, at_sending_s, at_pruning_s):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "first")
    hub.skew_s = at_sending_s
    hub.send("LAPTOP", "second")
    fleet.sync()
    laptop.read()
    fleet.sync()
    hub.skew_s = at_pruning_s
    assert hub.archive(prune_messages_days=90).pruned == 0
    assert any("clock" in each for each in hub.warnings) == bool(at_pruning_s)


def test_a_process_with_an_older_view_does_not_make_a_punctual_event_late(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    other = fleet.node("HUB")
    other.pending()
    name = laptop.propose("reindex", tier=0).id
    fleet.sync()
    hub.pending()
    fleet.advance(20)
    other._context.receiver.take_in(other._context.decisions)
    fleet.advance(11)
    assert [each.action for each in hub.tick().actions if each.id == name] == ["accept"]
