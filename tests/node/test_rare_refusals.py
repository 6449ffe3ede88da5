"""Refusals that take a race, or a rare mistake."""

import pytest

from support.keys import Person, refused, register, settle, signed, unsigned
from support.projects import outdate
from twinrail.node.keys import machines

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


def test_a_task_that_is_done_cannot_be_cancelled(fleet):
    hub, gpu = fleet("HUB", "GPU")
    name = hub.task("GPU", "count the rows").id
    fleet.sync()
    gpu.result(name, "counted", evidence="1204 rows")
    fleet.sync()
    refused("finished", hub.cancel, name, "not needed")
    assert hub.status(name).status == "done"


def test_a_settlement_does_not_set_aside_a_rival_that_the_human_was_not_shown(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = hub.propose("reindex at 03:30", owner="any").id
    fleet.sync()
    laptop.accept(name)
    fleet.sync()
    for machine in (hub, laptop, anchor):
        machine.commit(name)
    fleet.sync(hub, laptop)
    assert "another rival" in refused("conflict", hub.settle, name, "HUB", show=lambda _: fleet.sync())
    assert hub.status(name).status == "conflict"
    assert len(hub.decision(name).committed_by) == 3


def test_an_answer_that_comes_while_the_human_signs_is_not_overruled(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    anna = register(fleet, hub)
    name = hub.propose("pay the invoice", tier=2).id
    fleet.sync()
    laptop.deny(name, "the sum is wrong", key=anna.key)
    refused("answered", hub.approve, name, "go ahead", key=anna.key, show=lambda _: fleet.sync())
    assert hub.status(name).status == "rejected"


def test_a_machine_without_a_key_has_none_to_rotate(fleet):
    (hub,) = unsigned(fleet, "HUB")
    refused("no-key", hub.rotate_key)


def test_a_rotation_stops_at_a_revocation_that_comes_while_the_key_is_made(fleet, monkeypatch):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    hub.revoke_key("LAPTOP", key=register(fleet, hub).key)
    generate = machines._generate
    monkeypatch.setattr(machines, "_generate", lambda *given: (fleet.sync(), generate(*given))[1])
    refused("key-changed", laptop.rotate_key)


def test_a_removed_human_key_cannot_be_added_again(fleet):
    (hub,) = unsigned(fleet, "HUB")
    anna, bo = register(fleet, hub), Person(fleet.root, "bo")
    hub.add_human("bo", bo.public, key=anna.key)
    hub.remove_human("bo", key=anna.key)
    refused("removed", hub.add_human, "bo", bo.public, key=anna.key)


@pytest.fixture
def rivals(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    anna, bo = Person(fleet.root, "anna"), Person(fleet.root, "bo")
    hub.add_human("anna", anna.public), laptop.add_human("bo", bo.public)
    settle(fleet)
    return hub, bo


def test_a_rival_first_human_cannot_add_their_own_key(rivals):
    hub, bo = rivals
    refused("self-vouch", hub.add_human, "bo", bo.public, key=bo.key)


def test_a_rival_first_human_cannot_dismiss_the_one_that_a_machine_saw_first(rivals):
    hub, bo = rivals
    refused("not-pinned", hub.remove_human, "anna", key=bo.key)


def test_open_work_keeps_a_machine_from_a_rename_that_an_older_one_would_not_follow(fleet):
    hub, _ = fleet("HUB", "OLD")
    outdate(fleet, fleet.machines["OLD"])
    hub.propose("reindex at 03:30")
    refused("outdated", hub.retire, "HUB", to="DESK")


def test_a_stranger_is_told_that_it_is_one_and_writes_nothing(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    hub.admit(["HUB"], key=register(fleet, hub).key)
    fleet.sync()
    refused("not-admitted", laptop.propose, "reindex at 03:30")
    assert laptop.written() == []


def test_a_retired_machine_is_told_so(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    hub.retire("LAPTOP")
    fleet.sync()
    refused("retired", laptop.propose, "reindex at 03:30")


def test_nobody_is_admitted_before_a_human_is_registered(fleet):
    (hub,) = signed(fleet, "HUB")
    refused("no-human", hub.admit, ["HUB"], key=Person(fleet.root, "anna").key)
