"""Who the humans are, by the deeds: a first one, and those whom a human added and none removed."""

from __future__ import annotations

from twinrail.protocol import deeds as k

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

    from twinrail.protocol.deeds import Deed


class Council:
    """All that follows from some first-human deeds, its roots."""

    def __init__(self, roots: Sequence[Deed], deeds: Mapping[str, Deed], pinned: Collection[str]) -> None:
        """`pinned` names removals that this reader has accepted, which the removed key cannot answer in kind."""
        self.roots = roots
        names = {root.id for root in roots}
        self._deeds = [deed for _, deed in sorted(deeds.items()) if not names.isdisjoint(deed.texts("fleet"))]
        removals = [deed for deed in self._deeds if deed.kind == k.REMOVE_HUMAN]
        self._kept = {removal.id: removal.keeps("deeds", deeds) for removal in removals}
        sure = [removal for removal in removals if removal.id in pinned]
        rest = [each for each in removals if each not in sure and self._holds(each, sure)]
        self.undisputed = sure + [each for each in rest if self._holds(each, sure + rest)]
        # Two humans who remove each other are both out, since nothing tells which key is the stolen one.
        self.removals = sure + [each for each in rest if self._holds(each, self.undisputed)]
        known = self._reach(self.removals)
        self.removed = {removal.key for removal in self.removals}
        self.valid = [deed for deed in self._deeds if deed in self.removals or self._signed(deed, known, self.removals)]
        self.confirmations = sorted((deed for deed in self.valid if deed.kind == k.CONFIRM), key=lambda deed: deed.rank)
        named = filter(None, (deeds.get(deed.text("root")) for deed in self.confirmations))
        self.confirmed = {root.key: root for root in named if root.kind == k.FIRST_HUMAN}
        """Anybody can write a root around a human's key. By key, the one that a human has signed for."""
        self.credited = [self.confirmed.get(root.key, root) for root in roots]
        """The roots whose names and `keeps` count."""
        known.update((root.key, root.text("name")) for root in reversed(self.credited))
        self.humans = {key: name for key, name in known.items() if key not in self.removed}

    def vouches_for(self, root: Deed) -> bool:
        """Anybody can write a root around any key, so only an addition that was made in sight of it counts."""
        adds = (deed for deed in self.valid if deed.kind == k.ADD_HUMAN and deed.key == root.key)
        return root.key in self.humans and any(root.id in deed.texts("fleet") for deed in adds)

    def _holds(self, removal: Deed, removals: Sequence[Deed]) -> bool:
        others = [each for each in removals if each is not removal]
        return self._signed(removal, self._reach(others), others)

    def _reach(self, removals: Sequence[Deed]) -> dict[str, str]:
        """The name of each key that has ever been a human's."""
        known = {root.key: root.text("name") for root in reversed(self.roots)}
        adds = [deed for deed in self._deeds if deed.kind == k.ADD_HUMAN]
        while new := [deed for deed in adds if deed.key not in known and self._signed(deed, known, removals)]:
            known.update((deed.key, deed.text("name")) for deed in new)
        return known

    def _signed(self, deed: Deed, known: Collection[str], removals: Sequence[Deed]) -> bool:
        """A removed key's signature counts only on the deeds that its removal saw."""
        return any(
            key in known and all(each.key != key or deed.id in self._kept[each.id] for each in removals)
            for key in deed.signers
        )


def differ(roots: Sequence[Deed], deeds: Mapping[str, Deed]) -> bool:
    """Whether it matters which of these roots around one key is believed."""
    return len({(root.text("name"), frozenset(root.keeps("answers", deeds))) for root in roots}) > 1


def accepted_roots(councils: Sequence[Council]) -> list[Deed]:
    """Among rival first humans, the one for whom all the others vouch. Vouching gives way; it gains nothing."""
    if all(each.humans.keys() == councils[0].humans.keys() for each in councils):
        return [root for each in councils for root in each.roots]
    return [
        root
        for council in councils
        for root in council.roots
        if all(other is council or other.vouches_for(root) for other in councils)
    ]
