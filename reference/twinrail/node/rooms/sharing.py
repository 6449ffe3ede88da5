"""What agents share without waking each other: claims on paths, and notes.

One file has one claim however it is spelled. Links are judged by the disk of the machine that claims, and the search
for a hard link ends after so many files.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.workplace import Workplace
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.ledgers import Ledgers
from twinrail.node.context import Context
from twinrail.node.rooms import directory
from twinrail.node.rooms.pace import Rate
from twinrail.node.rooms.views import Claim, Note
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, Refused, enforce
from twinrail.protocol.event_types import MAX_CLAIM_MIN, ClaimEvent, NoteEvent
from twinrail.protocol.events import MESSAGES, Event, format_time, parse_since
from twinrail.protocol.names import ALL, subject_name
from twinrail.protocol.projects import concerns, overlap
from twinrail.protocol.record import Record
from twinrail.protocol.rooms import claims
from twinrail.protocol.rooms.pace import check_stop
from twinrail.protocol.text import one_line
from twinrail.system.files import path_within
from twinrail.system.local_state import CacheFile, State

_MAX_SEARCHED_FILES = 20_000
_MAX_REMEMBERED = 1000


# Claims


def claim(context: Context, paths: Sequence[str], reason: str, minutes: float, folder: str) -> list[Claim]:
    places, typed = _places(context, folder), _listed(paths)
    scopes, reason = _by_key(map(places.scope, typed)), one_line(context.clean(reason, "the reason", required=False))
    claims.require_within_limits(len(scopes), minutes)
    with Rate(context.state) as rate, context.write(MESSAGES) as tx:
        tx.check_stop()
        now_s, project = tx.fleet.now_s, tx.project.name
        winners, losses = directory.settled_claims(tx.messages, tx.fleet)
        held = _held(winners, tx.messages, tx.fleet)
        for path in scopes.values():
            enforce(claims.check_unclaimed(held, tx.inbox, path, project, tx.fleet.sightings.dated_s))
        for alias in (each for path in typed for each in places.touching(held, path)):
            enforce(claims.check_unclaimed([alias], tx.inbox, alias.path, project, tx.fleet.sightings.dated_s))
        rate.spend(tx)
        own = claims.releasable(winners, tx.inbox)
        tx.add(*losses, *claims.claim(own, tx.agent, scopes, reason, minutes, now_s, project))
        places.remember([each for each in tx.events if isinstance(each, ClaimEvent)])
    return _claim_views(tx.events, tx.fleet)


def release(context: Context, paths: Sequence[str], folder: str) -> list[Claim]:
    places, typed = _places(context, folder), _listed(paths)
    scopes = _by_key(map(places.scope, typed))
    with context.write(MESSAGES) as tx:
        own = claims.releasable(claims.live(tx.messages, tx.fleet.now_s), tx.inbox)
        own = [each for each in own if concerns(tx.project.name, each)]
        aliases = [each for path in typed for each in places.within(own, path)]
        ended = list(dict.fromkeys([*claims.within(own, scopes), *aliases]))
        tx.add(*claims.release(ended, tx.agent))
    return sorted(_claim_views(ended, tx.fleet), key=lambda each: each.path)


def list_claims(context: Context) -> list[Claim]:
    context.refresh(MESSAGES)
    fleet = context.fleet()
    winners, losses = directory.settled_claims(context.messages, fleet)
    if losses:
        with context.writer.in_passing("a lost claim goes untold"), context.write(MESSAGES, fresh=True) as tx:
            tx.add(*directory.lost_claims(tx))
    within = context.within
    held = [each for each in _held(winners, context.messages, fleet) if concerns(within, each)]
    return sorted(_claim_views(held, fleet), key=lambda each: (each.path, each.id))


class Restraints(Record):
    """What may keep an agent from a command or an edit."""

    stop: Refused | None
    """The refusal of a stop of all agents."""
    has_claims: bool


def restraints(context: Context, rails: bool | None) -> Restraints:
    context.refresh(MESSAGES, rails=rails)
    return Restraints(check_stop(context.messages.stops(), ALL), bool(_holding(context.messages, context.fleet())))


def check_writes(context: Context, paths: Sequence[str], folder: str) -> Refused | None:
    """For the first of these files that lies under another's claim. The paths are full ones, and no patterns."""
    context.refresh(MESSAGES, rails=False)
    fleet, places, me = context.fleet(), _places(context, folder), context.inbox
    others = [each for each in _holding(context.messages, fleet) if each.writer != me]
    for alias in (each for path in paths if others for each in places.over(others, path)):
        if refusal := claims.check_unclaimed([alias], me, alias.path, context.project.name, fleet.sightings.dated_s):
            return refusal
    return None


