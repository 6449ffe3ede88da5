"""The human gate: which approvals, denials and settlements count."""

from __future__ import annotations

from twinrail.protocol.decisions.state import warrant
from twinrail.protocol.keys import signatures
from twinrail.protocol.keys import statements as k
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence
    from typing import Any

    from twinrail.protocol.events import Event
    from twinrail.protocol.keys.statements import Deed

    Objection = tuple[str, str]
    """A word for programs, and the reason."""

CLOSED = "gate-closed"
LAPSED = "lapsed"
NOT_HUMAN = "not-human"
_SIGNED_FIELDS = ("proposal_id", "position", "proof", "text", "stands", "over")


class Gate:
    def __init__(
        self,
        deeds: Mapping[str, Deed],
        roots: Collection[str],
        removals: Collection[str],
        machine_keys: Collection[str],
    ) -> None:
        """`roots` and `removals` name the deeds that this reader has pinned."""
        firsts = [deed for _, deed in sorted(deeds.items()) if deed.kind == k.FIRST_HUMAN]
        self.roots = firsts = [deed for deed in firsts if signatures.key_type(deed.key)]
        self.registered = bool(firsts or roots)
        self.pinned = pinned = Council([root for root in firsts if root.id in roots], deeds, removals)
        settled = {root.key for root in pinned.roots}
        dismissed = {name for deed in pinned.valid if deed.kind == k.DISMISS for name in deed.texts("roots")}
        groups: dict[str, list[Deed]] = {}
        for root in firsts:
            if root.key not in settled and root.id not in dismissed:
                groups.setdefault(root.key, []).append(root)
        self.councils = [pinned] if roots else []
        self.councils += [Council(group, deeds, removals) for group in groups.values()]
        self.accepted = accepted = Council(accepted_roots(self.councils), deeds, removals)
        self.closed = self.registered and not accepted.roots
        self.humans = {key: name for key, name in accepted.humans.items() if key not in machine_keys}
        """The name of each key that opens the gate."""
        self._earlier = {key: name for key, name in pinned.humans.items() if key not in machine_keys}
        self.valid = list(dict.fromkeys([*pinned.valid, *accepted.valid]))
        twins = {key: [root for root in firsts if root.key == key] for key in settled - pinned.confirmed.keys()}
        self.twins = {key: twins[key] for key in sorted(twins) if differ(twins[key], deeds)}
        """By key, the roots that share it and contradict each other, until a human confirms one."""
        self._kept, self._lapsed = (self._union(what, deeds) for what in ("answers", LAPSED))

    def _union(self, what: str, deeds: Mapping[str, Deed]) -> set[str]:
        """A root is unsigned, so it keeps only what the others keep too."""
        lists = [root.keeps(what, deeds) for root in self.pinned.credited or self.roots]
        return (set.intersection(*lists) if lists else set()).union(*(deed.keeps(what, deeds) for deed in self.valid))

    def phones(self, humans: Collection[str] | None = None) -> dict[str, Deed]:
        """Each human's latest word on their phone, by that human's key."""
        latest = sorted((deed for deed in self.valid if deed.kind == k.PHONE), key=lambda deed: deed.rank)
        wanted = self.humans if humans is None else humans
        return {key: deed for deed in latest for key in deed.signers if key in wanted}

    def objection(
        self, event: Event, signer: str | None, recorder_deeds: Collection[str], committed: bool
    ) -> Objection | None:
        """Why a human's answer does not count, if it does not.

        `signer` is the key whose good signature it bears: empty for a bad one, None if that cannot be told here.
        `recorder_deeds` are the deeds of its machine's keys, and `committed` says that a COMMIT rests on it.
        """
        name = event.hash[: k.NAME_CHARS]
        if name in self._kept or not (self.registered or "warrant" in event.fields):
            return None
        found = self._objection(event, signer, recorder_deeds, committed)
        if found and name in self._lapsed and found[0] in (signatures.UNSIGNED, NOT_HUMAN):
            return LAPSED, f"{'lapsed' if warrant(event) else 'unsigned'}: the human keys changed before it took effect"
        return found

    def _objection(
        self, event: Event, signer: str | None, recorder_deeds: Collection[str], committed: bool
    ) -> Objection | None:
        claim = warrant(event)
        if "warrant" not in event.fields:
            return signatures.UNSIGNED, "unsigned: a human key is registered, so only a signed answer counts"
        if event.classic or not claim:
            return signatures.BAD, "bad signature: the answer is not in the form that was signed"
        # A rival who turns up later closes the gate, but cannot undo what went through it.
        humans = {**self._earlier, **self.humans} if committed else self.humans
        if "signature" not in claim:
            objection = self._by_phone(event, claim, humans, recorder_deeds)
        elif signer is None:
            return signatures.CANNOT_CHECK, "cannot check here: ssh-keygen is missing or does not work"
        elif not signer:
            return signatures.BAD, "bad signature: the human did not sign this answer to this position"
        elif signer not in humans:
            objection = NOT_HUMAN, f"its key {signatures.fingerprint(signer)} is not a registered human's"
        else:
            objection = None
        return (CLOSED, "rival first humans have closed the gate") if objection and self.closed else objection

    def _by_phone(
        self, event: Event, claim: Mapping[str, Any], humans: Mapping[str, str], recorder_deeds: Collection[str]
    ) -> Objection | None:
        for grant in self.phones(humans).values():
            if grant.id == claim.get("grant"):
                if claim.get("account") not in grant.texts("accounts"):
                    return NOT_HUMAN, f"the human has not listed the account {one_line(str(claim.get('account')), 80)}"
                if "stands" not in event.fields and is_recorder(grant, event.actor, recorder_deeds):
                    return None
        return NOT_HUMAN, f"no human has named {event.actor} to record such a reply from the phone"


def is_recorder(grant: Deed, machine: str, its_deeds: Collection[str]) -> bool:
    """The human names a machine together with its key, so that another cannot take its name."""
    recorders = grant.body.get("recorders")
    return type(recorders) is dict and type(recorders.get(machine)) is str and recorders[machine] in its_deeds


def statement(kind: str, fields: Mapping[str, Any]) -> bytes:
    """What the human signs. The position's hash covers its text, its details and, through its parent, the rules."""
    terms = {name: value for name, value in fields["warrant"].items() if name != "signature"}
    said = {name: fields[name] for name in _SIGNED_FIELDS if name in fields}
    return signatures.statement("answer", {"type": kind, **said, "warrant": terms})


def is_committed(answer: Event, events: Sequence[Event]) -> bool:
    """A classic COMMIT names nothing, so it may rest on any answer."""
    return any(each.type == "COMMIT" and (each.classic or answer.hash in each.texts("basis")) for each in events)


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
