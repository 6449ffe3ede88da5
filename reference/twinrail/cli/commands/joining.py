"""Joining a fleet and leaving it."""

from __future__ import annotations

import getpass
import os
import re
from collections.abc import Callable
from pathlib import Path

from twinrail.cli import terminal
from twinrail.cli.commands.operations import show_identity
from twinrail.cli.front import KEY_HELP, CommandCall, Commands
from twinrail.cli.parser import options_in
from twinrail.fleet.settings import NO_FOLDER, Settings, differing_variables, has_saved
from twinrail.protocol.errors import BadInput
from twinrail.protocol.keys import members
from twinrail.protocol.keys.members import INVITATION_S
from twinrail.protocol.names import is_name, machine_name
from twinrail.protocol.text import one_line, printable, short

COMMANDS = Commands()

_IDENTITY = ("MACHINE_KEY", "MACHINE_BUS_DIR", "TWINRAIL_AGENT")
_TRIES = 3


@COMMANDS.add(
    "init [NAME] [--invite TOKEN] [--bus DIR] [--moved-from DIR] [--capability C]... [--drop C]... [--sleeper] "
    "[--no-sleeper] [--syncthing] [--syncthing-home DIR] [--syncthing-folder ID] [--no-syncthing]",
    "Start a fleet on this machine, or join one",
    "A fleet is your machines together. At a terminal, a first `init` alone asks for what it needs. Run it\n"
    "again to change something; after the folder has moved, that carries unsent events, keys and rails over.\n\n"
    "  --invite TOKEN         join with a token from `invite`; - reads it from standard input\n"
    "  --bus DIR              the folder that the machines share; none uses the other rails alone\n"
    "  --moved-from DIR       the folder's old place, if the new one does not show that it is the same fleet\n"
    "  --capability C         take work that is sent to @C; --drop C ends that\n"
    "  --sleeper              this machine is often off, so no monitor reports it\n"
    "  --syncthing            let twinrail call the Syncthing on this machine\n"
    "  --syncthing-home DIR   where its config.xml is, if not in the usual place\n"
    "  --syncthing-folder ID  for a Syncthing that sees other paths, as in a container",
    example="init HUB --bus ~/Sync/fleet --capability gpu",
)
def init(call: CommandCall) -> None:
    args = call.args
    wants_syncthing = any(map(args.flag, ("--syncthing", "--syncthing-home", "--syncthing-folder")))
    if (wants_syncthing and args.flag("--no-syncthing")) or (args.flag("--sleeper") and args.flag("--no-sleeper")):
        raise args.error("an option and its --no- form cannot go together")
    sleeper = args.flag("--sleeper") if args.flag("--sleeper") or args.flag("--no-sleeper") else None
    token, guided = args.value("--invite"), _is_new_here(call)
    if token is not None:
        _join(call, token)
    elif guided:
        _walk_through(call)
    else:
        _open_as_given(call)
    node = call.node
    capabilities = node.init(
        args.names("--capability"), drop=args.names("--drop"), sleeper=sleeper, moved_from=args.value("--moved-from")
    )
    if args.flag("--no-syncthing"):
        node.forget_syncthing()
    elif wants_syncthing:
        node.use_syncthing(home=args.value("--syncthing-home"), folder=args.value("--syncthing-folder"))
    else:
        _offer_syncthing(call)
    _warn_of_overrides(node.settings)
    if guided or token is not None:
        _offer_schedule(call)
    show_identity(call, capabilities)


def _open_as_given(call: CommandCall) -> None:
    args = call.args
    given = {"MACHINE_KEY": args.word("the name") if args.words else None, "MACHINE_BUS_DIR": args.value("--bus")}
    args.end()
    if any(value is not None and not value.strip() for value in given.values()):
        raise args.error("the name and the folder cannot be empty")
    if (name := given["MACHINE_KEY"]) and name.startswith(members.TOKEN_PREFIX) and not is_name(name):
        raise args.error("that is an invitation; put --invite before it")
    call.open_node({**os.environ, **{name: value for name, value in given.items() if value}})


def _is_new_here(call: CommandCall) -> bool:
    """Whether a person has typed `init` alone, where nothing else says what is meant."""
    said = call.args.words or call.as_json or any(map(call.args.flag, options_in(COMMANDS["init"].usage)))
    if said or not terminal.can_prompt() or any(os.environ.get(name, "").strip() for name in _IDENTITY):
        return False
    usual = Settings.from_env()
    return not (has_saved(usual.state_dir) or os.path.exists(usual.bus_dir))


def _offer_syncthing(call: CommandCall) -> None:
    """An address that was only found is not called without a yes."""
    found = call.node.syncthing()
    if found is None or (found.in_use and not call.node.settings.sync_api):
        return
    if not found.in_use:
        offer = f"Syncthing at {printable(found.api)} carries this folder, and sends a change at once when asked to"
        if call.as_json or not terminal.can_prompt():
            terminal.tell(f"hint: {offer}; allow that with `twinrail init --syncthing`")
            return
        if not terminal.agrees(f"{offer}. May twinrail call it?"):
            return
    try:
        call.node.use_syncthing()
    except BadInput as error:
        terminal.warn(str(error))


def _warn_of_overrides(saved: Settings) -> None:
    for name in differing_variables(Settings.from_env().checked(), saved):
        terminal.warn(f"{name} is set to something else, and wins over what was saved; unset it")


