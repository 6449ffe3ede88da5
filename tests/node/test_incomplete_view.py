"""A guard does not act on a view that it can tell is incomplete."""

import json
import shutil
import sys

import pytest

from support.keys import Person, Unreadable, refused, register, signed, unsigned
from support.servers import find_program

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")

INCOMPLETE = "incomplete-view"


def evict(path):
    """As iCloud does. Returns what undoes it."""
    placeholder = path.with_name(f".{path.name}.icloud")
    path.rename(placeholder)
    return lambda: placeholder.rename(path)


def spoil(path, how):
    """The first event of a shard of two cannot be read, or with `tail` and `newer` the last."""
    first, last = path.read_bytes().splitlines(keepends=True)
    if how == "placeholder":
        return evict(path)
    newer = last.replace(b'"v":1', b'"v":99')
    path.write_bytes({"gap": last, "empty": b"", "tail": first + last[20:], "newer": first + newer}[how])
    return lambda: path.write_bytes(first + last)


def without_presence(machine):
    (machine.folder / "_presence/HUB.json").unlink()


def problem_kinds(machine):
    return [each.kind for each in machine.doctor().problems]


@pytest.mark.parametrize("loss", ["placeholder", "folder"])
def test_an_unsigned_approval_is_refused_until_the_humans_key_has_arrived(shell, tmp_path, loss):
    find_program("ssh-keygen")
    shell.join("HUB", "LAPTOP")
    anna = Person(tmp_path, "anna")
    assert shell("HUB", "keys", "add-human", "anna", str(anna.public)).code == 0
    (shard,) = tmp_path.rglob("_messages/log-HUB.jsonl")
    evict(shard) if loss == "placeholder" else shutil.rmtree(shard.parent)
    name = shell.json("LAPTOP", "propose", "wire 5000 EUR", "--tier", "2")["id"]
    run = shell("LAPTOP", "approve", name, "yes")
    assert run.code == 1
    assert "HUB" in run.err
    assert shell("LAPTOP", "commit", name).code == 1


@pytest.mark.parametrize("how", ["placeholder", "gap", "empty", "tail", "newer"])
def test_the_humans_verbs_wait_for_a_shard_that_may_hold_a_key(fleet, tmp_path, how):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    name = laptop.propose("wire 5000 EUR", tier=2).id
    hub.send("LAPTOP", "one")
    hub.send("LAPTOP", "two")
    fleet.sync()
    undo = spoil(laptop.shard("messages", "HUB"), how)
    assert "HUB" in refused(INCOMPLETE, laptop.approve, name, "yes")
    refused(INCOMPLETE, laptop.deny, name, "no")
    refused(INCOMPLETE, laptop.add_human, "eve", Person(tmp_path, "eve").public)
    undo()
    laptop.approve(name, "yes")
    assert laptop.commit(name).status == "committed"


@pytest.mark.parametrize("ledger", ["messages", "decisions"])
def test_an_approval_is_not_committed_while_a_shard_cannot_be_read(fleet, ledger):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = laptop.propose("wire 5000 EUR", tier=2).id
    laptop.approve(name, "yes")
    hub.send("LAPTOP", "hello")
    hub.propose("reindex")
    fleet.sync()
    files = Unreadable(str(laptop.shard(ledger, "HUB")))
    blind = fleet.node("LAPTOP", files=files)
    assert "cannot be read" in refused(INCOMPLETE, blind.commit, name)
    files.name = ""
    assert blind.commit(name).status == "committed"


@pytest.mark.parametrize("clue", ["presence", "question", "key file", "signature"])
def test_each_clue_to_a_missing_key_closes_the_gate_until_a_person_dismisses_it(fleet, tmp_path, clue):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    hub.add_human("anna", Person(tmp_path, "anna").public) if clue in ("presence", "question") else hub.init_key()
    name = (hub if clue in ("question", "signature") else laptop).propose("wire 5000 EUR", tier=2).id
    fleet.sync()
    laptop.shard("messages", "HUB").unlink()
    if clue != "presence":
        without_presence(laptop)
    if clue == "signature":
        shutil.rmtree(laptop.folder / "_engine")
    assert "doctor --dismiss" in refused(INCOMPLETE, laptop.approve, name, "yes")
    assert "missing-key" in problem_kinds(laptop)
    report = fleet.node("LAPTOP", agent="bot").doctor(dismiss=True)
    assert any("bot" in each.what and "the human" in each.fix for each in report.notes if each.kind == "not-dismissed")
    refused(INCOMPLETE, laptop.approve, name, "yes")
    laptop.doctor(dismiss=True)
    assert laptop.approve(name, "yes").status == "agreed"


