"""Sending and reading mail."""

from __future__ import annotations

from twinrail.node import targets
from twinrail.node.results.mail import Sent, message_view
from twinrail.node.site import Verbs
from twinrail.protocol import mail, task
from twinrail.protocol.content import Content
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import MESSAGES, Draft, logical_order
from twinrail.protocol.names import ALL, address

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from twinrail.node.results.mail import Message
    from twinrail.node.site import Site
    from twinrail.protocol.events import Event
    from twinrail.rails.outbox import Outbox

_INBOX_WAIT_S = 60.0
_RECIPIENTS_FRESH_S = 1.0


class MailVerbs(Verbs):
    _recipients: dict[str, tuple[float, list[str]]]

    def send(self, target: str, text: str, *, force: bool = False) -> Sent:
        """Send to `MACHINE`, `MACHINE/agent`, `@capability` or `ALL`, over every rail.

        The message is stored even when every rail is down, and goes out when one returns: see `Sent.rails`.
        `force` sends to a name that is not known here yet.
        """
        return self.send_many([(target, text)], force=force)[0]

    def send_many(self, messages: Iterable[tuple[str, str]], *, force: bool = False) -> list[Sent]:
        """Send (target, text) pairs with one fsync. If one is refused, none is sent."""
        site, drafts = self._site, []
        for target, text in messages:
            content, to = Content(), address(target)
            fields: dict[str, object] = {"to": to, "text": content.text(text, "the message"), "agent": site.agent}
            site.warn_of_secrets(content)
            found = self._recipients_of(to, force)
            if to == ALL or to.startswith("@"):
                fields["recipients"] = [name for name in found if name != site.me]
            drafts.append(Draft("MSG", fields))

        def compose(outbox: Outbox) -> None:
            for draft in drafts:
                outbox.add(MESSAGES, draft)

        outbox = site.send(compose)
        return [Sent(event.id, outbox.rails) for event in outbox.events.get(MESSAGES, ())]

    def read(self, *, peek: bool = False, show: Callable[[list[Message]], object] | None = None) -> list[Message]:
        """This agent's unread mail, oldest first, which is then marked read unless `peek` is set.

        `show` is called with the mail before that. If it raises, or the process dies, the mail stays unread.
        """
        self._site.look(self._site.messages)
        return self._take(peek, show, always=True)

    def watch(
        self,
        timeout_s: float | None = None,
        *,
        peek: bool = False,
        show: Callable[[list[Message]], object] | None = None,
    ) -> list[Message]:
        """As `read`, but waits for mail on every rail. Returns nothing, without calling `show`, once time is up."""
        from twinrail.node.waiting import changes

        for _ in changes(self._site, timeout_s, self._site.messages):
            found = self._take(peek, show, always=False)
            if found:
                return found
        return []

    def _recipients_of(self, target: str, force: bool) -> list[str]:
        """A burst of sends reads the fleet's files once."""
        now_s, (time_s, found) = self._site.clock(), self._recipients.get(target, (float("-inf"), []))
        if not 0 <= now_s - time_s < _RECIPIENTS_FRESH_S:
            found = targets.resolve(self._site, target, force=force)
            if not force:
                self._recipients[target] = now_s, found
        return found

    def _take(self, peek: bool, show: Callable[[list[Message]], object] | None, *, always: bool) -> list[Message]:
        site = self._site
        if peek:
            return _shown(unread(site), show, always)
        # Readers of one inbox take turns, so that each message is shown once. Writers are not held up by this.
        with site.state.named_lock(f"inbox.{site.agent}", _INBOX_WAIT_S):
            if not site.messages.heads_are_current():
                site.messages.refresh()
            letters = unread(site)
            messages = _shown(letters, show, always)
            if letters:
                _mark_read(site, letters)
            return messages


def unread(site: Site) -> list[mail.Letter]:
    me, agent = site.me, site.agent
    try:
        capabilities = site.fleet().members[me].capabilities
    except BadInput as error:
        capabilities = []
        site.warn(f"{error}. Until then, mail to a capability waits")
    found: dict[str, list[mail.Letter]] = {}

    def has_mail(topic: str, events: list[Event]) -> bool:
        marks = mail.read_marks(topic, events)
        letters = mail.letters(topic, events, task.fold(events))
        found[topic] = [x for x in letters if x.reaches(me, agent, capabilities) and (me, agent, x.mark) not in marks]
        return bool(found[topic] or found.pop(topic))

    topics = site.messages.unread(agent, f"read:{agent}:{','.join(sorted(capabilities))}", has_mail)
    return sorted((letter for topic in topics for letter in found[topic]), key=lambda each: logical_order(each.event))


def _shown(letters: list[mail.Letter], show: Callable[[list[Message]], object] | None, always: bool) -> list[Message]:
    messages = [message_view(letter) for letter in letters]
    if show and (messages or always):
        show(messages)
    return messages


def _mark_read(site: Site, letters: list[mail.Letter]) -> None:
    def compose(outbox: Outbox) -> None:
        for draft in mail.receipts(letters, site.agent):
            outbox.add(MESSAGES, draft)

    try:
        site.send(compose, quiet=True)
    except StorageError as error:
        site.warn(f"this mail will be shown again, since it could not be marked read: {error}")
