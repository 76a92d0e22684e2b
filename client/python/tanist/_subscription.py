"""A position in a topic, which moves on through failovers."""

import asyncio
import os
import sys
import threading
from functools import partial
from typing import TYPE_CHECKING, Any, Callable, Coroutine, Generic, TypeVar, cast

from . import _native
from ._callbacks import Callback, CallbackThread, check_callback
from ._closing import Deadline, Raised
from ._errors import CallbackError, ClosedError, Error, InvalidError
from ._futures import caller, readable
from ._handle import Handle
from ._losses import LossLog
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
        for given in (callback, on_gap, on_deleted, on_owner):
            check_callback(given)
        self._losses = LossLog(self)
        if options["slow"] != "latest":  # That one misses messages by choice.
            on_gap = on_gap or self._losses.on_gap
            on_deleted = on_deleted or self._losses.on_deleted
        self._on_news: dict[type, Any] = {Gap: on_gap, str: on_deleted, OwnerChange: on_owner}
        if options["last"] is not None and options["start"] != "new":
            raise InvalidError("give either last or start, not both")
        self._is_durable = bool(options["durable"])
        self._acks_by_itself = self._is_durable and not options["manual_ack"]
        self._in_hand: Any = None  # Given out, and not yet acknowledged,
        self._holder: object = None  # to this caller().
        self._asks = 0
        self._is_iterated = False
        self._left_over: list[tuple[list[object], Any]] = []  # Of polls that were interrupted.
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
        self._check_pulled()
        self._asks += 1
        return self._next(timeout)

    def next_async(self, timeout: float | None = None) -> Coroutine[Any, Any, Item | None]:
        """As `next`, without blocking the event loop. Cancelling it loses no message."""
        # The caller is noted now, since asyncio.wait_for runs the rest in a task of its own.
        return self._next_async(timeout, caller())

    def __iter__(self) -> "Subscription[Item]":
        self._is_iterated = True
        return self

    def __next__(self) -> Item:
        try:
            return cast(Item, self.next())
        except ClosedError:
            raise StopIteration from None

    def __aiter__(self) -> "Subscription[Item]":
        self._is_iterated = True
        return self

    def __anext__(self) -> Coroutine[Any, Any, Item]:
        return self._next_or_stop(caller())

    def __exit__(self, kind: Raised, *rest: object) -> None:
        self._acknowledge_only_ask(kind)
        super().__exit__(kind, *rest)

    async def __aexit__(self, kind: Raised, *rest: object) -> None:
        self._acknowledge_only_ask(kind)
        await super().__aexit__(kind, *rest)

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

    def _check_pulled(self) -> None:
        if self._thread:
            raise InvalidError("this subscription has a callback")

    async def _next_async(self, timeout: float | None, asker: object) -> Item | None:
        self._check_pulled()
        self._asks += 1
        deadline = Deadline(timeout)
        self._since_turn = (self._since_turn + 1) % ITEMS_PER_TURN
        if self._since_turn == 0:
            await asyncio.sleep(0)
        if (item := self._next(0, asker)) is not None:
            return item
        return await self._await_async(deadline, asker)

    async def _next_or_stop(self, asker: object) -> Item:
        try:
            return cast(Item, await self._next_async(None, asker))
        except ClosedError:
            raise StopAsyncIteration from None

    def _next(self, timeout: float | None, asker: object = None) -> Item | None:
        if not self._acks_by_itself:
            return self._take(timeout)
        asker = asker or caller()
        if self._in_hand is not None:
            if self._holder is asker or _has_returned(self._holder):
                self._acknowledge()
            elif _was_interrupted(self._holder) and self.is_open:
                self._holder = asker
                return cast(Item, self._in_hand)
        if (item := self._take(timeout)) is not None:
            self._in_hand, self._holder = item, asker
        return item

    def _take(self, timeout: float | None) -> Item | None:
        item = self._left_over.pop() if self._left_over else self._native.poll()
        if item is None or type(item) is tuple:
            item = self._await(item, Deadline(timeout))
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

    async def _await_async(self, deadline: Deadline, asker: object) -> Item | None:
        if self._is_awaited:
            raise InvalidError("another task is waiting for this subscription")
        self._is_awaited = True
        try:
            while True:
                bell = self._native.listen()
                if (item := self._next(0, asker)) is not None or deadline.left() == 0:
                    return item
                await readable(bell, deadline.left())
        finally:
            self._is_awaited = False

    def _tell_news(self, polled: Any) -> Any:
        """If Ctrl-C interrupts a callback, that news and what follows wait for the next call."""
        if type(polled) is not tuple:
            return polled
        all_news, item = polled
        for told, news in enumerate(all_news):
            try:
                returned = self._pump.reporter.call(self._on_news[type(news)], news)
            except BaseException:
                self._left_over.append((all_news[told:], item))
                raise
            if isinstance(news, Gap):
                self._after_gap(news, returned)
        return item

    def _after_gap(self, gap: Gap, is_told: bool) -> None:
        if is_told:
            self._native.ack_gap(gap.topic, gap.start, gap.stop)
            return
        self._losses.on_gap(gap)
        if self._is_durable:
            self._stop_at("the gap for which on_gap raised")

    def _serve(self, callback: Callback) -> None:
        reporter = self._pump.reporter
        try:
            while True:
                if not reporter.call(callback, self._next(None)) and self._is_durable:
                    self._stop_at("the message for which its callback raised")
        except ClosedError:
            pass
        except Error as error:
            reporter.report(error)

    def _stop_at(self, where: str) -> None:
        self._close(Deadline(None))
        raise CallbackError(f"the durable subscription to {self.topic!r} has stopped at {where}")

    def _acknowledge(self) -> None:
        finished, self._in_hand = self._in_hand, None
        if finished is not None:
            finished.ack()

    def _acknowledge_only_ask(self, raised: Raised) -> None:
        """A loop may have been left in the middle of a message, so closing after one acknowledges
        nothing. But a block that takes one message would get the same one at every run."""
        is_single = self._asks == 1 and not self._is_iterated
        is_holder = self._holder is caller() and os.getpid() == self._process
        if raised is None and is_single and is_holder:
            self._acknowledge()

    def _before_close(self, deadline: Deadline) -> None:
        self._native.stop()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.finish(deadline.left())
        self._in_hand = None
        left_over, self._left_over = self._left_over, []
        for gap in [news for untold, _ in left_over for news in untold if isinstance(news, Gap)]:
            self._losses.on_gap(gap)
        self._losses.flush()


def _was_interrupted(holder: object) -> bool:
    """Only a task can tell; a thread does not say how it ended."""
    if not isinstance(holder, asyncio.Task):
        return False
    if not holder.done():
        return sys.version_info >= (3, 11) and holder.cancelling() > 0
    # Only one that has failed keeps a stack. Asking for its exception would silence asyncio's log.
    return holder.cancelled() or bool(holder.get_stack(limit=1))


def _has_returned(holder: object) -> bool:
    """Such as a task that fetches one message for another."""
    return isinstance(holder, asyncio.Task) and holder.done() and not _was_interrupted(holder)
