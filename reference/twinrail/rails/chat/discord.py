"""A Discord channel, through a bot. The frame follows in small print."""

from __future__ import annotations

import re

from twinrail import __version__
from twinrail.rails.chat.rail import HISTORY_POSTS, ChatPage, ChatPost, ChatRail, utf16_units
from twinrail.rails.chat.web import ChatApi
from twinrail.rails.rail import Address, Deadline, Memo, RailDown, Talk
from twinrail.system.json_input import at, int_at, text_at

PAGE_MESSAGES = 100
EPOCH_MS = 1_420_070_400_000
SMALL_PRINT = "-# "
SUPPRESS_EMBEDS = 1 << 2
SUPPRESS_NOTIFICATIONS = 1 << 12
MESSAGE_CONTENT_INTENTS = 1 << 18 | 1 << 19
PLAIN, REPLY = 0, 19
FORWARD = 1

_NO_INTENT = "Discord hides what others write; turn on the Message Content intent in the bot's settings"


class DiscordRail(ChatRail):
    max_post = 2000 - len(SMALL_PRINT)
    reply_every_s = 1.0

    def __init__(self, name: str, two_way: bool, address: Address) -> None:
        super().__init__(name, two_way)
        headers = {"Authorization": f"Bot {address.secret}", "User-Agent": f"DiscordBot (twinrail, {__version__})"}
        self._api = ChatApi(address.api, headers, [address.secret])
        self._messages = f"/channels/{address.place}/messages"

    def size(self, text: str) -> int:
        return utf16_units(text)

    def escape(self, line: str) -> str:
        return re.sub(r"[\\*_~`|\[<]|(?<=^[0-9])\.", r"\\\g<0>", line)

    def send(self, post: ChatPost, memo: Memo, deadline: Deadline) -> bool:
        message = {
            "content": f"{post.text}\n{SMALL_PRINT}{post.frame}" if post.frame else post.text,
            "allowed_mentions": {"parse": []},
            "flags": SUPPRESS_EMBEDS | (SUPPRESS_NOTIFICATIONS if post.quiet else 0),
            "nonce": post.key,
            "enforce_nonce": True,
        }
        reply = self._api.call("POST", self._messages, deadline, body=message)
        if not _id(reply.json):
            raise self._api.refusal(reply)
        return True

    def fetch(self, memo: Memo, deadline: Deadline) -> ChatPage:
        """The first pages go back through recent history; later ones go forward from where those began."""
        side: Memo = next(({key: memo[key]} for key in ("before", "after") if key in memo), {})
        messages = self._history({"limit": PAGE_MESSAGES, **side}, deadline)
        by_bots = [m for m in messages if at(m, "author", "bot") and int_at(m, "type") == PLAIN]
        posts = [text_at(message, "content") for message in by_bots]
        talk = [talk for talk in map(_talk, messages) if talk]
        # Without the intent, what others write reads as blank. Stop before it rather than pass it by.
        blank = not all(each.text for each in talk) or (self.two_way and not all(posts))
        if blank and not self._has_intent(deadline):
            raise RailDown(_NO_INTENT)
        full = len(messages) >= PAGE_MESSAGES
        # An empty first page sets no place: it is also what a bot sees until it may read the history.
        if messages:
            memo["after"] = str(max(_id(messages[-1]), int(memo.get("after", 0))))
        memo.pop("before", None)
        history = memo.pop("history", 0) + len(messages)
        if full and "after" not in side and history < HISTORY_POSTS:
            memo.update(before=str(_id(messages[0])), history=history)
        return ChatPage(posts, [each for each in talk if each.text], full or "before" in side)

    def why_deaf(self, timeout_s: float) -> str:
        deadline = Deadline(timeout_s)
        if not self._history({"limit": 1}, deadline):
            return "Discord shows the bot an empty channel; give it the permission Read Message History"
        return "" if self._has_intent(deadline) else _NO_INTENT

    def _history(self, query: Memo, deadline: Deadline) -> list[object]:
        """Oldest first."""
        reply = self._api.call("GET", self._messages, deadline, query=query)
        if reply.status != 200 or not isinstance(reply.json, list):
            raise self._api.refusal(reply)
        return sorted(filter(_id, reply.json), key=_id)

    def _has_intent(self, deadline: Deadline) -> bool:
        reply = self._api.call("GET", "/applications/@me", deadline)
        if reply.status != 200:
            raise self._api.refusal(reply)
        return bool(int_at(reply.json, "flags") & MESSAGE_CONTENT_INTENTS)


def _id(message: object) -> int:
    text = text_at(message, "id")
    return int(text) if re.fullmatch(r"[0-9]{1,20}", text) else 0


def _talk(message: object) -> Talk | None:
    account, text = text_at(message, "author", "id"), text_at(message, "content")
    if (
        not account
        or int_at(message, "type") not in (PLAIN, REPLY)
        or any(at(message, "author", key) for key in ("bot", "system"))
        or any(at(message, key) for key in ("webhook_id", "edited_timestamp", "message_snapshots"))
        or int_at(message, "message_reference", "type") == FORWARD
    ):
        return None
    return Talk(str(_id(message)), account, text, ((_id(message) >> 22) + EPOCH_MS) / 1000)
