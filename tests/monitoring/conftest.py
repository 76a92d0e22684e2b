"""Brokers as an operator sees them: by HTTP, and by their logs."""

import http.client
import itertools
import json
import os
import subprocess
import urllib.parse
import uuid

import pytest

from monitoring.audit import Rig

PATIENCE_S = 30


class Site:
    """The HTTP side of one broker."""

    def __init__(self, port):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"

    def ask(self, path, method="GET", body=None, **headers):
        """The response, with its body as `text`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def probe(self, path):
        """The code and the line, or None and nothing while nobody listens."""
        try:
            response = self.ask(path)
            return response.status, response.text.strip()
        except ConnectionError:
            return None, ""

    def is_ready(self):
        return self.probe("/readyz")[0] == 200

    def status(self):
        return json.loads(self.ask("/status").text)

    def json(self, route, **query):
        """None while the broker has yet to gather it."""
        response = self.ask(f"{route}?{urllib.parse.urlencode(query)}")
        assert response.status in (200, 503), response.text
        return json.loads(response.text) if response.status == 200 else None

    def metrics(self):
        """Each series, with its labels as they are written, and its value."""
        lines = self.ask("/metrics").text.splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {series: float(value) for series, value in pairs}


class Programs:
    """Runs the built programs, and kills what is left of them after the test."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder
        self.started = []

    def start(self, program, *arguments, stderr=None, open_files=None, **variables):
        """Its stdout, and by default its stderr, go to the file `log`."""
        log = self.folder / f"{program}-{uuid.uuid4().hex}.log"
        limit = ["prlimit", f"--nofile={open_files}"] if open_files else []
        with log.open("w") as output:
            process = subprocess.Popen(
                [*limit, self.cluster.bin / program, *map(str, arguments)], stdin=subprocess.PIPE,
                stdout=output, stderr=stderr or output, bufsize=0,
                env={**os.environ, "TANIST_ZOOKEEPER": self.cluster.zookeeper, **variables})
        process.log = log
        self.started.append(process)
        return process

    def tanist(self, *arguments, stdin="", code=0):
        process = self.start("tanist", *arguments)
        process.communicate(stdin.encode(), PATIENCE_S)
        assert process.returncode == code, process.log.read_text()
        return process.log.read_text()


@pytest.fixture
def programs(cluster, tmp_path):
    runner = Programs(cluster, tmp_path)
    yield runner
    for process in runner.started:
        process.kill()
        process.wait()


@pytest.fixture
def sites(cluster, wait_until):
    """Of the shared cluster, by id, once all are ready."""
    brokers = json.loads(cluster.run("status", "--json"))["brokers"]
    found = {broker["id"]: Site(cluster.port_base + 20 + broker["id"]) for broker in brokers}
    assert [broker["http"] for broker in brokers] == [site.url for site in found.values()]
    wait_until(lambda: all(site.is_ready() for site in found.values()))
    return found


@pytest.fixture
def leader(sites):
    return sites[1].status()["leader"]


@pytest.fixture
def followers(sites, leader):
    return [each for each in sites if each != leader]


@pytest.fixture
def publisher(programs, wait_until):
    """Starts a `tanist pub` that reads its stdin, and returns it once it has its claim."""

    def start(topic, name, *flags):
        process = programs.start("tanist", "pub", topic, "--name", name, "--json", *flags)
        wait_until(lambda: '"role"' in process.log.read_text())
        return process

    return start


@pytest.fixture
def token_file(tmp_path):
    path = tmp_path / "token"
    path.write_text(uuid.uuid4().hex + "\n")
    path.chmod(0o600)
    return path


@pytest.fixture
def lone_broker(cluster, programs, tmp_path):
    """Starts broker 1 of a cluster of its own, under a chroot. It has a `site` and a `location`."""
    ports = iter(cluster.spare_ports)
    folders = itertools.count()

    def start(*flags, voters="1", listen=None, http=None, host="127.0.0.1", **variables):
        """`http` is the port that it will serve on; if it is given, `flags` must see to that."""
        location = f"{cluster.zookeeper}/{uuid.uuid4().hex}"
        site = Site(http or next(ports))
        process = programs.start(
            "tanistd", "--id", 1, "--voters", voters, "-z", location,
            "--data-dir", tmp_path / f"data-{next(folders)}",
            "--listen", f"127.0.0.1:{listen or next(ports)}",
            *([] if http else ["--http", f"{host}:{site.port}"]), *flags, **variables)
        process.site, process.location = site, location
        return process

    return start


@pytest.fixture
def rig(lone_broker, programs, wait_until):
    return lambda *flags, **options: Rig(lone_broker(*flags, **options), programs, wait_until)


class Trio:
    """A cluster of its own, under a chroot. Its attributes say how the next broker is started."""

    def __init__(self, cluster, programs, folder, wait_until):
        self.programs, self.wait_until = programs, wait_until
        self.zookeeper, self.chroot = cluster.zookeeper, uuid.uuid4().hex
        self.ports = {id: cluster.spare_ports[id] for id in (1, 2, 3)}
        self.sites = {id: Site(cluster.spare_ports[10 + id]) for id in self.ports}
        self.folders = {id: folder / f"broker-{id}" for id in self.ports}
        self.spare_port = cluster.spare_ports[4]
        self.advertised, self.open_files, self.variables = "127.0.0.1", None, {}
        self.brokers = {}

    @property
    def location(self):
        return f"{self.zookeeper}/{self.chroot}"

    def start(self, id, *flags, host="127.0.0.1", http=True, advertised=None):
        broker = self.brokers[id] = self.programs.start(
            "tanistd", "--id", id, "--voters", "1,2,3", "-z", self.location,
            "--data-dir", self.folders[id], "--listen", f"{host}:{self.ports[id]}",
            "--advertise", advertised or f"{self.advertised.format(id=id)}:{self.ports[id]}",
            "--http", f"127.0.0.1:{self.sites[id].port}" if http else "off", *flags,
            open_files=self.open_files, **self.variables)
        broker.site = self.sites[id]
        return broker

    def start_all(self, *flags):
        for id in self.ports:
            self.start(id, *flags)
        self.wait_until(self.is_ready)

    def kill(self, id):
        broker = self.brokers.pop(id)
        broker.kill()
        broker.wait()

    def is_ready(self):
        """Whether all that run are."""
        return all(broker.site.is_ready() for broker in self.brokers.values())

    def leader(self):
        site = next(iter(self.brokers.values())).site
        return self.wait_until(lambda: site.status()["leader"])


@pytest.fixture
def trio(cluster, programs, tmp_path, wait_until):
    return Trio(cluster, programs, tmp_path, wait_until)
