"""The three qualities of service, order and flow control, on both servers."""

import os

import pytest
from mqtt.client import MARKER
from mqtt.packets import frame


@pytest.mark.parametrize("granted", range(3))
def test_a_message_comes_at_the_lower_of_the_two_qos(connect, topic, granted):
    reader, writer = connect().subscribe(topic, granted), connect()
    for qos in range(3):
        writer.publish(topic, qos, qos)
        message = reader.receive()
        assert (message.topic, message.text, message.qos) == (topic, str(qos), min(qos, granted))
        assert not message.dup and not message.retain and message.properties == {}
    assert reader.drain(topic, writer) == []


@pytest.mark.parametrize("persistent", [False, True])
def test_payloads_of_any_bytes_and_of_each_width_of_length(connect, topic, persistent):
    reader = connect(persistent=persistent).subscribe(topic, 2)
    writer = connect(persistent=persistent)
    for qos, size in ((0, 0), (1, 0), (2, 0), (0, 127), (1, 16_384), (2, 2_097_152)):
        payload = os.urandom(size)
        writer.publish(topic, payload, qos)
        assert reader.receive().payload == payload


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("qos", range(3))
def test_messages_and_their_answers_keep_their_order(connect, topic, qos, persistent):
    reader = connect(persistent=persistent).subscribe(topic, qos)
    writer = connect(persistent=persistent)
    for first in range(0, 60, 15):
        ids = [writer.start_publish(topic, number, qos) for number in range(first, first + 15)]
        for id in ids if qos else []:
            writer.answer("PUBACK" if qos == 1 else "PUBREC", id)
        if qos == 2:
            writer.send(*(writer.encode.ack("PUBREL", id) for id in ids))
            assert [writer.expect("PUBCOMP").id for _ in ids] == ids
    assert reader.texts(60) == [str(number) for number in range(60)]


def test_answers_keep_their_order_across_topics(connect, topic):
    writer = connect()
    writer.publish(f"{topic}/0")
    ids = [writer.start_publish(f"{topic}/{n % 4}", n, retain=n % 3 == 1) for n in range(16)]
    assert [writer.expect("PUBACK").id for _ in ids] == ids


def test_each_subscriber_gets_each_message_whatever_its_version(server, topic):
    readers = [server.connect(version=version).subscribe(topic) for version in (4, 5, 4, 5)]
    server.connect(version=4).publish(topic, "old")
    server.connect(version=5).publish(topic, "new", user=("left out", "in 3.1.1"))
    assert [reader.texts(2) for reader in readers] == [["old", "new"]] * 4


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("qos", [1, 2])
def test_a_packet_id_is_free_again_after_its_exchange(connect, topic, qos, persistent):
    reader, writer = connect().subscribe(topic, 2), connect(persistent=persistent)
    writer.publish(topic, "first", qos, id=65535)
    writer.publish(topic, "second", qos, id=65535, dup=True)
    assert [(message.text, message.dup) for message in reader.drain(topic)] == [
        ("first", False), ("second", False)]


@pytest.mark.parametrize("persistent", [False, True])
def test_a_qos_2_message_that_is_repeated_before_its_release_counts_once(connect, topic,
                                                                         persistent):
    reader, writer = connect().subscribe(topic, 2), connect(persistent=persistent)
    writer.send(*(writer.encode.publish(topic, "hasty", 2, id=8, dup=dup) for dup in (False, True)))
    assert [writer.answer("PUBREC", 8).reason for _ in range(2)] == [0, 0]
    for dup in (False, True):
        writer.start_publish(topic, "calm", 2, id=9, dup=dup)
        assert writer.answer("PUBREC", 9).reason == 0
    writer.release(8)
    writer.release(9)
    assert reader.drain_texts(topic, writer) == ["hasty", "calm"]


def test_when_a_qos_2_message_is_passed_on(server, connect, topic):
    reader, writer = connect().subscribe(topic), connect()
    writer.answer("PUBREC", writer.start_publish(topic, "m", 2, id=3))
    before = reader.drain_texts(topic)
    writer.release(3)
    assert (before, reader.drain_texts(topic)) == server.choose(gateway=(["m"], []),
                                                                mosquitto=([], ["m"]))


