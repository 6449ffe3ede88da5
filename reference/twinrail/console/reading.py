"""The routes that change nothing."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from twinrail.console import shapes
from twinrail.console.desk import Desk, Given, Route
from twinrail.protocol.errors import TwinrailError

MAX_LISTED = 50
MAX_CONVERSATIONS = 200
_PREVIEW_CHARS = 200


def state(desk: Desk, given: Given) -> object:
    with desk.node.snapshot():
        return _first_screen(desk)


def _first_screen(desk: Desk) -> object:
    """A part that fails is named in `faults`, so that a bad setting never hides the stop switch."""
    node, revision, faults = desk.node, desk.news.revision, [desk.news.fault]

    def part(read: Callable[[], Any], otherwise: object = ()) -> Any:
        try:
            return read()
        except TwinrailError as error:
            faults.append(str(error))
            return otherwise

    outlook, asks, forms, problems = part(node.outlook, None), part(node.asks), part(node.forms), part(node.problems)
    gate, now_s = outlook.gate if outlook else "unknown", time.time()
    return {
        "revision": revision,
        "machine": node.name,
        "arbiter": outlook and outlook.arbiter,
        "gate": gate,
        "has_key": desk.key is not None,
        "asks": part(lambda: [shapes.ask(each, node.decision(each.id)) for each in asks[:MAX_LISTED]]),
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


def transcript(desk: Desk, given: Given) -> object:
    text, conversation, before = given.text("q").strip(), given.text("in") or None, given.text("before") or None
    node = desk.node
    page = node.search(text, conversation, before=before) if text else node.transcript(conversation, before=before)
    return {"entries": [shapes.said(each) for each in page.entries], "older": page.older}


def listing(desk: Desk, given: Given) -> object:
    status, text, before = given.text("status"), given.text("q"), given.text("before") or None
    page = desk.node.browse(given.needed("kind"), status=status, text=text, before=before)
    return {"entries": [shapes.row(each) for each in page.entries], "older": page.older}


ROUTES: dict[str, Route] = {
    "/api/state": state,
    "/api/changes": lambda desk, given: {"revision": desk.news.wait(given.text("after"))},
    "/api/transcript": transcript,
    "/api/list": listing,
    "/api/item": lambda desk, given: shapes.item(desk.node.status(given.needed("id"))),
    "/api/ignored": lambda desk, given: [{"id": x.id, **shapes.event(x.event)} for x in desk.node.ignored()],
}
