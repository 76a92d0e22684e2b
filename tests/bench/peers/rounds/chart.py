"""A panel of bars for each figure."""

import math
import os
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .plan import SYSTEMS, WORKS, Metric
from .runs import Run, figures_of, medians
from .table import amount, peer_wins

Axes = Any

TANIST, BEHIND, AHEAD = "tab:blue", "silver", "tab:orange"
MAX_COLUMNS = 3


def panel(axes: Axes, runs: list[Run], work: str, metric: Metric) -> None:
    figures = medians(runs, work, metric)
    each_run = [figures_of(runs, work, system, metric) for system in figures]
    for row, (system, median) in enumerate(figures.items()):
        colour = (TANIST if system.startswith("tanist") else
                  AHEAD if peer_wins(metric, figures, system) else BEHIND)
        axes.barh(row, median, 0.7, color=colour)
        axes.plot(each_run[row], [row] * len(each_run[row]), "k.", markersize=3)
        axes.annotate(amount(median), (max(each_run[row]), row), (5, 0),
                      textcoords="offset points", va="center", fontsize=9)
    better = "more" if metric.more_is_better else "less"
    axes.set_title(f"{WORKS[work].title}\n{metric.unit}; {better} is better", loc="left",
                   fontsize=10)
    axes.set_yticks(range(len(figures)), [SYSTEMS[system] for system in figures], fontsize=9)
    axes.set(xticks=[], xlim=(0, 1.25 * max(max(own) for own in each_run) or 1))
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw(runs: list[Run], file: Path) -> None:
    panels = [(name, metric) for name, work in WORKS.items() for metric in work.metrics
              if medians(runs, name, metric)]
    panels.sort(key=lambda subject: -len(WORKS[subject[0]].systems))  # Like heights share a row.
    columns = min(MAX_COLUMNS, len(panels))
    heights = [0.25 * len(WORKS[name].systems) for name, _ in panels[::columns]]
    figure = Figure((max(8, 4.3 * columns), 1.4 + sum(heights) + 0.65 * len(heights)),
                    layout="constrained")
    grid = figure.add_gridspec(math.ceil(len(panels) / columns), columns, height_ratios=heights)
    for place, (name, metric) in enumerate(panels):
        panel(figure.add_subplot(grid[place]), runs, name, metric)

    figure.suptitle(f"Tanist beside its peers, all on {len(os.sched_getaffinity(0))} cores: "
                    f"medians of rounds 1 to {max(run.round for run in runs)}\n"
                    "Tanist, the bare loop and RabbitMQ sync before they confirm. Core NATS and "
                    "relayed topics keep no copy.\n"
                    "Redis is in memory, and delivers before it replicates. Packed is by hand, "
                    "into 64 KiB.", fontsize=11)
    figure.get_layout_engine().set(rect=(0, 0.35 / figure.get_figheight(), 1,
                                         1 - 0.35 / figure.get_figheight()))
    figure.legend(loc="lower center", ncol=4, frameon=False, handles=[
        Patch(color=TANIST, label="Tanist"), Patch(color=AHEAD, label="a peer that wins"),
        Patch(color=BEHIND, label="another"),
        Line2D([], [], color="k", marker=".", linestyle="", label="one run")])
    figure.savefig(file, dpi=110)
