"""Once a human is registered, nothing but their signature opens the gate."""

import base64
from itertools import count

import pytest

from support.keys import (
    Person,
    forge,
    forge_statement,
    kinds,
    newcomer,
    refused,
    register,
    settle,
    signed,
    unsigned,
    write_as,
)
from twinrail import BadInput, Node, Settings
from twinrail.protocol.event_types import HumanApproved
from twinrail.protocol.events import format_time, parse_time
from twinrail.protocol.keys import gate, statements

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


@pytest.fixture
def gated(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    return hub, laptop, register(fleet, laptop)


def payload(event):
    return {name: event[name] for name in ("proposal_id", "position", "proof", "warrant")}


def released(fleet, machine, person, subject="pay the invoice"):
    name = machine.propose(subject, tier=2).id
    machine.approve(name, "go ahead", key=person and person.key)
    machine.commit(name)
    settle(fleet)
    return name


def test_until_a_human_is_registered_an_approval_works_is_shown_as_unsigned_and_doctor_says_so(fleet):
    (hub,) = unsigned(fleet, "HUB")
    name = hub.propose("pay the invoice", tier=2).id
    refused("no-human", hub.approve, name, "go ahead", key=Person(fleet.root, "bo").key)
    assert hub.approve(name, "go ahead").answer.how == "unsigned"
    assert "unsigned-approvals" in str(hub.doctor())
    register(fleet, hub)
    assert "unsigned-approvals" not in str(hub.doctor())


def test_a_signed_approval_opens_the_gate_on_every_machine(fleet, gated):
    hub, laptop, anna = gated
    name, shown = hub.propose("pay the invoice", details={"eur": 120}, tier=2).id, []
    fleet.sync()
    assert "--key FILE" in fleet.alerts[0]
    answer = laptop.approve(name, "it is ours", key=anna.key, show=shown.append).answer
    assert ((answer.how, answer.by), [each.details for each in shown]) == (("signed", "anna"), [{"eur": 120}])
    laptop.approve(name, "again", key=anna.key)
    assert len(laptop.written()) == 1
    fleet.sync()
    assert hub.commit(name).status == "committed"
    fleet.sync()
    assert (newcomer(fleet).status(name).status, hub.audit().ok) == ("committed", True)


@pytest.mark.parametrize("kind", [("-t", "rsa", "-b", "2048", "-m", "PEM"), ("-t", "ecdsa")])
def test_any_ordinary_key_will_do(fleet, kind):
    (hub,) = unsigned(fleet, "HUB")
    anna = Person(fleet.root, "anna", *kind)
    hub.add_human("anna", anna.public)
    assert hub.status(released(fleet, hub, anna)).status == "committed"


def test_a_hardware_tokens_key_can_be_registered(fleet):
    (hub,) = unsigned(fleet, "HUB")
    parts = (b"sk-ssh-ed25519@openssh.com", bytes(range(32)), b"ssh:")
    word = base64.b64encode(b"".join(len(part).to_bytes(4, "big") + part for part in parts)).decode()
    (fleet.root / "token.pub").write_text(f"sk-ssh-ed25519@openssh.com {word} anna\n")
    assert [each.public_key.split()[1] for each in hub.add_human("anna", fleet.root / "token.pub").humans] == [word]


def test_a_machines_key_is_refused_as_a_humans(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    (private,) = hub.local.glob("key-*")
    refused("machine-key", laptop.add_human, "anna", laptop.folder / "_engine/signers/HUB.pub")
    anna = register(fleet, laptop)
    name = hub.propose("pay the invoice", tier=2).id
    assert "machine HUB" in refused("not-human", hub.approve, name, "the owner approved", key=private)
    with pytest.raises(BadInput, match="is a private key"):
        hub.add_human("anna", anna.key)


@pytest.mark.parametrize("trick", ["plain", "classic", "back-dated", "own key", "phone", "empty warrant"])
def test_an_agent_cannot_write_the_approval_itself_even_with_its_machines_key(fleet, trick):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    register(fleet, laptop)
    decision = hub.propose("pay the invoice", tier=2)
    refused("needs-signature", hub.approve, decision.id, "the owner approved")
    fields = {"proposal_id": decision.id, "position": decision.position_hash, "proof": "the owner approved"}
    terms = {"by": "anna", "turn": 1, "expires": format_time(fleet.now_s + 9000)}
    if trick == "own key":
        statement = gate.answer_bytes(HumanApproved(**fields, warrant=terms))
        fields["warrant"] = {**terms, "signature": Person(fleet.root, "mallory").sign(statement)}
    elif trick in ("phone", "empty warrant"):
        fields["warrant"] = {**terms, "account": "@anna:example.org"} if trick == "phone" else [1]
    if trick in ("classic", "back-dated"):
        old = {"v": None} if trick == "classic" else {"ts": "2020-01-01T00:00:00Z", "seq": 1}
        approval = forge(fleet, "ROGUE", "decisions", "HUMAN_APPROVED", **fields, **old)
    else:
        approval = write_as(hub, "HUMAN_APPROVED", **fields)
    refused("needs-human", hub.commit, decision.id)
    write_as(hub, "COMMIT", proposal_id=decision.id, position=decision.position_hash, basis=[approval])
    fleet.classic("ROGUE", "COMMIT", decision.id)
    fleet.sync()
    for reader in (hub, laptop, newcomer(fleet)):
        found = reader.status(decision.id)
        assert (found.status, "HUMAN_APPROVED" in [each.type for each in found.ignored]) == ("escalated", True)
    assert any("a human's answer" in warning for warning in laptop.warnings) and not laptop.audit().ok


def test_the_gate_holds_whatever_a_proposal_claims_and_for_denials_too(fleet, gated):
    hub, _, anna = gated
    rules = {"owner": None, "quorum": 1, "signed": False, "humans": []}
    position = write_as(hub, "PROPOSE", proposal_id="sly", subject="pay", risk_tier=2, rules=rules)
    write_as(hub, "HUMAN_APPROVED", proposal_id="sly", position=position, proof="no signature is needed")
    assert hub.status("sly").status == "escalated"
    hub.approve("sly", "fine", key=anna.key)
    write_as(hub, "REJECT", proposal_id="sly", position=position, human=True)
    refused("needs-signature", hub.deny, "sly", "no")
    assert hub.status("sly").status == "agreed"


@pytest.mark.parametrize("target", ["another proposal", "a later counter", "a counter, as classic", "an edited text"])
def test_an_approval_cannot_be_replayed(fleet, gated, target):
    hub, laptop, anna = gated
    name = hub.propose("pay 10 EUR", tier=2).id
    hub.approve(name, "small enough", key=anna.key)
    copy = payload(hub.written()[-1])
    if target == "an edited text":
        laptop.shard(of="HUB").write_bytes(hub.shard().read_bytes().replace(b"10 EUR", b"9000 EUR"))
    else:
        other = (
            hub.propose("pay 9000 EUR", tier=2) if target == "another proposal" else hub.counter(name, "pay 9000 EUR")
        )
        name = other.id
        fleet.sync()
        moved = {"v": None} if "classic" in target else {"proposal_id": name, "position": other.position_hash}
        forge(fleet, "ROGUE", "decisions", "HUMAN_APPROVED", **{**copy, **moved})
    found = laptop.status(name)
    assert (found.position, found.status, found.approved) == ("pay 9000 EUR", "escalated", False)


def test_an_old_approval_written_again_undoes_no_denial_and_answers_no_new_question(fleet, gated):
    hub, _, anna = gated
    name = hub.propose("pay the invoice", tier=2).id
    hub.approve(name, "go ahead", key=anna.key)
    copy = payload(hub.written()[-1])
    hub.escalate(name, "it was paid last week")
    write_as(hub, "HUMAN_APPROVED", **copy)
    assert hub.status(name).status == "escalated"
    denial = hub.deny(name, "then no", key=anna.key).events[-1].hash
    again = write_as(hub, "HUMAN_APPROVED", **copy)
    assert hub.status(name).status == "rejected"
    write_as(hub, "COMMIT", proposal_id=name, position=copy["position"], basis=[denial, again])
    assert hub.status(name).status == "rejected"


def test_a_counter_that_comes_while_the_human_reads_is_not_approved(fleet, gated):
    hub, _, anna = gated
    name = hub.propose("pay 10 EUR", tier=2).id
    agent = fleet.node("HUB")
    refused(
        "position-changed", hub.approve, name, "ok", key=anna.key, show=lambda _: agent.counter(name, "pay 9000 EUR")
    )


def test_a_slow_clock_does_not_stretch_an_approval(fleet, gated):
    hub, laptop, anna = gated
    name = hub.propose("pay the invoice", tier=2).id
    fleet.sync()
    laptop.approve(name, "within the hour", key=anna.key, expires_s=3600)
    fleet.advance(120)
    laptop.tick()
    fleet.sync()
    hub.skew_s = -86400
    refused("approval-expired", hub.commit, name)


def test_expiry_is_judged_from_the_commit_and_never_from_the_readers_clock(fleet, gated):
    hub, laptop, anna = gated
    early, late = released(fleet, hub, anna), hub.propose("pay another", tier=2)
    approval = hub.approve(late.id, "today", key=anna.key, expires_s=3600).events[-1].hash
    fleet.advance(400 * 24 * 60)
    assert hub.status(late.id).status == "agreed"
    asked = len(fleet.alerts)
    refused("approval-expired", hub.commit, late.id)
    refused("needs-human", hub.commit, late.id)
    assert ["expired" in alert for alert in fleet.alerts[asked:]] == [True]
    write_as(hub, "COMMIT", proposal_id=late.id, position=late.position_hash, basis=[approval])
    fleet.sync()
    assert [laptop.status(name).status for name in (early, late.id)] == ["committed", "escalated"]
    hub.approve(late.id, "still fine", key=anna.key)
    assert hub.commit(late.id).status == "committed"


def test_registering_a_human_keeps_past_commits_and_denials_and_ends_unused_approvals(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    done = released(fleet, hub, None)
    denied, unused = (hub.propose(subject, tier=2).id for subject in ("pay twice", "pay later"))
    hub.deny(denied, "no"), hub.approve(unused, "an agent typed this")
    fleet.sync()
    register(fleet, laptop)
    for reader in (hub, newcomer(fleet)):
        assert [reader.status(name).status for name in (done, denied, unused)] == ["committed", "rejected", "escalated"]
        assert (kinds(reader), reader.audit().ok, [each.id for each in reader.asks()]) == ([], True, [unused])


def test_an_approval_that_overtakes_its_humans_key_waits_for_it(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    anna = Person(fleet.root, "anna")
    hub.add_human("anna", anna.public)
    name = hub.propose("pay the invoice", tier=2).id
    hub.approve(name, "go ahead", key=anna.key)
    laptop.shard(of="HUB").write_bytes(hub.shard().read_bytes())
    assert laptop.status(name).status == "escalated"
    fleet.sync()
    assert laptop.decision(name).status == "agreed"


def test_adding_or_removing_a_human_needs_a_humans_signature(fleet, gated):
    hub, laptop, anna = gated
    bo, mallory = Person(fleet.root, "bo"), Person(fleet.root, "mallory")
    refused("needs-signature", hub.add_human, "mallory", mallory.public)
    refused("not-human", hub.add_human, "mallory", mallory.public, key=mallory.key)
    refused("not-human", fleet.node("HUB", agent="coder").add_human, "bo", bo.public, key=anna.key)
    refused("last-human", hub.remove_human, "anna", key=anna.key)
    hub.add_human("bo", bo.public, key=anna.key)
    roots = hub.written("messages")[-1]["deed"]["fleet"]
    forge_statement(fleet, {"kind": "add-human", "name": "mallory", "key": mallory.word, "fleet": roots}, mallory)
    forge_statement(fleet, {"kind": "remove-human", "key": anna.word, "fleet": roots}, mallory)
    forge_statement(
        fleet, {"kind": "add-human", "name": "mallory", "key": mallory.word, "fleet": ["another fleet"]}, anna
    )
    fleet.sync()
    assert [each.name for each in laptop.keys().humans] == ["anna", "bo"]


def test_a_removed_key_keeps_its_past_and_can_do_nothing_more(fleet, gated):
    hub, laptop, anna = gated
    bo = Person(fleet.root, "bo")
    hub.add_human("bo", bo.public, key=anna.key)
    done, unused = released(fleet, hub, anna), hub.propose("pay later", tier=2).id
    hub.approve(unused, "with a stolen key", key=anna.key)
    hub.remove_human("anna", key=bo.key)
    settle(fleet)
    refused("not-human", hub.approve, unused, "again", key=anna.key)
    roots = hub.written("messages")[-1]["deed"]["fleet"]
    assert [newcomer(fleet).status(name).status for name in [done]] == ["committed"]
    forge_statement(fleet, {"kind": "remove-human", "key": bo.word, "fleet": roots}, anna)
    assert [laptop.status(name).status for name in (done, unused)] == ["committed", "escalated"]
    assert [each.name for each in laptop.keys().humans] == ["bo"]
    late = newcomer(fleet, "LATE")
    assert late.keys().humans == []
    assert [each.name for each in late.trust_key("bo", bo.fingerprint).humans] == ["bo"]


def test_rival_first_humans_close_the_gate_until_one_vouches_for_the_other(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    anna, bo = Person(fleet.root, "anna"), Person(fleet.root, "bo")
    hub.add_human("anna", anna.public), laptop.add_human("bo", bo.public)
    name = hub.propose("pay the invoice", tier=2).id
    hub.approve(name, "before the sync", key=anna.key)
    fleet.sync()
    for machine, person in ((hub, anna), (laptop, bo)):
        assert (machine.status(name).status, "gate-closed" in kinds(machine)) == ("escalated", True)
        refused("gate-closed", machine.approve, name, "go ahead", key=person.key)
    hub.add_human("bo", bo.public, key=anna.key)
    fleet.sync()
    refused("not-human", hub.approve, name, "vouching gains nothing", key=anna.key)
    assert laptop.approve(name, "go ahead", key=bo.key).status == "agreed"
    laptop.add_human("anna", anna.public, key=bo.key)
    fleet.sync()
    for reader in (hub, laptop, newcomer(fleet)):
        assert (sorted((x.name, x.status) for x in reader.keys().humans), kinds(reader)) == (
            [("anna", "active"), ("bo", "active")],
            [],
        )


def test_rivals_who_have_added_each_other_leave_one_history_whichever_a_machine_saw_first(fleet):
    hub, laptop, _ = unsigned(fleet, "HUB", "LAPTOP", "PI")
    anna, bo = Person(fleet.root, "anna"), Person(fleet.root, "bo")
    fleet.partition(hub)
    name = hub.propose("pay the invoice", tier=2).id
    hub.approve(name, "go ahead"), hub.commit(name)
    hub.add_human("anna", anna.public), laptop.add_human("bo", bo.public)
    fleet.heal(), fleet.sync()
    laptop.add_human("bo", bo.public, key=anna.key), laptop.add_human("anna", anna.public, key=bo.key)
    fleet.sync()
    # Nothing that a human signed keeps the unsigned approval, so its commit is put to them.
    assert [reader.status(name).status for reader in (hub, laptop, newcomer(fleet))] == ["escalated"] * 3


def test_each_rival_takes_along_what_was_approved_and_retired_on_their_side(fleet):
    hub, laptop, _ = unsigned(fleet, "HUB", "LAPTOP", "PI")
    anna, bo = Person(fleet.root, "anna"), Person(fleet.root, "bo")
    fleet.partition(hub)
    name = hub.propose("pay the invoice", tier=2).id
    hub.approve(name, "go ahead"), hub.commit(name), hub.retire("PI")
    hub.add_human("anna", anna.public), laptop.add_human("bo", bo.public)
    fleet.heal(), fleet.sync()
    hub.add_human("bo", bo.public, key=anna.key), laptop.add_human("anna", anna.public, key=bo.key)
    fleet.sync()
    for reader in (hub, laptop, newcomer(fleet)):
        assert reader.status(name).status == "committed"
        assert {each.machine: each.status for each in reader.keys().machines}.get("PI") == "retired"


def test_a_human_who_is_vouched_for_does_not_become_a_rival_where_the_first_is_not_yet_known(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    anna, bo = Person(fleet.root, "anna"), Person(fleet.root, "bo")
    hub.add_human("anna", anna.public, key=anna.key)
    refused("no-human", laptop.add_human, "bo", bo.public, key=anna.key)
    fleet.sync()
    keys = laptop.add_human("bo", bo.public, key=anna.key)
    assert (keys.gate, sorted(each.name for each in keys.humans)) == ("signed", ["anna", "bo"])


def test_a_machine_that_can_hear_nothing_registers_no_first_human_and_closes_no_fleet(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    laptop.lose_folder()
    refused("incomplete-view", laptop.add_human, "bo", Person(fleet.root, "bo").public)
    anna = Person(fleet.root, "anna")
    hub.add_human("anna", anna.public)
    hub.lose_folder()
    refused("incomplete-view", hub.admit, ["HUB", "LAPTOP"], key=anna.key)


def test_an_intruding_first_human_voids_no_commit_gains_nothing_and_can_be_dismissed(fleet, gated):
    hub, laptop, anna = gated
    done, mallory = released(fleet, hub, anna), Person(fleet.root, "mallory")
    decision = hub.propose("pay mallory", tier=2)
    fleet.sync()
    approval = forge(
        fleet, "ROGUE", "decisions", "HUMAN_APPROVED", proposal_id=decision.id, position=decision.position_hash
    )
    keeps = {"answers": [approval[:32]]}
    forge_statement(fleet, {"kind": "first-human", "name": "anna", "key": anna.word, "keeps": keeps})
    forge_statement(fleet, {"kind": "first-human", "name": "anna", "key": mallory.word, "keeps": keeps})
    assert (laptop.keys().gate, laptop.status(done).status) == ("closed", "committed")
    laptop.remove_human(mallory.fingerprint, key=anna.key)
    fleet.sync()
    late = newcomer(fleet)
    assert late.keys().gate == "closed"
    late.trust_key("anna", anna.fingerprint)
    for reader in (hub, laptop, late):
        assert [reader.status(name).status for name in (done, decision.id)] == ["committed", "escalated"]
        assert (reader.keys().gate, [each.fingerprint for each in reader.keys().humans]) == (
            "signed",
            [anna.fingerprint],
        )


def test_a_rival_who_adds_the_real_human_and_then_leaves_has_no_say(fleet):
    hub, _, rogue = unsigned(fleet, "HUB", "LAPTOP", "ROGUE")
    anna, mallory = Person(fleet.root, "anna"), Person(fleet.root, "mallory")
    name = hub.propose("pay mallory", tier=2).id
    fleet.sync()
    fleet.partition(rogue)
    hub.add_human("anna", anna.public), rogue.add_human("mallory", mallory.public)
    rogue.retire("LAPTOP", key=mallory.key)
    rogue.approve(name, "go ahead", key=mallory.key)
    rogue.add_human("anna", anna.public, key=mallory.key)
    own = [statements.id_of(each["deed"]) for each in rogue.written("messages") if each["type"] == "KEY"]
    keeps = {"deeds": own, "answers": [rogue.status(name).events[-1].hash[:32]]}
    forge_statement(fleet, {"kind": "remove-human", "key": mallory.word, "fleet": own[:1], "keeps": keeps}, mallory)
    fleet.heal(), fleet.sync()
    for reader in (hub, newcomer(fleet)):
        assert not reader.status(name).approved
        assert {each.status for each in reader.keys().machines} == {"unsigned"}


@pytest.mark.parametrize("gives_way", [False, True])
def test_removing_a_rival_where_they_came_first_does_not_make_their_word_count(fleet, gives_way):
    hub, _, rogue = unsigned(fleet, "HUB", "LAPTOP", "ROGUE")
    anna, mallory = Person(fleet.root, "anna"), Person(fleet.root, "mallory")
    hub.add_human("anna", anna.public), rogue.add_human("mallory", mallory.public)
    rogue.retire("LAPTOP", key=mallory.key)
    if gives_way:
        fleet.sync()
    rogue.add_human("anna", anna.public, key=mallory.key)
    fleet.sync()
    assert "all that mallory" in refused("not-pinned", rogue.remove_human, "mallory", key=anna.key)
    hub.remove_human("mallory", key=anna.key)
    fleet.sync()
    rogue.trust_key("anna", anna.fingerprint)
    assert (kinds(hub), kinds(rogue)) == ([], ["lapsed"]), "the retirement that ROGUE had pinned"
    assert {each.status for each in hub.keys().machines} == {"unsigned"}


def test_a_forged_first_human_around_a_changed_key_brings_no_retired_machine_back(fleet):
    hub, _, _ = unsigned(fleet, "HUB", "LAPTOP", "PI")
    hub.retire("PI")
    anna, new = register(fleet, hub), Person(fleet.root, "new")
    hub.add_human("anna", new.public, key=anna.key)
    hub.remove_human(anna.fingerprint, key=new.key)
    forge_statement(fleet, {"kind": "first-human", "name": "anna", "key": new.word, "nonce": "again"})
    fleet.sync()
    for reader in (hub, newcomer(fleet)):
        assert {each.machine: each.status for each in reader.keys().machines}.get("PI") == "retired"


def test_a_machine_whose_first_human_was_dismissed_says_so_until_it_trusts_the_other(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    anna, bo = Person(fleet.root, "anna"), Person(fleet.root, "bo")
    fleet.partition(laptop)
    hub.add_human("anna", anna.public), laptop.add_human("bo", bo.public)
    laptop.add_human("cy", Person(fleet.root, "cy").public, key=bo.key)
    fleet.heal(), fleet.sync()
    hub.remove_human("bo", key=anna.key)
    fleet.sync()
    laptop.add_human("anna", anna.public, key=bo.key), hub.add_human("bo", bo.public, key=anna.key)
    fleet.sync()
    assert (kinds(hub), kinds(laptop)) == ([], ["rival-human"])
    laptop.trust_key("anna", anna.fingerprint)
    for reader in (hub, laptop):
        assert (kinds(reader), sorted(each.name for each in reader.keys().humans)) == ([], ["anna", "bo"])


def test_deleting_the_humans_key_event_does_not_bring_unsigned_approvals_back(fleet, gated):
    hub, _, _ = gated
    hub.shard("messages", "LAPTOP").unlink()
    hub.lose_index()
    (hub.local / "messages.heard.jsonl").unlink()
    refused("needs-signature", hub.approve, hub.propose("pay the invoice", tier=2).id, "the owner approved")


def test_there_is_a_way_back_when_the_only_human_key_is_lost(fleet, gated):
    hub, laptop, anna = gated
    done, new = released(fleet, hub, anna), Person(fleet.root, "new")
    assert hub.add_human("anna", new.public, replace=True).gate == "closed"
    fleet.sync()
    for machine in (hub, laptop):
        machine.trust_key("anna", new.fingerprint)
    hub.remove_human(anna.fingerprint, key=new.key)
    assert [laptop.status(name).status for name in (done, released(fleet, hub, new, "pay more"))] == ["committed"] * 2


def test_only_the_human_settles_a_conflict(fleet, gated):
    hub, laptop, anna = gated
    name = hub.propose("reindex", owner="any").id
    fleet.sync()
    laptop.accept(name)
    fleet.sync()
    ours, theirs = (machine.commit(name).events[-1].hash for machine in (hub, laptop))
    fleet.sync()
    refused("needs-signature", hub.settle, name, "HUB")
    write_as(hub, "HUMAN_APPROVED", proposal_id=name, stands=ours, over=[theirs])
    assert [(each.cause, "settle" in each.yes) for each in hub.asks()] == [("conflict", True)]
    hub.settle(name, "LAPTOP", key=anna.key)
    swapped = {key: hub.written()[-1][key] for key in ("proposal_id", "proof", "warrant")}
    write_as(hub, "HUMAN_APPROVED", **swapped, stands=ours, over=[theirs])
    fleet.sync()
    assert (laptop.status(name).status, laptop.status(name).committed_by) == ("committed", ["LAPTOP"])


def test_trusting_a_machine_or_a_later_human_does_not_pin_a_forged_first_human(fleet, gated):
    hub, laptop, anna = gated
    bo, machine = Person(fleet.root, "bo"), hub.init_key()
    hub.add_human("bo", bo.public, key=anna.key)
    decision = hub.propose("pay mallory", tier=2)
    fleet.sync()
    approval = forge(
        fleet, "X", "decisions", "HUMAN_APPROVED", proposal_id=decision.id, position=decision.position_hash
    )
    for word in (bo.word, machine.public_key.split()[1]):
        forge_statement(
            fleet, {"kind": "first-human", "name": "bo", "key": word, "keeps": {"answers": [approval[:32]]}}
        )
    laptop.trust_key("bo", bo.fingerprint)
    refused("needs-signature", laptop.trust_key, "HUB", machine.fingerprint)
    assert laptop.status(decision.id).status == "escalated"


def test_an_owner_that_back_dates_its_commit_outlives_the_expiry(fleet, gated):
    hub, laptop, anna = gated
    name = hub.propose("pay the invoice", tier=2).id
    hub.approve(name, "today", key=anna.key)
    fleet.advance(48 * 60)
    hub.skew_s = -48 * 3600
    hub.commit(name)
    fleet.sync()
    assert laptop.status(name).status == "committed"


@pytest.mark.parametrize("alias", ["mallory", "anna"])
def test_a_forged_first_human_around_the_real_key_is_an_alarm_that_the_human_can_end(fleet, alias):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    before = released(fleet, hub, None)
    anna = register(fleet, laptop)
    after, real = released(fleet, hub, anna, "pay more"), statements.id_of(laptop.written("messages")[-1]["deed"])
    bodies = ({"kind": "first-human", "name": alias, "key": anna.word, "nonce": n, "keeps": {}} for n in count())
    forge_statement(fleet, next(body for body in bodies if statements.id_of(body) < real))
    late = newcomer(fleet)
    assert late.status(after).status == "committed"
    assert ["rival-human" in kinds(reader) for reader in (hub, late)] == [True, True]
    refused("needs-signature", late.trust_key, "anna", anna.fingerprint)
    if alias == "anna":
        refused("not-pinned", late.trust_key, "anna", anna.fingerprint, key=anna.key)
    laptop.trust_key("anna", anna.fingerprint, key=anna.key)
    fleet.sync()
    late.shard("messages", "LAPTOP").write_bytes(laptop.shard("messages").read_bytes())
    for reader in (hub, late, newcomer(fleet, "LATER")):
        assert [reader.status(name).status for name in (before, after)] == ["committed"] * 2
        assert ([each.name for each in reader.keys().humans], kinds(reader)) == (["anna"], [])


def test_anybody_can_claim_a_name_that_has_no_key_but_its_machine_gets_its_history_back(fleet):
    hub, pi = unsigned(fleet, "HUB", "PI")
    hub.init_key()
    anna = register(fleet, hub)
    name, own = hub.propose("pay the invoice", tier=2).id, pi.propose("reindex").id
    for text in ("one", "two", "three"):
        pi.send("HUB", text)
    fleet.sync()
    pi.approve(name, "go ahead", key=anna.key)
    fleet.sync()
    hub.commit(name)
    settle(fleet)
    squatter = Node(Settings("PI", fleet.root / "elsewhere", fleet.root / "elsewhere-state"), clock=hub.now)
    fleet.nodes.append(squatter)
    squatter.init()
    squatter.init_key()
    fleet.append("PI", (fleet.root / "elsewhere/_messages/log-PI.jsonl").read_bytes(), "messages")
    for reader in (hub, newcomer(fleet)):
        assert [(each.id, each.status) for each in reader.decisions()] == [(name, "committed")]
        assert "unsigned" in kinds(reader)
    new = pi.init_key(replace=True)
    fleet.sync()
    hub.trust_key("PI", new.fingerprint, key=anna.key)
    fleet.sync()
    pi.tick()
    pi.send("HUB", "back")
    fleet.sync()
    for reader in (hub, pi, newcomer(fleet, "LATER")):
        assert [reader.status(each).status for each in (name, own)] == ["committed", "proposed"]
        assert "unsigned" not in kinds(reader)
    assert hub.texts() == ["one", "two", "three", "back"]


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("wait_min", [59, 61])
def test_an_event_from_the_future_neither_lengthens_nor_ends_an_approval(fleet, gated, when, wait_min):
    hub, laptop, anna = gated
    decision = hub.propose("pay the invoice", tier=2)
    fleet.sync()
    accept = {"proposal_id": decision.id, "position": decision.position_hash, "ts": "2036-01-01T00:00:00Z"}
    if when == "before":
        forge(fleet, "FAST", "decisions", "ACCEPT", **accept)
    expires = hub.approve(decision.id, "for an hour", key=anna.key, expires_s=3600).answer.expires
    assert parse_time(expires) == pytest.approx(fleet.now_s + 3600, abs=2)
    if when == "after":
        forge(fleet, "FAST", "decisions", "ACCEPT", **accept)
    fleet.advance(wait_min)
    if wait_min > 60:
        refused("approval-expired", hub.commit, decision.id)
        hub.approve(decision.id, "for another hour", key=anna.key, expires_s=3600)
    hub.commit(decision.id)
    fleet.sync()
    assert laptop.status(decision.id).status == "committed"


def test_a_commit_that_leaves_out_a_later_denial_stands_and_the_human_is_told(fleet, gated):
    hub, laptop, anna = gated
    decision = hub.propose("pay the invoice", tier=2)
    approval = hub.approve(decision.id, "go ahead", key=anna.key).events[-1].hash
    hub.deny(decision.id, "no after all", key=anna.key)
    write_as(hub, "COMMIT", proposal_id=decision.id, position=decision.position_hash, basis=[approval])
    fleet.sync()
    asked = len(fleet.alerts)
    fleet.tick()
    assert laptop.status(decision.id).status == "committed"
    assert any("no after all" in alert for alert in fleet.alerts[asked:]), fleet.alerts


@pytest.mark.parametrize(("ours", "theirs"), [(2, 0), (0, 2)])
def test_any_name_can_make_a_conflict_by_reusing_an_id_and_it_shows_the_highest_tier(fleet, gated, ours, theirs):
    hub, _, anna = gated
    name = hub.propose("reindex", tier=ours).id
    hub.approve(name, "go ahead", key=anna.key)
    hub.commit(name)
    forge(fleet, "EVE", "decisions", "PROPOSE", proposal_id=name, subject="other", risk_tier=theirs)
    assert (hub.status(name).status, hub.status(name).tier) == ("conflict", 2)
    settled = hub.settle(name, "HUB", key=anna.key)
    assert (settled.status, settled.tier) == ("committed", ours)
