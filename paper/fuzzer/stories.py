"""Valid ledgers, written by the product's verbs. A hash is spelled `<<line>>`, so it follows that line's mutations."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path

from fuzzer import machine
from twinrail import Node
from twinrail.protocol.events import format_time

PREVIOUS = "<<-1>>"
_LINK = re.compile(rb"<<(-1|\d{1,3})>>")


def linked(data: bytes) -> list[bytes]:
    lines: list[bytes] = []

    def hash_of(link: re.Match[bytes]) -> bytes:
        return sha256(lines[int(link[1])]).hexdigest().encode() if lines and int(link[1]) < len(lines) else link[0]

    for line in data.split(b"\n"):
        lines.append(_LINK.sub(hash_of, line))
    return lines


def line(kind: str, actor: str = "HUB", second: int = 0, **fields: object) -> str:
    """A classic event, unless `fields` say otherwise."""
    envelope = {"event_id": f"{kind}-@N@", "type": kind, "actor": actor, "ts": format_time(machine.START_S + second)}
    return json.dumps({**envelope, **fields}, separators=(",", ":")) + "\n"


@cache
def ledgers() -> list[bytes]:
    classic = ("PROPOSE", "ESCALATE", "COUNTER", "REJECT", "ACCEPT", "HUMAN_APPROVED", "COMMIT", "VERIFY")
    fields = {"proposal_id": "p", "subject": "reindex", "proof": "7 rows", "risk_tier": "1"}
    old = "".join(line(kind, ("HUB", "LAPTOP")[at % 2], at, **fields) for at, kind in enumerate(classic))
    return [
        *map(_told, (_agreed, _approved, _task, _reviewed, _planned, _withdrawn, _mail, _room, _form)),
        old.encode(),
    ]


def _told(story: Callable[[Node, Node, Node], None]) -> bytes:
    machine.lay_out({"machines.json": b'{"machines": {"HUB": {}, "LAPTOP": {"capabilities": ["gpu"]}, "ME": {}}}'})
    with machine.node("HUB") as hub, machine.node("LAPTOP", after_s=1) as laptop, machine.node("HUB", "api") as agent:
        story(hub, laptop, agent)
    lines = [each for path in sorted(machine.BUS.glob("_*/log-*")) for each in path.read_bytes().splitlines()]
    lines.sort(key=lambda each: json.loads(each)["seq"])
    data = b"\n".join(lines) + b"\n"
    for at, each in enumerate(lines):
        data = data.replace(sha256(each).hexdigest().encode(), b"<<%d>>" % at)
    # An agent's events name its process and folder, which differ from run to run.
    return re.sub(rb'"(project|host|started)":"[^"]*"', rb'"\1":"x"', re.sub(rb'"pid":\d+', b'"pid":0', data))


def _agreed(hub: Node, laptop: Node, _: Node) -> None:
    hub.propose("reindex", details={"at": ["03:30"]}, id="p", tier=0)
    laptop.counter("p", "at 04:00")
    hub.accept("p")
    hub.commit("p")
    hub.verify("p", "7 rows")
    laptop.verify("p", "see /var/log/index")


def _approved(hub: Node, laptop: Node, _: Node) -> None:
    hub.propose("drop table users", id="p", owner="any", quorum="all")
    laptop.reject("p", "no")
    hub.deny("p", "not yet")
    hub.approve("p", "go ahead")
    laptop.commit("p")


def _task(hub: Node, laptop: Node, _: Node) -> None:
    done, declined = hub.task("@gpu", "build"), hub.task("LAPTOP", "test")
    laptop.ack(done.id)
    laptop.result(done.id, "built", evidence="exit 0, 7 files")
    laptop.decline(declined.id, "busy")
    hub.task("ME", "deploy")


def _reviewed(hub: Node, laptop: Node, _: Node) -> None:
    name = hub.task("@gpu", "build", review="any", queue=True, details={"flags": ["-O2"]}).id
    laptop.ack(name, "half way")
    laptop.result(name, "built", evidence="6 files", details={"files": 6})
    hub.reject(name, "one file is missing")
    laptop.result(name, "built again", evidence="7 files")
    hub.verify(name, "counted 7 in dist")
    laptop.result(laptop.task("LAPTOP", "sign", review="ME", after=[name]).id, "signed", evidence="7 signatures")


def _planned(hub: Node, laptop: Node, agent: Node) -> None:
    first = agent.task("ME", "count").id
    hub.task("ME", "draw", after=[first])
    agent.cancel(first, "wrong file")
    laptop.tasks()
    hub.retry(first)
    hub.deny(hub.task("LAPTOP", "wipe", tier=2).id, "no")
    hub.approve(hub.task("ME", "drop table users").id, "go ahead")
    laptop.tasks()


def _withdrawn(hub: Node, laptop: Node, agent: Node) -> None:
    agent.propose("use tabs", id="old")
    agent.cancel("old", "second thoughts")
    hub.propose("use spaces", id="p", supersedes="old")
    hub.task("ME", after=["p"])
    laptop.counter("p", "use four spaces")
    hub.accept("p")
    hub.commit("p")
    hub.read(pending=True)


def _mail(hub: Node, laptop: Node, _: Node) -> None:
    hub.send("ALL", "hello")
    laptop.read()
    laptop.send("ME", "for you", human=True)
    Path("notes.txt").write_text("notes")
    hub.handoff("notes.txt", "ME", "the notes")
    hub.stop("wait")
    laptop.resume()


def _room(hub: Node, _: Node, agent: Node) -> None:
    agent.join(project=".", status="working")
    agent.join_channel("#build")
    agent.set_topic("#build", "releases")
    agent.take_floor("my turn")
    agent.note("use port 80")
    agent.claim(["src/a.py", "docs"], reason="editing")
    agent.release(["docs"])
    agent.send("#build", "ready")


def _form(hub: Node, _: Node, agent: Node) -> None:
    agent.join(project=".")
    form = agent.ask("which?", [{"name": "way", "type": "radio", "options": ["a", "b"]}, {"name": "why"}])
    hub.answer(form.id, {"way": "a"})
    agent.ask("and then?")
