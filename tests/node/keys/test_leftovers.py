"""No private key outlives a change of keys that was killed, and no key that is needed goes."""

import pytest

from support import keys
from twinrail.system.files import Files

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


class Killed(BaseException):
    pass


class Dies(Files):
    """After so many writes it makes no more, not even to tidy up. A `replace` leaves its temporary file."""

    def __init__(self, writes):
        self.writes = writes

    def _spend(self):
        self.writes -= 1
        if self.writes < 0:
            raise Killed

    def replace(self, path, data, **options):
        folder, _, name = path.replace("\\", "/").rpartition("/")
        if self.writes == 0 and name.startswith(("key-", "pins", "deeds")):
            super().replace(f"{folder}/.{name}.0123abcd.tmp", data)
        self._spend()
        super().replace(path, data, **options)

    def append(self, path, data, **options):
        self._spend()
        return super().append(path, data, **options)

    def remove(self, path):
        self._spend()
        super().remove(path)


def private_files(machine):
    return sorted(path.name for path in machine.local.iterdir() if "key-" in path.name or path.suffix == ".tmp")


@pytest.mark.parametrize("verb", ["init_key", "rotate_key", "revoke_key"])
def test_a_later_command_removes_whatever_a_killed_change_of_keys_leaves(fleet, verb):
    for writes in range(100):
        name = f"M{writes}"
        fleet.root, fleet.machines = fleet.root / name, {}
        (hub,) = (keys.unsigned if verb == "init_key" else keys.signed)(fleet, name)
        try:
            getattr(fleet.node(name, files=Dies(writes)), verb)(*[name] * (verb == "revoke_key"))
            break
        except Killed:
            fleet.root = fleet.root.parent
        hub.init_key() if verb == "init_key" else hub.pending()
        left = private_files(hub)
        (own,) = hub.keys().machines
        assert len(left) == (own.status == "signing"), (writes, left)
        assert not left or hub.send(name, "it still signs")
    assert 2 < writes < 99


def test_a_key_that_awaits_trust_or_is_only_listed_stays(fleet):
    hub, _ = keys.signed(fleet, "HUB", "LAPTOP")
    keys.register(fleet, hub)
    (old,) = private_files(hub)
    (hub.local / old).rename(hub.local / f"{old}.bak")
    hub.init_key(replace=True)
    (hub.local / f"{old}.bak").rename(hub.local / old)
    hub.pending()
    (hub.folder / "_engine/signers/REVOKED.txt").write_text("HUB\n")
    hub.pending()
    assert len(private_files(hub)) == 2


def test_a_key_restored_before_the_folder_has_synced_stays(fleet):
    (hub,) = keys.unsigned(fleet, "HUB")
    (hub.local / "key-0123abcd").write_text("from the backup")
    hub.keys()
    assert private_files(hub) == ["key-0123abcd"]


def test_a_key_that_syncthing_would_carry_draws_a_warning(fleet):
    (hub,) = keys.unsigned(fleet, "HUB")
    (hub.folder.parent / ".stfolder").mkdir()
    hub.init_key()
    assert any("Syncthing" in each for each in hub.warnings)
