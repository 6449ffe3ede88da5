"""REVOKED.txt: which machines it lists, as people write lists, and what is wrong with it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from twinrail.ledger.logs.shards import REVOKED_LIST, shards_among
from twinrail.protocol.errors import CLOSED_FILE, Problem
from twinrail.protocol.names import is_name
from twinrail.protocol.record import cached_property
from twinrail.protocol.text import one_line, printable
from twinrail.system.edited_files import EMPTY, Finder, Sought

_MAX_LINES_NAMED = 3
_SEPARATORS = dict.fromkeys(map(ord, ",;|\u3001\uff0c\uff1b"), " ")
_DECORATION = "\"'`\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb[]<>*=:.\u2022\u2013\u2014\ufeff\u200b"


class RevokedList:
    """As it is at one moment. The machines `held` so far stay on it while it is evicted, astray or put aside."""

    def __init__(self, finder: Finder, held: Collection[str] = (), keyed: Collection[str] = ()) -> None:
        self._finder, self._held, self._keyed = finder, held, keyed
        sought = Sought(REVOKED_LIST, "the machines in it are cut off all the same", self._machines_in)
        self._file = finder.find(sought, "\n".join(held))

    @property
    def is_gone(self) -> bool:
        return self._file.is_gone

    def names(self) -> list[str]:
        """From the list and whatever looks like it. A backup may be an old one, so it cuts off nobody new."""
        file = self._file
        listed = [name for text in (file.text, *file.doubtful.values()) for name in _names_in(text)]
        listed += [name for backup in file.backups for name in _names_in(backup.text) if name in self._held]
        return list(dict.fromkeys(filter(is_name, listed)))

    def problems(self) -> list[Problem]:
        """An empty list that has never named a machine is left to the guards that wait for it."""
        file = self._file
        outcome = "it cuts off nobody new, and readmits nobody"
        backups = [backup.problem(outcome).replace(kind="revoked-list") for backup in file.backups]
        unclear = list(self._unclear_lines())[:_MAX_LINES_NAMED] if file.current else []
        return [*(each for each in file.problems if each.kind != EMPTY), *backups, *unclear]

    def unread(self) -> Problem | None:
        """Why it may list a machine that cannot be seen here. What it last held says nothing of a line added since."""
        problem = self._file.unread
        return problem.replace(kind="unreadable") if problem and problem.kind not in CLOSED_FILE else problem

    def _unclear_lines(self) -> Iterator[Problem]:
        """A word that is no machine may be a mistyped one, which goes on counting."""
        for number, line in enumerate(self._file.text.split("\n"), 1):
            if unknown := one_line(" ".join(name for name in _names_on(line) if name not in self._known), 40):
                what = f"line {number} of {printable(self._file.path)} lists '{unknown}', which is no machine here"
                yield Problem("revoked-list", what, "give one machine's name a line, and put remarks after a #")

    def _machines_in(self, text: str) -> set[str]:
        return self._known.intersection(_names_in(text))

    @cached_property
    def _known(self) -> set[str]:
        """The machines that have a key, or a shard, a card or presence in the folder."""
        names = [name for found in self._finder.names.values() for name in found or ()]
        cards = {name[:-5].upper() for name in names if name.endswith(".json")}
        return {*self._keyed, *cards, *(shard.owner for shard in shards_among(names))}


def without_keys(finder: Finder | None) -> list[Problem]:
    """For a fleet in which no machine has a key."""
    if not (finder and RevokedList(finder).names()):
        return []
    what = f"{REVOKED_LIST} has no effect while no machine has a key"
    return [Problem("revoked-list", what, "run `twinrail keys init`")]


def _names_in(text: str) -> list[str]:
    return [name for line in text.split("\n") for name in _names_on(line)]


def _names_on(line: str) -> list[str]:
    """`#` starts a comment. Round brackets stay on their words, so a name within a remark cuts nobody off."""
    words = line.partition("#")[0].upper().replace("[X]", "").replace("(", " (").translate(_SEPARATORS).split()
    if len(words) > 1 and words[0][-1] in ".)" and words[0].strip("(.)").isdigit():
        del words[0]
    names = (word.lstrip(_DECORATION + "-+").rstrip(_DECORATION).removesuffix(".PUB") for word in words)
    return list(filter(None, names))
