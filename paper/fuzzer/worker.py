"""Running cases in a process of their own, which can be ended when one hangs, whatever it hangs in."""

from __future__ import annotations

import multiprocessing
import os
import sys
import tempfile
import time
import traceback
import tracemalloc
from typing import Any, NamedTuple

from fuzzer.case import Case
from fuzzer.target import Target, Unavailable

TAKEN, REFUSED, CRASH, HANG, MEMORY = "taken", "refused", "crash", "hang", "memory"
_START_S = 120.0


class Outcome(NamedTuple):
    kind: str
    where: str = ""
    """Tells one fault from another."""
    detail: str = ""
    cpu_s: float = 0.0
    size_bytes: int = 0
    peak_bytes: int = 0

    @property
    def failed(self) -> bool:
        return self.kind not in (TAKEN, REFUSED)


class Worker:
    def __init__(self, scratch: str, watchdog_s: float) -> None:
        self._scratch, self.watchdog_s = scratch, watchdog_s
        self._process: Any = None
        self._pipe: Any = None

    def turn_to(self, target: Target) -> list[bytes]:
        """Returns the seeds. Raises `Unavailable`."""
        self._target = target
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
            theirs.close()
        self._pipe.send((target, tempfile.mkdtemp(dir=self._scratch)))
        if not self._pipe.poll(_START_S):
            raise TimeoutError(f"the seeds of {target.name} were not made in {_START_S:.0f} s")
        seeds: list[bytes] | Unavailable = self._pipe.recv()
        if isinstance(seeds, Unavailable):
            raise seeds
        return seeds

    def run(self, case: Case, *, weigh: bool = True) -> Outcome:
        if self._process is None:
            self.turn_to(self._target)
        try:
            self._pipe.send((case, weigh))
            if self._pipe.poll(self.watchdog_s):
                return Outcome(*self._pipe.recv())
            outcome = Outcome(HANG, "", f"no answer in {self.watchdog_s:g} s")
        except (EOFError, OSError):
            outcome = Outcome(CRASH, "", "the interpreter died")
        self.close()
        return outcome

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._process = None


def _serve(pipe: Any) -> None:
    sys.addaudithook(_stay_offline)
    while True:
        try:
            job, how = pipe.recv()
        except EOFError:
            return
        if isinstance(job, Target):
            target = job
            os.chdir(how)
            pipe.send(_seeds(target))
        else:
            outcome = _attempt(target, job.data, how)
            # The first time, the peak may have been a module's import or a table that is made once.
            pipe.send(_attempt(target, job.data, how) if outcome.kind == MEMORY else outcome)


def _seeds(target: Target) -> list[bytes] | Unavailable:
    try:
        return [seed.encode() if isinstance(seed, str) else seed for seed in target.seeds()]
    except Unavailable as error:
        return error


def _attempt(target: Target, data: bytes, weigh: bool) -> Outcome:
    kind, where, detail, start_s = TAKEN, "", "", time.process_time()
    if weigh:
        tracemalloc.start()
    try:
        target.parse(data)
    except target.errors:
        kind = REFUSED
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = [each for each in frames if f"{os.sep}twinrail{os.sep}" in each.filename][-1:] or frames[-1:]
        kind, where = CRASH, f"{type(error).__name__} in {os.path.basename(last[0].filename)}:{last[0].lineno}"
        detail = ascii(str(error)[:300])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    if kind != CRASH and peak_bytes > target.memory_floor_bytes + target.memory_factor * len(data):
        kind, detail = MEMORY, f"a peak of {peak_bytes:,} bytes for an input of {len(data):,}"
    return Outcome(kind, where, detail, time.process_time() - start_s, len(data), peak_bytes)


def _stay_offline(event: str, _: object) -> None:
    """Mutated addresses name anybody's hosts."""
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise AssertionError("a parser reached for the network")
