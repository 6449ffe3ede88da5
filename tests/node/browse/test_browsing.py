import pytest

from twinrail.node.browse import lists, transcript


def all_pages(verb, *arguments, **options):
    found, before = [], None
    for _ in range(100):
        page = verb(*arguments, before=before, **options)
        found, before = [*found, *page.entries], page.older
        if not before:
            return found
    pytest.fail("the pages do not end")


@pytest.mark.parametrize(("rows", "topics", "limit"), [(1000, 1000, 2), (3, 1000, 50), (1000, 4, 3), (5, 2, 1)])
def test_pages_hold_each_match_once_however_short_a_stretch_is(fleet, monkeypatch, rows, topics, limit):
    monkeypatch.setattr(lists, "SCAN_ROWS", rows)
    monkeypatch.setattr(lists, "SCAN_TOPICS", topics)
    monkeypatch.setattr(transcript, "SCAN_ENTRIES", topics)
    hub, _ = fleet("HUB", "LAPTOP")
    ids = [hub.propose(f"tune {'Straße' if n % 3 == 0 else 'queue'} {n}").id for n in range(12)][::-1]
    jobs = [hub.task("LAPTOP", f"check {'Straße' if n % 3 == 0 else 'queue'} {n}").id for n in range(12)][::-1]
    hub.send("ALL", "unrelated")

    def listed(*arguments, **options):
        return [each.id for each in all_pages(hub.browse, *arguments, limit=limit, **options)]

    assert listed("decision") == listed("decision", status="open") == ids
    assert listed("decision", text="STRASSE tune") == ids[2::3]
    assert listed("decision", status="done") == []
    assert listed("task", status="sent") == jobs
    assert [each.id for each in all_pages(hub.search, "strasse hub", limit=limit)] == jobs[2::3]
    assert all_pages(hub.search, "strasse", "ALL", limit=limit) == []


def test_following_shows_late_mail_once_and_not_again_when_it_is_read(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.send("HUB", "written on a train")
    fleet.advance(60)
    for text in ("old", "recent"):
        hub.send("LAPTOP", text)
    stream = hub.follow(last=1)

    def texts():
        return [(each.text, each.status) for each in next(stream)]

    assert texts() == [("recent", "sent")]
    fleet.sync()
    assert texts() == [("written on a train", "sent")]
    laptop.read()
    hub.lose_index()
    fleet.sync()
    assert texts() == []
    hub.stop("wait")
    assert texts() == [("wait", "stopped")]
    hub.resume()
    assert texts() == [("wait", "lifted")]


def test_a_task_is_untaken_once_its_ack_is_overdue_and_until_it_comes(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    job = hub.task("LAPTOP", "evaluate")
    assert (hub.outlook().arbiter, hub.outlook().gate, hub.outlook().untaken) == ("HUB", "unsigned", [])
    fleet.advance(21)
    assert [each.id for each in hub.outlook().untaken] == [job.id]
    fleet.sync()
    laptop.ack(job.id)
    fleet.sync()
    assert hub.outlook().untaken == []
    laptop.decline(job.id, "no time")
    fleet.sync()
    assert [each.status for each in hub.outlook().untaken] == ["unavailable"]
    fleet.advance(8 * 24 * 60)
    assert hub.outlook().untaken == []
