"""A ledger in which every event is signed, against the same ledger unsigned."""

from __future__ import annotations

import os
import re
import shutil
import socket
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from hashlib import sha256, sha512
from pathlib import Path
from unittest import SkipTest, mock

from bench import history as histories
from bench.history import History, Shard
from bench.machine import environment
from bench.rows import Row, require
from bench.stories import MACHINES, ME
from bench.timing import elapsed_s, medians
from bench.workbench import Bench
from twinrail import Node, Settings
from twinrail.protocol.keys import signatures

_SIGN_REQUEST, _SIGN_RESPONSE = b"\x0d", 14


def measure(bench: Bench) -> Iterator[Row]:
    find = bench.support("servers").find_program
    keygen, install, folder = find("ssh-keygen"), bench.install, bench.folder()
    if os.name == "nt":
        raise SkipTest("the ledger is signed through an ssh-agent on a Unix socket")
    bus, state, keys = folder / "bus", folder / "state", {}
    for name in MACHINES:
        with Node(Settings(name, bus, state, ssh_keygen=keygen), on_warning=lambda _: None) as node:
            keys[name] = node.init_key().public_key.split()[1]

    def first_read_s(history: History) -> float:
        news, fresh = history.add_news(), bench.folder()
        run = install.run(*install.twinrail, "pending", env={**environment(history.bus, fresh), "SSH_KEYGEN": keygen})
        require(re.findall(r"AWAIT\S+ #(\w+)", run.output) == [news.decision[:8]], f"it printed {run.output[:300]!r}")
        shutil.rmtree(fresh)
        return run.time_s

    with _agent(bench, find("ssh-add"), list(state.glob("*/key-*"))) as agent:
        with mock.patch.object(histories, "Shard", partial(_SignedShard, agent, keys)):
            signed = History(bus, bench.large)
        plain = History(bench.folder() / "bus", bench.large)
        trials = {"unsigned_s": partial(first_read_s, plain), "signed_s": partial(first_read_s, signed)}
        time_s = medians(bench.size(5, quick=1), trials, warm_up=False)
    name = f"first read of {bench.large:,} events, signed / unsigned"
    yield Row(name, time_s["signed_s"] / time_s["unsigned_s"], "x", at_most=1.5, figures=time_s)

    (bus / "_presence" / f"{ME}.json").unlink()  # The fresh states left it, and it would be taken for a copy's.
    # One for each machine's key, and one for each of its two chains.
    settings = Settings(ME, bus, state, ssh_keygen=keygen)
    for what, at_most in (("catching up with them", 3 * len(MACHINES)), ("nothing new", 0)):
        with Node(settings) as node, mock.patch("subprocess.Popen", wraps=subprocess.Popen) as popen:
            require(len(node.pending()) == 1 and not node.problems(), "some signed events do not count")
        yield Row(f"processes started by a read, {what}", popen.call_count, "", at_most=at_most)
    with Node(settings) as node:
        send = partial(elapsed_s, lambda: node.send(MACHINES[1], "the build is green again"))
        yield Row("one signed send", 1000 * medians(bench.rounds, {"send": send})["send"], "ms")


class _SignedShard(Shard):
    """Goes on from the machine's key event. An agent signs, since a process for each event would take half an hour."""

    def __init__(self, agent: socket.socket, keys: Mapping[str, str], folder: Path, actor: str) -> None:
        super().__init__(folder, actor)
        self._agent, self._key, self._ledger = agent, b64decode(keys[actor]), folder.name.lstrip("_")
        for path in folder.glob(f"log-{actor}.jsonl"):
            lines = path.read_bytes().splitlines()
            self.n, self.prev = len(lines), sha256(lines[-1]).hexdigest()

    def add(self, line: bytes) -> None:
        terms = _strings(signatures.NAMESPACE.encode(), b"", b"sha512")
        digest = sha512(signatures.event_bytes(self._ledger, line)).digest()
        request = _SIGN_REQUEST + _strings(self._key, b"SSHSIG" + terms + _strings(digest)) + bytes(4)
        self._agent.sendall(_strings(request))
        reply = self._agent.recv(4096)
        require(len(reply) == 92 and reply[4] == _SIGN_RESPONSE, "ssh-agent did not sign")
        blob = b"SSHSIG\0\0\0\1" + _strings(self._key) + terms + reply[5:]
        super().add(signatures.with_signature(line, b64encode(blob).decode()))


@contextmanager
def _agent(bench: Bench, ssh_add: str, key_files: list[Path]) -> Iterator[socket.socket]:
    with bench.support("ssh_agent").ssh_agent() as path, socket.socket(socket.AF_UNIX) as agent:
        subprocess.run([ssh_add, "-q", *map(str, key_files)], env={"SSH_AUTH_SOCK": path}, check=True, timeout=60)
        agent.settimeout(60)
        agent.connect(path)
        yield agent


def _strings(*parts: bytes) -> bytes:
    return b"".join(len(part).to_bytes(4, "big") + part for part in parts)
