"""One run: making it, and its row in results.csv."""

import json
import os
import statistics
import subprocess
from dataclasses import dataclass, field

from .plan import METRICS, WORKS, Metric

COLUMNS = ["system", "version", "work", "round", "sent", "received", "lost", "repeated",
           "reordered", "seconds", *(metric.column for metric in METRICS), "error"]


@dataclass
class Run:
    system: str
    work: str
    round: int
    version: str = ""
    sent: int = 0
    received: int = 0
    repeated: int = 0
    reordered: int = 0
    figures: dict[str, float] = field(default_factory=dict)
    error: str = ""

    @property
    def lost(self) -> int:
        return self.sent - self.received

    @property
    def flaws(self) -> str:
        counts = {"lost": 0 if WORKS[self.work].may_skip else self.lost,
                  "repeated": self.repeated, "reordered": self.reordered}
        return self.error or ", ".join(f"{n:,} {what}" for what, n in counts.items() if n)

    def row(self) -> dict[str, object]:
        return ({column: getattr(self, column, "") for column in COLUMNS} |
                {column: round(value, 3) for column, value in self.figures.items()})


def measure(system: str, turns: list[tuple[str, int]], sending_ms: int) -> list[Run]:
    """Each turn is a work and the number of its round. One process makes them all."""
    works = ",".join(work for work, _ in turns)
    os.sync()  # Or the disk would still be busy with the run before.
    with subprocess.Popen(["tanist-measure", works, system, "--for", f"{sending_ms}ms"],
                          stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            output, _ = process.communicate()
        except KeyboardInterrupt:
            process.terminate()  # It ends its servers and deletes their folders.
            process.wait()
            raise
    outcomes = [json.loads(line) for line in output.splitlines()]
    if process.returncode != 0:  # If it has made every run, the last takes the blame.
        del outcomes[len(turns) - 1:]
    outcomes += [{"error": f"failed with status {process.returncode}"}] * len(turns)
    return [Run(system, work, round_number, **outcome)
            for (work, round_number), outcome in zip(turns, outcomes)]


def figures_of(runs: list[Run], work: str, system: str, metric: Metric) -> list[float]:
    return [run.figures[metric.column] for run in runs
            if (run.work, run.system) == (work, system) and not run.error]


def medians(runs: list[Run], work: str, metric: Metric) -> dict[str, float]:
    """Of each system that has been measured."""
    return {system: statistics.median(figures) for system in WORKS[work].systems
            if (figures := figures_of(runs, work, system, metric))}
