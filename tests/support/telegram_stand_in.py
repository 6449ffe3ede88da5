"""The Telegram Bot API for one group, whose bots are in Bot-to-Bot Communication Mode."""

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
        self.privacy_mode, self.bots_are_admins, self.is_channel, self.webhook = False, True, False, ""
        self.long_polls = 0
        """How many reads Telegram would have kept waiting for 3 s."""

    def url(self, machine):
        """Each machine has a bot of its own, which hears the group from now on."""
        number = 7000 + len(self.bots)
        bot = SimpleNamespace(id=number, token=f"{number}:AAsecret_{number}-x", updates=[], next_id=900_000)
        bot.last_offset, bot.last_read_s = None, 0.0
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
            for bot in self.bots.values() if self.bots_are_admins or not self.privacy_mode else ():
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
            return self._get_updates(bot, asked)
        if method == "getMe":
            return _result({"id": bot.id, "is_bot": True, "can_read_all_group_messages": not self.privacy_mode})
        if method == "getWebhookInfo":
            return _result({"url": self.webhook})
        if asked["chat_id"] == self.first_chat != self.chat:
            moved = {"migrate_to_chat_id": self.chat}
            return _error(400, "Bad Request: group chat was upgraded to a supergroup chat", parameters=moved)
        if asked["chat_id"] != self.chat:
            return _error(400, "Bad Request: chat not found")
        if method == "sendChatAction":
            return _result(True)
        if method == "getChat":
            return _result({"id": self.chat, "type": "channel" if self.is_channel else "group"})
        if method == "getChatMember":
            return _result({"status": "administrator" if self.bots_are_admins else "member"})
        return self._send_message(bot, asked)

    def _get_updates(self, bot, asked):
        """The same offset again within 3 s makes a long poll, and within 0.5 s a page of one."""
        if self.webhook:
            return _error(409, "Conflict: can't use getUpdates method while webhook is active")
        offset, now_s = asked.get("offset", 0), time.monotonic()
        again_s = now_s - bot.last_read_s if offset == bot.last_offset else float("inf")
        bot.last_offset, bot.last_read_s = offset, now_s
        bot.updates = bot.updates[offset:] if offset < 0 else [x for x in bot.updates if x["update_id"] >= offset]
        self.long_polls += again_s < 3 and not bot.updates
        return _result(bot.updates[: 1 if again_s < 0.5 else min(asked.get("limit", 100), 100)])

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


def _result(result):
    return 200, {"ok": True, "result": result}


def _error(status, description, **more):
    return status, {"ok": False, "error_code": status, "description": description, **more}
