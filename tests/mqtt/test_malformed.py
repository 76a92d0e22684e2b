"""Malformed packets and protocol errors: each gets its reason and a close, and harms nobody else.

In 3.1.1 there is only the close. Mosquitto often gives a vaguer reason, or none.
"""

import random

import pytest
from mqtt.client import Closed, unique
from mqtt.packets import Encoder, Will, frame, text, u16

MALFORMED, PROTOCOL_ERROR, BAD_NAME, BAD_ALIAS = 0x81, 0x82, 0x90, 0x94
TOLERATED = "tolerated"
SURROGATE, OVERLONG = b"\xed\xa0\x80", b"\xc0\xaf"


def with_flags(packet, flags):
    return bytes([packet[0] & 0xF0 | flags]) + packet[1:]


def publish_with(properties):
    return frame("PUBLISH", text("a") + properties)


# A name, the packet for an encoder, and the reason in MQTT 5.
IN_BOTH_VERSIONS = [
    ("reserved type", lambda e: frame("RESERVED"), MALFORMED),
    ("length of five bytes", lambda e: b"\x30\x80\x80\x80\x80\x01", MALFORMED),
    ("second connect", lambda e: e.connect(unique()), PROTOCOL_ERROR),
    ("connack", lambda e: frame("CONNACK", b"\0\0" + e.properties({})), PROTOCOL_ERROR),
    ("suback", lambda e: frame("SUBACK", u16(1) + e.properties({}) + b"\0"), PROTOCOL_ERROR),
    ("unsuback", lambda e: frame("UNSUBACK", u16(1) + e.properties({})), PROTOCOL_ERROR),
    ("pingresp", lambda e: frame("PINGRESP"), PROTOCOL_ERROR),
    ("auth", lambda e: frame("AUTH"), PROTOCOL_ERROR),
    ("auth flags", lambda e: frame("AUTH", flags=1), MALFORMED),
    ("pingreq flags", lambda e: frame("PINGREQ", flags=1), MALFORMED),
    ("pingreq body", lambda e: frame("PINGREQ", b"\0"), MALFORMED),
    ("disconnect flags", lambda e: frame("DISCONNECT", flags=8), MALFORMED),
    ("puback flags", lambda e: with_flags(e.ack("PUBACK", 1), 2), MALFORMED),
    ("pubrec flags", lambda e: with_flags(e.ack("PUBREC", 1), 2), MALFORMED),
    ("pubrel flags", lambda e: with_flags(e.ack("PUBREL", 1), 0), MALFORMED),
    ("pubcomp flags", lambda e: with_flags(e.ack("PUBCOMP", 1), 2), MALFORMED),
    ("puback too short", lambda e: frame("PUBACK", b"\1"), MALFORMED),
    ("publish qos 3", lambda e: e.publish("a", qos=3), MALFORMED),
    ("publish dup at qos 0", lambda e: e.publish("a", dup=True), MALFORMED),
    ("publish id 0", lambda e: e.publish("a", qos=1, id=0), PROTOCOL_ERROR),
    ("publish without id", lambda e: frame("PUBLISH", text("a"), 2), MALFORMED),
    ("topic beyond the packet", lambda e: frame("PUBLISH", u16(9) + b"a"), MALFORMED),
    ("topic empty", lambda e: e.publish(""), PROTOCOL_ERROR),
    ("topic with plus", lambda e: e.publish("a/+"), BAD_NAME),
    ("topic with hash", lambda e: e.publish("a#"), BAD_NAME),
    ("topic with null", lambda e: e.publish("a\0"), MALFORMED),
    ("topic with surrogate", lambda e: e.publish(SURROGATE), MALFORMED),
    ("topic overlong", lambda e: e.publish(OVERLONG), MALFORMED),
    ("topic beyond unicode", lambda e: e.publish(b"\xf4\x90\x80\x80"), MALFORMED),
    ("subscribe flags", lambda e: with_flags(e.subscribe(("a", 0)), 0), MALFORMED),
    ("subscribe id 0", lambda e: e.subscribe(("a", 0), id=0), PROTOCOL_ERROR),
    ("subscribe to nothing", lambda e: e.subscribe(), PROTOCOL_ERROR),
    ("subscribe without options",
     lambda e: frame("SUBSCRIBE", u16(1) + e.properties({}) + text("a")), MALFORMED),
    ("subscribe qos 3", lambda e: e.subscribe(("a", 3)), PROTOCOL_ERROR),
    ("subscribe reserved option", lambda e: e.subscribe(("a", 0x40)), MALFORMED),
    ("filter not utf-8", lambda e: e.subscribe((b"\xff", 0)), MALFORMED),
    ("filter with null", lambda e: e.subscribe(("a\0", 0)), MALFORMED),
    ("filter empty", lambda e: e.subscribe(("", 0)), MALFORMED),
    ("filter with hash inside", lambda e: e.subscribe(("a/#/b", 0)), MALFORMED),
    ("filter with hash in a level", lambda e: e.subscribe(("a#", 0)), MALFORMED),
    ("filter with plus in a level", lambda e: e.subscribe(("a/b+", 0)), MALFORMED),
    ("unsubscribe flags", lambda e: with_flags(e.unsubscribe("a"), 0), MALFORMED),
    ("unsubscribe id 0", lambda e: e.unsubscribe("a", id=0), PROTOCOL_ERROR),
    ("unsubscribe from nothing", lambda e: e.unsubscribe(), PROTOCOL_ERROR),
    ("unsubscribe not utf-8", lambda e: e.unsubscribe(b"\xff"), MALFORMED),
]
ONLY_IN_311 = [
    ("subscribe option of 5", lambda e: e.subscribe(("a", 0x04)), None),
    ("puback with a reason", lambda e: frame("PUBACK", u16(1) + b"\0"), None),
    ("disconnect with a reason", lambda e: frame("DISCONNECT", b"\0"), None),
]
ONLY_IN_5 = [
    ("length not minimal", lambda e: b"\xc0\x80\x00", MALFORMED),
    ("no property length", lambda e: publish_with(b""), MALFORMED),
    ("properties beyond the packet", lambda e: publish_with(b"\x09\x01\x01"), MALFORMED),
    ("property unknown", lambda e: publish_with(b"\x02\x7f\x00"), MALFORMED),
    ("property of another packet", lambda e: e.publish("a", session_expiry=1), MALFORMED),
    ("property twice", lambda e: e.publish("a", content_type=["a", "b"]), PROTOCOL_ERROR),
    ("payload format 2", lambda e: e.publish("a", payload_format=2), PROTOCOL_ERROR),
    ("content type not utf-8", lambda e: e.publish("a", content_type=b"\xff"), MALFORMED),
    ("user name not utf-8", lambda e: e.publish("a", user=(b"\xff", "v")), MALFORMED),
    ("user value with null", lambda e: e.publish("a", user=("k", "\0")), MALFORMED),
    ("response topic not utf-8", lambda e: e.publish("a", response_topic=b"\xff"), MALFORMED),
    ("response topic wild", lambda e: e.publish("a", response_topic="a/#"), PROTOCOL_ERROR),
    ("publish with subscription id", lambda e: e.publish("a", subscription_id=1), PROTOCOL_ERROR),
    ("alias 0", lambda e: e.publish("a", alias=0), BAD_ALIAS),
    ("alias too high", lambda e: e.publish("a", alias=65), BAD_ALIAS),
    ("alias unknown", lambda e: e.publish("", alias=1), PROTOCOL_ERROR),
    ("subscription id 0", lambda e: e.subscribe(("a", 0), subscription_id=0), PROTOCOL_ERROR),
    ("subscription id twice", lambda e: e.subscribe(("a", 0), subscription_id=[1, 2]),
     PROTOCOL_ERROR),
    ("retain handling 3", lambda e: e.subscribe(("a", 0x30)), PROTOCOL_ERROR),
    ("shared with no local", lambda e: e.subscribe(("$share/g/a", 0x04)), PROTOCOL_ERROR),
    ("expiry only at the end", lambda e: e.disconnect(session_expiry=5), PROTOCOL_ERROR),
]

