"""The console's routes. One that changes something is one verb of `Node`."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from twinrail.console import shapes
from twinrail.node.node import Node
from twinrail.protocol.errors import BadInput, TwinrailError
from twinrail.system.files import failed_afterwards

LONGEST_WAIT_S = 10.0
MAX_LISTED = 50
MAX_CONVERSATIONS = 200
_PREVIEW_CHARS = 200
_RETRY_S = 2.0


class Watcher:
    """One thread watches the ledgers, however many pages are open, and they wait on it."""

    def __init__(self, node: Node, warn: Callable[[str], None]) -> None:
        self._node, self._warn = node, warn
        self._changed, self._ended = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.revision = 0
        self.fault = ""
        """Why the ledgers cannot be watched just now."""

    def __enter__(self) -> Watcher:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join(_RETRY_S)

    def wait(self, seen: str) -> int:
        with self._changed:
            self._changed.wait_for(lambda: str(self.revision) != seen, LONGEST_WAIT_S)
            return self.revision

    def _announce(self, fault: str) -> None:
        if fault and fault != self.fault:
            self._warn(fault)
        with self._changed:
            self.revision, self.fault = self.revision + 1, fault
            self._changed.notify_all()

    def _watch(self) -> None:
        # The first outlook is slow, and can be over before a browser has started. The page reports its faults.
        with suppress(TwinrailError, OSError):
            self._node.outlook()
        while not self._ended.is_set():
            try:
                for _ in self._node.follow(until=self._ended.is_set):
                    self._announce("")
            except (TwinrailError, OSError) as error:
                self._announce(f"cannot watch for new events: {error}")
                self._ended.wait(_RETRY_S)


@dataclass(frozen=True)
class Backend:
    """What every route works with."""

    node: Node
    watcher: Watcher
    warn: Callable[[str], None]
    key: str | None = None
    """The human's, if the console may sign."""
    prompt: bool = False
    """Lets ssh-keygen ask for the key's passphrase on the console's terminal."""


