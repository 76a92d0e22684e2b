#!/usr/bin/python3 -B
"""Measures what a feed of 1,000 messages a second notices while its cluster changes."""

import argparse
import contextlib
import csv
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
NEW = Path(os.environ.get("TANIST_BUILD_DIR", REPOSITORY / "build")).resolve() / "bin"
RATE = 1000


class Cluster:
    def __init__(self, folder: Path, port_base: int) -> None:
        self.folder = folder
        self.port_base = port_base
        self.zookeeper = f"127.0.0.1:{port_base}"

    def command(self, release: Path, subcommand: str, *arguments: object) -> list[str]:
        parts = release / "tanist-cluster", subcommand, "--dir", self.folder / "data", *arguments
        return list(map(str, parts))

    def control(self, release: Path, subcommand: str, *arguments: object) -> str:
        return subprocess.check_output(self.command(release, subcommand, *arguments), text=True,
                                       stderr=subprocess.DEVNULL)

    def up(self, release: Path) -> None:
        self.control(release, "up", "--detach", "--port-base", self.port_base)

    def tanist(self, release: Path, *arguments: object) -> list[str]:
        return list(map(str, [release / "tanist", *arguments, "-z", self.zookeeper]))

    def leader(self) -> int:
        status = subprocess.check_output(self.tanist(NEW, "status", "--json"))
        return int(json.loads(status)["leader"])

    def replace(self, broker: int, release: Path) -> None:
        def process() -> dict[str, int]:
            return dict(json.loads(self.control(NEW, "status", "--json"))["brokers"][broker - 1])

        os.kill(process()["pid"], signal.SIGTERM)
        while process()["running"]:
            time.sleep(0.05)
        self.control(release, "start", broker)
        self.up(NEW)

    def feed(self, release: Path, seconds: int,
             meanwhile: Callable[[], object] = lambda: None) -> list[dict[str, str]]:
        """The rows of `tanist bench`, which fails if a message is lost or repeated."""
        table = self.folder / "feed.csv"
        command = self.tanist(release, "bench", "--rate", RATE, "--messages", RATE * seconds,
                              "--csv", table)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as bench:
            time.sleep(1)
            meanwhile()
            if bench.poll() is not None or bench.wait() != 0:
                raise SystemExit("the feed has failed, or has ended too early")
        with table.open() as rows:
            return list(csv.DictReader(rows))


@contextlib.contextmanager
def running(release: Path, port_base: int) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="tanist-") as folder:
        cluster = Cluster(Path(folder), port_base)
        cluster.up(release)
        try:
            yield cluster
        finally:
            cluster.control(NEW, "down")


def longest_pause_ms(rows: list[dict[str, str]]) -> float:
    times = [int(row["received_us"]) for row in rows]
    return max(later - earlier for earlier, later in zip(times, times[1:])) / 1000


def p99_ms(rows: list[dict[str, str]]) -> float:
    return sorted(int(row["latency_us"]) for row in rows)[len(rows) * 99 // 100] / 1000


def measure_upgrade(port_base: int) -> None:
    old = Path(subprocess.check_output(REPOSITORY / "tests/upgrade/build-0.1", text=True).strip())
    with running(old, port_base) as cluster:
        def upgrade() -> None:
            waiting = {1, 2, 3}
            while waiting:  # The leader first, for the most handovers.
                broker = cluster.leader() if cluster.leader() in waiting else min(waiting)
                waiting.remove(broker)
                cluster.replace(broker, NEW)
            broker = cluster.leader()
            for release in old, NEW:
                cluster.replace(broker, release)
            subprocess.check_output(cluster.tanist(NEW, "upgrade"))
            cluster.replace(cluster.leader(), NEW)

        usual, during = cluster.feed(old, 15), cluster.feed(old, 15, upgrade)
    print(f"upgrade: the longest pause is {longest_pause_ms(during):.0f} ms, "
          f"and {longest_pause_ms(usual):.0f} ms without one")


def measure_copy(port_base: int, gigabytes: int) -> None:
    with running(NEW, port_base) as cluster:
        subprocess.check_output(cluster.tanist(NEW, "topic", "set", "old", "--keep-bytes",
                                               "unlimited"))
        with subprocess.Popen(cluster.tanist(NEW, "pub", "old"), stdin=subprocess.PIPE) as filler:
            assert filler.stdin
            filler.stdin.writelines([(b"x" * 1000 + b"\n") * 1000] * (1000 * gigabytes))
        os.sync()
        cluster.feed(NEW, 5)  # Until the compactions are over.

        before = cluster.feed(NEW, 20)
        during: list[dict[str, str]] = []
        began = time.monotonic()
        with subprocess.Popen(cluster.command(NEW, "add", "--learner"), stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as adding:
            while adding.poll() is None:
                during += cluster.feed(NEW, 3)
        if filler.returncode != 0 or adding.returncode != 0:
            raise SystemExit("the history could not be made, or the learner not added")
        took = time.monotonic() - began
        after = cluster.feed(NEW, 20)
    print(f"learner: {gigabytes} GB in at most {took:.0f} s; p99 is {p99_ms(during):.1f} ms, "
          f"which is {p99_ms(during) / p99_ms(before):.1f} times "
          f"the {p99_ms(before):.1f} ms before; "
          f"afterwards it is {p99_ms(after):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["upgrade", "learner"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gigabytes", type=int, default=2, help="that the learner copies")
    parser.add_argument("--port-base", type=int, default=11_000, help="the first of 100 free ports")
    flags = parser.parse_args()
    for _ in range(flags.rounds):
        if flags.work == "upgrade":
            measure_upgrade(flags.port_base)
        else:
            measure_copy(flags.port_base, flags.gigabytes)


if __name__ == "__main__":
    main()
