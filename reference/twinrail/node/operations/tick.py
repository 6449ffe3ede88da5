"""`tick`: what happens when nobody takes the next step. Each feature has its part, and this gives their order."""

from __future__ import annotations

from functools import partial

from twinrail.fleet.fleet import FleetView
from twinrail.node.context import Context
from twinrail.node.decisions.chasing import DecisionChase, remind_human
from twinrail.node.mail import handoff
from twinrail.node.operations import notices, relaying
from twinrail.node.operations.views import Action, Tick
from twinrail.node.rooms import directory
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import SettingsSlip, StorageError, TwinrailError
from twinrail.protocol.event_types import Notice
from twinrail.protocol.events import LEDGERS
from twinrail.protocol.names import ALL
from twinrail.protocol.text import minutes
from twinrail.rails.folder import keeping


def tick(context: Context, dry: bool) -> Tick:
    dry = dry or context.settings.dry
    context.refresh(rails=True)
    if not dry:
        context.receiver.transfer()
        context.vacate_seats()
        # Before the others' presence is read, so that of two machines which start together one sees the other.
        context.presence.begin_tick(context.bus.alerts_get_through())
    try:
        moved = context.advance_plans(dry) + _see_off(context, dry)
        with context.write(*LEDGERS, fresh=True, upkeep=True, dry=dry) as tx:
            decisions = DecisionChase(tx, partial(context.deferred.overlooked_risks, tx.fleet, context.settings))
            actions = moved + decisions.run()
            _announce_arbiter(tx)
            actions += _call_human(context, tx)
            actions += _end_lost_claims(tx)
            actions += _tend_tasks(context, tx)
            if not dry:
                relaying.hand_over(tx, context.bus.will_alert())
            done = Tick(actions, tx.fleet.arbiter(decisions.longest_wait_s), dry)
    except TwinrailError as error:
        if not dry:
            _after_failure(context, error)
        raise
    if not dry:
        with context.writer.after_storing():
            context.presence.end_tick(context.bus.alerts_get_through())
        with context.writer.after_storing():
            _tend_folder(context, tx.fleet)
        with context.writer.after_storing():
            _hand_over_held_alerts(context)
    return done


def _after_failure(context: Context, error: TwinrailError) -> None:
    if isinstance(error, (StorageError, SettingsSlip)):  # The others cannot see these, as they can a revocation.
        context.presence.fail_tick()
    # What is stored needs neither the settings nor a key, and may be the very revocation that took the key.
    with context.writer.after_storing():
        context.writer.catch_up()
        _give_back(context, context.fleet())


def _see_off(context: Context, dry: bool) -> list[Action]:
    """For work that reached a retired machine's name later, and for a machine that revoked itself."""
    keyring = context.ledgers.keyring
    if not (keyring and keyring.departed) or keyring.is_out(context.machine):
        return []
    return context.deferred.see_off(context, keyring.departed, dry) if context.fleet().upgraded.speaks_for_all else []


def _announce_arbiter(tx: Transaction) -> None:
    """Say so when the arbiter is not the one that was last announced. Before any notice, that is the first."""
    fleet = tx.fleet
    order = [name for name in fleet.policy.arbiters(fleet.voters) if name in fleet.silent_s or name == tx.machine]
    holder = fleet.arbiter(0.0, order)
    if tx.dry or not (fleet.speaks_for_all and holder):
        return
    episode = notices.latest(tx, ["arbiter"])["arbiter"]
    if holder == (episode.notices[-1].arbiter if episode.notices else order[0]):
        return
    if fleet.may_have_slept and (holder != tx.machine or sum(map(fleet.is_live, fleet.members)) == 1):
        return
    if holder == order[0]:
        text = f"the arbiter role returns to {holder}"
    else:
        passed = ", ".join(order[: order.index(holder)])
        text = f"the arbiter role moves to {holder}: no sign of {passed} for {minutes(fleet.down_s)}"
    tx.add(episode.following().notice(holder, Notice(to=[ALL], arbiter=holder, text=text)))


def _call_human(context: Context, tx: Transaction) -> list[Action]:
    """Record their replies from the phone, remind them, and pass on what other machines could not tell them."""
    trust = tx.ledgers.trust()
    replies = context.deferred.record_replies(tx, trust) if trust and trust.records_replies() else []
    # The index does not hold what was recorded just now, so the rest waits for the next tick.
    if replies or not tx.fleet.upgraded.speaks_for_all:
        return replies
    if not tx.fleet.speaks_for_all:
        relaying.leave_skipped_questions(tx)
        return remind_human(tx)
    return remind_human(tx) + (relaying.pass_on(tx) if context.bus.alerts_get_through() else [])


def _end_lost_claims(tx: Transaction) -> list[Action]:
    lost = directory.lost_claims(tx)
    tx.add(*lost)
    return [Action(draft.topic, "unclaim", draft.text) for draft in lost]


def _tend_tasks(context: Context, tx: Transaction) -> list[Action]:
    """A task that has ended can still owe a notice, or have left a question with the human."""
    is_left = tx.messages.open_by_holder() or any(tx.messages.due(tx.fleet.now_s)) or tx.decisions.with_the_human()
    return context.deferred.tend_tasks(context, tx) if is_left else []


def _hand_over_held_alerts(context: Context) -> None:
    """It follows this tick's own try at posting them, so that one failed post costs the human no repeat."""
    if held := context.bus.held_alerts():
        with context.write(*LEDGERS, fresh=True, quiet=True) as tx:
            relaying.leave_held(tx, held)


def _tend_folder(context: Context, fleet: FleetView) -> None:
    """What a tick does in the bus folder once its events are stored, with the lock released."""
    _give_back(context, fleet)
    context.take_in_board()
    context.post_to_board()
    handoff.sweep(fleet, context.folder, context.bus.full_rails, context.messages)


def _give_back(context: Context, fleet: FleetView) -> None:
    for ledger in context.ledgers:
        if changed := keeping.give_back_lost(fleet, context.folder, ledger, context.warn):
            context.scans.ask(changed)
