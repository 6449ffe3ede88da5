"""Looking through a ledger of any size. No call costs time or memory in proportion to it."""

from __future__ import annotations

from twinrail.node.site import Verbs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from contextlib import AbstractContextManager

    from twinrail.node.browse.outlook import Lookout
    from twinrail.node.results.browsing import Ignored, Listing, Outlook
    from twinrail.node.results.rooms import Said, Transcript


class BrowsingVerbs(Verbs):
    _lookout: Lookout | None = None

    def snapshot(self) -> AbstractContextManager[None]:
        """Within this `with` block the calling thread's questions share one look at the folder, which is quicker."""
        from twinrail.node.browse.snapshot import snapshot

        return snapshot(self._site)

    def browse(
        self, kind: str, *, status: str = "", text: str = "", before: str | None = None, limit: int = 50
    ) -> Listing:
        """A page of the kind `decision` or `task`. `status` may also be `open` or `done`.

        One call looks at a limited stretch, so a page can be short or empty and still have an `older`.
        """
        from twinrail.node.browse import lists

        return lists.page(self._site, kind, status, text, before, limit)

    def search(
        self, text: str, conversation: str | None = None, *, before: str | None = None, limit: int = 50
    ) -> Transcript:
        """The transcript's entries that hold every word of `text`, in any case. Paged like `browse`."""
        from twinrail.node.browse import search

        return search.page(self._site, text, conversation, before, limit)

    def follow(
        self, conversation: str | None = None, *, last: int = 0, until: Callable[[], bool] = bool
    ) -> Iterator[list[Said]]:
        """Yields the `last` entries of the transcript, oldest first, and then those that arrive, until `until()`.

        It yields, perhaps nothing new, after any event in either ledger, and every few seconds.
        """
        from twinrail.node.browse import following

        return following.follow(self._site, conversation, last, until)

    def outlook(self) -> Outlook:
        """The arbiter, the state of the human gate, and the tasks that nobody took. It contacts no rail."""
        from twinrail.node.browse.outlook import Lookout

        self._lookout = self._lookout or Lookout(self._site)
        return self._lookout.outlook()

    def ignored(self) -> list[Ignored]:
        """Events that do not count, newest first: those of recent decisions and tasks, and badly signed ones."""
        from twinrail.node.browse.ignored import ignored

        return ignored(self._site)
