"""This machine's copy of a remote's event refs: bringing the others' here, and extending its own there.

A ref is a line of commits with no files, whose messages hold the events. So an append is one small object, however
long the history. The remote is only ever asked for a fast-forward.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from twinrail.protocol.names import is_name
from twinrail.protocol.record import Record
from twinrail.rails.git.repository import GitFailed, RefMoved, Repository
from twinrail.rails.rail import Deadline, Home, RailDown, Throttled
from twinrail.system.local_state import CacheFile, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REFS = "refs/twinrail/"
LONG_S = 60.0
"""A call that is given more than this is one of those that may take their time."""
_EVENTS = f"{REFS}events/"
_MAX_MACHINES = 1000
_FETCHED_AT_ONCE = 100
_PUSH_TRIES = 3
_FIRST_PAUSE_S = 5.0
_LONGEST_PAUSE_S = 6 * 3600.0


class _Stuck(Record):
    """A ref that could not be fetched or read. It is tried apart from the others, ever less often."""

    reason: str
    tries: int
    at_s: float
    hurried: bool
    """Its last try had only the usual few seconds."""
    bad_tip: str
    """Where it stood, unless it failed for lack of time. Once it has moved, it may have been mended."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> _Stuck:
        reason, tries, at_s = expect(stored["reason"], str), expect(stored["tries"], int), expect(stored["at_s"], float)
        return cls(reason, tries, at_s, bool(stored["hurried"]), expect(stored["bad_tip"], str))

    def is_due(self, tip: str = "", *, patient: bool) -> bool:
        if tip and self.bad_tip and tip != self.bad_tip:
            return True
        pause_s = min((_FIRST_PAUSE_S if self.hurried else LONG_S) * 2 ** min(self.tries, 20), _LONGEST_PAUSE_S)
        return (patient and self.hurried) or not 0 <= time.time() - self.at_s < pause_s


class _Notes(Record):
    epoch: str
    """It changes when the copy can no longer show that the remote has all of this machine's events."""
    stuck: dict[str, _Stuck]
    troubled: bool
    """A push has failed, or packing took too long. More time or a new copy may help."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> _Notes:
        stuck = {name: _Stuck.parse(each) for name, each in stored.get("stuck", {}).items()}
        return cls(expect(stored.get("epoch", ""), str), stuck, bool(stored.get("troubled")))


class _Listed(Record):
    """The remote's refs as one call found them."""

    pushed: str
    """Where the copy had this machine's ref just before."""
    tips: Mapping[str, str]
    patient: bool
    """The call may take its time."""

    def tip(self, machine: str) -> str:
        return self.tips.get(machine, "")


