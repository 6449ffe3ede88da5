"""What all chat rails share: parcels go out in few posts that people can read, and come back out of them."""

from __future__ import annotations

import os
from collections.abc import Sequence

from twinrail.protocol.record import Record
from twinrail.rails import defusing, frames
from twinrail.rails.rail import Button, Deadline, Haul, Memo, Parcel, Rail, Talk, row

HISTORY_POSTS = 1000
"""How far back a first pull reads: enough for the longest event on the service with the shortest posts."""
MIN_FRAME_CHARS = 200
"""The room that the longest headline leaves for the first piece of its event."""

BOOKKEEPING = "(twinrail bookkeeping)"
CONTINUED = "(twinrail, continued)"


class ChatPost(Record):
    text: str
    """The lines for people, safe to post as they are."""
    frame: str = ""
    """The part for machines. Empty on a one-way rail."""
    quiet: bool = False
    """It tells people nothing, so it should notify nobody."""
    key: str = ""
    """The same when this post is retried, and different for any other."""
    buttons: tuple[Button, ...] = ()


class ChatPage(Record):
    posts: Sequence[str] = ()
    """Texts that may hold frames, oldest first."""
    talk: Sequence[Talk] = ()
    more: bool = False


class ChatRail(Rail):
    """A service's rail gives its limits, `send` and `fetch`."""

    max_post = 1900
    """What text and frame may take together, as `size` counts it."""
    max_text = 4000
    """What the lines for people may take of that."""
    separator = "\n"

    def __init__(self, name: str, two_way: bool) -> None:
        self.name = name
        self.two_way = two_way
        self._first_key = os.urandom(8).hex()
        self._cutter: frames.Cutter | None = None

    def send(self, post: ChatPost, memo: Memo, deadline: Deadline) -> bool:
        """Make the post. False means that it has to be made again, in a way that the memo now holds."""
        raise NotImplementedError

    def fetch(self, memo: Memo, deadline: Deadline) -> ChatPage:
        raise NotImplementedError

    def size(self, text: str) -> int:
        return len(text.encode())

    def escape(self, line: str) -> str:
        """`line`, written so that the service shows it literally."""
        return line

    def bodies(self, page: ChatPage, memo: Memo) -> list[str]:
        return [body for text in page.posts for body in frames.find_bodies(text)]

    def push(self, parcels: Sequence[Parcel], memo: Memo, timeout_s: float) -> int:
        deadline = Deadline(timeout_s)
        lines = self._leading_lines(parcels)
        buttons = parcels[0].buttons if parcels else ()
        if not self.two_way or not parcels:
            sent = not any(lines) or self._send(ChatPost(self._text(lines), buttons=buttons), memo, deadline)
            return len(lines) if sent else 0
        cutter = self._cutter
        if cutter is None or cutter.parcel != parcels[0]:
            count, post = self._fullest_post(parcels, lines)
            if post:
                return count if self._send(post.replace(buttons=buttons), memo, deadline) else 0
            cutter = self._cutter = frames.Cutter(parcels[0])
        started = cutter.sent_chars(memo) > 0
        text = CONTINUED if started else lines[0] or BOOKKEEPING
        frame = cutter.next_frame(memo, self._frame_room(text))
        post = ChatPost(text, frame, quiet=started or not lines[0], buttons=() if started else buttons)
        sent = self._send(post, memo, deadline)
        return cutter.mark_sent(memo, frame) if sent else 0

    def pull(self, memo: Memo, timeout_s: float) -> Haul:
        if frames.waiting(memo):
            return Haul(frames.hand_out(memo), more=True)
        page = self.fetch(memo, Deadline(timeout_s))
        if self.two_way:
            frames.take_in(memo, self.bodies(page, memo))
        parcels = frames.hand_out(memo)
        return Haul(parcels, page.talk, page.more or frames.waiting(memo))

    def _send(self, post: ChatPost, memo: Memo, deadline: Deadline) -> bool:
        # Each key depends on the one before, so the same words posted twice on purpose are two posts.
        key = frames.digest(f"{memo.get('key', self._first_key)} {post.text} {post.frame}")
        sent = self.send(post.replace(key=key), memo, deadline)
        memo["key"] = self._first_key = key
        return sent

    def _leading_lines(self, parcels: Sequence[Parcel]) -> list[str]:
        """One line, perhaps empty, for each of the leading parcels whose headlines and rows could share a post.

        A question with buttons shares none, so that it is plain what they answer.
        """
        room = min(self.max_text, self.max_post)
        line_room = min(room, self.max_post - MIN_FRAME_CHARS) if self.two_way else room
        rows_room = frames.MAX_ROWS_BYTES
        lines: list[str] = []
        for parcel in parcels:
            line = self._line(parcel.headline, line_room)
            room -= self.size(line + self.separator) if line else 0
            rows_room -= len(row(parcel)) if self.two_way else 0
            if lines and (min(room, rows_room) < 0 or parcel.buttons or parcels[0].buttons):
                break
            lines.append(line)
        return lines

    def _line(self, headline: str, room: int) -> str:
        plain = defusing.one_line(headline)
        size_chars = min(len(plain), room)
        while True:
            line = self.escape(defusing.defused(defusing.shortened(plain, size_chars)))
            if self.size(line) <= room:
                return line
            size_chars = size_chars * 9 // 10

    def _text(self, lines: Sequence[str]) -> str:
        return self.separator.join(filter(None, lines))

    def _frame_room(self, text: str) -> int:
        return self.max_post - self.size(text + self.separator)

    def _fullest_post(self, parcels: Sequence[Parcel], lines: Sequence[str]) -> tuple[int, ChatPost | None]:
        """How many of the leading parcels fit in one post, and that post."""
        best = None
        fits, too_many = 0, len(lines) + 1
        count = len(lines)
        while fits + 1 < too_many:
            text = self._text(lines[:count])
            body = frames.WHOLE + frames.pack(parcels[:count])
            if frames.HEAD_CHARS + len(body) <= self._frame_room(text or BOOKKEEPING):
                fits, best = count, ChatPost(text or BOOKKEEPING, frames.frame(body), quiet=not text)
            else:
                too_many = count
            count = (fits + too_many) // 2
        return fits, best


def utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
