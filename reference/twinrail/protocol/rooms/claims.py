"""Advisory leases on paths, and who wins when two overlap."""

from __future__ import annotations

from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import Draft, legacy_draft, positive
from twinrail.protocol.mail.letters import author
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from twinrail.protocol.events import Event

LEASE_MIN = 60
MAX_LEASE_MIN = 7 * 24 * 60
MAX_PATH_CHARS = 1000


def scope(path: str) -> str:
    """The one spelling of a path within a project. A pattern stands for the folder above its first `*` or `?`."""
    if not path.strip() or len(path) > MAX_PATH_CHARS or not path.isprintable():
        raise BadInput(f"'{one_line(path, 60)}' is not a path; name a file or folder, or . for the whole project")
    slashed = path.strip().replace("\\", "/")
    parts: list[str] = []
    for part in slashed.split("/"):
        if "*" in part or "?" in part:
            break
        if part == ".." and not parts:
            raise BadInput(f"'{one_line(path, 60)}' leaves the project; give its full path instead")
        if part == "..":
            parts.pop()
        elif part not in ("", "."):
            parts.append(part)
    return "/" * slashed.startswith("/") + "/".join(parts) or "."


def key(path: str) -> str:
    """Case and the spelling of accents are ignored, as on the file systems of macOS."""
    if not path.isascii():
        from unicodedata import normalize

        path = normalize("NFC", path)
    path = path.casefold().rstrip("/") + "/"
    return path if path.startswith("/") or path[1:3] == ":/" or path == "./" else f"./{path}"


def overlap(one: str, other: str) -> bool:
    one, other = key(one), key(other)
    return one.startswith(other) or other.startswith(one)


def expires_s(claim: Event) -> float:
    return claim.time_s + 60 * min(positive(claim.fields.get("lease_min"), LEASE_MIN), MAX_LEASE_MIN)


def stands(claim: Event, events: Sequence[Event]) -> bool:
    """Only its own machine releases a claim. Any machine may record that it lost."""
    ended = any(x.type == "LOST" or (x.type == "RELEASE" and x.actor == claim.actor) for x in events)
    return bool(claim.legacy_text("path")) and not ended


def rival(claims: Iterable[Event], holder: str, path: str) -> Event | None:
    return next((each for each in claims if author(each) != holder and overlap(each.legacy_text("path"), path)), None)


def settle(claims: Iterable[Event]) -> tuple[list[Event], list[Draft]]:
    """The claims that hold, and a LOST for each of the others.

    The earlier `since` wins. It is written into the event and kept by a renewal, so every machine ranks them alike.
    """
    winners: list[Event] = []
    losses = []
    for claim in sorted(
        claims, key=lambda each: (each.legacy_text("since"), author(each), each.legacy_text("path"), each.hash)
    ):
        if winner := rival(winners, author(claim), claim.legacy_text("path")):
            text = (
                f"your claim on {claim.legacy_text('path')} is lost: "
                f"{author(winner)} claimed {winner.legacy_text('path')} first, "
                "while you could not see each other. Stop writing there"
            )
            losses.append(legacy_draft("LOST", {"topic": claim.id, "to": author(claim), "text": text}, (claim, winner)))
        else:
            winners.append(claim)
    return winners, losses
