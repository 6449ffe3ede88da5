"""MCP over standard input and output: one message a line."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import BinaryIO

from twinrail.mcp import rpc, server
from twinrail.mcp.calls import Caller
from twinrail.mcp.rpc import Abandoned, Batch, Exchange, Json, Request, RpcError

MAX_CALLS = 64
_ASK_FOR_HOST_S = 2.0
_TURN_WAIT_S = 2.0
_LAST_CALLS_WAIT_S = 30.0


class StdioServer:
    """Calls take effect in the order of their arrival, except that one which waits, or is slow, lets the next by."""

    def __init__(self, caller: Caller, source: BinaryIO, sink: BinaryIO) -> None:
        self._caller, self._source, self._sink = caller, source, sink
        self._writing = threading.Lock()
        self._free_slots = threading.Semaphore(MAX_CALLS)
        self._calls: dict[_StdioExchange, threading.Thread] = {}
        self._last: _StdioExchange | None = None
        self.ended = False

    def run(self) -> None:
        """Returns at the end of the input or of the host, once the calls that do not wait have been answered."""
        # A process that the host leaves behind can hold the input open.
        reading: Future[None] = Future()
        threading.Thread(target=self._read, args=(reading,), daemon=True).start()
        while not (wait([reading], _ASK_FOR_HOST_S).done or self._caller.is_gone()):
            pass
        self.ended, deadline = True, time.monotonic() + _LAST_CALLS_WAIT_S
        for thread in self._calls.copy().values():
            thread.join(max(0, deadline - time.monotonic()))
        if reading.done():
            reading.result()

    def _read(self, reading: Future[None]) -> None:
        try:
            with suppress(Abandoned):
                for line in self._lines():
                    self._take(line)
        except Exception as error:  # It is raised again in `run`.
            reading.set_exception(error)
        else:
            reading.set_result(None)

    def write(self, reply: Json | list[Json], exchange: Exchange) -> None:
        data = rpc.encode(reply) + b"\n"
        with self._writing:
            if exchange.abandoned() or self._caller.is_gone():
                raise Abandoned
            self._sink.write(data)
            self._sink.flush()

    def _lines(self) -> Iterator[bytes]:
        """Of a line that is too long, only enough to tell so."""
        limit = rpc.MAX_MESSAGE_BYTES + 1
        while line := self._source.readline(limit):
            rest = line
            while len(rest) == limit and not rest.endswith(b"\n"):
                rest = self._source.readline(limit)
            if line.strip():
                yield line

    def _take(self, line: bytes) -> None:
        try:
            message = rpc.parse(line)
        except RpcError as failure:
            _StdioExchange(self, None).send(failure.reply())
            return
        requests = [each for each in (message if isinstance(message, list) else [message]) if isinstance(each, Request)]
        for request in requests:
            for call in self._calls.copy():
                call.cancelled |= call.id is not None and call.id == request.cancels
        if message is None:
            return
        exchange = _StdioExchange(self, None if isinstance(message, list) else message.id)
        if not any(request.method == "tools/call" for request in requests):
            server.serve(self._caller, message, exchange)
        elif self._free_slots.acquire(timeout=_LAST_CALLS_WAIT_S):
            thread = threading.Thread(target=self._call, args=(message, exchange, self._last), daemon=True)
            self._calls[exchange], self._last = thread, exchange
            thread.start()
        else:
            exchange.send(
                RpcError(rpc.INTERNAL_ERROR, f"{MAX_CALLS} calls are still running; retry").reply(exchange.id)
            )

    def _call(self, message: Request | Batch, exchange: _StdioExchange, before: _StdioExchange | None) -> None:
        try:
            if before:
                before.began.wait(MAX_CALLS * _TURN_WAIT_S)
                before.let_by.wait(_TURN_WAIT_S)
            exchange.began.set()
            server.serve(self._caller, message, exchange)
        finally:
            exchange.let_by.set()
            del self._calls[exchange]
            self._free_slots.release()


class _StdioExchange(Exchange):
    def __init__(self, stdio: StdioServer, id: rpc.Id | None) -> None:
        super().__init__()
        self._stdio, self.id = stdio, id
        self.began, self.let_by = threading.Event(), threading.Event()

    def waiting(self) -> bool:
        """A host that has closed the input may read no more, and mail written to it then would be lost."""
        self.let_by.set()
        self.cancelled |= self._stdio.ended
        return self.cancelled

    def _write(self, reply: Json | list[Json]) -> None:
        self._stdio.write(reply, self)
