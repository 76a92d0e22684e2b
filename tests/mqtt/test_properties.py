"""The properties of MQTT 5: those of a message, expiry, aliases and sizes, on both servers."""

import pytest
from mqtt.packets import NO_LOCAL, frame

PROPERTIES = {
    "payload_format": 1, "content_type": "application/json", "response_topic": "reply/to",
    "correlation_data": b"\0\xff\x80",
    "user": [("z", "1"), ("a", "é"), ("z", "1"), ("", ""), ("mqtt-qos", "7"), ("mqtt-user-x", "y")]}


@pytest.mark.parametrize("qos", range(3))
def test_properties_reach_live_absent_and_later_subscribers_unchanged(server, topic, qos):
    absent = server.connect(persistent=True).subscribe(topic, 2)
    absent.disconnect()
    live = server.connect().subscribe(topic, 2)
    server.connect().publish(topic, "{}", qos, retain=True, **PROPERTIES)
    messages = [live.receive()]
    if qos:
        messages.append(server.connect(absent.id, persistent=True).receive())
    messages.append(server.retained(f"{topic}/#")[topic])
    assert [(each.qos, each.properties) for each in messages] == [(qos, PROPERTIES)] * len(messages)


@pytest.mark.parametrize("properties", [
    {"payload_format": 0}, {"content_type": ""}, {"correlation_data": b""},
    {"user": [("k" * 300, "v" * 20_000)]}, {"user": [(str(n), "v") for n in range(300)]}],
    ids=["format", "type", "correlation", "long", "many"])
def test_empty_and_large_properties_are_passed_on(server, topic, properties):
    client = server.connect().subscribe(topic)
    client.publish(topic, "m", **properties)
    assert client.receive().properties == properties


def test_a_payload_is_not_checked_against_its_format(server, topic):
    client = server.connect().subscribe(topic)
    client.publish(topic, b"\xff", payload_format=1)
    assert client.receive().payload == b"\xff"


def test_a_request_is_answered_on_its_response_topic(server, topic):
    asker, responder = (server.connect().subscribe(topic, 2 | NO_LOCAL) for _ in range(2))
    asker.publish(topic, "question", response_topic=topic, correlation_data=b"17")
    request = responder.receive().properties
    responder.publish(request["response_topic"], "answer", **request)
    reply = asker.receive()
    assert (reply.text, reply.properties["correlation_data"]) == ("answer", b"17")


def test_every_packet_may_have_user_properties_and_an_answer_a_reason(server, topic):
    user, said = [("k", "v"), ("k", "w")], {"reason_string": "because", "user": ("k", "v")}
    client = server.connect(user=user).subscribe(topic, 2, user=user)
    client.answer("PUBREC", client.start_publish(topic, "m", 2, id=4))
    client.send(client.encode.ack("PUBREL", 4, **said))
    client.answer("PUBCOMP", 4)
    id = client.expect("PUBLISH").id
    client.send(client.encode.ack("PUBREC", id, **said))
    client.answer("PUBREL", id)
    client.send(client.encode.ack("PUBCOMP", id, **said),
                client.encode.unsubscribe(topic, id=6, user=user))
    assert client.answer("UNSUBACK", 6).reasons == [0]
    client.send(client.encode.disconnect(**said))
    assert client.ending() is None


def test_messages_expire_while_they_wait_but_not_once_they_are_sent(server, topic):
    absent, slow = (server.connect(persistent=True).subscribe(f"{topic}/#", 2) for _ in range(2))
    absent.disconnect()
    writer = server.connect()
    for name, seconds in (("short", 2), ("long", 600)):
        writer.publish(f"{topic}/{name}", name, 2, retain=True, message_expiry=seconds)
    sent = slow.expect("PUBLISH")
    slow.drop()
    writer.answer("PUBREC", writer.start_publish(f"other/{topic}", "m", 2, 9, message_expiry=1))
    server.let_pass(3)

    assert writer.release(9).reason == 0
    [retained] = server.retained(f"{topic}/#").values()
    waited = server.connect(absent.id, persistent=True).receive()
    for message in (retained, waited):
        assert message.text == "long" and 500 < message.properties["message_expiry"] <= 598
    again = server.connect(slow.id, persistent=True).receive()
    assert (sent.text, again.text) == ("short", server.choose(gateway="short", mosquitto="long"))


def test_a_message_expires_behind_the_receive_maximum(gateway, topic):
    readers = [gateway.connect(persistent=persistent, receive_maximum=1).subscribe(topic)
               for persistent in (False, True)]
    writer = gateway.connect()
    for name, seconds in (("first", 600), ("short", 1), ("long", 600)):
        writer.publish(topic, name, message_expiry=seconds)
    gateway.let_pass(3)
    for reader in readers:
        first, second = reader.receive(), reader.receive()
        assert (first.text, second.text) == ("first", "long")
        assert second.properties["message_expiry"] <= 598


