"""The command line."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping, TypeVar

from . import UsageError, topology_file
from .topology import BUILT_IN, MOST_CLIENTS, SHAPE_LIMITS, ShapeChanges, Topology

T = TypeVar("T")

EXPERIMENTS = {
    "latency": "Publish to delivery, against topology, link delay and message size",
    "scale": "Latency and throughput, against the numbers of publishers and subscribers",
    "history": "Time for a late joiner to get its history, against depth",
    "takeover": "The gap when an owner closes, is killed or is cut off",
    "failover": "The gap when the leader is killed, frozen or cut off, and the clients' return",
    "partition": "The leader in a minority; one link cut; a one-way cut; ZooKeeper cut off",
    "lossy": "1% and 5% loss, and a large message on 10 Mbit/s links, with no false failover",
    "fanout": "Delivery to many readers from the leader, and from any of three or five brokers",
    "guarantees": "Latency and throughput of one feed: by direct ZeroMQ, relayed, and stored",
}
COMMANDS = EXPERIMENTS | {"all": "Every experiment", "shell": "A cluster at Mininet's prompt"}

SMALLEST_MESSAGE = 10  # It begins with its number.
BYTES = {"": 1, "B": 1, "kB": 1000, "KB": 1000, "KiB": 1 << 10, "MB": 10**6, "MiB": 1 << 20}


@dataclass(frozen=True)
class Settings:
    """What is None or missing was not given, and is left to the experiment."""

    experiment: str
    out: Path
    quick: bool
    topology: Topology | None
    shape: ShapeChanges
    hosts: Mapping[str, int]
    size: int | None
    rate: int | None
    broker_flags: list[str]

    def sized(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def layout(self, topology: Topology | None = None, **hosts: int) -> Topology:
        """The chosen topology, with the user's options. `hosts` count unless those say more."""
        chosen = topology or self.topology or BUILT_IN["star"]
        counts = {kind: 1 for kind in ("pub", "sub") if chosen in BUILT_IN.values()}
        for kind, count in hosts.items():
            counts[kind] = max(count, counts.get(kind, len(chosen.places[kind])))
        for kind, count in self.hosts.items():
            counts[kind] = max(count, hosts.get(kind, 1))
        return chosen.with_hosts(**counts).shaped(**self.shape)


def _quantity(low: float, high: float, units: Mapping[str, float], unit: str,
              whole: bool = False) -> Callable[[str], float]:
    def parse(text: str) -> float:
        match = re.fullmatch(r"([0-9]+|[0-9]*\.[0-9]+) ?(.*)", text)
        value = float(match[1]) * units[match[2]] if match and match[2] in units else -1
        if not low <= value <= high or (whole and value != int(value)):
            raise argparse.ArgumentTypeError(f"{text!r} is not from {low} to {high}{unit}")
        return int(value) if value == int(value) else value
    return parse


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "mininet/run", formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False,
        description="Run Tanist on an emulated network, and write CSV, plots and a report. "
                    "Needs root.\n\n" + "\n".join(f"  {k:10} {v}" for k, v in COMMANDS.items()),
        epilog="An option that you give is held fixed; an experiment varies only the others.\n"
               "Flags after -- go to every tanistd.\n\n"
               "example: sudo mininet/run failover --topology wan --out results")
    add = parser.add_argument
    add("experiment", choices=COMMANDS, metavar="EXPERIMENT")
    add("--topology", metavar="NAME", help=", ".join(BUILT_IN) + ", or a JSON file (default star)")
    add("--out", metavar="DIR", type=Path, help="(default results/EXPERIMENT)")
    add("--quick", action="store_true", help="fewer and shorter runs")
    clients = _quantity(1, MOST_CLIENTS, {"": 1}, "", whole=True)
    add("--publishers", metavar="N", dest="pub", type=clients, help="each on a host of its own")
    add("--subscribers", metavar="N", dest="sub", type=clients, help="likewise")
    add("--bandwidth", metavar="MBIT", dest="bandwidth_mbit",
        type=_quantity(*SHAPE_LIMITS["bandwidth_mbit"], {"": 1, "Mbit": 1, "mbit": 1}, " Mbit/s"),
        help="of each link, in Mbit/s; 0 is unlimited (default 100)")
    add("--delay", metavar="MS", dest="delay_ms",
        type=_quantity(*SHAPE_LIMITS["delay_ms"], {"": 1, "ms": 1, "s": 1000}, " ms"),
        help="of each link, one way (default 0; 20 on wan)")
    add("--loss", metavar="PERCENT", dest="loss_percent",
        type=_quantity(*SHAPE_LIMITS["loss_percent"], {"": 1, "%": 1}, " percent"),
        help="of each link, in each direction (default 0)")
    add("--size", metavar="BYTES", help="of a message (default 100)",
        type=_quantity(SMALLEST_MESSAGE, 16 << 20, BYTES, " bytes", whole=True))
    add("--rate", metavar="N", type=_quantity(1, 10_000, {"": 1}, "", whole=True),
        help="messages a second from each publisher")
    return parser


def _topology(name: str) -> Topology:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if not Path(name).exists():
        raise UsageError(f"--topology {name!r} is neither a file nor one of {', '.join(BUILT_IN)}")
    return topology_file.load(Path(name))


def parse(arguments: list[str]) -> Settings:
    ours = arguments.index("--") if "--" in arguments else len(arguments)
    flags = _parser().parse_args(arguments[:ours])
    given = {key: value for key, value in vars(flags).items() if value is not None}
    return Settings(
        experiment=flags.experiment, out=flags.out or Path("results", flags.experiment),
        quick=flags.quick, topology=None if flags.topology is None else _topology(flags.topology),
        shape={key: given[key] for key in SHAPE_LIMITS if key in given},
        hosts={key: given[key] for key in ("pub", "sub") if key in given},
        size=flags.size, rate=flags.rate, broker_flags=arguments[ours + 1:])
