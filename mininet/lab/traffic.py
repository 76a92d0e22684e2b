"""The clients of one run, on a topic of their own."""

import itertools
import time
from contextlib import ExitStack
from typing import Callable

from . import LabError
from .audit import Delivery
from .clients import LONG_PATIENCE_S, Publisher, Subscriber
from .cluster import Cluster
from .options import SMALLEST_MESSAGE
from .processes import PATIENCE_S, cpu_ticks, now_us, wait_for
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
        self.restart_clock()
        self._folder = cluster.scratch / self.topic
        self._folder.mkdir()
        self._rate = 0
        self._events: list[Event] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> "Traffic":
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def restart_clock(self) -> None:
        self.began_us = now_us()
        self._began_ticks = cpu_ticks()

    def publisher_command(self, host: str, flag: str) -> list[str]:
        return self.cluster.tanist(host, "pub", self.topic, "--name", host, "--timeout",
                                   f"{LONG_PATIENCE_S:.0f}s", flag)

    def subscriber_command(self, host: str, *flags: str) -> list[str]:
        return self.cluster.tanist(host, "sub", self.topic, "--timestamps", "--head",
                                   str(SMALLEST_MESSAGE), *flags)

    def subscribe(self, hosts: list[str], *flags: str) -> None:
        """A host has as many subscribers as it is listed."""
        self.restart_clock()
        self.subscribers = []
        for index, host in enumerate(hosts):
            name = host if hosts.count(host) == 1 else f"{host}-{hosts[:index + 1].count(host)}"
            self.subscribers.append(
                Subscriber(name, self._folder, self.subscriber_command(host, *flags)))
            self._cleanup.callback(self.subscribers[-1].kill)

    def claim(self, hosts: list[str]) -> None:
        """Returns once every client is connected."""
        for rank, host in enumerate(hosts):
            flag = "--shared" if self.shared else f"--strength={-rank}"
            command = self.publisher_command(host, flag)
            self.publishers.append(Publisher(host, self._folder, command))
            self._cleanup.callback(self.publishers[-1].kill)
            self.publishers[0].wait_until_ready()  # Or a standby would own the topic at first.
        for client in [*self.subscribers, *self.publishers]:
            client.wait_until_ready()
        self.restart_clock()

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
        self._expect(f"{publisher.name}'s receipt", lambda: bool(publisher.receipts()),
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
            time.sleep(0.002 * len(before))  # Looking must not take the hosts' cores.

    def finish(self, experiment: str, case: str, first_offset: int = 0) -> Run:
        self.await_deliveries(self.close_publishers())
        busy, total = (now - then for now, then in zip(cpu_ticks(), self._began_ticks))
        self.cluster.check_processes()
        for subscriber in self.subscribers:
            subscriber.ask_to_stop()
        deliveries = {subscriber.name: subscriber.deliveries() for subscriber in self.subscribers}

        events = self._events + [e for e in self.cluster.elections() if e.at_us >= self.began_us]
        events += self._takeovers(next(iter(deliveries.values())))
        if not all(deliveries.values()):
            self.problems.append("a subscriber got nothing")
        if any(one.size != self.size for got in deliveries.values() for one in got):
            self.problems.append("a message arrived with another size")
        self.problems += filter(None, (publisher.complaint() for publisher in self.publishers))
        return Run(experiment, case, self.cluster.network.topology, self.size, self._rate,
                   self.began_us, {one.name: one.receipts() for one in self.publishers},
                   deliveries, sorted(events), first_offset, list(self.problems),
                   cpu_percent=round(100 * busy / total) if total else None)

    def _takeovers(self, got: list[Delivery]) -> list[Event]:
        if self.shared:
            return []
        events = [Event(later.received_us, "takeover", f"{later.publisher} owns the topic")
                  for earlier, later in zip(got, got[1:]) if earlier.publisher != later.publisher]
        # A standby that sends nothing shows only in what it was told, which has no time.
        return events + [Event(now_us(), "takeover", f"{one.name} was the owner for a while")
                         for one in self.publishers[1:] if one.was_owner() and not one.receipts()]

    def _expect(self, what: str, condition: Callable[[], bool], patience_s: float) -> bool:
        """The run goes on regardless, so that its records can show what went wrong."""
        try:
            wait_for(what, condition, patience_s)
        except LabError as error:
            self.problems.append(str(error))
            return False
        return True
