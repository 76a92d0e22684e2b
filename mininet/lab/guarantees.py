"""What each guarantee costs: one feed is sent by plain ZeroMQ, relayed, and stored."""

import sys
import time

from .laboratory import Laboratory
from .steady import light_rate
from .traffic import Traffic

SIZE = 1000  # With smaller messages, the speed of pyzmq would limit the direct flood.
FLOOD_BYTES = 10_000_000  # It fits a broker's relay buffer, so none of it may be missed.


class Direct(Traffic):
    """The subscribers connect to the first publisher, and the cluster stands idle."""

    def publisher_command(self, host: str, flag: str) -> list[str]:
        return self._command(host, "pub", str(len(self.subscribers)))

    def subscriber_command(self, host: str, *flags: str) -> list[str]:
        return self._command(host, "sub", "pub1")

    def _command(self, host: str, side: str, argument: str) -> list[str]:
        network = self.cluster.network
        return [*network.enter(host), sys.executable, "-BPm", "lab.direct", side,
                f"tcp://{network.address('pub1')}:5555", argument]


class Relayed(Traffic):
    def publisher_command(self, host: str, flag: str) -> list[str]:
        # What waits for a slow link for longer than the lease would be dropped.
        return [*super().publisher_command(host, flag), "--relay", "--lease", "30s"]


WAYS = {"direct": Direct, "relayed": Relayed, "stored": Traffic}


def guarantees(lab: Laboratory) -> None:
    """The ways take turns, so that a busy moment of the machine is not held against one."""
    settings = lab.settings
    topology = settings.layout().with_hosts(pub=1)
    with lab.cluster(topology) as cluster:
        for _ in range(settings.sized(5, 1)):
            for name, way in WAYS.items():
                with lab.traffic(cluster, shared=False, size=SIZE, way=way) as traffic:
                    traffic.feed(settings.rate or light_rate(topology, traffic.size, 500))
                    time.sleep(settings.sized(2, 0.5))
                    lab.record(traffic.finish(lab.experiment, f"paced, {name}"))
                with lab.traffic(cluster, shared=False, size=SIZE, way=way) as traffic:
                    traffic.flood(max(1, FLOOD_BYTES // settings.sized(1, 10) // traffic.size))
                    lab.record(traffic.finish(lab.experiment, f"flood, {name}"))
