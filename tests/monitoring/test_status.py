"""`tanist status` and the libraries give a broker's warnings, even when the cluster is unwell."""

import dataclasses
import json
import signal
import struct

import pytest
import tanist
import zmq


def status(programs, *flags, code=0):
    return json.loads(programs.tanist("status", "--json", *flags, code=code).splitlines()[0])


def codes(report):
    return [warning["code"] for warning in report["warnings"]]


def test_the_command_and_the_library_warn_as_the_page_does(cluster, sites, leader, followers,
                                                           programs, wait_until):
    assert status(programs)["warnings"] == []
    cluster.run("kill", followers[0])
    [warning] = wait_until(lambda: sites[leader].status()["warnings"])
    assert warning["problem"] == f"Broker {followers[0]} is down"
    assert status(programs)["warnings"] == [warning]
    assert programs.tanist("status").endswith(
        "\n\nwarning: {problem}.\n  {risk}\n  {remedy}\n".format(**warning))
    with tanist.Client(cluster.zookeeper) as client:
        for report in (client.status(), client.diagnose()):
            assert [dataclasses.asdict(one) for one in report.warnings] == [warning]


def test_it_warns_of_a_reader_that_a_follower_serves(cluster, sites, leader, followers, programs,
                                                     wait_until):
    programs.tanist("topic", "set", "brief", "--keep-messages", 10)
    frozen = programs.start("tanist", "sub", "brief", "--read-from", followers[0], "--json")
    wait_until(lambda: "subscribed" in frozen.log.read_text())
    frozen.send_signal(signal.SIGSTOP)
    with tanist.Client(cluster.zookeeper) as client, client.publisher("brief") as publisher:
        for _ in range(100):
            publisher.publish("x" * 100_000)
    wait_until(lambda: codes(status(programs)) == ["subscriber_lost"])
    assert f"'brief' at broker {followers[0]} has" in status(programs)["warnings"][0]["problem"]
    assert codes(sites[leader].status()) == []
    frozen.kill()
    wait_until(lambda: codes(status(programs)) == [])


@pytest.mark.parametrize("flag, limit, size", [("--disk-budget", "16MiB", 128 << 10),
                                               ("--max-batches", 50, 1)])
def test_it_names_the_hold_and_the_limit_for_which_publishers_are_rejected(trio, flag, limit, size):
    trio.start_all(flag, limit)
    with tanist.Client(trio.location) as client, client.publisher("kept") as publisher:
        client.subscribe("kept", durable="billing", hold=True).close()

        def warnings_once_rejected():
            receipts = [publisher.publish(bytes(size)) for _ in range(20)]
            is_full = all(flag in (one.cause or "") for one in receipts)
            return is_full and client.durables()[0].fill == 1 and [
                one for one in client.status().warnings
                if one.severity == "critical" and "'billing' on 'kept' has" in one.remedy]

        [warning] = trio.wait_until(warnings_once_rejected)
    assert warning.code == "history_budget" and flag in warning.remedy
    assert trio.brokers[trio.leader()].log.read_text().count("rejecting messages") == 1


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_without_a_leader_it_says_what_a_survivor_knows(cluster, sites, leader, followers, programs,
                                                        wait_until, fault):
    other, survivor = followers
    cluster.run(fault, other)
    cluster.run(fault, leader)
    wait_until(lambda: codes(sites[survivor].status()) == ["no_majority"])
    report = status(programs, "--timeout", "2s", code=4)
    assert (report["leader"], report["reporter"]) == (None, survivor)
    assert report["warnings"] == sites[survivor].status()["warnings"]
    assert {one["id"] for one in report["brokers"] if one["role"] == "down"} == {leader, other}


def test_a_leader_that_is_left_alone_is_not_listed_as_one(cluster, sites, leader, followers,
                                                          programs, wait_until):
    for follower in followers:
        cluster.run("kill", follower)
    wait_until(lambda: codes(sites[leader].status()) == ["no_majority"])
    report = status(programs, "--timeout", "2s", code=4)
    assert report["leader"] is None
    assert sorted(one["role"] for one in report["brokers"]) == ["down", "down", "follower"]


