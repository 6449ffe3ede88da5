"""Reading mail: what an inbox has not read, shown a page at a time and then marked read; and waiting for more.

With `pending`, duties are read in the same way. Without it they are neither shown nor used up.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.sightings import answers_since_s
from twinrail.ledger.index.unread import COUNT_UP_TO, Backlog
from twinrail.ledger.ledger import Ledger
from twinrail.node.context import Context
from twinrail.node.heartbeat import BUSY, IDLE
from twinrail.node.mail import handoff
from twinrail.node.mail.views import Message, Page, Peek, message_view, stop_view
from twinrail.node.rooms import directory
from twinrail.node.waiting import Until, changes
from twinrail.protocol.decisions.letters import Listener
from twinrail.protocol.errors import BadInput
from twinrail.protocol.event_types import StopEvent
from twinrail.protocol.events import LEDGERS, MESSAGES, Event
from twinrail.protocol.mail.letters import Letter, Reader, marks_read_by, receipts
from twinrail.protocol.names import ALL, inbox
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.system.files import look_again

Show = Callable[[Page], object]

_INBOX_WAIT_S = 60.0
_PREVIEWS = 3
_FIRST_TRY_LETTERS = 32


class Inbox:
    """Its callers hold the state lock, so that a channel joined meanwhile cannot have its mail passed over for good."""

    def __init__(self, messages: Ledger, agent: str, fleet: FleetView, within: str) -> None:
        self._messages, self._agent, self._fleet, self._within = messages, agent, fleet, within
        self._name = inbox(messages.machine, agent)

    def unread(self, limit: int | None, *, with_stops: bool = False, duties: Backlog | None = None) -> Backlog:
        """The oldest letters, or with no limit all of them. Stops and then `duties` come first, on top of the limit.

        `duties` are those of decisions. Those of tasks come with them, among the mail.
        """
        # Also of the channels that it has left, which name the mail that it keeps.
        memberships = directory.memberships(self._messages, self._name)
        joining = directory.joining(self._messages, self._agent, self._fleet)
        reader = Reader(
            self._messages.machine,
            self._agent,
            self._capabilities(),
            memberships,
            joining,
            self._is_misdated,
            self._within,
            with_duties=duties is not None,
        )
        mail = self._messages.unread(reader, " ".join(each.hash for each in memberships), limit)
        stops = [stop for stop in self.stops() if not self._has_read(stop)] if with_stops else []
        first = Backlog(stops, Counter(stop.sender for stop in stops))
        return first + duties + mail if duties else first + mail

    def duties(self, decisions: Ledger, limit: int | None) -> Backlog:
        """The oldest letters of decisions."""
        # An answer is passed over for good if the mark of the agent that asked is not known by then.
        if not self._messages.heads_are_current():
            self._messages.refresh()
        joining = directory.joining(self._messages, self._agent, self._fleet)
        since_s = max(joining.since_s, answers_since_s(self._fleet.state, self._fleet.now_s))
        listener = Listener(self._messages.machine, self._agent, self._within, since_s)
        return decisions.unread_duties(listener, self._messages, limit)

    def unread_in(self, channel: str) -> list[str]:
        """The ids of the newest mail there. A MEMBER event names them, so that leaving loses none."""
        return [each.topic for each in self.unread(None).letters if channel in each.to][-COUNT_UP_TO:]

    def stops(self) -> list[Letter]:
        """The stops in force in this inbox's rooms, read or not."""
        stops = directory.stops(self._messages)
        rooms = [ALL, *directory.channels_of(self._messages, self._name)] if stops else []
        return [_stop_letter(stop) for stop in stops if stop.to in rooms]

    def _is_misdated(self, event: Event) -> bool:
        return self._fleet.sightings.is_misdated(event)

    def _has_read(self, letter: Letter) -> bool:
        events = self._messages.events_of(letter.topic)
        return letter.mark in marks_read_by(self._messages.machine, self._agent, letter.topic, events)

    def _capabilities(self) -> Sequence[str]:
        try:
            return self._fleet.own_capabilities
        except BadInput as error:
            self._fleet.warn(f"{error}. Until then, mail to a capability waits")
            return []


def _stop_letter(stop: StopEvent) -> Letter:
    who = "all agents are" if stop.to == ALL else f"{stop.to} is"
    why = f": {stop.text}" if stop.text else ""
    return Letter(stop.id, "stop", "stop", stop, (stop.to,), f"{who} stopped until the human resumes{why}")


class Bounds:
    """What a page may hold, and how much. It always holds one whole message."""

    def __init__(self, limit: int | None, max_chars: int | None, pending: bool) -> None:
        if any(bound is not None and not bound >= 1 for bound in (limit, max_chars)):
            raise BadInput("a page's limit is 1 or more")
        self._limit, self._max_chars = limit or float("inf"), max_chars or float("inf")
        self.pending, self.ledgers = pending, LEDGERS if pending else (MESSAGES,)
        self.first_try = int(min(self._limit, _FIRST_TRY_LETTERS)) + 1 if limit or max_chars else None
        """How many letters to fetch at first: one more than a page is likely to hold. None for all."""

    def page(self, messages: Sequence[Message]) -> Page:
        page, chars = Page(), 0
        for message in messages:
            chars += len(message.text)
            if page and (len(page) >= self._limit or chars > self._max_chars):
                break
            page.append(message)
        return page


class Unread(Record):
    page: Page
    letters: list[Letter]
    """Those on the page."""
    senders: list[str]
    """Of all that is unread."""


def read(
    context: Context, peek: bool, show: Show | None, limit: int | None, max_chars: int | None, pending: bool
) -> Page:
    bounds = Bounds(limit, max_chars, pending)
    context.finish()
    context.refresh(*bounds.ledgers)
    page = _take(context, bounds, peek, show, waiting=False).page
    if not peek:
        context.writer.beat(BUSY)
    return page


