"""A connection to a cluster, and all that can be opened or asked through it."""

import asyncio
import math
import os
import threading
import weakref
from typing import Any, Callable, Literal, TypeVar

from . import _native
from ._backup import BackupStatus, OnProgress, follow
from ._callbacks import Dispatcher
from ._closing import Closable, Deadline
from ._errors import ClosedError, Error, InvalidError
from ._exit import finish_at_exit
from ._futures import run_in_thread
from ._handle import Handle
from ._job import Job
from ._native import Message
from ._pipelined import PipelinedHandle, awaitable
from ._publisher import Publisher
from ._records import (BrokerStatus, ClientStatus, ClusterStatus, ConnectionChange, DurableStatus,
                       Gap, GroupStatus, Headers, JobReport, OwnerChange, Ownership,
                       PatternRetention, Payload, Reply, Rewind, RoleChange, Shortfall, TopicStatus)
from ._replier import Replier
from ._subscription import Subscription
from ._times import Time, as_text
from ._worker import Worker

Opened = TypeVar("Opened", bound=Handle[Any])
Opening = TypeVar("Opening", bound=PipelinedHandle[Any])
ReadFrom = Literal["leader", "any"] | int
Limit = float | Literal["default"] | None

# Each has a thread. Further ones wait for their turn.
MAX_ASYNC_REQUESTS = 64


