"""What a machine remembers of keys fails closed, and a change of keys that is stored succeeds."""

import errno
import json

import pytest

from support.keys import Person, Unreadable, forge_statement, register, settle, signed, unsigned
from twinrail import StorageError, TwinrailError
from twinrail.ledger.trust import keybook
from twinrail.system import local_state
from twinrail.system.files import Files


class FailsAfterTheJournal(Files):
    """Once an event is durable, no file can be read, replaced or removed."""

    failing = False

    def append(self, path, data, *, durable=False):
        stamp = super().append(path, data, durable=durable)
        self.failing = self.failing or (durable and b'"KEY"' in data)
        return stamp

    def _check(self, path):
        if self.failing:
            raise OSError(errno.EIO, "Input/output error", path)

    def remove(self, path):
        self._check(path)
        super().remove(path)

    def replace(self, path, data, **options):
        self._check(path)
        super().replace(path, data, **options)

    def read(self, path, offset, size):
        self._check(path)
        return super().read(path, offset, size)


def with_a_rival(fleet):
    """LAPTOP has pinned HUB's key, and a rival's has come since."""
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    mallory = Person(fleet.root, "mallory")
    forge_statement(fleet, {"kind": "machine", "machine": "HUB", "key": mallory.word}, mallory)
    hub.send("LAPTOP", "genuine")
    fleet.sync()
    return laptop


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("pins.json", lambda text: text[:-1] + ",}"),
        ("pins.json", lambda text: ""),
        ("pins.json", lambda text: text.replace('"machines"', '"machine"')),
        ("pins.json", lambda text: text.replace('"roots": []', '"roots": "none"')),
        ("deeds.json", lambda text: text[:-1] + ",}"),
        ("deeds.json", lambda text: text.replace('"signatures"', '"signature"')),
    ],
)
def test_damaged_pins_stop_the_machine_until_they_are_corrected(fleet, name, damage):
    laptop = with_a_rival(fleet)
    path = laptop.local / name
    good = path.read_text()
    path.write_text(damage(good))
    for verb in (laptop.read, laptop.read, fleet.node("LAPTOP").keys, lambda: laptop.send("HUB", "hello")):
        with pytest.raises(TwinrailError, match=f"{name} is damaged.*correct it, or delete it"):
            verb()
    assert path.read_text() == damage(good)
    path.write_text(good)
    assert laptop.texts() == ["genuine"]


@pytest.mark.parametrize("name", ["pins.json", "deeds.json"])
def test_pins_that_cannot_be_read_are_not_taken_for_none(fleet, name):
    before = (with_a_rival(fleet).local / name).read_bytes()
    files = Unreadable(name)
    laptop = fleet.node("LAPTOP", files=files)
    with pytest.raises(StorageError, match=f"cannot read .*{name}"):
        laptop.read()
    assert (laptop.local / name).read_bytes() == before
    files.name = ""
    assert laptop.texts() == ["genuine"]


@pytest.mark.parametrize("name", ["pins.json", "deeds.json"])
def test_deleting_a_damaged_file_is_a_way_out(fleet, name):
    hub, laptop = signed(fleet, "HUB", "LAPTOP")
    before = (laptop.local / name).read_text()
    (laptop.local / name).unlink()
    assert [key.fingerprint for key in laptop.keys().machines] == [key.fingerprint for key in hub.keys().machines]
    assert json.loads((laptop.local / name).read_text()) == json.loads(before)


def test_a_flood_of_statements_does_not_stop_the_machine(fleet, monkeypatch):
    for module in (local_state, keybook):
        monkeypatch.setattr(module, "MAX_FILE_BYTES", 20_000)
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    forge_statement(fleet, {"kind": "part", "padding": "x" * 20_000})
    settle(fleet)
    hub.send("LAPTOP", "genuine")
    fleet.sync()
    assert fleet.node("LAPTOP").texts() == ["genuine"]


CHANGES = {
    "rotate": lambda hub, anna: hub.rotate_key(),
    "revoke itself": lambda hub, anna: hub.revoke_key("HUB"),
    "revoke here": lambda hub, anna: hub.revoke_key("HUB", key=anna.key),
    "revoke another": lambda hub, anna: hub.revoke_key("LAPTOP", key=anna.key),
    "trust": lambda hub, anna: hub.trust_key("HUB", hub.keys().machines[0].fingerprint, key=anna.key),
    "add": lambda hub, anna: hub.add_human("cy", Person(hub.fleet.root, "cy").public, key=anna.key),
    "remove": lambda hub, anna: hub.remove_human("bo", key=anna.key),
    "phone": lambda hub, anna: hub.set_phone(["@anna:example.org"], ["LAPTOP"], key=anna.key),
}


def succeeds_on_a_failing_disk(fleet, change):
    files = FailsAfterTheJournal()
    hub = fleet.node("HUB", files=files)
    journal = hub.local / "messages.journal.jsonl"
    before = journal.read_bytes().count(b'"KEY"') if journal.exists() else 0
    assert change(hub)
    assert (files.failing, journal.read_bytes().count(b'"KEY"')) == (True, before + 1)
    assert any("what was written stands" in warning for warning in hub.warnings)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_keys_that_is_stored_succeeds_whatever_fails_afterwards(fleet, change):
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    anna, bo = register(fleet, hub), Person(fleet.root, "bo")
    hub.add_human("bo", bo.public, key=anna.key)
    succeeds_on_a_failing_disk(fleet, lambda hub: CHANGES[change](hub, anna))


def test_a_first_key_and_a_first_human_that_are_stored_succeed_too(fleet):
    unsigned(fleet, "HUB")
    succeeds_on_a_failing_disk(fleet, lambda hub: hub.init_key())
    succeeds_on_a_failing_disk(fleet, lambda hub: hub.add_human("anna", Person(fleet.root, "anna").public))
    keys = fleet.node("HUB").keys()
    assert (keys.machines[0].status, keys.gate) == ("signing", "signed")
