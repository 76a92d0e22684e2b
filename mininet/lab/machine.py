"""Gets this machine ready, and keeps the laboratory from changing it."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Callable, Iterator

from . import LabError

CHECKOUT = Path(__file__).resolve().parents[2]
PROGRAMS = CHECKOUT / os.environ.get("TANIST_BUILD_DIR", "build") / "bin"

SOCKETS = "/run/lock"  # A socket's path must be short. The laboratory has its own mount there.

CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET = 0x20000, 0x20000000, 0x40000000
PR_SET_PDEATHSIG = 1
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def invoking_user() -> tuple[int, int]:
    """Whoever typed sudo should own what is built and written."""
    return int(os.environ.get("SUDO_UID", 0)), int(os.environ.get("SUDO_GID", 0))


@contextmanager
def as_invoking_user() -> Iterator[None]:
    user, group = invoking_user()
    os.setegid(group)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(os.getuid())
        os.setegid(os.getgid())


def prepare() -> None:
    if os.geteuid() != 0:
        raise LabError("Mininet needs root: run this with sudo")
    if subprocess.run([CHECKOUT / "deploy/setup", "build", "mininet"]).returncode != 0:
        raise LabError("cannot install what the laboratory needs")
    if not all((PROGRAMS / program).exists() for program in ("tanist", "tanistd")):
        print("Building Tanist", file=sys.stderr)
        user, group = invoking_user()
        build = subprocess.run([CHECKOUT / "deploy/build", "-DTANIST_TESTS=OFF"], user=user,
                               group=group, env=os.environ | {"CCACHE_DISABLE": "1"})
        if build.returncode != 0:
            raise LabError("the build failed")
    os.environ["PATH"] = f"{PROGRAMS}:{os.environ['PATH']}:/usr/sbin:/sbin"


def isolated(work: Callable[[Path], int]) -> int:
    """Calls `work` with a scratch folder, as the first process of new network, mount and process
    namespaces. However that ends, the kernel ends all that it started, and removes its links."""
    libc = ctypes.CDLL(None, use_errno=True)
    with tempfile.TemporaryDirectory(prefix="tanist-lab-") as scratch:
        if libc.unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET) != 0:
            raise LabError("Mininet needs root, with the right to make namespaces: "
                           + os.strerror(ctypes.get_errno()))
        child = os.fork()
        if child == 0:
            libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            os._exit(_first_process(work, Path(scratch)))
        for stop in STOP_SIGNALS:
            signal.signal(stop, lambda number, _: os.kill(child, number))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        for stop in STOP_SIGNALS:
            signal.signal(stop, signal.SIG_IGN)
    return code if code >= 0 else 128 - code


def _interrupt(number: int, frame: FrameType | None) -> None:
    # A terminal's Ctrl-C comes twice: once directly, and once from the parent.
    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt


def _first_process(work: Callable[[Path], int], scratch: Path) -> int:
    try:
        for stop in STOP_SIGNALS:
            signal.signal(stop, _interrupt)
        for mount in ("--make-rprivate /", "-t proc proc /proc", "-t sysfs sysfs /sys",
                      f"-t tmpfs tmpfs {SOCKETS}"):
            subprocess.run(["mount", "--no-mtab", *mount.split()], check=True)
        os.environ["MPLCONFIGDIR"] = str(scratch / "matplotlib")
        return work(scratch)
    except BaseException:  # It must never return into the parent's code.
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
