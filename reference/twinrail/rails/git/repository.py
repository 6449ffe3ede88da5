"""Running git: a remote's address and credentials, and every command in the bare repository of the local state.

Git only moves objects here. The refs are plain files that this class writes, so a git that is killed leaves no lock.
"""

from __future__ import annotations

import binascii
import os
import time
from collections.abc import Collection, Sequence

from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.quick import sha256
from twinrail.rails.rail import Address, Deadline, RailDown
from twinrail.system.files import Files
from twinrail.system.spawn import Ended, run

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
_ID_CHARS = 40
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_CONFIG = b"""[core]
bare = true
logAllRefUpdates = false
[gc]
auto = 512
autoPackLimit = 50
autoDetach = false
packRefs = false
pruneExpire = 1.hour.ago
"""
_SIGN_OF_A_RACE = ("[rejected]", "failed to update ref", "cannot lock ref", "incorrect old value")


class Remote:
    """Its address, and the environment in which git reaches it: with the user's credentials, and no prompt."""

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


class GitFailed(RailDown):
    """Git ran, and failed."""


class RefMoved(GitFailed):
    """The remote's ref is not where the pushed commit expects it."""


class Object(Record):
    id: str
    kind: str
    """`commit`, `tree`, `blob`, `tag`, or `missing`."""
    size_bytes: int


