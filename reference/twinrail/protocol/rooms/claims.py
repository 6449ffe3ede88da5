"""Advisory leases on paths, and who wins when two overlap."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from unicodedata import normalize

from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, NotFound, Refused
from twinrail.protocol.event_types import MAX_CLAIM_MIN, ClaimEvent, Lost, Release
from twinrail.protocol.events import Draft, Event, format_time, founder
from twinrail.protocol.projects import concerns
from twinrail.protocol.rooms.participants import JUST_AFTER_S
from twinrail.protocol.text import is_file_name, one_line, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.events import Dating
    from twinrail.protocol.rooms.participants import Age, Listings

MAX_PATHS = 100
MAX_PATH_CHARS = 1000
LOST = topics.CLAIMS + "lost"
RELEASED = topics.CLAIMS + "released"
"""The listings of claims that have ended. They stay listed since they are the proof for a LOST or a renewal."""
_MAX_LISTED = 5000
_WRITING_S = 60.0  # From a verb's reading of the clock to the stamp of its event.


# Paths


def is_path(text: str) -> bool:
    return bool(text.strip()) and len(text) <= MAX_PATH_CHARS and is_file_name(text)


def shown(path: str) -> str:
    """Its spaces stay as they are, so that it can be copied."""
    return printable(path) if is_path(path) else one_line(path, MAX_PATH_CHARS)


def scope(path: str) -> str:
    """The one spelling of a path within a project. A pattern stands for the folder above its first `*` or `?`."""
    if not is_path(path):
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
    path = normalize("NFC", path).casefold().rstrip("/") + "/"
    return path if path.startswith("/") or path[1:3] == ":/" or path == "./" else f"./{path}"


def overlap(one: str, other: str) -> bool:
    one, other = key(one), key(other)
    return one.startswith(other) or other.startswith(one)


# Guards


def rival(claims: Iterable[ClaimEvent], writer: str, path: str, project: str) -> ClaimEvent | None:
    """Two projects may claim one path. A claim of no project clashes with all."""
    others = (each for each in claims if each.writer != writer and concerns(project, each))
    return next((each for each in others if overlap(each.path, path)), None)


def require_within_limits(paths: int, minutes: float) -> None:
    if not 0 < paths <= MAX_PATHS:
        raise BadInput(f"name 1 to {MAX_PATHS} paths; a folder covers all that is in it")
    if not 0 < minutes <= MAX_CLAIM_MIN:
        raise BadInput(f"a claim lasts more than 0 and at most {MAX_CLAIM_MIN} minutes")


def check_unclaimed(
    claims: Iterable[ClaimEvent], writer: str, path: str, project: str, dated_s: Dating
) -> Refused | None:
    other = rival(claims, writer, path, project)
    if other is None:
        return None
    why, expires = f' ("{one_line(other.text)}")' if other.text else "", format_time(ends_s(other, dated_s))
    message = (
        f"{one_line(other.writer)} has claimed {shown(other.path)}{why} until {expires[:16]}Z; "
        "work elsewhere, or ask for its release"
    )
    return Refused("claimed", message, {"path": other.path, "holder": other.writer, "expires": expires})


def releasable(claims: Iterable[ClaimEvent], writer: str) -> list[ClaimEvent]:
    """Only its holder releases a claim."""
    return [claim for claim in claims if claim.writer == writer]


# The fold


def listing(claim: ClaimEvent, events: Sequence[Event]) -> str:
    """Where the index lists a claim, by the `events` of its own topic. Empty for one that does not count."""
    if not claim.path:
        return ""
    return RELEASED if _releases(claim, events) else LOST if losses(claim, events) else topics.CLAIMS


def losses(claim: ClaimEvent, events: Sequence[Event]) -> list[Lost]:
    """The LOST events that are told to its holder. Whether they are true takes other topics: see `is_lost`."""
    return sorted((x for x in events if isinstance(x, Lost) and x.to == claim.writer), key=lambda each: each.hash)


def live(events: Listings, now_s: float) -> list[ClaimEvent]:
    """Those that have neither ended nor run out. Two that crossed on the way can overlap until a LOST is written."""
    doubted = _listed(events, LOST, now_s)
    return _listed(events, topics.CLAIMS, now_s) + [each for each in doubted if not is_lost(events, each.id)]


def ends_s(claim: ClaimEvent, dated_s: Dating) -> float:
    """When it runs out here, which is sooner than it says if a fast clock stamped it."""
    return claim.expires_s - (claim.time_s - dated_s(claim))


def running(events: Listings, now_s: float, dated_s: Dating) -> list[ClaimEvent]:
    """The live ones, less those that a fast clock stamped and that have had their time here."""
    return [each for each in live(events, now_s) if ends_s(each, dated_s) > now_s]


def on_slow_clocks(events: Listings, now_s: float, since_s: float, age_s: Age) -> list[ClaimEvent]:
    """Those that have run out by their stamps alone. They refuse a new claim, but cannot bear out a LOST."""
    ended = [each for each in live(events, since_s) if each.expires_s <= now_s]
    return [each for each in ended if age_s(each) < each.expires_s - each.time_s]


def with_slow_ones(
    winners: Sequence[ClaimEvent], slow: Iterable[ClaimEvent], clock_of: Callable[[str], float]
) -> list[ClaimEvent]:
    """Of `on_slow_clocks`, one holds while it has no rival and its holder's own clock has not passed its end."""
    held = list(winners)
    for each in slow:
        if clock_of(each.actor) < each.expires_s and not rival(held, each.writer, each.path, each.project):
            held.append(each)
    return held


