"""One inbox: what is unread, and showing it a page at a time."""

from __future__ import annotations

from twinrail.ledger.index.chains import FOLLOW_UP_TO
from twinrail.node.mail.targets import names_in
from twinrail.node.mail.views import Page, Peek, message_view, stop_view
from twinrail.node.rooms import directory
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.event_types import Member
from twinrail.protocol.events import MESSAGES, Damage, logical_order, parse_time
from twinrail.protocol.filing import letters_of
from twinrail.protocol.mail import letters as mail
from twinrail.protocol.names import ALL
from twinrail.protocol.tasks import state as task
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from twinrail.node.context import Context
    from twinrail.node.mail.views import Message
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.events import Event

    Show = Callable[[Page], object]

_INBOX_WAIT_S = 60.0
_COUNT_UP_TO = 10_000
_BEFORE_JOINING_S = 86400.0
_PREVIEWS = 3


class Inbox:
    def __init__(self, context: Context, limit: int | None = None, max_chars: int | None = None) -> None:
        if any(bound is not None and not bound >= 1 for bound in (limit, max_chars)):
            raise BadInput("a page's limit is 1 or more")
        self._context, self._limit, self._max_chars = context, limit or float("inf"), max_chars or float("inf")
        self._enough = _COUNT_UP_TO if limit or max_chars else float("inf")

    def take(self, peek: bool, show: Show | None, *, waiting: bool) -> Page:
        """While `waiting`, an empty page is not shown, and a stop is news to a script too."""
        context = self._context
        take_in(context)
        if peek:
            return self._show(self._unread(waiting), show, waiting)
        # Readers of one inbox take turns, so that each message is shown once. Writers are not held up by this.
        with context.state.named_lock(f"inbox.{context.agent}", _INBOX_WAIT_S).if_possible():
            if not context.messages.heads_are_current():
                context.messages.refresh()
            unread = self._unread(waiting)
            page = self._show(unread, show, waiting)
            if page:
                self._mark_read([letter for letter, _ in unread[: len(page)]])
            return page

    def peek(self) -> Peek:
        take_in(self._context)
        unread = [message for _, message in self._unread(False)]
        preview = [each.replace(text=one_line(each.text, 80)) for each in unread[:_PREVIEWS]]
        senders = list(dict.fromkeys(each.from_ for each in unread))
        return Peek(len(unread), senders, preview, [stop_view(each.event) for each in self.stops()])

    def unread_in(self, channel: str) -> list[str]:
        """The ids of the newest mail there. A MEMBER event names them, so that leaving loses none."""
        return [each.topic for each in self._letters(self._reader()) if channel in each.to][-_COUNT_UP_TO:]

    def stops(self) -> list[mail.Letter]:
        """The stops in force in this inbox's rooms, read or not."""
        stops, letters = self._context.messages.stops(), []
        rooms = [ALL, *directory.channels_of(self._context.messages, self._context.inbox)] if stops else []
        for stop in stops:
            room, why = stop.legacy_text("to"), f": {stop.text}" if stop.text else ""
            if room in rooms:
                text = f"{'all agents are' if room == ALL else f'{room} is'} stopped until the human resumes{why}"
                letters.append(mail.Letter(stop.id, "stop", "stop", stop, (room,), text))
        return letters

    def _unread(self, waiting: bool) -> list[tuple[mail.Letter, Message]]:
        context, found = self._context, []
        # Under one lock, so that a channel joined meanwhile cannot have its mail passed over for good.
        with context.state.lock.if_possible():
            stops = [each for each in self.stops() if self._is_new(each)] if context.agent or waiting else []
            letters = stops + self._letters(self._reader())
            letters = [each for each in letters if not directory.is_unfounded(context.messages, each.event)]
        for letter in letters:
            message: Message | None = message_view(letter)
            if message and letter.kind == "handoff":
                from twinrail.node.mail import handoff

                message = handoff.receive(context, letter.event, message)
            if message:
                found.append((letter, message))
        return found

    def _is_new(self, stop: mail.Letter) -> bool:
        context = self._context
        marks = mail.read_marks(stop.topic, context.messages.load([stop.topic])[stop.topic])
        return (context.machine, context.agent, stop.mark) not in marks

    def _reader(self) -> mail.Reader:
        context = self._context
        try:
            capabilities = context.fleet().members[context.machine].capabilities
        except BadInput as error:
            capabilities = []
            context.warn(f"{error}. Until then, mail to a capability waits")
        profile = context.messages.current(topics.AGENT + context.inbox) if context.agent else None
        try:
            since_s = parse_time(profile.legacy_text("since")) - _BEFORE_JOINING_S if profile else 0.0
        except Damage:
            since_s = 0.0
        members = context.messages.currents(f"{topics.MEMBER}{context.inbox} ")
        return mail.Reader(
            context.machine,
            context.agent,
            capabilities,
            [each for each in members if isinstance(each, Member)],
            since_s,
        )

    def _letters(self, reader: mail.Reader) -> list[mail.Letter]:
        found: dict[str, list[mail.Letter]] = {}

        def has_mail(topic: str, events: list[Event]) -> bool:
            marks = mail.read_marks(topic, events)
            letters = letters_of(topic, events, task.fold(events))
            found[topic] = [
                x for x in letters if reader.gets(x) and (reader.machine, reader.agent, x.mark) not in marks
            ]
            return bool(found[topic] or found.pop(topic))

        # Joining never makes mail of what is already here, so the name need not tell the channels.
        name = f"read:{reader.agent}:{','.join(sorted(reader.capabilities))}"
        unread = self._context.messages.unread(reader.agent, name, has_mail, self._enough)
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
        context = self._context

        def compose(tx: Transaction) -> None:
            for draft in mail.receipts(letters, context.agent):
                tx.add(draft)

        try:
            context.legacy_send(compose, quiet=True)
        except StorageError as error:
            context.warn(f"this mail will be shown again, since it could not be marked read: {error}")


