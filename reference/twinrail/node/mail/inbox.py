"""One inbox: what it listens to, the stops that bind it, and what it has not read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from twinrail.fleet.fleet import Fleet
from twinrail.ledger.index.unread import COUNT_UP_TO, Backlog
from twinrail.ledger.ledger import Ledger
from twinrail.node.rooms import directory
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput
from twinrail.protocol.event_types import Member, StopEvent
from twinrail.protocol.events import Damage, parse_time
from twinrail.protocol.mail.letters import Letter, Reader, read_marks
from twinrail.protocol.names import ALL, inbox

_BEFORE_JOINING_S = 86400.0


class Inbox:
    """Its callers hold the state lock, so that a channel joined meanwhile cannot have its mail passed over for good."""

    def __init__(self, messages: Ledger, agent: str, fleet: Fleet) -> None:
        self._messages, self._agent, self._fleet = messages, agent, fleet
        self._name = inbox(messages.machine, agent)

    def unread(self, limit: int | None, *, with_stops: bool = False) -> Backlog:
        """The oldest letters, or with no limit all of them. Stops come first, and on top of the limit."""
        memberships, since_s = self._memberships(), self._since_s()
        reader = Reader(self._messages.machine, self._agent, self._capabilities(), memberships, since_s)
        mail = self._messages.unread(reader, " ".join([str(since_s), *(each.hash for each in memberships)]), limit)
        stops = [stop for stop in self.stops() if not self._has_read(stop)] if with_stops else []
        return Backlog(stops + mail.letters, Counter(stop.sender for stop in stops) + mail.senders)

    def unread_in(self, channel: str) -> list[str]:
        """The ids of the newest mail there. A MEMBER event names them, so that leaving loses none."""
        return [each.topic for each in self.unread(None).letters if channel in each.to][-COUNT_UP_TO:]

    def stops(self) -> list[Letter]:
        """The stops in force in this inbox's rooms, read or not."""
        stops = [each for each in self._messages.stops() if isinstance(each, StopEvent)]
        rooms = [ALL, *directory.channels_of(self._messages, self._name)] if stops else []
        return [_stop_letter(stop) for stop in stops if stop.to in rooms]

    def _has_read(self, letter: Letter) -> bool:
        marks = read_marks(letter.topic, self._messages.load([letter.topic])[letter.topic])
        return (self._messages.machine, self._agent, letter.mark) in marks

    def _memberships(self) -> list[Member]:
        """Also of the channels that it has left, which name the mail that it keeps."""
        return [each for each in self._messages.currents(f"{topics.MEMBER}{self._name} ") if isinstance(each, Member)]

    def _capabilities(self) -> Sequence[str]:
        try:
            return self._fleet.members[self._messages.machine].capabilities
        except BadInput as error:
            self._fleet.warn(f"{error}. Until then, mail to a capability waits")
            return []

    def _since_s(self) -> float:
        """An agent gets what was said to everybody from a day before it first joined."""
        profile = directory.profile(self._messages, self._name) if self._agent else None
        try:
            return parse_time(profile.since) - _BEFORE_JOINING_S if profile else 0.0
        except Damage:
            return 0.0


def _stop_letter(stop: StopEvent) -> Letter:
    who = "all agents are" if stop.to == ALL else f"{stop.to} is"
    why = f": {stop.text}" if stop.text else ""
    return Letter(stop.id, "stop", "stop", stop, (stop.to,), f"{who} stopped until the human resumes{why}")
