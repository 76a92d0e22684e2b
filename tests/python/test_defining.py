"""The six tests that define ownership and history."""

import pytest

import tanist

PUBLISHER = """
    with tanist.Client() as client, client.publisher(TOPIC) as publisher:
        print("ready")
        for line in sys.stdin:
            print(publisher.publish(line.strip()).status)
"""


class Stage:
    """Publishers in processes of their own, with a leader's death between two steps."""

    def __init__(self, removal, cluster, client, topic, program, wait_until):
        self.removal, self.cluster, self.client, self.topic = removal, cluster, client, topic
        self.program, self.wait_until = program, wait_until
        self.publishers = {}

    def register(self, names):
        for name in names:
            self.publishers[name] = self.program(PUBLISHER)
            assert self.publishers[name].hear() == "ready"

    def send(self, name, payload):
        self.publishers[name].say(payload)
        return self.publishers[name].hear()

    def remove(self, name):
        removed = self.publishers.pop(name)
        if self.removal == "close":
            assert removed.outcome() == (0, "", "")
            return
        if self.removal == "failover":
            self.cluster.kill_leader()
            self.cluster.heal()
        removed.kill()
        self.wait_until(lambda: sum(claim.live for claim in self.client.owners(self.topic).claims)
                        == len(self.publishers))


@pytest.fixture(params=["close", "kill", "failover"])
def stage(request, cluster, client, topic, program, wait_until):
    return Stage(request.param, cluster, client, topic, program, wait_until)


def test_only_the_best_gets_through_and_the_next_takes_over(stage, client, topic):
    feed = client.subscribe(topic)
    stage.register("ABC")
    assert [stage.send(name, f"Lakers {n}") for n, name in enumerate("ABC", 1)] == [
        "committed", "standby", "standby"]
    stage.remove("A")
    assert [stage.send("B", "Spurs 2"), stage.send("C", "Spurs 3")] == ["committed", "standby"]
    stage.remove("B")
    assert stage.send("C", "Warriors 3") == "committed"
    assert [feed.next(20).text for _ in range(3)] == ["Lakers 1", "Spurs 2", "Warriors 3"]
    assert client.subscribe(topic).live_offset == 3


def test_a_removed_publisher_can_publish_no_more(client, topic):
    removed, heir = client.publisher(topic), client.publisher(topic)
    assert removed.close()
    assert removed.publish("late") == tanist.Receipt("rejected", None, "the publisher is closed")
    assert heir.publish("first") == tanist.Receipt(tanist.Status.COMMITTED, 0)


def test_history_is_kept_belongs_to_the_topic_and_has_nothing_of_a_standby(stage, client, topic):
    three, five = client.subscribe_windows(topic, 3), client.subscribe_windows(topic, 5)
    stage.register("AB")
    for name, team in [("A", "Lakers"), ("A", "Spurs"), ("A", "Warriors"), ("B", "Patriots"),
                       ("A", "Raptors")]:
        assert stage.send(name, team) == {"A": "committed", "B": "standby"}[name]
    stage.remove("A")
    assert [stage.send("B", "Eagles"), stage.send("B", "49ers")] == ["committed", "committed"]

    def windows(feed, count):
        return [" ".join(message.text for message in feed.next(20)) for _ in range(count)]

    assert windows(three, 4) == ["Lakers Spurs Warriors", "Spurs Warriors Raptors",
                                 "Warriors Raptors Eagles", "Raptors Eagles 49ers"]
    assert windows(five, 2) == ["Lakers Spurs Warriors Raptors Eagles",
                                "Spurs Warriors Raptors Eagles 49ers"]