def is_lost(events: Listings, topic: str) -> bool:
    own = events.events_of(topic)
    claim = founder(topic, own)
    return isinstance(claim, ClaimEvent) and any(_is_founded(events, claim, lost) for lost in losses(claim, own))


def _is_founded(events: Listings, claim: ClaimEvent, lost: Lost) -> bool:
    """A LOST needs an earlier, overlapping claim that still stood, as far as its writer could know."""
    written_s = lost.time_s - _WRITING_S if lost.time_s - claim.time_s > JUST_AFTER_S else 0.0
    others = _any_listed(events, written_s)
    if len(others) >= _MAX_LISTED:
        return True  # The winner may lie further back than is read.
    for other in others:
        if other.seq <= lost.seq and rival([other], claim.writer, claim.path, claim.project):
            releases = _releases(other, events.events_of(other.id))
            known_released = any(each.actor == lost.actor and each.seq < lost.seq for each in releases)
            if not known_released and _rank(events, other) < _rank(events, claim):
                return True
    return False


def _releases(claim: ClaimEvent, events: Sequence[Event]) -> list[Release]:
    return [each for each in events if isinstance(each, Release) and releasable([claim], each.writer)]


def settle(events: Listings, claims: Sequence[ClaimEvent]) -> tuple[list[ClaimEvent], list[Draft]]:
    """Those of the live `claims` that hold, and a LOST for each of the others."""
    contested = [claim for claim in claims if rival(claims, claim.writer, claim.path, claim.project)]
    winners, drafts = [claim for claim in claims if claim not in contested], []
    for claim in sorted(contested, key=lambda each: _rank(events, each)):
        if winner := rival(winners, claim.writer, claim.path, claim.project):
            drafts.append(_lost(claim, winner))
        else:
            winners.append(claim)
    return winners, drafts


def _rank(events: Listings, claim: ClaimEvent) -> tuple[str, str, str, str]:
    """The earlier `since` wins. Only a renewal, which keeps that of the claim before, may reach far back."""
    written_s = claim.time_s - _WRITING_S
    is_true = claim.since >= format_time(written_s) or any(
        _lease(each) == _lease(claim) and each.n < claim.n for each in _any_listed(events, written_s)
    )
    return claim.since if is_true else format_time(claim.time_s), claim.writer, claim.path, claim.hash


def _lease(claim: ClaimEvent) -> tuple[str, str, str, str]:
    """What a renewal keeps."""
    return claim.writer, claim.project, key(claim.path), claim.since


def _any_listed(events: Listings, unexpired_at_s: float) -> list[ClaimEvent]:
    return [claim for name in (topics.CLAIMS, LOST, RELEASED) for claim in _listed(events, name, unexpired_at_s)]


def _listed(events: Listings, name: str, unexpired_at_s: float) -> list[ClaimEvent]:
    return [each for each in events.newest(name, _MAX_LISTED, above=unexpired_at_s) if isinstance(each, ClaimEvent)]


# Drafts. `scopes` are paths by their `key`, and `own` the claims of the writer.


def claim(
    own: Sequence[ClaimEvent],
    agent: str,
    scopes: Mapping[str, str],
    reason: str,
    minutes: float,
    now_s: float,
    project: str,
) -> list[Draft]:
    """Claiming a path again renews it, and keeps its place and its reason."""
    held = {key(each.path): each for each in own if each.project == project}
    drafts = release([held[name] for name in scopes if name in held], agent)
    for name, path in scopes.items():
        last = held.get(name)
        since, text = (last.since, reason or last.text) if last else (format_time(now_s), reason)
        drafts.append(ClaimEvent(agent=agent, path=path, text=text, since=since, lease_min=minutes, project=project))
    return drafts


def within(own: Sequence[ClaimEvent], scopes: Mapping[str, str]) -> list[ClaimEvent]:
    """What releasing these paths ends. No paths stand for all. Raises `NotFound` for a part of a claim."""
    for name, path in scopes.items():
        wider = [each.path for each in own if name.startswith(key(each.path))]
        if wider and not any(key(each.path).startswith(name) for each in own):
            raise NotFound(f"{path} is a part of your claim on {wider[0]}; release that, and claim the rest")
    return [each for each in own if not scopes or key(each.path).startswith(tuple(scopes))]


def release(own: Sequence[ClaimEvent], agent: str) -> list[Draft]:
    return [Release(agent=agent, topic=each.id, follows=[each]) for each in own]


def _lost(claim: ClaimEvent, winner: ClaimEvent) -> Draft:
    text = (
        f"your claim on {claim.path} is lost: {winner.writer} claimed {winner.path} first, "
        "while you could not see each other. Stop writing there"
    )
    return Lost(topic=claim.id, to=claim.writer, text=text, project=claim.project, follows=[claim, winner])
