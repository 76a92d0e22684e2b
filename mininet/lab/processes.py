"""Starting programs, and waiting for things."""

import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Sequence

from . import LabError

PATIENCE_S = 60.0

Process = subprocess.Popen[bytes]


def wait_for(what: str, condition: Callable[[], object], patience_s: float = PATIENCE_S) -> None:
    deadline = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"waited {patience_s:.0f} s in vain for {what}")
        time.sleep(0.02)


def now_us() -> int:
    """All hosts share this clock, so one-way times are exact."""
    return time.time_ns() // 1000


def cpu_ticks() -> tuple[int, int]:
    """The machine's busy time and its whole time so far, over all cores."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    idle, waiting_for_disk = ticks[3:5]
    return sum(ticks) - idle - waiting_for_disk, sum(ticks)


def start(command: Sequence[str], **streams: Any) -> Process:
    """In a session of its own, so that Ctrl-C reaches only the laboratory."""
    streams.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen(command, start_new_session=True, **streams)


def call(command: Sequence[str], text: str = "") -> str:
    """Fails loudly, which Mininet's own `cmd` does not."""
    done = subprocess.run(command, input=text, text=True, capture_output=True,
                          start_new_session=True)
    if done.returncode != 0:
        raise LabError(f"'{' '.join(command)}' failed: {last_line(done.stderr)}")
    return done.stdout


def end(process: Process) -> None:
    process.kill()
    process.wait()


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
