"""The verbs that keep a machine running unattended."""

from __future__ import annotations

from twinrail.node.site import Verbs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from twinrail.node.results.operations import Report, Schedule


class OperationVerbs(Verbs):
    def monitor(self) -> Report:
        """One pass: tick, check the sync and the peers, and announce what changed. Safe on all machines at once."""
        from twinrail.node import monitor

        return monitor.run(self._site)

    def doctor(self, *, dismiss: bool = False) -> Report:
        """Check everything. `dismiss` stops the reports of the damage, forgeries, forks and gaps that there are now."""
        from twinrail.node import doctor

        return doctor.examine(self._site, dismiss)

    def schedule(
        self,
        *,
        install: bool = False,
        using: str | None = None,
        every_min: float | None = None,
        keep: Collection[str] = (),
    ) -> Schedule:
        """The entry that runs the monitor, for `cron`, `systemd`, `launchd` or `schtasks`; default: the system's.

        This node's settings, and the environment variables named in `keep`, are saved for it in the local state.
        """
        from twinrail.node import scheduling

        return scheduling.schedule(self._site, install, using, every_min, [keep] if isinstance(keep, str) else keep)

    def unschedule(self, *, using: str | None = None) -> bool:
        """Remove the entry and its saved settings. Returns whether there was one."""
        from twinrail.node import scheduling

        return scheduling.unschedule(self._site, using)
