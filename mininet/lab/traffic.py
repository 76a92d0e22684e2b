"""The clients of one run, on a topic of their own."""

import itertools
import time
from contextlib import ExitStack
from typing import Callable

from . import LabError
from .audit import Delivery
from .clients import LONG_PATIENCE_S, Publisher, Subscriber
from .cluster import Cluster
from .processes import PATIENCE_S, now_us, wait_for
from .results import Event, Run

_topics = (f"run-{number}" for number in itertools.count(1))


class Traffic:
    """With `shared`, every publisher gets through. Otherwise the first is the owner, and the
    others stand by in their order. As a context it ends whatever clients are left."""

    def __init__(self, cluster: Cluster, size: int, shared: bool) -> None:
        self.cluster = cluster
        self.size = size
        self.shared = shared
        self.topic = next(_topics)
        self.publishers: list[Publisher] = []
        self.subscribers: list[Subscriber] = []
        self.problems: list[str] = []
        self.began_us = now_us()
        self._rate = 0
        self._events: list[Event] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> "Traffic":
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def subscribe(self, hosts: list[str], *flags: str) -> None:
        self.began_us = now_us()
        self.subscribers = [Subscriber(self.cluster, host, self.topic, [*flags]) for host in hosts]
        for subscriber in self.subscribers:
            self._cleanup.callback(subscriber.kill)

    def claim(self, hosts: list[str]) -> None:
        """Returns once every client is connected."""
        for rank, host in enumerate(hosts):
            flag = "--shared" if self.shared else f"--strength={-rank}"
            self.publishers.append(Publisher(self.cluster, host, self.topic, [flag]))
            self._cleanup.callback(self.publishers[-1].kill)
            self.publishers[0].wait_until_ready()  # Or a standby would own the topic at first.
        for client in [*self.subscribers, *self.publishers]:
            client.wait_until_ready()
        self.began_us = now_us()

    def feed(self, rate: int) -> None:
        self._rate = rate
        for publisher in self.publishers:
            publisher.feed(self.size, rate)
            time.sleep(1 / rate / len(self.publishers))  # So that they do not all send at once.

    def flood(self, messages: int) -> None:
        share, rest = divmod(messages, len(self.publishers))
        for rank, publisher in enumerate(self.publishers):
            publisher.flood(self.size, share + (rank < rest))

    def cause(self, kind: str, detail: str, action: Callable[[], object]) -> None:
        self._events.append(Event(now_us(), kind, detail))
        action()

    def expect_flow(self, when: str, publisher: str | None = None) -> None:
        """Waits until every subscriber has a message that was sent from now on."""
        moment = now_us()

        def flows() -> bool:
            latest = [subscriber.last_record() for subscriber in self.subscribers]
            return all(one.get("sent_us", 0) > moment and publisher in (None, one["publisher"])
                       for one in latest)

        self._expect(f"messages to flow {when}", flows, PATIENCE_S)

    def expect_receipt(self, publisher: Publisher) -> None:
        self._expect(f"{publisher.host}'s receipt", lambda: bool(publisher.receipts()),
                     LONG_PATIENCE_S)

    def close_publishers(self) -> int:
        """Returns the topic's next offset."""
        for publisher in self.publishers:
            publisher.stop_feeding()
        for publisher in reversed(self.publishers):  # The owner last, or a standby would take over.
            publisher.close()
        return max((receipt.offset + 1 for publisher in self.publishers
                    for receipt in publisher.receipts() if receipt.offset is not None), default=0)

    def await_deliveries(self, end: int) -> None:
        """On slow links that takes as long as it takes, so it gives up only when nothing moves."""
        def offsets() -> list[int]:
            return [one.last_record().get("offset", -1) for one in self.subscribers]

        patience_s = LONG_PATIENCE_S if self.size >= 1 << 20 else PATIENCE_S
        while min(before := offsets()) < end - 1:
            if not self._expect("the next delivery", lambda: offsets() != before, patience_s):
                return

    def finish(self, experiment: str, case: str, first_offset: int = 0) -> Run:
        self.await_deliveries(self.close_publishers())
        self.cluster.check_processes()
        deliveries = {subscriber.host: subscriber.stop() for subscriber in self.subscribers}

        events = self._events + [e for e in self.cluster.elections() if e.at_us >= self.began_us]
        events += self._takeovers(next(iter(deliveries.values())))
        if not all(deliveries.values()):
            self.problems.append("a subscriber got nothing")
        if any(one.size != self.size for got in deliveries.values() for one in got):
            self.problems.append("a message arrived with another size")
        self.problems += filter(None, (publisher.complaint() for publisher in self.publishers))
        return Run(experiment, case, self.cluster.network.topology, self.size, self._rate,
                   self.began_us, {one.host: one.receipts() for one in self.publishers},
                   deliveries, sorted(events), first_offset, list(self.problems))

    def _takeovers(self, got: list[Delivery]) -> list[Event]:
        if self.shared:
            return []
        events = [Event(later.received_us, "takeover", f"{later.publisher} owns the topic")
                  for earlier, later in zip(got, got[1:]) if earlier.publisher != later.publisher]
        # A standby that sends nothing shows only in what it was told, which has no time.
        return events + [Event(now_us(), "takeover", f"{one.host} was the owner for a while")
                         for one in self.publishers[1:] if one.was_owner() and not one.receipts()]

    def _expect(self, what: str, condition: Callable[[], bool], patience_s: float) -> bool:
        """The run goes on regardless, so that its records can show what went wrong."""
        try:
            wait_for(what, condition, patience_s)
        except LabError as error:
            self.problems.append(str(error))
            return False
        return True
