"""Names of machines, agents and capabilities, and the addresses made of them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import one_line

BUTTON = "ntfy button"
"""Stands for the account of whoever posts on ntfy, which does not say who that was."""
ALL = "ALL"
ANY = "ANY"
HUMAN = "HUMAN"
BOARD_PREFIX = "inbox-"
"""How the name of each of the board's files starts."""
MAX_NAME_CHARS = 63
_DEVICES = ("CON", "PRN", "AUX", "NUL", *(kind + digit for kind in ("COM", "LPT") for digit in "123456789\xb9\xb2\xb3"))


def is_name(text: str) -> bool:
    """Whether `text` is safe in a file name on every system, and in an address."""
    bare = text.replace("-", "").replace("_", "").replace(".", "")
    return len(text) <= MAX_NAME_CHARS and bare.isascii() and bare.isalnum() and text[0].isalnum() and text[-1] != "."


def is_device(name: str) -> bool:
    """Whether Windows takes a file of this name for a device."""
    return name.partition(".")[0].rstrip().upper() in _DEVICES


def _checked(text: str, what: str) -> str:
    name = text.strip()
    if not is_name(name):
        raise BadInput(
            f"'{one_line(text, 80)}' cannot be {what}; use up to {MAX_NAME_CHARS} ASCII letters, digits, "
            "'-', '_' and '.', starting with a letter or digit"
        )
    return name


def machine_name(text: str) -> str:
    """The one spelling of a machine's name: upper case."""
    name = _checked(text, "a machine name").upper()
    suffix = name.rpartition(".")[2] if "." in name else ""
    if name in (ALL, ANY, HUMAN) or is_device(name):
        raise BadInput(f"'{name}' is reserved and cannot be a machine name; choose another")
    if ".SYNC-CONFLICT-" in name or (len(suffix) == 6 and suffix.isdigit()):
        raise BadInput(f"'{name}' would read as a part of another machine's shard; choose another machine name")
    return name


def agent_name(text: str) -> str:
    return _checked(text, "an agent name").lower()


def capability_name(text: str) -> str:
    return _checked(text.strip().removeprefix("@"), "a capability").lower()


def channel_name(text: str) -> str:
    return "#" + _checked(text.strip().removeprefix("#"), "a channel").lower()


def room_name(text: str) -> str:
    """A room is everyone, or one channel."""
    return ALL if text.strip().upper() == ALL else channel_name(text)


def project_name(text: str) -> str:
    return _checked(text, "a project's name").lower()


def subject_name(text: str) -> str:
    return _checked(text, "a note's topic").lower()


@lru_cache(maxsize=256)
def address(text: str) -> str:
    """The one spelling of a target: `ALL`, `@capability`, `#channel`, `MACHINE` or `MACHINE/agent`."""
    target = text.strip()
    if target.upper() == ALL:
        return ALL
    if target.upper() == HUMAN:
        raise BadInput("the human has no inbox; put a question with `ask`, or write to the machine that they use")
    if target.startswith("@"):
        return "@" + capability_name(target)
    if target.startswith("#"):
        return channel_name(target)
    machine, slash, agent = target.partition("/")
    return inbox(machine_name(machine), agent_name(agent) if slash else "")


def inbox(machine: str, agent: str) -> str:
    return f"{machine}/{agent}" if agent else machine


def is_group(target: str) -> bool:
    return target == ALL or target[:1] in ("@", "#")


def is_broadcast(target: str) -> bool:
    return target == ALL or target[:1] == "@"


def machine_of(target: str) -> str:
    return target.partition("/")[0]


def renamed(target: str, heirs: Mapping[str, str]) -> str:
    """A machine or an inbox by its present name. `heirs` has the next name of each machine that was renamed."""
    machine, slash, agent = target.partition("/")
    for _ in heirs:  # Unsigned renames could go round.
        machine = heirs.get(machine) or machine
    return machine + slash + agent
