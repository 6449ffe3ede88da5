"""Letting machines in: admitting one, inviting one, and joining by an invitation."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.own_files import own_card
from twinrail.fleet.settings import NO_FOLDER, Settings
from twinrail.ledger.trust.trust import Trust
from twinrail.node.context import Context
from twinrail.node.keys import machines
from twinrail.node.keys.answers import HumanSigner, read_key_file
from twinrail.node.keys.machines import absence, init_key, keys_after_change, latest_trust, send_as_human
from twinrail.node.keys.views import Keys
from twinrail.node.operations import machine_setup
from twinrail.protocol.errors import BadInput, Refused, StorageError, Undelivered, check_complete, enforce
from twinrail.protocol.keys import changes, members, signatures
from twinrail.protocol.keys.gate import LAPSED
from twinrail.protocol.keys.members import Invitation
from twinrail.protocol.keys.signatures import KeygenFailed
from twinrail.protocol.keys.statements import Body
from twinrail.protocol.names import capability_name, machine_name
from twinrail.rails.registry import SavedRail, SavedRails, open_rail, saved_rails
from twinrail.system.files import describe, path_within
from twinrail.system.user_folders import home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.keys.views import KeyFile

    OpenContext = Callable[..., Context]

_JOINING_S = 60.0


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


def invite(context: Context, name: str, capabilities: Collection[str], file: KeyFile, prompt: bool) -> str:
    context.refuse_agents()
    name = machine_name(name)
    capabilities = [capability_name(each) for each in machine_setup.names_in(capabilities)]
    context.refresh(rails=True)
    fleet, keyring = context.fleet(), context.ledgers.keyring
    enforce(members.check_new_name(keyring, name, fleet.members))
    rails = _rails_to_share(context)
    invitation = Invitation(
        name,
        fleet.now_s + members.INVITATION_S,
        _portable(os.fspath(context.settings.bus_dir)),
        capabilities,
        {each: rail.url for each, rail in rails.items()},
        [each for each, rail in rails.items() if rail.alerts],
        keyring.pins.roots if keyring else (),
        settings={} if context.folder.shared else _settings_to_share(fleet),
    )
    if file is not None or (keyring and keyring.members_only):
        return members.token_of(_admitted(context, context.ledgers.open_trust(), invitation, file, prompt))
    enforce(check_complete(context.missing.keys_of(()), "invite without a key", "an admission"))
    context.warn("the fleet is open, so whoever can reach its folder or a rail can join without a token, too")
    return members.token_of(invitation)


def _rails_to_share(context: Context) -> dict[str, SavedRail]:
    rails = dict(saved_rails(context.state).read().rails)
    for name in [name for name, rail in rails.items() if rail.url.lower().startswith("tgram:")]:
        del rails[name]
        context.warn(f"the {name} rail is not in the token, since each machine needs a Telegram bot of its own")
    if not context.folder.shared and all(rail.alerts for rail in rails.values()):
        raise BadInput("a new machine could not reach this one, which has no bus folder; run `twinrail rail add URL`")
    return rails


def _settings_to_share(fleet: FleetView) -> dict[str, str]:
    texts = fleet.shared.edited_texts()
    if len(json.dumps(texts)) <= members.MAX_SETTINGS_BYTES:
        return texts
    step = "copy them to the new machine, where `twinrail doctor` names the place"
    fleet.warn(f"the token is without {' and '.join(texts)}, since there is too much text; {step}")
    return {}


def _portable(bus: str) -> str:
    """The other machine's home folder may have another name."""
    within = None if bus == NO_FOLDER else path_within(bus, home(os.environ))
    return f"~/{within}".replace(os.sep, "/") if within else bus


def _admitted(context: Context, trust: Trust, invitation: Invitation, file: KeyFile, prompt: bool) -> Invitation:
    signer, names = admitting_human(context, trust, file, prompt), []
    if not trust.keyring.admissions.firsts:
        enforce(members.check_none_left_out(left_out(context, ())))
        names = with_this_machine(context, trust, ())
    with tempfile.TemporaryDirectory(prefix="twinrail-") as folder:
        try:
            key = trust.keygen().generate(os.path.join(folder, "key"), "")
        except KeygenFailed as error:
            raise BadInput(f"cannot make a key: {error}") from None
        secret = read_key_file(context.files, os.path.join(folder, "key"))
    body = members.inviting_statement(trust.keyring, names, invitation.machine, key, invitation.expires_s)
    admission = sign_admission(context, trust, signer, body, names)
    return invitation.replace(human=signatures.fingerprint(signer.key), admission=admission, secret=secret)


# Joining


