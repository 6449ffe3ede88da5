"""Admitting machines."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from twinrail.ledger.trust.trust import Trust
from twinrail.node.context import Context
from twinrail.node.keys.answers import HumanSigner
from twinrail.node.keys.machines import absence, init_key, keys_after_change, latest_trust, send_as_human
from twinrail.node.keys.views import Keys
from twinrail.protocol.errors import BadInput, Refused, check_complete, enforce
from twinrail.protocol.keys import changes, members
from twinrail.protocol.keys.gate import LAPSED
from twinrail.protocol.keys.statements import Body
from twinrail.protocol.names import machine_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.keys.views import KeyFile


def admit(
    context: Context,
    given: Collection[str],
    file: KeyFile,
    prompt: bool,
    confirm: Callable[[Sequence[str]], bool] | None,
) -> Keys:
    context.refuse_agents()
    names = list(dict.fromkeys(map(machine_name, [given] if isinstance(given, str) else given)))
    if not names:
        raise BadInput("name the machines to admit; `twinrail keys` lists them")
    trust, me = latest_trust(context), context.machine
    signer = admitting_human(context, trust, file, prompt)
    closes = not trust.keyring.admissions.firsts
    for name in names:
        if name != me or me in trust.keyring.machines:  # This machine can still make its key.
            enforce(members.check_admit(trust.keyring, name))
    shut_out = left_out(context, names) if closes else []
    if shut_out and confirm and not confirm(shut_out):
        raise Refused("left-out", f"nothing was signed; name {', '.join(shut_out)} too, once each has a key")
    if closes or me in names:
        names = with_this_machine(context, trust, names)
    settled = [name for name in trust.keyring.members if not (closes or members.is_by_invitation(trust.keyring, name))]
    if new := [name for name in names if name not in settled]:
        sign_admission(context, trust, signer, members.admission(trust.keyring, new), new)
    if shut_out:
        step = "run `twinrail keys init` on each, and then `twinrail keys admit NAME --key FILE`"
        context.warn(f"nothing more counts from {', '.join(shut_out)}; to let them in again, {step}")
    return keys_after_change(context, trust)


def admitting_human(context: Context, trust: Trust, file: KeyFile, prompt: bool) -> HumanSigner:
    advice = "a machine is admitted by a human's signature; run `twinrail keys add-human` first"
    enforce(changes.check_can_sign(trust.keyring.gate, advice))
    signer = HumanSigner(trust, context.files, file, prompt)
    if not trust.keyring.admissions.firsts:
        # What has lapsed is here, and a new first admission is its remedy.
        missing = [each for each in context.missing.anything() if each.kind != LAPSED] + context.missing.every_rail()
        enforce(check_complete(missing, "close the fleet", "an earlier admission, or history"))
    return signer


def left_out(context: Context, names: Collection[str]) -> list[str]:
    """The other machines that count now, and would cease to if the fleet were closed around these."""
    fleet = context.fleet()
    return sorted({*fleet.members, *context.board.readers(fleet)}.difference(names, [context.machine]))


def with_this_machine(context: Context, trust: Trust, names: Sequence[str]) -> list[str]:
    """It gets a key if it has none."""
    if context.machine not in trust.keyring.machines:
        init_key(context, replace=False)
    enforce(members.check_admit(trust.keyring, context.machine))
    return list(dict.fromkeys([*names, context.machine]))


def sign_admission(context: Context, trust: Trust, signer: HumanSigner, body: Body, names: Collection[str]) -> str:
    """Returns its id. The first keeps the history of every writer but these, whose own keys keep theirs."""
    ledgers, closes = context.ledgers, not trust.keyring.admissions.firsts
    others = sorted(ledgers.last_written_s().keys() - set(names)) if closes else []
    histories = members.histories({name: ledgers.history(name) for name in others})
    preserved = {**histories, **absence(context, trust, names)}
    admission = send_as_human(context, trust, signer, body, preserved)
    with context.writer.after_storing():
        context.refresh(rails=False)
        context.presence.show()  # It tells those whom the event does not reach.
    if closes and (outdated := context.fleet().outdated):
        context.warn(f"an older twinrail runs on {', '.join(outdated)}, where a stranger still counts; upgrade it")
    return admission
