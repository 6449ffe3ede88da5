"""An event that its verb would have refused does not count, and whatever a verb can write does."""

import itertools

import pytest

from support.agents import agents, meet, refusal
from twinrail.protocol.event_types import ChannelTopic, ClaimEvent, FloorEvent, Hand, Lost, Member, Release, Renew
from twinrail.protocol.events import MESSAGES


def unchecked(node, kind, **fields):
    """An event of this agent that no verb has checked. It reaches every machine."""
    with node._context.write(MESSAGES) as tx:
        (event,) = tx.add(kind(agent=node.settings.agent, **fields))
    node.fleet.sync()
    return event


def everywhere(fleet, question):
    """The one answer that every machine gives, also from a new index."""
    fleet.sync()
    answers = [question(machine) for machine in fleet.machines.values()]
    for node in fleet.nodes:
        node.close()
    for machine in fleet.machines.values():
        machine.lose_index()
        answers.append(question(machine))
    assert answers == answers[:1] * len(answers)
    return answers[0]


def holder(fleet, room="ALL"):
    return everywhere(fleet, lambda machine: machine.floor(room).holder)


def hands(fleet, room="ALL"):
    return everywhere(fleet, lambda machine: machine.floor(room).hands)


def claimed(fleet):
    return everywhere(fleet, lambda machine: [(each.holder, each.path) for each in machine.claims()])


@pytest.fixture
def trio(fleet):
    """`api` and `docs` share a machine."""
    return agents(fleet, "HUB/api", "LAPTOP/web", "HUB/docs")


@pytest.mark.parametrize("intruder", [1, 2])
@pytest.mark.parametrize("term", [2, 3, 10**9])
@pytest.mark.parametrize("action", ["drop", "pass", "take"])
def test_nobody_else_ends_a_running_lease(fleet, trio, action, term, intruder):
    api, other = trio[0], trio[intruder]
    api.take_floor("mine")
    fleet.sync()
    name = other.whoami().name
    unchecked(other, FloorEvent, to="ALL", action=action, term=term, holder="" if action == "drop" else name)
    assert holder(fleet) == "HUB/api"
    api.drop_floor()
    assert holder(fleet) is None
    assert other.take_floor("my turn").holder == holder(fleet) == name


def test_what_builds_on_an_uncounted_change_does_not_count_either(fleet, trio):
    api, web, _ = trio
    api.take_floor("mine")
    fleet.sync()
    for term in range(2, 12, 2):
        unchecked(web, FloorEvent, to="ALL", action="drop", term=term)
        unchecked(web, FloorEvent, to="ALL", action="take", term=term + 1, holder="LAPTOP/web")
    assert holder(fleet) == "HUB/api"


def test_no_heap_of_high_terms_takes_a_free_floor_or_hides_the_holder(fleet, trio):
    api, web, _ = trio
    with web._context.write(MESSAGES) as tx:
        for term in range(100, 200, 2):
            tx.add(FloorEvent(agent="web", to="ALL", action="take", term=term, holder="LAPTOP/web"))
    assert holder(fleet) is None
    api.take_floor("mine")
    assert holder(fleet) == "HUB/api"


def test_a_take_is_held_to_the_renewals_on_its_own_machine(fleet, trio):
    api, _, docs = trio
    api.take_floor("a long job")
    for _ in range(2):
        fleet.advance(6)
        api.set_activity("busy")
    unchecked(docs, FloorEvent, to="ALL", action="take", term=2, holder="HUB/docs")
    assert holder(fleet) == "HUB/api"


def test_only_the_holder_renews(fleet, trio):
    api, _, docs = trio
    api.take_floor("mine")
    grant = api.written("messages")[-1]["event_id"]
    fleet.advance(9)
    unchecked(docs, Renew, floor=grant)
    fleet.advance(2)
    assert holder(fleet) is None


@pytest.mark.parametrize("ahead_s", [-3600, -300, 0, 300, 3600])
def test_a_take_after_the_lease_counts_whatever_the_clocks_say(fleet, ahead_s):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    api.skew_s = ahead_s
    api.take_floor("mine")
    fleet.sync()
    web.floor()
    fleet.advance(10.1)
    web.take_floor("it has gone")
    fleet.sync()
    assert web.floor().holder == "LAPTOP/web"
    # To a clock that is an hour ahead, the new lease has already run out.
    assert api.floor().holder == (None if ahead_s == 3600 else "LAPTOP/web")


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_what_crossed_in_a_partition_counts_in_any_order_of_arrival(fleet, order):
    *writers, observer = agents(fleet, "HUB/api", "LAPTOP/web", "NAS/docs", "PI/eye")
    api, web, docs = writers
    api.take_floor("mine")
    web.take_floor("no, mine")
    fleet.sync(web, docs)
    for _ in range(2):
        fleet.advance(6)
        api.set_activity("busy")
        web.set_activity("busy")
    docs.take_floor("no renewal has reached me")
    docs.pass_floor("web")
    for index in order:
        fleet.sync(writers[index], observer)
        observer.floor()
    assert holder(fleet) == "LAPTOP/web"


