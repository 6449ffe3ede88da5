"""Whoever must act on a decision is told, once, and so is whoever asked."""

import pytest

from support.agents import agents
from support.projects import project
from twinrail.node import waiting
from twinrail.node.decisions import verbs
from twinrail.protocol.decisions import letters


def told(node, **options):
    return [each.kind for each in node.read(pending=True, **options)]


@pytest.fixture
def crew(fleet):
    """Two agents on the machine that proposes, and two on another."""
    return agents(fleet, "HUB/api", "HUB/docs", "LAPTOP/web", "LAPTOP/app")


def test_each_step_reaches_those_who_owe_it_once_until_one_has_taken_it(fleet, crew):
    api, docs, web, app = crew
    name = api.propose("reindex at 03:30", details="nightly").id
    fleet.sync()
    assert (web.read(), web.peek().count, web.watch(0)) == ([], 0, [])
    (duty,) = web.read(pending=True)
    assert (duty.id, duty.kind, "reindex at 03:30 [nightly]" in duty.text) == (name, "respond", True)
    assert [told(each) for each in (web, fleet.machines["LAPTOP"], api)] == [[], ["respond"], []]
    assert app.peek(pending=True).count == 1
    web.accept(name)
    fleet.sync()
    assert [told(each) for each in (api, api, docs, app)] == [["commit"], [], [], []]
    api.commit(name)
    fleet.sync()
    assert [told(each) for each in (api, docs, web)] == [["verify"]] * 3
    web.verify(name, "3 hits for tea")
    assert told(app) == []


def test_a_counter_is_a_new_duty_for_the_agent_that_proposed(fleet, crew):
    api, docs, web, app = crew
    name = api.propose("reindex at 03:30").id
    for countering, other, time in ((web, api, "04:00"), (api, web, "05:00"), (web, api, "06:00")):
        fleet.sync()
        countering.counter(name, f"reindex at {time}")
        fleet.sync()
        assert [(each.kind, time in each.text) for each in other.read(pending=True)] == [("respond", True)]
        assert (told(docs), told(app), told(countering)) == ([], [], [])


@pytest.mark.parametrize(
    ("tier", "owner", "answer", "kind"),
    [
        (2, None, lambda laptop, name: laptop.approve(name, "for a reason"), "commit"),
        (2, "LAPTOP", lambda laptop, name: laptop.approve(name, "for a reason"), "approved"),
        (2, None, lambda laptop, name: laptop.deny(name, "for a reason"), "denied"),
        (2, None, lambda laptop, name: laptop.counter(name, "later, for a reason"), "countered"),
        (1, None, lambda laptop, name: laptop.reject(name, "for a reason"), "rejected"),
        (1, "LAPTOP", lambda laptop, name: laptop.accept(name, "for a reason"), "agreed"),
        (1, None, lambda laptop, name: verbs.cancel(laptop._context, name, "for a reason"), "cancelled"),
    ],
)
def test_an_answer_goes_to_the_agent_that_asked_and_to_no_other(fleet, crew, tier, owner, answer, kind):
    api, docs, _, _ = crew
    name = api.propose("move the wiki", tier=tier, owner=owner).id
    fleet.sync()
    answer(fleet.machines["LAPTOP"], name)
    fleet.sync()
    assert (told(docs), told(fleet.machines["HUB"])) == ([], [])
    assert [(each.kind, "for a reason" in each.text) for each in api.read(pending=True)] == [(kind, True)]
    assert told(api) == []


