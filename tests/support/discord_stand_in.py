"""Discord's REST API for one channel."""

import re
import time

from support.stand_in import StandIn


class Discord(StandIn):
    person = "80351110224678912"
    channel = "1100000000000000001"

    def __init__(self):
        super().__init__()
        self.messages = []
        self.pings = []
        self.content_intent = True
        self.history_permission = True
        self._bots = {}
        self._nonces = {}
        self._last_id = 0

    def url(self, machine):
        token = f"MTA.secret.{machine.encode().hex()}"
        self._bots.setdefault(f"Bot {token}", str(9000 + len(self._bots)))
        return f"discord://{token}/{self.channel}?api={self.base}"

    def say(self, text, **fields):
        return self._add({"author": {"id": self.person}, "content": text, **fields})

    def texts(self):
        return [re.sub(r"\\([^\w\s]|_)", r"\1", message["content"]) for message in self.messages]

    def _add(self, fields):
        with self.lock:
            self._last_id = max(self._last_id + 1, int(time.time() * 1000 - 1_420_070_400_000) << 22)
            self.messages.append({"id": str(self._last_id), "type": 0, "edited_timestamp": None, **fields})
            return self.messages[-1]

    def answer(self, request):
        bot = self._bots.get(request.headers.get("Authorization"))
        if not request.headers.get("User-Agent", "").startswith("DiscordBot ("):
            return 403, b"error code: 1010"
        if bot is None:
            return 401, {"message": "401: Unauthorized", "code": 0}
        if request.path == "/applications/@me":
            return 200, {"id": bot, "flags": 1 << 19 if self.content_intent else 0}
        if request.path != f"/channels/{self.channel}/messages":
            return 404, {"message": "Unknown Channel", "code": 10003}
        return self._post(bot, request.json) if request.method == "POST" else self._history(bot, request.query)

    def _post(self, bot, asked):
        content, nonce = asked["content"].strip(), asked.get("nonce", "")
        if not 0 < len(content.encode("utf-16-le")) // 2 <= 2000 or len(nonce) > 25:
            return 400, {"message": "Invalid Form Body", "code": 50035}
        if not (asked.get("enforce_nonce") and (bot, nonce) in self._nonces):
            content = content.replace("\u200b", "")
            if asked.get("allowed_mentions") != {"parse": []}:
                self.pings += re.findall(r"@everyone|@here|<@&?\d+>", content)
            author = {"id": bot, "bot": True}
            self._nonces[bot, nonce] = self._add({"author": author, "content": content, "flags": asked.get("flags", 0)})
        return 200, self._nonces[bot, nonce]

    def _history(self, bot, asked):
        limit = int(asked.get("limit", 50))
        if limit > 100 or ("after" in asked and "before" in asked):
            return 400, {"message": "Invalid Form Body", "code": 50035}
        if not self.history_permission:
            return 200, []
        if "after" in asked:
            page = [message for message in self.messages if int(message["id"]) > int(asked["after"])][:limit]
        else:
            page = [message for message in self.messages if int(message["id"]) < int(asked.get("before", 2**64))]
        return 200, [
            message if self.content_intent or message["author"]["id"] == bot else {**message, "content": ""}
            for message in reversed(page[-limit:])
        ]
