"""The text of a ledger's topics, in a SQLite file of its own that only searches build and keep up.

An answer always comes from comparing the stored text. The full-text index only says which rows are worth comparing,
so it may name too many, and SQLite may lack it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, suppress

from twinrail.ledger.ledger import Ledger, ListKey, Row
from twinrail.protocol.errors import StorageError
from twinrail.protocol.events import Event
from twinrail.protocol.projects import Sight
from twinrail.protocol.record import Record
from twinrail.protocol.search_text import folded
from twinrail.system.files import DatabaseError
from twinrail.system.local_state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3

    Describe = Callable[[Row, list[Event]], "Document | None"]

# Raise this with any change to the tables, or to what a topic's document holds.
VERSION = 2
_SCHEMA = """
CREATE TABLE documents(changed INTEGER PRIMARY KEY, topic TEXT UNIQUE, began_s REAL, latest_s REAL, conversation TEXT,
                       project TEXT, addressees TEXT, text TEXT);
CREATE INDEX in_order ON documents(began_s);
"""
_FULL_TEXT = """
CREATE VIRTUAL TABLE trigrams USING fts5(text, content='', columnsize=0, detail=none,
                                         tokenize='trigram case_sensitive 1');
CREATE VIRTUAL TABLE occurrences USING fts5vocab(trigrams, instance);
"""
FEW_ROWS = 5000
"""A word that is in more rows is soon met by reading from the newest on."""
SAVE_AFTER_CHANGES = 20
"""Reading fewer again is quicker than a write to the disk."""
PAGE_TOPICS = 100
"""Few, since a console that builds the index keeps the memory that their events took."""
_PAGES_A_COMMIT = 100
_MAX_WORDS = 32
_MAX_TRIGRAMS = 48
_SHORT_ID_CHARS = 8
_LAST_CHARACTER = "\U0010ffff"
_MEMO = "search"


class Document(Record):
    """What is searched of one topic."""

    began_s: float
    latest_s: float
    conversation: str
    project: str
    addressees: Collection[str]
    text: str


class Query(Record):
    words: Sequence[str]
    """Folded. Past the 32nd, it is for the caller to check them."""
    sight: Sight
    conversation: str | None
    project: str | None
    since_s: float
    before: ListKey
    limit: int
    party: str = ""
    """Whose direct conversations count besides `conversation`."""

    @property
    def id(self) -> str:
        """One word alone may be the start of an id. A shorter one would match random ids by chance."""
        word = self.words[0].removeprefix("#")
        return word if len(self.words) == 1 and len(word) >= _SHORT_ID_CHARS else ""


class _Overtaken(Exception):
    """The ledger's index was built again, and now counts its changes afresh."""


_UNUSABLE = (DatabaseError, OSError, UnicodeDecodeError, _Overtaken)


class SearchIndex:
    """The ledger's index remembers how far this file has got, and its seal. A file with another seal is not used.

    It has a lock of its own, so other commands go on while it is built. Never call it under the state lock.
    """

    def __init__(self, state: State, ledger: Ledger) -> None:
        self._state, self._files, self._ledger = state, state.files, ledger
        self._path, self._lock = state.path(f"{ledger.name}.search.sqlite"), state.named_lock("search")
        self._prunes = 0
        self._memo: str | None = None
        """What the ledger's index should remember. None while no file is used."""

    def erase_pruned(self) -> None:
        """SQLite keeps traces of a deleted row, so the whole file goes. Raises `OSError`."""
        if self._files.stamp(self._path):
            with self._lock:
                if self._looked_to() is None:
                    self._files.remove(self._path)

    def find(self, query: Query, kinds: Collection[str], describe: Describe) -> list[ListKey]:
        """Newest first. If the file fails it is built again, and after that done without."""
        with self._lock.if_possible() as locked:
            for way in (self._resume, self._start, self._in_memory) if locked else (self._in_memory,):
                try:
                    db, looked_to = way()
                    with closing(db):
                        self._catch_up(db, looked_to, kinds, describe)
                        return _select(db, query)
                except _UNUSABLE as error:
                    fault = str(error)
        raise StorageError(f"cannot search the local state in {self._state.folder} ({fault})")

    def _looked_to(self) -> int | None:
        self._prunes, self._memo = self._ledger.prunes(), self._ledger.memo(_MEMO)
        change, _, seal = self._memo.partition(" ")
        return int(change) if seal == self._seal() else None

    def _seal(self) -> str:
        """It changes when anybody writes to the file, and when messages are pruned."""
        return f"{VERSION} {self._prunes} {self._files.stamp(self._path)}"

    def _resume(self) -> tuple[sqlite3.Connection, int]:
        looked_to = self._looked_to()
        return self._start() if looked_to is None else (self._files.connect(self._path), looked_to)

    def _start(self) -> tuple[sqlite3.Connection, int]:
        self._files.remove(self._path)
        with closing(self._files.connect(self._path)) as db:
            db.executescript(f"PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF; {_SCHEMA}")
            with suppress(DatabaseError):  # It takes FTS5, and SQLite 3.34.
                db.executescript(_FULL_TEXT)
        self._memo = self._ledger.memo(_MEMO)
        self._remember(0)
        return self._files.connect(self._path), 0

    def _in_memory(self) -> tuple[sqlite3.Connection, int]:
        self._memo, db = None, self._files.connect(":memory:")
        db.executescript(_SCHEMA)
        return db, 0

    def _check_memo(self) -> None:
        if self._memo is not None and self._ledger.memo(_MEMO) != self._memo:
            raise _Overtaken

    def _remember(self, looked_to: int) -> None:
        with self._state.lock.if_possible():
            self._check_memo()
            if self._memo is not None:
                self._memo = f"{looked_to} {self._seal()}"
                self._ledger.set_memo(_MEMO, self._memo)

    def _catch_up(self, db: sqlite3.Connection, looked_to: int, kinds: Collection[str], describe: Describe) -> None:
        """A few changes stay in an open transaction, which never reaches the file."""
        # A write that is cut short breaks the seal, so no journal is needed on the disk.
        db.executescript("PRAGMA journal_mode=MEMORY; PRAGMA synchronous=NORMAL")
        last = self._ledger.last_change()
        if looked_to and last - looked_to <= SAVE_AFTER_CHANGES:
            db.executescript("PRAGMA cache_spill=OFF; BEGIN")
            self._add_changes(db, looked_to, kinds, describe)
        else:
            while looked_to < last:
                with db:
                    db.execute("BEGIN")
                    looked_to = self._add_changes(db, looked_to, kinds, describe)
                self._remember(looked_to)
                self._ledger.end_scan()
                last = self._ledger.last_change()
        self._check_memo()

    def _add_changes(self, db: sqlite3.Connection, start: int, kinds: Collection[str], describe: Describe) -> int:
        """As many as one commit should hold. Returns the number of the last."""
        looked_to = start
        for _ in range(_PAGES_A_COMMIT):
            with self._state.lock.if_possible():
                rows = self._ledger.changed_after(looked_to, PAGE_TOPICS)
                loaded = self._ledger.load([row.topic for row in rows if row.kind in kinds])
            _put(db, rows, {x.topic: describe(x, loaded[x.topic]) for x in rows if x.topic in loaded})
            looked_to = rows[-1].changed if rows else looked_to
            if len(rows) < PAGE_TOPICS:
                break
        if _has_trigrams(db):
            # With two spaces after it, even a text's last letter starts a trigram.
            added = "SELECT changed, text || '  ' FROM documents WHERE changed>?"
            db.execute(f"INSERT INTO trigrams(rowid, text) {added}", (start,))
        return looked_to