def test_a_client_sets_uses_and_changes_its_aliases(server, topic):
    reader, writer = server.connect().subscribe(f"{topic}/#"), server.connect()
    highest = writer.connack.properties["alias_maximum"]
    for name, alias in ((f"{topic}/a", 1), (f"{topic}/b", highest), ("", 1), ("", highest),
                        (f"{topic}/c", 1), ("", 1)):
        writer.publish(name, alias=alias)
    assert [(each.topic, each.properties) for each in reader.drain(topic)] == [
        (f"{topic}/{level}", {}) for level in "ababcc"]


def test_aliases_end_with_their_connection(server, topic):
    first = server.connect(persistent=True)
    first.publish(topic, alias=1)
    first.disconnect()
    again = server.connect(first.id, persistent=True)
    again.start_publish("", alias=1)
    assert again.ending() == 0x82


def test_the_servers_aliases_stay_within_the_clients_maximum(server, topic):
    reader = server.connect(alias_maximum=2).subscribe(f"{topic}/+")
    writer, aliases, spared = server.connect(), {}, []
    for level in "aabcabcd":
        writer.publish(f"{topic}/{level}")
        message = reader.receive()
        if alias := message.properties.get("alias"):
            aliases[alias] = message.topic or aliases[alias]
        assert (message.topic or aliases[alias]) == f"{topic}/{level}"
        spared.append(not message.topic)
    assert set(aliases) == server.choose(gateway={1, 2}, mosquitto=set())
    assert spared[1] == bool(aliases)


def test_a_message_that_is_sent_again_has_its_topic(server, topic):
    reader = server.connect(persistent=True, alias_maximum=1).subscribe(topic)
    server.connect().publish_all([(topic, "first"), (topic, "second")])
    reader.receive()
    reader.expect("PUBLISH")
    reader.disconnect()
    message = server.connect(reader.id, persistent=True, alias_maximum=1).receive()
    assert (message.topic, message.text) == (topic, "second")


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("qos", range(3))
def test_a_message_over_the_clients_maximum_size_is_skipped(server, topic, qos, persistent):
    reader = server.connect(persistent=persistent, maximum_packet_size=64).subscribe(topic, 2)
    assert reader.connack.size <= 64
    writer = server.connect()
    room = 64 - len(writer.encode.publish(topic, "", qos))
    for size in (room + 2, room + 1, room):
        writer.publish(topic, "x" * size, qos)
    assert [message.size for message in reader.drain(topic, writer)] == server.choose(
        gateway=[64], mosquitto=[65, 64])


def test_a_skipped_message_frees_its_place_and_sets_no_alias(gateway, topic):
    reader = gateway.connect(persistent=True, maximum_packet_size=64, receive_maximum=1,
                             alias_maximum=1).subscribe(topic)
    gateway.connect().publish_all([(topic, "x" * 64), (topic, "small")])
    message = reader.receive()
    assert (message.topic, message.text) == (topic, "small")


@pytest.mark.parametrize("wish, has_reason", [
    ({}, True), ({"request_problem_info": 0}, False), ({"maximum_packet_size": 20}, False)])
def test_a_reason_string_is_given_only_if_it_is_wanted_and_fits(server, wish, has_reason):
    client = server.connect(**wish)
    for qos in (1, 2):
        assert set(client.try_publish("$SYS/x", qos=qos).properties) == server.choose(
            gateway={"reason_string"} if has_reason else set(), mosquitto=set())


def test_a_suback_has_a_reason_string_only_if_it_fits(gateway):
    for size, properties in ((1000, {"reason_string"}), (20, set())):
        client = gateway.connect(maximum_packet_size=size)
        client.send(client.encode.subscribe(("$mqtt/journal", 0)))
        assert set(client.expect("SUBACK").properties) == properties


def test_a_maximum_size_that_is_too_small_for_the_connack_is_refused(gateway):
    client = gateway.dial()
    client.send(client.encode.connect("", maximum_packet_size=10), frame("PINGREQ"))
    connack = client.next()
    assert connack.kind == "CONNACK" and connack.reason >= 0x80 and connack.size <= 10


def test_no_last_word_exceeds_the_clients_maximum_size(server):
    refused, broken = server.dial(), server.connect(maximum_packet_size=20)
    assert refused.try_connect(auth_method="unknown", maximum_packet_size=20).size <= 20
    broken.start_publish("a", alias=0)
    [disconnect] = broken.rest()
    assert disconnect.size <= 20
