"""How many 100-byte messages a second Python sends and receives, beside C++ in the same run,
and how long it takes to open and close 10,000 topics.

    PYTHONPATH=build/python /usr/bin/python3 tests/bench/python_speed.py [ZOOKEEPER] [--only PART]

It needs a running cluster, and `tanist` on the PATH.
"""

import argparse
import asyncio
import itertools
import json
import statistics
import subprocess
import threading
import time
import uuid
from typing import Any, Callable

import tanist

MESSAGES = 1_000_000
ROUNDS = 3
PAYLOAD = b"x" * 100

TOPICS = 10_000
OPENING_ROUNDS = 5


def send(client: tanist.Client, topic: str) -> None:
    with client.publisher(topic) as publisher:
        for _ in range(MESSAGES):
            publisher.send(PAYLOAD)
        publisher.flush()
        assert publisher.unstored == 0


def send_with_receipts(client: tanist.Client, topic: str) -> None:
    statuses: list[tanist.Status] = []

    def note(receipt: tanist.Receipt) -> None:
        statuses.append(receipt.status)

    with client.publisher(topic) as publisher:
        for _ in range(MESSAGES):
            publisher.send(PAYLOAD, note)
    assert statuses.count(tanist.Status.COMMITTED) == MESSAGES


def iterate(client: tanist.Client, topic: str) -> None:
    with client.subscribe(topic, start="oldest") as feed:
        assert all(message.payload == PAYLOAD for message in itertools.islice(feed, MESSAGES))


def call_back(client: tanist.Client, topic: str) -> None:
    done = threading.Event()

    def receive(message: tanist.Message) -> None:
        if message.payload == PAYLOAD and message.offset == MESSAGES - 1:
            done.set()

    with client.subscribe(topic, receive, start="oldest"):
        assert done.wait(60)


def iterate_async(client: tanist.Client, topic: str) -> None:
    async def receive() -> None:
        async with client.subscribe(topic, start="oldest") as feed:
            async for message in feed:
                if message.payload == PAYLOAD and message.offset == MESSAGES - 1:
                    return

    asyncio.run(receive())


WORKS: dict[str, Callable[[tanist.Client, str], None]] = {
    "send": send, "send, with a callback for each receipt": send_with_receipts,
    "receive, with for": iterate, "receive, with a callback": call_back,
    "receive, with async for": iterate_async}


def native_rate(zookeeper: str) -> float:
    command = ["tanist", "bench", "--json", "-z", zookeeper, "--messages", str(MESSAGES)]
    return float(json.loads(subprocess.check_output(command))["messages_per_second"])


def measure_messages(zookeeper: str | None) -> None:
    rates: dict[str, list[float]] = {name: [] for name in WORKS}
    native = []
    with tanist.Client(zookeeper) as client:
        for _ in range(ROUNDS):
            native.append(native_rate(client.zookeeper))
            topic = f"bench/{uuid.uuid4().hex}"
            for name, work in WORKS.items():
                began = time.monotonic()
                work(client, topic)
                rates[name].append(MESSAGES / (time.monotonic() - began))
            client.delete_topic(topic)
    peer = statistics.median(native)
    print(f"{'C++, from publisher to subscriber':40} {peer:10,.0f} messages/s")
    for name, runs in rates.items():
        rate = statistics.median(runs)
        print(f"{name:40} {rate:10,.0f} messages/s, {rate / peer:.2f} of that")


def open_plainly(client: tanist.Client, method: str, topics: list[str]) -> dict[str, float]:
    began = time.monotonic()
    handles = [getattr(client, method)(topic, wait=False) for topic in topics]
    for handle in handles:
        handle.wait_until_open()
    opened = time.monotonic()
    assert client.close()
    del handle, handles
    return {"open": opened - began, "close": time.monotonic() - opened}


async def gather_watched(calls: list[Any]) -> tuple[list[Any], float, float]:
    """Returns their results, the time that they took, and the longest turn of the loop. That
    includes the turn in which asyncio makes their tasks."""
    began = last = time.monotonic()
    stall = 0.0
    gathered = asyncio.gather(*calls)
    while not gathered.done():
        await asyncio.sleep(0.001)
        now = time.monotonic()
        stall, last = max(stall, now - last), now
    return gathered.result(), last - began, stall


def open_with_asyncio(client: tanist.Client, method: str, topics: list[str]) -> dict[str, float]:
    async def run() -> dict[str, float]:
        _, _, floor = await gather_watched([asyncio.sleep(0.01) for _ in topics])
        handles, opening, opening_stall = await gather_watched(
            list(map(getattr(client, f"{method}_async"), topics)))
        confirmed, closing, closing_stall = await gather_watched(
            [handle.close_async() for handle in handles])
        assert all(confirmed)
        return {"open": opening, "its longest stall": opening_stall, "close": closing,
                "the longest stall then": closing_stall, "that of as many sleeps": floor}

    return asyncio.run(run())


def measure_opening(zookeeper: str | None) -> None:
    for style, work in {"wait=False": open_plainly, "asyncio.gather": open_with_asyncio}.items():
        for method in ("publisher", "subscribe"):
            runs = []
            for _ in range(OPENING_ROUNDS):
                prefix = f"bench/{uuid.uuid4().hex}"
                with tanist.Client(zookeeper) as client:
                    client.status()  # It has found the leader.
                    runs.append(work(client, method, [f"{prefix}/{n}" for n in range(TOPICS)]))
            medians = (f"{name} {statistics.median(run[name] for run in runs) * 1000:,.0f} ms"
                       for name in runs[0])
            print(f"{TOPICS:,} times {method}, with {style}: {', '.join(medians)}")


def main() -> None:
    parts = {"messages": measure_messages, "opening": measure_opening}
    parser = argparse.ArgumentParser(description="Measure the Python module beside C++.")
    parser.add_argument("zookeeper", nargs="?")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.zookeeper)


if __name__ == "__main__":
    main()
