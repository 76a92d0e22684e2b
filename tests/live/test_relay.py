"""Relayed topics, with real brokers and the command-line client."""

import json
import signal
import uuid

import pytest
from studio import (Source, checked_gaps, cluster_of_the_module, followers,  # noqa: F401
                    healed_cluster, json_lines, metrics, numbers)


def is_on_disk(rig, text):
    for file in rig.folder.glob("broker-*/**/*"):
        try:
            if text.encode() in file.read_bytes():
                return True
        except (IsADirectoryError, FileNotFoundError):  # The brokers are running.
            pass
    return False


def senders(reader):
    return [(message["publisher"], number)
            for message, number in zip(reader.events("message"), numbers(reader))]


def test_a_standby_gets_through_only_after_a_takeover(rig, topic):
    reader = rig.subscriber(topic)
    main = Source(rig, topic, "--relay", "--name", "main", "--strength", 10)
    spare = Source(rig, topic, "--relay", "--name", "spare")
    assert (main.send(3), spare.send(2)) == (["sent"] * 3, ["standby"] * 2)
    main.program.process.kill()
    rig.wait_until(lambda: spare.role() == "owner")
    assert spare.send(2) == ["sent"] * 2
    rig.wait_until(lambda: len(reader.payloads()) >= 5)
    assert senders(reader) == [("main", 0), ("main", 1), ("main", 2), ("spare", 2), ("spare", 3)]
    assert checked_gaps(reader) == []
    assert spare.close() == 3


def test_a_feed_outlives_its_leader_and_touches_no_disk(rig, topic):
    relayed, stored = uuid.uuid4().hex, uuid.uuid4().hex
    readers = [rig.subscriber(topic, "--read-from", source)
               for source in ("leader", *followers(rig))]
    flags = ["--relay", "--lease", "10s"]
    main = Source(rig, topic, *flags, "--name", "main", "--strength", 10, suffix=relayed)
    spare = Source(rig, topic, *flags, "--name", "spare", suffix=relayed)
    with main.running(), spare.running():
        main.await_flow(*readers)
        rig.kill_leader()
        main.await_flow(*readers)
    main.await_last(*readers)

    named = {}
    for reader in readers:
        assert {gap["cause"] for gap in checked_gaps(reader)} <= {"relay"}
        assert numbers(reader) == sorted(set(numbers(reader)))
        for message in reader.events("message"):
            assert message["publisher"] == "main"
            assert named.setdefault(message["offset"], message["payload"]) == message["payload"]
    rig.tanist("pub", f"{topic}/stored", stored)
    assert is_on_disk(rig, stored) and not is_on_disk(rig, relayed)


def test_an_owner_that_is_lost_with_the_leader_leaves_one_gap(rig, topic):
    reader = rig.subscriber(topic)
    in_text = rig.start("tanist", "sub", topic, "--last", 1)
    main = Source(rig, topic, "--relay", "--name", "main", "--strength", 10)
    spare = Source(rig, topic, "--relay", "--name", "spare")
    main.send(3)
    main.await_last(reader)
    rig.wait_until(lambda: "2" in in_text.stdout.read_text())
    main.program.process.send_signal(signal.SIGSTOP)
    rig.kill_leader()
    rig.wait_until(lambda: spare.role() == "owner")
    spare.send()
    rig.wait_until(lambda: len(reader.payloads()) >= 4)
    assert senders(reader) == [("main", 0), ("main", 1), ("main", 2), ("spare", 0)]
    assert [(gap["from"], gap["cause"]) for gap in checked_gaps(reader)] == [(3, "relay")]
    rig.wait_until(lambda: f"of '{topic}': the topic is relayed" in in_text.stderr.read_text())


