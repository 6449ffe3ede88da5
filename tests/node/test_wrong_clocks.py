"""A clock that is fast or slow, here or on another machine, hides nothing, deletes nothing and cuts no wait short."""

import errno
import os
import shutil
import time

import pytest

from twinrail import Files, Node, Refused, Settings, StorageError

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


@pytest.mark.parametrize("fast_s", [HOUR_S, YEAR_S])
def test_a_claim_from_a_fast_clock_lasts_its_minutes_and_no_longer(fleet, fast_s):
    hub, _ = fleet("HUB", "LAPTOP")
    api, web = agent(fleet, "HUB/api"), agent(fleet, "LAPTOP/web", fast_s)
    web.claim(["src"], minutes=30)
    fleet.sync()
    hub.tick()
    fleet.advance(29)
    with pytest.raises(Refused, match="until 2026-09-21T14:43Z"):
        api.claim(["src/a.py"])
    assert [each.expires[:16] for each in api.claims()] == ["2026-09-21T14:43"]
    fleet.advance(2)
    assert api.claims() == []
    api.claim(["src/a.py"])
    assert (fleet.tick(hub), [each.path for each in api.claims()]) == ([], ["src/a.py"])


@pytest.mark.parametrize("fast", ["HUB", "LAPTOP"])
def test_a_fast_clock_does_not_keep_a_fetched_file_in_the_folder(fleet, tmp_path, fast):
    hub, laptop = fleet("HUB", "LAPTOP")
    (tmp_path / "model.bin").write_bytes(b"weights")
    fleet.machines[fast].skew_s = YEAR_S
    fleet.tick()
    hub.handoff(tmp_path / "model.bin", "LAPTOP")
    hub.skew_s = laptop.skew_s = 0
    fleet.sync()
    assert laptop.read()[0].file
    kept = []
    for days in (0, 29, 2):
        fleet.advance(days * 24 * 60)
        fleet.tick(laptop), fleet.sync(), hub.tick()
        kept.append(len(list((hub.folder / "_handoff").iterdir())))
    assert kept == [1, 1, 0]


def test_the_file_of_a_handoff_that_could_not_be_stored_is_swept_in_its_time(fleet, tmp_path):
    class FullJournal(Files):
        def append(self, path, data, *, durable=False):
            raise OSError(errno.ENOSPC, "No space left on device")

    hub, _ = fleet("HUB", "LAPTOP")
    (tmp_path / "model.bin").write_bytes(b"weights")
    with pytest.raises(StorageError):
        fleet.node("HUB", files=FullJournal()).handoff(tmp_path / "model.bin", "LAPTOP")
    fleet.advance(31 * 24 * 60)
    hub.tick()
    assert list((hub.folder / "_handoff").iterdir()) == []


@pytest.fixture
def present(fleet, monkeypatch):
    """The fleet's time is the system's: files bear it, and `fleet.advance` moves the monotonic clock with it."""
    fleet.now_s, fleet.jumped_s, fleet.changed = time.time(), 0.0, {}
    sync = fleet.sync

    def sync_and_note(*among):
        sync(*among)
        for path in fleet.root.rglob("log-*"):
            if fleet.changed.get(str(path), (None,))[0] != path.stat().st_size:
                fleet.changed[str(path)] = path.stat().st_size, fleet.now_s

    monkeypatch.setattr(fleet, "sync", sync_and_note)
    monkeypatch.setattr("twinrail.fleet.sightings.system_s", lambda: fleet.now_s)
    monkeypatch.setattr("twinrail.fleet.sightings.running_s", lambda: fleet.now_s - fleet.jumped_s)
    monkeypatch.setattr("twinrail.ledger.ledger.changed_s", lambda path: fleet.changed[path][1])
    return fleet


def actions_after(fleet, node, *minutes):
    done = []
    for each in minutes:
        fleet.advance(each)
        done.append([each.action for each in node.tick().actions])
    return done


