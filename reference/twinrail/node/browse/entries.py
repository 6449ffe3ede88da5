"""A topic as one entry of the transcript or of a search, and the cursor that names a place among entries."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.ledger.ledger import Ledger, ListKey
from twinrail.node.browse.views import Said
from twinrail.node.mail.views import message_status
from twinrail.node.tasks.views import receipts
from twinrail.protocol import topics
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import BadInput
from twinrail.protocol.event_types import NoteEvent, ReviewEvent, StopEvent
from twinrail.protocol.events import Event, founder, is_id
from twinrail.protocol.mail import letters as mail
from twinrail.protocol.names import ALL, HUMAN, address, is_group
from twinrail.protocol.rooms import forms
from twinrail.protocol.rooms.pace import lifted_by
from twinrail.protocol.tasks.state import TaskState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import SaidKind, SaidStatus

MAX_PAGE = 1000


def of_task(state: TaskState) -> Said:
    said = _entry(state.id, "task", state.task, state.task.to, state.status)
    return said.replace(receipts=receipts(state, state.work) if state.work else [])


def of_result(state: TaskState, ending: Event) -> Said:
    """How a task ended. If that was with a review, the result is still what there is to read."""
    event = (isinstance(ending, ReviewEvent) and state.result) or ending
    said = _entry(state.id, "result", event, state.sender, state.status)
    return said.replace(ts=ending.ts, project=state.task.project)


def of_decision(state: DecisionState) -> Said:
    root, position = state.root.event, state.position
    return Said(state.id, "", "decision", root.writer, ALL, position.text, root.ts, state.status, project=root.project)


def of_message(kind: str, topic: str, events: Sequence[Event]) -> Said:
    """Also of a form, a stop or a note."""
    first = None if kind == topics.MESSAGE else founder(topic, events)
    if kind == topics.FORM:
        form = forms.fold_form(topic, events)
        return _entry(topic, "form", form.form, HUMAN, form.status)
    if isinstance(first, StopEvent):
        return _entry(topic, "stop", first, first.to, "lifted" if lifted_by(events) else "stopped")
    if isinstance(first, NoteEvent):
        return _entry(topic, "note", first, first.subject, "").replace(conversation="")
    letter, status = mail.first_letter(topic, events), message_status(topic, events)
    said = _entry(
        topic, mail.spoken_kind(letter.event), letter.event, letter.to[0] if letter.to else HUMAN, status.status
    )
    return said.replace(to=status.to or HUMAN, receipts=status.receipts)


def with_successors(decisions: Ledger, entries: Sequence[Said]) -> list[Said]:
    names = [each.id for each in entries if each.kind == topics.DECISION]
    newer = decisions.successors(names) if names else {}
    return [x.replace(superseded_by=newer[x.id]) if x.kind == topics.DECISION and x.id in newer else x for x in entries]


def _entry(topic: str, kind: SaidKind, event: Event, to: str, status: SaidStatus) -> Said:
    sender = event.origin or event.writer
    conversation = mail.conversation(sender, to)
    return Said(
        topic, conversation, kind, sender, to, event.text, event.ts, status, (), event.from_board, event.project
    )


# What a caller asks for


def conversation_name(given: str) -> str:
    if given.strip().upper() == HUMAN:
        return HUMAN
    names = [address(word) for word in given.split()]
    if len(names) == 1 and is_group(names[0]):
        return names[0]
    if len(names) != 2 or any(map(is_group, names)):
        raise BadInput("a conversation is #channel, @capability, ALL, HUMAN, or the two who talk, as in HUB/api LAPTOP")
    return mail.conversation(*names)


def is_for_the_human(said: Said, machine: str) -> bool:
    """The human has no inbox, and speaks as their machine. So that is where a reply goes."""
    return said.to == HUMAN or (said.to == machine and said.kind != "task")


def check_limit(limit: int) -> None:
    if type(limit) is not int or not 0 < limit <= MAX_PAGE:
        raise BadInput(f"a page holds 1 to {MAX_PAGE} entries")


def cursor_at(place: ListKey) -> str:
    return f"{place.time_s!r}_{place.topic}"


def place_of(cursor: str | None) -> ListKey:
    """With no cursor, a place above the newest entry."""
    if not cursor:
        return ListKey(float("inf"), "")
    number, _, topic = cursor.partition("_")
    try:
        time_s = float(number)
    except ValueError:
        time_s = -1.0
    if not (time_s >= 0 and is_id(topic)):
        raise BadInput("that is not a place in the transcript; give the `older` value of the page before")
    return ListKey(time_s, topic)
