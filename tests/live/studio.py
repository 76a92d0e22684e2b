"""Running publishers and subscribers, and what their output must show."""

import contextlib
import json
import threading

import pytest
from monitoring.conftest import Site
from resizing.rig import own_cluster


@pytest.fixture(name="module_rig", scope="module")
def cluster_of_the_module(tmp_path_factory, wait_until):
    with own_cluster(tmp_path_factory.mktemp("live"), wait_until) as rig:
        yield rig


@pytest.fixture(name="rig")
def healed_cluster(module_rig):
    """Every broker is up, and no client of an earlier test is left."""
    module_rig.up()
    yield module_rig
    for program in module_rig.started:
        program.process.kill()
        program.process.wait()


class Source:
    """A running `tanist pub`, whose messages begin with their number."""

    def __init__(self, rig, topic, *flags, suffix=""):
        self.rig, self.suffix, self.sent = rig, suffix, 0
        self.program = rig.start("tanist", "pub", topic, "--json", *flags)
        rig.wait_until(self.role)

    def role(self):
        return next((event["role"] for event in reversed(self.program.events("role"))), None)

    def statuses(self):
        return [result["status"] for result in self.program.events("result")]

    def write(self):
        self.program.process.stdin.write(f"{self.sent} {self.suffix}\n".encode())
        self.sent += 1

    def send(self, count=1):
        """Returns their results."""
        for _ in range(count):
            self.write()
        self.rig.wait_until(lambda: len(self.statuses()) == self.sent)
        return self.statuses()[-count:]

    @contextlib.contextmanager
    def running(self):
        """Sends about 200 messages a second meanwhile."""
        stopping = threading.Event()

        def count():
            while not stopping.wait(0.005):
                self.write()

        thread = threading.Thread(target=count, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()

    def await_flow(self, *readers):
        """Until each has a message that is yet to be sent."""
        due = self.sent + 10
        self.rig.wait_until(lambda: all(max(numbers(reader), default=0) >= due
                                        for reader in readers))

    def await_last(self, *readers):
        self.rig.wait_until(lambda: all(self.sent - 1 in numbers(reader) for reader in readers))

    def close(self):
        """Returns its exit code."""
        self.program.process.stdin.close()
        return self.program.wait()


def numbers(reader):
    return [int(payload.split()[0]) for payload in reader.payloads()]


def checked_gaps(reader):
    """The gaps of a reader from offset 0. With its messages, they must cover each offset once."""
    due = 0
    for event in reader.events("message", "gap", "rewind", "deleted"):
        if event["event"] == "gap":
            assert event["from"] == due < event["to"]
            due = event["to"]
        else:
            assert (event["event"], event.get("offset")) == ("message", due)
            due += 1
    return reader.events("gap")


def json_lines(rig, *arguments):
    return [json.loads(line) for line in rig.tanist(*arguments, "--json").splitlines()]


def followers(rig):
    return [id for id, broker in rig.members().items() if broker["role"] == "follower"]


def subscriptions(rig):
    return {id: broker["subscriptions"] for id, broker in rig.members().items()}


def metrics(rig, id):
    return Site(rig.port_base + 20 + id).metrics()
