"""Setting a machine up: its name and capabilities, and its rails."""

from __future__ import annotations

from twinrail.fleet import own_files
from twinrail.fleet.roster import card_path
from twinrail.node.context import Context
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import strings
from twinrail.protocol.names import capability_name
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection


def init(context: Context, capabilities: Collection[str], drop: Collection[str], sleeper: bool | None) -> list[str]:
    add, remove = (
        [capability_name(x) for x in ([names] if isinstance(names, str) else names)] for names in (capabilities, drop)
    )
    try:
        context.folder.create()
        card = own_files.own_card(context.fleet())
        earlier = card.get("capabilities")
        earlier = earlier.replace(",", " ").split() if isinstance(earlier, str) else strings(earlier)
        card["capabilities"] = [name for name in dict.fromkeys([*earlier, *add]) if name not in remove]
        card.update({} if sleeper is None else {"sleeper": sleeper})
        own_files.write_card(context.files, context.folder, context.machine, card)
    except OSError as error:
        raise BadInput(
            f"cannot write to {context.folder.path} ({describe(error)}); choose another with --bus"
        ) from None
    context.scans.ask([card_path(context.machine)])
    context.settings.save(context.files)
    fleet = context.fleet()
    context.presence.show()
    context.writer.catch_up()
    return fleet.members[context.machine].capabilities