def test_asking_for_the_holder_reads_no_more_as_the_floor_changes_hands(fleet, monkeypatch):
    (api,) = agents(fleet, "HUB/api", rate_per_min=1000)
    files, lines, costs = api._context.files, [], []
    read_spans = files.read_spans
    monkeypatch.setattr(files, "read_spans", lambda path, spans: lines.extend(spans) or read_spans(path, spans))
    for _ in range(2):
        for _ in range(20):
            api.drop_floor()
            api.take_floor("again")
        api.floor()
        lines.clear()
        assert api.floor().holder == "HUB/api"
        costs.append(len(lines))
    assert 0 < costs[0] == costs[1]


def test_a_hand_is_raised_by_its_owner_and_lowered_by_it_or_with_the_floor(fleet, trio):
    api, web, docs = trio
    docs.take_floor("first")
    docs.drop_floor()
    api.take_floor("mine")
    unchecked(docs, Hand, to="ALL", who="LAPTOP/web", up=True)
    assert hands(fleet) == []
    web.raise_hand()
    fleet.sync()
    for other in (docs, api):
        unchecked(other, Hand, to="ALL", who="LAPTOP/web")
    assert hands(fleet) == ["LAPTOP/web"]
    api.drop_floor()
    api.take_floor("again")
    assert hands(fleet) == []
    web.raise_hand()
    web.leave()
    assert hands(fleet) == []


def test_an_agent_outside_a_channel_has_no_say_there(fleet, trio):
    api, web, docs = trio
    meet(fleet, "db", api, docs)
    docs.set_topic("db", "vacuum at noon")
    docs.leave_channel("db")
    for outsider in (web, docs):
        unchecked(outsider, ChannelTopic, to="#db", text="lunch")
        unchecked(outsider, ChannelTopic, to="#new", text="lunch")
        unchecked(outsider, FloorEvent, to="#db", action="take", term=1, holder=outsider.whoami().name)
    assert holder(fleet, "#db") is None
    api.take_floor("mine", "#db")
    unchecked(web, Hand, to="#db", who="LAPTOP/web", up=True)
    unchecked(web, Member, to="HUB/api", present=True)
    meet(fleet, "db", web)
    assert hands(fleet, "#db") == []
    assert everywhere(fleet, lambda machine: [(x.name, x.topic) for x in machine.channels()]) == [
        ("#db", "vacuum at noon")
    ]


def test_only_its_holder_releases_a_claim(fleet, trio):
    api, web, docs = trio
    (claim,) = api.claim(["src"])
    for other in (web, docs):
        unchecked(other, Release, topic=claim.id)
    assert claimed(fleet) == [("HUB/api", "src")]


def test_a_claim_is_lost_only_to_an_earlier_one_that_overlaps_it(fleet, trio):
    api, web, _ = trio
    web.claim(["src/old"], minutes=1)
    web.claim(["docs", "src/released"])
    web.release(["src/released"])
    fleet.advance(5)
    fleet.sync()
    (claim,) = api.claim(["src"])
    fleet.sync()
    unchecked(web, Lost, topic=claim.id, to="HUB/api", text="give up")
    assert (claimed(fleet), api.read()) == ([("LAPTOP/web", "docs"), ("HUB/api", "src")], [])
    refusal("claimed", web.claim, ["src"])


def test_a_loss_that_arrives_before_the_winning_claim_counts_once_that_is_there(fleet):
    api, web, docs = agents(fleet, "HUB/api", "LAPTOP/web", "NAS/docs")
    api.claim(["src"])
    web.claim(["src/db"])
    fleet.sync(api, docs)
    fleet.sync(web, docs)
    docs.claims()
    api.release()
    fleet.sync(web, docs)
    assert web.read() == []
    assert claimed(fleet) == []
    assert ["is lost" in text for text in web.texts()] == [True]


@pytest.mark.parametrize("since", ["", "2001-01-01T00:00:00.000000Z"])
def test_a_claim_is_older_than_its_stamp_only_if_it_renews_one(fleet, trio, since):
    api, web, _ = trio
    api.claim(["src"])
    fleet.advance(30)
    unchecked(web, ClaimEvent, path="src", since=since)
    fleet.advance(20)
    api.claim(["src"])
    assert claimed(fleet) == [("HUB/api", "src")]


def test_a_renewal_in_a_partition_keeps_the_claims_place(fleet, trio):
    api, web, _ = trio
    api.claim(["src"])
    fleet.advance(30)
    web.claim(["src"])
    fleet.advance(20)
    api.claim(["src"])
    assert claimed(fleet) == [("HUB/api", "src")]
