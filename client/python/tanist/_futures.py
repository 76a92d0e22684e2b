"""From threads and descriptors to asyncio."""

import asyncio
import contextlib
import contextvars
import threading
from typing import Any, Callable, TypeVar

T = TypeVar("T")

# A flood leaves the event loop's other tasks a turn after this many.
ITEMS_PER_YIELD = 64


def caller() -> object:
    """The task that is running, or else the thread."""
    try:
        return asyncio.current_task() or threading.current_thread()
    except RuntimeError:
        return threading.current_thread()


def set_once(future: "asyncio.Future[Any]", setter: Callable[[Any], None], value: object) -> None:
    if not future.done():
        setter(value)


def resolve(future: "asyncio.Future[Any]", setter: Callable[[Any], None], value: object) -> None:
    """From any thread. The future may have been cancelled, and its loop closed."""
    with contextlib.suppress(RuntimeError):
        future.get_loop().call_soon_threadsafe(set_once, future, setter, value)


async def result_within(future: "asyncio.Future[T]", timeout: float | None, otherwise: T) -> T:
    """Costs less than asyncio.wait, which counts when thousands of tasks wait."""
    if timeout is None:
        return await future
    timer = future.get_loop().call_later(timeout, set_once, future, future.set_result, otherwise)
    try:
        return await future
    finally:
        timer.cancel()


async def run_in_thread(call: Callable[[], T], undo: Callable[[T], None] | None = None) -> T:
    """Unlike asyncio.to_thread, a call that is cancelled does not hold up the program's exit. What
    such a call returns goes to `undo`, on any thread."""
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    returned: list[T] = []
    is_cancelled = False

    def discard() -> None:
        with contextlib.suppress(IndexError):  # Whichever side comes second has it to pop.
            if undo and is_cancelled:
                undo(returned.pop())

    def run() -> None:
        try:
            returned.append(value := call())
        except Exception as error:
            resolve(future, future.set_exception, error)
        else:
            resolve(future, future.set_result, value)
            discard()

    context = contextvars.copy_context()
    threading.Thread(name="tanist call", target=context.run, args=(run,), daemon=True).start()
    try:
        return await future
    except asyncio.CancelledError:
        is_cancelled = True
        discard()
        raise
