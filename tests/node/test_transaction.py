"""A verb's answer is true: it fails and nothing stands, or it gives the id and its event stands once."""

import contextlib
import errno
import itertools
import json
import sqlite3
import sys

import pytest

from support.fleet import Fleet
from twinrail import TwinrailError
from twinrail.cli.main import TWINRAIL
from twinrail.system.files import Files


class FillingDisk(Files):
    """Takes `room` more writes. It fails the next, half done, and every later one, those to the index included."""

    room = float("inf")
    is_full = False

    def __init__(self):
        self._indexes = []

    def append(self, path, data, **options):
        self._use_room(lambda: Files.append(self, path, data[: len(data) // 2]))
        return super().append(path, data, **options)

    def overwrite(self, path, data):
        self._use_room(lambda: Files.overwrite(self, path, data[: len(data) // 2]))
        super().overwrite(path, data)

    def replace(self, path, data, **options):
        self._use_room(lambda: None)
        super().replace(path, data, **options)

    def connect(self, path):
        index = super().connect(path)
        if path != ":memory:":
            self._indexes.append(index)
            index.execute(f"PRAGMA query_only = {self.is_full}")
        return index

    def _use_room(self, write_half):
        self.room -= 1
        if self.room >= 0:
            return
        if not self.is_full:
            self.is_full = True
            write_half()
            for index in self._indexes:
                with contextlib.suppress(sqlite3.ProgrammingError):  # It has been closed.
                    index.execute("PRAGMA query_only = True")
        raise OSError(errno.ENOSPC, "No space left on device")


def nothing(hub, laptop):
    return None


def a_file(hub, laptop):
    path = hub.fleet.root / "report.txt"
    path.write_text("42 words")
    return path


def a_board_reader(hub, laptop):
    hub.fleet.put("machines.json", json.dumps({"machines": {"OLD": {"board": True}}}).encode())


def a_broken_launcher(hub, laptop):
    """Declining its task takes a second transaction."""
    folder = hub.fleet.root / "project"
    folder.mkdir()
    hub.add_launcher("coder", [sys.executable], trust=["HUB"], folder=str(folder))
    folder.rmdir()


def a_task(hub, laptop):
    return laptop.task("HUB", "count the words").id


def an_overdue_task(hub, laptop):
    hub.task("LAPTOP", "count the words")
    hub.fleet.advance(21)


def a_proposal(hub, laptop, tier=1):
    return laptop.propose("reindex at 03:30", tier=tier).id


def a_question(hub, laptop):
    return a_proposal(hub, laptop, tier=2)


def an_agreement(hub, laptop):
    id = hub.propose("reindex at 03:30").id
    hub.fleet.sync()
    return laptop.accept(id).id


def a_commit(hub, laptop):
    id = an_agreement(hub, laptop)
    hub.fleet.sync()
    return hub.commit(id).id


# For each verb: who calls it, what it needs, the call, which returns what names the event, and the event's type.
VERBS = {
    "send": ("", nothing, lambda node, _: node.send("LAPTOP", "hello").id, "MSG"),
    "send to the board": ("", a_board_reader, lambda node, _: node.send("OLD", "hello").id, "MSG"),
    "send_many": ("coder", nothing, lambda node, _: node.send_many([("ALL", "a"), ("ALL", "b")])[1].id, "MSG MSG"),
    "task": ("coder", nothing, lambda node, _: node.task("LAPTOP", "count", failover=False).id, "TASK"),
    "task to the board": ("", a_board_reader, lambda node, _: node.task("OLD", "count").id, "TASK POST"),
    "task for a launcher": ("", a_broken_launcher, lambda node, _: node.task("HUB", "count", new="coder").id, "TASK"),
    "ack": ("coder", a_task, lambda node, id: node.ack(id).id, "ACK"),
    "result": ("coder", a_task, lambda node, id: node.result(id, "42", evidence="wc -w: 42").id, "ACK RESULT"),
    "decline": ("coder", a_task, lambda node, id: node.decline(id, "no disk").id, "DECLINE"),
    "handoff": ("coder", a_file, lambda node, path: node.handoff(path, "LAPTOP").id, "MSG"),
    "propose": ("coder", nothing, lambda node, _: node.propose("reindex at 03:30").id, "PROPOSE"),
    "accept": ("coder", a_proposal, lambda node, id: node.accept(id).id, "ACCEPT"),
    "counter": ("coder", a_proposal, lambda node, id: node.counter(id, "at 04:00").id, "COUNTER"),
    "commit": ("coder", an_agreement, lambda node, id: node.commit(id).id, "COMMIT"),
    "verify": ("coder", a_commit, lambda node, id: node.verify(id, "the log shows 03:30").id, "VERIFY"),
    "approve": ("", a_question, lambda node, id: node.approve(id, "I read the plan").id, "HUMAN_APPROVED"),
    "note": ("coder", nothing, lambda node, _: node.note("tea at four").id, "NOTE"),
    "claim": ("coder", nothing, lambda node, _: node.claim(["docs/"])[0].id, "CLAIM"),
    "ask": ("coder", nothing, lambda node, _: node.ask("which port?").id, "FORM"),
    "take_floor": ("coder", nothing, lambda node, _: node.take_floor("a migration").holder, "FLOOR"),
    "stop": ("", nothing, lambda node, _: node.stop("lunch").id, "STOP"),
    "join": ("coder", nothing, lambda node, _: node.join(project=node.fleet.root).name, "AGENT"),
    "tick": ("", an_overdue_task, lambda node, _: node.tick().actions[0].id, "REMIND"),
}


def standing(fleet, types):
    """HUB's events of these types, once its disk has room again and its journal has reached the folder."""
    hub = fleet.node("HUB")
    hub._context.writer.catch_up()
    return [each for ledger in ("decisions", "messages") for each in hub.written(ledger) if each["type"] in types]


@pytest.mark.parametrize("chat", [False, True], ids=["folder", "chat"])
@pytest.mark.parametrize("verb", VERBS)
def test_a_verb_tells_the_truth_wherever_the_disk_fills(tmp_path, verb, chat):
    agent, prepare, call, written = VERBS[verb]
    types, answers = written.split(), []
    for room in itertools.count():
        with contextlib.closing(Fleet(tmp_path / str(room))) as fleet:
            given = prepare(*fleet("HUB", "LAPTOP", chat=chat))
            fleet.sync()
            disk = FillingDisk()
            node, disk.room = fleet.node("HUB", agent=agent, chat=chat, files=disk), room
            try:
                answers.append(call(node, given))
            except TwinrailError:
                answers.append(None)
            events = standing(fleet, types)
        assert [each["type"] for each in events] == (types if answers[-1] else []), f"with room for {room} writes"
        assert not answers[-1] or answers[-1].split("/")[-1] in events[-1].values()
        if not disk.is_full:
            break
    assert answers[0] is None and all(answers[-2:])


@pytest.mark.parametrize("words", ["task HUB count --no-failover", "send HUB hello", "propose reindex"])
def test_a_command_that_exits_with_no_id_may_be_run_again(tmp_path, monkeypatch, capsys, words):
    for room in itertools.count():
        with contextlib.closing(Fleet(tmp_path / str(room))) as fleet, monkeypatch.context() as patch:
            (hub,) = fleet("HUB")
            disk = FillingDisk()
            disk.room = room
            patch.setattr("twinrail.node.node.Files", lambda disk=disk: disk)
            patch.setenv("MACHINE_KEY", "HUB")
            patch.setenv("MACHINE_BUS_DIR", str(hub.folder))
            patch.setenv("TWINRAIL_STATE_DIR", str(hub.settings.state_dir))
            code = TWINRAIL.main([*words.split(), "--json"])
            patch.undo()
            answer = json.loads(capsys.readouterr().out)
            ids = [each["event_id"] for each in standing(fleet, ["TASK", "MSG"])]
            ids += [each.id for each in hub.decisions()]
        assert ids == ([answer["id"]] if "id" in answer else []), f"with room for {room} writes"
        # Only `send` also says whether a rail took it.
        assert (code == 0) == bool(ids) or (words.startswith("send") and ids)
        if not disk.is_full:
            break
