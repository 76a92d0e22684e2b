"""A topology, made real by Mininet."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Iterable

from mininet.link import Link as MininetLink
from mininet.net import Mininet
from mininet.nodelib import LinuxBridge

from . import LabError, link_check, links
from .processes import call, wait_for
from .topology import Link, Topology

Mininet.inited = True  # Or it would raise machine-wide limits.


class Prewired(MininetLink):
    """A link whose interfaces exist already."""

    @classmethod
    def makeIntfPair(cls, *arguments: Any, **options: Any) -> None:
        pass


class Bridge(LinuxBridge):
    @classmethod
    def setup(cls) -> None:
        """Mininet's warns of a firewall, which a new namespace does not have."""


class Network:
    """Switches have namespaces and addresses too, so that each link can be measured by itself."""

    def __init__(self, topology: Topology, cleanup: ExitStack) -> None:
        self.topology = topology
        self.switches = [f"s{number + 1}" for number in range(topology.switches)]
        self.nodes = topology.all_hosts() + self.switches
        self.net = Mininet(controller=None, switch=Bridge, link=Prewired, build=False)
        cleanup.callback(self._stop)
        self._blocked: set[str] = set()

        for host in topology.all_hosts():
            self.net.addHost(host, ip=f"{self.address(host)}/24", mac=self._mac(host))
        for switch in self.switches:
            self.net.addSwitch(switch, inNamespace=True)
        for link in topology.links():
            self._connect(link, cleanup)
        self.net.start()
        self._introduce()

    def address(self, node: str) -> str:
        return f"10.0.0.{self.nodes.index(node) + 1}"

    def enter(self, node: str) -> list[str]:
        """The command that runs another on `node`."""
        return ["mnexec", "-a", str(self.net[node].pid)]

    def check_links(self) -> list[link_check.Measurement]:
        def measure(link: Link) -> link_check.Measurement:
            return link_check.measure(f"{link.start}-{link.end}", self.topology.shape_of(link),
                                      self.enter(link.start), self.address(link.end))

        pool = ThreadPoolExecutor(16)
        try:
            measurements = list(pool.map(measure, self.topology.links()))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for the pings.
        for measurement in measurements:
            if complaint := measurement.complaint():
                raise LabError(complaint)
        return measurements

    def block(self, senders: Iterable[str], receivers: Iterable[str]) -> None:
        """Packets that way vanish without a word."""
        addresses = ", ".join(self.address(sender) for sender in senders)
        for receiver in receivers:
            self._blocked.add(receiver)
            call([*self.enter(receiver), "nft", "-f", "-"], f"""
                table ip cuts {{
                    chain input {{
                        type filter hook input priority 0;
                        ip saddr {{ {addresses} }} drop;
                    }}
                }}""")

    def cut(self, some: list[str], others: list[str]) -> None:
        self.block(others, some)
        self.block(some, others)

    def isolate(self, host: str) -> None:
        """In one step, so that the fault has one moment."""
        self._blocked.add(host)
        call([*self.enter(host), "nft", "-f", "-"], """
            table ip cuts {
                chain nothing_in { type filter hook input priority 0; policy drop; }
                chain nothing_out { type filter hook output priority 0; policy drop; }
            }""")

    def heal(self) -> None:
        while self._blocked:
            call([*self.enter(self._blocked.pop()), "nft", "delete table ip cuts"])

    def _mac(self, node: str) -> str:
        return f"02:00:00:00:00:{self.nodes.index(node) + 1:02x}"

    def _connect(self, link: Link, cleanup: ExitStack) -> None:
        shape = self.topology.shape_of(link)
        ends = {link.start: f"{link.start}-{link.end}", link.end: f"{link.end}-{link.start}"}
        links.make_pair(ends[link.start], ends[link.end], shape, cleanup)
        for node, interface in ends.items():
            call(["ip", "link", "set", interface, "netns", str(self.net[node].pid)])
            links.shape_end(self.enter(node), interface, shape)
        self.net.addLink(link.start, link.end, intfName1=ends[link.start], intfName2=ends[link.end],
                         addr1=self._mac(link.start) if link.start not in self.switches else None)

    def _introduce(self) -> None:
        """A lost ARP request costs a second, so every node is told of every other."""
        for node in self.nodes:
            device = node if node in self.switches else self.net[node].defaultIntf().name
            script = [f"link set {device} address {self._mac(node)}",
                      f"address replace {self.address(node)}/24 dev {device}"]
            script += [f"neigh replace {self.address(other)} lladdr {self._mac(other)} dev {device}"
                       for other in self.nodes if other != node]
            call([*self.enter(node), "ip", "-batch", "-"], "\n".join(script) + "\n")
        for switch in self.switches:
            wait_for(f"{switch} to forward", lambda: all(
                "state forwarding" in port
                for port in call([*self.enter(switch), "bridge", "link"]).splitlines()))

    def _stop(self) -> None:
        # The links go with the namespaces, and much faster than Mininet's `stop` removes them.
        for node in self.net.values():
            node.terminate()
