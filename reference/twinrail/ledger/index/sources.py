"""Finding what is new in the local logs and in the shards, and handing it to the intake."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping

from twinrail.ledger.index.chains import CHAIN_OF, Head, read_heads
from twinrail.ledger.index.database import Index, StaleIndex, log_source, make_ref
from twinrail.ledger.index.intake import LOG_CHECK_BYTES, Intake
from twinrail.ledger.logs.lines import Log, Mark, chunks, parse, shard_chunks, sound_events
from twinrail.ledger.logs.shards import (
    KEPT_BY,
    BusFolder,
    Shard,
    ledger_folder,
    parse_name,
    placeholder_for,
    shards_among,
)
from twinrail.protocol.codec import NewerFormat
from twinrail.protocol.errors import Problem
from twinrail.protocol.events import Damage
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line, printable
from twinrail.system.files import Files, describe, remedy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.system.files import Stamp

MAX_REPORTS_PER_READ = 50
_SAMPLE_BYTES = 4096
"""A shard that has no line and starts with this many zeros is one that a sync tool has yet to fill."""


class Hole(Record):
    """A sign that events exist which this machine has not read."""

    writer: str
    """Empty if they could be anybody's."""
    problem: Problem


def log_has_news(log: Log, mark: Mark) -> bool:
    """Raises `StaleIndex` if the log is not the one that was indexed."""
    size = log.size()
    if size < mark.offset or not mark.still_there(log.files, log.path):
        raise StaleIndex
    return size > mark.offset


def read_log(intake: Intake, number: int, mark: Mark) -> None:
    log, offset = intake.index.logs[number], mark.offset
    for chunk in chunks(log.files, log.path, mark, log.size(), LOG_CHECK_BYTES):
        for line in chunk.split(b"\n")[:-1]:
            mark.lines += 1
            event, damage = parse(line)
            if event:
                intake.add(event, make_ref(number, offset, len(line)))
            if damage:
                intake.index.report(log_source(number), mark.lines, _damage(log.path, mark.lines, damage, None))
            offset += len(line) + 1
        offset = mark.offset


