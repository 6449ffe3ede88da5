"""Keys of the tests' own making, and lines that a forger might write."""

import errno
import json
import shutil
import subprocess
import uuid
from hashlib import sha256

import pytest

from support.servers import find_program
from twinrail import Refused
from twinrail.ledger.trust.keygen import Keygen
from twinrail.protocol.events import KEYS_TOPIC, TYPES, format_time
from twinrail.protocol.keys import statements
from twinrail.protocol.keys.signatures import fingerprint, keys_in
from twinrail.system.files import Files


class Person:
    def __init__(self, folder, name, *options, passphrase=""):
        self.name, self.key, self.public = name, folder / f"id_{name}", folder / f"id_{name}.pub"
        command = [find_program("ssh-keygen"), "-q", "-N", passphrase, "-C", name, "-f", self.key]
        subprocess.run([*command, *(options or ("-t", "ed25519"))], check=True, timeout=120)
        (self.word,) = keys_in(self.public.read_text())
        self.fingerprint = fingerprint(self.word)

    def sign(self, message):
        return Keygen("").sign(message, str(self.key))


class Unreadable(Files):
    def __init__(self, name):
        self.name = name

    def read(self, path, offset, size):
        if self.name and path.endswith(self.name):
            raise OSError(errno.EIO, "Input/output error", path)
        return super().read(path, offset, size)


def unsigned(fleet, *names, **options):
    """Machines that are going to need `ssh-keygen`."""
    find_program("ssh-keygen")
    machines = fleet(*names, **options)
    for machine in machines:
        (machine.folder / "_engine").mkdir()
    return machines


def signed(fleet, *names, **options):
    """Machines that each have a key, and have seen each other's."""
    machines = unsigned(fleet, *names, **options)
    for machine in machines:
        machine.init_key()
    settle(fleet)
    return machines


def settle(fleet):
    fleet.sync()
    for machine in fleet.machines.values():
        machine.problems()


def register(fleet, machine, name="anna"):
    person = Person(fleet.root, name)
    machine.add_human(name, person.public)
    settle(fleet)
    return person


def kinds(machine):
    return sorted(each.kind for each in machine.problems())


def refused(code, verb, *arguments, **options):
    with pytest.raises(Refused) as caught:
        verb(*arguments, **options)
    assert caught.value.code == code, caught.value
    return str(caught.value)


def lines(machine, ledger="decisions", of=None):
    path = machine.shard(ledger, of)
    return path.read_bytes().splitlines() if path.exists() else []


def next_line(fleet, machine, ledger, kind, of=None, **fields):
    """An unsigned line that continues a chain without a flaw."""
    before = lines(machine, ledger, of)
    last = json.loads(before[-1]) if before else {}
    event = {"event_id": uuid.uuid4().hex, "type": kind, "actor": of or machine.name, "v": 1}
    event.update(ts=format_time(fleet.now_s), seq=last.get("seq", 0) + 50, n=last.get("n", 0) + 1)
    event.update(prev=sha256(before[-1]).hexdigest() if before else "")
    return json.dumps({**event, **fields}, separators=(",", ":")).encode() + b"\n"


def forge(fleet, actor, ledger, kind, **fields):
    """Such a line, put into every folder. Returns its hash."""
    line = next_line(fleet, next(iter(fleet.machines.values())), ledger, kind, actor, **fields)
    return sha256(fleet.append(actor, line, ledger)[:-1]).hexdigest()


def forge_statement(fleet, body, *people):
    signatures = [person.sign(statements.signed_bytes(body)) for person in people]
    forge(fleet, "INTRUDER", "messages", "KEY", topic=KEYS_TOPIC, deed=body, signatures=signatures)
    return statements.id_of(body)


def write_as(machine, kind, **fields):
    """What an agent can do on its own machine: an event that no verb has checked, with the machine's signature."""

    machine.problems()
    with machine._context.write() as tx:
        return tx.add(TYPES[kind](**fields))[0].hash


def newcomer(fleet, name="NEW"):
    """A machine that finds everything at once, and has pinned nothing."""

    machine = fleet.node(name)
    shutil.copytree(next(iter(fleet.machines.values())).folder, machine.folder)
    return machine
