"""ZooKeeper and the brokers, each on its host."""

import json
import os
import re
import signal
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

from . import LabError, UsageError
from .network import Network
from .processes import Process, call, end, last_line, start, wait_for
from .results import Event

DEBIAN_JARS = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar"
JAVA = ("java -Xms16m -Xmx128m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData "
        "-Djava.net.preferIPv4Stack=true -Dzookeeper.jmx.log4j.disable=true").split()

# A node gives up on a silent leader after syncLimit ticks, and until then no broker is elected.
ZOOKEEPER_SETTINGS = ("clientPort=2181 tickTime=100 initLimit=100 syncLimit=15 maxClientCnxns=0 "
                      "maxSessionTimeout=60000 preAllocSize=1024 admin.enableServer=false").split()


class Cluster:
    def __init__(self, network: Network, broker_flags: list[str], scratch: Path,
                 cleanup: ExitStack) -> None:
        self.network = network
        self.scratch = scratch
        self.brokers = network.topology.hosts("broker")
        self.zookeepers = network.topology.hosts("zk")
        self.zookeeper = ",".join(f"{network.address(host)}:2181" for host in self.zookeepers)
        self._broker_flags = broker_flags
        self._processes: dict[str, Process] = {}
        cleanup.callback(self._stop)
        for host in self.zookeepers + self.brokers:
            self.start(host)
        self.wait_until_well()

    def start(self, host: str) -> None:
        """Leaves a running one alone."""
        if host in self._processes:
            return
        command = self._broker(host) if host in self.brokers else self._zookeeper(host)
        with self.log(host).open("ab") as log:
            self._processes[host] = start(self.network.enter(host) + command,
                                          stdout=log, stderr=log)

    def kill(self, host: str) -> None:
        if host in self._processes:
            end(self._processes.pop(host))

    def freeze(self, host: str) -> None:
        self._signal(host, signal.SIGSTOP)

    def thaw(self, host: str) -> None:
        self._signal(host, signal.SIGCONT)

    def log(self, host: str) -> Path:
        return self.scratch / f"{host}.log"

    def tanist(self, host: str, *arguments: str) -> list[str]:
        return [*self.network.enter(host), "tanist", *arguments, "--json", "-z", self.zookeeper]

    def status(self) -> Any:
        return json.loads(call(self.tanist("sub1", "status", "--timeout", "10s")))

    def leader(self) -> str:
        return f"broker{self.status()['leader']}"

    def await_placement(self, subscriptions: int) -> list[int]:
        """Waits until the leader knows of just so many, and returns each broker's share."""
        shares: list[int] = []

        def is_complete() -> bool:
            shares[:] = [broker["subscriptions"] or 0 for broker in self.status()["brokers"]]
            return sum(shares) == subscriptions

        wait_for(f"the brokers to have {subscriptions} subscriptions", is_complete)
        return shares

    def last_elected(self) -> str:
        """From the logs, which is quicker than asking across a long link."""
        return max(self.elections()).detail.split()[0]

    def wait_until_well(self) -> None:
        def is_well() -> bool:
            self.check_processes()
            try:
                status = json.loads(call(self.tanist("sub1", "status", "--timeout", "5s")))
            except LabError:
                return False
            return all(broker["role"] in ("leader", "follower") for broker in status["brokers"])

        wait_for("every broker to be ready", is_well)

    def check_processes(self) -> None:
        for host, process in self._processes.items():
            if process.poll() is not None:
                raise (UsageError if process.returncode == 2 else LabError)(
                    f"{host} has stopped by itself: "
                    + last_line(self.log(host).read_text(errors="replace")))

    def elections(self) -> list[Event]:
        """As the winners have logged them."""
        return [Event(round(datetime.fromisoformat(at).timestamp() * 1e6), "election",
                      f"{host} leads epoch {epoch}")
                for host in self.brokers
                for at, epoch in re.findall(r"(?m)^(\S+ \S+) info: leading epoch (\d+)",
                                            self.log(host).read_text(errors="replace"))]

    def _signal(self, host: str, number: int) -> None:
        if host in self._processes:
            self._processes[host].send_signal(number)

    def _broker(self, host: str) -> list[str]:
        return ["tanistd", "--id", str(self.brokers.index(host) + 1),
                "--voters", ",".join(str(number + 1) for number in range(len(self.brokers))),
                "--zookeeper", self.zookeeper, "--data-dir", str(self.scratch / host),
                "--listen", f"{self.network.address(host)}:7001", "--startup-timeout", "1m",
                "--insecure", *self._broker_flags]

    def _zookeeper(self, host: str) -> list[str]:
        folder = self.scratch / host
        folder.mkdir(exist_ok=True)
        (folder / "myid").write_text(f"{self.zookeepers.index(host) + 1}\n")
        settings = [f"dataDir={folder}", *ZOOKEEPER_SETTINGS]
        if len(self.zookeepers) > 1:
            settings += [f"server.{number}={self.network.address(node)}:2888:3888"
                         for number, node in enumerate(self.zookeepers, 1)]
        (folder / "zoo.cfg").write_text("\n".join(settings) + "\n")
        # A host has no name server, and Java would look up each peer's name.
        return [*JAVA, "-Djdk.net.hosts.file=/etc/hosts",
                "-cp", os.environ.get("TANIST_ZOOKEEPER_CLASSPATH", DEBIAN_JARS),
                "org.apache.zookeeper.server.quorum.QuorumPeerMain", str(folder / "zoo.cfg")]

    def _stop(self) -> None:
        for host in list(self._processes):
            self.kill(host)
