"""A decision shows which one has taken its place."""

import pytest

from twinrail import NotFound, Refused


def decide(fleet, subject, **options):
    hub, laptop = fleet.machines["HUB"], fleet.machines["LAPTOP"]
    name = hub.propose(subject, **options).id
    fleet.sync(hub, laptop)
    laptop.accept(name)
    fleet.sync(hub, laptop)
    return hub.commit(name).id


def test_the_old_decision_names_its_successor_once_that_is_committed(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    old = decide(fleet, "prices are in euros")
    new = hub.propose("prices are in cents", supersedes=old[:8])
    fleet.sync()
    laptop.accept(new.id)
    fleet.sync()
    assert (new.supersedes, "superseded_by" in hub.status(old).to_json()) == (old, False)
    hub.commit(new.id)
    fleet.sync()
    laptop.lose_index()
    assert [each.status(old).to_json()["superseded_by"] for each in (hub, laptop)] == [new.id] * 2
    assert [each.superseded_by for each in laptop.decisions()] == [new.id, ""]


def test_a_successor_may_arrive_before_what_it_supersedes(fleet):
    hub, _, anchor, pi = fleet("HUB", "LAPTOP", "ANCHOR", "PI")
    old = anchor.propose("prices are in euros").id
    fleet.sync(anchor, hub)
    new = decide(fleet, "prices are in cents", supersedes=old)
    fleet.sync(hub, fleet.machines["LAPTOP"], pi)
    assert pi.decision(new).status == "committed"
    fleet.sync()
    assert pi.decision(old).superseded_by == new


def test_of_two_successors_the_later_commit_shows_and_a_chain_goes_link_by_link(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    old = decide(fleet, "one")
    first, second = (decide(fleet, subject, supersedes=old) for subject in ("two", "three"))
    last = decide(fleet, "four", supersedes=second)
    assert [hub.decision(each).superseded_by for each in (old, first, second, last)] == [second, "", last, ""]


def test_only_a_decision_can_be_superseded(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    for other in ("nothing", hub.send("LAPTOP", "hello").id):
        with pytest.raises(NotFound, match="no decision"):
            hub.propose("prices are in cents", supersedes=other)
    hub.propose("prices are in cents", id="cents")
    with pytest.raises(Refused, match="another proposal"):
        hub.propose("prices are in cents", id="cents", supersedes="cents")
