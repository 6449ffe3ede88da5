"""The verbs for keys and signatures."""

from __future__ import annotations

from twinrail.node.callers import refuse_agents
from twinrail.node.site import Verbs
from twinrail.protocol.names import machine_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Sequence

    from twinrail.node.human import KeyFile
    from twinrail.node.results.keys import Audit, Keys, MachineKey


class KeyVerbs(Verbs):
    """`key` and `prompt` are as for `approve`."""

    def keys(self) -> Keys:
        """Each machine's key, the humans, and the state of the gate."""
        from twinrail.node.key_list import keys_view

        return keys_view(self._site)

    def init_key(self, *, replace: bool = False) -> MachineKey:
        """Give this machine a key, and sign all that it writes from now on. With one, publish it again.

        `replace` makes a new one if that is lost or revoked. It counts once it is trusted: see `trust_key`.
        """
        from twinrail.node import key_list, key_setup

        return key_list.own_key_view(self._site, key_setup.init(self._site, replace))

    def rotate_key(self) -> MachineKey:
        """Hand over to a new key, and delete the old one."""
        from twinrail.node import key_list, key_setup

        return key_list.own_key_view(self._site, key_setup.rotate(self._site))

    def revoke_key(self, machine: str, *, key: KeyFile = None, prompt: bool = False) -> Keys:
        """Nothing more counts in a machine's name. That takes a human's `key`, or the machine itself."""
        from twinrail.node import key_setup

        key_setup.revoke(self._site, machine_name(machine), key, prompt)
        return self.keys()

    def trust_key(self, name: str, fingerprint: str, *, key: KeyFile = None, prompt: bool = False) -> Keys:
        """Choose among keys that claim one machine's name, or among rival humans.

        For a machine, once a human is registered, this takes their `key` and holds everywhere. Else it holds here.
        So does choosing among events that register the same first human's key.
        """
        from twinrail.node import human_keys, key_setup

        refuse_agents(self._site)
        book = key_setup.opened(self._site)
        if not human_keys.trust(self._site, book, name, fingerprint, key, prompt):
            key_setup.trust(self._site, machine_name(name), fingerprint, key, prompt)
        return self.keys()

    def add_human(
        self,
        name: str,
        public_key_file: str | os.PathLike[str],
        *,
        key: KeyFile = None,
        prompt: bool = False,
        replace: bool = False,
    ) -> Keys:
        """Register an SSH key as a human's. All but the first need a registered human's `key`.

        `replace` is for when every human key is lost: it registers a rival first human, which closes the gate.
        """
        from twinrail.node import human_keys

        human_keys.add(self._site, name, public_key_file, key, prompt, replace)
        return self.keys()

    def remove_human(self, name: str, *, key: KeyFile = None, prompt: bool = False) -> Keys:
        """Remove a human's key for good, or dismiss a rival first human. `name` may be a fingerprint."""
        from twinrail.node import human_keys

        human_keys.remove(self._site, name, key, prompt)
        return self.keys()

    def set_phone(
        self, accounts: Sequence[str], recorders: Sequence[str], *, key: KeyFile = None, prompt: bool = False
    ) -> Keys:
        """Let replies from these chat accounts count as the signing human's, if one of `recorders` records them.

        It replaces that human's earlier lists, and empty ones turn the phone off.
        """
        from twinrail.node import human_keys

        accounts, recorders = ([each] if isinstance(each, str) else each for each in (accounts, recorders))
        human_keys.set_phone(self._site, accounts, recorders, key, prompt)
        return self.keys()

    def audit(self) -> Audit:
        """Check every chain and every signature again, from the bus folder's files and without the index."""
        from twinrail.node.audit import audit

        return audit(self._site)
