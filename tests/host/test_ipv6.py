"""Every program on IPv6 alone: nothing here but ZooKeeper itself has an IPv4 address."""

import contextlib
import json
import os
import select
import socket
import socketserver
import subprocess
import threading
import urllib.request
import uuid

import pytest
import zmq

from mqtt.client import PATIENCE_S, Client


@pytest.fixture
def ports(cluster):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    return iter(cluster.spare_ports)


@pytest.fixture
def zookeeper(cluster, ports):
    """The cluster's, as it is reached through a port on ::1."""

    class Forwarder(socketserver.BaseRequestHandler):
        def handle(self):
            near, far = self.request, socket.create_connection(("127.0.0.1", cluster.port_base))
            with far, contextlib.suppress(ConnectionError):
                while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                    (far if source is near else near).sendall(data)

    class Server(socketserver.ThreadingTCPServer):
        address_family, daemon_threads, allow_reuse_address = socket.AF_INET6, True, True

    with Server(("::1", next(ports)), Forwarder) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"[::1]:{server.server_address[1]}/{uuid.uuid4().hex}"
        server.shutdown()


class Programs:
    """Runs the built programs, and keeps what each prints in its `log`."""

    def __init__(self, cluster, zookeeper, folder):
        self.bin, self.folder, self.started = cluster.bin, folder, []
        self.environment = {**os.environ, "TANIST_ZOOKEEPER": zookeeper}

    def start(self, program, *arguments):
        log = self.folder / f"{len(self.started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen([self.bin / program, *map(str, arguments)], stdout=output,
                                       stderr=output, env=self.environment)
        process.log = log
        self.started.append(process)
        return process

    def run(self, *arguments, program="tanist", code=0):
        process = self.start(program, *arguments)
        assert process.wait(PATIENCE_S) == code, process.log.read_text()
        return process.log.read_text()


@pytest.fixture
def programs(cluster, zookeeper, tmp_path):
    runner = Programs(cluster, zookeeper, tmp_path)
    yield runner
    for process in runner.started:
        process.kill()
        process.wait()


def test_brokers_clients_a_bridge_and_a_gateway_through_a_failover(programs, ports, tmp_path,
                                                                   wait_until):
    programs.run("keygen", tmp_path / "cluster")
    key = programs.environment["TANIST_KEY_FILE"] = str(tmp_path / "cluster.key")
    addresses = {id: [f"[::1]:{next(ports)}" for _ in range(2)] for id in (1, 2, 3)}
    brokers = {
        id: programs.start("tanistd", "--id", id, "--voters", "1,2,3", "--listen", listen, "--http",
                           http, "--key-file", key, "--data-dir", tmp_path / f"data-{id}", "-z",
                           programs.environment["TANIST_ZOOKEEPER"])
        for id, (listen, http) in addresses.items()}
    programs.run("pub", "feed", "native", "--shared", "--timeout", "30s")

    mqtt, bridged = next(ports), f"tcp://[::1]:{next(ports)}"
    for process in (programs.start("tanist", "mqtt", "--listen", f"[::1]:{mqtt}", "--json"),
                    programs.start("tanist", "bridge", "out", "feed", "--socket", "req",
                                   "--connect", bridged, "--from", "oldest", "--json")):
        wait_until(lambda: '"ready"' in process.log.read_text())

    def read_status():
        status = json.loads(programs.run("status", "--json").splitlines()[0])
        return all(each["caught_up"] and each["endpoint"] for each in status["brokers"]) and status

    status = wait_until(read_status)
    assert {each["id"]: each["endpoint"] for each in status["brokers"]} == {
        id: f"tcp://{listen}" for id, (listen, _) in addresses.items()}
    http = f"http://{addresses[status['leader']][1]}"
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(f"{http}/status") as page:
        assert http in [each["http"] for each in json.load(page)["brokers"]]

    with socket.create_connection(("::1", mqtt), PATIENCE_S) as stream, zmq.Context() as context:
        device = Client(stream, 5).connect()
        brokers[status["leader"]].kill()
        device.publish("feed", "mqtt")
        with context.socket(zmq.REP) as hub:
            hub.ipv6, hub.linger, hub.rcvtimeo = True, 0, PATIENCE_S * 1000
            hub.bind(bridged)
            for expected in (b"native", b"mqtt"):
                assert hub.recv_multipart()[-1] == expected
                hub.send(b"OK")


def test_every_address_is_beyond_loopback_and_cannot_be_dialed(programs, tmp_path):
    broker = ["--id", 1, "--voters", 1, "-z", "[::1]:1", "--data-dir", tmp_path,
              "--listen", "[::]:1"]
    assert "nobody can dial ::" in programs.run(*broker, program="tanistd", code=2)
    assert "--listen [::]:1 is beyond loopback" in programs.run(
        *broker, "--advertise", "[::1]:1", program="tanistd", code=2)
    assert "[::]:1 is beyond loopback" in programs.run("mqtt", "--listen", "[::]:1", code=2)
