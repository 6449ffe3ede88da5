"""Checking every chain and signature from the files alone. Only between rival keys do this reader's pins decide."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

from twinrail.fleet import key_watch
from twinrail.fleet.key_files import key_path
from twinrail.ledger.logs.lines import Mark, parse, shard_chunks
from twinrail.ledger.logs.shards import Shard, ledger_folder, shards_among
from twinrail.ledger.trust.keybook import deeds_in, note_deeds
from twinrail.ledger.trust.screening import signer_of
from twinrail.ledger.trust.vouching import announces_revocation, check_signature
from twinrail.node.context import Context
from twinrail.node.keys.views import Audit, Finding
from twinrail.protocol.decisions.state import is_human_answer
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import DECISIONS, LEDGERS, MESSAGES, Event
from twinrail.protocol.keys import gate, signatures
from twinrail.protocol.keys import statements as k
from twinrail.protocol.keys.keyring import Keyring, Pins
from twinrail.protocol.keys.machines import SIGNING
from twinrail.protocol.mail import pruning
from twinrail.protocol.text import one_line
from twinrail.system.files import describe

_BATCH_EVENTS = 256


class _Line(NamedTuple):
    """All that is kept of an event, since a shard can hold a million."""

    shard: str
    number: int
    event_id: str
    n: int
    name: str
    prev: str
    counts: bool
    """By its own signature, or because its machine has no key."""
    objection: tuple[str, str] | None
    """What is wrong with it unless the history vouches for it."""
    tombstones: Sequence[pruning.Tombstone] = ()


def audit(context: Context) -> Audit:
    fault = context.folder.fault() if context.folder.shared else "this machine has no bus folder"
    if fault:
        raise BadInput(f"there is nothing to audit: {fault}")
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        return _Audit(context, pool).run()


class _Audit:
    def __init__(self, context: Context, pool: Executor) -> None:
        self._context, self._pool, self._keygen = context, pool, context.ledgers.book().keygen()
        self._first: dict[str, Finding] = {}
        self._events = self._signatures = 0
        self._shards = {name: shards_among(context.files.names(self._path(name, "")) or ()) for name in LEDGERS}
        seen: dict[str, Any] = {}
        note_deeds(seen, (row[2] for row in self._read(MESSAGES, self._shards[MESSAGES])), self._keygen)
        self._pins = Pins(context.ledgers.book().pins.to_json())
        self._keyring = Keyring(deeds_in(seen), self._pins)
        while self._keyring.pin(self._pins):
            self._keyring = Keyring(self._keyring.deeds, self._pins)

    def run(self) -> Audit:
        for ledger, shards in self._shards.items():
            for owner in sorted({*(shard.owner for shard in shards), *self._keyring.machines}):
                self._writer(ledger, owner, [shard for shard in shards if shard.owner == owner])
        self._key_files()
        findings = [finding for _, finding in sorted(self._first.items())]
        return Audit(not findings, sum(map(len, self._shards.values())), self._events, self._signatures, findings)

    def _path(self, ledger: str, name: str) -> str:
        return self._context.folder.join(f"{ledger_folder(ledger)}/{name}")

    def _found(self, shard: str, line: int, event_id: str, kind: str, reason: str) -> None:
        if shard not in self._first or line < self._first[shard].line:
            self._first[shard] = Finding(shard, line, event_id, kind, reason)

    def _read(self, ledger: str, shards: list[Shard]) -> Iterator[tuple[str, int, Event]]:
        for shard in shards:
            where, path, number = f"{ledger_folder(ledger)}/{shard.name}", self._path(ledger, shard.name), 0
            try:
                size = (self._context.files.stamp(path) or (0,))[0]
                for chunk in shard_chunks(self._context.files, path, Mark(), size):
                    for line in chunk.split(b"\n")[:-1]:
                        (event, damage), number = parse(line), number + 1
                        if damage:
                            self._found(where, number, "", "damage", f"the line is damaged: {damage}")
                        if event and event.actor == shard.owner:
                            yield where, number, event
                        elif event:
                            self._found(where, number, event.id, "wrong-shard", f"it is {one_line(event.actor)}'s")
            except OSError as error:
                self._found(where, number + bool(number), "", "unreadable", f"it cannot be read ({describe(error)})")

    def _writer(self, ledger: str, owner: str, shards: list[Shard]) -> None:
        standing, lines = self._keyring.machines.get(owner), list[_Line]()
        kept = standing.keeps(ledger, self._keyring.deeds) if standing else set()
        rows = self._read(ledger, shards)
        while batch := list(islice(rows, _BATCH_EVENTS)):
            verdicts = (self._pool.map if standing else map)(lambda row: self._check(ledger, row[2], kept), batch)
            for (where, number, event), (counts, objection, good, fatal) in zip(batch, verdicts):
                self._events, self._signatures = self._events + 1, self._signatures + good
                if fatal:
                    self._found(where, number, event.id, *fatal)
                name, prev = event.hash[: k.NAME_CHARS], event.prev[: k.NAME_CHARS]
                stones = pruning.tombstones_in(event) if event.type == "PRUNE" and ledger == MESSAGES else ()
                lines.append(_Line(where, number, event.id, event.n, name, prev, counts, objection, stones))
        vouched, chain = set[str](), dict[int, dict[str, _Line]]()
        for line in sorted(lines, key=lambda each: -each.n):
            if line.counts or line.name in vouched or k.place(line.n, line.name) in kept:
                vouched.add(line.prev)
                chain.setdefault(line.n, {}).setdefault(line.name, line)
                for n, name, prev in line.tombstones:
                    vouched.add(prev)
                    chain.setdefault(n, {}).setdefault(name, line._replace(n=n, name=name, prev=prev))
            elif line.objection:
                self._found(line.shard, line.number, line.event_id, *line.objection)
        self._chain(chain, {*chain, *(line.n for line in lines)})
        last = max(
            (int(n) for n, _, _ in (each.partition(":") for each in kept) if n.isdecimal() and len(n) < 20), default=0
        )
        if last > max((line.n for line in lines), default=0):
            where, number = (lines[-1].shard, lines[-1].number) if lines else (f"_{ledger}/log-{owner}.jsonl", 0)
            self._found(where, number + 1, "", "gap", f"it ends before event {last}, which a key event names")

    def _check(
        self, ledger: str, event: Event, kept: Collection[str]
    ) -> tuple[bool, tuple[str, str] | None, int, tuple[str, str] | None]:
        """Whether it counts by itself, why not, how many good signatures it has, and a fault that nothing excuses."""
        standing, good, fatal, at_gate = self._keyring.machines.get(event.actor), 0, None, None
        objection = standing.objection(event.line) if standing else None
        tag = signatures.claimed_tag(event.line)
        keys = [each.key for each in self._keyring.claims.get(event.actor, ()) if signatures.tag(each.key) == tag]
        if standing and keys:
            fatal = check_signature(self._keygen, ledger, event.line, standing.key if objection is None else keys[0])
            good += fatal is None
        if standing and announces_revocation(event, standing, kept):
            objection = None
        if ledger == DECISIONS and is_human_answer(event):
            signer = signer_of(event, self._keygen)
            verdict = self._keyring.gate.objection(event, signer, self._keyring.deeds_of(event.actor), True)
            good += bool(signer)
            at_gate = verdict if verdict and verdict[0] != gate.LAPSED else None
        return not (objection or fatal), objection or fatal, good, fatal or at_gate

    def _chain(self, chain: dict[int, dict[str, _Line]], present: set[int]) -> None:
        for n, level in chain.items():
            before = chain.get(n - 1, {})
            for count, line in enumerate(level.values() if n else ()):
                if count:
                    self._found(line.shard, line.number, line.event_id, "fork", f"another event has the number {n}")
                if n > 1 and n - 1 not in present:
                    self._found(line.shard, line.number, line.event_id, "gap", f"event {n - 1}, before it, is missing")
                elif n > 1 and before and line.prev not in before:
                    edited = next(iter(before.values()))
                    reason = "it is not the event that its successor follows"
                    self._found(edited.shard, edited.number, edited.event_id, "edit", reason)

    def _key_files(self) -> None:
        files = key_watch.key_files(self._context.state, self._context.folder)
        for name, standing in self._keyring.machines.items():
            if standing.rivals or not (standing.line or standing.held is not None):
                reason = f"another key claims the name {name}" if standing.rivals else "the pinned key's event is gone"
                self._found(key_path(name), 0, "", "rival-key", reason)
            if files and standing.status == SIGNING and files.keys_of(name) != [standing.key]:
                self._found(key_path(name), 0, "", "key-file", f"it is missing, or does not hold {name}'s key")
        if self._keyring.gate.closed:
            reason = "the first human's event is gone, or has a rival"
            self._found(ledger_folder(MESSAGES), 0, "", gate.CLOSED, reason)