class Repository:
    """Its methods raise `GitFailed`, `TimeoutError` and `OSError`."""

    def __init__(self, files: Files, path: str, remote: Remote) -> None:
        self._files, self.path, self._remote = files, path, remote
        self._knows_ssh = not remote.is_ssh

    def exists(self) -> bool:
        return all(self._files.stamp(self._join(name)) for name in ("HEAD", "config", "objects", "refs"))

    def create(self) -> None:
        """Not by `git init`, which would follow the user's templates and formats."""
        for folder in ("", "objects", "refs"):
            self._files.make_folder(self._join(folder), parents=True, private=True)
        self._files.replace(self._join("config"), _CONFIG, durable=True)
        self._files.replace(self._join("HEAD"), b"ref: refs/heads/none\n", durable=True)

    def remove(self) -> None:
        self._files.remove(self._join("HEAD"))
        for folder, _, names in os.walk(self.path, topdown=False):
            for path in (os.path.join(folder, name) for name in names):
                os.chmod(path, 0o600)  # Windows does not remove an object that is read-only.
                self._files.remove(path)
            os.rmdir(folder)

    def is_whole(self, deadline: Deadline) -> bool:
        return self._run(deadline, "fsck", "--connectivity-only", "--no-dangling").code == 0

    def tidy(self, deadline: Deadline) -> None:
        """Packs the objects once there are some hundreds. A failure costs only space."""
        self._run(deadline, "gc", "--auto", "--quiet")

    def ref(self, name: str) -> str:
        """Empty if there is none."""
        try:
            found = self._files.read(self._join(f"refs/{name}"), 0, _ID_CHARS).decode("ascii", "replace")
        except FileNotFoundError:
            return ""
        return found if _is_id(found) else ""

    def set_ref(self, name: str, commit: str) -> None:
        self._files.replace(self._join(f"refs/{name}"), f"{commit}\n".encode())

    def commit(self, author: str, parent: str, message: bytes, deadline: Deadline, *, file: bytes | None = None) -> str:
        """Made of its bytes, so that no hook, signature, filter or missing `user.name` has a say."""
        tree = _EMPTY_TREE
        if file is not None:
            tree = self._store("tree", b"100644 file\0" + bytes.fromhex(self._store("blob", file, deadline)), deadline)
        elif not parent:
            self._store("tree", b"", deadline)
        who = f"{author} <twinrail@invalid> {int(time.time())} +0000"
        head = [f"tree {tree}", *([f"parent {parent}"] if parent else []), f"author {who}", f"committer {who}"]
        return self._store("commit", "\n".join(head).encode() + b"\n\n" + message, deadline)

    def describe(self, names: Sequence[str], deadline: Deadline) -> list[Object]:
        lines = self._git(deadline, "cat-file", "--batch-check", stdin=_lines(names)).decode().splitlines()
        return [Object(name, kind, int(size[0]) if size else 0) for name, kind, *size in map(str.split, lines)]

    def contents(self, objects: Sequence[Object], deadline: Deadline) -> list[bytes]:
        output = self._git(deadline, "cat-file", "--batch", stdin=_lines([each.id for each in objects]))
        found, start = [], 0
        for each in objects:
            start = output.find(b"\n", start) + 1
            found.append(output[start : start + each.size_bytes])
            start += each.size_bytes + 1
        return found

    def after(self, known: str, tip: str, deadline: Deadline) -> list[str]:
        """The commits up to `tip` that `known` does not lead to, oldest first."""
        span = [tip, "--ignore-missing", f"^{known}"] if known else [tip]
        return self._git(deadline, "rev-list", "--reverse", "--first-parent", *span, "--").decode().split()

    def remote_refs(self, prefix: str, deadline: Deadline) -> dict[str, str]:
        """Protocol 0 answers in one round trip, and `ls-remote` is sent every ref in either."""
        output = self._reach(deadline, "-c", "protocol.version=0", "ls-remote", "--refs", refs=[f"{prefix}*"])
        rows = (line.partition("\t") for line in output.decode(errors="replace").splitlines())
        found = {ref: commit for commit, _, ref in rows if ref.startswith(prefix)}
        if not all(map(_is_id, found.values())):
            raise GitFailed("the remote does not name its objects by SHA-1; use a repository that does")
        return found

    def fetch(self, refs: Collection[str], deadline: Deadline) -> None:
        self._reach(deadline, "fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", refs=refs)

    def push(self, commit: str, ref: str, deadline: Deadline) -> str:
        """With no commit, the ref is deleted. Returns the start of the id that it had: empty if it is new."""
        report = self._reach(deadline, "push", "--porcelain", refs=[f"{commit}:{ref}"]).decode(errors="replace")
        flag, _, summary = next((x.split("\t", 2) for x in report.splitlines() if x.count("\t") > 1), ("*", "", ""))
        return {" ": summary.partition(".")[0], "=": commit}.get(flag, "")

    def _store(self, kind: str, data: bytes, deadline: Deadline) -> str:
        return self._git(deadline, "hash-object", "-w", "-t", kind, "--stdin", stdin=data).decode().strip()

    def _reach(self, deadline: Deadline, *words: str, refs: Collection[str]) -> bytes:
        if not self._knows_ssh:
            # Else ssh tries empty passwords, which gets an address banned. The user's own command is left as it is.
            if "GIT_SSH" not in os.environ and self._run(deadline, "config", "core.sshCommand").code:
                self._remote.settings.append(("core.sshCommand", "ssh -o BatchMode=yes"))
            self._knows_ssh = True
        return self._git(deadline, *words, "--", self._remote.url, *refs)

    def _git(self, deadline: Deadline, *words: str, stdin: bytes = b"") -> bytes:
        ended = self._run(deadline, *words, stdin=stdin)
        if ended.code == 0:
            return ended.output
        report = ended.output.decode(errors="replace").splitlines() if words[0] == "push" else []
        verdict = "".join(line.rpartition("\t")[2] + "\n" for line in report if line.startswith("!"))
        said = verdict + ended.errors
        if any(sign in verdict for sign in _SIGN_OF_A_RACE):
            raise RefMoved(self._remote.complaint(said))
        if verdict:
            raise GitFailed(f"the remote must take refs under refs/twinrail/, but said: {self._remote.complaint(said)}")
        raise GitFailed(self._remote.complaint(said))

    def _run(self, deadline: Deadline, *words: str, stdin: bytes = b"") -> Ended:
        argv = ["git", "-C", self.path, "--git-dir=.", *words]
        try:
            return run(argv, self._remote.environment(), stdin, self.path, deadline.left_s())
        except FileNotFoundError:
            if self.exists():
                raise GitFailed("git is not on the PATH; install version 2.31 or later") from None
            raise

    def _join(self, name: str) -> str:
        return os.path.join(self.path, name)


def _is_id(text: str) -> bool:
    return len(text) == _ID_CHARS and not text.strip("0123456789abcdef")


def _lines(names: Sequence[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()
