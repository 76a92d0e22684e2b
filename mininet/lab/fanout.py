"""Whether more brokers deliver more, when each one's link is the limit."""

import itertools

from .cluster import Cluster
from .laboratory import Laboratory
from .results import Run
from .traffic import Traffic

# The leader also sends a copy to each follower. So of R readers, five brokers can serve only about
# (R + 2) / (R / 5 + 4) times as fast as the leader of three: 4.4 times for 120.
READERS = 120
BANDWIDTH_MBIT = 20  # At 50, the five brokers' traffic takes nearly all of two cores.
SIZE = 10_000
FLOOD_BYTES = 200_000


def flood(lab: Laboratory, cluster: Cluster, read_from: str) -> Run:
    settings = lab.settings
    topology = cluster.network.topology
    readers = settings.hosts.get("sub", settings.sized(READERS, 15))
    hosts = list(itertools.islice(itertools.cycle(topology.hosts("sub")), readers))
    with Traffic(cluster, settings.size or SIZE, shared=True) as traffic:
        traffic.subscribe(hosts, "--read-from", read_from)
        traffic.claim(topology.hosts("pub"))
        placement = cluster.await_placement(readers)
        traffic.restart_clock()
        traffic.flood(max(len(traffic.publishers), FLOOD_BYTES // traffic.size))
        run = traffic.finish(lab.experiment, f"{read_from} of {len(cluster.brokers)} brokers")
    run.placement = placement
    cluster.await_placement(0)  # Or the next run's readers would be placed around these.
    return run


def fanout(lab: Laboratory) -> None:
    """All the brokers are voters."""
    settings = lab.settings
    limited = settings.layout().limited_at(
        "broker", settings.shape.get("bandwidth_mbit", BANDWIDTH_MBIT))
    for brokers, sources in {3: ["leader", "any"], 5: ["any"]}.items():
        with lab.cluster(limited.with_hosts(broker=brokers)) as cluster:
            for read_from in sources * settings.sized(5, 1):
                lab.record(flood(lab, cluster, read_from))