@pytest.mark.parametrize("on_follower", [False, True])
def test_a_frozen_subscriber_holds_up_nobody_and_is_told_what_it_missed(rig, topic, on_follower):
    broker = followers(rig)[0] if on_follower else rig.status()["leader"]
    quick, frozen = (rig.subscriber(topic, "--head", 8, "--read-from", broker) for _ in range(2))
    source = Source(rig, topic, "--relay", "--lease", "10s", suffix="x" * 60_000)
    frozen.process.send_signal(signal.SIGSTOP)
    for _ in range(20):  # 36 MB, which is more than its own buffer and the broker's.
        assert source.send(30) == ["sent"] * 30
        source.await_last(quick)
    assert numbers(quick) == [*range(source.sent)] and checked_gaps(quick) == []

    frozen.process.send_signal(signal.SIGCONT)
    source.await_last(frozen)
    assert {gap["cause"] for gap in checked_gaps(frozen)} == {"relay"}
    assert numbers(frozen) == [message["offset"] for message in frozen.events("message")]
    assert metrics(rig, broker)['tanist_skipped_messages_total{reason="relay"}'] > 0


@pytest.mark.parametrize("on_follower", [False, True])
def test_a_late_joiner_gets_the_latest_value_and_history_ends(rig, topic, on_follower):
    via = ["--read-from", followers(rig)[0] if on_follower else "leader"]
    source = Source(rig, topic, "--relay")
    assert rig.tanist("history", topic, *via) == ""
    source.send(5)
    late = [rig.subscriber(topic, *via, *start) for start in (["--last", 3], ["--from", "oldest"])]
    source.await_last(*late)
    for flags in ([], ["--last", 3], ["--since", "1h"], ["--since", "1h", "--last", 3]):
        assert rig.tanist("history", topic, *via, *flags).split() == ["4"], flags
    new = rig.subscriber(topic, *via)
    source.send()
    source.await_last(*late, new)
    assert [numbers(reader) for reader in (*late, new)] == [[4, 5], [4, 5], [5]]


def test_history_ends_when_a_failover_has_lost_the_latest_value(rig, topic):
    source = Source(rig, topic, "--relay")
    source.send(5)
    source.program.process.send_signal(signal.SIGSTOP)
    rig.kill_leader()
    assert rig.tanist("history", topic).split() in ([], ["4"])


def test_wildcards_carry_relayed_and_stored_topics_together(rig, topic):
    readers = [rig.subscriber(f"{topic}/#", "--read-from", source)
               for source in ("leader", followers(rig)[0])]
    durable = rig.subscriber(f"{topic}/#", "--durable", "archive")
    for name, flags in {"a": ["--relay"], "b": ["--relay", "--shared"], "c": []}.items():
        rig.tanist("pub", f"{topic}/{name}", f"{name}0", f"{name}1", *flags)
    for reader in readers:
        rig.wait_until(lambda: len(reader.payloads()) >= 6)
        by_topic = sorted(reader.payloads(), key=lambda payload: payload[0])
        assert by_topic == ["a0", "a1", "b0", "b1", "c0", "c1"]
    rig.wait_until(lambda: "c1" in durable.payloads())
    assert durable.payloads() == ["c0", "c1"]
    assert rig.tanist("history", f"{topic}/#").split() == ["a1", "b1", "c0", "c1"]


def test_the_mirror_carries_a_relayed_topic_from_a_follower(rig, topic):
    ring, follower = uuid.uuid4().hex, followers(rig)[0]
    mirror = rig.start("tanist", "mirror", topic, "--ring", ring, "--read-from", follower, "--json")
    try:
        rig.wait_until(lambda: mirror.events("ready"))
        rig.wait_until(lambda: metrics(rig, follower)["tanist_subscriptions"] == 1)
        reader = rig.subscriber(f"--ring={ring}")
        source = Source(rig, topic, "--relay")
        source.send(3)
        source.await_last(reader)
        assert numbers(reader) == [0, 1, 2]
    finally:
        mirror.process.terminate()
        mirror.wait()
        rig.tanist("ring", "delete", ring)


KEEPERS = pytest.mark.parametrize("command, flag", [("sub", "--durable"), ("work", "--group")])


