"""Checking every chain and signature from the files alone. Only between rival keys do this reader's pins decide."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple

from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.lines import Mark, parse, shard_chunks
from twinrail.ledger.logs.shards import BusFolder, ledger_folder, shards_among
from twinrail.ledger.trust.key_files import key_path, open_signers
from twinrail.ledger.trust.keybook import keyring_of, with_statements
from twinrail.ledger.trust.trust import Trust
from twinrail.node.context import Context
from twinrail.node.keys.views import Audit, Finding
from twinrail.protocol.decisions.state import is_human_answer
from twinrail.protocol.errors import BadInput
from twinrail.protocol.event_types import Prune, Verdict
from twinrail.protocol.events import DECISIONS, HASH_CHARS, MESSAGES, Event
from twinrail.protocol.keys import gate, signatures, statements
from twinrail.protocol.keys.keyring import LISTED, SIGNING, MachineIdentity
from twinrail.protocol.keys.signatures import Objection
from twinrail.protocol.mail import pruning
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.system.files import Files, describe

_BATCH_EVENTS = 256


class _Source(Record):
    """A file of events."""

    name: str
    path: str
    owner: str
    """Empty for one that holds those of several writers."""


class _Found(Record):
    """An event, and where it lies."""

    shard: str
    number: int
    event: Event


class _Line(NamedTuple):
    """All that is kept of an event, since a shard can hold a million."""

    shard: str
    number: int
    event_id: str
    n: int
    name: str
    prev: str
    objection: Objection | None
    """Why it does not count by itself. It may still be preserved, or followed by one that counts."""
    tombstones: Sequence[pruning.Tombstone]


class _Checked(Record):
    objection: Objection | None
    fault: Objection | None
    """What nothing excuses."""
    good_signatures: int


def audit(context: Context) -> Audit:
    """With no bus folder, the files are this machine's own copies of what the rails have brought."""
    folder = context.folder
    if not folder.shared:
        context.refresh(rails=True)
    elif fault := folder.fault():
        raise BadInput(f"there is nothing to audit: {fault}")
    sources = {
        each.name: list(_shards(context.files, folder, each) if folder.shared else _logs(each))
        for each in context.ledgers
    }
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        return _Auditor(context.files, folder, sources, context.ledgers.open_trust(), pool).run()


def _shards(files: Files, folder: BusFolder, ledger: Ledger) -> Iterator[_Source]:
    within = ledger_folder(ledger.name)
    for shard in shards_among(files.names(folder.join(f"{within}/")) or ()):
        yield _Source(f"{within}/{shard.name}", folder.join(f"{within}/{shard.name}"), shard.owner)


def _logs(ledger: Ledger) -> Iterator[_Source]:
    return (_Source(os.path.basename(log.path), log.path, "") for log in ledger.logs if log.size())


