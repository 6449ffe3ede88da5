"""A damaged line costs that line alone, and is reported with its file and line."""

import errno
import json

import pytest

from twinrail import Files

EVENT = {"event_id": "e", "type": "PROPOSE", "actor": "HUB", "ts": "2026-07-11T03:30:00Z", "subject": "planted"}


def line(**fields):
    return json.dumps({**EVENT, **fields}).encode()


DAMAGE = {
    "not JSON": b'{"event_id": "torn',
    "bad UTF-8": line().replace(b"planted", b"pl\xffnted"),
    "a list": b"[1, 2]",
    "a number": b"42",
    "null": b"null",
    "no actor": line(actor=None),
    "a type that is a list": line(type=["PROPOSE"]),
    "a ts that is no time": line(ts="yesterday"),
    "a seq that is text": line(v=1, seq="1", n=1, prev=""),
    "a lone surrogate as id": line(event_id="\ud800"),
    "NaN": line(details=float("nan")),
    "too deep": line()[:-1] + b', "details": ' + b"[" * 33 + b"]" * 33 + b"}",
    "far too deep": b"[" * 100_000,
    "too long": line(subject="x" * 1024 * 1024),
    "far too long": b"x" * 3 * 1024 * 1024,
    "zeros": bytes(300),
    "a later format": line(v=3),
    "another machine's event": line(actor="LAPTOP"),
}


def subjects(machine):
    return [each.subject for each in machine.decisions()]


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_line_costs_only_itself_and_is_named(fleet, kind):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("before")
    with hub.shard().open("ab") as shard:
        shard.write(DAMAGE[kind] + b"\n")
    hub.propose("after")
    fleet.sync()
    assert subjects(laptop) == ["before", "after"]
    assert [each.what.startswith("_decisions/log-HUB.jsonl line 2 ") for each in laptop.problems()] == [True]
    assert laptop.warnings[-1] == laptop.problems()[0].what


@pytest.mark.parametrize("tail", [b'{"event_id": "torn', bytes(512), b"\xe2\x82"])
def test_a_torn_tail_is_waited_for_and_does_not_swallow_the_next_event(fleet, tail):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("before")
    with hub.shard().open("ab") as shard:
        shard.write(tail)
    fleet.sync()
    assert (subjects(laptop), laptop.problems()) == (["before"], [])
    hub.propose("after")
    fleet.sync()
    assert subjects(laptop) == ["before", "after"]


@pytest.mark.parametrize("tail", [b'{"event_id": "torn', bytes(512)])
def test_an_event_that_a_classic_writer_ran_into_a_torn_tail_is_found(fleet, tail):
    (hub,) = fleet("HUB")
    fleet.append("OLD", tail)
    fleet.classic("OLD", "PROPOSE", "p1", subject="rescued", details={"nested": {"a": 1}})
    assert (subjects(hub), len(hub.problems())) == (["rescued"], 1)


def test_a_line_that_arrives_in_halves_is_read_once_it_is_whole(fleet):
    (hub,) = fleet("HUB")
    fleet.append("OLD", line(actor="OLD")[:40])
    assert subjects(hub) == []
    fleet.append("OLD", line(actor="OLD")[40:] + b"\n")
    assert (subjects(hub), hub.problems()) == (["planted"], [])


def test_unicode_line_breaks_do_not_split_a_line_for_any_reader(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    subject = "one\u2028two\u2029three\x85four\nfive\r🙂"
    hub.propose(subject)
    fleet.append("OLD", json.dumps({**EVENT, "actor": "OLD", "subject": subject}, ensure_ascii=False).encode() + b"\n")
    fleet.sync()
    assert subjects(laptop) == [subject, subject]
    assert len(hub.shard().read_text(encoding="utf-8").splitlines()) == 1


@pytest.mark.parametrize("ending", ["\r\n\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_shard_that_an_editor_saved_again_reads_the_same_and_can_be_added_to(fleet, encoding, ending):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("café")
    hub.propose("two")
    hub.shard().write_bytes(hub.shard().read_bytes().decode().replace("\n", ending).encode(encoding))
    fleet.sync()
    assert (subjects(laptop), laptop.problems()) == (["café", "two"], [])
    hub.propose("three")
    fleet.sync()
    assert (subjects(laptop), laptop.problems()) == (["café", "two", "three"], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("ending", [b"\n", b"\r", b"\r\n"])
def test_lines_are_counted_alike_whatever_their_ending_and_wherever_a_read_stops(fleet, monkeypatch, ending, encoding):
    rows = [line(actor="OLD", event_id=f"e{number}", subject="x" * number) for number in range(1, 61)]
    data = ending.join([*rows[:50], b"garbage", *rows[50:], b""])
    (hub,) = fleet("HUB")
    monkeypatch.setattr("twinrail.ledger.logs.lines.CHUNK_BYTES", len(rows[0] + rows[1] + ending) + 1)
    fleet.append("OLD", data.decode().encode(encoding))
    assert len(subjects(hub)) == 60
    assert [each.what for each in hub.problems()] == ["_decisions/log-OLD.jsonl line 51 is damaged: it is not JSON"]


def test_an_unreadable_shard_is_named_and_read_later(fleet):
    class Locked(Files):
        locked = True

        def read_spans(self, path, spans):
            if self.locked and path.endswith("log-HUB.jsonl"):
                raise OSError(errno.EACCES, "Permission denied")
            return super().read_spans(path, spans)

    hub, _ = fleet("HUB", "LAPTOP")
    hub.propose("hidden")
    fleet.sync()
    files = Locked()
    laptop = fleet.node("LAPTOP", files=files)
    assert subjects(laptop) == []
    assert "log-HUB.jsonl cannot be read (Permission denied)" in laptop.warnings[0]
    files.locked = False
    assert (subjects(laptop), laptop.problems()) == (["hidden"], [])


def test_a_file_of_rubbish_is_reported_in_bounded_words(fleet):
    (hub,) = fleet("HUB")
    fleet.append("OLD", b"rubbish\n" * 5000)
    assert len(hub.problems()) == 51
    assert len(hub.warnings) <= 7


def test_unknown_types_and_fields_are_kept_and_skipped(fleet):
    (hub,) = fleet("HUB")
    name = hub.propose("reindex").id
    fleet.classic("OLD", "APPLAUD", name, volume=11)
    assert (hub.status(name).status, hub.status(name).events[-1].fields["volume"]) == ("proposed", 11)
