"""Runs experiments, and writes what they found."""

import tempfile
import time
from pathlib import Path

from . import LabError, UsageError, faults, machine, plots, report, results, steady
from .fanout import fanout
from .guarantees import guarantees
from .laboratory import Laboratory, say
from .options import EXPERIMENTS, Settings

PROCEDURES = {"latency": steady.latency, "scale": steady.scale, "history": steady.history,
              "takeover": faults.takeover, "failover": faults.failover,
              "partition": faults.partition, "lossy": faults.lossy, "fanout": fanout,
              "guarantees": guarantees}


def run(settings: Settings, scratch: Path) -> int:
    began = time.monotonic()
    names = list(EXPERIMENTS) if settings.experiment == "all" else [settings.experiment]
    lab = Laboratory(settings, scratch)
    with machine.as_invoking_user():
        try:
            settings.out.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=settings.out).close()
        except OSError as error:
            raise UsageError(f"--out {settings.out} is no folder that can be written to: "
                             f"{error.strerror}") from None
    try:
        for number, name in enumerate(names, 1):
            say(f"[{number}/{len(names)}] {name}: {EXPERIMENTS[name]}")
            lab.experiment = name
            PROCEDURES[name](lab)
    except (LabError, KeyboardInterrupt) as error:
        write(lab, f"The {lab.experiment} experiment did not finish: {str(error) or 'interrupted'}")
        raise
    write(lab, None)
    say(f"Done in {time.monotonic() - began:.0f} s")

    failed = [str(run.number) for run in lab.runs if run.complaints()]
    if failed:
        raise LabError(f"a promise was broken in run {', '.join(failed)}: see summary.csv")
    return 0


def write(lab: Laboratory, cut_short: str | None) -> None:
    """What has been measured is kept, however the work ended."""
    out = lab.settings.out
    with machine.as_invoking_user():
        if lab.logs:
            (out / "logs").mkdir(exist_ok=True)
        for name, text in lab.logs.items():
            (out / "logs" / name).write_text(text, encoding="utf-8")
        if not lab.runs:
            return
        results.write_tables(out, lab.runs, lab.links)
    figures = plots.draw(lab.runs)
    with machine.as_invoking_user():
        for figure in figures:
            (out / figure.file).write_bytes(figure.png)
        (out / "report.html").write_text(report.render(lab.runs, lab.links, figures, cut_short),
                                         encoding="utf-8")
    print(out / "report.html")
