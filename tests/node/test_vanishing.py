"""A read asks the index several questions. What the first one found may be gone by the next."""

import shutil
from contextlib import suppress
from itertools import count

import pytest

from twinrail import Files, TwinrailError
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.store import Store
from twinrail.system.local_state import State

LISTS = ("asks", "claims", "conversations", "decisions", "forms", "ignored", "pending", "stops", "tasks")
READS = {
    "decision": lambda node, task: node.decision("reindex"),
    "status": lambda node, task: node.status(task),
    "plan": lambda node, task: node.plan(task),
    "search": lambda node, task: node.search("reindex"),
    "browse": lambda node, task: [node.browse(kind) for kind in ("decision", "task")],
    "transcript": lambda node, task: node.transcript(outcomes=True),
    **{
        name: lambda node, task, name=name: getattr(node, name)()
        for name in (*LISTS, "brief", "outlook", "peek", "read")
    },
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_read_survives_the_loss_of_every_file_between_any_two_questions(fleet, monkeypatch, tmp_path, read):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.propose("reindex", id="reindex", tier=2)
    task = laptop.task("HUB", "check it", after=[laptop.task("HUB", "build it").id]).id
    laptop.send("HUB", "hello")
    laptop.ask("which host?")
    laptop.stop("wait")
    fleet.sync()
    hub.accept("reindex")
    places = [hub.folder, hub.local]
    saved = [shutil.copytree(each, tmp_path / f"saved{number}") for number, each in enumerate(places)]
    ask, left = Store._ask, [0]

    def ask_after_a_loss(store, question):
        left[0] -= 1
        for folder in places if left[0] == 0 else ():
            shutil.rmtree(folder)
        return ask(store, question)

    monkeypatch.setattr(Store, "_ask", ask_after_a_loss)
    for questions in count(1):
        hub.close()
        for copy, folder in zip(saved, places):
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(copy, folder)
        left[0] = questions
        with suppress(TwinrailError):
            read(hub, task)
        if left[0] > 0:
            break
    assert questions > 1


PAGES = {
    "status": lambda node, sent: node.status(sent),
    "transcript": lambda node, sent: node.transcript(),
    "conversations": lambda node, sent: node.conversations(),
}


@pytest.mark.parametrize("read", PAGES.values(), ids=PAGES)
def test_no_other_process_can_prune_between_finding_a_row_and_loading_it(fleet, monkeypatch, read):
    hub, _ = fleet("HUB", "LAPTOP")
    sent = hub.send("LAPTOP", "hello").id
    others_lock, load, was_taken = State(Files(), str(hub.local)).lock, Ledger.load, []

    def load_and_try_the_lock(ledger, names):
        was_taken.extend(others_lock.is_taken() for name in names if name == sent)
        return load(ledger, names)

    monkeypatch.setattr(Ledger, "load", load_and_try_the_lock)
    read(hub, sent)
    assert was_taken and all(was_taken)
