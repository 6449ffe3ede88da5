"""Plans with keys, during a stop, over a chat alone, through a launcher and across a partition."""

import shutil
import sys

import pytest

from support.fleet import RoomRail
from support.keys import refused, register, signed
from support.shell import eventually
from twinrail import Haul, NotFound, Talk, TwinrailError

ECHO = [sys.executable, "-S", "-c", "print(input())"]


def run(node):
    return [each.id for each in node.work(ECHO, trust=["ALL"], once=True)]


@pytest.mark.usefixtures("good_signatures_remembered")
def test_a_signed_approval_that_runs_out_before_the_step_is_due_is_asked_for_again(fleet):
    hub, gpu = signed(fleet, "HUB", "GPU", ack_min=10_000)
    anna, first = register(fleet, hub), hub.task("GPU", "count").id
    second = hub.task("GPU", "tidy up", tier=2, after=[first]).id
    with pytest.raises(TwinrailError, match="--key"):
        hub.approve(second, "unsigned")
    hub.approve(second, "for an hour", key=anna.key, expires_s=3600)
    fleet.advance(120)
    fleet.sync()
    assert run(gpu) == [first]
    fleet.sync()
    assert ("held for the human" in hub.status(second).why, len(hub.asks())) == (True, 1)
    hub.approve(second, "once more", key=anna.key)
    fleet.sync()
    assert run(gpu) == [second]


@pytest.mark.usefixtures("good_signatures_remembered")
@pytest.mark.parametrize(("word", "status"), [("ok", "done"), ("no", "failed")])
def test_a_reply_from_the_phone_answers_for_a_task(fleet, word, status):
    hub, gpu = signed(fleet, "HUB", "GPU")
    hub.set_phone(["@anna:example.org"], ["GPU"], key=register(fleet, hub).key)
    name = hub.task("GPU", "tidy up", tier=2).id
    fleet.sync()
    phone = RoomRail(fleet.alert_room, "alert", two_way=False)
    reply = Talk("$1", "@anna:example.org", f"{word} {hub.asks()[0].reply}", fleet.now_s + 1)
    phone.pull = lambda memo, timeout_s: Haul(talk=[reply])
    fleet.node("GPU", alert_rails=[phone]).tick()
    run(gpu)
    fleet.sync()
    assert hub.status(name).status == status


@pytest.mark.parametrize("stands", ["first", "second"])
@pytest.mark.parametrize(("answer", "status"), [("approve", "done"), ("deny", "failed")])
def test_a_holder_that_forgets_its_question_asks_again_and_the_human_settles_it(fleet, stands, answer, status):
    hub, gpu = fleet("HUB", "GPU", ack_min=10_000)
    name = fleet.forge_message("HUB", "TASK", to="GPU", text="DROP TABLE customers on production", candidates=["GPU"])
    refused("needs-human", gpu.ack, name)
    fleet.sync()
    first = hub.asks()[0].position_hash
    getattr(hub, answer)(name, "I have read it")
    gpu = fleet.machines["GPU"] = gpu.lose_state()
    gpu.shard().unlink()
    refused("needs-human", gpu.ack, name)
    hashes = {"first": first, "second": gpu.asks()[0].position_hash}
    for _ in range(3):
        fleet.sync()
        fleet.tick()
        fleet.advance(75)
    shutil.copy(hub.shard(of="GPU (kept by HUB)"), gpu.shard().parent)
    (ask,) = hub.asks()
    assert (ask.cause, run(gpu)) == ("conflict", [])
    assert ["conflict between GPU's PROPOSE" in each for each in fleet.alerts].count(True) == 1
    with pytest.raises(NotFound, match="give the hash of one"):
        hub.settle(ask.id, "GPU")
    hub.settle(ask.id, hashes[stands][:8])
    if stands == "second":
        getattr(hub, answer)(name, "I have read this one too")
    fleet.sync()
    run(gpu)
    fleet.sync()
    assert (hub.status(name).status, hub.asks()) == (status, [])


def test_a_stop_holds_the_next_step_where_it_is_until_the_human_resumes(fleet):
    hub, gpu = fleet("HUB", "GPU")
    planner, first = fleet.node("HUB", agent="planner"), hub.task("GPU", "count").id
    second, third = (planner.task("GPU", text, after=[first]).id for text in ("draw", "print"))
    hub.stop("let me look")
    fleet.sync()
    gpu.result(first, "1204", evidence="wc -w")
    planner.cancel(third, "not needed")
    refused("stopped", planner.retry, third)
    for _ in range(3):
        fleet.advance(30)
        fleet.tick()
    assert (run(gpu), hub.status(second).why) == ([], "a stop is in force")
    hub.resume()
    fleet.sync()
    assert run(gpu) == [second]


def test_a_plan_with_a_review_and_an_approval_runs_over_a_chat_alone(fleet):
    hub, gpu, pi = machines = fleet("HUB", "GPU", "PI", chat=True)
    for machine in machines:
        machine.peers()
        machine.lose_folder()
    first = hub.task("GPU", "count", review="PI").id
    second = hub.task("PI", "tidy up", after=[first], tier=2).id
    assert (run(gpu), pi.verify(first, "I count 1 word too").verified, run(pi)) == ([first], True, [])
    hub.approve(second, "go ahead")
    assert (run(pi), [each.id for each in hub.read() if each.kind == "result"]) == ([second], [first, second])


