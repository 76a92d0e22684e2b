"""What a bridge costs while it dials senders that are absent, and how long one that comes waits.

    /usr/bin/python3 tests/bench/idle_bridge.py build/bin/tanist

It needs a cluster, at $TANIST_ZOOKEEPER or the default address.
"""

import argparse
import os
import socket
import statistics
import subprocess
import time
from pathlib import Path

import zmq

SETTLING_S = 3
MEASURING_S = 5
RETURNS = 10


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def refusing_port() -> socket.socket:
    """Bound, so that nothing else takes it, but not listening."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder


def wait_of_sender(kind: str, holder: socket.socket) -> float:
    port = holder.getsockname()[1]
    holder.close()
    with zmq.Context() as context, context.socket(zmq.REQ if kind == "rep" else zmq.XPUB) as sender:
        sender.rcvtimeo = sender.sndtimeo = 10_000
        began = time.monotonic()
        sender.bind(f"tcp://127.0.0.1:{port}")
        if kind == "rep":
            sender.send(b"back")
        sender.recv()  # The reply, or the bridge's subscription.
        return time.monotonic() - began


def measure(program: str, kind: str, senders: int) -> str:
    holders = [refusing_port() for _ in range(senders)]
    command = [program, "bridge", "in", "bench/idle", "--socket", kind,
               *(f"--connect={holder.getsockname()[1]}" for holder in holders)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as bridge:
        try:
            time.sleep(SETTLING_S)
            before = cpu_seconds(bridge.pid)
            time.sleep(MEASURING_S)
            share = (cpu_seconds(bridge.pid) - before) / MEASURING_S
            waits = [wait_of_sender(kind, holder) for holder in holders[:RETURNS]]
        finally:
            bridge.terminate()
    return (f"{kind}, {senders} absent: {share:.1%} of a core; a sender waits "
            f"{statistics.mean(waits):.2f} s (worst {max(waits):.2f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of tanist")
    parser.add_argument("--senders", type=int, default=256)
    flags = parser.parse_args()
    for socket_kind in ("rep", "sub"):
        print(measure(flags.program, socket_kind, flags.senders), flush=True)
