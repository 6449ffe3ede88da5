"""The keys of machines and humans, and the audit."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.cli import terminal
from twinrail.cli.front import KEY_HELP, CommandCall, Commands
from twinrail.node.keys.views import Finding, HumanKey, Keys, MachineKey
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line, suggestion

COMMANDS = Commands()


class _Grammar(Record):
    words: Sequence[str] = ()
    options: Sequence[str] = ()


_ACTIONS = {
    "list": _Grammar(),
    "init": _Grammar(options=["--replace"]),
    "rotate": _Grammar(),
    "admit": _Grammar(["the NAME"], ["--key"]),
    "revoke": _Grammar(["the MACHINE"], ["--key"]),
    "trust": _Grammar(["the NAME", "the FINGERPRINT"], ["--key"]),
    "add-human": _Grammar(["the NAME", "the PUBLIC_KEY_FILE"], ["--key", "--replace"]),
    "remove-human": _Grammar(["the NAME"], ["--key"]),
    "phone": _Grammar(options=["--key", "--account", "--recorder", "--buttons", "--own-requests", "--off"]),
}
_GATE = {
    "unsigned": "approvals are unsigned; `twinrail keys add-human NAME PUBLIC_KEY_FILE` changes that",
    "signed": "only a signed approval opens it",
    "closed": "rival first humans; see `twinrail doctor`",
}


@COMMANDS.add(
    "keys [ACTION] [--key FILE] [--replace] [--account A]... [--recorder MACHINE]... [--buttons] "
    "[--own-requests] [--off]",
    "Sign this machine's events, register the humans, and admit machines",
    "  list                            show every key and the state of the gate (the default)\n"
    "  init [--replace]                make this machine's key; --replace is for one that is lost or revoked\n"
    "  rotate                          hand over to a new key\n"
    "  admit NAME...                   takes --key; from the first admission on, only admitted machines count\n"
    "  revoke MACHINE                  nothing more counts in its name; takes --key, unless run on that machine\n"
    "  trust NAME FINGERPRINT          accept a replaced key, or choose among rivals\n"
    "  add-human NAME PUBLIC_KEY_FILE  all but the first take --key; --replace is for when every one is lost\n"
    "  remove-human NAME|FINGERPRINT   takes --key\n"
    "  phone --account A --recorder M  let replies from a chat account count, or --off; takes --key\n"
    "        --buttons                 put Approve and Deny on ntfy; whoever can read the topic can press them\n"
    "        --own-requests            a recorder, by default this machine, may record answers to its own requests\n"
    + KEY_HELP,
    example="keys add-human anna ~/.ssh/id_ed25519.pub",
)
def keys(call: CommandCall) -> None:
    action = call.args.word("the action").lower() if call.args.words else "list"
    if action not in _ACTIONS:
        hint = suggestion(action, _ACTIONS) or f"choose from {', '.join(_ACTIONS)}"
        raise call.args.error(f"there is no action '{one_line(action, 30)}'; {hint}")
    run_action(call, action)


def run_action(call: CommandCall, action: str) -> None:
    args, grammar = call.args, _ACTIONS[action]
    words = [args.word(what) for what in grammar.words]
    while action == "admit" and args.words:
        words.append(args.word("the NAME"))
    args.end()
    for option in (option for each in _ACTIONS.values() for option in each.options):
        if args.flag(option) and option not in grammar.options:
            raise args.error(f"{option} does not go with {action}")
    if action == "list":
        call.answer(call.node.keys(), _keys)
    elif action == "init":
        call.confirm(call.node.init_key(replace=args.flag("--replace")), _machine_key)
    elif action == "rotate":
        call.confirm(call.node.rotate_key(), _machine_key)
    else:
        call.confirm(_change_trust(call, action, words), _keys)


def _change_trust(call: CommandCall, action: str, words: list[str]) -> Keys:
    args = call.args
    key, prompt = args.value("--key"), terminal.can_prompt()
    if action == "admit":
        names = " ".join(words).replace(",", " ").split()
        return call.node.admit(names, key=key, prompt=prompt, confirm=_may_leave_out if prompt else None)
    if action == "revoke":
        return call.node.revoke_key(words[0], key=key, prompt=prompt)
    if action == "trust":
        return call.node.trust_key(words[0], words[1], key=key, prompt=prompt)
    if action == "add-human":
        return call.node.add_human(words[0], words[1], replace=args.flag("--replace"), key=key, prompt=prompt)
    if action == "remove-human":
        return call.node.remove_human(words[0], key=key, prompt=prompt)
    accounts, recorders = args.names("--account"), args.names("--recorder")
    buttons, own_requests = args.flag("--buttons"), args.flag("--own-requests")
    if args.flag("--off") == bool(accounts or recorders or buttons or own_requests):
        raise args.error("give --account or --buttons, with --recorder or --own-requests; or give --off")
    return call.node.set_phone(accounts, recorders, buttons=buttons, own_requests=own_requests, key=key, prompt=prompt)


def _may_leave_out(machines: Sequence[str]) -> bool:
    return terminal.agrees(f"Nothing more will count from {', '.join(machines)}, unless you admit them too. Go on?")


def _keys(found: Keys) -> str:
    gate = f"gate: {found.gate} ({_GATE[found.gate]})"
    fleet = "fleet: only admitted keys count" if found.members_only else "fleet: open, so any name counts"
    return "\n".join([*map(_machine_key, found.machines), *map(_human_key, found.humans), fleet, gate])


def _machine_key(key: MachineKey) -> str:
    return f"machine {one_line(key.machine)}: {key.status} {key.fingerprint}{' (held here)' * key.held_here}".rstrip()


def _human_key(human: HumanKey) -> str:
    ways = [*human.accounts, *(["ntfy buttons"] if human.buttons else [])]
    phone = f"; phone {one_line(', '.join(ways))}, recorded by {', '.join(human.recorders) or 'nobody'}"
    phone += ", own requests included" if human.own_requests else ""
    return f"human {one_line(human.name)}: {human.status} {human.fingerprint}{phone if ways else ''}"


@COMMANDS.add("audit", "Check every chain and signature again; exit 1 if one is bad", example="audit")
def audit(call: CommandCall) -> int:
    call.args.end()
    found = call.node.audit()
    total = f"{found.events} events in {found.shards} shards, {found.signatures} good signatures"
    verdict = f"audit {'passed' if found.ok else 'FAILED'}: {total}"
    call.answer(found, "\n".join([*map(_finding, found.findings), verdict]))
    return int(not found.ok)


def _finding(finding: Finding) -> str:
    where = one_line(finding.shard, 400) + (f" line {finding.line}" if finding.line else "")
    return f"BAD {where}{finding.event_id and ', event '}{one_line(finding.event_id)}: {one_line(finding.reason, 400)}"
