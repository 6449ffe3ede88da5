"""One inbox: what is unread, and showing it a page at a time."""

from __future__ import annotations

from twinrail.ledger.chains import FOLLOW_UP_TO
from twinrail.node.results.mail import Page, Peek, message_view, stop_view
from twinrail.node.rooms.acting import me, memberships
from twinrail.node.targets import names_in
from twinrail.protocol import mail, task, topics
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import MESSAGES, Damage, logical_order, parse_time
from twinrail.protocol.names import ALL
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from twinrail.node.results.mail import Message
    from twinrail.node.site import Site
    from twinrail.protocol.events import Event
    from twinrail.rails.outbox import Outbox

    Show = Callable[[Page], object]

_INBOX_WAIT_S = 60.0
_COUNT_UP_TO = 10_000
_BEFORE_JOINING_S = 86400.0
_PREVIEWS = 3


class Inbox:
    def __init__(self, site: Site, limit: int | None = None, max_chars: int | None = None) -> None:
        if any(bound is not None and not bound >= 1 for bound in (limit, max_chars)):
            raise BadInput("a page's limit is 1 or more")
        self._site, self._limit, self._max_chars = site, limit or float("inf"), max_chars or float("inf")
        self._enough = _COUNT_UP_TO if limit or max_chars else float("inf")

    def take(self, peek: bool, show: Show | None, *, waiting: bool) -> Page:
        """While `waiting`, an empty page is not shown, and a stop is news to a script too."""
        site = self._site
        take_in(site)
        if peek:
            return self._show(self._unread(waiting), show, waiting)
        # Readers of one inbox take turns, so that each message is shown once. Writers are not held up by this.
        with site.state.named_lock(f"inbox.{site.agent}", _INBOX_WAIT_S):
            if not site.messages.heads_are_current():
                site.messages.refresh()
            unread = self._unread(waiting)
            page = self._show(unread, show, waiting)
            if page:
                self._mark_read([letter for letter, _ in unread[: len(page)]])
            return page

    def peek(self) -> Peek:
        take_in(self._site)
        unread = [message for _, message in self._unread(False)]
        preview = [each.replace(text=one_line(each.text, 80)) for each in unread[:_PREVIEWS]]
        senders = list(dict.fromkeys(each.from_ for each in unread))
        return Peek(len(unread), senders, preview, [stop_view(each.event) for each in self.stops()])

    def unread_in(self, channel: str) -> list[str]:
        """The ids of the newest mail there. A MEMBER event names them, so that leaving loses none."""
        return [each.topic for each in self._letters(self._reader()) if channel in each.to][-_COUNT_UP_TO:]

    def stops(self) -> list[mail.Letter]:
        """The stops in force in this inbox's rooms, read or not."""
        stops, letters = self._site.messages.stops(), []
        rooms = [ALL, *(each.text("to") for each in memberships(self._site, me(self._site)))] if stops else []
        for stop in stops:
            room, why = stop.text("to"), f": {stop.text('text')}" if stop.text("text") else ""
            if room in rooms:
                text = f"{'all agents are' if room == ALL else f'{room} is'} stopped until the human resumes{why}"
                letters.append(mail.Letter(stop.id, "stop", "stop", stop, (room,), text))
        return letters

    def _unread(self, waiting: bool) -> list[tuple[mail.Letter, Message]]:
        site, found = self._site, []
        # Under one lock, so that a channel joined meanwhile cannot have its mail passed over for good.
        with site.state.lock:
            stops = [each for each in self.stops() if self._is_new(each)] if site.agent or waiting else []
            letters = stops + self._letters(self._reader())
        for letter in letters:
            message: Message | None = message_view(letter)
            if message and letter.kind == "handoff":
                from twinrail.node.rooms import handoff

                message = handoff.receive(site, letter.event, message)
            if message:
                found.append((letter, message))
        return found

    def _is_new(self, stop: mail.Letter) -> bool:
        site = self._site
        marks = mail.read_marks(stop.topic, site.messages.load([stop.topic])[stop.topic])
        return (site.me, site.agent, stop.mark) not in marks

    def _reader(self) -> mail.Reader:
        site = self._site
        try:
            capabilities = site.fleet().members[site.me].capabilities
        except BadInput as error:
            capabilities = []
            site.warn(f"{error}. Until then, mail to a capability waits")
        profile = site.messages.current(topics.AGENT + me(site)) if site.agent else None
        try:
            since_s = parse_time(profile.text("since")) - _BEFORE_JOINING_S if profile else 0.0
        except Damage:
            since_s = 0.0
        members = site.messages.currents(f"{topics.MEMBER}{me(site)} ")
        return mail.Reader(site.me, site.agent, capabilities, members, since_s)

    def _letters(self, reader: mail.Reader) -> list[mail.Letter]:
        found: dict[str, list[mail.Letter]] = {}

        def has_mail(topic: str, events: list[Event]) -> bool:
            marks = mail.read_marks(topic, events)
            letters = mail.letters(topic, events, task.fold(events))
            found[topic] = [
                x for x in letters if reader.gets(x) and (reader.machine, reader.agent, x.mark) not in marks
            ]
            return bool(found[topic] or found.pop(topic))

        # Joining never makes mail of what is already here, so the name need not tell the channels.
        name = f"read:{reader.agent}:{','.join(sorted(reader.capabilities))}"
        unread = self._site.messages.unread(reader.agent, name, has_mail, self._enough)
        return sorted((letter for topic in unread for letter in found[topic]), key=_oldest_first)

    def _show(self, unread: list[tuple[mail.Letter, Message]], show: Show | None, waiting: bool) -> Page:
        page, chars = Page(), 0
        for _, message in unread:
            chars += len(message.text)
            if page and (len(page) >= self._limit or chars > self._max_chars):
                break
            page.append(message)
        page.more = len(unread) - len(page)
        if show and (page or not waiting):
            show(page)
        return page

    def _mark_read(self, letters: list[mail.Letter]) -> None:
        site = self._site

        def compose(outbox: Outbox) -> None:
            for draft in mail.receipts(letters, site.agent):
                outbox.add(MESSAGES, draft)

        try:
            site.send(compose, quiet=True)
        except StorageError as error:
            site.warn(f"this mail will be shown again, since it could not be marked read: {error}")


def _oldest_first(letter: mail.Letter) -> tuple[object, ...]:
    """One absurd `seq` uses up the Lamport clock. From there on, the stamps order the mail."""
    event = letter.event
    return (FOLLOW_UP_TO, event.time_s, event.n) if event.seq >= FOLLOW_UP_TO else logical_order(event)


def take_in(site: Site) -> None:
    """Make events of the mail that is none yet: entries on the board, and word of a lost claim."""
    names = names_in(site)
    try:
        if any(name[:6].lower() == "inbox-" for name in names):
            from twinrail.node.rooms import board_in

            board_in.take_in(site, names)
        if len(site.messages.newest(topics.CLAIMS, 2, above=site.clock())) > 1:
            from twinrail.node.rooms import claims

            claims.tell_losers(site)
    except StorageError as error:
        site.warn(f"some mail waits: {error}")
