"""Git: a rail for machines alone, which needs only a remote that all of them can push to.

A handed-over file has a ref of its own, so only those who read its message fetch it, and the remote can drop it later.
It passes through a repository of its own, which is removed afterwards.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate

from twinrail.fleet.fleet import parse_presence
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.mail.handoff import MAX_BYTES
from twinrail.quick import sha256
from twinrail.rails.git.mirror import LONG_S, REFS, Mirror, ref_of, tips_among, without_dots
from twinrail.rails.git.repository import GitFailed, Object, Remote, Repository
from twinrail.rails.rail import (
    PRESENCE,
    Address,
    Deadline,
    FullRail,
    Haul,
    Home,
    Memo,
    Parcel,
    RailDown,
    read_rows,
    row,
)
from twinrail.system.files import describe

_FILES = f"{REFS}files/"
_FETCHED = "fetched"
COMMIT_BYTES = 256 * 1024
"""Of rows, unless one alone is longer. A slow line carries that within a command's time."""
PAGE_BYTES = 4 << 20
PAGE_COMMITS = 5000
_MAX_COMMIT_BYTES = 2 << 20
_SUBJECT = b"twinrail 1\n\n"
_ANSWER_S = 8.0
_SHARE_FOR_FETCHING = 0.85
_PRESENCE_EVERY_S = 55.0  # Every presence stays in the history. A tick each minute still shows.


class Handoffs:
    """The handed-over files at a remote."""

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


