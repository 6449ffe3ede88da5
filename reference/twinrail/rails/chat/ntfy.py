"""An ntfy topic. ntfy does not say who posted, so the human answers with buttons, which post to the topic."""

from __future__ import annotations

import base64
import json
import re
import threading
from contextlib import suppress

from twinrail.protocol.names import BUTTON
from twinrail.rails.chat.rail import ChatPage, ChatPost, ChatRail
from twinrail.rails.chat.web import ChatApi
from twinrail.rails.rail import Address, Button, Deadline, Memo, RailDown, Talk
from twinrail.system.json_input import number_at, parse_reply, text_at

PAGE_BYTES = 2 << 20
HISTORY = "12h"
_PRESS_TITLE = "Answer"
_SUBSCRIBE_S = 120.0
_PRESS_BYTES = 16
"""Fewer than in a press, and more than in the empty lines that keep a subscription open."""


class NtfyRail(ChatRail):
    # A body of 4,096 bytes becomes an attachment.
    max_post = 4000
    has_buttons = True

    def __init__(self, name: str, two_way: bool, address: Address) -> None:
        super().__init__(name, two_way)
        user, secret, topic = address.user, address.secret, address.place
        basic = base64.b64encode(f"{user}:{secret}".encode()).decode()
        headers = {"Authorization": f"Basic {basic}" if user else f"Bearer {secret}"} if user or secret else {}
        self._url = f"{address.api}/{topic}"
        self._api = ChatApi(self._url, headers, [basic, secret, topic])
        self._pressed = False
        self._next_query: dict[str, object] | None = {"title": _PRESS_TITLE}
        """For the next subscription. Each read grants one, so that a server which ends them is not flooded."""
        self._subscription: threading.Thread | None = None

    def send(self, post: ChatPost, memo: Memo, deadline: Deadline) -> bool:
        body = f"{post.text}\n{post.frame}".rstrip().encode()
        query = {"priority": "min"} if post.quiet else {}
        if post.buttons:
            query["actions"] = json.dumps([self._action(button) for button in post.buttons])
        reply = self._api.call("POST", "", deadline, query=query, body=body)
        if reply.status != 200 or not text_at(reply.json, "id"):
            raise self._api.refusal(reply)
        return True

    def fetch(self, memo: Memo, deadline: Deadline) -> ChatPage:
        self._pressed = False
        # ntfy has no pages, so a long reply is cut and the next one starts after its last whole line.
        # An id that has left the cache replays all that the cache still holds.
        query = {"poll": 1, "since": memo.get("since", HISTORY)}
        reply = self._api.call("GET", "/json", deadline, query=query, first_bytes=PAGE_BYTES)
        entries = [entry for entry in map(parse_reply, reply.body.split(b"\n")) if text_at(entry, "id")]
        if reply.status != 200 or (reply.body.strip() and not entries):
            raise self._api.refusal(reply)
        messages = [entry for entry in entries if text_at(entry, "event") == "message"]
        if messages:
            memo["since"] = text_at(messages[-1], "id")
        self._next_query = {"title": _PRESS_TITLE, "since": memo.get("since", HISTORY)}
        more = bool(messages) and len(reply.body) == PAGE_BYTES
        answers = filter(_may_be_an_answer, messages)
        talk = [Talk(text_at(x, "id"), BUTTON, text_at(x, "message"), number_at(x, "time")) for x in answers]
        return ChatPage([text_at(message, "message") for message in messages], talk, more)

    def was_pressed(self) -> bool:
        """Reading every second would use up the allowance, while a subscription is one request."""
        if self._next_query and not (self._subscription and self._subscription.is_alive()):
            self._subscription = threading.Thread(target=self._await_press, args=[self._next_query], daemon=True)
            self._next_query = None
            self._subscription.start()
        return self._pressed

    def _await_press(self, query: dict[str, object]) -> None:
        """If this fails, the usual reads still bring the press, and report what is wrong with the rail."""
        with suppress(RailDown):
            reply = self._api.call("GET", "/raw", Deadline(_SUBSCRIBE_S), query=query, first_bytes=_PRESS_BYTES)
            self._pressed = reply.status == 200 and bool(reply.body.strip())

    def _action(self, button: Button) -> dict[str, object]:
        """It holds no login, since every reader of the topic gets it."""
        url = f"{self._url}?priority=min&title={_PRESS_TITLE}"
        return {"action": "http", "label": button.label, "url": url, "body": button.text, "clear": True}


def _may_be_an_answer(message: object) -> bool:
    """A press, or a word and a code, whose writer should hear that only the buttons count."""
    is_typed = re.match(r"\w+ #?[0-9a-fA-F]{8}", text_at(message, "message"))
    return bool(is_typed) or text_at(message, "title") == _PRESS_TITLE
