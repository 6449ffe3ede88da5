"""The approval gate: who the humans are, and which approvals, denials and settlements count."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from twinrail.protocol.decisions.fold import SET_ASIDE
from twinrail.protocol.decisions.state import DecisionState, is_human_answer
from twinrail.protocol.event_types import Commit, HumanApproved, Verdict
from twinrail.protocol.events import HASH_CHARS, Event
from twinrail.protocol.keys import signatures, statements
from twinrail.protocol.keys.signatures import FindSigner, Objection
from twinrail.protocol.keys.statements import ANSWERS, LAPSED_ANSWERS, KeyStatement, Preserved
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import GateStatus

CLOSED = "gate-closed"
LAPSED = "lapsed"
NOT_HUMAN = "not-human"
_SIGNED_FIELDS = ("proposal_id", "position", "proof", "text", "stands", "over")


class HumanGroup:
    """The humans who follow from some first-human statements, its roots. A fleet has one, unless roots are rivals."""

    def __init__(
        self, roots: Sequence[KeyStatement], known: Mapping[str, KeyStatement], pinned: Collection[str]
    ) -> None:
        """`pinned` names removals that this reader has accepted, which the removed key cannot answer in kind."""
        self.roots = roots
        names = {root.id for root in roots}
        self._statements = [each for _, each in sorted(known.items()) if not names.isdisjoint(each.fleet)]
        removals = [each for each in self._statements if each.kind == statements.REMOVE_HUMAN]
        self._preserved = {removal.id: removal.preserved(statements.STATEMENTS, known) for removal in removals}
        sure = [removal for removal in removals if removal.id in pinned]
        rest = [each for each in removals if each not in sure and self._holds(each, sure)]
        self.undisputed = sure + [each for each in rest if self._holds(each, sure + rest)]
        # Two humans who remove each other are both out, since nothing tells which key is the stolen one.
        removals = sure + [each for each in rest if self._holds(each, self.undisputed)]
        ever = self._ever_human(removals)
        self.removed = {removal.key for removal in removals}
        self.valid = [each for each in self._statements if each in removals or self._is_signed(each, ever, removals)]
        self.confirmations = _in_order(self.valid, statements.CONFIRM)
        named = filter(None, (known.get(each.confirmed) for each in self.confirmations))
        self.confirmed = {root.key: root for root in named if root.kind == statements.FIRST_HUMAN}
        """Anybody can write a root around a human's key. By key, the one that a human has signed for."""
        self.credited = [self.confirmed.get(root.key, root) for root in roots]
        """The roots whose names and preserved answers count."""
        ever.update((root.key, root.name) for root in reversed(self.credited))
        self.humans = {key: name for key, name in ever.items() if key not in self.removed}

    def has_added(self, root: KeyStatement) -> bool:
        """Anybody can write a root around any key, so only an addition that was made in sight of it counts."""
        additions = (each for each in self.valid if each.kind == statements.ADD_HUMAN and each.key == root.key)
        return root.key in self.humans and any(root.id in each.fleet for each in additions)

    def disowned_roots(self) -> list[KeyStatement]:
        """The first humans who are none any more, and whom no human has added or removed, directly or through others.

        One who only adds the real humans and then leaves ends up with the same humans as they, but without their word.
        """
        changes = [each for each in self.valid if each.kind in (statements.ADD_HUMAN, statements.REMOVE_HUMAN)]
        keys = set(self.humans)
        while new := {each.key for each in changes if not keys.isdisjoint(each.signers)} - keys:
            keys |= new
        return [root for root in self.roots if root.key not in keys]

    def _holds(self, removal: KeyStatement, removals: Sequence[KeyStatement]) -> bool:
        others = [each for each in removals if each is not removal]
        return self._is_signed(removal, self._ever_human(others), others)

    def _ever_human(self, removals: Sequence[KeyStatement]) -> dict[str, str]:
        """The name of each key that has ever been a human's."""
        ever = {root.key: root.name for root in reversed(self.roots)}
        additions = [each for each in self._statements if each.kind == statements.ADD_HUMAN]
        while new := [each for each in additions if each.key not in ever and self._is_signed(each, ever, removals)]:
            ever.update((each.key, each.name) for each in new)
        return ever

    def _is_signed(self, statement: KeyStatement, keys: Collection[str], removals: Sequence[KeyStatement]) -> bool:
        """A removed key's signature counts only on the statements that its removal saw."""
        return any(
            key in keys and all(each.key != key or statement.id in self._preserved[each.id] for each in removals)
            for key in statement.signers
        )


