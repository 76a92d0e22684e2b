"""`tanist-cluster` with members that change."""

import json
import os
import socket

import pytest
from conftest import is_free
from rig import own_cluster


@pytest.fixture
def rig(tmp_path, wait_until):
    with own_cluster(tmp_path, wait_until) as made:
        yield made


def listed(rig):
    return [broker["id"] for broker in rig.layout()["brokers"]]


def test_ids_beyond_nine_keep_to_the_ports_and_every_command_knows_them(rig):
    rig.up("--brokers", 1)
    for id in range(2, 13):
        assert rig.run("add", "--learner") == f"{id}\n"
        if id not in (2, 10, 11, 12):
            rig.run("remove", id)
    brokers = rig.layout()["brokers"]
    assert [broker["id"] for broker in brokers] == [1, 2, 10, 11, 12]
    ports = {int(broker[kind].rsplit(":")[-1]) - rig.port_base
             for broker in brokers for kind in ("endpoint", "http")}
    assert len(ports) == 10 and ports < set(range(11, 30))

    assert rig.run("kill", 11) == "11\n"
    rig.run("start", 11)
    assert "broker 3 was removed" in rig.refusal("tanist-cluster", "start", 3)
    assert "(1,2,10,11,12)" in rig.refusal("tanist-cluster", "kill", 13, code=2)
    rig.run("down")
    rig.up()
    assert all(broker["caught_up"] for broker in rig.members().values())

    os.remove(rig.folder / "cluster.json")
    for file in rig.folder.glob("*.pid"):
        file.unlink()
    assert "stop that with 'down'" in rig.refusal("tanist-cluster", "add")
    rig.run("down")
    assert all(is_free(rig.port_base + port) for port in ports)


def test_a_failed_add_leaves_nothing_behind(rig):
    rig.up("--brokers", 1)

    def contents():
        return sorted(os.listdir(rig.folder)), (rig.folder / "cluster.json").read_text()

    before = contents()
    assert list(json.loads(before[1]).items())[:2] == [("version", 1), ("brokers", 1)]
    with socket.create_server(("127.0.0.1", rig.port_base + 12)):
        assert "is in use" in rig.refusal("tanist-cluster", "add")
    assert contents() == before
    assert "only voter" in rig.refusal("tanist-cluster", "remove", 1)
    assert "not a member" in rig.refusal("tanist-cluster", "remove", 2)
    assert contents() == before
    assert rig.run("add") == "2\n"


def test_it_stops_at_the_limits_of_voters_and_members(rig):
    rig.up("--brokers", 5, "--", "--leader-timeout", "2s")
    assert [rig.run("add"), rig.run("add")] == ["6\n", "7\n"]
    assert "limit of 7 voters" in rig.refusal("tanist-cluster", "add")
    assert not rig.data_dir(8).exists() and is_free(rig.port_base + 18)
    assert [rig.run("add", "--learner"), rig.run("add", "--learner")] == ["8\n", "9\n"]
    assert "limit of 9 brokers" in rig.refusal("tanist-cluster", "add", "--learner")
    rig.start_broker(10)
    assert "limit of 9 brokers" in rig.refusal("tanist", "brokers", "add", 10, "--learner")


def test_it_follows_changes_that_were_made_without_it(rig, wait_until):
    rig.up()
    rig.start_broker(4)
    rig.tanist("brokers", "add", 4)
    rig.tanist("brokers", "remove", 4)
    assert rig.run("add") == "5\n"

    rig.run("kill", 1)
    rig.tanist("brokers", "remove", 1)
    wait_until(lambda: rig.up() or listed(rig) == [2, 3, 5])
    rig.tanist("brokers", "remove", 2)
    rig.run("remove", 2)
    assert listed(rig) == rig.voters() == [3, 5]


def test_a_foreground_up_also_stops_what_was_added_meanwhile(rig, wait_until):
    foreground = rig.start("tanist-cluster", "up", "--dir", rig.folder, "--brokers", 1,
                           "--port-base", rig.port_base)
    wait_until(lambda: "ready" in foreground.stdout.read_text(), timeout=120)
    rig.run("add")
    foreground.process.terminate()
    assert foreground.wait() == 0
    assert [broker["running"] for broker in rig.layout()["brokers"]] == [False, False]


def test_a_stopped_folder_changes_no_other_cluster_on_its_ports(rig):
    rig.up()
    stopped = rig.scratch / "stopped"
    stopped.mkdir()
    (stopped / "cluster.json").write_text((rig.folder / "cluster.json").read_text())
    for command in ["add"], ["remove", 3]:
        refused = rig.finish("tanist-cluster", *command, "--dir", stopped, code=1)
        assert "is not running" in refused.last_words()
    assert sorted(rig.members()) == [1, 2, 3]
