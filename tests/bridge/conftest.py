"""Real bridges, and stock pyzmq sockets as the programs on the other side."""

import itertools
import json
import os
import signal
import subprocess

import pytest
import zmq

PATIENCE_S = 30


class Bridge:
    """A running `tanist bridge --json`."""

    def __init__(self, command, environment, stem):
        self.stdout, self.stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            self.process = subprocess.Popen(command, env=environment, stdout=stdout, stderr=stderr)

    def events(self, kind=None):
        events = map(json.loads, self.stdout.read_text().split("\n")[:-1])
        return [event for event in events if kind in (None, event["event"])]

    def roles(self):
        return [event["role"] for event in self.events("role")]

    def notices(self):
        return self.stderr.read_text()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE_S)


@pytest.fixture
def environment(cluster):
    path = f"{cluster.bin}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "TANIST_ZOOKEEPER": cluster.zookeeper, "PATH": path}


@pytest.fixture
def tanist(environment):
    """Runs the client to its end, and requires that exit code."""

    def run(*arguments, stdin="", code=0):
        done = subprocess.run(["tanist", *map(str, arguments)], env=environment, input=stdin,
                              capture_output=True, text=True, timeout=PATIENCE_S)
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture
def history(tanist):
    """What a native subscriber sees: one field of each message, or all."""

    def read(topic, field=None):
        lines = tanist("history", topic, "--json").stdout.splitlines()
        return [message[field] if field else message for message in map(json.loads, lines)]

    return read


@pytest.fixture
def bridge(environment, tmp_path, wait_until):
    """Starts one, and returns once it is ready. One that outlives its test must stop cleanly."""
    started = []

    def start(*arguments):
        command = ["tanist", "bridge", *map(str, arguments), "--json"]
        new = Bridge(command, environment, tmp_path / f"bridge-{len(started)}")
        started.append(new)
        wait_until(lambda: new.events() or new.process.poll() is not None)
        assert new.events()[:1] == [{"event": "ready"}], new.notices()
        return new

    yield start
    left = [each for each in started if each.process.returncode is None]
    try:
        for each in left:
            assert each.stop() == 0, each.notices()
    finally:
        for each in left:
            each.process.kill()


@pytest.fixture(scope="session")
def new_endpoint(cluster):
    ports = itertools.cycle(cluster.spare_ports)
    return lambda: f"tcp://127.0.0.1:{next(ports)}"


@pytest.fixture
def endpoint(new_endpoint):
    return new_endpoint()


@pytest.fixture
def peer(wait_until):
    """Makes a socket that is bound or connected, and whose waits fail rather than hang."""
    context = zmq.Context()
    sockets = []

    def try_to_bind(socket, endpoint):
        try:
            socket.bind(endpoint)
            return True
        except zmq.ZMQError:  # ZeroMQ closes the last socket there in the background.
            return False

    def make(kind, side, endpoint, **options):
        socket = context.socket(kind)
        sockets.append(socket)
        defaults = {"linger": 0, "rcvtimeo": PATIENCE_S * 1000, "sndtimeo": PATIENCE_S * 1000}
        if kind == zmq.SUB:
            defaults["subscribe"] = b""
        for name, value in {**defaults, **options}.items():
            setattr(socket, name, value)
        if side == "bind":
            wait_until(lambda: try_to_bind(socket, endpoint))
        else:
            socket.connect(endpoint)
        return socket

    yield make
    context.destroy(linger=0)


@pytest.fixture
def broadcaster(peer):
    """A PUB sender whose messages reach the bridge: XPUB is PUB, but shows the subscription."""

    def make(side, endpoint):
        socket = peer(zmq.XPUB, side, endpoint)
        assert socket.recv().startswith(b"\x01")
        return socket

    return make
