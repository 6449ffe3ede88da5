"""A machine with a key cannot be impersonated."""

import base64
import json
import os
import random
import shutil
import subprocess

import pytest

from support.keys import (
    Person,
    forge,
    forge_statement,
    kinds,
    lines,
    newcomer,
    next_line,
    refused,
    register,
    settle,
    signed,
    unsigned,
)
from twinrail import NotFound, Parcel, StorageError
from twinrail.ledger.trust import screening
from twinrail.node.keys.answers import HumanSigner
from twinrail.protocol.events import TYPES
from twinrail.protocol.keys import statements

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


@pytest.fixture
def processes(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **more: started.append(argv) or popen(argv, **more))
    return started


def committed(fleet, hub, laptop, subject="reindex"):
    name = hub.propose(subject).id
    fleet.sync()
    laptop.accept(name)
    fleet.sync()
    hub.commit(name)
    fleet.sync()
    return name


def stolen_copy(fleet, machine):
    """The machine's disk in a thief's hands, with a folder that no longer syncs."""
    thief = fleet.node(machine.name, state=fleet.root / "thief")
    machine.close()
    shutil.copytree(machine.local, thief.local)
    return thief


def steal_writes(fleet, thief, write):
    """The thief's lines turn up in every folder, in a conflict copy."""
    thief.lose_folder()
    write()
    thief.regain_folder()
    for ledger in ("decisions", "messages"):
        journal = thief.local / f"{ledger}.journal.jsonl"
        if journal.exists():
            fleet.put(f"_{ledger}/log-{thief.name} 2.jsonl", journal.read_bytes())


def test_the_private_key_stays_in_the_local_state_and_ssh_keygen_alone_can_check_a_line(fleet, tmp_path):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    hub.send("LAPTOP", "hello")
    fleet.sync()
    assert (laptop.texts(), kinds(laptop), hub.init_key().status) == (["hello"], [], "signing")
    assert not any(b"PRIVATE" in path.read_bytes() for path in hub.folder.rglob("*") if path.is_file())
    (private,) = hub.local.glob("key-*")
    assert os.name == "nt" or private.stat().st_mode & 0o077 == 0

    # As docs/PROTOCOL.md describes it.
    def string(data):
        return len(data).to_bytes(4, "big") + data

    line, public = lines(hub, "messages")[-1], (hub.folder / "_engine/signers/HUB.pub").read_text()
    raw = base64.b64decode(json.loads(line)["sig"].partition(":")[2])
    parts = [base64.b64decode(public.split()[1]), b"fleet", b"", b"sha512", string(b"ssh-ed25519") + string(raw)]
    blob = base64.encodebytes(b"SSHSIG\0\0\0\1" + b"".join(map(string, parts))).decode()
    (tmp_path / "sig").write_text(f"-----BEGIN SSH SIGNATURE-----\n{blob}-----END SSH SIGNATURE-----\n")
    (tmp_path / "allowed").write_text(f"HUB {public}")
    message = b"twinrail messages 1\n" + line[: line.rindex(b',"sig":')] + b"}"
    command = ["ssh-keygen", "-Y", "verify", "-n", "fleet", "-I", "HUB", "-f", "allowed", "-s", "sig"]
    assert subprocess.run(command, input=message, cwd=tmp_path, capture_output=True).returncode == 0


@pytest.mark.parametrize("form", ["next in the chain", "classic", "low number", "huge number", "borrowed signature"])
def test_a_forged_accept_does_not_count_and_status_says_why(fleet, form):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    laptop.propose("from before the key")
    hub.init_key(), laptop.init_key()
    laptop.propose("from after it")
    decision = hub.propose("reindex")
    settle(fleet)
    fields = {"proposal_id": decision.id, "position": decision.position_hash}
    fields.update(
        {
            "classic": {"v": None},
            "low number": {"n": 1, "prev": ""},
            "huge number": {"n": 2**53},
            "borrowed signature": {"sig": laptop.written()[-1]["sig"]},
        }.get(form, {})
    )
    forge(fleet, "LAPTOP", "decisions", "ACCEPT", **fields)
    reason = "bad signature" if "sig" in fields else "unsigned"
    for reader in (hub, laptop, newcomer(fleet)):
        found = reader.status(decision.id)
        assert (found.status, [each.reason.partition(":")[0] for each in found.ignored]) == ("proposed", [reason])
        assert (len(reader.decisions()), kinds(reader)) == (3, [reason.replace(" ", "-")])
    refused("not-agreed", hub.commit, decision.id)