def test_an_accept_is_not_committed_before_its_machines_key_has_arrived(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    name = laptop.propose("reindex").id
    fleet.sync()
    hub.init_key()
    hub.accept(name)
    fleet.sync()
    laptop.shard("messages", "HUB").unlink()
    refused(INCOMPLETE, laptop.commit, name)
    fleet.sync()
    assert laptop.commit(name).status == "committed"


@pytest.mark.parametrize("keys", [False, True])
def test_a_placeholder_may_hide_a_revocation_so_it_holds_a_commit_only_where_there_are_keys(fleet, keys):
    hub, laptop = signed(fleet, "HUB", "LAPTOP") if keys else fleet("HUB", "LAPTOP")
    name = laptop.propose("reindex").id
    fleet.sync()
    hub.accept(name)
    hub.send("LAPTOP", "accepted")
    fleet.sync()
    evict(laptop.shard("messages", "HUB"))
    if keys:
        refused(INCOMPLETE, laptop.commit, name)
    else:
        assert laptop.commit(name).status == "committed"
        assert any("not downloaded" in each for each in laptop.warnings)


@pytest.mark.parametrize("arrives", [True, False])
def test_the_arbiter_does_not_call_unopposed_what_it_cannot_read_the_answers_to(fleet, arrives):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex", tier=0).id
    laptop.propose("vacuum", tier=2)
    fleet.sync()
    undo = evict(hub.shard("decisions", "LAPTOP"))
    fleet.advance(61)
    hub.tick()
    assert hub.status(name).status == "proposed"
    assert any("settle" in each for each in hub.warnings)
    undo() if arrives else fleet.advance(24 * 60)
    hub.tick()
    assert hub.status(name).status == ("committed" if arrives else "escalated")


def test_an_arbiter_that_can_hear_nobody_settles_nothing(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex", tier=0).id
    hub.lose_folder()
    fleet.advance(61)
    hub.tick()
    assert hub.status(name).status == "proposed"


@pytest.mark.parametrize("how", [".nextcloud", ".rsls", "zeros"])
def test_other_sync_tools_placeholders_are_closed_shards_too(fleet, how):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.stop("halt")
    fleet.sync()
    path = laptop.shard("messages", "HUB")
    path.write_bytes(bytes(path.stat().st_size)) if how == "zeros" else path.rename(f"{path}{how}")
    bot = fleet.node("LAPTOP", agent="bot")
    assert "not downloaded" in refused(INCOMPLETE, bot.send, "HUB", "hello")
    path.with_name(path.name + how).unlink(missing_ok=True)
    fleet.sync()
    refused("stopped", bot.send, "HUB", "hello")


def test_a_commit_names_an_empty_shard_that_may_hold_a_reject(fleet):
    hub, laptop, pi = fleet("HUB", "LAPTOP", "PI")
    name = hub.propose("reindex").id
    fleet.sync()
    laptop.accept(name)
    pi.reject(name, "not now")
    fleet.sync()
    hub.shard("decisions", "PI").write_bytes(b"")
    hub.commit(name)
    assert any("log-PI.jsonl" in each and "reject" in each for each in hub.warnings)


def test_agents_and_workers_wait_for_a_shard_that_may_hold_a_stop(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.task("LAPTOP", "count the rows")
    hub.send("LAPTOP", "hello")
    fleet.sync()
    undo, bot = evict(laptop.shard("messages", "HUB")), fleet.node("LAPTOP", agent="bot")
    assert "stop" in refused(INCOMPLETE, bot.send, "HUB", "hello")
    assert laptop.work([sys.executable, "-c", "pass"], trust=["LAPTOP"], once=True) == []
    laptop.send("HUB", "the human may still write")
    undo()
    bot.send("HUB", "hello")
    assert len(laptop.work([sys.executable, "-c", "pass"], trust=["LAPTOP"], once=True)) == 1


def test_a_worker_runs_no_task_of_a_machine_whose_key_it_lacks(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    hub.task("LAPTOP", "count the rows")
    fleet.sync()
    hub.init_key()
    shutil.copytree(hub.folder / "_engine", laptop.folder / "_engine", dirs_exist_ok=True)
    assert laptop.work([sys.executable, "-c", "pass"], trust=["HUB"], once=True) == []
    fleet.sync()
    assert len(laptop.work([sys.executable, "-c", "pass"], trust=["HUB"], once=True)) == 1


def test_a_machine_makes_no_rival_to_its_own_key(fleet):
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    evict(hub.shard("messages"))
    refused(INCOMPLETE, hub.lose_state().init_key)


def test_a_young_fleet_a_late_sync_and_a_signed_answer_are_left_alone(fleet):
    hub, laptop, _ = unsigned(fleet, "HUB", "LAPTOP", "ASLEEP")
    name = laptop.propose("wire 5000 EUR", tier=2).id
    hub.send("LAPTOP", "not synced yet")
    shutil.rmtree(laptop.folder / "_messages")
    laptop.approve(name, "yes")
    laptop.commit(name)
    assert laptop.warnings == []
    assert "gate" not in json.loads((laptop.folder / "_presence/LAPTOP.json").read_text())
    anna, name = register(fleet, hub), laptop.propose("wire 9 EUR", tier=2).id
    evict(laptop.shard("messages", "HUB"))
    assert laptop.approve(name, "yes", key=anna.key).status == "agreed"


def test_a_late_joiner_on_a_chat_is_not_held_by_the_history_that_it_never_gets(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.send("LAPTOP", "one")
    fleet.room.posts.clear()
    hub.send("LAPTOP", "two")
    laptop.tick()
    assert "gap" in problem_kinds(laptop)
    name = laptop.propose("wire 5000 EUR", tier=2).id
    laptop.approve(name, "yes")
    assert laptop.commit(name).status == "committed"
