"""The verb that keeps the ledgers small."""

from __future__ import annotations

from twinrail.node.site import Verbs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.results.retention import Archive


class RetentionVerbs(Verbs):
    def archive(
        self,
        *,
        older_than_days: float | None = None,
        prune_messages_days: float | None = None,
        include_unread: bool = False,
        dry: bool = False,
    ) -> Archive:
        """Compress this machine's closed segments that are older than `older_than_days` (default 30).

        With `prune_messages_days`, first erase for good its plain messages of that age that every known recipient has
        read, or with `include_unread` all of them. Local copies of what others have pruned are always erased.
        """
        from twinrail.node.archiving import archive

        return archive(self._site, older_than_days, prune_messages_days, include_unread, dry)
