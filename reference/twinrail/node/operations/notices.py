"""Saying a thing once, whichever machine says it. A notice names marker topics, which every machine can look up.

What happens again and again, such as a peer's outage, is numbered. The notices of one episode name its marker, so
nobody reads more than the latest.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from twinrail.node.transaction import Transaction
from twinrail.protocol.event_types import Notice
from twinrail.protocol.events import logical_order, strings
from twinrail.protocol.mail.letters import MAX_TOPICS_PER_EVENT
from twinrail.protocol.record import Record
from twinrail.quick import sha256
from twinrail.system.local_state import CacheFile, expect

_EPISODE_MARKER = "~episode:"


class Episode(Record):
    subject: str
    number: int = 0
    """0 before the first."""
    notices: Sequence[Notice] = ()
    """Oldest first."""

    @property
    def marker(self) -> str:
        return f"{_EPISODE_MARKER}{digest(self.subject)}:{self.number}"

    def following(self) -> Episode:
        return Episode(self.subject, self.number + 1)

    def notice(self, saying: str, said: Notice) -> Notice:
        """`said` as one of its notices. The same `saying` from two machines makes one letter."""
        return notice_of([self], saying, said)


def notice_of(episodes: Sequence[Episode], saying: str, said: Notice) -> Notice:
    """`said` as a notice of each of these."""
    markers = [each.marker for each in episodes]
    return Notice(topic=digest(f"{' '.join(markers)}:{saying}"), topics=markers, **said.fields)


def latest(tx: Transaction, subjects: Collection[str]) -> dict[str, Episode]:
    """Each subject's latest episode."""
    cache = CacheFile(tx.fleet.state, "episodes", lambda stored: {name: expect(n, int) for name, n in stored.items()})
    hints = cache.read()
    found = {subject: Episode(subject) for subject in subjects}
    trying = [Episode(subject, hints.get(subject, 1)) for subject in subjects]
    while trying:
        tried, trying, topics = trying, [], tx.messages.load([each.marker for each in trying])
        for each in tried:
            if each.marker in topics:
                notices = [x for x in sorted(topics[each.marker], key=logical_order) if isinstance(x, Notice)]
                found[each.subject] = each.replace(notices=notices)
                trying.append(each.following())
            elif each.number > 1 and not found[each.subject].number:
                trying.append(Episode(each.subject, 1))
    reached = {subject: each.number for subject, each in found.items() if each.number}
    if reached.items() - hints.items():
        cache.write({**hints, **reached})
    return found


def is_of_an_episode(notice: Notice) -> bool:
    return any(topic.startswith(_EPISODE_MARKER) for topic in strings(notice.topics))


def tell_human(tx: Transaction, text: str, markers: Sequence[str]) -> None:
    """Markers beyond what one event can name go into notices that say nothing."""
    tx.add(Notice(topic=tx.new_id(), topics=markers[:MAX_TOPICS_PER_EVENT], human=True, text=text))
    for start in range(MAX_TOPICS_PER_EVENT, len(markers), MAX_TOPICS_PER_EVENT):
        tx.add(Notice(topic=tx.new_id(), topics=markers[start : start + MAX_TOPICS_PER_EVENT]))


def ages_s(tx: Transaction, markers: Sequence[str]) -> list[float]:
    """The age of each stored notice that names one of these."""
    return [tx.fleet.sightings.event_age_s(event) for events in tx.messages.load(markers).values() for event in events]


def digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:32]
