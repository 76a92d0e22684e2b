"""The medians and the targets, as text."""

from typing import Iterator

from .plan import FLOORS, RATE, SYSTEMS, TARGETS, WORKS, Metric, Target
from .runs import Run, medians


def amount(value: float) -> str:
    """With three digits that count."""
    if value >= 999_500:
        return f"{value / 1e6:.3g} M"
    return f"{value / 1e3:.3g} k" if value >= 9_995 else f"{float(f'{value:.3g}'):,g}"


def peer_wins(metric: Metric, figures: dict[str, float], peer: str) -> bool:
    if peer in FLOORS or peer.startswith("tanist") or "tanist" not in figures:
        return False
    ours, theirs = figures["tanist"], figures[peer]
    return theirs > ours if metric.more_is_better else theirs < ours


def share_read(runs: list[Run], work: str, system: str) -> float:
    own = [run for run in runs if (run.work, run.system) == (work, system)]
    return sum(run.received for run in own) / sum(run.sent for run in own)


def median_lines(runs: list[Run]) -> Iterator[str]:
    for name, work in WORKS.items():
        for metric in work.metrics:
            figures = medians(runs, name, metric)
            if figures:
                yield f"\n{work.title} ({metric.unit})"
            for system, figure in figures.items():
                line = f"  {SYSTEMS[system]:<22}{amount(figure):>9}"
                if work.may_skip and metric is RATE:
                    line += f"   (read {share_read(runs, name, system):.0%} of those written)"
                if system != "tanist" and "tanist" in figures and figure > 0:
                    line += f"   Tanist: {amount(figures['tanist'] / figure)}×"
                yield line + (", the peer wins" if peer_wins(metric, figures, system) else "")


def verdict(runs: list[Run], target: Target) -> str | None:
    """Nothing if one of its two sides has not been measured."""
    figure = medians(runs, target.work, target.metric).get(target.system)
    base, suffix = 1.0, ""
    if target.peer:
        base = medians(runs, target.peer_work or target.work, target.metric).get(target.peer, 0)
        suffix = f"× {target.peer_work or SYSTEMS[target.peer]}"
    if figure is None or not base:
        return None
    reached = figure / base
    is_met = reached >= target.bound if target.metric.more_is_better else reached <= target.bound
    sides = {(target.work, target.system), (target.peer_work or target.work, target.peer)}
    is_flawed = any(run.flaws for run in runs if (run.work, run.system) in sides)
    word = "FLAWED" if is_flawed else "met" if is_met else "MISSED"
    side = "at least" if target.metric.more_is_better else "at most"
    subject = "" if target.system == "tanist" else f"{SYSTEMS[target.system]}: "
    return (f"  {word:<7}{subject}{WORKS[target.work].title} ({target.metric.unit}): "
            f"{amount(reached)}{suffix}; wanted {side} {amount(target.bound)}")


def summary(runs: list[Run]) -> str:
    sections = {
        "Targets": [line for target in TARGETS if (line := verdict(runs, target))],
        "Flawed runs": [f"  {run.work}, {run.system}, round {run.round}: {run.flaws}"
                        for run in runs if run.flaws],
        "Versions": sorted({f"  {run.version}" for run in runs
                            if run.version and run.system != "floor"})}
    lines = list(median_lines(runs))
    for heading, section in sections.items():
        if section:
            lines += [f"\n{heading}", *section]
    return "\n".join(lines)
