"""Event lines: through the line parser and every fold, and as shard files through a real node's verbs."""

from __future__ import annotations

import gzip
import json
import os
import re
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

from fuzzer import machine, stories
from fuzzer.case import Case, bomb
from fuzzer.machine import attempt
from fuzzer.stories import PREVIOUS, line
from fuzzer.target import KIB, MIB, Target, require
from twinrail.cli.main import TWINRAIL
from twinrail.ledger.logs import lines
from twinrail.node.decisions.views import state_view
from twinrail.node.tasks.views import task_view
from twinrail.protocol.decisions import fold as decision_fold
from twinrail.protocol.event_types import chat_line
from twinrail.protocol.events import DECISIONS, MESSAGES, TYPES, Event
from twinrail.protocol.filing import FILERS
from twinrail.protocol.mail import pruning
from twinrail.protocol.record import plain
from twinrail.protocol.tasks import fold as task_fold

_LISTINGS = "pending,list --all,status p,asks,tasks --all,read --peek,peers,floor status,forms,claims,notes,log"
_ACTOR = re.compile(rb'"actor":"(HUB|LAPTOP)"')
FIELDS = sorted(
    {
        kind.STORED_AS.get(name, name)
        for kind in TYPES.values()
        for base in kind.__mro__[:-2]
        for name in vars(base).get("__annotations__", ())
        if name.islower()
    }
    | {"n", "prev", "seq", "ts", "v", "reason"}
)
"""Every field in the table of event types, and those of the envelope."""
_TYPES = sorted(TYPES)


def folds(data: bytes) -> None:
    events = [event for each in stories.linked(data) if (event := lines.parse(each)[0])]
    for ledger, filer in FILERS.items():
        topics: dict[str, list[Event]] = {}
        for event in events:
            chat_line(event)
            for topic in filer.topics_of(event):
                topics.setdefault(topic, []).append(event)
        for topic, its_events in topics.items():
            filer.summarize(topic, its_events, "ME")
            if ledger == DECISIONS and (state := decision_fold.fold(its_events)):
                state_view(state)
            elif ledger == MESSAGES and (task := task_fold.fold(its_events)):
                task_view(task)
    for event in events:
        pruning.tombstones_in(event)


def _lay_out(data: bytes) -> None:
    shards: dict[str, list[bytes]] = {}
    for each in stories.linked(data):
        actor = _ACTOR.search(each)
        folder = DECISIONS if b'"proposal_id"' in each else MESSAGES
        shards.setdefault(f"_{folder}/log-{actor[1].decode() if actor else 'HUB'}.jsonl", []).append(each + b"\n")
    machine.lay_out({name: b"".join(found) for name, found in shards.items()})


def ledger(data: bytes) -> None:
    _lay_out(data)
    with machine.node("ME", after_s=60) as me:
        shown = [
            me.pending(),
            me.read(pending=True),
            me.problems(),
            me.peers(),
            me.agents(),
            me.channels(),
            me.floors(),
        ]
        shown += [me.stops(), me.notes(), me.claims(), me.forms(all=True), me.conversations(), me.ignored(), me.asks()]
        decisions, tasks = me.decisions(all=True), me.tasks(all=True)
        json.dumps(plain([shown, decisions, tasks, me.transcript(), me.search("e")]), allow_nan=False)
        for decision in decisions[:2]:
            attempt(me.accept, decision.id)
            attempt(me.commit, decision.id)
            attempt(me.verify, decision.id, "9 rows")
        for task in tasks[:3]:
            attempt(me.ack, task.id)
            attempt(me.verify, task.id, "9 rows")
            attempt(me.cancel, task.id, "enough")
            attempt(me.retry, task.id)
        attempt(me.claim, ["src"])
    with machine.node("ME", after_s=86_400) as later:
        later.tick()
        later.send("ALL", "still here")


def printing(data: bytes) -> None:
    """What the commands show of a ledger. The environment is emptied, so that none of the user's rails is used."""
    _lay_out(data)
    settings = machine.settings("ME")
    env = {"MACHINE_KEY": "ME", "MACHINE_BUS_DIR": str(settings.bus_dir), "TWINRAIL_STATE_DIR": str(settings.state_dir)}
    env.update({name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ})
    with mock.patch.dict(os.environ, env, clear=True), open("output", "w") as output:
        for command in _LISTINGS.split(","):
            with redirect_stdout(output), redirect_stderr(output):
                exit_code = TWINRAIL.main(command.split())
            require(exit_code == 0 or command == "status p", f"`{command}` exits with {exit_code}")


