"""The routes that change something. Each is one verb of `Node`, behind the same guards as on the command line."""

from __future__ import annotations

from twinrail.console.desk import Desk, Given, Route
from twinrail.node.tasks.views import Task
from twinrail.protocol.errors import BadInput, Refused


def approve(desk: Desk, given: Given) -> object:
    """The position is required, so that a yes never reaches a counter which the page has not shown."""
    name, reason, position = map(given.needed, ("id", "reason", "position"))
    return {"status": desk.node.approve(name, reason, position=position, key=desk.key, prompt=desk.prompt).status}


def deny(desk: Desk, given: Given) -> object:
    name, reason, position = map(given.needed, ("id", "reason", "position"))
    return {"status": desk.node.deny(name, reason, position=position, key=desk.key, prompt=desk.prompt).status}


def settle(desk: Desk, given: Given) -> object:
    name, stands, reason = map(given.needed, ("id", "stands", "reason"))
    return {"status": desk.node.settle(name, stands, reason, key=desk.key, prompt=desk.prompt).status}


def answer(desk: Desk, given: Given) -> object:
    answers = given.values.get("answers")
    if not isinstance(answers, dict):
        raise BadInput("the answers are an object: a value for each field's name")
    return {"status": desk.node.answer(given.needed("id"), answers).status}


def refuse(desk: Desk, given: Given) -> object:
    return {"status": desk.node.refuse_form(given.needed("id"), given.needed("reason")).status}


def say(desk: Desk, given: Given) -> object:
    sent = desk.node.send(given.needed("to"), given.needed("text"), human=True)
    where = [each.conversation for each in desk.node.transcript(limit=20).entries if each.id == sent.id]
    return {**sent.to_json(), "delivered": sent.delivered, "conversation": next(iter(where), "")}


def resend(desk: Desk, given: Given) -> object:
    """A new task in the same words. One that is still open would then run twice.

    It is from this machine, and workers that trust this machine run it.
    """
    old = desk.node.status(given.needed("id"))
    if not isinstance(old, Task) or old.status != "unavailable":
        raise BadInput("only a task that ran out of candidates can be sent again; this one may still be taken")
    if old.unverified:
        raise Refused(
            "unverified", "anybody may have put that task on the board; if you want it done, send it yourself"
        )
    launcher = next((bool(each.fields.get("new")) for each in old.events if each.type == "TASK"), False)
    new = old.candidates[0].partition("/")[2] if launcher and old.candidates else ""
    task = desk.node.task(old.to, old.text, criteria=old.criteria, scope=old.scope, failover=old.failover, new=new)
    return {"id": task.id}


ROUTES: dict[str, Route] = {
    "/api/approve": approve,
    "/api/deny": deny,
    "/api/settle": settle,
    "/api/answer": answer,
    "/api/refuse": refuse,
    "/api/say": say,
    "/api/resend": resend,
    "/api/stop": lambda desk, given: desk.node.stop(given.text("reason"), given.text("room") or "ALL"),
    "/api/resume": lambda desk, given: desk.node.resume(given.text("room") or None),
    "/api/clear-floor": lambda desk, given: desk.node.clear_floor(given.needed("room")),
}