class Gate:
    def __init__(
        self,
        known: Mapping[str, KeyStatement],
        pinned_roots: Collection[str],
        pinned_removals: Collection[str],
        machine_keys: Collection[str],
    ) -> None:
        firsts = [each for _, each in sorted(known.items()) if each.kind == statements.FIRST_HUMAN]
        self.roots = roots = [root for root in firsts if signatures.key_type(root.key)]
        self.registered = bool(roots or pinned_roots)
        self.pinned = pinned = HumanGroup([root for root in roots if root.id in pinned_roots], known, pinned_removals)
        self.groups = [pinned] if pinned_roots else []
        self.groups += [HumanGroup(some, known, pinned_removals) for some in _unpinned(roots, pinned)]
        accepted = HumanGroup([root for group in self.groups for root in group.roots], known, pinned_removals)
        if not _are_one(self.groups, accepted):
            accepted = HumanGroup(_accepted_roots(self.groups), known, pinned_removals)
        self.accepted = accepted
        self.closed = self.registered and not accepted.roots
        self.humans = {key: name for key, name in accepted.humans.items() if key not in machine_keys}
        """The name of each key that opens the gate."""
        self._earlier = {key: name for key, name in pinned.humans.items() if key not in machine_keys}
        self.valid = list(dict.fromkeys([*pinned.valid, *accepted.valid]))
        self.dismissed = [root for root in pinned.roots if root.id in _dismissed(self.valid)]
        """The pinned roots that a human has voided on a machine which saw another first."""
        unconfirmed = sorted({root.key for root in pinned.roots} - pinned.confirmed.keys())
        by_key = {key: [root for root in roots if root.key == key] for key in unconfirmed}
        self.twins = {key: twins for key, twins in by_key.items() if differ(twins, known)}
        """By key, the roots that share it and contradict each other, until a human confirms one."""
        self.preserved, self._lapsed = self._answers(ANSWERS, known), self._answers(LAPSED_ANSWERS, known)
        self.earlier_statements = self._answers(statements.STATEMENTS, known)

    @property
    def status(self) -> GateStatus:
        return "closed" if self.closed else "signed" if self.registered else "unsigned"

    @property
    def claimants(self) -> dict[str, str]:
        """As `humans`, but with the rivals."""
        return {key: name for group in self.groups for key, name in group.humans.items()}

    def phones(self, humans: Collection[str] | None = None) -> dict[str, KeyStatement]:
        """Each human's latest word on their phone, by that human's key."""
        wanted = self.humans if humans is None else humans
        return {key: each for each in _in_order(self.valid, statements.PHONE) for key in each.signers if key in wanted}

    def objection(
        self, answer: Verdict, signer: str | None, recorder_lineage: Collection[str], committed: bool
    ) -> Objection | None:
        """Why a human's answer does not count, if it does not.

        `signer` is the key whose good signature it bears: empty for a bad one, None if that cannot be told here.
        `recorder_lineage` names the statements of its machine's keys. `committed` says that a COMMIT rests on it.
        """
        name = answer.hash[:HASH_CHARS]
        if name in self.preserved or not (self.registered or "warrant" in answer.fields):
            return None
        found = self._objection(answer, signer, recorder_lineage, committed)
        if found and name in self._lapsed and found.kind in (signatures.UNSIGNED, NOT_HUMAN):
            word = "lapsed" if answer.warrant else "unsigned"
            return Objection(LAPSED, f"{word}: the human keys changed before it took effect")
        return found

    def _objection(
        self, answer: Verdict, signer: str | None, recorder_lineage: Collection[str], committed: bool
    ) -> Objection | None:
        if "warrant" not in answer.fields:
            return Objection(signatures.UNSIGNED, "unsigned: a human key is registered, so only a signed answer counts")
        if answer.classic or not answer.warrant:
            return Objection(signatures.BAD, "bad signature: the answer is not in the form that was signed")
        # A rival who turns up later closes the gate, but cannot undo what went through it.
        humans = {**self._earlier, **self.humans} if committed else self.humans
        if "signature" not in answer.warrant:
            found = self._by_phone(answer, humans, recorder_lineage)
        elif signer is None:
            return signatures.UNCHECKED
        elif not signer:
            return Objection(signatures.BAD, "bad signature: the human did not sign this answer to this position")
        elif signer not in humans:
            found = Objection(NOT_HUMAN, f"its key {signatures.fingerprint(signer)} is not a registered human's")
        else:
            found = None
        return Objection(CLOSED, "rival first humans have closed the gate") if found and self.closed else found

    def _by_phone(self, answer: Verdict, humans: Collection[str], lineage: Collection[str]) -> Objection | None:
        account = answer.warrant.get("account")
        for grant in self.phones(humans).values():
            if grant.id == answer.warrant.get("grant"):
                if not grant.lists(account):
                    return Objection(NOT_HUMAN, f"the human has not listed the account {one_line(str(account), 80)}")
                if answer.to_own_request and not grant.own_requests:
                    return Objection(NOT_HUMAN, f"no human has let {answer.actor} record replies to its own requests")
                if "stands" not in answer.fields and is_recorder(grant, answer.actor, lineage):
                    return None
        return Objection(NOT_HUMAN, f"no human has named {answer.actor} to record such a reply from the phone")

    def _answers(self, what: str, known: Mapping[str, KeyStatement]) -> set[str]:
        """A root is unsigned, so it preserves only what the others preserve too.

        Those are the accepted as well as the pinned, so once rivals have added each other, no reader's pin matters.
        """
        roots = [*self.pinned.credited, *self.accepted.credited] or self.roots
        by_root = [root.preserved(what, known) for root in roots]
        agreed = set.intersection(*by_root) if by_root else set()
        return agreed.union(*(each.preserved(what, known) for each in self.valid))


