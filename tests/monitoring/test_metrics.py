"""The metrics count what happened, and promtool accepts them and the alert rules."""

import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from optional import require

HERE = Path(__file__).resolve().parent
ALERTS = HERE.parents[1] / "deploy/prometheus/alerts.yml"
MANUAL = HERE.parents[1] / "docs/monitoring.md"


def promtool(*arguments, stdin=""):
    require("promtool")
    done = subprocess.run(["promtool", *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def gains_of(site):
    """Gives a function that says how far a series has risen since now."""
    before = site.metrics()
    return lambda series: site.metrics()[series] - before[series]


@pytest.fixture
def subscriber(programs, wait_until):
    def start(*arguments):
        process = programs.start("tanist", "sub", *arguments, "--json", "--head", 1)
        wait_until(lambda: "subscribed" in process.log.read_text())
        return process

    return start


@pytest.fixture
def durable(sites, leader, subscriber, programs, topic, wait_until):
    """Its series are there, with a name that must be escaped."""
    name = 'a"b\\n} 1 # é'
    reader = subscriber(topic, "--durable", name)
    reader.terminate()
    reader.wait(30)
    wait_until(lambda: name in [each["durable"] for each in sites[leader].status()["durables"]])
    yield
    programs.tanist("durable", "delete", name)


@pytest.fixture
def group(sites, leader, programs, topic, wait_until):
    """Its series are there, with a name that must be escaped."""
    name = 'a"b\\n} 1 é'
    programs.tanist("work", topic, "--group", name, "--count", 0)
    wait_until(lambda: sites[leader].metrics()["tanist_groups"] == 1)
    yield
    programs.tanist("group", "delete", name)
    wait_until(lambda: sites[leader].metrics()["tanist_groups"] == 0)


def test_promtool_accepts_the_metrics_and_the_rules(sites, durable, group):
    for site in sites.values():
        promtool("check", "metrics", stdin=site.ask("/metrics").text)
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", HERE / "alerts_test.yml")


def test_the_rules_and_the_manual_name_the_metrics_that_there_are(sites, leader, durable, group):
    served = set(re.findall(r"# TYPE (tanist_\w+)", sites[leader].ask("/metrics").text))
    rules = ALERTS.read_text().replace("_bucket", "")
    assert set(re.findall(r"tanist_(?!mqtt_)\w+", rules)) <= served
    assert set(re.findall(r"tanist_\w+", MANUAL.read_text())) == served


def test_messages_are_counted(sites, leader, followers, publisher, subscriber, programs, topic,
                              wait_until):
    gain, gain_of_follower = gains_of(sites[leader]), gains_of(sites[followers[0]])
    readers = [subscriber(topic, "--count", 50) for _ in range(2)]
    publisher(topic, "owner").stdin.write((b"x" * 100 + b"\n") * 50)
    programs.tanist("pub", topic, stdin="refused\n" * 7, code=3)
    assert [reader.wait(30) for reader in readers] == [0, 0]

    wait_until(lambda: gain("tanist_delivered_messages_total") == 100)
    assert gain("tanist_committed_messages_total") == 50
    assert 5000 < gain("tanist_committed_bytes_total") < 7000
    assert gain("tanist_delivered_bytes_total") == 2 * gain("tanist_committed_bytes_total")
    assert gain('tanist_refused_messages_total{reason="standby"}') == 7
    assert gain("tanist_topics") == 1
    assert gain("tanist_sync_duration_seconds_count") >= 2
    assert gain("tanist_sync_duration_seconds_sum") > 0
    wait_until(lambda: gain_of_follower("tanist_committed_messages_total") == 50)
    assert gain_of_follower("tanist_delivered_messages_total") == 0


def test_a_failover_shows_in_roles_elections_and_replica_lag(cluster, sites, leader, followers,
                                                             programs, topic, wait_until):
    gains = [gains_of(sites[each]) for each in followers]
    cluster.run("kill", leader)
    programs.tanist("pub", topic, "m")
    for gain in gains:
        wait_until(lambda: gain("tanist_elections_total") >= 1)
        assert gain("tanist_epoch") >= gain("tanist_elections_total")
    heir = sites[wait_until(lambda: sites[followers[0]].status()["leader"])]
    wait_until(lambda: heir.metrics().get(f'tanist_replica_up{{replica="{leader}"}}') == 0)
    wait_until(lambda: heir.metrics()[f'tanist_replica_lag_entries{{replica="{leader}"}}'] >= 3)


def test_a_frozen_subscriber_shows_as_lag_and_then_as_drops(sites, leader, subscriber, programs,
                                                            topic, wait_until):
    site = sites[leader]
    gain = gains_of(site)
    reader = subscriber(topic, "--name", "sloth")
    reader.send_signal(signal.SIGSTOP)
    programs.tanist("pub", topic, stdin=("x" * 100_000 + "\n") * 100)
    unsent = 100 - gain("tanist_delivered_messages_total")
    assert unsent > 0
    wait_until(lambda: site.metrics()["tanist_subscriber_max_lag_messages"] == 100)
    assert site.status()["slowest_subscription"] == {"client": "sloth", "pattern": topic,
                                                     "lag": 100}
    assert site.metrics()['tanist_memory_pool_bytes{pool="delivery"}'] > 1e6
    wait_until(lambda: site.metrics()["tanist_disk_used_bytes"] > 1e7)

    kept = site.metrics()["tanist_history_bytes"]
    programs.tanist("topic", "set", topic, "--keep-messages", 1)
    wait_until(lambda: site.metrics()["tanist_history_bytes"] < kept)
    reader.send_signal(signal.SIGCONT)
    wait_until(lambda: site.metrics()["tanist_subscriber_lag_messages"] == 0)
    assert gain('tanist_skipped_messages_total{reason="retention"}') == unsent - 1
    reader.kill()
    wait_until(lambda: site.metrics()["tanist_subscriptions"] == 0)
    assert site.metrics()['tanist_memory_pool_bytes{pool="delivery"}'] == 0


def test_what_a_deletion_takes_from_a_reader_is_not_blamed_on_retention(
        sites, leader, programs, subscriber, topic, wait_until):
    gain = gains_of(sites[leader])
    reader = subscriber(topic)
    reader.send_signal(signal.SIGSTOP)
    programs.tanist("pub", topic, stdin=("x" * 100_000 + "\n") * 100)
    programs.tanist("topic", "delete", topic)
    reader.send_signal(signal.SIGCONT)
    deleted = 'tanist_skipped_messages_total{reason="deletion"}'
    wait_until(lambda: gain(deleted) + gain("tanist_delivered_messages_total") == 100)
    assert gain(deleted) > 0
    assert gain('tanist_skipped_messages_total{reason="retention"}') == 0


def test_more_topics_make_no_more_series_and_a_cut_list(lone_broker, programs, subscriber,
                                                        publisher, wait_until):
    broker = lone_broker("--session-timeout", "10m")  # The frozen subscribers must stay.
    site, where = broker.site, ("-z", broker.location)
    wait_until(site.is_ready)
    subscriber("t/#", "--durable", "archive", *where)
    wait_until(lambda: site.status()["durables"])
    series = site.metrics().keys()
    for _ in range(2):
        subscriber("t/#", *where).send_signal(signal.SIGSTOP)
    programs.tanist("pub", "t/000", *where, stdin=("x" * 1_000_000 + "\n") * 6)  # Fills windows.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: programs.tanist("pub", f"t/{n:03}", "m", *where), range(120)))
    for strength in range(10):
        publisher("t/119", f"p{strength}", "--strength", strength, *where)

    # It takes more than one step to measure.
    wait_until(lambda: site.metrics()["tanist_subscriber_lag_messages"] == 2 * 126)
    metrics, status = site.metrics(), site.status()
    assert metrics.keys() == series
    assert metrics["tanist_topics"] == 120
    assert metrics['tanist_handovers_total{cause="claimed"}'] == 9
    assert [each["topic"] for each in status["topics"]] == [
        f"t/{n:03}" for n in [*range(99), 119]], "one that changed hands is always listed"
    assert status["topics_omitted"] == 20
    assert (len(status["topics"][-1]["claims"]), status["topics"][-1]["claims_omitted"]) == (8, 2)