@pytest.mark.parametrize("arbiter", ["asleep", "new", "without its arrivals"])
def test_a_real_tick_does_not_settle_what_a_slow_clock_has_just_proposed(shell, arbiter):
    def node(name, ago_s):
        settings = Settings(name, shell.bus, shell.home / "state")
        return Node(settings, clock=lambda: time.time() - ago_s, rails=[], alert_rails=[])

    shell.env["TWINRAIL_STATE_DIR"] = shell.home / "state"
    with node("HUB", 2 * HOUR_S) as hub, node("LAPTOP", HOUR_S) as laptop:
        laptop.init()
        shell.configure(leader="HUB")
        if arbiter != "new":
            hub.init()
        if arbiter == "without its arrivals":
            os.remove(os.path.join(hub.settings.local_folder, "decisions.arrivals.json"))
        laptop.propose("reindex at 03:30", tier=0)
    assert shell.json("HUB", "tick")["actions"] == []
    with node("HUB", -31 * 60) as hub:
        assert [each.reason for each in hub.tick().actions] == ["as arbiter: unopposed for 31 min"]


def test_a_new_arbiter_vouches_for_no_time_before_it_was_installed(fleet):
    (laptop,) = fleet("LAPTOP", leader="HUB")
    laptop.skew_s = -HOUR_S
    laptop.propose("reindex at 03:30", tier=0)
    fleet.machines["HUB"] = hub = fleet.node("HUB")
    shutil.copytree(laptop.folder, hub.folder)
    hub.init()
    assert actions_after(fleet, hub, 0, 29, 2) == [[], [], ["accept"]]


def test_a_clock_that_was_seen_to_be_slow_is_doubted_after_a_sleep(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.skew_s = -HOUR_S
    laptop.send("HUB", "hello")
    fleet.sync()
    hub.read()
    fleet.advance(120)
    laptop.propose("reindex at 03:30", tier=0)
    fleet.sync()
    assert actions_after(fleet, hub, 0, 29, 2) == [[], [], ["accept"]]


def test_a_proposal_that_has_lain_in_the_folder_for_its_time_is_settled_by_the_first_tick(present):
    hub, laptop = present("HUB", "LAPTOP")
    present.advance(120)
    laptop.propose("reindex at 03:30", tier=0)
    present.sync()
    assert (actions_after(present, hub, 31), hub.warnings) == ([["accept"]], [])


def test_a_busy_proposer_does_not_start_the_wait_again(present):
    hub, laptop = present("HUB", "LAPTOP")
    present.advance(120)
    laptop.skew_s = -HOUR_S
    laptop.propose("reindex at 03:30", tier=0)
    present.sync()
    assert actions_after(present, hub, 10, 19) == [[], []]
    laptop.propose("rename the fleet", tier=0)
    present.sync()
    assert actions_after(present, hub, 2) == [["accept"]]


def test_a_proposal_that_came_by_chat_is_not_dated_by_the_shard(present):
    hub, laptop = present("HUB", "LAPTOP", chat=True)
    laptop.propose("rename the fleet", tier=2)
    present.sync()
    present.advance(120)
    laptop.skew_s = -HOUR_S
    laptop.propose("reindex at 03:30", tier=0)
    assert actions_after(present, hub, 0, 29, 2) == [[], [], ["accept"]]


@pytest.mark.parametrize(("tier", "action"), [(0, "accept"), (1, "escalate"), (None, "remind")])
def test_a_jump_of_this_clock_ends_no_wait(present, tier, action):
    hub, laptop = present("HUB", "LAPTOP")
    hub.task("LAPTOP", "train the ranker") if tier is None else laptop.propose("reindex at 03:30", tier=tier)
    present.sync()
    assert actions_after(present, hub, 10) == [[]]
    present.jumped_s = DAY_S
    assert actions_after(present, hub, 24 * 60, 4, 17) == [[], [], [action]]


def test_a_machine_that_starts_anew_for_every_tick_still_ends_a_wait(present):
    hub, laptop = present("HUB", "LAPTOP")
    laptop.propose("reindex at 03:30", tier=0)
    present.sync()
    done = []
    for _ in range(3):
        present.jumped_s += 20 * 60
        done += actions_after(present, hub, 20)
    assert done == [[], [], ["accept"]]
