"""The plots of each experiment, as PNG."""

import io
import statistics
import warnings
from typing import Any, Callable, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from .results import Run, by_case

Axes = Any

matplotlib.rcParams.update({
    "text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3, "font.size": 9,
    "axes.spines.top": False, "axes.spines.right": False, "figure.constrained_layout.use": True})

EVENT_STYLES = {"fault": ("tab:red", "-"), "repair": ("tab:green", "--"),
                "election": ("tab:purple", ":"), "takeover": ("tab:brown", "-.")}
LATENCY = "Publish to delivery (ms)"


class Plot(NamedTuple):
    experiment: str
    name: str
    png: bytes

    @property
    def file(self) -> str:
        return f"{self.experiment}-{self.name}.png"


def legend_beside(axes: Axes) -> None:
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)


def logarithmic(axes: Axes, which: str, base: int = 10) -> None:
    if getattr(axes.dataLim, f"{which}1") <= 0:
        return  # A run that was cut short, or that failed, may have left nothing to show.
    getattr(axes, f"set_{which}scale")("log", base=base)
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    if base == 10 and high < 200 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def cdf(runs: list[Run]) -> Figure:
    figure = Figure((8, 4))
    axes = figure.subplots()
    for number, (case, alike) in enumerate(by_case(runs).items()):
        ranked = sorted(latency for run in alike for latency in run.latencies_ms)
        if ranked:
            axes.step(ranked[:1] + ranked, [100 * n / len(ranked) for n in range(len(ranked) + 1)],
                      ["-", "--", ":"][number // 10 % 3], where="post", label=case)
    axes.set(xlabel=LATENCY, ylabel="Deliveries that took no longer (%)")
    logarithmic(axes, "x")
    legend_beside(axes)
    return figure


def timeline(runs: list[Run]) -> Figure:
    """Of each case, the run with the median gap, as its first subscriber saw it."""
    cases = by_case(runs)
    figure = Figure((8, 0.6 + 1.9 * len(cases)))
    for axes, alike in zip(figure.subplots(len(cases), squeeze=False)[:, 0], cases.values()):
        run = sorted(alike, key=lambda run: run.max_gap_ms or 0)[len(alike) // 2]
        got = next(iter(run.deliveries.values()))
        for publisher in run.receipts:
            own = [one for one in got if one.publisher == publisher]
            if own:
                axes.plot([run.since_start_ms(one.received_us) / 1000 for one in own],
                          [run.latency_ms(one) for one in own], ".",
                          markersize=2.5 if len(own) > 20 else 8, label=f"from {publisher}")
        for number, event in enumerate(run.events):
            colour, style = EVENT_STYLES[event.kind]
            axes.axvline(run.since_start_ms(event.at_us) / 1000, color=colour, linestyle=style,
                         linewidth=1, label=event.detail if number < 6 else None)
        gap = f": longest gap {run.max_gap_ms:,.0f} ms" if run.max_gap_ms else ""
        axes.set_title(f"{run.case}{gap}, {run.audit.lost} lost", loc="left", fontsize=10)
        axes.set(xlabel="Time of delivery (s)", ylabel="Latency (ms)")
        axes.set_xlim(left=0)
        logarithmic(axes, "y")
        legend_beside(axes)
    return figure


def bars(axes: Axes, runs: list[Run], label: str, value_of: Callable[[Run], float | None],
         caption: Callable[[float], str] | None = None) -> None:
    """A bar for the median of each case, and a dot for each run."""
    cases = by_case(runs)
    for row, alike in enumerate(cases.values()):
        values = [value_of(run) or 0 for run in alike]
        axes.barh(row, statistics.median(values), 0.6, color="lightsteelblue")
        axes.plot(values, [row] * len(values), "k.")
        if caption:
            axes.annotate(caption(statistics.median(values)), (max(values), row), (6, 0),
                          textcoords="offset points", va="center")
    axes.set_yticks(range(len(cases)), list(cases))
    axes.invert_yaxis()
    axes.set_xlabel(f"{label}: each run, and the median")
    if caption:
        axes.margins(x=0.3)


def gaps(runs: list[Run]) -> Figure:
    figure = Figure((8, 1.4 + 0.4 * len(by_case(runs))))
    axes = figure.subplots()
    bars(axes, runs, "Longest gap between deliveries (ms)", lambda run: run.max_gap_ms)
    logarithmic(axes, "x")
    axes.set_xlim(left=1 if axes.get_xscale() == "log" else 0)
    return figure


def returns(runs: list[Run]) -> Figure:
    def caption(time_ms: float) -> str:
        trips = runs[0].in_round_trips(time_ms)
        return f"{time_ms:,.0f} ms" + ("" if trips is None else f", {trips:.1f} round trips")

    figure = Figure((8, 4))
    top, bottom = figure.subplots(2, sharex=True)
    bars(top, runs, "From the election to the first delivery (ms)", lambda run: run.back_ms,
         caption)
    bars(bottom, runs, "To the first that was published after it (ms)", lambda run: run.fresh_ms,
         caption)
    return figure


def fanout_totals(runs: list[Run]) -> Figure:
    def megabits(run: Run) -> float:
        return run.deliveries_per_s * run.size * 8 / 1e6

    first = statistics.median(map(megabits, by_case(runs)[runs[0].case]))
    figure = Figure((8, 2.6))
    bars(figure.subplots(), runs, f"Payload to all {len(runs[0].deliveries)} readers (Mbit/s)",
         megabits, lambda total: f"{total:,.0f}: {total / first:.2f} times" if first else "")
    return figure


def guarantee_costs(runs: list[Run]) -> Figure:
    figure = Figure((8, 5.5))
    top, middle, bottom = figure.subplots(3)
    paced = [run for run in runs if run.rate]
    bars(top, paced, "p50 (ms)", lambda run: run.percentile_ms(50), "{:.2f}".format)
    bars(middle, paced, "p99 (ms)", lambda run: run.percentile_ms(99), "{:.2f}".format)
    bars(bottom, [run for run in runs if not run.rate], "Messages a second",
         lambda run: run.messages_per_s, "{:,.0f}".format)
    return figure


def against(axes: Axes, runs: list[Run], label: str, x_of: Callable[[Run], float | str]) -> None:
    for percent in (50, 99):
        xs = [x_of(run) for run in runs]
        axes.plot(xs, [run.percentile_ms(percent) for run in runs],
                  "o" if xs and isinstance(xs[0], str) else "o-", label=f"p{percent}")
    axes.set(xlabel=label, ylabel=LATENCY)
    axes.margins(0.1)
    axes.legend()


def latency_sweeps(runs: list[Run]) -> Figure:
    def varying(what: str, key: Callable[[Run], float]) -> list[Run]:
        return sorted([runs[0]] + [run for run in runs if run.case.startswith(what)], key=key)

    figure = Figure((9, 3.2))
    left, middle, right = figure.subplots(1, 3)
    against(left, [run for run in runs if run.case.startswith("topology")], "Topology",
            lambda run: run.topology.name)
    against(middle, varying("delay", lambda run: run.topology.default.delay_ms),
            "Delay of each link (ms)", lambda run: run.topology.default.delay_ms)
    against(right, varying("size", lambda run: run.size), "Message size (bytes)",
            lambda run: run.size)
    logarithmic(right, "x")
    for axes in (left, middle, right):
        logarithmic(axes, "y")
    return figure


def scale_sweeps(runs: list[Run]) -> Figure:
    counts: dict[str, Callable[[Run], int]] = {"Publishers": lambda run: len(run.receipts),
                                               "Subscribers": lambda run: len(run.deliveries)}
    figure = Figure((8, 5.5))
    columns = figure.subplots(2, 2).T
    for (top, bottom), (label, count), other in zip(columns, counts.items(),
                                                    reversed(counts.values())):
        sweep = [run for run in runs if other(run) == other(runs[0])]
        floods = [run for run in sweep if not run.rate]
        against(top, [run for run in sweep if run.rate], label, count)
        bottom.plot([count(run) for run in floods], [run.messages_per_s for run in floods], "o-")
        bottom.set(xlabel=label, ylabel="At each subscriber (messages/s)")
        for axes in (top, bottom):
            axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
            logarithmic(axes, "x", base=2)
    return figure


def history_depths(runs: list[Run]) -> Figure:
    figure = Figure((8, 3.5))
    axes = figure.subplots()
    axes.plot([run.received for run in runs], [run.duration_ms for run in runs], "o-")
    axes.set(xlabel="Depth of the history (messages)", ylabel="From start to last message (ms)")
    logarithmic(axes, "x")
    logarithmic(axes, "y")
    return figure


SUBJECTS: dict[str, dict[str, Callable[[list[Run]], Figure]]] = {
    "latency": {"sweeps": latency_sweeps}, "scale": {"sweeps": scale_sweeps},
    "history": {"depths": history_depths}, "takeover": {"gaps": gaps},
    "failover": {"gaps": gaps, "returns": returns}, "partition": {"gaps": gaps}, "lossy": {},
    "fanout": {"totals": fanout_totals}, "guarantees": {"costs": guarantee_costs}}


def draw(runs: list[Run]) -> list[Plot]:
    plots = []
    for experiment, subjects in SUBJECTS.items():
        own = [run for run in runs if run.experiment == experiment]
        if not own:
            continue
        has_faults = experiment in ("takeover", "failover", "partition", "lossy")
        wanted = ({"timeline": timeline} if has_faults else {}) | subjects | {"cdf": cdf}
        for name, plot in wanted.items():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # Such as a glyph that no font has.
                figure = plot(own)
                topologies = ", ".join(dict.fromkeys(run.topology.name for run in own))
                figure.suptitle(f"{experiment.capitalize()} on {topologies}")
                png = io.BytesIO()
                figure.savefig(png, format="png", dpi=110)
            plots.append(Plot(experiment, name, png.getvalue()))
    return plots
