"""A position in a topic, which moves on through failovers."""

import asyncio
import os
import sys
import threading
from functools import partial
from typing import Any, Callable, Coroutine, Generic, TypeVar, cast

from . import _native
from ._callbacks import Callback, CallbackThread, Dispatcher, check_callback
from ._closing import Deadline, Raised
from ._errors import CallbackError, ClosedError, Error, InvalidError
from ._futures import ITEMS_PER_YIELD, caller, run_in_thread
from ._losses import LossLog
from ._pipelined import PipelinedHandle
from ._records import Gap, OwnerChange, Rewind
from ._times import Time, as_text
from ._waker import Waker

Item = TypeVar("Item")

# The two events that carry nothing, as the native module gives them.
CAUGHT_UP, END = False, True


class Subscription(PipelinedHandle[_native.Subscription], Generic[Item]):
    """A position in a topic, which moves on through failovers. Client.subscribe makes one that
    gives messages, and Client.subscribe_windows one that gives lists of them.

    If it has no callback, read it with `for`, `async for` or `next`. A loop ends when the
    subscription or its client is closed, or at `until`. The attribute `topic` is the topic or
    pattern that was asked for.
    """

    def __init__(self, client: _native.Client, dispatcher: Dispatcher, topic: str,
                 callback: Callable[[Item], object] | None, *,
                 on_gap: Callback | None, on_deleted: Callback | None, on_owner: Callback | None,
                 on_rewind: Callback | None, on_role: Callback | None, since: Time | None,
                 until: Time | None, on_caught_up: Callable[[], object] | None,
                 on_end: Callable[[], object] | None, **options: Any) -> None:
        super().__init__(dispatcher, topic)
        for given in (callback, on_gap, on_deleted, on_owner, on_rewind, on_caught_up, on_end):
            check_callback(given)
        self._losses = LossLog(self, bool(options["durable"]))
        if options["slow"] != "latest":  # That one misses messages by choice.
            on_gap = on_gap or self._losses.on_gap
            on_deleted = on_deleted or self._losses.on_deleted
        self._on_event: dict[type, Any] = {Gap: on_gap, str: on_deleted, OwnerChange: on_owner,
                                           Rewind: on_rewind or self._losses.on_rewind,
                                           bool: partial(_call_one_of, on_caught_up, on_end)}
        if options["last"] is not None and options["start"] != "new":
            raise InvalidError("give either last or start, not both")
        if since is not None and (options["last"] is not None or options["start"] != "new"):
            raise InvalidError("give only one of last, start and since")
        self._has_caught_up = False
        self._is_durable = bool(options["durable"])
        self._auto_ack = self._is_durable and not options["manual_ack"]
        self._unacked: Any = None  # Given out, and not yet acknowledged,
        self._reader: object = None  # to this caller().
        self._reads = 0
        self._is_iterated = False
        self._interrupted_polls: list[tuple[list[object], Any]] = []
        self._since_yield = 0
        self._is_awaited = False
        self._native = _native.Subscription(
            client, topic, dispatcher.queue, on_role=self._register(on_role),
            gaps=on_gap is not None, deletions=on_deleted is not None, owners=on_owner is not None,
            since=as_text(since, "since"), until=as_text(until, "until"), **options)
        self._thread: CallbackThread | None = None
        if callback is not None:
            self._thread = CallbackThread(f"subscription {topic}", partial(self._serve, callback))
            self._thread.start()

    def next(self, timeout: float | None = None) -> Item | None:
        """Returns the next message or window, or None if `timeout` seconds pass. By default there
        is no limit.

        Raises ClosedError once the subscription is closed, LaggingError if slow="fail" has ended
        it, CallbackError if it is durable and `on_gap` raised, and InvalidError if it has a
        callback.
        """
        self._check_pulled()
        self._reads += 1
        return self._next(timeout)

    def next_async(self, timeout: float | None = None) -> Coroutine[Any, Any, Item | None]:
        """Works as `next`, without blocking the event loop. Cancelling it loses no message. Raises
        InvalidError if another task is already waiting."""
        # The caller is noted now, since asyncio.wait_for runs the rest in a task of its own.
        return self._next_async(timeout, caller())

    def until_caught_up(self) -> "History[Item]":
        """Returns an iterator, for `for` or `async for`, that ends once the subscription has caught
        up. A later loop over the subscription goes on with the live feed."""
        self._check_pulled()
        self._is_iterated = True
        return History(self)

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
        self._acknowledge_single_read(kind)
        super().__exit__(kind, *rest)

    async def __aexit__(self, kind: Raised, *rest: object) -> None:
        self._acknowledge_single_read(kind)
        await super().__aexit__(kind, *rest)

    @property
    def start_offset(self) -> int:
        """Returns the offset at which the subscription started. The offsets from there up to
        `live_offset` were history by then."""
        self.wait_until_open()
        return self._native.start_offset()

    @property
    def live_offset(self) -> int:
        """Returns the offset at which the topic ended when the subscription started. This and
        `start_offset` are 0 with a wildcard, and for a durable subscriber that began as a standby.
        """
        self.wait_until_open()
        return self._native.live_offset()

    @property
    def has_caught_up(self) -> bool:
        """Is True once all has been read that was history when the subscription was first served,
        and the next message has been asked for."""
        return self._has_caught_up

    @property
    def is_open(self) -> bool:
        """Is False once the subscription is closed, has come to `until`, or has failed."""
        return self._native.is_open()

    def _check_pulled(self) -> None:
        if self._thread:
            raise InvalidError("this subscription has a callback")

    async def _next_async(self, timeout: float | None, reader: object,
                          in_history: bool = False) -> Item | None:
        self._check_pulled()
        self._reads += 1
        deadline = Deadline(timeout)
        self._since_yield = (self._since_yield + 1) % ITEMS_PER_YIELD
        if self._since_yield == 0:
            await asyncio.sleep(0)
        if (item := self._next(0, reader, in_history)) is not None:
            return item
        return await self._await_async(deadline, reader, in_history)

    async def _next_or_stop(self, reader: object, in_history: bool = False) -> Item:
        try:
            return cast(Item, await self._next_async(None, reader, in_history))
        except ClosedError:
            raise StopAsyncIteration from None

    def _next(self, timeout: float | None, reader: object = None,
              in_history: bool = False) -> Item | None:
        """With `in_history`, it raises ClosedError once the subscription has caught up."""
        if in_history and self._has_caught_up:
            raise ClosedError("the history is at its end")
        if not self._auto_ack:
            return self._take(timeout, in_history)
        reader = reader or caller()
        if self._unacked is not None:
            if self._reader is reader or _has_returned(self._reader):
                self._acknowledge()
            elif _was_interrupted(self._reader) and self.is_open:
                self._reader = reader
                return cast(Item, self._unacked)
        if (item := self._take(timeout, in_history)) is not None:
            self._unacked, self._reader = item, reader
        return item

    def _take(self, timeout: float | None, in_history: bool) -> Item | None:
        item = self._interrupted_polls.pop() if self._interrupted_polls else self._native.poll()
        if item is None or type(item) is tuple:
            item = self._await(item, Deadline(timeout), in_history)
        return item  # type: ignore[no-any-return]

    def _await(self, polled: Any, deadline: Deadline, in_history: bool) -> Any:
        while (item := self._deliver_events(polled, in_history)) is None:
            if not self.is_open:
                self._native.poll()  # Raises the reason, if it has failed.
                raise ClosedError("the subscription is closed")
            if deadline.left() == 0:
                return None
            polled = self._native.next(deadline.left())
        return item

    async def _await_async(self, deadline: Deadline, reader: object,
                           in_history: bool) -> Item | None:
        if self._is_awaited:
            raise InvalidError("another task is waiting for this subscription")
        self._is_awaited = True
        try:
            waker = Waker.of_this_loop()
            while True:
                wait_id = waker.arm(self._native)  # Before the poll, or a wake-up could be lost.
                item = self._next(0, reader, in_history)
                if item is not None or deadline.left() == 0:
                    return item
                await waker.wait(wait_id, deadline.left())
        finally:
            self._is_awaited = False

    def _deliver_events(self, polled: Any, in_history: bool) -> Any:
        """If Ctrl-C interrupts a callback, that event and what follows wait for the next call."""
        if type(polled) is not tuple:
            return polled
        events, item = polled
        for delivered, event in enumerate(events):
            if event is CAUGHT_UP:
                self._has_caught_up = True
            try:
                returned = self._dispatcher.call(self._on_event[type(event)], event)
            except BaseException:
                self._interrupted_polls.append((events[delivered:], item))
                raise
            if isinstance(event, Gap):
                self._after_gap(event, returned)
            elif isinstance(event, Rewind) and not returned:
                self._losses.on_rewind(event)
            elif event is CAUGHT_UP and in_history:
                self._interrupted_polls.append((events[delivered + 1:], item))
                raise ClosedError("the history is at its end")
        return item

    def _after_gap(self, gap: Gap, is_delivered: bool) -> None:
        if is_delivered:
            self._native.ack_gap(gap.topic, gap.start, gap.stop)
            return
        self._losses.on_gap(gap)
        if self._is_durable:
            self._stop_at("the gap for which on_gap raised")

    def _serve(self, callback: Callback) -> None:
        try:
            while True:
                if not self._dispatcher.call(callback, self._next(None)) and self._is_durable:
                    self._stop_at("the message for which its callback raised")
        except ClosedError:
            pass
        except Error as error:
            if self._has_opened():  # Otherwise the error is for whoever waits for the opening.
                self._dispatcher.report(error)

    def _has_opened(self) -> bool:
        try:
            self._native.wait_until_open()
        except Error:
            return False
        return True

    def _stop_at(self, where: str) -> None:
        self._close(Deadline(None))
        raise CallbackError(f"the durable subscription to {self.topic!r} has stopped at {where}")

    def _acknowledge(self) -> None:
        finished, self._unacked = self._unacked, None
        if finished is not None:
            finished.ack()

    def _acknowledge_single_read(self, raised: Raised) -> None:
        """A loop may have been left in the middle of a message, so closing after one acknowledges
        nothing. But a block that takes one message would get the same one at every run."""
        is_single = self._reads == 1 and not self._is_iterated
        is_reader = self._reader is caller() and os.getpid() == self._process
        if raised is None and is_single and is_reader:
            self._acknowledge()

    async def _close_async(self, deadline: Deadline) -> bool:
        if self._thread:  # Only a thread can wait for the callback's.
            return await run_in_thread(partial(self._close, deadline))
        return await super()._close_async(deadline)

    def _before_close(self, deadline: Deadline) -> None:
        self._native.stop()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.finish(deadline.left())
        self._unacked = None
        polls, self._interrupted_polls = self._interrupted_polls, []
        for untold in [event for events, _ in polls for event in events]:
            if isinstance(untold, Gap):
                self._losses.on_gap(untold)
            elif isinstance(untold, Rewind):
                self._losses.on_rewind(untold)
        self._losses.flush()


