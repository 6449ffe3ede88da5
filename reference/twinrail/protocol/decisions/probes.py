"""The guards as questions about a list of events, for `protocol_guards.py`, and a case for and against each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from twinrail.protocol.codec import as_line, parse_event
from twinrail.protocol.decisions.fold import fold
from twinrail.protocol.decisions.state import CONFLICT, DecisionState
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import format_time
from twinrail.protocol.proofs import is_stock, words_of
from twinrail.protocol.tripwire.scan import scan

Events = Iterable[Mapping[str, object]]


def risk_tracks(text: str, extra_terms: Sequence[str] = ()) -> list[str]:
    """The risk tracks that `text` touches. Any one of them raises a decision to tier 2."""
    return [hit.track for hit in scan(text, extra_terms)]


def is_rubber_stamp(proof: str) -> bool:
    return is_stock(words_of(proof))


def ignored_events(events: Events) -> dict[str, str]:
    """For each event of one decision that a guard does not count: its `event_id` and the reason."""
    state = _fold(events)
    return {each.id: reason for each in state.events if (reason := state.uncounted.get(each.hash))} if state else {}


def is_done(events: Events) -> bool:
    """Whether the decision is committed and verified independently."""
    state = _fold(events)
    return state is not None and state.done


def is_split_brain(events: Events) -> bool:
    state = _fold(events)
    return state is not None and state.status == CONFLICT


def _fold(events: Events) -> DecisionState | None:
    """Events are the objects of a shard's lines. Written out as twinrail writes them, they keep their hashes."""
    try:
        parsed = [parse_event(as_line(each)) for each in events]
    except ValueError as error:
        raise BadInput(f"one of these is not an event: {error}") from None
    return fold(parsed)


def trials() -> Iterator[tuple[str, bool, bool]]:
    """For each guard: its name, whether it let the good case pass, and whether it stopped the bad one."""
    yield "tripwire", not risk_tracks("Fix a typo in the README"), bool(risk_tracks("Delete the production database"))
    yield "rubber stamp", not is_rubber_stamp("3 rows in the report"), is_rubber_stamp("Looks good to me!")
    opened = ("HUB PROPOSE", "LAPTOP ACCEPT")
    committed = (*opened, "HUB COMMIT")
    verified = (*committed, "HUB VERIFY 12 rows")
    for name, tier, good, bad in (
        ("self-accept", 1, opened, ("HUB PROPOSE", "hub ACCEPT")),
        ("commit needs agreement", 1, committed, ("HUB PROPOSE", "HUB COMMIT")),
        ("owner", 1, committed, (*opened, "LAPTOP COMMIT")),
        ("human gate", 2, ("HUB PROPOSE", "LAPTOP HUMAN_APPROVED", "HUB COMMIT"), committed),
        ("verify follows commit", 1, verified, (*opened, "HUB VERIFY 12 rows")),
        ("copied proof", 1, (*verified, "LAPTOP VERIFY size 4 MB"), (*verified, "LAPTOP VERIFY 12  ROWS")),
    ):
        yield name, not ignored_events(_story(good, tier, "HUB")), bool(ignored_events(_story(bad, tier, "HUB")))
    alone = _story((*verified, "HUB VERIFY size 4 MB"), 1, "HUB")
    yield "self-verify", is_done(_story((*verified, "LAPTOP VERIFY size 4 MB"), 1, "HUB")), not is_done(alone)
    both = _story((*committed, "LAPTOP COMMIT"), 1, None)
    yield "split brain", not is_split_brain(_story(committed, 1, None)), is_split_brain(both)


def _story(steps: Sequence[str], tier: int, owner: str | None) -> list[dict[str, object]]:
    """A pinned proposal, and classic answers to it, since those need no hashes."""
    events: list[dict[str, object]] = []
    for number, step in enumerate(steps, 1):
        actor, kind, *proof = step.split(" ", 2)
        events.append(
            {"event_id": f"e{number}", "type": kind, "actor": actor, "ts": format_time(number), "proof": "".join(proof)}
        )
    events[0].update(v=1, seq=1, n=1, prev="", subject="reindex", risk_tier=tier, rules={"owner": owner})
    return events
