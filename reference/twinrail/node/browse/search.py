"""Searching the transcript, a limited stretch at a time."""

from __future__ import annotations

from twinrail.node.browse import scanning, transcript
from twinrail.node.context import Context
from twinrail.node.rooms.views import Transcript
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import MESSAGES
from twinrail.protocol.mail import letters as mail

SCAN_ENTRIES = 3000


def page(context: Context, text: str, conversation: str | None, before: str | None, limit: int) -> Transcript:
    words = text.casefold().split()
    if not words:
        raise BadInput("there is nothing to search for; give a word")
    transcript.check_limit(limit)
    context.refresh(MESSAGES, rails=False)
    rows = transcript.rows_before(context, conversation, before, SCAN_ENTRIES + 1)
    names = [transcript.topic_of(row) for row in rows[:SCAN_ENTRIES]]
    found, looked = [], 0
    for row, events in zip(rows, scanning.events_of(context.messages, names)):
        looked += 1
        # Only the few whose events hold the words are worth folding.
        texts = [part for each in events for part in (each.text, each.legacy_text("to"), each.origin)]
        if scanning.holds(words, *texts, *map(mail.author, events)):
            (said,) = transcript.entries(context, [row])
            found += [said] if scanning.holds(words, said.text, said.from_, said.to) else []
        if len(found) == limit:
            break
    scanning.drop_cache(context.messages)
    return Transcript(found, transcript.cursor_at(rows[looked - 1]) if looked < len(rows) else None)
