"""One request's way back to its client."""

from __future__ import annotations

from twinrail.mcp.rpc import Json


class Gone(Exception):
    """The reply was not written out: the call was cancelled, or the client has left."""


class Exchange:
    """A transport fills in `_write`, and may add to `abandoned` and `waiting`."""

    batched = False

    def __init__(self) -> None:
        self.cancelled = False
        self.answered = False

    def abandoned(self) -> bool:
        return self.cancelled

    def waiting(self) -> bool:
        """A call that blocks asks this again and again; true tells it to give up."""
        return self.abandoned()

    def send(self, reply: Json | list[Json]) -> None:
        """Returns only once the system has taken the whole reply. Raises `Gone`."""
        self.answered = True
        try:
            self._write(reply)
        except OSError:
            raise Gone from None

    def _write(self, reply: Json | list[Json]) -> None:
        """Raises `Gone` if the call is abandoned at the last moment before writing."""
        raise NotImplementedError


class BatchPart(Exchange):
    """Keeps its reply until the batch is complete."""

    batched = True

    def __init__(self, replies: list[Json]) -> None:
        super().__init__()
        self._replies = replies

    def _write(self, reply: Json | list[Json]) -> None:
        self._replies += reply if isinstance(reply, list) else [reply]
