"""Retained messages, on both servers."""

import pytest
from mqtt.packets import NO_LOCAL, NO_RETAINED, RETAIN_AS_PUBLISHED, RETAINED_IF_NEW


def texts(retained):
    return {topic: message.text for topic, message in retained.items()}


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("granted", range(3))
def test_a_new_subscription_gets_those_that_match(connect, topic, granted, persistent):
    writer = connect()
    for qos in range(3):
        writer.publish(f"{topic}/{qos}", qos, qos, retain=True)
    writer.publish(f"{topic}/too/deep", "m", retain=True)
    writer.disconnect()
    reader = connect(persistent=persistent).subscribe(f"{topic}/+", granted)
    assert sorted((each.text, each.qos, each.retain) for each in reader.drain(f"{topic}/0")) == [
        (str(qos), min(qos, granted), True) for qos in range(3)]


def test_only_a_retained_message_replaces_one(server, connect, version, topic):
    writer = connect()
    writer.publish(topic, "first", 2, retain=True)
    writer.publish(topic, "second", 0, retain=True)
    writer.publish(topic, "passing")
    writer.publish(topic, "")
    assert texts(server.retained(f"{topic}/#", version)) == {topic: "second"}


def test_an_empty_one_is_delivered_and_deletes(server, connect, version, topic):
    reader, writer = connect().subscribe(topic), connect()
    for payload in ("m", "", ""):
        writer.publish(topic, payload, retain=True)
    assert [(each.text, each.retain) for each in reader.drain(topic)] == [
        ("m", False), ("", False), ("", False)]
    assert server.retained(f"{topic}/#", version) == {}


def test_subscribing_again_sends_it_again_and_resuming_does_not(connect, topic):
    connect().publish(topic, "m", retain=True)
    reader = connect(persistent=True)
    for _ in range(2):
        assert reader.subscribe(topic).drain_texts(topic) == ["m"]
    reader.disconnect()
    assert connect(reader.id, persistent=True).drain(topic) == []


@pytest.mark.parametrize("handling, expected", [
    (0, [["m"], ["m"]]), (RETAINED_IF_NEW, [["m"], []]), (NO_RETAINED, [[], []])])
def test_retain_handling(server, topic, handling, expected):
    client = server.connect()
    client.publish(topic, "m", retain=True)
    assert [client.subscribe(topic, 1 | handling).drain_texts(topic) for _ in range(2)] == expected


@pytest.mark.parametrize("persistent", [False, True])
def test_retain_as_published(server, topic, persistent):
    client = server.connect(persistent=persistent).subscribe(topic, 1 | RETAIN_AS_PUBLISHED)
    for retain in (True, False):
        client.publish(topic, "m", retain=retain)
        assert client.receive().retain == retain


def test_no_local_hides_a_clients_own(gateway, topic):
    client, other = gateway.connect(), gateway.connect()
    client.publish(f"{topic}/own", "own", retain=True)
    for level in "cab":
        other.publish(f"{topic}/{level}", level, retain=True)
    assert client.subscribe(f"{topic}/#", 1 | NO_LOCAL).drain_texts(topic, other) == [*"abc"]


def test_more_of_them_than_the_client_takes_at_once(server, topic):
    messages = {f"{topic}/{number}": str(number) for number in range(300)}
    server.connect().publish_all(messages.items(), retain=True)
    reader = server.connect(persistent=True, receive_maximum=7).subscribe(f"{topic}/#")
    assert {each.topic: each.text for each in reader.drain(topic)} == messages


def test_a_subscription_that_races_an_update_ends_with_the_new_value(connect, topic):
    writer = connect()
    writer.publish(topic, "old", retain=True)
    for number in range(30):
        reader = connect()
        id = writer.start_publish(topic, number, retain=True)
        reader.subscribe(topic)
        writer.answer("PUBACK", id)
        assert reader.drain_texts(topic, writer)[-1] == str(number)
        reader.close()
