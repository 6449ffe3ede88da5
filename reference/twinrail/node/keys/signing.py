"""Getting a human's signature. It can prompt, so it never happens under the state lock."""

from __future__ import annotations

import os
from collections.abc import Mapping

from twinrail.ledger.ledgers import Ledgers
from twinrail.ledger.trust.trust import Trust
from twinrail.protocol.errors import BadInput, Refused, enforce
from twinrail.protocol.event_types import Verdict
from twinrail.protocol.events import Draft
from twinrail.protocol.keys import changes, signatures
from twinrail.protocol.keys.gate import answer_bytes
from twinrail.protocol.keys.signatures import KeygenFailed
from twinrail.protocol.text import one_line
from twinrail.system.files import Files, decode, describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    KeyFile = str | os.PathLike[str] | None

_MAX_KEY_FILE_BYTES = 64 * 1024


class HumanSigner:
    """Signs with a human's key file: the private key, or its public half if ssh-agent holds the private one."""

    def __init__(self, trust: Trust, files: Files, file: KeyFile, prompt: bool, *, or_rival: bool = False) -> None:
        """`or_rival` lets a rival first human sign too, since that is how one gives way to another."""
        if file is None:
            raise Refused("needs-signature", "a human key is registered, so the human has to run this with --key FILE")
        self._keygen, self._prompt = trust.keygen(), prompt
        self._path = os.path.abspath(os.path.expanduser(file))
        self.key = _public_half(files, self._path)
        humans = trust.keyring.gate.claimants if or_rival else trust.keyring.gate.humans
        enforce(changes.check_signer(trust.keyring, self.key, humans, self._path))
        self.name = humans[self.key]

    def sign(self, message: bytes) -> str:
        try:
            signature = self._keygen.sign(message, self._path, human=True, prompt=self._prompt)
        except KeygenFailed as error:
            could_ask = self._keygen.is_there() and not self._prompt
            hint = "; a key with a passphrase needs a terminal or ssh-agent" if could_ask else ""
            raise BadInput(f"cannot sign with {self._path}: {error}{hint}") from None
        if self._keygen.signer(message, signature) != self.key:
            raise BadInput(f"{self._path} did not give a good signature by {self.name}'s key; check it and its .pub")
        return signature

    def signed_answer(self, answer: Draft, terms: Mapping[str, object]) -> Draft:
        """The answer with its warrant: these terms, and the signature over both."""
        assert isinstance(answer, Verdict)
        warranted = answer.replace(warrant=dict(terms))
        # Empty fields are not stored, so a reader could not check a signature over them.
        as_stored = type(answer)(**{name: value for name, value in warranted.fields.items() if value})
        return answer.replace(warrant={**terms, "signature": self.sign(answer_bytes(as_stored))})


def answer_signer(ledgers: Ledgers, files: Files, file: KeyFile, prompt: bool) -> HumanSigner | None:
    """What signs an approval, a denial or a settlement. None while no human is registered, and they go unsigned."""
    trust = ledgers.trust(needed=file is not None)
    if trust is None or (file is None and not trust.keyring.gate.registered):
        return None
    gate = trust.keyring.gate
    advice = "no human key is registered, so nothing can be signed; run `twinrail keys add-human`"
    enforce(changes.check_registered(gate, advice) or changes.check_open(gate))
    trust.own_key()  # Before the human is asked for anything, find out that the answer could not be sent.
    return HumanSigner(trust, files, file, prompt)


def read_key_file(files: Files, path: str) -> str:
    try:
        return decode(files.read(path, 0, _MAX_KEY_FILE_BYTES))
    except (OSError, ValueError) as error:
        cause = describe(error) if isinstance(error, OSError) else str(error)
        raise BadInput(f"cannot read the key file {one_line(path, 300)} ({cause}); check the path") from None


def _public_half(files: Files, path: str) -> str:
    text = read_key_file(files, path)
    keys = [inside] if (inside := signatures.public_half(text)) else signatures.keys_in(text)
    if not keys and files.stamp(f"{path}.pub"):
        keys = signatures.keys_in(read_key_file(files, f"{path}.pub"))
    if not keys:
        raise BadInput(f"{path} is no SSH key, or an old one without its .pub file beside it; check it")
    return keys[0]
