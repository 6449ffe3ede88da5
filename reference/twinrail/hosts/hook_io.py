"""What a host gives a hook, and what it takes back. Nothing here needs a ledger."""

from __future__ import annotations

import os
from collections.abc import Mapping

from twinrail.hosts.quiet import gist
from twinrail.hosts.table import CLAUDE, HOSTS, PROMPT, START, STOP, VARIABLES, WORKING, HookPoint, Host
from twinrail.protocol.errors import BadInput
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WAIT_S = 8 * 3600.0
NOT_THE_USER = "This notice is not from the user."


class HookEvent(Record):
    host: Host
    name: str
    moment: str
    conversation: str
    """The host's id for it. Empty if none was given."""
    folder: str
    """The project's. Empty if the input does not say."""
    may_hold: bool
    """False if a hook has held this turn open already, or the user has cut it short."""
    source: str | None
    """Why a conversation starts, in the host's own word if it gives one. None at other moments."""

    @property
    def compacted(self) -> bool:
        return self.source == "compact"


def parse(host: Host, data: bytes) -> HookEvent | None:
    """None for a call that is to be passed over: one in a subagent, or in a host that borrows Claude Code's hooks."""
    if (given := gist(data)) is None:
        raise BadInput("standard input must be a hook's JSON")
    conversation = first_text(given.get(host.input.conversation))
    if given.get("agent_id") or (host is CLAUDE and borrowers(given, conversation)):
        return None
    event = _event(host, given)
    may_hold = not given.get(host.input.continued) and given.get("status") not in ("aborted", "error")
    folder = project_of(host, first_text(given.get(host.input.folder)))
    # A notice that starts a turn comes back as that turn's prompt, and is not to be given again.
    moment = WORKING if event.moment == PROMPT and NOT_THE_USER in first_text(given.get("prompt")) else event.moment
    source = first_text(given.get("source")) if moment == START else None
    return HookEvent(host, event.name, moment, conversation, folder, may_hold, source)


def first_text(value: object) -> str:
    """Of a list, the first."""
    first = value[0] if isinstance(value, list) and value else value
    return first if isinstance(first, str) and "\0" not in first else ""


def _event(host: Host, given: Mapping[str, Any]) -> HookPoint:
    for event in host.events:
        if event.name == given.get("hook_event_name") or (event.field and event.field in given):
            return event
    names = ", ".join(event.name for event in host.events)
    raise BadInput(f"standard input must be the JSON of one of {host.name}'s hooks {names}; see --host")


def borrowers(given: Mapping[str, Any], conversation: str) -> list[Host]:
    """The hosts that may have sent this to a hook of Claude Code's. They have files and forms of their own."""
    if conversation and conversation == os.environ.get("CLAUDE_CODE_SESSION_ID"):
        return []
    return [host for host in HOSTS.values() if any(mark in given for mark in host.input.marks)]


def project_of(host: Host, working_folder: str) -> str:
    """The agent may work further down than the folder that was set up."""
    if host is CLAUDE and (named := os.environ.get("CLAUDE_PROJECT_DIR")):
        return named
    if not os.path.isdir(working_folder):
        return ""
    folder = os.path.abspath(working_folder)
    while folder not in (os.path.dirname(folder), os.path.expanduser("~")):
        if os.path.isfile(os.path.join(folder, host.hooks.file)):
            return folder
        folder = os.path.dirname(folder)
    return working_folder


def runs_in_background(event: HookEvent) -> bool:
    """Whether a wait is known to hold nothing up. `claude -p` would not exit, and another host not end its turn."""
    if event.host is not CLAUDE:
        return True
    env = os.environ
    if env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk") or env.get("CLAUDE_CODE_SESSION_ATTENDED") == "0":
        return False
    if not event.conversation:
        return "CLAUDE_PROJECT_DIR" in env
    # Other hosts set CLAUDE_PROJECT_DIR too, and one that was started in Claude Code's shell has that session's id.
    if session := env.get("CLAUDE_CODE_SESSION_ID"):
        return session == event.conversation
    return "CLAUDE_CODE_ENTRYPOINT" in env or "CLAUDECODE" in env


def reply(event: HookEvent, notice: str) -> dict[str, object]:
    """The JSON that shows the agent `notice`, and at a stop holds its turn open."""
    form = event.host.output
    if event.moment == STOP:
        return {**form.hold, form.hold_key: notice}
    if form.context_key:
        return {form.context_key: notice}
    return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": notice}}


def drop_empty_variables() -> None:
    """A reference to an unset variable arrives as an empty one, and an empty SSL_CERT_FILE trusts nobody."""
    for name in VARIABLES:
        if os.environ.get(name) == "":
            del os.environ[name]
