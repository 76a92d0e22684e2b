"""Where the application's callbacks run: on threads of Python's, and never on the library's."""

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
    if inspect.iscoroutinefunction(callback):
        raise TypeError(f"{name} runs on a thread, so it cannot be 'async def'; use 'async for'")
    if callback is not None and not callable(callback):
        raise TypeError(f"{name} must be callable, not {type(callback).__name__}")


class Reporter:
    """Tells the application of the errors that no call can raise."""

    def __init__(self, on_error: Callable[[Error], object] | None) -> None:
        check_callback(on_error, "on_error")
        self._on_error = on_error

    def report(self, error: Error) -> None:
        log = logging.getLogger("tanist")
        try:
            if self._on_error:
                self._on_error(error)
                return
        except BaseException:
            log.exception("on_error raised")
        log.error("%s", error, exc_info=error.__cause__)

    def call(self, callback: Callback, argument: object) -> bool:
        """Reports what the callback raises, and says whether it returned."""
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


class Pump:
    """A thread that calls, in order, what the library posts to a mailbox under a token."""

    def __init__(self, name: str, reporter: Reporter) -> None:
        self.mailbox = _native.Mailbox()
        self.reporter = reporter
        self.listeners: dict[int, Callback] = {}
        self.due: dict[int, Callback] = {}  # Each is called once.
        self.has_stopped = False
        self.keeps_alive: object = None
        self._tokens = itertools.count()
        self._thread = CallbackThread(name, self._run)
        self._thread.start()

    def listen(self, callback: Callback | None) -> int | None:
        check_callback(callback)
        if callback is None:
            return None
        token = next(self._tokens)
        self.listeners[token] = callback
        return token

    def forget(self, token: int) -> None:
        self.listeners.pop(token, None)

    def expect(self, callback: Callback) -> int:
        token = next(self._tokens)
        self.due[token] = callback
        return token

    def is_this_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def catch_up(self, timeout: float | None) -> bool:
        """Waits for what has been posted so far, and says whether that ran in time."""
        reached = threading.Event()
        self.mailbox.post(self.expect(lambda _: reached.set()))
        return self.has_stopped or self.is_this_thread() or reached.wait(_bounded(timeout))

    def finish(self, timeout: float | None) -> None:
        """Waits until the mailbox is closed, and all that it held has run."""
        self._thread.finish(timeout)

    def _run(self) -> None:
        while letters := self.mailbox.take():
            for token, argument in letters:
                if callback := self.due.pop(token, None) or self.listeners.get(token):
                    self.reporter.call(callback, argument)
            del letters, argument, callback  # Or they would keep their handles open.
        self.has_stopped = True
        self.listeners.clear()
        self.keeps_alive = None
        for token in list(self.due):  # They came too late to be posted.
            if callback := self.due.pop(token, None):
                self.reporter.call(callback, Receipt(Status.REJECTED, None, "the client is closed"))