def checked_invitation(
    context: Context, open_context: OpenContext, token: str, bus_dir: str | os.PathLike[str] | None
) -> tuple[Invitation, Settings]:
    """The invitation and the settings to join with, once all that could refuse it has been asked. Nothing is kept."""
    context.refuse_agents()
    invitation = members.read_token(token)
    enforce(members.check_invitation_in_time(invitation, context.clock() + _JOINING_S))
    for url in invitation.rails.values():
        open_rail(url).close()
    settings = context.settings.replace(machine=invitation.machine, bus_dir=bus_dir or invitation.bus).checked()
    if not bus_dir and settings.bus_dir != NO_FOLDER and not os.path.isdir(settings.bus_dir):
        step = "share it with this machine, and name it with --bus if it lies elsewhere here"
        raise BadInput(f"the fleet has a bus folder, and it is not at {settings.bus_dir}; {step}")
    # Each is tried alone. One that is down would be announced on the others, in a name that has not joined.
    alone = settings.replace(rail2_cmd="", rail2_read_cmd="", alert_cmd="")
    has_folder = settings.bus_dir != NO_FOLDER
    is_synced = has_folder and context.files.names(os.fspath(settings.bus_dir))
    with _trial(open_context, alone if is_synced else alone.replace(bus_dir=NO_FOLDER), invitation) as trial:
        if invitation.admission and not trial.ledgers.open_trust().keygen().works():
            raise BadInput(
                f"this fleet signs its events, and ssh-keygen does not work here; {signatures.KEYGEN_ADVICE}"
            )
        _look(trial, invitation)
    for name, url in invitation.rails.items():
        with _trial(open_context, alone.replace(bus_dir=NO_FOLDER), invitation) as trial:
            _read_rails(trial, invitation.replace(rails={name: url}))
            if not has_folder and (why := trial.bus.outages().get(name)):
                outcome = "Nothing was set up, and the token still works"
                raise Undelivered(f"the {name} rail does not work here: {why.rstrip('.')}. {outcome}")
            _look(trial, invitation)
    return invitation, settings


@contextmanager
def _trial(open_context: OpenContext, settings: Settings, invitation: Invitation) -> Iterator[Context]:
    with tempfile.TemporaryDirectory(prefix="twinrail-") as folder:
        trial = open_context(settings.replace(state_dir=folder))
        try:
            _pin_the_human(trial, invitation)
            yield trial
        finally:
            trial.close()


def _look(trial: Context, invitation: Invitation) -> None:
    trust, name = trial.ledgers.open_trust(), trial.machine
    for ledger in (trial.messages, trial.decisions):
        ledger.refresh()
    fleet = trial.fleet()
    has_appeared = name in fleet.presence or name in trial.ledgers.last_written_s() or bool(own_card(fleet))
    enforce(members.check_invitation_unused(invitation, trust.keyring, has_appeared))
    now_s = members.fleets_time_s([each.seen_s for each in fleet.presence.values()])
    enforce(members.check_invitation_in_time(invitation, now_s))
    enforce(changes.check_own_history(trial.missing.written_by(name)))


def join(context: Context, invitation: Invitation) -> list[str]:
    """Returns the capabilities. The key comes before the card and the presence, so nothing unsigned goes out."""
    try:
        context.folder.create()
        context.fleet().shared.adopt(invitation.settings)
    except OSError as error:
        cause = f"{context.folder.path} ({describe(error)})"
        raise StorageError(f"cannot write to {cause}; mend that, and use the token again") from None
    trust = _pin_the_human(context, invitation)
    _read_rails(context, invitation)
    context.messages.refresh()
    if invitation.admission:
        enforce(members.check_invitation_unused(invitation, trust.keyring, has_appeared=False))
        machines.make_invited_key(context, trust, invitation.secret)
    elif trust.keygen().works():
        machines.init_key(context, replace=False)
    if invitation.admission and invitation.admission not in trust.keyring.statements:
        context.warn("the admission has not arrived here yet; if that stays so, this is not the fleet's folder or rail")
    return machine_setup.init(context, invitation.capabilities, (), None)


def _read_rails(context: Context, invitation: Invitation) -> None:
    """They are saved too."""
    rails = {name: SavedRail(url, name in invitation.alerts) for name, url in invitation.rails.items()}
    if rails:
        with context.state.lock:
            file = saved_rails(context.state)
            file.write(SavedRails({**file.read().rails, **rails}))
        context.bus.reopen()
    context.receiver.transfer(*rails)
    context.receiver.listen()


def _pin_the_human(context: Context, invitation: Invitation) -> Trust:
    """Before any event is read, so that no rival first human can be seen first."""
    trust = context.ledgers.open_trust()
    if invitation.roots:
        with context.state.lock:
            trust.book.pin(trust.keyring.pins.replace(roots=list(invitation.roots)))
    return trust
