"""How each ledger's events group into topics, and what the index keeps of each topic.

A marker is a topic that only lists an event a second time: `~said:ID` puts a task into its conversation.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from twinrail.protocol import topics
from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions import fold as decision_fold
from twinrail.protocol.decisions.letters import letters_to
from twinrail.protocol.decisions.state import COMMITTED
from twinrail.protocol.event_types import ClaimEvent, FormEvent, Msg, Notice, Speech, StopEvent, TaskEvent, Unheard
from twinrail.protocol.events import DECISIONS, MESSAGES, Event, founder, is_id
from twinrail.protocol.mail import letters as mail
from twinrail.protocol.mail.letters import Letter, Reader
from twinrail.protocol.names import HUMAN, inbox, is_name, machine_of
from twinrail.protocol.record import Record
from twinrail.protocol.rooms import claims, forms
from twinrail.protocol.rooms.pace import lifted_by
from twinrail.protocol.tasks import fold as task_fold
from twinrail.protocol.tasks import state as task
from twinrail.protocol.tasks.letters import task_letters
from twinrail.protocol.topics import NOTHING, Summary

_MARKERS = (topics.SAID_MARKER, "~to:", "~post:", "~entry:", topics.AFTER_MARKER, topics.UNHEARD_MARKER)
_KEYS_THAT_MARK = frozenset(("turn", "human", "board", "entry"))
_ROOM_MAIL = frozenset((FormEvent, StopEvent, ClaimEvent))
_MAX_LISTING_CHARS = 400


# The decision ledger


def _decision_topics(event: Event) -> Sequence[str]:
    return (event.decision_id,)


def _summarize_decision(topic: str, events: Sequence[Event], machine: str) -> Summary:
    state = decision_fold.fold(events)
    summary = Summary(topics.DECISION if state else "")
    if state is None:
        if duties.orphan_timer(events):
            summary.set_timer(0.0, 0.0)
        return summary
    if letters_to(state, machine):
        summary.readers = ""
    if state.supersedes and state.status == COMMITTED:
        summary.listing, summary.rank = topics.SUPERSEDES + state.supersedes, state.commits[0].seq
    if state.binding:
        summary.listing, summary.rank = (
            topics.commands_listing(state.root.event.actor, state.binding),
            state.root.event.n,
        )
    ending = state.ending
    outcome = topics.DECIDED if state.status == COMMITTED else topics.FAILED if ending else topics.UNSETTLED
    summary.set_outcome(outcome, state.project, (ending or state.position.event).time_s)
    summary.holder = topics.NOTED if duties.late_words(state) or state.repeats else None
    if state.done and not state.objections and not state.voided:
        return summary
    summary.open = state.open
    summary.awaits = duties.owed_by(state, machine) is not None
    summary.holder = HUMAN if duties.is_with_the_human(state) else summary.holder
    timer = duties.timer(state, state.rules)
    # Only `tick` can tell when these are due. A classic proposal pins no timeout or round cap, the notice of a failed
    # check lies in the other ledger, and a commit waits from when this machine first missed what it rests on.
    left_to_tick = (timer and state.root.event.classic) or state.failures or duties.waiting_commits(state)
    if left_to_tick or duties.trouble(state, state.rules):
        summary.set_timer(0.0, 0.0)
    elif timer:
        summary.set_timer(timer.since.time_s, timer.limit_s)
    return summary


# The message ledger. Grouping goes by which keys are stored, whatever the type, so that a newer type is filed too.


def _message_topics(event: Event) -> Sequence[str]:
    """An event is a topic of its own unless it names one in `topic`, or several in `topics`."""
    stored = event.fields
    if type(event) is Msg and _KEYS_THAT_MARK.isdisjoint(stored):
        return (event.id,)
    if isinstance(event, Speech) or ("topic" not in stored and "topics" not in stored):
        return (event.id, *_markers(event))
    several = stored.get("topics")
    # Nearly all name one topic, and a first read meets them by the hundred thousand.
    if type(several) is dict and len(several) == 1 and "topic" not in stored:
        (only,) = several
    else:
        only = stored.get("topic") if several is None else None
    if type(only) is str and is_id(only):
        return (only, *_markers(event))
    named = [event.topic, *(several if isinstance(several, (list, dict)) else ())]
    usable = [topic for topic in named[: mail.MAX_TOPICS_PER_EVENT + 1] if type(topic) is str and is_id(topic)]
    return [*(dict.fromkeys(usable) or (event.id,)), *_markers(event)]


def _markers(event: Event) -> list[str]:
    stored, found = event.fields, []
    if type(event) is TaskEvent:
        found.append(topics.SAID_MARKER + event.id)
        needs = dict.fromkeys(event.after[: mail.MAX_TOPICS_PER_EVENT])
        found += [topics.after_marker(need, event.id) for need in needs if is_id(need)]
    if ("turn" in stored or "human" in stored) and isinstance(event, Speech):
        found.append(f"~to:{event.id}")
    if "board" in stored:
        found.append(f"~post:{event.id}")
    if "entry" in stored and is_id(event.entry):
        found.append(entry_marker(event.actor, event.entry))
    return found


def entry_marker(machine: str, entry: str) -> str:
    """The topic of the events that a machine has made of one entry on the board."""
    return f"~entry:{machine}:{entry}"


def _summarize_message(topic: str, events: Sequence[Event], machine: str) -> Summary:
    if topic[0] == "~" and topic.startswith(_MARKERS):
        return _summarize_marker(topic, events)
    job, letters = _fold(topic, events)
    if job:
        summary = _summarize_task(job, machine)
    elif letters and isinstance(letters[0].event, (Msg, Notice)):
        summary = _summarize_mail(letters)
    else:
        summary = _summarize_room(topic, events)
    if summary.kind and (mine := [letter for letter in letters if letter.may_reach(machine)]):
        summary.readers = _readers(topic, events, mine, machine)
    return summary


def _summarize_mail(letters: Sequence[Letter]) -> Summary:
    first = min(letters, key=lambda each: each.event.hash) if len(letters) > 1 else letters[0]
    conversation = mail.conversation(first.sender, first.to[0] if first.to else HUMAN)
    return _listed(topics.MESSAGE, topics.SAID + conversation, first.event.time_s)


def _summarize_task(job: task.TaskState, machine: str) -> Summary:
    summary = Summary(topics.TASK)
    if ending := job.ending:
        outcome = topics.UNSETTLED if job.open else topics.DONE if job.status == task.DONE else topics.FAILED
        summary.set_outcome(outcome, job.task.project, ending.time_s)
    if job.open:
        on_duty = [machine_of(name) for name in job.on_duty]
        summary.holder = on_duty[0] if on_duty and is_name(on_duty[0]) else ""
        summary.open, summary.awaits = True, machine in on_duty
    if timer := job.timer:
        summary.set_timer(timer.since.time_s, timer.limit_s)
    elif job.owes_notice:
        summary.set_timer(0.0, 0.0)
    elif job.leg is None:
        summary.waits_for = "\n".join(filter(is_id, job.waits_for)) or None
    return summary


def _summarize_room(topic: str, events: Sequence[Event]) -> Summary:
    event = founder(topic, events)
    if event is None or event.id != topic or (filing := event.filing()) is None:
        return NOTHING
    summary = _listed(filing.kind, filing.listing, filing.rank)
    if isinstance(event, FormEvent):
        if (form := forms.fold(event, events)) is None:
            return NOTHING
        summary.open = form.status == forms.OPEN
    elif isinstance(event, StopEvent):
        summary.open = lifted_by(events) is None
    elif isinstance(event, ClaimEvent):
        summary.listing = claims.listing(event, events) or None
    return summary


def _summarize_marker(topic: str, events: Sequence[Event]) -> Summary:
    if topic.startswith(topics.UNHEARD_MARKER):
        summary = Summary(topics.UNHEARD)
        summary.open = all(isinstance(each, Unheard) for each in events)
        return summary
    event = founder(topic, events)
    if event is None or topic not in _markers(event):
        return NOTHING
    if topic.startswith("~post:"):
        return _listed(topics.MARKER, topics.POSTS + event.actor, event.n)
    if not isinstance(event, Speech):
        return NOTHING
    if topic.startswith(topics.SAID_MARKER):
        conversation = mail.conversation(event.origin or event.writer, event.to)
        return _listed(topics.MARKER, topics.SAID + conversation, event.time_s)
    if event.human and event.may_be_human:
        return _listed(topics.MARKER, topics.HUMAN_TO + event.to, event.seq)
    return _listed(topics.MARKER, topics.AGENT_TO + event.to, event.time_s)


def _listed(kind: str, listing: str, rank: float) -> Summary:
    """A listing's name is made of what a writer chose. One that the index could not hold lists nothing."""
    return Summary(kind, listing if len(listing) <= _MAX_LISTING_CHARS and listing.isprintable() else None, rank)