class GitRail(FullRail):
    def __init__(self, name: str, two_way: bool, address: Address) -> None:
        if not two_way:
            raise BadInput("people do not read a Git remote's refs, so it cannot carry alerts; give a chat's URL")
        self.name, self._remote = name, Remote(address)
        self._files_seen: list[str] | None = None

    @property
    def poll_every_s(self) -> float:
        """Each look is a new connection and a new login, which a hosting service counts."""
        return 1.0 if self._remote.path else 5.0

    def attach(self, home: Home) -> None:
        name = "git-" + sha256(self._remote.url.encode()).hexdigest()[:12]
        self._home, self._repository = home, Repository(home.state.files, home.state.path(name), self._remote)
        self._mirror, self._handoffs = Mirror(home, name, self._repository), Handoffs(home, name, self._remote)

    def push(self, parcels: Sequence[Parcel], memo: Memo, timeout_s: float) -> int:
        sizes = accumulate(len(each.line) for each in parcels)
        taken = parcels[: max(1, sum(size_bytes <= COMMIT_BYTES for size_bytes in sizes))]
        # Presence goes along with any event, since that is how a copy of this machine is noticed.
        if any(each.ledger != PRESENCE or _is_news(each, memo.get("shown", "")) for each in taken):
            with self._failing_as_a_rail():
                self._mirror.open(deadline := Deadline(timeout_s))
                if timeout_s > LONG_S:
                    self._list(deadline)
                self._mirror.append(_SUBJECT + b"".join(map(row, taken)), deadline)
            if taken[-1].ledger == PRESENCE:
                memo["shown"] = taken[-1].line.decode(errors="replace")
        return len(taken)

    def pull(self, memo: Memo, timeout_s: float) -> Haul:
        with self._failing_as_a_rail():
            deadline, fetching = Deadline(timeout_s), Deadline(timeout_s * _SHARE_FOR_FETCHING)
            if timeout_s > LONG_S and self._mirror.needs_time():
                self._mirror.overhaul(deadline)
            self._mirror.open(deadline)
            pushed, tips = self._mirror.tip(self._home.machine), self._tips(memo, deadline)
            more = self._mirror.follow(pushed, tips, fetching)
            if timeout_s > LONG_S:
                self._handoffs.fetch_slow_ones(fetching)
            for machine, fault in self._mirror.faults().items():
                self._home.warn(f"cannot read {machine}'s events on the {self.name} rail: {fault}")
            # The cursor answers a new epoch by posting the whole journal again.
            if memo.get("events") != (epoch := {"created": self._mirror.open(deadline), "seq": 0}):
                memo.update(events=epoch, read={})
            try:
                haul = self._page(memo["read"], tips, deadline)
            except GitFailed:
                self._mirror.mend(deadline)
                raise
            return haul.replace(more=more or haul.more)

    def needs_time(self) -> bool:
        return self._mirror.needs_time() or bool(self._handoffs.slow_ones())

    def file_names(self) -> list[str] | None:
        return self._files_seen

    def put_file(self, name: str, data: bytes, timeout_s: float) -> None:
        with self._failing_as_a_rail():
            self._mirror.open(deadline := Deadline(timeout_s))
            if name not in files_among(self._list(deadline)):
                self._handoffs.put(name, data, deadline)

    def get_file(self, name: str, timeout_s: float) -> bytes | None:
        with self._failing_as_a_rail():
            return self._handoffs.get(name, Deadline(timeout_s))

    def remove_file(self, name: str, timeout_s: float) -> None:
        with self._failing_as_a_rail():
            self._repository.push("", ref_of_file(name), Deadline(timeout_s))

    def _tips(self, memo: Memo, deadline: Deadline) -> dict[str, str]:
        """Git is not asked again while a repository on a disk looks as it did."""
        self._files_seen, glance = None, self._remote.glance(self._home.state.files, REFS)
        refs = memo["refs"] if glance and memo.get("glance") == glance else self._list(deadline)
        if glance:
            memo.update(glance=glance, refs=refs)
        self._files_seen = files_among(refs)
        return tips_among(refs)

    def _list(self, deadline: Deadline) -> dict[str, str]:
        """Every long call starts with this, so that a remote which gives no answer is not waited for."""
        return self._repository.remote_refs(REFS, Deadline(min(deadline.left_s(), _ANSWER_S)))

    def _page(self, read: dict[str, str], tips: Mapping[str, str], deadline: Deadline) -> Haul:
        """`read` has the last commit that was read of each machine, and moves on."""
        for machine in sorted(read.keys() - tips.keys() - {self._home.machine}):
            self._warn_of_loss(machine)
            del read[machine]
        commits: list[Object] = []
        room_bytes, more = PAGE_BYTES, False
        for machine in tips:
            tip = self._mirror.tip(machine)
            if not tip or tip == read.get(machine):
                continue
            for commit in self._unread(machine, read, tip, deadline):
                if room_bytes <= 0:
                    break
                read[machine] = commit.id
                if commit.size_bytes <= _MAX_COMMIT_BYTES:
                    commits.append(commit)
                    room_bytes -= commit.size_bytes
                else:
                    self._warn_of_strangers()
            if more := read.get(machine) != tip:
                break
        return Haul(self._parcels(commits, deadline) if commits else (), more=more)

    def _unread(self, machine: str, read: dict[str, str], tip: str, deadline: Deadline) -> list[Object]:
        ids = self._repository.after(read.get(machine, ""), tip, deadline)
        if not ids:
            self._warn_of_loss(machine)
            read[machine] = tip
        return self._repository.describe(ids[:PAGE_COMMITS], deadline)

    def _parcels(self, commits: Sequence[Object], deadline: Deadline) -> list[Parcel]:
        parcels = []
        for content in self._repository.contents(commits, deadline):
            message = content.partition(b"\n\n")[2]
            if message.startswith(_SUBJECT):
                parcels += read_rows(message)
            else:
                self._warn_of_strangers()
        self._mirror.tidy(deadline.left_s() / 2)
        return parcels

    def _warn_of_strangers(self) -> None:
        self._home.warn(f"commits that hold no events are skipped on the {self.name} rail")

    def _warn_of_loss(self, machine: str) -> None:
        self._home.warn(f"the Git remote has lost all or part of {ref_of(machine)}; `twinrail tick` there restores it")

    @contextmanager
    def _failing_as_a_rail(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise RailDown(f"git timed out on {self._remote.url}") from None
        except OSError as error:
            raise RailDown(f"cannot run git in {self._repository.path} ({describe(error)})") from None
        except StorageError as error:
            raise RailDown(str(error)) from None


def _is_news(presence: Parcel, shown: str) -> bool:
    new, old = parse_presence(presence.line.decode(errors="replace")), parse_presence(shown)
    if not (new and old and old.replace(seen_s=new.seen_s, ticked_s=new.ticked_s) == new):
        return True
    return not all(
        0 <= later_s < _PRESENCE_EVERY_S for later_s in (new.seen_s - old.seen_s, new.ticked_s - old.ticked_s)
    )
