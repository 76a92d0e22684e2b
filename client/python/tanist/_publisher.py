"""A claim on a topic, and the means to publish on it."""

import asyncio
from typing import Any, Callable

from . import _native
from ._callbacks import Callback, Dispatcher
from ._closing import Deadline
from ._errors import ClosedError
from ._futures import resolve
from ._pipelined import PipelinedHandle
from ._records import Headers, Payload, Receipt

# Of all a client's publishers. Beyond this many, `send` waits for its callbacks.
MAX_PENDING_RECEIPTS = 1 << 18

ROOM_POLL_SECONDS = 0.002


class Publisher(PipelinedHandle[_native.Publisher]):
    """A claim on a topic, and the means to publish on it. Client.publisher makes one.

    Any thread may call it. The attribute `topic` is its topic. It gives up the claim when it is
    closed or collected.

    A payload is a str, which is sent as UTF-8, or anything with a buffer, such as bytes or a NumPy
    array. It is copied. `headers` are a mapping, or pairs of a name and a value. A subscriber can
    start at the last message that has `key` set. `mark` is the message's position in a gapless
    feed.
    """

    def __init__(self, client: _native.Client, dispatcher: Dispatcher, topic: str,
                 on_role: Callback | None, on_shortfall: Callback | None, **options: Any) -> None:
        super().__init__(dispatcher, topic)
        self._waiting_for_room = 0
        self._room_locks: dict[asyncio.AbstractEventLoop, asyncio.Lock] = {}
        self._is_closed = False
        self._is_waited_for = options["ack"] != "none"
        self._native = _native.Publisher(
            client, topic, dispatcher.queue, on_role=self._register(on_role),
            on_shortfall=self._register(on_shortfall), **options)

    def publish(self, payload: Payload, *, headers: Headers | None = None, key: bool = False,
                mark: int | None = None) -> Receipt:
        """Publishes a message, waits for its fate, and returns that as a Receipt. A message that is
        refused raises nothing. With ack="none" it does not wait."""
        return self._native.publish(payload, headers, key, mark)

    def send(self, payload: Payload, on_receipt: Callable[[Receipt], object] | None = None, *,
             headers: Headers | None = None, key: bool = False, mark: int | None = None) -> None:
        """Publishes without waiting, unless the publisher is too far ahead of the cluster.

        This is the way to full speed. `on_receipt` gets the message's Receipt, in the order of
        publishing, on the client's callback thread. Without it, a closed publisher raises
        ClosedError, and `unstored` counts what is refused.
        """
        if on_receipt is None:
            if self._is_closed:
                raise ClosedError("the publisher is closed")
            return self._native.send(payload, headers, key, mark, None)
        if not callable(on_receipt):
            raise TypeError(f"on_receipt must be callable, not {type(on_receipt).__name__}")
        dispatcher = self._dispatcher
        if len(dispatcher.pending) >= MAX_PENDING_RECEIPTS and not dispatcher.is_this_thread():
            self.flush()
        self._send(payload, headers, key, mark, on_receipt)

    async def publish_async(self, payload: Payload, *, headers: Headers | None = None,
                            key: bool = False, mark: int | None = None) -> Receipt:
        """Works as `publish`, without blocking the event loop. Messages go in the order in which
        the calls start. A message whose call is cancelled may still be stored."""
        if self._waiting_for_room or not self._native.has_room():
            await self._await_room()
        receipt: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self._send(payload, headers, key, mark,
                   lambda given: resolve(receipt, receipt.set_result, given))
        return await receipt

    def flush(self, timeout: float | None = None) -> bool:
        """Waits until every message sent so far has its fate, and its callback has run. Returns
        False if `timeout` seconds pass first. By default there is no limit."""
        deadline = Deadline(timeout)
        return self._native.flush(timeout) and self._dispatcher.catch_up(deadline.left())

    def set_strength(self, strength: int) -> None:
        """Changes the claim's strength, and returns once that is committed. The claim keeps its
        seniority."""
        self._native.set_strength(strength)

    @property
    def unstored(self) -> int:
        """Counts the messages that have ended as dropped, rejected or standby."""
        return self._native.unstored()

    def _before_close(self, deadline: Deadline) -> None:
        self._is_closed = True

    async def _await_room(self) -> None:
        self._waiting_for_room += 1
        try:
            async with self._room_locks.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
                while not self._native.has_room():
                    await asyncio.sleep(ROOM_POLL_SECONDS)
        finally:
            self._waiting_for_room -= 1
            if not self._waiting_for_room:
                self._room_locks.clear()

    def _send(self, payload: Payload, headers: Headers | None, key: bool, mark: int | None,
              on_receipt: Callback) -> None:
        dispatcher = self._dispatcher
        callback_id = dispatcher.register_once(on_receipt)
        if dispatcher.has_stopped:  # The client is closed, so this is rejected at once.
            if dispatcher.pending.pop(callback_id, None):
                dispatcher.call(on_receipt, self._native.publish(payload, headers, key, mark))
            return
        try:
            self._native.send(payload, headers, key, mark, callback_id)
        except BaseException:
            dispatcher.pending.pop(callback_id, None)
            raise
