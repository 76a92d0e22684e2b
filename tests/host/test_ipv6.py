"""Every program on IPv6 alone: nothing here but ZooKeeper itself has an IPv4 address."""

import asyncio
import json
import os
import socket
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

    async def carry(reader, writer):
        try:
            while data := await reader.read(1 << 16):
                writer.write(data)
        except ConnectionError:
            pass
        writer.close()

    async def forward(near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", cluster.port_base)
        await asyncio.gather(carry(near_reader, far_writer), carry(far_reader, near_writer))

    loop, port = asyncio.new_event_loop(), next(ports)
    server = loop.run_until_complete(asyncio.start_server(forward, "::1", port))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield f"[::1]:{port}/{uuid.uuid4().hex}"
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    server.close()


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
    programs.run("keygen", tmp_path / "key")
    programs.environment["TANIST_KEY_FILE"] = str(tmp_path / "key")
    addresses = {id: [f"[::1]:{next(ports)}" for _ in range(2)] for id in (1, 2, 3)}
    brokers = {
        id: programs.start("tanistd", "--id", id, "--voters", "1,2,3", "--listen", listen,
                           "--http", http, "--key-file", tmp_path / "key", "--data-dir",
                           tmp_path / f"data-{id}", "-z", programs.environment["TANIST_ZOOKEEPER"])
        for id, (listen, http) in addresses.items()}
    programs.run("pub", "feed", "native", "--shared", "--timeout", "30s")

    mqtt, bridged = next(ports), f"tcp://[::1]:{next(ports)}"
    for process in (programs.start("tanist", "mqtt", "--listen", f"[::1]:{mqtt}", "--json"),
                    programs.start("tanist", "bridge", "out", "feed", "--socket", "req", "--connect",
                                   bridged, "--from", "oldest", "--json")):
        wait_until(lambda: '"ready"' in process.log.read_text())

    def read_status():
        status = json.loads(programs.run("status", "--json").splitlines()[0])
        return all(each["caught_up"] and each["endpoint"] for each in status["brokers"]) and status

    status = wait_until(read_status)
    assert {each["id"]: each["endpoint"] for each in status["brokers"]} == {
        id: f"tcp://{listen}" for id, (listen, _) in addresses.items()}
    http = f"http://{addresses[status['leader']][1]}"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{http}/status") as page:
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
    broker = ["--id", 1, "--voters", 1, "-z", "[::1]:1", "--data-dir", tmp_path, "--listen", "[::]:1"]
    assert "nobody can dial ::" in programs.run(*broker, program="tanistd", code=2)
    assert "--listen [::]:1 is beyond loopback" in programs.run(
        *broker, "--advertise", "[::1]:1", program="tanistd", code=2)
    assert "[::]:1 is beyond loopback" in programs.run("mqtt", "--listen", "[::]:1", code=2)
