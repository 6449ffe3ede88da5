"""A human is removed on a machine that has not seen all that they signed."""

import pytest

from support.keys import Person, forge_statement, kinds, refused, register, settle, signed

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


def two_humans(fleet):
    machines = signed(fleet, "HUB", "LAPTOP", "ANCHOR")
    anna, ben = register(fleet, machines[0]), Person(fleet.root, "ben")
    machines[0].add_human("ben", ben.public, key=anna.key)
    settle(fleet)
    return *machines, anna, ben


def fixes(machine):
    return [each.fix.split("`")[1] for each in machine.problems() if each.kind == "lapsed"]


@pytest.mark.parametrize(("verb", "command"), [("revoke_key", "keys revoke"), ("retire", "retire")])
def test_a_lapsed_revocation_holds_commits_until_it_is_signed_again(fleet, verb, command):
    hub, laptop, anchor, anna, ben = two_humans(fleet)
    decision = laptop.propose("reindex")
    settle(fleet)
    getattr(hub, verb)("ANCHOR", key=anna.key)
    laptop.remove_human("anna", key=ben.key)
    anchor.accept(decision.id)
    settle(fleet)
    assert fixes(hub) == fixes(laptop) == [f"twinrail {command} ANCHOR --key FILE"]
    assert "the revocation of ANCHOR has lapsed" in refused("incomplete-view", laptop.commit, decision.id)
    fleet.node("LAPTOP", agent="shop").doctor(dismiss=True)
    assert fixes(laptop)

    getattr(hub, verb)("ANCHOR", key=ben.key)
    settle(fleet)
    assert fixes(hub) == fixes(laptop) == []
    refused("not-agreed", laptop.commit, decision.id)


def test_a_lapsed_choice_of_key_is_mended_by_making_it_once(fleet):
    hub, laptop, _, anna, ben = two_humans(fleet)
    key = {each.machine: each.fingerprint for each in hub.keys().machines}["ANCHOR"]
    hub.revoke_key("ANCHOR", key=anna.key), hub.trust_key("ANCHOR", key, key=anna.key)
    laptop.remove_human("anna", key=ben.key)
    settle(fleet)
    assert f"twinrail keys trust ANCHOR {key} --key FILE" in fixes(laptop)
    laptop.trust_key("ANCHOR", key, key=ben.key)
    settle(fleet)
    assert fixes(hub) == fixes(laptop) == []


def test_an_admission_and_an_addition_that_lapse_are_reported_until_they_are_signed_again(fleet):
    hub, laptop, _, anna, ben = two_humans(fleet)
    cleo = Person(fleet.root, "cleo")
    hub.admit(["HUB", "LAPTOP", "ANCHOR"], key=anna.key)
    hub.add_human("cleo", cleo.public, key=anna.key)
    laptop.remove_human("anna", key=ben.key)
    settle(fleet)
    steps = ["add-human NAME FILE", "admit ANCHOR HUB LAPTOP"]
    assert sorted(fixes(laptop)) == [f"twinrail keys {step} --key FILE" for step in steps]

    laptop.admit(["HUB", "LAPTOP", "ANCHOR"], key=ben.key)
    laptop.add_human("cleo", cleo.public, key=ben.key)
    settle(fleet)
    assert kinds(hub) == []


def test_a_removed_key_in_a_strangers_hands_holds_nothing_up_and_its_report_can_be_dismissed(fleet):
    hub, laptop, _, anna, ben = two_humans(fleet)
    hub.admit(["HUB", "LAPTOP", "ANCHOR"], key=anna.key)
    hub.remove_human("anna", key=ben.key)
    decision = hub.propose("reindex")
    settle(fleet)
    laptop.accept(decision.id)
    roots = [root.id for root in hub._context.ledgers.keyring.gate.roots]
    forge_statement(fleet, {"kind": "revoke", "machine": "LAPTOP", "turn": 9, "fleet": roots}, anna)
    settle(fleet)
    assert fixes(hub)
    assert hub.commit(decision.id).status == "committed"
    hub.doctor(dismiss=True)
    assert fixes(hub) == []


@pytest.mark.parametrize("meant", [True, False])
def test_a_revocation_that_outlives_its_first_human_is_reported_until_it_is_repeated_or_undone(fleet, meant):
    hub, laptop, _ = signed(fleet, "HUB", "LAPTOP", "ANCHOR")
    lost, new = register(fleet, hub), Person(fleet.root, "new")
    key = {each.machine: each.fingerprint for each in hub.keys().machines}["ANCHOR"]
    hub.revoke_key("ANCHOR", key=lost.key)
    settle(fleet)
    hub.add_human("anna", new.public, replace=True)
    settle(fleet)
    hub.trust_key("anna", new.fingerprint), laptop.trust_key("anna", new.fingerprint)
    hub.remove_human(lost.fingerprint, key=new.key)
    settle(fleet)
    assert fixes(hub) == fixes(laptop) == ["twinrail keys revoke ANCHOR --key FILE"]

    hub.revoke_key("ANCHOR", key=new.key) if meant else hub.trust_key("ANCHOR", key, key=new.key)
    settle(fleet)
    for reader in (hub, laptop):
        status = {each.machine: each.status for each in reader.keys().machines}["ANCHOR"]
        assert (fixes(reader), status) == ([], "revoked" if meant else "signing")