def _holding(messages: Ledger, fleet: FleetView) -> list[ClaimEvent]:
    return _held(directory.settled_claims(messages, fleet)[0], messages, fleet)


def _held(winners: Sequence[ClaimEvent], messages: Ledger, fleet: FleetView) -> list[ClaimEvent]:
    """The `winners`, and the uncontested claims that only seem to have run out since their clocks are slow."""
    longest_s = 60 * MAX_CLAIM_MIN
    since_s = fleet.sightings.earliest_stamp_s(longest_s) + longest_s
    if since_s >= fleet.now_s - 1:
        return list(winners)
    slow = claims.on_slow_clocks(messages, fleet.now_s, since_s, fleet.sightings.event_age_s)
    return claims.with_slow_ones(winners, directory.of_members(slow, fleet), fleet.shown_s)


def _places(context: Context, folder: str) -> ClaimedPaths:
    """A server that was given no folder works in the root, which is nobody's project."""
    here = context.workplace.folder if context.project.name else folder
    if here == os.path.dirname(here):
        return ClaimedPaths(context.state, "", "")
    return ClaimedPaths(context.state, here, Workplace(context.files, here, context.agent, context.warn).top())


def _listed(paths: Sequence[str]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str) else paths)]


def _by_key(paths: Iterable[str]) -> dict[str, str]:
    return {claims.key(path): path for path in paths}


def _claim_views(events: Iterable[Event], fleet: FleetView) -> list[Claim]:
    return [
        Claim(x.id, x.path, x.writer, x.text, format_time(claims.ends_s(x, fleet.sightings.dated_s)), x.project)
        for x in events
        if isinstance(x, ClaimEvent)
    ]


class ClaimedPaths:
    """Where claimed paths lie on this machine.

    `here` is the working folder, and `top` the one from which claims count. Both are empty if there is none.
    """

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


# Notes


def note(context: Context, text: str, topic: str) -> Note:
    subject, text = subject_name(topic), context.clean(text, "the note")
    with Rate(context.state) as rate, context.write(MESSAGES) as tx:
        tx.check_stop()
        rate.spend(tx)
        last = _newest_notes(tx.messages, subject, tx.project.name, 1)
        tx.add(NoteEvent(agent=tx.agent, subject=subject, text=text, project=tx.project.name, follows=last))
    return _note_views(tx.events)[0]


def list_notes(context: Context, topic: str | None, since: str | None, limit: int) -> list[Note]:
    if type(limit) is not int or not 0 < limit < 1e9:
        raise BadInput("the limit is a whole number, 1 or more")
    context.refresh(MESSAGES)
    is_new = _since(context.ledgers, since.strip(), context.fleet()) if since else lambda _: True
    found = filter(is_new, _newest_notes(context.messages, subject_name(topic) if topic else "", context.within, limit))
    return _note_views(sorted(found, key=lambda each: (each.time_s, each.id))[-limit:])


def _newest_notes(messages: Ledger, subject: str, within: str, limit: int) -> list[Event]:
    """Up to `limit` from each listing that concerns the project. No `subject` stands for all."""
    if subject:
        shared = topics.notes_listing(subject, "")
        listings = [shared, *messages.listings(shared)]
    else:
        listings = messages.listings(topics.NOTES)
    own = [listing for listing in listings if overlap(within, listing.rpartition(" ")[2])]
    return [event for listing in own for event in messages.newest(listing, limit)]


def _since(ledgers: Ledgers, since: str, fleet: FleetView) -> Callable[[Event], bool]:
    """Tells whether a note is new. `since` is an age, a date or time, or a note's id."""
    with suppress(BadInput):
        after_s = parse_since(since, fleet.now_s)
        return lambda note: note.time_s > after_s or fleet.now_s - fleet.sightings.event_age_s(note) > after_s
    try:
        match = ledgers.find(since, topics.NOTE)
    except BadInput:
        raise BadInput(
            f"'{one_line(since, 40)}' is no time and no note's id; write 2h, 3d, 2026-07-11 or 2026-07-11T03:30:00Z"
        ) from None
    last = min((event for event in match.events if event.id == match.id), key=lambda each: each.time_s)
    # One that crossed it on the way may not have been here when it was read.
    return lambda note: note.id != last.id and (note.time_s > last.time_s or note.seq >= last.seq)


def _note_views(events: Iterable[Event]) -> list[Note]:
    return [Note(x.id, x.subject, x.writer, x.text, x.ts, x.project) for x in events if isinstance(x, NoteEvent)]
