"""Joining with one token."""

import shutil
import textwrap

import pytest

from support.keys import forge_statement, kinds, newcomer, refused, register, settle, signed, unsigned
from twinrail import BadInput
from twinrail.protocol.keys import changes, members

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


@pytest.fixture
def founder(fleet):
    (hub,) = unsigned(fleet, "HUB")
    return hub, register(fleet, hub)


def blank(fleet, home="PI", source=None):
    """A computer that has the folder as it is now, and no name yet."""
    machine = fleet.node(home)
    shutil.copytree((source or fleet.machines["HUB"]).folder, machine.folder)
    return machine


def join(fleet, token, home="PI"):
    machine = blank(fleet, home)
    machine.join_fleet(token, bus_dir=machine.folder)
    return machine


def files_of(machine):
    return {path: path.read_bytes() for path in machine.folder.parent.rglob("*") if path.is_file()}


def test_one_token_makes_a_member_with_a_key_of_its_own(fleet, founder):
    hub, anna = founder
    token = hub.invite("pi", ["gpu"], key=anna.key)
    assert [each.status for each in hub.keys().machines] == ["signing", "invited"]
    assert [each.name for each in hub.peers()] == ["HUB"]
    pi = fleet.machines["PI"] = join(fleet, token)
    settle(fleet)
    task = hub.task("@gpu", "train the ranker")
    settle(fleet)
    pi.result(task.id, "trained", evidence="loss 0.21 in run 7")
    settle(fleet)
    assert hub.status(task.id).status == "done"
    assert hub.keys().members_only and kinds(hub) == kinds(pi) == [] and hub.audit().ok
    assert len(list(pi.local.glob("key-*"))) == 1


def test_the_human_is_pinned_before_a_rival_can_be_seen(fleet, founder):
    hub, anna = founder
    token = hub.invite("PI", key=anna.key)
    forge_statement(fleet, changes.first_human("eve", hub.keys().machines[0].public_key.split()[1], "1"))
    pi = join(fleet, token)
    assert pi.keys().members_only and pi.send("HUB", "hello").id


def cut(token):
    return token[:-40]


def wrapped(token):
    return "\n> ".join(textwrap.wrap(token, 72, break_on_hyphens=False))


def changed(token):
    return token[:-30] + ("A" if token[-30] != "A" else "B") + token[-29:]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (cut, "cut off"),
        (lambda token: token[:7], "cut off"),
        (lambda token: token[20:], "start is cut off"),
        (wrapped, "has been wrapped"),
        (changed, "damaged"),
        (lambda token: token + "x", "damaged"),
    ],
)
def test_a_spoiled_token_names_the_cause(spoil, cause):
    token = members.token_of(members.Invitation("PI", 2e9, "none", secret=str(list(range(200)))))
    with pytest.raises(BadInput, match=cause) as caught:
        members.read_token(spoil(token))
    assert token[30:50] not in str(caught.value)


@pytest.mark.parametrize("how", ["expired", "slow clock", "used", "replaced"])
def test_a_token_that_is_no_longer_good_leaves_nothing_behind(fleet, founder, how):
    hub, anna = founder
    token = hub.invite("PI", key=anna.key)
    if how == "used":
        fleet.machines["PI"] = join(fleet, token)
        settle(fleet)
    elif how == "replaced":
        hub.invite("PI", key=anna.key)
    else:
        fleet.advance(73 * 60)
        hub.tick()
    late = blank(fleet, "LATE")
    late.skew_s = -73 * 3600 * (how == "slow clock")
    before = files_of(late)
    code = {"used": "invitation-used", "replaced": "invitation-withdrawn"}.get(how, "invitation-expired")
    refused(code, late.join_fleet, token, bus_dir=late.folder)
    assert files_of(late) == before and late.name == "LATE"


def test_a_key_that_is_dated_after_the_expiry_is_not_admitted(fleet, founder, monkeypatch):
    hub, anna = founder
    token = hub.invite("PI", key=anna.key)
    fleet.advance(73 * 60)
    monkeypatch.setattr(members, "check_invitation_in_time", lambda *_: None)
    pi = fleet.machines["PI"] = join(fleet, token)
    settle(fleet)
    refused("not-admitted", pi.send, "HUB", "hello")
    assert [each.name for each in hub.peers()] == ["HUB"]


def test_a_second_use_across_a_partition_is_reported_and_does_not_count(fleet, founder):
    hub, anna = founder
    token = hub.invite("PI", key=anna.key)
    first, second = join(fleet, token), join(fleet, token, "THIEF")
    first.send("HUB", "from the first")
    second.send("HUB", "from the second")
    fleet.sync(hub, first)
    assert hub.texts() == ["from the first"]
    shutil.copy(second.shard("messages"), hub.shard("messages", "PI (conflicted copy)"))
    assert hub.texts() == [] and "rival-key" in kinds(hub)


def test_the_next_admission_makes_a_used_token_worthless_to_a_thief(fleet, founder):
    hub, anna = founder
    token = hub.invite("PI", key=anna.key)
    fleet.machines["PI"], thief = join(fleet, token), join(fleet, token, "THIEF")
    settle(fleet)
    hub.invite("GPU1", key=anna.key)
    shutil.copy(thief.shard("messages"), hub.shard("messages", "PI (conflicted copy)"))
    (key,) = [each for each in newcomer(fleet).keys().machines if (each.machine, each.status) == ("PI", "signing")]
    assert key.fingerprint == fleet.machines["PI"].init_key().fingerprint


def test_a_signed_invitation_shuts_no_machine_out_by_surprise(fleet):
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    anna = register(fleet, hub)
    assert "keys admit LAPTOP" in refused("open-fleet", hub.invite, "PI", key=anna.key)
    hub.admit(["LAPTOP"], key=anna.key)
    refused("needs-signature", hub.invite, "PI")
    refused("name-taken", hub.invite, "LAPTOP", key=anna.key)
    refused("not-human", fleet.node("HUB", agent="coder").invite, "PI", key=anna.key)


def test_in_an_open_fleet_a_token_needs_no_key_and_still_works_once(fleet):
    (hub,) = unsigned(fleet, "HUB")
    token = hub.invite("PI")
    fleet.machines["PI"] = join(fleet, token)
    settle(fleet)
    assert [each.name for each in hub.peers()] == ["HUB", "PI"]
    late = blank(fleet, "LATE")
    refused("invitation-used", late.join_fleet, token, bus_dir=late.folder)


@pytest.mark.parametrize("form", [str, wrapped])
def test_a_token_is_redacted_from_mail(fleet, founder, form):
    hub, anna = founder
    token = hub.invite("PI", key=anna.key)
    hub.send("HUB", f"join with {form(token)} please")
    assert hub.transcript().entries[0].text.startswith("join with [redacted invitation]")
    assert token[100:130] not in hub.shard("messages").read_text()
