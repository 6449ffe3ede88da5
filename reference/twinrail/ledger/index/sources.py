"""Finding what is new in the local logs and in the shards, and handing it to the intake."""

from __future__ import annotations

import os

from twinrail.ledger.index.database import StaleIndex, make_ref
from twinrail.ledger.index.intake import LOG_CHECK_BYTES
from twinrail.ledger.logs.lines import Mark, chunks, parse, shard_chunks, sound_events
from twinrail.ledger.logs.shards import KEPT_BY, ledger_folder, placeholder_for, shards_among
from twinrail.protocol.codec import NewerFormat
from twinrail.protocol.errors import Problem
from twinrail.protocol.text import one_line, printable
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from twinrail.ledger.index.intake import Intake
    from twinrail.ledger.logs.lines import Log
    from twinrail.ledger.logs.shards import BusFolder, Shard
    from twinrail.protocol.events import Damage
    from twinrail.system.files import Files, Stamp

MAX_REPORTS_PER_READ = 50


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
                intake.index.report(f":log:{number}", mark.lines, _damage(log.path, mark.lines, damage, None))
            offset += len(line) + 1
        offset = mark.offset


class Survey:
    """One look at a ledger's folder: which shards changed or vanished since they were last read."""

    def __init__(self, files: Files, folder: BusFolder, ledger: str, marks: dict[str, Mark]) -> None:
        self._files, self._marks = files, marks
        self._relative = ledger_folder(ledger)
        self._path = os.path.join(folder.join(self._relative), "")
        self.changed: list[tuple[Shard, Stamp]] = []
        self.vanished: list[str] = []
        self.problems: list[Problem] = []
        """Those of the moment, which the index does not keep."""
        if folder.fault() is None:
            try:
                self._look(files.names(self._path) or [])
            except OSError as error:
                self._unreadable("", error)

    def _look(self, names: list[str]) -> None:
        present, news = set(), {}
        for name in names:
            mark = self._marks.get(name)
            if mark is None and not name.lower().startswith("log-"):
                if placeholder_for(name):
                    what = f"{self._where(placeholder_for(name) or '')} is not downloaded yet"
                    self.problems.append(Problem("not-downloaded", what, "keep the bus folder downloaded at all times"))
                continue
            present.add(name)
            try:
                stamp = self._files.stamp(self._path + name)
            except OSError as error:
                self._unreadable(name, error)
                continue
            if stamp and not (mark and (mark.size, mark.version) == stamp) and name.isprintable():
                news[name] = stamp
        self.changed = [(shard, news[shard.name]) for shard in shards_among(news)]
        self.vanished = [name for name in self._marks if name not in present and not name.startswith(":")]

    def read(self, intake: Intake, progress: Callable[[int, int], None]) -> None:
        """Reads the writers side by side in time, so that the events of one topic mostly fall into one batch."""
        for name in self.vanished:
            intake.index.forget(name)
        writers: dict[str, list[tuple[Shard, Stamp]]] = {}
        for shard, stamp in self.changed:
            writers.setdefault(shard.owner, []).append((shard, stamp))
        total = sum(max(0, stamp[0] - self._marks.get(shard.name, Mark()).size) for shard, stamp in self.changed)
        reached, done = {self._read_writer(intake, shards): 0.0 for shards in writers.values()}, 0
        while reached:
            behind = min(reached, key=reached.__getitem__)
            step = next(behind, None)
            if step is None:
                del reached[behind]
            else:
                reached[behind], done = step[0], done + step[1]
                progress(min(done, total - 1), total)
        progress(total, total)

    def _read_writer(self, intake: Intake, shards: list[tuple[Shard, Stamp]]) -> Iterator[tuple[float, int]]:
        """Yields, for each chunk, the time that it reached and its size."""
        for shard, stamp in shards:
            time_s, reports = 0.0, 0
            mark = self._marks.get(shard.name) or Mark()
            for mark, chunk in self._chunks(intake, shard, stamp):
                owner, add, events = shard.owner, intake.add, sound_events(chunk)
                if events and {event.actor for event in events} == {owner}:
                    mark.lines += len(events)
                    intake.add_run(events, chunk)
                    time_s = events[-1].time_s
                    yield time_s, len(chunk)
                    continue
                for line in chunk.split(b"\n")[:-1]:
                    mark.lines += 1
                    event, damage = parse(line)
                    if event and event.actor == owner:
                        add(event)
                        time_s = event.time_s
                        if not damage:
                            continue
                    if (damage or event) and reports <= MAX_REPORTS_PER_READ:
                        reports += 1
                        stray = event.actor if event and event.actor != owner else ""
                        intake.index.report(shard.name, mark.lines, self._report(shard, mark, damage, stray, reports))
                yield time_s, len(chunk)

    def _chunks(self, intake: Intake, shard: Shard, stamp: Stamp) -> Iterator[tuple[Mark, bytes]]:
        """A shard that cannot be read is reported, keeps no new mark, and is tried again next time."""
        path, mark = self._path + shard.name, self._marks.get(shard.name) or Mark()
        try:
            if not mark.only_grew(self._files, path, stamp):
                mark = Mark()
                intake.index.forget(shard.name)
            for chunk in shard_chunks(self._files, path, mark, stamp[0]):
                yield mark, chunk
        except FileNotFoundError:
            return
        except OSError as error:
            self._unreadable(shard.name, error)
            return
        mark.size, mark.version = stamp
        intake.index.set_mark(shard.name, mark)
        if KEPT_BY in shard.name:
            what = f"{self._where(shard.name)} holds events that {shard.owner}'s shard has lost; they count"
            fix = f"run `twinrail tick` on {shard.owner}, which takes them back; the copy then goes by itself"
            intake.index.report(shard.name, 0, Problem("conflict-copy", what, fix))
        elif shard.conflict_copy:
            what = f"{self._where(shard.name)} is a sync tool's conflict copy; its events count as {shard.owner}'s"
            fix = f"run `twinrail tick` on {shard.owner}, which copies them into its shard, then delete the copy"
            intake.index.report(shard.name, 0, Problem("conflict-copy", what, fix))

    def _report(self, shard: Shard, mark: Mark, damage: Damage | None, stray: str, reports: int) -> Problem:
        where = self._where(shard.name)
        if reports > MAX_REPORTS_PER_READ:
            return Problem("damage", f"{where} has more bad lines from line {mark.lines} on", "check what writes to it")
        if damage and not stray:
            return _damage(where, mark.lines, damage, shard.owner)
        what = f"{where} line {mark.lines} is ignored: it is an event of {one_line(stray)} in another machine's shard"
        return Problem("wrong-shard", what, "each machine writes its own shard alone; check what wrote this line")

    def _unreadable(self, name: str, error: OSError) -> None:
        what = f"{self._where(name)} cannot be read ({describe(error)}), so its new events are missing"
        self.problems.append(Problem("unreadable", what, "fix its permissions, or let the sync tool download it"))

    def _where(self, name: str) -> str:
        return printable(f"{self._relative}/{name}")


def _damage(where: str, line: int, damage: Damage, owner: str | None) -> Problem:
    if isinstance(damage, NewerFormat):
        return Problem("newer-format", f"{where} line {line} is skipped: {damage}", "upgrade twinrail on this machine")
    fix = f"if it held an event, `twinrail tick` on {owner} writes it again" if owner else "check this machine's disk"
    return Problem("damage", f"{where} line {line} is damaged: {damage}", fix)
