"""One line for each event that matters, and no flood."""

import json
import re
from datetime import datetime, timezone


def lines_of(broker, subject):
    lines = map(json.loads, broker.log.read_text().split("\n")[:-1])
    return [line for line in lines if line["subject"] == subject]


def test_a_handover_and_a_lost_peer_each_get_a_line(cluster, leader, followers, publisher, topic,
                                                    wait_until):
    log = cluster.folder / f"broker-{leader}.log"
    start = len(log.read_text())
    first = publisher(topic, "first")
    publisher(topic, "{second} %v")
    first.kill()
    wait_until(lambda: topic in log.read_text())
    cluster.run("kill", followers[0])
    wait_until(lambda: "does not answer" in log.read_text()[start:])
    lines = re.findall(r"(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} (.*)", log.read_text()[start:])
    for line in [f"info: topic '{topic}' went from 'first' to '{{second}} %v' at offset 0, because "
                 "the owner died or lost its connection",
                 f"warning: lost the connection from broker {followers[0]}",
                 f"info: broker {followers[0]} does not answer"]:
        assert lines.count(line) == 1, lines


def test_json_lines_have_fields(lone_broker, publisher, wait_until):
    broker = lone_broker("--log-format", "json")
    publisher('a "topic"', "weak", "-z", broker.location)
    publisher('a "topic"', "starké\\", "--strength", 1, "-z", broker.location)
    [line] = wait_until(lambda: lines_of(broker, "handover"))
    at = datetime.fromisoformat(line.pop("time"))
    assert abs((datetime.now(timezone.utc) - at).total_seconds()) < 60
    assert line.pop("message").endswith("because the new owner claimed it")
    assert line == {"level": "info", "broker": 1, "subject": "handover", "topic": 'a "topic"',
                    "owner": "starké\\", "previous": "weak", "offset": 0, "cause": "claimed"}
    assert [(line["message"], line["epoch"]) for line in lines_of(broker, "replication")] == [
        ("leading epoch 1", 1), ("the cluster is at level 2, with the voters 1", 1)]


def test_a_flood_is_cut_and_counted_and_hides_nothing_else(lone_broker, programs, publisher,
                                                           wait_until):
    broker = lone_broker("--log-format", "json", "--max-name", 4)
    where = ("-z", broker.location)
    for _ in range(30):
        programs.tanist("pub", "too long", "m", *where, code=1)
    publisher("t", "weak", *where)
    publisher("t", "strong", "--strength", 1, *where)
    wait_until(lambda: lines_of(broker, "handover"))

    def omitted():
        return sum(line.get("omitted", 0) for line in lines_of(broker, "client"))

    written = [line for line in lines_of(broker, "client") if "refused" in line["message"]]
    assert 10 <= len(written) < 30
    wait_until(lambda: omitted() == 30 - len(written))
    assert broker.site.metrics()["tanist_log_lines_omitted_total"] == omitted()
    assert broker.site.metrics()['tanist_refusals_total{reason="other"}'] == 30
