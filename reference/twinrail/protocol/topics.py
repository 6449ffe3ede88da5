"""How events group into topics (a decision, a message, a task), and what the index keeps of each."""

from __future__ import annotations

from twinrail.protocol import decision_duties as duties
from twinrail.protocol import decision_fold, mail, task, task_drafts
from twinrail.protocol.decision import proposal_id
from twinrail.protocol.events import is_id
from twinrail.protocol.names import machine_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Optional

    from twinrail.protocol.events import Event

    Summary = tuple[str, bool, bool, Optional[float], Optional[float], Optional[str], Optional[str]]
    """kind, open, awaits this machine, timer start, due time, holder, agents here that have read all its mail.

    The last is None when it holds no mail for this machine. A plain tuple, since a first read makes one per topic.
    """

DECISION = "decision"
MESSAGE = "message"
TASK = "task"
_NOTHING: Summary = ("", False, False, None, None, None, None)


def decision_topics(event: Event) -> Sequence[str]:
    topic = proposal_id(event)
    return (topic if is_id(topic) else event.id,)


def message_topics(event: Event) -> Sequence[str]:
    """An event is a topic of its own unless it names one in `topic`, or several in `topics`."""
    fields = event.fields
    if event.type in ("MSG", "TASK") or ("topic" not in fields and "topics" not in fields):
        return (event.id,)
    several = fields.get("topics")
    named = [fields.get("topic"), *(several if isinstance(several, (list, dict)) else ())]
    usable = [topic for topic in named[: mail.MAX_TOPICS_PER_EVENT + 1] if type(topic) is str and is_id(topic)]
    return list(dict.fromkeys(usable)) or (event.id,)


def summarize_decision(topic: str, events: Sequence[Event], machine: str) -> Summary:
    state = decision_fold.fold(events)
    if state is None:
        return _NOTHING
    if state.done and not state.objections and not state.uncounted:
        return DECISION, False, False, None, None, None, None
    since_s = due_s = None
    timer = duties.timer(state, state.rules)
    # A classic proposal pins no timeout or round cap, so only `tick`, with the settings, can tell when it is due.
    if duties.trouble(state, state.rules) or (timer and state.root.event.classic):
        since_s = due_s = 0.0
    elif timer:
        since_s, due_s = timer[0].time_s, timer[0].time_s + timer[1]
    return DECISION, state.open, duties.owed_by(state, machine) is not None, since_s, due_s, None, None


def summarize_mail(topic: str, events: Sequence[Event], machine: str) -> Summary:
    types = [event.type for event in events]
    state = task.fold(events) if "TASK" in types else None
    letters = mail.letters(topic, events, state)
    readers = _readers(topic, events, [each for each in letters if each.may_reach(machine)], machine)
    if state is None:
        return (MESSAGE, False, False, None, None, None, readers) if letters else _NOTHING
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


def reader_tag(agent: str) -> str:
    return f"<{agent}>"
