"""An ntfy topic. ntfy does not say who posted, so nothing on it counts as talk."""

from __future__ import annotations

import base64

from twinrail.rails.chat.rail import ChatRail, Page, Post
from twinrail.rails.chat.web import Api
from twinrail.rails.rail import Address, Deadline, Memo
from twinrail.system.json_input import parse_reply, text_at

PAGE_BYTES = 2 << 20
HISTORY = "12h"


class NtfyRail(ChatRail):
    # A body of 4,096 bytes becomes an attachment.
    max_post = 4000

    def __init__(self, name: str, two_way: bool, address: Address) -> None:
        super().__init__(name, two_way)
        user, secret, topic = address.user, address.secret, address.place
        basic = base64.b64encode(f"{user}:{secret}".encode()).decode()
        headers = {"Authorization": f"Basic {basic}" if user else f"Bearer {secret}"} if user or secret else {}
        self._api = Api(f"{address.api}/{topic}", headers, [basic, secret, topic])

    def send(self, post: Post, memo: Memo, deadline: Deadline) -> bool:
        body = f"{post.text}\n{post.frame}".rstrip().encode()
        reply = self._api.call("POST", "", deadline, query={"priority": "min"} if post.quiet else None, body=body)
        if reply.status != 200 or not text_at(reply.json, "id"):
            raise self._api.refusal(reply)
        return True

    def fetch(self, memo: Memo, deadline: Deadline) -> Page:
        if not self.two_way:
            return Page()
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
        more = bool(messages) and len(reply.body) == PAGE_BYTES
        return Page([text_at(message, "message") for message in messages], more=more)
