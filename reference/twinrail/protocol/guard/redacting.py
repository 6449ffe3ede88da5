"""A held command and its risks without their secrets. It lies apart, so a harmless call's hook loads no event types."""

from __future__ import annotations

import re
from collections.abc import Callable

from twinrail.protocol.content import Content, redact
from twinrail.protocol.errors import Refused, enforce
from twinrail.protocol.guard.held_command import HeldCommand
from twinrail.protocol.guard.risks import Place, command_risks

_REDACTION = r"\[redacted [a-z-]+\]"
_SHELL_SYNTAX = r"[\s`;|&<>]|\$\("


def shown_risks(command: str, place: Place) -> list[str]:
    """`command_risks` with no secret. A reason may quote one in part, so they are those of the redacted command."""
    risks = command_risks(command, place)
    if risks and (line := redact(command)[0]) != command:
        risks = _risks_once_redacted(line, lambda text: command_risks(text, place))
    return [redact(each)[0] for each in risks]


def without_secrets(whole: HeldCommand, find_risks: Callable[[str], list[str]]) -> HeldCommand:
    """A risk may quote a secret in part, where it can no longer be found. So the risks are those of what is shown."""
    content = Content()
    line = content.text(whole.command, "the command")
    enforce(check_nothing_hidden(whole.command, line))
    risks = _risks_once_redacted(line, find_risks) if content.secrets else whole.risks
    folder, branch = content.text(whole.folder, "the folder"), content.text(whole.branch, "", required=False)
    return whole.replace(command=line, folder=folder, branch=branch, risks=[redact(each)[0] for each in risks])


def check_nothing_hidden(command: str, shown: str) -> Refused | None:
    """What is redacted must not be able to hold a second command, or a further argument."""
    before, after = (re.findall(_SHELL_SYNTAX, re.sub(_REDACTION, "", text)) for text in (command, shown))
    if before == after:
        return None
    why = "what looks like a secret in it holds spaces or shell syntax, so hiding it could hide part of the command"
    return Refused("hidden-part", f'{why}. Put that value in a file, write "$(cat FILE)" in its place, and ask again')


def _risks_once_redacted(line: str, find_risks: Callable[[str], list[str]]) -> list[str]:
    """Of a dangerous command that has lost its secrets. To a shell, the mark of a redaction would be two words."""
    return find_risks(re.sub(_REDACTION, "REDACTED", line)) or ["is dangerous in a part that is redacted"]
