"""`twinrail keys` and `twinrail audit`."""

from __future__ import annotations

from twinrail.cli.call import Call
from twinrail.cli.human import pen
from twinrail.cli.text import keys as render
from twinrail.node.keys.views import Keys, MachineKey
from twinrail.protocol.text import one_line, suggestion

# action: (the words that it needs, the options that it takes)
_ACTIONS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "list": ((), ()),
    "init": ((), ("--replace",)),
    "rotate": ((), ()),
    "revoke": (("the MACHINE",), ("--key",)),
    "trust": (("the NAME", "the FINGERPRINT"), ("--key",)),
    "add-human": (("the NAME", "the PUBLIC_KEY_FILE"), ("--key", "--replace")),
    "remove-human": (("the NAME",), ("--key",)),
    "phone": ((), ("--key", "--account", "--recorder", "--off")),
}


def keys(call: Call) -> None:
    args = call.args
    action = args.words.pop(0).lower() if args.words else "list"
    if action not in _ACTIONS:
        hint = suggestion(action, _ACTIONS) or f"choose from {', '.join(_ACTIONS)}"
        raise args.error(f"there is no action '{one_line(action, 30)}'; {hint}")
    words = [args.word(what) for what in _ACTIONS[action][0]]
    args.end()
    for option in {name for _, options in _ACTIONS.values() for name in options} - {*_ACTIONS[action][1]}:
        if args.flag(option):
            raise args.error(f"{option} does not go with {action}")
    found = _run(call, action, words)
    call.answer(found, lambda: render.keys(found) if isinstance(found, Keys) else render.machine_key(found))


def _run(call: Call, action: str, words: list[str]) -> Keys | MachineKey:
    args = call.args
    if action == "phone":
        accounts, recorders = args.names("--account"), args.names("--recorder")
        if args.flag("--off") == bool(accounts or recorders):
            raise args.error("give --account and --recorder, or --off")
        return call.node.set_phone(accounts, recorders, **pen(call))
    node = call.node
    if action == "init":
        return node.init_key(replace=args.flag("--replace"))
    if action == "rotate":
        return node.rotate_key()
    if action == "revoke":
        return node.revoke_key(words[0], **pen(call))
    if action == "trust":
        return node.trust_key(words[0], words[1], **pen(call))
    if action == "add-human":
        return node.add_human(words[0], words[1], replace=args.flag("--replace"), **pen(call))
    return node.remove_human(words[0], **pen(call)) if action == "remove-human" else node.keys()


def audit(call: Call) -> int:
    call.args.end()
    found = call.node.audit()
    call.answer(found, lambda: render.audit(found))
    return int(not found.ok)
