"""A connection to a cluster, and all that can be opened or asked through it."""

import asyncio
import os
import threading
import weakref
from typing import Any, Callable, Literal, TypeVar

from . import _native
from ._callbacks import Pump, Reporter
from ._closing import Closable, Deadline
from ._errors import ClosedError, Error
from ._exit import finish_at_exit
from ._futures import off_loop
from ._handle import Handle
from ._native import Message
from ._publisher import Publisher
from ._records import (ClientStatus, ClusterStatus, ConnectionChange, DurableStatus, Gap, Headers,
                       OwnerChange, Ownership, Payload, Reply, RoleChange, Shortfall, TopicStatus)
from ._replier import Replier
from ._subscription import Subscription

Opened = TypeVar("Opened", bound=Handle[Any])
Limit = float | Literal["default"] | None

# Each has a thread. Further ones wait for their turn.
MAX_ASYNC_REQUESTS = 64


class Client(Closable):
    """A connection to a cluster, which follows its leader through failovers.

    `zookeeper` is "HOST:PORT[,...][/chroot]": by default $TANIST_ZOOKEEPER, or "127.0.0.1:2181".
    It connects in the background, and any thread may call it. Times are in seconds.

    key_file: the client's key, if the cluster has keys. By default $TANIST_KEY_FILE; "" is none.
    name: a label for surveys, and the default name of its publishers.
    timeout: how long opening, closing or asking waits for the cluster.
    on_connection: called when the leader is found or lost.
    on_error: gets what no call can raise, such as a callback's exception. By default that is
        logged to the logger "tanist".
    """

    def __init__(self, zookeeper: str | None = None, *, name: str | None = None,
                 timeout: float = 10.0, key_file: str | os.PathLike[str] | None = None,
                 on_connection: Callable[[ConnectionChange], object] | None = None,
                 on_error: Callable[[Error], object] | None = None) -> None:
        super().__init__()
        if zookeeper is None:
            zookeeper = os.environ.get("TANIST_ZOOKEEPER") or "127.0.0.1:2181"
        if key_file is None:
            key_file = os.environ.get("TANIST_KEY_FILE", "")
        self.zookeeper = zookeeper
        self._handles: weakref.WeakSet[Handle[Any]] = weakref.WeakSet()
        self._handles_lock = threading.RLock()
        self._is_closed = False
        self._request_slots = threading.Semaphore(MAX_ASYNC_REQUESTS)
        self._pump = Pump("callbacks", Reporter(on_error))
        try:
            self._native = _native.Client(
                zookeeper, self._pump.mailbox, name=name, timeout=timeout,
                key_file=os.fsencode(key_file), on_connection=self._pump.listen(on_connection),
                on_error=self._pump.listen(self._pump.reporter.report))
        except BaseException:
            self._pump.mailbox.close()
            raise
        finish_at_exit(self)

    def publisher(self, topic: str, *, name: str | None = None, strength: int = 0,
                  shared: bool = False, lease: float = 1.0, deadline: float | None = None,
                  gapless: bool = False, replay_bytes: int = 32 << 20,
                  ack: Literal["committed", "none"] = "committed", linger: float = 2.0,
                  timeout: float = 30.0, max_unanswered_bytes: int = 32 << 20,
                  on_role: Callable[[RoleChange], object] | None = None,
                  on_shortfall: Callable[[Shortfall], object] | None = None) -> Publisher:
        """Claims a topic, and returns once that is committed.

        strength: the strongest live publisher owns the topic; among equals, the earliest.
        shared: lets every publisher through, provided that all of them ask for it.
        lease: a standby takes over once this process has been silent for so long.
        deadline: a standby also takes over while this one has published nothing for so long.
        gapless: every message has a rising mark, and the last `replay_bytes` of them are kept. On
            taking over, it first sends those that the topic lacks, or calls `on_shortfall`.
        ack: with "none", nothing waits for the cluster, the oldest messages are dropped when it
            falls behind, and closing waits only for `linger`.
        timeout: a message that has no answer after so long ends as unknown.
        max_unanswered_bytes: publishing waits, or drops, while this much has no answer.
        on_role: called with the first role, and whenever the role or the owner changes.
        """
        return self._adopt(Publisher(
            self, topic, on_role, on_shortfall, name=name, strength=strength, shared=shared,
            lease=lease, deadline=deadline, gapless=gapless, replay_bytes=replay_bytes, ack=ack,
            linger=linger, timeout=timeout, max_unanswered_bytes=max_unanswered_bytes))

    def subscribe(self, topic: str, callback: Callable[[Message], object] | None = None, *,
                  last: int | None = None, start: Literal["new", "oldest", "key"] | int = "new",
                  slow: Literal["lossless", "latest", "fail"] = "lossless", max_lag: int = 10_000,
                  buffer_bytes: int = 4 << 20, durable: str | None = None, manual_ack: bool = False,
                  lease: float = 1.0, own_connection: bool = False,
                  on_gap: Callable[[Gap], object] | None = None,
                  on_deleted: Callable[[str], object] | None = None,
                  on_owner: Callable[[OwnerChange], object] | None = None,
                  on_role: Callable[[RoleChange], object] | None = None) -> Subscription[Message]:
        """Once this returns, no later message is missed.

        topic: a level may be "+" for any one, and the last may be "#" for any number.
        callback: gets each message, on a thread of its own, until the subscription or the client
            is closed. Without one, iterate over the subscription.
        last, start: begin with the last so many; or at the oldest, the last key or an offset.
        slow: one that falls behind gets everything later, skips to each topic's newest message, or
            raises LaggingError beyond `max_lag` messages.
        buffer_bytes: how much may wait in this process. The rest waits in the brokers' log.
        durable: a name under which the cluster keeps the position. That moves past a message when
            the next is asked for, the callback returns, or Message.ack is called. Leaving a loop
            does not move it, so call `ack` for a last message that is finished. With `manual_ack`,
            which several readers need, only `ack` moves it past a message. Subscribers of one name
            stand by for each other, with `lease` and `on_role` as for publishers.
        on_gap, on_deleted, on_owner: news, which comes in order with the messages. Without the
            first two, the logger "tanist" warns of gaps and deletions, unless `slow` is "latest".
        """
        return self._adopt(Subscription(
            self, topic, callback, history=None, last=last, start=start, slow=slow, max_lag=max_lag,
            buffer_bytes=buffer_bytes, durable=durable, manual_ack=manual_ack, lease=lease,
            own_connection=own_connection, on_gap=on_gap, on_deleted=on_deleted, on_owner=on_owner,
            on_role=on_role))

    def subscribe_windows(
            self, topic: str, history: int,
            callback: Callable[[list[Message]], object] | None = None, *, last: int | None = None,
            start: Literal["new", "oldest", "key"] | int = "new",
            slow: Literal["lossless", "fail"] = "lossless", max_lag: int = 10_000,
            buffer_bytes: int = 4 << 20, own_connection: bool = False,
            on_gap: Callable[[Gap], object] | None = None,
            on_deleted: Callable[[str], object] | None = None,
            on_owner: Callable[[OwnerChange], object] | None = None) -> Subscription[list[Message]]:
        """As `subscribe`, but for each message it gives a list of the topic's last `history`,
        oldest first, and nothing while the topic has fewer."""
        return self._adopt(Subscription(
            self, topic, callback, history=history, last=last, start=start, slow=slow,
            max_lag=max_lag, buffer_bytes=buffer_bytes, durable=None, manual_ack=False, lease=None,
            own_connection=own_connection, on_gap=on_gap, on_deleted=on_deleted, on_owner=on_owner,
            on_role=None))

    def request(self, topic: str, payload: Payload, *, headers: Headers | None = None,
                timeout: float | None = None) -> Message:
        """Returns the reply of the topic's replier.

        Raises RejectedError if there is none, FailedError if its handler raised, and
        UnreachableError if the request may have been handled and no reply has come.
        """
        return self._native.request(topic, payload, headers, timeout)

    async def request_async(self, topic: str, payload: Payload, *, headers: Headers | None = None,
                            timeout: float | None = None) -> Message:
        """As `request`, without blocking the event loop."""
        def ask() -> Message:
            try:
                return self._native.request(topic, payload, headers, timeout)
            finally:
                self._request_slots.release()

        while not self._request_slots.acquire(blocking=False):
            await asyncio.sleep(0.005)
        return await off_loop(ask)

    def replier(self, topic: str, handler: Callable[[Message], Payload | Reply], *,
                name: str | None = None, strength: int = 0, lease: float = 1.0,
                on_role: Callable[[RoleChange], object] | None = None) -> Replier:
        """Answers a topic's requests with what `handler` returns. What it raises goes both to the
        one who asked and to `on_error`. Repliers stand by for each other as publishers do."""
        return self._adopt(
            Replier(self, topic, handler, on_role, name=name, strength=strength, lease=lease))

    def status(self) -> ClusterStatus:
        """Who leads, and how every broker is."""
        return self._native.status()

    def owners(self, topic: str) -> Ownership:
        """Who owns a topic, and who stands by."""
        return self._native.owners(topic)

    def topics(self) -> list[TopicStatus]:
        """Every topic, by name."""
        return self._native.topics()

    def durables(self) -> list[DurableStatus]:
        """Every durable subscription."""
        return self._native.durables()

    def survey(self, time: float = 1.0) -> list[ClientStatus]:
        """What every other client is doing, as far as they answer within `time`."""
        return self._native.survey(time)

    def set_strength(self, topic: str, publisher: str, strength: int) -> None:
        """Changes the strength of every claim of that name on the topic."""
        self._native.set_strength(topic, publisher, strength)

    def set_retention(self, topic: str, *, messages: Limit = None, bytes: Limit = None,
                      age: Limit = None) -> TopicStatus:
        """Changes the limits that are given, and leaves the others. math.inf lifts one, and
        "default" makes it follow the cluster's again."""
        return self._native.set_retention(topic, messages=messages, bytes=bytes, age=age)

    def delete_topic(self, topic: str) -> None:
        """Deletes its history and settings. Its publishers and subscribers go on, from offset 0."""
        self._native.delete_topic(topic)

    def delete_durable(self, name: str) -> None:
        """Forgets its positions. Raises RejectedError while it has a live subscriber."""
        self._native.delete_durable(name)

    def step_down(self) -> ClusterStatus:
        """Has the leader hand over to another broker, and returns once that one serves."""
        return self._native.step_down()

    def __repr__(self) -> str:
        return f"<tanist.Client {self.zookeeper!r}>"

    def _adopt(self, handle: Opened) -> Opened:
        with self._handles_lock:
            if self._is_closed:
                handle.close(0)
                raise ClosedError("the client is closed")
            self._handles.add(handle)
        return handle

    def _close(self, deadline: Deadline) -> bool:
        with self._handles_lock:
            if not self._is_closed:
                self._pump.keeps_alive = self  # So that the exit can wait for it to finish.
            self._is_closed = True
            handles = list(self._handles)
        for handle in handles:
            handle._before_close(deadline)
        must_not_wait = any(handle._might_wait_for_itself() for handle in handles)
        finished = self._native.close(0 if must_not_wait else deadline.left())
        if finished:
            self._pump.finish(deadline.left())
        for handle in handles:
            handle._after_close()
        return finished
