"""The Telegram Bot API for one group, whose bots are admins in Bot-to-Bot Communication Mode."""

import re
import time
from types import SimpleNamespace

from support.stand_in import StandIn


class Telegram(StandIn):
    person = "4242"

    def __init__(self):
        super().__init__()
        self.first_chat = self.chat = -5001
        self.messages = []
        self.pings = []
        self.bots = {}

    def url(self, machine):
        """Each machine has a bot of its own, which hears the group from now on."""
        number = 7000 + len(self.bots)
        bot = SimpleNamespace(id=number, token=f"{number}:AAsecret_{number}-x", updates=[], next_id=900_000)
        return f"tgram://{self.bots.setdefault(machine, bot).token}/{self.first_chat}?api={self.base}"

    def say(self, text, **fields):
        return self._add({"from": {"id": int(self.person), "is_bot": False}, "text": text, **fields})

    def texts(self):
        return [message["text"] for message in self.messages if "text" in message]

    def become_supergroup(self):
        self._add({"migrate_to_chat_id": -1001234567890})
        self.chat = -1001234567890
        self._add({"migrate_from_chat_id": self.first_chat})

    def idle_for_a_week(self):
        for bot in self.bots.values():
            bot.updates, bot.next_id = [], bot.next_id - 500_000

    def _add(self, fields):
        with self.lock:
            chat = {"id": self.chat, "type": "group" if self.chat == self.first_chat else "supergroup"}
            message = {"message_id": len(self.messages) + 1, "date": int(time.time()), "chat": chat, **fields}
            self.messages.append(message)
            kind = "edited_message" if "edit_date" in message else "message"
            for bot in self.bots.values():
                if bot.id != message.get("from", {}).get("id"):
                    bot.updates.append({"update_id": bot.next_id, kind: message})
                    bot.next_id += 1
            return message

    def answer(self, request):
        _, token, method = request.path.split("/")
        bot = next((bot for bot in self.bots.values() if f"bot{bot.token}" == token), None)
        asked = request.json
        if bot is None:
            return _error(401, "Unauthorized")
        if method == "getUpdates":
            bot.updates = [update for update in bot.updates if update["update_id"] >= asked.get("offset", 0)]
            return 200, {"ok": True, "result": bot.updates[: min(asked.get("limit", 100), 100)]}
        if asked["chat_id"] == self.first_chat != self.chat:
            moved = {"migrate_to_chat_id": self.chat}
            return _error(400, "Bad Request: group chat was upgraded to a supergroup chat", parameters=moved)
        if asked["chat_id"] != self.chat:
            return _error(400, "Bad Request: chat not found")
        if method == "sendChatAction":
            return 200, {"ok": True, "result": True}
        return self._send_message(bot, asked)

    def _send_message(self, bot, asked):
        text, entities = asked["text"].strip(), asked.get("entities", [])
        units = len(text.encode("utf-16-le")) // 2
        if not 0 < units <= 4096:
            return _error(400, "Bad Request: message is too long" if text else "Bad Request: message text is empty")
        if any(entity["offset"] + entity["length"] > units for entity in entities):
            return _error(400, "Bad Request: entity ends after the end of the text")
        self.pings += re.findall(r"(?<![\w/])[@/][A-Za-z]\w+(?![\w/])", text)
        return 200, {
            "ok": True,
            "result": self._add({"from": {"id": bot.id, "is_bot": True}, "text": text, "entities": entities}),
        }


def _error(status, description, **more):
    return status, {"ok": False, "error_code": status, "description": description, **more}
