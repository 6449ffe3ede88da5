"""The console's routes. One that changes something is one verb of `Node`."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from twinrail.console import shapes
from twinrail.console.watcher import Watcher
from twinrail.node.browse.entries import is_for_the_human
from twinrail.node.browse.views import Said
from twinrail.node.decisions.views import Decision
from twinrail.node.node import Node
from twinrail.node.rooms.views import Form
from twinrail.protocol.content import Content
from twinrail.protocol.errors import MENDED, BadInput, NotFound, Refused, TwinrailError
from twinrail.protocol.names import address
from twinrail.protocol.projects import overlap
from twinrail.protocol.rooms import forms
from twinrail.protocol.text import one_line, suggestion
from twinrail.system.files import failed_afterwards

MAX_LISTED = 50
MAX_CONVERSATIONS = 200
_PREVIEW_CHARS = 200
_MAX_WARNINGS_SHOWN = 5
_SPEAKERS_AMONG = 500


@dataclass(frozen=True)
class Backend:
    """What every route works with."""

    watcher: Watcher
    key: str | None = None
    """The human's, if the console may sign."""
    prompt: bool = False
    """Lets ssh-keygen ask for the key's passphrase on the console's terminal."""

    @property
    def node(self) -> Node:
        return self.watcher.node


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

    def texts(self, name: str) -> list[str]:
        value = self.values.get(name, [])
        if not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
            raise BadInput(f"{name} is a list of texts; send one")
        return value

    def check_shown(self, name: str, present: Iterable[str], news: str) -> None:
        """A request that lists under `name` what the page showed is refused if there is more by now."""
        if name in self.values and not set(present) <= set(self.texts(name)):
            raise Refused("changed", f"{news} since the page showed this; read it first")


Route = Callable[[Backend, Parameters], object]


def state(backend: Backend, given: Parameters) -> object:
    """A part that fails is named in `faults`, so that a bad setting never hides the stop switch."""
    node, watcher = backend.node, backend.watcher
    revision, faults = watcher.revision, [watcher.fault]

    def part(read: Callable[[], Any], otherwise: object = ()) -> Any:
        try:
            return read()
        except TwinrailError as error:
            faults.append(str(error))
            return otherwise

    outlook, questions, problems = part(node.outlook, None), part(node.forms), part(node.problems)
    asks = sorted(part(node.asks), key=lambda each: each.command is None)
    with_gate, now_s = outlook or part(node.keys, None), time.time()
    rails, checkup = part(node.rails), watcher.checkup
    troubles = [each for each in (*problems, *checkup) if each.fix != MENDED]
    needs_key = with_gate is None or with_gate.gate != "unsigned"
    return {
        "revision": revision,
        "machine": node.name,
        "arbiter": outlook and outlook.arbiter,
        "gate": outlook.gate if outlook else "unknown",
        "has_key": backend.key is not None,
        "asks": part(lambda: [shapes.ask(each, node.decision(each.id), needs_key) for each in asks[:MAX_LISTED]]),
        "forms": questions[:MAX_LISTED],
        "unlisted": len(asks[MAX_LISTED:]) + len(questions[MAX_LISTED:]) + (outlook.more if outlook else 0),
        **shapes.outlook(outlook),
        "machines": [shapes.machine(each, now_s) for each in part(node.peers)],
        "rails": rails,
        "problems": [shapes.problem(each) for each in troubles[:MAX_LISTED]],
        "problem_count": len(troubles),
        "mended": [shapes.problem(each) for each in problems if each.fix == MENDED][:MAX_LISTED],
        "warnings": watcher.warnings.besides(rails, [*problems, *checkup], [*filter(None, faults)])[
            -_MAX_WARNINGS_SHOWN:
        ],
        "stops": [each.replace(reason=each.reason[:_PREVIEW_CHARS]) for each in part(node.stops)],
        "floors": part(node.floors),
        "channels": part(node.channels),
        "conversations": [
            {"name": each.name, "ts": each.last.ts} for each in part(node.conversations)[:MAX_CONVERSATIONS]
        ],
        "latest": [shapes.said(each, _PREVIEW_CHARS) for each in part(lambda: node.transcript(limit=5).entries)],
        "late": [shapes.said(each, 0) for each in watcher.late],
        "faults": list(dict.fromkeys(filter(None, faults))),
    }


def transcript(backend: Backend, given: Parameters) -> object:
    text, conversation, before = given.text("q").strip(), given.text("in") or None, given.text("before") or None
    if text:
        page = backend.node.search(text, conversation, before=before)
    else:
        page = backend.node.transcript(conversation, before=before, around=given.text("around") or None)
    entries = _narrowed(backend.node, page.entries, given.text("project"))
    return {"entries": [shapes.said(each) for each in entries], "older": page.older, "newer": page.newer}


def _narrowed(node: Node, entries: Sequence[Said], project: str) -> Sequence[Said]:
    """Most talk belongs to no project, so it goes by where its agents work. The human's own is never left out."""
    if not project:
        return entries
    works_in = {agent.name: agent.project for peer in node.peers() for agent in peer.agents if agent.project}

    def is_shown(said: Said) -> bool:
        owners = [said.project] if said.project else [works_in[x] for x in (said.from_, said.to) if x in works_in]
        is_the_humans = said.kind in ("human", "stop") or is_for_the_human(said, node.name)
        return is_the_humans or not owners or any(overlap(project, each) for each in owners)

    return list(filter(is_shown, entries))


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
    hours = given.values.get("hours")
    if isinstance(hours, bool) or not (hours is None or isinstance(hours, (int, float))):
        raise BadInput("hours is a number; send one")
    for_s = None if hours is None else 3600 * hours
    decision = backend.node.approve(
        name, reason, position=position, key=backend.key, for_s=for_s, prompt=backend.prompt
    )
    return {"status": decision.status}