def test_a_release_of_an_unknown_id_is_completed(server, connect, version):
    assert connect().release(77).reason == server.choose(gateway={4: 0, 5: 0x92}[version],
                                                         mosquitto=0)


def test_answers_to_nothing_do_no_harm(connect, topic):
    client = connect().subscribe(topic)
    client.ack("PUBACK", 77)
    client.ack("PUBCOMP", 78)
    client.ack("PUBREC", 79)
    client.answer("PUBREL", 79)
    assert client.drain(topic) == []


def test_a_message_that_nobody_subscribes_to(server, topic):
    assert server.connect().publish(topic).reason == server.choose(gateway=0, mosquitto=0x10)


@pytest.mark.parametrize("persistent", [False, True])
def test_unacknowledged_messages_have_distinct_ids_and_are_not_repeated(connect, topic, persistent):
    reader, writer = connect(persistent=persistent).subscribe(topic, 2), connect()
    for number in range(10):
        writer.publish(topic, number, 1 + number % 2)
    assert len({reader.expect("PUBLISH").id for _ in range(10)}) == 10
    assert reader.drain(topic, writer) == []


def assert_nothing_more_comes(reader, witness, topic):
    """The witness subscribes to the same topic, and has no limit."""
    witness.drain(topic)
    reader.send(frame("PINGREQ"))
    assert reader.next().kind == "PINGRESP"


@pytest.mark.parametrize("persistent", [False, True])
def test_the_receive_maximum_holds_back_messages_and_nothing_else(server, topic, persistent):
    reader = server.connect(persistent=persistent, receive_maximum=2).subscribe(topic)
    witness = server.connect().subscribe(topic)
    server.connect().publish_all((topic, number) for number in range(4))
    first, second = reader.expect("PUBLISH"), reader.expect("PUBLISH")
    assert_nothing_more_comes(reader, witness, topic)
    reader.subscribe(f"{topic}/more").publish(f"{topic}/out", qos=2)
    reader.acknowledge(second)
    third = reader.expect("PUBLISH")
    assert_nothing_more_comes(reader, witness, topic)
    reader.acknowledge(first)
    reader.acknowledge(third)
    assert [first.text, second.text, third.text, *reader.texts(3)] == [*"0123", MARKER, MARKER]


@pytest.mark.parametrize("persistent", [False, True])
def test_a_qos_2_message_takes_its_place_until_it_is_completed(server, topic, persistent):
    reader = server.connect(persistent=persistent, receive_maximum=1).subscribe(topic, 2)
    witness = server.connect().subscribe(topic)
    server.connect().publish(topic, "m", 2)
    id = reader.expect("PUBLISH").id
    reader.ack("PUBREC", id)
    reader.answer("PUBREL", id)
    assert_nothing_more_comes(reader, witness, topic)
    reader.ack("PUBCOMP", id)
    assert reader.receive().text == MARKER


@pytest.mark.parametrize("qos, answer", [(1, "PUBACK"), (2, "PUBREC")])
def test_a_message_that_the_client_refuses_is_done_with(server, topic, qos, answer):
    reader = server.connect(persistent=True).subscribe(topic, 2)
    server.connect().publish(topic, "unwanted", qos)
    reader.ack(answer, reader.expect("PUBLISH").id, 0x80)
    assert reader.drain(topic) == [] and reader.early == []
    reader.disconnect()
    again = server.connect(reader.id, persistent=True)
    assert again.drain(topic) == [] and again.early == []


@pytest.mark.parametrize("persistent", [False, True])
def test_a_client_that_exceeds_the_servers_receive_maximum(server, topic, persistent):
    client = server.connect(persistent=persistent)
    allowed = client.connack.properties["receive_maximum"]
    for id in [client.start_publish(topic, number, 2) for number in range(allowed)]:
        assert client.answer("PUBREC", id).reason == 0
    client.start_publish(topic, "one too many", 2)
    answer = client.next()
    assert (answer.kind, answer.reason) == server.choose(gateway=("DISCONNECT", 0x93),
                                                         mosquitto=("PUBREC", 0x97))