def test_without_zookeeper_any_broker_leads_it_to_the_leader(cluster, sites, leader, followers,
                                                             programs, wait_until):
    endpoint = sites[leader].status()["brokers"][followers[0] - 1]["endpoint"]
    cluster.run("kill", "zookeeper")
    wait_until(lambda: [one["problem"] for one in sites[leader].status()["warnings"]]
               == ["ZooKeeper is out of reach"])
    assert "--broker HOST:PORT" in programs.tanist("status", "--timeout", "1s", code=4)
    report = status(programs, "--broker", endpoint)
    assert (report["reporter"], codes(report)) == (leader, ["no_zookeeper"])
    with tanist.Client(cluster.zookeeper) as client:
        assert client.diagnose(endpoint).warnings[0].code == "no_zookeeper"
    nobody = f"127.0.0.1:{cluster.spare_ports[-1]}"
    assert "no broker has answered" in programs.tanist("status", "--broker", nobody, code=4)
    assert "HOST:PORT" in programs.tanist("status", "--broker", "nonsense", code=2)


@pytest.mark.parametrize("kept, state", [(10, "lost"), (110, "timed out at")])
def test_a_frozen_subscriber_is_still_warned_of_once_it_has_timed_out(rig, kept, state):
    lone = rig("--session-timeout", "10s")
    lone.tanist("topic", "set", "t", "--keep-messages", kept)
    lone.subscribe("t", "--name", "ticker").send_signal(signal.SIGSTOP)
    lone.publish("t", "x" * 100_000, 100)
    lone.wait_until(lambda: lone.site.status()["subscriptions"] == 0)
    [warning] = lone.tanist("status")[0]["warnings"]
    assert warning["code"] == "subscriber_timed_out"
    assert f"'ticker' on 't' {state}" in warning["problem"]


def test_it_answers_at_the_limit_of_clients(lone_broker, programs, wait_until):
    broker = lone_broker("--max-sessions", 1)
    assert codes(status(programs, "-z", broker.location)) == [], "it does not count itself"
    wait_until(lambda: broker.site.status()["clients"] == 0)
    programs.start("tanist", "sub", "t", "-z", broker.location)
    wait_until(lambda: broker.site.status()["subscriptions"] == 1)
    assert "--max-sessions" in programs.tanist("topics", "-z", broker.location, code=1)
    report = status(programs, "-z", broker.location)
    assert (report["leader"], codes(report)) == (1, ["client_limit"])
    assert report["warnings"] == broker.site.status()["warnings"]


def test_it_needs_a_key_where_the_cluster_has_one(lone_broker, programs, tmp_path, wait_until):
    programs.tanist("keygen", tmp_path / "cluster")
    key = ["--key-file", tmp_path / "cluster.key"]
    broker = lone_broker(*key)
    wait_until(broker.site.is_ready)
    endpoint = broker.site.status()["brokers"][0]["endpoint"]
    assert status(programs, "--broker", endpoint, *key)["leader"] == 1
    assert "no broker has answered" in programs.tanist("status", "--broker", endpoint, code=4)
    assert "needs a key" in programs.tanist("status", "-z", broker.location, code=1)


def test_one_connection_gets_one_answer(sites):
    received = b""
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        dealer.linger, dealer.rcvtimeo = 0, 30_000
        dealer.connect(sites[1].status()["brokers"][0]["endpoint"])
        dealer.send(b"TANIST\x01\x00")
        dealer.send(struct.pack("<IIBQ", 9, 0, 20, 0) * 1000)  # Each is a StatusHello.
        while len(received) < 8 or len(received) < 16 + struct.unpack_from("<I", received)[0]:
            received += dealer.recv()
    assert received[8 + struct.unpack_from("<I", received)[0]:] == bytes(8), "the farewell is next"
