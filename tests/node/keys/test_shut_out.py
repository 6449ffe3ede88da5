"""A machine whose word no longer counts can still look at the fleet, and is given no part in it."""

import pytest

from support.keys import register, settle, signed
from twinrail import NotFound

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


@pytest.mark.parametrize("how", ["revoked", "retired", "left out"])
def test_a_machine_that_is_shut_out_can_still_read(fleet, how):
    hub, laptop, anchor = signed(fleet, "HUB", "LAPTOP", "ANCHOR")
    anna = register(fleet, hub)
    hub.claim("src")
    fleet.advance(minutes=1)
    laptop.claim("src")
    hub.send("ALL", "hello")
    fleet.sync(hub, anchor)
    if how == "left out":
        hub.admit(["HUB", "LAPTOP"], key=anna.key)
    else:
        (hub.revoke_key if how == "revoked" else hub.retire)("ANCHOR", key=anna.key)
    settle(fleet)
    written = anchor.shard("messages").read_bytes()

    assert [each.holder for each in anchor.claims()] == ["HUB"]
    assert "hello" in [each.text for each in anchor.peek().preview]
    assert "hello" in [each.text for each in anchor.read()]
    assert any("could not be marked read" in each for each in anchor.warnings)
    assert anchor.shard("messages").read_bytes() == written


def test_a_stranger_that_has_revoked_its_key_is_made_no_owner(fleet):
    hub, _, anchor = signed(fleet, "HUB", "LAPTOP", "ANCHOR")
    hub.admit(["HUB", "LAPTOP"], key=register(fleet, hub).key)
    anchor.revoke_key("ANCHOR")
    settle(fleet)
    with pytest.raises(NotFound, match="its key is revoked"):
        hub.propose("reindex", owner="ANCHOR")