def _join(call: CommandCall, token: str) -> None:
    """A token that was wrapped and pasted without quotes comes as several words."""
    args = call.args
    if args.flag("--moved-from"):
        raise args.error("--moved-from does not go with --invite")
    token = terminal.read_secret("Paste the token:") if token == "-" else token
    try:
        invitation = members.read_token(token)
    except BadInput:
        members.read_token(" ".join([token, *args.words]))
        raise
    if [word.upper() for word in args.words] not in ([], [invitation.machine]):
        raise args.error(f"the token names this machine {invitation.machine}; leave the name out")
    node = call.open_node({**os.environ, "MACHINE_KEY": invitation.machine})
    node.join_fleet(token, bus_dir=args.value("--bus") or os.environ.get("MACHINE_BUS_DIR", "").strip())
    if invitation.human:
        terminal.tell(f"{node.name} has joined, admitted by the human whose key is {one_line(invitation.human, 60)}")


def _walk_through(call: CommandCall) -> None:
    """Every question comes before the first step, so that giving up leaves nothing behind."""
    usual = Settings.from_env()
    terminal.tell("This starts a fleet. To join one, stop here and run `twinrail init --invite TOKEN`.")
    name = _asked("What is this machine called?", usual.machine.upper(), machine_name)
    place = terminal.ask(
        "How will the machines reach each other? Give a synced folder or a Git remote.", str(usual.bus_dir)
    )
    key = _asked("Your SSH key signs approvals and admissions. Which file is it? (Enter for none)", "", _key_file)
    human = terminal.ask("What is your name?", _login()) if key else ""
    closes = bool(key) and terminal.agrees("Should only the machines that you admit count?", usually=True)
    remote = _git_url(place)
    node = call.open_node({**os.environ, "MACHINE_KEY": name, "MACHINE_BUS_DIR": NO_FOLDER if remote else place})
    if remote:
        node.add_rail(remote)
    node.init()
    if key and len(node.peers()) > 1:
        terminal.warn("a fleet is there already, so no key was registered; see `twinrail keys`")
    elif key:
        node.init_key()
        node.add_human(human, f"{key}.pub")
        if closes:
            node.admit([name], key=key if os.path.exists(key) else f"{key}.pub", prompt=True)
    terminal.tell(f"Add each other machine with `twinrail invite NAME{' --key FILE' * closes}`.")


def _asked(question: str, default: str, check: Callable[[str], str]) -> str:
    for _ in range(_TRIES - 1):
        try:
            return check(terminal.ask(question, default))
        except BadInput as error:
            terminal.tell(str(error))
    return check(terminal.ask(question, default))


def _key_file(given: str) -> str:
    """Of the private half, which may be in an agent instead."""
    path = os.path.expanduser(given).removesuffix(".pub")
    if given and not os.path.isfile(f"{path}.pub"):
        raise BadInput(f"there is no file {printable(path)}.pub; `ssh-keygen -t ed25519` makes a key")
    return path


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "human"


def _git_url(place: str) -> str:
    """The rail for a remote as Git itself takes it. Empty for a folder."""
    if "://" in place:
        return place if place.startswith("git+") else f"git+{place}"
    if scp := re.fullmatch(r"([^/:@]+)@([^/:]+):(.+)", place):
        # Such a path starts in the home folder. Hosting services, whose user is `git`, have none and refuse a `~`.
        home = "" if scp[1] == "git" or scp[3].startswith(("/", "~")) else "~/"
        return f"git+ssh://{scp[1]}@{scp[2]}/{home}{scp[3].removeprefix('/')}"
    path = Path(place).expanduser().absolute()
    return f"git+{path.as_uri()}" if (path / "HEAD").is_file() and (path / "objects").is_dir() else ""


def _offer_schedule(call: CommandCall) -> None:
    why = "Timeouts and alerts need the monitor to run every 5 minutes"
    if call.as_json or not terminal.can_prompt() or not terminal.agrees(f"{why}. Install it in your scheduler?"):
        terminal.tell("hint: to have timeouts and alerts here, run `twinrail schedule --install`")
    elif made := call.afterwards(lambda: call.node.schedule(install=True)):
        terminal.tell(f"installed: {made.using} runs the monitor every {made.every_min} min")


@COMMANDS.add(
    "invite NAME [--capability C]... [--key FILE]",
    "Make the token with which a new machine joins",
    "The token is a secret: it holds the rails and, with --key, an admission. It works once, and for "
    f"{INVITATION_S / 3600:.0f} hours.\n" + KEY_HELP,
    example="invite LAPTOP --capability gpu --key ~/.ssh/id_ed25519",
)
def invite(call: CommandCall) -> None:
    args = call.args
    name, capabilities = args.last_word("the new machine's name"), args.names("--capability")
    token = call.node.invite(name, capabilities, key=args.value("--key"), prompt=terminal.can_prompt())
    call.answer({"token": token}, token)
    terminal.tell("hint: on the new machine, run `twinrail init --invite -` and paste this. Keep it secret")


@COMMANDS.add(
    "retire NAME [--to NEW] [--key FILE]",
    "Take a machine out of the fleet, or rename it",
    "Its tasks and reviews move on, and no quorum waits for it. With --to, run on that machine, it goes on under\n"
    "the new name with its capabilities, rails, settings and open work.\n" + KEY_HELP,
    example="retire LAPTOP --key ~/.ssh/id_ed25519",
)
def retire(call: CommandCall) -> None:
    args = call.args
    name, to = machine_name(args.last_word("the machine's name")), args.value("--to")
    actions = call.node.retire(name, to=to, key=args.value("--key"), prompt=terminal.can_prompt())
    heir = call.node.name if to is not None else None
    if heir:
        _warn_of_overrides(call.node.settings)
    lines = [f"#{short(each.id)}: {one_line(each.reason, 300)}" for each in actions]
    outcome = f"{name} is now {heir}" if heir else f"{name} is retired"
    call.confirm({"name": name, "to": heir, "actions": actions}, "\n".join([*lines, outcome]))
