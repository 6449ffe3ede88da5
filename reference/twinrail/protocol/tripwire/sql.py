"""Finds SQL, and the commands of other data stores, that lose data or hand out rights."""

from __future__ import annotations

from twinrail.protocol.tripwire.hit import Hit
from twinrail.protocol.tripwire.spelling import as_latin, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_DROPPED = words("table database schema column index view user role keyspace partition tablespace constraint owned")
_RIGHTS = words("all select insert update delete create usage execute superuser")
_CALLS = words("flushall flushdb dropdatabase deletemany dropcollection drop_all destroy_all delete_all rmtree")
_FIRST_WORDS = _CALLS | words("drop truncate delete update alter create grant revoke into")
_PUNCTUATION = str.maketrans({**dict.fromkeys("\"'`[](),;", " "), "=": " = "})


def sql_hits(text: str) -> Iterator[Hit]:
    tokens = as_latin(text).lower().replace("/**/", " ").translate(_PUNCTUATION).split()
    for at, token in enumerate(tokens):
        name = token.rpartition(".")[2]
        if name in _FIRST_WORDS:
            hit = _statement(name, [*tokens[at + 1 : at + 7], "", "", "", "", "", ""])
            if hit:
                yield hit


def _statement(first: str, rest: list[str]) -> Hit | None:
    if first in _CALLS:
        return Hit("destructive", first)
    if (first == "drop" and rest[0] in _DROPPED) or (first, rest[0]) in (("truncate", "table"), ("delete", "from")):
        return Hit("destructive", f"{first} {rest[0]}")
    if first == "update" and "set" in rest[1:3] and "=" in rest:
        return Hit("destructive", "update set")
    if first == "alter" and rest[0] == "table" and "drop" in rest:
        return Hit("destructive", "alter table drop")
    if (
        first in ("alter", "create")
        and rest[0] in ("user", "role")
        and {"with", "identified", "superuser"} & {*rest[2:3]}
    ):
        return Hit("configuration", f"{first} {rest[0]}")
    if first in ("grant", "revoke") and rest[0] in _RIGHTS:
        return Hit("configuration", f"{first} {rest[0]}")
    if (first, rest[0]) == ("into", "outfile"):
        return Hit("outbound", "into outfile")
    return None
