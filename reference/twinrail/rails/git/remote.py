"""A remote's address, and the environment in which git reaches it: with the user's credentials, and no prompt."""

from __future__ import annotations

import binascii
import os

from twinrail.protocol.text import one_line
from twinrail.quick import sha256
from twinrail.rails.rail import Address
from twinrail.system.files import Files

# A Git hook's environment names the repository that ran it.
_OF_ANOTHER_REPOSITORY = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "COMMON_DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "INDEX_FILE", "PREFIX", "INTERNAL_SUPER_PREFIX"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "NAMESPACE", "CONFIG"),
        *("CONFIG_PARAMETERS", "GRAFT_FILE", "SHALLOW_FILE", "REPLACE_REF_BASE"),
    )
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",  # Being set, it hides core.askPass and SSH_ASKPASS from git.
    "GCM_INTERACTIVE": "never",
    # Whatever ssh wants to know, it asks this program, which has no answer.
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
    "LC_ALL": "C",
}
# These outrank the user's configuration. The rest of that holds: helpers, proxies, certificates, `insteadOf`.
_SETTINGS = (
    ("core.hooksPath", os.devnull),
    ("credential.interactive", "false"),
    ("fetch.fsckObjects", "true"),
    ("fetch.recurseSubmodules", "false"),
    ("maintenance.auto", "false"),
    ("push.followTags", "false"),
    ("push.gpgSign", "false"),
    ("push.negotiate", "false"),
    ("push.recurseSubmodules", "no"),
)
_PLAIN_IN_A_PATH = b"/:@~_-.+,=!$&'()*;"
_SHOWN_CHARS = 300
_REF_BYTES = 100


class Remote:
    def __init__(self, address: Address) -> None:
        scheme = address.scheme.removeprefix("git+")
        self.is_ssh = scheme == "ssh"
        account = f"{address.user}@" if self.is_ssh and address.user else ""
        self.url = f"{scheme}://{account}{address.server}/{_encoded(address.place.lstrip('/'))}"
        """It holds no secret, since every user of the machine can read a command line."""
        self.path = address.place if scheme == "file" else ""
        self._secrets = [address.secret] if address.secret else []
        self.settings = list(_SETTINGS)
        if address.user and not self.is_ssh:
            login = binascii.b2a_base64(f"{address.user}:{address.secret}".encode(), newline=False).decode()
            self._secrets.append(login)
            # A redirect would take the header to another host, and no helper is to store it.
            self.settings += [("http.extraHeader", f"Authorization: Basic {login}"), ("http.followRedirects", "false")]
            self.settings.append(("credential.helper", ""))
        elif address.secret:  # A name alone, which people also use for a token.
            self.settings.append(("credential.username", address.secret))

    def environment(self) -> dict[str, str]:
        env = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
        given = env.get("GIT_CONFIG_COUNT", "")
        first = int(given) if given.isascii() and given.isdigit() else 0
        for number, (key, value) in enumerate(self.settings, first):
            env[f"GIT_CONFIG_KEY_{number}"], env[f"GIT_CONFIG_VALUE_{number}"] = key, value
        return {**env, **_NO_PROMPTS, "GIT_CONFIG_COUNT": str(first + len(self.settings))}

    def glance(self, files: Files, prefix: str) -> str:
        """For a bare repository on a disk, a text that changes when a ref under `prefix` does. Else it is empty.

        It costs a tenth of asking git. Loose refs are read first, since packing moves them the other way.
        """
        if not (self.path and os.path.isdir(top := os.path.join(self.path, prefix))):
            return ""
        try:
            paths = sorted(os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
            loose = [(path, files.read(path, 0, _REF_BYTES)) for path in paths]
            return sha256(ascii((loose, files.stamp(os.path.join(self.path, "packed-refs")))).encode()).hexdigest()
        except OSError:
            return ""

    def complaint(self, said: str) -> str:
        """What git or the server said, without its hints and without the secret."""
        for secret in self._secrets:
            said = said.replace(secret, "***").replace(_encoded(secret, b"_-.~"), "***")
        if "terminal prompts disabled" in said or "unable to get password" in said:
            return "it wants a login that git does not have; store one in a credential helper, or put it in the URL"
        lines = [line.removeprefix("fatal: ").strip() for line in said.splitlines() if not line.startswith("hint:")]
        text = one_line("; ".join(filter(None, lines)).partition("; Please make sure")[0], _SHOWN_CHARS)
        if "Host key verification failed" in said or "Permission denied (" in said:
            return f"{text} Connect once with ssh by hand, and keep a key that has a passphrase in ssh-agent"
        return text or "git failed and gave no reason"


def _encoded(text: str, plain: bytes = _PLAIN_IN_A_PATH) -> str:
    return "".join(chr(x) if x in plain or bytes([x]).isalnum() else f"%{x:02X}" for x in text.encode())
