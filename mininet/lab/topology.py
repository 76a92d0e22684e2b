"""Where the hosts are, and what the links between them are like."""

from dataclasses import dataclass, field, replace
from typing import Mapping

# What a link can be asked for, from lowest to highest. A bandwidth of 0 is unlimited.
SHAPE_LIMITS = {"bandwidth_mbit": (0, 10_000), "delay_ms": (0, 500), "loss_percent": (0, 50)}
MOST_CLIENTS = 64

ShapeChanges = Mapping[str, float]


@dataclass(frozen=True)
class Shape:
    """Each holds for each direction."""

    bandwidth_mbit: float = 100
    delay_ms: float = 0
    loss_percent: float = 0


@dataclass(frozen=True)
class Link:
    """From a host or a switch to a switch. `own` is where it departs from the default shape."""

    start: str
    end: str
    own: ShapeChanges = field(default_factory=dict)


@dataclass(frozen=True)
class Place:
    switch: str
    own: ShapeChanges = field(default_factory=dict)


@dataclass(frozen=True)
class Topology:
    """Switches are s1, s2... and hosts are zk1, broker1, pub1, sub1..."""

    name: str
    switches: int
    trunks: list[Link]
    places: Mapping[str, list[Place]]  # By kind of host.
    default: Shape = Shape()

    def hosts(self, kind: str) -> list[str]:
        return [f"{kind}{number + 1}" for number in range(len(self.places[kind]))]

    def all_hosts(self) -> list[str]:
        return [host for kind in self.places for host in self.hosts(kind)]

    def links(self) -> list[Link]:
        return self.trunks + [Link(host, place.switch, place.own)
                              for kind, places in self.places.items()
                              for host, place in zip(self.hosts(kind), places)]

    def switch_of(self, host: str) -> str:
        return next(link.end for link in self.links() if link.start == host)

    def shape_of(self, link: Link) -> Shape:
        return replace(self.default, **link.own)

    def shaped(self, **changes: float) -> "Topology":
        return replace(self, default=replace(self.default, **changes))

    def limited_at(self, kind: str, bandwidth_mbit: float) -> "Topology":
        """Only the links of that kind of host have a limit on their bandwidth."""
        def own(known: ShapeChanges, is_limited: bool) -> ShapeChanges:
            return {**known, "bandwidth_mbit": bandwidth_mbit if is_limited else 0}

        return replace(
            self.shaped(bandwidth_mbit=bandwidth_mbit),
            trunks=[replace(trunk, own=own(trunk.own, False)) for trunk in self.trunks],
            places={each: [replace(place, own=own(place.own, each == kind)) for place in places]
                    for each, places in self.places.items()})

    def round_trip_ms(self) -> float:
        """The longest between two hosts, by the delays that were asked for."""
        links = self.links()

        def farthest_ms(node: str, came_by: Link | None) -> float:
            return max((self.shape_of(link).delay_ms
                        + farthest_ms(link.end if link.start == node else link.start, link)
                        for link in links
                        if link is not came_by and node in (link.start, link.end)), default=0)

        return 2 * max(farthest_ms(host, None) for host in self.all_hosts())

    def with_hosts(self, **counts: int) -> "Topology":
        """Hosts take the places of their kind in turn."""
        places = {kind: [known[number % len(known)]
                         for number in range(counts.get(kind, len(known)))]
                  for kind, known in self.places.items()}
        return replace(self, places=places)


def _on(*switches: int, own: ShapeChanges | None = None) -> list[Place]:
    return [Place(f"s{switch}", own or {}) for switch in switches]


def _trunks(*pairs: tuple[int, int]) -> list[Link]:
    return [Link(f"s{start}", f"s{end}") for start, end in pairs]


_IDEAL = {"bandwidth_mbit": 0, "delay_ms": 0, "loss_percent": 0}

BUILT_IN = {topology.name: topology for topology in [
    Topology("star", 1, [], {"zk": _on(1), "broker": _on(1, 1, 1), "pub": _on(1), "sub": _on(1)}),
    Topology("linear", 5, _trunks((1, 2), (2, 3), (3, 4), (4, 5)),
             {"zk": _on(3), "broker": _on(2, 3, 4), "pub": _on(1), "sub": _on(5)}),
    Topology("tree", 4, _trunks((2, 1), (3, 1), (4, 1)),
             {"zk": _on(1), "broker": _on(2, 3, 4), "pub": _on(2, 3, 4), "sub": _on(4, 3, 2)}),
    # Three sites around s4. Only the long links are shaped, and a round trip crosses four.
    Topology("wan", 4, _trunks((1, 4), (2, 4), (3, 4)),
             {"zk": _on(1, 2, 3, own=_IDEAL), "broker": _on(1, 2, 3, own=_IDEAL),
              "pub": _on(1, 2, 3, own=_IDEAL), "sub": _on(3, 2, 1, own=_IDEAL)},
             Shape(delay_ms=20)),
]}