class Mirror:
    """Its ref for each machine is the last commit that is known to have been at the remote."""

    def __init__(self, home: Home, name: str, repository: Repository) -> None:
        self._home, self._machine, self.repository = home, home.machine, repository
        self._notes = CacheFile(home.state, name, _Notes.parse)
        self._lock = home.state.named_lock(name)

    def open(self, deadline: Deadline) -> str:
        """Returns the epoch."""
        if not (self.repository.exists() and (epoch := self._notes.read().epoch)):
            with self._locked(deadline):
                if not (self.repository.exists() and (epoch := self._notes.read().epoch)):
                    self.repository.create()
                    epoch = self._start_epoch()
        return epoch

    def needs_time(self) -> bool:
        notes = self._notes.read()
        return notes.troubled or any(each.is_due(patient=True) for each in notes.stuck.values())

    def mend(self, deadline: Deadline) -> None:
        """A copy that a power cut has damaged is made again."""
        with self._locked(deadline):
            if self.repository.exists() and not self.repository.is_whole(deadline):
                self._home.warn(f"{self.repository.path} is damaged, and is fetched again")
                self.repository.remove()

    def overhaul(self, deadline: Deadline) -> None:
        """What `needs_time` asks for, before the next fetch and push."""
        self._note(troubled=False)
        self.mend(deadline)
        if self.repository.exists():
            self.repository.tidy(deadline)

    def tidy(self, timeout_s: float) -> None:
        try:
            if not self._notes.read().troubled:
                self.repository.tidy(Deadline(timeout_s))
        except TimeoutError:
            self._note(troubled=True)

    def tip(self, machine: str) -> str:
        return self.repository.ref(_local(machine))

    def faults(self) -> dict[str, str]:
        """Why each machine's ref that cannot be read is so."""
        return {machine: each.reason for machine, each in self._notes.read().stuck.items()}

    def append(self, message: bytes, deadline: Deadline) -> None:
        with self._locked(deadline):
            try:
                self._append(message, deadline)
            except (GitFailed, TimeoutError):
                self._note(troubled=True)
                raise

    def follow(self, pushed: str, tips: Mapping[str, str], deadline: Deadline) -> bool:
        """Bring the copy up to the remote's `tips`, which were listed after `pushed` was this machine's.

        Returns whether there are more to fetch. No ref that fails keeps another from being fetched.
        """
        remote = _Listed(pushed, tips, patient=deadline.left_s() > LONG_S)
        moved, stuck = self._moved(remote), self._notes.read().stuck
        for name in stuck.keys() - moved:
            self._unstick(name)

        fresh = [name for name in moved if name not in stuck]
        together = fresh[:_FETCHED_AT_ONCE]
        alone = [
            name for name in moved if name in stuck and stuck[name].is_due(remote.tip(name), patient=remote.patient)
        ]
        has_failed = bool(together) and not self._fetch(together, remote, deadline)
        if has_failed and len(together) > 1:
            alone += together  # To find the one that is to blame.

        alone.sort(key=lambda name: stuck[name].tries if name in stuck else 0)
        for name in alone:
            if not deadline.is_over():
                self._fetch([name], remote, deadline)
        return len(fresh) > len(together)

    def _moved(self, remote: _Listed) -> list[str]:
        """The machines whose refs are not where the copy has them. This one comes last."""
        others = [name for name, tip in remote.tips.items() if name != self._machine and tip != self.tip(name)]
        return others if remote.tip(self._machine) == remote.pushed else [*others, self._machine]

    def _fetch(self, machines: list[str], remote: _Listed, deadline: Deadline) -> bool:
        """False if they are stuck."""
        try:
            if others := [name for name in machines if name != self._machine]:
                self.repository.fetch([ref_of(name) for name in others], deadline)
                for name in others:
                    self.repository.set_ref(_local(name), self._checked(remote.tip(name), name, deadline))
            if self._machine in machines:
                with self._locked(deadline):
                    if self.tip(self._machine) == remote.pushed:  # Else a push has just done this.
                        self._settle(remote.tip(self._machine), deadline)
        except (GitFailed, TimeoutError) as error:
            self._stick({name: remote.tip(name) for name in machines}, error, patient=remote.patient)
            return False
        for name in machines:
            self._unstick(name)
        return True

    def _append(self, message: bytes, deadline: Deadline) -> None:
        ref = ref_of(self._machine)
        for tries_left in reversed(range(_PUSH_TRIES)):
            parent = self.tip(self._machine)
            commit = self.repository.commit(self._machine, parent, message, deadline)
            try:
                found = self.repository.push(commit, ref, deadline)
            except RefMoved:
                if not tries_left:
                    raise
                self._settle(self.repository.remote_refs(ref, deadline).get(ref, ""), deadline)
                continue
            self.repository.set_ref(_local(self._machine), commit)
            if parent and found != commit and not (found and parent.startswith(found)):
                self._report_loss()
            return

    def _settle(self, found: str, deadline: Deadline) -> None:
        """Deal with a remote that has this machine's ref at `found`, which is not where it was left."""
        repository, ref, pushed = self.repository, ref_of(self._machine), self.tip(self._machine)
        if pushed and found and repository.describe([found], deadline)[0].kind == "missing":
            self._home.warn(
                f"something else has written to {ref}; if two machines use the name {self._machine}, "
                "give one another with `twinrail init NAME`"
            )
        if found:
            repository.fetch([ref], deadline)
            self._checked(found, self._machine, deadline)
        if not pushed or (found and not repository.after(found, pushed, deadline)):
            if found:
                repository.set_ref(_local(self._machine), found)
        elif not found or not repository.after(pushed, found, deadline):
            repository.push(pushed, ref, deadline)
            if ref not in repository.remote_refs(ref, deadline):
                raise RailDown(f"the remote takes {ref} but does not show it; let it advertise refs under {REFS}")
            self._report_loss()
        else:
            # Neither leads to the other. The remote's stays, and the journal goes on top of it.
            self._start_epoch()
            repository.set_ref(_local(self._machine), found)
            self._report_loss()

    def _checked(self, tip: str, machine: str, deadline: Deadline) -> str:
        if self.repository.describe([tip], deadline)[0].kind != "commit":
            raise GitFailed(f"{ref_of(machine)} is no commit; delete it at the remote, and {machine} fills it again")
        return tip

    def _report_loss(self) -> None:
        self._home.announce(f"the Git remote had lost events of {self._machine}, which posts them again")

    def _start_epoch(self) -> str:
        notes = _Notes(os.urandom(8).hex(), {}, False)
        self._notes.overwrite(notes, fsync=True)
        return notes.epoch

    def _stick(self, tips: Mapping[str, str], error: Exception, *, patient: bool) -> None:
        """Of several that failed together, none is to blame yet, so each is due at once."""
        slow, at_s = isinstance(error, TimeoutError), time.time() if len(tips) == 1 else 0.0
        reason = "it is too much for now, and waits for `twinrail tick`" if slow else str(error)
        with self._home.state.lock:
            notes = self._notes.read()
            for name, tip in tips.items():
                tries = notes.stuck[name].tries + 1 if name in notes.stuck else 0
                notes.stuck[name] = _Stuck(reason, tries, at_s, not patient, "" if slow else tip)
            self._notes.overwrite(notes, fsync=True)

    def _unstick(self, machine: str) -> None:
        with self._home.state.lock:
            notes = self._notes.read()
            if notes.stuck.pop(machine, None):
                self._notes.overwrite(notes, fsync=True)

    def _note(self, *, troubled: bool) -> None:
        if self._notes.read().troubled != troubled:
            with self._home.state.lock:
                self._notes.overwrite(self._notes.read().replace(troubled=troubled), fsync=True)

    @contextmanager
    def _locked(self, deadline: Deadline) -> Iterator[None]:
        if not self._lock.acquire(deadline.left_s()):
            raise Throttled("another process is using it", 0)
        try:
            yield
        finally:
            self._lock.release()


def ref_of(machine: str) -> str:
    return _EVENTS + without_dots(machine)


def without_dots(name: str) -> str:
    """A ref's name can hold neither two dots nor an ending of `.lock`."""
    return name.replace(".", "+")


def tips_among(refs: Mapping[str, str]) -> dict[str, str]:
    """By machine. A ref that bears no machine's name is not twinrail's."""
    names = {ref.removeprefix(_EVENTS).replace("+", "."): ref for ref in refs if ref.startswith(_EVENTS)}
    tips = [(name, refs[ref]) for name, ref in names.items() if is_name(name) and ref == ref_of(name.upper())]
    return dict(tips[:_MAX_MACHINES])


def _local(machine: str) -> str:
    return f"of-{without_dots(machine)}"
