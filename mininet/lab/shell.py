"""Mininet's prompt on a running cluster, with some commands for faults."""

import os
import signal
import sys
from pathlib import Path
from typing import Callable

from mininet.cli import CLI
from mininet.log import setLogLevel

from . import LabError
from .cluster import Cluster
from .laboratory import Laboratory
from .options import Settings

HINTS = """
The cluster is running on: {hosts}. Things to type:

  pub1 tanist pub sports Lakers Spurs    run a program on a host
  sub1 tanist history sports
  sub1 tanist status
  kill leader        start broker1       also freeze and thaw; any broker or zk
  cut leader         cut broker1 zk1     cut a host from all others, or from one
  heal                                   end every cut
  pub1 ping -c 3 sub1                    'help' lists Mininet's own commands
  exit

Logs: {logs}
"""


class Shell(CLI):
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._servers = cluster.brokers + cluster.zookeepers
        # Mininet hands whatever is typed ahead to the running program, which would eat a script.
        keys = sys.stdin if sys.stdin.isatty() else open(os.pipe()[0])
        super().__init__(cluster.network.net, stdin=keys)

    def initReadline(self) -> None:
        """Mininet's would keep a history file in root's home."""

    def do_kill(self, line: str) -> None:
        """kill HOST: SIGKILL the broker or ZooKeeper node there. HOST may be 'leader'."""
        self._act(line, self._servers, self._cluster.kill)

    def do_start(self, line: str) -> None:
        """start HOST: start it again."""
        self._act(line, self._servers, self._cluster.start)

    def do_freeze(self, line: str) -> None:
        """freeze HOST: SIGSTOP it."""
        self._act(line, self._servers, self._cluster.freeze)

    def do_thaw(self, line: str) -> None:
        """thaw HOST: SIGCONT it."""
        self._act(line, self._servers, self._cluster.thaw)

    def do_cut(self, line: str) -> None:
        """cut HOST [HOST...]: drop the packets between the first and the others, or all others."""
        network = self._cluster.network
        self._act(line, network.topology.all_hosts(), lambda first, *others: (
            network.cut([first], [*others]) if others else network.isolate(first)), most=None)

    def do_heal(self, line: str) -> None:
        """heal: end every cut."""
        self._cluster.network.heal()

    def _act(self, line: str, known: list[str], action: Callable[..., None],
             most: int | None = 1) -> None:
        try:
            hosts = [self._cluster.leader() if word == "leader" else word for word in line.split()]
            if not hosts or hosts[:most] != hosts or not set(hosts) <= set(known):
                raise LabError("name one of: leader, " + ", ".join(known))
            action(*hosts)
            print(" ".join(hosts))
        except LabError as error:
            print(error)


def run(settings: Settings, scratch: Path) -> int:
    with Laboratory(settings, scratch).cluster(settings.layout(pub=2)) as cluster:
        network = cluster.network
        for host in network.topology.all_hosts():
            network.net[host].cmd(f"export TANIST_ZOOKEEPER={cluster.zookeeper}")
        print(HINTS.format(hosts=", ".join(network.topology.all_hosts()), logs=cluster.scratch))
        # At the prompt, Ctrl-C stops only the command that is running.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for stop in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, lambda number, _: os._exit(128 + number))
        setLogLevel("output")
        Shell(cluster)
    return 0