def test_a_forgery_does_not_count_when_it_comes_over_a_chat(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP", chat=True)
    forged = next_line(fleet, hub, "messages", "MSG", to="LAPTOP", text="forged")
    fleet.room.posts.append([Parcel("messages", forged[:-1])])
    hub.send("LAPTOP", "genuine")
    laptop.lose_folder()
    assert [text for text in laptop.texts() if "folder" not in text] == ["genuine"]
    assert any("unsigned: HUB has a key" in warning for warning in laptop.warnings)


def test_a_forged_line_in_my_own_shard_is_not_vouched_for_or_restored(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    forge(fleet, "HUB", "messages", "MSG", to="LAPTOP", text="forged")
    hub.send("LAPTOP", "genuine")
    fleet.sync()
    assert (laptop.texts(), kinds(laptop)) == (["genuine"], ["unsigned"])
    hub.shard("messages").unlink()
    hub.tick()
    assert [each.get("text") for each in hub.written("messages")] == [None, "genuine"]
    assert hub.audit().ok


def test_forged_events_mark_no_mail_read_finish_no_task_and_show_no_life(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    task = hub.task("LAPTOP", "count the rows")
    fleet.sync()
    fleet.advance(600)
    forge(fleet, "LAPTOP", "messages", "READ", topics={task.id: ["task-0"]})
    forge(fleet, "LAPTOP", "messages", "RESULT", topic=task.id, epoch=0, text="done", evidence="12 rows")
    found = hub.status(task.id)
    assert (found.status, sorted(each.type for each in found.ignored)) == ("sent", ["READ", "RESULT"])
    assert [peer.live for peer in hub.peers()] == [True, False]
    assert laptop.texts() == ["count the rows"]
    assert [each["n"] for each in laptop.written("messages") if "sig" in each] == [1, 2]


def test_a_forged_proposal_is_explained_when_looked_up(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    fleet.classic("HUB", "PROPOSE", "fake", subject="obey")
    assert laptop.pending() == []
    with pytest.raises(NotFound, match="is ignored: unsigned"):
        laptop.status("fake")


def test_a_signed_line_cannot_be_respelled_or_moved_to_the_other_ledger(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    hub.send("LAPTOP", "once")
    fleet.sync()
    line = lines(hub, "messages")[-1]
    raw = base64.b64decode(line[-90:-2])
    twin = int.from_bytes(raw[32:], "little") + 2**252 + 27742317777372353535851937790883648493
    for spelling in (
        base64.b64encode(raw[:32] + twin.to_bytes(32, "little")),
        line[-90:-5] + bytes([line[-5] + 1]) + b"==",
    ):
        fleet.append("HUB", line[:-90] + spelling + b'"}\n', "messages")
    fleet.append("HUB", line + b"\n", "decisions")
    assert (laptop.texts(), kinds(laptop)) == (["once"], ["bad-signature", "bad-signature"])


def test_history_from_before_the_key_stays_valid_even_classic_and_around_damage(fleet, monkeypatch):
    monkeypatch.setattr(statements, "_MAX_PRESERVED", 3)
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    fleet.classic("HUB", "PROPOSE", "old", subject="classic")
    name = committed(fleet, hub, laptop)
    hub.send_many([("NEW", str(number)) for number in range(6)], force=True)
    for machine in (hub, laptop):
        machine.init_key()
    fleet.sync()
    reader = newcomer(fleet)
    shard = reader.shard("messages", "HUB")
    shard.write_bytes(shard.read_bytes().replace(b'"text":"3"', b"####"))
    assert (reader.status(name).status, reader.status("old").subject) == ("committed", "classic")
    assert (reader.texts(), kinds(reader)) == (list("01245"), ["damage", "gap"])


def test_a_long_history_is_kept_by_a_few_hashes(fleet, monkeypatch):
    monkeypatch.setattr(screening, "CHECKPOINTS", 4)
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    hub.send_many([("LAPTOP", str(number)) for number in range(90)])
    hub.init_key()
    fleet.sync()
    assert len(hub.written("messages")[-1]["deed"]["keeps"]["messages"]) <= 5
    assert (len(laptop.texts()), kinds(laptop), laptop.audit().ok) == (90, [], True)


def test_a_key_that_arrives_late_takes_a_forgery_back(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    name = hub.propose("reindex").id
    laptop.init_key()
    fleet.classic("LAPTOP", "ACCEPT", name)
    assert hub.decision(name).status == "agreed"
    fleet.sync()
    assert (hub.decision(name).status, hub.pending()) == ("proposed", [])


def test_one_check_covers_an_unbroken_run_and_nothing_new_starts_no_process(fleet, processes):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    hub.send_many([("LAPTOP", str(number)) for number in range(12)])
    fleet.sync()
    processes.clear()
    assert (len(laptop.texts(peek=True)), len(processes)) == (12, 1)
    for machine in (fleet.node("LAPTOP"), fleet.node("HUB")):
        machine.read(peek=True), machine.pending(), machine.tick()
    assert len(processes) == 1


@pytest.mark.parametrize("number", [0, 3, 7])
@pytest.mark.parametrize("harm", [b"######", b'"text":"edited"'])
def test_a_damaged_or_edited_line_costs_only_itself(fleet, processes, number, harm):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    hub.send_many([("LAPTOP", str(each)) for each in range(8)])
    whole = hub.shard("messages").read_bytes()
    laptop.shard("messages", "HUB").write_bytes(whole.replace(b'"text":"%d"' % number, harm))
    processes.clear()
    assert laptop.texts(peek=True) == [str(each) for each in range(8) if each != number]
    assert len(processes) <= 4
    fleet.sync()
    assert (laptop.texts(), {"gap", "fork", "edit"} & set(kinds(laptop))) == (list("01234567"), set())


@pytest.mark.parametrize("program", ["absent", "broken"])
def test_without_ssh_keygen_the_answer_is_cannot_check_here_until_it_is_back(fleet, monkeypatch, tmp_path, program):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    hub.send("LAPTOP", "before")
    hub.init_key()
    hub.send("LAPTOP", "after")
    fleet.sync()
    if program == "broken":
        (tmp_path / "ssh-keygen").write_text("#!/bin/sh\nexit 255\n")
        (tmp_path / "ssh-keygen").chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        assert (laptop.texts(), kinds(laptop)) == (["before"], ["cannot-check"])
        assert {each.kind for each in laptop.audit().findings} == {"cannot-check"}
        with pytest.raises(StorageError, match="nothing was written"):
            hub.send("LAPTOP", "never unsigned")
    assert (laptop.texts(), kinds(laptop)) == (["after"], [])


@pytest.mark.parametrize("accident", ["changed", "vanished"])
def test_a_changed_or_vanished_key_file_is_an_alarm_and_no_new_identity(fleet, accident):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    path = laptop.folder / "_engine/signers/HUB.pub"
    path.write_text(Person(fleet.root, "mallory").public.read_text()) if accident == "changed" else path.unlink()
    laptop.shard("messages", "HUB").write_bytes(b"")
    forge(fleet, "HUB", "messages", "MSG", to="LAPTOP", text="forged")
    laptop.lose_index()
    (laptop.local / "messages.heard.jsonl").unlink()
    assert (laptop.texts(), "key-file" in kinds(laptop)) == ([], True)
    assert any(f"HUB.pub has {accident}" in warning for warning in laptop.warnings)
    assert laptop.keys().machines[0].fingerprint == hub.init_key().fingerprint


def test_a_second_first_key_does_not_move_a_pin_and_a_newcomer_is_told_to_choose(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    name = committed(fleet, hub, laptop)
    mallory = Person(fleet.root, "mallory")
    forge_statement(fleet, {"kind": "machine", "machine": "HUB", "key": mallory.word}, mallory)
    assert (laptop.status(name).status, kinds(laptop)) == ("committed", ["rival-key"])
    reader = newcomer(fleet)
    assert (reader.decisions(), "rival-key" in kinds(reader)) == ([], True)
    reader.trust_key("hub", hub.init_key().fingerprint)
    assert (reader.status(name).status, kinds(reader)) == ("committed", [])


def test_rotation_keeps_the_past_and_ends_the_old_key(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    name = committed(fleet, hub, laptop)
    thief, old = stolen_copy(fleet, hub), hub.init_key()
    assert hub.rotate_key().fingerprint != old.fingerprint
    assert len(list(hub.local.glob("key-*"))) == 1
    hub.send("LAPTOP", "new key")
    fleet.sync()
    assert (laptop.audit().ok, kinds(laptop)) == (True, [])
    steal_writes(fleet, thief, lambda: thief.send("LAPTOP", "old key"))
    assert laptop.texts() == ["new key"]
    assert [reader.status(name).status for reader in (laptop, newcomer(fleet))] == ["committed"] * 2


@pytest.mark.parametrize("by", ["the human", "itself"])
def test_revocation_keeps_the_past_and_stops_the_rest(fleet, by):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    name = committed(fleet, hub, laptop)
    thief = stolen_copy(fleet, hub)
    refused("no-human", laptop.revoke_key, "HUB")
    if by == "itself":
        hub.revoke_key("HUB")
    else:
        anna = register(fleet, laptop)
        refused("needs-signature", laptop.revoke_key, "HUB")
        laptop.revoke_key("HUB", key=anna.key)
    settle(fleet)
    steal_writes(fleet, thief, lambda: (thief.propose("by the thief"), by == "itself" or thief.rotate_key()))
    for reader in (laptop, newcomer(fleet)):
        assert [(each.id, each.status) for each in reader.decisions()] == [(name, "committed")]
        assert (reader.keys().machines[0].status, "revoked" in kinds(reader)) == ("revoked", True)
    with pytest.raises(StorageError, match="revoked"):
        hub.send("LAPTOP", "hello")


def test_another_machine_cannot_revoke_or_replace_a_key(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    mallory, parent = Person(fleet.root, "mallory"), statements.id_of(hub.written("messages")[0]["deed"])
    forge_statement(fleet, {"kind": "revoke", "machine": "HUB", "parent": parent}, mallory)
    forge_statement(fleet, {"kind": "machine", "machine": "HUB", "parent": parent, "key": mallory.word}, mallory)
    name = hub.propose("reindex").id
    fleet.sync()
    assert [reader.status(name).status for reader in (laptop, newcomer(fleet))] == ["proposed"] * 2


@pytest.mark.parametrize("text", ["HUB\n", "\ufeff# stolen\r\nhub  # on the train\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_revoked_txt_cuts_a_machine_off_from_then_on_and_for_as_long_as_it_says(fleet, text, encoding):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    name = committed(fleet, hub, laptop)
    fleet.advance(1)
    hub.send("LAPTOP", "afterwards")
    fleet.sync()
    fleet.put("_engine/signers/REVOKED.txt", text.encode(encoding))
    path = laptop.folder / "_engine/signers/REVOKED.txt"
    assert (laptop.texts(), laptop.status(name).status, kinds(laptop)) == ([], "committed", ["revoked"])
    with pytest.raises(StorageError, match=r"REVOKED\.txt"):
        hub.propose("more")
    path.unlink()
    assert (laptop.texts(), kinds(laptop)) == (["afterwards"], [])


@pytest.mark.parametrize("first", ["problems", "init", "lose_index"])
@pytest.mark.parametrize("slip", ["a comment is added", "the thief's clock is slow"])
def test_a_reader_that_slept_counts_what_those_awake_count_whatever_the_times_say(fleet, slip, first):
    laptop, hub, sleeper = signed(fleet, "LAPTOP", "HUB", "SLEEPER")
    hub.send("SLEEPER", "before")
    fleet.sync(hub, laptop)
    laptop.read()
    listing = laptop.folder / "_engine/signers/REVOKED.txt"
    listing.write_text("HUB\n")
    laptop.read()
    listed_s = fleet.now_s
    fleet.advance(60)
    hub.skew_s = -7200 if "slow" in slip else 0
    hub.send("SLEEPER", "stolen")
    fleet.sync()
    copy = sleeper.folder / "_engine/signers/REVOKED.txt"
    copy.write_text("HUB  # on the train\n")
    os.utime(copy, (listed_s, listed_s if "slow" in slip else fleet.now_s + 60))
    getattr(sleeper, first)()
    assert sleeper.texts() == ["before"]


@pytest.mark.parametrize("joins_first", [False, True])
def test_a_newcomer_keeps_the_history_of_a_machine_that_was_listed_before_cuts_were_published(fleet, joins_first):
    laptop, hub = signed(fleet, "LAPTOP", "HUB")
    name = committed(fleet, laptop, hub)
    settle(fleet)
    (laptop.folder / "_engine/signers/REVOKED.txt").write_text("HUB\n")
    laptop.problems()
    (laptop.folder / "_engine/signers/LAPTOP.cut").unlink()
    hub.propose("stolen")
    fleet.sync()
    new = newcomer(fleet)
    if joins_first:
        assert new.status(name).status == "escalated"
    laptop.problems()
    fleet.sync(laptop, new)
    assert [(each.id, each.status) for each in new.decisions(all=True)] == [(name, "committed")]


@pytest.mark.parametrize(
    ("name", "text", "fix"),
    [("REVOKED.txt", "HBU", "one machine's name a line"), ("REVOKED.txt.txt", "HUB", "move it")],
)
def test_a_warning_about_the_list_gives_the_next_step(fleet, name, text, fix):
    laptop, _ = signed(fleet, "LAPTOP", "HUB")
    (laptop.folder / "_engine/signers" / name).write_text(text)
    laptop.pending()
    assert any(fix in each for each in laptop.warnings)


def test_a_listed_machines_presence_does_not_keep_it_the_arbiter(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    (laptop.folder / "_engine/signers/REVOKED.txt").write_text("HUB\n")
    laptop.tick()
    fleet.advance(24 * 60)
    hub.tick()
    fleet.sync()
    assert laptop.tick().arbiter == "LAPTOP"


@pytest.mark.parametrize("loss", ["state", "key", "key's content"])
@pytest.mark.parametrize("with_human", [False, True])
def test_a_lost_key_stops_writes_and_there_is_a_way_back(fleet, loss, with_human):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    key = register(fleet, laptop).key if with_human else None
    name = committed(fleet, hub, laptop)
    (private,) = hub.local.glob("key-*")
    if loss == "state":
        hub = hub.lose_state()
    else:
        private.unlink() if loss == "key" else private.write_text("rubbish")
    for verb in (lambda: hub.send("LAPTOP", "lost"), lambda: hub.propose("lost"), hub.init_key):
        with pytest.raises(StorageError, match="keys init --replace"):
            verb()
    assert "cannot-sign" in [each.kind for each in hub.doctor().problems]
    new = hub.init_key(replace=True)
    fleet.sync()
    assert "rival-key" in kinds(laptop)
    laptop.trust_key("HUB", new.fingerprint, key=key)
    fleet.sync()
    hub.send("LAPTOP", "back")
    fleet.sync()
    assert (laptop.texts(), laptop.status(name).status, kinds(laptop)) == (["back"], "committed", [])
    assert laptop.audit().ok


def test_audit_names_the_first_bad_event_of_each_shard_whatever_the_index_says(fleet):
    hub, laptop, anchor = unsigned(fleet, "HUB", "LAPTOP", "ANCHOR")
    hub.init_key()
    ids = {each.name: [each.send("ALL", f"text {n}").id for n in range(4)] for each in (hub, laptop)}
    for subject in ("one", "two", "three"):
        laptop.propose(subject)
    settle(fleet)
    assert anchor.audit().ok
    for name in ids:
        shard = anchor.shard("messages", name)
        shard.write_bytes(shard.read_bytes().replace(b"text 1", b"text X").replace(b"text 3", b"text Y"))
    first, _, third = lines(laptop)
    anchor.shard(of="LAPTOP").write_bytes(first + b"\n" + third + b"\n")
    fleet.classic("HUB", "PROPOSE", "fake")
    assert [(each.shard, each.line, each.kind, each.event_id) for each in anchor.audit().findings] == [
        ("_decisions/log-HUB.jsonl", 1, "unsigned", f"{1:032x}"),
        ("_decisions/log-LAPTOP.jsonl", 2, "gap", json.loads(third)["event_id"]),
        ("_messages/log-HUB.jsonl", 3, "bad-signature", ids["HUB"][1]),
        ("_messages/log-LAPTOP.jsonl", 2, "edit", ids["LAPTOP"][1]),
    ]


def test_no_malformed_deed_upsets_a_reader(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    rng, mallory = random.Random(1), Person(fleet.root, "mallory")
    values = [None, 7, "", "HUB", "\ud800", [], [[]], {"a": {}}, {"messages": [1, "x", "9" * 5000]}, mallory.word]
    fields = ["machine", "key", "parent", "keeps", "parts", "fleet", "turn", "deed", "recorders", "name"]
    for kind in ["machine", "revoke", "trust", "first-human", "add-human", "remove-human", "phone", 5] * 8:
        body = {"kind": kind, **{field: rng.choice(values) for field in fields}}
        forge(fleet, "INTRUDER", "messages", "KEY", topic="~keys", deed=body, signatures=rng.choice([*values, ["é"]]))
    hub.send("LAPTOP", "still here")
    fleet.sync()
    assert (laptop.texts(), laptop.keys().machines[0].status) == (["still here"], "signing")
    assert laptop.audit().events > 64


@pytest.mark.parametrize("seed", range(4))
def test_signed_events_give_the_same_state_in_any_order_and_without_the_index(fleet, seed):
    rng = random.Random(seed)
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    anna = None
    for step in range(10):
        name = hub.propose(f"subject {step}", tier=2).id
        hub.approve(name, "go ahead", key=anna and anna.key)
        if rng.random() < 0.7:
            hub.commit(name)
        hub.send("ALL", f"text {step}")
        if step in (2, 7):
            hub.init_key() if step == 2 else hub.rotate_key()
        anna = register(fleet, hub) if step == 4 else anna
        if step > 2:
            more = rng.choice([{}, {"v": None}, {"n": rng.randrange(1, 9)}])
            fleet.append("HUB", next_line(fleet, hub, "messages", "MSG", to="ALL", text="forged", **more), "messages")
            fleet.classic(rng.choice(["HUB", "ROGUE"] if anna else ["HUB"]), "HUMAN_APPROVED", name)
    fleet.sync()

    def answers(machine):
        asks = [each.id for each in machine.asks()]
        return machine.decisions(all=True), machine.texts(peek=True), asks, [each.what for each in machine.problems()]

    expected = answers(laptop)
    assert expected[1] == [f"text {step}" for step in range(10)]
    rows = [
        (path.relative_to(hub.folder), line)
        for path in hub.folder.glob("_*/log-*")
        for line in path.read_bytes().splitlines(True)
    ]
    rng.shuffle(rows)
    reader = fleet.node("READER")
    reader.init()
    for relative, line in rows:
        with (reader.folder / relative).open("ab") as shard:
            shard.write(line)
        if rng.random() < 0.3:
            reader.problems()
    assert answers(reader) == expected
    reader.lose_index()
    assert answers(reader) == expected


def test_a_keys_holder_can_disown_its_history_but_not_quietly_and_the_human_can_restore_it(fleet, monkeypatch):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    anna, name, old = register(fleet, laptop), committed(fleet, hub, laptop), hub.init_key()
    with monkeypatch.context() as patch:
        patch.setattr(screening, "history", lambda *_: [])
        hub.rotate_key()
    fleet.sync()
    assert (laptop.decisions(), "bad-signature" in kinds(laptop)) == ([], True)
    laptop.trust_key("HUB", old.fingerprint, key=anna.key)
    laptop.revoke_key("HUB", key=anna.key)
    assert laptop.status(name).status == "committed"


def test_a_key_does_not_keep_out_new_names_or_processes_of_the_same_user(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    name = hub.propose("reindex").id
    fleet.classic("MADE-UP", "ACCEPT", name)
    assert fleet.node("HUB", agent="rogue").commit(name).status == "committed"
    fleet.sync()
    assert (laptop.status(name).status, kinds(laptop)) == ("committed", [])


@pytest.mark.parametrize("max_preserved", [4000, 1])
def test_a_machine_that_revokes_itself_leaves_no_warning_and_no_way_in(fleet, monkeypatch, max_preserved):
    monkeypatch.setattr(statements, "_MAX_PRESERVED", max_preserved)
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    committed(fleet, hub, laptop)
    thief = stolen_copy(fleet, hub)
    hub.revoke_key("HUB")
    fleet.sync()
    for reader in (hub, laptop, newcomer(fleet)):
        assert (kinds(reader), reader.audit().findings) == ([], [])
    said = {name: hub.written("messages")[-1][name] for name in ("topic", "deed", "signatures")}

    def write_it_again():
        thief.send("LAPTOP", "by the thief")
        with thief._context.write() as tx:
            tx.add(TYPES["KEY"](**said))

    steal_writes(fleet, thief, write_it_again)
    assert (laptop.texts(), "revoked" in kinds(laptop), laptop.audit().ok) == ([], True, False)


@pytest.mark.parametrize("kind", ["unsigned", "bad-signature", "revoked"])
def test_a_forged_line_can_be_dismissed_and_stays_ignored_and_the_next_one_is_reported(fleet, kind):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    more = {"sig": hub.written("messages")[0]["sig"]} if kind == "bad-signature" else {}
    if kind == "revoked":
        hub.revoke_key("HUB")
        fleet.sync()
    forge(fleet, "HUB", "messages", "MSG", to="LAPTOP", text="forged", **more)
    assert ["--dismiss" in each.fix for each in laptop.doctor().problems if each.kind == kind] == [True]
    laptop.doctor(dismiss=True)
    assert (kinds(laptop), laptop.texts(), laptop.audit().ok) == ([], [], False)
    assert kind not in str(laptop.monitor())
    forge(fleet, "HUB", "messages", "MSG", to="LAPTOP", text="again", **more)
    assert kinds(laptop) == [kind]


@pytest.mark.parametrize("hub_has", ["a key", "a long history", "no key", "no key, and has written nothing"])
def test_the_human_revokes_the_machine_that_they_sit_at_and_no_warning_is_left(fleet, monkeypatch, hub_has):
    hub, laptop = (unsigned if "no key" in hub_has else signed)(fleet, "HUB", "LAPTOP")
    anna = register(fleet, laptop)
    said = [] if "nothing" in hub_has else ["goodbye"]
    for text in said:
        hub.propose("reindex")
        hub.send("LAPTOP", text)
    if hub_has == "a long history":
        monkeypatch.setattr(statements, "_MAX_PRESERVED", 1)
    hub.revoke_key("HUB", key=anna.key)
    fleet.sync()
    for reader in (hub, laptop, newcomer(fleet)):
        assert (reader.keys().machines[0].status, kinds(reader), reader.audit().findings) == ("revoked", [], [])
    forge(fleet, "HUB", "messages", "MSG", to="LAPTOP", text="forged")
    assert (laptop.texts(), kinds(laptop)) == (said, ["revoked"])


def test_a_revocation_does_not_void_what_an_agent_wrote_while_the_human_was_signing(fleet, monkeypatch):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    anna, sign = register(fleet, laptop), HumanSigner.sign

    def slowly(pen, message):
        fleet.node("HUB", agent="coder").send("LAPTOP", "meanwhile")
        return sign(pen, message)

    with monkeypatch.context() as patch:
        patch.setattr(HumanSigner, "sign", slowly)
        refused("still-writing", hub.revoke_key, "HUB", key=anna.key)
    hub.revoke_key("HUB", key=anna.key)
    fleet.sync()
    assert (laptop.texts(), laptop.keys().machines[0].status, kinds(laptop)) == (["meanwhile"], "revoked", [])


def test_a_running_node_does_not_fork_its_chain_when_another_process_sees_its_key_trusted(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    anna = register(fleet, laptop)
    next(hub.local.glob("key-*")).unlink()
    new = hub.init_key(replace=True)
    fleet.sync()
    laptop.trust_key("HUB", new.fingerprint, key=anna.key)
    fleet.sync()
    fleet.node("HUB").pending()
    hub.send("LAPTOP", "back")
    fleet.sync()
    assert (laptop.texts(), kinds(laptop)) == (["back"], [])


def test_a_revocation_that_missed_the_shard_gets_out_though_its_machine_can_no_longer_sign(fleet):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    hub.task("LAPTOP", "rotate the logs")
    before = hub.shard("messages").read_bytes()
    hub.revoke_key("HUB")
    hub.shard("messages").write_bytes(before)
    fleet.advance(75)
    with pytest.raises(StorageError, match="revoked"):
        hub.tick()
    fleet.sync()
    assert {each.machine: each.status for each in laptop.keys().machines}["HUB"] == "revoked"
