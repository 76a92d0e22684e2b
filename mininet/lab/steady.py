"""The experiments in which nothing goes wrong."""

import time

from .cluster import Cluster
from .laboratory import Laboratory
from .results import Run
from .topology import BUILT_IN, Topology

FLOOD_BYTES = 2_000_000


def paced(lab: Laboratory, cluster: Cluster, case: str, size: int = 100,
          publishers: int | None = None, subscribers: int | None = None) -> Run:
    with lab.traffic(cluster, shared=True, size=size, publishers=publishers,
                     subscribers=subscribers) as traffic:
        traffic.feed(lab.settings.rate or light_rate(cluster.network.topology, traffic.size))
        time.sleep(lab.settings.sized(5, 1))
        return traffic.finish(lab.experiment, case)


def light_rate(topology: Topology, size: int, most: int = 100) -> int:
    """A rate at which the leader's copies fill a fifth of the narrowest link, so no queue grows."""
    widths = [topology.shape_of(link).bandwidth_mbit or 1000 for link in topology.links()]
    takers = len(topology.hosts("sub") + topology.hosts("broker")) - 1
    copies = len(topology.hosts("pub")) * takers
    return max(1, min(most, int(min(widths) * 125_000 / 5 / copies / size)))


def latency(lab: Laboratory) -> None:
    """Varies one thing at a time, from the chosen topology or the star."""
    settings = lab.settings
    base = settings.layout()
    with lab.cluster(base) as cluster:
        lab.record(paced(lab, cluster, f"topology {base.name}"))
        for size in [] if settings.size else settings.sized([1000, 10_000, 100_000], [10_000]):
            lab.record(paced(lab, cluster, f"size {size:,} B", size))

    others = [] if settings.topology else settings.sized(["linear", "tree", "wan"], ["wan"])
    variants = {f"topology {name}": settings.layout(BUILT_IN[name]) for name in others}
    for delay in [] if "delay_ms" in settings.shape else settings.sized([2, 5, 10], [5]):
        if delay != base.default.delay_ms:
            variants[f"delay {delay} ms"] = base.shaped(delay_ms=delay)
    for case, topology in variants.items():
        with lab.cluster(topology) as cluster:
            lab.record(paced(lab, cluster, case))


def scale(lab: Laboratory) -> None:
    """Varies the publishers with one subscriber, and the subscribers with one publisher."""
    settings = lab.settings
    counts = settings.sized([1, 2, 4, 8, 16], [1, 4])
    pubs, subs = ([settings.hosts[kind]] if kind in settings.hosts else counts
                  for kind in ("pub", "sub"))
    pairs = [(pub, subs[0]) for pub in pubs] + [(pubs[0], sub) for sub in subs[1:]]
    with lab.cluster(settings.layout().with_hosts(pub=pubs[-1], sub=subs[-1])) as cluster:
        for pub, sub in pairs:
            clients = f"{pub} pub, {sub} sub"
            lab.record(paced(lab, cluster, f"paced, {clients}", publishers=pub, subscribers=sub))
            with lab.traffic(cluster, shared=True, publishers=pub, subscribers=sub) as traffic:
                traffic.flood(max(pub, FLOOD_BYTES // settings.sized(1, 4) // traffic.size))
                lab.record(traffic.finish(lab.experiment, f"flood, {clients}"))


def history(lab: Laboratory) -> None:
    settings = lab.settings
    depths = settings.sized([1, 10, 100, 1000, 10_000, 100_000], [10, 1000, 10_000])
    depths = [depth for depth in depths if depth * (settings.size or 100) <= 100_000_000] or [1]
    with lab.cluster(settings.layout()) as cluster:
        with lab.traffic(cluster, shared=True, subscribers=0) as traffic:
            traffic.flood(depths[-1])
            end = traffic.close_publishers()
            for depth in depths:
                traffic.subscribe(cluster.network.topology.hosts("sub"), "--last", str(depth))
                lab.record(traffic.finish(lab.experiment, f"last {depth:,}", end - depth))
