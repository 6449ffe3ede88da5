import json

import pytest

from twinrail import NotFound, Refused


def gpu_fleet(fleet):
    machines = fleet("HUB", "GPU1@gpu", "GPU2@gpu")
    fleet.tick()
    return machines


def sent(fleet, machine, target="@gpu", **options):
    name = machine.task(target, "train the ranker", **options).id
    fleet.sync()
    return name


def test_a_task_is_received_then_done_and_its_receipt_never_claims_more(fleet):
    hub, gpu1, gpu2 = gpu_fleet(fleet)
    name = sent(fleet, hub, criteria="loss under 0.3", scope="models/")

    def receipt():
        fleet.sync()
        return [(each.to, each.status) for each in hub.status(name).receipts]

    assert receipt() == [("GPU1", "sent")]
    assert [(row.action, row.details) for row in gpu1.pending()] == [
        ("ack", {"criteria": "loss under 0.3", "scope": "models/"})
    ]
    assert (gpu2.pending(), gpu2.read(), [each.kind for each in gpu1.read()]) == ([], [], ["task"])
    assert receipt() == [("GPU1", "read")]
    assert gpu1.ack(name) == gpu1.ack(name)
    assert receipt() == [("GPU1", "acked")]
    assert [row.action for row in gpu1.pending()] == ["result"]
    assert gpu1.result(name, "trained", evidence="loss 0.21") == gpu1.result(name, "trained", evidence="loss 0.21")
    assert receipt() == [("GPU1", "done")]
    assert [(each.kind, each.text) for each in hub.read()] == [("result", "done: trained\nevidence: loss 0.21")]
    fleet.advance(500)
    assert (fleet.tick(), hub.tasks(), gpu1.pending()) == ([], [], [])


@pytest.mark.parametrize("evidence", ["", "done", "it works!"])
def test_a_result_needs_evidence(fleet, evidence):
    hub, gpu1, _ = gpu_fleet(fleet)
    with pytest.raises(Refused, match="needs evidence"):
        gpu1.result(sent(fleet, hub), "trained", evidence=evidence)


def test_only_the_holder_answers_and_a_reader_ignores_anyone_else(fleet):
    hub, _, gpu2 = gpu_fleet(fleet)
    name = sent(fleet, hub)
    for verb in (
        lambda: gpu2.ack(name),
        lambda: gpu2.decline(name, "no"),
        lambda: hub.result(name, "x", evidence="12"),
    ):
        with pytest.raises(Refused, match="does not hold"):
            verb()
    event = {"event_id": "x", "type": "RESULT", "actor": "GPU2", "ts": "2026-01-01T00:00:00Z", "topic": name}
    fleet.append("GPU2", json.dumps({**event, "epoch": 0, "evidence": "loss 0.1"}).encode() + b"\n", "messages")
    assert (hub.status(name).status, len(hub.status(name).ignored)) == ("sent", 1)


def test_among_the_agents_of_a_machine_the_first_to_ack_is_accountable(fleet):
    hub, _, _ = gpu_fleet(fleet)
    name, first, second = sent(fleet, hub), fleet.node("GPU1", agent="a"), fleet.node("GPU1", agent="b")
    first.ack(name)
    assert second.pending() == []
    with pytest.raises(Refused, match="GPU1/a holds"):
        second.ack(name)


def test_silence_brings_one_reminder_then_the_next_candidate_then_one_line_to_the_human(fleet):
    hub, gpu1, gpu2 = gpu_fleet(fleet)
    name, history = sent(fleet, hub), []
    for _ in range(6):
        fleet.advance(21)
        history.append((fleet.tick() + fleet.tick(), hub.status(name).holder))
    assert history == [
        (["remind"], "GPU1"),
        (["move"], "GPU2"),
        (["remind"], "GPU2"),
        (["move", "alert"], None),
        ([], None),
        ([], None),
    ]
    assert (hub.status(name).status, len(fleet.alerts)) == ("unavailable", 1)
    assert (gpu1.read(), gpu2.pending()) == ([], [])
    assert "nobody took" in hub.texts()[0]


def test_the_arbiter_chases_while_the_sender_sleeps_and_both_say_the_same(fleet):
    hub, laptop, gpu1, gpu2 = fleet("HUB", "LAPTOP", "GPU1@gpu", "GPU2@gpu")
    name = sent(fleet, laptop)
    fleet.advance(21)
    assert fleet.tick() == ["remind", "remind"]
    assert [each.kind for each in gpu1.read()] == ["task", "notice"]
    fleet.advance(21)
    assert fleet.tick(hub, gpu2) == ["move"]
    assert (gpu2.ack(name).epoch, laptop.tick().actions[0].action) == (1, "move")
    fleet.sync()
    assert (laptop.status(name).status, laptop.status(name).holder) == ("acked", "GPU2")


