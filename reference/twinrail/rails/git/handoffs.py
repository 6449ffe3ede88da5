"""Handed-over files at a Git remote.

Each has a ref of its own, so only those who read its message fetch it, and the remote can drop it later. It passes
through a repository of its own, which is removed afterwards.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

from twinrail.protocol.mail.handoff import MAX_BYTES
from twinrail.rails.git.mirror import REFS, without_dots
from twinrail.rails.git.remote import Remote
from twinrail.rails.git.repository import GitFailed, Repository
from twinrail.rails.rail import Deadline, Home, RailDown

_FILES = f"{REFS}files/"
_FETCHED = "fetched"


class Handoffs:
    def __init__(self, home: Home, name: str, remote: Remote) -> None:
        self._home, self._remote = home, remote
        self._incoming, self._outgoing = (home.state.path(f"{name}.{way}") for way in ("incoming", "outgoing"))

    def put(self, name: str, data: bytes, deadline: Deadline) -> None:
        repository = self._repository(self._outgoing, os.urandom(8).hex())
        repository.create()
        try:
            commit = repository.commit(self._home.machine, "", b"A handed-over file\n", deadline, file=data)
            repository.push(commit, ref_of_file(name), deadline)
        finally:
            repository.remove()

    def get(self, name: str, deadline: Deadline) -> bytes | None:
        """None if the remote has none. The repository of one that takes too long stays, for `fetch_slow_ones`."""
        repository = self._repository(self._incoming, without_dots(name))
        if not repository.exists():
            repository.create()
            with suppress(TimeoutError):
                self._fetch(repository, name, deadline)
        if not repository.exists():
            return None
        if not (commit := repository.ref(_FETCHED)):
            raise RailDown("it is too much for now, and waits for `twinrail tick`")
        reading = Deadline(10)
        try:
            (file,) = repository.describe([f"{commit}:file"], reading)
            usable = file.kind == "blob" and file.size_bytes <= MAX_BYTES
            return repository.contents([file], reading)[0] if usable else None
        finally:
            repository.remove()

    def slow_ones(self) -> list[str]:
        names = self._home.state.files.names(self._incoming) or []
        return [name for name in names if not self._repository(self._incoming, name).ref(_FETCHED)]

    def fetch_slow_ones(self, deadline: Deadline) -> None:
        """One that fails even now is tried again only when its message is next looked at."""
        for name in self.slow_ones():
            repository = self._repository(self._incoming, name)
            try:
                self._fetch(repository, name, deadline)
            except (GitFailed, TimeoutError):
                repository.remove()

    def _fetch(self, repository: Repository, name: str, deadline: Deadline) -> None:
        ref = ref_of_file(name)
        try:
            if commit := repository.remote_refs(ref, deadline).get(ref):
                repository.fetch([ref], deadline)
                repository.set_ref(_FETCHED, commit)
            else:
                repository.remove()
        except GitFailed:
            repository.remove()
            raise

    def _repository(self, folder: str, name: str) -> Repository:
        return Repository(self._home.state.files, os.path.join(folder, name), self._remote)


def ref_of_file(name: str) -> str:
    return _FILES + without_dots(name)


def files_among(refs: Iterable[str]) -> list[str]:
    return [ref.removeprefix(_FILES).replace("+", ".") for ref in refs if ref.startswith(_FILES)]
