"""The rails that this machine has: the commands in its settings, and the URLs saved in its local state."""

from __future__ import annotations

from twinrail.protocol.errors import BadInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.rails.rail import Rail
    from twinrail.system.state import State

CHAT = "chat"
ALERT = "alert"
_NOTE = "rails"


def place_note(rail: str, way: str) -> str:
    """The note in the local state that holds a rail's place, for `push` or `pull`."""
    return f"rail.{rail}.{way}"


def saved_urls(state: State) -> dict[str, tuple[str, bool]]:
    """By name: the URL, and whether the rail is the human-alert channel."""
    note, path = state.load(_NOTE), state.path(f"{_NOTE}.json")
    try:
        if note or state.files.stamp(path):
            return {name: (str(entry["url"]), bool(entry["alerts"])) for name, entry in note["rails"].items()}
    except (KeyError, TypeError, AttributeError, OSError):
        raise BadInput(f"{path} is damaged; delete it, and add the rails again with `twinrail rail add`") from None
    return {}


def save_urls(state: State, urls: dict[str, tuple[str, bool]]) -> None:
    entries = {name: {"url": url, "alerts": alerts} for name, (url, alerts) in urls.items()}
    state.save(_NOTE, {"rails": entries}, durable=True)


def open_all(state: State, post_command: str, read_command: str, alert_command: str) -> tuple[list[Rail], list[Rail]]:
    """The rails between machines, and those to the human."""
    rails: list[Rail] = []
    alerts: list[Rail] = []
    if read_command and not post_command:
        raise BadInput("BUS_RAIL2_READ_CMD is set without BUS_RAIL2_CMD; set both, or neither")
    if post_command or alert_command:
        from twinrail.rails.chat.command import CommandRail

        rails += [CommandRail(CHAT, post_command, read_command or None)] if post_command else []
        alerts += [CommandRail(ALERT, alert_command)] if alert_command else []
    for name, (url, for_human) in saved_urls(state).items():
        from twinrail.rails.urls import open_rail

        (alerts if for_human else rails).append(open_rail(url, name=name, two_way=not for_human))
    return rails, alerts
