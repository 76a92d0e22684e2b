"""What is measured on which systems, and what Tanist aims for."""

from typing import NamedTuple

SYSTEMS = {
    "tanist": "Tanist", "nats": "core NATS", "jetstream": "JetStream", "redis": "Redis Streams",
    "nats-packed": "core NATS, packed", "jetstream-packed": "JetStream, packed",
    "redis-packed": "Redis Streams, packed", "iceoryx": "iceoryx", "floor": "core-to-core floor",
    "tanist-keys": "Tanist, with keys", "tanist-relay": "Tanist, relayed", "bare": "bare loop",
    "bare-keys": "bare loop, with CURVE", "rabbitmq": "RabbitMQ quorum queue"}

# They show what the machine allows, and are nothing that one could use in Tanist's place.
FLOORS = ("floor", "bare", "bare-keys")

# Its servers take half a minute to start, so it makes all its runs at the end, on one set of them.
SLOW_STARTER = "rabbitmq"

BROKERS = ("tanist", "nats", "jetstream", "redis")
WITH_PACKED = BROKERS + ("nats-packed", "jetstream-packed", "redis-packed")
SELF_HEALING = ("tanist", "jetstream")
KEYS = ("tanist-keys",)
BOTH_KEYS = KEYS + ("bare-keys",)
SYNCING = ("bare", "rabbitmq")
RELAY = ("tanist-relay",)
RINGS = ("tanist", "iceoryx")


class Metric(NamedTuple):
    column: str
    unit: str
    more_is_better: bool = False


RATE = Metric("messages_per_s", "messages/s", more_is_better=True)
P50 = Metric("p50_us", "µs at p50")
P99 = Metric("p99_us", "µs at p99")
GAP = Metric("gap_ms", "ms")
WRITER = Metric("writer_ns", "ns a write")
METRICS = (RATE, P50, P99, GAP, WRITER)


class Work(NamedTuple):
    title: str
    systems: tuple[str, ...]
    metrics: tuple[Metric, ...]
    may_skip: bool = False  # A ring overruns its readers by design.


WORKS = {
    "100b": Work("100 B, one to one", WITH_PACKED + SYNCING + BOTH_KEYS + RELAY, (RATE,)),
    "1kib": Work("1 KiB", WITH_PACKED + SYNCING + BOTH_KEYS + RELAY, (RATE,)),
    "1mib": Work("1 MiB", BROKERS + SYNCING + BOTH_KEYS + RELAY, (RATE,)),
    "fanout": Work("100 B, at each of 10 subscribers", WITH_PACKED + KEYS, (RATE,)),
    "topics": Work("100 B over 1,000 topics", BROKERS, (RATE,)),
    "latency": Work("Publish to delivery at 1,000/s", BROKERS + SYNCING + KEYS + RELAY,
                    (P50, P99)),
    "latency-100": Work("Publish to delivery at 100/s", ("tanist", "jetstream") + SYNCING,
                        (P50, P99)),
    "kill": Work("Longest gap, leader killed", SELF_HEALING + KEYS, (GAP,)),
    "freeze": Work("Longest gap, leader frozen", SELF_HEALING, (GAP,)),
    "ring-latency": Work("Ring, one way", RINGS + ("floor",), (P50, P99)),
    "ring-1": Work("Ring, 100 B to 1 reader", RINGS, (RATE, WRITER), may_skip=True),
    "ring-8": Work("Ring, 100 B to 8 readers", RINGS, (WRITER,), may_skip=True)}


class Target(NamedTuple):
    """A bound on the median of `system`: a multiple of another or, with no `peer`, an amount."""
    work: str
    metric: Metric
    bound: float
    peer: str | None = None
    peer_work: str | None = None  # If it is not the same.
    system: str = "tanist"


TARGETS = (
    Target("100b", RATE, 1, "nats"),
    Target("100b", RATE, 1, "jetstream-packed"),
    Target("100b", RATE, 1, "redis-packed"),
    Target("1kib", RATE, 6, "jetstream"),
    Target("1mib", RATE, 2, "jetstream"),
    Target("fanout", RATE, 1.25, "nats"),
    Target("topics", RATE, 10, "jetstream"),
    Target("1kib", RATE, 0.9, "bare"),
    Target("1mib", RATE, 0.9, "bare"),
    Target("latency", P50, 1.1, "bare"),
    Target("latency-100", P50, 1.1, "bare"),
    Target("latency", P99, 1, "jetstream"),
    Target("latency-100", P99, 1, "jetstream"),
    Target("100b", RATE, 0.7, "tanist", system="tanist-keys"),
    Target("1kib", RATE, 0.7, "tanist", system="tanist-keys"),
    Target("1mib", RATE, 0.7, "tanist", system="tanist-keys"),
    Target("100b", RATE, 3, "nats", system="tanist-relay"),
    Target("1kib", RATE, 1, "nats", system="tanist-relay"),
    Target("1mib", RATE, 1, "nats", system="tanist-relay"),
    Target("latency", P50, 1.5, "nats", system="tanist-relay"),
    Target("kill", GAP, 1 / 100, "jetstream"),
    Target("freeze", GAP, 1 / 10, "jetstream"),
    Target("ring-latency", P50, 1),
    Target("ring-latency", P50, 1 / 3, "iceoryx"),
    Target("ring-1", RATE, 20e6),
    Target("ring-8", WRITER, 1.1, "tanist", "ring-1"))  # No dearer, give or take the noise.
