"""Runs the application's callbacks on threads of Python's, and never on the C++ library's.

The library has a dispatcher thread for callbacks, but this module lets that thread only post an id
and an argument to an EventQueue. Calling Python from it would break three promises:

- The GIL. That thread also wakes `publish`, `flush` and `next`. They would wait for the GIL and for
  every slow callback, and a callback that called one of them would wait for itself.
- Exit. An exiting interpreter ends any thread that asks for the GIL by unwinding it, which aborts
  the library. A daemon thread of Python's can be abandoned, so no callback holds up the exit.
- Ctrl-C. The main thread does a blocking call on another thread, which it may abandon. What such a
  call holds is then freed without the GIL, so the library holds ids and no Python objects.
"""

import inspect
import itertools
import logging
import threading
from types import CoroutineType
from typing import Any, Callable

from . import _native
from ._errors import CallbackError, Error
from ._records import Receipt, Status

Callback = Callable[[Any], object]


class CallbackThread(threading.Thread):
    """A daemon, since the exit closes what is open only after waiting for other threads."""

    def __init__(self, name: str, work: Callable[[], None]) -> None:
        super().__init__(name=f"tanist {name}", target=work, daemon=True)

    def finish(self, timeout: float | None) -> None:
        """Waits for its end. Callbacks do not, as they might wait for each other."""
        if not in_callback():
            self.join(_bounded(timeout))


def _bounded(timeout: float | None) -> float | None:
    return None if timeout is None else min(timeout, threading.TIMEOUT_MAX)


def in_callback() -> bool:
    return isinstance(threading.current_thread(), CallbackThread)


def check_callback(callback: object, name: str = "a callback") -> None:
    if callback is None:
        return
    if inspect.iscoroutinefunction(callback):
        raise TypeError(f"{name} runs on a thread, so it cannot be 'async def'; use 'async for'")
    if not callable(callback):
        raise TypeError(f"{name} must be callable, not {type(callback).__name__}")


class Dispatcher:
    """A thread that runs, in order, the callbacks whose ids the library posts to `queue`. It ends
    once the queue is closed and empty. Any thread may call it."""

    def __init__(self, name: str, on_error: Callable[[Error], object] | None) -> None:
        check_callback(on_error, "on_error")
        self.queue = _native.EventQueue()
        self.pending: dict[int, Callback] = {}  # Each is called once, by whoever pops it.
        self.has_stopped = False
        self.keeps_alive: object = None  # Until it has stopped.
        self._on_error = on_error
        self._registered: dict[int, Callback] = {}
        self._ids = itertools.count()
        self._thread = CallbackThread(name, self._run)
        self._thread.start()

    def report(self, error: Error) -> None:
        """Tells the application of an error that no call can raise."""
        log = logging.getLogger("tanist")
        try:
            if self._on_error:
                self._on_error(error)
                return
        except BaseException:
            log.exception("on_error raised")
        log.error("%s", error, exc_info=error.__cause__)

    def call(self, callback: Callback, argument: object) -> bool:
        """Runs a callback in this thread, reports what it raises, and says if it returned."""
        try:
            if isinstance(returned := callback(argument), CoroutineType):
                returned.close()
                raise TypeError("it returned a coroutine, which nothing would await")
            return True
        except BaseException as raised:
            if not isinstance(raised, Exception) and not in_callback():
                raise  # Such as Ctrl-C, in the application's own thread.
            error = CallbackError(f"a callback raised {raised!r}")
            error.__cause__ = raised
            self.report(error)
            return False

    def register(self, callback: Callback | None) -> int | None:
        check_callback(callback)
        if callback is None:
            return None
        callback_id = next(self._ids)
        self._registered[callback_id] = callback
        return callback_id

    def unregister(self, callback_id: int) -> None:
        self._registered.pop(callback_id, None)

    def register_once(self, callback: Callback) -> int:
        callback_id = next(self._ids)
        self.pending[callback_id] = callback
        return callback_id

    def is_this_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def catch_up(self, timeout: float | None, mark: threading.Event | None = None) -> bool:
        """Waits for what has been posted so far, and says whether that ran in time. Calls that
        share a `mark` wait only for what was posted before the first of them."""
        reached = mark or threading.Event()
        self.queue.post(self.register_once(lambda _: reached.set()))
        return self.has_stopped or self.is_this_thread() or reached.wait(_bounded(timeout))

    def finish(self, timeout: float | None) -> None:
        """Waits until the queue is closed, and all that it held has run."""
        self._thread.finish(timeout)

    def _run(self) -> None:
        while events := self.queue.take():
            for callback_id, argument in events:
                callback = self.pending.pop(callback_id, None) or self._registered.get(callback_id)
                if callback:
                    self.call(callback, argument)
            del events, argument, callback  # Or they would keep their handles open.
        self.has_stopped = True
        self._registered.clear()
        self.keeps_alive = None
        for callback_id in list(self.pending):  # They came too late to be posted.
            if callback := self.pending.pop(callback_id, None):
                self.call(callback, Receipt(Status.REJECTED, None, "the client is closed"))
