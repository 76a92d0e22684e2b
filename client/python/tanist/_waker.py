"""Lets thousands of tasks wait for their handles, with one descriptor and in short turns."""

import asyncio
import collections
import itertools
import weakref

from . import _native
from ._futures import ITEMS_PER_YIELD, result_within, set_once


class Waker:
    """Belongs to one event loop, which keeps it until it closes. Only that loop's thread calls it.
    """

    _of_loops: "weakref.WeakValueDictionary[int, Waker]" = weakref.WeakValueDictionary()

    @classmethod
    def of_this_loop(cls) -> "Waker":
        loop = asyncio.get_running_loop()
        if (waker := cls._of_loops.get(id(loop))) is None:
            waker = cls._of_loops[id(loop)] = cls(loop)
        return waker

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._wakeups = _native.Wakeups()
        self._ids = itertools.count()
        self._waits: dict[int, asyncio.Future[None]] = {}
        self._turns: collections.deque[asyncio.Future[None]] = collections.deque()
        loop.add_reader(self._wakeups.descriptor(), self._wake)

    def turn(self) -> "asyncio.Future[None]":
        """Lets its callers go on in order, a few at a time. The tasks of one `gather` would
        otherwise all run before anything else in the loop."""
        if not self._turns:
            self._loop.call_soon(self._give_turns)
        self._turns.append(turn := self._loop.create_future())
        return turn

    def arm(self, handle: _native.Publisher | _native.Subscription | _native.RingReader) -> int:
        """Returns the id of a wait for the handle's next news. Await nothing else before `wait`."""
        handle.arm(self._wakeups, wait_id := next(self._ids))
        return wait_id

    async def wait(self, wait_id: int, timeout: float | None) -> None:
        """Returns when the news has come, or the time has run out."""
        woken = self._waits[wait_id] = self._loop.create_future()
        try:
            await result_within(woken, timeout, None)
        finally:
            del self._waits[wait_id]

    def _give_turns(self) -> None:
        for _ in range(min(ITEMS_PER_YIELD, len(self._turns))):
            turn = self._turns.popleft()
            set_once(turn, turn.set_result, None)
        if self._turns:
            self._loop.call_soon(self._give_turns)

    def _wake(self) -> None:
        # More than `turn` lets through, so that answers do not pile up behind new openings.
        for wait_id in self._wakeups.take(4 * ITEMS_PER_YIELD):
            if woken := self._waits.get(wait_id):
                set_once(woken, woken.set_result, None)
