"""The classic `fleet_sign.py`."""

from __future__ import annotations

import os
import tempfile

from twinrail.cli.arguments import Command
from twinrail.cli.call import Call
from twinrail.cli.front import Front
from twinrail.cli.keys import keys
from twinrail.fleet.settings import Settings
from twinrail.node.node import Node
from twinrail.protocol.errors import Refused

FLEET_SIGN = Front(
    "fleet_sign.py",
    "This machine's key. `twinrail keys` does more.",
    [
        Command("init [--replace]", "Make this machine's key, and sign from now on", "fleet_sign:init"),
        Command("pub", "Print its public half", "fleet_sign:pub"),
        Command("audit", "Check every chain and signature again", "keys:audit"),
        Command("selftest", "Sign, check and forge in a scratch fleet", "fleet_sign:selftest"),
    ],
)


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
