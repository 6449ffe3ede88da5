"""The verbs with which agents work together. docs/AGENTS-GUIDE.md tells the rules."""

from __future__ import annotations

import os

from twinrail.node.results.mail import stop_view
from twinrail.node.site import Verbs
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import ALL, room_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

    from twinrail.node.results import rooms as r
    from twinrail.node.results.mail import Stop
    from twinrail.node.site import Site


class _RoomVerbs(Verbs):
    def _looked(self) -> Site:
        self._site.look(self._site.messages)
        return self._site

    def _active(self) -> Site:
        """The site, once this agent has shown that it lives."""
        if self._site.agent:
            from twinrail.node.rooms import pulse

            pulse.beat(self._site)
        return self._site


class PeopleVerbs(_RoomVerbs):
    def join(self, *, project: str | os.PathLike[str] | None = None, status: str | None = None) -> r.Agent:
        """Become visible. Of the `project` folder (default: the current one) only the name and branch are told."""
        from twinrail.node.rooms import people

        return people.join(self._site, os.fspath(project) if project else None, status)

    def leave(self) -> r.Agent:
        """Become invisible, and give up channels, floors and claims."""
        from twinrail.node.rooms import people

        return people.leave(self._site)

    def whoami(self) -> r.Agent:
        from twinrail.node.rooms import people

        return people.whoami(self._looked())

    def agents(self) -> list[r.Agent]:
        """Those that have joined, on every machine."""
        from twinrail.node.rooms import people

        return people.views(self._looked(), people.present(self._site))

    def ping(self, name: str) -> r.Agent:
        """How an agent or a machine is, from its presence. It is not woken."""
        from twinrail.node.rooms import people

        self._site.look()
        return people.ping(self._site, name)

    def set_status(self, text: str) -> r.Agent:
        from twinrail.node.rooms import people

        return people.set_status(self._site, text)

    def set_activity(self, state: str) -> None:
        """Say that this agent is `busy` or `idle`. Its verbs do so by themselves; this is for hooks and servers."""
        from twinrail.node.rooms import pulse

        if state not in (pulse.BUSY, pulse.IDLE):
            raise BadInput("an agent is busy or idle")
        pulse.beat(self._site, state)

    def join_channel(self, name: str) -> r.Channel:
        """Get the channel's mail from now on. The first member makes it."""
        from twinrail.node.rooms import channels

        return channels.join(self._active(), name)

    def leave_channel(self, name: str) -> r.Channel:
        from twinrail.node.rooms import channels

        return channels.leave(self._active(), name)

    def set_topic(self, name: str, text: str) -> r.Channel:
        from twinrail.node.rooms import channels

        return channels.set_topic(self._active(), name, text)

    def channels(self) -> list[r.Channel]:
        from twinrail.node.rooms import channels

        return channels.listed(self._looked())


class FloorVerbs(_RoomVerbs):
    """A `room` is `ALL` or a channel."""

    def take_floor(self, reason: str, room: str = ALL) -> r.Floor:
        """Keep the other agents quiet, for as long as this one gives signs of life."""
        from twinrail.node.rooms import floor

        return floor.take(self._active(), reason, room)

    def pass_floor(self, to: str | None = None, room: str = ALL) -> r.Floor:
        """`to` defaults to the first raised hand."""
        from twinrail.node.rooms import floor

        return floor.pass_on(self._active(), to, room)

    def drop_floor(self, room: str = ALL) -> r.Floor:
        from twinrail.node.rooms import floor

        return floor.drop(self._active(), room)

    def raise_hand(self, room: str = ALL) -> r.Floor:
        """Tell the holder, and be told when the floor is passed to this agent or dropped."""
        from twinrail.node.rooms import floor

        return floor.raise_hand(self._active(), room)

    def clear_floor(self, room: str = ALL) -> r.Floor:
        """Not for agents."""
        from twinrail.node.rooms import floor

        return floor.clear(self._site, room)

    def floor(self, room: str = ALL) -> r.Floor:
        from twinrail.node.rooms import channels, floor

        return floor.view(self._looked(), channels.known(self._site, room_name(room)))

    def floors(self) -> list[r.Floor]:
        """Those that are held."""
        from twinrail.node.rooms import floor

        return floor.held_floors(self._looked())

    def stop(self, reason: str = "", room: str = ALL) -> Stop:
        """Halt all agents and workers, or one channel, on every machine."""
        from twinrail.node.rooms import stopping

        return stopping.stop(self._site, reason, room)

    def resume(self, room: str | None = None) -> list[Stop]:
        """Lift one room's stops, or all, and return them. Turns count from nothing again. Not for agents."""
        from twinrail.node.rooms import stopping

        return stopping.resume(self._site, room)

    def stops(self) -> list[Stop]:
        """Those in force, oldest first."""
        return [stop_view(each) for each in self._looked().messages.stops()]


