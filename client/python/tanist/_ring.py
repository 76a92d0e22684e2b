"""A named ring in shared memory, for one writer and any number of readers on one host."""

import contextlib
from typing import Callable, Iterator, Literal

from . import _native
from ._callbacks import check_callback
from ._errors import ClosedError, InvalidError
from ._losses import LossLog
from ._records import Gap, Payload, RingMessage


class RingWriter:
    """Makes the ring, or carries on after its last message. It never waits for a reader.
    One thread at a time may call it.

    Raises RejectedError if another writer has it. `capacity_bytes`, a power of two, and
    `share_with_group` count only for a new ring.
    """

    def __init__(self, name: str, *, capacity_bytes: int = 16 << 20,
                 share_with_group: bool = False) -> None:
        self._native = _native.RingWriter(name, capacity_bytes=capacity_bytes,
                                          share_with_group=share_with_group)
        self._is_reserved = False

    @property
    def max_message_bytes(self) -> int:
        """The size of the largest payload."""
        return self._native.max_message_bytes()

    def write(self, payload: Payload, *, key: bool = False) -> int:
        """Returns the message's number. A reader can start at the last `key` message."""
        self._check_unreserved()
        return self._native.write(payload, key)

    @contextlib.contextmanager
    def reserve(self, size: int, *, key: bool = False) -> Iterator[memoryview]:
        """Gives room in the ring to build a message in, which is published unless the block
        raises. Nothing may write to the room afterwards."""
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

    def close(self) -> None:
        """Lets another writer have the ring, which stays until `remove_ring`."""
        self._native.close()

    def _check_unreserved(self) -> None:
        if self._is_reserved:
            raise InvalidError("another message is being built in this ring")

    def __enter__(self) -> "RingWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class RingReader:
    """Reads a ring, from one thread at a time. Raises UnreachableError if there is none yet.

    A `for` loop ends when the reader is closed, or the ring is removed and has no writer. Messages
    that were overwritten before they were read go to `on_gap`, or else to a warning of the logger
    "tanist".
    """

    def __init__(self, name: str, *, start: Literal["new", "oldest", "key"] = "new",
                 on_gap: Callable[[Gap], object] | None = None) -> None:
        check_callback(on_gap)
        self._native = _native.RingReader(name, start=start)
        self._name = name
        self._losses = LossLog(self)
        self._on_gap = on_gap or self._losses.on_gap

    def next(self, timeout: float | None = None) -> RingMessage | None:
        """The next message, or None if `timeout` seconds pass."""
        message = self._native.next(timeout)
        if message is not None and message.missed:
            self._on_gap(Gap(self._name, message.number - message.missed, message.number))
        return message

    def __iter__(self) -> Iterator[RingMessage]:
        with contextlib.suppress(ClosedError):
            while message := self.next(None):
                yield message

    def close(self) -> None:
        """Also ends the wait of another thread, within a second."""
        self._native.close()
        self._losses.flush()

    def __enter__(self) -> "RingReader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def remove_ring(name: str) -> bool:
    """Returns whether there was one. Raises RejectedError while it has a writer."""
    return _native.remove_ring(name)
