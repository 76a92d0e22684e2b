"""The experiments in which something goes wrong. Each has an owner and at least one standby."""

import time
from functools import partial
from typing import Callable

from . import UsageError
from .cluster import Cluster
from .laboratory import Laboratory
from .results import Run
from .steady import light_rate
from .topology import Topology
from .traffic import Traffic

Scenario = Callable[[Traffic], None]


def trial(lab: Laboratory, cluster: Cluster, case: str, scenario: Scenario, rate: int = 500) -> Run:
    """Plays `scenario` in the middle of steady traffic."""
    calm_s = lab.settings.sized(1, 0.25)
    with lab.traffic(cluster, shared=False) as traffic:
        traffic.feed(lab.settings.rate or light_rate(cluster.network.topology, traffic.size, rate))
        traffic.expect_flow("at the start")
        time.sleep(calm_s)
        scenario(traffic)
        cluster.wait_until_well()
        traffic.expect_flow("at the end")
        time.sleep(calm_s)
        return traffic.finish(lab.experiment, case)


def replicated_layout(lab: Laboratory) -> Topology:
    topology = lab.settings.layout(pub=2)
    if len(topology.hosts("broker")) == 1:
        raise UsageError(f"brokers: the {lab.experiment} experiment needs 3 or 5, not 1")
    return topology


def takeover(lab: Laboratory) -> None:
    def lose_owner(how: str, traffic: Traffic) -> None:
        owner, heir, *_ = traffic.publishers
        network = traffic.cluster.network
        faults: dict[str, Callable[[], None]] = {
            "closes": owner.close, "is killed": owner.kill,
            "is cut off": partial(network.isolate, owner.name)}
        traffic.cause("fault", f"{owner.name} {how}", faults[how])
        traffic.expect_flow("from the standby", heir.name)
        if how == "is cut off":
            traffic.cause("repair", f"{owner.name} is reachable", network.heal)
            traffic.expect_flow("from the owner again", owner.name)

    with lab.cluster(lab.settings.layout(pub=2)) as cluster:
        for how in ("closes", "is killed", "is cut off"):
            for _ in range(lab.settings.sized(5, 1)):
                run = trial(lab, cluster, f"owner {how}", partial(lose_owner, how))
                lab.record(run, takeover=True)


def failover(lab: Laboratory) -> None:
    def lose_leader(how: str, traffic: Traffic) -> None:
        cluster = traffic.cluster
        leader = cluster.last_elected()
        fault, repair = {
            "killed": (cluster.kill, cluster.start), "frozen": (cluster.freeze, cluster.thaw),
            "cut off": (cluster.network.isolate, lambda host: cluster.network.heal())}[how]
        traffic.cause("fault", f"{leader} is {how}", partial(fault, leader))
        traffic.expect_flow("through a new leader")
        time.sleep(0.4)
        traffic.cause("repair", f"{leader} is back", partial(repair, leader))

    with lab.cluster(replicated_layout(lab)) as cluster:
        for how in ("killed", "frozen", "cut off"):
            for _ in range(lab.settings.sized(5, 1)):
                run = trial(lab, cluster, f"leader {how}", partial(lose_leader, how))
                lab.record(run, election=True)


def _leader_in_minority(cluster: Cluster, leader: str, followers: list[str]) -> None:
    """It keeps its clients, and one ZooKeeper node if its site has one to spare."""
    switch_of = cluster.network.topology.switch_of
    beside = [node for node in cluster.zookeepers if switch_of(node) == switch_of(leader)]
    minority = [leader, *beside[:len(cluster.zookeepers) // 2]]
    cluster.network.cut(minority, followers + [z for z in cluster.zookeepers if z not in minority])


def _one_link(cluster: Cluster, leader: str, followers: list[str]) -> None:
    cluster.network.cut([leader], followers[:1])


def _one_way(cluster: Cluster, leader: str, followers: list[str]) -> None:
    cluster.network.block(senders=followers, receivers=[leader])


def _zookeeper_cut_off(cluster: Cluster, leader: str, followers: list[str]) -> None:
    for node in cluster.zookeepers:
        cluster.network.isolate(node)


# Each with whether it calls for an election.
PARTITIONS = {"leader in a minority": (_leader_in_minority, True),
              "one link cut": (_one_link, False),
              "one-way cut": (_one_way, True),
              "ZooKeeper cut off": (_zookeeper_cut_off, False)}


def partition(lab: Laboratory) -> None:
    def split(case: str, traffic: Traffic) -> None:
        cluster = traffic.cluster
        leader = cluster.last_elected()
        followers = [broker for broker in cluster.brokers if broker != leader]
        traffic.cause("fault", f"{case} ({leader} leads)",
                      partial(PARTITIONS[case][0], cluster, leader, followers))
        time.sleep(lab.settings.sized(7, 0.7))  # In full, well beyond ZooKeeper's sessions.
        traffic.expect_flow("during the partition")
        time.sleep(lab.settings.sized(1, 0.5))
        traffic.cause("repair", "healed", cluster.network.heal)

    with lab.cluster(replicated_layout(lab)) as cluster:
        for case, (_, elects) in PARTITIONS.items():
            lab.record(trial(lab, cluster, case, partial(split, case), rate=200), election=elects)


def lossy(lab: Laboratory) -> None:
    settings = lab.settings
    topology = settings.layout(pub=2)
    for loss in [topology.default.loss_percent] if "loss_percent" in settings.shape else [1, 5]:
        with lab.cluster(topology.shaped(loss_percent=loss)) as cluster:
            lab.record(trial(lab, cluster, f"{loss:g}% loss",
                             lambda traffic: time.sleep(settings.sized(30, 2)), rate=100))

    slow = topology.shaped(bandwidth_mbit=settings.shape.get("bandwidth_mbit", 10))
    with lab.cluster(slow) as cluster:
        with lab.traffic(cluster, shared=False) as traffic:
            mebibytes = settings.sized(16, 1)
            traffic.size = mebibytes << 20
            traffic.publishers[0].write(traffic.size)
            traffic.expect_receipt(traffic.publishers[0])
            case = f"{mebibytes} MiB at {slow.default.bandwidth_mbit:g} Mbit/s"
            lab.record(traffic.finish(lab.experiment, case))
