"""What experiments work with: clusters on demand, and a place for their results."""

import math
import shutil
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

from .cluster import Cluster
from .network import Network
from .options import Settings
from .results import Row, Run, link_row
from .topology import Topology
from .traffic import Traffic


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def describe(topology: Topology) -> str:
    def spread(field: str) -> str:
        values = [getattr(topology.shape_of(link), field) for link in topology.links()]
        if field == "bandwidth_mbit":
            values = [value or math.inf for value in values]
        low, high = (f"{value:g}".replace("inf", "any") for value in (min(values), max(values)))
        return low if low == high else f"{low} to {high}"

    return (f"{topology.name}: {len(topology.all_hosts())} hosts; links of "
            f"{spread('bandwidth_mbit')} Mbit/s, {spread('delay_ms')} ms and "
            f"{spread('loss_percent')}% loss")


class Laboratory:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self.settings = settings
        self.experiment = settings.experiment
        self.runs: list[Run] = []
        self.links: list[Row] = []
        self.logs: dict[str, str] = {}  # By file name.
        self._scratch = scratch

    @contextmanager
    def cluster(self, topology: Topology) -> Iterator[Cluster]:
        say(f"  starting a cluster on {describe(topology)}")
        key: Row = {"experiment": self.experiment, "topology": topology.name,
                    "first_run": len(self.runs) + 1}
        with ExitStack() as cleanup:
            scratch = Path(tempfile.mkdtemp(dir=self._scratch))
            cleanup.callback(shutil.rmtree, scratch)
            cleanup.callback(self._keep_logs, scratch, f"from-run-{key['first_run']}")
            network = Network(topology, cleanup)
            self.links += [link_row(key, measured) for measured in network.check_links()]
            yield Cluster(network, self.settings.broker_flags, scratch, cleanup)

    @contextmanager
    def traffic(self, cluster: Cluster, *, shared: bool, size: int = 100,
                publishers: int | None = None, subscribers: int | None = None,
                way: type[Traffic] = Traffic) -> Iterator[Traffic]:
        """Clients that are connected, and have yet to send: by default, one on every host."""
        topology = cluster.network.topology
        with way(cluster, self.settings.size or size, shared) as traffic:
            traffic.subscribe(topology.hosts("sub")[:subscribers])
            traffic.claim(topology.hosts("pub")[:publishers])
            yield traffic

    def record(self, run: Run, election: bool = False, takeover: bool = False) -> None:
        """With what the run's fault calls for."""
        self.runs.append(run.expecting(election=election, takeover=takeover))
        run.number = len(self.runs)
        times = {"p50": run.percentile_ms(50), "p99": run.percentile_ms(99),
                 "longest gap": run.max_gap_ms, "back after": run.back_ms}
        figures = ", ".join(
            [f"{name} {value:.1f} ms" for name, value in times.items() if value is not None]
            + [f"{run.count(kind)} {kind}(s)" for kind in ("election", "takeover")
               if run.count(kind)])
        verdict = "FAILED: " + "; ".join(run.complaints()) if run.complaints() else "ok"
        say(f"  {run.number:3} {run.case}: {run.received} received, {figures}: {verdict}")

    def _keep_logs(self, scratch: Path, prefix: str) -> None:
        for log in scratch.glob("broker*.log"):
            self.logs[f"{prefix}-{log.name}"] = log.read_text(errors="replace")
