"""Who is there."""

from __future__ import annotations

import os

from twinrail.fleet.json_file import suggestion
from twinrail.node.decisions import clean
from twinrail.node.results.rooms import Agent
from twinrail.node.rooms import project, pulse
from twinrail.node.rooms.acting import act, draft, me, memberships
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, NotFound, Refused
from twinrail.protocol.events import format_time
from twinrail.protocol.mail import author
from twinrail.protocol.names import address, is_group, is_name
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.node.site import Site
    from twinrail.protocol.events import Draft, Event
    from twinrail.rails.outbox import Outbox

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


def join(site: Site, folder: str | None, status: str | None) -> Agent:
    _only_agent(site)
    folder = os.path.abspath(folder or os.getcwd())
    changes = {"folder": os.path.basename(folder), "branch": project.branch(site, folder), "status": status}
    lines = {name: _line(site, text) for name, text in changes.items() if text is not None}
    act(site, lambda _: _changed(site, lines))
    pulse.beat(site)
    return whoami(site)


def join_if_needed(site: Site) -> None:
    site.look(site.messages)
    if site.agent and not _is_present(site):
        join(site, None, None)


def set_status(site: Site, text: str) -> Agent:
    _only_agent(site)
    status = _line(site, text)

    def steps(_: Outbox) -> list[Draft]:
        if not _is_present(site):
            raise Refused("not_joined", f"{me(site)} has not joined, so nobody would see it; join first")
        return _changed(site, {"status": status})

    act(site, steps)
    pulse.beat(site)
    return whoami(site)


def leave(site: Site) -> Agent:
    from twinrail.node.rooms import channels, claims, floor

    _only_agent(site)

    def steps(_: Outbox) -> list[Draft]:
        drafts = [channels.membership(site, each.text("to")) for each in memberships(site, me(site))]
        last = site.messages.current(topics.AGENT + me(site))
        if last and last.flag("present"):
            drafts.append(draft(site, "AGENT", since=last.text("since")))
        return [*floor.leaving(site), *claims.releases(site, claims.mine(site)), *drafts]

    act(site, steps)
    return whoami(site)


def whoami(site: Site) -> Agent:
    profile = site.messages.current(topics.AGENT + me(site))
    if profile and profile.flag("present"):
        return views(site, [profile])[0]
    return Agent(me(site), False, "quiet", channels=[each.text("to") for each in memberships(site, me(site))])


def present(site: Site) -> list[Event]:
    profiles = site.messages.currents(topics.AGENT)
    return [each for each in profiles if each.flag("present") and is_name(each.actor) and is_name(each.text("agent"))]


def views(site: Site, profiles: Sequence[Event]) -> list[Agent]:
    fleet, found = site.fleet(), []
    beats = {machine: pulse.of_machine(site, machine) for machine in {each.actor for each in profiles}}
    for profile in profiles:
        name, state, seen_s = author(profile), profile.text("state"), profile.time_s
        beat = beats[profile.actor].get(profile.text("agent"))
        if beat and beat[1] >= seen_s:
            state, seen_s = beat[:2]
        silent_s = fleet.sightings.age_s(f"agent:{name}", seen_s)
        state = "quiet" if silent_s >= pulse.quiet_after_s(fleet) else state if state == pulse.IDLE else pulse.BUSY
        folder, branch, status = (one_line(profile.text(key), _LINE_CHARS) for key in ("folder", "branch", "status"))
        channels = [each.text("to") for each in memberships(site, name)]
        found.append(Agent(name, True, state, folder, branch, status, channels, format_time(fleet.now_s - silent_s)))
    return found


def named(site: Site, word: str) -> str | None:
    """The joined agent that has this bare name, if there is one."""
    candidates = [author(each) for each in present(site) if each.text("agent").lower() == word.lower()]
    if len(candidates) > 1:
        raise Ambiguous(word.lower(), candidates)
    return candidates[0] if candidates else None


def ping(site: Site, given: str) -> Agent:
    name, fleet = address(given), site.fleet()
    if is_group(name):
        raise BadInput(f"{name} is a group; name one agent or machine, or see `twinrail peers`")
    if name in fleet.members:
        silent_s = fleet.silent_s.get(name)
        seen = None if silent_s is None else format_time(fleet.now_s - silent_s)
        return Agent(name, True, "live" if fleet.is_live(name) else "quiet", last_seen=seen)
    profiles, name = {author(each): each for each in present(site)}, named(site, name) or name
    if name not in profiles:
        hint = suggestion(name, [*profiles, *fleet.members]) or "`twinrail peers` shows who has"
        raise NotFound(f"nobody called {one_line(given, 80)} has joined; {hint}")
    return views(site, [profiles[name]])[0]


def _is_present(site: Site) -> bool:
    profile = site.messages.current(topics.AGENT + me(site))
    return profile is not None and profile.flag("present")


def _changed(site: Site, changes: dict[str, str]) -> list[Draft]:
    last = site.messages.current(topics.AGENT + me(site))
    before = {name: last.text(name) if last else "" for name in pulse.PROFILE}
    after = {**before, **changes, "since": before["since"] or format_time(site.clock())}
    return [] if last and last.flag("present") and after == before else [draft(site, "AGENT", present=True, **after)]


def _line(site: Site, text: str) -> str:
    return one_line(clean(site, text, "the status", required=False), _LINE_CHARS)


def _only_agent(site: Site) -> None:
    if not site.agent:
        raise Refused("not_agent", "this is for an agent; set TWINRAIL_AGENT to its name")
