"""The simulator's own record of keys: who made which, and which statement outlaws which event."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import Any, NamedTuple

from sim.history import Fact, History
from sim.signer import key_for, signature
from twinrail.protocol.keys.statements import signed_bytes

HUMANS = {name: key_for(name) for name in ("first", "second")}
THIEF = key_for("thief")
STRANGER = "STRANGER"


class Forgery(NamedTuple):
    fact: Fact
    outlawed_by: Fact
    """Whoever knows this statement must not count it."""
    promise: str
    stolen: bool = False
    """It is signed with a key that was once its machine's."""


class Register:
    def __init__(self, history: History) -> None:
        self._history = history
        self.made: dict[str, str] = {}
        """The machine of each key that one has generated."""
        self.forgeries: list[Forgery] = []
        self.human = ""
        """The one who signs. Nobody, until the first has tried to register."""
        self.leaving: set[str] = set()
        """The machines that somebody has tried to revoke or retire, or has left out of the first admission."""

    @property
    def key(self) -> str | None:
        """The human's key file."""
        return key_path(self.human) if self.human else None

    def statements(self, kind: str, machine: str | None = None) -> list[Fact]:
        """The genuine ones, oldest first."""
        facts = (fact for fact in self._history.of_type("KEY") if not fact.forged and body(fact)["kind"] == kind)
        return [fact for fact in facts if machine in (None, body(fact).get("machine"))]

    def knows(self, lines: Collection[bytes], statement: Fact) -> bool:
        """These lines hold it, and every statement that its writer knew.

        Between rival first humans a machine stays with the one that it saw first, so neither's word binds all.
        """
        if self.has_lapsed(lines, statement) or ("fleet" in body(statement) and self.has_rivals(lines)):
            return False
        earlier = (fact for fact in self._history.of_type("KEY") if fact.line in statement.knew and not fact.forged)
        return statement.line in lines and all(fact.line in lines for fact in earlier)

    def has_rivals(self, lines: Collection[bytes]) -> bool:
        """They hold two first humans who have not each added the other in sight of both, or one is dismissed."""
        roots = {body(fact)["key"] for fact in self.statements("first-human") if fact.line in lines}
        additions = (body(fact) for fact in self.statements("add-human") if fact.line in lines)
        joined = roots == {each["key"] for each in additions if len(each["fleet"]) > 1}
        return len(roots) > 1 and (not joined or any(fact.line in lines for fact in self.statements("dismiss")))

    def has_lapsed(self, lines: Collection[bytes], statement: Fact) -> bool:
        """The first human signed it, and these lines hold their removal, which had not seen it."""
        removals = (fact for fact in self.statements("remove-human") if fact.line in lines)
        unseen = any(statement.line not in fact.knew for fact in removals)
        signatures = statement.fields.get("signatures", ())
        return unseen and signature(signed_bytes(body(statement)), HUMANS["first"]) in signatures

    def is_shut_out(self, lines: Collection[bytes], machine: str) -> bool:
        """It is leaving, or these lines close the fleet, and its own admission is late or has lapsed."""
        admissions = [x for x in self.statements("admit") if x.line in lines and not self.has_lapsed(lines, x)]
        is_stranger = bool(admissions) and all(machine not in body(fact)["members"] for fact in admissions)
        return is_stranger or machine in self.leaving

    def gone(self, lines: Collection[bytes]) -> set[str]:
        """The machines that these lines show to be revoked or retired."""
        return {body(fact)["machine"] for fact in self.statements("revoke") if self.knows(lines, fact)}

    def admitted(self) -> set[str]:
        return {name for fact in self.statements("admit") for name in body(fact)["members"]}


def key_path(name: str) -> str:
    return os.path.abspath(os.path.join(os.sep + "keys", name))


def body(statement: Fact) -> dict[str, Any]:
    found: dict[str, Any] = statement.fields["deed"]
    return found
