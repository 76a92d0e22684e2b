"""The flags, and the order of the runs."""

import argparse
import csv
import os
import signal
import sys
from pathlib import Path
from typing import Callable, Collection, Iterator

from .plan import SLOW_STARTER, SYSTEMS, WORKS
from .runs import COLUMNS, Run, measure
from .table import amount, summary


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return text.split(",")
    return parse


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tests/bench/compare", allow_abbrev=False,
        description="Install the peers, measure them and Tanist in turn on loopback, and write "
                    "results.csv and chart.png. Exits 1 if a run fails, or if Tanist loses, "
                    "repeats or reorders a message; a missed target is only reported.",
        epilog="Example: tests/bench/compare --only 100b,latency --systems tanist,nats --rounds 1")
    parser.add_argument("--quick", action="store_true",
                        help="one round, and 0.5 s of sending in a run rather than 2 s")
    parser.add_argument("--out", metavar="DIR", type=Path, default=Path("results/compare"),
                        help="where the files go (default results/compare)")
    parser.add_argument("--only", metavar="WORK[,..]", type=some_of(WORKS), default=WORKS,
                        help=", ".join(WORKS))
    parser.add_argument("--systems", metavar="NAME[,..]", type=some_of(SYSTEMS), default=SYSTEMS,
                        help=", ".join(SYSTEMS))
    parser.add_argument("--rounds", metavar="N", type=int, help="1 to 99 (default 5)")
    parser.add_argument("--programs", metavar="DIR", type=Path,
                        help="install and build nothing, and use the programs in DIR")
    parser.add_argument("--check-flags", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.rounds is None:
        flags.rounds = 1 if flags.quick else 5
    if not 1 <= flags.rounds <= 99:
        parser.error("--rounds must be from 1 to 99")
    if not any(schedule(flags)):
        parser.error("none of those systems does any of those works")
    return flags


def schedule(flags: argparse.Namespace) -> Iterator[tuple[str, str, int]]:
    """The systems take turns at a work, so that the machine's moods hit all of them alike."""
    for round_number in range(1, flags.rounds + 1):
        for name, work in WORKS.items():
            systems = [system for system in work.systems
                       if name in flags.only and system in flags.systems]
            for turn in range(len(systems)):  # Another one goes first in each round.
                yield systems[(turn + round_number - 1) % len(systems)], name, round_number


def make_runs(flags: argparse.Namespace) -> Iterator[Run]:
    sending_ms = 500 if flags.quick else 2000
    postponed = []
    for system, work, round_number in schedule(flags):
        if system == SLOW_STARTER:
            postponed.append((work, round_number))
        else:
            yield from measure(system, [(work, round_number)], sending_ms)
    if postponed:
        yield from measure(SLOW_STARTER, postponed, sending_ms)


def run_all(flags: argparse.Namespace) -> list[Run]:
    runs = []
    flags.out.mkdir(parents=True, exist_ok=True)
    (flags.out / "chart.png").unlink(missing_ok=True)
    with open(flags.out / "results.csv", "w", buffering=1, newline="") as file:
        rows = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        rows.writeheader()
        for run in make_runs(flags):
            runs.append(run)
            rows.writerow(run.row())
            said = [f"{amount(run.figures[metric.column])} {metric.unit}"
                    for metric in WORKS[run.work].metrics if not run.error] + [run.flaws]
            print(f"round {run.round}, {run.work}, {run.system}: {', '.join(filter(None, said))}",
                  file=sys.stderr)
    return runs


def main() -> int:
    flags = parse_flags()
    if flags.check_flags:
        return 0
    from .chart import draw  # Until now, matplotlib may not have been installed.

    if flags.programs:
        os.environ["PATH"] = f"{flags.programs.resolve()}:{os.environ['PATH']}"
    runs = run_all(flags)
    print(summary(runs))
    if not all(run.error for run in runs):
        draw(runs, flags.out / "chart.png")
        print(f"\nWrote results.csv and chart.png in {flags.out}")
    return int(any(run.error or (run.system.startswith("tanist") and run.flaws)
                   for run in runs))


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"compare: {error}")
