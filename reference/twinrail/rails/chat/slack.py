"""A Slack channel, through a bot. The frame rides in the message's metadata, which Slack does not show."""

from __future__ import annotations

import re

from twinrail.rails.chat.rail import HISTORY_POSTS, ChatPage, ChatPost, ChatRail
from twinrail.rails.chat.web import DEFAULT_PAUSE_S, ChatApi, HttpReply
from twinrail.rails.rail import Address, Deadline, Memo, Talk, Throttled
from twinrail.system.json_input import at, list_at, text_at

PAGE_MESSAGES = 200

_ADVICE = {
    "not_in_channel": "invite the bot to the channel",
    "channel_not_found": "check the channel id, and invite the bot to the channel",
    "missing_scope": "give the app chat:write, and channels:history or groups:history",
    "invalid_auth": "check the token in the rail's URL",
    "token_expired": "turn token rotation off or make an app without it, and put a new token in the rail's URL",
    "token_revoked": "put a new token in the rail's URL",
}


class SlackRail(ChatRail):
    # Slack splits a text of over 4,000 characters, and the frame has to fit in the text if metadata fails.
    max_post = 3900
    reply_every_s = 1.25  # It allows 50 reads a minute.

    def __init__(self, name: str, two_way: bool, address: Address) -> None:
        super().__init__(name, two_way)
        self._api = ChatApi(address.api, {"Authorization": f"Bearer {address.secret}"}, [address.secret])
        self._channel = address.place

    def escape(self, line: str) -> str:
        return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    def send(self, post: ChatPost, memo: Memo, deadline: Deadline) -> bool:
        """Slack may drop metadata and still post. Unless its reply shows the frame, frames go in the text from now."""
        if not post.frame or memo.get("inline"):
            self._check(self._post(f"{post.text}\n{post.frame}".rstrip(), deadline))
            return True
        metadata = {"event_type": "twinrail", "event_payload": {"frame": post.frame}}
        reply = self._post(post.text, deadline, metadata=metadata)
        if "metadata" not in text_at(reply.json, "error"):
            self._check(reply)
        if _attached_frame(at(reply.json, "message")) != post.frame:
            memo["inline"] = True
        return not memo.get("inline")

    def fetch(self, memo: Memo, deadline: Deadline) -> ChatPage:
        """Pages may come newest first, so `oldest` moves only once they have all been read."""
        query = {"channel": self._channel, "limit": PAGE_MESSAGES, "include_all_metadata": "true"}
        query.update({key: memo[key] for key in ("oldest", "cursor") if key in memo})
        reply = self._api.call("GET", "/conversations.history", deadline, query=query)
        if text_at(reply.json, "error") == "invalid_cursor" and memo.pop("cursor", None):
            return ChatPage(more=True)
        self._check(reply)
        messages = sorted((m for m in list_at(reply.json, "messages") if _is_ts(text_at(m, "ts"))), key=_order)
        newest = max([*messages[-1:], {"ts": memo.pop("newest", memo.get("oldest", "0"))}], key=_order)["ts"]
        history = memo.pop("history", 0) + len(messages)
        cursor = text_at(reply.json, "response_metadata", "next_cursor")
        more = bool(cursor) and cursor != memo.get("cursor") and ("oldest" in memo or history < HISTORY_POSTS)
        if more:
            memo.update(cursor=cursor, newest=newest, history=history)
        else:
            memo.pop("cursor", None)
            memo["oldest"] = newest
        posts = [_attached_frame(message) or text_at(message, "text") for message in messages if _by_app(message)]
        return ChatPage(posts, [talk for talk in map(_talk, messages) if talk], more)

    def why_deaf(self, timeout_s: float) -> str:
        query = {"channel": self._channel, "limit": 1}
        reply = self._api.call("GET", "/conversations.history", Deadline(timeout_s), query=query)
        # With chat:write.public a bot can post in a channel that it is not in.
        if (error := text_at(reply.json, "error")) in ("missing_scope", "not_in_channel"):
            return f"Slack does not show the bot the channel; {_ADVICE[error]}"
        self._check(reply)
        return ""

    def _post(self, text: str, deadline: Deadline, **extra: object) -> HttpReply:
        literal = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
        body = {"channel": self._channel, "text": text, **literal, **extra}
        return self._api.call("POST", "/chat.postMessage", deadline, body=body)

    def _check(self, reply: HttpReply) -> None:
        """Slack reports failures with status 200."""
        error = text_at(reply.json, "error")
        if error in ("ratelimited", "rate_limited"):
            raise Throttled("Slack asked for a pause", DEFAULT_PAUSE_S)
        if at(reply.json, "ok") is not True:
            raise self._api.refusal(reply, _ADVICE.get(error, ""))


def _is_ts(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,12}\.[0-9]{6}", text))


def _order(message: object) -> int:
    return int(text_at(message, "ts").replace(".", ""))


def _attached_frame(message: object) -> str:
    return text_at(message, "metadata", "event_payload", "frame")


def _by_app(message: object) -> bool:
    return bool(at(message, "bot_id") or at(message, "app_id"))


def _talk(message: object) -> Talk | None:
    account, text, ts = text_at(message, "user"), text_at(message, "text"), text_at(message, "ts")
    if (
        not (account and text)
        or _by_app(message)
        or text_at(message, "subtype") not in ("", "thread_broadcast")
        or at(message, "edited")
        or any(at(attachment, "is_share") for attachment in list_at(message, "attachments"))
    ):
        return None
    return Talk(ts, account, text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"), float(ts))