CONNECTS_IN_BOTH_VERSIONS = [
    ("ping first", lambda e: frame("PINGREQ"), None),
    ("publish first", lambda e: e.publish("a"), None),
    ("http", lambda e: b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".ljust(80), None),
    ("protocol name", lambda e: e.connect("c", protocol="MQTX"), MALFORMED),
    ("connect flags", lambda e: with_flags(e.connect("c"), 1), MALFORMED),
    ("connect empty", lambda e: frame("CONNECT"), None),
    ("reserved flag", lambda e: e.connect("c", more_flags=0x01), MALFORMED),
    ("will qos without will", lambda e: e.connect("c", more_flags=0x08), MALFORMED),
    ("will retain without will", lambda e: e.connect("c", more_flags=0x20), MALFORMED),
    ("will missing", lambda e: e.connect("c", more_flags=0x04), MALFORMED),
    ("will qos 3", lambda e: e.connect("c", will=Will("a", qos=3)), MALFORMED),
    ("will topic not utf-8", lambda e: e.connect("c", will=Will(b"\xff")), MALFORMED),
    ("will topic wild", lambda e: e.connect("c", will=Will("a/#")), BAD_NAME),
    ("will topic empty", lambda e: e.connect("c", will=Will("")), BAD_NAME),
    ("name missing", lambda e: e.connect("c", more_flags=0x80), MALFORMED),
    ("password missing", lambda e: e.connect("c", username="u", more_flags=0x40), MALFORMED),
    ("name without its flag", lambda e: e.connect("c", trailer=text("u")), MALFORMED),
    ("name not utf-8", lambda e: e.connect("c", username=SURROGATE), MALFORMED),
    ("id not utf-8", lambda e: e.connect(OVERLONG), MALFORMED),
    ("id with null", lambda e: e.connect("c\0"), MALFORMED),
]
CONNECTS_ONLY_IN_5 = [
    ("receive maximum 0", lambda e: e.connect("c", receive_maximum=0), PROTOCOL_ERROR),
    ("maximum size 0", lambda e: e.connect("c", maximum_packet_size=0), PROTOCOL_ERROR),
    ("problem information 2", lambda e: e.connect("c", request_problem_info=2), PROTOCOL_ERROR),
    ("response information 2", lambda e: e.connect("c", request_response_info=2), PROTOCOL_ERROR),
    ("expiry twice", lambda e: e.connect("c", session_expiry=[1, 1]), PROTOCOL_ERROR),
    ("auth data alone", lambda e: e.connect("c", auth_data=b"x"), PROTOCOL_ERROR),
    ("alias in connect", lambda e: e.connect("c", alias=1), MALFORMED),
    ("alias in will", lambda e: e.connect("c", will=Will("a", properties={"alias": 1})), MALFORMED),
]

MOSQUITTO_TOLERATES = {
    "suback", "unsuback", "pingresp", "pingreq flags", "pingreq body", "puback flags",
    "pubrec flags", "pubcomp flags", "publish dup at qos 0", "puback with a reason",
    "length not minimal", "payload format 2", "response topic wild", "publish with subscription id",
    "shared with no local", "auth data alone"}


def cases(version, *tables):
    return [pytest.param(version, name, make(Encoder(version)), reason if version == 5 else None,
                         id=f"v{version}-{name.replace(' ', '_')}")
            for table in tables for name, make, reason in table]


@pytest.fixture
def bystander(server, topic):
    client = server.connect().subscribe(topic)
    yield client
    assert client.drain(topic) == []


def outcome(client, packet):
    """The reason with which the connection is closed, or that it is not."""
    client.send_regardless(packet, frame("PINGREQ"))
    try:
        last = client.next()
        if last.kind not in ("CONNACK", "DISCONNECT") or last.reason == 0:
            return TOLERATED
    except Closed:
        return None
    assert last.kind == ("DISCONNECT" if client.connack else "CONNACK") and client.rest() == []
    return last.reason


def check(server, client, name, packet, reason):
    refusals = [reason, None, MALFORMED, PROTOCOL_ERROR]
    assert outcome(client, packet) in server.choose_by_version(
        gateway=[reason], later=refusals,
        mosquitto_2_0_11=[TOLERATED] if name in MOSQUITTO_TOLERATES else refusals)


@pytest.mark.parametrize("version, name, packet, reason", [
    *cases(4, IN_BOTH_VERSIONS, ONLY_IN_311), *cases(5, IN_BOTH_VERSIONS, ONLY_IN_5)])
def test_after_the_connect(server, bystander, version, name, packet, reason):
    check(server, server.connect(version=version), name, packet, reason)


@pytest.mark.parametrize("version, name, packet, reason", [
    *cases(4, CONNECTS_IN_BOTH_VERSIONS), *cases(5, CONNECTS_IN_BOTH_VERSIONS, CONNECTS_ONLY_IN_5)])
def test_as_the_first_packet(server, bystander, version, name, packet, reason):
    check(server, server.dial(version), name, packet, reason)


def test_half_a_packet_is_not_published(connect, bystander, topic):
    client = connect()
    client.send(client.encode.publish(topic, "cut short")[:-1])
    client.drop()
    assert bystander.drain(topic) == []


def test_what_comes_before_a_malformed_packet_counts(connect, bystander, topic):
    client = connect()
    client.send(client.encode.publish(topic, "good"), frame("RESERVED"),
                client.encode.publish(topic, "too late"))
    client.rest()
    assert bystander.receive().text == "good"


def test_damaged_conversations_get_well_formed_answers(gateway, version, topic):
    bystander, dice = gateway.connect().subscribe(topic), random.Random(version)
    for _ in range(150):
        client = gateway.dial(version)
        encode = client.encode
        talk = bytearray(b"".join([
            encode.subscribe(("damaged/+", 2), subscription_id=1),
            encode.publish("damaged/a", "m", 2, alias=1, user=("k", "v"), message_expiry=5),
            encode.ack("PUBREL", 1), encode.unsubscribe("damaged/+"), encode.disconnect(0)]))
        talk[dice.randrange(len(talk))] = dice.randrange(256)
        client.connect(persistent=dice.random() < 0.5).send_regardless(talk)
        client.drop()
    assert bystander.drain(topic) == []