class _Auditor:
    def __init__(
        self, files: Files, folder: BusFolder, sources: Mapping[str, list[_Source]], trust: Trust, pool: Executor
    ) -> None:
        self._files, self._folder, self._pool, self._find_signer = files, folder, pool, trust.keygen().signer
        self._first: dict[str, Finding] = {}
        self._events = self._signatures = 0
        self._shards = sources
        messages = (each.event for each in self._read(sources[MESSAGES]))
        self._keyring = keyring_of(with_statements({}, messages, self._find_signer), trust.keyring.pins).settled()

    def run(self) -> Audit:
        for ledger, shards in self._shards.items():
            writers = {each.event.actor for each in self._read([shard for shard in shards if not shard.owner])}
            for owner in sorted({*writers, *(shard.owner for shard in shards), *self._keyring.machines} - {""}):
                self._writer(ledger, owner, [shard for shard in shards if shard.owner in ("", owner)])
        self._key_files()
        findings = [finding for _, finding in sorted(self._first.items())]
        return Audit(not findings, sum(map(len, self._shards.values())), self._events, self._signatures, findings)

    def _report(self, shard: str, line: int, event_id: str, kind: str, reason: str) -> None:
        if shard not in self._first or line < self._first[shard].line:
            self._first[shard] = Finding(shard, line, event_id, kind, reason)

    def _read(self, shards: list[_Source]) -> Iterator[_Found]:
        for shard in shards:
            where, path, number = shard.name, shard.path, 0
            try:
                size = (self._files.stamp(path) or (0,))[0]
                for chunk in shard_chunks(self._files, path, Mark(), size):
                    for line in chunk.split(b"\n")[:-1]:
                        (event, damage), number = parse(line), number + 1
                        if damage:
                            self._report(where, number, "", "damage", f"the line is damaged: {damage}")
                        if event and shard.owner in ("", event.actor):
                            yield _Found(where, number, event)
                        elif event:
                            self._report(where, number, event.id, "wrong-shard", f"it is {one_line(event.actor)}'s")
            except OSError as error:
                self._report(where, number + bool(number), "", "unreadable", f"it cannot be read ({describe(error)})")

    def _writer(self, ledger: str, owner: str, shards: list[_Source]) -> None:
        identity = self._keyring.judged_as(owner)
        preserved = identity.preserved(ledger, self._keyring.statements) if identity else set()
        events = (each for each in self._read(shards) if each.event.actor == owner)
        lines = list(self._lines(ledger, events, identity, preserved))
        chain = self._counted(lines, preserved)
        self._chain(chain, {*chain, *(line.n for line in lines)})
        numbers = (place.partition(":")[0] for place in preserved)
        last = max((int(n) for n in numbers if n.isdecimal() and len(n) < 20), default=0)
        if last > max((line.n for line in lines), default=0):
            where, number = (lines[-1].shard, lines[-1].number) if lines else (f"_{ledger}/log-{owner}.jsonl", 0)
            self._report(where, number + 1, "", "gap", f"it ends before event {last}, which a key event names")

    def _lines(
        self, ledger: str, unread: Iterator[_Found], identity: MachineIdentity | None, preserved: Collection[str]
    ) -> Iterator[_Line]:
        check = partial(self._check, ledger, identity, preserved)
        while batch := list(islice(unread, _BATCH_EVENTS)):
            checks = (self._pool.map if identity else map)(check, [each.event for each in batch])
            for found, checked in zip(batch, checks):
                event = found.event
                self._events += 1
                self._signatures += checked.good_signatures
                if checked.fault:
                    self._report(found.shard, found.number, event.id, checked.fault.kind, checked.fault.reason)
                name, prev = event.hash[:HASH_CHARS], event.prev[:HASH_CHARS]
                stones = pruning.tombstones_in(event) if isinstance(event, Prune) and ledger == MESSAGES else ()
                yield _Line(found.shard, found.number, event.id, event.n, name, prev, checked.objection, stones)

    def _check(
        self, ledger: str, identity: MachineIdentity | None, preserved: Collection[str], event: Event
    ) -> _Checked:
        keyring, good, objection, bad_line, at_gate = self._keyring, 0, None, None, None
        if identity:
            objection, tag = identity.objection(event.line), signatures.claimed_tag(event.line)
            if keys := [claim.key for claim in keyring.claims.get(event.actor, ()) if signatures.tag(claim.key) == tag]:
                key = keys[0] if objection else identity.key
                bad_line = signatures.check_line(self._find_signer, ledger, event.line, key)
                good += bad_line is None
            if identity.announces_revocation(event, preserved):
                objection = None
        if ledger == DECISIONS and isinstance(event, Verdict) and is_human_answer(event):
            signer = gate.signer_of(event, self._find_signer)
            verdict = keyring.gate.objection(event, signer, keyring.lineage(event.actor), committed=True)
            good += bool(signer)
            at_gate = verdict if verdict and verdict.kind != gate.LAPSED else None
        return _Checked(objection or bad_line, bad_line or at_gate, good)

    def _counted(self, lines: Sequence[_Line], preserved: Collection[str]) -> dict[int, dict[str, _Line]]:
        """The events that count, pruned ones included, by number and hash. The others are reported."""
        followed, chain = set[str](), dict[int, dict[str, _Line]]()
        for line in sorted(lines, key=lambda each: -each.n):
            if line.objection and line.name not in followed and statements.place(line.n, line.name) not in preserved:
                self._report(line.shard, line.number, line.event_id, line.objection.kind, line.objection.reason)
                continue
            followed.add(line.prev)
            chain.setdefault(line.n, {}).setdefault(line.name, line)
            for stone in line.tombstones:
                followed.add(stone.prev)
                pruned = line._replace(n=stone.n, name=stone.hash, prev=stone.prev)
                chain.setdefault(stone.n, {}).setdefault(stone.hash, pruned)
        return chain

    def _chain(self, chain: dict[int, dict[str, _Line]], present: set[int]) -> None:
        for n, level in chain.items():
            before = chain.get(n - 1, {})
            for count, line in enumerate(level.values() if n else ()):
                if count:
                    self._report(line.shard, line.number, line.event_id, "fork", f"another event has the number {n}")
                if n > 1 and n - 1 not in present:
                    self._report(line.shard, line.number, line.event_id, "gap", f"event {n - 1}, before it, is missing")
                elif n > 1 and before and line.prev not in before:
                    edited = next(iter(before.values()))
                    reason = "it is not the event that its successor follows"
                    self._report(edited.shard, edited.number, edited.event_id, "edit", reason)

    def _key_files(self) -> None:
        signers = open_signers(self._files, self._folder)
        for name, identity in self._keyring.machines.items():
            if identity.rivals or not (identity.lineage or identity.status == LISTED):
                reason = f"another key claims the name {name}" if identity.rivals else "the pinned key's event is gone"
                self._report(key_path(name), 0, "", "rival-key", reason)
            if (
                signers
                and identity.status == SIGNING
                and not self._keyring.is_out(name)
                and signers.keys_of(name) != [identity.key]
            ):
                self._report(key_path(name), 0, "", "key-file", f"it is missing, or does not hold {name}'s key")
        if self._keyring.gate.closed:
            reason = "the first human's event is gone, or has a rival"
            self._report(ledger_folder(MESSAGES), 0, "", gate.CLOSED, reason)
