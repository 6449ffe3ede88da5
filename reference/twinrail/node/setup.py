"""Setting a machine up: its name and capabilities, and its rails."""

from __future__ import annotations

from twinrail.fleet import own_files
from twinrail.node.site import Verbs
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import strings
from twinrail.protocol.names import capability_name
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from twinrail.node.results.operations import RailStatus


class SetupVerbs(Verbs):
    def init(self, capabilities: Collection[str] = (), *, drop: Collection[str] = ()) -> list[str]:
        """Join the fleet, making the bus folder if need be, and return this machine's capabilities.

        `capabilities` are added to those of an earlier call, and `drop` removed. The name and the folder are saved
        in the local state for runs with an empty environment.
        """
        site = self._site
        add, remove = (
            [capability_name(x) for x in ([names] if isinstance(names, str) else names)]
            for names in (capabilities, drop)
        )
        try:
            site.folder.create()
            card = own_files.own_card(site.fleet())
            earlier = card.get("capabilities")
            earlier = earlier.replace(",", " ").split() if isinstance(earlier, str) else strings(earlier)
            card["capabilities"] = [name for name in dict.fromkeys([*earlier, *add]) if name not in remove]
            own_files.write_card(site.files, site.folder, site.me, card)
        except OSError as error:
            raise BadInput(
                f"cannot write to {site.folder.path} ({describe(error)}); choose another with --bus"
            ) from None
        site.settings.save(site.files)
        fleet = site.fleet()
        site.show_presence(fleet)
        site.bus.send(lambda _: None, catch_up=True, beacon=site.beacon)
        return fleet.members[site.me].capabilities

    def rails(self) -> list[RailStatus]:
        """Each rail as it was last found, without contacting any."""
        from twinrail.node import rail_setup

        return rail_setup.statuses(self._site)

    def add_rail(self, url: str, *, name: str | None = None, alerts: bool = False) -> RailStatus:
        """Test a rail and save it in the local state. With `alerts` it is a human-alert channel."""
        from twinrail.node import rail_setup

        return rail_setup.add(self._site, url, name, alerts)

    def remove_rail(self, name: str) -> None:
        from twinrail.node import rail_setup

        rail_setup.remove(self._site, name)

    def test_rails(self, name: str | None = None) -> list[RailStatus]:
        """Post a test line on one rail, or on each, read where a rail can, and let those that work catch up."""
        from twinrail.node import rail_setup

        return rail_setup.test(self._site, name)
