"""Host names that fail, hang or move, and ZooKeeper's limit of connections."""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest
import zmq

PATIENCE_S = 30


class Names:
    """What the stand-in in name_service.cpp answers, to programs that get `variables`."""

    def __init__(self, folder, library):
        self.folder = folder
        self.variables = {
            "LD_PRELOAD": str(library), "TANIST_TEST_HOSTS": str(folder),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}

    def answer(self, name, answer):
        (self.folder / "new").write_text(answer)
        (self.folder / "new").rename(self.folder / name)
        (self.folder / f"{name}.asked").unlink(missing_ok=True)

    def forget(self, name):
        self.answer(name, "")

    def hang(self, name):
        self.answer(name, "hang")

    def was_asked(self, name):
        """Since its answer last changed."""
        return (self.folder / f"{name}.asked").exists()


@pytest.fixture
def names(cluster, tmp_path):
    (tmp_path / "hosts").mkdir()
    return Names(tmp_path / "hosts", cluster.bin / "name_service.so")


@pytest.fixture
def tanist(programs, names):
    """Runs the client to its end, and gives its exit code and all that it printed."""

    def run(*arguments):
        process = programs.start("tanist", *arguments, **names.variables)
        return process.wait(PATIENCE_S), process.log.read_text()

    return run


@contextlib.contextmanager
def forwarding(host, port):
    """Makes the server on that port of 127.0.0.1 appear at another loopback address."""
    listener = socket.create_server((host, port))
    partner, ended = {}, threading.Event()

    def forward():
        while not ended.is_set():
            for ready in select.select([listener, *partner], [], [], 0.05)[0]:
                if ready is listener:
                    near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                    partner.update({near: far, far: near})
                elif ready in partner:
                    with contextlib.suppress(OSError):
                        if data := ready.recv(65536):
                            partner[ready].sendall(data)
                            continue
                    for end in (partner[ready], ready):
                        del partner[end]
                        end.close()

    thread = threading.Thread(target=forward)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        for each in (listener, *partner):
            each.close()


@pytest.fixture
def named_trio(trio, names, cluster):
    """Three ready brokers that know ZooKeeper and each other only by name."""
    for name in ("zk", "b1", "b2", "b3"):
        names.answer(f"{name}.test", "127.0.0.1")
    trio.zookeeper = f"zk.test:{cluster.port_base}"
    trio.variables = names.variables
    trio.advertised = "b{id}.test"
    trio.start_all()
    return trio


def test_a_leader_is_elected_while_no_name_resolves(named_trio, names, wait_until):
    for name in ("zk", "b1", "b2", "b3"):
        names.forget(f"{name}.test")
    dead = named_trio.leader()
    named_trio.kill(dead)
    wait_until(lambda: named_trio.is_ready() and named_trio.leader() != dead)
    survivor = named_trio.brokers[named_trio.leader()]
    told = f"cannot dial broker {dead}: cannot find the host 'b{dead}.test'"
    wait_until(lambda: told in survivor.log.read_text())
    assert "lost ZooKeeper" not in survivor.log.read_text()


def test_a_look_up_that_hangs_holds_up_no_message_and_no_stop(
        named_trio, names, tanist, wait_until):
    dead = named_trio.leader() % 3 + 1
    names.hang(f"b{dead}.test")
    named_trio.kill(dead)
    wait_until(lambda: names.was_asked(f"b{dead}.test"))
    assert tanist("pub", "t", "m", "-z", named_trio.location)[0] == 0
    for broker in named_trio.brokers.values():
        broker.terminate()
        assert broker.wait(PATIENCE_S) == 0


def test_a_broker_that_moves_is_found_by_its_name(named_trio, names, wait_until):
    moved = named_trio.leader() % 3 + 1
    named_trio.kill(moved)
    names.answer(f"b{moved}.test", "127.0.0.2")
    named_trio.start(moved, host="127.0.0.2")
    wait_until(named_trio.is_ready)


def test_a_client_blames_the_leaders_name_and_not_the_majority(named_trio, names, tanist):
    name = f"b{named_trio.leader()}.test"
    for fault, cause in ((names.forget, f"cannot find the host '{name}'"),
                         (names.hang, f"the look-up of the host '{name}' has had no answer")):
        fault(name)
        code, said = tanist("status", "-z", named_trio.location, "--timeout", "2s")
        assert code == 4 and cause in said and "majority" not in said, said


def test_zookeepers_name_is_blamed_and_holds_up_no_exit(names, tanist, trio, cluster):
    trio.zookeeper, trio.variables = f"zk.test:{cluster.port_base}", names.variables
    for fault, cause in ((names.forget, "cannot find the host 'zk.test'"),
                         (names.hang, "the look-up of the host 'zk.test' has had no answer")):
        fault("zk.test")
        code, said = tanist("status", "-z", trio.location, "--timeout", "1s")
        assert code == 4 and cause in said, said
        broker = trio.start(1, "--startup-timeout", "1s")
        assert broker.wait(PATIENCE_S) == 4 and cause in broker.log.read_text()


def test_one_name_of_three_is_enough(names, tanist, cluster):
    names.hang("slow.test")
    names.answer("sound.test", "127.0.0.1")
    servers = ",".join(f"{name}.test:{cluster.port_base}" for name in ("slow", "gone", "sound"))
    assert tanist("status", "-z", servers)[0] == 0


