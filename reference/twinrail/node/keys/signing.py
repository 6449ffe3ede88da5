"""Getting a human's signature. It can prompt, so it never happens under the state lock."""

from __future__ import annotations

import os
from collections.abc import Mapping

from twinrail.ledger.trust.keygen import KeygenFailed
from twinrail.node.context import Context
from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.keys import signatures
from twinrail.protocol.text import one_line
from twinrail.system.files import decode, describe

_MAX_KEY_FILE_BYTES = 64 * 1024


class Pen:
    """A human's key file: the private key, or its public half if an agent holds the private one."""

    def __init__(
        self, context: Context, file: str | os.PathLike[str] | None, prompt: bool, humans: Mapping[str, str]
    ) -> None:
        """`humans` has the name for each key that may sign."""
        if file is None:
            raise Refused("needs-signature", "a human key is registered, so the human has to run this with --key FILE")
        self._context, self._prompt, self._humans = context, prompt, humans
        self._path = os.path.abspath(os.path.expanduser(file))
        text = read_key_file(context, self._path)
        keys = [inside] if (inside := signatures.public_half(text)) else signatures.keys_in(text)
        if not keys and context.files.stamp(f"{self._path}.pub"):
            keys = signatures.keys_in(read_key_file(context, f"{self._path}.pub"))
        if not keys:
            raise BadInput(f"{self._path} is no SSH key, or an old one without its .pub file beside it; check it")
        self.key = self._known(keys[0])
        self.name = humans[self.key]

    def sign(self, message: bytes) -> str:
        signature = self._sign(message)
        if self._context.ledgers.book().keygen().signer(message, signature) != self.key:
            raise BadInput(f"{self._path} did not give a good signature by {self.name}'s key; check it and its .pub")
        return signature

    def _known(self, key: str) -> str:
        if key in self._humans:
            return key
        machine = self._context.ledgers.book().keyring.machine_keys.get(key)
        whose = f"is the key of the machine {machine}" if machine else "is not a registered human's key"
        raise Refused("not-human", f"{self._path} {whose}; `twinrail keys` lists those that count")

    def _sign(self, message: bytes) -> str:
        keygen = self._context.ledgers.book().keygen()
        try:
            return keygen.sign(message, self._path, human=True, prompt=self._prompt)
        except KeygenFailed as error:
            hint = "; a key with a passphrase needs a terminal or ssh-agent" if keygen.is_there() else ""
            raise BadInput(f"cannot sign with {self._path}: {error}{'' if self._prompt else hint}") from None


def read_key_file(context: Context, path: str) -> str:
    try:
        return decode(context.files.read(path, 0, _MAX_KEY_FILE_BYTES))
    except (OSError, ValueError) as error:
        cause = describe(error) if isinstance(error, OSError) else str(error)
        raise BadInput(f"cannot read the key file {one_line(path, 300)} ({cause}); check the path") from None