def _put(db: sqlite3.Connection, rows: Sequence[Row], documents: dict[str, Document | None]) -> None:
    """A topic that has ceased to count has no document."""
    db.executemany(
        "DELETE FROM documents WHERE topic=?", [(row.topic,) for row in rows if not documents.get(row.topic)]
    )
    values = [
        (
            row.changed,
            row.topic,
            x.began_s,
            x.latest_s,
            *map(folded, (x.conversation, x.project, _tags(x.addressees), x.text)),
        )
        for row in rows
        if (x := documents.get(row.topic))
    ]
    db.executemany("INSERT OR REPLACE INTO documents VALUES(?,?,?,?,?,?,?,?)", values)


def _tags(inboxes: Collection[str]) -> str:
    return "".join(f"<{name}>" for name in inboxes)


def _has_trigrams(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master WHERE name='trigrams'").fetchone() is not None


def _select(db: sqlite3.Connection, query: Query) -> list[ListKey]:
    words = {f"word{number}": word for number, word in enumerate(query.words[:_MAX_WORDS])}
    values = {
        **words,
        "id": query.id,
        "last_id": query.id and query.id + _LAST_CHARACTER,
        "conversation": query.conversation and folded(query.conversation),
        "party": folded(f" {query.party} ") if query.party else None,
        "project": query.project and folded(query.project),
        "within": folded(query.sight.within),
        "inbox": folded(_tags([query.sight.inbox])),
        "since_s": query.since_s,
        "before_s": query.before.time_s,
        "before": query.before.topic,
        "limit": query.limit,
    }
    has_id, has_words = "topic>=:id AND topic<:last_id", " AND ".join(f"instr(text, :{name})" for name in words)
    source = "INDEXED BY in_order WHERE"
    if (few := _few_rows(db, query.words)) is not None:
        few += [changed for (changed,) in db.execute(f"SELECT changed FROM documents WHERE {has_id}", values)]
        source = f"NOT INDEXED WHERE changed IN ({','.join(map(str, few))}) AND"
    statement = f"""
        SELECT began_s, topic FROM documents {source} ({has_words} OR {has_id}) AND latest_s>:since_s
        AND began_s<=:before_s AND (began_s<:before_s OR topic<:before)
        AND (:conversation IS NULL OR conversation=:conversation OR instr(' ' || conversation || ' ', :party))
        AND (:project IS NULL OR project=:project)
        AND (:within='' OR project IN ('', :within) OR instr(addressees, :inbox))
        ORDER BY began_s DESC, topic DESC LIMIT :limit"""
    return [ListKey(*row) for row in db.execute(statement, values)]


def _few_rows(db: sqlite3.Connection, words: Sequence[str]) -> list[int] | None:
    """Rows among which every match lies. None if they are many, or there is no telling."""
    for statement, values in _lookups(words) if _has_trigrams(db) else ():
        rows = db.execute(f"{statement} LIMIT {FEW_ROWS + 1}", values).fetchall()
        if len(rows) <= FEW_ROWS:
            return [changed for (changed,) in rows]
    return None


def _lookups(words: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    trigrams = list(dict.fromkeys(word[start : start + 3] for word in words for start in range(len(word) - 2)))
    if trigrams:
        spread = trigrams[:: len(trigrams) // _MAX_TRIGRAMS + 1]
        quoted = " ".join('"' + each.replace('"', '""') + '"' for each in spread)
        yield "SELECT rowid FROM trigrams WHERE trigrams MATCH ?", (quoted,)
    for word in words[:_MAX_WORDS]:
        if len(word) < 3:
            yield "SELECT doc FROM occurrences WHERE term>=? AND term<=?", (word, word + 2 * _LAST_CHARACTER)