class Survey:
    """A ledger's folder at one moment."""

    def __init__(self, files: Files, folder: BusFolder, ledger: str) -> None:
        self._files, self._relative = files, ledger_folder(ledger)
        self._path = os.path.join(folder.join(self._relative), "")
        self._closed: dict[str, Problem] = {}
        """Why each file cannot be opened, by its name. The folder's own name is empty."""
        self.missed = False
        """A shard could not be read, so the same stamps are worth another try."""
        self.stamps: dict[str, Stamp | None] | None = None
        """Of each file that may be a shard. None while the folder fails, when nothing counts as vanished."""
        if folder.fault() is None:
            try:
                self.stamps = self._stamp_all(files.names(self._path) or [])
            except OSError as error:
                self._unreadable("", error)

    @property
    def problems(self) -> list[Problem]:
        """Those of the moment, which the index does not keep."""
        return list(self._closed.values())

    def closed(self) -> Iterator[Hole]:
        """An earlier segment is left out: if it was never read, there is a gap before the next."""
        for name, problem in self._closed.items():
            if not name:
                yield Hole("", problem)
            elif shard := parse_name(name):
                others = shards_among(self.stamps or ())
                if not any(each.owner == shard.owner and each.segment > shard.segment for each in others):
                    yield Hole(shard.owner, problem)

    def differs_from(self, marks: Mapping[str, Mark]) -> bool:
        return bool(self._changed(marks) or self._vanished(marks))

    def read(self, intake: Intake, marks: Mapping[str, Mark], progress: Callable[[int, int], None]) -> None:
        """Reads the writers side by side in time, so that the events of one topic mostly fall into one batch."""
        for name in self._vanished(marks):
            intake.index.forget(name)
        changed = self._changed(marks)
        writers: dict[str, dict[Shard, Stamp]] = {}
        for shard, stamp in changed.items():
            writers.setdefault(shard.owner, {})[shard] = stamp
        total = sum(max(0, stamp[0] - marks.get(shard.name, Mark()).size) for shard, stamp in changed.items())
        reached, done = {self._read_writer(intake, shards, marks): 0.0 for shards in writers.values()}, 0
        while reached:
            behind = min(reached, key=reached.__getitem__)
            step = next(behind, None)
            if step is None:
                del reached[behind]
            else:
                reached[behind], done = step[0], done + step[1]
                progress(min(done, total - 1), total)
        progress(total, total)

    def _stamp_all(self, names: list[str]) -> dict[str, Stamp | None]:
        stamps: dict[str, Stamp | None] = {}
        for name in names:
            if shard := placeholder_for(name):
                self._not_downloaded(shard)
            elif name.lower().startswith("log-") and name.isprintable():
                try:
                    stamps[name] = self._files.stamp(self._path + name)
                except OSError as error:
                    stamps[name] = None
                    self._unreadable(name, error)
        return stamps

    def _changed(self, marks: Mapping[str, Mark]) -> dict[Shard, Stamp]:
        news = {
            name: stamp
            for name, stamp in (self.stamps or {}).items()
            if stamp and not ((mark := marks.get(name)) and (mark.size, mark.version) == stamp)
        }
        return {shard: news[shard.name] for shard in shards_among(news)}

    def _vanished(self, marks: Mapping[str, Mark]) -> list[str]:
        return [] if self.stamps is None else [name for name in marks if name not in self.stamps and name[0] != ":"]

    def _read_writer(
        self, intake: Intake, shards: Mapping[Shard, Stamp], marks: Mapping[str, Mark]
    ) -> Iterator[tuple[float, int]]:
        """Yields, for each chunk, the time that it reached and its size."""
        for shard, stamp in shards.items():
            time_s, reports = 0.0, 0
            for mark, chunk in self._chunks(intake, shard, stamp, marks.get(shard.name) or Mark()):
                events = sound_events(chunk)
                if events and {event.actor for event in events} == {shard.owner}:
                    mark.lines += len(events)
                    intake.add_run(events, chunk)
                    time_s = events[-1].time_s
                    yield time_s, len(chunk)
                    continue
                for line in chunk.split(b"\n")[:-1]:
                    mark.lines += 1
                    event, damage = parse(line)
                    stray = event.actor if event and event.actor != shard.owner else ""
                    if event and not stray:
                        intake.add(event)
                        time_s = event.time_s
                    if (damage or stray) and reports <= MAX_REPORTS_PER_READ:
                        reports += 1
                        intake.index.report(shard.name, mark.lines, self._report(shard, mark, damage, stray, reports))
                yield time_s, len(chunk)

    def _chunks(self, intake: Intake, shard: Shard, stamp: Stamp, mark: Mark) -> Iterator[tuple[Mark, bytes]]:
        """A shard that cannot be read is reported, keeps no new mark, and is tried again next time."""
        path = self._path + shard.name
        try:
            if not mark.only_grew(self._files, path, stamp):
                mark = Mark()
                intake.index.forget(shard.name)
            for chunk in shard_chunks(self._files, path, mark, stamp[0]):
                yield mark, chunk
            if stamp[0] and not mark.lines and not self._files.read(path, 0, _SAMPLE_BYTES).strip(b"\0"):
                self.missed = True
                self._not_downloaded(shard.name)
                return
        except FileNotFoundError:
            self.missed = True
            return
        except OSError as error:
            self._unreadable(shard.name, error)
            return
        mark.size, mark.version = stamp
        intake.index.set_mark(shard.name, mark)
        if shard.conflict_copy:
            intake.index.report(shard.name, 0, self._copy(shard))

    def _copy(self, shard: Shard) -> Problem:
        if KEPT_BY in shard.name:
            what = f"{self._where(shard.name)} holds events that {shard.owner}'s shard has lost; they count"
            fix = f"run `twinrail tick` on {shard.owner}, which takes them back; the copy then goes by itself"
        else:
            what = f"{self._where(shard.name)} is a sync tool's conflict copy; its events count as {shard.owner}'s"
            fix = f"run `twinrail tick` on {shard.owner}, which copies them into its shard, then delete the copy"
        return Problem("conflict-copy", what, fix)

    def _report(self, shard: Shard, mark: Mark, damage: Damage | None, stray: str, reports: int) -> Problem:
        where = self._where(shard.name)
        if reports > MAX_REPORTS_PER_READ:
            return Problem("damage", f"{where} has more bad lines from line {mark.lines} on", "check what writes to it")
        if damage and not stray:
            return _damage(where, mark.lines, damage, shard.owner)
        what = f"{where} line {mark.lines} is ignored: it is an event of {one_line(stray)} in another machine's shard"
        return Problem("wrong-shard", what, "each machine writes its own shard alone; check what wrote this line")

    def _not_downloaded(self, name: str) -> None:
        what = f"{self._where(name)} is not downloaded yet"
        self._closed[name] = Problem("not-downloaded", what, "keep the bus folder downloaded at all times")

    def _unreadable(self, name: str, error: OSError) -> None:
        self.missed = True
        what = f"{self._where(name)} cannot be read ({describe(error)}), so its new events are missing"
        fix = remedy(what, "fix its permissions, or let the sync tool download it")
        self._closed[name] = Problem("unreadable", what, fix)

    def _where(self, name: str) -> str:
        return printable(f"{self._relative}/{name}")


