"""A cluster that one test has to itself, since a change of members cannot be undone."""

import contextlib
import itertools
import json
import os
import subprocess
import threading

from conftest import Cluster, reserve_ports

PATIENCE_S = 60


class Program:
    """One that runs in the background, with its output in two files."""

    def __init__(self, command, stem, environment):
        self.stdout, self.stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE,
                                            stdout=stdout, stderr=stderr, env=environment,
                                            bufsize=0)

    def wait(self):
        return self.process.wait(PATIENCE_S)

    def events(self, *kinds):
        whole_lines = self.stdout.read_text().split("\n")[:-1]
        return [event for event in map(json.loads, whole_lines) if event["event"] in kinds]

    def payloads(self):
        return [message["payload"] for message in self.events("message")]

    def last_words(self):
        return self.stderr.read_text().splitlines()[-1]


class Rig(Cluster):
    def __init__(self, folder, port_base, wait_until):
        super().__init__(folder / "cluster", port_base)
        self.scratch, self.wait_until = folder, wait_until
        self.environment = {**os.environ, "TANIST_ZOOKEEPER": self.zookeeper, "TANIST_KEY_FILE": ""}
        self.started = []
        self.ports = iter(self.spare_ports)

    def up(self, *flags):
        self.run("up", "--detach", "--port-base", self.port_base, *flags)
        self.environment["TANIST_KEY_FILE"] = self.layout()["key_file"] or ""

    def layout(self):
        return json.loads(self.run("status", "--json"))

    def data_dir(self, id):
        return self.folder / f"broker-{id}"

    def start(self, program, *arguments):
        stem = self.scratch / f"{program}-{len(self.started)}"
        self.started.append(Program([self.bin / program, *arguments], stem, self.environment))
        return self.started[-1]

    def start_broker(self, id, *flags, folder=None):
        """By hand, as on a machine of its own."""
        return self.start("tanistd", "--id", id, "-z", self.zookeeper, "--http", "off",
                          "--data-dir", folder or self.scratch / f"by-hand-{id}",
                          "--listen", f"127.0.0.1:{next(self.ports)}", *(flags or ["--join"]))

    def finish(self, program, *arguments, code=0):
        ran = self.start(program, *arguments)
        assert ran.wait() == code, ran.stderr.read_text()
        return ran

    def tanist(self, *arguments):
        return self.finish("tanist", *arguments).stdout.read_text()

    def refusal(self, program, *arguments, code=1):
        """The one line with which it fails."""
        folder = ["--dir", self.folder] if program == "tanist-cluster" else []
        ran = self.finish(program, *arguments, *folder, code=code)
        assert ran.stdout.read_text() == ""
        [line] = ran.stderr.read_text().splitlines()
        return line

    def status(self):
        return json.loads(self.tanist("status", "--json"))

    def members(self):
        return {broker["id"]: broker for broker in self.status()["brokers"]}

    def voters(self):
        return [id for id, broker in self.members().items() if broker["voter"]]

    def await_level_logs(self):
        """Until every member has all that is committed."""
        self.wait_until(lambda: all(broker["caught_up"] and broker["lag"] == 0
                                    for broker in self.members().values()))

    def subscriber(self, topic, *flags):
        reader = self.start("tanist", "sub", topic, "--json", *flags)
        self.wait_until(lambda: reader.events("subscribed"))
        return reader


class Feed:
    """Counts on a topic, with a publisher and two subscribers that are never started again."""

    def __init__(self, rig):
        self.rig, self.sent = rig, 0
        self.readers = [rig.subscriber("feed"), rig.subscriber("feed", "--durable", "archive")]
        self.publisher = rig.start("tanist", "pub", "feed", "--json")
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.count, daemon=True)
        self.thread.start()
        self.check_flows()

    def count(self):
        with contextlib.suppress(BrokenPipeError):
            for number in itertools.takewhile(lambda _: not self.stopping.wait(0.005),
                                              itertools.count()):
                self.publisher.process.stdin.write(b"%d\n" % number)
                self.sent += 1

    def check_flows(self):
        due = self.sent + 10
        self.rig.wait_until(lambda: all(len(reader.payloads()) >= due for reader in self.readers))

    def check_each_came_once(self):
        self.check_flows()
        self.stopping.set()
        self.thread.join()
        self.publisher.process.stdin.close()
        assert self.publisher.wait() == 0
        numbers = [str(number) for number in range(self.sent)]
        assert [result["offset"] for result in self.publisher.events("result")] == [
            *range(self.sent)]
        for reader in self.readers:
            self.rig.wait_until(lambda: len(reader.payloads()) >= self.sent)
            assert reader.payloads() == numbers
            assert reader.events("gap", "rewind", "deleted") == []
        assert self.rig.tanist("history", "feed").split() == numbers


@contextlib.contextmanager
def own_cluster(folder, wait_until):
    """It is not yet up."""
    port_base, marker = reserve_ports()
    with marker:
        rig = Rig(folder, port_base, wait_until)
        try:
            yield rig
        finally:
            for program in rig.started:
                program.process.kill()
                program.process.wait()
            subprocess.run([rig.bin / "tanist-cluster", "down", "--dir", rig.folder], check=False)
            for large in [*folder.rglob("*.pack"), *folder.rglob("[0-9]*.log")]:
                large.unlink()
