"""From the first admission on, only admitted keys count."""

import itertools
import shutil

import pytest

from support.keys import Person, forge, forge_statement, kinds, newcomer, refused, register, settle, signed, unsigned
from twinrail import NotFound
from twinrail.protocol.keys import changes

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


@pytest.fixture
def closed(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    anna = register(fleet, hub)
    hub.admit(["HUB", "LAPTOP"], key=anna.key)
    settle(fleet)
    return hub, laptop, anna


def blind_stranger(fleet, name="DESK3", **options):
    """One that has seen nothing, so that its own verbs let it write."""
    machine = fleet.machines[name] = fleet.node(name, **options)
    machine.init(["gpu"])
    (machine.folder / "_engine").mkdir()
    return machine


def show_decisions(source, target):
    shutil.copy(source.shard(), target.shard(of=source.name))


@pytest.mark.parametrize("has_key", [False, True])
def test_a_made_up_name_neither_accepts_nor_verifies(fleet, closed, has_key):
    hub, laptop, _ = closed
    desk = blind_stranger(fleet)
    desk.skew_s = -86400
    if has_key:
        desk.init_key()
    decision = hub.propose("reindex at 03:30")
    show_decisions(hub, desk)
    desk.accept(decision.id)
    settle(fleet)
    for machine in (hub, laptop, desk, newcomer(fleet)):
        seen = machine.decision(decision.id)
        assert (seen.status, seen.accepted_by) == ("proposed", [])
        assert "stranger" in seen.ignored[0].reason
    refused("not-agreed", hub.commit, decision.id)
    assert "stranger" in [each.kind for each in laptop.doctor().problems]
    assert {each.kind for each in laptop.audit().findings} == {"stranger"}


def test_a_classic_line_with_an_old_stamp_does_not_pass_for_history(fleet, closed):
    hub, _, _ = closed
    decision = hub.propose("reindex at 03:30")
    fleet.classic("DESK3", "ACCEPT", decision.id, ts="2020-01-01T00:00:00Z")
    forge(fleet, "DESK4", "decisions", "ACCEPT", proposal_id=decision.id, position=decision.position_hash, seq=1)
    assert hub.decision(decision.id).accepted_by == []


def test_a_stranger_is_told_at_once_and_counts_once_it_is_admitted(fleet, closed):
    hub, _, anna = closed
    decision = hub.propose("reindex at 03:30")
    desk = fleet.machines["DESK3"] = newcomer(fleet, "DESK3")
    desk.init()
    assert "DESK3 is not admitted" in desk.warnings[-1]
    assert "keys admit DESK3" in refused("not-admitted", desk.accept, decision.id)
    refused("not-admitted", desk.send, "HUB", "hello")
    refused("not-admitted", desk.add_human, "eve", Person(fleet.root, "eve").public, replace=True)
    refused("no-key", hub.admit, ["DESK3"], key=anna.key)
    desk.init_key()
    settle(fleet)
    assert [each.status for each in hub.keys().machines if each.machine == "DESK3"] == ["stranger"]
    hub.admit(["DESK3"], key=anna.key)
    settle(fleet)
    desk.accept(decision.id)
    settle(fleet)
    assert hub.commit(decision.id).status == "committed"
    assert kinds(hub) == [] and hub.audit().ok


def test_a_stranger_is_no_peer_candidate_voter_or_arbiter(fleet, closed):
    hub, laptop, _ = closed
    blind_stranger(fleet, "AAA")
    fleet.configure(arbiter_order=["AAA", "LAPTOP"])
    settle(fleet)
    assert [each.name for each in hub.peers()] == ["HUB", "LAPTOP"]
    with pytest.raises(NotFound):
        hub.task("@gpu", "train the ranker")
    assert hub.tick().arbiter == "LAPTOP"
    decision = hub.propose("reindex at 03:30", quorum="all")
    settle(fleet)
    assert laptop.accept(decision.id).status == "agreed"
    assert any("AAA" in each.what for each in hub.doctor().notes if each.kind == "no-member")


def test_neither_a_chat_nor_the_board_lets_a_stranger_in(fleet):
    hub, _ = signed(fleet, "HUB", "LAPTOP", chat=True)
    hub.admit(["LAPTOP"], key=register(fleet, hub).key)
    desk = fleet.node("DESK3", chat=True)
    desk.send("HUB", "over the chat", force=True)
    (hub.folder / "inbox-HUB__from-DESK3.md").write_text("## 2026-09-21 10:00 DESK3\non the board\n")
    hub.tick()
    assert hub.texts() == []
    assert "stranger" in kinds(hub)
    assert any("the board is not read" in each.what for each in hub.doctor().notes)


def test_history_stands_and_those_left_out_are_named(fleet):
    hub, laptop, pi = unsigned(fleet, "HUB", "LAPTOP", "PI")
    decision = hub.propose("reindex at 03:30")
    fleet.sync()
    pi.accept(decision.id)
    fleet.classic("OLD", "ACCEPT", decision.id)
    fleet.sync()
    hub.commit(decision.id)
    laptop.init_key()
    settle(fleet)
    anna = register(fleet, hub)
    asked = []
    refused("left-out", hub.admit, ["LAPTOP"], key=anna.key, confirm=asked.append)
    assert asked == [["OLD", "PI"]] and not hub.keys().members_only
    hub.admit(["LAPTOP"], key=anna.key)
    assert "nothing more counts from OLD, PI" in hub.warnings[-1]
    pi.send("HUB", "too late")
    hub.send("LAPTOP", "the machine that it was typed on still counts")
    settle(fleet)
    assert len(laptop.texts()) == 1 and hub.texts() == []
    for machine in (hub, laptop, newcomer(fleet)):
        seen = machine.decision(decision.id)
        assert (seen.status, sorted(seen.accepted_by)) == ("committed", ["OLD", "PI"])


def test_the_order_of_arrival_changes_nothing(fleet, closed):
    hub, laptop, _ = closed
    desk = blind_stranger(fleet)
    desk.init_key()
    decision = hub.propose("reindex at 03:30")
    show_decisions(hub, desk)
    desk.accept(decision.id)
    settle(fleet)
    shards = [hub.shard("messages"), hub.shard(), hub.shard(of="DESK3")]
    for number, order in enumerate(itertools.permutations(shards)):
        reader = fleet.node(f"R{number}")
        reader.init()
        for shard in order:
            shutil.copy(shard, reader.folder / shard.relative_to(hub.folder))
            reader.problems()
        assert reader.decision(decision.id).status == laptop.decision(decision.id).status == "proposed"


def test_a_second_key_for_a_members_name_does_not_unsettle_a_newcomer(fleet, closed):
    _, laptop, _ = closed
    thief = Person(fleet.root, "thief")
    forge_statement(fleet, changes.new_key("LAPTOP", thief.word, ""), thief)
    laptop.send("ALL", "still me")
    settle(fleet)
    new = newcomer(fleet)
    assert [each.status for each in new.keys().machines if each.machine == "LAPTOP"] == ["signing", "untrusted"]
    assert [each.text for each in new.transcript().entries] == ["still me"]


def test_only_a_human_admits_and_a_stranger_cannot_keep_its_events_by_revoking_itself(fleet, closed):
    hub, _, anna = closed
    desk = blind_stranger(fleet)
    desk.init_key()
    desk.send("HUB", "let me in", force=True)
    desk.revoke_key("DESK3")
    thief = Person(fleet.root, "thief")
    roots = [root.id for root in hub._context.ledgers.keyring.gate.roots]
    forge_statement(fleet, {"kind": "admit", "members": {"DESK3": "x"}, "fleet": roots, "turn": 9}, thief)
    settle(fleet)
    assert hub.texts() == []
    refused("needs-signature", hub.admit, ["LAPTOP"])
    refused("not-human", hub.admit, ["LAPTOP"], key=thief.key)
    refused("not-human", fleet.node("HUB", agent="coder").admit, ["LAPTOP"], key=anna.key)


def test_a_reader_that_hears_of_an_admission_and_lacks_it_commits_nothing(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    anna = register(fleet, hub)
    decision = laptop.propose("reindex at 03:30")
    forge(fleet, "DESK3", "decisions", "ACCEPT", proposal_id=decision.id, position=decision.position_hash)
    hub.admit(["LAPTOP"], key=anna.key)
    shutil.copy(hub.folder / "_presence" / "HUB.json", laptop.folder / "_presence")
    assert "HUB knows of an admission" in refused("incomplete-view", laptop.commit, decision.id)


def test_a_strangers_broken_files_hold_nothing_up(fleet, closed):
    hub, _, anna = closed
    decision = hub.propose("pay the invoice", tier=2)
    hub.approve(decision.id, "it is in the budget", key=anna.key)
    hub.shard("messages", "DESK3").write_bytes(b"\0" * 100)
    (hub.folder / "_engine" / "signers" / "DESK4.pub").write_text("")
    assert hub.commit(decision.id).status == "committed"