def deny(backend: Backend, given: Parameters) -> object:
    name, reason, position = map(given.needed, ("id", "reason", "position"))
    return {"status": backend.node.deny(name, reason, position=position, key=backend.key, prompt=backend.prompt).status}


def settle(backend: Backend, given: Parameters) -> object:
    name, stands, reason = map(given.needed, ("id", "stands", "reason"))

    def check(decision: Decision) -> None:
        given.check_shown("rivals", (each.hash for each in shapes.rivals(decision)), "another rival has come")

    decision = backend.node.settle(name, stands, reason, key=backend.key, prompt=backend.prompt, show=check)
    return {"status": decision.status}


def resume(backend: Backend, given: Parameters) -> object:
    room = given.text("room") or None
    given.check_shown("stops", (x.id for x in backend.node.stops() if room in (None, x.room)), "another stop has come")
    return backend.node.resume(room)


def clear_floor(backend: Backend, given: Parameters) -> object:
    room = given.needed("room")
    given.check_shown("holders", filter(None, [backend.node.floor(room).holder]), "another agent has taken the floor")
    return backend.node.clear_floor(room)


def answer(backend: Backend, given: Parameters) -> object:
    form, not_secret = backend.node.form(given.needed("id")), given.texts("not_secret")
    answers = forms.checked_answers(form.fields, given.values.get("answers"))
    _check_unredacted(form, answers, not_secret)
    return {"status": backend.node.answer(form.id, answers, not_secret=not_secret).status}


def _check_unredacted(form: Form, answers: Mapping[str, str | list[str]], not_secret: Collection[str]) -> None:
    """A form is answered only once, so the human hears of a redaction while they can still say it another way."""

    def redacted(exempt: Collection[str]) -> list[str]:
        stored = forms.without_secrets(form.fields, answers, Content(), exempt)
        return [name for name in answers if stored[name] != answers[name]]

    if names := redacted(not_secret):
        message = f"nothing was sent: the answer to {', '.join(names)} looks like a secret, and a ledger cannot forget"
        raise Refused("secret", message, {"fields": names, "by_name_alone": not redacted(answers)})


def refuse(backend: Backend, given: Parameters) -> object:
    return {"status": backend.node.refuse_form(given.needed("id"), given.needed("reason")).status}


def say(backend: Backend, given: Parameters) -> object:
    _check_agent(backend.node, address(given.needed("to")))
    sent = backend.node.send(given.needed("to"), given.needed("text"), human=True)
    return {**sent.to_json(), "delivered": sent.delivered, "conversation": _conversation_of(backend, sent.id)}


def _check_agent(node: Node, to: str) -> None:
    """Mail waits for an agent of any name, so a slip of the finger would look sent. One need not join to speak."""
    machine, _, agent = to.partition("/")
    peer = next((each for each in node.peers() if each.name == machine), None) if agent else None
    if peer is None or to in (joined := [each.name for each in peer.agents]):
        return
    pages = (node.transcript(name, limit=_SPEAKERS_AMONG) for name in (f"{node.name} {to}", None))
    if not any(each.from_ == to for page in pages for each in page.entries):
        hint = suggestion(to, joined) or f"joined there: {one_line(', '.join(joined), 300) or 'none'}."
        raise NotFound(f"{machine} has no agent {agent}; {hint} `twinrail send` writes to one that has yet to start")


def _conversation_of(backend: Backend, id: str) -> str:
    """Empty if it cannot be told. The message stands either way, and an error would have it sent twice."""
    try:
        return next((each.conversation for each in backend.node.transcript(limit=20).entries if each.id == id), "")
    except (TwinrailError, OSError) as error:
        backend.watcher.warnings.add(failed_afterwards(error))
        return ""


def dismiss(backend: Backend, given: Parameters) -> object:
    backend.node.dismiss(given.needed("id"), given.needed("mark"))
    backend.watcher.announce()
    return {}


def dismiss_problem(backend: Backend, given: Parameters) -> object:
    backend.watcher.dismiss(given.needed("what"))
    return {}


READS: dict[str, Route] = {
    "/api/state": state,
    "/api/changes": lambda backend, given: {"revision": backend.watcher.wait(given.text("after"))},
    "/api/transcript": transcript,
    "/api/members": lambda backend, given: backend.node.keys(),
    "/api/projects": lambda backend, given: backend.node.projects(),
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
    "/api/dismiss": dismiss,
    "/api/dismiss-problem": dismiss_problem,
    "/api/resend": lambda backend, given: {"id": backend.node.retry(given.needed("id")).id},
    "/api/cancel": lambda backend, given: {"status": backend.node.cancel(*map(given.needed, ("id", "reason"))).status},
    "/api/stop": lambda backend, given: backend.node.stop(given.text("reason"), given.text("room") or "ALL"),
    "/api/resume": resume,
    "/api/clear-floor": clear_floor,
}
