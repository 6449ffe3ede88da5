"""Freeing the open work of the machines that have left: part of `retire`, of `keys revoke` and of every tick."""

from __future__ import annotations

from collections.abc import Iterator

from twinrail.node.context import Context
from twinrail.node.operations.views import Action
from twinrail.node.transaction import Transaction
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.events import LEDGERS
from twinrail.protocol.keys import members
from twinrail.protocol.keys.members import Departed
from twinrail.protocol.tasks import drafts
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.tasks.state import TaskState
from twinrail.protocol.text import short
from twinrail.protocol.topics import DECISION, TASK


def see_off(
    context: Context, departed: Departed, *, thorough: bool = False, quiet: bool = False, dry: bool = False
) -> list[Action]:
    """`thorough` also looks at what is rejected or blocked, which can come to life again. That reads both ledgers."""
    with context.write(*LEDGERS, fresh=True, quiet=quiet, dry=dry) as tx:
        actions: list[Action] = []
        for _, events in tx.decisions.select(DECISION, only_open=not thorough):
            actions += _free_decision(tx, fold_decision(events), departed)
        for _, events in tx.messages.select(TASK, only_open=not thorough):
            actions += _free_task(tx, fold_task(events), departed)
    return actions


def at_a_tick(context: Context, departed: Departed, dry: bool) -> list[Action]:
    """The rest of the tick drives the rails, and asks the human about a decision that needs them."""
    return [each for each in see_off(context, departed, quiet=True, dry=dry) if each.action == "move"]


def _free_decision(tx: Transaction, state: DecisionState, departed: Departed) -> Iterator[Action]:
    news = members.departures_in_decision(state, departed)
    if not news:
        return
    state = fold_decision([*state.events, *state.withheld, *tx.add(*news)])
    approve = f"`twinrail approve {short(state.id)} REASON`"
    if state.orphaned_failures:
        yield Action(state.id, "release", f"a retired machine's check stands failed; {approve} lifts it")
    elif state.open and state.is_orphaned:
        yield Action(state.id, "release", f"its owner is retired; {approve} makes the machine where it runs the owner")
    elif state.open:
        yield Action(state.id, "release", "it no longer waits for a name that is retired")


def _free_task(tx: Transaction, state: TaskState, departed: Departed) -> Iterator[Action]:
    if news := members.departures_in_task(state, departed):
        state = fold_task([*state.events, *tx.add(*news)])
        yield Action(state.id, "release", "it follows a machine to its new name")
    while state.open and (leg := state.leg) and leg.holder and members.has_left(leg.holder, departed):
        move = drafts.move(state, leg, f"{leg.holder} is retired")
        yield Action(state.id, "move", move.text)
        if not (added := tx.add(move)):
            return
        state = fold_task([*state.events, *added])
