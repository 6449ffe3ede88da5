"""Where a claimed path lies on this machine, so that one file has one claim however it is spelled.

Links are judged by the disk of the machine that claims, and the search for a hard link ends after so many files.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from itertools import islice

from twinrail.protocol.event_types import ClaimEvent
from twinrail.protocol.rooms import claims
from twinrail.system.files import path_within
from twinrail.system.local_state import CacheFile, State

_MAX_SEARCHED_FILES = 20_000
_MAX_REMEMBERED = 1000


class Places:
    """`here` is the working folder, and `top` the one from which claims count. Both are empty if there is none."""

    def __init__(self, state: State, here: str, top: str) -> None:
        self._here, self._top = here, top or here
        self._is_rooted = bool(top)
        self._file = CacheFile(state, "claim-folders", lambda stored: {id: str(x) for id, x in stored.items()})
        """Outside a work tree a claim counts from wherever it was made, which its event does not say."""
        self._folders = self._file.read()

    def scope(self, typed: str) -> str:
        """As it is published. Links are followed, except one that leads out of the project."""
        if not self._top:
            return claims.scope(typed)
        path = self._absolute(typed)
        above, below = path, list[str]()
        while (way := path_within(above, self._top)) is None:
            above, name = os.path.split(above)
            if not name:
                return claims.scope(os.path.realpath(path))
            below.insert(0, name)
        return claims.scope(os.path.join(way, *below) or ".")

    def touching(self, held: Sequence[ClaimEvent], typed: str) -> list[ClaimEvent]:
        """Those that cover a file which `typed` covers too, by what this disk shows."""
        return self.over(held, self._absolute(typed))

    def over(self, held: Sequence[ClaimEvent], path: str) -> list[ClaimEvent]:
        """As `touching`, for a full path that is taken as it is."""
        path = os.path.normpath(path)
        return [x for x in self._placed(held) if _covers(path, self._place(x)) or _covers(self._place(x), path)]

    def within(self, held: Sequence[ClaimEvent], typed: str) -> list[ClaimEvent]:
        return [each for each in self._placed(held) if _covers(self._absolute(typed), self._place(each))]

    def remember(self, made: Sequence[ClaimEvent]) -> None:
        """Call it under the state lock."""
        if self._top and not self._is_rooted:
            folders = {**self._file.read(), **dict.fromkeys((each.id for each in made), self._top)}
            self._file.write(dict(list(folders.items())[-_MAX_REMEMBERED:]))

    def _placed(self, held: Sequence[ClaimEvent]) -> list[ClaimEvent]:
        """A peer may have written anything as a path."""
        return [each for each in held if self._top and claims.is_path(each.path)]

    def _place(self, claim: ClaimEvent) -> str:
        return os.path.normpath(os.path.join(self._folders.get(claim.id, self._top), claim.path))

    def _absolute(self, typed: str) -> str:
        """A relative path counts from the top, unless it, or its folder, is found only in the working folder."""
        if typed.startswith(("~/", "~\\")):  # No shell has seen a tool's arguments.
            typed = os.path.expanduser("~") + typed[1:]
        path, parts = claims.scope(typed), typed.strip().replace("\\", "/").split("/")
        if ".." in parts and not {"*", "?"} & set(typed):
            # After a link, `..` leads to the folder above the link's target.
            end = len(parts) - parts[::-1].index("..")
            above = os.path.realpath(os.path.join(self._top, "/".join(parts[:end])))
            return os.path.normpath(os.path.join(above, *parts[end:]))
        for known in (path, os.path.dirname(path)):
            for folder in (self._top, self._here):
                if os.path.lexists(os.path.join(folder, known)):
                    return os.path.normpath(os.path.join(folder, path))
        return os.path.normpath(os.path.join(self._top, path))


def _covers(outer: str, inner: str) -> bool:
    """Whether `inner` is `outer` or lies in it: as it is spelled, behind its links, or under another name."""
    outers, inners = ([claims.key(x.replace(os.sep, "/")) for x in (y, os.path.realpath(y))] for y in (outer, inner))
    if any(each.startswith(tuple(outers)) for each in inners):
        return True
    file = _linked_file(inner)
    return file is not None and file in map(_linked_file, islice(_files_in(outer), _MAX_SEARCHED_FILES))


def _linked_file(path: str) -> tuple[int, int] | None:
    """What the hard links to one file share. Some network drives number every file 0."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_nlink > 1 and status.st_ino and os.path.isfile(path) else None


def _files_in(path: str) -> Iterator[str]:
    yield path
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names)
