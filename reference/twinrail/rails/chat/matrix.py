"""A Matrix room. The frame rides in a key of its own, which clients do not show."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import quote

from twinrail.rails.chat.rail import HISTORY_POSTS, ChatPage, ChatPost, ChatRail
from twinrail.rails.chat.web import ChatApi, HttpReply
from twinrail.rails.rail import Address, Deadline, Memo, RailDown, Talk
from twinrail.system.json_input import at, list_at, number_at, text_at

KEY = "twinrail.frame"
"""The content key of a frame, and the event type of a post that has nothing for people."""
PAGE_EVENTS = 100

_ENCRYPTED = "the room is encrypted, which cannot be undone; make one without encryption, and add the rail again"
_NEW_TOKEN = "get one that lasts, as docs/how-to/add-a-rail.md says, and add the rail again"


class MatrixRail(ChatRail):
    # An event may take 65,536 bytes, with the server's own fields and the escapes of JSON.
    max_post = 48_000
    reply_every_s = 0.75

    def __init__(self, name: str, two_way: bool, address: Address) -> None:
        super().__init__(name, two_way)
        token = address.secret
        self._api = ChatApi(f"{address.api}/_matrix/client/v3", {"Authorization": f"Bearer {token}"}, [token])
        self._room = address.place

    def send(self, post: ChatPost, memo: Memo, deadline: Deadline) -> bool:
        content: dict[str, object] = {KEY: post.frame}
        if not post.quiet:
            # A notice rings no phone and other bots leave it alone. An alert has to ring.
            content.update({"msgtype": "m.notice" if self.two_way else "m.text", "body": post.text, "m.mentions": {}})
        kind = KEY if post.quiet else "m.room.message"
        reply = self._in_room("PUT", f"send/{kind}/{post.key}", memo, deadline, body=content)
        if not text_at(reply.json, "event_id"):
            raise self._api.refusal(reply)
        return True

    def fetch(self, memo: Memo, deadline: Deadline) -> ChatPage:
        """The first pages go back through recent history; later ones go forward from where those began."""
        backward = "next" not in memo or "back" in memo
        token = memo.get("back" if backward else "next")
        query = {"dir": "b" if backward else "f", "limit": PAGE_EVENTS, **({"from": token} if token else {})}
        reply = self._in_room("GET", "messages", memo, deadline, query=query)
        if reply.status == 400 and token:
            # The server no longer knows the token, as after a move to other software.
            for key in ("next", "back", "history"):
                memo.pop(key, None)
            return ChatPage(more=True)
        start, end = text_at(reply.json, "start"), text_at(reply.json, "end")
        if not isinstance(at(reply.json, "chunk"), list) or not (start or token):
            raise self._api.refusal(reply)
        events = list_at(reply.json, "chunk")
        talk = [talk for talk in map(_talk, events[::-1] if backward else events) if talk]
        if not (self.two_way or talk) and any(text_at(event, "type") == "m.room.encrypted" for event in events):
            raise RailDown(f"a reply cannot be read: {_ENCRYPTED}")
        more = bool(end) and end != token
        if backward:
            events.reverse()
            _note_history(memo, start, end if more else "")
            more = "back" in memo or bool(token)
        else:
            memo["next"] = end or token
            # A short page is the last, which saves a request. An empty one with a token was only hidden from us.
            more = more and not 0 < len(events) < PAGE_EVENTS
        posts = [text_at(event, "content", KEY) for event in events]
        return ChatPage(posts, talk, more)

    def why_deaf(self, timeout_s: float) -> str:
        reply = self._in_room("GET", "state/m.room.encryption", {}, Deadline(timeout_s))
        if reply.status not in (200, 404):
            raise self._api.refusal(reply)
        return _ENCRYPTED if reply.status == 200 else ""

    def _in_room(
        self,
        method: str,
        path: str,
        memo: Memo,
        deadline: Deadline,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> HttpReply:
        """Call the room, joining it first if the account is only invited."""
        if "room" not in memo:
            memo["room"] = self._room if self._room.startswith("!") else self._look_up(deadline)
        path = f"/rooms/{quote(memo['room'], safe='')}/{path}"
        reply = self._api.call(method, path, deadline, query=query, body=body)
        if reply.status == 403:
            joined = self._api.call("POST", f"/join/{quote(self._room, safe='')}", deadline, body={})
            if joined.status != 200:
                raise self._api.refusal(joined, "invite the account to the room")
            reply = self._api.call(method, path, deadline, query=query, body=body)
        self._check_token(reply)
        return reply

    def _check_token(self, reply: HttpReply) -> None:
        """Not every server tells a token that has expired from one that it never knew."""
        if text_at(reply.json, "errcode") != "M_UNKNOWN_TOKEN":
            return
        if at(reply.json, "soft_logout") is True:
            raise self._api.refusal(reply, f"the access token has expired; {_NEW_TOKEN}")
        raise self._api.refusal(reply, f"check the token in the rail's URL; if it has expired, {_NEW_TOKEN}")

    def _look_up(self, deadline: Deadline) -> str:
        reply = self._api.call("GET", f"/directory/room/{quote(self._room, safe='')}", deadline)
        self._check_token(reply)
        room = text_at(reply.json, "room_id")
        if not room:
            raise self._api.refusal(reply, "check the room's alias, which looks like #NAME:SERVER")
        return room


def _note_history(memo: Memo, start: str, further: str) -> None:
    """After a page backward. `further` leads to the page before it, if there is one."""
    memo.setdefault("next", start)
    memo.pop("back", None)
    history = memo.pop("history", 0) + PAGE_EVENTS
    if further and history < HISTORY_POSTS:
        memo.update(back=further, history=history)


def _talk(event: object) -> Talk | None:
    content = at(event, "content")
    relation = at(content, "m.relates_to")
    if (
        text_at(event, "type") != "m.room.message"
        or text_at(content, "msgtype") != "m.text"
        or at(content, KEY) is not None
        or text_at(relation, "rel_type") == "m.replace"
        or at(event, "unsigned", "m.relations", "m.replace")
    ):
        return None
    text = text_at(content, "body")
    if at(relation, "m.in_reply_to"):
        # Older clients start a reply with a quote of what it answers.
        text = re.sub(r"\A(?:>.*(?:\n|\Z))+\n?", "", text)
    talk = Talk(text_at(event, "event_id"), text_at(event, "sender"), text, number_at(event, "origin_server_ts") / 1000)
    return talk if talk.account and talk.text else None
