"""What the tests of this folder share: programs, and a cluster that they may ruin."""

import contextlib
import json
import subprocess

from conftest import Cluster, reserve_ports

PATIENCE_S = 60


class Machine:
    """A cluster that is not yet up, and the programs that a test starts beside it."""

    def __init__(self, folder, port_base):
        self.folder = folder
        self.cluster = Cluster(folder / "cluster", port_base)
        self.started = []

    def up(self, *flags):
        self.cluster.run("up", "--detach", "--port-base", self.cluster.port_base, *flags)

    def start(self, program, *arguments, cwd=None):
        """Its output goes to the files `out` and `err`."""
        stem = self.folder / f"{program}-{len(self.started)}"
        out, err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen([self.cluster.bin / program, *map(str, arguments)], cwd=cwd,
                                       stdin=subprocess.PIPE, stdout=stdout, stderr=stderr,
                                       bufsize=0)
        process.out, process.err = out, err
        self.started.append(process)
        return process

    def run(self, program, *arguments, code=0):
        process = self.start(program, *arguments)
        assert process.wait(PATIENCE_S) == code, process.err.read_text()
        return process


def events(process, kind=None):
    """What a program has printed with --json."""
    lines = map(json.loads, process.out.read_text().split("\n")[:-1])
    return [line for line in lines if kind in (None, line.get("event"))]


@contextlib.contextmanager
def new_machine(folder, monkeypatch):
    port_base, marker = reserve_ports()
    machine = Machine(folder, port_base)
    monkeypatch.setenv("TANIST_ZOOKEEPER", machine.cluster.zookeeper)
    with marker:
        try:
            yield machine
        finally:
            for process in machine.started:
                process.kill()
                process.wait()
            machine.start("tanist-cluster", "down", "--dir", machine.cluster.folder).wait()