def test_a_task_survives_the_death_of_its_holder(fleet):
    hub, gpu1, gpu2 = gpu_fleet(fleet)
    name = sent(fleet, hub)
    gpu1.ack(name)
    fleet.advance(50)
    gpu1.ack(name)
    fleet.sync()
    fleet.advance(50)
    assert fleet.tick(hub, gpu2) == [], "the second ACK renewed the lease"
    fleet.advance(11)
    assert fleet.tick(hub, gpu2) == ["move"]
    gpu2.result(name, "trained", evidence="loss 0.21")
    fleet.sync()
    assert (hub.status(name).status, hub.status(name).holder, hub.status(name).epoch) == ("done", "GPU2", 1)
    assert "moved on" in gpu1.texts()[0]


@pytest.mark.parametrize(("saw_the_move", "status", "late"), [(False, "done", 0), (True, "sent", 1)])
def test_a_result_counts_only_if_written_before_its_holder_saw_the_move(fleet, saw_the_move, status, late):
    hub, gpu1, _ = gpu_fleet(fleet)
    name = sent(fleet, hub)
    gpu1.ack(name)
    fleet.sync()
    fleet.advance(61)
    hub.tick()
    if saw_the_move:
        fleet.sync()
    gpu1.result(name, "trained", evidence="loss 0.21")
    fleet.sync()
    assert (hub.status(name).status, len(hub.status(name).late_results)) == (status, late)


def test_a_decline_moves_the_task_on_at_once(fleet):
    hub, gpu1, gpu2 = gpu_fleet(fleet)
    name = sent(fleet, hub)
    assert gpu1.decline(name, "no disk").holder == gpu1.decline(name, "no disk").holder == "GPU2"
    fleet.sync()
    assert gpu2.decline(name, "no memory").status == "unavailable"
    fleet.sync()
    assert fleet.tick() + fleet.tick() == ["alert"]
    assert "no disk" in fleet.alerts[0]


def test_work_that_must_not_run_twice_never_goes_to_another_machine(fleet):
    hub, gpu1, gpu2 = gpu_fleet(fleet)
    name = sent(fleet, hub, failover=False)
    gpu1.ack(name)
    fleet.sync()
    fleet.advance(61)
    fleet.tick()
    assert (hub.status(name).status, gpu2.pending(), len(fleet.alerts)) == ("unavailable", [], 1)


def test_a_failed_result_ends_the_task(fleet):
    hub, gpu1, _ = gpu_fleet(fleet)
    assert gpu1.result(sent(fleet, hub), "diverged", evidence="loss nan at step 9", failed=True).status == "failed"


def test_live_holders_with_the_fewest_open_tasks_come_first(fleet):
    hub, _, gpu2, gpu3 = fleet("HUB", "GPU1@gpu", "GPU2@gpu", "GPU3@gpu")
    fleet.advance(100)
    fleet.tick(hub, gpu2, gpu3)
    assert [hub.task("@gpu", "train").candidates for _ in range(2)] == [
        ["GPU2", "GPU3", "GPU1"],
        ["GPU3", "GPU2", "GPU1"],
    ]
    assert [(peer.name, peer.live, peer.open_tasks) for peer in hub.peers() if peer.capabilities == ["gpu"]] == [
        ("GPU1", False, 0),
        ("GPU2", True, 1),
        ("GPU3", True, 1),
    ]


def test_peers_shows_since_when_a_machine_is_live(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    first = hub.peers()[1].since
    fleet.advance(60)
    fleet.tick()
    assert hub.peers()[1].since == first
    fleet.advance(120)
    assert (hub.peers()[1].live, hub.peers()[1].since) == (False, None)
    laptop.send("HUB", "awake again")
    fleet.sync()
    assert hub.peers()[1].since > first


def test_a_task_for_a_capability_that_nobody_has_is_refused(fleet):
    (hub,) = fleet("HUB")
    with pytest.raises(NotFound, match="@gpu"):
        hub.task("@gpu", "train", force=True)


def test_a_holder_with_a_slow_clock_keeps_its_task_while_it_renews_and_no_longer(fleet):
    hub, gpu1, _ = gpu_fleet(fleet)
    gpu1.skew_s = -7200
    name = sent(fleet, hub)
    for _ in range(20):
        gpu1.ack(name)
        fleet.sync()
        fleet.advance(10)
        assert fleet.tick(hub) == []
    fleet.advance(61)
    assert fleet.tick(hub) == ["move"]
