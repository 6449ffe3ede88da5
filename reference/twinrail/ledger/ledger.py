"""The questions that verbs ask of a ledger."""

from __future__ import annotations

from twinrail.ledger.index import chains
from twinrail.ledger.store import Store
from twinrail.protocol import topics
from twinrail.protocol.events import founder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from twinrail.ledger.index.database import Index
    from twinrail.protocol.events import Event

    Topics = dict[str, list[Event]]

_PAGE_TOPICS = 500


class Ledger(Store):
    """Queries answer as of the last `refresh` or `append`."""

    def load(self, names: Sequence[str]) -> Topics:
        """The events of those of the named topics that exist."""
        return self._ask(lambda index: index.load(list(index.refs_of(names))))

    def starting_with(self, prefix: str, limit: int) -> list[tuple[str, str]]:
        """(topic, kind) for ids with this prefix. Topics that still wait for their first event have the kind ''."""
        query = "SELECT topic, kind FROM topics WHERE topic >= ? AND topic < ? ORDER BY topic LIMIT ?"
        return self.rows(query, prefix, prefix + "\U0010ffff", limit)

    def select(self, kind: str, *, only_open: bool) -> Iterator[tuple[str, list[Event]]]:
        if only_open:
            return self._topics("INDEXED BY open_topics WHERE open AND kind=?", kind)
        return self._topics("WHERE kind=?", kind)

    def awaiting(self) -> Iterator[tuple[str, list[Event]]]:
        """The topics whose next step is this machine's."""
        return self._topics("INDEXED BY awaiting_topics WHERE awaits")

    def due(self, now_s: float) -> Iterator[tuple[str, list[Event]]]:
        """The topics whose time is up, and those whose clock claims not to have started yet."""
        return self._topics("INDEXED BY timed_topics WHERE due_s IS NOT NULL AND (due_s<=? OR since_s>?)", now_s, now_s)

    def open_by_holder(self) -> dict[str, int]:
        query = "SELECT holder, count(*) FROM topics INDEXED BY open_topics WHERE open AND kind=? GROUP BY holder"
        return dict(self.rows(query, topics.TASK))

    def newest(self, shelf: str, limit: int, *, above: float = -1.0) -> list[Event]:
        """The events at the top of a shelf, highest first."""
        query = "SELECT topic FROM topics INDEXED BY shelves WHERE holder=? AND since_s>? "
        return self._founders(self.rows(query + "ORDER BY since_s DESC, topic DESC LIMIT ?", shelf, above, limit))

    def current(self, shelf: str) -> Event | None:
        return next(iter(self.newest(shelf, 1)), None)

    def listings(self, prefix: str) -> list[str]:
        """The shelves whose names start like this, found with one step each however full they are."""

        def walk(index: Index) -> list[str]:
            query = "SELECT holder FROM topics INDEXED BY shelves WHERE holder>? AND holder<? ORDER BY holder LIMIT 1"
            found = [prefix]
            while row := index.db.execute(query, (found[-1], prefix + "\U0010ffff")).fetchone():
                found.append(row[0])
            return found[1:]

        return self._ask(walk)

    def currents(self, prefix: str) -> list[Event]:
        with self._state.lock.if_possible():
            return [event for shelf in self.listings(prefix) for event in self.newest(shelf, 1)]

    def said(self, shelf: str | None, before: tuple[float, str], limit: int) -> list[tuple[float, str, str]]:
        """(place, topic, kind) from one conversation or all, newest first, starting below `before`."""
        where = "transcript WHERE holder GLOB 'said:*'" if shelf is None else "shelves WHERE holder=?4"
        query = f"SELECT since_s, topic, kind FROM topics INDEXED BY {where} "
        query += "AND since_s<=?1 AND (since_s<?1 OR topic<?2) ORDER BY since_s DESC, topic DESC LIMIT ?3"
        return self.rows(query, *before, limit, *([] if shelf is None else [shelf]))

    def stops(self) -> list[Event]:
        """Those in force, oldest first."""
        query = "SELECT topic FROM topics INDEXED BY open_topics WHERE open AND kind=? ORDER BY since_s, topic"
        return self._founders(self.rows(query, topics.STOP))

    def unread(self, agent: str, reader: str, has_mail: Callable[[str, list[Event]], bool], enough: float) -> Topics:
        """The topics in which `has_mail` finds something for `agent`, in order of arrival until there are `enough`.

        The index remembers, under the name `reader`, how far there was nothing, so that old mail is not looked at
        again. `reader` must change with anything besides events that `has_mail` depends on.
        """

        def search(index: Index) -> Topics:
            start = index.hint(reader) or 0
            found: Topics = {}
            query = "SELECT changed, topic, refs FROM topics INDEXED BY mail_topics "
            query += "WHERE readers IS NOT NULL AND changed>? AND NOT instr(readers, ?) ORDER BY changed"
            cursor, clear_to = index.db.execute(query, (start, topics.reader_tag(agent))), index.last_change()
            while len(found) < enough and (rows := cursor.fetchmany(_PAGE_TOPICS)):
                loaded = index.load(row[1:] for row in rows)
                for changed, topic, _ in rows:
                    if has_mail(topic, loaded[topic]):
                        found[topic], clear_to = loaded[topic], min(clear_to, changed - 1)
            cursor.close()
            if clear_to > start + _PAGE_TOPICS // 10:
                index.set_hint(reader, clear_to)
            return found

        return self._ask(search)

    def chain_of(self, actor: str) -> Iterator[list[Event]]:
        """A writer's events that count, a page at a time. It takes time in proportion to their number."""
        return self._linked("actor=?1 AND n>0 AND ref NOT IN (SELECT ref FROM distrusted WHERE actor=?1)", actor)

    def mismatches(self) -> dict[str, str]:
        """The other writers whose shard may lack events that are held here. See `chains.mismatches`."""
        found = self._ask(lambda index: chains.mismatches(index.db))
        return {writer: sign for writer, sign in found.items() if writer != self.machine}

    def classic_events(self) -> Iterator[list[Event]]:
        return self._linked("actor IN (SELECT actor FROM heads) AND n=0")

    def _linked(self, condition: str, *values: object) -> Iterator[list[Event]]:
        refs = [ref for (ref,) in self.rows(f"SELECT ref FROM links WHERE {condition}", *values)]

        def page(some: list[int]) -> list[Event]:
            return self._ask(lambda index: list(index.events_at(some).values()))

        return (page(refs[start : start + _PAGE_TOPICS]) for start in range(0, len(refs), _PAGE_TOPICS))

    def _founders(self, rows: list[tuple[str]]) -> list[Event]:
        loaded = self.load([name for (name,) in rows]) if rows else {}
        return [event for (name,) in rows if (event := founder(name, loaded.get(name, ())))]

    def rows(self, query: str, *values: object) -> list[Any]:
        """A query of the caller's own, on the index."""
        return self._ask(lambda index: index.db.execute(query, values).fetchall())

    def _topics(self, condition: str, *values: object) -> Iterator[tuple[str, list[Event]]]:
        names = [name for (name,) in self.rows(f"SELECT topic FROM topics {condition}", *values)]
        for start in range(0, len(names), _PAGE_TOPICS):
            yield from self.load(names[start : start + _PAGE_TOPICS]).items()