def _oldest_first(letter: mail.Letter) -> tuple[object, ...]:
    """One absurd `seq` uses up the Lamport clock. From there on, the stamps order the mail."""
    event = letter.event
    return (FOLLOW_UP_TO, event.time_s, event.n) if event.seq >= FOLLOW_UP_TO else logical_order(event)


def take_in(context: Context) -> None:
    """Make events of the mail that is none yet: entries on the board, and word of a lost claim."""
    names = names_in(context)
    try:
        if any(name[:6].lower() == "inbox-" for name in names):
            from twinrail.node.mail import board as board_in

            board_in.take_in(context, names)
        if directory.claims_clash(context.messages, context.clock()):
            with context.write(MESSAGES, fresh=True) as tx:
                tx.add(*directory.lost_claims(tx))
    except StorageError as error:
        context.warn(f"some mail waits: {error}")


def read(
    context: Context, peek: bool, show: Callable[[Page], object] | None, limit: int | None, max_chars: int | None
) -> Page:

    inbox = Inbox(context, limit, max_chars)
    context.refresh(MESSAGES)
    page = inbox.take(peek, show, waiting=False)
    if not peek:
        context.writer.beat("busy")
    return page


def watch(
    context: Context,
    timeout_s: float | None,
    peek: bool,
    show: Callable[[Page], object] | None,
    limit: int | None,
    max_chars: int | None,
    until: Callable[[], bool],
) -> Page:
    from twinrail.node.waiting import changes

    inbox = Inbox(context, limit, max_chars)
    for _ in changes(context, timeout_s, context.messages, until=until):
        if until():
            return Page()
        if found := inbox.take(peek, show, waiting=True):
            context.writer.beat("busy")
            return found
        context.writer.beat("idle")
    found = Page(map(message_view, inbox.stops() if context.agent else ()))
    if found and show:
        show(found)
    return found


def peek(context: Context) -> Peek:

    context.refresh(MESSAGES)
    return Inbox(context, limit=1).peek()
