"""A claim on a topic, and the means to publish on it."""

import asyncio
from typing import TYPE_CHECKING, Any, Callable

from . import _native
from ._callbacks import Callback
from ._closing import Deadline
from ._errors import ClosedError
from ._futures import settle
from ._handle import Handle
from ._records import Headers, Payload, Receipt

if TYPE_CHECKING:
    from ._client import Client

# Of all a client's publishers. Beyond this many, `send` waits for its callbacks.
MAX_DUE_RECEIPTS = 1 << 18

ROOM_POLL_SECONDS = 0.002


class Publisher(Handle[_native.Publisher]):
    """Made by Client.publisher. Any thread may call it.

    A payload is a str, which is sent as UTF-8, or anything with a buffer, such as bytes or a NumPy
    array. It is copied. `headers` are a mapping or pairs; a subscriber can start at the last `key`
    message; and `mark` is the message's place in a gapless feed.
    """

    def __init__(self, client: "Client", topic: str, on_role: Callback | None,
                 on_shortfall: Callback | None, **options: Any) -> None:
        super().__init__(client, topic)
        self._waiting_for_room = 0
        self._turns: dict[asyncio.AbstractEventLoop, asyncio.Lock] = {}
        self._is_closed = False
        self._native = _native.Publisher(
            client._native, topic, self._pump.mailbox, on_role=self._listen(on_role),
            on_shortfall=self._listen(on_shortfall), **options)

    def publish(self, payload: Payload, *, headers: Headers | None = None, key: bool = False,
                mark: int | None = None) -> Receipt:
        """Waits for the message's fate. With ack="none" it returns `sent` at once."""
        return self._native.publish(payload, headers, key, mark)

    def send(self, payload: Payload, on_receipt: Callable[[Receipt], object] | None = None, *,
             headers: Headers | None = None, key: bool = False, mark: int | None = None) -> None:
        """Publishes without waiting, unless the publisher is too far ahead of the cluster.

        This is the way to full speed. `on_receipt` gets the message's fate, in the order of
        publishing, on the client's callback thread. Without it, a closed publisher raises
        ClosedError, and `unstored` counts what is refused.
        """
        if on_receipt is None:
            if self._is_closed:
                raise ClosedError("the publisher is closed")
            return self._native.send(payload, headers, key, mark, None)
        if not callable(on_receipt):
            raise TypeError(f"on_receipt must be callable, not {type(on_receipt).__name__}")
        if len(self._pump.due) >= MAX_DUE_RECEIPTS and not self._pump.is_this_thread():
            self.flush()
        self._send(payload, headers, key, mark, on_receipt)

    async def publish_async(self, payload: Payload, *, headers: Headers | None = None,
                            key: bool = False, mark: int | None = None) -> Receipt:
        """As `publish`, without blocking the event loop. Messages go in the order in which the
        calls start. One whose call is cancelled may still be stored."""
        if self._waiting_for_room or not self._native.has_room():
            await self._await_room()
        receipt: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self._send(payload, headers, key, mark,
                   lambda given: settle(receipt, receipt.set_result, given))
        return await receipt

    def flush(self, timeout: float | None = None) -> bool:
        """Waits until every message sent so far has its fate, and its callback has run. Returns
        whether that was in time."""
        deadline = Deadline(timeout)
        return self._native.flush(timeout) and self._pump.catch_up(deadline.left())

    def set_strength(self, strength: int) -> None:
        """Returns once the change is committed. The claim keeps its seniority."""
        self._native.set_strength(strength)

    @property
    def unstored(self) -> int:
        """How many messages have ended as dropped, rejected or standby."""
        return self._native.unstored()

    def _before_close(self, deadline: Deadline) -> None:
        self._is_closed = True

    async def _await_room(self) -> None:
        self._waiting_for_room += 1
        try:
            async with self._turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
                while not self._native.has_room():
                    await asyncio.sleep(ROOM_POLL_SECONDS)
        finally:
            self._waiting_for_room -= 1
            if not self._waiting_for_room:
                self._turns.clear()

    def _send(self, payload: Payload, headers: Headers | None, key: bool, mark: int | None,
              on_receipt: Callback) -> None:
        pump = self._pump
        token = pump.expect(on_receipt)
        if pump.has_stopped:  # The client is closed, so this is rejected at once.
            if pump.due.pop(token, None):
                pump.reporter.call(on_receipt, self._native.publish(payload, headers, key, mark))
            return
        try:
            self._native.send(payload, headers, key, mark, token)
        except BaseException:
            pump.due.pop(token, None)
            raise