def is_recorder(grant: KeyStatement, machine: str, its_lineage: Collection[str]) -> bool:
    """The human names a machine together with its key, so that another cannot take its name."""
    return grant.recorders.get(machine) in its_lineage


def answer_bytes(answer: Verdict) -> bytes:
    """What the human signs. The position's hash covers its text, its details and, through its parent, the rules."""
    terms = {name: value for name, value in answer.warrant.items() if name != "signature"}
    said = {name: answer.fields[name] for name in _SIGNED_FIELDS if name in answer.fields}
    return signatures.json_bytes("answer", {"type": answer.type, **said, "warrant": terms})


def signer_of(answer: Verdict, find_signer: FindSigner) -> str | None:
    signature = answer.warrant.get("signature")
    return find_signer(answer_bytes(answer), signature) if type(signature) is str else ""


def is_committed(answer: Event, events: Sequence[Event]) -> bool:
    """A classic COMMIT names nothing, so it may rest on any answer."""
    return any(isinstance(each, Commit) and (each.classic or answer.hash in each.basis) for each in events)


def answers_to_preserve(decisions: Iterable[DecisionState]) -> Preserved:
    """The human's answers that have had their effect, and so outlive a change of keys, and those that have not."""
    found: dict[str, list[str]] = {ANSWERS: [], LAPSED_ANSWERS: []}
    for state in decisions:
        counted = [each for each in state.events if state.uncounted.get(each.hash, SET_ASIDE) == SET_ASIDE]
        denials = [each.human for each in state.positions.values() if not each.approved]
        for answer in filter(is_human_answer, state.events):
            used = isinstance(answer, HumanApproved) and is_committed(answer, counted)
            outlives = used or answer in denials or "stands" in answer.fields or "over" in answer.fields
            found[ANSWERS if outlives else LAPSED_ANSWERS].append(answer.hash[:HASH_CHARS])
    return found


def differ(roots: Sequence[KeyStatement], known: Mapping[str, KeyStatement]) -> bool:
    """Whether it matters which of these roots around one key is believed."""
    return len({(root.name, frozenset(root.preserved(ANSWERS, known))) for root in roots}) > 1


def _unpinned(roots: Sequence[KeyStatement], pinned: HumanGroup) -> list[list[KeyStatement]]:
    """The roots that the pinned humans neither are nor have dismissed, one list for each key."""
    settled, dismissed = {root.key for root in pinned.roots}, _dismissed(pinned.valid)
    by_key: dict[str, list[KeyStatement]] = {}
    for root in roots:
        if root.key not in settled and root.id not in dismissed:
            by_key.setdefault(root.key, []).append(root)
    return list(by_key.values())


def _dismissed(valid: Iterable[KeyStatement]) -> set[str]:
    return {name for each in valid if each.kind == statements.DISMISS for name in each.dismissed}


def _are_one(groups: Sequence[HumanGroup], together: HumanGroup) -> bool:
    """Whether there are no rivals, or they have come to the same humans by those humans' own word."""
    same = all(each.humans.keys() == groups[0].humans.keys() for each in groups)
    return len(groups) < 2 or (same and not together.disowned_roots())


def _accepted_roots(groups: Sequence[HumanGroup]) -> list[KeyStatement]:
    """Among rival first humans, the one whom all the others have added. Adding a rival gives way; it gains nothing."""
    return [
        root
        for group in groups
        for root in group.roots
        if all(other is group or other.has_added(root) for other in groups)
    ]


def _in_order(some: Iterable[KeyStatement], kind: str) -> list[KeyStatement]:
    return sorted((each for each in some if each.kind == kind), key=lambda each: each.rank)
