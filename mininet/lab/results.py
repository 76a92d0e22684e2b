"""What a run has measured, and the CSV files that say so."""

import csv
import math
import statistics
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple

from .audit import Audit, Delivery, Receipt, audit
from .link_check import Measurement
from .topology import Topology

Cell = str | float | None
Row = dict[str, Cell]

FIGURES = ("p50_ms p99_ms max_gap_ms messages_per_s deliveries_per_s cpu_percent back_ms "
           "back_round_trips fresh_ms fresh_round_trips").split()


class Event(NamedTuple):
    at_us: int
    kind: str  # fault, repair, election or takeover.
    detail: str


@dataclass
class Run:
    """One topic's traffic. Times are microseconds since 1970."""

    experiment: str
    case: str
    topology: Topology
    size: int
    rate: int  # From each publisher; 0 is as fast as it can.
    began_us: int
    receipts: dict[str, list[Receipt]]
    deliveries: dict[str, list[Delivery]]
    events: list[Event]
    first_offset: int = 0
    problems: list[str] = field(default_factory=list)  # Besides what the audit finds.
    number: int = 0
    cpu_percent: int | None = None  # Of the whole machine.
    placement: list[int] = field(default_factory=list)  # Each broker's readers, at the start.

    @cached_property
    def audit(self) -> Audit:
        return audit(self.receipts, self.deliveries, self.first_offset)

    def latency_ms(self, delivery: Delivery) -> float:
        """A late joiner waits only from when it joins."""
        return (delivery.received_us - max(delivery.sent_us, self.began_us)) / 1000

    @cached_property
    def latencies_ms(self) -> list[float]:
        return sorted(self.latency_ms(one) for got in self.deliveries.values() for one in got)

    def percentile_ms(self, percent: float) -> float | None:
        ranked = self.latencies_ms
        return ranked[math.ceil(len(ranked) * percent / 100) - 1] if ranked else None

    @cached_property
    def max_gap_ms(self) -> float | None:
        return max(((later.received_us - earlier.received_us) / 1000
                    for got in self.deliveries.values() for earlier, later in zip(got, got[1:])),
                   default=None)

    @property
    def duration_ms(self) -> float:
        ends = [got[-1].received_us for got in self.deliveries.values() if got]
        return self.since_start_ms(max(ends, default=self.began_us + 1))

    @property
    def received(self) -> int:
        return min(len(got) for got in self.deliveries.values())

    @property
    def messages_per_s(self) -> float:
        return self.received * 1000 / self.duration_ms

    @property
    def deliveries_per_s(self) -> float:
        return sum(map(len, self.deliveries.values())) * 1000 / self.duration_ms

    @property
    def back_ms(self) -> float | None:
        """From the first election until every subscriber has had a delivery."""
        return self._after_election_ms(lambda one: one.received_us)

    @property
    def fresh_ms(self) -> float | None:
        """Likewise for a message that was published after it, which needs the publisher too."""
        return self._after_election_ms(lambda one: one.sent_us)

    def _after_election_ms(self, time_of: Callable[[Delivery], int]) -> float | None:
        elected_us = next((event.at_us for event in self.events if event.kind == "election"), None)
        if elected_us is None:
            return None
        last_us = max(min((one.received_us for one in got if time_of(one) > elected_us),
                          default=math.inf) for got in self.deliveries.values())
        return (last_us - elected_us) / 1000 if last_us < math.inf else None

    def in_round_trips(self, time_ms: float | None) -> float | None:
        round_trip_ms = self.topology.round_trip_ms()
        return round(time_ms / round_trip_ms, 2) if time_ms is not None and round_trip_ms else None

    def since_start_ms(self, at_us: int) -> float:
        return (at_us - self.began_us) / 1000

    def count(self, kind: str) -> int:
        return sum(event.kind == kind for event in self.events)

    def expecting(self, *, election: bool, takeover: bool) -> "Run":
        """Each must happen, or must not. Only a lossy link can excuse a takeover: it may well
        silence an owner for longer than its lease."""
        topology = self.topology
        is_lossy = any(topology.shape_of(link).loss_percent for link in topology.links())
        for kind, wanted in {"election": election, "takeover": takeover}.items():
            if wanted and not self.count(kind):
                self.problems.append(f"the fault caused no {kind}")
            if self.count(kind) and not wanted and not (kind == "takeover" and is_lossy):
                self.problems.append(f"{self.count(kind)} needless {kind}(s)")
        return self

    def complaints(self) -> list[str]:
        return self.audit.complaints() + self.problems

    def key(self) -> Row:
        return {"experiment": self.experiment, "topology": self.topology.name, "run": self.number}

    def summary(self) -> Row:
        told = Counter(receipt.status for told in self.receipts.values() for receipt in told
                       if receipt.offset is None or receipt.offset >= self.first_offset)
        shape = self.topology.default
        return self.key() | {
            "case": self.case, "publishers": len(self.receipts),
            "subscribers": len(self.deliveries), "size_bytes": self.size,
            "rate_per_s": self.rate or None, "bandwidth_mbit": shape.bandwidth_mbit or None,
            "delay_ms": shape.delay_ms, "loss_percent": shape.loss_percent,
            "sent": told.total() - told["standby"], "committed": told["committed"],
            "standby": told["standby"], "received": self.received, **vars(self.audit),
            "p50_ms": self.percentile_ms(50), "p99_ms": self.percentile_ms(99),
            "max_gap_ms": self.max_gap_ms, "duration_ms": self.duration_ms,
            "messages_per_s": round(self.messages_per_s, 1), "elections": self.count("election"),
            "takeovers": self.count("takeover"), "problems": "; ".join(self.complaints()),
            "deliveries_per_s": round(self.deliveries_per_s, 1),
            "placement": " ".join(map(str, self.placement)), "cpu_percent": self.cpu_percent,
            "back_ms": self.back_ms, "back_round_trips": self.in_round_trips(self.back_ms),
            "fresh_ms": self.fresh_ms, "fresh_round_trips": self.in_round_trips(self.fresh_ms)}

    def message_rows(self) -> Iterator[Row]:
        key = self.key()
        for subscriber, got in self.deliveries.items():
            for one in got:
                yield key | {
                    "subscriber": subscriber, "publisher": one.publisher, "number": one.number,
                    "offset": one.offset, "size_bytes": one.size,
                    "sent_ms": self.since_start_ms(one.sent_us),
                    "received_ms": self.since_start_ms(one.received_us),
                    "latency_ms": self.latency_ms(one)}

    def event_rows(self) -> Iterator[Row]:
        for at_us, kind, detail in self.events:
            yield self.key() | {"time_ms": self.since_start_ms(at_us), "event": kind,
                                "detail": detail}


