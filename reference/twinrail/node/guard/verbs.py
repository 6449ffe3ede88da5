"""From a held command to the human's answer, and one run."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing

from twinrail.fleet.sightings import answers_since_s
from twinrail.fleet.workplace import branch_of
from twinrail.ledger.ledgers import Ledgers
from twinrail.ledger.trust.trust import replies_file
from twinrail.node.context import Context
from twinrail.node.decisions.grounds import require_grounds, time_of_use
from twinrail.node.decisions.views import ask_view, with_the_human
from twinrail.node.guard.place import expanded, place_of
from twinrail.node.guard.views import Clearance
from twinrail.node.keys.answers import record_replies
from twinrail.node.rooms.sharing import check_writes, restraints
from twinrail.node.transaction import Transaction
from twinrail.node.waiting import Until, changes
from twinrail.protocol.decisions import drafts, duties
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.letters import authorship, letters_to
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import BadInput, Refused, TwinrailError, enforce
from twinrail.protocol.event_types import Propose, Read
from twinrail.protocol.events import LEDGERS, Draft
from twinrail.protocol.guard import approval
from twinrail.protocol.guard.approval import DENIED, RELEASED, SPENT, WAITING
from twinrail.protocol.guard.held_command import HeldCommand
from twinrail.protocol.guard.redacting import shown_risks, without_secrets
from twinrail.protocol.guard.risks import Place, command_risks, written_paths
from twinrail.protocol.mail.letters import duty_topic, marks_read_by
from twinrail.protocol.topics import DECISION, commands_listing
from twinrail.rails.bus import Bus
from twinrail.system.local_state import DurableFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.protocol.guard.approval import Standing

OnWait = Callable[[Clearance], object]


def risks(context: Context, command: str, folder: str) -> list[str]:
    _check_text(command)
    return shown_risks(command, place_of(context.files, folder, context.settings, context.warn))


def guard(
    context: Context,
    command: str,
    folder: str,
    given_risks: Sequence[str],
    timeout_s: float,
    until: Until,
    on_wait: OnWait | None,
) -> Clearance:
    """Whatever fails, a harmless command passes and a dangerous one does not."""
    if not timeout_s >= 0:
        raise BadInput("a timeout is a number of seconds, 0 or more")
    place = place_of(context.files, folder, context.settings, context.warn)
    _check_text(command)
    if refusal := _restraint(context, "" if given_risks else command, place):
        return Clearance(DENIED, reason=str(refusal))

    def find_risks(line: str) -> list[str]:
        return [*given_risks] or command_risks(line, place)

    if not (found := find_risks(command)):
        return Clearance("harmless")
    whole = HeldCommand(command, place.folder, branch_of(context.files, folder), context.machine, context.agent, found)
    clearance = Clearance(DENIED)
    try:
        held = without_secrets(whole, find_risks)
        clearance = clearance.replace(risks=held.risks)
        clearance = _ask(context, whole, held)
        if clearance.status == WAITING and on_wait:
            on_wait(clearance)
        return _wait(context, clearance, held, timeout_s, until) if clearance.status == WAITING else clearance
    except (TwinrailError, OSError) as error:
        return clearance.replace(status=DENIED, reason=str(error))


def _check_text(command: object) -> None:
    if not isinstance(command, str):
        raise BadInput(f"the command must be text, as a shell would get it, not {type(command).__name__}")


def _restraint(context: Context, command: str, place: Place) -> Refused | None:
    """The stop, or another's claim, that keeps an agent from the command. If the ledger fails there is none."""
    try:
        # To look where no fleet is would start one.
        if not (context.agent and any(map(context.files.stamp, (context.state.folder, context.folder.path)))):
            return None
        found = restraints(context, rails=False)
        changed = expanded(written_paths(command, place)) if found.has_claims else []
        return found.stop or (check_writes(context, changed, place.folder) if changed else None)
    except (TwinrailError, OSError) as error:
        context.warn(f"the command is not checked for a stop or a claim: {error}")
        return None


def _ask(context: Context, whole: HeldCommand, held: HeldCommand) -> Clearance:
    """The latest question about this command answers for it until it is spent."""
    with context.write(*LEDGERS) as tx:
        tx.check_stop()
        binding = approval.binding(_binding_key(context), whole)
        if events := tx.decisions.latest(commands_listing(tx.machine, binding)):
            state = fold_decision(events)
            if approval.is_about(state, held) and _standing(tx, state) != SPENT:
                return _use(tx, state, held)
        return _use(tx, _open_question(tx, held, binding), held)


