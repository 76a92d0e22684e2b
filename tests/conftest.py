"""A real cluster, for the pytest suites. Its programs come from $TANIST_BUILD_DIR/bin."""

import os
import random
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from optional import BUILD

REPOSITORY = Path(__file__).resolve().parents[1]

# As in deploy/cluster/ports.cpp, since CTest runs the C++ suites beside these.
PORT_BASES = range(12_000, 32_000, 100)
PORTS_PER_CLUSTER = 100


def pytest_terminal_summary(terminalreporter):
    """Tells tests/run what was skipped, and why."""
    with open(os.environ.get("TANIST_SKIP_LOG", os.devnull), "a") as log:
        for report in terminalreporter.stats.get("skipped", []):
            file = terminalreporter.config.rootpath / report.fspath
            reason = report.longrepr[2].removeprefix("Skipped: ")
            print(f"{os.path.relpath(file, REPOSITORY)}: {reason}", file=log, flush=True)


def pytest_sessionfinish(session):
    """A suite of which nothing ran has not passed: 77 is CTest's code for a skip."""
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    is_clean = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if is_clean and "skipped" in outcomes and "passed" not in outcomes:
        session.exitstatus = 77


def hold_port(port):
    """A socket that listens there, or None if the port is taken."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return None


def is_free(port):
    held = hold_port(port)
    if held:
        held.close()
    return held is not None


def reserve_ports():
    """The first of 100 free ports, and a socket on the last that tells others they are taken."""
    for base in random.SystemRandom().sample(PORT_BASES, len(PORT_BASES)):
        last = base + PORTS_PER_CLUSTER - 1
        marker = hold_port(last)
        if marker and all(map(is_free, range(base, last))):
            return base, marker
        if marker:
            marker.close()
    raise RuntimeError(f"there are no {PORTS_PER_CLUSTER} free ports in a row")


class Cluster:
    """Three brokers and a ZooKeeper, run by tanist-cluster."""

    def __init__(self, folder, port_base):
        self.bin = BUILD / "bin"
        self.folder = folder
        self.port_base = port_base
        self.zookeeper = f"127.0.0.1:{port_base}"
        self.spare_ports = range(port_base + 50, port_base + PORTS_PER_CLUSTER - 1)

    def run(self, subcommand, *arguments):
        """Runs tanist-cluster on this cluster, and returns what it printed."""
        command = [self.bin / "tanist-cluster", subcommand, "--dir", self.folder, *arguments]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, f"tanist-cluster {subcommand}: {done.stderr}"
        return done.stdout

    def kill_leader(self):
        """Sends it SIGKILL, and returns its id."""
        return int(self.run("kill", "leader"))

    def heal(self):
        """Starts or resumes whatever is down, and waits until every broker can vote."""
        self.run("up", "--detach", "--port-base", self.port_base)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Shared by all tests, and healed after each that uses it."""
    port_base, marker = reserve_ports()
    with marker:
        shared = Cluster(tmp_path_factory.mktemp("cluster"), port_base)
        shared.heal()
        yield shared
        shared.run("down")
    for large in [*shared.folder.rglob("*.pack"), *shared.folder.rglob("[0-9]*.log")]:
        large.unlink()  # pytest keeps the folder for a while, and only the processes' logs help.


@pytest.fixture(autouse=True)
def heal_afterwards(request):
    used = request.getfixturevalue("cluster") if "cluster" in request.fixturenames else None
    yield
    if used:
        used.heal()


@pytest.fixture
def topic():
    return f"test/{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def wait_until():
    """`wait_until(condition)` returns the condition's first true value, or fails the test."""

    def wait(condition, timeout=30):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
            time.sleep(0.01)
        return value

    return wait
