"""A position in a topic, which moves on through failovers."""

import asyncio
import threading
from functools import partial
from typing import TYPE_CHECKING, Any, Callable, Generic, TypeVar, cast

from . import _native
from ._callbacks import Callback, CallbackThread, check_callback
from ._closing import Deadline
from ._errors import CallbackError, ClosedError, Error, InvalidError
from ._futures import caller, readable
from ._handle import Handle
from ._records import Gap, OwnerChange

if TYPE_CHECKING:
    from ._client import Client

Item = TypeVar("Item")

# A flood leaves the event loop's other tasks a turn after this many.
ITEMS_PER_TURN = 64


class Subscription(Handle[_native.Subscription], Generic[Item]):
    """Made by Client.subscribe, for messages, or Client.subscribe_windows, for lists of them.

    Without a callback, read it with `for`, `async for` or `next`. A loop ends when the subscription
    or its client is closed.
    """

    def __init__(self, client: "Client", topic: str, callback: Callable[[Item], object] | None, *,
                 on_gap: Callback | None, on_deleted: Callback | None, on_owner: Callback | None,
                 on_role: Callback | None, **options: Any) -> None:
        super().__init__(client, topic)
        self._on_news: dict[type, Any] = {Gap: on_gap, str: on_deleted, OwnerChange: on_owner}
        for given in (callback, *self._on_news.values()):
            check_callback(given)
        if options["last"] is not None and options["start"] != "new":
            raise InvalidError("give either last or start, not both")
        self._is_durable = bool(options["durable"])
        self._acks_by_itself = self._is_durable and not options["manual_ack"]
        self._in_hand: Any = None
        self._holder: object = None
        self._since_turn = 0
        self._is_awaited = False
        self._native = _native.Subscription(
            client._native, topic, self._pump.mailbox, on_role=self._listen(on_role),
            gaps=on_gap is not None, deletions=on_deleted is not None, owners=on_owner is not None,
            **options)
        self._thread: CallbackThread | None = None
        if callback is not None:
            self._thread = CallbackThread(f"subscription {topic}", partial(self._serve, callback))
            self._thread.start()

    def next(self, timeout: float | None = None) -> Item | None:
        """The next one; or None if `timeout` seconds pass. Raises ClosedError once it is closed."""
        if self._thread:
            raise InvalidError("this subscription has a callback")
        return self._next(timeout)

    async def next_async(self, timeout: float | None = None) -> Item | None:
        """As `next`, without blocking the event loop. Cancelling it loses no message."""
        deadline = Deadline(timeout)
        self._since_turn = (self._since_turn + 1) % ITEMS_PER_TURN
        if self._since_turn == 0:
            await asyncio.sleep(0)
        if (item := self.next(0)) is not None:
            return item
        return await self._await_async(deadline)

    def __iter__(self) -> "Subscription[Item]":
        return self

    def __next__(self) -> Item:
        try:
            return cast(Item, self.next())
        except ClosedError:
            raise StopIteration from None

    def __aiter__(self) -> "Subscription[Item]":
        return self

    async def __anext__(self) -> Item:
        try:
            return cast(Item, await self.next_async())
        except ClosedError:
            raise StopAsyncIteration from None

    @property
    def start_offset(self) -> int:
        """Where it started. The offsets from there up to `live_offset` were history by then."""
        return self._native.start_offset()

    @property
    def live_offset(self) -> int:
        """Where the topic ended when it started. Both are 0 with a wildcard."""
        return self._native.live_offset()

    @property
    def is_open(self) -> bool:
        """False once it is closed, or has failed."""
        return self._native.is_open()

    def _next(self, timeout: float | None) -> Item | None:
        item = self._native.poll()
        if item is None or type(item) is tuple:
            item = self._await(item, Deadline(timeout))
        if self._acks_by_itself:
            self._in_hand, self._holder = item, caller()
        return item  # type: ignore[no-any-return]

    def _await(self, polled: Any, deadline: Deadline) -> Any:
        while (item := self._tell_news(polled)) is None:
            if not self.is_open:
                self._native.poll()  # Raises the reason, if it has failed.
                raise ClosedError("the subscription is closed")
            if deadline.left() == 0:
                return None
            polled = self._native.next(deadline.left())
        return item

    async def _await_async(self, deadline: Deadline) -> Item | None:
        if self._is_awaited:
            raise InvalidError("another task is waiting for this subscription")
        self._is_awaited = True
        try:
            while True:
                bell = self._native.listen()
                if (item := self.next(0)) is not None or deadline.left() == 0:
                    return item
                await readable(bell, deadline.left())
        finally:
            self._is_awaited = False

    def _tell_news(self, polled: Any) -> Any:
        if type(polled) is not tuple:
            return polled
        all_news, item = polled
        for news in all_news:
            self._pump.reporter.call(self._on_news[type(news)], news)
        return item

    def _serve(self, callback: Callback) -> None:
        reporter = self._pump.reporter
        try:
            while True:
                if not reporter.call(callback, self._next(None)) and self._is_durable:
                    self._close(Deadline(None), closer=None)
                    raise CallbackError(f"the durable subscription to {self.topic!r} has stopped "
                                        "at the message for which its callback raised")
                self._acknowledge()
        except ClosedError:
            pass
        except Error as error:
            reporter.report(error)

    def _acknowledge(self) -> None:
        if self._in_hand is not None:
            self._in_hand.ack()

    def _before_close(self, deadline: Deadline, closer: object) -> None:
        self._native.stop()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.finish(deadline.left())
        elif closer is self._holder:
            self._acknowledge()
        self._in_hand = None
