"""The questions that verbs ask of a ledger."""

from __future__ import annotations

from twinrail.ledger.store import Store
from twinrail.protocol import topics

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from twinrail.ledger.index import Index
    from twinrail.protocol.events import Event

    Topics = dict[str, list[Event]]

_PAGE_TOPICS = 500


class Ledger(Store):
    """Queries answer as of the last `refresh`."""

    def load(self, names: Sequence[str]) -> Topics:
        """The events of those of the named topics that exist."""
        return self._ask(lambda index: index.load(list(index.refs_of(names))))

    def starting_with(self, prefix: str, limit: int) -> list[tuple[str, str]]:
        """(topic, kind) for ids with this prefix. Topics that still wait for their first event have the kind ''."""
        query = "SELECT topic, kind FROM topics WHERE topic >= ? AND topic < ? ORDER BY topic LIMIT ?"
        return self._rows(query, prefix, prefix + "\U0010ffff", limit)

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
        return dict(self._rows("SELECT holder, count(*) FROM topics WHERE open GROUP BY holder"))

    def unread(self, agent: str, reader: str, has_mail: Callable[[str, list[Event]], bool]) -> Topics:
        """The topics in which `has_mail` finds something for `agent`.

        The index remembers, under the name `reader`, how far there was nothing, so that old mail is not looked at
        again. `reader` must change with anything besides events that `has_mail` depends on.
        """

        def search(index: Index) -> Topics:
            start, found = index.hint(reader) or 0, {}
            query = "SELECT changed, topic, refs FROM topics INDEXED BY mail_topics "
            query += "WHERE readers IS NOT NULL AND changed>? AND NOT instr(readers, ?)"
            cursor, clear_to = index.db.execute(query, (start, topics.reader_tag(agent))), index.last_change()
            while rows := cursor.fetchmany(_PAGE_TOPICS):
                loaded = index.load(row[1:] for row in rows)
                for changed, topic, _ in rows:
                    if has_mail(topic, loaded[topic]):
                        found[topic], clear_to = loaded[topic], min(clear_to, changed - 1)
            if clear_to > start + _PAGE_TOPICS // 10:
                index.set_hint(reader, clear_to)
            return found

        return self._ask(search)

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self._ask(lambda index: index.db.execute(query, values).fetchall())

    def _topics(self, condition: str, *values: object) -> Iterator[tuple[str, list[Event]]]:
        names = [name for (name,) in self._rows(f"SELECT topic FROM topics {condition}", *values)]
        for start in range(0, len(names), _PAGE_TOPICS):
            yield from self.load(names[start : start + _PAGE_TOPICS]).items()
