import json
import threading

import pytest

from twinrail import BadInput, NotFound, Refused


def test_direct_broadcast_and_capability_mail_reach_whom_they_name_once(fleet):
    hub, laptop, gpu1, gpu2 = fleet("HUB", "LAPTOP", "GPU1@gpu", "GPU2@gpu")
    hub.send("laptop", "direct")
    hub.send("all", "broadcast")
    hub.send("@GPU", "capability")
    hub.propose("decision traffic is not mail")
    fleet.sync()
    assert laptop.texts(peek=True) == laptop.texts() == ["direct", "broadcast"]
    assert gpu1.texts() == gpu2.texts() == ["broadcast", "capability"]
    assert hub.texts() == laptop.texts() == gpu1.texts() == []


def test_agents_on_one_machine_have_separate_inboxes(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    coder, tester = fleet.node("LAPTOP", agent="coder"), fleet.node("LAPTOP", agent="Tester")
    hub.send("LAPTOP/Coder", "for the coder")
    hub.send("LAPTOP", "for the machine")
    fleet.sync()
    assert coder.texts() == ["for the coder", "for the machine"]
    coder.send("ALL", "from the coder")
    assert tester.texts() == laptop.texts() == ["for the machine", "from the coder"]
    assert coder.texts() == []


def test_a_name_that_reaches_nobody_is_refused_with_the_nearest_names(fleet):
    hub, _ = fleet("HUB", "LAPTOP@gpu")
    for target, hint in (("LAPTPO", "LAPTOP"), ("@gup", "@gpu"), ("ZZZ/agent", "HUB, LAPTOP")):
        with pytest.raises(NotFound, match=hint):
            hub.send(target, "hello")
    with pytest.raises(BadInput):
        hub.send_many([("LAPTOP", "one"), ("../x", "two")])
    assert hub.written("messages") == []


def test_force_sends_to_a_machine_that_has_not_synced_yet(fleet):
    (hub,) = fleet("HUB")
    hub.send("NEW", "welcome", force=True)
    assert fleet("NEW")[0].texts() == ["welcome"]


def test_mail_that_could_not_be_shown_stays_unread(fleet):
    (hub,) = fleet("HUB")
    hub.send("HUB", "a note to self")

    def full_disk(_):
        raise OSError("no space left")

    with pytest.raises(OSError, match="no space"):
        hub.read(show=full_disk)
    assert hub.texts() == ["a note to self"]


def test_concurrent_readers_share_out_the_mail_and_replay_none(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    seen, readers = [], [fleet.node("LAPTOP") for _ in range(6)]
    for batch in range(5):
        hub.send_many([("LAPTOP", f"{batch}-{number}") for number in range(30)])
        fleet.sync()
        threads = [threading.Thread(target=lambda each=each: seen.extend(each.texts())) for each in readers]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(seen) == len(set(seen)) == 150


def test_read_marks_outlive_the_index_and_the_whole_local_state(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "old")
    fleet.sync()
    laptop.read()
    hub.send("LAPTOP", "new")
    fleet.sync()
    laptop.lose_index()
    assert laptop.texts(peek=True) == ["new"]
    assert laptop.lose_state().texts() == ["new"]


def test_old_mail_to_a_capability_is_found_once_the_machine_has_it(fleet):
    hub, _, laptop = fleet("HUB", "GPU1@gpu", "LAPTOP")
    hub.send_many([("@gpu", f"job {number}") for number in range(120)])
    fleet.sync()
    assert laptop.texts() == []
    laptop.init(["gpu"])
    assert len(laptop.texts()) == 120


def test_a_receipt_says_sent_until_that_recipient_has_read_it(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = hub.send("ALL", "maintenance at noon").id

    def receipts():
        fleet.sync()
        status = hub.status(name)
        return status.status, {each.to: each.status for each in status.receipts}

    assert receipts() == ("sent", {"ANCHOR": "sent", "LAPTOP": "sent"})
    laptop.read()
    anchor.read(peek=True)
    assert receipts() == ("sent", {"ANCHOR": "sent", "LAPTOP": "read"})
    anchor.read()
    assert receipts()[0] == "read"


def test_watch_returns_the_first_mail_or_nothing(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    assert laptop.watch(0) == []
    sender = threading.Timer(0.1, lambda: (hub.send("LAPTOP", "wake up"), fleet.sync()))
    sender.start()
    assert [each.text for each in laptop.watch(30)] == ["wake up"]
    sender.join()
    assert laptop.texts() == []


@pytest.mark.parametrize("rejoin", [False, True])
def test_leaving_a_channel_loses_no_mail_that_was_waiting(fleet, rejoin):
    fleet("HUB")
    reader, writer = fleet.node("HUB", agent="a"), fleet.node("HUB", agent="b")
    for agent in (reader, writer):
        agent.join_channel("c")
    writer.send("#c", "before")
    reader.leave()
    writer.send("#c", "after", force=True)
    if rejoin:
        reader.join_channel("c")
    assert (reader.texts(), reader.texts()) == (["before"], [])


def test_a_stop_keeps_an_agent_from_committing(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex").id
    fleet.sync()
    laptop.accept(name)
    laptop.stop("hold on")
    fleet.sync()
    with pytest.raises(Refused, match="stopped"):
        fleet.node("HUB", agent="a").commit(name)


def test_a_snapshot_looks_once_and_what_came_meanwhile_shows_afterwards(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    with laptop.snapshot():
        hub.propose("reindex")
        fleet.sync()
        assert laptop.decisions() == []
    assert len(laptop.decisions()) == 1


@pytest.mark.parametrize("seq", [2**52 - 1, 2**52, 2**53])
def test_one_absurd_counter_does_not_scramble_later_mail(fleet, seq):
    hub, laptop = fleet("HUB", "LAPTOP")
    event = {"event_id": "f" * 32, "type": "NOISE", "actor": "ODD", "ts": "2026-07-11T03:30:00Z", "v": 1, "n": 1}
    fleet.append("ODD", json.dumps({**event, "seq": seq, "prev": ""}).encode() + b"\n", "messages")
    texts = [f"step {number}" for number in range(12)]
    for text in texts:
        hub.read()
        hub.send("LAPTOP", text)
    fleet.sync()
    assert laptop.texts() == texts


def test_a_half_synced_first_line_does_not_make_its_writer_a_classic_machine(fleet):
    (hub,) = fleet("HUB")
    fleet.put("machines.json", b'{"machines": {"HUB": {}, "LAPTOP": {}}}')
    hub.shard(of="LAPTOP").write_bytes(b'{"event_id":"1f","type":"PROPOSE","actor":"LAPTOP"')
    assert "board" not in hub.send("LAPTOP", "hello").rails


def test_a_burst_of_sends_reads_the_fleets_files_once_and_a_later_send_reads_them_again(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    hub.send("ALL", "one")
    fleet.put("machines.json", b'{"machines": {"NEW": {}}}')
    hub.send("ALL", "two")
    fleet.advance(1)
    hub.send("ALL", "three")
    assert ["NEW" in each["recipients"] for each in hub.written("messages")] == [False, False, True]


def test_a_burst_shares_that_reading_among_its_targets_and_still_finds_a_new_machine(fleet):
    hub, *_ = fleet("HUB", "LAPTOP", "DESK")
    hub.send("LAPTOP", "one")
    fleet.put("machines.json", b'{"machines": {"NEW": {}, "DESK": {"board": true}}}')
    sent = [hub.send(target, "two") for target in ("DESK", "NEW", "DESK")]
    assert ["board" in each.rails for each in sent] == [False, False, True]
