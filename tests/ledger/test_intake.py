"""However events are cut into reads and batches, the index comes out the same."""

import random

import pytest

from twinrail import Files, Node
from twinrail.ledger.index import intake
from twinrail.ledger.index.chains import Chains
from twinrail.ledger.logs import lines


def contents(machine):
    ledger = machine._context.messages
    tables = {name: ledger._query(f"SELECT * FROM {name}") for name in ("heads", "sizes", "problems")}
    tables["links"] = ledger._query("SELECT actor, n, hash FROM links")
    columns = "topic, kind, open, awaits, timer_start_s, due_s, holder, listing, rank, readers"
    topics = ledger._query(f"SELECT {columns} FROM topics ORDER BY 1")
    events = {row[0]: sorted(each.line for each in ledger.load([row[0]])[row[0]]) for row in topics}
    return tables, topics, events


@pytest.mark.parametrize("seed", range(4))
def test_runs_of_events_are_filed_as_single_events_are(fleet, monkeypatch, seed):
    hub, laptop, gpu = fleet("HUB", "LAPTOP", "GPU")
    chance = random.Random(seed)
    for number in range(40):
        sender, reader = chance.sample([hub, laptop], 2)
        (sender.task if number % 5 == 0 else sender.send)(reader.name, f"step {number}")
        if chance.random() < 0.4:
            fleet.sync()
            reader.read()
    rows = hub.shard("messages").read_bytes().splitlines(keepends=True)
    rows.insert(chance.randrange(len(rows)), chance.choice(rows))
    rows.append(rows.pop(chance.randrange(len(rows))))
    del rows[chance.randrange(len(rows))]
    hub.shard("messages").write_bytes(b"".join(rows))
    fleet.sync()

    def first_read():
        gpu.close()
        for path in ("index.sqlite", "heard.jsonl"):
            gpu._context.files.remove(gpu._context.state.path(f"messages.{path}"))
        gpu.problems()
        return contents(gpu)

    runs, is_continued_by = [], Chains.is_continued_by
    monkeypatch.setattr(Chains, "is_continued_by", lambda *given: is_continued_by(*given) and not runs.append(1))
    monkeypatch.setattr(lines, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(intake, "BATCH_BYTES", 2500)
    in_runs = first_read()
    monkeypatch.undo()
    monkeypatch.setattr(Chains, "is_continued_by", lambda *_: False)
    assert len(runs) > 3
    assert in_runs == first_read()
    assert {type(row[5]) for row in in_runs[1]} == {float, type(None)}


def test_a_refresh_with_nothing_new_asks_the_index_nothing_and_misses_no_other_process(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "first")
    fleet.sync()
    ledger, statements = laptop._context.messages, []
    ledger.refresh()
    ledger._index.db.set_trace_callback(statements.append)
    ledger.refresh()
    assert statements == []
    hub.send("LAPTOP", "second")
    fleet.sync()
    with Node(laptop.settings, clock=laptop._context.clock) as other:
        assert len(other.read(peek=True)) == 2
    laptop.shard("messages").with_name("log-HUB.jsonl").unlink()
    ledger.refresh()
    assert ledger.heads["HUB"].n == 2


def test_a_refresh_lists_the_folder_once(fleet):
    listed = []

    class Watched(Files):
        def names(self, folder):
            listed.extend([folder] * ("_messages" in folder))
            return super().names(folder)

    hub, _ = fleet("HUB", "LAPTOP")
    ledger = fleet.node("LAPTOP", files=Watched())._context.messages
    ledger.refresh()
    hub.send("LAPTOP", "news")
    fleet.sync()
    listed.clear()
    ledger.refresh()
    assert (len(listed), ledger.heads["HUB"].n) == (1, 1)
