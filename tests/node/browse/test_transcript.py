"""Pages of mail, and the human's view of everything."""

import random

import pytest

from support.agents import agents, inject, meet
from twinrail import BadInput


def test_a_backlog_comes_in_pages_and_only_what_was_shown_is_read(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send_many([("LAPTOP", f"{number} " + "x" * 200) for number in range(7)])
    fleet.sync()
    waiting = laptop.peek()
    assert (waiting.count, waiting.senders, [len(x.text) for x in waiting.preview]) == (7, ["HUB"], [80] * 3)
    assert laptop.watch(30, until=lambda: True) == []
    pages = [laptop.read(limit=3), laptop.watch(30, max_chars=500), laptop.read(max_chars=1), laptop.read(limit=5)]
    assert [([x.text[0] for x in page], page.more) for page in pages] == [
        (["0", "1", "2"], 4),
        (["3", "4"], 2),
        (["5"], 1),
        (["6"], 0),
    ]
    assert sorted(pages[0][0].to_json()) == ["from", "id", "kind", "text", "to", "ts"]


def test_the_human_sees_everything_newest_first_with_receipts(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    hub = fleet.machines["HUB"]
    meet(fleet, "db", api, web)
    api.send("#db", "one")
    api.send("web", "two")
    fleet.sync()
    web.read()
    web.task("api", "three")
    web.ask("four")
    hub.stop("five")
    fleet.sync()
    first = hub.transcript(limit=2)
    hub.send("ALL", "six", human=True)
    second = hub.transcript(before=first.older, limit=3)
    assert [(x.kind, x.text, x.status) for x in (*first.entries, *second.entries)] == [
        ("stop", "five", "stopped"),
        ("form", "four", "open"),
        ("task", "three", "sent"),
        ("message", "two", "read"),
        ("message", "one", "read"),
    ]
    assert (second.older, [x.to for x in second.entries[-1].receipts]) == (None, ["LAPTOP/web"])
    assert [x.text for x in hub.transcript("laptop/web hub/api").entries] == ["three", "two"]
    assert [x.name for x in hub.conversations()] == ["ALL", "HUMAN", "HUB/api LAPTOP/web", "#db"]
    with pytest.raises(BadInput):
        hub.transcript(before="nonsense")


def test_the_first_page_takes_the_same_steps_in_a_long_ledger(fleet):
    (hub,) = fleet("HUB")

    def steps():
        hub.transcript()
        count = []
        hub._context.messages._index.db.set_progress_handler(lambda: count.append(1), 1)
        assert len(hub.transcript().entries) == len(hub.transcript("ALL").entries) == 50
        hub._context.messages._index.db.set_progress_handler(None, 1)
        return len(count)

    hub.send_many([("ALL", "early")] * 100)
    short = steps()
    hub.send_many([("ALL", "late")] * 3000)
    assert steps() <= 1.1 * short


@pytest.mark.parametrize("seed", range(4))
def test_nonsense_in_any_field_breaks_no_view(fleet, seed):
    chance, (api,) = random.Random(seed), agents(fleet, "HUB/api")
    meet(fleet, "db", api)
    kinds = "MSG TASK NOTICE AGENT MEMBER TOPIC FLOOR HAND RENEW FORM ASK ANSWER STOP RESUME RESET NOTE CLAIM LOST POST"
    names = "to agent text topic present holder term action path since file board origin turn human entry fields seen"
    ids = [api.ask("Which?").id]
    values = ["ALL", "#db", "HUB/api", "take", "\ud800", "", 1, -1, 10**30, 1.5, True, None, ["HUB"], {"a": 1}, "~to:x"]
    for _ in range(300):
        fields = {name: chance.choice([*values, chance.choice(ids)]) for name in chance.sample(names.split(), 6)}
        ids.append(inject(fleet, "ROGUE", chance.choice(kinds.split()), **{"to": chance.choice(values[:3]), **fields}))
    for view in (api.read, api.peek, api.peers, api.channels, api.floors, api.forms, api.stops, api.notes, api.claims):
        view()
    api.tick()
    assert api.search("which").entries and api.brief().waiting and api.transcript(outcomes=True).entries
    assert api.conversations()
    assert "Which?" in [x.text for x in api.transcript(limit=1000).entries]
