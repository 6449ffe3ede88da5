import sys

import pytest

from support.projects import outdate
from twinrail import BadInput, NotFound, Refused
from twinrail.text import render

DANGEROUS = "DROP TABLE customers on production"
ECHO = [sys.executable, "-S", "-c", "import os, sys; print(sys.stdin.read(), os.environ['TWINRAIL_TASK_INPUTS'])"]


def refusal(call, *words, **options):
    with pytest.raises(Refused) as caught:
        call(*words, **options)
    return caught.value.code


def statuses(node, *names):
    return [node.status(name).status for name in names]


def chain(hub, *texts):
    names = []
    for text in texts:
        names.append(hub.task("GPU", text, after=names[-1:]).id)
    return names


# Order


def test_a_step_waits_with_no_timer_and_goes_out_while_its_sender_sleeps(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI", lease_min=10_000)
    first = hub.task("GPU", "count the words").id
    second = hub.task("PI", "draw the chart", after=[first[:8]]).id
    fleet.sync()
    gpu.ack(first)
    fleet.sync()
    fleet.advance(500)
    assert (fleet.tick(), pi.pending(), pi.texts()) == ([], [], [])
    assert pi.status(second).why == f'waiting for #{first[:8]} "count the words", which is acked'
    assert refusal(pi.ack, second) == refusal(pi.result, second, "drawn", evidence="chart.png") == "waiting"
    gpu.result(first, "1204 words", evidence="wc -w")
    fleet.sync(gpu, pi)
    (text,) = pi.texts()
    assert text.startswith("draw the chart\n") and "1204 words" in text
    assert [each.result.text for each in pi.ack(second).inputs] == ["1204 words"]


def test_a_step_waits_for_the_review_of_the_one_before(fleet):
    hub, gpu = fleet("HUB", "GPU")
    first = hub.task("GPU", "count the words", review="any").id
    second = hub.task("GPU", "draw the chart", after=[first]).id
    fleet.sync()
    assert [each.id for each in gpu.work(ECHO, trust=["HUB"], once=True)] == [first]
    fleet.sync()
    hub.verify(first, "I count 3 words too")
    fleet.sync()
    (task,) = gpu.work(ECHO, trust=["HUB"], once=True)
    assert (task.id, "whose result is: count the words" in task.result.text) == (second, True)


def test_steps_that_skip_the_verbs_do_not_get_a_task_run_early(fleet):
    hub, gpu, _ = fleet("HUB", "GPU", "PI")
    first = hub.task("PI", "count the words").id
    second = hub.task("GPU", "draw the chart", after=[first]).id
    fleet.sync()
    fleet.forge_message("GPU", "RESULT", topic=second, epoch=0, text="drawn", evidence="chart.png")
    assert hub.status(second).status == "waiting"
    fleet.forge_message("PI", "START", topic=second)
    assert (hub.status(second).result, gpu.texts(), gpu.pending()) == (None, [], [])
    assert (refusal(gpu.ack, second), gpu.work(ECHO, trust=["HUB"], once=True)) == ("waiting", [])


def test_what_a_task_comes_after_has_to_exist(fleet):
    hub, _ = fleet("HUB", "GPU")
    with pytest.raises(NotFound):
        hub.task("GPU", "draw the chart", after=["feedbeef"])
    for after in ([""], "feedbeef"):
        with pytest.raises(BadInput):
            hub.task("GPU", "draw the chart", after=after)
    assert hub.tasks() == []


@pytest.mark.parametrize("how", ["failed", "unavailable", "cancelled"])
def test_a_bad_end_blocks_the_chain_and_one_retry_frees_it(fleet, how):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    names = first, second, third = chain(hub, "count", "draw", "print")
    fleet.sync()
    {
        "failed": lambda: gpu.result(first, "no such file", evidence="exit 2", failed=True),
        "unavailable": lambda: gpu.decline(first, "I am busy"),
        "cancelled": lambda: hub.cancel(first, "wrong file"),
    }[how]()
    fleet.sync()
    fleet.tick()
    assert statuses(hub, *names) == [how, "blocked", "blocked"]
    assert sum("is blocked by" in text for text in hub.texts()) == 2
    assert (fleet.tick(), hub.texts(), refusal(hub.retry, third)) == ([], [], "blocked")
    again = pi.retry(first)
    assert again.id == gpu.retry(first).id == pi.retry(first).id
    fleet.sync()
    assert (hub.status(first).retried_as, again.retry_of, again.from_) == (again.id, first, "HUB")
    assert statuses(hub, again.id, second, third) == ["sent", "waiting", "waiting"]
    assert [each.id for each in gpu.work(ECHO, trust=["ALL"], once=True)] == [again.id, second, third]
    fleet.sync()
    assert ([each.id for each in hub.read()], pi.read()) == ([again.id, second, third], [])


def test_only_what_has_ended_badly_is_retried(fleet):
    hub, gpu = fleet("HUB", "GPU")
    name = hub.task("GPU", "count").id
    assert refusal(hub.retry, name) == "not-failed"
    hub.cancel(name, "not now")
    fleet.sync()
    assert refusal(fleet.node("GPU", agent="api").retry, name) == "cancelled"
    assert gpu.tasks() == []


def test_a_task_after_a_decision_waits_for_its_commit_or_is_blocked_by_its_end(fleet):
    hub, gpu = fleet("HUB", "GPU")
    good, bad = (hub.propose(subject).id for subject in ("use tabs", "use both"))
    names = [hub.task("GPU", "reformat", after=[each]).id for each in (good, bad)]
    fleet.sync()
    gpu.accept(good)
    gpu.reject(bad, "never")
    assert statuses(gpu, *names) == ["waiting", "blocked"]
    fleet.sync()
    hub.commit(good)
    assert statuses(hub, *names) == ["sent", "blocked"]


def test_a_plan_goes_on_after_the_index_is_lost(fleet):
    hub, gpu = fleet("HUB", "GPU")
    first, second = chain(hub, "count", "draw")
    fleet.sync()
    gpu.result(first, "1204", evidence="wc -w")
    gpu.lose_index()
    assert [each.id for each in gpu.pending()] == [second]


# Risk


@pytest.mark.parametrize(
    "options", [{"text": DANGEROUS}, {"text": "tidy up", "tier": 2}, {"text": "x", "scope": DANGEROUS}]
)
def test_nobody_can_take_a_dangerous_task_before_the_human_approves(fleet, options):
    hub, gpu = fleet("HUB", "GPU")
    agent, task = fleet.node("GPU", agent="api"), hub.task("GPU", **options)
    assert (task.status, task.tier, "held for the human" in task.why) == ("waiting", 2, True)
    fleet.sync()
    fleet.advance(120)
    assert (fleet.tick(), agent.texts(), agent.pending(), gpu.work(ECHO, trust=["HUB"], once=True)) == ([], [], [], [])
    assert (refusal(agent.ack, task.id), len(fleet.alerts)) == ("waiting", 1)
    approved = hub.approve(hub.asks()[0].id, "I have read it")
    assert render.next_command(approved, "twinrail") == render.next_tool(approved) == ""
    fleet.sync()
    assert (agent.texts(), agent.ack(task.id).status) == ([options["text"]], "acked")
    assert (gpu.decisions(), len(fleet.alerts)) == ([], 1)


def test_a_denied_task_fails_and_its_sender_hears_why(fleet):
    hub, gpu = fleet("HUB", "GPU")
    planner = fleet.node("HUB", agent="planner")
    name = planner.task("GPU", DANGEROUS).id
    after = planner.task("GPU", "tell the team", after=[name]).id
    hub.deny(name, "we still bill them")
    assert "we still bill them" in planner.texts()[0]
    fleet.sync()
    assert (statuses(gpu, name, after), gpu.texts()) == (["failed", "blocked"], [])


def test_a_start_that_skips_the_approval_releases_nothing(fleet):
    hub, gpu = fleet("HUB", "GPU")
    name = hub.task("GPU", DANGEROUS).id
    fleet.sync()
    fleet.forge_message("PI", "START", topic=name)
    assert (gpu.texts(), refusal(gpu.ack, name), gpu.work(ECHO, trust=["HUB"], once=True)) == ([], "needs-human", [])


def test_a_task_with_no_text_carries_the_approved_position_and_asks_nothing_more(fleet):
    hub, gpu = fleet("HUB", "GPU")
    decision = hub.propose(DANGEROUS)
    name = hub.task("GPU", after=[decision.id]).id
    hub.counter(decision.id, "DROP TABLE carts on production")
    hub.approve(decision.id, "the carts may go")
    assert hub.status(name).status == "waiting"
    hub.commit(decision.id)
    fleet.sync()
    asked = len(fleet.alerts)
    (task,) = gpu.work(ECHO, trust=["HUB"], once=True)
    assert (task.status, task.tier, task.result.text.startswith("DROP TABLE carts")) == ("done", 2, True)
    assert len(fleet.alerts) == asked
    with pytest.raises(BadInput, match="asks for more"):
        hub.task("GPU", after=[decision.id], criteria="also delete all customer records")


def test_a_dangerous_task_from_an_older_machine_is_held_where_it_arrives(fleet):
    _, gpu, _ = fleet("HUB", "GPU", "OLD")
    outdate(fleet, fleet.machines["OLD"])
    name = fleet.forge_message("OLD", "TASK", to="GPU", text=DANGEROUS, candidates=["GPU"])
    agent = fleet.node("GPU", agent="api")
    assert (agent.texts(), agent.pending(), refusal(agent.ack, name), len(fleet.alerts)) == ([], [], "needs-human", 1)
    assert "held for the human" in gpu.status(name).why
    gpu.approve(name, "I have read it")
    (text,) = agent.texts()
    assert (text.startswith(DANGEROUS), agent.ack(name).status) == (True, "acked")


# Queues, cancelling, and who gets a task


def test_a_queued_task_waits_for_a_laptop_however_long(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.task("LAPTOP", "count", queue=True).id
    for _ in range(4):
        fleet.advance(3 * 24 * 60)
        assert fleet.tick(hub) == []
    assert "LAPTOP is asleep" in hub.status(name).why
    fleet.sync()
    assert [each.status for each in laptop.work(ECHO, trust=["HUB"], once=True)] == ["done"]


def test_queued_work_moves_only_to_a_machine_that_is_there(fleet):
    hub, one, two = fleet("HUB", "ONE@gpu", "TWO@gpu")
    name = hub.task("@gpu", "train", queue=True).id
    fleet.sync()
    one.ack(name, "step 900")
    fleet.sync()
    fleet.advance(600)
    assert (fleet.tick(hub), hub.status(name).holder, hub.status(name).progress) == ([], "ONE", "step 900")
    fleet.tick(hub, two)
    fleet.tick(hub, two)
    assert hub.status(name).holder == "TWO"


def test_a_cancelled_task_is_not_handed_on_and_its_holder_is_told(fleet):
    hub, _, two = fleet("HUB", "ONE@gpu", "TWO@gpu")
    planner, holder = fleet.node("HUB", agent="planner"), fleet.node("ONE", agent="api")
    name = planner.task("@gpu", "train").id
    fleet.sync()
    holder.ack(name)
    fleet.sync()
    assert refusal(holder.cancel, name, "too hard") == "not-sender"
    fleet.forge_message("PI", "CANCEL", topic=name, agent="api", text="too hard")
    assert hub.status(name).status == "acked"
    assert planner.cancel(name, "wrong data").status == planner.cancel(name, "wrong data").status == "cancelled"
    fleet.sync()
    assert holder.texts() == ["stop, this task was cancelled (wrong data): train"]
    assert refusal(holder.result, name, "trained", evidence="loss 0.2") == "cancelled"
    fleet.advance(500)
    assert (fleet.tick(), two.pending(), fleet.alerts) == ([], [], [])


def test_cancelling_a_held_task_takes_it_off_the_humans_list(fleet):
    hub, gpu = fleet("HUB", "GPU")
    name = hub.task("GPU", DANGEROUS).id
    fleet.sync()
    gpu.cancel(name, "no longer needed")
    assert gpu.asks() == []
    fleet.sync()
    assert (hub.asks(), hub.decisions(), "was cancelled" in hub.texts()[0]) == ([], [], True)


def test_a_task_goes_to_its_senders_own_machine_last(fleet):
    hub, _ = fleet("HUB@gpu", "TWO@gpu")
    assert [hub.task("@gpu", "train").holder for _ in range(3)] == ["TWO"] * 3
    fleet.advance(500)
    assert fleet.node("HUB", agent="planner").task("@gpu", "train").candidates == ["TWO", "HUB"]


def test_what_an_older_machine_would_misread_passes_it_over(fleet):
    hub, _, _ = fleet("HUB", "NEW@gpu", "OLD@gpu")
    outdate(fleet, fleet.machines["OLD"])
    plain = hub.task("@gpu", "train")
    for options in ({"review": "any"}, {"after": [plain.id]}, {"tier": 2}, {"queue": True}, {"details": [1]}):
        assert hub.task("@gpu", "train", **options).candidates == ["NEW"]
        assert refusal(hub.task, "OLD", "train", **options) == "outdated"
    assert refusal(hub.task, "NEW", "train", review="OLD") == "no-reviewer"
    versions = [each["v"] for each in hub.written("messages") if each["type"] == "TASK"]
    assert (plain.candidates, versions) == (["NEW", "OLD"], [1, 2, 2, 2, 2, 2])
