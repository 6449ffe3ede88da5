"""Running `ssh-keygen`, which makes every key and signature and checks them all."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence

from twinrail.protocol.keys import signatures
from twinrail.protocol.keys.signatures import KEYGEN_ADVICE, NAMESPACE, KeygenFailed
from twinrail.protocol.text import one_line
from twinrail.system.files import describe
from twinrail.system.processes import Child

QUICK_S = 20.0
HUMAN_S = 300.0
_REFUSED = (255, 2**32 - 1)
"""It exits with -1, of which Windows keeps 32 bits."""
# ssh-keygen answers a bad signature and its own failure alike. One that is known to be good tells them apart.
_KNOWN_TEXT = b"twinrail selftest 1\n"
_KNOWN_SIGNATURE = (
    "U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgEk/Hv+L8Og3crCpL14XLdYjo/uXTT51MDd6TDurvHhUAAAAFZmxlZXQAAAAAAAAABnNo"
    "YTUxMgAAAFMAAAALc3NoLWVkMjU1MTkAAABARCjqVjemCPDz3p2f0vSwqjeJEHkMI1Tlv39OygAEhLNnCh+rFM9XetLLOx18W6ZqMmq/yptdlWA7"
    "V4avyMajAA=="
)


class _Refusal(KeygenFailed):
    """It ran to its end, and said no."""


class Keygen:
    def __init__(self, program: str) -> None:
        self.program = os.path.expanduser(program) or "ssh-keygen"
        self._works: bool | None = None

    def is_there(self) -> bool:
        """Starts no process."""
        return shutil.which(self.program) is not None

    def works(self) -> bool:
        if self._works is None:
            self._works = self._verify(_KNOWN_TEXT, _KNOWN_SIGNATURE) is True
        return self._works

    def signer(self, message: bytes, signature: str) -> str | None:
        """The key that made a good signature; empty for a bad one; None if that cannot be told here."""
        key = signatures.claimed_key(signature)
        good = self._verify(message, signature) if key and self._works is not False else None
        if good or not key:
            return key
        return "" if self.works() and good is False else None

    def generate(self, path: str, comment: str) -> str:
        """Make an Ed25519 key with no passphrase, and return its public half."""
        self._run(["-q", "-t", "ed25519", "-N", "", "-C", comment, "-f", path], b"", QUICK_S)
        with open(f"{path}.pub") as file:
            found = signatures.keys_in(file.read())
        os.remove(f"{path}.pub")
        if not found:
            raise KeygenFailed(f"{self.program} wrote no public key")
        return found[0]

    def sign(self, message: bytes, key_file: str, *, human: bool = False, prompt: bool = False) -> str:
        """Only a human's key may be in an agent or take its time, and only `prompt` lets it ask for anything."""
        arguments = ["-Y", "sign", "-q", "-n", NAMESPACE, "-f", key_file]
        if prompt:
            output = self._ask(arguments, message)
        else:
            output = self._run([*arguments, "-P", ""], message, HUMAN_S if human else QUICK_S, agent=human)
        signature = signatures.unarmoured(output)
        if not signatures.claimed_key(signature):
            raise KeygenFailed(f"{self.program} gave no signature by a plain SSH key")
        return signature

    def _verify(self, message: bytes, signature: str) -> bool | None:
        try:
            with tempfile.TemporaryDirectory(prefix="twinrail-") as folder:
                allowed = f"signer {signatures.key_line(signatures.claimed_key(signature))}\n".encode()
                signers = _put(folder, "allowed", allowed)
                armoured = _put(folder, "sig", signatures.armoured(signature))
                arguments = ["-Y", "verify", "-n", NAMESPACE, "-I", "signer", "-f", signers, "-s", armoured]
                output = self._run(arguments, message, QUICK_S)
        except _Refusal:
            return False
        except (KeygenFailed, OSError):
            return None
        return True if output.startswith(f'Good "{NAMESPACE}" signature') else None

    def _run(self, arguments: Sequence[str], stdin: bytes, timeout_s: float, *, agent: bool = False) -> str:
        hidden = ("SSH_ASKPASS", "DISPLAY", "WAYLAND_DISPLAY", *(() if agent else ("SSH_AUTH_SOCK",)))
        env = {name: value for name, value in os.environ.items() if name not in hidden}
        env["SSH_ASKPASS_REQUIRE"] = "never"
        try:
            with Child([self.program, *arguments], stdin=stdin, env=env, merge_stderr=False) as child:
                code = child.wait(timeout_s)
                output, said = child.tail(16384).decode(errors="replace"), child.error_text(16384)
        except (OSError, ValueError) as error:
            raise self._cannot_run(error) from None
        if code is None:
            raise KeygenFailed(f"{self.program} gave no answer in {timeout_s:.0f} s")
        if code:
            last = one_line(said.strip().rpartition("\n")[2]) or f"exit {code}"
            raise (_Refusal if code in _REFUSED else KeygenFailed)(f"ssh-keygen says: {last}")
        return output

    def _ask(self, arguments: Sequence[str], message: bytes) -> str:
        """The message goes in a file, which leaves the terminal to the passphrase, the PIN or the touch."""
        try:
            with tempfile.TemporaryDirectory(prefix="twinrail-") as folder:
                path = _put(folder, "statement", message)
                command = [self.program, *arguments, path]
                if subprocess.run(command, stdout=subprocess.DEVNULL, timeout=HUMAN_S, check=False).returncode:
                    raise KeygenFailed("ssh-keygen did not sign")
                with open(f"{path}.sig") as file:
                    return file.read()
        except subprocess.TimeoutExpired:
            raise KeygenFailed(f"nobody answered ssh-keygen in {HUMAN_S:.0f} s") from None
        except (OSError, ValueError) as error:
            raise self._cannot_run(error) from None

    def _cannot_run(self, error: Exception) -> KeygenFailed:
        cause = describe(error) if isinstance(error, OSError) else str(error)
        return KeygenFailed(f"cannot run {one_line(self.program)} ({cause}); {KEYGEN_ADVICE}")


def _put(folder: str, name: str, data: bytes) -> str:
    path = os.path.join(folder, name)
    with open(path, "wb") as file:
        file.write(data)
    return path
