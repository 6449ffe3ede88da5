"""The classic command lines that test themselves. They need scratch files, so the others load without them."""

from __future__ import annotations

import os
import tempfile
from functools import partial

from twinrail.cli.commands import keys
from twinrail.cli.front import Command, CommandCall, Commands, Front
from twinrail.fleet.settings import Settings
from twinrail.node.node import Node
from twinrail.protocol.decisions.probes import trials
from twinrail.protocol.errors import Refused


def _public_key(call: CommandCall) -> None:
    call.args.end()
    mine = [key for key in call.node.keys().machines if key.machine == call.node.name and key.public_key]
    if not mine:
        raise Refused("no-key", f"{call.node.name} has no key; run `{call.program} init`")
    call.answer(mine[0], f"{mine[0].public_key} {mine[0].machine}")


def _test_signing(call: CommandCall) -> int:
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
    call.answer([{"check": name, "passed": passed} for name, passed in results.items()], "\n".join(lines))
    return int(not all(results.values()))


def _test_guards(call: CommandCall) -> int:
    call.args.end()
    rows = list(trials())
    lines = (
        f"{'PASS' if passes and stops else 'FAIL'} {name}: "
        f"the good case is {'let through' if passes else 'stopped'}, the bad one {'stopped' if stops else 'is not'}"
        for name, passes, stops in rows
    )
    call.answer([{"guard": name, "passes": passes, "stops": stops} for name, passes, stops in rows], "\n".join(lines))
    return int(not all(passes and stops for _, passes, stops in rows))


FLEET_SIGN = Front(
    "fleet_sign.py",
    "This machine's key. `twinrail keys` does more.",
    Commands.of(
        Command(
            "init [--replace]", "Make this machine's key, and sign from now on", partial(keys.run_action, action="init")
        ),
        Command("pub", "Print its public half", _public_key),
        Command("audit", "Check every chain and signature again", keys.audit),
        Command("selftest", "Sign, check and forge in a scratch fleet", _test_signing),
    ),
)
PROTOCOL_GUARDS = Front(
    "protocol_guards.py",
    "The guards.",
    Commands.of(Command("selftest", "Try each guard on a case to pass and one to stop", _test_guards)),
)
