"""Reading from followers and learners, with real brokers and the command-line client."""

import json

import pytest
from resizing.rig import own_cluster
from studio import (Source, checked_gaps, cluster_of_the_module, followers,  # noqa: F401
                    healed_cluster, json_lines, metrics, numbers, subscriptions)


@pytest.fixture
def new_rig(tmp_path, wait_until):
    with own_cluster(tmp_path, wait_until) as made:
        yield made


def await_subscriptions(rig, wanted):
    """Brokers that `wanted` leaves out have none."""
    rig.wait_until(lambda: {id: n for id, n in subscriptions(rig).items() if n} == wanted)


def check_each_came_once(source, *readers):
    source.await_last(*readers)
    for reader in readers:
        assert numbers(reader) == [*range(source.sent)]
        assert checked_gaps(reader) == []


def test_readers_of_any_broker_are_spread_evenly(rig, topic):
    readers = [rig.start("tanist", "sub", topic, "--json", "--read-from", "any") for _ in range(9)]
    rig.wait_until(lambda: all(reader.events("subscribed") for reader in readers))
    await_subscriptions(rig, {1: 3, 2: 3, 3: 3})
    assert [row.split()[-1] for row in rig.tanist("status").splitlines()[1:]] == [
        "SUBSCRIPTIONS", "3", "3", "3"]

    def delivered():
        return [metrics(rig, id)["tanist_delivered_messages_total"] for id in (1, 2, 3)]

    before = delivered()
    source = Source(rig, topic)
    source.send(10)
    check_each_came_once(source, *readers)
    rig.wait_until(lambda: delivered() == [count + 30 for count in before])


@pytest.mark.parametrize("fault, repair", [("kill", "start"), ("pause", "resume")])
def test_a_reader_leaves_a_failed_follower_and_goes_back(rig, topic, fault, repair):
    follower = followers(rig)[0]
    reader = rig.subscriber(topic, "--read-from", follower)
    await_subscriptions(rig, {follower: 1})
    source = Source(rig, topic)
    with source.running():
        source.await_flow(reader)
        rig.run(fault, follower)
        source.await_flow(reader)
        rig.run(repair, follower)
        await_subscriptions(rig, {follower: 1})
        source.await_flow(reader)
    check_each_came_once(source, reader)


def test_readers_on_every_broker_outlive_the_leader(rig, topic):
    readers = [rig.subscriber(topic, "--read-from", id) for id in (1, 2, 3)]
    source = Source(rig, topic)
    with source.running():
        source.await_flow(*readers)
        rig.kill_leader()
        source.await_flow(*readers)
    check_each_came_once(source, *readers)


def test_history_and_bench_read_from_a_follower(rig, topic):
    follower = followers(rig)[0]
    before = metrics(rig, follower)["tanist_delivered_messages_total"]
    rig.tanist("pub", topic, "a", "b", "c")
    assert rig.tanist("history", topic, "--read-from", follower).split() == ["a", "b", "c"]
    [result] = json_lines(rig, "bench", "--messages", 100, "--read-from", follower)
    assert (result["received"], result["missed"]) == (100, 0)
    rig.wait_until(
        lambda: metrics(rig, follower)["tanist_delivered_messages_total"] == before + 103)


@pytest.mark.parametrize("flags, code, complaint", [
    ("t --read-from nearest", 2, "'nearest' is not 'leader', 'any' or a broker's id"),
    ("t --read-from 0", 2, "from 1 to 999"),
    ("t --read-from any --durable d", 2, "--durable needs --read-from leader"),
    ("--ring r --read-from any", 2, "--ring takes"),
    ("t --read-from 7", 1, "the cluster has no broker 7"),
])
def test_a_broker_that_cannot_be_meant_is_an_error(rig, flags, code, complaint):
    assert complaint in rig.refusal("tanist", "sub", *flags.split(), code=code)


def test_a_learner_serves_until_it_is_removed(new_rig):
    rig = new_rig
    rig.up()
    source, live = Source(rig, "stored"), Source(rig, "live", "--relay")
    source.send(5)
    assert rig.run("add", "--learner") == "4\n"
    reader = rig.subscriber("stored", "--from", "oldest", "--read-from", 4)
    viewer = rig.subscriber("live", "--read-from", 4)
    await_subscriptions(rig, {4: 2})
    with source.running(), live.running():
        source.await_flow(reader)
        live.await_flow(viewer)
        rig.run("remove", 4)
        source.await_flow(reader)
        live.await_flow(viewer)
    check_each_came_once(source, reader)
    assert {gap["cause"] for gap in checked_gaps(viewer)} <= {"relay"}


def test_a_follower_checks_the_permission_to_subscribe(new_rig):
    rig = new_rig
    rig.up("--secure")
    file = rig.folder / "keys/permissions.json"
    key = (rig.folder / "keys/client.pub").read_text().strip()
    follower = followers(rig)[0]
    allowed, revoked = (rig.subscriber(topic, "--read-from", follower) for topic in ("a", "b"))
    await_subscriptions(rig, {follower: 2})

    draft = file.with_suffix(".new")
    draft.write_text(json.dumps(
        {"clients": [{"name": "viewer", "key": key, "publish": ["#"], "subscribe": ["a"]}]}))
    draft.replace(file)
    assert revoked.wait() == 1
    assert "no permission to subscribe to 'b'" in revoked.last_words()

    def refusals():
        return metrics(rig, follower)['tanist_refusals_total{reason="forbidden"}']

    before = refusals()
    assert "no permission to subscribe to 'b'" in rig.refusal("tanist", "sub", "b", "--read-from",
                                                              follower)
    rig.wait_until(lambda: refusals() == before + 1)
    source = Source(rig, "a")
    source.send(3)
    check_each_came_once(source, allowed)