def by_case(runs: list[Run]) -> dict[str, list[Run]]:
    return {case: [run for run in runs if run.case == case]
            for case in dict.fromkeys(run.case for run in runs)}


def median_rows(runs: list[Run]) -> Iterator[Row]:
    """One for each case of each experiment."""
    for experiment in dict.fromkeys(run.experiment for run in runs):
        for case, alike in by_case([run for run in runs if run.experiment == experiment]).items():
            row: Row = {"experiment": experiment, "topology": alike[0].topology.name, "case": case,
                        "runs": len(alike)}
            summaries = [run.summary() for run in alike]
            for column in FIGURES:
                known = [cell for summary in summaries
                         if isinstance(cell := summary[column], (int, float))]
                row[column] = statistics.median(known) if known else None
            yield row


def link_row(key: Row, measured: Measurement) -> Row:
    return key | {"link": measured.link, "delay_ms": measured.asked.delay_ms,
                  "measured_delay_ms": round(measured.delay_ms, 3),
                  "loss_percent": measured.asked.loss_percent,
                  "measured_loss_percent": round(measured.loss_percent, 2), "pings": measured.pings}


def as_text(cell: Cell) -> Cell:
    """A spreadsheet would run some text as a formula, even within quotes."""
    is_risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_risky else cell


def write_csv(path: Path, rows: Iterable[Row], columns_if_empty: Iterable[str] = ()) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        is_empty = True
        for row in rows:
            if is_empty:
                writer.writerow(row)
            is_empty = False
            writer.writerow(map(as_text, row.values()))
        if is_empty:
            writer.writerow(columns_if_empty)


def write_tables(out: Path, runs: list[Run], links: list[Row]) -> None:
    write_csv(out / "summary.csv", (run.summary() for run in runs))
    write_csv(out / "medians.csv", median_rows(runs))
    write_csv(out / "messages.csv", (row for run in runs for row in run.message_rows()))
    write_csv(out / "events.csv", (row for run in runs for row in run.event_rows()),
              ["experiment", "topology", "run", "time_ms", "event", "detail"])
    write_csv(out / "links.csv", links)
