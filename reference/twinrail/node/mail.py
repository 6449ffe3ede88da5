"""Sending and reading mail."""

from __future__ import annotations

from twinrail.node.results.mail import Page, Sent, message_view
from twinrail.node.site import Verbs
from twinrail.protocol.events import MESSAGES
from twinrail.protocol.names import address

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from twinrail.node.results.mail import Peek
    from twinrail.node.sending import Audience

_RECIPIENTS_FRESH_S = 1.0


class MailVerbs(Verbs):
    _recipients: dict[str, tuple[float, Audience]]

    def send(self, target: str, text: str, *, force: bool = False, human: bool = False) -> Sent:
        """Send to `MACHINE`, `MACHINE/agent`, an agent's name, `@capability`, `#channel` or `ALL`, over every rail.

        The message is stored even when every rail is down, and goes out when one returns: see `Sent.rails`.
        `force` sends to a name that is not known here yet. `human` says that a person speaks, not a script.
        """
        return self.send_many([(target, text)], force=force, human=human)[0]

    def send_many(self, messages: Iterable[tuple[str, str]], *, force: bool = False, human: bool = False) -> list[Sent]:
        """Send (target, text) pairs with one fsync. If one is refused, none is sent."""
        from twinrail.node import sending
        from twinrail.protocol.content import Content

        site, drafts = self._site, []
        if human:
            from twinrail.node.callers import refuse_agents

            refuse_agents(site)
        for target, text in messages:
            content, to = Content(), address(target)
            text = content.text(text, "the message")
            site.warn_of_secrets(content)
            drafts.append(sending.message(site, self._audience(to, force), text, human=human))
        outbox = sending.send(site, drafts, look=human)
        return [Sent(event.id, outbox.rails) for event in outbox.events.get(MESSAGES, ())]

    def read(
        self,
        *,
        peek: bool = False,
        show: Callable[[Page], object] | None = None,
        limit: int | None = None,
        max_chars: int | None = None,
    ) -> Page:
        """This agent's unread mail, oldest first, which is then marked read unless `peek` is set.

        `show` is called with the mail before that. If it raises, or the process dies, the mail stays unread.
        `limit` and `max_chars` bound the page, which always holds one whole message; the rest stays unread.
        """
        from twinrail.node.inbox import Inbox

        inbox = Inbox(self._site, limit, max_chars)
        self._site.look(self._site.messages)
        page = inbox.take(peek, show, waiting=False)
        if not peek:
            self._beat("busy")
        return page

    def watch(
        self,
        timeout_s: float | None = None,
        *,
        peek: bool = False,
        show: Callable[[Page], object] | None = None,
        limit: int | None = None,
        max_chars: int | None = None,
        until: Callable[[], bool] = bool,
    ) -> Page:
        """As `read`, but waits on every rail for mail or a stop. Ends early, with nothing, once `until` is true.

        When time is up it returns nothing, without calling `show`. An agent that is stopped gets the stop again.
        """
        from twinrail.node.inbox import Inbox
        from twinrail.node.waiting import changes

        site, inbox = self._site, Inbox(self._site, limit, max_chars)
        for _ in changes(site, timeout_s, site.messages, until=until):
            if until():
                return Page()
            if found := inbox.take(peek, show, waiting=True):
                self._beat("busy")
                return found
            self._beat("idle")
        found = Page(map(message_view, inbox.stops() if site.agent else ()))
        if found and show:
            show(found)
        return found

    def peek(self) -> Peek:
        """How much mail waits, and from whom. Nothing is marked read."""
        from twinrail.node.inbox import Inbox

        self._site.look(self._site.messages)
        return Inbox(self._site, limit=1).peek()

    def _beat(self, state: str) -> None:
        if self._site.agent:
            from twinrail.node.rooms import pulse

            pulse.beat(self._site, state)

    def _audience(self, target: str, force: bool) -> Audience:
        """A burst of sends reads the fleet's files once."""
        now_s, kept = self._site.clock(), self._recipients.get(target)
        if kept and 0 <= now_s - kept[0] < _RECIPIENTS_FRESH_S:
            return kept[1]
        from twinrail.node.sending import audience

        found = audience(self._site, target, force=force)
        if not force and found.to == target and target[0] != "#":
            self._recipients[target] = now_s, found
        return found