class Parameters:
    """A query's parameters, or a body's members."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self.values = values

    def text(self, name: str) -> str:
        value = self.values.get(name, "")
        if not isinstance(value, str):
            raise BadInput(f"{name} is text; send a string")
        try:
            value.encode()
        except UnicodeEncodeError:
            raise BadInput(f"{name} holds half of a character; send valid Unicode") from None
        return value

    def needed(self, name: str) -> str:
        if not self.text(name).strip():
            raise BadInput(f"the {name} is missing; give one")
        return self.text(name)


Route = Callable[[Backend, Parameters], object]


def state(backend: Backend, given: Parameters) -> object:
    with backend.node.snapshot():
        return _first_screen(backend)


def _first_screen(backend: Backend) -> object:
    """A part that fails is named in `faults`, so that a bad setting never hides the stop switch."""
    node, revision, faults = backend.node, backend.watcher.revision, [backend.watcher.fault]

    def part(read: Callable[[], Any], otherwise: object = ()) -> Any:
        try:
            return read()
        except TwinrailError as error:
            faults.append(str(error))
            return otherwise

    outlook, asks, forms, problems = part(node.outlook, None), part(node.asks), part(node.forms), part(node.problems)
    with_gate, now_s = outlook or part(node.keys, None), time.time()
    needs_key = with_gate is None or with_gate.gate != "unsigned"
    return {
        "revision": revision,
        "machine": node.name,
        "arbiter": outlook and outlook.arbiter,
        "gate": outlook.gate if outlook else "unknown",
        "has_key": backend.key is not None,
        "asks": part(lambda: [shapes.ask(each, node.decision(each.id), needs_key) for each in asks[:MAX_LISTED]]),
        "forms": forms[:MAX_LISTED],
        "unlisted": len(asks[MAX_LISTED:]) + len(forms[MAX_LISTED:]),
        "untaken": [shapes.row(each) for each in (outlook.untaken if outlook else ())],
        "machines": [shapes.machine(each, now_s) for each in part(node.peers)],
        "rails": part(node.rails),
        "problems": problems[:MAX_LISTED],
        "problem_count": len(problems),
        "stops": [each.replace(reason=each.reason[:_PREVIEW_CHARS]) for each in part(node.stops)],
        "floors": part(node.floors),
        "channels": part(node.channels),
        "conversations": [
            {"name": each.name, "ts": each.last.ts} for each in part(node.conversations)[:MAX_CONVERSATIONS]
        ],
        "latest": [shapes.said(each, _PREVIEW_CHARS) for each in part(lambda: node.transcript(limit=5).entries)],
        "faults": list(dict.fromkeys(filter(None, faults))),
    }


def transcript(backend: Backend, given: Parameters) -> object:
    text, conversation, before = given.text("q").strip(), given.text("in") or None, given.text("before") or None
    node = backend.node
    page = node.search(text, conversation, before=before) if text else node.transcript(conversation, before=before)
    return {"entries": [shapes.said(each) for each in page.entries], "older": page.older}


def listing(backend: Backend, given: Parameters) -> object:
    status, text, project = map(given.text, ("status", "q", "project"))
    before = given.text("before") or None
    page = backend.node.browse(given.needed("kind"), status=status, text=text, project=project, before=before)
    return {"entries": [shapes.row(each) for each in page.entries], "older": page.older}


def brief(backend: Backend, given: Parameters) -> object:
    return shapes.brief(backend.node.brief(given.needed("since"), project=given.text("project"), limit=MAX_LISTED))


def approve(backend: Backend, given: Parameters) -> object:
    """The position is required, so that a yes never reaches a counter which the page has not shown."""
    name, reason, position = map(given.needed, ("id", "reason", "position"))
    decision = backend.node.approve(name, reason, position=position, key=backend.key, prompt=backend.prompt)
    return {"status": decision.status}


def deny(backend: Backend, given: Parameters) -> object:
    name, reason, position = map(given.needed, ("id", "reason", "position"))
    return {"status": backend.node.deny(name, reason, position=position, key=backend.key, prompt=backend.prompt).status}


def settle(backend: Backend, given: Parameters) -> object:
    name, stands, reason = map(given.needed, ("id", "stands", "reason"))
    return {"status": backend.node.settle(name, stands, reason, key=backend.key, prompt=backend.prompt).status}


def answer(backend: Backend, given: Parameters) -> object:
    answers = given.values.get("answers")
    if not isinstance(answers, dict):
        raise BadInput("the answers are an object: a value for each field's name")
    return {"status": backend.node.answer(given.needed("id"), answers).status}


def refuse(backend: Backend, given: Parameters) -> object:
    return {"status": backend.node.refuse_form(given.needed("id"), given.needed("reason")).status}


def say(backend: Backend, given: Parameters) -> object:
    sent = backend.node.send(given.needed("to"), given.needed("text"), human=True)
    return {**sent.to_json(), "delivered": sent.delivered, "conversation": _conversation_of(backend, sent.id)}


def _conversation_of(backend: Backend, id: str) -> str:
    """Empty if it cannot be told. The message stands either way, and an error would have it sent twice."""
    try:
        return next((each.conversation for each in backend.node.transcript(limit=20).entries if each.id == id), "")
    except (TwinrailError, OSError) as error:
        backend.warn(failed_afterwards(error))
        return ""


READS: dict[str, Route] = {
    "/api/state": state,
    "/api/changes": lambda backend, given: {"revision": backend.watcher.wait(given.text("after"))},
    "/api/transcript": transcript,
    "/api/list": listing,
    "/api/item": lambda backend, given: shapes.item(backend.node.status(given.needed("id"))),
    "/api/plan": lambda backend, given: shapes.plan(backend.node.plan(given.needed("id"))),
    "/api/brief": brief,
    "/api/ignored": lambda backend, given: [{"id": x.id, **shapes.event(x.event)} for x in backend.node.ignored()],
}
ACTIONS: dict[str, Route] = {
    "/api/approve": approve,
    "/api/deny": deny,
    "/api/settle": settle,
    "/api/answer": answer,
    "/api/refuse": refuse,
    "/api/say": say,
    "/api/resend": lambda backend, given: {"id": backend.node.retry(given.needed("id")).id},
    "/api/cancel": lambda backend, given: {"status": backend.node.cancel(*map(given.needed, ("id", "reason"))).status},
    "/api/stop": lambda backend, given: backend.node.stop(given.text("reason"), given.text("room") or "ALL"),
    "/api/resume": lambda backend, given: backend.node.resume(given.text("room") or None),
    "/api/clear-floor": lambda backend, given: backend.node.clear_floor(given.needed("room")),
}
