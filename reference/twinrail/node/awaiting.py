"""The asyncio forms of the waits. Only they import this, and asyncio with it.

Each runs the blocking wait on a thread of its own. Cancelling tells that wait to end, and goes on once it has.
"""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from twinrail.node.context import Context
from twinrail.node.mail import reading
from twinrail.node.mail.views import Page
from twinrail.node.waiting import POLL_S, Until

T = TypeVar("T")


async def in_thread(wait: Callable[[Until], T]) -> T:
    """Run `wait` without blocking the loop. It is given a function that says when it has to end."""
    loop, cancelled = asyncio.get_running_loop(), threading.Event()
    ended: asyncio.Future[T] = loop.create_future()

    def run() -> None:
        try:
            settle = partial(ended.set_result, wait(cancelled.is_set))
        except BaseException as error:  # It is raised again in the task that waits.
            settle = partial(ended.set_exception, error)
        loop.call_soon_threadsafe(settle)

    thread = threading.Thread(target=copy_context().run, args=[run], name="twinrail wait", daemon=True)
    thread.start()
    while not ended.done():
        try:
            await asyncio.wait([ended])
        except asyncio.CancelledError:
            cancelled.set()
    thread.join()
    if cancelled.is_set():
        ended.exception()  # Else the loop would log it as never retrieved.
        raise asyncio.CancelledError
    return ended.result()


class Steps(AsyncIterator[T]):
    """A blocking iterator as an async one. Unlike an async generator, it goes on after a step was cancelled."""

    def __init__(self, start: Callable[[Until], Iterator[T | None]]) -> None:
        """The iterator yields None if it has nothing, and does that soon once the function that it got is true."""
        self._is_cancelled: Until = bool
        self._items = start(lambda: self._is_cancelled())
        self._found: list[T] = []
        """What a step found just as it was cancelled is the next step's."""
        self._is_stepping = False

    async def __anext__(self) -> T:
        if self._is_stepping:
            raise RuntimeError("another task is waiting for this iterator's next item; give it one consumer")
        self._is_stepping = True
        try:
            if not self._found:
                await in_thread(self._step)
        finally:
            self._is_stepping = False
        if not self._found:
            raise StopAsyncIteration
        return self._found.pop()

    def _step(self, is_cancelled: Until) -> None:
        self._is_cancelled = is_cancelled
        for item in self._items:
            if item is not None:
                self._found.append(item)
            if self._found or is_cancelled():
                return


async def watch(context: Context, timeout_s: float | None, peek: bool, bounds: reading.Bounds) -> Page:
    """Nothing is awaited between the choice to mark the mail read and returning it, so no cancelling comes between."""
    found = await in_thread(partial(reading.wait_for_mail, context, timeout_s, True, None, bounds))
    if found.letters and not peek:
        marking = threading.Thread(target=reading.mark_shown, args=[context, found.letters], name="twinrail marks")
        marking.start()
        context.finishing.append(marking.join)
    return found.page


class Loop:
    """The caller's loop, for a worker's threads to run the caller's code on."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def finish(self, awaitable: Awaitable[object], is_cancelled: Until) -> object:
        future = asyncio.run_coroutine_threadsafe(_unless(is_cancelled, awaitable), self._loop)
        if (error := future.exception()) is not None:
            raise error  # `result` would pass over an exception that is false.
        return future.result()

    def call(self, function: Callable[[T], object], is_cancelled: Until, argument: T) -> None:
        async def call() -> None:
            if inspect.isawaitable(result := function(argument)):
                await result

        self.finish(call(), is_cancelled)


def finish_alone(awaitable: Awaitable[object], is_cancelled: Until) -> object:
    """For a caller that has no loop."""
    return asyncio.run(_unless(is_cancelled, awaitable))


async def _unless(is_cancelled: Until, awaitable: Awaitable[object]) -> object:
    task = asyncio.ensure_future(_without_exiting(awaitable))
    while not (await asyncio.wait([task], timeout=POLL_S))[0] and not is_cancelled():
        pass
    task.cancel()
    return await task


async def _without_exiting(awaitable: Awaitable[object]) -> object:
    """In a task, `sys.exit` would end the whole loop."""
    try:
        return await awaitable
    except SystemExit as error:
        raise RuntimeError(f"it called sys.exit({error.code!r})") from error
