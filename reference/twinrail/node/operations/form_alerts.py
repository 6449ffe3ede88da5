"""Passing on the forms of machines that have no alert channel."""

from __future__ import annotations

from twinrail.node.operations.views import Action
from twinrail.protocol.events import founder, legacy_draft
from twinrail.protocol.mail.letters import author
from twinrail.protocol.text import one_line, short
from twinrail.protocol.topics import FORM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.context import Context
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.events import Event

_FORMS_PER_NOTICE = 5


def pass_on(context: Context, tx: Transaction | None) -> list[Action]:
    """At most one message a tick. It names marker topics, so every machine can tell that it was sent."""
    forms = (founder(topic, events) for topic, events in context.messages.select(FORM, only_open=True))
    unheard = {f"~nudged:{form.hash[:16]}": form for form in forms if form and form.flag("unheard")}
    told = context.messages.load(list(unheard)) if unheard else {}
    new = sorted(unheard.keys() - told.keys(), key=lambda name: (unheard[name].time_s, name))[:_FORMS_PER_NOTICE]
    lines = {unheard[name].id: _line(unheard[name]) for name in new}
    if new and tx:
        text = f"{'; '.join(lines.values())} (see `twinrail forms`)"
        tx.add(legacy_draft("NOTICE", {"topic": context.new_id(), "topics": new, "human": True, "text": text}))
    return [Action(name, "alert", line) for name, line in lines.items()]


def _line(form: Event) -> str:
    return f'#{one_line(short(form.id), 40)} {one_line(author(form), 60)} asks "{one_line(form.text, 100)}"'
