"""How clients and their handles close: by a call, or at the end of a `with` block."""

import abc
import os
import time
from functools import partial
from typing import TypeVar

from . import _native
from ._futures import run_in_thread

Self = TypeVar("Self")
Raised = type[BaseException] | None

# How many seconds closing may hold up a program that is exiting or has been interrupted.
EXIT_TIMEOUT = 3.0


class Deadline:
    """When a timeout ends. None is never."""

    def __init__(self, timeout: float | None) -> None:
        _native.check_timeout(timeout)
        self._timeout = timeout
        self._end = None if timeout is None else time.monotonic() + timeout

    def left(self) -> float | None:
        return None if self._end is None else max(0.0, self._end - time.monotonic())

    def at_most(self, seconds: float) -> float:
        left = self.left()
        return seconds if left is None else min(left, seconds)

    def sooner(self, seconds: float) -> "Deadline":
        """One that ends so much earlier, but by no more than half of the timeout."""
        if self._timeout is None or (left := self.left()) is None:
            return self
        return Deadline(max(0.0, left - min(seconds, self._timeout / 2)))


class Closable(abc.ABC):
    """A context manager, for both `with` and `async with`."""

    def __init__(self) -> None:
        self._process = os.getpid()

    def close(self, timeout: float | None = None) -> bool:
        """Finishes the work under way, and closes. Closing a client closes all that it opened.

        Returns whether that was done in time and, for a claim or a durable subscription, confirmed
        by the cluster. Only receipts tell the fate of messages.

        By default it waits as long as the client's and the messages' timeouts allow. After a
        shorter `timeout`, in seconds, closing goes on in the background. In a forked child it does
        nothing, and returns False. The end of a `with` or `async with` block also closes.
        """
        return self._close_if_ours(timeout)

    async def close_async(self, timeout: float | None = None) -> bool:
        """Works as `close`, without blocking the event loop."""
        return await self._close_async_if_ours(timeout)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, kind: Raised, *_: object) -> None:
        self._close_if_ours(_close_timeout(kind))

    async def __aenter__(self: Self) -> Self:
        return self

    async def __aexit__(self, kind: Raised, *_: object) -> None:
        await self._close_async_if_ours(_close_timeout(kind))

    def _close_if_ours(self, timeout: float | None) -> bool:
        return os.getpid() == self._process and self._close(Deadline(timeout))

    async def _close_async_if_ours(self, timeout: float | None) -> bool:
        return os.getpid() == self._process and await self._close_async(Deadline(timeout))

    async def _close_async(self, deadline: Deadline) -> bool:
        return await run_in_thread(partial(self._close, deadline))

    @abc.abstractmethod
    def _close(self, deadline: Deadline) -> bool:
        """Says whether it finished in time."""


def _close_timeout(raised: Raised) -> float | None:
    return None if raised is None or issubclass(raised, Exception) else EXIT_TIMEOUT
