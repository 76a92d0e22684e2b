"""Files that a host hands over in its own way, or removes under a running process."""

import base64
import hashlib
import json
import shutil
import signal
import uuid
from pathlib import Path

import pytest
import zmq

from conftest import is_free
from machine import PATIENCE_S, events, new_machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    with new_machine(tmp_path, monkeypatch) as new:
        yield new


def mount_secrets(volume, version, files):
    """As Kubernetes does: each file is a link through `..data`, which an update replaces."""
    (volume / version).mkdir(parents=True)
    for name, text in files.items():
        (volume / version / name).write_text(text)
        (volume / version / name).chmod(0o440)
        if not (volume / name).is_symlink():
            (volume / name).symlink_to(f"..data/{name}")
    (volume / "..data_tmp").symlink_to(version)
    (volume / "..data_tmp").rename(volume / "..data")


def is_stopped(cluster):
    return is_free(cluster.port_base) and is_free(cluster.port_base + 11)


def test_keys_and_permissions_may_come_from_a_secret_volume(machine, wait_until):
    keys = machine.cluster.folder / "keys"
    made = machine.folder / "made"
    made.mkdir()
    machine.run("tanist", "keygen", made / "cluster")
    machine.run("tanist", "keygen", made / "client", "--cluster", made / "cluster.pub")
    files = {file.name: file.read_text() for file in made.iterdir()}

    def permitting(topic):
        client = {"name": "n", "key": files["client.pub"].strip(), "publish": [topic]}
        return {**files, "permissions.json": json.dumps({"clients": [client]})}

    def may_publish(topic):
        return machine.start("tanist", "pub", topic, "m", "--key-file",
                             keys / "client.key").wait(PATIENCE_S) == 0

    mount_secrets(keys, "..1", permitting("a"))
    machine.up("--secure", "--brokers", 1)
    assert may_publish("a") and not may_publish("b")
    mount_secrets(keys, "..2", permitting("b"))
    wait_until(lambda: may_publish("b"))


def test_the_znodes_belong_to_the_user_tanist(machine):
    """ZooKeeper keeps this digest for ever, so a broker that logged in otherwise would be out."""
    machine.up("--secure", "--brokers", 1)
    password = json.loads((machine.cluster.folder / "keys/cluster.key").read_text())["zookeeper"]
    digest = base64.b64encode(hashlib.sha1(f"tanist:{password}".encode()).digest())
    logs = (machine.cluster.folder / "zookeeper-1/data").rglob("log.*")
    assert any(b"tanist:" + digest in log.read_bytes() for log in logs)


def test_programs_outlive_their_working_directory_keys_and_config(machine, wait_until):
    machine.up("--secure", "--brokers", 1)
    machine.cluster.run("kill", 1)
    home = shutil.copytree(machine.cluster.folder / "keys", machine.folder / "home")
    (home / "tanistd.json").write_text(json.dumps({
        "id": 1, "voters": [1], "zookeeper": machine.cluster.zookeeper, "http": "off",
        "listen": f"127.0.0.1:{machine.cluster.port_base + 11}", "key-file": "cluster.key",
        "permissions": "permissions.json", "data-dir": str(machine.cluster.folder / "broker-1")}))
    broker = machine.start("tanistd", "--config", "tanistd.json", cwd=home)
    publisher = machine.start("tanist", "pub", "t", "--key-file", "client.key", "--json", cwd=home)
    wait_until(lambda: events(publisher, "role"))

    shutil.rmtree(home)
    wait_until(lambda: "No such file or directory; the earlier ones stay" in broker.err.read_text())
    machine.run("tanist", "pub", "u", "m", "--key-file", machine.cluster.folder / "keys/client.key")
    broker.send_signal(signal.SIGTERM)
    assert broker.wait(PATIENCE_S) == 0
    machine.cluster.run("start", 1)
    publisher.stdin.write(b"on a new connection\n")
    assert wait_until(lambda: events(publisher, "result"))[0]["status"] == "committed"


