import sys

import pytest

from twinrail import BadInput, NotFound, Refused
from twinrail.protocol.event_types import successor_id

PASSES, FAILS = ([sys.executable, "-S", "-c", f"print('2 of 3 tests'); raise SystemExit({code})"] for code in (0, 1))


def refusal(call, *words, **options):
    with pytest.raises(Refused) as caught:
        call(*words, **options)
    return caught.value.code


def finish(fleet, holder, name, text="added the coupons"):
    fleet.sync()
    holder.result(name, text, evidence="commit 3f2a")
    fleet.sync()


def test_a_reviewed_task_is_done_only_on_a_second_machines_word(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    name = hub.task("GPU", "add coupons", review="any").id
    finish(fleet, gpu, name)
    task = hub.status(name)
    assert (task.status, task.verified, task.reviewer, hub.texts()) == ("in-review", False, "PI", [])
    assert [[each.action for each in node.pending()] for node in (hub, gpu, pi)] == [[], [], ["review"]]
    assert refusal(gpu.verify, name, "3 tests pass here") == "self-review"
    assert refusal(fleet.node("GPU", agent="other").verify, name, "3 tests pass here") == "self-review"
    assert refusal(pi.verify, name, "looks good") == "rubber-stamp"
    assert refusal(pi.verify, name, "Commit 3F2A.") == "copied-proof"
    assert refusal(pi.result, name, "mine now", evidence="commit 77") == "in-review"
    assert pi.verify(name, "3 tests pass").verified
    fleet.sync()
    assert (hub.status(name).status, pi.pending()) == ("done", [])
    assert hub.texts() == ["done: added the coupons\nevidence: commit 3f2a\nreviewed by PI: 3 tests pass"]


def test_a_task_without_a_review_is_done_but_not_verified(fleet):
    hub, gpu = fleet("HUB", "GPU")
    name = hub.task("GPU", "add coupons").id
    finish(fleet, gpu, name)
    assert (hub.status(name).status, hub.status(name).verified) == ("done", False)
    assert refusal(hub.verify, name, "3 tests pass") == "no-review"


@pytest.mark.parametrize("actor", ["GPU", "NAS"])
def test_a_review_that_skips_the_verb_does_not_count(fleet, actor):
    hub, gpu, _, _ = fleet("HUB", "GPU", "PI", "NAS")
    name = hub.task("GPU", "add coupons", review="PI").id
    finish(fleet, gpu, name)
    fleet.forge_message(actor, "REVIEW", topic=name, of=hub.status(name).result_hash, text="3 tests pass")
    assert (hub.status(name).status, [each.type for each in hub.status(name).ignored]) == ("in-review", ["REVIEW"])


@pytest.mark.parametrize("how", ["reject", "check"])
def test_a_failed_review_goes_back_to_the_agent_that_did_the_work(fleet, how):
    hub, _, pi = fleet("HUB", "GPU", "PI")
    api, web = fleet.node("GPU", agent="api"), fleet.node("GPU", agent="web")
    name = hub.task("GPU", "add coupons", review="PI").id
    finish(fleet, api, name)
    task = pi.reject(name, "only 2 of 3 tests pass") if how == "reject" else pi.run_check(name, FAILS)
    fleet.sync()
    assert (task.status, task.holder, task.result, web.pending()) == ("sent", "GPU/api", None, [])
    assert "2 of 3 tests" in api.pending()[0].details["failed_review"]
    finish(fleet, api, name, "mended the third")
    task = pi.run_check(name, PASSES)
    assert (task.verified, task.result.text) == (True, "mended the third")
    assert [(each.passed, each.result.text) for each in task.reviews] == [
        (False, "added the coupons"),
        (True, "mended the third"),
    ]


def test_a_review_of_an_earlier_result_does_not_pass_a_later_one(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    name = hub.task("GPU", "add coupons", review="any").id
    finish(fleet, gpu, name)
    hub.reject(name, "the total is wrong")
    fleet.sync(hub, gpu)
    gpu.result(name, "mended the total", evidence="commit 9c1d")
    assert pi.verify(name, "3 tests pass").status == "done"
    fleet.sync()
    assert {node.status(name).status for node in (hub, gpu, pi)} == {"in-review"}


@pytest.mark.parametrize(("answer", "status"), [("approve", "sent"), ("deny", "failed")])
def test_after_the_round_cap_the_human_is_asked(fleet, answer, status):
    hub, gpu, pi = fleet("HUB", "GPU", "PI", round_cap=2)
    name = hub.task("GPU", "add coupons", review="PI").id
    for attempt in ("first try", "second try"):
        assert hub.asks() == []
        finish(fleet, gpu, name, attempt)
        pi.reject(name, f"the {attempt} rounds wrongly")
    fleet.sync()
    (ask,) = hub.asks()
    assert (ask.cause, "second try rounds wrongly" in fleet.alerts[0], len(fleet.alerts)) == ("round-cap", True, 1)
    assert (gpu.pending(), "held for the human" in gpu.status(name).why) == ([], True)
    getattr(hub, answer)(name, "I have looked at it")
    fleet.sync()
    assert gpu.status(name).status == status


def test_a_silent_reviewer_is_replaced_and_at_last_the_human_hears_once(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    name = hub.task("GPU", "add coupons", review="any").id
    finish(fleet, gpu, name)
    seen = []
    for _ in range(6):
        fleet.advance(21)
        seen.append((fleet.tick(), hub.status(name).reviewer))
    assert seen == [
        (["remind"], "PI"),
        (["move"], "HUB"),
        (["remind"], "HUB"),
        (["move", "alert"], None),
        *[([], None)] * 2,
    ]
    assert [len(node.pending()) for node in (hub, gpu, pi)] == [1, 0, 1]
    assert pi.verify(name, "3 tests pass").verified


def test_a_review_that_no_other_machine_could_do_is_refused_at_once(fleet):
    hub, _, _ = fleet("HUB", "GPU@build@check", "PI@build")
    assert refusal(hub.task, "GPU", "add coupons", review="GPU") == "no-reviewer"
    assert refusal(hub.task, "GPU", "add coupons", review="@check") == "no-reviewer"
    assert hub.tasks() == []
    assert hub.task("@build", "add coupons", review="@check").candidates == ["PI"]


def test_a_worker_hears_why_its_result_came_back_and_a_reviewer_what_to_look_at(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    name = hub.task("GPU", "add coupons", review="PI").id
    work = "import os; print('mended' if 'is wrong' in os.environ['TWINRAIL_TASK_FEEDBACK'] else 'first try')"
    check = "import os, sys; sys.exit(0 if os.environ['TWINRAIL_TASK_RESULT'] == 'mended' else 'it is wrong')"
    statuses = []
    for _ in range(2):
        fleet.sync()
        assert pi.work(PASSES, trust=["HUB"], once=True) == gpu.work(PASSES, review=True, once=True) == []
        statuses += [each.status for each in gpu.work([sys.executable, "-S", "-c", work], trust=["HUB"], once=True)]
        fleet.sync()
        statuses += [each.status for each in pi.work([sys.executable, "-S", "-c", check], review=True, once=True)]
    assert statuses == ["in-review", "sent", "in-review", "done"]
    fleet.sync()
    assert hub.status(name).verified
    assert {agent.name for peer in hub.peers() for agent in peer.agents} >= {"GPU/worker", "PI/reviewer"}


def test_a_cancel_in_review_is_told_to_the_holder_and_calls_nothing_done(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    name = hub.task("GPU", "add coupons", review="PI").id
    finish(fleet, gpu, name)
    hub.cancel(name, "no coupons after all")
    fleet.sync()
    told = ["stop, this task was cancelled (no coupons after all): add coupons"]
    assert (hub.texts(), gpu.texts(), pi.texts()) == ([], told, told)


def test_a_result_that_came_too_late_for_one_round_counts_in_the_next(fleet):
    hub, one, two = fleet("HUB", "ONE@dev", "TWO@dev")
    name = hub.task("@dev", "add coupons", review="HUB").id
    fleet.sync()
    one.decline(name, "busy")
    finish(fleet, one, name)
    finish(fleet, two, name, "added a stub")
    hub.reject(name, "it is a stub")
    fleet.sync()
    two.decline(name, "beyond me")
    finish(fleet, one, name)
    assert hub.status(name).status == "in-review"


@pytest.mark.parametrize("options", [{"review": True}, {"review": ["PI"]}, {"after": None}])
def test_a_review_or_an_order_of_the_wrong_type_is_bad_input(fleet, options):
    hub, _ = fleet("HUB", "GPU")
    with pytest.raises(BadInput):
        hub.task("GPU", "add coupons", **options)


def test_a_start_that_skips_the_human_begins_no_round_past_the_cap(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI", round_cap=1)
    name = hub.task("GPU", "add coupons", review="PI").id
    finish(fleet, gpu, name)
    pi.reject(name, "the total is wrong")
    fleet.sync()
    fleet.forge_message("NAS", "START", topic=name, round=1)
    assert refusal(gpu.ack, name) == "needs-human"
    hub.approve(hub.asks()[0].id, "one more try")
    fleet.sync()
    assert gpu.ack(name).status == "acked"


def test_a_false_retry_that_drops_the_review_releases_no_later_step(fleet):
    hub, gpu, _ = fleet("HUB", "GPU", "PI")
    first = hub.task("PI", "add coupons", review="HUB").id
    second = hub.task("GPU", "count them", after=[first]).id
    fleet.sync()
    again = successor_id(first)
    fleet.forge_message("NAS", "TASK", event_id=again, to="NAS", text="add coupons", candidates=["NAS"], retry_of=first)
    fleet.forge_message("NAS", "RESULT", topic=again, epoch=0, text="added", evidence="commit 3f2a")
    fleet.forge_message("NAS", "FOLLOW", topic=second, cause=first)
    assert (gpu.status(again).status, gpu.status(second).status) == ("done", "waiting")


def test_an_unknown_reviewer_is_named_without_advice_that_does_not_apply(fleet):
    hub, _ = fleet("HUB", "GPU")
    with pytest.raises(NotFound, match="nobody could review.*NOPE") as caught:
        hub.task("GPU", "add coupons", review="NOPE")
    assert "--force" not in str(caught.value)
