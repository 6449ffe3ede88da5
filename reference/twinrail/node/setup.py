"""Setting a machine up: its name and capabilities, and its rails."""

from __future__ import annotations

from twinrail.fleet import own_files
from twinrail.fleet.roster import card_path
from twinrail.node.site import Verbs
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import strings
from twinrail.protocol.names import capability_name
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from twinrail.node.results.operations import RailStatus, Syncthing


class SetupVerbs(Verbs):
    def init(
        self, capabilities: Collection[str] = (), *, drop: Collection[str] = (), sleeper: bool | None = None
    ) -> list[str]:
        """Join the fleet, making the bus folder if need be, and return this machine's capabilities.

        `capabilities` are added to those of an earlier call, and `drop` removed. The name and the folder are saved
        in the local state for runs with an empty environment. Monitors say nothing when a `sleeper` is off.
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
            card.update({} if sleeper is None else {"sleeper": sleeper})
            own_files.write_card(site.files, site.folder, site.me, card)
        except OSError as error:
            raise BadInput(
                f"cannot write to {site.folder.path} ({describe(error)}); choose another with --bus"
            ) from None
        site.scans.ask([card_path(site.me)])
        site.settings.save(site.files)
        fleet = site.fleet()
        site.show_presence(fleet)
        site.bus.catch_up(site.beacon)
        return fleet.members[site.me].capabilities

    def syncthing(self) -> Syncthing | None:
        """The Syncthing in use, else one whose settings hold the bus folder. Nothing is called."""
        from twinrail.node import sync_setup

        return sync_setup.find(self._site)

    def use_syncthing(self, *, home: str | None = None, folder: str | None = None) -> Syncthing:
        """Test Syncthing's API, and call it from now on: after each write, and from the monitor.

        Its address and key are those of the settings, else of `config.xml` in `home` or in its usual place.
        `folder` is its id for the bus folder, where the paths do not tell.
        """
        from twinrail.node import sync_setup

        return sync_setup.use(self._site, home, folder)

    def forget_syncthing(self) -> None:
        from twinrail.node import sync_setup

        sync_setup.forget(self._site)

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