class History(Generic[Item]):
    """Iterates over a subscription until that has caught up."""

    def __init__(self, subscription: Subscription[Item]) -> None:
        self._subscription = subscription

    def __iter__(self) -> "History[Item]":
        return self

    def __next__(self) -> Item:
        try:
            return cast(Item, self._subscription._next(None, in_history=True))
        except ClosedError:
            raise StopIteration from None

    def __aiter__(self) -> "History[Item]":
        return self

    def __anext__(self) -> Coroutine[Any, Any, Item]:
        return self._subscription._next_or_stop(caller(), in_history=True)


def _call_one_of(on_caught_up: Callable[[], object] | None, on_end: Callable[[], object] | None,
                 event: bool) -> object:
    callback = on_end if event is END else on_caught_up
    return callback() if callback else None


def _was_interrupted(reader: object) -> bool:
    """Only a task can tell; a thread does not say how it ended."""
    if not isinstance(reader, asyncio.Task):
        return False
    if not reader.done():
        return sys.version_info >= (3, 11) and reader.cancelling() > 0
    # Only one that has failed keeps a stack. Asking for its exception would silence asyncio's log.
    return reader.cancelled() or bool(reader.get_stack(limit=1))


def _has_returned(reader: object) -> bool:
    """Such as a task that fetches one message for another."""
    return isinstance(reader, asyncio.Task) and reader.done() and not _was_interrupted(reader)
