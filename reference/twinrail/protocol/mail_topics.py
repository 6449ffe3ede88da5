"""How the events of the message ledger group into topics, and what the index keeps of each."""

from __future__ import annotations

from twinrail.protocol import mail, task, task_drafts
from twinrail.protocol.events import is_id
from twinrail.protocol.names import machine_of
from twinrail.protocol.topics import MESSAGE, NOTHING, TASK, reader_tag

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.protocol.events import Event
    from twinrail.protocol.topics import Summary


def topics_of(event: Event) -> Sequence[str]:
    """An event is a topic of its own unless it names one in `topic`, or several in `topics`."""
    fields = event.fields
    if event.type in ("MSG", "TASK") or ("topic" not in fields and "topics" not in fields):
        return (event.id,)
    several = fields.get("topics")
    named = [fields.get("topic"), *(several if isinstance(several, (list, dict)) else ())]
    usable = [topic for topic in named[: mail.MAX_TOPICS_PER_EVENT + 1] if type(topic) is str and is_id(topic)]
    return list(dict.fromkeys(usable)) or (event.id,)


def summarize(topic: str, events: Sequence[Event], machine: str) -> Summary:
    types = [event.type for event in events]
    state = task.fold(events) if "TASK" in types else None
    letters = mail.letters(topic, events, state)
    readers = _readers(topic, events, [each for each in letters if each.may_reach(machine)], machine)
    if state is None:
        return (MESSAGE, False, False, None, None, None, readers) if letters else NOTHING
    timer = task_drafts.timer(state)
    if timer is None:
        due_s = 0.0 if task_drafts.give_up(state) else None
        return TASK, False, False, due_s, due_s, None, readers
    holder = machine_of(state.holder or "")
    holder = holder if is_id(holder) else ""
    return TASK, True, holder == machine, timer[0].time_s, timer[0].time_s + timer[1], holder, readers


def _readers(topic: str, events: Sequence[Event], mine: list[mail.Letter], machine: str) -> str | None:
    if not mine:
        return None
    marks = mail.read_marks(topic, events)
    agents = {agent for reader, agent, _ in marks if reader == machine and agent.isascii()}
    done = [agent for agent in sorted(agents) if all((machine, agent, each.mark) in marks for each in mine)]
    return "".join(map(reader_tag, done))
