"""A verb whose event is durable gives its result, and one whose event is not has cost nothing."""

import errno
import sqlite3

import pytest

from support.agents import agents, meet, refusal
from twinrail import StorageError
from twinrail.system.files import Files


class FillingDisk(Files):
    """Full after `room` more durable appends. It then fails every write, and the index with it."""

    room = float("inf")

    def append(self, path, data, *, durable=False):
        self._check()
        stamp = super().append(path, data, durable=durable)
        if durable:
            self.room -= 1
            self.after_journal()
        return stamp

    def after_journal(self):
        pass

    def overwrite(self, *args):
        self._check()
        super().overwrite(*args)

    def replace(self, *args, **options):
        self._check()
        super().replace(*args, **options)

    def connect(self, path):
        db = super().connect(path)
        db.set_authorizer(lambda *_: sqlite3.SQLITE_OK if self.room > 0 else sqlite3.SQLITE_DENY)
        return db

    def _check(self):
        if self.room <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")


def first_form(node):
    return node.forms()[0].id


# Who acts, the verb, and what its result must show.
VERBS = {
    "join": ("web", lambda node: node.join(status="new").status, "new"),
    "set_status": ("web", lambda node: node.set_status("new").status, "new"),
    "leave": ("api", lambda node: node.leave().joined, False),
    "join_channel": ("web", lambda node: node.join_channel("ops").members, ["HUB/web"]),
    "leave_channel": ("api", lambda node: node.leave_channel("db").members, ["HUB/web"]),
    "set_topic": ("web", lambda node: node.set_topic("db", "new").topic, "new"),
    "take_floor": ("api", lambda node: node.take_floor("mine").holder, "HUB/api"),
    "pass_floor": ("api", lambda node: node.pass_floor("web", "#db").holder, "HUB/web"),
    "drop_floor": ("api", lambda node: node.drop_floor("#db").holder, None),
    "raise_hand": ("web", lambda node: node.raise_hand("#db").hands, ["HUB/web"]),
    "clear_floor": ("", lambda node: node.clear_floor("#db").holder, None),
    "stop": ("web", lambda node: node.stop("why").reason, "why"),
    "resume": ("", lambda node: node.resume(), []),
    "ask": ("web", lambda node: node.ask("Which?").status, "open"),
    "ask_too": ("web", lambda node: node.ask("Go on?").askers, ["HUB/api", "HUB/web"]),
    "withdraw": ("api", lambda node: node.withdraw_form(first_form(node)).status, "withdrawn"),
    "answer": ("", lambda node: node.answer(first_form(node), {"answer": "yes"}).answers, {"answer": "yes"}),
    "refuse": ("", lambda node: node.refuse_form(first_form(node), "no").status, "refused"),
    "note": ("web", lambda node: node.note("new").text, "new"),
    "claim": ("web", lambda node: node.claim(["docs"])[0].path, "docs"),
    "release": ("api", lambda node: node.release()[0].path, "src"),
}


@pytest.mark.parametrize("fault", ["full disk", "slip"])
@pytest.mark.parametrize("name", VERBS)
def test_a_room_verb_gives_its_result_whatever_fails_after_the_journal(fleet, name, fault):
    api, web = agents(fleet, "HUB/api", "HUB/web")
    meet(fleet, "db", api, web)
    api.take_floor("vacuum", "#db")
    api.ask("Go on?")
    api.claim(["src"])
    (agent, verb, result), disk = VERBS[name], FillingDisk()
    node = fleet.node("HUB", agent=agent, files=disk, alert_rails=[])
    node.whoami()
    fleet.advance(2)
    if fault == "slip":
        disk.after_journal = lambda: [fleet.put(file, b"{,") for file in ("machines.json", "_decisions/consensus.json")]
    else:
        disk.room = 1
    assert verb(node) == result


@pytest.mark.parametrize(
    "say",
    [
        lambda node: node.send("ALL", "hello"),
        lambda node: node.task("HUB", "do this"),
        lambda node: node.note("hello"),
        lambda node: node.ask("Which?"),
        lambda node: node.claim(["src"]),
        lambda node: node.take_floor("mine"),
        lambda node: node.set_topic("db", "hello"),
    ],
)
def test_the_rate_is_spent_only_by_what_is_written(fleet, monkeypatch, say):
    (api,) = agents(fleet, "HUB/api", rate_per_min=1)
    meet(fleet, "db", api)

    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(api._context.files, "append", fail)
        say(api)
    say(api)
    refusal("rate_limited", api.note, "one too many")