def test_one_more_accept_is_no_news_but_an_agreement_regained_is(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name, heard = hub.propose("reindex").id, []
    for answer in (laptop.accept, anchor.accept, anchor.reject, anchor.accept):
        fleet.sync()
        answer(name)
        fleet.sync()
        heard.append(told(hub))
    assert heard == [["commit"], [], ["rejected"], ["commit"]]


def test_a_failed_check_reaches_the_committer_and_the_proposer_once_each(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = hub.propose("reindex", owner="LAPTOP").id
    fleet.sync()
    laptop.accept(name)
    laptop.commit(name)
    fleet.sync()
    assert [told(each) for each in (hub, laptop, anchor)] == [["verify"]] * 3
    anchor.run_check(name, ["git", "no-such-command"])
    fleet.sync()
    fleet.tick()
    assert [told(each) for each in (hub, laptop, anchor)] == [["failed"], ["notice"], ["verify"]]


def test_the_machine_that_lost_a_conflict_is_told_to_undo_its_commit(fleet, crew):
    api, docs, web, _ = crew
    name = api.propose("reindex", owner="any").id
    fleet.sync()
    web.accept(name)
    fleet.sync()
    for each in (api, web):
        each.commit(name)
    fleet.sync()
    fleet.machines["HUB"].settle(name, "HUB", "it ran first")
    fleet.sync()
    assert [each.text.count("it ran first") for each in web.read(pending=True) if each.kind == "lost"] == [1]
    assert [told(each) for each in (api, docs, web)] == [["verify"], ["verify"], []]


def test_who_asked_and_what_was_read_outlive_the_local_state(fleet, crew):
    api, hub = crew[0], fleet.machines["HUB"]
    first, second = (api.propose(subject, tier=2).id for subject in ("pay the invoice", "renew the domain"))
    hub.deny(first, "not this month")
    assert told(api) == ["denied"]
    hub.deny(second, "let it lapse")
    fleet.advance(3 * 24 * 60)
    hub.lose_state()
    assert [each.id for each in fleet.node("HUB", agent="api").read(pending=True)] == [second]


def test_an_upgrade_brings_what_is_owed_and_no_old_answers(fleet):
    (hub,) = fleet("HUB")
    fleet.classic("HUB", "PROPOSE", "old", subject="rename the fleet")
    fleet.classic("PI", "REJECT", "old", text="no")
    fleet.classic("PI", "PROPOSE", "open", subject="move the wiki")
    fleet.advance(3 * 24 * 60)
    name = hub.propose("pay the invoice", tier=2).id
    hub.deny(name, "no")
    fleet.advance(3 * 24 * 60)
    assert sorted(each.id for each in hub.read(pending=True)) == sorted(["open", name])
    assert told(fleet.node("HUB", agent="new")) == ["respond"]


def test_a_question_that_only_releases_a_task_makes_no_duty(fleet):
    (hub,) = fleet("HUB")
    fleet.forge("HUB", "PROPOSE", "question", subject="drop the table", risk_tier=2, task="abc")
    hub.approve("question", "fine")
    assert told(hub) == []


def test_an_agent_in_one_project_gets_no_duty_of_another(fleet):
    _, laptop = fleet("HUB", "LAPTOP")
    shop, blog = project(fleet.root, "shop"), project(fleet.root, "blog")
    fleet.node("HUB", agent="api", work_dir=shop).propose("prices are in cents")
    fleet.sync()
    inboxes = [fleet.node("LAPTOP", agent="web", work_dir=each) for each in (blog, shop)]
    assert [told(each) for each in (*inboxes, laptop)] == [[], ["respond"], ["respond"]]


def test_a_stop_comes_first_and_a_backlog_comes_in_pages(fleet, crew):
    api, _, web, _ = crew
    names = [api.propose(f"change {number}").id for number in range(7)]
    api.send("LAPTOP/web", "look at these")
    fleet.machines["HUB"].stop("lunch")
    fleet.sync()
    pages = [web.read(pending=True, limit=3) for _ in range(4)]
    assert [page.more for page in pages] == [6, 3, 0, 0]
    assert [each.kind for page in pages for each in page] == ["stop", *["respond"] * 7, "message"]
    assert [each.id for page in pages for each in page][1:-1] == names


def test_looking_again_folds_nothing_that_was_read(fleet, crew, monkeypatch):
    api, hub = crew[0], fleet.machines["HUB"]
    for number in range(5):
        hub.deny(api.propose(f"pay invoice {number}", tier=2).id, "no")
    assert (told(api), told(api)) == (["denied"] * 5, [])
    monkeypatch.setattr(letters.Listener, "unread", lambda *_: pytest.fail("a closed decision was looked at"))
    assert api.peek(pending=True).count == 0


def test_a_wait_ends_at_a_duty(fleet, monkeypatch):
    hub, laptop = fleet("HUB", "LAPTOP")
    monkeypatch.setitem(waiting.changes.__kwdefaults__, "at_least_every_s", 3600)
    looks = []

    def until():
        looks.append(None)
        if len(looks) == 2:
            hub.propose("reindex", id="reindex")
            fleet.sync()
        return len(looks) > 30

    assert [(each.id, each.kind) for each in laptop.watch(pending=True, until=until)] == [("reindex", "respond")]
