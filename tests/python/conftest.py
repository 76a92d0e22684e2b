import os
import signal
import subprocess
import sys
import textwrap

import pytest

import tanist


@pytest.fixture
def errors():
    """What has gone to the client's on_error. A test that expects any takes them out."""
    reported = []
    yield reported
    assert reported == []


@pytest.fixture
def client(cluster, errors):
    with tanist.Client(cluster.zookeeper, on_error=errors.append) as connected:
        yield connected


class Program(subprocess.Popen):
    def say(self, line):
        print(line, file=self.stdin, flush=True)

    def hear(self):
        return self.stdout.readline().strip()

    def outcome(self):
        """Its exit code, and the rest of its stdout and stderr."""
        out, err = self.communicate(timeout=20)
        return self.returncode, out, err


@pytest.fixture
def program(cluster, topic):
    """Starts a Python program that knows `tanist`, `TOPIC` and, as its default, the cluster."""
    started = []

    def start(source, topic=topic):
        prelude = f"import contextlib, os, sys, threading, time, tanist\nTOPIC = {topic!r}\n"
        started.append(Program(
            [sys.executable, "-u", "-c", prelude + textwrap.dedent(source)], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            env={**os.environ, "TANIST_ZOOKEEPER": cluster.zookeeper},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