def shard(data: bytes) -> None:
    """The file's own bytes: its encoding, its compression and its line endings."""
    machine.lay_out({"_messages/log-HUB.jsonl": data, "_messages/log-HUB.000002.jsonl.gz": data})
    with machine.node("ME") as me:
        me.read(peek=True)
        me.problems()


def shard_seeds() -> list[bytes]:
    text = line("MSG", to="ALL", text="h\xe9llo") + line("NOTE", subject="a", text="b")
    wide = [text.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be")]
    return [text.encode(), *wide, gzip.compress(text.encode(), mtime=0)]


def _decision(*kinds: str, classic: bool, tier: int = 1) -> Case:
    """One proposal, and then these events again and again."""
    new = {} if classic else {"v": 1, "seq": 1, "n": 1, "prev": "", "position": PREVIOUS, "basis": [PREVIOUS]}
    first = line("PROPOSE", "HUB", 0, proposal_id="p", risk_tier=tier, **new)
    rounds = (line(kind, "LAPTOP" if kind == "ACCEPT" else "HUB", 1, proposal_id="p", **new) for kind in kinds)
    return bomb(first, "".join(rounds).replace('"event_id":"', '"event_id":"@N@').replace("-@N@", ""))


def _task(*kinds: str) -> Case:
    """One reviewed task that waits, and then these events again and again."""
    new = {"v": 2, "seq": 1, "n": 1, "prev": ""}
    terms = {"candidates": ["LAPTOP"], "review": "any", "reviewers": ["HUB"], "after": ["u"]}
    step = {"topic": "t", "epoch": 0, "evidence": "7 rows", "text": "row 8", "cause": "u@N@", **new}
    actors = {kind: "LAPTOP" if kind in ("HELD", "RESULT") else "HUB" for kind in kinds}
    steps = (line(kind, actor, 1, of=PREVIOUS * (kind == "REVIEW"), **step) for kind, actor in actors.items())
    return bomb(line("TASK", "HUB", 0, event_id="t", **terms, **new), "".join(steps))


_MESSAGE = line("MSG", to="ALL", text="?").split("?")
_SHAPES: Sequence[Case] = (
    bomb(_MESSAGE[0], "x", _MESSAGE[1]),
    bomb(_MESSAGE[0] + '","details":', "[", "", "]", ',"x":"' + _MESSAGE[1]),
    bomb("", '{"'),
)

TARGETS = (
    Target(
        "folds",
        folds,
        stories.ledgers,
        words=[*FIELDS, *_TYPES],
        bombs=(
            *_SHAPES,
            _decision("COUNTER", classic=True),
            _decision("COUNTER", "ESCALATE", "HUMAN_APPROVED", classic=True),
            _decision("COUNTER", "ACCEPT", "COMMIT", classic=True, tier=2),
            _decision("COUNTER", classic=False),
            _task("START", "HELD", "RESULT", "REVIEW"),
            _task("BLOCK", "FOLLOW"),
        ),
        bomb_bytes=MIB,
    ),
    Target(
        "ledger",
        ledger,
        stories.ledgers,
        words=[*FIELDS, *_TYPES],
        bombs=_SHAPES,
        share=0.05,
        memory_floor_bytes=2 * MIB,
    ),
    Target("printing", printing, stories.ledgers, words=[*FIELDS, *_TYPES], share=0.02, memory_floor_bytes=2 * MIB),
    Target(
        "shards",
        shard,
        shard_seeds,
        bombs=(
            bomb("", "x", "\n"),
            bomb("", b"\0"),
            bomb(b"\xff\xfe", b"x\0"),
            bomb("", "x" * 200 + "\n"),
            bomb(gzip.compress(b"x" * 16 * MIB, 1, mtime=0)),
        ),
        bomb_bytes=2 * MIB + KIB,
        share=0.05,
        memory_floor_bytes=2 * MIB,
    ),
)
