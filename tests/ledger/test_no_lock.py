"""Where the system cannot lock, as on some NFS mounts, reads are answered and nothing at all is written."""

import errno
import shutil
import sys

import pytest

from twinrail import Files, StorageError


class Lockless(Files):
    broken = True

    def lock(self, path, timeout_s):
        if self.broken:
            raise OSError(errno.ENOLCK, "No locks available")
        return super().lock(path, timeout_s)


def files_of(machine):
    return {path: path.is_file() and path.read_bytes() for path in machine.folder.parent.rglob("*")}


@pytest.fixture
def laptop(fleet):
    """A machine with work under way, and with news in its folder and in the chat that it has yet to take in."""
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.propose("reindex", id="open")
    laptop.propose("rotate the logs", id="agreed")
    laptop.propose("delete the old backups", id="risky", tier=2)
    fleet.sync()
    hub.accept("agreed")
    laptop.job = hub.task("LAPTOP", "train the ranker").id
    hub.send("LAPTOP", "by the folder")
    fleet.sync()
    hub.send("LAPTOP", "by the chat")
    laptop.close()
    return laptop


WRITES = {
    "propose": lambda node, job: node.propose("vacuum"),
    "accept": lambda node, job: node.accept("open"),
    "counter": lambda node, job: node.counter("open", "at 04:00"),
    "reject": lambda node, job: node.reject("open"),
    "commit": lambda node, job: node.commit("agreed"),
    "verify": lambda node, job: node.verify("agreed", "the log holds 3 lines"),
    "escalate": lambda node, job: node.escalate("open", "we disagree"),
    "approve": lambda node, job: node.approve("risky", "I checked the copies"),
    "deny": lambda node, job: node.deny("risky", "we need them"),
    "tick": lambda node, job: node.tick(),
    "send": lambda node, job: node.send("HUB", "hello"),
    "send_many": lambda node, job: node.send_many([("HUB", "hello")]),
    "task": lambda node, job: node.task("HUB", "build the site"),
    "ack": lambda node, job: node.ack(job),
    "decline": lambda node, job: node.decline(job, "no GPU here"),
    "result": lambda node, job: node.result(job, "trained", evidence="the loss is 0.21"),
    "stop": lambda node, job: node.stop(),
    "resume": lambda node, job: node.resume(),
    "note": lambda node, job: node.note("the API is on 8080"),
    "handoff": lambda node, job: node.handoff(__file__, "HUB"),
    "set_topic": lambda node, job: node.set_topic("#dev", "the release"),
    "clear_floor": lambda node, job: node.clear_floor(),
    "add_launcher": lambda node, job: node.add_launcher("echo", [sys.executable], trust=["HUB"]),
    "init": lambda node, job: node.init(["gpu"]),
    "init_key": lambda node, job: node.init_key(),
    "monitor": lambda node, job: node.monitor(),
    "archive": lambda node, job: node.archive(),
}
AGENT_WRITES = {
    "join": lambda node, job: node.join(),
    "leave": lambda node, job: node.leave(),
    "set_status": lambda node, job: node.set_status("testing"),
    "join_channel": lambda node, job: node.join_channel("#dev"),
    "take_floor": lambda node, job: node.take_floor("to explain the plan"),
    "raise_hand": lambda node, job: node.raise_hand(),
    "claim": lambda node, job: node.claim(["src"]),
}


@pytest.mark.parametrize("verb", [*WRITES, *AGENT_WRITES])
def test_a_verb_that_writes_names_the_cause_and_changes_no_file(fleet, laptop, verb):
    before, posts = files_of(laptop), len(fleet.room.posts)
    lockless = fleet.node("LAPTOP", agent="api" if verb in AGENT_WRITES else "", chat=True, files=Lockless())
    with pytest.raises(StorageError, match=r"cannot lock .*No locks available"):
        {**WRITES, **AGENT_WRITES}[verb](lockless, laptop.job)
    assert files_of(laptop) == before
    assert len(fleet.room.posts) == posts


@pytest.mark.parametrize("agent", ["", "api"])
@pytest.mark.parametrize("accident", ["none", "the state is lost", "the folder is gone", "keys are new"])
def test_reads_give_the_same_answers_and_change_no_file(fleet, laptop, agent, accident):
    def answers(node):
        mail = [node.read(peek=True), node.watch(0, peek=True), node.peek(), node.transcript(), node.conversations()]
        work = [node.pending(), node.status("open"), node.decisions(), node.tasks(), node.browse("task"), node.asks()]
        rooms = [node.agents(), node.channels(), node.floors(), node.stops(), node.forms(), node.notes(), node.claims()]
        rest = [[each.name for each in node.peers()], node.outlook(), node.ignored(), node.problems(), node.keys()]
        return mail, work, rooms, rest, next(node.follow(last=5)), node.search("folder")

    if accident == "keys are new":
        fleet.machines["HUB"].init_key()
    fleet.sync()
    if accident == "the state is lost":
        laptop.lose_state()
    elif accident == "the folder is gone":
        laptop.pending()
        laptop.lose_folder()
    before = files_of(laptop)
    lockless = answers(fleet.node("LAPTOP", agent=agent, chat=True, files=Lockless()))
    assert files_of(laptop) == before
    assert lockless == answers(fleet.node("LAPTOP", agent=agent))


def test_mail_is_shown_and_stays_unread(fleet, laptop):
    before, lockless = files_of(laptop), fleet.node("LAPTOP", agent="api", files=Lockless())
    assert lockless.texts() == lockless.texts() == ["train the ranker", "by the folder"]
    assert any("shown again" in each and "No locks available" in each for each in lockless.warnings)
    assert files_of(laptop) == before


def test_a_handoff_waits_since_its_file_cannot_be_copied(fleet, laptop):
    hub = fleet.machines["HUB"]
    hub.handoff(__file__, "LAPTOP")
    shutil.copytree(hub.folder, laptop.folder, dirs_exist_ok=True)
    before, lockless = files_of(laptop), fleet.node("LAPTOP", files=Lockless())
    assert "handoff" not in [each.kind for each in lockless.read(peek=True)]
    assert (files_of(laptop), "cannot be locked" in lockless.warnings[-1]) == (before, True)


def test_following_shows_what_arrives(fleet, laptop):
    stream = fleet.node("LAPTOP", files=Lockless()).follow()
    assert next(stream) == []
    fleet.sync()
    assert [each.text for each in next(stream)] == ["by the chat"]


def test_a_lock_that_comes_and_goes_forks_no_counter_and_loses_no_copy(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    files = Lockless()
    flaky = fleet.node("LAPTOP", files=files)
    for number in range(6):
        hub.send("LAPTOP", str(number))
        fleet.sync()
        files.broken = number % 2 == 0
        assert flaky.peek().count == number + 1
        laptop.send("HUB", "steady")
        try:
            flaky.send("HUB", "flaky")
        except StorageError:
            assert files.broken
    assert [each["n"] for each in laptop.written("messages")] == list(range(1, 10))
    assert len((laptop.local / "messages.heard.jsonl").read_bytes().splitlines()) == 6
    assert laptop.problems() == []
