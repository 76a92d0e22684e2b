"""Gives a link its bandwidth, delay and loss: with netem if the kernel has it, else without."""

import functools
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import LabError, UsageError
from .machine import SOCKETS
from .processes import call, end, start, wait_for
from .topology import Shape

FRAME_BYTES = 1514
LOWEST_MBIT = 0.1
QUEUE_MS = 50  # What a busy link holds before it drops, as a sensibly set up router would.


@functools.cache
def has_netem() -> bool:
    try:
        call("tc qdisc replace dev lo root netem delay 1ms".split())
        call("tc qdisc del dev lo root".split())
        return True
    except LabError:
        return False


def make_pair(first: str, second: str, shape: Shape, cleanup: ExitStack) -> None:
    """Makes two interfaces that are the ends of one wire."""
    if shape.delay_ms == 0 or has_netem():
        call(["ip", "link", "add", first, "type", "veth", "peer", "name", second])
        return

    # Each frame passes through wirefilter, which can hold only one of the taps by itself.
    Path("/proc/sys/net/unix/max_dgram_qlen").write_text("4096")  # Of this namespace only.
    hub = Path(tempfile.mkdtemp(dir=SOCKETS))
    for tap, command in [
            (first, ["vde_switch", "--hub", "--tap", first, "--sock", str(hub)]),
            (second, ["wirefilter", "-v", f"{hub}:tap://{second}", "-d", f"{shape.delay_ms:g}"])]:
        quiet = subprocess.DEVNULL
        cleanup.callback(end, start(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet))
        wait_for(f"{command[0]} to start",
                 lambda: Path("/sys/class/net", tap).exists() and (hub / "ctl").exists(), 10)


def shape_end(enter: list[str], interface: str, shape: Shape) -> None:
    """`enter` is the command that runs another in the interface's namespace."""
    if 0 < shape.bandwidth_mbit < LOWEST_MBIT:
        raise UsageError(f"bandwidth_mbit: {interface} has {shape.bandwidth_mbit:g}, and the "
                         f"lowest is {LOWEST_MBIT}")
    if shape == Shape(0, 0, 0):
        return
    # Otherwise TCP sends 64 KiB at a time, and loses and queues it as one packet.
    call([*enter, "ip", "link", "set", interface, "gso_max_segs", "1"])
    if queue := qdisc(shape, has_netem()):
        call([*enter, "tc", "qdisc", "add", "dev", interface, "root", *queue.split()])
    if shape.loss_percent > 0 and not has_netem():
        call([*enter, "nft", "-f", "-"], f"""
            table netdev loss {{
                chain {interface.replace("-", "_")} {{
                    type filter hook ingress device "{interface}" priority 0;
                    numgen random mod 1000000 < {round(shape.loss_percent * 10_000)} drop;
                }}
            }}""")


def qdisc(shape: Shape, netem: bool) -> str | None:
    bytes_per_ms = shape.bandwidth_mbit * 125
    if netem:
        # Its limit counts the frames that are being delayed as well as those that wait,
        # and must leave room for the pings that check the link.
        frames = int((bytes_per_ms or 1e6) * (shape.delay_ms + QUEUE_MS) / FRAME_BYTES) + 25
        rate = f" rate {shape.bandwidth_mbit:f}mbit" if shape.bandwidth_mbit else ""
        return f"netem limit {frames} delay {shape.delay_ms:f}ms loss {shape.loss_percent:f}%{rate}"
    if not shape.bandwidth_mbit:
        return None
    burst = max(int(bytes_per_ms), 2 * FRAME_BYTES)
    return f"tbf rate {shape.bandwidth_mbit:f}mbit burst {burst} latency {QUEUE_MS}ms"
