"""One page that holds everything: its plots are inside it, and it has no scripts."""

import base64
import os
import platform
from datetime import datetime
from html import escape
from pathlib import Path

from .links import has_netem
from .options import EXPERIMENTS
from .plots import Plot
from .results import FIGURES, Cell, Row, Run, median_rows

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-size: 13px; margin: 1em 0 }
th, td { padding: 2px 8px; border-bottom: 1px solid #ddd; text-align: left }
.number { text-align: right } img { max-width: 100%; display: block; margin: 1.5em 0 }
.good { color: #176f2c } .bad { color: #b3261e; font-weight: bold }
"""
COLUMNS = ("run case topology sent received lost duplicated reordered p50_ms p99_ms max_gap_ms "
           "messages_per_s elections takeovers problems").split()


def _cell(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return f"<td>{escape(cell or '')}</td>"
    return f'<td class="number">{cell:,.{0 if isinstance(cell, int) else 2}f}</td>'


def _table(rows: list[Row], columns: list[str]) -> str:
    head = "".join(f"<th>{column}</th>" for column in columns)
    body = "".join("<tr>" + "".join(_cell(row[c]) for c in columns) + "</tr>\n" for row in rows)
    return f"<table><tr>{head}</tr>\n{body}</table>"


def _medians(runs: list[Run]) -> str:
    rows = list(median_rows(runs))
    known = [column for column in FIGURES if any(row[column] is not None for row in rows)]
    return "<p>The median of each case:</p>" + _table(rows, ["case", "runs", *known])


def _verdict(runs: list[Run]) -> str:
    failed = [run for run in runs if run.complaints()]
    if not failed:
        return (f'<p class="good">In {len(runs)} run(s), no committed message was lost, repeated '
                "or reordered.</p>")
    return "".join(f'<p class="bad">Run {run.number} failed: {escape("; ".join(run.complaints()))}'
                   "</p>" for run in failed)


def _setting() -> str:
    congestion = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    return escape(f"{datetime.now():%Y-%m-%d %H:%M}. Linux {platform.release()} with "
                  f"{os.cpu_count()} cores, which all hosts share, and TCP's {congestion}. Delay "
                  f"and loss by {'netem' if has_netem() else 'wirefilter and nftables'}.")


def render(runs: list[Run], links: list[Row], plots: list[Plot], cut_short: str | None) -> str:
    parts = ['<!DOCTYPE html><html lang="en"><meta charset="utf-8">',
             "<title>Tanist on Mininet</title>",
             f"<style>{STYLE}</style><h1>Tanist on Mininet</h1><p>{_setting()}</p>",
             f'<p class="bad">{escape(cut_short)}</p>' if cut_short else "", _verdict(runs)]
    for experiment in dict.fromkeys(run.experiment for run in runs):
        own = [run for run in runs if run.experiment == experiment]
        parts += [f"<h2>{experiment}</h2><p>{escape(EXPERIMENTS[experiment])}.</p>",
                  _table([run.summary() for run in own], COLUMNS), _medians(own)]
        parts += [f'<img alt="{plot.file}" src="data:image/png;base64,'
                  f'{base64.b64encode(plot.png).decode()}">'
                  for plot in plots if plot.experiment == experiment]
    parts += ["<details><summary>The links, as asked for and as measured</summary>",
              _table(links, list(links[0])), "</details></html>\n"]
    return "\n".join(parts)
