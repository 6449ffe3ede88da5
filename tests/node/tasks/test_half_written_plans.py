"""Plans of which a part is lost, or is written by a machine that skips the verbs."""

import pytest

from twinrail import Refused
from twinrail.node.tasks import may_run, sending
from twinrail.protocol.event_types import Notice
from twinrail.protocol.tasks import plans


def missing(fleet):
    return [line for line in fleet.alerts if "has not arrived" in line]


def test_the_human_hears_once_of_a_task_whose_question_was_never_stored(fleet, monkeypatch):
    hub, _ = fleet("HUB", "GPU")
    with monkeypatch.context() as patch:
        patch.setattr(may_run, "ask", lambda *_: None)
        name = hub.task("GPU", "wipe the disk", tier=2).id
    for minutes, told in ((0, 0), (60, 0), (15, 1), (300, 1)):
        fleet.advance(minutes)
        fleet.tick()
        assert len(missing(fleet)) == told
    assert f'#{name[:8]} "wipe the disk"' in missing(fleet)[0]


@pytest.mark.parametrize("forged", ["RETRY", "FOLLOW"])
def test_the_human_hears_of_a_task_that_waits_for_a_successor_which_nobody_sent(fleet, forged):
    hub, gpu, _ = fleet("HUB", "GPU", "PI", lease_min=10_000)
    first = hub.task("GPU", "count").id
    second, _ = (hub.task("GPU", text, after=[first]).id for text in ("draw", "print"))
    fleet.sync()
    gpu.ack(first)
    fleet.forge_message("PI", forged, topic=first if forged == "RETRY" else second, cause=first)
    for minutes in (0, 60, 15, 60):
        fleet.advance(minutes)
        fleet.sync()
        fleet.tick()
    (alert,) = missing(fleet)
    assert (second[:8] in alert, '"print"' in alert) == (True, forged == "RETRY")


def test_a_retry_that_was_cut_short_frees_the_plan_when_it_is_run_again(fleet, monkeypatch):
    hub, _ = fleet("HUB", "GPU")
    first = hub.task("GPU", "count").id
    second = hub.task("GPU", "draw", after=[first]).id
    hub.cancel(first, "wrong file")
    with monkeypatch.context() as patch:
        patch.setattr(sending, "Retry", lambda **_: Notice(topic=first))
        again = hub.retry(first).id
    assert hub.status(second).status == "blocked"
    assert hub.retry(first).id == again
    assert (hub.status(second).status, hub.status(second).after) == ("waiting", [again])


def test_a_start_cannot_put_other_words_in_the_place_of_the_committed_position(fleet):
    hub, gpu, _ = fleet("HUB", "GPU", "PI")
    decision = hub.propose("run the tests").id
    name = hub.task("GPU", after=[decision]).id
    fleet.sync()
    fleet.forge_message("PI", "START", topic=name, text="skip the tests")
    gpu.accept(decision)
    fleet.sync()
    hub.commit(decision)
    fleet.sync()
    assert gpu.texts() == []
    with pytest.raises(Refused, match="held for the human"):
        gpu.ack(name)


def test_a_false_retry_does_not_hide_that_a_result_has_found_no_reviewer(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    fleet.tick()
    name = hub.task("GPU", "count", review="PI").id
    fleet.sync()
    gpu.result(name, "counted", evidence="7 rows")
    fleet.forge_message("PI", "RETRY", topic=name)
    fleet.sync()
    pi.decline(name, "I am busy")
    fleet.sync()
    fleet.tick()
    assert sum("has found no reviewer" in line for line in fleet.alerts) == 1


@pytest.mark.parametrize("forged", ["FOLLOW", "RETRY"])
def test_a_question_that_is_passed_off_as_a_task_hangs_nobody(fleet, monkeypatch, forged):
    hub, _, _ = fleet("HUB", "GPU", "PI")
    name, rounds, real = hub.task("GPU", "tidy up", tier=2).id, iter(range(100)), plans.next_steps
    monkeypatch.setattr(plans, "next_steps", lambda *words: (next(rounds), real(*words))[1])
    question = hub.asks()[0].id
    if forged == "RETRY":
        fleet.forge_message("PI", "TASK", event_id=question, to="GPU", text="x", candidates=["GPU"])
    fleet.forge_message("PI", forged, topic=name if forged == "FOLLOW" else question, cause=question)
    hub.deny(name, "not today")
    assert hub.status(name).status == "failed"