def test_a_launcher_starts_a_step_when_its_time_has_come(shell):
    shell.join("HUB", "GPU")
    shell.json("GPU", "launcher", "add", "echo", "--exec", f'"{sys.executable}" -S -c print(7)', "--trust", "HUB")
    name = shell.json("HUB", "task", "GPU", "count", "--new", "echo", "--tier", "2", "--review", "any")["id"]
    shell.json("GPU", "tick")
    assert shell.json("HUB", "status", name)["status"] == "waiting"
    shell.json("HUB", "approve", name, "go ahead")
    shell.json("GPU", "tick")
    eventually(lambda: shell.json("HUB", "status", name)["status"] == "in-review")
    shell.json("HUB", "respond", name, "reject", "it is 8")
    eventually(lambda: shell.json("GPU", "tick") and shell.json("HUB", "status", name)["status"] == "in-review")


def test_two_retries_across_a_partition_are_one_task_and_one_question(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    first = hub.task("GPU", "tidy up", tier=2).id
    second = hub.task("GPU", "report", after=[first]).id
    hub.deny(first, "not today")
    fleet.sync()
    (again,) = {hub.retry(first).id, pi.retry(first).id}
    fleet.sync()
    fleet.tick()
    assert len(hub.asks()) == 1
    hub.approve(again, "today")
    fleet.sync()
    assert run(gpu) == [again, second]


def test_a_cancel_that_crosses_the_result_fails_the_step_that_had_started(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    first = hub.task("GPU", "count").id
    second = hub.task("PI", "draw", after=[first]).id
    fleet.sync()
    gpu.result(first, "1204", evidence="wc -w")
    assert gpu.status(second).status == "sent"
    hub.cancel(first, "wrong file")
    fleet.sync()
    (ended,) = pi.work(ECHO, trust=["HUB"], once=True)
    assert (ended.status, ended.result.text.startswith("it was not run")) == ("failed", True)
    fleet.sync()
    second = hub.retry(second).id
    again = hub.retry(first).id
    fleet.sync()
    assert run(gpu) == [again]
    fleet.sync()
    assert run(pi) == [second]


@pytest.fixture
def reopened(fleet):
    """The second step has started on a review that passed, and then one that failed arrives."""
    hub, gpu, pi = fleet("HUB", "GPU", "PI", lease_min=10_000)
    first = hub.task("GPU", "count", review="any").id
    second = hub.task("PI", "draw", after=[first]).id
    fleet.sync()
    gpu.result(first, "1204", evidence="wc -w")
    fleet.sync()
    hub.verify(first, "I count 1204 too")
    assert hub.status(second).status == "sent"
    pi.reject(first, "that is the wrong file")
    fleet.sync()
    gpu.ack(first)
    return hub, gpu, pi, first, second


def test_a_step_is_not_chased_while_the_one_before_is_done_again(fleet, reopened):
    hub, gpu, pi, first, second = reopened
    for _ in range(4):
        fleet.advance(21)
        fleet.sync()
        fleet.tick()
    assert (hub.status(second).status, fleet.alerts) == ("sent", [])
    gpu.result(first, "977", evidence="wc -w")
    fleet.sync()
    hub.verify(first, "I count 977 too")
    fleet.sync()
    assert run(pi) == [second]


def test_a_step_fails_if_the_one_before_is_sent_back_and_then_fails(fleet, reopened):
    _, gpu, pi, first, second = reopened
    assert run(pi) == []
    gpu.result(first, "the file is gone", evidence="ls: not found", failed=True)
    fleet.sync()
    assert (run(pi), pi.status(second).result.text.startswith("it was not run")) == ([second], True)


def test_a_step_no_longer_blames_one_whose_result_has_come_after_all(fleet):
    hub, gpu, _ = fleet("HUB", "GPU", "PI")
    first = hub.task("GPU", "count").id
    second = hub.task("PI", "draw", after=[first]).id
    third = hub.task("PI", "print", after=[second]).id
    fleet.sync()
    gpu.result(first, "1204", evidence="wc -w")
    for _ in range(3):
        fleet.advance(21)
        hub.tick()
    assert hub.status(third).why.startswith("blocked by")
    fleet.sync()
    assert hub.status(third).why == f'waiting for #{second[:8]} "draw", which is sent'


def test_a_position_that_was_superseded_is_not_carried_out(fleet):
    hub, gpu = fleet("HUB", "GPU")

    def decided(subject, **options):
        name = hub.propose(subject, tier=2, **options).id
        hub.approve(name, "go on")
        return hub.commit(name).id

    old, first = decided("drop the carts table"), hub.task("GPU", "back it up").id
    early = hub.task("GPU", after=[old, first]).id
    new = decided("keep the carts table", supersedes=old)
    late = hub.task("GPU", after=[old]).id
    fleet.sync()
    assert run(gpu) == [first]
    for name in (early, late):
        assert (gpu.status(name).status, f"superseded by #{new[:8]}" in gpu.status(name).why) == ("blocked", True)