def test_an_ensemble_that_moves_is_found_and_readiness_follows(names, trio, cluster, wait_until):
    trio.zookeeper, trio.variables = f"zk.test:{cluster.port_base}", names.variables
    names.answer("zk.test", "127.0.0.2")
    with forwarding("127.0.0.2", cluster.port_base):
        trio.start_all()
        names.forget("zk.test")
    follower = trio.brokers[trio.leader() % 3 + 1]
    wait_until(lambda: "no connection to ZooKeeper" in follower.site.probe("/readyz")[1])
    wait_until(lambda: "cannot find the host 'zk.test'" in follower.log.read_text())
    names.answer("zk.test", "127.0.0.1")
    wait_until(trio.is_ready)


def test_a_bridge_serves_its_other_links_and_follows_a_name(
        names, programs, cluster, topic, wait_until):
    port, other_port = cluster.spare_ports[:2]
    names.hang("camera.test")
    bridge = programs.start(
        "tanist", "bridge", "in", topic, "--socket", "rep", "--connect", f"camera.test:{port}",
        "--connect", other_port, **names.variables)

    def is_served(endpoint):
        with zmq.Context() as context, context.socket(zmq.REQ) as sender:
            sender.linger, sender.rcvtimeo, sender.sndtimeo = 0, *[PATIENCE_S * 1000] * 2
            sender.bind(endpoint)
            sender.send(b"frame")
            return sender.recv() == b"OK"

    wait_until(lambda: names.was_asked("camera.test"))
    assert is_served(f"tcp://127.0.0.1:{other_port}")
    names.forget("camera.test")
    wait_until(lambda: "cannot find the host 'camera.test'" in bridge.log.read_text())
    for host in ("127.0.0.2", "127.0.0.3"):
        names.answer("camera.test", host)
        assert is_served(f"tcp://{host}:{port}")
    names.hang("camera.test")
    wait_until(lambda: names.was_asked("camera.test"))
    bridge.terminate()
    assert bridge.wait(PATIENCE_S) == 0


@pytest.mark.parametrize("flag", ["--listen", "--advertise", "--http"])
def test_a_name_that_stands_for_loopback_is_pointed_out(
        flag, names, programs, cluster, tmp_path, wait_until):
    names.answer("own.test", "127.0.1.1")
    port, http_port = cluster.spare_ports[:2]
    flags = {"--listen": f"127.0.0.1:{port}", "--http": "off",
             flag: f"own.test:{http_port if flag == '--http' else port}"}
    broker = programs.start(
        "tanistd", "--id", 1, "--voters", 1, "-z", f"{cluster.zookeeper}/{tmp_path.name}",
        "--data-dir", tmp_path / "data", *sum(flags.items(), ()), **names.variables)
    warning = f"{flag}: the name 'own.test' stands for the loopback address 127.0.1.1"
    wait_until(lambda: warning in broker.log.read_text())
    wait_until(lambda: "is registered" in broker.log.read_text())
    assert broker.log.read_text().count("loopback") == 1


def test_a_broker_on_another_port_does_not_wait_for_its_old_session(
        strict_zookeeper, trio, wait_until):
    trio.zookeeper = strict_zookeeper("minSessionTimeout=600000", "maxSessionTimeout=600000")
    trio.start_all()
    trio.kill(1)
    trio.ports[1] = trio.spare_port
    broker = trio.start(1)
    wait_until(lambda: "is registered" in broker.log.read_text())
    wait_until(trio.is_ready)


def test_a_twin_on_a_copy_of_the_folder_does_not_push_out_a_frozen_broker(
        strict_zookeeper, trio, tmp_path):
    trio.zookeeper = strict_zookeeper("minSessionTimeout=600000", "maxSessionTimeout=600000")
    trio.start_all()
    trio.brokers[1].send_signal(signal.SIGSTOP)
    trio.folders[1] = shutil.copytree(trio.folders[1], tmp_path / "copy")
    trio.ports[1] = trio.spare_port
    twin = trio.start(1, http=False)
    assert twin.wait(PATIENCE_S) == 1
    assert "broker 1 is already running" in twin.log.read_text()


@pytest.fixture
def strict_zookeeper(cluster, tmp_path, wait_until):
    """Starts a ZooKeeper of its own with these settings, and gives its address."""
    shared = json.loads(cluster.run("status", "--json"))["zookeeper_pids"][0]
    command = Path(f"/proc/{shared}/cmdline").read_text().split("\0")[:-1]
    port, started = cluster.spare_ports[-1], []

    def serves():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as asked:
            asked.sendall(b"srvr")
            return b"Zookeeper version" in asked.recv(1024)

    def start(*settings):
        (tmp_path / "zoo.cfg").write_text("\n".join([
            "dataDir=./zookeeper", f"clientPort={port}", "clientPortAddress=127.0.0.1",
            "admin.enableServer=false", "preAllocSize=1024", *settings]))
        with (tmp_path / "zookeeper.log").open("w") as log:
            started.append(subprocess.Popen(command, cwd=tmp_path, stdout=log, stderr=log))
        wait_until(serves)
        return f"127.0.0.1:{port}"

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_zookeepers_limit_of_connections_is_named(
        strict_zookeeper, trio, tanist, wait_until):
    trio.zookeeper = strict_zookeeper("maxClientCnxns=2", "maxSessionTimeout=60000")
    for registered in (trio.start(1), trio.start(2)):
        wait_until(lambda: "needs every voter" in registered.log.read_text())
    code, said = tanist("status", "-z", trio.location, "--timeout", "2s")
    assert code == 4 and "maxClientCnxns" in said, said
    locked_out = trio.start(3, "--startup-timeout", "1h")
    wait_until(lambda: "maxClientCnxns" in locked_out.log.read_text())
    trio.kill(1)
    wait_until(lambda: "cannot reach" not in locked_out.site.probe("/readyz")[1])
