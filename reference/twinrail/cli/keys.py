"""`twinrail keys`, `twinrail audit` and `fleet_sign.py`."""

from __future__ import annotations

import os
import tempfile

from twinrail.cli.arguments import Command
from twinrail.cli.call import Call
from twinrail.cli.front import Front
from twinrail.cli.human import pen
from twinrail.cli.text import keys as render
from twinrail.fleet.json_file import suggestion
from twinrail.fleet.settings import Settings
from twinrail.node.node import Node
from twinrail.node.results.keys import Keys, MachineKey
from twinrail.protocol.errors import Refused
from twinrail.protocol.text import one_line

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
FLEET_SIGN = Front(
    "fleet_sign.py",
    "This machine's key. `twinrail keys` does more.",
    [
        Command("init [--replace]", "Make this machine's key, and sign from now on", "keys:init"),
        Command("pub", "Print its public half", "keys:pub"),
        Command("audit", "Check every chain and signature again", "keys:audit"),
        Command("selftest", "Sign, check and forge in a scratch fleet", "keys:selftest"),
    ],
)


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


def init(call: Call) -> None:
    call.args.words.insert(0, "init")
    keys(call)


def pub(call: Call) -> None:
    call.args.end()
    mine = [key for key in call.node.keys().machines if key.machine == call.node.name and key.public_key]
    if not mine:
        raise Refused("no-key", f"{call.node.name} has no key; run `{call.program} init`")
    call.answer(mine[0], lambda: f"{mine[0].public_key} {mine[0].machine}")


def selftest(call: Call) -> int:
    call.args.end()
    with tempfile.TemporaryDirectory(prefix="twinrail-") as folder:
        bus = os.path.join(folder, "bus")
        settings = Settings("WRITER", bus, os.path.join(folder, "state"), ssh_keygen=Settings.from_env().ssh_keygen)
        writer, reader = (
            Node(settings.replace(machine=name), on_warning=lambda _: None) for name in ("WRITER", "READER")
        )
        with writer, reader:
            writer.init_key()
            writer.send("READER", "genuine", force=True)
            results = {"a signed message counts": [each.text for each in reader.read()] == ["genuine"]}
            results["the audit passes"] = reader.audit().ok
            with open(os.path.join(bus, "_messages", "log-WRITER.jsonl"), "rb+") as shard:
                shard.write(shard.readlines()[-1].replace(b"genuine", b"changed"))
            results["an edited copy does not count"] = not reader.read()
            results["the audit finds it"] = [each.kind for each in reader.audit().findings] == ["bad-signature"]
    lines = (f"{'PASS' if passed else 'FAIL'} {name}" for name, passed in results.items())
    call.answer([{"check": name, "passed": passed} for name, passed in results.items()], lambda: "\n".join(lines))
    return int(not all(results.values()))
