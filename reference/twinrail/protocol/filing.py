"""How the events of the message ledger group into topics, and what the index keeps of each."""

from __future__ import annotations

from twinrail.protocol import topics as t
from twinrail.protocol.event_types import ClaimEvent, FormEvent, StopEvent
from twinrail.protocol.events import founder, is_id
from twinrail.protocol.mail import letters as mail
from twinrail.protocol.names import HUMAN, is_name, machine_of
from twinrail.protocol.rooms import claims, forms
from twinrail.protocol.rooms import letters as room_letters
from twinrail.protocol.rooms.pace import lifted_by
from twinrail.protocol.tasks import state as task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.protocol.events import Event
    from twinrail.protocol.topics import Summary

_MARKED = frozenset(("turn", "human", "board", "entry"))
_MARKERS = ("~said:", "~to:", "~post:", "~entry:", t.UNHEARD_MARKER)
_MAX_SHELF_CHARS = 400


def topics_of(event: Event) -> Sequence[str]:
    """An event is a topic of its own unless it names one in `topic`, or several in `topics`."""
    fields = event.fields
    if event.type == "MSG" and _MARKED.isdisjoint(fields):
        return (event.id,)
    if event.type in ("MSG", "TASK") or ("topic" not in fields and "topics" not in fields):
        return (event.id, *_markers(event))
    several = fields.get("topics")
    # Nearly all name one topic, and a first read meets them by the hundred thousand.
    if type(several) is dict and len(several) == 1 and "topic" not in fields:
        (only,) = several
    else:
        only = fields.get("topic") if several is None else None
    if type(only) is str and is_id(only):
        return (only, *_markers(event))
    named = [fields.get("topic"), *(several if isinstance(several, (list, dict)) else ())]
    usable = [topic for topic in named[: mail.MAX_TOPICS_PER_EVENT + 1] if type(topic) is str and is_id(topic)]
    return [*(dict.fromkeys(usable) or (event.id,)), *_markers(event)]


def _markers(event: Event) -> list[str]:
    fields, found = event.fields, []
    if event.type == "TASK":
        found.append(f"~said:{event.id}")
    if event.type in ("MSG", "TASK") and ("turn" in fields or "human" in fields):
        found.append(f"~to:{event.id}")
    if "board" in fields:
        found.append(f"~post:{event.id}")
    if "entry" in fields and is_id(event.entry):
        found.append(entry_marker(event.actor, event.entry))
    return found


def entry_marker(machine: str, entry: str) -> str:
    """The topic of the events that a machine has made of one entry on the board."""
    return f"~entry:{machine}:{entry}"


def summarize(topic: str, events: Sequence[Event], machine: str) -> Summary:
    if topic[0] == "~" and topic.startswith(_MARKERS):
        return _marker(topic, events)
    types = [event.type for event in events]
    state = task.fold(events) if "TASK" in types else None
    letters = letters_of(topic, events, state)
    readers = _readers(topic, events, [each for each in letters if each.may_reach(machine)], machine)
    if state is None:
        if letters and letters[0].event.type in ("MSG", "NOTICE"):
            first = min(letters, key=lambda each: each.event.hash) if len(letters) > 1 else letters[0]
            shelf = t.SAID + mail.conversation(first.sender, first.to[0] if first.to else HUMAN)
            return t.MESSAGE, False, False, first.event.time_s, None, _storable(shelf), readers
        return _room(topic, events, readers)
    timer = state.timer
    if timer is None:
        due_s = 0.0 if state.owes_notice else None
        return t.TASK, False, False, due_s, due_s, None, readers
    holder = machine_of(state.holder or "")
    holder = holder if is_name(holder) else ""
    return t.TASK, True, holder == machine, timer.since.time_s, timer.since.time_s + timer.limit_s, holder, readers


def letters_of(topic: str, events: Sequence[Event], state: task.TaskState | None) -> list[mail.Letter]:
    if state:
        return mail.task_letters(state)
    if isinstance(first := founder(topic, events), (FormEvent, StopEvent, ClaimEvent)):
        return room_letters.letters(first, events, mail.read_marks(topic, events))
    return mail.message_letters(topic, events)


def _room(topic: str, events: Sequence[Event], readers: str | None) -> Summary:
    event = founder(topic, events)
    if event is None or event.id != topic:
        return t.NOTHING
    filing = event.filing()
    if filing is None:
        return t.NOTHING
    is_open = isinstance(event, StopEvent) and lifted_by(events) is None
    if isinstance(event, FormEvent):
        if (form := forms.fold(event, events)) is None:
            return t.NOTHING
        is_open = form.status == forms.OPEN
    listing = claims.listing(event, events) if isinstance(event, ClaimEvent) else filing.listing
    return filing.kind, is_open, False, filing.rank, None, _storable(listing), readers


def _marker(topic: str, events: Sequence[Event]) -> Summary:
    if topic.startswith(t.UNHEARD_MARKER):
        return t.UNHEARD, all(each.type == "UNHEARD" for each in events), False, None, None, None, None
    event, purpose = founder(topic, events), topic.partition(":")[0]
    if event is None or topic not in _markers(event):
        return t.NOTHING
    to, place = event.legacy_text("to"), event.time_s
    if purpose == "~said":
        shelf = t.SAID + mail.conversation(event.origin or mail.author(event), to)
    elif purpose == "~post":
        shelf, place = t.POSTS + event.actor, event.n
    elif event.flag("human") and mail.is_human(event):
        shelf, place = t.HUMAN_TO + to, event.seq
    else:
        shelf = t.AGENT_TO + to
    return t.MARKER, False, False, place, None, _storable(shelf), None


def _storable(shelf: str) -> str | None:
    return shelf if 0 < len(shelf) <= _MAX_SHELF_CHARS and shelf.isprintable() else None


def _readers(topic: str, events: Sequence[Event], mine: list[mail.Letter], machine: str) -> str | None:
    if not mine:
        return None
    marks = mail.read_marks(topic, [event for event in events if event.actor == machine])
    tags = ""
    for agent in sorted({agent for _, agent, _ in marks}):
        if agent.isascii() and marks.issuperset([(machine, agent, each.mark) for each in mine]):
            tags += t.reader_tag(agent)
    return tags
