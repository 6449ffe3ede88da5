"""Slack's Web API for one channel."""

import re
import time

from support.stand_in import StandIn


class Slack(StandIn):
    person = "U0PERSON"
    channel = "C0123456789"

    def __init__(self):
        super().__init__()
        self.messages = []
        self.pings = []
        self.history_scope = True
        self.page_limit = 999
        self.newest_first = True
        self.metadata = "kept"
        """Or "dropped", with a warning, or "refused"."""
        self._bots = {}
        self._clock_us = int(time.time()) * 10**6

    def url(self, machine):
        token = f"xoxb-12-secret{machine.encode().hex()}"
        self._bots.setdefault(f"Bearer {token}", f"B0{len(self._bots)}")
        return f"slack://{token}/{self.channel}?api={self.base}"

    def say(self, text, **fields):
        escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return self._add({"user": self.person, "text": escaped, **fields})

    def texts(self):
        shown = [re.sub(r"<(http[^>]*)>", r"\1", message["text"]) for message in self.messages]
        return [text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") for text in shown]

    def _add(self, fields):
        with self.lock:
            self._clock_us = max(self._clock_us + 1, int(time.time() * 10**6))
            self.messages.append({"type": "message", "ts": "{}.{:06}".format(*divmod(self._clock_us, 10**6)), **fields})
            return self.messages[-1]

    def answer(self, request):
        bot = self._bots.get(request.headers.get("Authorization"))
        asked = request.json or request.query
        if bot is None:
            return _error("invalid_auth")
        if asked.get("channel") != self.channel:
            return _error("channel_not_found")
        return self._post(bot, asked) if request.path == "/chat.postMessage" else self._history(asked)

    def _post(self, bot, asked):
        text = asked.get("text")
        if not text:
            return _error("no_text")
        if "metadata" in asked and self.metadata == "refused":
            return _error("metadata_too_large")
        kept = {"metadata": asked["metadata"]} if "metadata" in asked and self.metadata == "kept" else {}
        self.pings += re.findall(r"<[!@][^>]+>", text)
        for start in range(0, len(text), 4000):
            linked = re.sub(r"https?://\S+", r"<\g<0>>", text[start : start + 4000])
            message = self._add({"user": f"U{bot}", "bot_id": bot, "app_id": "A01", "text": linked, **kept})
        return 200, {"ok": True, "channel": self.channel, "ts": message["ts"], "message": message}

    def _history(self, asked):
        if not self.history_scope:
            return _error("missing_scope")
        oldest = float(asked.get("oldest", 0))
        found = [message for message in self.messages if float(message["ts"]) > oldest]
        if self.newest_first or "oldest" not in asked:
            found.reverse()
        cursors = [f"next_ts:{message['ts']}" for message in found]
        if "cursor" in asked and asked["cursor"] not in cursors:
            return _error("invalid_cursor")
        start = cursors.index(asked["cursor"]) if "cursor" in asked else 0
        end = start + min(int(asked.get("limit", 100)), self.page_limit)
        hidden = "" if asked.get("include_all_metadata") == "true" else "metadata"
        page = [{key: value for key, value in message.items() if key != hidden} for message in found[start:end]]
        more = {"response_metadata": {"next_cursor": cursors[end]}} if end < len(found) else {}
        return 200, {"ok": True, "messages": page, "has_more": bool(more), **more}


def _error(error):
    return 200, {"ok": False, "error": error}
