"""Which conversation has which agent's name on this machine, and the process whose end frees it."""

from __future__ import annotations

import time
from collections.abc import Sequence

from twinrail.protocol.names import agent_name
from twinrail.protocol.record import Record
from twinrail.system.lineage import Process
from twinrail.system.local_state import CacheFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

UNSEEN_S = 600.0
"""How long a seat is kept after its last use, where no process can be asked."""
_MAX_ENDED = 50


class Seat(Record):
    name: str
    folder: str
    host: Process | None
    above: Process | None
    """What started `host`. It is the real host if `host` is a wrapper of a kind that is not known."""
    server: Process | None = None
    ids: Sequence[str] = ()
    """All that the conversation has been called: a host gives it a new id at `/clear`."""
    hooked: bool = False
    """A hook has spoken for it, and so will also tell of its next id."""
    given: bool = False
    """The name came from TWINRAIL_AGENT."""
    used_s: float = 0.0
    ended: bool = False
    """It is only kept so that the conversation gets its name back if it resumes."""

    def is_taken(self, now_s: float) -> bool:
        """A client that has no hooks is done with its name once it closes its server."""
        if self.ended:
            return False
        needed = [self.host, None if self.hooked and self.host else self.server]
        running = [each.is_running() for each in needed if each]
        return False not in running and (True in running or abs(now_s - self.used_s) < UNSEEN_S)

    def has_lost_its_host(self) -> bool:
        return self.host is not None and self.host.is_running() is False


class Seats:
    """Reading takes no lock. To change them, read again under `lock`."""

    def __init__(self, state: State) -> None:
        self._file = CacheFile(state, "seats", _parse)
        self.lock = state.named_lock("seats", 10.0)

    def read(self) -> list[Seat]:
        """The last used comes first."""
        return self._file.read()["seats"]

    def write(self, seats: Sequence[Seat]) -> None:
        ordered = sorted(seats, key=lambda each: -each.used_s)
        forgotten = [each for each in ordered if each.ended or not each.host][_MAX_ENDED:]
        self._file.write({"seats": [each for each in ordered if each not in forgotten]})

    def vacate(self, *leaving: str) -> list[str]:
        """Ends the seats whose hosts have ended. Gives their names and `leaving`, unless another has one by now."""
        seats = self.read()
        if deserted := _deserted(seats):
            with self.lock:
                deserted = _deserted(seats := self.read())
                self.write([each.replace(ended=True) if each in deserted else each for each in seats])
        names = {*leaving, *(each.name for each in deserted)}
        return sorted(names - {each.name for each in seats if each.name in names and each.is_taken(time.time())})


def _deserted(seats: Sequence[Seat]) -> list[Seat]:
    return [each for each in seats if not each.ended and each.has_lost_its_host()]


def _parse(stored: dict[str, Any]) -> dict[str, list[Seat]]:
    return {"seats": [_seat(each) for each in stored.get("seats", ())]}


def _seat(stored: dict[str, Any]) -> Seat:
    return Seat(
        agent_name(stored["name"]),
        expect(stored["folder"], str),
        _process(stored["host"]),
        _process(stored["above"]),
        _process(stored["server"]),
        tuple(expect(each, str) for each in stored["ids"]),
        bool(stored["hooked"]),
        bool(stored["given"]),
        expect(stored["used_s"], float),
        bool(stored["ended"]),
    )


def _process(stored: dict[str, Any] | None) -> Process | None:
    if stored is None:
        return None
    return Process(expect(stored["pid"], int), stored["started"], stored["boot"], stored["namespace"])
