"""What becomes of the clients that are still open when their process ends."""

import atexit
import functools
import logging
import multiprocessing.util
import os
import weakref
from typing import Protocol

from ._closing import EXIT_TIMEOUT, Deadline


class OpenClient(Protocol):
    """What the exit needs of a client. Each step says whether it finished in time."""

    _process: int

    def _flush_at_exit(self, deadline: Deadline) -> bool: ...
    def _close_at_exit(self, deadline: Deadline) -> bool: ...


_clients: "weakref.WeakSet[OpenClient]" = weakref.WeakSet()


def finish_at_exit(client: OpenClient) -> None:
    _clients.add(client)
    _flush_when_worker_ends(os.getpid())


@functools.cache
def _flush_when_worker_ends(process: int) -> None:
    """A forked worker of multiprocessing skips atexit. Its other threads may still be running at
    this point, so nothing is closed. The cache makes this happen once in each process."""
    if multiprocessing.parent_process() is not None:
        multiprocessing.util.Finalize(None, _finish_clients, (False,), exitpriority=0)


@atexit.register
def _finish_clients(close: bool = True) -> None:
    deadline = Deadline(EXIT_TIMEOUT)
    for client in list(_clients):
        finish = client._close_at_exit if close else client._flush_at_exit
        if client._process == os.getpid() and not finish(deadline):
            logging.getLogger("tanist").warning(
                "exiting before %r has finished; what it had not flushed may be lost", client)
