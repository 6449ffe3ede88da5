"""Who is there."""

from __future__ import annotations

import os

from twinrail.node import heartbeat as pulse
from twinrail.node.rooms import project
from twinrail.node.rooms.acting import act, draft, looked, me, memberships
from twinrail.node.rooms.views import Agent
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, NotFound, Refused
from twinrail.protocol.events import MESSAGES, format_time
from twinrail.protocol.mail.letters import author
from twinrail.protocol.names import address, is_group, is_name
from twinrail.protocol.text import one_line, suggestion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.node.context import Context
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.events import Draft, Event

_LINE_CHARS = 200


class Ambiguous(BadInput):
    code = "ambiguous"

    def __init__(self, word: str, candidates: list[str]) -> None:
        super().__init__(word, candidates)
        self.word, self.candidates = word, candidates

    def __str__(self) -> str:
        return f"several agents are called {self.word}; write {' or '.join(self.candidates[:20])}"

    @property
    def extras(self) -> dict[str, object]:
        return {"candidates": self.candidates}


def join(context: Context, folder: str | None, status: str | None) -> Agent:
    _only_agent(context)
    folder = os.path.abspath(folder or os.getcwd())
    changes = {"folder": os.path.basename(folder), "branch": project.branch(context, folder), "status": status}
    lines = {name: _line(context, text) for name, text in changes.items() if text is not None}
    act(context, lambda _: _changed(context, lines))
    context.writer.beat()
    return whoami(context)


def join_if_needed(context: Context) -> None:
    context.refresh(MESSAGES)
    if context.agent and not _is_present(context):
        join(context, None, None)


def set_status(context: Context, text: str) -> Agent:
    _only_agent(context)
    status = _line(context, text)

    def steps(_: Transaction) -> list[Draft]:
        if not _is_present(context):
            raise Refused("not_joined", f"{me(context)} has not joined, so nobody would see it; join first")
        return _changed(context, {"status": status})

    act(context, steps)
    context.writer.beat()
    return whoami(context)


def leave(context: Context) -> Agent:
    from twinrail.node.rooms import channels, claims, floor

    _only_agent(context)

    def steps(_: Transaction) -> list[Draft]:
        drafts = [channels.membership(context, each.legacy_text("to")) for each in memberships(context, me(context))]
        last = context.messages.current(topics.AGENT + me(context))
        if last and last.flag("present"):
            drafts.append(draft(context, "AGENT", since=last.legacy_text("since")))
        return [*floor.leaving(context), *claims.releases(context, claims.mine(context)), *drafts]

    act(context, steps)
    return whoami(context)


def whoami(context: Context) -> Agent:
    profile = context.messages.current(topics.AGENT + me(context))
    if profile and profile.flag("present"):
        return views(context, [profile])[0]
    return Agent(
        me(context), False, "quiet", channels=[each.legacy_text("to") for each in memberships(context, me(context))]
    )


def present(context: Context) -> list[Event]:
    profiles = context.messages.currents(topics.AGENT)
    return [each for each in profiles if each.flag("present") and is_name(each.actor) and is_name(each.agent)]


def views(context: Context, profiles: Sequence[Event]) -> list[Agent]:
    fleet, found = context.fleet(), []
    beats = {
        machine: pulse.of_machine(context.state, context.folder, context.machine, machine)
        for machine in {each.actor for each in profiles}
    }
    for profile in profiles:
        name, state, seen_s = author(profile), profile.legacy_text("state"), profile.time_s
        beat = beats[profile.actor].get(profile.agent)
        if beat and beat[1] >= seen_s:
            state, seen_s = beat[:2]
        silent_s = fleet.sightings.age_s(f"agent:{name}", seen_s)
        state = "quiet" if silent_s >= pulse.quiet_after_s(fleet) else state if state == pulse.IDLE else pulse.BUSY
        folder, branch, status = (
            one_line(profile.legacy_text(key), _LINE_CHARS) for key in ("folder", "branch", "status")
        )
        channels = [each.legacy_text("to") for each in memberships(context, name)]
        found.append(Agent(name, True, state, folder, branch, status, channels, format_time(fleet.now_s - silent_s)))
    return found


def named(context: Context, word: str) -> str | None:
    """The joined agent that has this bare name, if there is one."""
    candidates = [author(each) for each in present(context) if each.agent.lower() == word.lower()]
    if len(candidates) > 1:
        raise Ambiguous(word.lower(), candidates)
    return candidates[0] if candidates else None


def ping(context: Context, given: str) -> Agent:
    name, fleet = address(given), context.fleet()
    if is_group(name):
        raise BadInput(f"{name} is a group; name one agent or machine, or see `twinrail peers`")
    if name in fleet.members:
        silent_s = fleet.silent_s.get(name)
        seen = None if silent_s is None else format_time(fleet.now_s - silent_s)
        return Agent(name, True, "live" if fleet.is_live(name) else "quiet", last_seen=seen)
    profiles, name = {author(each): each for each in present(context)}, named(context, name) or name
    if name not in profiles:
        hint = suggestion(name, [*profiles, *fleet.members]) or "`twinrail peers` shows who has"
        raise NotFound(f"nobody called {one_line(given, 80)} has joined; {hint}")
    return views(context, [profiles[name]])[0]


def _is_present(context: Context) -> bool:
    profile = context.messages.current(topics.AGENT + me(context))
    return profile is not None and profile.flag("present")


def _changed(context: Context, changes: dict[str, str]) -> list[Draft]:
    last = context.messages.current(topics.AGENT + me(context))
    before = {name: last.legacy_text(name) if last else "" for name in pulse.PROFILE}
    after = {**before, **changes, "since": before["since"] or format_time(context.clock())}
    return [] if last and last.flag("present") and after == before else [draft(context, "AGENT", present=True, **after)]


def _line(context: Context, text: str) -> str:
    return one_line(context.clean(text, "the status", required=False), _LINE_CHARS)


def _only_agent(context: Context) -> None:
    if not context.agent:
        raise Refused("not_agent", "this is for an agent; set TWINRAIL_AGENT to its name")


def join_verb(context: Context, project: str | os.PathLike[str] | None, status: str | None) -> Agent:

    return join(context, os.fspath(project) if project else None, status)


def whoami_verb(context: Context) -> Agent:

    return whoami(looked(context))


def agents(context: Context) -> list[Agent]:

    return views(looked(context), present(context))


def ping_verb(context: Context, name: str) -> Agent:

    context.refresh()
    return ping(context, name)


def set_activity(context: Context, state: str) -> None:
    from twinrail.node import heartbeat as pulse

    if state not in (pulse.BUSY, pulse.IDLE):
        raise BadInput("an agent is busy or idle")
    context.writer.beat(state)
