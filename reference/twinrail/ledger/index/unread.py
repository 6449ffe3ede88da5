"""Each inbox's unread letters, kept in order and counted, so that a page of a backlog costs no more than the page.

An inbox's queue is filled from the topics that have changed since it last looked. `Index.put_topics` takes a topic
that changes out of every queue, so what is queued is still unread.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from twinrail.ledger.index.database import PAGE_TOPICS, Index, insert_many
from twinrail.protocol.events import logical_order
from twinrail.protocol.mail.letters import Letter
from twinrail.protocol.record import Record
from twinrail.protocol.topics import reader_tag

COUNT_UP_TO = 10_000

Unread = Callable[[Sequence[tuple[str, str]]], list[Letter]]
"""One inbox's unread letters in some topics, each given with its refs."""


class Backlog(Record):
    letters: list[Letter]
    """The oldest, in order."""
    senders: Counter[str]
    """How many letters each has sent in all. The sender of the oldest comes first."""

    @property
    def count(self) -> int:
        return sum(self.senders.values())

    def __add__(self, later: Backlog) -> Backlog:
        return Backlog(self.letters + later.letters, self.senders + later.senders)


class Queue:
    SAVE_AFTER_CHANGES = 50
    """Looking at fewer again is quicker than a write to the index."""

    def __init__(self, index: Index, agent: str, reach: str, terms: str, unread: Unread) -> None:
        """`reach` must change with whatever makes letters of what is here already, and so starts a new queue.

        `terms` must change with the reader's channels, and with whatever else can take mail out of its inbox.
        """
        self._index, self._db, self._agent, self._terms, self._unread = index, index.db, agent, terms, unread
        self._name = f"{agent}:{reach}"
        self._looked_to = 0

    def backlog(self, limit: int | None) -> Backlog:
        """With a limit, only the first `COUNT_UP_TO` or so letters to arrive are counted and put in order."""
        self._resume()
        start, letters = self._looked_to, self._oldest(limit)
        query = """SELECT (SELECT min(place) FROM unread u WHERE (u.reader, u.sender) = (s.reader, s.sender)),
                   sender, letters FROM unread_senders s WHERE reader=? AND letters>0"""
        tallies = self._db.execute(query, (self._name,)).fetchall()
        arrivals = self._look_on(COUNT_UP_TO - sum(count for _, _, count in tallies) if limit else float("inf"))
        rows = [(self._name, x.topic, changed, _place(x), _bytes(x.sender)) for x, changed in arrivals.items()]
        if self._looked_to > start + self.SAVE_AFTER_CHANGES:
            with self._index.transaction():
                insert_many(self._db, "INSERT INTO unread VALUES(?,?,?,?,?)", rows)
                self._save()
        senders: Counter[str] = Counter()
        for _, sender, count in sorted(tallies + [(place, sender, 1) for *_, place, sender in rows]):
            senders[sender.decode(errors="surrogatepass")] += count
        return Backlog(sorted([*letters, *arrivals], key=lambda each: logical_order(each.event))[:limit], senders)

    def _resume(self) -> None:
        """Under other terms, what is queued has to be looked at again."""
        saved = self._db.execute("SELECT looked_to, terms FROM queues WHERE reader=?", (self._name,)).fetchone()
        self._looked_to, terms = saved or (0, self._terms)
        if terms != self._terms:
            (first,) = self._db.execute("SELECT min(changed) FROM unread WHERE reader=?", (self._name,)).fetchone()
            self._looked_to = first - 1 if first else self._looked_to
            with self._index.transaction():
                self._db.execute("DELETE FROM unread WHERE reader=?", (self._name,))
                self._save()

    def _save(self) -> None:
        self._db.execute("INSERT OR REPLACE INTO queues VALUES(?,?,?)", (self._name, self._looked_to, self._terms))

    def _oldest(self, limit: int | None) -> list[Letter]:
        query = "SELECT topic FROM unread WHERE reader=? ORDER BY place, changed LIMIT ?"
        names = list(dict.fromkeys(topic for (topic,) in self._db.execute(query, (self._name, limit or -1))))
        return self._unread(list(self._index.refs_of(names)))

    def _look_on(self, enough: float) -> dict[Letter, int]:
        """Letters that are not queued yet, each with its topic's last change."""
        query = """SELECT changed, topic, refs FROM topics INDEXED BY mail_topics
                   WHERE readers IS NOT NULL AND changed>? AND NOT instr(readers, ?) ORDER BY changed LIMIT ?"""
        found: dict[Letter, int] = {}
        while len(found) < enough:
            rows = self._db.execute(query, (self._looked_to, reader_tag(self._agent), PAGE_TOPICS)).fetchall()
            changes = {topic: changed for changed, topic, _ in rows}
            found.update((each, changes[each.topic]) for each in self._unread([row[1:] for row in rows]))
            if len(rows) < PAGE_TOPICS:
                self._looked_to = self._index.last_change()
                break
            self._looked_to = rows[-1][0]
        return found


class DutyQueue(Queue):
    """For decisions. Their read marks lie in the other ledger, so reading a letter does not change its topic."""

    SAVE_AFTER_CHANGES = 0

    def _oldest(self, limit: int | None) -> list[Letter]:
        """What has been read lies at the front, and leaves the queue here."""
        query = "SELECT rowid, topic, place FROM unread WHERE reader=? ORDER BY place, changed LIMIT ?"
        with self._index.transaction():
            while True:
                letters = super()._oldest(limit)
                unread = {(each.topic, _place(each)) for each in letters}
                rows = self._db.execute(query, (self._name, limit or -1)).fetchall()
                read = [(rowid,) for rowid, topic, place in rows if (topic, place) not in unread]
                if not read:
                    return letters
                self._db.executemany("DELETE FROM unread WHERE rowid=?", read)


def _place(letter: Letter) -> bytes:
    """`logical_order`, as bytes that sort alike."""
    parts = logical_order(letter.event)
    return _bytes("\0".join(part if isinstance(part, str) else f"{part:023.6f}" for part in parts))


def _bytes(text: str) -> bytes:
    """An event's text may hold lone surrogates, which SQLite takes only in a blob."""
    return text.encode(errors="surrogatepass")
