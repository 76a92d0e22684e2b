"""Several subscriptions of one client that match the same message."""

import random

import pytest
from mqtt.packets import NO_LOCAL


@pytest.mark.parametrize("persistent", [False, True])
def test_overlapping_subscriptions(server, connect, version, topic, persistent):
    client = connect(persistent=persistent).subscribe(f"{topic}/+", 1, subscription_id=5)
    client.subscribe(f"{topic}/#", 2, subscription_id=268_435_455)
    client.publish(f"{topic}/a", "m", 2)
    expected = {4: server.choose(gateway=[(2, [])], mosquitto=[(1, [])]),
                5: server.choose(gateway=[(2, [5, 268_435_455])],
                                 mosquitto=[(1, [5]), (2, [268_435_455])])}[version]
    assert sorted((each.qos, sorted(each.properties.get("subscription_id", [])))
                  for each in client.drain(f"{topic}/a", markers=len(expected))) == expected


@pytest.mark.parametrize("own, other", [("a", "#"), ("#", "a")])
def test_no_local_on_one_of_two_overlapping_subscriptions(server, topic, own, other):
    client = server.connect().subscribe(f"{topic}/{own}", 2 | NO_LOCAL, subscription_id=1)
    client.subscribe(f"{topic}/{other}", 1, subscription_id=2).publish(f"{topic}/a", "m", 2)
    assert [(each.qos, each.properties) for each in client.drain(f"{topic}/a")] == [
        (1, {"subscription_id": [2]})]


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("leaves, stays", [("a", "#"), ("#", "a")])
def test_a_backlog_is_not_lost_with_one_of_two_overlapping_subscriptions(gateway, topic, leaves,
                                                                         stays, persistent):
    reader = gateway.connect(persistent=persistent, receive_maximum=1)
    reader.subscribe(f"{topic}/{leaves}", 2).subscribe(f"{topic}/{stays}", 1)
    gateway.connect().publish_all((f"{topic}/a", number) for number in range(200))
    received = reader.texts(3)
    reader.unsubscribe(f"{topic}/{leaves}")
    assert received + reader.drain_texts(f"{topic}/a") == [str(number) for number in range(200)]


@pytest.mark.parametrize("first, second", [("a", "#"), ("#", "a")])
@pytest.mark.parametrize("qos", range(3))
def test_a_later_overlapping_subscription_does_not_overtake_a_backlog(gateway, topic, first, second,
                                                                      qos):
    reader = gateway.connect(persistent=True, receive_maximum=1).subscribe(f"{topic}/{first}")
    writer = gateway.connect()
    writer.publish_all((f"{topic}/a", number) for number in range(20))
    reader.subscribe(f"{topic}/{second}", qos)
    writer.publish_all((f"{topic}/a", number) for number in range(20, 40))
    received = reader.texts(10)
    reader.disconnect()
    writer.publish_all((f"{topic}/a", number) for number in range(40, 60))
    again = gateway.connect(reader.id, persistent=True)
    assert [*map(int, received + again.texts(50))] == [*range(60)]
    assert again.drain(f"{topic}/a") == []


class Receiver:
    """The client's side of QoS 2, a packet at a time, through any number of connections."""

    def __init__(self, client):
        self.client, self.unreleased, self.numbers = client, set(), []

    def step(self):
        packet = self.client.next()
        if packet.kind == "PUBREL":
            self.unreleased.discard(packet.id)
            return self.client.ack("PUBCOMP", packet.id)
        assert packet.qos == 2
        if packet.id not in self.unreleased:
            self.unreleased.add(packet.id)
            self.numbers.append(int(packet.text))
        self.client.ack("PUBREC", packet.id)


@pytest.mark.parametrize("window", [1, 3, 50])
def test_random_changes_beside_a_lasting_subscription_lose_and_repeat_nothing(
        gateway, start_gateway, topic, window):
    dice, gateways, writer = random.Random(window), [gateway, start_gateway()], gateway.connect()
    fields, sent = {"persistent": True, "receive_maximum": window}, 0
    receiver = Receiver(gateway.connect(**fields).subscribe(f"{topic}/+", 2))
    for action in dice.choices(["publish", "subscribe", "unsubscribe", "move", "read"], k=100):
        filter = f"{topic}/{dice.choice(['#', 'a', 'b', 'a/#'])}"
        if action == "publish":
            for _ in range(dice.randint(1, 12)):
                writer.publish(f"{topic}/{dice.choice('ab')}", sent, 2)
                sent += 1
        elif action == "subscribe":
            receiver.client.subscribe(filter, dice.randrange(3))
        elif action == "unsubscribe":
            receiver.client.unsubscribe(filter)
        elif action == "move":
            receiver.client = dice.choice(gateways).connect(receiver.client.id, **fields)
        else:
            for _ in range(min(dice.randint(1, 10), sent - len(receiver.numbers))):
                receiver.step()
    while len(receiver.numbers) < sent:
        receiver.step()
    assert receiver.numbers == [*range(sent)]
