"""What becomes of the clients that are still open when their process ends."""

import atexit
import functools
import logging
import multiprocessing.util
import os
import weakref
from typing import TYPE_CHECKING

from ._closing import HURRIED, Deadline
from ._publisher import Publisher

if TYPE_CHECKING:
    from ._client import Client

_clients: "weakref.WeakSet[Client]" = weakref.WeakSet()


def finish_at_exit(client: "Client") -> None:
    _clients.add(client)
    _flush_when_worker_ends(os.getpid())


@functools.cache
def _flush_when_worker_ends(process: int) -> None:
    """A forked worker of multiprocessing skips atexit. Its other threads may still be running at
    this point, so nothing is closed."""
    if multiprocessing.parent_process() is not None:
        multiprocessing.util.Finalize(None, _flush_clients, (process,), exitpriority=0)


def _flush_clients(process: int) -> None:
    deadline = Deadline(HURRIED)
    for client in [client for client in _clients if client._process == process]:
        with client._handles_lock:
            publishers = [handle for handle in client._handles if isinstance(handle, Publisher)]
        if not all(publisher.flush(deadline.left()) for publisher in publishers):
            _warn_of_loss(client)


@atexit.register
def _close_clients() -> None:
    deadline = Deadline(HURRIED)
    for client in list(_clients):
        is_at_work = client._process == os.getpid() and not client._pump.has_stopped
        if is_at_work and not client._close(deadline):
            _warn_of_loss(client)


def _warn_of_loss(client: "Client") -> None:
    logging.getLogger("tanist").warning(
        "exiting before %r has finished; what it had not flushed may be lost", client)