def binding_key_file(state: State) -> DurableFile[dict[str, str]]:
    def parse(stored: dict[str, object]) -> dict[str, str]:
        return {"key": expect(stored["key"], str)} if stored else {}

    return DurableFile(state, "guard-key", parse, "have each held command approved anew")


def _binding_key(context: Context) -> str:
    """It never leaves this machine. Call it under the state lock."""
    file = binding_key_file(context.state)
    if not (stored := file.read()):
        file.write(stored := {"key": context.new_id()})
    return stored["key"]


def _open_question(tx: Transaction, held: HeldCommand, binding: str) -> DecisionState:
    waiting = ((each.command, each.root.event) for each in with_the_human(tx.decisions))
    mine = [event for other, event in waiting if other and (other.machine, other.agent) == (held.machine, held.agent)]
    enforce(approval.check_pace(list(map(tx.fleet.sightings.event_age_s, mine))))
    rules = tx.fleet.policy.pinned(tx.fleet.reading(Propose(guarded=True)).voters, tx.machine)
    events = tx.add(approval.question(tx.new_id(), held, binding, rules, tx.project.name))
    tx.add(*authorship(events[0], tx.agent))
    answers_since_s(tx.fleet.state, tx.fleet.now_s)
    return fold_decision([*events, *tx.add(*duties.needed_question(fold_decision(events)))])


def _standing(tx: Transaction, state: DecisionState) -> Standing:
    humans = tx.ledgers.keyring.gate.humans.values() if tx.ledgers.keyring else ()
    return approval.standing(state, time_of_use(tx, state), tx.fleet.sightings.event_age_s, humans)


def _use(tx: Transaction, state: DecisionState, held: HeldCommand) -> Clearance:
    """The state lock lies around the look and the commit, so of two calls that race only one is released."""
    standing = _standing(tx, state) if approval.is_about(state, held) else SPENT
    if standing == WAITING:
        told = (
            "The human has been asked, and can answer"
            if tx.reaches_human()
            else "Nobody was alerted, so tell the human. They can answer"
        )
        how = f"{told} in a terminal of their own: {ask_view(tx.ledgers, state).yes}"
        return Clearance(WAITING, state.id, held.risks, f"{how}\nAfter that, the same command passes once")
    if standing != RELEASED:
        tx.add(*_as_read(tx, state))
        return Clearance(DENIED, state.id, held.risks, approval.why_not(state))
    require_grounds(tx, state)
    tx.add(drafts.use(state, tx.machine, time_of_use(tx, state)))
    return Clearance(RELEASED, state.id, held.risks)


def _as_read(tx: Transaction, state: DecisionState) -> list[Draft]:
    """An agent that is given the answer here need not be woken for it."""
    topic = duty_topic(state.id)
    read = marks_read_by(tx.machine, tx.agent, topic, tx.messages.events_of(topic))
    marks = [each.mark for each in letters_to(state, tx.machine) if each.mark not in read]
    return [Read(agent=tx.agent, topics={topic: marks})] if marks and tx.agent else []


def _wait(context: Context, clearance: Clearance, held: HeldCommand, timeout_s: float, until: Until) -> Clearance:
    replies = [replies_file(context.state).path]
    _hurry_rails(context.bus, True)
    try:
        with closing(changes(context, timeout_s, until=until, also=replies, replies=True)) as moments:
            for _ in moments:
                if until():
                    break
                _record_replies(context)
                if (state := _state(context.ledgers, clearance.id)).position.human or not state.open:
                    with context.write(*LEDGERS, fresh=True) as tx:
                        clearance = _use(tx, _state(context.ledgers, clearance.id), held)
                if clearance.status != WAITING:
                    break
    finally:
        _hurry_rails(context.bus, False)
    return clearance


def _hurry_rails(bus: Bus, awaits_reply: bool) -> None:
    for cursor in bus.cursors:
        cursor.turns.awaits_reply = awaits_reply


def _state(ledgers: Ledgers, id: str) -> DecisionState:
    return fold_decision(ledgers.find(id, DECISION).events)


def _record_replies(context: Context) -> None:
    """On a machine that records the human's replies from the phone, no monitor has to run for this one."""
    trust = context.ledgers.trust()
    if trust and trust.records_replies():
        with context.write(*LEDGERS, fresh=True, quiet=True) as tx:
            record_replies(tx, trust)
        context.refresh(rails=False)