class Client(Closable):
    """A connection to a cluster, which follows its leader through failovers.

    It connects in the background, and any thread may call it. All times are in seconds.

    zookeeper: This is "HOST:PORT[,...][/chroot]". The default is $TANIST_ZOOKEEPER, or else
        "127.0.0.1:2181". The attribute `zookeeper` keeps it.
    name: This labels the client in surveys, and is the default name of its publishers and repliers.
        The default is made of the host's name and the process id.
    timeout: Opening, closing and asking wait this long for the cluster.
    key_file: This file holds the client's key, if the cluster has keys. The default is
        $TANIST_KEY_FILE, and "" means no key.
    warm_connections: While the client has a publisher or a subscription, it also stays connected to
        the other brokers that may be elected, so a failover needs no handshake. Each of those
        connections takes four file descriptors.
    on_connection: This is called with a ConnectionChange when the leader is found or lost.
    on_error: This is called with each Error that no call can raise, such as a CallbackError. By
        default those go to the logger "tanist".

    The constructor raises InvalidError for a bad address or key file, and BusyError if too few file
    descriptors are left. A method that asks the cluster raises InvalidError for a bad value,
    RejectedError or a subclass if the cluster refuses, UnreachableError if no answer comes in time,
    ClosedError after `close`, and ForkError in a forked child.
    """

    def __init__(self, zookeeper: str | None = None, *, name: str | None = None,
                 timeout: float = 10.0, key_file: str | os.PathLike[str] | None = None,
                 warm_connections: bool = True,
                 on_connection: Callable[[ConnectionChange], object] | None = None,
                 on_error: Callable[[Error], object] | None = None) -> None:
        super().__init__()
        if zookeeper is None:
            zookeeper = os.environ.get("TANIST_ZOOKEEPER") or "127.0.0.1:2181"
        if key_file is None:
            key_file = os.environ.get("TANIST_KEY_FILE", "")
        self.zookeeper = zookeeper
        self._handles_lock = threading.RLock()  # First, so that pickling raises a TypeError.
        self._handles: weakref.WeakSet[Handle[Any]] = weakref.WeakSet()
        self._is_closed = False
        self._request_slots = threading.Semaphore(MAX_ASYNC_REQUESTS)
        self._dispatcher = dispatcher = Dispatcher("callbacks", on_error)
        try:
            self._native = _native.Client(
                zookeeper, dispatcher.queue, name=name, timeout=timeout,
                key_file=os.fsencode(key_file), warm_connections=warm_connections,
                on_connection=dispatcher.register(on_connection),
                on_error=dispatcher.register(dispatcher.report))
        except BaseException:
            dispatcher.queue.close()
            raise
        finish_at_exit(self)

    def publisher(self, topic: str, *, name: str | None = None, strength: int = 0,
                  shared: bool = False, lease: float = 1.0, deadline: float | None = None,
                  gapless: bool = False, replay_bytes: int = 32 << 20,
                  ack: Literal["committed", "none"] = "committed", linger: float = 2.0,
                  timeout: float = 30.0, max_unanswered_bytes: int = 32 << 20,
                  relay: bool = False, wait: bool = True,
                  on_role: Callable[[RoleChange], object] | None = None,
                  on_shortfall: Callable[[Shortfall], object] | None = None) -> Publisher:
        """Claims a topic, and returns a Publisher once the claim is committed.

        name: This labels the publisher for subscribers and operators. The default is the client's.
        strength: The strongest live publisher owns the topic, and among equals the earliest does.
            The others stand by, and their messages are not stored.
        shared: Every publisher's messages are stored, provided that all of them ask for this.
        lease: A standby takes over once this process has been silent for so many seconds, from 0.1
            to 30.
        deadline: A standby also takes over while this publisher has published nothing for so many
            seconds.
        gapless: Every message must have a rising mark, and the last `replay_bytes` of messages are
            kept. On taking over, the publisher first sends those that the topic lacks.
        ack: With "none", nothing waits for the cluster, not even this call. The oldest messages are
            dropped when the cluster falls behind, and closing waits only `linger` seconds.
        timeout: A message that has no answer after so many seconds ends as unknown.
        max_unanswered_bytes: Publishing waits, or with ack="none" drops, while this much has no
            answer.
        relay: The owner's messages are passed on at once, and never stored. A receipt then says
            "sent" in place of "committed". All the topic's publishers must ask for this, and none
            can be gapless.
        wait: With False this returns at once, so that many claims share a round trip. They rank in
            the order of the calls. Publisher.wait_until_open then raises what this call would have.
        on_role: This is called with the first RoleChange, and whenever the role or the owner
            changes.
        on_shortfall: This is called if a gapless publisher takes over and no longer has all that
            the topic lacks. By default that goes to the client's `on_error`.
        """
        return self._open(Publisher(
            self._native, self._dispatcher, topic, on_role, on_shortfall, name=name,
            strength=strength, shared=shared, lease=lease, deadline=deadline, gapless=gapless,
            replay_bytes=replay_bytes, ack=ack, linger=linger, timeout=timeout,
            max_unanswered_bytes=max_unanswered_bytes, relay=relay, wait=wait), wait)

    def subscribe(self, topic: str, callback: Callable[[Message], object] | None = None, *,
                  last: int | None = None, start: Literal["new", "oldest", "key"] | int = "new",
                  slow: Literal["lossless", "latest", "fail"] = "lossless", max_lag: int = 10_000,
                  buffer_bytes: int = 4 << 20, durable: str | None = None, manual_ack: bool = False,
                  lease: float = 1.0, own_connection: bool = False,
                  read_from: ReadFrom = "leader", wait: bool = True,
                  on_gap: Callable[[Gap], object] | None = None,
                  on_deleted: Callable[[str], object] | None = None,
                  on_owner: Callable[[OwnerChange], object] | None = None,
                  on_rewind: Callable[[Rewind], object] | None = None,
                  on_role: Callable[[RoleChange], object] | None = None,
                  since: Time | None = None, until: Time | None = None, hold: bool = False,
                  on_caught_up: Callable[[], object] | None = None,
                  on_end: Callable[[], object] | None = None) -> Subscription[Message]:
        """Subscribes to a topic. Once this returns, no later message is missed.

        topic: A level may be "+" for any one level, and the last may be "#" for any number.
        callback: This gets each message, on a thread of its own, until the subscription or the
            client is closed. Without one, iterate over the subscription.
        last, start: The subscription begins with the `last` so many messages, or else at `start`:
            the next new message, the oldest, the last key message, or an offset. Giving both raises
            InvalidError.
        since, until: In place of those, it begins with the first message that is committed at
            `since` or later. It closes after the last that is committed before `until`, which goes
            with neither `durable` nor slow="latest". Each is a datetime, a date, a timedelta for so
            long ago, seconds since 1970, or a str such as "2026-12-27 14:00", "14:00" or "10m". A
            time without a zone is local. One that is yet to come is waited for, except that a new
            durable subscription then begins at the next new message.
        slow: A subscriber that falls behind gets everything later with "lossless", and skips to
            each topic's newest message with "latest". With "fail" it raises LaggingError at a gap,
            or beyond `max_lag` messages.
        buffer_bytes: This much may wait in this process, from 1 KiB to 64 MiB. The rest waits in
            the brokers' log.
        durable: The cluster keeps the position under this name, and `start` counts only the first
            time. The position moves past a message when the next is asked for, the callback
            returns, or Message.ack is called. Leaving a loop does not move it, so call `ack` for a
            last message that is finished.
        hold: What the durable subscription has not acknowledged is never trimmed, and publishers
            are rejected when that fills a topic's limit. The hold stays until `release_durable`.
        manual_ack: Only Message.ack moves the position past a message. Several readers of one
            durable subscription need this.
        lease, on_role: Subscribers with one durable name stand by for each other, and these work as
            they do for publishers.
        own_connection: The subscription gets a connection to the leader that nothing else shares.
        read_from: The subscription is served by the "leader", by "any" broker that has the fewest,
            or by the broker with this id. With the last two it has a connection of its own, moves
            by itself if its broker dies or falls behind, and cannot be durable.
        wait: With False this returns at once, so that many subscriptions share a round trip. New
            messages may be missed until Subscription.wait_until_open has returned, which also
            raises what this call would have.
        on_gap, on_deleted, on_owner: These are called in order with the messages, with a Gap, the
            name of a deleted topic, and an OwnerChange. Without the first two, the logger "tanist"
            warns of gaps and deletions, unless `slow` is "latest".
        on_rewind: This is called in order with the messages, with a Rewind, when the cluster has
            gone back in time and the subscription is moved back. Without it, the logger "tanist"
            warns. With slow="fail", LaggingError follows.
        on_caught_up, on_end: These are called in order with the messages, with no argument: the
            first when all has come that was history when the subscription was first served, and the
            second at `until`. See also Subscription.until_caught_up.
        """
        return self._open(Subscription(
            self._native, self._dispatcher, topic, callback, history=None, last=last, start=start,
            slow=slow, max_lag=max_lag, buffer_bytes=buffer_bytes, durable=durable,
            manual_ack=manual_ack, lease=lease, own_connection=own_connection, on_gap=on_gap,
            on_deleted=on_deleted, on_owner=on_owner, on_rewind=on_rewind, on_role=on_role,
            since=since, until=until, hold=hold, on_caught_up=on_caught_up, on_end=on_end,
            read_from=read_from, wait=wait), wait)

    def subscribe_windows(
            self, topic: str, history: int,
            callback: Callable[[list[Message]], object] | None = None, *, last: int | None = None,
            start: Literal["new", "oldest", "key"] | int = "new",
            slow: Literal["lossless", "fail"] = "lossless", max_lag: int = 10_000,
            buffer_bytes: int = 4 << 20, own_connection: bool = False,
            read_from: ReadFrom = "leader", wait: bool = True,
            on_gap: Callable[[Gap], object] | None = None,
            on_deleted: Callable[[str], object] | None = None,
            on_owner: Callable[[OwnerChange], object] | None = None,
            on_rewind: Callable[[Rewind], object] | None = None, since: Time | None = None,
            until: Time | None = None, on_caught_up: Callable[[], object] | None = None,
            on_end: Callable[[], object] | None = None) -> Subscription[list[Message]]:
        """Works as `subscribe`, but for each message gives a list of the topic's last `history`
        messages, oldest first. It gives nothing while the topic has fewer. `history` is from 1 to
        100,000."""
        return self._open(Subscription(
            self._native, self._dispatcher, topic, callback, history=history, last=last,
            start=start, slow=slow, max_lag=max_lag, buffer_bytes=buffer_bytes, durable=None,
            manual_ack=False, lease=None, own_connection=own_connection, on_gap=on_gap,
            on_deleted=on_deleted, on_owner=on_owner, on_rewind=on_rewind, on_role=None,
            since=since, until=until, hold=False, on_caught_up=on_caught_up, on_end=on_end,
            read_from=read_from, wait=wait), wait)

    publisher_async = awaitable(publisher)
    subscribe_async = awaitable(subscribe)
    subscribe_windows_async = awaitable(subscribe_windows)

    def request(self, topic: str, payload: Payload, *, headers: Headers | None = None,
                timeout: float | None = None) -> Message:
        """Sends a request to the topic's replier, and returns the reply. It waits `timeout`
        seconds, or by default the client's timeout.

        Raises RejectedError if there is no replier, FailedError if its handler raised, and
        UnreachableError if the request may have been handled and no reply has come.
        """
        return self._native.request(topic, payload, headers, timeout)

    async def request_async(self, topic: str, payload: Payload, *, headers: Headers | None = None,
                            timeout: float | None = None) -> Message:
        """Works as `request`, without blocking the event loop. A client has at most 64 of these
        under way, and further ones wait."""
        def ask() -> Message:
            try:
                return self._native.request(topic, payload, headers, timeout)
            finally:
                self._request_slots.release()

        while not self._request_slots.acquire(blocking=False):
            await asyncio.sleep(0.005)
        return await run_in_thread(ask)

    def replier(self, topic: str, handler: Callable[[Message], Payload | Reply], *,
                name: str | None = None, strength: int = 0, lease: float = 1.0,
                on_role: Callable[[RoleChange], object] | None = None) -> Replier:
        """Answers a topic's requests with what `handler` returns, which is a payload or a Reply.
        Returns a Replier once its claim is committed.

        What `handler` raises goes to the requester as a FailedError, and to `on_error` as a
        CallbackError. Repliers stand by for each other, and the other arguments work as they do for
        `publisher`.
        """
        return self._track(Replier(self._native, self._dispatcher, topic, handler, on_role,
                                   name=name, strength=strength, lease=lease))

    def work(self, topic: str, handler: Callable[[Job], object] | None = None, *, group: str,
             order_by: str | None = None, order_by_topic: bool = False, attempts: int = 5,
             backoff: float = 1.0, job_timeout: float = 30.0, dead_letter: str | None = None,
             concurrency: int = 1, start: Literal["new", "oldest", "key"] | int = "oldest",
             last: int | None = None, since: Time | None = None, count: int | None = None,
             lease: float = 1.0, name: str | None = None,
             on_outcome: Callable[[JobReport], object] | None = None) -> Worker:
        """Shares a topic's messages, as jobs, with the other workers of a group. Returns a Worker
        once it has joined. A program that has nothing else to do then calls Worker.wait.

        topic: It may have wildcards, as for `subscribe`.
        handler: This gets each Job, on threads of its own, or in tasks on the caller's event loop
            if it is `async def`. The job is done when it returns, unless it has ended the job in
            another way. What it raises fails the attempt, and goes to `on_error` as a
            CallbackError. Without a handler, iterate over the worker.
        group: The first worker makes the group. All must agree on the topic, and on the arguments
            from `order_by` to `dead_letter`, or this raises RejectedError.
        order_by: Jobs with the same value in the header of this name run one after another, in
            their topic's order. A message without the header waits for no other.
        order_by_topic: The jobs of each topic run one after another, in that topic's order.
        attempts: A job is tried so often before it is dead, from 1 to 1,000.
        backoff: A job waits so many seconds after its first failure. Each later wait is twice as
            long, up to five minutes, and up to a quarter is added at random.
        job_timeout: A job that runs for more seconds has failed, unless it calls Job.extend. Its
            handler is not interrupted, but Job.lost becomes True.
        dead_letter: This is the topic for dead jobs. The default is "dead/" and the group's name.
        concurrency: This worker runs so many jobs at a time, from 1 to 1,024.
        start, last, since: One of these says where a new group begins, as for `subscribe`.
        count: The worker closes by itself after it has run so many jobs, counting each attempt.
        lease: Its jobs go to other workers once this process has been silent for so many seconds,
            from 0.1 to 30.
        name: This is the publisher's name on its results. The default is the client's.
        on_outcome: This is called with a JobReport for each run of a job, when the cluster has
            confirmed its end or it is lost, on the client's thread for callbacks. No job begins
            while 65,536 reports wait for it.
        """
        return self._track(Worker(
            self._native, self._dispatcher, topic, handler, group=group, order_by=order_by,
            order_by_topic=order_by_topic, attempts=attempts, backoff=backoff,
            job_timeout=job_timeout, dead_letter=dead_letter, concurrency=concurrency, start=start,
            last=last, since=since, count=count, lease=lease, name=name, on_outcome=on_outcome))

    def groups(self) -> list[GroupStatus]:
        """Returns the status of every group, whether or not it has workers."""
        return self._native.groups()

    def set_group(self, name: str, *, attempts: int | None = None, backoff: float | None = None,
                  job_timeout: float | None = None) -> GroupStatus:
        """Changes those of a group's settings that are not None, and returns its new status.
        Workers that join from now on must ask for the new ones. Those that are running keep their
        job timeout."""
        return self._native.set_group(name, attempts=attempts, backoff=backoff,
                                      job_timeout=job_timeout)

    def redrive_group(self, name: str) -> int:
        """Runs a group's dead jobs again, with fresh attempts and for that group alone. Returns how
        many there were."""
        return self._native.redrive_group(name)

    def delete_group(self, name: str) -> None:
        """Forgets a group and its jobs. The messages and the dead letters stay. Raises
        RejectedError if there is no such group, or while it has a live worker."""
        self._native.delete_group(name)

    def status(self) -> ClusterStatus:
        """Returns which broker leads, the state of every broker, and what is wrong."""
        return self._native.status()

    def diagnose(self, *brokers: str) -> ClusterStatus:
        """As status, but it also answers when the cluster has no room for another client. If there
        is no leader within the timeout, it returns what another broker knows, with a `leader` of 0.
        Given `brokers`, as "HOST:PORT", it asks those at once, and needs no ZooKeeper.
        It waits at most 2 s more for the followers' warnings about their own readers."""
        return self._native.diagnose(*brokers)

    def owners(self, topic: str) -> Ownership:
        """Returns who owns a topic, and who stands by."""
        return self._native.owners(topic)

    def topics(self) -> list[TopicStatus]:
        """Returns the status of every topic, sorted by name."""
        return self._native.topics()

    def durables(self) -> list[DurableStatus]:
        """Returns the status of every durable subscription."""
        return self._native.durables()

    def survey(self, time: float = 1.0) -> list[ClientStatus]:
        """Asks every other connected client what it is doing. Returns when all have answered, or
        after `time` seconds, which may be at most 60."""
        return self._native.survey(time)

    def set_strength(self, topic: str, publisher: str, strength: int) -> None:
        """Changes the strength of every claim on the topic whose name is `publisher`."""
        self._native.set_strength(topic, publisher, strength)

    def set_retention(self, topic: str, *, messages: Limit = None, bytes: Limit = None,
                      age: Limit = None) -> TopicStatus:
        """Changes how much history a topic keeps, and returns its new status.

        `age` is in seconds. A limit that is None stays as it is, math.inf lifts it, and "default"
        makes it follow a pattern or the cluster's default again. The topic need not exist yet, and
        the status says whether it does.
        """
        return self._native.set_retention(topic, messages=messages, bytes=bytes, age=age)

    def set_pattern_retention(self, pattern: str, *, messages: Limit = None, bytes: Limit = None,
                              age: Limit = None) -> PatternRetention:
        """Works as `set_retention`, for every topic that matches a pattern with wildcards, now or
        later. For each limit, a topic's own wins, and then the most specific pattern's."""
        return self._native.set_pattern_retention(pattern, messages=messages, bytes=bytes, age=age)

    def pattern_retentions(self) -> list[PatternRetention]:
        """Returns the patterns that have limits, the most specific first."""
        return self._native.pattern_retentions()

    def delete_topic(self, topic: str) -> None:
        """Deletes a topic's history and settings. Its publishers and subscribers go on, from offset
        0."""
        self._native.delete_topic(topic)

    def delete_durable(self, name: str) -> None:
        """Forgets a durable subscription's positions, in every topic. Raises RejectedError while it
        has a live subscriber."""
        self._native.delete_durable(name)

    def seek_durable(self, name: str, *, start: Literal["new", "oldest", "key"] | int | None = None,
                     last: int | None = None, since: Time | None = None) -> None:
        """Moves a durable subscription's positions, in every topic, to replay or to skip. Give one
        of `start`, `last` and `since`, as for `subscribe`. Raises RejectedError if there is no such
        subscription, or while it has a live subscriber."""
        if [start, last, since].count(None) != 2:
            raise InvalidError("give one of start, last and since")
        self._native.seek_durable(name, start=start, last=last, since=as_text(since, "since"))

    def release_durable(self, name: str) -> None:
        """Ends a durable subscription's hold, and leaves its positions. The topics' limits then
        apply to what it has not acknowledged."""
        self._native.release_durable(name)

    def step_down(self) -> ClusterStatus:
        """Has the leader hand over to another broker, and returns the status once that one serves.
        Raises RejectedError if no other broker took over."""
        return self._native.step_down()

    def upgrade(self) -> ClusterStatus:
        """Raises the cluster to the highest level that all its brokers support, which cannot be
        undone. Raises RejectedError, naming the brokers, if one is older or is down."""
        return self._native.upgrade()

    def add_broker(self, id: int, *, learner: bool = False,
                   on_progress: Callable[[BrokerStatus], object] | None = None) -> ClusterStatus:
        """Adds the broker that was started with `tanistd --id ID --join`, or makes a learner a
        voter. Returns the status once the broker has caught up, however long that takes. Ctrl-C
        ends only the wait, and the cluster goes on adding the broker.

        learner: The broker stays a learner, which has every message and no vote.
        on_progress: This is called with the broker's status about ten times a second meanwhile, on
            the client's thread for callbacks.

        Raises RejectedError if the id is in use or was removed, no such broker waits, or another
        change is under way. Raises UnreachableError if the broker stays down for the client's
        timeout.
        """
        progress = self._dispatcher.register(on_progress)
        try:
            return self._native.add_broker(self._dispatcher.queue, id=id, learner=learner,
                                           on_progress=progress)
        finally:
            if progress is not None:
                self._dispatcher.unregister(progress)

    def remove_broker(self, id: int) -> ClusterStatus:
        """Removes a broker for good, whether it leads, follows or is dead, and returns the status.
        Raises RejectedError if it is no member, or that would leave no working majority."""
        if isinstance(id, bool):  # It would pass for broker 1, and a removal is for good.
            raise TypeError("id must be a broker's number, not a bool")
        return self._native.remove_broker(id=id)

    def backup(self, folder: str | os.PathLike[str], *, rate: float = 32 << 20,
               on_progress: OnProgress = None) -> BackupStatus:
        """Copies the cluster into `folder`, as it is at one point of its log, and returns when the
        backup is synced to disk. If the folder holds an earlier backup, only what is new is copied.

        rate: The leader is asked for at most so many bytes a second. The lowest rate is 64 KiB, and
            math.inf sets no limit.
        on_progress: This is called with a BackupProgress, on the caller's thread, up to ten times a
            second. If it raises, or on Ctrl-C, the backup stops.

        Raises RejectedError if the folder holds anything else or cannot be written, and BusyError
        if it is in use. If the call fails or the process dies, the earlier backup stays whole.
        """
        if not isinstance(rate, (int, float)):
            raise TypeError("rate must be a number of bytes a second, or math.inf")
        limit = None if rate == math.inf else int(rate)
        return follow(_native.begin_backup(self._native, os.fsencode(folder), limit), on_progress)

    def __repr__(self) -> str:
        return f"<tanist.Client {self.zookeeper!r}>"

    def _track(self, handle: Opened) -> Opened:
        handle._client = self
        with self._handles_lock:
            if self._is_closed:
                handle.close(0)
                raise ClosedError("the client is closed")
            self._handles.add(handle)
        return handle

    def _open(self, handle: Opening, wait: bool) -> Opening:
        self._track(handle)
        if wait:
            handle._finish_opening()
        return handle

    def _flush_at_exit(self, deadline: Deadline) -> bool:
        with self._handles_lock:
            publishers = [handle for handle in self._handles if isinstance(handle, Publisher)]
        return all(publisher.flush(deadline.left()) for publisher in publishers)

    def _close_at_exit(self, deadline: Deadline) -> bool:
        return self._dispatcher.has_stopped or self._close(deadline)

    def _close(self, deadline: Deadline) -> bool:
        with self._handles_lock:
            if not self._is_closed:
                self._dispatcher.keeps_alive = self  # So that the exit can wait for it to finish.
            self._is_closed = True
            handles = list(self._handles)
        for handle in handles:
            handle._begin_close()
        for handle in handles:
            handle._before_close(deadline)
        must_not_wait = any(handle._might_deadlock() for handle in handles)
        finished = self._native.close(0 if must_not_wait else deadline.left())
        if finished:
            self._dispatcher.finish(deadline.left())
        for handle in handles:
            handle._after_close()
        return finished
