"""Opens and closes thousands of publishers and subscriptions side by side."""

import asyncio
import functools
from typing import Any, Callable, Concatenate, Coroutine, ParamSpec, Protocol, TypeVar

from . import _native
from ._closing import Deadline
from ._errors import Error
from ._futures import resolve, result_within
from ._handle import RoleHandle
from ._waker import Waker

CLOSING_POLL_SECONDS = 0.005

Native = TypeVar("Native", bound="_native.Publisher | _native.Subscription")


class PipelinedHandle(RoleHandle[Native]):
    """One that is made at once, and opens in the background."""

    _is_waited_for = True  # By the call that opens it, unless that is told not to wait.

    def wait_until_open(self) -> None:
        """Waits for an opening that was begun with wait=False, until the client's timeout has
        passed since then. Raises what the opening would have raised, and this is then closed."""
        try:
            self._native.wait_until_open()
        except Error:
            self.close(0)
            raise

    def _finish_opening(self) -> None:
        try:
            if self._is_waited_for:
                self._native.wait_until_open()
        except BaseException:
            self.close(0)
            raise

    async def _finish_opening_async(self, waker: Waker) -> None:
        try:
            while self._is_waited_for:
                wait_id = waker.arm(self._native)  # Before the look, or a wake-up could be lost.
                if not (left := self._native.opening_left()):
                    return self._native.check_open()
                await waker.wait(wait_id, left)
        except BaseException:
            self.close(0)
            raise

    async def _close_async(self, deadline: Deadline) -> bool:
        closed: asyncio.Future[object] = asyncio.get_running_loop().create_future()
        try:
            await Waker.of_this_loop().turn()
        finally:  # Closing goes on if the task is cancelled.
            self._close_then(functools.partial(resolve, closed, closed.set_result))
        is_confirmed = await result_within(closed, deadline.left(), False)
        if not isinstance(is_confirmed, bool):
            return self._close(deadline)  # Its client has closed, so this has nothing to wait for.
        self._after_close()
        return is_confirmed

    def _close_then(self, on_closed: Callable[[object], None]) -> None:
        """`on_closed` gets whether that was confirmed, or something else if the client is closed.
        """
        self._before_close(Deadline(0))
        dispatcher = self._dispatcher
        callback_id = dispatcher.register_once(on_closed)
        if not dispatcher.has_stopped:
            self._native.close_async(dispatcher.queue, callback_id)
        elif dispatcher.pending.pop(callback_id, None):
            on_closed(None)

    def _after_close(self) -> None:
        super()._after_close()
        self._native.note_closed()


class Opener(Protocol):
    """What opening needs of a client."""

    _native: _native.Client


Client = TypeVar("Client", bound=Opener)
Arguments = ParamSpec("Arguments")
Opened = TypeVar("Opened", bound=PipelinedHandle[Any])


def awaitable(method: Callable[Concatenate[Client, Arguments], Opened]
              ) -> Callable[Concatenate[Client, Arguments], Coroutine[Any, Any, Opened]]:
    """Makes the `_async` form of a client's method that takes `topic` and `wait`."""

    @functools.wraps(method)
    async def open_async(client: Client, /, *arguments: Any, **options: Any) -> Opened:
        waker = Waker.of_this_loop()
        await waker.turn()
        # The method would block for this.
        while client._native.is_closing(arguments[0] if arguments else options.get("topic", "")):
            await asyncio.sleep(CLOSING_POLL_SECONDS)
            await waker.turn()
        wait, options["wait"] = options.get("wait", True), False
        handle = method(client, *arguments, **options)
        if wait:
            await handle._finish_opening_async(waker)
        return handle

    open_async.__name__ += "_async"
    open_async.__qualname__ += "_async"
    open_async.__doc__ = (f"Works as `{method.__name__}`, without blocking the event loop. If it "
                          "is cancelled, what it has begun to open is closed.")
    return open_async