def wait_for_mail(
    context: Context, timeout_s: float | None, peek: bool, show: Show | None, bounds: Bounds, until: Until
) -> Unread:
    context.finish()
    for _ in changes(context, timeout_s, *(context.ledgers.by_name[name] for name in bounds.ledgers), until=until):
        if until():
            return Unread(Page(), [], [])
        if (found := _look(context, bounds, peek, show)).page:
            return found
    page = Page(map(message_view, _inbox(context).stops() if context.agent else ()))
    if page and show:
        show(page)
    return Unread(page, [], [])


def stream(context: Context, timeout_s: float | None, until: Until, wake: Until = bool) -> Iterator[Message | None]:
    """None when there is nothing. A letter is marked read when the next is asked for, and no lock is held till then."""
    bounds, found = Bounds(1, None, pending=True), Unread(Page(), [], [])

    def may_have_more() -> bool:
        return bool(found.page) or wake()

    context.finish()
    for _ in changes(context, timeout_s, *context.ledgers, until=until, wake=may_have_more):
        if until():
            return
        found = _look(context, bounds, True, None)
        yield found.page[0] if found.page else None
        if found.letters:
            _mark_read(context, found.letters)  # If it only warned, the letter would come again at once, for ever.


def _look(context: Context, bounds: Bounds, peek: bool, show: Show | None) -> Unread:
    """One look of a wait."""
    found = _take(context, bounds, peek, show, waiting=True)
    context.writer.beat(BUSY if found.page else IDLE)
    return found


def peek(context: Context, pending: bool) -> Peek:
    bounds = Bounds(_PREVIEWS, None, pending)
    context.finish()
    context.refresh(*bounds.ledgers)
    return _peek(context, bounds)


def peeks(context: Context, timeout_s: float, until: Until) -> Iterator[Peek]:
    """For an idle agent: at once, and then whenever it may differ. What it leaves unread does not end the wait."""
    for _ in changes(context, timeout_s, *context.ledgers, until=until):
        if until():
            return
        yield _peek(context, Bounds(_PREVIEWS, None, pending=True))
        context.writer.beat(IDLE)


def _peek(context: Context, bounds: Bounds) -> Peek:
    take_in(context)
    unread = _unread(context, bounds, with_stops=bool(context.agent))
    preview = [each.replace(text=one_line(each.text, 80)) for each in unread.page]
    stops = [stop_view(each.event) for each in _inbox(context).stops()]
    return Peek(len(preview) + unread.page.more, unread.senders, preview, stops)


def take_in(context: Context) -> None:
    """Make events of the mail that is none yet: entries on the board, tasks whose wait is over, and a lost claim."""
    context.take_in_board()
    context.advance_plans()
    with context.writer.in_passing("some mail waits"):
        if directory.settled_claims(context.messages, context.fleet())[1]:
            with context.write(MESSAGES, fresh=True) as tx:
                tx.add(*directory.lost_claims(tx))


def _take(context: Context, bounds: Bounds, peek: bool, show: Show | None, *, waiting: bool) -> Unread:
    """While `waiting`, an empty page is not shown, and a stop is news to a script too."""

    def show_unread() -> Unread:
        unread = _unread(context, bounds, with_stops=bool(context.agent) or waiting)
        if show and (unread.page or not waiting):
            show(unread.page)
        return unread

    take_in(context)
    if peek:
        return show_unread()
    # Readers of one inbox take turns, so that each message is shown once. Writers are not held up by this.
    with context.state.named_lock(f"inbox.{context.agent}", _INBOX_WAIT_S).if_possible():
        if not context.messages.heads_are_current():
            context.messages.refresh()
        shown = show_unread()
        if shown.letters:
            mark_shown(context, shown.letters)
        return shown


def _unread(context: Context, bounds: Bounds, *, with_stops: bool) -> Unread:
    """It fetches ever more letters, until the page is full and one is left over."""
    own, wanted = _inbox(context), bounds.first_try
    while True:
        with context.state.lock.if_possible():
            duties = own.duties(context.decisions, wanted) if bounds.pending else None
            backlog = own.unread(wanted, with_stops=with_stops, duties=duties)
        ready = {letter: message for letter in backlog.letters if (message := _message(context, letter))}
        if len(ready) < len(backlog.letters):
            look_again()  # What is kept back may wait for a rail, or for a time.
        page = bounds.page(list(ready.values()))
        if len(page) < len(ready) or wanted is None or wanted >= backlog.count:
            break
        wanted *= 4
    senders = backlog.senders - Counter(letter.sender for letter in backlog.letters if letter not in ready)
    page.more = sum(senders.values()) - len(page)
    return Unread(page, list(ready)[: len(page)], list(senders))


def _inbox(context: Context) -> Inbox:
    return Inbox(context.messages, context.agent, context.fleet(), context.within)


def _message(context: Context, letter: Letter) -> Message | None:
    """None for what is not to be shown yet: a held task, a handoff without its file, or a loss that is none."""
    if directory.is_unfounded(context.messages, letter.event):
        return None
    if letter.offer:
        more = context.briefing(letter.offer)
        return None if more is None else message_view(letter).replace(text=letter.text + more)
    if letter.kind == "handoff":
        return handoff.receive(context.fleet(), context.folder, context.bus.full_rails, context.agent, letter)
    return message_view(letter)


def mark_shown(context: Context, letters: Sequence[Letter]) -> None:
    with context.writer.in_passing("this mail will be shown again, since it could not be marked read"):
        _mark_read(context, letters)


def _mark_read(context: Context, letters: Sequence[Letter]) -> None:
    with context.write(quiet=True) as tx:
        tx.add(*receipts(letters, context.agent))
