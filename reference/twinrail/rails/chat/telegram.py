"""A Telegram chat, through a bot. The frame is folded away in a collapsed quote."""

from __future__ import annotations

import random
import time
from collections.abc import Mapping

from twinrail.rails.chat.rail import ChatPage, ChatPost, ChatRail, utf16_units
from twinrail.rails.chat.web import DEFAULT_PAUSE_S, ChatApi, HttpReply
from twinrail.rails.rail import Address, Deadline, Memo, Talk, Throttled
from twinrail.system.json_input import at, int_at, list_at, number_at, text_at

PAGE_UPDATES = 100
RETENTION_S = 24 * 3600
# The ids of supergroups and channels lie below this, and those of basic groups between it and zero.
SUPERGROUP_IDS = -(10**12)

_KINDS = ("message", "channel_post")
_NO_WEBHOOK = "remove the bot's webhook with deleteWebhook, or use another bot"
_SECOND_HAND = ("forward_origin", "forward_date", "via_bot", "edit_date", "sender_business_bot")


class TelegramRail(ChatRail):
    max_post = 4096

    def __init__(self, name: str, two_way: bool, address: Address) -> None:
        super().__init__(name, two_way)
        token = address.secret
        self._api = ChatApi(f"{address.api}/bot{token}", {}, [token, token.partition(":")[2]])
        self._chat = int(address.place)

    def size(self, text: str) -> int:
        return utf16_units(text)

    def send(self, post: ChatPost, memo: Memo, deadline: Deadline) -> bool:
        # With no parse_mode the text is literal.
        message: dict[str, object] = {
            "text": f"{post.text}\n{post.frame}".rstrip(),
            "link_preview_options": {"is_disabled": True},
            "disable_notification": post.quiet,
        }
        if post.frame:
            fold = {"type": "expandable_blockquote", "offset": self.size(post.text) + 1, "length": len(post.frame)}
            message["entities"] = [fold]
        reply = self._to_chat("sendMessage", message, memo, deadline)
        if at(reply.json, "ok") is not True:
            advice = "check the chat id, and that the bot is in the chat" if reply.status == 400 else ""
            raise self._api.refusal(reply, advice)
        return True

    def fetch(self, memo: Memo, deadline: Deadline) -> ChatPage:
        offset = _offset(memo)
        updates = self._updates(offset, deadline)
        seen = memo.get("seen", ())
        messages = [
            at(update, "message") or at(update, "channel_post")
            for update in updates
            if int_at(update, "update_id") not in seen
        ]
        self._follow_migration(messages, memo, deadline)
        memo["seen"] = [int_at(update, "update_id") for update in updates]
        memo.pop("offset", None)
        full = len(updates) >= PAGE_UPDATES
        # An offset discards updates for every reader of the bot. Machines may share an alert bot, so there the
        # human's answers are left for the others until they fill a page.
        if full or (updates and self.two_way):
            memo.update(offset=max(memo["seen"]) + 1, offset_time_s=time.time())
        ours = [
            message
            for message in messages
            if int_at(message, "chat", "id") in (self._chat, memo.get("chat"))
            and not any(at(message, key) for key in _SECOND_HAND)
        ]
        posts = [text_at(message, "text") for message in ours if _by_machine(message)]
        # A stored offset comes twice after a read that failed, and its page may then be cut.
        more = full or (offset > 0 and len(updates) == 1)
        return ChatPage(posts, [talk for talk in map(_talk, ours) if talk], more)

    def why_deaf(self, timeout_s: float) -> str:
        deadline = Deadline(timeout_s)
        if text_at(self._result(self._api.call("POST", "/getWebhookInfo", deadline, body={})), "url"):
            return f"Telegram sends them to a webhook; {_NO_WEBHOOK}"
        kind = text_at(self._result(self._to_chat("getChat", {}, {}, deadline)), "type")
        if kind == "channel" and not self.two_way:
            return "a channel hides who wrote a post; use a group or your private chat"
        if kind not in ("group", "supergroup"):
            return ""
        bot = self._result(self._api.call("POST", "/getMe", deadline, body={}))
        if at(bot, "can_read_all_group_messages") is True:
            return ""
        member = self._result(self._to_chat("getChatMember", {"user_id": int_at(bot, "id")}, {}, deadline))
        if text_at(member, "status") == "administrator":
            return ""
        return "the bot is in privacy mode; make it an admin, or turn that off with BotFather and add the bot again"

    def _result(self, reply: HttpReply) -> object:
        if at(reply.json, "ok") is not True:
            raise self._api.refusal(reply)
        return at(reply.json, "result")

    def _updates(self, offset: int, deadline: Deadline) -> list[object]:
        request = {"offset": offset, "limit": PAGE_UPDATES, "timeout": 0, "allowed_updates": _KINDS}
        reply = self._api.call("POST", "/getUpdates", deadline, body=request)
        if reply.status == 409:
            if "webhook" in text_at(reply.json, "description").lower():
                raise self._api.refusal(reply, _NO_WEBHOOK)
            if not self.two_way:
                raise Throttled("another machine is reading the alert bot", DEFAULT_PAUSE_S)
            raise self._api.refusal(reply, "something else reads this bot; give each machine a bot of its own")
        if not isinstance(at(reply.json, "result"), list):
            raise self._api.refusal(reply)
        return list_at(reply.json, "result")

    def _to_chat(self, method: str, request: Mapping[str, object], memo: Memo, deadline: Deadline) -> HttpReply:
        """Call the chat, under its new id if the group has become a supergroup."""
        reply = self._api.call("POST", f"/{method}", deadline, body={**request, "chat_id": self._chat_id(memo)})
        moved_to = int_at(reply.json, "parameters", "migrate_to_chat_id")
        if not moved_to:
            return reply
        memo["chat"] = moved_to
        return self._api.call("POST", f"/{method}", deadline, body={**request, "chat_id": moved_to})

    def _chat_id(self, memo: Memo) -> int:
        return int_at(memo, "chat") or self._chat

    def _follow_migration(self, messages: list[object], memo: Memo, deadline: Deadline) -> None:
        for message in messages:
            chat = int_at(message, "chat", "id")
            if chat == self._chat and int_at(message, "migrate_to_chat_id"):
                memo["chat"] = int_at(message, "migrate_to_chat_id")
            elif int_at(message, "migrate_from_chat_id") == self._chat:
                memo["chat"] = chat
        unknown_supergroup = any(int_at(message, "chat", "id") < SUPERGROUP_IDS for message in messages)
        if unknown_supergroup and SUPERGROUP_IDS < self._chat_id(memo) < 0:
            # The notice of the move may have expired unread. Writing to the old id reveals the new one.
            reply = self._to_chat("sendChatAction", {"action": "typing"}, memo, deadline)
            if reply.status >= 500:
                raise self._api.refusal(reply)


def _offset(memo: Memo) -> int:
    """Never that of the last read: Telegram answers a repeat within 3 s with a 3 s wait, or with a page of one.

    An offset of -N keeps the last N updates. No bot has a million waiting, so those below discard nothing.
    """
    # After an idle week ids start again at random, and an old offset could discard new updates.
    if "offset" in memo and abs(time.time() - memo["offset_time_s"]) < RETENTION_S:
        return int_at(memo, "offset")
    return -random.randrange(10**6, 10**9)


def _by_machine(message: object) -> bool:
    """A channel hides its authors. In a group, an anonymous admin's post comes from a placeholder bot."""
    if text_at(message, "chat", "type") == "channel":
        return True
    return at(message, "from", "is_bot") is True and not at(message, "sender_chat")


def _talk(message: object) -> Talk | None:
    account, text = int_at(message, "from", "id"), text_at(message, "text")
    if not (account and text) or at(message, "from", "is_bot") is not False or at(message, "sender_chat"):
        return None
    name = f"{int_at(message, 'chat', 'id')}/{int_at(message, 'message_id')}"
    return Talk(name, str(account), text, number_at(message, "date"))
