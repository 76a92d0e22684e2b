"""How clients and their handles close: by a call, or at the end of a `with` block."""

import abc
import os
import time
from typing import TypeVar

from . import _native
from ._futures import off_loop

Self = TypeVar("Self")

# How many seconds closing may hold up a program that is exiting or has been interrupted.
HURRIED = 3.0


class Deadline:
    """When a timeout ends. None is never."""

    def __init__(self, timeout: float | None) -> None:
        _native.check_timeout(timeout)
        self._end = None if timeout is None else time.monotonic() + timeout

    def left(self) -> float | None:
        return None if self._end is None else max(0.0, self._end - time.monotonic())


class Closable(abc.ABC):
    """A context manager, for both `with` and `async with`."""

    def __init__(self) -> None:
        self._process = os.getpid()

    def close(self, timeout: float | None = None) -> bool:
        """Finishes its work and closes, and returns whether the cluster confirmed that in time.

        By default it waits as long as the client's and the messages' timeouts allow. After a
        shorter `timeout`, closing goes on in the background. In a forked child it does nothing.
        """
        return self._close_if_ours(timeout, cleanly=True)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        is_interrupted = kind is not None and not issubclass(kind, Exception)
        self._close_if_ours(HURRIED if is_interrupted else None, cleanly=kind is None)

    async def __aenter__(self: Self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await off_loop(lambda: self.__exit__(kind))

    def _close_if_ours(self, timeout: float | None, cleanly: bool) -> bool:
        return os.getpid() == self._process and self._close(Deadline(timeout), cleanly)

    @abc.abstractmethod
    def _close(self, deadline: Deadline, cleanly: bool) -> bool:
        """If not `cleanly`, the message in hand may not have been dealt with."""
