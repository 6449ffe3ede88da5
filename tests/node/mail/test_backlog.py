"""A long backlog is read in order and counted, and a page of it costs what a page of a short one does."""

import json
import random

import pytest

from twinrail import Files
from twinrail.ledger.index import unread
from twinrail.ledger.logs import lines
from twinrail.protocol.events import FOLLOW_UP_TO, format_time


class Metered(Files):
    """Counts the steps of SQLite's virtual machine."""

    steps = 0

    def connect(self, path):
        db = super().connect(path)
        db.set_progress_handler(self._step, 1)
        return db

    def _step(self):
        self.steps += 1


@pytest.mark.parametrize(
    "ask",
    [lambda node: node.read(limit=20), lambda node: node.watch(0, limit=20, max_chars=9000), lambda node: node.peek()],
    ids=["read", "listen", "peek"],
)
def test_a_page_costs_the_same_with_ten_times_the_mail(fleet, monkeypatch, ask):
    hub, *_ = fleet("HUB", "SHORT", "LONG")
    hub.send_many([("SHORT", "text")] * 150 + [("LONG", "text")] * 1500)
    fleet.sync()
    parsed, parse = [], lines.parse_event
    monkeypatch.setattr(lines, "parse_event", lambda line: parsed.append(line) or parse(line))

    def cost(name):
        """Each page is read by a new process, as on the command line."""
        files = Metered()
        ask(fleet.node(name, files=files))
        files.steps = 0
        parsed.clear()
        for _ in range(5):
            ask(fleet.node(name, files=files))
        return len(parsed), files.steps

    (short_parsed, short_steps), (long_parsed, long_steps) = cost("SHORT"), cost("LONG")
    assert long_parsed <= short_parsed <= 5 * 3 * 20
    assert long_steps < 1.1 * short_steps


@pytest.mark.parametrize("seed", range(3))
def test_pages_and_counts_are_those_of_a_new_index_whatever_happens_between_them(fleet, monkeypatch, seed):
    monkeypatch.setattr(unread.Queue, "SAVE_AFTER_CHANGES", 3)
    hub, gpu, _ = fleet("HUB", "GPU", "LAPTOP")
    api, web = (fleet.node("LAPTOP", agent=name) for name in ("api", "web"))
    api.join_channel("#dev")
    fleet.sync()
    chance = random.Random(seed)
    steps = [
        lambda: hub.send_many([(chance.choice(["LAPTOP", "ALL", "#dev"]), "news")] * 5, force=True),
        lambda: gpu.send_many([("LAPTOP/api", "late")] * 4, force=True),
        lambda: hub.task("LAPTOP", "train the ranker"),
        lambda: [web.ack(each.id) for each in web.pending()],
        lambda: chance.choice([api.join_channel, api.leave_channel])("#dev"),
        lambda: chance.choice([api, web]).read(limit=2),
        lambda: fleet.advance(25 * 60) or api.join(),
    ]
    for _ in range(25):
        chance.choice(steps)()
        fleet.sync(chance.choice([hub, gpu]), api)
        page, waiting = api.read(peek=True, limit=4), api.peek()
        everything = fleet.node("LAPTOP", agent="api", state=fleet.root / f"state-{fleet.now_s}").read(peek=True)
        assert (page, page.more) == (everything[:4], len(everything[4:]))
        assert (waiting.count, waiting.senders) == (len(everything), list(dict.fromkeys(x.from_ for x in everything)))


def test_counting_ends_at_a_limit_and_all_the_mail_still_comes(fleet, monkeypatch):
    monkeypatch.setattr(unread, "COUNT_UP_TO", 100)
    monkeypatch.setattr(unread, "PAGE_TOPICS", 30)
    hub, laptop = fleet("HUB", "LAPTOP")
    texts = [str(number) for number in range(300)]
    hub.send_many([("LAPTOP", text) for text in texts])
    fleet.sync()
    pages = [laptop.read(limit=50) for _ in range(6)]
    assert [each.text for page in pages for each in page] == texts
    assert (pages[0].more, pages[-2].more, pages[-1].more) == (70, 50, 0)


def test_a_page_is_filled_past_handoffs_whose_files_have_not_arrived(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    for number in range(6):
        hub.handoff(__file__, "LAPTOP", f"plan {number}")
    hub.send_many([("LAPTOP", "one"), ("LAPTOP", "two"), ("LAPTOP", "three")])
    laptop.shard("messages", "HUB").write_bytes(hub.shard("messages").read_bytes())
    page = laptop.read(limit=2)
    assert ([each.text for each in page], page.more) == (["one", "two"], 1)


@pytest.mark.parametrize("queued", [False, True])
def test_once_the_clock_is_used_up_mail_goes_by_its_stamps(fleet, monkeypatch, queued):
    monkeypatch.setattr(unread.Queue, "SAVE_AFTER_CHANGES", 0 if queued else 50)
    hub, laptop, gpu = fleet("HUB", "LAPTOP", "GPU")
    envelope = {"event_id": "e", "type": "MSG", "actor": "ZED", "ts": format_time(fleet.now_s), "v": 1}
    absurd = {**envelope, "seq": FOLLOW_UP_TO, "n": 1, "prev": "", "to": "GPU", "text": "0", "origin": "\ud800"}
    fleet.append("ZED", json.dumps(absurd).encode() + b"\n", "messages")
    laptop.send_many([("GPU", "1"), ("GPU", "2"), ("GPU", "3")])
    hub.send("GPU", "4")
    fleet.sync()
    assert [text for _ in range(5) for text in gpu.texts(limit=1)] == ["0", "1", "2", "3", "4"]