def holes(index: Index, ledger: str, machine: str) -> list[Hole]:
    """In the shards that were read. Damage before a shard's last line shows as a gap, if it cost an event."""
    marks, found = index.marks(), []
    last = {shard.owner: shard.name for shard in shards_among(marks) if not shard.conflict_copy}
    query = "SELECT source, line, kind, what, fix FROM problems WHERE kind IN ('gap', 'newer-format', 'damage')"
    for source, line, *report in index.db.execute(query + " ORDER BY 1, 2").fetchall():
        problem, shard = Problem(*report), parse_name(source)
        writer = shard.owner if shard else source.removeprefix(CHAIN_OF)
        at_end = writer != machine and last.get(writer) == source and line == marks[source].lines
        if writer in last and (problem.kind != "damage" or at_end):
            found.append(Hole(writer, problem))
    for writer, name in last.items():
        if not (marks[name].lines or writer == machine):
            what = printable(f"{ledger_folder(ledger)}/{name} holds no whole line yet")
            found.append(Hole(writer, Problem("gap", what, "wait for the sync, or let the sync tool download it")))
    return found


def harmless_damage(index: Index, lacking: Collection[str]) -> set[Problem]:
    """The damaged lines that a whole one follows, of the writers who number their events and are not `lacking` any."""
    marks, heads, by_shard = index.marks(), read_heads(index), dict[Shard, dict[int, Problem]]()
    query = "SELECT source, line, kind, what, fix FROM problems WHERE kind='damage'"
    for source, line, *report in index.db.execute(query).fetchall():
        if (shard := parse_name(source)) and source in marks and shard.owner not in lacking:
            by_shard.setdefault(shard, {})[line] = Problem(*report)
    return {
        problem
        for shard, lines in by_shard.items()
        if heads.get(shard.owner, Head()).n
        and len(lines) <= MAX_REPORTS_PER_READ
        and marks[shard.name].lines not in lines
        for problem in lines.values()
    }


def _damage(where: str, line: int, damage: Damage, owner: str | None) -> Problem:
    if isinstance(damage, NewerFormat):
        return Problem("newer-format", f"{where} line {line} is skipped: {damage}", "upgrade twinrail on this machine")
    fix = f"if it held an event, `twinrail tick` on {owner} writes it again" if owner else "check this machine's disk"
    return Problem("damage", f"{where} line {line} is damaged: {damage}", fix)
