"""A proposal can be taken back until it is committed."""

import pytest

from twinrail import Refused
from twinrail.node.decisions import verbs


def cancel(node, name, reason="the plan has changed"):
    return verbs.cancel(node._context, name, reason)


def test_a_withdrawn_proposal_goes_no_further_and_is_not_chased(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex at 03:30").id
    fleet.sync()
    laptop.accept(name)
    fleet.sync()
    assert cancel(fleet.node("HUB", agent="shop"), name).status == "cancelled"
    assert len(cancel(hub, name).events) == 3
    fleet.sync()
    for step in (laptop.accept, hub.commit, *(lambda x, f=f: f(x, "go on") for f in (hub.approve, laptop.counter))):
        with pytest.raises(Refused, match="withdrawn"):
            step(name)
    fleet.advance(600)
    assert (fleet.tick(), hub.pending(), laptop.decisions()) == ([], [], [])


def test_it_leaves_the_list_of_the_human(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("pay the invoice", tier=2).id
    fleet.sync()
    cancel(laptop, name)
    fleet.sync()
    fleet.advance(600)
    assert (hub.decision(name).status, hub.asks(), fleet.tick()) == ("cancelled", [], [])


def test_an_agent_of_another_machine_can_only_reject(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    decision = hub.propose("reindex at 03:30")
    fleet.sync()
    with pytest.raises(Refused, match="only HUB"):
        cancel(fleet.node("LAPTOP", agent="shop"), decision.id)
    fleet.forge("ROGUE", "REJECT", decision.id, position=decision.position_hash, withdrawn=True, agent="shop")
    assert hub.decision(decision.id).status == "rejected"


def test_a_commit_that_crossed_the_withdrawal_stands_and_the_human_hears(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    fleet.tick()
    name = hub.propose("reindex at 03:30", owner="LAPTOP").id
    fleet.sync()
    laptop.accept(name)
    laptop.commit(name)
    cancel(hub, name)
    fleet.sync()
    fleet.tick()
    fleet.tick()
    assert [each.decision(name).status for each in (hub, laptop)] == ["committed"] * 2
    assert ["late withdrawal by HUB" in each for each in fleet.alerts] == [True]
    with pytest.raises(Refused, match="too late"):
        cancel(hub, name)


def test_a_machine_that_knows_no_withdrawal_is_left_no_approval_to_commit_on(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    name = hub.propose("pay the invoice", tier=2, owner="LAPTOP").id
    hub.approve(name, "fine")
    cancel(hub, name)
    assert [(each["type"], each["v"]) for each in hub.written()[-2:]] == [("REJECT", 1), ("COUNTER", 1)]
    assert (hub.decision(name).status, hub.decision(name).approved) == ("cancelled", False)