@KEEPERS
def test_a_durable_or_a_group_is_refused_on_a_relayed_topic(rig, topic, command, flag):
    Source(rig, topic, "--relay")
    assert f"'{topic}' is relayed" in rig.refusal("tanist", command, topic, flag, uuid.uuid4().hex)


@KEEPERS
def test_a_durable_or_a_group_that_was_there_first_is_ended(rig, topic, command, flag):
    keeper = rig.start("tanist", command, topic, flag, uuid.uuid4().hex, "--json")
    rig.wait_until(lambda: keeper.events("subscribed", "ready"))
    assert Source(rig, topic, "--relay").send() == ["sent"]
    assert keeper.wait() == 1
    assert f"'{topic}' is relayed" in keeper.last_words()


def test_a_topic_is_either_stored_or_relayed_and_is_listed_so(rig, topic):
    def listed():
        [line] = [line for line in json_lines(rig, "topics") if line["topic"] == topic]
        [row] = [row for row in rig.tanist("topics").splitlines() if row.startswith(topic)]
        return line["relayed"], "(relayed)" in row

    rig.tanist("pub", topic, "kept")
    assert listed() == (False, False)
    assert "has stored messages" in rig.refusal("tanist", "pub", topic, "live", "--relay")
    rig.tanist("topic", "delete", topic)
    Source(rig, topic, "--relay").send()
    assert listed() == (True, True)
    assert json_lines(rig, "topic", "set", topic)[0]["relayed"]
    assert "relayed" in rig.refusal("tanist", "pub", topic, "kept")


def test_pub_tells_of_what_was_rejected_and_what_was_dropped(rig, topic, tmp_path):
    (tmp_path / "large").write_bytes(bytes(17 << 20))
    large = rig.finish("tanist", "pub", topic, "--relay", "--file", tmp_path / "large", "--json",
                       code=1)
    assert [result["status"] for result in large.events("result")] == ["rejected"]

    source = Source(rig, topic, "--relay", "--lease", "200ms")
    for id in (followers(rig)[0], rig.status()["leader"]):
        rig.run("kill", id)
    rig.wait_until(lambda: "out of reach" in source.program.stderr.read_text())
    assert source.send(2) == ["dropped"] * 2
    rig.up()
    assert source.close() == 4
    assert source.program.last_words().endswith("0 were rejected and 2 were dropped")


def test_the_metrics_count_what_is_relayed(rig, topic):
    leader = rig.status()["leader"]
    before = metrics(rig, leader)
    Source(rig, topic, "--relay", suffix="x" * 1000).send(7)

    def growth(name):
        return metrics(rig, leader)[name] - before[name]

    rig.wait_until(lambda: growth("tanist_relayed_messages_total") == 7)
    assert 7000 < growth("tanist_relayed_bytes_total") < 8000
    assert metrics(rig, leader)['tanist_memory_pool_bytes{pool="relay"}'] > 1000


def test_bench_counts_what_a_failover_costs_a_relayed_feed(rig):
    leader = rig.status()["leader"]
    before = metrics(rig, leader)["tanist_relayed_messages_total"]
    bench = rig.start("tanist", "bench", "--relay", "--messages", 2000, "--rate", 1000, "--json",
                      "--subscribers", 2, "--read-from", "any")
    rig.wait_until(lambda: metrics(rig, leader)["tanist_relayed_messages_total"] > before)
    rig.run("pause", leader)  # What is sent until the election is lost.
    assert bench.wait() == 0, bench.stderr.read_text()
    result = json.loads(bench.stdout.read_text())
    assert result["received"] + result["missed"] == result["sent"] == 2000
    assert 0 < result["missed"] < 2000


@pytest.mark.parametrize("arguments, complaint", [
    ("pub t x --relay --gapless", "--gapless is not for --relay"),
    ("pub --ring r x --relay", "--relay"),
    ("bench --relay --size 7", "a --size of at least 8"),
])
def test_flags_that_do_not_go_with_relay_are_wrong_usage(rig, arguments, complaint):
    assert complaint in rig.refusal("tanist", *arguments.split(), code=2)