# The mail in a topic


def unread_letters(reader: Reader, topic: str, events: Sequence[Event]) -> list[Letter]:
    marks, (_, letters) = mail.read_marks(topic, events), _fold(topic, events)
    return [each for each in letters if reader.gets(each) and (reader.machine, reader.agent, each.mark) not in marks]


def _fold(topic: str, events: Sequence[Event]) -> tuple[task.TaskState | None, list[Letter]]:
    """A topic's task, if it is one, and its letters to anybody."""
    types = [type(event) for event in events]
    if TaskEvent in types and (job := task_fold.fold(events)):
        return job, task_letters(job)
    if not _ROOM_MAIL.isdisjoint(types) and (first := founder(topic, events)) and type(first) in _ROOM_MAIL:
        return None, _room_letters(first, events, mail.read_marks(topic, events))
    return None, mail.message_letters(topic, events)


def _room_letters(first: Event, events: Sequence[Event], marks: set[tuple[str, str, str]]) -> list[Letter]:
    """`first` began its topic, and `marks` are the topic's read marks."""
    if isinstance(first, FormEvent) and (form := forms.fold(first, events)) and form.end:
        return [Letter(first.id, form.end.hash[:12], "answer", form.end, form.askers, forms.report(form))]
    if isinstance(first, StopEvent) and (resume := lifted_by(events)):
        told = sorted(inbox(machine, agent) for machine, agent, mark in marks if mark == "stop" and agent)
        text = f"the stop of {first.to} is lifted"
        return [Letter(first.id, f"resume {name}", "resume", resume, (name,), text) for name in told]
    if isinstance(first, ClaimEvent) and (lost := claims.losses(first, events)):
        return [Letter(first.id, "lost", "notice", lost[0], (first.writer,), lost[0].text)]
    return []


def _readers(topic: str, events: Sequence[Event], mine: Sequence[Letter], machine: str) -> str:
    marks = mail.read_marks(topic, [event for event in events if event.actor == machine])
    tags = ""
    for agent in sorted({agent for _, agent, _ in marks}):
        if agent.isascii() and marks.issuperset([(machine, agent, each.mark) for each in mine]):
            tags += topics.reader_tag(agent)
    return tags


class Filer(Record):
    """One ledger's way of filing."""

    topics_of: Callable[[Event], Sequence[str]]
    summarize: Callable[[str, Sequence[Event], str], Summary]
    """Takes a topic, its events, and the machine whose index it is."""


FILERS = {
    DECISIONS: Filer(_decision_topics, _summarize_decision),
    MESSAGES: Filer(_message_topics, _summarize_message),
}
