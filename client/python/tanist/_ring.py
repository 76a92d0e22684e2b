"""A named ring in shared memory, for one writer and any number of readers on one host."""

import asyncio
import contextlib
from typing import Callable, Iterator, Literal, cast

from . import _native
from ._callbacks import check_callback
from ._closing import Deadline
from ._errors import ClosedError, InvalidError
from ._futures import ITEMS_PER_YIELD
from ._losses import LossLog
from ._records import Gap, Payload, RingMessage, RingStatus
from ._waker import Waker


class RingWriter:
    """Writes a named ring in shared memory, which needs no cluster.

    It makes the ring, or carries on after its last message. It never waits for a reader, and
    overwrites the oldest messages. One thread at a time may call it.

    `capacity_bytes` is a power of two from 64 KiB to 16 GiB. `share_with_group` lets the members of
    the user's group open the ring too. Both count only for a new ring.

    Raises RejectedError if another writer has the ring, or it is another user's, or damaged.
    """

    def __init__(self, name: str, *, capacity_bytes: int = 16 << 20,
                 share_with_group: bool = False) -> None:
        self._native = _native.RingWriter(name, capacity_bytes=capacity_bytes,
                                          share_with_group=share_with_group)
        self._is_reserved = False

    @property
    def max_message_bytes(self) -> int:
        """Returns the size of the largest payload that the ring takes."""
        return self._native.max_message_bytes()

    def write(self, payload: Payload, *, key: bool = False) -> int:
        """Copies a payload into the ring, and returns its number. A reader can start at the last
        message that has `key` set. Raises RejectedError if the payload is too large, and
        ClosedError after `close`."""
        self._check_unreserved()
        return self._native.write(payload, key)

    @contextlib.contextmanager
    def reserve(self, size: int, *, key: bool = False) -> Iterator[memoryview]:
        """Gives a `with` block a memoryview of `size` bytes in the ring, to build a message in.

        The message is published when the block ends, unless it raises. Nothing may write to the
        view afterwards. Inside the block, `write` and `reserve` raise InvalidError.
        """
        self._check_unreserved()
        room = self._native.reserve(size)
        self._is_reserved = True
        try:
            yield room
            self._native.commit(size, key)
        finally:
            self._is_reserved = False
            with contextlib.suppress(BufferError):  # An array may still be a view of it.
                room.release()

    def note_lost(self, messages: int) -> None:
        """Says that the writer's own source has lost so many messages here. Readers find that in
        `lost` of the next RingMessage."""
        self._native.note_lost(messages)

    def note_undone(self, messages: int) -> None:
        """Says that the writer's own source has taken back so many of its earlier messages. Readers
        find that in `undone` of the next RingMessage."""
        self._native.note_undone(messages)

    def close(self) -> None:
        """Lets another writer have the ring, which stays until `remove_ring`. The end of a `with`
        block also closes."""
        self._native.close()

    def _check_unreserved(self) -> None:
        if self._is_reserved:
            raise InvalidError("another message is being built in this ring")

    def __enter__(self) -> "RingWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class RingReader:
    """Reads a named ring in shared memory. One thread or task at a time may read.

    It starts at the next new message, the oldest, or the last key message. A `for` or `async for`
    loop ends when the reader is closed, or the ring is removed and has no writer. Messages that
    were overwritten before they were read go to `on_gap` as a Gap, or else to a warning of the
    logger "tanist".

    Raises UnreachableError if there is no such ring yet, and RejectedError if it is damaged or
    closed to this user.
    """

    def __init__(self, name: str, *, start: Literal["new", "oldest", "key"] = "new",
                 on_gap: Callable[[Gap], object] | None = None) -> None:
        check_callback(on_gap)
        self._native = _native.RingReader(name, start=start)
        self._name = name
        self._losses = LossLog(self)
        self._on_gap = on_gap or self._losses.on_gap
        self._is_awaited = False
        self._since_yield = 0

    def next(self, timeout: float | None = None) -> RingMessage | None:
        """Returns the next message, or None if `timeout` seconds pass. By default there is no
        limit. Raises ClosedError if the reader is closed, or the ring is removed and has no writer.
        """
        return self._after_gap(self._native.next(timeout))

    async def next_async(self, timeout: float | None = None) -> RingMessage | None:
        """Works as `next`, without blocking the event loop. Cancelling it loses no message. Raises
        InvalidError if another task is already waiting."""
        deadline = Deadline(timeout)
        if self._is_awaited:
            raise InvalidError("another task is already waiting on this reader")
        self._is_awaited = True
        try:
            self._since_yield = (self._since_yield + 1) % ITEMS_PER_YIELD
            if self._since_yield == 0:
                await asyncio.sleep(0)
            # Nothing is awaited once a message is taken, so a cancellation cannot lose it.
            while (message := self._native.take()) is None and deadline.left() != 0:
                waker = Waker.of_this_loop()
                await waker.wait(waker.arm(self._native), deadline.left())
        finally:
            self._is_awaited = False
        return self._after_gap(message)

    def _after_gap(self, message: RingMessage | None) -> RingMessage | None:
        if message is not None and message.missed:
            self._on_gap(Gap(self._name, message.number - message.missed, message.number, "slow"))
        return message

    def __aiter__(self) -> "RingReader":
        return self

    async def __anext__(self) -> RingMessage:
        try:
            return cast(RingMessage, await self.next_async())
        except ClosedError:
            raise StopAsyncIteration from None

    def __iter__(self) -> Iterator[RingMessage]:
        with contextlib.suppress(ClosedError):
            while message := self.next(None):
                yield message

    def close(self) -> None:
        """Closes the reader. That ends a task's wait at once, and another thread's within a second.
        The end of a `with` block also closes."""
        self._native.close()
        self._losses.flush()

    def __enter__(self) -> "RingReader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def list_rings() -> list[RingStatus]:
    """Lists this host's rings by name, and disturbs none of them. One that is damaged, closed to
    this user or no ring at all is listed with its `problem`."""
    return _native.list_rings()


def remove_ring(name: str) -> bool:
    """Removes a ring, and returns whether there was one. Raises RejectedError while it has a
    writer."""
    return _native.remove_ring(name)
