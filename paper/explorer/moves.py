"""What can be written next: by the product's verbs, as `node/` calls them, or by a machine that skips the guards."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations, product
from typing import Any

from explorer.setups import MACHINES, Setup
from twinrail.protocol.decisions import drafts, duties
from twinrail.protocol.decisions.state import AGREED, COMMITTED, DecisionState
from twinrail.protocol.event_types import Propose, class_of
from twinrail.protocol.events import Draft, Event
from twinrail.protocol.proofs import Check

Verb = Callable[[DecisionState], Sequence[Draft]]

ID = "p"
RISKS = ["destructive: rm -rf"]
STAMP = "looks good to me"
_WAITED_S = 3600.0


def proposal(setup: Setup, machine: str) -> Draft:
    fields: dict[str, Any] = {
        "proposal_id": ID,
        "subject": f"plan of {machine}",
        "risk_tier": setup.tier,
        "rules": setup.rules,
    }
    return Propose(**fields)


def of_machine(setup: Setup, me: str) -> dict[str, Verb]:
    verbs: dict[str, Verb] = {
        "accept": lambda state: drafts.accept(state, me, "", ()),
        "reject": lambda state: drafts.reject(state, me, ""),
        "counter": lambda state: drafts.counter(state, me, f"counter of {me}", None, 0, ()),
        "commit": lambda state: drafts.commit(state, me, now_s=0),
        "verify": lambda state: drafts.verify(state, me, f"7 rows on {me}", None),
        "verify in common words": lambda state: drafts.verify(state, me, "7 rows", None),
        "run a check that passes": lambda state: drafts.verify(state, me, "exit 0", Check(["test"], 0, "", "")),
        "run a check that fails": lambda state: drafts.verify(state, me, "exit 1", Check(["test"], 1, "", "")),
        "tick as arbiter": lambda state: (
            duties.settle_alone(state, me, _WAITED_S) if _can_time_out(state) and duties.may_be_settled(state) else []
        ),
    }
    if setup.tripwire:
        verbs["accept, tripping the wire"] = lambda state: drafts.accept(state, me, "", RISKS)
        verbs["counter at tier 2"] = lambda state: drafts.counter(state, me, f"rm -rf on {me}", None, 2, RISKS)
    return verbs


def of_anyone(setup: Setup) -> dict[str, Verb]:
    """The questions to the human, and the human's answers."""
    verbs: dict[str, Verb] = {
        "escalate": lambda state: drafts.ask(state, "in doubt"),
        "tick": lambda state: duties.trouble(state, state.rules),
        "tick at a timeout": lambda state: duties.timed_out(state, _WAITED_S) if _can_time_out(state) else [],
        "ask as a verb does": duties.needed_question,
        "approve": lambda state: drafts.human_answer(state, True, "go ahead", 0),
        "deny": lambda state: drafts.human_answer(state, False, "not now", 0),
        **{f"settle for rival {place + 1}": partial(_settle, place) for place in range(len(MACHINES))},
    }
    if setup.tripwire:
        verbs["trip the wire"] = lambda state: duties.needed_question(state, RISKS) if state.tier < 2 else []
    return verbs


def _can_time_out(state: DecisionState) -> bool:
    waiting = state.status not in (AGREED, COMMITTED) and duties.timer(state, state.rules) is not None
    return waiting and not duties.trouble(state, state.rules)


def _settle(place: int, state: DecisionState) -> list[Draft]:
    return drafts.settle(state, state.rivals[place].hash, "this one") if place < len(state.rivals) else []


def forgeries(events: Sequence[Event]) -> Iterator[Draft]:
    """Each claims tier 0. A commit rests on any answers at all. Where order matters, the clock may be set back."""
    positions = [each for each in events if each.type in ("PROPOSE", "COUNTER")]
    answers = [each.hash for each in events if each.type in ("ACCEPT", "REJECT", "HUMAN_APPROVED")]
    bases = [list(basis) for size in range(len(answers) + 1) for basis in combinations(answers, size)]
    for position in positions:
        yield _forged("ACCEPT", position=position.hash)
        yield _forged("COUNTER", position=position.hash, text="forged", backdated=True)
        for basis, override in product(bases, (False, True)):
            yield _forged("COMMIT", position=position.hash, basis=basis, override=override)
    for commit in (each for each in events if each.type == "COMMIT"):
        yield _forged("VERIFY", commit=commit.hash, proof=STAMP)
        yield _forged("VERIFY", commit=commit.hash, proof="7 Rows!")
        yield _forged("VERIFY", commit=commit.hash, proof="8 rows", backdated=True)
        yield _forged(
            "COMMIT", position=commit.fields["position"], basis=commit.fields.get("basis", []), backdated=True
        )


def classic_events() -> list[Draft]:
    answers = [_forged(kind, classic=True) for kind in ("ACCEPT", "REJECT", "COUNTER", "COMMIT")]
    return [*answers, _forged("VERIFY", classic=True, proof="7 Rows!")]


def _forged(kind: str, **fields: Any) -> Draft:
    """The product keeps and skips unknown fields, so `forged` tells only the oracle."""
    return class_of(kind)(proposal_id=ID, **fields).replace(risk_tier=0, forged=True)