class FormVerbs(_RoomVerbs):
    def ask(self, title: str, fields: Sequence[Mapping[str, object]] = ()) -> r.Form:
        """Put a form to the human; the answer comes as mail. Asking what is already open joins that form."""
        from twinrail.node.rooms import forms

        return forms.ask(self._active(), title, fields)

    def forms(self, *, all: bool = False) -> list[r.Form]:
        """Those that are open, or all of them, oldest first."""
        from twinrail.node.rooms import forms

        return forms.listed(self._looked(), not all)

    def form(self, id: str) -> r.Form:
        from twinrail.node.rooms import forms

        return forms.view(forms.find(self._looked(), id))

    def withdraw_form(self, id: str) -> r.Form:
        from twinrail.node.rooms import forms

        return forms.withdraw(self._active(), id)

    def answer(self, id: str, answers: Mapping[str, str | Sequence[str]]) -> r.Form:
        """Not for agents."""
        from twinrail.node.rooms import forms

        return forms.answer(self._site, id, answers)

    def refuse_form(self, id: str, reason: str) -> r.Form:
        """Not for agents."""
        from twinrail.node.rooms import forms

        return forms.refuse(self._site, id, reason)


class SharingVerbs(_RoomVerbs):
    def note(self, text: str, topic: str = "general") -> r.Note:
        from twinrail.node.rooms import notes

        return notes.add(self._active(), text, topic)

    def notes(self, topic: str | None = None, since: str | None = None, *, limit: int = 100) -> list[r.Note]:
        """The newest `limit`, oldest first. `since` is a date, a time, an age such as `2h`, or a note's id."""
        from twinrail.node.rooms import notes

        return notes.listed(self._looked(), topic, since, limit)

    def handoff(self, path: str | os.PathLike[str], target: str, text: str = "") -> r.Handoff:
        """Send a file of up to 25 MiB. Its message is shown once the file has arrived whole."""
        from twinrail.node.rooms import handoff

        return handoff.send(self._site, os.fspath(path), target, text)

    def claim(self, paths: Sequence[str], *, reason: str = "", minutes: float = 60) -> list[r.Claim]:
        """Take advisory leases on paths, relative to the project's root: all or none. Claiming again renews."""
        from twinrail.node.rooms import claims

        return claims.claim(self._active(), paths, reason, minutes)

    def release(self, paths: Sequence[str] = ()) -> list[r.Claim]:
        """End this agent's claims on or within these paths, or all of them, and return them."""
        from twinrail.node.rooms import claims

        return claims.release(self._active(), paths)

    def claims(self) -> list[r.Claim]:
        from twinrail.node.rooms import claims

        return claims.listed(self._looked())

    def add_launcher(
        self, name: str, command: Sequence[str], *, trust: Collection[str], folder: str | None = None
    ) -> r.Launcher:
        """Let `trust`ed machines start `command` in `folder` with `task(new=name)`. Not for agents."""
        from twinrail.node.rooms import launching

        return launching.add(self._site, name, command, trust, folder)

    def remove_launcher(self, name: str) -> None:
        from twinrail.node.rooms import launching

        launching.remove(self._site, name)

    def launchers(self) -> list[r.Launcher]:
        from twinrail.node.rooms import launching

        return list(launching.listed(self._site).values())

    def transcript(
        self, conversation: str | None = None, *, before: str | None = None, limit: int = 50
    ) -> r.Transcript:
        """What was said in one conversation or in all, newest first. Nothing is marked read."""
        from twinrail.node.inbox import take_in
        from twinrail.node.rooms import transcript

        take_in(self._looked())
        return transcript.page(self._site, conversation, before, limit)

    def conversations(self) -> list[r.Conversation]:
        from twinrail.node.rooms import transcript

        return transcript.conversations(self._looked())


class AgentVerbs(PeopleVerbs, FloorVerbs, FormVerbs, SharingVerbs):
    pass
