"""The transcript as it grows. It goes by arrival, so what a sleeping machine wrote hours ago still shows."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from twinrail.ledger.logs.lines import Log, parse
from twinrail.node.browse import transcript
from twinrail.node.context import Context
from twinrail.node.mail.inbox import take_in
from twinrail.node.rooms.views import Said
from twinrail.node.waiting import changes
from twinrail.protocol.filing import topics_of

_SPOKEN = ("MSG", "NOTICE", "TASK", "FORM", "STOP", "RESUME")
_CHUNK_BYTES = 1024 * 1024 + 2
_REMEMBERED = 5000


def follow(context: Context, conversation: str | None, last: int, until: Callable[[], bool]) -> Iterator[list[Said]]:
    shelf, logs = transcript.shelf_of(conversation), context.messages.logs
    context.refresh(rails=False)
    take_in(context)
    with context.state.lock:
        context.messages.refresh()
        offsets = [log.size() for log in logs]
        recent = list(transcript.page(context, conversation, None, last).entries)[::-1] if last else []
    shown: dict[tuple[str, bool], None] = {}
    yield _unseen(recent, shown)
    for _ in changes(context, None, *context.ledgers, until=until):
        take_in(context)
        with context.state.lock:
            context.messages.refresh()
            ends = [log.size() for log in logs]
        quiet = True
        for log, start, end in zip(logs, offsets, ends):
            for lines in _lines(log, start, end):
                quiet = False
                yield _unseen(_said(context, shelf, lines), shown)
        offsets = ends
        if quiet:
            yield []


def _lines(log: Log, start: int, end: int) -> Iterator[list[bytes]]:
    while start < end and (data := log.files.read(log.path, start, min(_CHUNK_BYTES, end - start))):
        whole = data.rfind(b"\n") + 1 or len(data)
        start += whole
        yield data[:whole].split(b"\n")


def _said(context: Context, shelf: str | None, lines: list[bytes]) -> list[Said]:
    events = [event for event, _ in map(parse, filter(None, lines)) if event and event.type in _SPOKEN]
    query = "SELECT since_s, topic, kind, holder FROM topics WHERE topic=? AND +holder GLOB 'said:*'"
    names = dict.fromkeys(name for event in events for name in topics_of(event))
    rows = [row[:3] for name in names for row in context.messages.rows(query, name) if shelf in (None, row[3])]
    return transcript.entries(context, sorted(rows))


def _unseen(entries: list[Said], shown: dict[tuple[str, bool], None]) -> list[Said]:
    """Several machines may write one notice. A stop shows a second time, once it is lifted."""
    new = [each for each in entries if (each.id, each.status == "lifted") not in shown]
    shown.update(((each.id, each.status == "lifted"), None) for each in new)
    for key in list(shown)[:-_REMEMBERED]:
        del shown[key]
    return new
