"""Retiring a machine, and renaming one."""

from __future__ import annotations

from twinrail.ledger.trust.trust import Trust
from twinrail.node.context import Context
from twinrail.node.keys import machines
from twinrail.node.keys.answers import HumanSigner
from twinrail.node.keys.checkup import names_in_files
from twinrail.node.keys.departures import see_off
from twinrail.node.keys.members import sign_admission
from twinrail.node.operations import machine_setup, moving
from twinrail.node.operations.views import Action
from twinrail.protocol.errors import BadInput, NotFound, Refused, Undelivered, check_complete, enforce
from twinrail.protocol.keys import changes, members, statements
from twinrail.protocol.keys.keyring import NOT_ADMITTED, RETIRED
from twinrail.protocol.keys.lapses import is_only_pinned
from twinrail.protocol.names import machine_name
from twinrail.protocol.text import suggestion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.keys.members import OpenContext
    from twinrail.node.keys.views import KeyFile


def retire(context: Context, given: str, file: KeyFile, prompt: bool) -> list[Action]:
    context.refuse_agents()
    machine = machine_name(given)
    context.refresh(rails=True)
    if machine not in (known := _known_names(context)):
        raise NotFound(
            f"no machine here is called {machine}; {suggestion(machine, known) or '`twinrail peers` lists them'}"
        )
    trust = context.ledgers.open_trust()
    signer = _signer(context, trust, file, prompt)
    if machine == context.machine:
        return [] if machine in trust.keyring.departed else _leave(context, trust, signer, "")
    enforce(trust.check_member())
    if machine not in trust.keyring.departed or is_only_pinned(trust.keyring, machine):
        _announce(context, trust, signer, machine, "")
    with context.writer.after_storing():
        context.refresh(rails=False)
        return see_off(context, trust.keyring.departed, thorough=True)
    return []


def rename(
    context: Context, open_context: OpenContext, given: str, to: str, file: KeyFile, prompt: bool
) -> list[Action]:
    """It runs where the old local state is, under either name. Run again, it finishes one that was cut short."""
    context.refuse_agents()
    machine, heir = machine_name(given), machine_name(to)
    if machine == heir:
        raise BadInput(f"{machine} has that name already; give another after --to")
    settings, warn = context.settings, context.warn
    old, new = (open_context(settings.replace(machine=name), on_warning=warn) for name in (machine, heir))
    # Between the steps neither name counts, which is no news.
    old.receiver.expected_kinds, new.receiver.expected_kinds = [RETIRED], [NOT_ADMITTED]
    try:
        if context.machine not in (machine, heir) or not context.files.names(old.state.folder):
            raise BadInput(f"a rename carries over what only {machine} has; run it there, with MACHINE_KEY={machine}")
        trust = machines.latest_trust(old)
        signer, actions = _signer(old, trust, file, prompt), []
        if trust.keyring.departed.get(machine) != heir:
            enforce(trust.keyring.check_member(machine) or _check_heir(old, trust, heir, context.machine == heir))
            _send_everything(old)
            actions = _leave(old, trust, signer, heir)
        _send_everything(old)
        _succeed(old, new, file, prompt)
        return actions
    finally:
        old.close()
        new.close()


def _known_names(context: Context) -> set[str]:
    fleet, keyring = context.fleet(), context.ledgers.keyring
    in_keys = (*keyring.machines, *keyring.admissions.latest, *keyring.departed) if keyring else ()
    return {
        *names_in_files(fleet),
        *fleet.members,
        *context.board.readers(fleet),
        *context.ledgers.last_written_s(),
        *in_keys,
    }


def _signer(context: Context, trust: Trust, file: KeyFile, prompt: bool) -> HumanSigner | None:
    """None while no human is registered, and a retirement goes unsigned."""
    gate = trust.keyring.gate
    if file is None and not gate.registered:
        enforce(check_complete(context.missing.keys(), "retire a machine", "the human's key"))
        return None
    advice = "no human key is registered, so nothing can be signed; leave --key out"
    enforce(changes.check_can_sign(gate, advice))
    return HumanSigner(trust, context.files, file, prompt)


def _check_heir(old: Context, trust: Trust, heir: str, is_here: bool) -> Refused | None:
    fleet = old.fleet()
    if taken := members.name_taken_from_heir(trust.keyring, heir, fleet.members, is_here):
        return taken
    open_work = see_off(old, {old.machine: heir}, dry=True)
    return members.check_all_follow(fleet.outdated, has_work=bool(open_work))


def _leave(context: Context, trust: Trust, signer: HumanSigner | None, heir: str) -> list[Action]:
    """A machine's retirement is its last word, so its work is freed first."""
    leaving = {**trust.keyring.departed, context.machine: heir}
    actions = [] if trust.check_member() else see_off(context, leaving, thorough=True)
    _announce(context, trust, signer, context.machine, heir)
    return actions


def _announce(context: Context, trust: Trust, signer: HumanSigner | None, machine: str, heir: str) -> None:
    body = members.retirement(trust.keyring, machine, heir)
    if signer:
        machines.revoke_as_human(context, trust, signer, body, machine)
    else:
        with context.write() as tx:
            tx.add(statements.draft(changes.dated(body, context.clock())))


def _send_everything(old: Context) -> None:
    """Nothing will run under the old name to do it later."""
    old.writer.catch_up()
    if count := moving.unsent(old):
        step = "mend the rail that `twinrail doctor` names, and run this again"
        raise Undelivered(
            f"{count} of {old.machine}'s events have yet to go out, and the rename waits for them; {step}"
        )


def _succeed(old: Context, new: Context, file: KeyFile, prompt: bool) -> None:
    """The new name is admitted only now, so the two never count at once."""
    old.refresh(rails=False)
    member, had_key = old.fleet().members[old.machine], old.machine in old.ledgers.open_trust().keyring.machines
    moving.inherit(old, new)
    trust = machines.latest_trust(new)
    if had_key:
        machines.init_key(new, replace=False)
    if trust.keyring.is_stranger(new.machine) and (signer := _signer(new, trust, file, prompt)):
        enforce(members.check_admit(trust.keyring, new.machine))
        sign_admission(new, trust, signer, members.admission(trust.keyring, [new.machine]), [new.machine])
    machine_setup.init(new, member.capabilities, (), member.sleeper or None)
    machine_setup.move_schedule(old, new)
    new.warn(f"{old.machine} is now {new.machine}; restart the agents and workers that are running here")
