"""What only the human may do."""

from __future__ import annotations

from twinrail.protocol.errors import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.settings import Settings
    from twinrail.node.site import Site


def refuse_agents(caller: Site | Settings) -> None:
    if caller.agent:
        raise Refused("not-human", f"{caller.agent} is an agent; ask the human to run this in their own terminal")