def test_a_cluster_that_has_lost_its_pid_files_is_still_found(machine):
    machine.up("--brokers", 1)
    before = machine.cluster.run("status", "--json")
    for file in machine.cluster.folder.glob("*.pid"):
        file.unlink()
    assert machine.cluster.run("status", "--json") == before
    machine.cluster.run("down")
    assert is_stopped(machine.cluster)


def test_a_cluster_that_has_lost_its_folder_says_so_and_can_be_stopped(machine):
    machine.up("--brokers", 1)
    shutil.rmtree(machine.cluster.folder)
    for command in ("status", "up"):
        refused = machine.run("tanist-cluster", command, "--dir", machine.cluster.folder, code=1)
        assert "was removed while its cluster was running" in refused.err.read_text()
    machine.cluster.run("down")
    assert is_stopped(machine.cluster)


def test_a_cluster_in_the_foreground_stops_and_says_why(machine, wait_until):
    up = machine.start("tanist-cluster", "up", "--dir", machine.cluster.folder, "--brokers", 1,
                       "--port-base", machine.cluster.port_base)
    wait_until(lambda: "ready" in up.out.read_text())
    machine.cluster.folder.rename(machine.folder / "gone")
    assert up.wait(PATIENCE_S) == 1
    assert "was removed, so the cluster has been stopped" in up.err.read_text()
    assert is_stopped(machine.cluster)


def test_a_ring_comes_back_for_old_and_new_readers(machine, wait_until):
    name = uuid.uuid4().hex
    file = Path(f"/dev/shm/tanist-ring-{name}")
    read = ["tanist", "sub", "--ring", name, "--from", "oldest", "--count", 2]
    writer = machine.start("tanist", "pub", "--ring", name, "--ring-size", "64KiB")
    try:
        old = machine.start(*read)
        writer.stdin.write(b"before\n")
        wait_until(old.out.read_text)
        file.unlink()
        new = machine.start(*read)
        wait_until(new.out.read_text)
        writer.communicate(b"after\n", PATIENCE_S)
        for reader in (old, new):
            assert (reader.wait(PATIENCE_S), reader.out.read_text()) == (0, "before\nafter\n")
    finally:
        writer.kill()
        writer.wait()
        file.unlink(missing_ok=True)


def test_a_bridge_makes_its_ipc_file_anew(machine, wait_until):
    machine.up("--brokers", 1)
    folder = machine.folder / "run"
    folder.mkdir()
    bridge = machine.start("tanist", "bridge", "in", "t", "--socket", "rep", "--json",
                           "--bind", "ipc://run/s", cwd=machine.folder)
    wait_until(lambda: events(bridge, "ready"))

    def is_answered(socket):
        socket.send(b"m")
        return socket.poll(PATIENCE_S * 1000) and socket.recv() == b"OK"

    with zmq.Context() as context, context.socket(zmq.REQ) as old, context.socket(zmq.REQ) as new:
        old.linger = new.linger = 0
        old.connect(f"ipc://{folder}/s")
        assert is_answered(old)
        shutil.rmtree(folder)
        wait_until(lambda: "no new peer can connect" in bridge.err.read_text())
        folder.mkdir()
        new.connect(f"ipc://{folder}/s")
        assert is_answered(new) and is_answered(old)


def test_a_bench_writes_its_csv_although_the_file_was_removed(machine, wait_until):
    machine.up("--brokers", 1)
    csv = machine.folder / "latency.csv"
    bench = machine.start("tanist", "bench", "--rate", 100, "--csv", csv)
    wait_until(lambda: "bench/" in machine.run("tanist", "topics").out.read_text())
    csv.unlink()
    bench.send_signal(signal.SIGINT)
    assert bench.wait(PATIENCE_S) == 0
    assert csv.read_text().startswith("subscriber,offset,")
