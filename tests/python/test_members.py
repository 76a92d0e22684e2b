"""Levels, members and rewinds, each on a cluster of its own, under a chroot."""

import os
import shutil
import signal
import subprocess
import uuid

import pytest

import tanist


class Brokers:
    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder
        self.location = f"{cluster.zookeeper}/{uuid.uuid4().hex}"
        self.running = {}

    def start(self, id):
        self.running[id] = subprocess.Popen(list(map(str, [
            self.cluster.bin / "tanistd", "--id", id, "--voters=1" if id == 1 else "--join",
            "-z", self.location, "--data-dir", self.folder / str(id), "--http", "off",
            "--listen", f"127.0.0.1:{self.cluster.spare_ports[id]}"])))

    def kill(self, id):
        process = self.running.pop(id)
        process.kill()
        process.wait()


@pytest.fixture
def brokers(cluster, tmp_path):
    made = Brokers(cluster, tmp_path)
    made.start(1)
    yield made
    for id in list(made.running):
        made.kill(id)


@pytest.fixture
def admin(brokers):
    with tanist.Client(brokers.location, timeout=30) as client:
        yield client


def test_a_broker_is_added_promoted_and_removed(brokers, admin):
    assert admin.upgrade().level == 2
    brokers.start(2)
    first, second = admin.add_broker(2, learner=True).brokers
    assert (first.version, first.subscriptions, first.voter) == (tanist.__version__, 0, True)
    assert (second.role, second.voter, second.joining, second.caught_up) == (
        "learner", False, False, True)
    assert admin.add_broker(2).brokers[1].voter
    with pytest.raises(tanist.RejectedError, match="in use"):
        admin.add_broker(2)
    assert [broker.id for broker in admin.remove_broker(1).brokers] == [2]
    with pytest.raises(tanist.RejectedError, match="only voter"):
        admin.remove_broker(2)
    for bad in 0, 1000, 2**32 + 2, -1:
        with pytest.raises(ValueError):
            admin.remove_broker(bad)


def test_ctrl_c_ends_the_wait_for_a_broker_but_not_the_change(brokers, admin, wait_until):
    brokers.start(2)
    admin.add_broker(2, learner=True)
    brokers.running[2].send_signal(signal.SIGSTOP)
    wait_until(lambda: admin.status().brokers[1].role == "down")
    seen = []

    def interrupt_once(broker):
        seen.append(broker)
        if len(seen) == 1:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        admin.add_broker(2, on_progress=interrupt_once)
    assert (seen[0].id, seen[0].joining) == (2, True)
    brokers.running[2].send_signal(signal.SIGCONT)
    wait_until(lambda: admin.status().brokers[1].voter)


def test_a_rewind_goes_to_its_callback_or_else_to_the_log(brokers, admin, tmp_path, caplog):
    def publish(*payloads):
        with tanist.Client(brokers.location, timeout=30) as client:
            for payload in payloads:
                assert client.publisher("t").publish(payload)

    def restart(copy_from, copy_to):
        brokers.kill(1)
        shutil.rmtree(tmp_path / copy_to, ignore_errors=True)
        shutil.copytree(tmp_path / copy_from, tmp_path / copy_to)
        brokers.start(1)

    publish("kept")
    restart("1", "copy")
    rewinds = []
    readers = [admin.subscribe("t", on_rewind=rewinds.append), admin.subscribe("t", slow="latest")]
    publish("undone")
    assert [reader.next(30).text for reader in readers] == ["undone"] * 2
    restart("copy", "1")
    publish("fresh")
    assert [reader.next(30).text for reader in readers] == ["fresh"] * 2
    assert rewinds == [tanist.Rewind("t", previous=2, offset=1)]
    assert caplog.messages == [
        "the cluster has gone back in time, so a subscription to 't' goes back from offset 2 to 1"]


def test_a_gap_has_a_cause_and_records_keep_their_short_forms(admin, wait_until):
    admin.set_retention("t", messages=1)
    publisher = admin.publisher("t")
    for payload in "abc":
        publisher.publish(payload)
    wait_until(lambda: admin.topics()[0].first_offset == 2)
    gaps = []
    assert admin.subscribe("t", start=0, on_gap=gaps.append).next(30).text == "c"
    assert (gaps, gaps[0].cause) == ([tanist.Gap("t", 0, 2)], "retention")
    assert tanist.ClusterStatus(1, 1, [tanist.BrokerStatus(1, "leader", 0, "")]).level == 1
